//! Keeps out the legal programs that go wrong on Intel's drivers even without a tool.
//!
//! The drivers keep part of an event's state on the host, and change it when a command is appended
//! or recorded, not when it runs. `doc/internals/card.md` lists these rules. The soft device
//! imitates what the drivers do with events, so the rules about those hold for it too.

use super::device::TargetList;
use super::event::EventOwner;
use super::{Legal, Model, require};
use crate::program::*;

impl Model {
    pub(super) fn check_call_on_intel(&mut self, call: &Call) -> Legal {
        use Call::*;
        let is_card = self.machine.is_card();
        let shares_kernels = is_card && self.machine.shares_kernels();
        match call {
            // Freeing memory waits for the engines that have used it.
            DestroyEvent(_) | DestroyKernel(_) | DestroyQueue(_) | DestroyReplayable(_) => {
                require(!is_card || self.gate.is_none())
            }
            // The driver aborts when two tiles signal such an event by anything but a kernel.
            CreateEvent(_, event) if shares_kernels && event.timestamps => require(!matches!(
                event.kind,
                EventKind::CounterCore | EventKind::CounterZex
            )),
            Record(_, replayable) => {
                require(
                    !(shares_kernels
                        && matches!(replayable.kind, ReplayableKind::Graph(_, Some(_)))),
                )?;
                let mut commands = replayable.commands.iter();
                commands.try_for_each(|command| self.check_recording(command))
            }
            // Two tiles lose step in a graph that is submitted while it runs.
            Replay(replay) if shares_kernels => {
                let mut replayables = replay.replayables.iter();
                replayables.try_for_each(|&replayable| self.idle_replayable(replayable).map(drop))
            }
            &Wait(crate::program::Wait::Event(id, method)) => {
                let is_lts = is_card && self.machine.old_api;
                let state = self.event(id)?;
                // The LTS driver asks a counter, which a kernel with timestamps does not advance.
                let asks_the_counter =
                    is_lts && state.event.timestamps && method == WaitMethod::QueryStatus;
                let has_a_counter = state.event.kind.is_counter_based() || state.history.converted;
                require(!(asks_the_counter && has_a_counter) && state.owner == EventOwner::Nobody)
            }
            &QueryPending(id) => require(self.event(id)?.owner == EventOwner::Nobody),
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

    pub(super) fn check_command_on_intel(
        &mut self,
        target: TargetList,
        command: &Command,
    ) -> Legal {
        let in_replayable = target.owner != EventOwner::Nobody;
        let in_order_immediate = target.in_order && !in_replayable;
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
            history.used_by_a_replayable |= in_replayable;
            history.signalled_by_a_replayable |= signals && in_replayable;

            // A converted event keeps its timestamps in storage that no regular list knows.
            require(!(history.converted && event.timestamps && history.used_by_a_replayable))?;
            // An in-order list skips its wait for an event that it was the last to be given.
            require(!(history.written_in_order && history.signalled_by_a_replayable))?;
            // A replayable's counter-based event shows the last run until the next one has started.
            require(state.owner == target.owner || state.owner == EventOwner::Nobody)?;
            // Two tiles write two packets of an event, and a copy engine writes one.
            if shares_kernels && writes {
                let first = history
                    .written_by_a_copy_engine
                    .get_or_insert(target.group.copy_only);
                require(*first == target.group.copy_only)?;
            }
        }
        Some(())
    }
}

fn writes(command: &Command, event: EventId) -> bool {
    command.signal == Some(event) || command.action == Action::Reset(event)
}
