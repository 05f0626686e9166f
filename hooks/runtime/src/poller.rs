//! The state of the thread that collects device work which nobody waits for.

use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU8};
use std::time::{Duration, Instant};

#[derive(Default)]
pub(crate) struct Poller {
    has_started: AtomicBool,
    is_stopped: AtomicBool,
    working: AtomicBool,
    /// The pending [`PollerRequest`], or 0 if there is none.
    request: AtomicU8,
}

#[derive(Clone, Copy)]
pub(crate) enum PollerRequest {
    /// The journal is to be brought up to date.
    Store = 1,
    /// The journal is to be ended.
    End,
    /// The results of the ended journal are to be written, as at a normal exit.
    Finish,
}

impl Poller {
    const LONGEST_SLEEP: Duration = Duration::from_millis(20);
    /// A round that takes longer is stuck in a driver, or behind the thread that stops it.
    const LONGEST_ROUND: Duration = Duration::from_millis(200);

    /// The wait for a request ends after this time, since the thread that asks may have been
    /// interrupted holding a lock that the request needs.
    const LONGEST_REQUEST: Duration = Duration::from_secs(1);
    /// A `zescore finalize` that takes longer goes on after the process has ended.
    const LONGEST_FINISH: Duration = Duration::from_secs(60);

    pub fn has_started(&self) -> bool {
        self.has_started.load(SeqCst)
    }

    /// Runs `poll`, unless the poller has been stopped. Both take the length of the last sleep, and
    /// give that of the next.
    pub fn round(&self, sleep: Duration, poll: impl FnOnce(Duration) -> Duration) -> Duration {
        self.has_started.store(true, SeqCst);
        self.working.store(true, SeqCst);
        let next = match self.is_stopped.load(SeqCst) {
            true => sleep,
            false => poll((sleep * 2).min(Self::LONGEST_SLEEP)),
        };
        self.working.store(false, SeqCst);
        next
    }

    /// Has `serve` do the request that a thread is waiting for, if there is one.
    pub fn serve(&self, serve: impl FnOnce(PollerRequest)) {
        match self.request.load(SeqCst) {
            0 => return,
            request if request == PollerRequest::End as u8 => serve(PollerRequest::End),
            request if request == PollerRequest::Finish as u8 => serve(PollerRequest::Finish),
            _ => serve(PollerRequest::Store),
        };
        self.request.store(0, SeqCst);
    }

    /// Has the poller do `request`, waits for that, and says whether it was done in time. This is safe
    /// in a signal handler.
    pub fn ask(&self, request: PollerRequest) -> bool {
        let longest = match request {
            PollerRequest::Finish => Self::LONGEST_FINISH,
            PollerRequest::Store | PollerRequest::End => Self::LONGEST_REQUEST,
        };
        self.request.store(request as u8, SeqCst);
        let asked = Instant::now();
        while self.request.load(SeqCst) != 0 && asked.elapsed() < longest {
            std::thread::sleep(Duration::from_micros(200));
        }
        self.request.load(SeqCst) == 0
    }

    /// Lets the present round end, and has no source polled again. Requests are still served.
    pub fn stop(&self) {
        self.is_stopped.store(true, SeqCst);
        let asked = Instant::now();
        while self.working.load(SeqCst) && asked.elapsed() < Self::LONGEST_ROUND {
            std::thread::yield_now();
        }
    }
}
