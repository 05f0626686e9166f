//! Our code is safe wherever the program calls it.

use zescore_tests::build::Build;
use zescore_tests::parts::repository;
use zescore_tests::report::Report;
use zescore_tests::{Launch, need};

use crate::support::*;

#[test]
fn threads_may_be_cancelled() {
    let plain = need!(Build::for_safety("cancel.c")).finish();
    let instrumented = need!(Build::for_safety("cancel.c")).instrumented().finish();
    for (built, how) in [
        (&plain, "polling"),
        (&plain, "launching"),
        (&instrumented, "asynchronous"),
    ] {
        let program = need!(built.program()).args([how]);
        let everything = "all";
        let (_, report) = measure(&program.env("SCOREP_LEVEL_ZERO_ENABLE", everything));
        assert_eq!(visits(&report, "step"), 10, "{how}");
        assert!(report.complete && report.operations.lost == 0, "{how}");
    }
}

#[test]
fn an_instrumented_signal_handler_may_interrupt_malloc() {
    let built = need!(Build::for_safety("handler.c"))
        .instrumented()
        .finish();
    for arguments in [&[][..], &["on its own stack"]].repeat(10) {
        let measured = need!(built.program()).args(arguments).measure();
        assert_eq!(visits(&measured.report, "solve"), 1);
        assert_eq!(measured.trace.kernels().count(), 10);
    }
}

#[test]
fn a_signal_handler_may_exit_or_jump() {
    let built = need!(Build::for_safety("timeout.c"));
    let built = built.instrumented().finish();
    let program = need!(built.program()).profile_only();
    for _ in 0..10 {
        let (_, report) = measure(&program);
        assert_eq!(visits(&report, "before"), 10);
        assert!(report.complete, "{:?}", report.notices);

        let preloaded = program.run(Launch::Preload);
        assert_eq!(visits(&Report::read(&preloaded.directory()), "before"), 10);

        let (outcome, report) = measure(&program.clone().args(["jump"]));
        assert_eq!(visits(&report, "before"), 10);
        assert_eq!(report.complete, visits(&report, "after") == 10);
        assert!(report.complete || outcome.stderr.contains("by longjmp"));
    }
}

#[test]
fn an_instrumented_allocator_may_hold_its_lock() {
    let allocator = repository("tests/programs/safety/allocator.c");
    let build = need!(Build::for_safety("work.c")).args([allocator]);
    let built = build.instrumented().finish();
    let measured = need!(built.program()).verify();
    assert!(visits(&measured.report, "carve") > 0);
    assert_eq!(measured.trace.kernels().count(), 10);
}

#[test]
fn a_signal_handler_may_fork() {
    let built = need!(Build::for_safety("forks.c")).finish();
    let (_, report) = measure(&need!(built.program()).profile_only());
    assert!(report.complete && visits(&report, "step") == 10);
}
