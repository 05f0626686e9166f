//! The end-to-end tests of `make quick`. They need only the demo's program and one loader.

use zescore_tests::report::Report;
use zescore_tests::{Launch, Program, need};

#[test]
fn the_trace_of_the_demo_agrees_with_the_log_of_the_device() {
    let measured = need!(Program::built("heat")).verify();
    assert_eq!(measured.trace.kernels().count(), 300);
}

#[test]
fn a_profile_of_the_demo_gives_a_report_with_its_kernel() {
    let program = need!(Program::built("heat")).profile_only();
    let outcome = program.run(Launch::Launcher);
    outcome.assert_success();
    assert!(outcome.directory().join("profile.cubex").exists());

    let report = Report::read(&outcome.directory());
    assert!(report.complete);
    assert_eq!(report.kernels.iter().map(|it| it.count).sum::<u64>(), 300);
    let text = Report::text(&outcome.directory());
    assert!(text.contains("heat_step"), "{text}");
}
