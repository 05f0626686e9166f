//! The `runtime` class: the calls with which the SYCL runtime submits work.
//!
//! Those are the `urEnqueue` family of the Unified Runtime, whose tracing layer announces each call
//! through XPTI.
//!
//! | Module | Job |
//! |---|---|
//! | `interposer` | Intercepts the notifications on their way into the XPTI framework |
//! | `calls` | Records the calls that submit |

mod calls;
mod interposer;

use std::ffi::{CStr, c_void};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use zescore_adapter::config::Classes;
use zescore_runtime::{Session, Source, shield};
use zescore_sycl_setup::SETUP;

pub static SOURCE: Source = Source {
    symbol_prefixes: &["xp", "ur"],
    observe_lookup,
    explain_gaps,
    ..Source::new(&SETUP)
};

static CLASSES: LazyLock<Classes> = LazyLock::new(zescore_sycl_setup::classes);
static RUNTIME_STARTED: AtomicBool = AtomicBool::new(false);

/// Gives a `dlsym` to answer in place of the real one, if `name` is a function of the XPTI
/// framework's that we interpose.
///
/// # Safety
/// `library` is what the process hands to `dlsym`.
unsafe fn observe_lookup(library: *mut c_void, name: &CStr) -> Option<*mut c_void> {
    if name == c"urGetEnqueueProcAddrTable" {
        RUNTIME_STARTED.store(true, Relaxed);
        return None;
    }
    // The special handles mean something else to a `dlsym` of ours.
    if library.is_null()
        || library == libc::RTLD_NEXT
        || interposer::replacement_for(name).is_none()
    {
        return None;
    }
    // SAFETY: the handle is that of an open library.
    let dlsym = || unsafe { interposer::dlsym_for(library) };
    shield(|| CLASSES.contains(Classes::RUNTIME).then(dlsym))??
}

/// Tells the user if a runtime has run without notifying us.
fn explain_gaps() {
    if RUNTIME_STARTED.load(Relaxed)
        && CLASSES.contains(Classes::RUNTIME)
        && !interposer::was_notified()
        && let Some(session) = Session::running()
    {
        session.measurement.notice(
            "the SYCL runtime's own calls were not recorded: it found no libxptifw.so, or did not \
             enable UR_LAYER_TRACING",
        );
    }
}
