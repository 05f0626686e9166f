//! Memory and disk stay bounded, however long the job.

use zescore_tests::build::Build;
use zescore_tests::parts::{namespaces, product};
use zescore_tests::report::Report;
use zescore_tests::ze::{EventKind, Gpu, IN_ORDER};
use zescore_tests::{Launch, check_each, need, program};

use crate::support::*;

#[test]
fn distinct_values_beyond_a_bound_take_no_memory_and_keep_their_visits() {
    /// One process is measured at both counts. The peaks of two equal processes differ by several
    /// MiB, since the timing of checkpoints decides which freed blocks the heap can reuse.
    const STEPS: [u64; 2] = [500_000, 2_500_000];
    let built = need!(Build::for_safety("steps.c")).with_macros().finish();
    let program = need!(built.program());
    for what in ["number", "text", "name"] {
        let program = program.clone().args([what]).args(STEPS);
        let (outcome, report) = measure(&program.profile_only());
        assert_eq!(
            visits(&report, "step") + visits(&report, "(others)"),
            STEPS[1],
            "{what}"
        );
        assert_has_notice(&report, &["further"]);
        let peaks: Vec<u64> = outcome.stdout.lines().flat_map(str::parse).collect();
        let [few, many] = peaks.try_into().unwrap();
        assert!(many < few + 4096, "{what}: {few} KiB, and then {many} KiB");
    }
}

#[test]
fn an_idle_process_does_not_write_its_call_tree_again() {
    let built = need!(Build::for_safety("paths.c")).instrumented().finish();
    let (outcome, report) = measure(&need!(built.program()).profile_only());
    let written: Vec<u64> = outcome.stdout.lines().flat_map(str::parse).collect();
    assert!(
        written[0] > 200_000 && written[1] - written[0] < 10_000,
        "{written:?}"
    );
    assert_eq!(visits(&report, "left") + visits(&report, "right"), 65_535);
}

#[test]
fn a_trace_leaves_room_on_the_disk_and_goes_on_as_a_profile() {
    /// The journal has to outgrow each disk even on a fast machine, whose times take fewer bytes.
    const LAUNCHES: u64 = 250_000;
    let program = program!(|| {
        let gpu = Gpu::open();
        let (list, kernel) = (gpu.immediate(IN_ORDER), gpu.kernel("work").lasting(0));
        for _ in 0..LAUNCHES / 100 {
            (0..100).for_each(|_| list.launch(kernel, ()));
            list.wait();
        }
        std::fs::write("disk/checkpoint", vec![1; 512 << 10]).unwrap();
    });
    let namespaces = need!(namespaces());
    let cases = [("3m", ""), ("7m", ""), ("3m", "--journal-directory node")];
    check_each(
        cases.map(|it| (it, program.clone())),
        |(size, options), program| {
            let script = r#"mkdir disk; mount -t tmpfs -o size=$SIZE none disk || exit 99
        "$ZESCORE" run --trace $OPTIONS -o disk/out -- "$0" "$@" && cp -r disk/out results"#;
            let program = program
                .env("SIZE", size)
                .env("OPTIONS", options)
                .env("ZESCORE", product("zescore").display());
            let program = program
                .soft("LOG", "/dev/null")
                .started_by("sh", &["-c", script]);
            let outcome = program.started_by("unshare", namespaces).bare();
            assert!(
                outcome.stderr.contains("goes on as a profile"),
                "{}",
                outcome.stderr
            );
            assert!(outcome.directory().join("profile.cubex").exists());

            outcome.finalize();
            assert!(outcome.directory().join("traces.otf2").exists());
            let report = Report::read(&outcome.directory());
            assert_eq!(visits(&report, "work"), LAUNCHES, "{:?}", report.losses);
            assert_eq!(visits(&report, "zeCommandListAppendLaunchKernel"), LAUNCHES);
            assert!(!report.complete);
        },
    );
}

#[test]
fn a_wait_without_a_timeout_is_polling() {
    let program = program!(|| {
        let gpu = Gpu::open();
        let event = gpu.event(EventKind::Plain);
        (0..1000).for_each(|_| assert!(!event.wait_for(0)));
        event.signal();
        event.wait();
    });
    let polling = program
        .clone()
        .env("SCOREP_LEVEL_ZERO_ENABLE", "default,polling");
    for (program, calls) in [(program, 1), (polling, 1001)] {
        let trace = program.run(Launch::Launcher).results().trace;
        assert_eq!(trace.named("zeEventHostSynchronize").len(), calls);
    }
}
