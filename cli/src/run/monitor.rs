//! Listens to the program's processes, and recovers the finished work of those that die.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io;
use std::os::fd::AsRawFd;
use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use zescore_adapter::launcher::{Listener, Message};
use zescore_analysis::recovery::recover;
use zescore_experiment::{JOURNAL_EXTENSION, Owner};
use zescore_journal::write_ahead::Log;

use super::descendants::Descendants;

/// How often the monitor checks whether processes have died, or have escaped the measurement.
const INTERVAL: Duration = Duration::from_millis(250);
/// A process that was killed together with the program gets this long to be gone.
const EXIT_TIMEOUT: Duration = Duration::from_millis(300);
const MOST_SENTENCES: usize = 16;

/// A thread that listens while the program runs.
pub struct ProcessMonitor {
    listener: Arc<Listener>,
    thread: JoinHandle<ProcessReports>,
}

/// What the program's processes have told the launcher.
#[derive(Default)]
pub struct ProcessReports {
    /// Whether any process has loaded our library.
    pub has_loaded: bool,
    /// A sentence for each process that was not measured, as far as there is room.
    pub unmeasured: Vec<String>,
    /// The file name of each process's journal.
    pub journals: Vec<OsString>,
    /// The number of unmeasured processes whose sentences there was no room for.
    further: usize,
    /// The processes that have not ended their journals.
    running: Vec<(Owner, Log, File)>,
}

impl ProcessMonitor {
    pub fn start() -> io::Result<Self> {
        let listener = Arc::new(Listener::new()?);
        let shared = listener.clone();
        let thread = std::thread::Builder::new().spawn(move || ProcessReports::collect(&shared))?;
        Ok(Self { listener, thread })
    }

    pub fn name(&self) -> &str {
        self.listener.name()
    }

    /// Ends the thread, once the program has ended, and gives what it has received.
    pub fn finish(self) -> Option<ProcessReports> {
        self.listener.stop().ok()?;
        self.thread.join().ok()
    }
}

impl ProcessReports {
    fn collect(listener: &Listener) -> Self {
        let (mut reports, mut last_check) = (Self::default(), Instant::now());
        let mut descendants = Descendants::default();
        loop {
            match listener.receive(INTERVAL) {
                Some(Message::Stop) => break,
                Some(message) => reports.take(message),
                None => {}
            }
            if last_check.elapsed() >= INTERVAL {
                reports.recover_dead_processes();
                let escaped = descendants.newly_unmeasured().into_iter();
                escaped.for_each(|sentence| reports.note_unmeasured(sentence));
                last_check = Instant::now();
            }
        }
        let stopped = Instant::now();
        while reports.recover_dead_processes() && stopped.elapsed() < EXIT_TIMEOUT {
            std::thread::sleep(Duration::from_millis(2));
        }
        let further = (reports.further > 0)
            .then(|| format!("{} further processes were not measured", reports.further));
        reports.unmeasured.extend(further);
        reports
    }

    fn take(&mut self, message: Message) {
        self.has_loaded = true;
        match message {
            Message::Unmeasured(sentence) => self.note_unmeasured(sentence),
            Message::Log {
                owner,
                log,
                journal,
            } => {
                let path = fs::read_link(format!("/proc/self/fd/{}", journal.as_raw_fd()));
                // A journal that has been copied from the node is gone by now, and is marked so.
                let name = path.ok().map(|it| it.with_extension(JOURNAL_EXTENSION));
                self.journals
                    .extend(name.and_then(|it| Some(it.file_name()?.to_owned())));
                // Each process takes a descriptor, and short ones may come by the hundred.
                if self.running.len() % 64 == 63 {
                    self.recover_dead_processes();
                }
                self.running
                    .extend(Log::open(&log).map(|log| (owner, log, journal)));
            }
            Message::Loaded | Message::Stop => {}
        }
    }

    fn note_unmeasured(&mut self, sentence: String) {
        match self.unmeasured.len() < MOST_SENTENCES {
            true => self.unmeasured.push(sentence),
            false => self.further += 1,
        }
    }

    /// Adds the last work of dead processes to their journals. Says whether any process still runs.
    fn recover_dead_processes(&mut self) -> bool {
        self.running.retain(|(_, log, _)| !log.has_ended());
        let is_dead = |(owner, ..): &mut (Owner, _, _)| owner.is_alive() == Some(false);
        for (_, log, journal) in self.running.extract_if(.., is_dead) {
            if let Err(error) = recover(&log, journal) {
                log::info!("cannot add a dead process's last work to its journal: {error}");
            }
        }
        !self.running.is_empty()
    }
}
