//! Getting in first when the process exits.
//!
//! Drivers and runtimes take themselves apart in exit handlers, which run in the reverse order of
//! their registration. Only the exiting thread's thread-local destructors run earlier, so one of
//! those registers our handler afresh. It cannot do the work itself, because it does not know
//! whether the process ends or just its thread.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use crate::{Session, is_main_thread, shield};

/// A handler takes memory for good, so threads that come and go without end stop adding any.
const MOST_HANDLERS: u32 = 1024;

struct Watch;

thread_local! {
    static WATCH: Watch = const { Watch };
}

pub(crate) fn watch_this_thread() {
    let _ = WATCH.try_with(|_| ());
}

impl Drop for Watch {
    fn drop(&mut self) {
        static HANDLERS: AtomicU32 = AtomicU32::new(0);
        if Session::running().is_some()
            && (is_main_thread() || HANDLERS.fetch_add(1, Relaxed) < MOST_HANDLERS)
        {
            register_handler();
        }
    }
}

pub(crate) fn register_handler() {
    extern "C" fn handler() {
        shield(|| Session::running().map(Session::wind_down));
    }
    // SAFETY: the handler lives as long as the process, for the library is never unloaded.
    unsafe { libc::atexit(handler) };
}
