//! Runs the destructors of our thread-local variables.
//!
//! The C library would keep them in the program's heap, which a signal handler must not touch. Here
//! they hang from a key of the thread's. So they run when a thread ends, and not when it calls `exit`.

use std::ffi::{c_int, c_void};
use std::sync::LazyLock;

use zescore_runtime::{Destructor, nestable_shield};

use crate::own_libc::hidden;

/// Only the first 32 keys need no memory, so this key is made at the start.
pub static KEY: LazyLock<libc::pthread_key_t> = LazyLock::new(|| {
    let mut key = 0;
    // SAFETY: `key` is valid for writing.
    unsafe { libc::pthread_key_create(&mut key, Some(run_all)) };
    key
});

struct Registration {
    run: Destructor,
    object: *mut c_void,
    earlier: *mut c_void,
}

hidden!("__cxa_thread_atexit_impl" => register);

unsafe extern "C" fn register(run: Destructor, object: *mut c_void) -> c_int {
    // SAFETY: the key exists, and its value is null or the latest entry.
    unsafe {
        let earlier = libc::pthread_getspecific(*KEY);
        let entry = Box::new(Registration {
            run,
            object,
            earlier,
        });
        libc::pthread_setspecific(*KEY, Box::into_raw(entry).cast())
    }
}

unsafe extern "C" fn run_all(mut latest: *mut c_void) {
    nestable_shield(|| {
        while !latest.is_null() {
            // SAFETY: the pointer is one from `register`, and its object is still there.
            unsafe {
                let entry = Box::from_raw(latest.cast::<Registration>());
                (entry.run)(entry.object);
                latest = entry.earlier;
            }
        }
    });
}
