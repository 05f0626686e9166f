//! What the host does itself: creating, destroying, signalling and waiting.

use std::collections::BTreeMap;

use super::{EventState, Gate, Legal, Model, QueueState, SharedObject, require};
use crate::program::*;
use crate::run_set::{RunId, RunSet};

impl Model {
    pub(super) fn create_queue(&mut self, queue: QueueSpec) -> Legal {
        self.threads.touch(SharedObject::QueueNumbers);
        self.queues.push(Some(QueueState::new(queue)));
        self.queue(QueueId(self.queues.len() - 1)).map(drop)
    }

    pub(super) fn destroy_queue(&mut self, id: QueueId) -> Legal {
        require(self.known().covers(&self.queue(id)?.order.all))?;
        self.queues[id.0] = None;
        Some(())
    }

    pub(super) fn create_event(&mut self, event: Event) -> Legal {
        require(!(self.machine.old_api && event.kind == EventKind::CounterCore))?;
        self.events.push(Some(EventState::new(event)));
        self.event(EventId(self.events.len() - 1)).map(drop)
    }

    pub(super) fn destroy_event(&mut self, id: EventId) -> Legal {
        let known = self.known();
        require(self.event(id)?.may_be_destroyed(&known) && !self.is_gate(id))?;
        require(
            !self
                .recorded()
                .flat_map(Command::events)
                .any(|event| event == id),
        )?;
        self.events[id.0] = None;
        Some(())
    }

    /// Destroys a kernel, which must be one that no replayable has ever held.
    pub(super) fn destroy_kernel(&mut self, id: CommandId) -> Legal {
        self.threads.touch(SharedObject::Command(id));
        let known = self.known();
        require(self.runs_of(id).all(|(run, _)| known.has(run)))
    }

    pub(super) fn close_gate(&mut self, event: EventId) -> Legal {
        require(self.gate.is_none())?;
        let opening = self.add_run(Run {
            what: None,
            after: RunSet::default(),
        })?;
        self.clear_flag(event)?.implied = Some(RunSet::default().with(opening));
        self.gate = Some(Gate {
            event,
            thread: self.thread,
            opening,
            held_engines: Vec::new(),
            held_events: vec![event],
        });
        Some(())
    }

    pub(super) fn host_signal(&mut self, event: EventId) -> Legal {
        if self.gate.take_if(|gate| gate.event == event).is_none() {
            self.clear_flag(event)?.implied = Some(RunSet::default());
        }
        Some(())
    }

    pub(super) fn host_reset(&mut self, event: EventId) -> Legal {
        let known = self.known();
        require(!self.is_gate(event))?;
        self.host_event(event)?.reset(None, &known)
    }

    pub(super) fn hand_over(&mut self, queue: QueueId, command: &Command) -> Legal {
        let event = command.signal?;
        // An in-order list would make the event counter-based under the waiting thread.
        require(self.queue(queue)?.queue.kind == QueueKind::OutOfOrder)?;
        self.clear_flag(event)?;
        self.append(queue, command)?;
        self.host_wait(Wait::Event(event, WaitMethod::Block))?;
        self.host_reset(event)
    }

    pub(super) fn host_wait(&mut self, wait: Wait) -> Legal {
        let known = self.known();
        let implied = match wait {
            Wait::Event(event, _) => {
                require(
                    self.gate
                        .as_ref()
                        .is_none_or(|gate| !gate.held_events.contains(&event)),
                )?;
                self.host_event(event)?.wait(&known)?
            }
            Wait::Fence(queue, _) => self.unblocked_queue(queue)?.fenced?,
            Wait::Queue(queue) => self.unblocked_queue(queue)?.order.all,
            Wait::Device(device) => {
                require(!self.machine.old_api && self.gate.is_none())?;
                // Intel's driver leaves out a whole card's copy engines, which belong to a tile.
                let omits_copies = self.machine.shares_kernels();
                let is_covered = |group: QueueGroup| {
                    group.device == device && !(omits_copies && group.copy_only)
                };
                let mut implied = RunSet::default();
                for id in 0..self.queues.len() {
                    if self.queues[id].is_some_and(|state| is_covered(state.queue.group)) {
                        implied |= self.queue(QueueId(id))?.order.all;
                    }
                }
                implied
            }
            // The command itself may not have signalled its event yet.
            Wait::Memory(id) => {
                self.threads.touch(SharedObject::Command(id));
                let [(_, run)] = self.runs_of(id).collect::<Vec<_>>()[..] else {
                    return None;
                };
                let writes = matches!(run.what?.1, Action::WriteTimestamp(_));
                require(writes && self.gate.is_none())?;
                run.after
            }
        };
        self.learn(implied);
        Some(())
    }

    /// Notes that the thread knows `runs` to be over, and has it check the counters among them.
    pub(super) fn learn(&mut self, runs: RunSet) {
        let before = self.known();
        let known = before | runs;
        self.known[self.thread] = known;
        let mut counts = BTreeMap::<CommandId, (u32, bool)>::new();
        for (id, run) in self.runs.iter().enumerate() {
            if let Some((_, Action::Count(work))) = run.what
                && known.has(id)
            {
                let (count, is_new) = counts.entry(work).or_default();
                *count += 1;
                *is_new |= !before.has(id);
            }
        }
        counts.retain(|_, (_, is_new)| *is_new);
        let checks = counts
            .into_iter()
            .map(|(work, (count, _))| Check::CountedAtLeast(work, count));
        self.checks.extend(checks);
    }

    pub(super) fn query_pending(&mut self, event: EventId) -> Legal {
        let (known, opening) = (self.known(), self.gate.as_ref().map(|gate| gate.opening));
        let state = self.host_event(event)?;
        // On an event with timestamps, Intel's driver may block.
        require(!state.event.timestamps)?;
        let is_gated = state
            .wait(&known)
            .zip(opening)
            .is_some_and(|(implied, run)| implied.has(run));
        require(is_gated || state.event.kind.is_flag() && state.is_clear(&known))
    }

    pub(super) fn read_timestamps(&mut self, event: EventId) -> Legal {
        let known = self.known();
        let run = self.host_event(event)?.query(None, &known)?;
        self.checks.push(Check::TimestampsOf(event, run));
        Some(())
    }

    fn host_event(&mut self, event: EventId) -> Legal<&mut EventState> {
        self.event(event)
            .filter(|state| state.is_open_to_the_host())
    }

    fn clear_flag(&mut self, event: EventId) -> Legal<&mut EventState> {
        let known = self.known();
        self.host_event(event)
            .filter(|state| state.event.kind.is_flag() && state.is_clear(&known))
    }

    fn unblocked_queue(&mut self, id: QueueId) -> Legal<QueueState> {
        self.queue(id)
            .copied()
            .filter(|state| !self.is_held(&state.queue))
    }

    fn is_gate(&self, event: EventId) -> bool {
        self.gate.as_ref().is_some_and(|gate| gate.event == event)
    }

    fn recorded(&self) -> impl Iterator<Item = &Command> {
        self.replayables
            .iter()
            .flatten()
            .flat_map(|state| &state.replayable.commands)
    }

    fn runs_of(&self, id: CommandId) -> impl Iterator<Item = (RunId, &Run)> {
        let runs = self.runs.iter().enumerate();
        runs.filter(move |(_, run)| {
            run.what
                .is_some_and(|(_, action)| action.command_id() == Some(id))
        })
    }
}
