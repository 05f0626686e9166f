//! Spots the legal patterns that `doc/device-timing.md` lists as zescore's limits.

use super::device::Place;
use super::event::Owner;
use super::{EventState, Legal, Model, ScriptState};
use crate::plan::*;
use crate::set::Set;

/// What the limits depend on of an event's past.
#[derive(Clone, Copy, Default)]
pub struct History {
    /// A script has been recorded with a query of it.
    queried: bool,
    /// The first list that was given a signal of it, with its device.
    signaller: Option<(Owner, usize)>,
    several_lists: bool,
    /// Some signal cannot put its timestamps where those of another list are.
    unruly: bool,
    /// It is the signal of a command that an update may give another, and of some other command.
    replaceable: bool,
    irreplaceable: bool,
}

impl History {
    pub fn misleads_recorded_queries(&self) -> bool {
        (self.several_lists && self.unruly) || (self.replaceable && self.irreplaceable)
    }

    fn add_signal(&mut self, place: Place, command: &Command) {
        let list = (place.owner, place.site.device);
        let first = *self.signaller.get_or_insert(list);
        self.several_lists |= first != list;
        self.unruly |= first.1 != list.1;
        self.replaceable |= is_replaceable(command);
        self.irreplaceable |= !is_replaceable(command);
    }
}

impl Model {
    /// To be called when a command is recorded or updated. `earlier` are those before it.
    pub(super) fn note_recorded(
        &mut self,
        place: Place,
        earlier: &[Command],
        command: &Command,
    ) -> Legal {
        if let Action::Query(_, event) = command.action {
            self.event(event)?.history.queried = true;
        }
        if let Some(event) = command.signal {
            let history = &mut self.event(event)?.history;
            history.add_signal(place, command);
            history.unruly |= signals(earlier, event) && gets_no_snapshot(command);
        }
        Some(())
    }

    /// To be called before a command is submitted.
    pub(super) fn note_limits_of_command(&mut self, place: Place, command: &Command) -> Legal {
        let Some(event) = command.signal else {
            return Some(());
        };
        self.event(event)?.history.add_signal(place, command);
        let state = *self.event(event)?;
        let Event {
            kind, timestamps, ..
        } = state.event;
        let is_busy = !self.known().covers(&state.uses);

        if is_replaceable(command) {
            self.beyond_limits |= match timestamps {
                true => kind.is_counter_based() && is_busy,
                false => kind.is_counter_based() || kind == EventKind::Ipc,
            };
        }
        // Such a list re-points the event at once, before the host can read it for the engine.
        let is_repointed = place.owner == Owner::Nobody && place.in_order && place.site.copy_only;
        self.beyond_limits |=
            is_repointed && kind != EventKind::Ipc && has_one_place(&state) && is_busy;
        self.event(event)?.history.unruly |= is_repointed && is_busy;
        Some(())
    }

    /// To be called before a script is replayed on `lane`, after `past`.
    pub(super) fn note_limits_of_script(
        &mut self,
        state: &ScriptState,
        lane: LaneId,
        past: &Set,
    ) -> Legal {
        let commands = &state.script.commands;
        let mut rivals = state.family_replays;
        for (position, command) in commands.iter().enumerate() {
            let earlier = &commands[..position];
            if let Action::Reset(id) = command.action {
                rivals |= self.event(id)?.uses;
            }
            if let Some(id) = command.signal {
                let event = *self.event(id)?;
                let needs_snapshot =
                    signals(earlier, id) && (has_one_place(&event) || is_replaceable(command));
                self.beyond_limits |= needs_snapshot && gets_no_snapshot(command);
                rivals |= event.uses;
            }
        }
        // The run may have to wait for its rivals, and behind a gate, those may be waiting for it.
        self.beyond_limits |= self.gate.is_some() && !past.covers(&rivals);
        self.needs_a_thread |= !(self.known() | self.lane(lane)?.order.all).covers(&rivals);
        Some(())
    }
}

fn is_replaceable(command: &Command) -> bool {
    command.mutable.is_some_and(|mutable| mutable.signal)
}

fn signals(commands: &[Command], event: EventId) -> bool {
    commands.iter().any(|command| command.signal == Some(event))
}

/// Nothing may come between a mutable command and the request for its id.
fn gets_no_snapshot(command: &Command) -> bool {
    command.mutable.is_some()
}

/// Whether all commands that signal the event have to leave their timestamps in the same place.
fn has_one_place(state: &EventState) -> bool {
    state.event.timestamps && (state.event.kind == EventKind::Ipc || state.history.queried)
}
