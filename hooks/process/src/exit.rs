//! Getting in first when the process exits.
//!
//! Drivers and runtimes take themselves apart in exit handlers, which run in the reverse order of
//! their registration. Only the exiting thread's thread-local destructors run earlier, so one of
//! those registers our handler afresh. It cannot do the work itself, because it does not know
//! whether the process ends or just its thread. A thread that we have never met has no such
//! destructor, so we also stand in front of `exit`.

use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};

use crate::{Session, is_main_thread, onlooker, shield};

/// A handler takes memory for good, so threads that come and go without end stop adding any.
const MOST_HANDLERS: u32 = 1024;

static IS_WATCHED: AtomicBool = AtomicBool::new(false);

struct Watch;

thread_local! {
    static WATCH: Watch = const { Watch };
}

pub(crate) fn watch_this_thread() {
    let _ = WATCH.try_with(|_| ());
}

impl Drop for Watch {
    fn drop(&mut self) {
        come_first();
    }
}

pub(crate) fn come_first() {
    if IS_WATCHED.load(Relaxed) {
        add_handler();
    }
}

/// From now on there is something to do at the exit.
pub fn watch_exit() {
    IS_WATCHED.store(true, Relaxed);
    // In case such a thread ends the process from within the C library, as `err` does.
    add_handler();
}

fn add_handler() {
    static HANDLERS: AtomicU32 = AtomicU32::new(0);
    extern "C" fn handler() {
        crate::shield::reclaim();
        shield(|| Session::running().map(Session::wind_down));
        shield(|| onlooker::tell(|onlooker| onlooker.exit_begins()));
    }
    if HANDLERS.fetch_add(1, Relaxed) < MOST_HANDLERS || is_main_thread() {
        // SAFETY: the handler lives as long as the process, for the library is never unloaded.
        unsafe { libc::atexit(handler) };
    }
}
