//! Counters' values come back with the kernel or the time that they were recorded for.

use std::io;
use std::sync::Arc;

use zescore_adapter::clock::{self, Bounds, DeviceClock, DeviceTicks, Timer, Timestamp};
use zescore_adapter::config::Config;
use zescore_adapter::counters::{self, Aggregation, CounterValue, Number};
use zescore_adapter::definitions::{ContextId, LocationId, Queue, Region};
use zescore_adapter::event::{Detail, Operation, Origin};
use zescore_adapter::record::Finished;
use zescore_analysis::read::{Process, TraceReader};

use crate::sample::counters::*;
use crate::sample::*;

fn locations(process: &Process) -> impl Iterator<Item = LocationId> {
    (0..process.locations.len() as u32).map(LocationId)
}

/// A device's clock of nanoseconds that wraps after so many bits.
fn clock(program: &Program, valid_bits: u32) -> DeviceClock {
    let counter = clock::TickCounter {
        ticks_per_second: 1e9,
        valid_bits,
    };
    let query = move || {
        let now = Timer::ClockGettime.now().0;
        Some((now, DeviceTicks(now & u64::MAX >> (64 - valid_bits))))
    };
    DeviceClock::new(*program.measurement.clock(), counter, Box::new(query))
}

#[test]
fn values_stay_with_their_kernels_through_a_small_window_and_many_lanes() {
    const KERNELS: u64 = 10_000;
    let sample = Sample::empty();
    let program = sample.start(&Config {
        total_memory: 256 << 10,
        ..tracing()
    });
    let (measurement, [counter, ..]) = (&program.measurement, program.counters());
    let describe = |_| Queue {
        name: "unordered".to_owned(),
        context: ContextId(0),
        properties: Vec::new(),
    };
    let mut queue = measurement.queue(describe, Arc::new(clock(&program, 64)), false);
    let (region, submitted) = (Region::kernel("k"), measurement.clock().now());
    let region = measurement.region(region).id;
    let value = |serial| {
        let number = Number::Unsigned(serial);
        Vec::from_iter((serial % 7 > 0).then_some(CounterValue { counter, number }))
    };
    for serial in 0..KERNELS {
        let start = submitted.0 + serial * 100 + serial * 7_919 % 5_000;
        let finished = Finished {
            operation: Operation {
                region,
                detail: Detail::None,
                origin: Origin {
                    thread: LocationId(0),
                    serial,
                    callsite: None,
                },
                node: None,
            },
            ticks: (DeviceTicks(start), DeviceTicks(start + 300)),
            bounds: Bounds::new(submitted, Timestamp(start + 1_000)),
            replay: None,
        };
        queue.submit();
        queue.finish_counted(finished, &value(serial));
        if queue.is_full() {
            queue.advance(submitted);
        }
    }
    queue.close();
    program.end();

    let recording = sample.read();
    let (process, mut seen) = (&recording.processes[0], 0);
    assert!(recording.accounting().late > 0 && process.locations.len() > 5);
    for location in locations(process) {
        let result = TraceReader::of(process).for_each_span(location, |span, values| {
            assert_eq!(values, value(span.operation.origin.serial));
            seen += 1;
            io::Result::Ok(())
        });
        result.unwrap();
    }
    assert_eq!(seen, KERNELS);
}

#[test]
fn sums_and_means_are_the_same_with_and_without_a_trace_and_after_a_kill() {
    for config in [tracing(), profiling()] {
        let sample = Sample::empty();
        let mut program = sample.start(&config);
        program.count();
        let (mut sampler, now) = (program.sampler(), program.measurement.clock().now());
        sampler.record(now, now, &numbers(1, 1, 1.0));
        program.flush();
        program.die();

        let recording = sample.read();
        let [read, _, busy] = [0, 1, 2].map(counters::CounterId);
        let tallies = &recording.processes[0].profile.counters;
        let [kernel] = Vec::from_iter(tallies.kernels.values())[..] else {
            panic!("{tallies:?}");
        };
        assert_eq!(kernel[&read].count, 2);
        assert_eq!(
            kernel[&read].value(Aggregation::Sum),
            Number::Unsigned(4_000_000)
        );
        assert_near(kernel[&busy].value(Aggregation::Mean).as_f64(), 40.0);

        let [sampled, unclosed] = Vec::from_iter(tallies.samples.values())[..] else {
            panic!("{tallies:?}");
        };
        assert_eq!((sampled.taken, sampled.dropped, sampled.gaps), (3, 7, 1));
        assert_eq!(sampled.counters[&read].sum, Number::Unsigned(6_000));
        assert_eq!(sampled.counters[&busy].mean, 50.0);
        assert_eq!((unclosed.taken, recording.is_complete()), (1, false));
    }
}

#[test]
fn samples_are_put_in_order_and_losses_keep_their_place() {
    let sample = Sample::empty();
    let program = sample.start(&tracing());
    let (mut sampler, origin) = (program.sampler(), sample.read().processes[0].start);
    let at = |offset| Timestamp(origin.0.saturating_add_signed(offset));
    sampler.record(at(-50), at(10), &numbers(1, 0, 0.0));
    sampler.lose(0);
    sampler.lose(2);
    sampler.record(at(5), at(20), &numbers(2, 0, 0.0));
    sampler.record(at(30), at(25), &numbers(3, 0, 0.0));
    program.end();

    let recording = sample.read();
    let (process, mut found) = (&recording.processes[0], Vec::new());
    for location in locations(process) {
        let result = TraceReader::of(process).for_each_sample(location, |sample| {
            found.push(match sample {
                counters::Sample::Taken { start, end, values } => {
                    let [start, end] = [start, end].map(|time| time.since(process.start));
                    format!("{start}-{end}: {}", values[0].number.as_f64())
                }
                dropped => format!("{dropped:?}"),
            });
            io::Result::Ok(())
        });
        result.unwrap();
    }
    let expected = ["0-10: 1", "Dropped(Some(2))", "10-20: 2", "30-30: 3"];
    assert_eq!(found, expected);
}

#[test]
fn a_samples_time_is_found_across_wraps() {
    let program = Sample::empty().start(&profiling());
    let (clock, now) = (clock(&program, 30), program.measurement.clock().now());
    for wraps in 0..4 {
        let seen = Timestamp(now.0 + (wraps << 30));
        let then = Timestamp(seen.0 - 900_000_000);
        let found = clock.time_of(DeviceTicks(then.0 % (1 << 30)), seen);
        assert_eq!(found, Some(then));
    }
}

#[test]
fn without_a_trace_the_journal_does_not_grow() {
    let sample = Sample::empty();
    let mut program = sample.start(&profiling());
    let mut sampler = program.sampler();
    let mut length_after = |rounds| {
        for _ in 0..rounds {
            let start = program.measurement.clock().now();
            program.launch_counted(1, &numbers(1, 2, 3.0));
            sampler.record(
                start,
                program.measurement.clock().now(),
                &numbers(1, 2, 3.0),
            );
            program.flush();
        }
        sample.journal().metadata().unwrap().len()
    };
    assert_eq!(length_after(10), length_after(1_000));
}

#[test]
fn of_two_lists_the_one_for_kernels_counts_and_the_user_is_told() {
    let config = Config {
        counters: Some("memory".to_owned()),
        sample_counters: Some("overview".to_owned()),
        ..profiling()
    };
    let request = Some(("memory", counters::Sampling::Kernel));
    assert_eq!(config.counter_request(), request);
    let notices = &Sample::of(&[config]).read().processes[0].notices;
    assert!(notices[0].starts_with("ZESCORE_SAMPLE_COUNTERS was ignored"));
}
