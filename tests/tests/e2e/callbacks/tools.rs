//! The examples, loaded in each way, with and without an experiment.

use std::path::Path;

use zescore_tests::log::Kind;
use zescore_tests::parts::{loader, product};
use zescore_tests::{Launch, Outcome, Program, need};

use crate::sycl::{Adapter, suite};

fn with_rust_tool(program: Program) -> Program {
    let libraries = ["libzescore.so", "libkernel_times.so"].map(product);
    program.env(
        "LD_PRELOAD",
        std::env::join_paths(libraries).unwrap().display(),
    )
}

fn kernels_that_ran(outcome: &Outcome) -> usize {
    let log = outcome.log.iter();
    log.filter(|entry| entry.kind == Kind::Kernel).count()
}

#[track_caller]
fn assert_all_kernels_are_summed(outcome: &Outcome) {
    outcome.assert_success();
    let lines = outcome.stderr.lines();
    let counts = lines.filter_map(|line| line.strip_prefix("kernel-times: ")?.split(' ').next());
    let sum: usize = counts.map(|count| count.parse::<usize>().unwrap()).sum();
    assert!(
        sum > 0 && sum == kernels_that_ran(outcome),
        "{}",
        outcome.stderr
    );
}

fn has_experiment(outcome: &Outcome) -> bool {
    let folder = outcome.directory();
    let entries = folder.parent().unwrap().read_dir().unwrap();
    entries
        .flatten()
        .any(|entry| entry.path().is_dir() && !entry.file_name().to_string_lossy().starts_with('.'))
}

#[test]
fn the_rust_example_writes_an_experiment_only_if_the_user_asks() {
    let plain = need!(Program::built("heat"));
    let heat = with_rust_tool(plain.clone());
    let alone = heat.run(Launch::Bare);
    assert_all_kernels_are_summed(&alone);
    assert!(!has_experiment(&alone) && alone.messages().is_empty());

    let asked = heat.env("SCOREP_ENABLE_PROFILING", true);
    assert!(has_experiment(&asked.run(Launch::Bare)));

    let tool = product("libkernel_times.so");
    let measured = plain.env("ZESCORE_TOOLS", tool.display()).measure();
    assert_all_kernels_are_summed(&measured.outcome);
    measured.assert_agrees();
}

#[test]
fn a_tool_that_cannot_be_loaded_is_refused_before_the_program_starts() {
    let heat = need!(Program::built("heat"));
    for (tool, cause) in [
        ("/no/such.so", "No such file"),
        (
            concat!(env!("CARGO_MANIFEST_DIR"), "/Cargo.toml"),
            "no shared library",
        ),
    ] {
        let outcome = heat
            .clone()
            .env("ZESCORE_TOOLS", tool)
            .run(Launch::Launcher);
        assert_eq!((outcome.status.code(), &*outcome.stdout), (Some(2), ""));
        assert!(outcome.stderr.contains(tool) && outcome.stderr.contains(cause));
    }
}

#[test]
fn the_rust_example_sees_all_that_a_sycl_program_runs() {
    for adapter in [Adapter::V2, Adapter::V1Regular] {
        let program = with_rust_tool(need!(suite(adapter, &["graph"])));
        assert_all_kernels_are_summed(&program.run(Launch::Bare));
    }
}

#[test]
fn the_c_example_is_clean_under_address_sanitizer() {
    let library = product("libzescore.so");
    let folders: [&Path; 2] = [&need!(loader("default")), library.parent().unwrap()];
    let heat = need!(Program::built("heat-logged")).libraries(&folders);
    let outcome = heat.run(Launch::Bare);
    outcome.assert_success();
    let is_timed = |line: &&str| line.starts_with("launch-log: queue") && line.ends_with(" ns");
    let timed = outcome.stderr.lines().filter(is_timed).count();
    assert!(timed > kernels_that_ran(&outcome) && !has_experiment(&outcome));

    let measured = heat.measure();
    assert_eq!(measured.report.operations.recorded, timed as u64);
    let summary = format!("launch-log: {timed} operations");
    assert!(measured.outcome.stderr.contains(&summary));
}

#[test]
fn a_library_that_comes_too_late_in_the_search_order_says_so() {
    let library = product("libzescore.so");
    let folders: [&Path; 2] = [&need!(loader("default")), library.parent().unwrap()];
    let heat = need!(Program::built("heat")).libraries(&folders);
    let tool = need!(zescore_tests::parts::optional(
        "target/programs/launch-log.so"
    ));
    let outcome = heat.env("LD_PRELOAD", tool.display()).run(Launch::Bare);
    outcome.assert_success();
    assert!(
        outcome.stderr.contains("put it into LD_PRELOAD"),
        "{}",
        outcome.stderr
    );
}
