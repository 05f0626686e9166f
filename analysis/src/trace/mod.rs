//! The trace of an experiment, read from its journals as far as a report has time for.

mod choice;
mod clock;
mod work;

use std::path::Path;

use zescore_experiment::Experiment;

use crate::read::Recording;

pub use choice::spread;
pub use clock::{Axis, Nanos, in_seconds};
pub use work::{Work, WorkInOrder};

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
