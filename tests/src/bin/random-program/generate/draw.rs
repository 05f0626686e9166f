//! Draws the parts of a move: queues, events and commands.

use super::{Generator, ProgramClass};
use crate::program::*;
use crate::rules::Legal;

/// The kinds of event, each with whether it has timestamps. The common ones are there several
/// times.
pub const EVENT_KINDS: &[(EventKind, bool)] = &[
    (EventKind::Plain, false),
    (EventKind::Plain, false),
    (EventKind::Plain, false),
    (EventKind::Plain, true),
    (EventKind::Plain, true),
    (EventKind::Plain, true),
    (EventKind::Hidden, false),
    (EventKind::Hidden, true),
    (EventKind::Ipc, false),
    (EventKind::Ipc, true),
    (EventKind::Mapped, true),
    (EventKind::Converted, false),
    (EventKind::Converted, true),
    (EventKind::CounterPool, false),
    (EventKind::CounterPool, true),
    (EventKind::CounterCore, false),
    (EventKind::CounterCore, true),
    (EventKind::CounterZex, false),
    (EventKind::CounterZex, true),
];

impl Generator {
    /// Picks the thread whose objects the next call uses, which is mostly the calling thread.
    fn owning_thread(&mut self) -> usize {
        match self.rng.percent(15) {
            true => self.rng.below(self.state.queues.len()),
            false => self.thread,
        }
    }

    pub(super) fn queue(
        &mut self,
        suits: impl Fn(&QueueSpec) -> bool,
    ) -> Legal<(QueueId, QueueSpec)> {
        let owning_thread = self.owning_thread();
        let queues = self.state.queues[owning_thread].iter();
        let queues = queues.filter_map(|&id| Some((id, self.state.model.queues[id.0]?.queue)));
        let queues: Vec<_> = queues.filter(|(_, queue)| suits(queue)).collect();
        (!queues.is_empty()).then(|| self.rng.one_of(&queues))
    }

    pub(super) fn immediate_queue(&mut self) -> Legal<(QueueId, QueueSpec)> {
        self.queue(|queue| queue.kind != QueueKind::CommandQueue)
    }

    pub(super) fn event(&mut self, suits: impl Fn(&Event) -> bool) -> Legal<(EventId, Event)> {
        let owning_thread = self.owning_thread();
        let events = self.state.events[owning_thread].iter();
        let events = events.filter_map(|&id| Some((id, self.state.model.events[id.0]?.event)));
        self.rng
            .recent(&events.filter(|(_, event)| suits(event)).collect::<Vec<_>>())
    }

    pub(super) fn event_of(&mut self, group: QueueGroup) -> Legal<EventId> {
        self.event(|event| event.context == group.context)
            .map(|(id, _)| id)
    }

    pub(super) fn create_event(&mut self, event: Event) -> Legal<EventId> {
        let id = EventId(self.state.model.events.len());
        self.call(Call::CreateEvent(id, event))?;
        self.state.events[self.thread].push(id);
        Some(id)
    }

    pub(super) fn new_event(&mut self, group: QueueGroup) -> Legal<EventId> {
        let (kind, timestamps) = self.rng.one_of(&self.event_kinds);
        self.create_event(Event {
            kind,
            timestamps,
            context: group.context,
        })
    }

    pub(super) fn new_plain_event(&mut self, group: QueueGroup) -> Legal<EventId> {
        let timestamps = self.rng.percent(25);
        self.create_event(Event {
            kind: EventKind::Plain,
            timestamps,
            context: group.context,
        })
    }

    pub(super) fn signal(&mut self, group: QueueGroup) -> Option<EventId> {
        let event = match self.rng.below(4) {
            0 => None,
            2 | 3 if self.class != ProgramClass::Textbook => self.event_of(group),
            _ => self.attempt(|this| this.new_event(group)),
        }?;
        let events = &mut self.state.events[self.thread];
        events.retain(|&other| other != event);
        events.push(event);
        Some(event)
    }

    pub(super) fn waits(&mut self, group: QueueGroup) -> Vec<EventId> {
        let count = self.rng.one_of(&[0, 0, 0, 1, 1, 2]);
        let mut waits: Vec<_> = (0..count).filter_map(|_| self.event_of(group)).collect();
        let gate = self.state.model.gate.as_ref().map(|gate| gate.event);
        waits.extend(gate.filter(|_| self.rng.percent(20)));
        waits
    }

    pub(super) fn next_command_id(&mut self) -> CommandId {
        self.state.command_ids += 1;
        CommandId(self.state.command_ids)
    }

    pub(super) fn kernel(&mut self) -> Kernel {
        let longest = self.rng.one_of(&[5, 30, 30, 400]);
        Kernel {
            id: self.next_command_id(),
            micros: self.rng.within(2..=longest) as u64,
        }
    }

    /// Draws a kernel, a copy or a fill.
    pub(super) fn operation(&mut self, group: QueueGroup) -> Action {
        use CopyDirection::*;
        let directions = [HostToDevice, DeviceToHost, DeviceToDevice, HeapToDevice];
        match self.rng.below(if group.copy_only { 3 } else { 10 }) {
            0 | 1 => Action::Copy(self.next_command_id(), self.rng.one_of(&directions)),
            2 => Action::Fill(self.next_command_id()),
            3 => Action::Count(self.next_command_id()),
            _ => Action::Kernel(self.kernel()),
        }
    }

    pub(super) fn command(&mut self, group: QueueGroup) -> Legal<Command> {
        let action = match self.rng.below(20) {
            0 => return Some(Command::new(Action::Signal, Some(self.signal(group)?), &[])),
            1 => return Some(Command::new(Action::Wait, None, &[self.event_of(group)?])),
            2 | 3 => Action::Barrier,
            4 => Action::WriteTimestamp(self.next_command_id()),
            _ => self.operation(group),
        };
        let waits = self.waits(group);
        Some(Command::new(action, self.signal(group), &waits))
    }

    /// Resets an event, with one of the usual ways of putting that in order.
    pub(super) fn reset(&mut self, event: EventId) -> Vec<Command> {
        let barrier = || Command::bare(Action::Barrier);
        let mut commands = match self.rng.below(4) {
            0 => vec![],
            1 => vec![barrier()],
            2 => vec![Command::new(Action::Wait, None, &[event])],
            _ => vec![Command::new(Action::Wait, None, &[event]), barrier()],
        };
        // One of two tiles could reset the event before the other has got past a wait for it.
        if self.state.model.machine.shares_kernels() {
            commands.push(barrier());
        }
        commands.push(Command::bare(Action::Reset(event)));
        commands.extend(self.rng.percent(70).then(barrier));
        commands
    }

    pub(super) fn query(&mut self, group: QueueGroup) -> Legal<Command> {
        let (event, _) = self.event(|event| event.timestamps && event.context == group.context)?;
        let waits = if self.rng.percent(70) {
            &[event][..]
        } else {
            &[]
        };
        Some(Command::new(
            Action::Query(self.next_command_id(), event),
            None,
            waits,
        ))
    }

    pub(super) fn wait_method(&mut self) -> WaitMethod {
        self.rng.one_of(&[
            WaitMethod::Block,
            WaitMethod::Block,
            WaitMethod::QueryStatus,
            WaitMethod::ZeroTimeout,
        ])
    }
}
