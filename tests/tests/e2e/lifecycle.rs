//! How a process comes by the loader, and how it ends.

use std::collections::BTreeMap;
use std::os::unix::process::ExitStatusExt;

use zescore_tests::parts::optional;
use zescore_tests::{Launch, Program, US, check_each, need};

use crate::support::names;

/// As in `endings.c`.
const KERNELS: usize = 1000;

fn ending(arguments: &[&str]) -> Option<Program> {
    Some(Program::built("endings")?.args(arguments))
}

#[test]
fn objects_may_be_destroyed_while_the_process_exits() {
    let endings = ["destructor", "atexit"].map(|name| Some((name, ending(&[name])?)));
    check_each(endings.into_iter().flatten(), |_, program| {
        assert_eq!(program.verify().trace.kernels().count(), KERNELS);
    });
}

#[test]
fn work_that_an_exit_handler_starts_or_waits_for_is_recorded() {
    for version in ["1.8", "1.21", "1.33"] {
        let loader = need!(zescore_tests::parts::loader(version));
        let measured = need!(ending(&["late-work"])).libraries(&[&loader]).verify();
        assert_eq!(measured.trace.kernels().count(), KERNELS + 2);
    }
}

#[test]
fn endings_without_exit_handlers_lose_no_finished_work() {
    for (name, complete) in [("_exit", true), ("exec", false)] {
        let outcome = need!(ending(&[name])).run(Launch::Launcher);
        outcome.assert_success();
        let measured = outcome.results();
        measured.assert_agrees();
        assert_eq!(measured.report.complete, complete);
    }
}

#[test]
fn the_process_ends_with_the_programs_last_thread() {
    let measured = need!(Program::built("last-thread")).measure();
    assert_eq!(measured.outcome.stdout, "the last thread ends\n");
}

#[test]
fn exit_does_not_wait_for_work_in_flight() {
    let measured = need!(ending(&["in-flight"])).measure();
    measured.assert_has_all_that_ran(US);
    assert_eq!(measured.trace.kernels().count(), KERNELS);
    assert_eq!(measured.report.operations.lost, 3);
    assert!(measured.outcome.elapsed.as_secs() < 10);
}

#[test]
fn a_forked_child_is_measured_by_itself_and_leaves_its_parent_alone() {
    let measured = need!(ending(&["fork"])).verify();
    let mut kernels = BTreeMap::<_, usize>::new();
    for kernel in measured.trace.kernels() {
        *kernels.entry(kernel.location.pid).or_default() += 1;
    }
    let processes = measured.report.processes.iter();
    let kernels: Vec<_> = processes.map(|process| kernels.get(&process.pid)).collect();
    assert_eq!(kernels, [Some(&(KERNELS + 1)), Some(&KERNELS)]);
}

#[test]
fn finished_work_survives_a_deadly_signal_and_is_marked_incomplete() {
    let deaths = [
        (libc::SIGSEGV, Launch::Launcher),
        (libc::SIGTERM, Launch::Launcher),
        (libc::SIGKILL, Launch::Launcher),
        (libc::SIGKILL, Launch::Preload),
    ];
    let program = need!(ending(&["signal"]));
    let programs = deaths.map(|death| (death, program.clone().args([death.0])));
    check_each(programs, |(signal, launch), program| {
        let outcome = program.run(launch);
        assert_eq!(outcome.status.signal(), Some(signal), "{}", outcome.stderr);
        if launch == Launch::Preload {
            outcome.finalize();
        }
        let measured = outcome.results();
        assert!(!measured.report.complete);
        measured.assert_agrees();
        assert_eq!(measured.trace.kernels().count(), KERNELS);
    });
}

#[test]
fn a_loader_that_is_opened_late_and_closed_gives_the_same_trace_as_a_linked_one() {
    let plug_in = need!(optional("target/programs/heat.so"));
    let late = need!(Program::built("open-late")).args([plug_in.display()]);
    let (late, linked) = (
        late.verify().trace,
        need!(Program::built("heat")).verify().trace,
    );
    assert_eq!(names(late.calls()), names(linked.calls()));
    assert_eq!(late.operations().count(), linked.operations().count());
}

#[test]
fn a_loader_may_be_closed_and_opened_again() {
    let plug_in = need!(optional("target/programs/heat.so"));
    let twice = [plug_in.display(), plug_in.display()];
    let measured = need!(Program::built("open-late")).args(twice).verify();
    assert_eq!(measured.trace.named("zeModuleCreate").len(), 2);
}

#[test]
fn two_programs_of_a_script_are_both_measured_with_separate_totals() {
    let other = need!(optional("target/programs/endings"));
    let script = ["-c", r#""$0" return && "$1""#, other.to_str().unwrap()];
    let measured = need!(Program::built("heat"))
        .started_by("sh", &script)
        .verify();
    let [endings, heat] = &measured.report.processes[..] else {
        panic!("{:?}", measured.report.processes);
    };
    assert!(endings.kernel_seconds > 0.0 && endings.copy_seconds == 0.0);
    assert!(heat.kernel_seconds > 0.0 && heat.copy_seconds > 0.0);
}

#[test]
fn plain_preloading_works_without_the_launcher() {
    let outcome = need!(Program::built("heat")).run(Launch::Preload);
    outcome.assert_success();
    assert!(outcome.directory().join("profile.cubex").exists());
    let measured = outcome.results();
    assert!(measured.report.complete);
    measured.assert_agrees();
}
