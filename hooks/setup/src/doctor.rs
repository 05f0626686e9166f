//! What a source tells `zescore doctor`.

use serde::{Deserialize, Serialize};

/// One line of what `doctor` prints.
#[derive(Clone, Serialize, Deserialize)]
pub struct Check {
    pub verdict: CheckVerdict,
    pub subject: String,
    pub finding: String,
    /// What the user can do about the finding. This is empty if the finding says it all.
    pub remedy: String,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum CheckVerdict {
    Passed,
    /// The subject is missing, but this machine can be measured without it.
    Absent,
    Failed,
}

impl Check {
    pub fn passed(subject: &str, finding: String) -> Self {
        Self {
            verdict: CheckVerdict::Passed,
            ..Self::failed(subject, finding, "")
        }
    }

    pub fn failed(subject: &str, finding: String, remedy: &str) -> Self {
        Self {
            verdict: CheckVerdict::Failed,
            subject: subject.to_owned(),
            finding,
            remedy: remedy.to_owned(),
        }
    }

    /// Turns a failure into something that is only absent.
    pub fn excused(mut self) -> Self {
        if self.verdict == CheckVerdict::Failed {
            self.verdict = CheckVerdict::Absent;
        }
        self
    }
}

#[derive(Default)]
pub struct Preparation {
    /// The variables to set for the trials. Otherwise those of all sources have their defaults.
    pub variables: Vec<(&'static str, &'static str)>,
    /// What keeps the source from taking part.
    pub checks: Vec<Check>,
}

/// What the measured process has found and done with one API.
#[derive(Default, Serialize, Deserialize)]
pub struct Trials {
    /// The checks of loader and driver.
    pub checks: Vec<Check>,
    pub devices: Vec<DeviceTrials>,
}

#[derive(Serialize, Deserialize)]
pub struct DeviceTrials {
    pub description: String,
    /// The device's trials, or an error that names the call that failed.
    pub trials: Result<Vec<Trial>, String>,
    /// Further checks of the device. `doctor` puts the device's number before their subjects.
    pub checks: Vec<Check>,
}

/// A fill that ran between two readings of `CLOCK_MONOTONIC_RAW`.
#[derive(Serialize, Deserialize)]
pub struct Trial {
    /// The kind of list or stream that the fill was submitted to.
    pub way: String,
    pub before: u64,
    pub after: u64,
}

/// What a process that is not measured has found.
#[derive(Default, Serialize, Deserialize)]
pub struct Inspection {
    /// Lines for a bug report, such as the versions of the drivers.
    pub facts: Vec<String>,
    /// One check for each device. `doctor` puts the device's number before its subject.
    pub devices: Vec<Check>,
}
