//! Where each thread's [`UserThread`] lives.

use std::cell::RefCell;
use std::mem::ManuallyDrop;
use std::ptr;

use zescore_runtime::{Session, light_shield, nestable_shield};

use super::UserThread;
use crate::misuse::Result;

/// Frees the thread's memory when it ends.
struct ThreadExitGuard;

thread_local! {
    // This has no destructor, so that it still serves calls from the program's own destructors.
    static THREAD: RefCell<ManuallyDrop<Option<UserThread>>> =
        const { RefCell::new(ManuallyDrop::new(None)) };
    static EXIT_GUARD: ThreadExitGuard = const { ThreadExitGuard };
}

/// Serves a call of the program's, and reports its misuse. Gives `None` after that, and also if
/// this process is not measured.
#[inline]
pub fn serve<'a, T>(call: impl FnOnce(&mut UserThread) -> Result<'a, T>) -> Option<T> {
    serve_in(Session::get, call)
}

/// Serves the end of a region, which is no reason to begin measuring a forked child.
#[inline]
pub fn serve_end<'a>(call: impl FnOnce(&mut UserThread) -> Result<'a>) {
    serve_in(Session::unless_forked, call);
}

#[inline]
fn serve_in<'a, T>(
    session: impl FnOnce() -> Option<&'static Session>,
    call: impl FnOnce(&mut UserThread) -> Result<'a, T>,
) -> Option<T> {
    light_shield(|| {
        let session = session()?;
        let result = THREAD.with_borrow_mut(|thread| {
            let thread = thread.get_or_insert_with(|| new_thread(session));
            if !ptr::eq(thread.session, session) {
                thread.move_to(session);
            }
            thread.end_pause_if_over();
            call(thread)
        });
        result.inspect_err(|misuse| misuse.report(session)).ok()
    })?
}

#[cold]
fn new_thread(session: &'static Session) -> UserThread {
    let _ = EXIT_GUARD.try_with(|_| ());
    UserThread::new(session)
}

impl Drop for ThreadExitGuard {
    fn drop(&mut self) {
        let forget_all = |thread: &mut UserThread| {
            *thread = UserThread {
                is_ending: true,
                ..UserThread::new(thread.session)
            };
        };
        nestable_shield(|| THREAD.with_borrow_mut(|thread| thread.as_mut().map(forget_all)));
    }
}
