//! The name of a run.

use std::ffi::{OsStr, OsString};
use std::path::PathBuf;
use std::time::SystemTime;

const MARKER_PREFIX: &str = "journal-";

/// Tells one run of a program, with all its children, from every other.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RunId {
    /// Nanoseconds since 1970 or, for a job, a hash of its key.
    date: u64,
    /// A process id or, for a job, the round.
    pid: u32,
}

impl RunId {
    /// The variable that hands the id down to the run's processes.
    pub const VARIABLE: &str = "ZESCORE_RUN";
    /// The variable that hands the directory down. `SCOREP_EXPERIMENT_DIRECTORY` would also move
    /// the directory of a Score-P in the program.
    pub const DIRECTORY_VARIABLE: &str = "ZESCORE_DIRECTORY";
    /// The variable that names the socket of a `zescore run`, which finishes the experiment so that
    /// the processes need not.
    pub const LAUNCHER_VARIABLE: &str = "ZESCORE_LAUNCHER";

    pub fn fresh() -> Self {
        let date = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
        Self {
            date: date.as_nanos() as u64,
            pid: std::process::id(),
        }
    }

    pub(crate) fn of_job(key: u64, round: u32) -> Self {
        Self {
            date: key,
            pid: round,
        }
    }

    pub(crate) fn is_of_job(&self, key: u64) -> bool {
        self.date == key
    }

    pub fn from_env() -> Option<Self> {
        Self::parse(&std::env::var(Self::VARIABLE).ok()?)
    }

    fn parse(text: &str) -> Option<Self> {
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

    /// The name of the journal folder, which marks a directory as this run's.
    pub(crate) fn marker(&self) -> OsString {
        format!("{MARKER_PREFIX}{self}").into()
    }
}

impl std::fmt::Display for RunId {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{:x}.{}", self.date, self.pid)
    }
}

/// Whether `name` is the [marker](RunId::marker) of any run.
pub(crate) fn is_marker(name: &OsStr) -> bool {
    let run = name.to_str().and_then(|it| it.strip_prefix(MARKER_PREFIX));
    run.and_then(RunId::parse).is_some()
}

/// Gives Score-P's `YYYYMMDD_HHMM_<number>` for a time in seconds since 1970.
pub(crate) fn stamp(seconds: i64, number: u64) -> String {
    // SAFETY: all zeros are a valid `tm`, and both pointers are valid for the call.
    let time = unsafe {
        let mut time: libc::tm = std::mem::zeroed();
        libc::localtime_r(&seconds, &mut time);
        time
    };
    let (year, month, day) = (time.tm_year + 1900, time.tm_mon + 1, time.tm_mday);
    let (hour, minute) = (time.tm_hour, time.tm_min);
    format!("{year:04}{month:02}{day:02}_{hour:02}{minute:02}_{number}")
}
