//! The name of a run.

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::SystemTime;

use super::JOURNALS;
use super::directory::stamp;

/// Tells one run of a program, with all its children, from every other.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RunId {
    /// Nanoseconds since 1970 and a process id; for a job, a hash of its key and the round.
    date: u64,
    pid: u32,
}

impl RunId {
    /// Hands the id down to the run's processes.
    pub const VARIABLE: &str = "ZESCORE_RUN";
    /// Hands the directory down. `SCOREP_EXPERIMENT_DIRECTORY` would also move a Score-P's.
    pub const DIRECTORY_VARIABLE: &str = "ZESCORE_DIRECTORY";
    /// Names the socket of a launcher, which finishes the experiment so that the processes need not.
    pub const LAUNCHER_VARIABLE: &str = "ZESCORE_LAUNCHER";

    pub fn fresh() -> Self {
        let date = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
        Self {
            date: date.as_nanos() as u64,
            pid: std::process::id(),
        }
    }

    pub fn of_job(key: u64, round: u32) -> Self {
        Self {
            date: key,
            pid: round,
        }
    }

    pub fn from_env() -> Option<Self> {
        Self::parse(&std::env::var(Self::VARIABLE).ok()?)
    }

    pub(super) fn parse(text: &str) -> Option<Self> {
        let (date, pid) = text.split_once('.')?;
        Some(Self {
            date: u64::from_str_radix(date, 16).ok()?,
            pid: pid.parse().ok()?,
        })
    }

    pub fn directory_from_env() -> Option<PathBuf> {
        std::env::var_os(Self::DIRECTORY_VARIABLE).map(PathBuf::from)
    }

    /// The directory's name where the user gives none.
    pub fn default_directory(&self) -> PathBuf {
        format!(
            "scorep-{}",
            stamp((self.date / 1_000_000_000) as i64, self.date)
        )
        .into()
    }

    pub(super) fn marker(&self) -> OsString {
        format!("{JOURNALS}{self}").into()
    }
}

impl std::fmt::Display for RunId {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{:x}.{}", self.date, self.pid)
    }
}
