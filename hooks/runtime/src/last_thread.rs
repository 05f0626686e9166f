//! A process ends with its last thread, and ours must not keep it alive.

use std::ffi::c_void;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

static MAIN_HAS_ENDED: AtomicBool = AtomicBool::new(false);

/// Notes when the main thread ends. That thread calls this, and its `pthread_exit` runs only this
/// kind of destructor.
pub(crate) fn watch_main_thread() {
    unsafe extern "C" fn ended(_: *mut c_void) {
        MAIN_HAS_ENDED.store(true, SeqCst);
    }
    let mut key = 0;
    // SAFETY: `key` is valid for writing, and the value is never looked at.
    unsafe {
        if libc::pthread_key_create(&mut key, Some(ended)) == 0 {
            libc::pthread_setspecific(key, std::ptr::dangling());
        }
    }
}

pub(crate) fn exit_if_only_we_are_left() {
    let threads = || crate::shield(|| Some(std::fs::read_dir("/proc/self/task").ok()?.count()))?;
    // The main thread stays in the list.
    if MAIN_HAS_ENDED.load(SeqCst)
        && threads().is_some_and(|count| count <= 1 + crate::spawn::running())
    {
        std::process::exit(0);
    }
}
