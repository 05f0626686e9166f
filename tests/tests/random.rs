//! Random legal programs, measured and held against the log of the soft device or the card.
//!
//! A program must not hang, get a wrong time, or find its own timestamps changed. Counted losses
//! are allowed, and each test prints their share by reason.
//!
//! `ZESCORE_TEST_SEEDS=1000..5000` replaces the seeds of every test here. With a single number the
//! program's calls are printed too.

use std::collections::BTreeMap;
use std::io::Write;
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::process::Command;
use std::sync::Mutex;
use std::{fmt, thread};

use zescore_tests::parts::optional;
use zescore_tests::report::Report;
use zescore_tests::{Driver, Launch, Outcome, Program, need, quiet_output};

const EXECUTABLE: &str = env!("CARGO_BIN_EXE_random-program");
const NO_REUSE: &str = "target/programs/no-reuse.so";

#[test]
fn on_the_soft_device() {
    for_programs("soft", 0..300, judge);
}

#[test]
fn on_the_packaged_driver() {
    for_programs("packaged", 0..30, judge);
}

/// These programs signal an event twice or by a small copy, destroy the list, and use the event again.
#[test]
fn no_query_of_ours_writes_to_a_destroyed_list() {
    for seed in [75, 653, 2155, 2432] {
        for_programs("packaged", seed..seed + 1, judge);
    }
}

#[test]
fn on_the_lts_driver() {
    for_programs("lts", 0..30, judge);
}

#[test]
fn queries_for_counters_harm_no_program() {
    for_programs("soft", 800..830, |program| {
        judge(program.env("ZESCORE_COUNTERS", "overview"))
    });
}

#[test]
fn the_validation_layer_accepts_our_parameters() {
    for_programs("soft", 400..440, |program| {
        let program = validated(program, "ZE_ENABLE_PARAMETER_VALIDATION");
        program.bare();
        judge(program)
    });
}

#[test]
fn the_validation_layer_accepts_our_handles() {
    for_programs("queues", 500..520, |program| {
        let program = validated(program, "ZE_ENABLE_HANDLE_LIFETIME");
        program.bare();
        judge(program)
    });
}

#[test]
fn the_validation_layer_has_no_warning_about_our_events() {
    let warnings = |outcome: &Outcome| lines_with(&outcome.stderr, "Warning:");
    for_programs("textbook", 600..624, |program| {
        let program = validated(program, "ZEL_ENABLE_EVENTS_CHECKER");
        let (bare, outcome) = (warnings(&program.bare()), launched(&program));
        let measured = warnings(&outcome);
        assert!(
            measured.len() <= bare.len(),
            "{measured:#?}, and bare {bare:#?}"
        );
        Report::read(&outcome.directory())
    });
}

#[test]
fn the_validation_layer_finds_no_leak_of_ours() {
    for_programs("soft", 700..720, |program| {
        let program = validated(program, "ZEL_ENABLE_BASIC_LEAK_CHECKER");
        let (bare, outcome) = (leaks(&program.bare()), launched(&program));
        // Our objects go with their context, so they stay if the program leaves that behind.
        if !bare.iter().any(|(call, _)| call == "zeContextDestroy") {
            assert_eq!(leaks(&outcome), bare, "measured and bare");
        }
        Report::read(&outcome.directory())
    });
}

/// The program itself checks the order of its work, and the timestamps that it is given.
fn judge(program: Program) -> Report {
    let measured = program.measure();
    measured.assert_agrees_but_for_losses();
    measured.report
}

fn validated(program: Program, checker: &str) -> Program {
    program.env("ZE_ENABLE_VALIDATION_LAYER", 1).env(checker, 1)
}

fn launched(program: &Program) -> Outcome {
    let outcome = program.run(Launch::Launcher);
    outcome.assert_success();
    outcome
}

fn lines_with(text: &str, word: &str) -> Vec<String> {
    text.lines()
        .filter(|line| line.contains(word))
        .map(str::to_owned)
        .collect()
}

/// From lines that end in `zeEventDestroy = 3 ---> LEAK = 1`, the call and the last number.
fn leaks(outcome: &Outcome) -> Vec<(String, i64)> {
    assert!(
        outcome.stderr.contains("Check balance"),
        "the checker has not run"
    );
    let leak = |line: &String| match line.split_whitespace().collect::<Vec<_>>()[..] {
        [.., call, "=", _, "--->", "LEAK", "=", count] => (call.to_owned(), count.parse().unwrap()),
        _ => panic!("{line}"),
    };
    lines_with(&outcome.stderr, "LEAK")
        .iter()
        .map(leak)
        .collect()
}

/// What has become of the seeds of one test.
#[derive(Default)]
struct Tally {
    passed: usize,
    /// These fail under zescore only.
    failed: Vec<u64>,
    /// These fail without zescore too, which is the doing of the driver or the card.
    failed_bare: Vec<u64>,
    submitted: u64,
    lost: BTreeMap<String, u64>,
}

impl Tally {
    fn add(&mut self, report: Report) {
        self.passed += 1;
        self.submitted += report.operations.submitted;
        for loss in report.losses {
            *self.lost.entry(loss.reason).or_default() += loss.count;
        }
    }
}

impl fmt::Display for Tally {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let share = |count: u64| 100.0 * count as f64 / self.submitted.max(1) as f64;
        let (passed, lost, all) = (self.passed, self.lost.values().sum(), self.submitted);
        let percent = share(lost);
        writeln!(
            f,
            "{passed} seeds pass, and lose {lost} of {all} operations ({percent:.3} %)"
        )?;
        for (reason, &count) in &self.lost {
            writeln!(f, "{count:8} ({:.3} %) {reason}", share(count))?;
        }
        for (seeds, how) in [
            (&self.failed, "under zescore"),
            (&self.failed_bare, "bare too"),
        ] {
            if !seeds.is_empty() {
                writeln!(f, "    these fail {how}: {seeds:?}")?;
            }
        }
        Ok(())
    }
}

/// Goes on after a failure, since several failing seeds say more than one. A program mostly waits,
/// so a long list is run by two threads.
fn for_programs(dialect: &str, default: Range<u64>, check: impl Fn(Program) -> Report + Sync) {
    const ENOUGH_FAILURES: usize = 10;
    const LONG: usize = 100;
    /// A race may let a program through once.
    const BARE_RUNS: usize = 3;
    let driver = match dialect {
        "packaged" => Driver::Packaged,
        "lts" => Driver::Lts,
        _ => Driver::Soft,
    };
    let base = need!(need!(Program::new(EXECUTABLE)).on(driver));
    // That driver can write to a list which it has freed. With this allocator, that always crashes.
    let base = match driver {
        Driver::Packaged => base.env("LD_PRELOAD", need!(optional(NO_REUSE)).display()),
        _ => base,
    };
    let chosen = seeds();
    let seeds = chosen.clone().unwrap_or(default);
    let count = seeds.clone().count();
    if chosen.is_some() && count == 1 {
        let arguments = ["print", &seeds.start.to_string(), dialect];
        say(&quiet_output(Command::new(EXECUTABLE).args(arguments)));
    }

    let (seeds, tally) = (Mutex::new(seeds), Mutex::new(Tally::default()));
    let goes_on = |_: &u64| tally.lock().unwrap().failed.len() < ENOUGH_FAILURES;
    let next = || seeds.lock().unwrap().next().filter(goes_on);
    let work = || {
        while let Some(seed) = next() {
            let program = program(base.clone(), seed, dialect);
            let runs_bare = |_| catch_unwind(|| drop(program.bare())).is_ok();
            match catch_unwind(AssertUnwindSafe(|| check(program.clone()))) {
                Ok(report) => tally.lock().unwrap().add(report),
                Err(_) if (0..BARE_RUNS).all(runs_bare) => tally.lock().unwrap().failed.push(seed),
                Err(_) => tally.lock().unwrap().failed_bare.push(seed),
            }
        }
    };
    thread::scope(|scope| {
        for _ in 0..if count > LONG { 2 } else { 1 } {
            scope.spawn(work);
        }
    });

    let tally = tally.into_inner().unwrap();
    say(&format!(
        "{}: {tally}",
        thread::current().name().unwrap_or(dialect)
    ));
    assert!(tally.failed.is_empty(), "{tally}");
    // Intel's drivers have faults of their own, but a test of few programs would prove little.
    let excusable = if driver == Driver::Soft {
        0
    } else {
        count / 10
    };
    assert!(tally.failed_bare.len() <= excusable, "{tally}");
}

/// Unlike `eprint!`, this is not captured by the test harness.
fn say(text: &str) {
    std::io::stderr().write_all(text.as_bytes()).unwrap();
}

fn program(base: Program, seed: u64, dialect: &str) -> Program {
    let seed = seed.to_string();
    let environment = quiet_output(Command::new(EXECUTABLE).args(["environment", &seed, dialect]));
    let variables = environment.lines().filter_map(|line| line.split_once('='));
    let program = variables.fold(base, |program, (name, value)| program.env(name, value));
    program.args(["run", &seed, dialect])
}

fn seeds() -> Option<Range<u64>> {
    let text = std::env::var("ZESCORE_TEST_SEEDS").ok()?;
    let number = |text: &str| text.parse::<u64>().expect("ZESCORE_TEST_SEEDS");
    Some(match text.split_once("..") {
        Some((first, end)) => number(first)..number(end),
        None => number(&text)..number(&text) + 1,
    })
}
