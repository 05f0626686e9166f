//! Draws the parts of a move: lanes, events and commands.

use super::{Dialect, Generator};
use crate::plan::*;
use crate::rules::Legal;

/// Each with whether it has timestamps. The common ones are there several times.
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
    /// Mostly the thread itself, when it comes to whose objects it uses.
    fn lender(&mut self) -> usize {
        match self.dice.percent(15) {
            true => self.dice.below(self.state.lanes.len()),
            false => self.thread,
        }
    }

    pub(super) fn lane(&mut self, suits: impl Fn(&Lane) -> bool) -> Legal<(LaneId, Lane)> {
        let lender = self.lender();
        let lanes = self.state.lanes[lender].iter();
        let lanes = lanes.filter_map(|&id| Some((id, self.state.model.lanes[id.0]?.lane)));
        let lanes: Vec<_> = lanes.filter(|(_, lane)| suits(lane)).collect();
        (!lanes.is_empty()).then(|| self.dice.one_of(&lanes))
    }

    pub(super) fn immediate_lane(&mut self) -> Legal<(LaneId, Lane)> {
        self.lane(|lane| lane.kind != LaneKind::Queue)
    }

    pub(super) fn event(&mut self, suits: impl Fn(&Event) -> bool) -> Legal<(EventId, Event)> {
        let lender = self.lender();
        let events = self.state.events[lender].iter();
        let events = events.filter_map(|&id| Some((id, self.state.model.events[id.0]?.event)));
        self.dice
            .recent(&events.filter(|(_, event)| suits(event)).collect::<Vec<_>>())
    }

    pub(super) fn event_of(&mut self, site: Site) -> Legal<EventId> {
        self.event(|event| event.context == site.context)
            .map(|(id, _)| id)
    }

    pub(super) fn create_event(&mut self, event: Event) -> Legal<EventId> {
        let id = EventId(self.state.model.events.len());
        self.call(Call::CreateEvent(id, event))?;
        self.state.events[self.thread].push(id);
        Some(id)
    }

    pub(super) fn new_event(&mut self, site: Site) -> Legal<EventId> {
        let (kind, timestamps) = self.dice.one_of(&self.event_kinds);
        self.create_event(Event {
            kind,
            timestamps,
            context: site.context,
        })
    }

    pub(super) fn new_plain_event(&mut self, site: Site) -> Legal<EventId> {
        let timestamps = self.dice.percent(25);
        self.create_event(Event {
            kind: EventKind::Plain,
            timestamps,
            context: site.context,
        })
    }

    pub(super) fn signal(&mut self, site: Site) -> Option<EventId> {
        let event = match self.dice.below(4) {
            0 => None,
            2 | 3 if self.dialect != Dialect::Textbook => self.event_of(site),
            _ => self.attempt(|this| this.new_event(site)),
        }?;
        let events = &mut self.state.events[self.thread];
        events.retain(|&other| other != event);
        events.push(event);
        Some(event)
    }

    pub(super) fn waits(&mut self, site: Site) -> Vec<EventId> {
        let count = self.dice.one_of(&[0, 0, 0, 1, 1, 2]);
        let mut waits: Vec<_> = (0..count).filter_map(|_| self.event_of(site)).collect();
        let gate = self.state.model.gate.as_ref().map(|gate| gate.event);
        waits.extend(gate.filter(|_| self.dice.percent(20)));
        waits
    }

    pub(super) fn work(&mut self) -> WorkId {
        self.state.works += 1;
        WorkId(self.state.works)
    }

    pub(super) fn kernel(&mut self) -> Kernel {
        let longest = self.dice.one_of(&[5, 30, 30, 400]);
        Kernel {
            id: self.work(),
            micros: self.dice.within(2..=longest) as u64,
        }
    }

    /// Something that takes time.
    pub(super) fn operation(&mut self, site: Site) -> Action {
        use Route::*;
        let routes = [HostToDevice, DeviceToHost, DeviceToDevice, HeapToDevice];
        match self.dice.below(if site.copy_only { 3 } else { 10 }) {
            0 | 1 => Action::Copy(self.work(), self.dice.one_of(&routes)),
            2 => Action::Fill(self.work()),
            3 => Action::Count(self.work()),
            _ => Action::Kernel(self.kernel()),
        }
    }

    pub(super) fn command(&mut self, site: Site) -> Legal<Command> {
        let action = match self.dice.below(20) {
            0 => return Some(Command::new(Action::Signal, Some(self.signal(site)?), &[])),
            1 => return Some(Command::new(Action::Wait, None, &[self.event_of(site)?])),
            2 | 3 => Action::Barrier,
            4 => Action::Stamp(self.work()),
            _ => self.operation(site),
        };
        let waits = self.waits(site);
        Some(Command::new(action, self.signal(site), &waits))
    }

    /// Resets an event, with one of the usual ways of putting that in order.
    pub(super) fn reset(&mut self, event: EventId) -> Vec<Command> {
        let barrier = || Command::bare(Action::Barrier);
        let mut commands = match self.dice.below(4) {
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
        commands.extend(self.dice.percent(70).then(barrier));
        commands
    }

    pub(super) fn query(&mut self, site: Site) -> Legal<Command> {
        let (event, _) = self.event(|event| event.timestamps && event.context == site.context)?;
        let waits = if self.dice.percent(70) {
            &[event][..]
        } else {
            &[]
        };
        Some(Command::new(Action::Query(self.work(), event), None, waits))
    }

    pub(super) fn manner(&mut self) -> Manner {
        self.dice.one_of(&[
            Manner::Block,
            Manner::Block,
            Manner::QueryStatus,
            Manner::ZeroTimeout,
        ])
    }
}
