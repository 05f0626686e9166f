//! The streamer.

use std::process::Command;

use zescore_tests::trace::Sample;
use zescore_tests::ze::*;
use zescore_tests::{MS, Measured, US, cases, check_each, program};

use super::{THREADS, assert_no_complaint, sampled};
use crate::support::sleep;

/// What the soft device makes of the default interval.
const PERIOD: u64 = 655_360;

fn threads(measured: &Measured) -> f64 {
    let samples = measured.trace.samples.iter();
    samples.map(|sample| sample.value(THREADS)).sum()
}

fn launch_and_wait(gpu: Gpu, groups: u32) {
    let list = gpu.immediate(IN_ORDER);
    list.launch_groups(gpu.kernel("work"), [groups, 1, 1], ());
    list.wait();
    list.destroy();
}

/// With 24 bits the metric clock wraps every 0.67 s. With 32 it does so once, early in the run.
#[test]
fn busy_time_agrees_with_the_kernels_across_wraps() {
    const NEAR_WRAP: u64 = (1 << 31) - 3_000_000;
    let clocks = [
        ("1.17", 24, 0),
        ("1.17", 32, NEAR_WRAP),
        ("1.12", 32, NEAR_WRAP),
    ];
    let programs = cases(clocks, |(_, bits, _)| {
        let gpu = Gpu::open();
        let (list, kernel) = (gpu.immediate(IN_ORDER), gpu.kernel("work").lasting(20 * MS));
        for _ in 0..if bits == 24 { 40 } else { 10 } {
            sleep(15 * MS);
            list.launch(kernel, ());
            list.wait();
        }
    });
    check_each(programs, |(api, bits, start), program| {
        let program = program.soft("KERNEL_BITS", bits).soft("START_TICKS", start);
        let measured = sampled(program)
            .soft("API", api)
            .soft("DRIFT_PPM", 100)
            .measure();
        measured.assert_agrees();
        assert_no_complaint(&measured);
        let (samples, busy) = (&measured.trace.samples, |s: &Sample| {
            s.value("XVE_BUSY") / 100.0
        });
        assert!(
            samples.is_sorted_by(|a, b| a.end == b.start),
            "the samples have a hole"
        );

        let bursts = samples.chunk_by(|a, b| (busy(a) > 0.0) == (busy(b) > 0.0));
        let bursts: Vec<_> = bursts.filter(|burst| busy(&burst[0]) > 0.0).collect();
        assert_eq!(bursts.len(), measured.trace.kernels().count());
        for (kernel, burst) in measured.trace.kernels().zip(bursts) {
            let (start, end) = (burst[0].start, burst[burst.len() - 1].end);
            let edges = [kernel.start + 2 * US - start, end + 2 * US - kernel.end];
            assert!(
                edges.iter().all(|&edge| edge <= PERIOD + 4 * US),
                "{kernel:?}: {edges:?}"
            );
            let time: f64 = burst.iter().map(|s| busy(s) * s.value("GpuTime")).sum();
            assert!(
                (time as u64).abs_diff(kernel.duration()) < 2 * US,
                "{kernel:?}: {time}"
            );
        }
    });
}

#[test]
fn dropped_samples_are_counted() {
    let program = program!(|| {
        launch_and_wait(Gpu::open(), 1);
        sleep(200 * MS);
    });
    let measured = sampled(program).env("ZESCORE_SAMPLE_BUFFER", "4k");
    let measured = measured.env("ZESCORE_SAMPLE_INTERVAL", "100us").measure();
    let (samples, period) = (&measured.trace.samples, PERIOD / 8);
    assert!(
        samples
            .iter()
            .all(|s| (s.end - s.start).abs_diff(period) < 2 * US)
    );
    let due = (samples[samples.len() - 1].end - samples[0].start + period / 2) / period;
    let report = &measured.report.counter_samples[0];
    assert!(report.dropped > report.taken, "{report:?}");
    assert_eq!(report.taken + report.dropped, due);
}

#[test]
fn each_tile_of_a_card_is_sampled() {
    let program = program!(|| launch_and_wait(Gpu::open(), 7));
    let program = program.env("ZE_FLAT_DEVICE_HIERARCHY", "COMPOSITE");
    let measured = sampled(program).soft("TILES", 2).measure();
    assert_eq!(
        (measured.report.counter_samples.len(), threads(&measured)),
        (2, 7.0)
    );
}

#[test]
fn sampling_outlasts_a_context_and_a_fork() {
    let program = program!(|| {
        let (first, second) = (Gpu::open(), Gpu::open());
        launch_and_wait(first, 1);
        launch_and_wait(second, 10);
        // SAFETY: the child only exits.
        match unsafe { libc::fork() } {
            0 => std::process::exit(0),
            // SAFETY: the status may be null.
            child => unsafe { libc::waitpid(child, std::ptr::null_mut(), 0) },
        };
        first.close();
        launch_and_wait(second, 100);
        second.close();
        launch_and_wait(Gpu::open(), 1000);
    });
    let measured = sampled(program).measure();
    assert_no_complaint(&measured);
    assert_eq!(threads(&measured), 1111.0);
    let calls = ["zetMetricStreamerOpen", "zetMetricStreamerClose"];
    assert_eq!(calls.map(|name| measured.outcome.counts.of(name)), [3, 3]);
}

#[test]
fn one_process_samples_and_the_others_say_nothing() {
    let program = program!(|| {
        launch_and_wait(Gpu::open(), 1);
        if std::env::var_os("IS_CHILD").is_none() {
            let mut child = Command::new(std::env::current_exe().unwrap());
            child.args(std::env::args_os().skip(1)).env("IS_CHILD", "1");
            let children = [(); 2].map(|()| child.spawn().unwrap());
            assert!(
                children
                    .into_iter()
                    .all(|mut child| child.wait().unwrap().success())
            );
        }
    });
    let measured = sampled(program).soft("METRIC_LOCKS", ".").measure();
    measured.assert_agrees();
    assert_no_complaint(&measured);
    assert_eq!(measured.trace.kernels().count(), 3);
    assert_eq!(measured.outcome.counts.of("zetMetricStreamerOpen"), 1);
    assert!(measured.report.counter_samples[0].taken > 0);
}
