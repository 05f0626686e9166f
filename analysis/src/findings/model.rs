//! What the report has found. As in the summary's model, the fields are keys of the JSON.
//!
//! An `at_seconds` counts from the start of the first process that was examined.

use serde::Serialize;

/// The name that the text and the tables have for the time outside of all calls and regions.
pub const OUTSIDE: &str = "(no recorded call)";

/// Where the devices were idle and why, and how unequal the ranks are.
#[derive(Default, Serialize)]
pub struct Findings {
    /// The findings that matter, in words, the largest share first.
    pub advice: Vec<Advice>,
    /// What could not be examined, and why.
    pub limits: Vec<String>,
    /// The number of processes from whose traces the devices, calls, stretches and copies come.
    pub examined_processes: usize,
    pub devices: Vec<DeviceRow>,
    /// Where the host was while devices were idle, summed over the devices, the longest first.
    pub idle_calls: Vec<IdleCall>,
    /// The longest few launch-bound stretches of each device, the longest first.
    pub launch_bound: Vec<LaunchBoundRow>,
    pub lone_copies: Vec<LoneCopies>,
    /// The imbalance of kernels and of copies. It is empty with fewer than two ranks.
    pub imbalance: Vec<Imbalance>,
}

/// A finding in words.
#[derive(Serialize)]
pub struct Advice {
    pub kind: Topic,
    /// The finding's share of the run time, from 0 to 1.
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
    Jit,
    Spills,
    SharedDevice,
}

/// A device's activity over all queues of all processes that use it. Only kernels, copies and fills
/// make it busy.
#[derive(Serialize)]
pub struct DeviceRow {
    pub name: String,
    pub model: String,
    pub uuid: String,
    pub processes: usize,
    pub operations: u64,
    pub busy_seconds: f64,
    /// The time in the gaps between the device's first operation and its last.
    pub idle_seconds: f64,
    /// The time from the start of the device's first process to its first operation.
    pub before_seconds: f64,
    /// The time from the device's last operation to the end of its last process.
    pub after_seconds: f64,
    /// The time from pauses to the next operations, in which filtered work may still have run.
    pub unknown_seconds: f64,
    pub gaps: u64,
    pub longest_gap_seconds: f64,
    pub longest_gap_at_seconds: f64,
    pub launch_bound_stretches: u64,
    pub launch_bound_seconds: f64,
    /// Where the host was while this device was idle.
    #[serde(skip)]
    pub idle_calls: Vec<IdleCall>,
    #[serde(skip)]
    pub lone_copies: Vec<LoneCopies>,
}

/// A call or region that the host was in while a device waited for it.
#[derive(Default, Serialize)]
pub struct IdleCall {
    /// The innermost call or region, or `None` outside of all.
    pub name: Option<String>,
    pub seconds: f64,
    /// The time in this call before a device's first operation.
    pub before_seconds: f64,
    /// The time in this call after a device's last operation.
    pub after_seconds: f64,
}

/// A time in which a device repeatedly waited for the host's next launch.
#[derive(Serialize)]
pub struct LaunchBoundRow {
    pub device: String,
    pub at_seconds: f64,
    pub seconds: f64,
    pub idle_seconds: f64,
    /// The number of launches that the device had to wait for.
    pub launches: u64,
    /// The name of the operation that the device waited for most often.
    pub name: String,
    /// The number of launches with that name.
    pub named_launches: u64,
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

/// How the time of kernels or of copies is spread over the ranks.
#[derive(Serialize)]
pub struct Imbalance {
    /// What is compared: `kernels` or `copies`.
    pub of: &'static str,
    pub ranks: usize,
    pub min_seconds: f64,
    pub mean_seconds: f64,
    pub max_seconds: f64,
    pub min_rank: u32,
    pub max_rank: u32,
}
