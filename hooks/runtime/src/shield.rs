//! What stands between our code and the program's.

use std::ffi::c_int;
use std::panic::{AssertUnwindSafe, catch_unwind};

use crate::fault;
use crate::local::Local;

unsafe extern "C" {
    fn pthread_setcancelstate(state: c_int, before: *mut c_int) -> c_int;
}

/// Runs our code on behalf of a C caller, which sees no panic and no change of `errno`. The thread
/// cannot be cancelled meanwhile.
///
/// Gives `None` after a panic. It also does so, without running `ours`, when the thread is in our
/// code already: the calls that we make ourselves are not measured.
#[inline(always)]
pub fn shield<R>(ours: impl FnOnce() -> R) -> Option<R> {
    light_shield(|| without_cancellation(ours))
}

/// A cheaper [`shield`] for code that calls no driver and no subscriber. Our own calls of the C
/// library are no cancellation points, so such code needs no protection from that.
#[inline(always)]
pub fn light_shield<R>(ours: impl FnOnce() -> R) -> Option<R> {
    let local = Local::get();
    match local.is_inside.get() {
        true => None,
        false => run_inside(local, ours),
    }
}

/// A [`shield`] that also runs `ours` when the thread is in our code already. So `None` means a panic.
pub fn nestable_shield<R>(ours: impl FnOnce() -> R) -> Option<R> {
    run_inside(Local::get(), || without_cancellation(ours))
}

#[inline(always)]
fn run_inside<R>(local: &Local, ours: impl FnOnce() -> R) -> Option<R> {
    let was_inside = local.is_inside.replace(true);
    let saved = local.errno().get();
    let result = catch_unwind(AssertUnwindSafe(ours)).map_err(drop);
    if result.is_err() {
        fault::PANIC.note();
    }
    local.errno().set(saved);
    local.is_inside.set(was_inside);
    result.ok()
}

/// Runs `work` with thread cancellation disabled. A cancellation that comes meanwhile takes effect
/// at the program's next cancellation point.
#[inline(always)]
pub fn without_cancellation<R>(work: impl FnOnce() -> R) -> R {
    const DISABLE: c_int = 1;
    struct Restore(c_int);
    impl Drop for Restore {
        fn drop(&mut self) {
            // SAFETY: the pointer is valid for writing.
            unsafe { pthread_setcancelstate(self.0, &mut 0) };
        }
    }
    let mut restore = Restore(0);
    // SAFETY: the pointer is valid for writing.
    unsafe { pthread_setcancelstate(DISABLE, &mut restore.0) };
    work()
}

/// Runs a subscriber's code from inside the shield. No lock of the measurement's may be held.
pub fn run_subscriber(theirs: impl FnOnce()) {
    let is_in_subscriber = &Local::get().is_in_subscriber;
    let before = is_in_subscriber.replace(true);
    theirs();
    is_in_subscriber.set(before);
}

/// Whether the thread is in our code.
#[inline]
pub fn is_inside() -> bool {
    Local::get().is_inside.get()
}

/// Whether the thread is in a subscriber's code.
pub fn is_in_subscriber() -> bool {
    Local::get().is_in_subscriber.get()
}

/// A subscriber that has called `exit` will not return, so the thread is no longer in our code.
pub(crate) fn leave_if_in_subscriber() {
    if is_in_subscriber() {
        Local::get().is_inside.set(false);
    }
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
    fn a_nested_panic_runs_once_and_leaves_the_thread_inside() {
        let mut runs = 0;
        let nested = shield(|| {
            let result = nestable_shield(|| {
                runs += 1;
                panic!("on purpose")
            });
            (result.is_none(), shield(|| ()).is_none())
        });
        assert_eq!((nested, runs), (Some((true, true)), 1));
    }

    #[test]
    fn errno_stays_the_programs() {
        let errno = || std::io::Error::last_os_error().raw_os_error();
        let _ = std::fs::metadata("/dev/null/x");
        shield(|| std::fs::metadata("").is_err());
        assert_eq!(errno(), Some(libc::ENOTDIR));
    }
}
