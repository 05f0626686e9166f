//! Parallel jobs. Each rank learns its job and its number from its launcher's variables.

mod launchers;

use std::path::PathBuf;
use std::time::Duration;

pub(crate) use launchers::batch_job;

use crate::run_id::RunId;

/// A job, as one of its ranks sees it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Job {
    /// A name that all ranks agree on, fit for a file name. No other job has it at the same time.
    pub key: String,
    pub rank: u32,
    /// The number of ranks, if the launcher tells it.
    pub size: Option<u32>,
}

impl Job {
    /// Gives `None` for a process that no launcher has started.
    pub fn from_env() -> Option<Self> {
        launchers::detect(&launchers::look_up).filter(|job| !launchers::is_slurm_shell(job))
    }

    /// Names the process that the launcher has started as this rank. All processes of the rank get
    /// the same text, and no rank of another job does.
    pub fn root_process(&self) -> String {
        let (pid, start) = launchers::root_process(self);
        format!("{} {pid} {start};", crate::host::boot())
    }

    /// How long ago the launcher has started this rank.
    pub(crate) fn age(&self) -> Duration {
        launchers::age(self)
    }

    /// The id of the job's run. `round` counts the earlier runs that had the same key.
    pub(crate) fn run_id(&self, round: u32) -> RunId {
        RunId::of_job(hash(&self.key), round)
    }

    /// Whether the ranks have [joined](crate::JobMember::join) `run`, and not inherited it.
    pub fn has_joined(&self, run: &RunId) -> bool {
        run.is_of_job(hash(&self.key))
    }

    pub fn has_other_ranks(&self) -> bool {
        self.size != Some(1)
    }

    /// The directory's name where the user gives none. Ranks could not agree on a date.
    pub fn default_directory(&self) -> PathBuf {
        format!("scorep-{}", self.key).into()
    }

    /// Reads the `text` that [`ToString::to_string`] has made of a job.
    pub fn parse(text: &str) -> Option<Self> {
        let mut words = text.split(' ');
        Some(Self {
            key: words.next()?.to_owned(),
            rank: words.next()?.parse().ok()?,
            size: words.next().and_then(|size| size.parse().ok()),
        })
    }
}

impl std::fmt::Display for Job {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} {}", self.key, self.rank)?;
        self.size.map_or(Ok(()), |size| write!(f, " {size}"))
    }
}

/// Hashes by FNV-1a, since the standard library's hash may differ between the builds on two nodes.
fn hash(text: &str) -> u64 {
    let step = |hash: u64, byte| (hash ^ u64::from(byte)).wrapping_mul(0x0100_0000_01b3);
    text.bytes().fold(0xcbf2_9ce4_8422_2325, step)
}
