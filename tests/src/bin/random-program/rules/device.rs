//! Commands: which ones a list takes, and what each is sure to follow.

use super::event::Owner;
use super::{Legal, Model, Object, require};
use crate::plan::*;
use crate::set::Set;

#[derive(Clone, Copy)]
pub struct LaneState {
    pub lane: Lane,
    pub(super) order: Order,
    /// Replays follow one another even on an out-of-order lane.
    pub(super) replayed: Set,
    /// What its fence stands for.
    pub(super) fenced: Option<Set>,
}

impl LaneState {
    pub fn new(lane: Lane) -> Self {
        Self {
            lane,
            order: Order::default(),
            replayed: Set::default(),
            fenced: None,
        }
    }
}

/// A device, whether the engine is one for copies, and its index.
pub type Engine = (usize, bool, u32);

pub fn engine(lane: &Lane) -> Engine {
    (lane.site.device, lane.site.copy_only, lane.index)
}

/// The commands of one list so far.
#[derive(Clone, Copy, Default)]
pub struct Order {
    pub all: Set,
    /// What even an out-of-order list makes the next command follow.
    pub fence: Set,
}

/// The list that a command is appended to.
#[derive(Clone, Copy)]
pub struct Place {
    pub site: Site,
    pub in_order: bool,
    /// `Nobody` for an immediate list.
    pub owner: Owner,
}

impl Place {
    pub fn of(lane: &Lane) -> Self {
        Self {
            site: lane.site,
            in_order: lane.kind != LaneKind::OutOfOrder,
            owner: Owner::Nobody,
        }
    }
}

impl Model {
    pub(super) fn append(&mut self, id: LaneId, command: &Command) -> Legal {
        let LaneState {
            lane, mut order, ..
        } = *self.lane(id)?;
        require(lane.kind != LaneKind::Queue)?;
        let done = self.submit(id, Place::of(&lane), &mut order, command)?;
        self.lane(id)?.order = order;
        // The driver makes such a copy on the CPU, and waits for the lane before it does.
        let is_made_in_the_call = match command.action {
            Action::Copy(_, Route::HeapToDevice) => true,
            Action::Copy(_, Route::HostToDevice | Route::DeviceToHost) => self.machine.is_card(),
            _ => false,
        };
        require(!(is_made_in_the_call && self.is_held(&lane)))?;
        self.return_from(&lane, done)
    }

    /// Ends a call that has submitted work.
    pub(super) fn return_from(&mut self, lane: &Lane, done: Set) -> Legal {
        if lane.synchronous {
            require(!self.is_held(lane))?;
            self.learn(done);
        }
        Some(())
    }

    /// The rules that hold whatever the state of the events.
    pub(super) fn check_fit(&mut self, place: Place, command: &Command) -> Legal {
        let computes = matches!(
            command.action,
            Action::Kernel(_) | Action::Count(_) | Action::Query(..)
        );
        require(!(computes && place.site.copy_only))?;
        self.check_command_on_intel(place, command)?;
        let events: Vec<_> = command.events().collect();
        for (position, &id) in events.iter().enumerate() {
            let state = *self.event(id)?;
            let is_queried = matches!(command.action, Action::Query(_, event) if event == id);
            let is_signalled = command.signal == Some(id);
            require(state.event.context == place.site.context)?;
            require(!events[..position].contains(&id) || is_queried && !is_signalled)?;
            if state.event.kind.is_flag() {
                continue;
            }
            let is_immediate = place.owner == Owner::Nobody;
            let is_ours = state.owner == place.owner;
            require(is_immediate || state.event.kind.is_counter_based())?;
            require(command.action != Action::Reset(id))?;
            require(!(is_queried && matches!(place.owner, Owner::Graph(_))))?;
            require(match is_signalled {
                true => is_ours && place.in_order,
                false => is_ours || is_immediate && matches!(state.owner, Owner::List(_)),
            })?;
        }
        Some(())
    }

    /// Puts a command in flight. Gives what its end implies.
    pub(super) fn submit(
        &mut self,
        lane: LaneId,
        place: Place,
        order: &mut Order,
        command: &Command,
    ) -> Legal<Set> {
        self.check_fit(place, command)?;
        let Command {
            action,
            signal,
            ref waits,
            ..
        } = *command;
        // With events to wait for, a barrier waits for those alone.
        let follows_all = place.in_order || action == Action::Barrier && waits.is_empty();
        let earlier = if follows_all { order.all } else { order.fence };
        let past = self.wait_for(lane, waits, earlier)?;
        let run = self.add_run(Run {
            what: Some((lane, action)),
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
            self.signal(event, run, lane, &past)?;
        }
        self.note_uses(command.events(), run)?;
        if let Some(id) = action.work() {
            self.threads.touch(Object::Work(id));
        }

        order.all |= done;
        if matches!(action, Action::Barrier | Action::Wait) {
            order.fence |= done;
        }
        Some(done)
    }

    /// What is over when a command that follows `earlier` has got past its waits.
    pub(super) fn wait_for(&mut self, lane: LaneId, waits: &[EventId], earlier: Set) -> Legal<Set> {
        let earlier = earlier | self.known();
        let engine = engine(&self.lane(lane)?.lane);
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

    pub(super) fn signal(&mut self, event: EventId, run: RunId, id: LaneId, past: &Set) -> Legal {
        let lane = self.lane(id)?.lane;
        let is_held = self.is_held(&lane);
        if self.gate.take_if(|gate| gate.event == event).is_some() {
            // An in-order list would make the event counter-based under those who wait for it.
            require(!is_held && lane.kind != LaneKind::InOrder)?;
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
            lane.kind == LaneKind::InOrder && state.event.kind != EventKind::Ipc;
        state.signal(run, id, past)
    }

    pub(super) fn note_uses(&mut self, events: impl Iterator<Item = EventId>, run: RunId) -> Legal {
        for event in events {
            let state = self.event(event)?;
            state.uses = state.uses.with(run);
        }
        Some(())
    }

    pub(super) fn is_held(&self, lane: &Lane) -> bool {
        self.gate
            .as_ref()
            .is_some_and(|gate| gate.held_engines.contains(&engine(lane)))
    }
}
