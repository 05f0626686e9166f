//! Every kind of list with every kind of event.

#![allow(
    clippy::redundant_closure,
    reason = "a program is a closure in its test"
)]

use zescore_tests::log::Kind;
use zescore_tests::ze::EventKind::*;
use zescore_tests::ze::sys::ze_kernel_timestamp_result_t;
use zescore_tests::ze::*;
use zescore_tests::{Driver, MS, Program, US, cases, check_each, on_each};

use crate::support::{duration, pairs, promptly, sleep};

const ROUNDS: usize = 3;
/// More than the driver copies on the CPU, and so odd that it takes several commands.
const BYTES: usize = (1 << 20) + 77;

/// How commands reach the card.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Route {
    Immediate,
    Synchronous,
    /// In a regular list that a queue executes.
    Executed,
    /// In a regular list that is appended to an immediate one.
    Appended,
}

pub const ROUTES: [Route; 4] = [
    Route::Immediate,
    Route::Synchronous,
    Route::Executed,
    Route::Appended,
];

/// One program goes through several kinds of event, since the driver takes long to start.
pub type Case = (Route, Style, &'static [EventKind]);

const ON_EVERY_DRIVER: &[EventKind] = &[
    Plain,
    Timestamp,
    Mapped,
    Ipc,
    IpcTimestamp,
    CounterPool,
    CounterPoolTimestamp,
    Zex,
    ZexTimestamp,
];
/// The LTS driver lacks `zeEventCounterBasedCreate`. The packaged one crashes on `CounterMapped`
/// with no tool in sight.
const SINCE_API_1_15: &[EventKind] = &[Counter, CounterTimestamp];

fn matrix(route: Route) -> impl Iterator<Item = Case> {
    let all = pairs(Style::ALL, [ON_EVERY_DRIVER, SINCE_API_1_15]);
    all.filter(|&(style, kinds)| style.in_order || kinds == ON_EVERY_DRIVER)
        .map(move |(style, kinds)| (route, style, kinds))
}

/// No event, and each of those kinds that the list may signal.
fn signals((_, style, kinds): Case) -> impl Iterator<Item = Option<EventKind>> {
    let kinds = kinds.iter().copied();
    let kinds = kinds.filter(move |kind| style.in_order || !kind.is_counter_based());
    [None].into_iter().chain(kinds.map(Some))
}

#[derive(Clone, Copy)]
enum Step {
    Kernel(Kernel, u64),
    Copy(Memory, Memory),
    Fill(Memory),
}

/// Commands of which each follows the one before: some that move data there and back, and kernels.
struct Chain {
    style: Style,
    kind: Option<EventKind>,
    /// Each with its event, and the place for the timestamps that the list itself queries.
    steps: Vec<(Step, Option<Event>, Memory)>,
    source: Memory,
    result: Memory,
}

impl Chain {
    fn new(gpu: Gpu, style: Style, kind: Option<EventKind>) -> Self {
        let [source, result] = [(); 2].map(|()| gpu.host_memory(BYTES));
        let [near, far] = [(); 2].map(|()| gpu.device_memory(BYTES));
        let mut steps = vec![
            Step::Copy(near, source),
            Step::Fill(near.part(4096, 1 << 19)),
            Step::Copy(far, near),
            Step::Copy(result, far),
        ];
        let signal = kind.map_or("none".to_owned(), |kind| format!("{kind:?}"));
        for micros in [100, 200, 300].into_iter().filter(|_| !style.copy_only) {
            let kernel = gpu
                .kernel(format!("{signal}_{micros}"))
                .lasting(micros * US);
            steps.push(Step::Kernel(kernel, micros * US));
        }
        let equip = |step| (step, kind.map(|kind| gpu.event(kind)), gpu.host_memory(64));
        Self {
            style,
            kind,
            steps: steps.into_iter().map(equip).collect(),
            source,
            result,
        }
    }

    fn has_timestamps(&self) -> bool {
        self.kind.is_some_and(EventKind::has_timestamps)
    }

    fn events(&self) -> impl Iterator<Item = Event> {
        self.steps.iter().filter_map(|&(_, event, _)| event)
    }

    fn append(&self, list: List, gate: Option<Event>) {
        gate.inspect(|&gate| list.wait_for([gate]));
        let mut previous = None;
        for &(step, event, _) in &self.steps {
            let events = after(previous).signalling(event);
            match step {
                Step::Kernel(kernel, _) => list.launch_groups(kernel, [4, 1, 1], events),
                Step::Copy(to, from) => list.copy(to, from, events),
                Step::Fill(memory) => list.fill(memory, 7, events),
            }
            if event.is_none() && !self.style.in_order {
                list.barrier(());
            }
            previous = event;
        }
        if self.has_timestamps() && !self.style.copy_only {
            for &(_, event, queried) in &self.steps {
                list.query_timestamps(event.unwrap(), queried, after(event));
            }
        }
    }

    fn check_events(&self, shares_kernels: bool) {
        assert!(self.events().all(Event::is_signalled));
        for &(step, event, queried) in self.steps.iter().filter(|_| self.has_timestamps()) {
            let event = event.unwrap();
            let took = duration(event);
            let is_right = match step {
                Step::Kernel(_, length) if shares_kernels => took + 200 >= length,
                Step::Kernel(_, length) => took.abs_diff(length) <= 200,
                Step::Copy(..) | Step::Fill(_) => took > 10 * US,
            };
            assert!(is_right, "the program reads {took} ns");
            if !self.style.copy_only {
                let by_list = queried.read::<ze_kernel_timestamp_result_t>().global;
                let by_host = event.timestamps().global;
                assert_eq!(
                    (by_list.kernelStart, by_list.kernelEnd),
                    (by_host.kernelStart, by_host.kernelEnd),
                    "as the list and the host read them"
                );
            }
        }
    }
}

pub fn run_chains(case @ (route, style, _): Case) {
    let gpu = Gpu::open();
    for kind in signals(case) {
        eprintln!("with the event {kind:?}");
        run_chain(gpu, route, style, kind);
    }
}

/// Runs a chain several times, and checks its data and all that its events say.
fn run_chain(gpu: Gpu, route: Route, style: Style, kind: Option<EventKind>) {
    let chain = Chain::new(gpu, style, kind);
    let gate = (route != Route::Synchronous).then(|| gpu.event(Plain));
    let queue = (route == Route::Executed).then(|| gpu.queue(style));
    let immediate = match route {
        Route::Executed => None,
        Route::Synchronous => Some(gpu.synchronous(style)),
        Route::Immediate | Route::Appended => Some(gpu.immediate(style)),
    };
    let regular = matches!(route, Route::Executed | Route::Appended).then(|| {
        let list = gpu.regular(style);
        chain.append(list, gate);
        list.close()
    });
    let is_counter_based = kind.is_some_and(EventKind::is_counter_based);
    // The driver itself spins on a pending event with timestamps of an in-order list, and a
    // counter-based event of a regular list looks complete until the list starts.
    let may_peek =
        !(chain.has_timestamps() && style.in_order || is_counter_based && regular.is_some());

    for round in 1..=ROUNDS as u64 {
        chain.source.write(round);
        match (queue, immediate, regular) {
            (Some(queue), _, Some(list)) => queue.execute(&[list], None),
            (_, Some(immediate), Some(list)) => immediate.append_lists(&[list], ()),
            _ => chain.append(immediate.unwrap(), gate),
        }
        if let Some(gate) = gate {
            sleep(5 * MS);
            if let Some(last) = chain.events().last().filter(|_| may_peek) {
                assert!(!promptly(|| last.is_signalled()));
            }
            promptly(|| gate.signal());
        }
        queue.inspect(|queue| queue.wait());
        immediate.inspect(|list| list.wait());

        assert_eq!(chain.result.read::<u64>(), round);
        assert_eq!(chain.result.part(4096, 1).read::<u8>(), 7);
        chain.check_events(gpu.tiles().count() > 1);
        let flags = chain.events().filter(|_| !is_counter_based);
        flags.chain(gate).for_each(Event::reset);
    }
}

#[track_caller]
pub fn verify_chains(programs: impl Iterator<Item = (Case, Program)>) {
    let programs = on_each(Driver::INTELS, programs)
        .filter(|&((driver, (.., kinds)), _)| driver != Driver::Lts || kinds != SINCE_API_1_15);
    check_each(programs, |(_, case), program| {
        let (trace, runs) = (program.verify().trace, ROUNDS * signals(case).count());
        let count = |kind| trace.operations_of(kind).count();
        assert_eq!((count(Kind::Copy), count(Kind::Fill)), (3 * runs, runs));
    });
}

#[test]
fn immediate_lists() {
    verify_chains(cases(matrix(Route::Immediate), |case| run_chains(case)));
}

#[test]
fn synchronous_lists() {
    verify_chains(cases(matrix(Route::Synchronous), |case| run_chains(case)));
}

#[test]
fn executed_lists() {
    verify_chains(cases(matrix(Route::Executed), |case| run_chains(case)));
}

#[test]
fn appended_lists() {
    verify_chains(cases(matrix(Route::Appended), |case| run_chains(case)));
}
