//! Parallel jobs. Ranks never talk to each other through us: each learns its place from its
//! launcher's variables, and they meet in the experiment directory.

mod launchers;
mod member;

use std::io::IsTerminal;
use std::path::PathBuf;

pub use member::{JobMember, LeaveOutcome};
pub use member::{joined_ranks, remove_seats, unfinished_ranks};

/// A job, as one of its ranks sees it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Job {
    /// The same on every rank, and fit for a file name. No other job has it at the same time.
    pub key: String,
    pub rank: u32,
    /// Not every launcher tells.
    pub size: Option<u32>,
}

impl Job {
    /// `None` for a process that no launcher has started.
    pub fn from_env() -> Option<Self> {
        // The shell of `srun --pty` is a task of a step, but what is typed there is no rank.
        let is_typed =
            std::env::var_os("SLURM_PTY_PORT").is_some() && std::io::stdin().is_terminal();
        launchers::detect(&launchers::look_up).filter(|_| !is_typed)
    }

    /// The same for all processes of this rank, and for no rank of another job.
    pub fn root_process(&self) -> String {
        launchers::founder(self)
    }

    pub fn has_other_ranks(&self) -> bool {
        self.size != Some(1)
    }

    /// The directory's name where the user gives none. Ranks could not agree on a date.
    pub fn default_directory(&self) -> PathBuf {
        format!("scorep-{}", self.key).into()
    }

    /// The job of which [`ToString::to_string`] has made `text`.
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

/// FNV-1a, since the standard library's hash may differ between the builds on two nodes.
fn hash(text: &str) -> u64 {
    let step = |hash: u64, byte| (hash ^ u64::from(byte)).wrapping_mul(0x0100_0000_01b3);
    text.bytes().fold(0xcbf2_9ce4_8422_2325, step)
}
