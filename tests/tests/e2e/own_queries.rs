//! A program's own timestamp queries and polls give what they give without us.

use std::ptr::null_mut;

use zescore_tests::log::{Kind, LoggedCommand};
use zescore_tests::ze::EventKind::*;
use zescore_tests::ze::sys::*;
use zescore_tests::ze::*;
use zescore_tests::{
    MS, Outcome, Program, cases, check_each, program, verify_each, ze, ze_get, ze_try,
};

use crate::support::{Route, Stream, Work, lists_with, pairs, sleep};

const TIMED: [EventKind; 6] = [
    Timestamp,
    Mapped,
    IpcTimestamp,
    CounterPoolTimestamp,
    CounterTimestamp,
    ZexTimestamp,
];

/// Holds an event's timestamps against the log's last kernel, or its last large copy.
#[track_caller]
pub fn assert_measures_the_last_work(timestamps: ze_kernel_timestamp_result_t) {
    const TICK: u64 = 80;
    let is_work = |entry: &LoggedCommand| entry.kind == Kind::Kernel || entry.bytes > 1024;
    let truth = LoggedCommand::so_far()
        .into_iter()
        .rfind(is_work)
        .unwrap()
        .duration();
    let ze_kernel_timestamp_data_t {
        kernelStart,
        kernelEnd,
    } = timestamps.global;
    let measured = u64::from(kernelEnd.wrapping_sub(kernelStart) as u32) * TICK;
    assert!(
        measured.abs_diff(truth) <= TICK,
        "{measured} ns, but truly {truth}"
    );
}

#[test]
fn a_query_on_the_host_measures_the_programs_work() {
    verify_each(cases(lists_with(&TIMED), |(route, style, kind)| {
        let gpu = Gpu::open();
        let (event, work) = (gpu.event(kind), Work::for_style(gpu, style));
        let stream = Stream::open(gpu, route, style);
        for _ in 0..3 {
            stream.run(|list| work.append(list, event));
            assert_measures_the_last_work(event.timestamps());
            assert_measures_the_last_work(ze_get!(EventQueryTimestampsExp(
                event.handle,
                gpu.device,
                &mut 1
            )));
            if !kind.is_counter_based() {
                event.reset();
            }
        }
    }));
}

/// With and without the conversion of events, every answer is that of the bare program.
#[test]
fn a_query_while_the_next_signal_is_pending_gives_what_it_gives_bare() {
    let lists = pairs(lists_with(&[Timestamp]), [false, true]);
    let programs = cases(
        pairs(lists, [0, 1]),
        |(((route, style, kind), resets), _)| {
            let gpu = Gpu::open();
            let (event, gate) = (gpu.event(kind), gpu.event(Plain));
            let (stream, work) = (Stream::open(gpu, route, style), Work::for_style(gpu, style));
            let mut last = None;
            for round in 0..4 {
                stream.submit(|list| work.append(list, event.after([gate])));
                let mut found = ze_kernel_timestamp_result_t::default();
                let status = ze_try!(EventQueryKernelTimestamp(event.handle, &mut found));
                let is_the_last = last == Some((found.global.kernelStart, found.global.kernelEnd));
                println!("answer: {status:#x} {is_the_last}");
                gate.signal();
                stream.wait();
                gate.reset();
                let own = event.timestamps();
                assert_measures_the_last_work(own);
                last = Some((own.global.kernelStart, own.global.kernelEnd));
                if resets && round == 1 {
                    event.reset();
                }
            }
        },
    );
    check_each(programs, |(_, converts), program| {
        let program = program
            .soft("IMPLICIT_COUNTERS", converts)
            .soft("QUERY_BLOCK_US", 0);
        assert_same_answers(&program);
    });
}

#[track_caller]
fn assert_same_answers(program: &Program) {
    let answers = |outcome: &Outcome| {
        let lines = outcome
            .stdout
            .lines()
            .filter_map(|it| it.split_once("answer: "));
        lines
            .map(|(_, answer)| answer.to_owned())
            .collect::<Vec<_>>()
    };
    let (bare, measured) = (answers(&program.bare()), program.verify());
    assert!(!bare.is_empty());
    assert_eq!(answers(&measured.outcome), bare);
}

#[test]
fn a_query_finds_the_last_signal_after_a_long_burst() {
    let program = program!(|| {
        let gpu = Gpu::open();
        let (list, event, gate) = (
            gpu.immediate(IN_ORDER),
            gpu.event(Timestamp),
            gpu.event(Plain),
        );
        let (short, long) = (gpu.kernel("short"), gpu.kernel("long").lasting(MS));
        (0..1100).for_each(|_| list.launch(short, event.after([gate])));
        list.launch(long, event);
        gate.signal();
        list.wait();
        assert_measures_the_last_work(event.timestamps());
    });
    for converts in [0, 1] {
        program.clone().soft("IMPLICIT_COUNTERS", converts).verify();
    }
}

#[test]
fn a_query_on_the_same_list_measures_the_programs_kernel() {
    let lists = lists_with(&TIMED)
        .into_iter()
        .filter(|(_, style, _)| !style.copy_only);
    verify_each(cases(lists, |(route, style, kind)| {
        let gpu = Gpu::open();
        let (event, result) = (gpu.event(kind), gpu.host_memory(32));
        Stream::open(gpu, route, style).run(|list| {
            Work::for_style(gpu, style).append(list, event);
            list.query_timestamps(event, result, after([event]));
        });
        assert_measures_the_last_work(result.read());
    }));
}

#[test]
fn a_query_on_another_list_measures_the_programs_work() {
    let both = pairs(
        lists_with(&[Timestamp, ZexTimestamp]),
        [Route::Immediate, Route::Executed],
    );
    // A regular list would wait for ever for a converted event with timestamps.
    let both = both.filter(|&((route, style, kind), querying)| {
        let is_converted = route == Route::Immediate && style.in_order && kind == Timestamp;
        !is_converted || querying == Route::Immediate
    });
    verify_each(cases(both, |((route, style, kind), querying)| {
        let gpu = Gpu::open();
        let (event, result) = (gpu.event(kind), gpu.host_memory(32));
        let stream = Stream::open(gpu, route, style);
        stream.submit(|list| Work::for_style(gpu, style).append(list, event));
        Stream::open(gpu, querying, IN_ORDER)
            .run(|list| list.query_timestamps(event, result, after([event])));
        assert_measures_the_last_work(result.read());
        stream.wait();
    }));
}

#[test]
fn a_query_that_was_recorded_beforehand_measures_the_programs_work() {
    verify_each(cases(lists_with(&[Timestamp]), |(route, style, kind)| {
        let gpu = Gpu::open();
        let (event, result) = (gpu.event(kind), gpu.host_memory(32));
        let query = gpu.regular(IN_ORDER);
        query.query_timestamps(event, result, after([event]));
        query.close();
        Stream::open(gpu, route, style).run(|list| Work::for_style(gpu, style).append(list, event));
        gpu.queue(IN_ORDER).run(query);
        assert_measures_the_last_work(result.read());
    }));
}

#[test]
fn a_recorded_query_measures_whichever_list_has_signalled_last() {
    let firsts = pairs(
        [Route::Immediate, Route::Executed],
        [IN_ORDER, OUT_OF_ORDER],
    );
    verify_each(cases(
        pairs(firsts, Style::ALL),
        |((route, first), second)| {
            let gpu = Gpu::open();
            let (event, result) = (gpu.event(Timestamp), gpu.host_memory(32));
            let (stream, kernel) = (Stream::open(gpu, route, first), gpu.kernel("first"));
            // This keeps the event from being converted, which would lose the first times.
            gpu.regular(IN_ORDER).wait_for([event]);
            stream.run(|list| list.launch(kernel.lasting(MS), event));
            let (other, query) = (gpu.regular(second), gpu.regular(IN_ORDER));
            other.signal_event(event);
            Work::for_style(gpu, second).append(other, event);
            query.query_timestamps(event, result, ());
            let check = || {
                gpu.queue(IN_ORDER).run(query.close());
                assert_measures_the_last_work(result.read());
            };

            check();
            gpu.queue(second).run(other.close());
            check();
            stream.run(|list| list.launch(kernel.lasting(MS / 2), event));
            check();
        },
    ));
}

#[test]
fn a_query_is_not_disturbed_by_a_later_run_that_waits_for_it() {
    verify_each(cases([Route::Immediate, Route::Executed], |querying| {
        let gpu = Gpu::open();
        let (event, result) = (gpu.event(Timestamp), gpu.host_memory(32));
        let (gate, queried) = (gpu.event(Plain), gpu.event(Plain));
        let (list, queue) = (gpu.regular(IN_ORDER), gpu.queue(IN_ORDER));
        list.launch(gpu.kernel("work").lasting(MS), event.after([queried]));
        queried.signal();
        queue.run(list.close());
        queried.reset();

        let stream = Stream::open(gpu, querying, OUT_OF_ORDER);
        stream.submit(|list| list.query_timestamps(event, result, after([gate])));
        queue.execute(&[list], None);
        sleep(MS);
        gate.signal();
        stream.wait();
        assert_measures_the_last_work(result.read());
        queried.signal();
        queue.wait();
    }));
}

#[test]
fn a_query_through_another_handle_of_an_ipc_event_measures_the_programs_work() {
    let programs = cases(lists_with(&[IpcTimestamp]), |(route, style, kind)| {
        let gpu = Gpu::open();
        let own = gpu.event(kind);
        let (opened, stream) = (own.through_ipc(gpu), Stream::open(gpu, route, style));
        for (signalled, queried) in [(own, opened), (opened, own)] {
            stream.run(|list| Work::for_style(gpu, style).append(list, signalled));
            assert_measures_the_last_work(queried.timestamps());
            queried.reset();
        }
    });
    check_each(programs, |(_, style, _), program| match style.copy_only {
        true => program.measure().assert_spans_enclose_the_truth(),
        false => drop(program.verify()),
    });
}

#[test]
fn a_mapped_pool_keeps_its_flags_and_its_rubbish_does_not_reach_the_trace() {
    verify_each(cases([IN_ORDER, OUT_OF_ORDER], |style| {
        let gpu = Gpu::open();
        let (list, event) = (gpu.immediate(style), gpu.event(Mapped));
        list.launch(gpu.kernel("work").lasting(MS), event);
        event.wait();

        let mut on_device = Default::default();
        let mut on_host = ze_synchronized_timestamp_result_ext_t::default();
        let mut results = ze_event_query_kernel_timestamps_results_ext_properties_t {
            stype: ZE_STRUCTURE_TYPE_EVENT_QUERY_KERNEL_TIMESTAMPS_RESULTS_EXT_PROPERTIES,
            pNext: null_mut(),
            pKernelTimestampsBuffer: &mut on_device,
            pSynchronizedTimestampsBuffer: &mut on_host,
        };
        ze!(EventQueryKernelTimestampsExt(
            event.handle,
            gpu.device,
            &mut 1,
            &mut results
        ));
        assert_measures_the_last_work(on_device);
        assert_ne!(on_host.global.kernelEnd, 0, "it was not written");

        let flags = |event: Event| -> u32 { ze_get!(EventPoolGetFlags(event.pool)) };
        let plain = ZE_EVENT_POOL_FLAG_HOST_VISIBLE;
        assert_eq!(
            flags(event),
            plain | ZE_EVENT_POOL_FLAG_KERNEL_MAPPED_TIMESTAMP
        );
        assert_eq!(flags(gpu.event(Plain)), plain);
    }));
}

#[test]
fn polls_of_an_event_without_timestamps_never_block() {
    let programs = cases(
        lists_with(&[Plain, CounterPool, Zex]),
        |(route, style, kind)| {
            let gpu = Gpu::open();
            let (gate, event) = (gpu.event(Plain), gpu.event(kind));
            let stream = Stream::open(gpu, route, style);
            stream.submit(|list| Work::for_style(gpu, style).append(list, event.after([gate])));
            assert!((0..10).all(|_| !event.is_signalled()));
            gate.signal();
            stream.wait();
            assert!(event.is_signalled());
        },
    );
    check_each(programs, |_, program| {
        let measured = program.soft("QUERY_BLOCK_US", 1000).verify();
        assert_eq!(measured.outcome.counts.of("blocked:zeEventQueryStatus"), 0);
    });
}

#[test]
fn timestamp_writes_around_kernels_stay_intact_over_many_runs() {
    const RUNS: usize = 1000;
    let program = program!(|| {
        let gpu = Gpu::open();
        let (list, queue) = (gpu.regular(IN_ORDER), gpu.queue(IN_ORDER));
        let (before, after) = (gpu.host_memory(8), gpu.host_memory(8));
        list.write_timestamp(before, ());
        list.launch(gpu.kernel("first").lasting(8000), ());
        list.launch(gpu.kernel("second").lasting(8000), ());
        list.write_timestamp(after, ());
        list.close();

        let mut last = 0;
        for _ in 0..RUNS {
            queue.run(list);
            let (began, ended) = (before.read::<u64>(), after.read::<u64>());
            assert!(
                last < began && began + 200 <= ended,
                "{last}, {began}, {ended}"
            );
            last = ended;
        }
    });
    let trace = program.soft("START_TICKS", 1).verify().trace;
    assert_eq!(trace.kernels().count(), 2 * RUNS);
}
