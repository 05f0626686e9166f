//! Regular lists and graphs. Their commands are judged anew at every replay.

use std::rc::Rc;

use super::device::{ListOrder, QueueState, TargetList};
use super::event::EventOwner;
use super::{Legal, Model, SharedObject, require};
use crate::program::*;
use crate::run_set::RunSet;

#[derive(Clone)]
pub struct ReplayableState {
    pub replayable: Rc<Replayable>,
    /// The number that the replayable shares with its duplicates.
    family: usize,
    /// The runs that end the replayable's replays.
    replays: RunSet,
}

impl ReplayableState {
    fn owner(&self) -> EventOwner {
        match self.replayable.is_graph() {
            true => EventOwner::Graph(self.family),
            false => EventOwner::List(self.family),
        }
    }

    fn target(&self, position: usize) -> TargetList {
        // A fork relies on no order, so that it can be captured on either kind of list.
        let in_order = self.replayable.in_order && self.replayable.fork_at(position).is_none();
        TargetList {
            group: self.replayable.group,
            in_order,
            owner: self.owner(),
        }
    }
}

impl Model {
    pub(super) fn record(&mut self, id: ReplayableId, replayable: &Replayable) -> Legal {
        if id.0 == self.replayables.len() {
            self.replayables.push(None);
        } else {
            let old = self.replayable(id)?.replayable.clone();
            require(!old.is_graph() && old.kind == replayable.kind)?;
            require((old.group, old.in_order) == (replayable.group, replayable.in_order))?;
            self.destroy_replayable(id)?;
        }
        require(
            replayable.kind != ReplayableKind::MutableList || self.machine.has_mutable_lists(),
        )?;
        if let ReplayableKind::Graph(queue, fork) = &replayable.kind {
            require(
                !self.machine.old_api && fork.as_ref().is_none_or(|fork| fork.queue != *queue),
            )?;
            for &queue in fork.iter().map(|fork| &fork.queue).chain([queue]) {
                let queue = self.queue(queue)?.queue;
                require(
                    queue.kind != QueueKind::CommandQueue
                        && !queue.synchronous
                        && queue.group == replayable.group,
                )?;
            }
        }
        let state = ReplayableState {
            replayable: Rc::new(replayable.clone()),
            family: self.threads.step_number(),
            replays: RunSet::default(),
        };
        for event in replayable
            .commands
            .iter()
            .filter_map(|command| command.signal)
        {
            self.adopt(event, state.owner())?;
        }
        self.replayables[id.0] = Some(state);
        self.check_replayable(id)
    }

    /// Gives a counter-based event to the replayable that signals it.
    fn adopt(&mut self, event: EventId, owner: EventOwner) -> Legal {
        let state = self.event(event)?;
        if state.event.kind.is_counter_based() {
            require(state.owner == EventOwner::Nobody && state.uses.is_empty())?;
            (state.owner, state.implied) = (owner, None);
        }
        Some(())
    }

    fn check_replayable(&mut self, id: ReplayableId) -> Legal {
        let state = self.replayable(id)?.clone();
        for (position, command) in state.replayable.commands.iter().enumerate() {
            self.check_fit(state.target(position), command)?;
            if let Some(work) = command.action.command_id() {
                self.threads.touch(SharedObject::Command(work));
            }
        }
        Some(())
    }

    pub(super) fn duplicate(&mut self, original: ReplayableId) -> Legal {
        let state = self.replayable(original)?.clone();
        require(
            state.replayable.is_graph()
                || state.replayable.kind == ReplayableKind::List && self.machine.clones_lists(),
        )?;
        for event in state.replayable.events() {
            require(!matches!(self.event(event)?.owner, EventOwner::List(_)))?;
        }
        self.threads.touch(SharedObject::Family(state.family));
        self.replayables.push(Some(ReplayableState {
            replays: RunSet::default(),
            ..state
        }));
        self.replayable(ReplayableId(self.replayables.len() - 1))
            .map(drop)
    }

    pub(super) fn update(&mut self, id: ReplayableId, position: usize, change: &Change) -> Legal {
        let mut state = self.idle_replayable(id)?;
        let owner = state.owner();
        let command = Rc::make_mut(&mut state.replayable)
            .commands
            .get_mut(position)?;
        let mutable = command.mutable.as_mut()?;
        match (change, &mut command.action) {
            (&Change::Kernel(new), Action::Kernel(old)) if new == mutable.spare => {
                std::mem::swap(old, &mut mutable.spare);
            }
            (&Change::Signal(new), _) if mutable.signal => {
                let old = command.signal.replace(new).filter(|&old| old != new)?;
                let kind = self.event(old)?.event;
                require(self.event(new)?.event == kind)?;
                self.adopt(new, owner)?;
                self.disown([old].into_iter(), owner)?;
            }
            (Change::Waits(new), _) if !new.is_empty() && new.len() == command.waits.len() => {
                new.iter()
                    .try_for_each(|&event| require(self.event(event)?.event.kind.is_flag()))?;
                command.waits.clone_from(new);
            }
            _ => return None,
        }
        self.replayables[id.0] = Some(state);
        self.check_replayable(id)
    }

    pub(super) fn destroy_replayable(&mut self, id: ReplayableId) -> Legal {
        let state = self.idle_replayable(id)?;
        self.threads.touch(SharedObject::Family(state.family));
        self.replayables[id.0] = None;
        if let EventOwner::List(_) = state.owner() {
            self.disown(state.replayable.events(), state.owner())?;
        }
        // Whoever destroys one of its events or kernels has to do so after this.
        state
            .replayable
            .events()
            .try_for_each(|event| self.event(event).map(drop))?;
        let work = state
            .replayable
            .commands
            .iter()
            .filter_map(|command| command.action.command_id());
        work.for_each(|work| self.threads.touch(SharedObject::Command(work)));
        Some(())
    }

    /// Retires the events that stand for the counter of `owner`, which is about to go.
    fn disown(&mut self, events: impl Iterator<Item = EventId>, owner: EventOwner) -> Legal {
        let known = self.known();
        for event in events {
            let state = self.event(event)?;
            if state.owner == owner {
                require(known.covers(&state.uses))?;
                state.owner = EventOwner::Gone;
            }
        }
        Some(())
    }

    pub(super) fn idle_replayable(&mut self, id: ReplayableId) -> Legal<ReplayableState> {
        let known = self.known();
        self.replayable(id)
            .filter(|state| known.covers(&state.replays))
            .cloned()
    }

    pub(super) fn replay(&mut self, replay: &Replay) -> Legal {
        let Replay {
            queue: id,
            signal,
            ref waits,
            ..
        } = *replay;
        let QueueState {
            queue,
            order,
            replayed,
            fenced,
        } = *self.queue(id)?;
        let call = Command::new(Action::Barrier, signal, waits);
        self.check_fit(TargetList::of(&queue), &call)?;
        require(match queue.kind {
            QueueKind::CommandQueue => call.events().count() == 0,
            _ => !replay.fence,
        })?;
        require(!replay.fence || fenced.is_none_or(|fenced| self.known().covers(&fenced)))?;

        let earlier = if queue.kind == QueueKind::OutOfOrder {
            order.fence | replayed
        } else {
            order.all
        };
        let mut past = self.wait_for(id, waits, earlier)?;
        let start = self.add_run(Run {
            what: None,
            after: past,
        })?;
        self.note_uses(waits.iter().copied(), start)?;
        past = past.with(start);
        for &replayable in &replay.replayables {
            let replayable_is_graph = self.replayable(replayable)?.replayable.is_graph();
            require(
                !replayable_is_graph
                    || queue.kind != QueueKind::CommandQueue && replay.replayables.len() == 1,
            )?;
            past = self.submit_replayable(id, replayable, past)?;
        }
        if let Some(event) = signal {
            let end = self.runs.len() - 1;
            self.signal(event, end, id, &past)?;

            self.note_uses([event].into_iter(), end)?;
        }

        let state = self.queue(id)?;
        state.order.all |= past;
        state.replayed = past;
        if replay.fence {
            state.fenced = Some(past);
        }
        self.return_from(&queue, past)
    }

    /// Puts one replayable in flight after `past`. Gives what its end implies.
    fn submit_replayable(
        &mut self,
        queue: QueueId,
        id: ReplayableId,
        past: RunSet,
    ) -> Legal<RunSet> {
        let state = self.replayable(id)?.clone();
        require(
            state.replayable.group == self.queue(queue)?.queue.group && past.covers(&state.replays),
        )?;
        // A list that may still be running must not be submitted, even behind its own run.
        require(state.replayable.is_graph() || self.known().covers(&state.replays))?;
        self.threads.touch(SharedObject::Family(state.family));

        let mut orders = [ListOrder {
            all: past,
            fence: past,
        }; 2];
        for (position, command) in state.replayable.commands.iter().enumerate() {
            let order = &mut orders[usize::from(state.replayable.fork_at(position).is_some())];
            self.submit(queue, state.target(position), order, command)?;
        }

        let after = orders[0].all | orders[1].all;
        let end = self.add_run(Run { what: None, after })?;
        self.replayable(id)?.replays = state.replays.with(end);
        Some(after.with(end))
    }
}
