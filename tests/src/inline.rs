//! Programs that are closures in a test.
//!
//! The test's executable is started again with just that test, and with a variable that turns the
//! call of [`cases`] into a run of the closure. So a test has one such call, before any other run,
//! and the closure is written in the test function itself, whose name it gives away.

use std::fmt::Debug;
use std::panic::{AssertUnwindSafe, catch_unwind};

use crate::Program;

const CASE: &str = "ZESCORE_TEST_CASE";

/// The program that runs a closure. Ends the test if it has to be skipped.
#[macro_export]
macro_rules! program {
    ($body:expr) => {
        $crate::need!($crate::cases([()], |()| $body()).next()).1
    };
}

/// For each case, the program that runs `body` on it. Gives none if the test has to be skipped.
pub fn cases<Case: Debug, Body: FnOnce(Case)>(
    cases: impl IntoIterator<Item = Case>,
    body: Body,
) -> impl Iterator<Item = (Case, Program)> {
    let mut cases = cases.into_iter();
    if let Ok(index) = std::env::var(CASE) {
        body(cases.nth(index.parse().unwrap()).unwrap());
        std::process::exit(0);
    }
    let test = enclosing_test(std::any::type_name::<Body>());
    let this_test = Program::new(std::env::current_exe().unwrap()).map(|program| {
        let options = ["--exact", "--include-ignored", "--nocapture", "--quiet"];
        program.args(options).args(["--test-threads=1", test])
    });
    cases.enumerate().map_while(move |(index, case)| {
        eprintln!("case {index}: {case:?}");
        Some((case, this_test.clone()?.env(CASE, index)))
    })
}

/// Checks every case, also after one has failed, and then names all that did, each with its cause.
/// `ZESCORE_TEST_ONLY` leaves out the cases whose names lack its text.
#[track_caller]
pub fn check_each<Case: Debug>(
    cases: impl IntoIterator<Item = (Case, Program)>,
    check: impl Fn(Case, Program),
) {
    let only = std::env::var("ZESCORE_TEST_ONLY").unwrap_or_default();
    let failures = cases.into_iter().filter_map(|(case, program)| {
        let name = Some(format!("{case:?}")).filter(|name| name.contains(&only))?;
        let panic = catch_unwind(AssertUnwindSafe(|| check(case, program))).err()?;
        let cause = panic.downcast_ref::<String>().map_or("", String::as_str);
        Some(format!("{name}: {cause:.2000}"))
    });
    let failures: Vec<_> = failures.collect();
    assert!(failures.is_empty(), "failed:\n{}", failures.join("\n"));
}

/// Calls [`Program::verify`] for every case.
#[track_caller]
pub fn verify_each<Case: Debug>(cases: impl IntoIterator<Item = (Case, Program)>) {
    check_each(cases, |_, program| drop(program.verify()));
}

/// Gives `module::test`, from `executable::module::test::{{closure}}`.
fn enclosing_test(closure: &str) -> &str {
    let path = closure.split_once("::{{closure}}");
    let (function, _) = path.expect("a program is a closure in its test");
    function.split_once("::").unwrap().1
}
