//! The `runtime` class: the calls with which the SYCL runtime submits work.
//!
//! Those are the `urEnqueue` family of the Unified Runtime, whose tracing layer announces each call
//! through XPTI.
//!
//! | Module | Job |
//! |---|---|
//! | `tap` | Hears the notifications on their way into that framework |
//! | `calls` | Records the calls that submit |

mod calls;
mod tap;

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

/// Gives a `dlsym` to answer in place of the real one, if `name` is
/// a function of the XPTI framework's that we stand in front of.
///
/// # Safety
/// `library` is what the process hands to `dlsym`.
unsafe fn observe_lookup(library: *mut c_void, name: &CStr) -> Option<*mut c_void> {
    if name == c"urGetEnqueueProcAddrTable" {
        RUNTIME_STARTED.store(true, Relaxed);
        return None;
    }
    // The special handles mean something else to a `dlsym` of ours.
    if library.is_null() || library == libc::RTLD_NEXT || tap::stand_in(name).is_none() {
        return None;
    }
    // SAFETY: the handle is that of an open library.
    let dlsym = || unsafe { tap::dlsym_for(library) };
    shield(|| CLASSES.contains(Classes::RUNTIME).then(dlsym))??
}

/// Says so if a runtime has run unheard.
fn explain_gaps() {
    if RUNTIME_STARTED.load(Relaxed)
        && CLASSES.contains(Classes::RUNTIME)
        && !tap::has_heard()
        && let Some(session) = Session::running()
    {
        session.measurement.notice(
            "the SYCL runtime's own calls were not recorded: it found no libxptifw.so, or did not \
             enable UR_LAYER_TRACING",
        );
    }
}
