//! What the report has found. As in the report's own model, the fields are keys of the JSON.
//!
//! An `at_seconds` counts from the start of the first process that was examined.

use serde::Serialize;

/// How the text and the tables call the time outside of all calls and regions.
pub const OUTSIDE: &str = "(no recorded call)";

#[derive(Default, Serialize)]
pub struct Findings {
    /// The largest share first.
    pub advice: Vec<Advice>,
    /// What could not be examined, and why.
    pub limits: Vec<String>,
    /// How many processes' traces the next four lists come from.
    pub examined_processes: usize,
    pub devices: Vec<Device>,
    /// Summed over the devices, the longest first.
    pub idle_calls: Vec<IdleCall>,
    /// The longest few of each device, the longest first.
    pub launch_bound: Vec<Stretch>,
    pub lone_copies: Vec<LoneCopies>,
    /// Empty with fewer than two ranks.
    pub imbalance: Vec<Imbalance>,
}

#[derive(Serialize)]
pub struct Advice {
    pub kind: Topic,
    /// Of the time that the `text` compares with, from 0 to 1.
    pub share: f64,
    pub title: String,
    pub text: String,
    /// The start and the end of the plainest example, if there is one.
    pub at_seconds: Option<[f64; 2]>,
}

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Topic {
    Idle,
    Unused,
    LaunchBound,
    LoneCopies,
    Imbalance,
}

/// Over all queues of all processes that use it. Only kernels, copies and fills make it busy.
#[derive(Serialize)]
pub struct Device {
    pub name: String,
    pub model: String,
    pub uuid: String,
    pub processes: usize,
    pub operations: u64,
    pub busy_seconds: f64,
    /// In the gaps between its first operation and its last.
    pub idle_seconds: f64,
    /// From the start of its first process to its first operation.
    pub before_seconds: f64,
    /// From its last operation to the end of its last process.
    pub after_seconds: f64,
    pub gaps: u64,
    pub longest_gap_seconds: f64,
    pub longest_gap_at_seconds: f64,
    pub launch_bound_stretches: u64,
    pub launch_bound_seconds: f64,
}

/// Where the threads that ended the gaps were during them.
#[derive(Default, Serialize)]
pub struct IdleCall {
    /// The innermost call or region, or `None` outside of all.
    pub name: Option<String>,
    pub seconds: f64,
    /// Likewise, in the time before a device's first operation.
    pub before_seconds: f64,
}

#[derive(Serialize)]
pub struct Stretch {
    pub device: String,
    pub at_seconds: f64,
    pub seconds: f64,
    pub idle_seconds: f64,
    /// That the device had to wait for.
    pub launches: u64,
    /// The commonest of those.
    pub name: String,
}

/// The copies during which their device did nothing else.
#[derive(Serialize)]
pub struct LoneCopies {
    pub direction: &'static str,
    pub count: u64,
    pub seconds: f64,
    pub bytes: u64,
    pub longest_seconds: f64,
    pub longest_at_seconds: f64,
}

#[derive(Serialize)]
pub struct Imbalance {
    /// `kernels` or `copies`.
    pub of: &'static str,
    pub ranks: usize,
    pub min_seconds: f64,
    pub mean_seconds: f64,
    pub max_seconds: f64,
    pub min_rank: u32,
    pub max_rank: u32,
}
