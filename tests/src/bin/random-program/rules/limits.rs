//! Spots the legal patterns that `doc/device-timing.md` lists as zescore's limits.

use super::device::Place;
use super::event::Owner;
use super::{EventState, Legal, Model, ScriptState};
use crate::plan::*;
use crate::set::Set;

/// What the limits depend on of an event's past.
#[derive(Clone, Copy, Default)]
pub struct History {
    /// zescore may time its last signaller with it.
    borrowed: bool,

    last_signaller: Option<Owner>,
    signallers: Signallers,
    /// Who signalled it when the first query of it was recorded.
    signallers_at_query: Option<Signallers>,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Signallers {
    #[default]
    None,
    One(Owner),
    Several,
}

impl History {
    pub fn add_signaller(&mut self, owner: Owner) {
        let is_alone = [Signallers::None, Signallers::One(owner)].contains(&self.signallers);
        self.signallers = if is_alone {
            Signallers::One(owner)
        } else {
            Signallers::Several
        };
    }

    pub fn record_query(&mut self) {
        self.signallers_at_query.get_or_insert(self.signallers);
    }

    pub fn misleads_recorded_queries(&self) -> bool {
        self.signallers_at_query == Some(Signallers::Several)
    }
}

impl Model {
    /// To be called before a command is submitted.
    pub(super) fn note_limits_of_command(&mut self, place: Place, command: &Command) -> Legal {
        if let Action::Reset(event) = command.action {
            let state = *self.event(event)?;
            let cannot_save = place.site.copy_only && place.owner != Owner::Nobody;
            self.beyond_limits |= cannot_save && state.history.borrowed && self.is_busy(&state);
        }
        let Some(event) = command.signal else {
            return Some(());
        };
        let state = *self.event(event)?;
        let kind = state.event.kind;
        let is_replaceable = command.mutable.is_some_and(|mutable| mutable.signal);
        let is_unreadable = kind == EventKind::Ipc || kind.is_counter_based();

        self.beyond_limits |= is_replaceable && is_unreadable;
        if (is_replaceable || has_one_place(&state)) && self.is_busy(&state) {
            // Such a list re-points the event at once, before the host can read it for the engine.
            let is_repointed =
                place.owner == Owner::Nobody && place.in_order && place.site.copy_only;
            let follows_another_list = state
                .history
                .last_signaller
                .is_some_and(|last| last != place.owner);
            self.beyond_limits |= is_repointed || command.mutable.is_some() && follows_another_list;
        }

        let history = &mut self.event(event)?.history;
        history.borrowed = !place.in_order || is_replaceable || has_one_place(&state);
        history.last_signaller = Some(place.owner);
        history.add_signaller(place.owner);
        Some(())
    }

    /// To be called before a script is replayed after `past`.
    pub(super) fn note_limits_of_script(
        &mut self,
        state: &ScriptState,
        replay: &Replay,
        past: &Set,
    ) -> Legal {
        // Only the call's own waits show zescore that it follows a replay on another lane.
        let seems_ordered = state.family_lane == Some(replay.lane) || !replay.waits.is_empty();
        let past = if seems_ordered { *past } else { self.known() };
        self.beyond_limits |= !past.covers(&state.family_replays);
        let commands = &state.script.commands;
        for (position, command) in commands.iter().enumerate() {
            let is_repeated = |&event: &EventId| {
                commands[..position]
                    .iter()
                    .any(|earlier| earlier.signal == Some(event))
            };
            if let Some(event) = command.signal.filter(is_repeated) {
                let needs_snapshot = has_one_place(self.event(event)?)
                    || command.mutable.is_some_and(|mutable| mutable.signal);
                // Nothing may come between a mutable command and the request for its id.
                let gets_none = state.script.site.copy_only || command.mutable.is_some();
                self.beyond_limits |= needs_snapshot && gets_none;
            }
        }
        Some(())
    }

    fn is_busy(&self, state: &EventState) -> bool {
        !self.known().covers(&state.uses)
    }
}

/// Whether all commands that signal the event have to leave their timestamps in the same place.
fn has_one_place(state: &EventState) -> bool {
    state.event.kind == EventKind::Mapped || state.history.signallers_at_query.is_some()
}
