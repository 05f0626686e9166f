//! Long runs: what they cost in clock queries, trace size and memory.

use zescore_tests::parts::optional;
use zescore_tests::ze::EventKind::Plain;
use zescore_tests::ze::*;
use zescore_tests::{Launch, US, cases, check_each, need, program};

use crate::support::{names, pairs};

#[test]
fn clock_queries_grow_with_time_and_not_with_launches() {
    const LAUNCHES: u64 = 100_000;
    let program = program!(|| {
        let gpu = Gpu::open();
        let (list, kernel) = (gpu.immediate(IN_ORDER), gpu.kernel("work").lasting(5 * US));
        for launch in 1..=LAUNCHES {
            list.launch(kernel, ());
            if launch % 100 == 0 {
                list.wait();
            }
        }
    });
    let program = program.soft("CLOCK_QUERY_US", 50).soft("DRIFT_PPM", 100);
    let measured = program.measure();
    measured.assert_agrees();
    assert_eq!(measured.report.operations.recorded, LAUNCHES);
    let queries = measured.outcome.counts.of("zeDeviceGetGlobalTimestamps");
    let milliseconds = measured.outcome.elapsed.as_millis() as u64;
    assert!(
        queries < 50 + milliseconds / 4,
        "{queries} in {milliseconds} ms"
    );
}

#[test]
fn a_million_polls_leave_a_small_trace_with_all_kernels() {
    let program = program!(|| {
        let gpu = Gpu::open();
        let (list, queue, gate) = (gpu.regular(IN_ORDER), gpu.queue(IN_ORDER), gpu.event(Plain));
        list.launch(gpu.kernel("work"), after([gate]));
        list.fill(gpu.device_memory(64), 0, ());
        queue.execute(&[list.close()], None);
        assert!((0..1_000_000).all(|_| !gate.is_signalled()));
        gate.signal();
        queue.wait();
        queue.run(list);
    });
    let measured = program.env("SCOREP_LEVEL_ZERO_ENABLE", "kernel").measure();
    measured.assert_nothing_is_made_up(US);
    let (launch, execute) = (
        "zeCommandListAppendLaunchKernel",
        "zeCommandQueueExecuteCommandLists",
    );
    assert_eq!(names(measured.trace.calls()), [launch, execute, execute]);
    assert_eq!(names(measured.trace.operations()), ["work", "work"]);
    assert_eq!(measured.report.operations.filtered, 2);
}

#[test]
fn the_least_memory_is_enough_for_a_long_run() {
    let programs = cases([IN_ORDER, OUT_OF_ORDER], |style| {
        let gpu = Gpu::open();
        let work = || {
            let (list, kernel) = (gpu.immediate(style), gpu.kernel("work").lasting(US));
            (0..2500).for_each(|_| list.launch(kernel, ()));
            list
        };
        let first = work();
        std::thread::scope(|scope| scope.spawn(|| work().wait()).join().unwrap());
        first.wait();
    });
    check_each(programs, |_, program| {
        let program = program.env("SCOREP_TOTAL_MEMORY", "8k");
        let measured = program.soft("DRIFT_PPM", -100).measure();
        measured.assert_agrees();
        assert_eq!(
            measured
                .trace
                .named("zeCommandListAppendLaunchKernel")
                .len(),
            5000
        );
        assert!(!measured.trace.named("TRACE BUFFER FLUSH").is_empty());
    });
}

#[test]
fn memory_does_not_grow_with_the_length_of_the_run() {
    fn resident_kibibytes() -> u64 {
        let status = std::fs::read_to_string("/proc/self/status").unwrap();
        let line = status.lines().find(|line| line.starts_with("RssAnon:"));
        line.unwrap()
            .split_whitespace()
            .nth(1)
            .unwrap()
            .parse()
            .unwrap()
    }
    let program = program!(|| {
        let gpu = Gpu::open();
        let (list, kernel) = (gpu.immediate(IN_ORDER), gpu.kernel("work").lasting(0));
        let after_batches = |batches| {
            for _ in 0..batches {
                (0..100).for_each(|_| list.launch(kernel, ()));
                list.wait();
            }
            resident_kibibytes()
        };
        let (early, late) = (after_batches(200), after_batches(1000));
        assert!(late < early + 1024, "from {early} to {late} KiB");
    });
    let program = program.env("SCOREP_TOTAL_MEMORY", "256k").soft("LOG", "");
    program.run(Launch::Launcher).assert_success();
}

#[test]
fn a_steady_stream_of_launches_allocates_nothing() {
    const ROUNDS: i64 = 40;
    let kinds = [
        None,
        Some(EventKind::Plain),
        Some(EventKind::Timestamp),
        Some(EventKind::CounterPool),
    ];
    let is_legal = |&(style, kind): &(Style, Option<EventKind>)| {
        style.in_order || kind != Some(EventKind::CounterPool)
    };
    let programs = cases(
        pairs([IN_ORDER, OUT_OF_ORDER], kinds).filter(is_legal),
        |(style, kind)| {
            // SAFETY: the preloaded library has a function of this name and type.
            let allocations: extern "C" fn() -> i64 = unsafe {
                std::mem::transmute(libc::dlsym(
                    libc::RTLD_DEFAULT,
                    c"allocations_by_zescore".as_ptr(),
                ))
            };
            let gpu = Gpu::open();
            let (list, kernel) = (gpu.immediate(style), gpu.kernel("work"));
            let events = [(); 25].map(|()| kind.map(|kind| gpu.event(kind)));
            let rounds = || {
                for _ in 0..ROUNDS {
                    for event in events {
                        list.launch(kernel, after([]).signalling(event));
                    }
                    list.wait();
                    let resettable = events
                        .iter()
                        .flatten()
                        .filter(|_| kind != Some(EventKind::CounterPool));
                    resettable.for_each(|event| event.reset());
                }
            };
            rounds();
            allocations();
            rounds();
            let steady = allocations();
            gpu.kernel("a new one does allocate");
            // Buffers may still be growing to their bounds.
            assert!(
                steady < ROUNDS && allocations() > steady,
                "{steady} allocations"
            );
        },
    );
    let counter = need!(optional("target/programs/allocations.so"));
    check_each(programs, |_, program| {
        drop(program.env("LD_PRELOAD", counter.display()).measure())
    });
}
