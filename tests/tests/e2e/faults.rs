//! A driver that fails, or gives impossible times.

use std::collections::HashSet;
use std::ptr::null_mut;

use zescore_tests::ze::EventKind::*;
use zescore_tests::ze::sys::*;
use zescore_tests::ze::*;
use zescore_tests::{Launch, MS, Measured, US, cases, check_each, program, ze_try};

use crate::support::{names, pairs, sleep};

fn five_fills() {
    let gpu = Gpu::open();
    let (list, memory) = (gpu.immediate(IN_ORDER), gpu.device_memory(1 << 20));
    for bytes in (1..=5).map(|n| n << 17) {
        list.fill(memory.part(0, bytes), 1, ());
        list.wait();
    }
}

fn try_launch(list: List, kernel: Kernel, signal: Option<Event>) -> ze_result_t {
    let (groups, signal) = (group_count([1, 1, 1]), Events::from(signal).parameters().0);
    ze_try!(CommandListAppendLaunchKernel(
        list.0,
        kernel.handle,
        &groups,
        signal,
        0,
        null_mut()
    ))
}

/// That nothing lies outside the run, or before its call, holds for every measurement.
#[track_caller]
fn assert_one_is_adjusted(measured: &Measured) {
    let operations = measured.report.operations;
    assert_eq!((operations.adjusted, operations.lost), (1, 0));
    let wrong = measured.errors_beyond(US);
    assert!(wrong.len() <= 1, "others have moved too: {wrong:?}");
}

#[test]
fn an_end_before_the_start_is_clamped_and_counted() {
    let measured = program!(five_fills).soft("REVERSE", 3).measure();
    assert_one_is_adjusted(&measured);
    assert!(measured.trace.named("memory fill")[2].duration() < US);
}

#[test]
fn a_start_before_the_call_or_before_the_trace_is_clamped_and_counted() {
    // Too early by a little more than a launch can take, and by more than the age of the process.
    let programs = cases(pairs([1, 3], [200 * MS, 60_000 * MS]), |_| five_fills());
    check_each(programs, |(operation, by), program| {
        let program = program.soft("EARLY", operation).soft("EARLY_US", by / US);
        assert_one_is_adjusted(&program.measure());
    });
}

#[test]
fn an_inverted_record_and_one_later_than_the_window_are_both_counted() {
    let program = program!(|| {
        let gpu = Gpu::open();
        let (list, short) = (gpu.immediate(OUT_OF_ORDER), gpu.kernel("short"));
        list.launch(gpu.kernel("late").lasting(1500 * MS), ());
        for _ in 0..10 {
            sleep(20 * MS);
            list.launch(short, ());
        }
        list.wait();
    });
    let measured = program.soft("REVERSE", 5).measure();
    assert_one_is_adjusted(&measured);
    assert_eq!(measured.report.operations.late, 1);
    assert!(measured.trace.only("late").duration() >= 1500 * MS - US);
}

#[test]
fn each_executed_command_has_one_link_to_its_call_and_a_failed_append_none() {
    let kinds = [None, Some(Plain), Some(Timestamp)];
    let programs = cases(pairs([IN_ORDER, OUT_OF_ORDER], kinds), |(style, kind)| {
        let gpu = Gpu::open();
        let (list, event) = (gpu.immediate(style), kind.map(|kind| gpu.event(kind)));
        list.launch(gpu.kernel("before"), ());
        let refused = try_launch(list, gpu.kernel("refused"), event);
        assert_eq!(refused, ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY);
        list.wait();
        assert!(!event.is_some_and(Event::is_signalled));
        list.fill(gpu.device_memory(64), 0, event);
        list.wait();
    });
    check_each(programs, |_, program| {
        let trace = program.soft("FAIL_APPEND", 2).verify().trace;
        assert_eq!(names(trace.operations()), ["before", "memory fill"]);
        let ids: HashSet<_> = trace.operations().map(|work| work.submission()).collect();
        let linked = trace
            .calls()
            .filter(|call| ids.contains(&call.submission()));
        let expected = [
            "zeCommandListAppendLaunchKernel",
            "zeCommandListAppendMemoryFill",
        ];
        assert_eq!(names(linked), expected);
    });
}

#[test]
fn a_lost_device_keeps_what_had_finished_and_names_the_loss() {
    let programs = cases([IN_ORDER, OUT_OF_ORDER], |style| {
        let gpu = Gpu::open();
        let (list, kernel, gate) = (gpu.immediate(style), gpu.kernel("work"), gpu.event(Plain));
        (0..10).for_each(|_| list.launch(kernel, ()));
        list.wait();
        (0..5).for_each(|_| list.launch(kernel, after([gate])));
        gate.signal();
        let lost = ZE_RESULT_ERROR_DEVICE_LOST;
        assert_eq!(ze_try!(CommandListHostSynchronize(list.0, FOREVER)), lost);
        assert_eq!(try_launch(list, kernel, None), lost);
    });
    check_each(programs, |_, program| {
        let program = program.soft("LOSE_AFTER", 10);
        program.bare();
        let outcome = program.run(Launch::Launcher);
        assert!(outcome.status.success(), "{}", outcome.stderr);
        let measured = outcome.results();
        measured.assert_has_all_that_ran(US);
        let losses = measured.report.losses.iter();
        let losses: Vec<_> = losses
            .map(|loss| (loss.reason.as_str(), loss.count))
            .collect();
        assert_eq!(losses, [("the device was lost", 5)]);
    });
}
