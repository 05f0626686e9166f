//! What is recorded is what is read back.

mod accounting;
mod counters;
use std::collections::{BTreeMap, HashSet};
use std::io;

use sample::*;
use zescore_adapter::accounting::Loss;
use zescore_adapter::clock::{Timer, Timestamp};
use zescore_adapter::config::Config;
use zescore_adapter::definitions::{LocationId, Role};
use zescore_adapter::event::{Detail, Note};
use zescore_analysis::read::{ClockOffset, Process, Recording, TraceReader, TraceRecord};
use zescore_sample as sample;

fn records(process: &Process) -> Vec<(LocationId, TraceRecord)> {
    let mut all = Vec::new();
    for location in (0..process.locations.len() as u32).map(LocationId) {
        let keep = |record| {
            all.push((location, record));
            io::Result::Ok(())
        };
        TraceReader::of(process)
            .for_each_record(location, keep)
            .unwrap();
    }
    all
}

/// Gives the visits and the bytes of each name.
fn totals(recording: &Recording) -> BTreeMap<&str, (u64, u64)> {
    let mut totals = BTreeMap::<_, (u64, u64)>::new();
    let trees = recording.processes.iter().flat_map(|p| &p.profile.trees);
    for node in trees.flat_map(|tree| tree.nodes()) {
        let region = recording.region(node.key.region);
        if region.role != Role::Overhead {
            let (visits, bytes) = totals.entry(region.name.as_str()).or_default();
            *visits += node.values.visits;
            *bytes += node.values.bytes;
        }
    }
    totals
}

#[test]
fn every_operation_is_accounted_for() {
    let recording = Sample::of(&[tracing()]).read();
    assert!(recording.is_complete());
    let accounting = recording.accounting();
    assert_eq!(
        (accounting.submitted, accounting.recorded),
        (RECORDED + 1, RECORDED)
    );
    assert_eq!(accounting.losses, [(Loss::Unfinished, 1)].into());
    assert_eq!(recording.processes[0].notices, ["the abacus is slow"]);
}

#[test]
fn a_trace_keeps_shapes_and_sizes() {
    let sample = Sample::of(&[tracing()]);
    let (mut groups, mut copies) = (Vec::new(), Vec::new());
    for (_, record) in records(&sample.read().processes[0]) {
        let TraceRecord::Span(span) = record else {
            continue;
        };
        match span.operation.detail {
            Detail::Kernel(shape) if span.operation.node.is_none() => groups.push(shape.groups[0]),
            Detail::Copy { bytes, direction } => copies.push((direction, bytes)),
            _ => continue,
        }
        assert!(span.ticks().abs_diff(2_000) < 20, "{span:?}");
    }
    assert_eq!(groups, Vec::from_iter(1..=LAUNCHES as u32));
    assert_eq!(copies, COPIES);
}

#[test]
fn the_profile_is_the_same_with_and_without_a_trace() {
    let [traced, profiled] = [tracing(), profiling()].map(|config| Sample::of(&[config]).read());
    assert_eq!(totals(&traced), totals(&profiled));
    assert_eq!(totals(&traced)[KERNEL], (LAUNCHES, 0));
    assert_eq!(totals(&traced)["toyFree"], (1, 640));
    for recording in [traced, profiled] {
        let graph = recording.processes[0]
            .profile
            .graphs
            .values()
            .next()
            .unwrap();
        assert_eq!(graph.runs.visits, REPLAYS);
        let nodes: Vec<_> = graph.nodes.values().map(|node| node.visits).collect();
        assert_eq!(nodes, [REPLAYS; 2]);
    }
}

#[test]
fn processes_share_regions_and_devices_but_no_submission_id() {
    let sample = Sample::of(&[tracing(), tracing()]);
    let recording = sample.read();
    assert_eq!(recording.regions, Sample::of(&[tracing()]).read().regions);
    assert_eq!(recording.hosts.len(), 1);
    assert_eq!(recording.hosts[0].devices.len(), 1);

    let (mut calls, mut operations) = (HashSet::new(), HashSet::new());
    for process in &recording.processes {
        for (location, record) in records(process) {
            match record {
                TraceRecord::Enter(_, _, Note::Submits { serial, .. }) => {
                    assert!(calls.insert(process.submission_id(location, serial)));
                }
                TraceRecord::Span(span) => {
                    let origin = span.operation.origin;
                    operations.insert(process.submission_id(origin.thread, origin.serial));
                }
                _ => {}
            }
        }
    }
    assert_eq!(calls, operations);
}

#[test]
fn a_time_is_aligned_along_the_line_through_the_offsets() {
    let mut process = Sample::of(&[tracing()]).read().processes.remove(0);
    assert_eq!(process.aligned(Timestamp(7)), Timestamp(7));
    let offset = |(time, ticks)| ClockOffset {
        time: Timestamp(time),
        ticks,
        error: 0,
    };
    process.offsets = Some([(1000, -500), (2000, -540)].map(offset));
    let aligned = [1000, 1250, 2000].map(|time| process.aligned(Timestamp(time)).0);
    assert_eq!(aligned, [500, 740, 1460]);
}

#[test]
fn processes_with_different_timers_get_one_time_axis() {
    let tsc = Config {
        timer: Timer::Tsc,
        ..tracing()
    };
    let recording = Sample::of(&[tracing(), tsc, tracing()]).read();
    let clock = recording.clock;
    assert!(clock.seconds(clock.end.since(clock.start)) < 60.0);
    assert!(
        recording
            .processes
            .is_sorted_by_key(|process| process.start)
    );
}

#[test]
fn the_least_memory_loses_nothing() {
    let sample = Sample::empty();
    let mut program = sample.start(&Config {
        total_memory: 8 << 10,
        ..tracing()
    });
    (0..5_000).for_each(|_| program.launch(1));
    let on_disk = sample.journal().metadata().unwrap().len();
    program.end();

    let unwritten = sample.journal().metadata().unwrap().len() - on_disk;
    assert!(unwritten < 8 << 10, "{unwritten}");
    let recording = sample.read();
    assert!(recording.is_complete());
    assert_eq!(recording.accounting().recorded, 5_000);
    assert_eq!(totals(&recording)["toyLaunch"], (5_000, 0));
}

#[test]
fn without_a_trace_the_journal_stays_the_size_of_the_call_tree() {
    let sample = Sample::empty();
    let mut program = sample.start(&profiling());
    let mut size_after = |flushes| {
        for _ in 0..flushes {
            (0..50).for_each(|_| program.launch(1));
            program.flush();
        }
        sample.journal().metadata().unwrap().len()
    };
    assert_eq!(size_after(2), size_after(98));
    program.end();
    assert_eq!(totals(&sample.read())[KERNEL], (5_000, 0));
}

#[test]
fn a_killed_process_keeps_what_it_had_flushed_and_its_open_call_is_closed() {
    for config in [tracing(), profiling()] {
        let sample = Sample::empty();
        let mut program = sample.start(&config);
        program.everything();
        program.hang();
        program.flush();
        program.launch(1);
        program.die();

        let recording = sample.read();
        assert!(!recording.is_complete());
        assert_eq!(totals(&recording)[KERNEL], (LAUNCHES, 0));
        assert_eq!(totals(&recording)["toyWait"], (1, 0));
    }
}
