//! Recording a part of a run.

use zescore_tests::parts::product;
use zescore_tests::report::Report;
use zescore_tests::{Launch, Outcome, Program, need};

use crate::ranges::{plugin, python};

fn run(program: Program, options: &[&str]) -> Outcome {
    let arguments = [&["run", "-o", "results"], options, &["--"]].concat();
    program
        .started_by(product("zescore"), &arguments)
        .run(Launch::Bare)
}

/// The time that the findings divide up is that during which recording was on. Work that was
/// submitted just before a pause may reach into it.
#[track_caller]
fn assert_only_recorded_time_is_judged(report: &Report) {
    let (process, device) = (&report.processes[0], &report.findings.devices[0]);
    let unused =
        device.before_seconds + device.idle_seconds + device.after_seconds + device.unknown_seconds;
    let recorded = process.seconds - process.paused_seconds;
    let is_right = unused <= recorded + 1e-6 && recorded <= unused + device.busy_seconds + 1e-6;
    assert!(is_right, "{process:?} and {device:?}");
}

#[test]
fn a_program_that_starts_paused_is_recorded_once_it_resumes() {
    let plugin = need!(plugin());
    for options in [&["--start-paused", "--trace"][..], &["--start-paused"]] {
        let outcome = run(need!(python(&plugin, "pauses")), options);
        outcome.assert_success();
        let report = Report::read(&outcome.directory());
        let all = report.operations;
        assert_eq!((all.recorded, all.filtered, all.lost), (20, 20, 0));
        assert!(report.processes[0].paused_seconds > 1.0);
        if options.contains(&"--trace") {
            assert_only_recorded_time_is_judged(&report);
        }
    }
}

#[test]
fn only_the_time_between_from_and_to_is_recorded() {
    let program = need!(Program::built("steady"));
    let outcome = run(program, &["--trace", "--from", "0.5", "--to", "1.25"]);
    outcome.assert_success();
    let report = Report::read(&outcome.directory());
    let (process, all) = (&report.processes[0], report.operations);
    assert!(
        all.recorded > 0 && all.filtered > 0 && all.lost == 0,
        "{all:?}"
    );
    let recorded = process.seconds - process.paused_seconds;
    assert!((recorded - 0.75).abs() < 0.1, "{process:?}");
    assert!(report.queues[0].idle_seconds <= recorded);
    assert!(report.findings.devices[0].unknown_seconds > 0.0);
    assert_only_recorded_time_is_judged(&report);

    let trace = outcome.results().trace;
    let earliest = trace.clock.offset + trace.clock.ticks_per_second * 4 / 10;
    assert!(trace.visits.iter().all(|it| it.start > earliest));
}

#[test]
fn a_part_that_makes_no_sense_is_refused() {
    for (options, cause) in [
        (
            &["--from", "soon"][..],
            "--from \"soon\": expected a number of seconds",
        ),
        (
            &["--from", "3", "--to", "2"],
            "the end has to be later than 3 s",
        ),
        (
            &["--trace-ranks", "3-1"],
            "--trace-ranks \"3-1\": expected ranks",
        ),
    ] {
        let outcome = run(need!(Program::new("true")), options);
        assert_eq!(outcome.status.code(), Some(2));
        assert!(outcome.stderr.contains(cause), "{}", outcome.stderr);
    }
}
