//! Profiles, as pycubexr sees them.

#[path = "../../adapter/tests/sample/mod.rs"]
mod sample;

use std::collections::BTreeMap;
use std::io;

use sample::*;
use serde::Deserialize;
use serde_json::Value;
use zescore_adapter::config::Config;
use zescore_adapter::definitions::LocationId;
use zescore_adapter::read::Record;

#[derive(Deserialize)]
struct Cell {
    path: Vec<String>,
    parameters: BTreeMap<String, Value>,
    location: String,
    values: BTreeMap<String, f64>,
}

struct Profile(Vec<Cell>);

impl Profile {
    fn of(sample: &Sample) -> Option<Self> {
        let path = sample.directory().join("profile.cubex");
        zescore_cube_writer::write(&sample.read(), &path).unwrap();
        let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/read_profile.py");
        let text = quiet_output(tool("python")?.args(["-Werror", script]).arg(path));
        Some(Self(serde_json::from_str(&text).unwrap()))
    }

    fn at(&self, path: &[&str]) -> Vec<&Cell> {
        self.0.iter().filter(|cell| cell.path == path).collect()
    }

    fn sum(&self, metric: &str, path: &[&str]) -> f64 {
        self.at(path).iter().map(|cell| cell.values[metric]).sum()
    }
}

#[test]
fn visits_and_times_are_those_of_the_trace() {
    let sample = Sample::of(&[tracing(), tracing()]);
    let Some(profile) = Profile::of(&sample) else {
        return;
    };

    let recording = sample.read();
    let mut traced = BTreeMap::<&str, (f64, f64)>::new();
    for process in &recording.processes {
        for location in 0..process.locations.len() as u32 {
            let mut open = Vec::new();
            let visit = |record| {
                let (region, ticks) = match record {
                    Record::Enter(time, ..) => {
                        open.push(time);
                        return Ok(());
                    }
                    Record::Leave(time, region, _) => (region, time.since(open.pop().unwrap())),
                    Record::Span(span) => (span.operation.region, span.ticks()),
                    _ => return io::Result::Ok(()),
                };
                let (visits, time) = traced.entry(&recording.region(region).name).or_default();
                *visits += 1.0;
                *time += recording.clock.seconds(ticks);
                Ok(())
            };
            process
                .for_each_record(LocationId(location), visit)
                .unwrap();
        }
    }
    for path in [
        &["sample", "toyLaunch"][..],
        &["sample", "KERNELS", KERNEL],
        &["sample", "COPIES", "copy"],
        &["sample", "COMMANDS", "fill"],
        &["sample", "COMMANDS", "barrier"],
        &["sample", "REPLAYS", "replay"],
    ] {
        let (visits, time) = traced[path[path.len() - 1]];
        assert_eq!(profile.sum("visits", path), visits, "{path:?}");
        assert!((profile.sum("time", path) - time).abs() < 1e-12, "{path:?}");
    }
}

#[test]
fn device_work_lies_on_streams_with_its_bytes_and_callsite() {
    let Some(profile) = Profile::of(&Sample::of(&[profiling()])) else {
        return;
    };
    let kernel = profile.at(&["sample", "KERNELS", KERNEL])[0];
    assert_eq!(kernel.location, "Toy[0:0]");
    assert_eq!(
        kernel.parameters,
        profile.at(&["sample", "toyLaunch"])[0].parameters
    );
    assert!(kernel.parameters["callsite id"].is_u64());
    assert!((kernel.values["min_time"] - 2e-6).abs() < 1e-7);

    let copies = profile.at(&["sample", "COPIES", "copy"]);
    assert_eq!(copies.len(), COPIES.len());
    for (cell, (direction, bytes)) in copies.into_iter().zip(COPIES) {
        let to_device = direction.name().ends_with("device");
        let metric = if to_device { "bytes_get" } else { "bytes_put" };
        assert_eq!(cell.parameters["direction"], direction.name());
        assert_eq!(cell.values[metric], bytes as f64);
    }
    assert_eq!(
        profile.sum("bytes_filled", &["sample", "COMMANDS", "fill"]),
        256.0
    );
    assert_eq!(
        profile.sum("allocation_size", &["sample", "toyAlloc"]),
        640.0
    );

    let awkward = AWKWARD_NAME.replace(char::is_control, "\u{fffd}");
    assert_eq!(
        profile.sum("visits", &["sample", "KERNELS", &awkward]),
        REPLAYS as f64
    );
}

#[test]
fn different_programs_share_a_root_and_every_time_includes_its_children_s() {
    let other = Config {
        executable: Some("other".to_owned()),
        ..profiling()
    };
    let Some(profile) = Profile::of(&Sample::of(&[profiling(), other])) else {
        return;
    };
    assert_eq!(profile.sum("visits", &["PROGRAMS", "other"]), 1.0);
    assert_eq!(
        profile.sum("visits", &["PROGRAMS", "other", "toyLaunch"]),
        LAUNCHES as f64
    );
    assert_eq!(profile.sum("visits", &["PROGRAMS", "KERNELS"]), 0.0);

    let time = |keep: &dyn Fn(&[String]) -> bool| -> f64 {
        let cells = profile.0.iter().filter(|cell| keep(&cell.path));
        cells.map(|cell| cell.values["time"]).sum()
    };
    for Cell { path, .. } in &profile.0 {
        let parent = &path[..path.len() - 1];
        let children = time(&|other| other[..other.len() - 1] == *parent);
        assert!(parent.is_empty() || children <= time(&|other| other == parent) + 1e-12);
    }
}
