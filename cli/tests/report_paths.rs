//! `zescore report`: call paths, functions, the size of a trace and the proposed filter.

mod support;

use std::fs;
use std::path::Path;

use serde_json::{Value, json};
use zescore_adapter::config::Config;
use zescore_adapter::definitions::Role::{self, Function};
use zescore_adapter::definitions::{Annotation, Region, UserRole};
use zescore_adapter::event::{Note, Number, ParameterValue};
use zescore_analysis::read::Recording;
use zescore_analysis::summary::{Summary, TraceEstimate};
use zescore_filter::Filter;

use support::sample::{
    self, KERNEL, Program, Sample, output_within_deadline, profiling, quiet_output, tracing,
};
use support::*;

const TINY: &str = "operator[](int*, long) #1";

fn measured(configs: &[Config], body: impl Fn(&mut Program)) -> Sample {
    let sample = Sample::empty();
    for config in configs {
        let mut program = sample.start(config);
        body(&mut program);
        program.end();
    }
    let output = output_within_deadline(zescore().arg("finalize").arg(sample.directory()));
    assert!(output.status.success(), "{}", stderr(&output));
    sample
}

fn report(sample: &Sample, options: &[&str]) -> String {
    quiet_output(
        zescore()
            .arg("report")
            .args(options)
            .arg(sample.directory()),
    )
}

fn json(sample: &Sample) -> Value {
    serde_json::from_str(&report(sample, &["--json"])).unwrap()
}

/// Finds the row at the end of a call path.
#[track_caller]
fn row<'a>(report: &'a Value, path: &[&str]) -> &'a Value {
    let (rows, mut parent) = (report["call_paths"].as_array().unwrap(), None);
    for name in path {
        let is_next = |row: &Value| row["parent"] == json!(parent) && row["name"] == *name;
        parent = rows.iter().position(is_next);
        assert!(parent.is_some(), "no {name} in {rows:#?}");
    }
    &rows[parent.unwrap()]
}

fn microseconds(seconds: &Value) -> f64 {
    (seconds.as_f64().unwrap() * 1e6).round()
}

fn bytes_in(path: &Path) -> u64 {
    match fs::read_dir(path) {
        Ok(entries) => entries.map(|entry| bytes_in(&entry.unwrap().path())).sum(),
        Err(_) => path.metadata().unwrap().len(),
    }
}

/// Gives the ratio of an estimate to the real size of a trace.
fn accuracy(estimate: &Value, traced: &Sample) -> f64 {
    let files = ["traces", "traces.def", "traces.otf2"];
    let sizes = files.map(|name| bytes_in(&traced.directory().join(name)));
    estimate.as_f64().unwrap() / sizes.iter().sum::<u64>() as f64
}

/// Records many short visits, except those that `filter` excludes.
fn busy(program: &mut Program, filter: &Filter) {
    let wait = Region {
        group: Some("TOY_SYNC".to_owned()),
        ..Region::new("toyWait", Role::Call)
    };
    let wait = program.measurement.region(wait);
    for _ in 0..2_000 {
        for (name, role) in [
            (TINY, Function),
            ("toyQuery", Role::Call),
            (KERNEL, Function),
        ] {
            if !filter.excludes(&Region::new(name, role)) {
                program.within(name, role, |_| {});
            }
        }
        program.within("wait", Function, |program| {
            program.thread.enter(wait, Note::None);
            program.thread.leave(Note::None);
        });
        program.within("sometimes", Function, |_| {});
    }
    program.launch_in(&["sometimes"], Function);
    program.within("rare", Function, |_| {});
}

/// Gives every visit the same length first, since the measured ones grow on a busy machine.
fn estimate_if_visits_take(recording: &mut Recording, seconds: f64) -> TraceEstimate {
    let ticks = (seconds * recording.clock.ticks_per_second as f64) as u64;
    for tree in &mut recording.processes[0].profile.trees {
        for node in tree.parts_mut().0 {
            node.values.time = node.values.visits * ticks;
        }
    }
    Summary::of(recording).trace_estimate.unwrap()
}

#[test]
fn device_time_and_bytes_are_under_the_path_that_launched_them() {
    let sample = measured(&[profiling(), profiling()], |program| {
        program.within("main", Function, |program| {
            program.within("setup", Role::User(UserRole::Phase), Program::everything);
            program.within("solve", Function, |program| {
                program.parameter("n", ParameterValue::Signed(1));
                program.launch(1);
            });
        });
        program.on_new_thread(|program| program.launch_in(&["main", "solve"], Function));
    });
    let json = json(&sample);
    let solve = row(&json, &["main", "solve"]);
    assert_eq!(solve["count"], 4);
    assert_eq!(microseconds(&solve["device_seconds"]), 8.0);
    let kernel = row(&json, &["main", "solve", "toyLaunch", KERNEL]);
    assert_eq!(
        (&kernel["kind"], &kernel["count"]),
        (&json!("kernel"), &json!(4))
    );

    let main = row(&json, &["main"]);
    let copied: u64 = sample::COPIES.iter().map(|(_, bytes)| bytes).sum();
    assert_eq!(main["bytes"], 2 * (copied + 256));
    let expected = 2.0 * (2 * sample::RECORDED + 4) as f64;
    assert!((microseconds(&main["device_seconds"]) / expected - 1.0).abs() < 0.02);

    let text = report(&sample, &[]);
    assert!(text.contains("        → axpy\n"), "{text}");
    println!("{text}");
}

#[test]
fn work_whose_call_is_not_recorded_goes_to_the_enclosing_path_or_to_none() {
    let shallow = Config {
        max_depth: 2,
        ..profiling()
    };
    let sample = measured(&[shallow], |program| {
        program.within("main", Function, |program| {
            program.launch_unseen(true);
            program.launch_unseen(false);
            program.within("a", Function, |program| {
                program.within("b", Function, |program| program.launch_unseen(true));
                program.launch_in(&["b", "c"], Function);
            });
        });
        program.launch_unseen(true);
    });
    let json = json(&sample);
    for path in [
        &["main", KERNEL][..],
        &["(unknown call path)", KERNEL],
        &["main", "a", KERNEL],
        &["main", "a", "toyLaunch", KERNEL],
        &[KERNEL],
    ] {
        assert_eq!(row(&json, path)["count"], 1, "{path:?}");
    }
}

#[test]
fn functions_alone_make_a_report_and_recursion_counts_once() {
    let sample = measured(&[profiling()], |program| {
        let sleep = |_: &mut Program| std::thread::sleep(std::time::Duration::from_millis(2));
        program.within("f", Function, |program| {
            program.within("g", Function, |p| p.within("f", Function, sleep));
        });
    });
    let json = json(&sample);
    let f = &json["functions"][0];
    assert_eq!((&f["name"], &f["count"]), (&json!("f"), &json!(2)));
    assert_eq!(f["seconds"], row(&json, &["f"])["host_seconds"]);
    assert!(microseconds(&f["self_seconds"]) >= 2_000.0);
    assert_eq!(json["notices"], json!([]));
    assert!(report(&sample, &[]).contains("Function or region"));
}

#[test]
fn a_deep_tree_is_short_in_the_text_and_whole_in_the_json() {
    const DEPTH: usize = 20_000;
    let deep = Config {
        max_depth: 2 * DEPTH as u32,
        ..profiling()
    };
    let sample = measured(&[deep], |program| {
        let region = program.measurement.region(Region::new("f", Function));
        (0..DEPTH).for_each(|_| _ = program.thread.enter(region, Note::None));
        program.launch(1);
    });
    let rows = json(&sample)["call_paths"].take();
    assert!(rows.as_array().unwrap().len() >= DEPTH + 2);
    let text = report(&sample, &[]);
    assert!(text.lines().count() < 100 && text.contains('→'), "{text}");
}

#[test]
fn api_calls_alone_show_no_tree_and_an_older_summary_is_read() {
    let sample = measured(&[profiling()], Program::everything);
    let text = report(&sample, &[]);
    assert!(!text.contains("Call path") && text.contains("A trace takes about"));

    let path = sample.directory().join("summary.json");
    let mut summary: Value = serde_json::from_slice(&fs::read(&path).unwrap()).unwrap();
    for key in ["functions", "call_paths", "trace_estimate"] {
        summary.as_object_mut().unwrap().remove(key).unwrap();
    }
    fs::write(path, summary.to_string()).unwrap();
    assert_eq!(json(&sample)["kernels"], summary["kernels"]);
    assert!(report(&sample, &["--propose-filter"]).contains("A trace takes about"));
}

#[test]
fn the_estimate_from_a_profile_is_near_the_size_of_the_trace() {
    let programs: [fn(&mut Program); 4] = [
        Program::everything,
        |program| (0..100).for_each(|_| program.everything()),
        |program| busy(program, &Filter::default()),
        |program| {
            for step in 0..2_000 {
                program.within("step", Role::User(UserRole::Code), |program| {
                    program.parameter("colour", ParameterValue::Unsigned(step % 3));
                    program.report("residual", Number::real(0.1));
                });
            }
        },
    ];
    for program in programs {
        let estimate = json(&measured(&[profiling()], program))["trace_estimate"].take();
        let accuracy = accuracy(&estimate["bytes"], &measured(&[tracing()], program));
        println!("the estimate is {accuracy:.3} of the size");
        assert!((0.95..1.05).contains(&accuracy), "{accuracy}");
    }
}

#[test]
fn the_proposed_filter_excludes_what_is_frequent_short_and_off_the_way_to_the_device() {
    let sample = measured(&[profiling()], |program| {
        let in_force = "SCOREP_REGION_NAMES_BEGIN EXCLUDE gone";
        program
            .measurement
            .annotate(None, Annotation::FILTER, in_force);
        busy(program, &Filter::default());
    });
    let excluded = |recording: &Recording, filter: &Filter| -> Vec<String> {
        let excluded = recording.regions.iter().filter(|r| filter.excludes(r));
        excluded.map(|region| region.name.clone()).collect()
    };
    let mut recording = sample.read();
    let of_long_visits = estimate_if_visits_take(&mut recording, 11e-6).filter;
    assert_eq!(
        excluded(&recording, &of_long_visits.parse().unwrap()),
        [""; 0]
    );

    let path = sample.directory().join("summary.json");
    let mut summary: Value = serde_json::from_slice(&fs::read(&path).unwrap()).unwrap();
    summary["trace_estimate"] = json!(estimate_if_visits_take(&mut recording, 9e-6));
    fs::write(path, summary.to_string()).unwrap();
    let text = report(&sample, &["--propose-filter"]);
    let filter: Filter = text.parse().unwrap();
    assert_eq!(excluded(&recording, &filter), [TINY, "toyQuery"], "{text}");
    assert!(filter.excludes(&Region::new("gone", Function)));
    assert!(!filter.excludes(&Region::new("operator[](int**, long) #1", Function)));

    let filtered = measured(&[tracing()], |program| busy(program, &filter));
    let accuracy = accuracy(
        &json(&sample)["trace_estimate"]["filtered_bytes"],
        &filtered,
    );
    println!("{text}\nthe estimate is {accuracy:.3} of the size");
    assert!((0.95..1.05).contains(&accuracy), "{accuracy}");
    assert!(report(&sample, &[]).contains("--propose-filter"));
}
