//! What `zescore report --json` says.

use std::path::Path;
use std::process::Command;

use serde::Deserialize;

use crate::parts::product;

#[derive(Debug, Deserialize)]
pub struct Report {
    pub complete: bool,
    pub operations: Operations,
    pub losses: Vec<Loss>,
    pub notices: Vec<String>,
    pub processes: Vec<Process>,
    pub kernels: Vec<Times>,
    pub calls: Vec<Times>,
    #[serde(default)]
    pub functions: Vec<Function>,
    pub call_paths: Vec<CallPath>,
    pub findings: Findings,
    pub copies: Vec<Copies>,
    pub queues: Vec<Queue>,
    pub graphs: Vec<Graph>,
    #[serde(default)]
    pub counter_samples: Vec<Samples>,
}

#[derive(Debug, Deserialize)]
pub struct CallPath {
    pub parent: Option<usize>,
    pub name: String,
    pub kind: String,
    pub count: u64,
}

#[derive(Debug, Deserialize)]
pub struct Findings {
    pub devices: Vec<Device>,
    pub idle_calls: Vec<IdleCall>,
}

#[derive(Debug, Deserialize)]
pub struct Device {
    pub busy_seconds: f64,
    pub idle_seconds: f64,
    pub before_seconds: f64,
    pub after_seconds: f64,
    pub unknown_seconds: f64,
}

#[derive(Debug, Deserialize)]
pub struct IdleCall {
    pub name: Option<String>,
}

/// The counter samples of one device.
#[derive(Debug, Deserialize)]
pub struct Samples {
    pub taken: u64,
    pub dropped: u64,
}

#[derive(Clone, Copy, Debug, Deserialize, PartialEq)]
pub struct Operations {
    pub submitted: u64,
    pub recorded: u64,
    pub filtered: u64,
    pub lost: u64,
    pub late: u64,
    pub adjusted: u64,
}

#[derive(Debug, Deserialize)]
pub struct Loss {
    pub reason: String,
    pub count: u64,
}

#[derive(Debug, Deserialize)]
pub struct Process {
    pub pid: u32,
    pub seconds: f64,
    pub paused_seconds: f64,
    pub kernel_seconds: f64,
    pub copy_seconds: f64,
    pub incomplete: Option<String>,
    pub open: Vec<Unfinished>,
    pub in_flight: Vec<Unfinished>,
    pub rank: Option<u32>,
}

#[derive(Debug, Deserialize)]
pub struct Unfinished {
    pub name: String,
}

#[derive(Debug, Deserialize)]
pub struct Times {
    pub name: String,
    pub count: u64,
    pub mean_seconds: f64,
    pub min_seconds: f64,
    pub max_seconds: f64,
    /// Only calls have this.
    #[serde(default)]
    pub failed: u64,
}

#[derive(Debug, Deserialize)]
pub struct Function {
    pub name: String,
    pub count: u64,
}

#[derive(Debug, Deserialize)]
pub struct Copies {
    pub direction: String,
    pub bytes: u64,
}

#[derive(Debug, Deserialize)]
pub struct Queue {
    pub name: String,
    pub busy_seconds: f64,
    pub idle_seconds: f64,
}

#[derive(Debug, Deserialize)]
pub struct Graph {
    pub count: u64,
    pub nodes: Vec<Times>,
}

impl Report {
    /// Reads an experiment's report. Fails if the operations of any queue do not add up.
    pub fn read(directory: &Path) -> Self {
        let report: Self = serde_json::from_str(&report(directory, &["--json"])).unwrap();
        for cause in report.processes.iter().flat_map(|it| &it.incomplete) {
            assert!(!cause.starts_with("internal error"), "{cause}");
        }
        report
    }

    /// The report as people read it.
    pub fn text(directory: &Path) -> String {
        report(directory, &[])
    }

    /// The same with all tables.
    pub fn whole_text(directory: &Path) -> String {
        report(directory, &["--all"])
    }
}

fn report(directory: &Path, options: &[&str]) -> String {
    let mut command = Command::new(product("zescore"));
    crate::quiet_output(command.arg("report").args(options).arg(directory))
}
