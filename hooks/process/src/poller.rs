//! The thread that collects device work that nobody waits for, and flushes.

use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU32};
use std::time::{Duration, Instant};

use crate::{Session, shield, spawn};

#[derive(Default)]
pub(crate) struct Poller {
    pauses: AtomicU32,
    working: AtomicBool,
}

impl Poller {
    const LONGEST_SLEEP: Duration = Duration::from_millis(20);
    const FLUSH_INTERVAL: Duration = Duration::from_millis(100);
    /// A round that takes longer is stuck in a driver, or behind the thread that pauses it.
    const LONGEST_ROUND: Duration = Duration::from_millis(200);

    pub fn start() {
        let run = || {
            Session::get()
                .into_iter()
                .for_each(|session| session.poller.run(session))
        };
        if let Err(error) = spawn("zescore-poller", run) {
            log::error!("cannot start a thread: {error}; device work is read only at waits");
        }
    }

    fn run(&self, session: &Session) {
        let mut flushed = Instant::now();
        // No source has said yet how soon its device's counter wraps.
        let mut sleep = Duration::from_millis(1);
        loop {
            std::thread::sleep(sleep);
            self.working.store(true, SeqCst);
            if self.pauses.load(SeqCst) == 0 {
                sleep = (sleep * 2).min(Self::LONGEST_SLEEP);
                shield(|| {
                    for source in session.sources() {
                        sleep = sleep.min(source.poll());
                    }
                    if flushed.elapsed() >= Self::FLUSH_INTERVAL {
                        session.measurement.flush();
                        flushed = Instant::now();
                    }
                });
            }
            self.working.store(false, SeqCst);
        }
    }

    /// Lets the present round end, and allows no other until [`Self::resume`].
    pub fn pause(&self) {
        self.pauses.fetch_add(1, SeqCst);
        let asked = Instant::now();
        while self.working.load(SeqCst) && asked.elapsed() < Self::LONGEST_ROUND {
            std::thread::yield_now();
        }
    }

    pub fn resume(&self) {
        // The session may have begun in the middle of a fork, and so without a pause.
        let _ = self
            .pauses
            .fetch_update(SeqCst, SeqCst, |n| n.checked_sub(1));
    }
}
