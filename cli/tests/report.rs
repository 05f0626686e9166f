//! `zescore report`.

mod support;

use std::process::Stdio;

use serde_json::{Value, json};
use support::sample::{self, Sample, output_within_deadline, profiling, quiet_output};
use support::waiting::exit_status;
use support::*;

fn finalized(sample: Sample) -> Sample {
    let output = output_within_deadline(zescore().arg("finalize").arg(sample.directory()));
    assert!(output.status.success(), "{}", stderr(&output));
    sample
}

#[test]
fn json_has_the_accounting_and_the_tables() {
    let sample = finalized(Sample::of(&[profiling()]));
    let text = quiet_output(zescore().args(["report", "--json"]).arg(sample.directory()));
    let report: Value = serde_json::from_str(&text).unwrap();

    assert_eq!(
        (&report["version"], &report["complete"]),
        (&json!(1), &json!(true))
    );
    let operations = json!({
        "submitted": 63, "recorded": 62, "filtered": 0, "lost": 1, "late": 0, "adjusted": 0
    });
    assert_eq!(report["operations"], operations);
    let loss = json!({"reason": "not finished when the program ended", "count": 1});
    assert_eq!(report["losses"], json!([loss]));

    let assert_near = |value: &Value, expected: f64| {
        let ratio = value.as_f64().unwrap() / expected;
        assert!((0.98..1.02).contains(&ratio), "{value} is not {expected}");
    };
    assert_eq!(report["kernels"][0]["name"], sample::KERNEL);
    assert_eq!(report["kernels"][0]["count"], sample::LAUNCHES);
    assert_near(&report["kernels"][0]["seconds"], 100e-6);
    assert_eq!(report["copies"][1]["direction"], "device to host");
    assert_near(&report["copies"][1]["bytes_per_second"], 4096.0 / 2e-6);
    assert_near(&report["processes"][0]["copy_seconds"], 8e-6);
    assert_near(&report["queues"][0]["busy_seconds"], 124e-6);
    assert_eq!(report["graphs"][0]["count"], sample::REPLAYS);
    let node = &report["graphs"][0]["nodes"][1];
    assert_eq!(node["name"], sample::AWKWARD_NAME);
    for key in ["mean_seconds", "min_seconds", "max_seconds"] {
        assert_near(&node[key], 2e-6);
    }
}

#[test]
fn operations_that_do_not_add_up_are_an_internal_error_in_every_form() {
    let sample = Sample::empty();
    let mut program = sample.start(&profiling());
    program.launch(1);
    program.queue.submit();
    program.end();
    let sample = finalized(sample);
    let report = |options: &[&str]| {
        let mut command = zescore();
        command.current_dir(sample.scratch.path());
        let output = command.arg("report").arg(sample.directory()).args(options);
        let output = output_within_deadline(output);
        assert!(output.status.success(), "{}", stderr(&output));
        stdout(&output).to_owned()
    };
    let error = "internal error: the operations of Toy[0:0] do not add up \
        (2 submitted, but 1 recorded, 0 filtered and 0 lost); please report this";

    let json: Value = serde_json::from_str(&report(&["--json"])).unwrap();
    assert_eq!(json["complete"], false);
    assert_eq!(json["processes"][0]["incomplete"], error);
    assert_eq!(json["losses"], json!([]));
    let text = report(&[]);
    assert!(
        text.contains("(incomplete)") && text.contains(error),
        "{text}"
    );
    report(&["--html", "-o", "page.html"]);
    let page = std::fs::read_to_string(sample.scratch.path().join("page.html")).unwrap();
    assert!(page.contains(error));
}

#[test]
fn text_has_every_table_and_no_control_character() {
    let sample = finalized(Sample::of(&[profiling(), profiling()]));
    let brief = quiet_output(zescore().arg("report").arg(sample.directory()));
    assert!(
        !brief.contains("Toy[0:0]") && !brief.contains("node 0"),
        "{brief}"
    );
    let text = quiet_output(zescore().args(["report", "--all"]).arg(sample.directory()));
    for part in [
        "  axpy\n",
        "10.0 GiB",
        "toyLaunch",
        "Toy[0:0] of process 1 on Abacus",
        "node 0: first",
        "2 lost: not finished",
        "the abacus is slow",
    ] {
        assert!(text.contains(part), "{part} is not in\n{text}");
    }
    assert!(!text.contains(|c: char| c.is_control() && c != '\n'));
}

#[test]
fn an_unfinalized_directory_gives_the_same_report_and_is_not_changed() {
    let sample = Sample::of(&[sample::tracing()]);
    let mut report = zescore();
    report.args(["report", "--json"]).arg(sample.directory());
    let early = output_within_deadline(&mut report);
    assert_one_message(&early, 0, "zescore finalize");
    assert_eq!(names_in(sample.directory()).len(), 1);
    let _sample = finalized(sample);
    assert_eq!(quiet_output(&mut report), stdout(&early));
}

#[test]
fn a_closed_pipe_is_no_error() {
    let sample = finalized(Sample::of(&[profiling()]));
    let (_, pipe) = std::io::pipe().unwrap();
    let mut report = zescore();
    report.arg("report").arg(sample.directory());
    let mut child = report.stdout(pipe).stderr(Stdio::piped()).spawn().unwrap();
    assert!(exit_status(&mut child).success());
    assert_eq!(stderr(&child.wait_with_output().unwrap()), "");
}

#[test]
fn a_large_job_lists_only_the_graphs_that_ran_again() {
    let graphs = |processes, is_job: bool| {
        let sample = Sample::empty();
        for rank in 0..processes {
            let mut program = sample.start(&profiling());
            if is_job {
                program
                    .measurement
                    .annotate(None, "job", &format!("key {rank}"));
            }
            let [once, twice] = [(); 2].map(|()| program.measurement.graph());
            for graph in [once, twice, twice] {
                program.replay(graph);
            }
            program.end();
        }
        let (sample, mut command) = (finalized(sample), zescore());
        let text = quiet_output(command.args(["report", "--json"]).arg(sample.directory()));
        let report: Value = serde_json::from_str(&text).unwrap();
        assert_eq!(report["operations"]["recorded"], 6 * processes);
        report["graphs"].as_array().unwrap().len()
    };
    assert_eq!((graphs(64, true), graphs(65, true)), (2 * 64, 65));
    assert_eq!(graphs(65, false), 2 * 65);
}

#[test]
fn counters_add_up_over_processes() {
    use sample::counters::{COUNTED_KERNEL, assert_near, numbers};

    let sample = Sample::empty();
    let mut program = sample.start(&sample::tracing());
    program.count();
    program.launch(1);
    program.end();
    let mut program = sample.start(&profiling());
    // Its ids of the counters then differ from the first process's.
    let mut other = sample.read().counters.remove(2);
    other.description = "Said in other words".to_owned();
    program.measurement.counter(other);
    program.count();
    program.launch_counted(800_000, &numbers(0, 0, 80.0));
    program.end();
    let sample = finalized(sample);

    let text = quiet_output(zescore().args(["report", "--json"]).arg(sample.directory()));
    let report: Value = serde_json::from_str(&text).unwrap();
    let (kernel, samples) = (&report["kernel_counters"][0], &report["counter_samples"][0]);
    let facts = |of: &Value, keys: [&str; 3]| json!(keys.map(|key| &of[key]));
    let launches = facts(kernel, ["name", "count", "measured"]);
    assert_eq!(launches, json!([COUNTED_KERNEL, 7, 5]));
    let read = facts(&kernel["counters"][0], ["name", "rule", "value"]);
    assert_eq!(read, json!(["beads.read", "sum", 8_000_000]));
    assert_near(kernel["counters"][2]["value"].as_f64().unwrap(), 60.0);
    assert_near(kernel["bytes_per_second"].as_f64().unwrap(), 6e9);
    assert_eq!(report["kernel_counters"][1]["measured"], 0);
    let counts = facts(samples, ["taken", "dropped", "gaps"]);
    assert_eq!(counts, json!([6, 14, 2]));
    assert_near(samples["read_bytes_per_second"].as_f64().unwrap(), 2e6);

    let text = quiet_output(zescore().arg("report").arg(sample.directory()));
    for part in [
        "Counters of triad, from 5 of 7 launches",
        "7.63 MiB   1.53 MiB  beads.read",
        "memory bandwidth (2.00 MB/s read, 10.0 kB/s written)",
        "serialises kernels",
        "5 of 8 launches have counter values",
        "6 taken, 14 dropped, and an unknown number in 2 places; choose a longer",
    ] {
        assert!(text.contains(part), "{part} is not in {text}");
    }
}

#[test]
fn an_export_has_a_kernels_counters_as_arguments_and_samples_as_tracks() {
    let sample = Sample::empty();
    let mut program = sample.start(&sample::tracing());
    program.count();
    program.end();
    let sample = finalized(sample);

    let mut export = zescore();
    let export = export.args(["export", "-o", "-"]).arg(sample.directory());
    let file: Value = serde_json::from_slice(&output_within_deadline(export).stdout).unwrap();
    let arguments = |key: &str, value: &str, member: &str| {
        let events = file["traceEvents"].as_array().unwrap().iter();
        let found = events.filter(|event| event[key] == value);
        Value::from_iter(found.filter_map(|event| event["args"].get(member).cloned()))
    };
    let values = json!([
        {"beads.read (bytes)": 1_000_000, "WRITTEN (bytes)": 0, "BUSY (%)": 100.0},
        {"beads.read (bytes)": 3_000_000, "WRITTEN (bytes)": 800_000, "BUSY (%)": 20.0},
    ]);
    assert_eq!(arguments("cat", "kernel", "counters"), values);
    let track = |counter| arguments("name", "Toy Device 0", counter);
    assert_eq!(track("beads.read (bytes)"), json!([1000, 2000, 3000]));
    assert_eq!(track("BUSY (%)"), json!([25.0, 75.0]));
}
