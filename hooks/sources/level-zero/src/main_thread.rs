//! Keeps the main thread traced while it runs the program's exit handlers and static destructors.
//!
//! The tracing layer has a thread-local object whose destructor ends all callbacks for its thread,
//! and `exit` runs that first. For the main thread, whose storage lasts as long as the process, the
//! destructor has nothing else to do. So we leave it unregistered.

use std::ffi::{c_int, c_void};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use zescore_runtime::{Destructor, at_thread_exit, is_main_thread, library_at, nestable_shield};

static KEPT: AtomicBool = AtomicBool::new(false);

/// Whether the calling thread's callbacks go on through its `exit`.
pub fn stays_traced() -> bool {
    KEPT.load(Relaxed) && is_main_thread()
}

/// Does what the C++ library's function does, except for the one destructor.
///
/// # Safety
/// Only for the compiler to call.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn __cxa_thread_atexit(
    destructor: Destructor,
    object: *mut c_void,
    library: *mut c_void,
) -> c_int {
    let is_of_the_layer = || {
        let name = library_at(library)?.file_name()?.to_owned();
        Some(name.as_encoded_bytes().starts_with(b"libze_tracing_layer."))
    };
    if crate::driver::is_attached()
        && is_main_thread()
        && nestable_shield(is_of_the_layer) == Some(Some(true))
    {
        KEPT.store(true, Relaxed);
        return 0;
    }
    // SAFETY: these are the compiler's arguments.
    unsafe { at_thread_exit(destructor, object, library) }
}
