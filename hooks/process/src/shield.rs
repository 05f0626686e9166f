//! What stands between our code and the program's.

use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind};

use crate::Session;

thread_local! {
    static INSIDE: Cell<bool> = const { Cell::new(false) };
}

/// Runs our code on behalf of a C caller, which sees no panic and no change of `errno`.
///
/// Gives `None` after a panic. It also does so, without running `ours`, when the thread is in our
/// code already: the calls that we make ourselves are not measured.
#[inline]
pub fn shield<R>(ours: impl FnOnce() -> R) -> Option<R> {
    if INSIDE.replace(true) {
        return None;
    }
    // SAFETY: the address is that of this thread's `errno`.
    let errno = unsafe { Cell::from_mut(&mut *libc::__errno_location()) };
    let saved = errno.get();
    let result = catch_unwind(AssertUnwindSafe(ours));
    if result.is_err() {
        confess();
    }
    errno.set(saved);
    INSIDE.set(false);
    result.ok()
}

#[cold]
fn confess() {
    const MESSAGE: &str = "zescore met an internal error, so the results may have gaps";
    let _ = catch_unwind(|| Session::running().map(|session| session.measurement.notice(MESSAGE)));
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_panic_stops_at_the_shield() {
        assert_eq!(shield(|| panic!("on purpose")), None::<()>);
        assert_eq!(shield(|| 1), Some(1));
    }

    #[test]
    fn our_own_calls_are_skipped() {
        assert_eq!(shield(|| shield(|| 1)), Some(None));
    }

    #[test]
    fn errno_stays_the_programs() {
        let errno = || std::io::Error::last_os_error().raw_os_error();
        let _ = std::fs::metadata("/dev/null/x");
        shield(|| std::fs::metadata("").is_err());
        assert_eq!(errno(), Some(libc::ENOTDIR));
    }
}
