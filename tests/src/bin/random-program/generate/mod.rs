//! Makes a program from a seed: proposes moves at random, and keeps those that the rules allow.
//!
//! Each seed has its own small choice of moves, queues and events. A program that does a few things
//! over and over gets into corners that one with a little of everything does not.

mod draw;
mod moves;
mod replayables;

use zescore_tests::Driver;

use crate::machine::Machine;
use crate::program::*;
use crate::rng::Rng;
use crate::rules::{Legal, Model};

/// Which legal programs to choose from.
#[derive(Clone, Copy, PartialEq)]
pub enum ProgramClass {
    /// The program may use all that the driver supports.
    Any(Driver),
    /// The program has one thread and no immediate lists, so that the loader's check of handle
    /// lifetimes can follow it.
    Queues,
    /// The program has one thread, and pooled events that are reset before reuse, so that the
    /// loader's events checker can follow it.
    Textbook,
}

type Move = fn(&mut Generator) -> Legal;

/// The moves, each with its weight.
const MOVES: &[(Move, usize)] = &[
    (Generator::create_queue, 1),
    (Generator::destroy_queue, 1),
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
    (Generator::query_pending, 2),
    (Generator::wait, 3),
    (Generator::record_list, 3),
    (Generator::record_graph, 2),
    (Generator::refill, 1),
    (Generator::duplicate, 1),
    (Generator::race, 2),
    (Generator::update, 8),
    (Generator::destroy_replayable, 1),
    (Generator::replay, 8),
];

struct Generator {
    rng: Rng,
    class: ProgramClass,
    contexts: usize,
    queue_kinds: Vec<QueueKind>,
    event_kinds: Vec<(EventKind, bool)>,
    copy_only_percent: usize,
    /// The thread that makes the next call.
    thread: usize,
    steps: Vec<Step>,
    state: GeneratorState,
}

/// What a refused move must leave as it was.
#[derive(Clone)]
struct GeneratorState {
    model: Model,
    command_ids: usize,
    /// For each thread, its queues and its events. The one that was used last comes last.
    queues: Vec<Vec<QueueId>>,
    events: Vec<Vec<EventId>>,
    /// The kernels that immediate lists have launched and that have not been destroyed.
    kernels: Vec<CommandId>,
}

pub fn machine(seed: u64, class: ProgramClass) -> Machine {
    let driver = match class {
        ProgramClass::Any(driver) => driver,
        ProgramClass::Queues | ProgramClass::Textbook => Driver::Soft,
    };
    Machine::draw(&mut Rng::new(!seed), driver)
}

pub fn program(seed: u64, class: ProgramClass) -> RandomProgram {
    let mut generator = Generator::new(seed, class);
    let threads = generator.state.queues.len();
    for thread in (0..threads).chain(0..threads) {
        generator.thread = thread;
        generator.attempt(Generator::create_queue);
    }
    generator.make_moves(threads);
    let ending =
        generator
            .rng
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
    RandomProgram {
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

    fn new(seed: u64, class: ProgramClass) -> Self {
        let mut rng = Rng::new(seed);
        let threads = match class {
            ProgramClass::Any(_) => rng.one_of(&[1, 1, 2, 3]),
            ProgramClass::Queues | ProgramClass::Textbook => 1,
        };
        let queue_kinds = match class {
            ProgramClass::Queues => [QueueKind::CommandQueue; 3],
            _ => [
                QueueKind::InOrder,
                QueueKind::OutOfOrder,
                QueueKind::CommandQueue,
            ],
        };
        let mut event_kinds = draw::EVENT_KINDS.to_vec();
        if matches!(class, ProgramClass::Queues | ProgramClass::Textbook) {
            event_kinds.retain(|(kind, _)| {
                !matches!(kind, EventKind::CounterCore | EventKind::CounterZex)
            });
        }
        Self {
            class,
            contexts: rng.one_of(&[1, 1, 1, 2]),
            queue_kinds: (0..3).map(|_| rng.one_of(&queue_kinds)).collect(),
            event_kinds: (0..3).map(|_| rng.one_of(&event_kinds)).collect(),
            copy_only_percent: rng.one_of(&[0, 20, 50]),
            rng,
            thread: 0,
            steps: Vec::new(),
            state: GeneratorState {
                model: Model::new(machine(seed, class), threads),
                command_ids: 0,
                queues: vec![Vec::new(); threads],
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
                weight * self.rng.one_of(&[0, 1, 1, 3]),
            ));
        }
        for _ in 0..self.rng.within(20..=160) {
            if self.state.model.runs.len() > Self::ENOUGH {
                break;
            }
            let gate_thread = self.state.model.gate.as_ref().map(|gate| gate.thread);
            self.thread = gate_thread.unwrap_or_else(|| self.rng.below(threads));
            let opens = gate_thread.is_some() && self.rng.percent(12);
            let make = if opens {
                Self::open_gate
            } else {
                self.rng.one_of(&moves)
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
        for queue in self.state.queues.concat() {
            match ending {
                Ending::Tidy | Ending::Abrupt => self.call(Call::Wait(Wait::Queue(queue)))?,
                Ending::Unseen => self.wait_unseen(queue)?,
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
