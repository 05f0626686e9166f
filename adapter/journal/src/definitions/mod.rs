//! What events refer to. Ids count from 0, for each kind, in the order of definition.

mod ids;
mod mpi;
mod quantity;

use serde::{Deserialize, Serialize};

pub use ids::*;
pub use mpi::{Communicator, Pattern};
pub use quantity::{Aggregation, Counter, Meaning, Metric, Number};

use crate::clock::{Alignment, Anchor, Timer, Timestamp};

/// Names and values that describe a definition to people.
pub type Properties = Vec<(String, String)>;

/// A piece of code or a kind of device work that time is spent in.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Region {
    pub name: String,
    /// The mangled name, where it differs.
    pub symbol: Option<String>,
    pub role: Role,
    /// The source file, or the API that the region belongs to.
    pub file: Option<String>,
    /// The first and the last line in that file, or zeros.
    pub lines: [u32; 2],
    /// The group under which viewers list the region.
    pub group: Option<String>,
}

impl Region {
    pub fn new(name: &str, role: Role) -> Self {
        Self {
            name: name.to_owned(),
            symbol: None,
            role,
            file: None,
            lines: [0; 2],
            group: None,
        }
    }

    /// A function under its demangled name.
    pub fn function(symbol: &str, role: Role) -> Self {
        let Some(name) = demangle(symbol) else {
            return Self::new(symbol, role);
        };
        // SYCL names a kernel with the `typeinfo` name of a class.
        let name = name.strip_prefix("typeinfo name for ").unwrap_or(&name);
        Self {
            symbol: Some(symbol.to_owned()),
            ..Self::new(name, role)
        }
    }

    pub fn kernel(symbol: &str) -> Self {
        Self::function(symbol, Role::Kernel)
    }

    /// Files the region under `api`, in the group `<API>_<group>`.
    pub fn of(self, api: &Api, group: &str) -> Self {
        Self {
            file: Some(api.name.clone()),
            group: Some(format!("{}_{group}", api.tag)),
            ..self
        }
    }

    /// The group of the calls that wait for a device.
    pub const WAITS: &str = "SYNC";
    /// The group of the calls that compile kernels.
    pub const JIT: &str = "JIT";

    /// Whether the region is [filed under](Self::of) this group of any API.
    pub fn is_in(&self, group: &str) -> bool {
        let own = self.group.as_deref().and_then(|it| it.rsplit_once('_'));
        own.is_some_and(|(_, own)| own == group)
    }

    /// The region's source file and line, if both are known.
    pub fn place(&self) -> Option<(&str, u32)> {
        Some((self.file.as_deref()?, self.lines[0])).filter(|&(_, line)| line > 0)
    }

    /// Gives the region a source file and a line.
    pub fn at(self, (file, line): (String, u32)) -> Self {
        Self {
            file: Some(file),
            lines: [line, 0],
            ..self
        }
    }

    /// The [tag](Api::tag) of the API that it is [filed under](Self::of).
    pub fn api_tag(&self) -> Option<&str> {
        Some(self.group.as_deref()?.rsplit_once('_')?.0)
    }
}

fn demangle(symbol: &str) -> Option<String> {
    // Without the prefix, a plain name such as `f` would be read as the type `float`.
    let mangled = symbol.starts_with("_Z").then_some(symbol)?;
    let parsed = cpp_demangle::Symbol::new(mangled).ok()?;
    parsed.demangle(&Default::default()).ok()
}

/// What kind of code or device work a region is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Role {
    /// The whole run of an executable.
    Program,
    /// Time that the measurement itself takes.
    Overhead,
    /// An API call that does not allocate, free or copy.
    Call,
    AllocateCall,
    FreeCall,
    CopyCall,
    Kernel,
    Copy,
    Fill,
    Barrier,
    /// Any other command that a device executes.
    Command,
    /// One whole run of a graph, from its first node's start to its last node's end.
    Replay,
    /// A function of the measured program that the compiler has instrumented.
    Function,
    /// A function that was found on the stack of a call, and is open just as long as that call.
    Caller,
    /// A region that the program's source marks.
    User(UserRole),
    /// The time during which the program has switched recording off.
    Pause,
    /// A region of another tool in the same process. Only its visits that hold a record of ours
    /// are recorded.
    Foreign,
    /// A call of MPI.
    Communication(Pattern),
    /// A call of MPI that another tool in the same process has recorded.
    ForeignCall,
    /// A part of the program that it names through a library, such as a labelled loop.
    Range,
}

impl Role {
    /// Whether the region is a call of a driver, a runtime or MPI.
    pub fn is_call(self) -> bool {
        self.is_mpi()
            || matches!(
                self,
                Self::Call | Self::AllocateCall | Self::FreeCall | Self::CopyCall
            )
    }

    pub fn is_mpi(self) -> bool {
        matches!(self, Self::Communication(_) | Self::ForeignCall)
    }

    /// Whether the region is a copy of another tool's.
    pub fn is_foreign(self) -> bool {
        matches!(self, Self::Foreign | Self::ForeignCall)
    }
}

/// What the source says that a marked region is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum UserRole {
    Code,
    Function,
    Loop,
    Phase,
    Dynamic,
}

/// A fact about a process or one of its locations, which a source leaves for a later stage.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Annotation {
    pub location: Option<LocationId>,
    pub name: String,
    pub value: String,
}

impl Annotation {
    /// The name under which a process keeps the text of its filter file.
    pub const FILTER: &str = "filter";
    /// The name of an annotation that says that a device API has been started in the process.
    pub const SOURCE: &str = "source";
    /// The name under which a variable is kept that only a source knows, as `NAME=value`.
    pub const SETTING: &str = "setting";
    /// The name of the annotations about the rules of the filter that have matched. The first says
    /// that the process notes them, and each further one has the index of such a rule.
    pub const MATCHED_RULE: &str = "matched rule";
    /// The name under which a process says why its records are incomplete, though its journal is whole.
    pub const INCOMPLETE: &str = "incomplete";
    /// The name of an annotation that is made for each MPI job that the process has spawned.
    pub const SPAWN: &str = "spawn";
    /// The name under which a process keeps its parallel job and its rank.
    pub const JOB: &str = "job";
    /// The name under which a process keeps its clock domain.
    pub const DOMAIN: &str = "clock domain";
}

/// The programming interface through which a device is used.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Api {
    /// The API's name in prose: the `HIP` of `HIP Memory`.
    pub name: String,
    /// The API's name in identifiers: the `HIP` of `HIP_WINDOW`.
    pub tag: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Device {
    pub api: Api,
    /// The UUID, which with the host's name identifies the device in every process.
    pub uuid: String,
    /// The product name.
    pub model: String,
    pub properties: Properties,
}

impl Device {
    /// The name of the property that has a tile's number on its card.
    pub const TILE: &str = "Tile";
    /// The names of the properties that together have the card's PCI address.
    pub const PCI_ADDRESS: [&str; 3] = ["PCI Domain ID", "PCI Bus ID", "PCI Device ID"];

    pub fn number(&self, property: &str) -> Option<u32> {
        let (_, value) = self.properties.iter().find(|(name, _)| name == property)?;
        value.parse().ok()
    }
}

/// What the compiler has made of a kernel. What its API does not tell is `None`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct KernelResources {
    /// The number of work items that one hardware thread runs.
    pub simd_width: Option<u32>,
    pub registers: Option<u32>,
    /// The bytes of registers that each hardware thread spills to memory.
    pub spill_bytes: Option<u32>,
    pub private_bytes: Option<u32>,
}

/// A process's use of one device. A context that spans devices has one definition for each.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Context {
    pub name: String,
    pub device: DeviceId,
}

/// Where device work is submitted. Its work lies on one or more [`LocationKind::Lane`]s.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Queue {
    pub name: String,
    pub context: ContextId,
    pub properties: Properties,
}

/// One line of the timeline, whose records are in time order.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Location {
    pub name: String,
    pub kind: LocationKind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum LocationKind {
    /// The location holds enter and leave events.
    Thread,
    /// The location holds the memory events of the whole process.
    Metrics,
    /// The location holds spans of a queue's operations that do not overlap.
    Lane(QueueId),
    /// The location holds spans of a queue's [`Role::Replay`] regions that do not overlap.
    Replays(QueueId),
    /// The location holds [samples](crate::counters::Sample) of the counters of a context's device.
    Samples(ContextId),
}

impl LocationKind {
    /// The queue of a location that holds spans.
    pub fn queue(self) -> Option<QueueId> {
        match self {
            Self::Lane(queue) | Self::Replays(queue) => Some(queue),
            Self::Thread | Self::Metrics | Self::Samples(_) => None,
        }
    }
}

/// The process that wrote a journal.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ProcessIdentity {
    pub host: String,
    pub pid: u32,
    pub executable: String,
    pub arguments: Vec<String>,
    /// The variables in force, by name.
    pub settings: Properties,
    pub timer: Timer,
    pub start: Anchor,
    /// Nanoseconds since 1970 at `start`.
    pub start_date: u64,
    /// A later reading, so that the timer's rate is known before the first checkpoint.
    pub calibration: Anchor,
}

/// Anything that a journal says outside its records and checkpoints.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Definition {
    Process(ProcessIdentity),
    Region(Region),
    Device(Device),
    Context(Context),
    Queue(Queue),
    Location(Location),
    /// Something that the user should know about this measurement.
    Notice(String),
    Text(String),
    Metric(Metric),
    Annotation(Annotation),
    /// The host's clock, measured against the other ranks of the job.
    Alignment(Alignment),
    Counter(Counter),
    Communicator(Communicator),
    /// From this time on, recording is on or off.
    Recording(Timestamp, bool),
    /// The resources of a kernel. They also hold for other regions with its symbol.
    Resources(RegionId, KernelResources),
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn kernels_are_demangled() {
        let name = |symbol| Region::kernel(symbol).name;
        assert_eq!(name("_Z4axpyPfPKff"), "axpy(float*, float const*, float)");
        assert_eq!(name("_ZTS7Stencil"), "Stencil");
        assert_eq!(name("f"), "f");
        assert_eq!(name("_Z!broken"), "_Z!broken");
    }
}
