//! Regular lists and graphs. Their commands are judged anew at every replay.

use std::rc::Rc;

use super::device::{LaneState, Order, Place};
use super::event::Owner;
use super::{Legal, Model, Object, require};
use crate::plan::*;
use crate::set::Set;

#[derive(Clone)]
pub struct ScriptState {
    pub script: Rc<Script>,
    /// Shared with its duplicates.
    family: usize,
    /// The ends of its replays.
    replays: Set,
}

impl ScriptState {
    fn owner(&self) -> Owner {
        match self.script.is_graph() {
            true => Owner::Graph(self.family),
            false => Owner::List(self.family),
        }
    }

    fn place(&self, position: usize) -> Place {
        // A fork relies on no order, so that it can be captured on either kind of list.
        let in_order = self.script.in_order && self.script.fork_at(position).is_none();
        Place {
            site: self.script.site,
            in_order,
            owner: self.owner(),
        }
    }
}

impl Model {
    pub(super) fn record(&mut self, id: ScriptId, script: &Script) -> Legal {
        if id.0 == self.scripts.len() {
            self.scripts.push(None);
        } else {
            let old = self.script(id)?.script.clone();
            require(!old.is_graph() && old.form == script.form)?;
            require((old.site, old.in_order) == (script.site, script.in_order))?;
            self.destroy_script(id)?;
        }
        require(script.form != Form::MutableList || self.machine.has_mutable_lists())?;
        if let Form::Graph(lane, fork) = &script.form {
            require(!self.machine.old_api && fork.as_ref().is_none_or(|fork| fork.lane != *lane))?;
            for &lane in fork.iter().map(|fork| &fork.lane).chain([lane]) {
                let lane = self.lane(lane)?.lane;
                require(
                    lane.kind != LaneKind::Queue && !lane.synchronous && lane.site == script.site,
                )?;
            }
        }
        let state = ScriptState {
            script: Rc::new(script.clone()),
            family: self.threads.step_number(),
            replays: Set::default(),
        };
        for event in script.commands.iter().filter_map(|command| command.signal) {
            self.adopt(event, state.owner())?;
        }
        self.scripts[id.0] = Some(state);
        self.check_script(id)
    }

    /// Gives a counter-based event to the script that signals it.
    fn adopt(&mut self, event: EventId, owner: Owner) -> Legal {
        let state = self.event(event)?;
        if state.event.kind.is_counter_based() {
            require(state.owner == Owner::Nobody && state.uses.is_empty())?;
            (state.owner, state.implied) = (owner, None);
        }
        Some(())
    }

    fn check_script(&mut self, id: ScriptId) -> Legal {
        let state = self.script(id)?.clone();
        for (position, command) in state.script.commands.iter().enumerate() {
            self.check_fit(state.place(position), command)?;
            if let Some(work) = command.action.work() {
                self.threads.touch(Object::Work(work));
            }
        }
        Some(())
    }

    pub(super) fn duplicate(&mut self, original: ScriptId) -> Legal {
        let state = self.script(original)?.clone();
        require(
            state.script.is_graph()
                || state.script.form == Form::List && self.machine.clones_lists(),
        )?;
        for event in state.script.events() {
            require(!matches!(self.event(event)?.owner, Owner::List(_)))?;
        }
        self.threads.touch(Object::Family(state.family));
        self.scripts.push(Some(ScriptState {
            replays: Set::default(),
            ..state
        }));
        self.script(ScriptId(self.scripts.len() - 1)).map(drop)
    }

    pub(super) fn update(&mut self, id: ScriptId, position: usize, change: &Change) -> Legal {
        let mut state = self.idle_script(id)?;
        let owner = state.owner();
        let command = Rc::make_mut(&mut state.script).commands.get_mut(position)?;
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
        self.scripts[id.0] = Some(state);
        self.check_script(id)
    }

    pub(super) fn destroy_script(&mut self, id: ScriptId) -> Legal {
        let state = self.idle_script(id)?;
        self.threads.touch(Object::Family(state.family));
        self.scripts[id.0] = None;
        if let Owner::List(_) = state.owner() {
            self.disown(state.script.events(), state.owner())?;
        }
        // Whoever destroys one of its events or kernels has to do so after this.
        state
            .script
            .events()
            .try_for_each(|event| self.event(event).map(drop))?;
        let work = state
            .script
            .commands
            .iter()
            .filter_map(|command| command.action.work());
        work.for_each(|work| self.threads.touch(Object::Work(work)));
        Some(())
    }

    /// The counter that these events stand for is about to go.
    fn disown(&mut self, events: impl Iterator<Item = EventId>, owner: Owner) -> Legal {
        let known = self.known();
        for event in events {
            let state = self.event(event)?;
            if state.owner == owner {
                require(known.covers(&state.uses))?;
                state.owner = Owner::Gone;
            }
        }
        Some(())
    }

    pub(super) fn idle_script(&mut self, id: ScriptId) -> Legal<ScriptState> {
        let known = self.known();
        self.script(id)
            .filter(|state| known.covers(&state.replays))
            .cloned()
    }

    pub(super) fn replay(&mut self, replay: &Replay) -> Legal {
        let Replay {
            lane: id,
            signal,
            ref waits,
            ..
        } = *replay;
        let LaneState {
            lane,
            order,
            replayed,
            fenced,
        } = *self.lane(id)?;
        let call = Command::new(Action::Barrier, signal, waits);
        self.check_fit(Place::of(&lane), &call)?;
        require(match lane.kind {
            LaneKind::Queue => call.events().count() == 0,
            _ => !replay.fence,
        })?;
        require(!replay.fence || fenced.is_none_or(|fenced| self.known().covers(&fenced)))?;

        let earlier = if lane.kind == LaneKind::OutOfOrder {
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
        for &script in &replay.scripts {
            let script_is_graph = self.script(script)?.script.is_graph();
            require(!script_is_graph || lane.kind != LaneKind::Queue && replay.scripts.len() == 1)?;
            past = self.play(id, script, past)?;
        }
        if let Some(event) = signal {
            let end = self.runs.len() - 1;
            self.signal(event, end, id, &past)?;

            self.note_uses([event].into_iter(), end)?;
        }

        let state = self.lane(id)?;
        state.order.all |= past;
        state.replayed = past;
        if replay.fence {
            state.fenced = Some(past);
        }
        self.return_from(&lane, past)
    }

    /// Puts one script in flight after `past`. Gives what its end implies.
    fn play(&mut self, lane: LaneId, id: ScriptId, past: Set) -> Legal<Set> {
        let state = self.script(id)?.clone();
        require(state.script.site == self.lane(lane)?.lane.site && past.covers(&state.replays))?;
        // A list that may still be running must not be submitted, even behind its own run.
        require(state.script.is_graph() || self.known().covers(&state.replays))?;
        self.threads.touch(Object::Family(state.family));

        let mut orders = [Order {
            all: past,
            fence: past,
        }; 2];
        for (position, command) in state.script.commands.iter().enumerate() {
            let order = &mut orders[usize::from(state.script.fork_at(position).is_some())];
            self.submit(lane, state.place(position), order, command)?;
        }

        let after = orders[0].all | orders[1].all;
        let end = self.add_run(Run { what: None, after })?;
        self.script(id)?.replays = state.replays.with(end);
        Some(after.with(end))
    }
}
