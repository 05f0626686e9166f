//! What comes to the matcher: launches from the program's threads, and records from CUPTI.

use zescore_adapter::clock::Timestamp;
use zescore_adapter::counters::CounterValue;
use zescore_adapter::definitions::RegionId;
use zescore_adapter::event::Detail;
use zescore_adapter::record::Submission;
use zescore_cupti::{ActivityRecord, GraphNode, StreamId};

use crate::regions::CudaRegions;

#[derive(Default)]
pub struct MatcherInput {
    pub launches: Vec<(CudaLaunch, Option<Box<KernelValues>>)>,
    pub done: Vec<FinishedWork>,
    /// The correlations of the submitting calls that have not returned yet.
    pub unreturned: Vec<u32>,
    /// Records that CUPTI has dropped, and that have not been put down to a launch.
    pub dropped: u64,
    /// Every buffer that CUPTI took before this has come back.
    pub all_until: Timestamp,
}

/// A call that has submitted work to a stream.
#[derive(Clone, Copy)]
pub struct CudaLaunch {
    pub correlation: u32,
    pub kind: LaunchKind,
    pub stream: StreamId,
    pub submission: Submission,
    pub returned: Timestamp,
    /// The region that names the work while it is in flight.
    pub region: Option<RegionId>,
    /// Recording was on at the launch.
    pub is_wanted: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum LaunchKind {
    Kernel,
    Transfer,
    Graph,
}

/// What the Range Profiler says of a kernel.
pub struct KernelValues {
    /// The kernel's start and end, since its record has none.
    pub times: (u64, u64),
    pub values: Vec<CounterValue>,
}

/// An [`ActivityRecord`] that needs nothing of CUPTI's any more.
pub struct FinishedWork {
    pub correlation: u32,
    pub device: u32,
    pub stream: StreamId,
    pub times: Option<(u64, u64)>,
    pub node: Option<GraphNode>,
    /// The work's region and detail, or `None` if it is filtered.
    pub work: Option<(RegionId, Detail)>,
}

impl FinishedWork {
    pub fn new(record: ActivityRecord, regions: &CudaRegions) -> Self {
        Self {
            correlation: record.correlation,
            device: record.device,
            stream: record.stream,
            times: record.times,
            node: record.node,
            work: regions.work(record.work),
        }
    }
}
