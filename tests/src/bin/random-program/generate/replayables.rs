//! Moves with regular lists and graphs.

use super::{Generator, ProgramClass};
use crate::program::*;
use crate::rules::{Legal, require};

impl Generator {
    pub(super) fn record_list(&mut self) -> Legal {
        require(self.state.model.replayables.iter().flatten().count() < 12)?;
        let (id, queue) = self.queue(|_| true)?;
        let kind = if self.rng.percent(30) {
            ReplayableKind::MutableList
        } else {
            ReplayableKind::List
        };
        let replayable = Replayable {
            kind,
            group: queue.group,
            in_order: self.rng.percent(45),
            commands: Vec::new(),
        };
        self.record(self.next_replayable(), replayable, id)
    }

    pub(super) fn record_graph(&mut self) -> Legal {
        let (id, queue) = self.immediate_queue()?;
        let in_order = queue.kind == QueueKind::InOrder;
        let mut replayable = Replayable {
            kind: ReplayableKind::Graph(id, None),
            group: queue.group,
            in_order,
            commands: Vec::new(),
        };
        let other =
            self.queue(|other| other.group == queue.group && other.kind != QueueKind::CommandQueue);
        if let Some((other, _)) = other.filter(|&(other, _)| other != id) {
            let (fork, join) = (
                self.new_plain_event(queue.group)?,
                self.new_plain_event(queue.group)?,
            );
            replayable.kind = ReplayableKind::Graph(
                id,
                Some(Fork {
                    queue: other,
                    positions: 1..2,
                }),
            );
            replayable.commands = vec![
                Command::new(self.operation(queue.group), Some(fork), &[]),
                Command::new(self.operation(queue.group), Some(join), &[fork]),
                Command::bare(self.operation(queue.group)),
                Command::new(Action::Wait, None, &[join]),
            ];
        }
        self.record(self.next_replayable(), replayable, id)
    }

    pub(super) fn refill(&mut self) -> Legal {
        let (id, old) = self.replayable(|replayable| !replayable.is_graph())?;
        let (queue, _) = self.queue(|queue| queue.group == old.group)?;
        let replayable = Replayable {
            commands: Vec::new(),
            ..old
        };
        self.wait_for_replayable(id)?;
        self.record(id, replayable, queue)
    }

    /// Adds commands with which the replayable could run on `queue` now, and records it.
    fn record(&mut self, id: ReplayableId, mut replayable: Replayable, queue: QueueId) -> Legal {
        let runs = |this: &Self, replayable: &Replayable| {
            this.would_allow([
                Call::Record(id, replayable.clone()),
                Call::Replay(replay_of(queue, id)),
            ])
        };
        require(runs(self, &replayable))?;
        for _ in 0..self.rng.within(1..=8) {
            self.attempt(|this| {
                let mut longer = replayable.clone();
                longer.commands.extend(this.next_commands(&replayable)?);
                runs(this, &longer).then(|| replayable = longer)
            });
        }

        // Many programs have a list reset its own events, for the next replay.
        let mut signals: Vec<_> = replayable
            .commands
            .iter()
            .filter_map(|command| command.signal)
            .collect();
        signals.sort();
        signals.dedup();
        signals.retain(|event| {
            self.state.model.events[event.0].is_some_and(|state| state.event.kind.is_flag())
        });
        let resets = signals.into_iter().map(Action::Reset);
        let resets = [Action::Barrier]
            .into_iter()
            .chain(resets)
            .chain([Action::Barrier]);
        let mut tidy = replayable.clone();
        let position = if replayable.fork_at(1).is_none() && self.rng.percent(50) {
            0
        } else {
            replayable.commands.len()
        };
        tidy.commands
            .splice(position..position, resets.map(Command::bare));
        if self.rng.percent(50) && runs(self, &tidy) {
            replayable = tidy;
        }
        self.call(Call::Record(id, replayable))
    }

    fn next_commands(&mut self, replayable: &Replayable) -> Legal<Vec<Command>> {
        Some(match self.rng.below(10) {
            0 | 1 => {
                let event = self.event_of(replayable.group)?;
                self.reset(event)
            }
            2 => vec![self.query(replayable.group)?],
            _ => {
                let mut command = self.command(replayable.group)?;
                if replayable.kind == ReplayableKind::MutableList
                    && command.action.command_id().is_some()
                    && !replayable.group.copy_only
                    && self.rng.percent(70)
                {
                    command.action = Action::Kernel(self.kernel());
                    let signal = command.signal.is_some() && self.rng.percent(70);
                    command.mutable = Some(Mutable {
                        spare: self.kernel(),
                        signal,
                    });
                }
                vec![command]
            }
        })
    }

    pub(super) fn duplicate(&mut self) -> Legal {
        // The loader's check takes a clone for a list that is still open.
        require(self.class != ProgramClass::Queues)?;
        let (original, _) = self.replayable(|_| true)?;
        self.call(Call::Duplicate(self.next_replayable(), original))
    }

    /// Runs a replayable and a duplicate of it in turns on two queues, with nothing to order them.
    pub(super) fn race(&mut self) -> Legal {
        require(self.class != ProgramClass::Queues && self.state.queues[self.thread].len() < 6)?;
        let (original, replayable) = self.replayable(|_| true)?;
        let (first, queue) =
            self.queue(|queue| queue.group == replayable.group && !queue.synchronous)?;
        let (second, duplicate) = (
            QueueId(self.state.model.queues.len()),
            self.next_replayable(),
        );
        self.call(Call::CreateQueue(second, queue))?;
        self.state.queues[self.thread].push(second);
        self.call(Call::Duplicate(duplicate, original))?;
        let replays = [replay_of(first, original), replay_of(second, duplicate)];
        for replay in replays
            .into_iter()
            .cycle()
            .take(self.rng.one_of(&[2, 3, 6]))
        {
            if !self.would_allow([Call::Replay(replay.clone())]) {
                self.call(Call::Wait(Wait::Queue(replay.queue)))?;
            }
            self.call(Call::Replay(replay))?;
        }
        Some(())
    }

    pub(super) fn update(&mut self) -> Legal {
        let is_mutable = |replayable: &Replayable| {
            replayable
                .commands
                .iter()
                .any(|command| command.mutable.is_some())
        };
        let (id, replayable) = self.replayable(is_mutable)?;
        let positions = 0..replayable.commands.len();
        let mutable: Vec<_> = positions
            .filter(|&at| replayable.commands[at].mutable.is_some())
            .collect();
        let position = self.rng.recent(&mutable)?;
        let command = &replayable.commands[position];
        let change = match self.rng.below(5) {
            0 => Change::Kernel(command.mutable?.spare),
            1 | 2 => Change::Signal(
                self.create_event(self.state.model.events[command.signal?.0]?.event)?,
            ),
            _ => Change::Waits(
                command
                    .waits
                    .iter()
                    .map(|_| self.event_of(replayable.group))
                    .collect::<Option<_>>()?,
            ),
        };
        self.wait_for_replayable(id)?;
        self.call(Call::Update(id, position, change))?;
        self.replay_replayable(id, &replayable)
    }

    pub(super) fn destroy_replayable(&mut self) -> Legal {
        let (id, _) = self.replayable(|_| true)?;
        self.wait_until_allowed(Call::DestroyReplayable(id))
    }

    pub(super) fn replay(&mut self) -> Legal {
        let (id, replayable) = self.replayable(|_| true)?;
        self.replay_replayable(id, &replayable)?;
        for _ in 0..self.rng.one_of(&[0, 0, 1, 3]) {
            self.attempt(|this| this.replay_replayable(id, &replayable));
        }
        Some(())
    }

    fn replay_replayable(&mut self, id: ReplayableId, replayable: &Replayable) -> Legal {
        let (queue_id, queue) = self.queue(|queue| queue.group == replayable.group)?;
        let mut replay = replay_of(queue_id, id);
        if queue.kind == QueueKind::CommandQueue {
            replay.fence = self.rng.percent(30);
        } else if self.rng.percent(40) {
            (replay.waits, replay.signal) = (self.waits(queue.group), self.signal(queue.group));
        }
        while !replayable.is_graph() && self.rng.percent(20) {
            let (other, _) =
                self.replayable(|other| other.group == replayable.group && !other.is_graph())?;
            require(!replay.replayables.contains(&other))?;
            replay.replayables.push(other);
        }
        if !replayable.is_graph() {
            let mut lists = replay.replayables.clone().into_iter();
            lists.try_for_each(|list| self.wait_for_replayable(list))?;
        }
        // A careful program waits for the last replay and resets its events first.
        if self.rng.percent(20) {
            self.wait_for_replayable(id)?;
            for event in replayable
                .commands
                .iter()
                .filter_map(|command| command.signal)
            {
                self.attempt(|this| this.call(Call::HostReset(event)));
            }
        }
        self.call(Call::Replay(replay))
    }

    /// Gets commands to run on any kind of queue.
    pub(super) fn run_on(
        &mut self,
        id: QueueId,
        queue: QueueSpec,
        commands: Vec<Command>,
    ) -> Legal {
        if queue.kind != QueueKind::CommandQueue {
            return commands
                .into_iter()
                .try_for_each(|command| self.call(Call::Append(id, command)));
        }
        let list = self.next_replayable();
        let replayable = Replayable {
            kind: ReplayableKind::List,
            group: queue.group,
            in_order: false,
            commands,
        };
        self.call(Call::Record(list, replayable))?;
        self.call(Call::Replay(replay_of(id, list)))
    }

    fn wait_for_replayable(&mut self, id: ReplayableId) -> Legal {
        (0..6).find_map(|_| {
            let is_idle = self.would_allow([Call::DestroyReplayable(id)]);
            if !is_idle {
                self.attempt(Self::wait);
            }
            require(is_idle)
        })
    }

    /// Picks a replayable that the thread has a queue for.
    fn replayable(
        &mut self,
        suits: impl Fn(&Replayable) -> bool,
    ) -> Legal<(ReplayableId, Replayable)> {
        let (_, queue) = self.queue(|_| true)?;
        let replayables = self.state.model.replayables.iter().enumerate();
        let replayables = replayables
            .filter_map(|(id, state)| Some((ReplayableId(id), &*state.as_ref()?.replayable)));
        let replayables: Vec<_> = replayables
            .filter(|(_, replayable)| replayable.group == queue.group && suits(replayable))
            .collect();
        self.rng
            .recent(&replayables)
            .map(|(id, replayable)| (id, replayable.clone()))
    }

    fn next_replayable(&self) -> ReplayableId {
        ReplayableId(self.state.model.replayables.len())
    }
}

fn replay_of(queue: QueueId, replayable: ReplayableId) -> Replay {
    Replay {
        queue,
        replayables: vec![replayable],
        signal: None,
        waits: Vec::new(),
        fence: false,
    }
}
