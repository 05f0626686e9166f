//! The trace of an experiment, read from its journals as far as a report has time for.

mod choice;
mod work;

use std::path::Path;

use crate::read::{Process, Recording, TraceClock};
use zescore_experiment::Experiment;
use zescore_journal::clock::Timestamp;

pub use work::{Work, WorkInOrder};

/// Nanoseconds since the first process started, on the axis that all hosts share.
pub type Nanos = u64;

/// Why a report has no events to go by.
#[derive(Debug, thiserror::Error)]
pub enum Absence {
    #[error("measure with `zescore run --trace`")]
    NotTraced,
    #[error("it is read from the journals (journal-*), which have been deleted or lie elsewhere")]
    Deleted,
    #[error("this one takes long to read, so ask for it with --all")]
    TooLarge,
    #[error("it is read from the journals, but {0}")]
    Unreadable(String),
}

pub type Trace = Result<Recording, Absence>;

/// All journals, or else those of as many whole hosts as can be read in a moment.
pub fn open(directory: &Path, all: bool) -> Trace {
    let experiment = Experiment::open(directory).map_err(|_| Absence::Deleted)?;
    let hosts = experiment
        .journals_by_host()
        .map_err(|cause| Absence::Unreadable(format!("their folder cannot be read: {cause}")))?;
    let journals = match all {
        _ if hosts.is_empty() => return Err(Absence::Deleted),
        true => hosts.concat(),
        false => choice::quickly_read(&hosts),
    };
    if journals.is_empty() {
        return Err(Absence::TooLarge);
    }
    match Recording::of_journals(journals) {
        Err(error) => Err(Absence::Unreadable(format!("zescore {error}"))),
        Ok(none) if none.processes.is_empty() => {
            Err(Absence::Unreadable(none.unreadable[0].clone()))
        }
        Ok(recording) => of(recording),
    }
}

pub fn of(recording: Recording) -> Trace {
    match recording.settings.tracing {
        true => Ok(recording),
        false => Err(Absence::NotTraced),
    }
}

/// Takes the times of one process to [`Nanos`].
#[derive(Clone, Copy)]
pub struct Axis<'a> {
    process: &'a Process,
    start: Timestamp,
    nanos_per_tick: f64,
}

impl<'a> Axis<'a> {
    pub fn of(process: &'a Process, clock: TraceClock) -> Self {
        Self {
            process,
            start: clock.start,
            nanos_per_tick: 1e9 / clock.ticks_per_second.max(1) as f64,
        }
    }

    #[inline]
    pub fn nanos(&self, time: Timestamp) -> Nanos {
        let ticks = self.process.aligned(time).since(self.start);
        (ticks as f64 * self.nanos_per_tick) as Nanos
    }

    /// The process's start and end.
    pub fn life(&self) -> (Nanos, Nanos) {
        (self.nanos(self.process.start), self.nanos(self.process.end))
    }
}

pub fn in_seconds(nanos: Nanos) -> f64 {
    nanos as f64 / 1e9
}

/// As the timeline and the findings call a process.
pub fn process_name(recording: &Recording, index: usize) -> String {
    let process = &recording.processes[index];
    let program = &recording.region(process.program).name;
    let host = &recording.hosts[process.host].name;
    match &process.job {
        Some(job) => format!("Rank {}: {program} on {host}", job.rank),
        None => format!("{program} on {host}, pid {}", process.pid),
    }
}

/// The numbers below `count`, in such an order that the first few are spread over all of them.
pub fn spread(count: usize) -> impl Iterator<Item = usize> {
    let room = count.next_power_of_two().max(2);
    let mirrored = (0..room).map(move |n| n.reverse_bits() >> (usize::BITS - room.ilog2()));
    mirrored.filter(move |&n| n < count)
}
