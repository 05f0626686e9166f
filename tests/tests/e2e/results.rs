//! What the profile and the trace hold, as readers that are not ours see them.

use std::collections::BTreeMap;
use std::process::Command;

use serde::Deserialize;
use serde::de::DeserializeOwned;
use zescore_tests::parts::{optional, repository};
use zescore_tests::ze::sys::ze_copy_region_t;
use zescore_tests::ze::*;
use zescore_tests::{Launch, Measured, Outcome, Program, need, program, quiet_output, ze_append};

use crate::support::nanoseconds;

/// A call path on a location.
#[derive(Deserialize)]
struct Cell {
    path: Vec<String>,
    location: String,
    values: BTreeMap<String, f64>,
}

#[derive(Deserialize)]
struct Record {
    kind: String,
    time: u64,
    region: Option<String>,
}

fn read_with_python<T: DeserializeOwned>(script: &str, outcome: &Outcome, file: &str) -> Option<T> {
    let mut python = Command::new(optional(".deps/bin/python")?);
    python
        .arg(repository(script))
        .arg(outcome.directory().join(file));
    Some(serde_json::from_str(&quiet_output(&mut python)).unwrap())
}

/// The cells that have taken any time.
fn profile(outcome: &Outcome) -> Option<Vec<Cell>> {
    read_with_python(
        "cube-writer/tests/support/read_profile.py",
        outcome,
        "profile.cubex",
    )
}

fn total(profile: &[Cell], region: &str, metric: &str) -> u64 {
    let cells = profile
        .iter()
        .filter(|cell| cell.path.last().unwrap() == region);
    cells.map(|cell| cell.values[metric] as u64).sum()
}

/// Python's `otf2` sees the same visits as `otf2-print`, and `pycubexr` their counts and times.
#[track_caller]
pub fn assert_all_readers_agree(measured: &Measured) {
    let (outcome, visits) = (&measured.outcome, &measured.trace.visits);
    let script = "otf2-writer/tests/read_trace.py";
    let records: Vec<Record> = need!(read_with_python(script, outcome, "traces.otf2"));
    let enters = records.iter().filter(|record| record.kind == "Enter");
    let mut enters: Vec<_> = enters
        .map(|e| (e.time, e.region.as_deref().unwrap()))
        .collect();
    let mut expected: Vec<_> = visits.iter().map(|v| (v.start, v.name())).collect();
    enters.sort();
    expected.sort();
    assert!(enters == expected, "the two readers of OTF2 disagree");

    let mut traced = BTreeMap::<_, (u64, u64)>::new();
    for visit in visits {
        let (count, time) = traced
            .entry((&*visit.location.name, visit.name()))
            .or_default();
        (*count, *time) = (*count + 1, *time + visit.duration());
    }
    let profile = need!(profile(outcome));
    let mut profiled = BTreeMap::<_, (u64, u64)>::new();
    for cell in profile
        .iter()
        .filter(|cell| cell.path.len() > 1 && cell.values["visits"] > 0.0)
    {
        let key = (&*cell.location, cell.path.last().unwrap().as_str());
        let (count, time) = profiled.entry(key).or_default();
        *count += cell.values["visits"] as u64;
        *time += nanoseconds(cell.values["time"]);
    }
    // Barriers and the like may take no time on some call paths, whose cells are not listed.
    let takes_time =
        |(_, region): &(_, &str)| !region.contains("barrier") && !region.starts_with("timestamp ");
    traced.retain(|key, _| takes_time(key));
    profiled.retain(|key, _| takes_time(key));
    assert_eq!(
        profiled, traced,
        "visits and times, in the profile and the trace"
    );
}

#[test]
fn the_profile_has_the_visits_and_times_of_the_trace() {
    assert_all_readers_agree(&need!(Program::built("heat")).verify());
}

#[test]
fn a_profile_alone_has_the_visits_and_times_of_the_log() {
    let outcome = need!(Program::built("heat"))
        .profile_only()
        .run(Launch::Launcher);
    outcome.assert_success();
    assert!(!outcome.directory().join("traces.otf2").exists());

    let profile = need!(profile(&outcome));
    let steps = outcome.log.iter().filter(|entry| entry.name == "heat_step");
    let (count, time) = (
        steps.clone().count() as u64,
        steps.map(|s| s.duration()).sum::<u64>(),
    );
    assert_eq!(total(&profile, "heat_step", "visits"), count);
    let cells = profile
        .iter()
        .filter(|cell| cell.path.last().unwrap() == "heat_step");
    let profiled = nanoseconds(cells.map(|cell| cell.values["time"]).sum());
    assert!(
        profiled.abs_diff(time) < count * 1000,
        "{profiled} ns, but truly {time}"
    );
}

#[test]
fn copies_have_their_exact_bytes_and_direction_in_trace_and_profile() {
    const SIZES: [u64; 3] = [1, 4096, 5 << 30];
    const REGION: u64 = 30 * 20 * 3;
    let program = program!(|| {
        let gpu = Gpu::open();
        let list = gpu.immediate(IN_ORDER);
        let (device, host) = (gpu.device_memory(5 << 30), gpu.host_memory(5 << 30));
        for bytes in SIZES {
            list.copy(device, host.part(0, bytes as usize), ());
        }
        let region = &ze_copy_region_t {
            width: 30,
            height: 20,
            depth: 3,
            ..Default::default()
        };
        let (to, from) = (host.address(), device.address());
        ze_append!(
            CommandListAppendMemoryCopyRegion(list.0, to, region, 64, 4096, from, region, 64, 4096),
            ()
        );
        list.wait();
    });
    let measured = program.measure();
    measured.assert_agrees();
    let records = measured
        .trace
        .operations()
        .map(|copy| copy.transfer.as_ref().unwrap());
    let records: Vec<_> = records
        .map(|(record, bytes)| (record.as_str(), *bytes))
        .collect();
    assert_eq!(records[..3], SIZES.map(|bytes| ("RMA_GET", bytes)));
    assert_eq!(records[3..], [("RMA_PUT", REGION)]);

    let (there, back) = (SIZES.iter().sum(), REGION);
    let reported = measured.report.copies.iter();
    let reported: Vec<_> = reported.map(|c| (c.direction.as_str(), c.bytes)).collect();
    assert_eq!(
        reported,
        [("host to device", there), ("device to host", back)]
    );
    let profile = need!(profile(&measured.outcome));
    assert_eq!(total(&profile, "copy host to device", "bytes_get"), there);
    assert_eq!(total(&profile, "copy device to host", "bytes_put"), back);
}

#[test]
fn the_memory_metric_follows_allocations_in_each_context_and_on_the_host() {
    let program = program!(|| {
        let (first, second) = (Gpu::open(), Gpu::open());
        let (device, shared) = (first.device_memory(1000), first.shared_memory(200));
        let (other, host) = (second.device_memory(30), second.host_memory(4));
        first.free(device);
        second.free(host);
        second.free(other);
        first.free(shared);
    });
    let measured = program.measure();
    let values = |scope: &str| -> Vec<u64> {
        let own = measured.trace.memory.iter().filter(|(s, _)| s == scope);
        own.map(|&(_, bytes)| bytes).collect()
    };
    assert_eq!(values("Level Zero Context 0"), [1000, 1200, 200, 0]);
    assert_eq!(values("Level Zero Context 1"), [30, 0]);
    assert_eq!(values("Process"), [4, 0]);

    let profile = need!(profile(&measured.outcome));
    assert_eq!(total(&profile, "zeMemAllocDevice", "allocation_size"), 1030);
    assert_eq!(total(&profile, "zeMemFree", "deallocation_size"), 1234);
}

#[test]
fn the_report_has_the_busy_and_idle_time_of_each_queue() {
    let measured = need!(Program::built("heat")).measure();
    let steps = measured.trace.named("heat_step");
    let busy: u64 = steps.iter().map(|step| step.duration()).sum();
    let span = steps.last().unwrap().end - steps[0].start;
    let queue = measured
        .report
        .queues
        .iter()
        .find(|queue| queue.name == "ZE[0:0]")
        .unwrap();
    assert_eq!(nanoseconds(queue.busy_seconds), busy);
    assert_eq!(nanoseconds(queue.idle_seconds), span - busy);
    let messages = measured.outcome.messages();
    assert!(
        messages[0].contains(measured.outcome.directory().to_str().unwrap()),
        "{messages:?}"
    );
}
