//! What the host does itself: creating, destroying, signalling and waiting.

use std::collections::BTreeMap;

use super::{EventState, Gate, LaneState, Legal, Model, Object, require};
use crate::plan::*;
use crate::set::Set;

impl Model {
    pub(super) fn create_lane(&mut self, lane: Lane) -> Legal {
        self.threads.touch(Object::LaneNumbers);
        self.lanes.push(Some(LaneState::new(lane)));
        self.lane(LaneId(self.lanes.len() - 1)).map(drop)
    }

    pub(super) fn destroy_lane(&mut self, id: LaneId) -> Legal {
        require(self.known().covers(&self.lane(id)?.order.all))?;
        self.lanes[id.0] = None;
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

    /// Only for a kernel that no script has ever held.
    pub(super) fn destroy_kernel(&mut self, id: WorkId) -> Legal {
        self.threads.touch(Object::Work(id));
        let known = self.known();
        require(self.runs_of(id).all(|(run, _)| known.has(run)))
    }

    pub(super) fn close_gate(&mut self, event: EventId) -> Legal {
        require(self.gate.is_none())?;
        let opening = self.add_run(Run {
            what: None,
            after: Set::default(),
        })?;
        self.clear_flag(event)?.implied = Some(Set::default().with(opening));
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
            self.clear_flag(event)?.implied = Some(Set::default());
        }
        Some(())
    }

    pub(super) fn host_reset(&mut self, event: EventId) -> Legal {
        let known = self.known();
        require(!self.is_gate(event))?;
        self.host_event(event)?.reset(None, &known)
    }

    pub(super) fn hand_over(&mut self, lane: LaneId, command: &Command) -> Legal {
        let event = command.signal?;
        // An in-order list would make the event counter-based under the waiting thread.
        require(self.lane(lane)?.lane.kind == LaneKind::OutOfOrder)?;
        self.clear_flag(event)?;
        self.append(lane, command)?;
        self.host_wait(Wait::Event(event, Manner::Block))?;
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
            Wait::Fence(lane, _) => self.moving_lane(lane)?.fenced?,
            Wait::Lane(lane) => self.moving_lane(lane)?.order.all,
            Wait::Device(device) => {
                require(!self.machine.old_api && self.gate.is_none())?;
                // Intel's driver leaves out a whole card's copy engines, which belong to a tile.
                let omits_copies = self.machine.shares_kernels();
                let is_covered =
                    |site: Site| site.device == device && !(omits_copies && site.copy_only);
                let mut implied = Set::default();
                for id in 0..self.lanes.len() {
                    if self.lanes[id].is_some_and(|state| is_covered(state.lane.site)) {
                        implied |= self.lane(LaneId(id))?.order.all;
                    }
                }
                implied
            }
            // The command itself may not have signalled its event yet.
            Wait::Memory(id) => {
                self.threads.touch(Object::Work(id));
                let [(_, run)] = self.runs_of(id).collect::<Vec<_>>()[..] else {
                    return None;
                };
                let writes = matches!(run.what?.1, Action::Stamp(_));
                require(writes && self.gate.is_none())?;
                run.after
            }
        };
        self.learn(implied);
        Some(())
    }

    /// The thread now knows that `runs` are over, and checks the counters among them.
    pub(super) fn learn(&mut self, runs: Set) {
        let before = self.known();
        let known = before | runs;
        self.known[self.thread] = known;
        let mut counts = BTreeMap::<WorkId, (u32, bool)>::new();
        for (id, run) in self.runs.iter().enumerate() {
            if let Some((_, Action::Count(work))) = run.what
                && known.has(id)
            {
                let (count, is_news) = counts.entry(work).or_default();
                *count += 1;
                *is_news |= !before.has(id);
            }
        }
        counts.retain(|_, (_, is_news)| *is_news);
        let checks = counts
            .into_iter()
            .map(|(work, (count, _))| Check::CountedAtLeast(work, count));
        self.checks.extend(checks);
    }

    pub(super) fn peek(&mut self, event: EventId) -> Legal {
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

    fn moving_lane(&mut self, id: LaneId) -> Legal<LaneState> {
        self.lane(id)
            .copied()
            .filter(|state| !self.is_held(&state.lane))
    }

    fn is_gate(&self, event: EventId) -> bool {
        self.gate.as_ref().is_some_and(|gate| gate.event == event)
    }

    fn recorded(&self) -> impl Iterator<Item = &Command> {
        self.scripts
            .iter()
            .flatten()
            .flat_map(|state| &state.script.commands)
    }

    fn runs_of(&self, id: WorkId) -> impl Iterator<Item = (RunId, &Run)> {
        let runs = self.runs.iter().enumerate();
        runs.filter(move |(_, run)| {
            run.what
                .is_some_and(|(_, action)| action.work() == Some(id))
        })
    }
}
