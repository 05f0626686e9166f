//! Random legal programs, measured and held against the soft device's log.
//!
//! `ZESCORE_TEST_SEEDS=1000..5000`, or a single number, replaces the seeds of every test here.
//! `random-program print SEED` shows what a program does.

use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::process::Command;

use zescore_tests::{Program, US, need, quiet_output};

const EXECUTABLE: &str = env!("CARGO_BIN_EXE_random-program");

#[test]
fn traces_agree_with_the_log() {
    for_seeds(0..300, |seed| {
        let measured = need!(program(seed, &[])).measure();
        // This comes first because it names what is missing.
        measured.assert_has_all_that_ran(US);
        measured.assert_agrees();
    });
}

#[test]
fn beyond_the_known_limits_no_time_is_wrong() {
    for_seeds(300..360, |seed| {
        let measured = need!(program(seed, &["beyond-limits"])).measure();
        measured.assert_nothing_is_made_up(US);
    });
}

fn program(seed: u64, options: &[&str]) -> Option<Program> {
    let seed = seed.to_string();
    let program = Program::new(EXECUTABLE)?.args(["run", &seed]).args(options);
    let environment = quiet_output(Command::new(EXECUTABLE).args(["environment", &seed]));
    let variables = environment.lines().filter_map(|line| line.split_once('='));
    Some(variables.fold(program, |program, (name, value)| program.env(name, value)))
}

/// Goes on after a failure, since several failing seeds say more than one.
fn for_seeds(default: Range<u64>, check: impl Fn(u64)) {
    const ENOUGH: usize = 10;
    let fails = |&seed: &u64| catch_unwind(AssertUnwindSafe(|| check(seed))).is_err();
    let failed: Vec<_> = seeds()
        .unwrap_or(default)
        .filter(fails)
        .take(ENOUGH)
        .collect();
    assert!(failed.is_empty(), "these seeds fail: {failed:?}");
}

fn seeds() -> Option<Range<u64>> {
    let text = std::env::var("ZESCORE_TEST_SEEDS").ok()?;
    let number = |text: &str| text.parse::<u64>().expect("ZESCORE_TEST_SEEDS");
    Some(match text.split_once("..") {
        Some((first, end)) => number(first)..number(end),
        None => number(&text)..number(&text) + 1,
    })
}
