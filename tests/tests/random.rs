//! Random legal programs, measured and held against the soft device's log.
//!
//! `ZESCORE_TEST_SEEDS=1000..5000`, or a single number, replaces the seeds of every test here.
//! `random-program print SEED DIALECT` shows what a program does.

use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::process::Command;
use std::thread;

use zescore_tests::{Launch, Outcome, Program, US, need, quiet_output};

const EXECUTABLE: &str = env!("CARGO_BIN_EXE_random-program");

#[test]
fn queries_for_counters_harm_no_program() {
    for_programs("supported", 800..830, |program| {
        program
            .env("ZESCORE_COUNTERS", "overview")
            .measure()
            .assert_agrees();
    });
}

#[test]
fn traces_agree_with_the_log() {
    for_programs("supported", 0..300, |program| {
        let (bare, measured) = (program.bare(), program.measure());
        // This comes first because it names what is missing.
        measured.assert_has_all_that_ran(US);
        measured.assert_agrees();
        measured.assert_same_commands_as(&bare);
    });
}

#[test]
fn beyond_the_known_limits_no_time_is_wrong() {
    for_programs("any", 300..360, |program| {
        program.measure().assert_nothing_is_made_up(US);
    });
}

#[test]
fn the_validation_layer_accepts_our_parameters() {
    for_programs("supported", 400..440, |program| {
        let program = validated(program, "ZE_ENABLE_PARAMETER_VALIDATION");
        program.bare();
        program.measure().assert_agrees();
    });
}

#[test]
fn the_validation_layer_accepts_our_handles() {
    for_programs("queues", 500..520, |program| {
        let program = validated(program, "ZE_ENABLE_HANDLE_LIFETIME");
        program.bare();
        program.measure().assert_agrees();
    });
}

#[test]
fn the_validation_layer_has_no_warning_about_our_events() {
    let warnings = |outcome: &Outcome| lines_with(&outcome.stderr, "Warning:");
    // Three more signal a lasting stand-in twice, and the last has one in a list that never runs.
    let seeds = (600..620).chain([5002, 5040, 5044, 7401]);
    for_programs("textbook", seeds, |program| {
        let program = validated(program, "ZEL_ENABLE_EVENTS_CHECKER");
        let (bare, measured) = (warnings(&program.bare()), warnings(&launched(&program)));
        assert!(
            measured.len() <= bare.len(),
            "{measured:#?}, and bare {bare:#?}"
        );
    });
}

#[test]
fn the_validation_layer_finds_no_leak_of_ours() {
    for_programs("supported", 700..720, |program| {
        let program = validated(program, "ZEL_ENABLE_BASIC_LEAK_CHECKER");
        let bare = leaks(&program.bare());
        // Our objects go with their context, so they stay if the program leaves that behind.
        if !bare.iter().any(|(call, _)| call == "zeContextDestroy") {
            assert_eq!(leaks(&launched(&program)), bare, "measured and bare");
        }
    });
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

/// Goes on after a failure, since several failing seeds say more than one. A program mostly waits,
/// so a long list is run in two halves at once.
fn for_programs(dialect: &str, default: impl Iterator<Item = u64>, check: impl Fn(Program) + Sync) {
    const ENOUGH: usize = 10;
    const LONG: usize = 100;
    let base = need!(Program::new(EXECUTABLE));
    let fails = |&seed: &u64| {
        let program = program(base.clone(), seed, dialect);
        catch_unwind(AssertUnwindSafe(|| check(program))).is_err()
    };
    let seeds: Vec<_> = seeds().map_or_else(|| default.collect(), Iterator::collect);
    let failing = |part: &[u64]| Vec::from_iter(part.iter().copied().filter(fails).take(ENOUGH));
    let (first, second) = seeds.split_at(if seeds.len() > LONG {
        seeds.len() / 2
    } else {
        0
    });
    let failed = thread::scope(|scope| {
        let (first, second) = (scope.spawn(|| failing(first)), failing(second));
        [first.join().unwrap(), second].concat()
    });
    assert!(
        failed.is_empty(),
        "in dialect `{dialect}` these seeds fail: {failed:?}"
    );
}

fn program(base: Program, seed: u64, dialect: &str) -> Program {
    let seed = seed.to_string();
    let environment = quiet_output(Command::new(EXECUTABLE).args(["environment", &seed]));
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
