//! Makes a plan from a seed: proposes moves at random, and keeps those that the rules allow.
//!
//! Each seed has its own small choice of moves, lanes and events. A program that does a few things
//! over and over gets into corners that one with a little of everything does not.

mod draw;
mod moves;
mod scripts;

use zescore_tests::Driver;

use crate::dice::Dice;
use crate::machine::Machine;
use crate::plan::*;
use crate::rules::{Legal, Model};

/// Which legal programs to choose from.
#[derive(Clone, Copy, PartialEq)]
pub enum Dialect {
    /// All that the driver supports.
    Any(Driver),
    /// One thread and no immediate lists: what the loader's check of handle lifetimes can follow.
    Queues,
    /// One thread, and pooled events that are reset before reuse: likewise for its events checker.
    Textbook,
}

type Move = fn(&mut Generator) -> Legal;

/// Each with its weight.
const MOVES: &[(Move, usize)] = &[
    (Generator::create_lane, 1),
    (Generator::destroy_lane, 1),
    (Generator::append, 6),
    (Generator::append_several, 3),
    (Generator::reset_on_device, 4),
    (Generator::reset_on_host, 3),
    (Generator::signal_on_host, 1),
    (Generator::query_on_device, 2),
    (Generator::read_timestamps, 3),
    (Generator::destroy_event, 2),
    (Generator::destroy_kernel, 1),
    (Generator::hand_over, 1),
    (Generator::close_gate, 3),
    (Generator::peek, 2),
    (Generator::wait, 3),
    (Generator::record_list, 3),
    (Generator::record_graph, 2),
    (Generator::refill, 1),
    (Generator::duplicate, 1),
    (Generator::race, 2),
    (Generator::update, 8),
    (Generator::destroy_script, 1),
    (Generator::replay, 8),
];

struct Generator {
    dice: Dice,
    dialect: Dialect,
    contexts: usize,
    lane_kinds: Vec<LaneKind>,
    event_kinds: Vec<(EventKind, bool)>,
    copy_only_percent: usize,
    /// The thread whose turn it is.
    thread: usize,
    steps: Vec<Step>,
    state: State,
}

/// What a refused move must leave as it was.
#[derive(Clone)]
struct State {
    model: Model,
    works: usize,
    /// For each thread, its lanes and its events, the last used last.
    lanes: Vec<Vec<LaneId>>,
    events: Vec<Vec<EventId>>,
    /// Those of immediate lists that have not been destroyed.
    kernels: Vec<WorkId>,
}

pub fn machine(seed: u64, dialect: Dialect) -> Machine {
    let driver = match dialect {
        Dialect::Any(driver) => driver,
        Dialect::Queues | Dialect::Textbook => Driver::Soft,
    };
    Machine::draw(&mut Dice::new(!seed), driver)
}

pub fn plan(seed: u64, dialect: Dialect) -> Plan {
    let mut generator = Generator::new(seed, dialect);
    let threads = generator.state.lanes.len();
    for thread in (0..threads).chain(0..threads) {
        generator.thread = thread;
        generator.attempt(Generator::create_lane);
    }
    generator.make_moves(threads);
    let ending =
        generator
            .dice
            .one_of(&[Ending::Tidy, Ending::Tidy, Ending::Abrupt, Ending::Unseen]);
    generator.end(ending).expect("a program can always end");

    let Model {
        machine,
        runs,
        queries,
        ..
    } = generator.state.model;
    let Generator {
        contexts, steps, ..
    } = generator;
    Plan {
        machine,
        contexts,
        threads,
        steps,
        ending,
        runs,
        queries,
    }
}

impl Generator {
    /// No more moves are made after this many runs, which leaves room for the ending.
    const ENOUGH: usize = 600;

    fn new(seed: u64, dialect: Dialect) -> Self {
        let mut dice = Dice::new(seed);
        let threads = match dialect {
            Dialect::Any(_) => dice.one_of(&[1, 1, 2, 3]),
            Dialect::Queues | Dialect::Textbook => 1,
        };
        let lane_kinds = match dialect {
            Dialect::Queues => [LaneKind::Queue; 3],
            _ => [LaneKind::InOrder, LaneKind::OutOfOrder, LaneKind::Queue],
        };
        let mut event_kinds = draw::EVENT_KINDS.to_vec();
        if matches!(dialect, Dialect::Queues | Dialect::Textbook) {
            event_kinds.retain(|(kind, _)| {
                !matches!(kind, EventKind::CounterCore | EventKind::CounterZex)
            });
        }
        Self {
            dialect,
            contexts: dice.one_of(&[1, 1, 1, 2]),
            lane_kinds: (0..3).map(|_| dice.one_of(&lane_kinds)).collect(),
            event_kinds: (0..3).map(|_| dice.one_of(&event_kinds)).collect(),
            copy_only_percent: dice.one_of(&[0, 20, 50]),
            dice,
            thread: 0,
            steps: Vec::new(),
            state: State {
                model: Model::new(machine(seed, dialect), threads),
                works: 0,
                lanes: vec![Vec::new(); threads],
                events: vec![Vec::new(); threads],
                kernels: Vec::new(),
            },
        }
    }

    fn make_moves(&mut self, threads: usize) {
        let mut moves: Vec<Move> =
            vec![Self::append, Self::record_list, Self::replay, Self::replay];
        for &(make, weight) in MOVES {
            moves.extend(std::iter::repeat_n(
                make,
                weight * self.dice.one_of(&[0, 1, 1, 3]),
            ));
        }
        for _ in 0..self.dice.within(20..=160) {
            if self.state.model.runs.len() > Self::ENOUGH {
                break;
            }
            let gatekeeper = self.state.model.gate.as_ref().map(|gate| gate.thread);
            self.thread = gatekeeper.unwrap_or_else(|| self.dice.below(threads));
            let opens = gatekeeper.is_some() && self.dice.percent(12);
            let make = if opens {
                Self::open_gate
            } else {
                self.dice.one_of(&moves)
            };
            (0..3).find_map(|_| self.attempt(make));
        }
    }

    fn end(&mut self, ending: Ending) -> Legal {
        if let Some(gate) = &self.state.model.gate {
            self.thread = gate.thread;
            self.call(Call::HostSignal(gate.event))?;
        }
        self.thread = 0;
        self.call(Call::Join)?;
        for lane in self.state.lanes.concat() {
            match ending {
                Ending::Tidy | Ending::Abrupt => self.call(Call::Wait(Wait::Lane(lane)))?,
                Ending::Unseen => self.wait_unseen(lane)?,
            }
        }
        Some(())
    }

    /// Makes a move whole or not at all.
    fn attempt<T>(&mut self, make: impl FnOnce(&mut Self) -> Legal<T>) -> Legal<T> {
        let (state, steps) = (self.state.clone(), self.steps.len());
        let result = make(self).filter(|_| self.state.model.runs.len() < Self::ENOUGH + 300);
        if result.is_none() {
            self.state = state;
            self.steps.truncate(steps);
        }
        result
    }

    /// Whether calls would be legal, without making them.
    fn would_allow(&self, calls: impl IntoIterator<Item = Call>) -> bool {
        let mut model = self.state.model.clone();
        calls
            .into_iter()
            .all(|call| model.step(self.thread, call).is_some())
    }

    fn call(&mut self, call: Call) -> Legal {
        self.steps.push(self.state.model.step(self.thread, call)?);
        Some(())
    }
}
