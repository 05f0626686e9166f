//! A Level Zero program as data. A *queue* is an immediate list or a command queue, and a
//! *replayable* is a regular list or a graph.

use std::collections::BTreeMap;
use std::ops::Range;

use crate::machine::Machine;
use crate::run_set::{RunId, RunSet};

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
    /// A queue's number, which is the same as in the soft device's log.
    QueueId "q";
    ReplayableId "s";
    /// A command's number, from which it gets its own kernel name, size and memory.
    CommandId "w";
}

pub struct RandomProgram {
    pub machine: Machine,
    pub contexts: usize,
    pub threads: usize,
    /// The steps, in an order in which one thread could take them all.
    pub steps: Vec<Step>,
    pub ending: Ending,
    pub runs: Vec<Run>,
    /// Whose timestamps each query on the device leaves behind in the end.
    pub queries: BTreeMap<CommandId, RunId>,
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
    CountedAtLeast(CommandId, u32),
    TimestampsOf(EventId, RunId),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Ending {
    /// The program waits for everything, and destroys it.
    Tidy,
    /// The program waits for everything, and exits.
    Abrupt,
    /// The program learns from memory that the work is over, and exits.
    Unseen,
}

/// One execution of a command.
#[derive(Clone, Copy)]
pub struct Run {
    /// The queue and the action, or `None` for a mere point in the order, such as the end of a
    /// list.
    pub what: Option<(QueueId, Action)>,
    /// The runs that are sure to be over when it starts.
    pub after: RunSet,
}

#[derive(Clone, Debug)]
pub enum Call {
    CreateQueue(QueueId, QueueSpec),
    DestroyQueue(QueueId),
    CreateEvent(EventId, Event),
    DestroyEvent(EventId),
    DestroyKernel(CommandId),
    Append(QueueId, Command),
    /// An append whose event another thread is already waiting for, to reset it at once.
    HandOver(QueueId, Command),
    /// Makes the replayable or, if it exists, resets and refills it.
    Record(ReplayableId, Replayable),
    /// Clones a list, or makes another instance of a graph. The new one comes first.
    Duplicate(ReplayableId, ReplayableId),
    /// Changes the command at a position.
    Update(ReplayableId, usize, Change),
    DestroyReplayable(ReplayableId),
    Replay(Replay),
    /// This step makes no call. From here on, commands wait for this event ahead of its signal.
    Gate(EventId),
    /// This step makes no call, and begins when all threads have come this far.
    Join,
    HostSignal(EventId),
    HostReset(EventId),
    Wait(Wait),
    /// Asks for the status of an event that cannot be signalled yet.
    QueryPending(EventId),
    ReadTimestamps(EventId),
}

/// The context, device and queue group of a list or queue. A list runs only where they match.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct QueueGroup {
    pub context: usize,
    pub device: usize,
    pub copy_only: bool,
}

/// An immediate list or a command queue.
#[derive(Clone, Copy, Debug)]
pub struct QueueSpec {
    pub kind: QueueKind,
    pub group: QueueGroup,
    pub index: u32,
    pub synchronous: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum QueueKind {
    InOrder,
    OutOfOrder,
    CommandQueue,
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
    /// The event is not visible to the host.
    Hidden,
    Ipc,
    /// The event has timestamps in the host's time as well.
    Mapped,
    /// The event is plain, but only signalled by in-order immediate lists, which makes it
    /// counter-based.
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

    /// Whether the event stays signalled until it is reset.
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
    Count(CommandId),
    Copy(CommandId, CopyDirection),
    Fill(CommandId),
    /// Writes the global timestamp.
    WriteTimestamp(CommandId),
    /// Copies the event's timestamps to memory.
    Query(CommandId, EventId),
    Barrier,
    Signal,
    Wait,
    Reset(EventId),
}

impl Action {
    pub fn command_id(self) -> Option<CommandId> {
        match self {
            Self::Kernel(Kernel { id, .. })
            | Self::Count(id)
            | Self::Copy(id, _)
            | Self::Fill(id)
            | Self::WriteTimestamp(id)
            | Self::Query(id, _) => Some(id),
            Self::Barrier | Self::Signal | Self::Wait | Self::Reset(_) => None,
        }
    }
}

impl CommandId {
    pub fn kernel_name(self) -> String {
        format!("{self:?}")
    }

    /// The size of a copy or fill, which is larger than that of any copy that zescore adds.
    pub fn bytes(self) -> usize {
        100 + self.0
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Kernel {
    pub id: CommandId,
    pub micros: u64,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum CopyDirection {
    HostToDevice,
    DeviceToHost,
    DeviceToDevice,
    /// An immediate list copies from ordinary memory inside the append call.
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
pub struct Replayable {
    pub kind: ReplayableKind,
    pub group: QueueGroup,
    pub in_order: bool,
    pub commands: Vec<Command>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum ReplayableKind {
    List,
    MutableList,
    /// A graph that is captured on a queue.
    Graph(QueueId, Option<Fork>),
}

/// The commands of a graph that are captured on a second queue.
#[derive(Clone, Debug, PartialEq)]
pub struct Fork {
    pub queue: QueueId,
    pub positions: Range<usize>,
}

impl Replayable {
    pub fn is_graph(&self) -> bool {
        matches!(self.kind, ReplayableKind::Graph(..))
    }

    pub fn fork_at(&self, position: usize) -> Option<QueueId> {
        match &self.kind {
            ReplayableKind::Graph(_, Some(fork)) if fork.positions.contains(&position) => {
                Some(fork.queue)
            }
            _ => None,
        }
    }

    pub fn events(&self) -> impl Iterator<Item = EventId> {
        self.commands.iter().flat_map(Command::events)
    }
}

#[derive(Clone, Debug)]
pub struct Replay {
    pub queue: QueueId,
    pub replayables: Vec<ReplayableId>,
    pub signal: Option<EventId>,
    pub waits: Vec<EventId>,
    pub fence: bool,
}

#[derive(Clone, Copy, Debug)]
pub enum Wait {
    Event(EventId, WaitMethod),
    Fence(QueueId, WaitMethod),
    Queue(QueueId),
    Device(usize),
    /// The thread polls the memory that a command writes, and makes no call.
    Memory(CommandId),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum WaitMethod {
    Block,
    QueryStatus,
    ZeroTimeout,
}
