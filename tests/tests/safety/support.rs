//! What the tests share.

use zescore_tests::build::{Build, Built};
use zescore_tests::parts::product;
use zescore_tests::report::Report;
use zescore_tests::{Launch, Outcome, Program};

/// `work.c` as a program, which launches ten kernels.
pub fn work() -> Option<Built> {
    Some(Build::for_safety("work.c")?.finish())
}

/// A shell script in which `$WORK` is [`work`], and `$ZESCORE` is the command.
pub fn script(work: &Built, text: &str) -> Option<Program> {
    let shell = Program::new("sh")?.args(["-c", text]);
    let shell = shell.env("WORK", work.executable().display());
    Some(shell.env("ZESCORE", product("zescore").display()))
}

/// Runs under `zescore run`, and has to succeed. The trace is not read.
#[track_caller]
pub fn measure(program: &Program) -> (Outcome, Report) {
    let outcome = program.run(Launch::Launcher);
    outcome.assert_success();
    let report = Report::read(&outcome.directory());
    (outcome, report)
}

/// The report of the experiment `name` in the run's working directory.
#[track_caller]
pub fn report_in(outcome: &Outcome, name: &str) -> Report {
    Report::read(&outcome.directory().with_file_name(name))
}

/// The visits of the functions, kernels and calls whose names begin like this.
pub fn visits(report: &Report, start: &str) -> u64 {
    let functions = report.functions.iter().map(|it| (&it.name, it.count));
    let others = report.kernels.iter().chain(&report.calls);
    let all = functions.chain(others.map(|it| (&it.name, it.count)));
    all.filter(|it| it.0.starts_with(start))
        .map(|it| it.1)
        .sum()
}

#[track_caller]
pub fn assert_has_notice(report: &Report, parts: &[&str]) {
    let has_all = |notice: &String| parts.iter().all(|part| notice.contains(part));
    assert!(report.notices.iter().any(has_all), "{:?}", report.notices);
}
