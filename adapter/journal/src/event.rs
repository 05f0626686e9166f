//! What happens on a location: events on the host, spans on a device.

use serde::{Deserialize, Serialize};

use crate::clock::Timestamp;
use crate::communication::Communication;
pub use crate::definitions::Number;
use crate::definitions::{ContextId, GraphId, LocationId, MetricId, Region, RegionId, TextId};

/// Something that happens on the host at one moment.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Event {
    pub time: Timestamp,
    pub kind: EventKind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum EventKind {
    Enter(RegionId, Note),
    /// The innermost open region is left.
    Leave(Note),
    /// The bytes now allocated in a context or, with none, on the host.
    Memory(Option<ContextId>, u64),
    /// A parameter of the present visit of the innermost open region.
    Parameter(Parameter),
    Metric(MetricId, Number),
    /// Another tool has recorded this many events for the thread before the events that follow.
    Position(u64),
    Communication(Communication),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Parameter {
    pub name: TextId,
    pub value: ParameterValue,
}

impl Parameter {
    /// The name and a number for the kind of value, which together make one parameter of OTF2's.
    pub fn signature(self) -> (TextId, u8) {
        match self.value {
            ParameterValue::Signed(_) => (self.name, 0),
            ParameterValue::Unsigned(_) => (self.name, 1),
            ParameterValue::Text(_) => (self.name, 2),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum ParameterValue {
    Signed(i64),
    Unsigned(u64),
    Text(TextId),
}

/// What a call did, beyond taking time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Note {
    None,
    /// On enter: the call submits device work, whose [`Origin`] has these values.
    Submits {
        serial: u64,
        callsite: Option<Callsite>,
    },
    /// On enter: the call asks for this many bytes.
    Allocates(u64),
    /// On leave: the call gave back this many bytes.
    Frees(u64),
    /// On leave: the call returned the error with this name.
    Fails(TextId),
}

/// A hash of the names on a call path, so equal in every process. The default is the empty path.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
pub struct Callsite(pub u32);

impl Callsite {
    /// The path that goes on from this one to `region`.
    pub fn to(self, region: &Region) -> Self {
        self.then(Self::hash(region))
    }

    /// Hashes one region's name, for [`Self::then`]. Calls from different lines hash differently.
    pub fn hash(region: &Region) -> u32 {
        let line = region.place().filter(|_| region.role.is_call());
        crc32fast::hash(region.name.as_bytes()) ^ line.map_or(0, |(_, line)| line)
    }

    /// The path that goes on from this one to the region that has this [hash](Self::hash).
    #[inline]
    pub fn then(self, hash: u32) -> Self {
        Self((self.0.rotate_left(5) ^ hash).wrapping_mul(0x9e37_79b1))
    }
}

/// The host call that submitted an operation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Origin {
    pub thread: LocationId,
    /// The number of the call among that thread's submitting calls.
    pub serial: u64,
    pub callsite: Option<Callsite>,
}

/// One execution of a command.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Operation {
    pub region: RegionId,
    pub detail: Detail,
    pub origin: Origin,
    /// The command's node, if it is part of a graph.
    pub node: Option<GraphNode>,
}

/// A command's place in a graph, the same on every replay.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct GraphNode {
    pub graph: GraphId,
    pub index: u32,
}

/// What is known of an operation besides its region and its times.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Detail {
    None,
    Kernel(Shape),
    Copy { bytes: u64, direction: Direction },
    Fill { bytes: u64 },
    Replay(GraphId),
}

/// How a kernel was launched. Zeros stand for sizes that only the device knew.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Shape {
    pub groups: [u32; 3],
    pub group_size: [u32; 3],
    /// The bytes of local memory that a group has.
    pub local_memory: u32,
}

impl Shape {
    /// The number of work items, or 0 if only the device knew it.
    pub fn items(&self) -> u64 {
        let sizes = self.groups.iter().chain(&self.group_size);
        sizes.fold(1, |items, &size| u64::from(size).saturating_mul(items))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Direction {
    HostToDevice,
    DeviceToHost,
    DeviceToDevice,
    HostToHost,
}

impl Direction {
    pub const ALL: [Self; 4] = [
        Self::HostToDevice,
        Self::DeviceToHost,
        Self::DeviceToDevice,
        Self::HostToHost,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::HostToDevice => "host to device",
            Self::DeviceToHost => "device to host",
            Self::DeviceToDevice => "device to device",
            Self::HostToHost => "host to host",
        }
    }
}

/// An operation on the host's time axis.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Span {
    pub start: Timestamp,
    pub end: Timestamp,
    pub operation: Operation,
}

impl Span {
    pub fn ticks(&self) -> u64 {
        self.end.since(self.start)
    }
}
