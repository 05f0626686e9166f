//! Device time is mapped to host time, however the device's clock behaves.
//!
//! With 22 valid bits the counter wraps every 336 ms, so a millisecond here is a second on a Max.

use std::process::Command;
use std::time::SystemTime;

use zescore_tests::report::Report;
use zescore_tests::ze::EventKind::Plain;
use zescore_tests::ze::*;
use zescore_tests::{
    Launch, MS, Measured, Program, US, cases, check_each, need, program, quiet_output, ze, ze_get,
};

use crate::support::{Route, Stream, assert_kernels_end_before_their_waits, pairs, sleep};

const TICK: u64 = 80;
const SHORT_BITS: u32 = 22;
const SHORT_PERIOD: u64 = TICK << SHORT_BITS;

fn wrapping_quickly(program: Program) -> Program {
    program
        .soft("KERNEL_BITS", SHORT_BITS)
        .soft("GLOBAL_BITS", SHORT_BITS + 4)
}

/// Launches short kernels and waits for each, with longer and longer pauses for 0.4 s.
fn launch_now_and_then() {
    let gpu = Gpu::open();
    let (list, kernel) = (gpu.immediate(IN_ORDER), gpu.kernel("work"));
    for round in 0..28 {
        list.launch(kernel, ());
        list.wait();
        sleep(round * MS);
    }
}

fn device_ticks(gpu: Gpu) -> u64 {
    ze_get!(DeviceGetGlobalTimestamps(gpu.device, &mut 0))
}

/// Every start and end is within a microsecond. These programs are too slow to run bare as well.
#[track_caller]
fn assert_exact(program: Program) -> Measured {
    let measured = program.measure();
    measured.assert_agrees();
    measured
}

#[test]
fn the_drivers_host_clock_may_have_another_origin() {
    let program = program!(launch_now_and_then);
    for offset in [3_600_000_000_000_i64, -5_000_000] {
        let measured = assert_exact(program.clone().soft("HOST_OFFSET_NS", offset));
        assert_kernels_end_before_their_waits(&measured);
    }
}

#[test]
fn drift_of_either_sign_is_followed() {
    let programs = cases([100, -100, 5000, -5000], |_| launch_now_and_then());
    check_each(programs, |ppm, program| {
        assert_kernels_end_before_their_waits(&assert_exact(program.soft("DRIFT_PPM", ppm)));
    });
}

#[test]
fn slow_and_stalled_clock_queries_do_not_shift_the_timeline() {
    let program = program!(launch_now_and_then).soft("DRIFT_PPM", 100);
    let program = program
        .soft("CLOCK_QUERY_US", 100)
        .soft("CLOCK_STALL_US", 5000);
    for every in [2, 5] {
        assert_exact(program.clone().soft("CLOCK_STALL_EVERY", every));
    }
}

#[test]
fn the_timeline_follows_the_global_clock_and_not_the_contexts() {
    let program = program!(launch_now_and_then).soft("CONTEXT_OFFSET_TICKS", 123_456_789);
    assert_exact(program.soft("CONTEXT_PAUSE_PERCENT", 40));
}

#[test]
fn a_tick_that_is_no_whole_number_of_nanoseconds_does_not_shorten_a_kernel() {
    let program = program!(|| {
        let gpu = Gpu::open();
        gpu.synchronous(IN_ORDER)
            .launch(gpu.kernel("long").lasting(500 * MS), ());
    });
    let measured = assert_exact(program.soft("FREQUENCY", 19_200_000));
    assert!(measured.trace.only("long").duration() >= 500 * MS - US);
}

#[test]
fn kernels_pass_two_to_the_32_with_32_and_with_64_valid_bits() {
    const WRAP: u64 = 1 << 32;
    let programs = cases(pairs([32, 64], [100, -100]), |_| {
        let gpu = Gpu::open();
        let (list, kernel) = (gpu.immediate(IN_ORDER), gpu.kernel("work").lasting(MS));
        let mut passed = false;
        while !passed {
            passed = device_ticks(gpu) > WRAP;
            (0..10).for_each(|_| list.launch(kernel, ()));
            list.wait();
        }
    });
    check_each(programs, |(bits, ppm), program| {
        let program = program.soft("KERNEL_BITS", bits).soft("DRIFT_PPM", ppm);
        assert_exact(program.soft("START_TICKS", WRAP - 150 * MS / TICK));
    });
}

/// A tick lasts as long as a kernel here, so each value around the wrap is a start and an end.
#[test]
fn a_time_that_equals_a_constant_of_the_drivers_is_kept() {
    const WRAP: u64 = 1 << 32;
    let programs = cases([false, true], |is_reset_on_device| {
        let gpu = Gpu::open();
        let (list, kernel) = (gpu.immediate(OUT_OF_ORDER), gpu.kernel("work").lasting(MS));
        let event = gpu.event(EventKind::Timestamp);
        let mut passed = false;
        while !passed {
            passed = device_ticks(gpu) > WRAP + 20;
            list.launch(kernel, event);
            if is_reset_on_device {
                list.barrier(());
                list.reset_event(event);
            }
            list.wait();
            event.reset();
        }
    });
    check_each(programs, |_, program| {
        let program = program.soft("FREQUENCY", 1000);
        let outcome = program
            .soft("START_TICKS", WRAP - 300)
            .run(Launch::Launcher);
        let report = Report::read(&outcome.directory());
        assert!(report.operations.recorded > 0);
        assert_eq!(report.operations.lost, 0, "{:?}", report.losses);
    });
}

#[test]
fn a_gap_across_the_wrap_is_right_to_a_tick() {
    const WRAPS: usize = 7;
    let program = program!(|| {
        let gpu = Gpu::open();
        let (list, kernel) = (gpu.immediate(IN_ORDER), gpu.kernel("work"));
        let until_wrap = || SHORT_PERIOD - device_ticks(gpu) * TICK % SHORT_PERIOD;
        for _ in 0..WRAPS {
            sleep(until_wrap().saturating_sub(5 * MS));
            list.launch(kernel, ());
            list.wait();
            sleep(until_wrap());
            list.launch(kernel, ());
            list.wait();
        }
    });
    let measured = assert_exact(wrapping_quickly(program).soft("START_TICKS", 1));
    let (traced, log) = (measured.trace.named("work"), &measured.outcome.log);
    let error = |at: usize| {
        (traced[at + 1].start - traced[at].end).abs_diff(log[at + 1].start - log[at].end)
    };
    let mut errors: Vec<_> = (0..WRAPS).map(|wrap| error(2 * wrap)).collect();
    errors.sort_unstable();
    // The timestamps and the clock's samples are both rounded to ticks, so one gap can be two off.
    assert!(errors[WRAPS / 2] <= TICK, "{errors:?} ns");
}

#[test]
fn a_kernel_and_an_idle_time_may_be_longer_than_a_period() {
    let programs = cases([(IN_ORDER, 100), (OUT_OF_ORDER, -100)], |(style, _)| {
        let gpu = Gpu::open();
        let (list, short) = (gpu.immediate(style), gpu.kernel("short"));
        list.launch(gpu.kernel("long").lasting(400 * MS), ());
        list.wait();
        for idle in [400 * MS, 4 * SHORT_PERIOD] {
            sleep(idle);
            list.launch(short, ());
            list.wait();
        }
    });
    check_each(programs, |(_, ppm), program| {
        // The counter cannot tell a kernel that started late from one that waited for a period. A
        // busy machine starts the soft device's thread late, so such a run does not count.
        let has_started_promptly = |measured: &Measured| {
            let launch = measured.trace.named("zeCommandListAppendLaunchKernel")[0];
            measured.outcome.log[0].start - launch.start < SHORT_PERIOD / 32
        };
        let program = wrapping_quickly(program).soft("DRIFT_PPM", ppm);
        let measured = (0..20)
            .map(|_| program.measure())
            .find(has_started_promptly);
        measured
            .expect("no kernel has started promptly")
            .assert_agrees();
    });
}

#[test]
fn a_backlog_may_be_several_periods_long() {
    let programs = cases(
        [(Route::Immediate, 100), (Route::Executed, -100)],
        |(route, _)| {
            let gpu = Gpu::open();
            let kernel = gpu.kernel("work").lasting(SHORT_PERIOD / 25);
            Stream::open(gpu, route, IN_ORDER)
                .run(|list| (0..100).for_each(|_| list.launch(kernel, ())));
        },
    );
    check_each(programs, |(_, ppm), program| {
        assert_exact(wrapping_quickly(program).soft("DRIFT_PPM", ppm));
    });
}

#[test]
fn work_may_wait_several_periods_for_an_event() {
    let program = program!(|| {
        let gpu = Gpu::open();
        let (gate, kernel) = (gpu.event(Plain), gpu.kernel("work"));
        for style in [IN_ORDER, OUT_OF_ORDER] {
            let [waits_itself, held] = [gpu.immediate(style), gpu.immediate(style)];
            waits_itself.launch(kernel, after([gate]));
            held.wait_for([gate]);
            (0..2).for_each(|_| held.launch(kernel, ()));
        }
        sleep(SHORT_PERIOD * 5 / 2);
        gate.signal();
        ze!(DeviceSynchronize(gpu.device));
    });
    assert_exact(wrapping_quickly(program));
}

#[test]
fn a_kernel_of_several_periods_may_wait_for_another_queue_and_be_waited_for() {
    let routes = [Route::Immediate, Route::Executed];
    let programs = cases(pairs(routes, [IN_ORDER, OUT_OF_ORDER]), |(route, style)| {
        let gpu = Gpu::open();
        let events = [Plain; 4].map(|kind| gpu.event(kind));
        let lengths = [SHORT_PERIOD * 2 / 3, SHORT_PERIOD * 5 / 2, US];
        let [first, second, third] = [style; 3].map(|style| Stream::open(gpu, route, style));
        for (index, stream) in [&first, &second, &third].into_iter().enumerate() {
            let kernel = gpu.kernel("work").lasting(lengths[index]);
            stream.submit(|list| list.launch(kernel, events[index + 1].after([events[index]])));
        }
        events[0].signal();
        ze!(DeviceSynchronize(gpu.device));
    });
    check_each(programs, |_, program| {
        assert_exact(wrapping_quickly(program));
    });
}

#[test]
fn the_time_stamp_counter_gives_the_same_timeline() {
    let program = need!(Program::built("heat")).env("SCOREP_TIMER", "tsc");
    let mut measured = program.soft("DRIFT_PPM", 100).measure();

    // The two clocks have different origins, which the first operation ties together.
    let rate = u128::from(measured.trace.clock.ticks_per_second);
    let nanoseconds = |ticks| (u128::from(ticks) * 1_000_000_000 / rate) as u64;
    let origin = nanoseconds(measured.trace.operations().next().unwrap().start);
    let truth = measured.outcome.log[0].start;
    for visit in &mut measured.trace.visits {
        visit.start = nanoseconds(visit.start) + truth - origin;
        visit.end = nanoseconds(visit.end) + truth - origin;
    }
    measured.assert_agrees();
}

#[test]
fn the_trace_has_the_runs_own_offset_length_and_date() {
    let programs = cases(["clock_gettime", "tsc"], |_| launch_now_and_then());
    check_each(programs, |timer, program| {
        let now = || SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs();
        let program = program
            .env("SCOREP_TIMER", timer)
            .soft("START_TICKS", 1u64 << 35);
        let (before, measured, after) = (now(), program.measure(), now());

        // That each event is between the offset and the end has been checked by now.
        let clock = measured.trace.clock;
        let length = clock.length as f64 / clock.ticks_per_second as f64;
        assert!(
            length <= measured.outcome.elapsed.as_secs_f64(),
            "{clock:?}"
        );
        let date = quiet_output(Command::new("date").args(["+%s", "-d", &clock.date]));
        assert!(
            (before..=after).contains(&date.trim().parse().unwrap()),
            "{clock:?}"
        );
    });
}
