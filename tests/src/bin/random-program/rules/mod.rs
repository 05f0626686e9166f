//! Decides whether a call is legal, from what is sure to have happened before it.
//!
//! Only the order that the specification promises counts as sure. Every rule gives `None` for an
//! illegal call and may leave the model in any state then, so the caller tries calls on a copy.
//!
//! | Module | Rules for |
//! |---|---|
//! | `event` | The state of one event |
//! | `device` | Commands, and their order on the devices |
//! | `replayable` | Regular lists and graphs |
//! | `host` | Waits, and the lives of objects |
//! | `threads` | The order of calls from different threads |
//! | `intel` | What is legal, but goes wrong on Intel's drivers |

mod device;
mod event;
mod host;
mod intel;
mod replayable;
mod threads;

use std::collections::BTreeMap;

use crate::machine::Machine;
use crate::program::{Call, Check, CommandId, EventId, QueueId, ReplayableId, Run, Step};
use crate::run_set::{RunId, RunSet};
pub use device::QueueState;
pub use event::EventState;
pub use replayable::ReplayableState;
use threads::{SharedObject, Threads};

pub type Legal<T = ()> = Option<T>;

pub fn require(condition: bool) -> Legal {
    condition.then_some(())
}

#[derive(Clone)]
pub struct Model {
    pub machine: Machine,
    /// The queues by id. Here and in `events` and `replayables`, a destroyed object is `None`.
    pub queues: Vec<Option<QueueState>>,
    pub events: Vec<Option<EventState>>,
    pub replayables: Vec<Option<ReplayableState>>,
    pub runs: Vec<Run>,
    pub queries: BTreeMap<CommandId, RunId>,
    pub gate: Option<Gate>,
    /// For each thread, the runs that it knows to be over.
    known: Vec<RunSet>,
    /// The thread that makes the call.
    thread: usize,
    threads: Threads,
    checks: Vec<Check>,
}

/// An event that is waited for ahead of its signal. There is one at a time, and until it opens no
/// other thread makes a call, and this one waits for nothing that it holds up.
#[derive(Clone)]
pub struct Gate {
    pub event: EventId,
    pub thread: usize,
    opening: RunId,
    /// An engine is a ring: behind a command that waits, all its queues stand still.
    held_engines: Vec<device::Engine>,
    held_events: Vec<EventId>,
}

impl Model {
    pub fn new(machine: Machine, threads: usize) -> Self {
        Self {
            machine,
            queues: Vec::new(),
            events: Vec::new(),
            replayables: Vec::new(),
            runs: Vec::new(),
            queries: BTreeMap::new(),
            gate: None,
            known: vec![RunSet::default(); threads],
            thread: 0,
            threads: Threads::new(threads),
            checks: Vec::new(),
        }
    }

    pub fn step(&mut self, thread: usize, call: Call) -> Legal<Step> {
        require(self.gate.as_ref().is_none_or(|gate| gate.thread == thread))?;
        self.thread = thread;
        let exclusive = self.gate.is_some() || matches!(call, Call::Gate(_) | Call::Join);
        self.check_call_on_intel(&call)?;
        self.apply(&call)?;
        Some(Step {
            thread,
            after: self.threads.finish_step(thread, exclusive),
            call,
            checks: std::mem::take(&mut self.checks),
        })
    }

    fn apply(&mut self, call: &Call) -> Legal {
        match *call {
            Call::CreateQueue(_, queue) => self.create_queue(queue),
            Call::DestroyQueue(queue) => self.destroy_queue(queue),
            Call::CreateEvent(_, event) => self.create_event(event),
            Call::DestroyEvent(event) => self.destroy_event(event),
            Call::DestroyKernel(kernel) => self.destroy_kernel(kernel),
            Call::Append(queue, ref command) => self.append(queue, command),
            Call::HandOver(queue, ref command) => self.hand_over(queue, command),
            Call::Record(id, ref replayable) => self.record(id, replayable),
            Call::Duplicate(_, original) => self.duplicate(original),
            Call::Update(replayable, position, ref change) => {
                self.update(replayable, position, change)
            }
            Call::DestroyReplayable(replayable) => self.destroy_replayable(replayable),
            Call::Replay(ref replay) => self.replay(replay),
            Call::Gate(event) => self.close_gate(event),
            Call::Join => Some(()),
            Call::HostSignal(event) => self.host_signal(event),
            Call::HostReset(event) => self.host_reset(event),
            Call::Wait(wait) => self.host_wait(wait),
            Call::QueryPending(event) => self.query_pending(event),
            Call::ReadTimestamps(event) => self.read_timestamps(event),
        }
    }

    fn known(&self) -> RunSet {
        self.known[self.thread]
    }

    fn add_run(&mut self, run: Run) -> Legal<RunId> {
        require(self.runs.len() < RunSet::CAPACITY)?;
        self.runs.push(run);
        Some(self.runs.len() - 1)
    }

    fn queue(&mut self, id: QueueId) -> Legal<&mut QueueState> {
        self.threads.touch(SharedObject::Queue(id));
        self.queues.get_mut(id.0)?.as_mut()
    }

    fn event(&mut self, id: EventId) -> Legal<&mut EventState> {
        self.threads.touch(SharedObject::Event(id));
        self.events.get_mut(id.0)?.as_mut()
    }

    fn replayable(&mut self, id: ReplayableId) -> Legal<&mut ReplayableState> {
        self.threads.touch(SharedObject::Replayable(id));
        self.replayables.get_mut(id.0)?.as_mut()
    }
}
