//! Keeps out the legal programs that go wrong on Intel's drivers with no tool in sight.
//!
//! The drivers keep part of an event's state on the host, and change it when a command is appended
//! or recorded, not when it runs. `doc/internals/card.md` lists these rules. The soft device plays
//! the drivers' habits with events, so the rules about those hold for it too.

use super::device::Place;
use super::event::Owner;
use super::{Legal, Model, require};
use crate::plan::*;

/// What has ever been done with an event.
#[derive(Clone, Copy, Default)]
pub struct History {
    /// An in-order immediate list has signalled it, which makes it counter-based.
    converted: bool,
    /// An in-order immediate list has signalled or reset it.
    written_in_order: bool,
    used_by_a_script: bool,
    signalled_by_a_script: bool,
    /// Whether the first list to signal or reset it was one for copies.
    written_by_a_copy_engine: Option<bool>,
}

impl Model {
    pub(super) fn check_call_on_intel(&mut self, call: &Call) -> Legal {
        use Call::*;
        let is_card = self.machine.is_card();
        let shares_kernels = is_card && self.machine.shares_kernels();
        match call {
            // Freeing memory waits for the engines that have used it.
            DestroyEvent(_) | DestroyKernel(_) | DestroyLane(_) | DestroyScript(_) => {
                require(!is_card || self.gate.is_none())
            }
            // The driver aborts when two tiles signal such an event by anything but a kernel.
            CreateEvent(_, event) if shares_kernels && event.timestamps => require(!matches!(
                event.kind,
                EventKind::CounterCore | EventKind::CounterZex
            )),
            Record(_, script) => {
                require(!(shares_kernels && matches!(script.form, Form::Graph(_, Some(_)))))?;
                let mut commands = script.commands.iter();
                commands.try_for_each(|command| self.check_recording(command))
            }
            // Two tiles lose step in a graph that is submitted while it runs.
            Replay(replay) if shares_kernels => {
                let mut scripts = replay.scripts.iter();
                scripts.try_for_each(|&script| self.idle_script(script).map(drop))
            }
            &Wait(crate::plan::Wait::Event(id, manner)) => {
                let is_lts = is_card && self.machine.old_api;
                let state = self.event(id)?;
                // The LTS driver asks a counter, which a kernel with timestamps does not advance.
                let asks_the_counter =
                    is_lts && state.event.timestamps && manner == Manner::QueryStatus;
                let has_a_counter = state.event.kind.is_counter_based() || state.history.converted;
                require(!(asks_the_counter && has_a_counter) && state.owner == Owner::Nobody)
            }
            &Peek(id) => require(self.event(id)?.owner == Owner::Nobody),
            _ => Some(()),
        }
    }

    fn check_recording(&mut self, command: &Command) -> Legal {
        // The driver aborts or hangs on some events of mutable commands.
        if let Some(mutable) = command.mutable.filter(|_| self.machine.is_card()) {
            require(command.waits.is_empty() && !mutable.signal)?;
        }
        // Recording a signal or a reset makes the host lose the event's present timestamps.
        let known = self.known();
        for id in command.events().filter(|&id| writes(command, id)) {
            let state = self.event(id)?;
            require(known.covers(&state.uses))?;
            state.forget_timestamps();
        }
        Some(())
    }

    pub(super) fn check_command_on_intel(&mut self, place: Place, command: &Command) -> Legal {
        let in_script = place.owner != Owner::Nobody;
        let in_order_immediate = place.in_order && !in_script;
        // The driver encodes such a reset for its scheduler, but submits it past the scheduler.
        let resets = matches!(command.action, Action::Reset(_));
        require(!(resets && in_order_immediate && self.machine.relaxed_ordering))?;

        let shares_kernels = self.machine.is_card() && self.machine.shares_kernels();
        for id in command.events() {
            let state = self.event(id)?;
            let (event, history) = (state.event, &mut state.history);
            let (signals, writes) = (command.signal == Some(id), writes(command, id));
            let is_convertible = !event.kind.is_counter_based() && event.kind != EventKind::Ipc;
            history.converted |= signals && in_order_immediate && is_convertible;
            history.written_in_order |= writes && in_order_immediate;
            history.used_by_a_script |= in_script;
            history.signalled_by_a_script |= signals && in_script;

            // A converted event keeps its timestamps in storage that no regular list knows.
            require(!(history.converted && event.timestamps && history.used_by_a_script))?;
            // An in-order list skips its wait for an event that it was the last to be given.
            require(!(history.written_in_order && history.signalled_by_a_script))?;
            // A script's counter-based event shows the last run until the next one has started.
            require(state.owner == place.owner || state.owner == Owner::Nobody)?;
            // Two tiles write two packets of an event, and a copy engine writes one.
            if shares_kernels && writes {
                let first = history
                    .written_by_a_copy_engine
                    .get_or_insert(place.site.copy_only);
                require(*first == place.site.copy_only)?;
            }
        }
        Some(())
    }
}

fn writes(command: &Command, event: EventId) -> bool {
    command.signal == Some(event) || command.action == Action::Reset(event)
}
