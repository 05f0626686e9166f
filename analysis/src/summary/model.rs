//! What a report says. The names of the fields are the keys of the JSON, which scripts rely on:
//! keys may be added, and any other change needs a new [`Summary::VERSION`].

use std::fmt;

use serde::{Deserialize, Serialize};
use zescore_journal::counters::Aggregation;

use super::rows::*;
use crate::category::Category;
use crate::words::counted;

/// A measurement in tables. Those of regions are sorted by time, the largest first.
#[derive(PartialEq, Serialize, Deserialize)]
pub struct Summary {
    pub version: u32,
    pub creator: String,
    /// Whether every process ended its measurement in good order, with an intact journal and with
    /// operations that add up.
    pub complete: bool,
    /// The time from the first process's start to the last one's end.
    pub seconds: f64,
    pub operations: OperationCounts,
    pub losses: Vec<LossRow>,
    pub notices: Vec<String>,
    pub processes: Vec<ProcessRow>,
    pub kernels: Vec<KernelRow>,
    pub copies: Vec<CopyRow>,
    /// Device work other than kernels and copies.
    pub commands: Vec<RegionRow>,
    pub calls: Vec<CallRow>,
    pub queues: Vec<QueueRow>,
    pub graphs: Vec<GraphRow>,
    /// The functions and user regions, sorted by their exclusive time.
    #[serde(default)]
    pub functions: Vec<FunctionRow>,
    /// The call tree of all threads and processes, depth first.
    #[serde(default)]
    pub call_paths: Vec<CallPathRow>,
    /// The size of a trace, or `None` if nothing was recorded or the program has Score-P.
    #[serde(default)]
    pub trace_estimate: Option<TraceEstimate>,
    /// The counters of each of `kernels`, in that order. It is empty if no launch has a value.
    #[serde(default)]
    pub kernel_counters: Vec<KernelCounters>,
    #[serde(default)]
    pub counter_samples: Vec<DeviceSamples>,
    /// Where the run's time went. The first release did not store it, nor what follows.
    #[serde(default)]
    pub time: Option<TimeSpent>,
    #[serde(default)]
    pub mpi_wait: Option<MpiWait>,
    #[serde(default)]
    pub placements: Vec<PlacementRow>,
    #[serde(default)]
    pub shared_devices: Vec<SharedDevice>,
    #[serde(default)]
    pub energy: Vec<EnergyRow>,
}

/// What became of the device operations that were submitted.
#[derive(PartialEq, Serialize, Deserialize)]
pub struct OperationCounts {
    pub submitted: u64,
    pub recorded: u64,
    pub filtered: u64,
    pub lost: u64,
    pub late: u64,
    pub adjusted: u64,
}

/// The operations that were lost for one reason.
#[derive(PartialEq, Serialize, Deserialize)]
pub struct LossRow {
    pub reason: String,
    pub count: u64,
}

#[derive(PartialEq, Serialize, Deserialize)]
pub struct ProcessRow {
    pub program: String,
    pub host: String,
    pub pid: u32,
    pub seconds: f64,
    /// The part of `seconds` during which recording was off.
    #[serde(default)]
    pub paused_seconds: f64,
    pub kernel_seconds: f64,
    pub copy_seconds: f64,
    #[serde(flatten)]
    pub host_time: HostTime,
    /// Why the process's records are not complete.
    pub incomplete: Option<String>,
    /// The process's rank, if it is part of a parallel job.
    #[serde(default)]
    pub rank: Option<u32>,
    /// The calls and regions that were open when its journal broke off, the outermost first.
    #[serde(default)]
    pub open: Vec<UnfinishedRegion>,
    /// The device work that was unfinished when the journal broke off, the oldest first.
    #[serde(default)]
    pub in_flight: Vec<UnfinishedRegion>,
}

/// A call, a region or an operation that had not ended when a journal broke off.
#[derive(PartialEq, Serialize, Deserialize)]
pub struct UnfinishedRegion {
    /// The name of its thread or its queue.
    pub location: String,
    pub name: String,
}

/// The times of a command, over all processes.
#[derive(PartialEq, Serialize, Deserialize)]
pub struct RegionRow {
    pub name: String,
    #[serde(flatten)]
    pub times: TimeStatistics,
}

/// The copies in one direction.
#[derive(PartialEq, Serialize, Deserialize)]
pub struct CopyRow {
    pub direction: String,
    #[serde(flatten)]
    pub times: TimeStatistics,
    pub bytes: u64,
    /// The bandwidth, or `None` if the copies took no time that the device's clock could tell.
    pub bytes_per_second: Option<f64>,
}

#[derive(PartialEq, Serialize, Deserialize)]
pub struct QueueRow {
    /// An index into [`Summary::processes`].
    pub process: usize,
    pub name: String,
    pub device: String,
    /// The number of recorded operations.
    pub count: u64,
    pub busy_seconds: f64,
    pub idle_seconds: f64,
}

#[derive(PartialEq, Serialize, Deserialize)]
pub struct GraphRow {
    /// An index into [`Summary::processes`].
    pub process: usize,
    pub id: u32,
    /// The times of whole replays.
    #[serde(flatten)]
    pub times: TimeStatistics,
    pub nodes: Vec<GraphNodeRow>,
}

#[derive(PartialEq, Serialize, Deserialize)]
pub struct GraphNodeRow {
    pub index: u32,
    #[serde(flatten)]
    pub command: RegionRow,
}

/// An instrumented function or a user region.
#[derive(Default, PartialEq, Serialize, Deserialize)]
pub struct FunctionRow {
    pub name: String,
    pub count: u64,
    /// The inclusive time, to which a recursive call adds nothing.
    pub seconds: f64,
    /// The exclusive time, without the regions and calls inside the function.
    pub self_seconds: f64,
}

/// A node of the call tree. Its times and bytes include those of the paths below.
#[derive(PartialEq, Serialize, Deserialize)]
pub struct CallPathRow {
    /// The index of the parent, which is an earlier row.
    pub parent: Option<usize>,
    pub name: String,
    pub kind: Category,
    pub count: u64,
    pub host_seconds: f64,
    pub device_seconds: f64,
    /// The bytes that were copied and filled.
    pub bytes: u64,
    /// The shortest visit of the node itself, on the host or on a device.
    #[serde(default)]
    pub min_seconds: f64,
    #[serde(default)]
    pub max_seconds: f64,
    #[serde(flatten)]
    pub source: SourcePlace,
}

impl CallPathRow {
    /// The times of the node's own visits, which are on a device if it is device work.
    pub fn times(&self) -> TimeStatistics {
        let seconds = if self.kind.is_device_work() {
            self.device_seconds
        } else {
            self.host_seconds
        };
        TimeStatistics {
            count: self.count,
            seconds,
            mean_seconds: seconds / self.count.max(1) as f64,
            min_seconds: self.min_seconds,
            max_seconds: self.max_seconds,
        }
    }
}

/// The size that a trace of the measurement would have, and a filter that makes it smaller.
#[derive(PartialEq, Serialize, Deserialize)]
pub struct TraceEstimate {
    pub bytes: u64,
    /// The size with the `filter` in force.
    pub filtered_bytes: u64,
    /// The text of a filter file.
    pub filter: String,
}

/// The counters of a kernel, over all processes.
#[derive(PartialEq, Serialize, Deserialize)]
pub struct KernelCounters {
    pub name: String,
    /// The number of launches.
    pub count: u64,
    /// The number of launches that have values.
    pub measured: u64,
    #[serde(flatten)]
    pub readings: CounterTable,
}

/// The sampled counters of a device, whichever processes have sampled it.
#[derive(PartialEq, Serialize, Deserialize)]
pub struct DeviceSamples {
    pub host: String,
    pub device: String,
    pub uuid: String,
    pub taken: u64,
    pub dropped: u64,
    /// How often the device dropped samples without telling how many.
    pub gaps: u64,
    /// The time that the taken samples cover.
    pub seconds: f64,
    #[serde(flatten)]
    pub readings: CounterTable,
}

#[derive(PartialEq, Serialize, Deserialize)]
pub struct CounterTable {
    /// The achieved bandwidth of the device's memory: the sum of the read and the written
    /// bandwidth, as far as those are known.
    pub bytes_per_second: Option<f64>,
    pub read_bytes_per_second: Option<f64>,
    pub written_bytes_per_second: Option<f64>,
    pub counters: Vec<CounterRow>,
}

#[derive(PartialEq, Serialize, Deserialize)]
pub struct CounterRow {
    pub name: String,
    pub unit: String,
    pub rule: Aggregation,
    /// The sum of the values, or their mean weighted by time.
    pub value: serde_json::Number,
    /// The number of launches or samples that have a value of this counter.
    pub count: u64,
    /// The time of the launches or samples that have a value.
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
            && self.energy.is_empty()
    }
}

impl fmt::Display for OperationCounts {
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
