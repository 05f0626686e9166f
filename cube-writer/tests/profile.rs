//! Our own profiles, as pycubexr sees them.

mod support;

use std::collections::BTreeMap;
use std::io;

use serde_json::json;
use zescore_adapter::config::Config;
use zescore_adapter::definitions::{LocationId, Role, UserRole};
use zescore_adapter::event::{Number, ParameterValue};
use zescore_analysis::read::{TraceReader, TraceRecord};

use support::sample::*;
use support::{Cell, Profile};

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
                    TraceRecord::Enter(time, ..) => {
                        open.push(time);
                        return Ok(());
                    }
                    TraceRecord::Leave(time, region, _) => {
                        (region, time.since(open.pop().unwrap()))
                    }
                    TraceRecord::Span(span) => (span.operation.region, span.ticks()),
                    _ => return io::Result::Ok(()),
                };
                let (visits, time) = traced.entry(&recording.region(region).name).or_default();
                *visits += 1.0;
                *time += recording.clock.seconds(ticks);
                Ok(())
            };
            TraceReader::of(process)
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

#[test]
fn each_list_of_parameters_takes_its_visits_to_a_sibling() {
    let sample = Sample::empty();
    let mut program = sample.start(&profiling());
    let fast = ParameterValue::Text(program.measurement.text("fast"));
    let given = [("n", ParameterValue::Signed(-1)), ("mode", fast)];
    for (name, count) in [("solve", 0), ("solve", 2), ("solve", 2), ("once", 1)] {
        program.within(name, Role::User(UserRole::Code), |program| {
            for (name, value) in &given[..count] {
                program.parameter(name, *value);
            }
            program.launch(1);
        });
    }
    for number in [1, 2] {
        program.within("step", Role::User(UserRole::Dynamic), |program| {
            program.parameter("instance", ParameterValue::Unsigned(number));
            program.launch(1);
        });
    }
    program.end();
    let Some(profile) = Profile::of(&sample) else {
        return;
    };

    let variants = |name| -> Vec<_> {
        let cells = profile.at(&["sample", name]).into_iter();
        let variant = |cell: &Cell| (json!(cell.parameters), cell.values["visits"]);
        cells.map(variant).collect()
    };
    let both = json!({"n": -1, "mode": "fast"});
    assert_eq!(variants("solve"), [(json!({}), 1.0), (both, 2.0)]);
    assert_eq!(variants("once"), [(json!({"n": -1}), 1.0)]);
    assert_eq!(variants("step"), [(json!({}), 0.0)]);
    let launch = ["sample", "step", "instance=2", "toyLaunch"];
    assert_eq!(profile.sum("visits", &launch), 1.0);

    let recording = sample.read();
    let mut trees = recording.processes[0].profile.trees.iter();
    let whole = trees.find_map(|tree| tree.nodes().first()).unwrap().values;
    let time = profile.sum("time", &["sample", "solve"]);
    assert!((time - recording.clock.seconds(whole.time)).abs() < 1e-12);
}

#[test]
fn user_metrics_keep_their_type_and_their_place() {
    let sample = Sample::empty();
    let mut program = sample.start(&profiling());
    program.report("time", Number::Unsigned(7));
    program.within("solve", Role::Function, |program| {
        for _ in 0..2 {
            program.report("net flux", Number::Signed(-3));
            program.report("residual", Number::real(0.25));
        }
    });
    program.end();
    let Some(profile) = Profile::of(&sample) else {
        return;
    };
    assert_eq!(profile.sum("zescore_time", &["sample"]), 7.0);
    assert_eq!(profile.sum("net_flux", &["sample", "solve"]), -6.0);
    assert_eq!(profile.sum("residual", &["sample", "solve"]), 0.5);
}

#[test]
fn counters_are_metrics_whose_means_can_be_aggregated() {
    let sample = Sample::empty();
    for config in [tracing(), profiling()] {
        let mut program = sample.start(&config);
        program.count();
        program.end();
    }
    let Some(profile) = Profile::of(&sample) else {
        return;
    };
    let path = ["sample", "KERNELS", counters::COUNTED_KERNEL];
    assert_eq!(profile.sum("beads_read", &path), 8e6);
    for cell in profile.at(&path) {
        counters::assert_near(cell.values["BUSY"], 40.0);
    }
    let seconds = profile.sum("BUSY_seconds", &path);
    counters::assert_near(seconds, 800e-6);
    counters::assert_near(profile.sum("BUSY_integral", &path) / seconds, 40.0);

    let file = std::fs::read(sample.directory().join("profile.cubex")).unwrap();
    let text = String::from_utf8_lossy(&file);
    assert!(text.contains("<uniq_name>BUSY</uniq_name>\n<dtype>MAXDOUBLE</dtype>"));
    assert_eq!(text.matches("GHOST").count(), 2);
    assert!(!text.contains("Sampled counters"));
}

#[test]
fn an_api_has_the_paradigm_that_score_p_names_like_its_tag() {
    let paradigms = [
        ("CUDA", "cuda"),
        ("HIP", "hip"),
        ("KOKKOS", "kokkos"),
        ("MPI", "mpi"),
        ("OPENMP", "openmp"),
        ("LEVEL_ZERO", "libwrap:LEVEL_ZERO"),
        ("SYCL", "libwrap:SYCL"),
    ];
    let sample = Sample::empty();
    let mut program = sample.start(&profiling());
    for (tag, _) in paradigms {
        program.call_api(tag);
    }
    program.end();
    let path = sample.directory().join("profile.cubex");
    zescore_cube_writer::write(&sample.read(), &path).unwrap();
    let file = std::fs::read(path).unwrap();
    let text = String::from_utf8_lossy(&file);
    for (tag, paradigm) in paradigms {
        let fields = format!("{tag} call</mangled_name>\n<paradigm>{paradigm}</paradigm>");
        assert!(text.contains(&fields), "{tag}");
    }
}
