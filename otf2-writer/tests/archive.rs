//! Archives, as the readers of OTF2 3.0 and 3.2 see them.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;

use sample::*;
use serde::Deserialize;
use serde_json::{Value, json};
use zescore_adapter::counters::{Aggregation, Counter, Number};
use zescore_adapter::definitions::{ContextId, Region, Role};
use zescore_adapter::event::Direction;
use zescore_analysis::scorep::ScorepProcess;
use zescore_otf2_writer::{merge, write};
use zescore_sample as sample;

#[derive(Deserialize)]
struct Event {
    kind: String,
    time: u64,
    location: String,
    attributes: BTreeMap<String, Value>,
    region: Option<String>,
    bytes: Option<u64>,
    remote: Option<String>,
    scope: Option<String>,
    values: Option<Vec<String>>,
}

fn written(sample: Sample) -> Sample {
    write(&sample.read(), sample.directory(), None).unwrap();
    sample
}

/// All that `otf2-print` has to say, which includes no complaint.
fn printed(sample: &Sample) -> Option<String> {
    let anchor = sample.directory().join("traces.otf2");
    let text = quiet_output(tool("otf2-print")?.args(["-A", "-Werror"]).arg(anchor));
    assert!(!text.contains("INVALID"));
    Some(text)
}

fn events(sample: &Sample) -> Option<Vec<Event>> {
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/read_trace.py");
    let anchor = sample.directory().join("traces.otf2");
    let text = quiet_output(tool("python")?.args(["-Werror", script]).arg(anchor));
    Some(serde_json::from_str(&text).unwrap())
}

fn entering<'a>(events: &'a [Event], region: &str) -> Vec<&'a Event> {
    let matches = |e: &&Event| e.kind == "Enter" && e.region.as_deref() == Some(region);
    events.iter().filter(matches).collect()
}

#[test]
fn definitions_follow_score_p() {
    let sample = written(Sample::of(&[tracing(), tracing()]));
    let Some(text) = printed(&sample) else { return };
    let count = |parts: &[&str]| {
        let has_all = |line: &&str| parts.iter().all(|part| line.contains(part));
        text.lines().filter(has_all).count()
    };
    assert_eq!(count(&["SYSTEM_TREE_NODE ", "Class: \"Toy Device\""]), 1);
    assert_eq!(
        count(&["Type: ACCELERATOR,", "Toy Device::0", "Creator: \"Process"]),
        2
    );
    assert_eq!(count(&["\"Toy[0:0]\"", "Type: ACCELERATOR_STREAM"]), 2);
    assert_eq!(
        count(&[KERNEL, KERNEL_SYMBOL, "Role: FUNCTION, Paradigm: NONE"]),
        1
    );
    assert_eq!(count(&["TOY_KERNEL", "Type: REGIONS", KERNEL]), 1);
    assert_eq!(count(&["RMA_WIN ", "TOY_WINDOW"]), 2);
    assert_eq!(count(&["METRIC_MEMBER", "Toy Memory", "ABSOLUTE_NEXT"]), 1);

    let clock = sample.read().clock;
    let (offset, length) = (clock.start.0, clock.end.since(clock.start));
    let clock = format!("1000000000, Global Offset: {offset}, Length: {length}, Date: 2");
    assert_eq!(count(&[&clock]), 1);
}

#[test]
fn events_carry_shapes_sizes_and_links() {
    let sample = written(Sample::of(&[tracing()]));
    let Some(events) = events(&sample) else {
        return;
    };
    assert_eq!(events[0].kind, "ProgramBegin");
    assert_eq!(events[0].time, sample.read().clock.start.0);
    assert_eq!(events[events.len() - 1].kind, "ProgramEnd");

    let (launches, kernels) = (entering(&events, "toyLaunch"), entering(&events, KERNEL));
    assert_eq!(kernels.len() as u64, LAUNCHES);
    let mut ids = BTreeSet::new();
    for ((launch, kernel), groups) in launches.iter().zip(&kernels).zip(1..) {
        let id = &launch.attributes["submission id"];
        assert!(ids.insert(id.as_u64()));
        assert_eq!(&kernel.attributes["submission id"], id);
        assert_eq!(kernel.attributes["groups x"], groups);
        assert_eq!(kernel.attributes["group size y"], 2);
    }

    let copies = entering(&events, "copy").into_iter();
    let copies = copies.map(|e| json!([e.attributes["direction"], e.attributes["bytes"]]));
    let expected = COPIES.map(|(direction, bytes)| json!([direction.name(), bytes]));
    assert_eq!(copies.collect::<Vec<_>>(), expected);
    let transfers = events.iter().filter_map(|event| {
        let is_local = *event.remote.as_ref()? == event.location;
        Some((event.kind.as_str(), event.bytes?, is_local))
    });
    let expected = [
        ("RmaGet", 5 << 30, false),
        ("RmaPut", 4096, false),
        ("RmaGet", 77, true),
        ("RmaPut", 1, true),
    ];
    assert_eq!(transfers.collect::<Vec<_>>(), expected);

    let memory = events
        .iter()
        .filter_map(|e| e.scope.as_deref().zip(e.bytes));
    let expected = [
        ("Toy Context 0", 640),
        ("Process", 32),
        ("Toy Context 0", 0),
    ];
    assert_eq!(memory.collect::<Vec<_>>(), expected);

    let nodes = entering(&events, &AWKWARD_NAME.replace('\0', "\u{fffd}"));
    assert_eq!(nodes.len() as u64, REPLAYS);
    assert!(nodes.iter().all(|event| event.attributes["node"] == 1));
}

#[test]
fn a_location_may_be_longer_than_a_chunk_and_a_name_too() {
    let sample = Sample::empty();
    let mut program = sample.start(&tracing());
    let endless = Region::new(&"ü".repeat(1 << 20), Role::Kernel);
    program.measurement.region(endless);
    (0..30_000).for_each(|_| program.launch(1));
    program.end();
    let Some(text) = printed(&written(sample)) else {
        return;
    };
    let is_kernel = |line: &&str| line.starts_with("LEAVE") && line.contains(KERNEL);
    assert_eq!(text.lines().filter(is_kernel).count(), 30_000);
}

#[test]
fn a_cut_journal_gives_a_valid_archive_that_is_marked() {
    let whole = Sample::empty();
    let mut program = whole.start(&tracing());
    // Before this point there is no process, and the command writes no archive.
    let head = fs::read(whole.journal()).unwrap().len();
    program.everything();
    program.end();
    let journal = fs::read(whole.journal()).unwrap();
    for tenths in 0..10 {
        let sample = Sample::empty();
        let path = sample.experiment.journal_folder().join("cut.zsj");
        fs::write(
            path,
            &journal[..head + (journal.len() - head) * tenths / 10],
        )
        .unwrap();
        let Some(text) = printed(&written(sample)) else {
            return;
        };
        assert!(text.contains("Incomplete"));
    }
}

#[test]
fn the_library_s_report_becomes_the_error() {
    let sample = Sample::of(&[tracing()]);
    let error = write(&sample.read(), &sample.journal(), None).unwrap_err();
    assert!(error.to_string().contains("zsj"), "{error}");
}

#[test]
fn the_sizes_of_copies_cost_no_definitions() {
    let definitions = |copies: u64| {
        let sample = Sample::empty();
        for rank in 0..16 {
            let mut program = sample.start(&tracing());
            let sizes = rank * copies..(rank + 1) * copies;
            sizes.for_each(|bytes| program.copy(Direction::HostToDevice, bytes + 1));
            program.end();
        }
        let text = printed(&written(sample))?;
        let copied = text.lines().filter(|line| line.starts_with("RMA_GET "));
        assert_eq!(copied.count() as u64, 16 * copies);
        let count = |line| str::strip_prefix(line, "Number of global definitions");
        Some(text.lines().find_map(count).unwrap().to_owned())
    };
    assert_eq!(definitions(500), definitions(1));
}

#[test]
fn a_location_of_many_chunks_is_read_to_its_end() {
    const CALLS: usize = 40_000;
    let sample = Sample::empty();
    let mut program = sample.start(&tracing());
    (0..CALLS).for_each(|_| program.within("spin", Role::Call, |_| {}));
    program.end();
    let sample = written(sample);
    // A test does not run on the master thread.
    let events = sample
        .directory()
        .join(format!("traces/{}.evt", 1_u64 << 32));
    assert!(events.metadata().unwrap().len() > 512 << 10);
    let Some(text) = printed(&sample) else { return };
    let is_call = |line: &&str| line.starts_with("LEAVE ") && line.contains("\"spin\"");
    assert_eq!(text.lines().filter(is_call).count(), CALLS);
}

#[test]
fn counters_are_metrics_of_the_time_before_their_events() {
    let sample = Sample::empty();
    for _ in 0..2 {
        let mut program = sample.start(&tracing());
        program.count();
        program.measurement.memory(None, 32);
        program.end();
    }
    let sample = written(sample);
    let (Some(text), Some(events)) = (printed(&sample), events(&sample)) else {
        return;
    };
    for parts in [
        ["\"beads.read\"", "RELATIVE_LAST", "UINT64", "\"bytes\""],
        ["\"BUSY\"", "ABSOLUTE_LAST", "DOUBLE", "\"%\""],
    ] {
        let members = text.lines().filter(|l| l.starts_with("METRIC_MEMBER"));
        let found = members.filter(|line| parts.iter().all(|part| line.contains(part)));
        assert_eq!(found.count(), 1, "{text}");
    }

    let on = |location: &str| {
        let there = events.iter().filter(|event| event.location == location);
        let there = there.filter(|event| !event.kind.starts_with("Parameter"));
        there.collect::<Vec<_>>()
    };
    let spelled = |events: &[&Event]| {
        let spell = |e: &&Event| e.values.as_ref().map_or(e.kind.clone(), |v| v.join(" "));
        events.iter().map(spell).collect::<Vec<_>>().join(", ")
    };
    let stream = on("Toy[0:0]");
    let kernels = "0 0 0.0, Enter, 1000000 0 100.0, Leave, Enter, Leave, \
                   0 0 0.0, Enter, 3000000 800000 20.0, Leave";
    assert_eq!(spelled(&stream), [kernels; 2].join(", "));
    assert_eq!(
        [0, 2].map(|i| stream[i].time),
        [1, 3].map(|i| stream[i].time)
    );

    let samples = on("Sampled counters");
    assert!(
        samples
            .iter()
            .all(|e| e.scope.as_deref() == Some("Toy Device"))
    );
    // The two processes' samples overlap, but each has the same distance to its first.
    let after = |millis: u64| {
        let time = samples[0].time + millis * 1_000_000;
        *samples.iter().find(|event| event.time == time).unwrap()
    };
    let expected = "0 0 0.0, 1000 10 25.0, 2000 10 nan, 0 0 0.0, 3000 10 75.0";
    assert_eq!(spelled(&[0, 1, 2, 9, 10].map(after)), expected);
    assert_eq!(samples.len(), 10);
}

#[test]
fn more_counters_than_a_class_can_have_are_split() {
    let sample = Sample::empty();
    let program = sample.start(&tracing());
    let measurement = &program.measurement;
    let counter = |index| Counter {
        name: format!("c{index}"),
        description: String::new(),
        unit: String::new(),
        rule: Aggregation::Sum,
        meaning: None,
    };
    let ids: Vec<_> = (0..300).map(|i| measurement.counter(counter(i))).collect();
    let numbers: Vec<_> = (0..300).map(Number::Unsigned).collect();
    let (mut sampler, now) = (
        measurement.sampler(ContextId(0), &ids),
        measurement.clock().now(),
    );
    sampler.record(now, now, &numbers);
    program.end();

    let Some(events) = events(&written(sample)) else {
        return;
    };
    let values = events.iter().filter_map(|event| event.values.clone());
    let values: Vec<_> = values.skip(2).flatten().collect();
    assert_eq!(values, Vec::from_iter((0..300).map(|n| n.to_string())));
}

#[test]
fn counters_are_kept_in_a_merge() {
    let shared = concat!(env!("CARGO_MANIFEST_DIR"), "/../../shared/data/scorep");
    let theirs = std::path::Path::new(shared).join("otf2/opencl-deps/traces.otf2");
    if !theirs.exists() {
        return skip("../shared/data/scorep is missing");
    }
    let sample = Sample::empty();
    let mut program = sample.start(&tracing());
    program.count();
    program.end();
    let companion = ScorepProcess {
        rank: 0,
        directory: Default::default(),
        identity: None,
        begin: None,
        time: Some(Default::default()),
        threads: Vec::new(),
    };
    let ours = (&sample.read(), &[Some(companion)][..]);
    merge(&theirs, Some(ours), sample.directory(), None).unwrap();
    let Some(text) = printed(&sample) else { return };
    for value in ["3000000", "3000"] {
        let part = format!("; UINT64; {value})");
        let has_it = |line: &&str| line.contains("beads.read") && line.contains(&part);
        assert_eq!(text.lines().filter(has_it).count(), 1);
    }
}

#[test]
fn an_api_has_the_paradigm_that_otf2_names_like_its_tag() {
    let classes = [
        ("CUDA", "ACCELERATOR"),
        ("HIP", "ACCELERATOR"),
        ("KOKKOS", "ACCELERATOR"),
        ("MPI", "PROCESS"),
        ("OPENMP", "THREAD_FORK_JOIN"),
        ("PTHREAD", "THREAD_CREATE_WAIT"),
    ];
    let without = ["LEVEL_ZERO", "SYCL"];
    let sample = Sample::empty();
    let mut program = sample.start(&tracing());
    for tag in classes.map(|(tag, _)| tag).into_iter().chain(without) {
        program.call_api(tag);
    }
    program.end();
    let Some(text) = printed(&written(sample)) else {
        return;
    };
    let count = |record: &str, parts: &[&str]| {
        let lines = text.lines().filter(|line| line.starts_with(record));
        lines
            .filter(|line| parts.iter().all(|part| line.contains(part)))
            .count()
    };
    for (tag, class) in classes {
        let (name, paradigm) = (format!("\"{tag}\""), format!("Paradigm: \"{tag}\""));
        assert_eq!(
            count("REGION ", &[&format!("{tag} call"), &paradigm]),
            1,
            "{text}"
        );
        assert_eq!(
            count("PARADIGM ", &[&format!(" {tag},"), &name, class]),
            1,
            "{text}"
        );
        let is_rma_only = count("PARADIGM_PROPERTY ", &[&name, "RMA_ONLY"]) == 1;
        assert_eq!(is_rma_only, class == "ACCELERATOR", "{tag}");
    }
    for tag in without {
        assert_eq!(
            count("REGION ", &[&format!("{tag} call"), "Paradigm: NONE"]),
            1,
            "{text}"
        );
    }
    assert_eq!(count("PARADIGM ", &[]), classes.len());
}
