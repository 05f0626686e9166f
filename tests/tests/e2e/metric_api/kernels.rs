//! A query for each kernel.

use zescore_tests::log::Kind;
use zescore_tests::ze::EventKind::*;
use zescore_tests::ze::*;
use zescore_tests::{MS, Measured, cases, check_each, need, program};

use super::{THREADS, assert_no_complaint, assert_one_complaint, counted, rightly_counted, value};
use crate::graphs::next_command_id;
use crate::support::{Player, Route, Stream, pairs};
use crate::sycl::{self, Adapter};

const COMPUTING: [Style; 2] = [IN_ORDER, OUT_OF_ORDER];

#[track_caller]
fn assert_all_counted(measured: &Measured, launches: usize) {
    measured.assert_agrees();
    assert_no_complaint(measured);
    assert_eq!(rightly_counted(measured), launches);
}

#[test]
fn each_of_10_000_launches_has_its_own_values_from_a_small_pool() {
    let programs = cases(COMPUTING, |style| {
        let gpu = Gpu::open();
        let list = gpu.immediate(style);
        let kernels = ["first", "second", "third"].map(|name| gpu.kernel(name).lasting(100));
        for launch in 1..=10_000 {
            list.launch_groups(kernels[launch as usize % 3], [launch, 1, 1], ());
            if launch % 50 == 0 {
                list.wait();
            }
        }
        list.destroy();
        gpu.close();
    });
    check_each(programs, |_, program| {
        let measured = counted(program).measure();
        assert_all_counted(&measured, 10_000);
        let calls = |name| measured.outcome.counts.of(name);
        // A queue collects after 256 submissions, and up to 50 may be unfinished then.
        assert!((1..=256 + 50).contains(&calls("zetMetricQueryCreate")));
        assert_eq!(
            calls("zetMetricQueryPoolCreate"),
            calls("zetMetricQueryPoolDestroy")
        );
    });
}

/// A run that took its neighbour's report would have the wrong busy time, as the kernels' lengths
/// vary from run to run by more than the tolerance.
#[test]
fn replays_keep_their_values() {
    let programs = cases(pairs(Route::REPLAYING, COMPUTING), |(route, style)| {
        let gpu = Gpu::open();
        let (list, player) = (gpu.regular(style), Player::open(gpu, route, style));
        let kernel = gpu.kernel("work").lasting(100_000);
        (1..=5).for_each(|groups| list.launch_groups(kernel, [groups, 2, 1], ()));
        list.close();
        (0..40).for_each(|_| player.run(list));
    });
    check_each(programs, |_, program| {
        assert_all_counted(&counted(program).measure(), 200);
    });
}

#[test]
fn a_graph_that_is_replayed_back_to_back_is_not_held_up_for_its_values() {
    let program = program!(|| {
        let gpu = Gpu::open();
        let (list, gate) = (gpu.immediate(IN_ORDER), gpu.event(Plain));
        let graph = list.capture(|| list.launch(gpu.kernel("work"), ()));
        list.wait_for([gate]);
        (0..3).for_each(|_| list.append_graph(graph, ()));
        gate.signal();
        list.wait();
    });
    let measured = counted(program).measure();
    measured.assert_agrees();
    assert_one_complaint(&measured, &["3 kernel launches have no", "ran again"]);
}

#[test]
fn clones_and_graphs_keep_their_values() {
    let programs = cases(["clone", "graph"], |way| {
        let gpu = Gpu::open();
        let (kernel, lists) = (
            gpu.kernel("work"),
            [(); 2].map(|()| gpu.immediate(IN_ORDER)),
        );
        let record = |list: List| (1..=3).for_each(|n| list.launch_groups(kernel, [n, 1, 1], ()));
        if way == "clone" {
            let list = gpu.cloneable(IN_ORDER);
            record(list);
            let twins = [list, list.close().duplicate()];
            for run in 0..10 {
                lists[run % 2].append_lists(&[twins[run % 2]], ());
                lists[run % 2].wait();
            }
        } else {
            let graph = lists[0].capture(|| record(lists[0]));
            for _ in 0..10 {
                lists[0].append_graph(graph, ());
                lists[0].wait();
            }
        }
    });
    check_each(programs, |_, program| {
        assert_all_counted(&counted(program).measure(), 30);
    });
}

#[test]
fn the_programs_events_work_and_its_waits_are_not_measured() {
    let programs = cases(pairs(Route::ALL, COMPUTING), |(route, style)| {
        let gpu = Gpu::open();
        let (stream, kernel) = (Stream::open(gpu, route, style), gpu.kernel("work"));
        let (other, slow) = (gpu.immediate(IN_ORDER), gpu.kernel("slow").lasting(5 * MS));
        for kind in [Plain, Timestamp, Mapped, IpcTimestamp, CounterTimestamp] {
            if style.in_order || !kind.is_counter_based() {
                let (ready, done) = (gpu.event(Plain), gpu.event(kind));
                other.launch_groups(slow, [1000, 1, 1], ready);
                stream.submit(|list| list.launch_groups(kernel, [7, 1, 1], done.after([ready])));
                done.wait();
                if kind.has_timestamps() {
                    let times = done.timestamps().global;
                    assert!(times.kernelEnd.wrapping_sub(times.kernelStart) as u32 >= 120);
                }
                stream.wait();
            }
        }
    });
    check_each(programs, |(_, style), program| {
        assert_all_counted(
            &counted(program).measure(),
            if style.in_order { 10 } else { 8 },
        );
    });
}

#[test]
fn a_backlog_grows_the_pool_and_no_call_waits_for_it() {
    let program = program!(|| {
        let gpu = Gpu::open();
        let (list, kernel, gate) = (
            gpu.immediate(IN_ORDER),
            gpu.kernel("work"),
            gpu.event(Plain),
        );
        list.wait_for([gate]);
        (1..=500).for_each(|groups| list.launch_groups(kernel, [groups, 1, 1], ()));
        gate.signal();
        list.wait();
    });
    assert_all_counted(&counted(program).measure(), 500);
}

#[test]
fn a_card_adds_up_its_tiles_and_copy_engines_are_left_alone() {
    let program = program!(|| {
        let gpu = Gpu::open();
        let (list, (kernel, _)) = (gpu.immediate(IN_ORDER), gpu.counter());
        list.launch_groups(kernel, [7, 1, 1], ());
        list.wait();
        let copier = gpu.immediate(COPY_IN_ORDER);
        copier.fill(gpu.device_memory(4096), 1, ());
        copier.wait();
    });
    let program = program.env("ZE_FLAT_DEVICE_HIERARCHY", "COMPOSITE");
    let measured = counted(program).soft("TILES", 2).measure();
    assert_all_counted(&measured, 1);
    let kernel = measured.trace.only("add_one");
    assert_eq!(value(kernel, "GPU_MEMORY_BYTE_WRITE"), Some(4.0));
    let log = measured.outcome.log.iter();
    let queries: Vec<_> = log.filter(|entry| entry.kind == Kind::Metric).collect();
    assert!(matches!(queries[..], [begin, end] if begin.queue == 0 && end.queue == 0));
}

#[test]
fn a_launch_that_cannot_have_a_query_keeps_its_times() {
    let programs = cases(["mutable command", "was waiting"], |case| {
        let gpu = Gpu::open();
        let kernel = gpu.kernel("work");
        if case == "mutable command" {
            let list = gpu.mutable(IN_ORDER);
            next_command_id(list, sys::ZE_MUTABLE_COMMAND_EXP_FLAG_GROUP_COUNT, &[]);
            (1..=2).for_each(|groups| list.launch_groups(kernel, [groups, 1, 1], ()));
            list.close();
            let queue = gpu.queue(IN_ORDER);
            (0..2).for_each(|_| queue.run(list));
        } else {
            let (list, [gate, done]) = (
                gpu.immediate(OUT_OF_ORDER),
                [Plain; 2].map(|k| gpu.event(k)),
            );
            list.launch(kernel, after([gate]));
            list.launch(kernel, done);
            done.wait();
            gate.signal();
            (1..=2).for_each(|groups| list.launch_groups(kernel, [groups, 1, 1], ()));
            list.wait();
        }
    });
    check_each(programs, |case, program| {
        let measured = counted(program).measure();
        measured.assert_agrees();
        assert_eq!(rightly_counted(&measured), 2);
        assert_one_complaint(&measured, &["2 kernel launches have no", case]);
    });
}

#[test]
fn kernels_that_are_in_each_others_values_are_pointed_out() {
    let program = program!(|| {
        let gpu = Gpu::open();
        let lists = [(); 2].map(|()| gpu.immediate(IN_ORDER));
        let kernel = gpu.kernel("work").lasting(40 * MS);
        for list in lists.repeat(8) {
            list.launch(kernel, ());
        }
        lists.into_iter().for_each(List::wait);
    });
    assert_one_complaint(&counted(program).measure(), &["at the same time"]);
}

#[test]
fn a_context_may_go_right_after_its_last_event() {
    let program = program!(|| {
        for groups in 1..=20 {
            let gpu = Gpu::open();
            let (list, done) = (gpu.immediate(OUT_OF_ORDER), gpu.event(Plain));
            list.launch_groups(gpu.kernel("work"), [groups, 1, 1], done);
            done.wait();
            list.destroy();
            gpu.close();
        }
    });
    assert_all_counted(&counted(program).measure(), 20);
}

#[test]
fn every_kernel_of_a_sycl_program_has_values() {
    for adapter in [Adapter::V2, Adapter::V1Regular] {
        let measured = counted(need!(sycl::suite(adapter, &["graph"]))).measure();
        measured.assert_agrees();
        let threads: Vec<_> = measured
            .trace
            .kernels()
            .map(|k| value(k, THREADS))
            .collect();
        assert!(
            !threads.is_empty() && threads.iter().all(|&n| n > Some(0.0)),
            "{threads:?}"
        );
    }
}
