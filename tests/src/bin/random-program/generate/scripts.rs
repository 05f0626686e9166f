//! Moves with regular lists and graphs.

use super::{Dialect, Generator};
use crate::plan::*;
use crate::rules::{Legal, require};

impl Generator {
    pub(super) fn record_list(&mut self) -> Legal {
        require(self.state.model.scripts.iter().flatten().count() < 12)?;
        let (id, lane) = self.lane(|_| true)?;
        let form = if self.dice.percent(30) {
            Form::MutableList
        } else {
            Form::List
        };
        let script = Script {
            form,
            site: lane.site,
            in_order: self.dice.percent(45),
            commands: Vec::new(),
        };
        self.record(self.next_script(), script, id)
    }

    pub(super) fn record_graph(&mut self) -> Legal {
        let (id, lane) = self.immediate_lane()?;
        let in_order = lane.kind == LaneKind::InOrder;
        let mut script = Script {
            form: Form::Graph(id, None),
            site: lane.site,
            in_order,
            commands: Vec::new(),
        };
        let other = self.lane(|other| other.site == lane.site && other.kind != LaneKind::Queue);
        if let Some((other, _)) = other.filter(|&(other, _)| other != id) {
            let (fork, join) = (
                self.new_plain_event(lane.site)?,
                self.new_plain_event(lane.site)?,
            );
            script.form = Form::Graph(
                id,
                Some(Fork {
                    lane: other,
                    positions: 1..2,
                }),
            );
            script.commands = vec![
                Command::new(self.operation(lane.site), Some(fork), &[]),
                Command::new(self.operation(lane.site), Some(join), &[fork]),
                Command::bare(self.operation(lane.site)),
                Command::new(Action::Wait, None, &[join]),
            ];
        }
        self.record(self.next_script(), script, id)
    }

    pub(super) fn refill(&mut self) -> Legal {
        let (id, old) = self.script(|script| !script.is_graph())?;
        let (lane, _) = self.lane(|lane| lane.site == old.site)?;
        let script = Script {
            commands: Vec::new(),
            ..old
        };
        self.wait_for_script(id)?;
        self.record(id, script, lane)
    }

    /// Adds commands with which the script could run on `lane` now, and records it.
    fn record(&mut self, id: ScriptId, mut script: Script, lane: LaneId) -> Legal {
        let runs = |this: &Self, script: &Script| {
            this.would_allow([
                Call::Record(id, script.clone()),
                Call::Replay(alone(lane, id)),
            ])
        };
        require(runs(self, &script))?;
        for _ in 0..self.dice.within(1..=8) {
            self.attempt(|this| {
                let mut longer = script.clone();
                longer.commands.extend(this.passage(&script)?);
                runs(this, &longer).then(|| script = longer)
            });
        }

        // Many programs have a list reset its own events, for the next replay.
        let mut signals: Vec<_> = script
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
        let mut tidy = script.clone();
        let position = if script.fork_at(1).is_none() && self.dice.percent(50) {
            0
        } else {
            script.commands.len()
        };
        tidy.commands
            .splice(position..position, resets.map(Command::bare));
        if self.dice.percent(50) && runs(self, &tidy) {
            script = tidy;
        }
        self.call(Call::Record(id, script))
    }

    fn passage(&mut self, script: &Script) -> Legal<Vec<Command>> {
        Some(match self.dice.below(10) {
            0 | 1 => {
                let event = self.event_of(script.site)?;
                self.reset(event)
            }
            2 => vec![self.query(script.site)?],
            _ => {
                let mut command = self.command(script.site)?;
                if script.form == Form::MutableList
                    && command.action.work().is_some()
                    && !script.site.copy_only
                    && self.dice.percent(70)
                {
                    command.action = Action::Kernel(self.kernel());
                    let signal = command.signal.is_some() && self.dice.percent(70);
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
        require(self.dialect != Dialect::Queues)?;
        let (original, _) = self.script(|_| true)?;
        self.call(Call::Duplicate(self.next_script(), original))
    }

    /// Runs a script and a duplicate of it in turns on two lanes, with nothing to order them.
    pub(super) fn race(&mut self) -> Legal {
        require(self.dialect != Dialect::Queues && self.state.lanes[self.thread].len() < 6)?;
        let (original, script) = self.script(|_| true)?;
        let (first, lane) = self.lane(|lane| lane.site == script.site && !lane.synchronous)?;
        let (second, twin) = (LaneId(self.state.model.lanes.len()), self.next_script());
        self.call(Call::CreateLane(second, lane))?;
        self.state.lanes[self.thread].push(second);
        self.call(Call::Duplicate(twin, original))?;
        let turns = [alone(first, original), alone(second, twin)];
        for turn in turns.into_iter().cycle().take(self.dice.one_of(&[2, 3, 6])) {
            if !self.would_allow([Call::Replay(turn.clone())]) {
                self.call(Call::Wait(Wait::Lane(turn.lane)))?;
            }
            self.call(Call::Replay(turn))?;
        }
        Some(())
    }

    pub(super) fn update(&mut self) -> Legal {
        let is_mutable = |script: &Script| {
            script
                .commands
                .iter()
                .any(|command| command.mutable.is_some())
        };
        let (id, script) = self.script(is_mutable)?;
        let positions = 0..script.commands.len();
        let mutable: Vec<_> = positions
            .filter(|&at| script.commands[at].mutable.is_some())
            .collect();
        let position = self.dice.recent(&mutable)?;
        let command = &script.commands[position];
        let change = match self.dice.below(5) {
            0 => Change::Kernel(command.mutable?.spare),
            1 | 2 => Change::Signal(
                self.create_event(self.state.model.events[command.signal?.0]?.event)?,
            ),
            _ => Change::Waits(
                command
                    .waits
                    .iter()
                    .map(|_| self.event_of(script.site))
                    .collect::<Option<_>>()?,
            ),
        };
        self.wait_for_script(id)?;
        self.call(Call::Update(id, position, change))?;
        self.replay_script(id, &script)
    }

    pub(super) fn destroy_script(&mut self) -> Legal {
        let (id, _) = self.script(|_| true)?;
        self.wait_until_allowed(Call::DestroyScript(id))
    }

    pub(super) fn replay(&mut self) -> Legal {
        let (id, script) = self.script(|_| true)?;
        self.replay_script(id, &script)?;
        for _ in 0..self.dice.one_of(&[0, 0, 1, 3]) {
            self.attempt(|this| this.replay_script(id, &script));
        }
        Some(())
    }

    fn replay_script(&mut self, id: ScriptId, script: &Script) -> Legal {
        let (lane_id, lane) = self.lane(|lane| lane.site == script.site)?;
        let mut replay = alone(lane_id, id);
        if lane.kind == LaneKind::Queue {
            replay.fence = self.dice.percent(30);
        } else if self.dice.percent(40) {
            (replay.waits, replay.signal) = (self.waits(lane.site), self.signal(lane.site));
        }
        while !script.is_graph() && self.dice.percent(20) {
            let (other, _) = self.script(|other| other.site == script.site && !other.is_graph())?;
            require(!replay.scripts.contains(&other))?;
            replay.scripts.push(other);
        }
        if !script.is_graph() {
            let mut lists = replay.scripts.clone().into_iter();
            lists.try_for_each(|list| self.wait_for_script(list))?;
        }
        // As a careful program does it.
        if self.dice.percent(20) {
            self.wait_for_script(id)?;
            for event in script.commands.iter().filter_map(|command| command.signal) {
                self.attempt(|this| this.call(Call::HostReset(event)));
            }
        }
        self.call(Call::Replay(replay))
    }

    /// Gets commands to run on any kind of lane.
    pub(super) fn run_on(&mut self, id: LaneId, lane: Lane, commands: Vec<Command>) -> Legal {
        if lane.kind != LaneKind::Queue {
            return commands
                .into_iter()
                .try_for_each(|command| self.call(Call::Append(id, command)));
        }
        let list = self.next_script();
        let script = Script {
            form: Form::List,
            site: lane.site,
            in_order: false,
            commands,
        };
        self.call(Call::Record(list, script))?;
        self.call(Call::Replay(alone(id, list)))
    }

    fn wait_for_script(&mut self, id: ScriptId) -> Legal {
        (0..6).find_map(|_| {
            let is_idle = self.would_allow([Call::DestroyScript(id)]);
            if !is_idle {
                self.attempt(Self::wait);
            }
            require(is_idle)
        })
    }

    /// One that the thread has a lane for.
    fn script(&mut self, suits: impl Fn(&Script) -> bool) -> Legal<(ScriptId, Script)> {
        let (_, lane) = self.lane(|_| true)?;
        let scripts = self.state.model.scripts.iter().enumerate();
        let scripts =
            scripts.filter_map(|(id, state)| Some((ScriptId(id), &*state.as_ref()?.script)));
        let scripts: Vec<_> = scripts
            .filter(|(_, script)| script.site == lane.site && suits(script))
            .collect();
        self.dice
            .recent(&scripts)
            .map(|(id, script)| (id, script.clone()))
    }

    fn next_script(&self) -> ScriptId {
        ScriptId(self.state.model.scripts.len())
    }
}

fn alone(lane: LaneId, script: ScriptId) -> Replay {
    Replay {
        lane,
        scripts: vec![script],
        signal: None,
        waits: Vec::new(),
        fence: false,
    }
}
