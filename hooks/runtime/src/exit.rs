//! Runs our exit handler before those of drivers and runtimes.
//!
//! Drivers and runtimes shut down in exit handlers, which run in the reverse order of their
//! registration. Only the exiting thread's thread-local destructors run earlier, so one of those
//! registers our handler afresh. It cannot do the work itself, because it does not know whether the
//! process ends or just its thread. Only the main thread and those that submit device work get such
//! a destructor, so we also interpose `exit`.

use std::ffi::{c_int, c_void};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use crate::local::Local;
use crate::{is_main_thread, symbols};

/// A handler takes memory for good, so threads that come and go without end stop adding any.
const MOST_HANDLERS: u32 = 1024;

static HANDLER: OnceLock<extern "C" fn()> = OnceLock::new();

pub type Destructor = unsafe extern "C" fn(*mut c_void);

/// Registers the destructor of a thread-local object of `library` with the C library.
///
/// # Safety
/// `destructor` must be safe to call on `object` when the thread ends.
pub unsafe fn at_thread_exit(
    destructor: Destructor,
    object: *mut c_void,
    library: *const c_void,
) -> c_int {
    type Register = unsafe extern "C" fn(Destructor, *mut c_void, *const c_void) -> c_int;
    static REGISTER: symbols::Next = symbols::Next::new("__cxa_thread_atexit_impl\0");
    // SAFETY: that is the function's type.
    unsafe { REGISTER.get::<Register>()(destructor, object, library) }
}

/// Makes the end of this thread register the handler afresh. The first call on a thread allocates
/// from the program's heap.
#[inline]
pub fn watch_this_thread() {
    extern "C" fn thread_ends(_: *mut c_void) {
        register_handler_again();
    }
    if !Local::get().is_watched.replace(true) {
        // SAFETY: the destructor ignores its argument, and the library is never unloaded.
        unsafe { at_thread_exit(thread_ends, std::ptr::null_mut(), thread_ends as _) };
    }
}

/// Registers the handler afresh, so that it runs before all that have been registered so far.
pub(crate) fn register_handler_again() {
    static REGISTERED: AtomicU32 = AtomicU32::new(0);
    if let Some(&handler) = HANDLER.get()
        && (REGISTERED.fetch_add(1, Relaxed) < MOST_HANDLERS || is_main_thread())
    {
        // SAFETY: the handler lives as long as the process, for the library is never unloaded.
        unsafe { libc::atexit(handler) };
    }
}

/// From now on `handler` runs when the exit begins, and maybe again later in it.
pub(crate) fn set_handler(handler: extern "C" fn()) {
    HANDLER.get_or_init(|| handler);
    // A thread without our destructor may end the process from within the C library, as `err` does.
    register_handler_again();
}
