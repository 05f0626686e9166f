//! A timing is lost before a program is changed or a wrong time recorded. These tests also run on
//! the soft device.

use zescore_tests::log::{Kind, LoggedCommand};
use zescore_tests::ze::EventKind::*;
use zescore_tests::ze::*;
use zescore_tests::{Driver, MS, Program, cases, check_each, on_each, program, ze};

use crate::support::{duration, on_two_engines};

#[track_caller]
fn verify_but_for_losses(drivers: &[Driver], program: Program, runs: usize) {
    let programs = on_each(drivers.iter().copied(), [((), program)]);
    check_each(programs, |_, program| {
        program.bare();
        (0..runs).for_each(|_| program.measure().assert_agrees_but_for_losses());
    });
}

#[test]
fn the_host_reads_the_first_of_two_signals_of_one_list() {
    let program = program!(|| {
        let gpu = Gpu::open();
        let (timed, halfway, go_on) = (gpu.event(Timestamp), gpu.event(Plain), gpu.event(Plain));
        let (list, queue) = (gpu.regular(OUT_OF_ORDER), gpu.queue(OUT_OF_ORDER));
        list.launch(gpu.kernel("short").lasting(2 * MS), timed);
        list.barrier(halfway);
        list.launch(gpu.kernel("long").lasting(30 * MS), timed.after([go_on]));
        list.close();
        let assert_times_of = |name| {
            let (read, log) = (duration(timed), LoggedCommand::so_far());
            let truth = log.iter().rfind(|entry| entry.name == name).unwrap();
            assert!(
                read.abs_diff(truth.duration()) <= 200,
                "{read} ns for {truth:?}"
            );
        };
        for _ in 0..2 {
            [halfway, go_on].into_iter().for_each(Event::reset);
            queue.execute(&[list], None);
            halfway.wait();
            assert_times_of("short");
            go_on.signal();
            queue.wait();
            assert_times_of("long");
        }
    });
    verify_but_for_losses(&Driver::ALL, program, 1);
}

/// The second signal is submitted first, but waits for the kernel's list. A race decides what a
/// careless tool reads, so this runs three times.
#[test]
fn another_queue_signals_a_kernels_event_again() {
    let program = program!(|| {
        let gpu = Gpu::open();
        let [event, list_done] = [(); 2].map(|()| gpu.event(Plain));
        let list = gpu.regular(OUT_OF_ORDER);
        list.launch(gpu.kernel("step").lasting(10 * MS), event);
        list.barrier(list_done);
        let other = gpu.immediate_on_engine(OUT_OF_ORDER, 1);
        other.wait_for([list_done]);
        other.signal_event(event);
        let queue = gpu.queue(OUT_OF_ORDER);
        queue.execute(&[list.close()], None);
        other.wait();
        queue.wait();
    });
    verify_but_for_losses(&Driver::ALL, on_two_engines(program), 3);
}

/// Intel's drivers clone no lists.
#[test]
fn a_list_and_its_clone_run_side_by_side() {
    let program = program!(|| {
        let gpu = Gpu::open();
        let list = gpu.cloneable(OUT_OF_ORDER);
        list.launch(gpu.kernel("long").lasting(2_000 * MS), ());
        let lists = [list.close(), list.duplicate()];
        let queues = [0, 1].map(|index| gpu.queue_on_engine(OUT_OF_ORDER, index));
        for (queue, list) in queues.into_iter().zip(lists) {
            queue.execute(&[list], None);
        }
        queues.into_iter().for_each(Queue::wait);

        let mut log = LoggedCommand::so_far();
        log.retain(|entry| entry.kind == Kind::Kernel);
        let overlap = log[0]
            .end
            .saturating_sub(log[1].start)
            .min(log[1].end.saturating_sub(log[0].start));
        assert!(overlap > 1_000 * MS, "one run was held back: {log:?}");
    });
    verify_but_for_losses(&[Driver::Soft], program, 1);
}

/// A query for counters would keep the second kernel behind the first. The card has no counters.
#[test]
fn counters_let_a_later_kernel_release_an_earlier_one() {
    let program = program!(|| {
        let gpu = Gpu::open();
        gpu.synchronous(IN_ORDER).launch(gpu.kernel("ordinary"), ());
        let (list, event) = (gpu.regular(OUT_OF_ORDER), gpu.event(Plain));
        list.launch(gpu.kernel("waiting").lasting(5 * MS), after([event]));
        list.launch(gpu.kernel("releasing").lasting(5 * MS), event);
        gpu.queue(OUT_OF_ORDER).run(list.close());
    });
    let trace = program.env("ZESCORE_COUNTERS", "memory").verify().trace;
    assert_eq!(trace.kernels().count(), 3);
    assert!(
        !trace.only("ordinary").values.is_empty(),
        "it has no counters"
    );
}

/// Intel's PTI does this: it passes an event of its own, and signals the one it was given afterwards.
#[test]
fn another_tracer_replaces_the_signal_event() {
    use std::cell::Cell;
    use std::ffi::c_void;

    use zescore_tests::ze::sys::*;

    type Launch<'a> = ze_command_list_append_launch_kernel_params_t<'a>;
    thread_local!(static SPARE: Cell<ze_event_handle_t> = Cell::default());
    extern "C" fn swap(launch: &mut Launch) {
        *launch.phSignalEvent = SPARE.replace(*launch.phSignalEvent);
    }
    extern "C" fn pass_on(launch: &mut Launch) {
        let (list, its, given) = (
            *launch.phCommandList,
            &mut *launch.phSignalEvent,
            SPARE.get(),
        );
        if !given.is_null() {
            ze!(CommandListAppendBarrier(list, given, 1, its));
        }
    }
    let programs = cases([IN_ORDER, OUT_OF_ORDER], |style| {
        let gpu = Gpu::open();
        let list = gpu.immediate(style);
        list.launch(gpu.kernel("alone").lasting(MS), ());
        trace(
            "CommandListAppendLaunchKernel",
            [swap as *const c_void, pass_on as _],
        );
        for event in [None, Some(gpu.event(Plain))] {
            SPARE.set(gpu.event(Timestamp).handle);
            list.launch(gpu.kernel("contested").lasting(MS), event);
        }
        list.wait();
    });
    check_each(on_each(Driver::ALL, programs), |_, program| {
        let measured = program.measure();
        measured.assert_agrees_but_for_losses();
        measured.trace.only("alone");
        let losses = measured.report.losses.iter();
        let losses: Vec<_> = losses.map(|it| (&*it.reason, it.count)).collect();
        assert_eq!(losses, [("another tool replaced its signal event", 2)]);
    });
}
