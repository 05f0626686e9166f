//! The thread that collects device work that nobody waits for.

use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU8};
use std::time::{Duration, Instant};

use crate::{Session, Worker, farewell, shield};

#[derive(Default)]
pub(crate) struct Poller {
    has_started: AtomicBool,
    is_stopped: AtomicBool,
    working: AtomicBool,
    /// A [`Request`] until it is done, else 0.
    request: AtomicU8,
}

#[derive(Clone, Copy)]
pub(crate) enum Request {
    /// Brings the journal up to date.
    Store = 1,
    /// Ends it.
    End,
}

impl Poller {
    const LONGEST_SLEEP: Duration = Duration::from_millis(20);
    /// A round that takes longer is stuck in a driver, or behind the thread that stops it.
    const LONGEST_ROUND: Duration = Duration::from_millis(200);

    /// The thread that asks may have been interrupted holding a lock that the request needs.
    const LONGEST_REQUEST: Duration = Duration::from_secs(1);

    pub fn start() {
        // No source has said yet how soon its device's counter wraps.
        let mut sleep = Duration::from_millis(1);
        let started = Worker::start("zescore-poller", sleep, move || {
            let session = Session::get();
            sleep = session.map_or(Duration::MAX, |it| it.poller.round(it, sleep));
            sleep
        });
        if let Err(error) = started {
            log::error!("cannot start a thread: {error}; device work is read only at waits");
        }
    }

    pub fn has_started(&self) -> bool {
        self.has_started.load(SeqCst)
    }

    /// Takes the length of the last sleep, and gives that of the next.
    fn round(&self, session: &Session, mut sleep: Duration) -> Duration {
        self.has_started.store(true, SeqCst);
        self.working.store(true, SeqCst);
        if !self.is_stopped.load(SeqCst) {
            sleep = (sleep * 2).min(Self::LONGEST_SLEEP);
            shield(|| {
                for source in session.sources() {
                    sleep = sleep.min(source.poll());
                }
            });
        }
        self.working.store(false, SeqCst);
        self.serve(session);
        farewell::exit_if_only_we_are_left();
        sleep
    }

    fn serve(&self, session: &Session) {
        match self.request.load(SeqCst) {
            0 => return,
            request if request == Request::End as u8 => shield(|| session.end_journal()),
            _ => shield(|| session.store()),
        };
        self.request.store(0, SeqCst);
    }

    /// Has the poller do `request`, and waits for that. This is safe in a signal handler.
    pub fn ask(&self, request: Request) {
        self.request.store(request as u8, SeqCst);
        let asked = Instant::now();
        while self.request.load(SeqCst) != 0 && asked.elapsed() < Self::LONGEST_REQUEST {
            std::thread::sleep(Duration::from_micros(200));
        }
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

/// Has this process's poller do `request`, if there is one.
pub(crate) fn ask(request: Request) {
    // The child of a `vfork` sees its parent's session.
    if let Some(session) = Session::running().filter(|session| session.pid == std::process::id()) {
        session.poller.ask(request);
    }
}
