//! Moves on immediate lists and on the host.

use super::Generator;
use crate::plan::*;
use crate::rules::{Legal, require};

impl Generator {
    pub(super) fn create_lane(&mut self) -> Legal {
        require(self.state.lanes[self.thread].len() < 4)?;
        let dice = &mut self.dice;
        let mut lane = Lane {
            kind: dice.one_of(&self.lane_kinds),
            site: Site {
                context: dice.below(self.contexts),
                device: dice.below(self.state.model.machine.devices),
                copy_only: dice.percent(self.copy_only_percent),
            },
            index: dice.below(4) as u32,
            synchronous: dice.percent(10),
        };
        lane.index %= self.state.model.machine.engines(lane.site.copy_only);
        let id = LaneId(self.state.model.lanes.len());
        self.state.lanes[self.thread].push(id);
        self.call(Call::CreateLane(id, lane))
    }

    /// As soon as that is legal, and with a new lane to take its place and perhaps its handle.
    pub(super) fn destroy_lane(&mut self) -> Legal {
        let (id, _) = self.lane(|_| true)?;
        self.wait_until_allowed(Call::DestroyLane(id))?;
        self.state
            .lanes
            .iter_mut()
            .for_each(|lanes| lanes.retain(|&other| other != id));
        self.create_lane()
    }

    pub(super) fn append(&mut self) -> Legal {
        let (id, lane) = self.immediate_lane()?;
        self.append_to(id, lane.site)
    }

    pub(super) fn append_several(&mut self) -> Legal {
        let (id, lane) = self.immediate_lane()?;
        // Now and then more than zescore lets pile up before it collects some.
        let count = if self.dice.percent(1) {
            300
        } else {
            self.dice.within(2..=6)
        };
        for _ in 0..count {
            self.attempt(|this| this.append_to(id, lane.site));
        }
        Some(())
    }

    fn append_to(&mut self, lane: LaneId, site: Site) -> Legal {
        let command = self.command(site)?;
        if let Action::Kernel(kernel) = command.action {
            self.state.kernels.push(kernel.id);
        }
        self.call(Call::Append(lane, command))
    }

    pub(super) fn reset_on_device(&mut self) -> Legal {
        let (id, lane) = self.immediate_lane()?;
        let event = self.event_of(lane.site)?;
        let mut commands = self.reset(event);
        if self.dice.percent(50) {
            commands.push(Command::new(self.operation(lane.site), Some(event), &[]));
        }
        commands
            .into_iter()
            .try_for_each(|command| self.call(Call::Append(id, command)))
    }

    pub(super) fn query_on_device(&mut self) -> Legal {
        let (id, lane) = self.immediate_lane()?;
        let query = self.query(lane.site)?;
        self.call(Call::Append(id, query))
    }

    pub(super) fn hand_over(&mut self) -> Legal {
        let (id, lane) = self.lane(|lane| lane.kind == LaneKind::OutOfOrder)?;
        let event = self.new_plain_event(lane.site)?;
        (0..self.dice.within(1..=4)).try_for_each(|_| {
            let command = Command::new(self.operation(lane.site), Some(event), &[]);
            self.call(Call::HandOver(id, command))
        })
    }

    pub(super) fn reset_on_host(&mut self) -> Legal {
        let (event, _) = self.event(|event| !event.kind.is_counter_based())?;
        self.follow(event, Call::HostReset(event))
    }

    pub(super) fn signal_on_host(&mut self) -> Legal {
        let (event, _) = self.event(|event| event.kind.is_flag())?;
        self.follow(event, Call::HostReset(event))?;
        self.call(Call::HostSignal(event))
    }

    pub(super) fn read_timestamps(&mut self) -> Legal {
        let (event, _) = self.event(|event| event.timestamps)?;
        self.follow(event, Call::ReadTimestamps(event))
    }

    pub(super) fn destroy_event(&mut self) -> Legal {
        let (event, _) = self.event(|_| true)?;
        self.follow(event, Call::DestroyEvent(event))
    }

    pub(super) fn destroy_kernel(&mut self) -> Legal {
        let kernel = self.state.kernels.pop()?;
        self.wait_until_allowed(Call::DestroyKernel(kernel))
    }

    pub(super) fn peek(&mut self) -> Legal {
        let (event, _) = self.event(|event| !event.timestamps)?;
        self.call(Call::Peek(event))
    }

    /// Holds up a lane, so that whatever follows is sure to find its work unfinished.
    pub(super) fn close_gate(&mut self) -> Legal {
        let (id, lane) = self.lane(|lane| !lane.synchronous)?;
        let gate = self.new_plain_event(lane.site)?;
        self.call(Call::Gate(gate))?;
        let action = if self.dice.percent(50) {
            Action::Wait
        } else {
            self.operation(lane.site)
        };
        self.run_on(id, lane, vec![Command::new(action, None, &[gate])])
    }

    pub(super) fn open_gate(&mut self) -> Legal {
        let gate = self.state.model.gate.as_ref()?.event;
        if self.dice.percent(70) {
            return self.call(Call::HostSignal(gate));
        }
        let (id, lane) = self.lane(|_| true)?;
        let command = Command::new(self.operation(lane.site), Some(gate), &[]);
        self.run_on(id, lane, vec![command])
    }

    pub(super) fn wait(&mut self) -> Legal {
        let wait = match self.dice.below(8) {
            0..3 => Wait::Event(self.event(|_| true)?.0, self.manner()),
            3 => Wait::Fence(
                self.lane(|lane| lane.kind == LaneKind::Queue)?.0,
                self.manner(),
            ),
            4 => Wait::Device(self.dice.below(self.state.model.machine.devices)),
            5 => {
                let (lane, _) = self.lane(|_| true)?;
                return self.wait_unseen(lane);
            }
            _ => Wait::Lane(self.lane(|_| true)?.0),
        };
        self.call(Call::Wait(wait))
    }

    /// Waits for a lane in a way that no tool can see.
    pub(super) fn wait_unseen(&mut self, id: LaneId) -> Legal {
        let (lane, work) = (self.state.model.lanes[id.0]?.lane, self.work());
        let commands = [Action::Barrier, Action::Stamp(work)].map(Command::bare);
        self.run_on(id, lane, commands.into())?;
        self.call(Call::Wait(Wait::Memory(work)))
    }

    /// Makes a call that is about an event, if need be after a wait for it.
    fn follow(&mut self, event: EventId, call: Call) -> Legal {
        if !self.would_allow([call.clone()]) && self.dice.percent(70) {
            let wait = Wait::Event(event, self.manner());
            self.attempt(|this| this.call(Call::Wait(wait)));
        }
        self.wait_until_allowed(call)
    }

    /// Makes a call after as few waits as chance has it.
    pub(super) fn wait_until_allowed(&mut self, call: Call) -> Legal {
        for _ in 0..4 {
            if self.would_allow([call.clone()]) {
                break;
            }
            self.attempt(Self::wait);
        }
        self.call(call)
    }
}
