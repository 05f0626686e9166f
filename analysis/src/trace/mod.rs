//! The trace of an experiment, read from its journals as far as a report has time for.

mod clock;
mod operations;
mod selection;

use std::path::Path;

use zescore_experiment::Experiment;

use crate::read::Recording;

pub use clock::{Nanos, ProcessClock, in_seconds};
pub use operations::{DeviceOperation, MergedOperations};
pub use selection::spread;

/// Why a report has no trace to go by.
#[derive(Debug, thiserror::Error)]
pub enum MissingTrace {
    #[error("measure with `zescore run --trace`")]
    NotTraced,
    #[error("it is read from the journals (journal-*), which have been deleted or lie elsewhere")]
    Deleted,
    #[error("this one takes long to read, so ask for it with --all")]
    TooLarge,
    #[error("it is read from the journals, but {0}")]
    Unreadable(String),
}

/// A recording that has a trace, or the reason why there is none.
pub type TraceResult = Result<Recording, MissingTrace>;

/// Reads `all` journals, or else those of as many whole hosts as can be read in a moment.
pub fn open(directory: &Path, all: bool) -> TraceResult {
    let experiment = Experiment::open(directory).map_err(|_| MissingTrace::Deleted)?;
    let hosts = experiment.journals_by_host().map_err(|cause| {
        MissingTrace::Unreadable(format!("their folder cannot be read: {cause}"))
    })?;
    let journals = match all {
        _ if hosts.is_empty() => return Err(MissingTrace::Deleted),
        true => hosts.concat(),
        false => selection::quickly_read(&hosts),
    };
    if journals.is_empty() {
        return Err(MissingTrace::TooLarge);
    }
    match Recording::of_journals(journals) {
        Err(error) => Err(MissingTrace::Unreadable(format!("zescore {error}"))),
        Ok(none) if none.processes.is_empty() => {
            Err(MissingTrace::Unreadable(none.unreadable[0].clone()))
        }
        Ok(recording) => of(recording),
    }
}

pub fn of(recording: Recording) -> TraceResult {
    match recording.settings.tracing {
        true => Ok(recording),
        false => Err(MissingTrace::NotTraced),
    }
}

/// Gives the name that the timeline has for a process.
pub fn process_name(recording: &Recording, index: usize) -> String {
    let process = &recording.processes[index];
    let program = &recording.region(process.program).name;
    let host = &recording.hosts[process.host].name;
    match &process.job {
        Some(job) => format!("Rank {}: {program} on {host}", job.rank),
        None => format!("{program} on {host}, pid {}", process.pid),
    }
}
