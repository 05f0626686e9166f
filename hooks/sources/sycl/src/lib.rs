//! The `runtime` class: the calls with which the SYCL runtime submits work.
//!
//! Those are the `urEnqueue` family of the Unified Runtime, whose tracing layer announces each call
//! through XPTI.
//!
//! | Module | Job |
//! |---|---|
//! | `variables` | Has the runtime switch on that layer, and load its own XPTI framework |
//! | `tap` | Hears the notifications on their way into that framework |
//! | `calls` | Records the calls that submit |

mod calls;
mod tap;
mod variables;

use std::ffi::{CStr, c_void};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use zescore_adapter::config::{Classes, Config};
use zescore_runtime::{Session, set_variable, shield};

static IS_ON: LazyLock<bool> = LazyLock::new(|| {
    Config::from_env().is_ok_and(|config| config.level_zero.contains(Classes::RUNTIME))
});
static RUNTIME_STARTED: AtomicBool = AtomicBool::new(false);

/// To be called by the library's constructor.
pub fn load() {
    if *IS_ON {
        for (name, value) in variables::missing() {
            set_variable(name, &value);
        }
    }
}

/// To be called before the process looks up `name` in `library`. Gives a `dlsym` to answer in place
/// of the real one, if that is a function of the XPTI framework's that we stand in front of.
///
/// # Safety
/// `library` is what the process hands to `dlsym`.
pub unsafe fn observe_lookup(library: *mut c_void, name: &CStr) -> Option<*mut c_void> {
    if name == c"urGetEnqueueProcAddrTable" {
        RUNTIME_STARTED.store(true, Relaxed);
        return None;
    }
    // The special handles mean something else to a `dlsym` of ours.
    if library.is_null() || library == libc::RTLD_NEXT || tap::stand_in(name).is_none() {
        return None;
    }
    // SAFETY: the handle is that of an open library.
    shield(|| IS_ON.then(|| unsafe { tap::dlsym_for(library) }))??
}

/// Says so if a runtime has run unheard. To be called when the process exits.
pub fn take_stock() {
    if RUNTIME_STARTED.load(Relaxed)
        && *IS_ON
        && !tap::has_heard()
        && let Some(session) = Session::running()
    {
        session.measurement.notice(
            "the SYCL runtime's own calls were not recorded: it found no libxptifw.so, or did not \
             enable UR_LAYER_TRACING",
        );
    }
}
