//! What comes to the ledger: launches from the program's threads, and records from CUPTI.

use zescore_adapter::clock::Timestamp;
use zescore_adapter::counters::CounterValue;
use zescore_adapter::definitions::RegionId;
use zescore_adapter::event::Detail;
use zescore_adapter::record::Submission;
use zescore_cupti::{GraphNode, Record, StreamId};

use crate::regions::Regions;

#[derive(Default)]
pub struct Delivery {
    pub launches: Vec<(Launch, Option<Box<Counted>>)>,
    pub done: Vec<Done>,
    /// The correlations of the submitting calls that have not returned yet.
    pub unreturned: Vec<u32>,
    /// Records that CUPTI has dropped, and that have not been put down to a launch.
    pub dropped: u64,
    /// Every buffer that CUPTI took before this has come back.
    pub all_until: Timestamp,
}

/// A call that has submitted work to a stream.
#[derive(Clone, Copy)]
pub struct Launch {
    pub correlation: u32,
    pub kind: Kind,
    pub stream: StreamId,
    pub submission: Submission,
    pub returned: Timestamp,
    /// What to call it while it is in flight.
    pub region: Option<RegionId>,
    /// Recording was on.
    pub is_wanted: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Kernel,
    Transfer,
    Graph,
}

/// What the Range Profiler says of a kernel.
pub struct Counted {
    /// In place of its record's.
    pub times: (u64, u64),
    pub values: Vec<CounterValue>,
}

/// A [`Record`] that needs nothing of CUPTI's any more.
pub struct Done {
    pub correlation: u32,
    pub device: u32,
    pub stream: StreamId,
    pub times: Option<(u64, u64)>,
    pub node: Option<GraphNode>,
    /// `None` if it is filtered.
    pub work: Option<(RegionId, Detail)>,
}

impl Done {
    pub fn new(record: Record, regions: &Regions) -> Self {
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
