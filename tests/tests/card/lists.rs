//! Every kind of list with every kind of event.

#![allow(
    clippy::redundant_closure,
    reason = "a program is a closure in its test"
)]

use zescore_tests::log::Kind;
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

pub type Case = (Route, Style, Option<EventKind>);

/// Each style of list, with no event and with each of those kinds that it may signal.
pub fn matrix(route: Route, kinds: &[EventKind]) -> Vec<Case> {
    let kinds: Vec<_> = kinds.iter().copied().map(Some).chain([None]).collect();
    let all = pairs(Style::ALL, &kinds).map(|(style, &kind)| (route, style, kind));
    all.filter(|(_, style, kind)| style.in_order || !kind.is_some_and(EventKind::is_counter_based))
        .collect()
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
        for micros in [100, 200, 300].into_iter().filter(|_| !style.copy_only) {
            let kernel = gpu.kernel(format!("lasting_{micros}")).lasting(micros * US);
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

/// Runs a chain several times, and checks its data and all that its events say.
pub fn run_chain((route, style, kind): Case) {
    let gpu = Gpu::open();
    let chain = Chain::new(gpu, style, kind);
    let gate = (route != Route::Synchronous).then(|| gpu.event(EventKind::Plain));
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
    use EventKind::{Counter, CounterMapped, CounterTimestamp};
    let programs =
        on_each(Driver::INTELS, programs).filter(|((driver, (.., kind)), _)| match kind {
            // The packaged driver crashes when a list signals such an event, with no tool in sight.
            Some(CounterMapped) => false,
            // The LTS driver lacks `zeEventCounterBasedCreate`.
            Some(Counter | CounterTimestamp) => *driver != Driver::Lts,
            _ => true,
        });
    check_each(programs, |_, program| {
        let trace = program.verify().trace;
        let count = |kind| trace.operations_of(kind).count();
        assert_eq!((count(Kind::Copy), count(Kind::Fill)), (3 * ROUNDS, ROUNDS));
    });
}

#[test]
fn immediate_lists() {
    let all = matrix(Route::Immediate, &EventKind::ALL);
    verify_chains(cases(all, |case| run_chain(case)));
}

#[test]
fn synchronous_lists() {
    let all = matrix(Route::Synchronous, &EventKind::ALL);
    verify_chains(cases(all, |case| run_chain(case)));
}

#[test]
fn executed_lists() {
    let all = matrix(Route::Executed, &EventKind::ALL);
    verify_chains(cases(all, |case| run_chain(case)));
}

#[test]
fn appended_lists() {
    let all = matrix(Route::Appended, &EventKind::ALL);
    verify_chains(cases(all, |case| run_chain(case)));
}
