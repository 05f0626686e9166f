//! A Level Zero program as data.

use std::collections::BTreeMap;
use std::ops::Range;

use crate::machine::Machine;
use crate::set::Set;

macro_rules! ids {
    ($($(#[$doc:meta])* $name:ident $prefix:literal;)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
        pub struct $name(pub usize);

        impl std::fmt::Debug for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
                write!(f, "{}{}", $prefix, self.0)
            }
        }
    )*};
}

ids! {
    EventId "e";
    /// The same number as in the soft device's log.
    LaneId "q";
    ScriptId "s";
    /// Gives a command its own kernel name, size and memory.
    WorkId "w";
}

/// A position in [`Plan::runs`].
pub type RunId = usize;

pub struct Plan {
    pub machine: Machine,
    pub contexts: usize,
    pub threads: usize,
    /// In an order in which one thread could take them all.
    pub steps: Vec<Step>,
    pub ending: Ending,
    pub runs: Vec<Run>,
    /// Whose timestamps each query on the device leaves behind in the end.
    pub queries: BTreeMap<WorkId, RunId>,
}

pub struct Step {
    pub thread: usize,
    /// Steps of other threads that have to be over first.
    pub after: Vec<usize>,
    pub call: Call,
    pub checks: Vec<Check>,
}

/// What a thread is entitled to find after a call.
#[derive(Clone, Copy, Debug)]
pub enum Check {
    CountedAtLeast(WorkId, u32),
    TimestampsOf(EventId, RunId),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Ending {
    /// Waits for everything, and destroys it.
    Tidy,
    /// Waits for everything, and exits.
    Abrupt,
    /// Learns from memory that the work is over, and exits.
    Unseen,
}

/// One execution of a command.
#[derive(Clone, Copy)]
pub struct Run {
    /// `None` for a mere point in the order, such as the end of a list.
    pub what: Option<(LaneId, Action)>,
    /// The runs that are sure to be over when it starts.
    pub after: Set,
}

#[derive(Clone, Debug)]
pub enum Call {
    CreateLane(LaneId, Lane),
    DestroyLane(LaneId),
    CreateEvent(EventId, Event),
    DestroyEvent(EventId),
    DestroyKernel(WorkId),
    Append(LaneId, Command),
    /// An append whose event another thread is already waiting for, to reset it at once.
    HandOver(LaneId, Command),
    /// Makes the script or, if it exists, resets and refills it.
    Record(ScriptId, Script),
    /// Clones a list, or makes another instance of a graph. The new one comes first.
    Duplicate(ScriptId, ScriptId),
    /// Changes the command at a position.
    Update(ScriptId, usize, Change),
    DestroyScript(ScriptId),
    Replay(Replay),
    /// No call: from here on, commands wait for this event ahead of its signal.
    Gate(EventId),
    /// No call: all threads have come this far.
    Join,
    HostSignal(EventId),
    HostReset(EventId),
    Wait(Wait),
    /// Asks for the status of an event that cannot be signalled yet.
    Peek(EventId),
    ReadTimestamps(EventId),
}

/// Where a list or queue lives, and which lists and queues go together.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Site {
    pub context: usize,
    pub device: usize,
    pub copy_only: bool,
}

/// An immediate list or a command queue.
#[derive(Clone, Copy, Debug)]
pub struct Lane {
    pub kind: LaneKind,
    pub site: Site,
    pub index: u32,
    pub synchronous: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum LaneKind {
    InOrder,
    OutOfOrder,
    Queue,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Event {
    pub kind: EventKind,
    pub timestamps: bool,
    pub context: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum EventKind {
    Plain,
    /// Not visible to the host.
    Hidden,
    Ipc,
    /// With timestamps in the host's time as well.
    Mapped,
    /// Plain, but only signalled by in-order immediate lists, which makes it counter-based.
    Converted,
    CounterPool,
    CounterCore,
    CounterZex,
}

impl EventKind {
    pub fn is_counter_based(self) -> bool {
        matches!(
            self,
            Self::CounterPool | Self::CounterCore | Self::CounterZex
        )
    }

    /// Whether it stays signalled until it is reset.
    pub fn is_flag(self) -> bool {
        !self.is_counter_based() && self != Self::Converted
    }
}

#[derive(Clone, Debug)]
pub struct Command {
    pub action: Action,
    pub signal: Option<EventId>,
    pub waits: Vec<EventId>,
    pub mutable: Option<Mutable>,
}

impl Command {
    pub fn new(action: Action, signal: Option<EventId>, waits: &[EventId]) -> Self {
        Self {
            action,
            signal,
            waits: waits.to_vec(),
            mutable: None,
        }
    }

    pub fn bare(action: Action) -> Self {
        Self::new(action, None, &[])
    }

    pub fn events(&self) -> impl Iterator<Item = EventId> {
        let operand = match self.action {
            Action::Reset(event) | Action::Query(_, event) => Some(event),
            _ => None,
        };
        self.waits.iter().copied().chain(self.signal).chain(operand)
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Action {
    Kernel(Kernel),
    /// The kernel `add_one`.
    Count(WorkId),
    Copy(WorkId, Route),
    Fill(WorkId),
    /// Writes the global timestamp.
    Stamp(WorkId),
    /// Copies the event's timestamps to memory.
    Query(WorkId, EventId),
    Barrier,
    Signal,
    Wait,
    Reset(EventId),
}

impl Action {
    pub fn work(self) -> Option<WorkId> {
        match self {
            Self::Kernel(Kernel { id, .. })
            | Self::Count(id)
            | Self::Copy(id, _)
            | Self::Fill(id)
            | Self::Stamp(id)
            | Self::Query(id, _) => Some(id),
            Self::Barrier | Self::Signal | Self::Wait | Self::Reset(_) => None,
        }
    }
}

impl WorkId {
    pub fn kernel_name(self) -> String {
        format!("{self:?}")
    }

    /// Of a copy or fill. Larger than any that zescore adds.
    pub fn bytes(self) -> usize {
        100 + self.0
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Kernel {
    pub id: WorkId,
    pub micros: u64,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Route {
    HostToDevice,
    DeviceToHost,
    DeviceToDevice,
    /// An immediate list does this inside the append call.
    HeapToDevice,
}

#[derive(Clone, Copy, Debug)]
pub struct Mutable {
    /// The kernel that an update may swap in.
    pub spare: Kernel,
    pub signal: bool,
}

#[derive(Clone, Debug)]
pub enum Change {
    Kernel(Kernel),
    Signal(EventId),
    Waits(Vec<EventId>),
}

/// A regular list or a graph.
#[derive(Clone, Debug)]
pub struct Script {
    pub form: Form,
    pub site: Site,
    pub in_order: bool,
    pub commands: Vec<Command>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Form {
    List,
    MutableList,
    /// Captured on a lane.
    Graph(LaneId, Option<Fork>),
}

/// The commands of a graph that are captured on a second lane.
#[derive(Clone, Debug, PartialEq)]
pub struct Fork {
    pub lane: LaneId,
    pub positions: Range<usize>,
}

impl Script {
    pub fn is_graph(&self) -> bool {
        matches!(self.form, Form::Graph(..))
    }

    pub fn fork_at(&self, position: usize) -> Option<LaneId> {
        match &self.form {
            Form::Graph(_, Some(fork)) if fork.positions.contains(&position) => Some(fork.lane),
            _ => None,
        }
    }

    pub fn events(&self) -> impl Iterator<Item = EventId> {
        self.commands.iter().flat_map(Command::events)
    }
}

#[derive(Clone, Debug)]
pub struct Replay {
    pub lane: LaneId,
    pub scripts: Vec<ScriptId>,
    pub signal: Option<EventId>,
    pub waits: Vec<EventId>,
    pub fence: bool,
}

#[derive(Clone, Copy, Debug)]
pub enum Wait {
    Event(EventId, Manner),
    Fence(LaneId, Manner),
    Lane(LaneId),
    Device(usize),
    /// For what a command writes, with no call at all.
    Memory(WorkId),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Manner {
    Block,
    QueryStatus,
    ZeroTimeout,
}
