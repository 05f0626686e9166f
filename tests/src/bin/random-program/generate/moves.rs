//! Moves on immediate lists and on the host.

use super::Generator;
use crate::program::*;
use crate::rules::{Legal, require};

impl Generator {
    pub(super) fn create_queue(&mut self) -> Legal {
        require(self.state.queues[self.thread].len() < 4)?;
        let rng = &mut self.rng;
        let mut queue = QueueSpec {
            kind: rng.one_of(&self.queue_kinds),
            group: QueueGroup {
                context: rng.below(self.contexts),
                device: rng.below(self.state.model.machine.devices),
                copy_only: rng.percent(self.copy_only_percent),
            },
            index: rng.below(4) as u32,
            synchronous: rng.percent(10),
        };
        queue.index %= self.state.model.machine.engines(queue.group.copy_only);
        let id = QueueId(self.state.model.queues.len());
        self.state.queues[self.thread].push(id);
        self.call(Call::CreateQueue(id, queue))
    }

    /// Destroys a queue as soon as that is legal, and creates another, which may get its handle.
    pub(super) fn destroy_queue(&mut self) -> Legal {
        let (id, _) = self.queue(|_| true)?;
        self.wait_until_allowed(Call::DestroyQueue(id))?;
        self.state
            .queues
            .iter_mut()
            .for_each(|queues| queues.retain(|&other| other != id));
        self.create_queue()
    }

    pub(super) fn append(&mut self) -> Legal {
        let (id, queue) = self.immediate_queue()?;
        self.append_to(id, queue.group)
    }

    pub(super) fn append_several(&mut self) -> Legal {
        let (id, queue) = self.immediate_queue()?;
        // Now and then the count is higher than zescore lets pile up before it collects some.
        let count = if self.rng.percent(1) {
            300
        } else {
            self.rng.within(2..=6)
        };
        for _ in 0..count {
            self.attempt(|this| this.append_to(id, queue.group));
        }
        Some(())
    }

    fn append_to(&mut self, queue: QueueId, group: QueueGroup) -> Legal {
        let command = self.command(group)?;
        if let Action::Kernel(kernel) = command.action {
            self.state.kernels.push(kernel.id);
        }
        self.call(Call::Append(queue, command))
    }

    pub(super) fn reset_on_device(&mut self) -> Legal {
        let (id, queue) = self.immediate_queue()?;
        let event = self.event_of(queue.group)?;
        let mut commands = self.reset(event);
        if self.rng.percent(50) {
            commands.push(Command::new(self.operation(queue.group), Some(event), &[]));
        }
        commands
            .into_iter()
            .try_for_each(|command| self.call(Call::Append(id, command)))
    }

    pub(super) fn query_on_device(&mut self) -> Legal {
        let (id, queue) = self.immediate_queue()?;
        let query = self.query(queue.group)?;
        self.call(Call::Append(id, query))
    }

    pub(super) fn hand_over(&mut self) -> Legal {
        let (id, queue) = self.queue(|queue| queue.kind == QueueKind::OutOfOrder)?;
        let event = self.new_plain_event(queue.group)?;
        (0..self.rng.within(1..=4)).try_for_each(|_| {
            let command = Command::new(self.operation(queue.group), Some(event), &[]);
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

    pub(super) fn query_pending(&mut self) -> Legal {
        let (event, _) = self.event(|event| !event.timestamps)?;
        self.call(Call::QueryPending(event))
    }

    /// Holds up a queue, so that whatever follows is sure to find its work unfinished.
    pub(super) fn close_gate(&mut self) -> Legal {
        let (id, queue) = self.queue(|queue| !queue.synchronous)?;
        let gate = self.new_plain_event(queue.group)?;
        self.call(Call::Gate(gate))?;
        let action = if self.rng.percent(50) {
            Action::Wait
        } else {
            self.operation(queue.group)
        };
        self.run_on(id, queue, vec![Command::new(action, None, &[gate])])
    }

    pub(super) fn open_gate(&mut self) -> Legal {
        let gate = self.state.model.gate.as_ref()?.event;
        if self.rng.percent(70) {
            return self.call(Call::HostSignal(gate));
        }
        let (id, queue) = self.queue(|_| true)?;
        let command = Command::new(self.operation(queue.group), Some(gate), &[]);
        self.run_on(id, queue, vec![command])
    }

    pub(super) fn wait(&mut self) -> Legal {
        let wait = match self.rng.below(8) {
            0..3 => Wait::Event(self.event(|_| true)?.0, self.wait_method()),
            3 => Wait::Fence(
                self.queue(|queue| queue.kind == QueueKind::CommandQueue)?.0,
                self.wait_method(),
            ),
            4 => Wait::Device(self.rng.below(self.state.model.machine.devices)),
            5 => {
                let (queue, _) = self.queue(|_| true)?;
                return self.wait_unseen(queue);
            }
            _ => Wait::Queue(self.queue(|_| true)?.0),
        };
        self.call(Call::Wait(wait))
    }

    /// Waits for a queue in a way that no tool can see.
    pub(super) fn wait_unseen(&mut self, id: QueueId) -> Legal {
        let (queue, work) = (self.state.model.queues[id.0]?.queue, self.next_command_id());
        let commands = [Action::Barrier, Action::WriteTimestamp(work)].map(Command::bare);
        self.run_on(id, queue, commands.into())?;
        self.call(Call::Wait(Wait::Memory(work)))
    }

    /// Makes a call that is about an event, if need be after a wait for it.
    fn follow(&mut self, event: EventId, call: Call) -> Legal {
        if !self.would_allow([call.clone()]) && self.rng.percent(70) {
            let wait = Wait::Event(event, self.wait_method());
            self.attempt(|this| this.call(Call::Wait(wait)));
        }
        self.wait_until_allowed(call)
    }

    /// Makes a call, after up to four random waits if it is not legal yet.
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
