//! What stands between our code and the program's.

use std::panic::{AssertUnwindSafe, catch_unwind};

use crate::Session;
use crate::local::Local;

/// Runs our code on behalf of a C caller, which sees no panic and no change of `errno`.
///
/// Gives `None` after a panic. It also does so, without running `ours`, when the thread is in our
/// code already: the calls that we make ourselves are not measured.
#[inline(always)]
pub fn shield<R>(ours: impl FnOnce() -> R) -> Option<R> {
    let local = Local::get();
    if local.is_inside.replace(true) {
        return None;
    }
    let saved = local.errno().get();
    let result = catch_unwind(AssertUnwindSafe(ours));
    if result.is_err() {
        confess();
    }
    local.errno().set(saved);
    local.is_inside.set(false);
    result.ok()
}

/// Runs a subscriber's code from inside the shield. No lock of the measurement's may be held.
pub fn lend(theirs: impl FnOnce()) {
    let is_lent = &Local::get().is_lent;
    let before = is_lent.replace(true);
    theirs();
    is_lent.set(before);
}

/// Whether the thread is in a subscriber's code.
pub fn is_lent() -> bool {
    Local::get().is_lent.get()
}

/// A subscriber that has called `exit` will not return, so the thread is no longer in our code.
pub(crate) fn reclaim() {
    if is_lent() {
        Local::get().is_inside.set(false);
    }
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
