//! What a report says. The names of the fields are the keys of the JSON, which scripts rely on:
//! keys may be added, and any other change needs a new [`Summary::VERSION`].

use std::fmt;

use serde::{Deserialize, Serialize};
use zescore_journal::counters::Aggregation;

use crate::category::Category;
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
    pub kind: Category,
    pub count: u64,
    pub host_seconds: f64,
    pub device_seconds: f64,
    /// Copied and filled.
    pub bytes: u64,
}

#[derive(PartialEq, Serialize, Deserialize)]
pub struct TraceEstimate {
    pub bytes: u64,
    /// With the `filter`.
    pub filtered_bytes: u64,
    /// The text of a filter file.
    pub filter: String,
}

/// A kernel over all processes.
#[derive(PartialEq, Serialize, Deserialize)]
pub struct KernelCounters {
    pub name: String,
    /// Of launches.
    pub count: u64,
    /// The launches that have values.
    pub measured: u64,
    #[serde(flatten)]
    pub readings: Readings,
}

/// A device, whichever processes have sampled it.
#[derive(PartialEq, Serialize, Deserialize)]
pub struct DeviceSamples {
    pub host: String,
    pub device: String,
    pub uuid: String,
    pub taken: u64,
    pub dropped: u64,
    /// How often the device dropped samples without telling how many.
    pub gaps: u64,
    /// What the taken samples cover.
    pub seconds: f64,
    #[serde(flatten)]
    pub readings: Readings,
}

#[derive(PartialEq, Serialize, Deserialize)]
pub struct Readings {
    /// The achieved bandwidth of the device's memory: the sum of those of the next two that are known.
    pub bytes_per_second: Option<f64>,
    pub read_bytes_per_second: Option<f64>,
    pub written_bytes_per_second: Option<f64>,
    pub counters: Vec<Reading>,
}

#[derive(PartialEq, Serialize, Deserialize)]
pub struct Reading {
    pub name: String,
    pub unit: String,
    pub rule: Aggregation,
    /// The sum, or the mean by time.
    pub value: serde_json::Number,
    /// The launches or samples that have a value of this counter.
    pub count: u64,
    /// Their time.
    pub seconds: f64,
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
