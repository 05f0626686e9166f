//! Threads of ours, which the program is not to notice.

use std::io;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::thread::{self, Thread};

use zescore_adapter::signals::without_signals;

use crate::fork::gate;
use crate::{PerProcess, observer, shield};

static RUNNING: PerProcess<AtomicUsize> = PerProcess::new();

/// How many threads we have started in this process. None ends before its exit begins.
pub(crate) fn running() -> usize {
    RUNNING.get().map_or(0, |count| count.load(SeqCst))
}

/// Starts a thread that takes none of the program's signals. Only a [`Worker`](crate::Worker) is
/// paused during a fork.
pub fn spawn(name: &str, run: impl FnOnce() + Send + 'static) -> io::Result<Thread> {
    let own_name = name.to_owned();
    let run = move || {
        let announce = || observer::notify(|observer| observer.thread_starts(&own_name));
        gate().between_forks(|| shield(announce));
        run();
    };
    // The mask is inherited, so there is no moment at which the new thread lacks it.
    let started = without_signals(|| thread::Builder::new().name(name.to_owned()).spawn(run));
    let thread = started?.thread().clone();
    if let Some(count) = RUNNING.get_or_make(|| Some(AtomicUsize::new(0))) {
        count.fetch_add(1, SeqCst);
    }
    Ok(thread)
}
