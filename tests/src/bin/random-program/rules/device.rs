//! Commands: which ones a list takes, and what each is sure to follow.

use super::event::EventOwner;
use super::{Legal, Model, SharedObject, require};
use crate::program::*;
use crate::run_set::{RunId, RunSet};

#[derive(Clone, Copy)]
pub struct QueueState {
    pub queue: QueueSpec,
    pub(super) order: ListOrder,
    /// The runs of the last replay, which the next one follows even on an out-of-order queue.
    pub(super) replayed: RunSet,
    /// The runs that are over when the queue's fence is signalled.
    pub(super) fenced: Option<RunSet>,
}

impl QueueState {
    pub fn new(queue: QueueSpec) -> Self {
        Self {
            queue,
            order: ListOrder::default(),
            replayed: RunSet::default(),
            fenced: None,
        }
    }
}

/// A device, whether the engine is one for copies, and its index.
pub type Engine = (usize, bool, u32);

pub fn engine(queue: &QueueSpec) -> Engine {
    (queue.group.device, queue.group.copy_only, queue.index)
}

/// The commands of one list so far.
#[derive(Clone, Copy, Default)]
pub struct ListOrder {
    pub all: RunSet,
    /// What even an out-of-order list makes the next command follow.
    pub fence: RunSet,
}

/// The list that a command is appended to.
#[derive(Clone, Copy)]
pub struct TargetList {
    pub group: QueueGroup,
    pub in_order: bool,
    /// The replayable that holds the command, or `Nobody` for an immediate list.
    pub owner: EventOwner,
}

impl TargetList {
    pub fn of(queue: &QueueSpec) -> Self {
        Self {
            group: queue.group,
            in_order: queue.kind != QueueKind::OutOfOrder,
            owner: EventOwner::Nobody,
        }
    }
}

impl Model {
    pub(super) fn append(&mut self, id: QueueId, command: &Command) -> Legal {
        let QueueState {
            queue, mut order, ..
        } = *self.queue(id)?;
        require(queue.kind != QueueKind::CommandQueue)?;
        let done = self.submit(id, TargetList::of(&queue), &mut order, command)?;
        self.queue(id)?.order = order;
        // The driver makes such a copy on the CPU, and waits for the queue before it does.
        let is_made_in_the_call = match command.action {
            Action::Copy(_, CopyDirection::HeapToDevice) => true,
            Action::Copy(_, CopyDirection::HostToDevice | CopyDirection::DeviceToHost) => {
                self.machine.is_card()
            }
            _ => false,
        };
        require(!(is_made_in_the_call && self.is_held(&queue)))?;
        self.return_from(&queue, done)
    }

    /// Ends a call that has submitted work.
    pub(super) fn return_from(&mut self, queue: &QueueSpec, done: RunSet) -> Legal {
        if queue.synchronous {
            require(!self.is_held(queue))?;
            self.learn(done);
        }
        Some(())
    }

    /// Checks the rules that hold whatever the state of the events.
    pub(super) fn check_fit(&mut self, target: TargetList, command: &Command) -> Legal {
        let computes = matches!(
            command.action,
            Action::Kernel(_) | Action::Count(_) | Action::Query(..)
        );
        require(!(computes && target.group.copy_only))?;
        self.check_command_on_intel(target, command)?;
        let events: Vec<_> = command.events().collect();
        for (position, &id) in events.iter().enumerate() {
            let state = *self.event(id)?;
            let is_queried = matches!(command.action, Action::Query(_, event) if event == id);
            let is_signalled = command.signal == Some(id);
            require(state.event.context == target.group.context)?;
            require(!events[..position].contains(&id) || is_queried && !is_signalled)?;
            if state.event.kind.is_flag() {
                continue;
            }
            let is_immediate = target.owner == EventOwner::Nobody;
            let is_ours = state.owner == target.owner;
            require(is_immediate || state.event.kind.is_counter_based())?;
            require(command.action != Action::Reset(id))?;
            require(!(is_queried && matches!(target.owner, EventOwner::Graph(_))))?;
            require(match is_signalled {
                true => is_ours && target.in_order,
                false => is_ours || is_immediate && matches!(state.owner, EventOwner::List(_)),
            })?;
        }
        Some(())
    }

    /// Puts a command in flight. Gives what its end implies.
    pub(super) fn submit(
        &mut self,
        queue: QueueId,
        target: TargetList,
        order: &mut ListOrder,
        command: &Command,
    ) -> Legal<RunSet> {
        self.check_fit(target, command)?;
        let Command {
            action,
            signal,
            ref waits,
            ..
        } = *command;
        // With events to wait for, a barrier waits for those alone.
        let follows_all = target.in_order || action == Action::Barrier && waits.is_empty();
        let earlier = if follows_all { order.all } else { order.fence };
        let past = self.wait_for(queue, waits, earlier)?;
        let run = self.add_run(Run {
            what: Some((queue, action)),
            after: past,
        })?;
        let done = past.with(run);

        match action {
            Action::Reset(event) => {
                require(self.gate.as_ref().is_none_or(|gate| gate.event != event))?;
                self.event(event)?.reset(Some(run), &past)?;
            }
            Action::Query(id, event) => {
                let timed = self.event(event)?.query(Some(run), &past)?;
                self.queries.insert(id, timed);
            }
            _ => {}
        }
        if let Some(event) = signal {
            self.signal(event, run, queue, &past)?;
        }
        self.note_uses(command.events(), run)?;
        if let Some(id) = action.command_id() {
            self.threads.touch(SharedObject::Command(id));
        }

        order.all |= done;
        if matches!(action, Action::Barrier | Action::Wait) {
            order.fence |= done;
        }
        Some(done)
    }

    /// What is over when a command that follows `earlier` has got past its waits.
    pub(super) fn wait_for(
        &mut self,
        queue: QueueId,
        waits: &[EventId],
        earlier: RunSet,
    ) -> Legal<RunSet> {
        let earlier = earlier | self.known();
        let engine = engine(&self.queue(queue)?.queue);
        let mut past = earlier;
        for &event in waits {
            past |= self.event(event)?.wait(&earlier)?;
            if let Some(gate) = &mut self.gate
                && gate.held_events.contains(&event)
            {
                gate.held_engines.push(engine);
            }
        }
        Some(past)
    }

    pub(super) fn signal(
        &mut self,
        event: EventId,
        run: RunId,
        id: QueueId,
        past: &RunSet,
    ) -> Legal {
        let queue = self.queue(id)?.queue;
        let is_held = self.is_held(&queue);
        if self.gate.take_if(|gate| gate.event == event).is_some() {
            // An in-order list would make the event counter-based under those who wait for it.
            require(!is_held && queue.kind != QueueKind::InOrder)?;
            self.event(event)?.implied = None;
        }
        if let Some(gate) = self.gate.as_mut().filter(|_| is_held) {
            gate.held_events.push(event);
        }
        let shares_kernels = self.machine.shares_kernels();
        let state = self.event(event)?;
        // After a second signal, Intel's driver may look for more packets than two tiles write.
        require(!(shares_kernels && state.event.kind.is_flag() && state.implied.is_some()))?;
        state.may_be_converted |=
            queue.kind == QueueKind::InOrder && state.event.kind != EventKind::Ipc;
        state.signal(run, id, past)
    }

    pub(super) fn note_uses(&mut self, events: impl Iterator<Item = EventId>, run: RunId) -> Legal {
        for event in events {
            let state = self.event(event)?;
            state.uses = state.uses.with(run);
        }
        Some(())
    }

    pub(super) fn is_held(&self, queue: &QueueSpec) -> bool {
        self.gate
            .as_ref()
            .is_some_and(|gate| gate.held_engines.contains(&engine(queue)))
    }
}
