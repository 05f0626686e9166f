//! Asking for counters costs neither the GPU nor the timeline.

use level_zero_sys::*;
use zescore_tests::parts::{loader, product};
use zescore_tests::ze::*;
use zescore_tests::{Launch, MS, Measured, Program, cases, check_each, need, program};

use super::device::{first_groups, open_streamer};
use super::{assert_no_complaint, assert_one_complaint, counted, rightly_counted, sampled, zet};
use crate::support::{pairs, run_kernels, sleep};

/// Each fault of the soft device, with words of its cause and its remedy on a machine that has no
/// Intel GPU. Intel's driver gives the same errors for the sysctl and for busy counters.
const FAULTS: [(&str, [&str; 2]); 5] = [
    (
        "no-library",
        ["does not start with ZET_ENABLE_METRICS=1", "intel-metrics-"],
    ),
    ("stalls-only", ["only stall sampling", "intel-metrics-"]),
    ("paranoid", ["keeps them from users", "sysctl dev."]),
    ("busy", ["busy", "end the other tool"]),
    ("none", ["has no metrics", "install a release"]),
];

/// A real sysctl decides which of those two is blamed, whatever the soft device plays.
fn can_tell(fault: &str) -> bool {
    let has = |driver| std::path::Path::new("/proc/sys/dev").join(driver).exists();
    let is_decided = ["paranoid", "busy"].contains(&fault) && (has("i915") || has("xe"));
    if is_decided {
        eprintln!("skipped: the fault {fault}, since this machine has an Intel GPU");
    }
    !is_decided
}

/// Some calls of ours are refused, which `Program::measure` would not have.
#[track_caller]
fn despite_refusals(program: &Program, launch: Launch) -> Measured {
    let outcome = program.run(launch);
    outcome.assert_success();
    let measured = outcome.results();
    measured.assert_agrees();
    measured
}

#[test]
fn each_obstacle_gets_one_message_and_the_timeline_is_whole() {
    let program = program!(|| run_kernels(3));
    let ways = [
        (counted(program.clone()), Launch::Launcher),
        (
            counted(program.clone()).soft("API", "1.12"),
            Launch::Preload,
        ),
        (sampled(program), Launch::Preload),
    ];
    let all = pairs(&ways, FAULTS).map(|((program, launch), (fault, words))| {
        (
            (fault, *launch, words),
            program.clone().soft("METRICS", fault),
        )
    });
    check_each(
        all.filter(|((fault, ..), _)| can_tell(fault)),
        |(_, launch, words), program| {
            let measured = despite_refusals(&program, launch);
            assert_eq!(measured.trace.kernels().count(), 3);
            assert_eq!(
                (rightly_counted(&measured), measured.trace.samples.len()),
                (0, 0)
            );
            assert_one_complaint(&measured, &words);
        },
    );
}

#[test]
fn a_failed_query_costs_only_its_own_values() {
    let program = counted(program!(|| run_kernels(5)));
    for fault in ["FAIL_QUERY", "LOSE_QUERY"] {
        let measured = despite_refusals(&program.clone().soft(fault, 2), Launch::Launcher);
        assert_eq!(rightly_counted(&measured), 4);
        assert_one_complaint(&measured, &["1 kernel launch has no", "the query failed"]);
    }
}

#[test]
fn a_variable_that_the_user_has_set_is_named_as_the_cause() {
    let program = program!(|| assert_ne!(zescore_tests::ze_try!(Init(0)), ZE_RESULT_SUCCESS));
    let program = program.soft("METRICS", "no-library");
    let outcome = program.env("ZET_ENABLE_METRICS", 1).run(Launch::Launcher);
    outcome.assert_success();
    let cause = "does not start with ZET_ENABLE_METRICS=1";
    assert!(outcome.stderr.contains(cause), "{}", outcome.stderr);
}

#[test]
fn a_device_that_another_job_samples_is_called_busy() {
    let program = program!(|| {
        run_kernels(1);
        if std::env::var_os("IS_FIRST").is_some() {
            std::fs::write("sampling", "").unwrap();
            sleep(60_000 * MS);
        }
    });
    let locks = tempfile::tempdir().unwrap();
    let program = sampled(program).soft("METRIC_LOCKS", locks.path().display());
    let first = program.clone().env("IS_FIRST", 1).start(Launch::Preload);
    first.wait_for_file("sampling");
    let second = program.run(Launch::Launcher);
    first.signal(libc::SIGKILL);
    first.wait();
    second.assert_success();
    assert_one_complaint(&second.results(), &["zetMetricStreamerOpen"]);
}

#[test]
fn metrics_are_switched_on_under_every_loader_and_api() {
    let program = program!(|| {
        let gpu = Gpu::open();
        let (list, done) = (gpu.immediate(OUT_OF_ORDER), gpu.event(EventKind::Plain));
        list.launch(gpu.kernel("first"), ());
        list.launch(gpu.kernel("second"), done);
        done.wait();
    });
    for version in ["1.8", "1.21", "1.33"] {
        let program = counted(program.clone()).libraries(&[&need!(loader(version))]);
        let program = program.soft("API", "1.12");
        let measured = despite_refusals(&program, Launch::Preload);
        assert_no_complaint(&measured);
        assert_eq!(rightly_counted(&measured), 2);
    }
}

#[test]
fn a_program_that_reads_counters_itself_gets_them() {
    let programs = cases(
        pairs(["counted", "sampled"], [true, false]),
        |(_, is_linked)| {
            run_kernels(2);
            let gpu = Gpu::open();
            let (
                [mut group, _],
                Gpu {
                    context, device, ..
                },
            ) = (first_groups(gpu), gpu);
            let activated = match is_linked {
                false => zet!(ContextActivateMetricGroups(context, device, 1, &mut group)),
                // SAFETY: this finds what the dynamic linker would, which has the API's type.
                true => unsafe {
                    let name = c"zetContextActivateMetricGroups".as_ptr();
                    let found = libc::dlsym(libc::RTLD_DEFAULT, name);
                    let activate: zet_pfnContextActivateMetricGroups_t = std::mem::transmute(found);
                    activate.unwrap()(context, device, 1, &mut group)
                },
            };
            assert_eq!(
                [activated, open_streamer(gpu, group)],
                [ZE_RESULT_SUCCESS; 2]
            );
            run_kernels(2);
        },
    );
    check_each(programs, |(way, _), program| {
        let is_counted = way == "counted";
        let measured = if is_counted { counted } else { sampled }(program).measure();
        measured.assert_agrees();
        assert_eq!(rightly_counted(&measured), if is_counted { 2 } else { 0 });
        assert_one_complaint(&measured, &["the program uses hardware counters itself"]);
    });
}

#[test]
fn the_doctor_finds_each_obstacle_and_calls_the_timeline_healthy() {
    let doctor = need!(Program::new(product("zescore"))).args(["doctor"]);
    let healthy = doctor.bare().stdout;
    assert!(
        healthy.contains("ok      Device 0, counters: 7 groups"),
        "{healthy}"
    );
    for (fault, words) in FAULTS.into_iter().filter(|(fault, _)| can_tell(fault)) {
        let said = counted(doctor.clone()).soft("METRICS", fault).bare().stdout;
        assert!(said.contains("absent  Device 0, counters: "), "{said}");
        assert!(
            said.contains(words[0]) && !said.contains("FAILED"),
            "{said}"
        );
    }
}
