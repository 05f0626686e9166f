//! What a report says. The names of the fields are the keys of the JSON, which scripts rely on:
//! keys may be added, and any other change needs a new [`Summary::VERSION`].

use std::fmt;

use serde::{Deserialize, Serialize};

use super::counters::{DeviceSamples, KernelCounters};
use crate::words::counted;

/// The tables of regions are sorted by time, the largest first.
#[derive(PartialEq, Serialize, Deserialize)]
pub struct Summary {
    pub version: u32,
    pub creator: String,
    /// Every process ended its measurement in good order, its journal is intact, and its operations
    /// add up.
    pub complete: bool,
    /// From the first process's start to the last one's end.
    pub seconds: f64,
    pub operations: Operations,
    pub losses: Vec<Losses>,
    pub notices: Vec<String>,
    pub processes: Vec<Process>,
    pub kernels: Vec<Named>,
    pub copies: Vec<Copies>,
    /// Device work other than kernels and copies.
    pub commands: Vec<Named>,
    pub calls: Vec<Named>,
    pub queues: Vec<Queue>,
    pub graphs: Vec<Graph>,
    /// Sorted by their own time.
    #[serde(default)]
    pub functions: Vec<Function>,
    /// Depth first.
    #[serde(default)]
    pub call_paths: Vec<CallPath>,
    /// `None` if nothing was recorded.
    #[serde(default)]
    pub trace_estimate: Option<TraceEstimate>,
    /// In the order of `kernels`, or empty if no launch has a counter's value.
    #[serde(default)]
    pub kernel_counters: Vec<KernelCounters>,
    #[serde(default)]
    pub counter_samples: Vec<DeviceSamples>,
}

#[derive(PartialEq, Serialize, Deserialize)]
pub struct Operations {
    pub submitted: u64,
    pub recorded: u64,
    pub filtered: u64,
    pub lost: u64,
    pub late: u64,
    pub adjusted: u64,
}

#[derive(PartialEq, Serialize, Deserialize)]
pub struct Losses {
    pub reason: String,
    pub count: u64,
}

#[derive(PartialEq, Serialize, Deserialize)]
pub struct Process {
    pub program: String,
    pub host: String,
    pub pid: u32,
    pub seconds: f64,
    pub kernel_seconds: f64,
    pub copy_seconds: f64,
    /// Why the process's records are not complete.
    pub incomplete: Option<String>,
    /// In a parallel job.
    #[serde(default)]
    pub rank: Option<u32>,
    /// The calls and regions that were open when its journal broke off, the outermost first.
    #[serde(default)]
    pub open: Vec<Unfinished>,
    /// The device work that was unfinished then, the oldest first.
    #[serde(default)]
    pub in_flight: Vec<Unfinished>,
}

#[derive(PartialEq, Serialize, Deserialize)]
pub struct Unfinished {
    /// A thread or a queue.
    pub location: String,
    pub name: String,
}

#[derive(PartialEq, Serialize, Deserialize)]
pub struct Times {
    pub count: u64,
    /// In all.
    pub seconds: f64,
    pub mean_seconds: f64,
    pub min_seconds: f64,
    pub max_seconds: f64,
}

#[derive(PartialEq, Serialize, Deserialize)]
pub struct Named {
    pub name: String,
    #[serde(flatten)]
    pub times: Times,
}

#[derive(PartialEq, Serialize, Deserialize)]
pub struct Copies {
    pub direction: String,
    #[serde(flatten)]
    pub times: Times,
    pub bytes: u64,
    /// `None` if the copies took no time that the device's clock could tell.
    pub bytes_per_second: Option<f64>,
}

#[derive(PartialEq, Serialize, Deserialize)]
pub struct Queue {
    /// An index into [`Summary::processes`].
    pub process: usize,
    pub name: String,
    pub device: String,
    /// Of recorded operations.
    pub count: u64,
    pub busy_seconds: f64,
    pub idle_seconds: f64,
}

#[derive(PartialEq, Serialize, Deserialize)]
pub struct Graph {
    /// An index into [`Summary::processes`].
    pub process: usize,
    pub id: u32,
    /// Over whole replays.
    #[serde(flatten)]
    pub times: Times,
    pub nodes: Vec<Node>,
}

#[derive(PartialEq, Serialize, Deserialize)]
pub struct Node {
    pub index: u32,
    #[serde(flatten)]
    pub command: Named,
}

/// An instrumented function or a user region.
#[derive(Default, PartialEq, Serialize, Deserialize)]
pub struct Function {
    pub name: String,
    pub count: u64,
    /// A recursive call adds nothing to this.
    pub seconds: f64,
    /// Without the regions and calls inside it.
    pub self_seconds: f64,
}

/// Times and bytes include those of the paths below.
#[derive(PartialEq, Serialize, Deserialize)]
pub struct CallPath {
    /// The index of an earlier path.
    pub parent: Option<usize>,
    pub name: String,
    pub kind: Kind,
    pub count: u64,
    pub host_seconds: f64,
    pub device_seconds: f64,
    /// Copied and filled.
    pub bytes: u64,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    Function,
    Region,
    /// Found on the stack, or a region of Score-P's: seen only when it led to a call.
    Caller,
    Call,
    Kernel,
    Copy,
    Command,
    Measurement,
    /// Stands for the call paths of work that has none.
    #[serde(other)]
    Unknown,
}

#[derive(PartialEq, Serialize, Deserialize)]
pub struct TraceEstimate {
    pub bytes: u64,
    /// With the `filter`.
    pub filtered_bytes: u64,
    /// The text of a filter file.
    pub filter: String,
}

impl Kind {
    /// As in the JSON.
    pub fn name(self) -> &'static str {
        match self {
            Self::Function => "function",
            Self::Region => "region",
            Self::Caller => "caller",
            Self::Call => "call",
            Self::Kernel => "kernel",
            Self::Copy => "copy",
            Self::Command => "command",
            Self::Measurement => "measurement",
            Self::Unknown => "unknown",
        }
    }

    pub fn is_work(self) -> bool {
        matches!(self, Self::Kernel | Self::Copy | Self::Command)
    }
}

impl Summary {
    pub const VERSION: u32 = 1;

    /// Whether nothing was measured, in which case the notices say why.
    pub fn is_empty(&self) -> bool {
        self.calls.is_empty()
            && self.call_paths.is_empty()
            && self.operations.submitted == 0
            && self.counter_samples.is_empty()
    }
}

impl fmt::Display for Operations {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let submitted = counted(self.submitted, "device operation", "device operations");
        let (recorded, filtered, lost) = (self.recorded, self.filtered, self.lost);
        write!(f, "{submitted}: {recorded} recorded")?;
        if self.late > 0 || self.adjusted > 0 {
            write!(f, " ({} late, {} adjusted)", self.late, self.adjusted)?;
        }
        write!(f, ", {filtered} filtered, {lost} lost")
    }
}
