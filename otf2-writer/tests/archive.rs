//! Archives, as the readers of OTF2 3.0 and 3.2 see them.

#[path = "../../adapter/tests/sample/mod.rs"]
mod sample;

use std::collections::{BTreeMap, BTreeSet};
use std::fs;

use sample::*;
use serde::Deserialize;
use serde_json::{Value, json};
use zescore_adapter::definitions::{Region, Role};
use zescore_adapter::event::Direction;
use zescore_otf2_writer::write;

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
}

fn written(sample: Sample) -> Sample {
    write(&sample.read(), sample.directory()).unwrap();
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
    let error = write(&sample.read(), &sample.journal()).unwrap_err();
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
