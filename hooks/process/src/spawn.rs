//! Threads of ours, which the program is not to notice.

use std::{io, ptr, thread};

/// Starts a thread that takes none of the program's signals.
pub fn spawn(name: &str, run: impl FnOnce() + Send + 'static) -> io::Result<()> {
    // SAFETY: all zeros are a valid set, and the pointers are valid for each call.
    unsafe {
        let [mut all, mut before]: [libc::sigset_t; 2] = std::mem::zeroed();
        libc::sigfillset(&mut all);
        // The mask is inherited, so there is no moment at which the new thread lacks it.
        libc::pthread_sigmask(libc::SIG_SETMASK, &all, &mut before);
        let started = thread::Builder::new().name(name.to_owned()).spawn(run);
        libc::pthread_sigmask(libc::SIG_SETMASK, &before, ptr::null_mut());
        started.map(drop)
    }
}
