//! Keeps the program's signal handlers out of our slow paths.

use nix::sys::signal::{SigSet, SigmaskHow};

/// Puts off the thread's signals until `work` is done, at the cost of two system calls. A handler
/// that never returns would leave the locks of `work` held.
pub fn without_signals<R>(work: impl FnOnce() -> R) -> R {
    struct RestoreMask(SigSet);
    impl Drop for RestoreMask {
        fn drop(&mut self) {
            _ = self.0.thread_set_mask();
        }
    }
    let before = SigSet::all().thread_swap_mask(SigmaskHow::SIG_SETMASK);
    let _restore = before.map(RestoreMask);
    work()
}
