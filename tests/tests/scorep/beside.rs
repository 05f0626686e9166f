//! Runs with the small host in Score-P's place.

use std::collections::BTreeMap;
use std::fs;
use std::process::Command;

use zescore_tests::parts::product;
use zescore_tests::same::{assert_as_by_one_process, copy_journals, written_ahead};
use zescore_tests::trace::Trace;
use zescore_tests::ze::{Gpu, IN_ORDER};
use zescore_tests::{Launch, Program, cases, check_each, need, program, quiet_output};

use crate::host::{self, Host, Location, Timer};
use crate::support::*;

const STEPS: usize = 50;

/// Launches `for_b1` from `b1` and `for_b2` from `b2`, in turns.
fn launch_in_turns(host: &Host, location: &Location) {
    let gpu = Gpu::open();
    let list = gpu.immediate(IN_ORDER);
    let kernels = ["b1", "b2"].map(|name| (name, gpu.kernel(format!("for_{name}"))));
    for (name, kernel) in kernels.into_iter().cycle().take(2 * STEPS) {
        host.region(location, name, || list.launch(kernel, ()));
    }
    list.wait();
}

fn launch_once(name: &str) {
    let gpu = Gpu::open();
    let list = gpu.immediate(IN_ORDER);
    list.launch(gpu.kernel(name), ());
    list.wait();
}

fn one_thread(timer: Timer) {
    host::run(timer, 1, |host| {
        host.region(host.master(), "bool", || {
            launch_in_turns(host, host.master())
        });
    });
}

fn counts<const N: usize>(counts: [(&str, usize); N]) -> BTreeMap<String, usize> {
    counts.map(|(key, count)| (key.to_owned(), count)).into()
}

#[test]
fn each_launch_is_under_its_function_whatever_the_two_clocks() {
    use Timer::*;
    let timers = [
        (Tsc, "tsc"),
        (Tsc, "clock_gettime"),
        (MonotonicRaw, "clock_gettime"),
        (Monotonic, "clock_gettime"),
        (Monotonic, "tsc"),
        (Gettimeofday, "gettimeofday"),
    ];
    let programs = cases(timers, |(theirs, _)| {
        host::run(theirs, 2, |host| {
            host.parallel(|location| launch_in_turns(host, location));
            std::thread::spawn(|| launch_once("stray")).join().unwrap();
        });
    });
    check_each(programs, |(_, ours), program| {
        let program = program.env("SCOREP_TIMER", ours);
        let measured = program.env("SCOREP_ENABLE_PROFILING", false).measure();
        let mut launches = launches_in(&measured.trace);
        for rank in ["MPI Rank 0", "MPI Rank 1"] {
            for (name, thread) in [("b1", 0), ("b2", 0), ("b1", 1), ("b2", 1)] {
                let key = format!("for_{name} from {name} on {rank}/Thread {thread}");
                assert_eq!(launches.remove(&key), Some(STEPS), "{key}: {launches:#?}");
            }
        }
        let is_stray =
            |key: &String| key.starts_with("stray from nowhere") && key.contains("/Pthread");
        assert!(
            launches.len() == 2 && launches.keys().all(is_stray),
            "{launches:#?}"
        );

        // Rank 1 is a second off, so this holds only if its streams have its offsets.
        let trace = &measured.trace;
        for main in trace.named("main") {
            let mut own = trace
                .kernels()
                .filter(|k| k.location.pid == main.location.pid);
            assert!(own.all(|kernel| main.start <= kernel.start && kernel.end <= main.end));
        }
        let outcome = &measured.outcome;
        assert_holds_all_of(&outcome.directory(), &scorep_directory(outcome));
    });
}

#[test]
fn the_profile_has_the_launches_on_scoreps_paths() {
    need!(shared());
    let program = program!(|| one_thread(Timer::Tsc));
    for program in [program.clone(), program.profile_only()] {
        let outcome = program.run(Launch::Launcher);
        outcome.assert_success();
        let expected = counts([
            ("main > bool > b1 on Process/Master thread", STEPS),
            ("main > bool > b2 on Process/Master thread", STEPS),
        ]);
        assert_eq!(need!(launches_in_profile(&outcome.directory())), expected);
    }
}

#[test]
fn a_workers_path_begins_where_its_team_was_forked() {
    let program = program!(|| host::run(Timer::Tsc, 1, |host| {
        host.region(host.master(), "bool", || {
            host.parallel(|location| host.region(location, "b1", || launch_once("work")));
        });
        // Without Score-P's results, the profile shows our own view.
        std::process::exit(0);
    }));
    let outcome = program.profile_only().run(Launch::Launcher);
    assert!(outcome.stderr.contains("not merged"), "{}", outcome.stderr);
    let launches = need!(launches_in_profile(&outcome.directory()));
    let on_path = |key: &String| key.starts_with("main > bool > b1 on");
    assert!(
        launches.len() == 2 && launches.keys().all(on_path),
        "{launches:#?}"
    );
}

#[test]
fn calls_outside_of_scoreps_time_and_processes_are_kept() {
    let program = program!(|| {
        if std::env::var_os("CHILD").is_some() {
            return launch_once("in_child");
        }
        launch_once("before");
        host::run(Timer::Gettimeofday, 1, |host| {
            launch_once("during");
            host.unrecorded(|| launch_once("unrecorded"));
            let mut child = std::process::Command::new(std::env::current_exe().unwrap());
            child.args(std::env::args().skip(1)).env("CHILD", "1");
            assert!(child.status().unwrap().success());
        });
        launch_once("after");
    });
    let measured = program.env("SCOREP_ENABLE_PROFILING", false).measure();
    let mut launches = launches_in(&measured.trace);
    let child = launches
        .keys()
        .find(|key| key.starts_with("in_child from nowhere on Process 1/"));
    launches.remove(&child.expect("the child has a group of its own").clone());
    let expected = counts([
        ("after from nowhere on MPI Rank 0/Thread 0", 1),
        ("before from nowhere on MPI Rank 0/Thread 0", 1),
        ("during from main on MPI Rank 0/Thread 0", 1),
    ]);
    assert_eq!(launches, expected);
}

#[test]
fn a_directory_that_both_want_goes_to_scorep() {
    need!(shared());
    let program = program!(|| one_thread(Timer::Tsc)).env("SCOREP_EXPERIMENT_DIRECTORY", "results");
    let program = program.env("SCOREP_OVERWRITE_EXPERIMENT_DIRECTORY", false);
    for launch in [Launch::Launcher, Launch::Preload] {
        let outcome = program.run(launch);
        outcome.assert_success();
        let (theirs, ours) = (
            outcome.directory(),
            folder(&outcome).join("results-zescore"),
        );
        assert!(
            outcome.messages()[0].contains("results-zescore"),
            "{}",
            outcome.stderr
        );
        assert_eq!(fs::read_dir(&theirs).unwrap().count(), 4);
        assert!(!print(&theirs, &[]).contains(LAUNCH));
        assert_eq!(
            launches_in(&Trace::read(&ours.join("traces.otf2"))).len(),
            2
        );
    }
}

#[test]
fn a_program_that_uses_no_device_leaves_only_scoreps_directory() {
    need!(shared());
    let program = program!(|| host::run(Timer::Tsc, 1, |_| {
        assert_eq!(
            std::env::var("SCOREP_SUBSTRATE_PLUGINS").unwrap(),
            "other,zescore"
        );
    }));
    let program = program.env("SCOREP_EXPERIMENT_DIRECTORY", "results");
    let program = program.env("SCOREP_SUBSTRATE_PLUGINS", "other");
    for launch in [Launch::Launcher, Launch::Preload] {
        let outcome = program.run(launch);
        outcome.assert_success();
        assert_eq!(fs::read_dir(outcome.directory()).unwrap().count(), 4);
        assert!(!folder(&outcome).join("results-zescore").exists());
    }
}

#[test]
fn a_failed_merge_leaves_our_results_and_finalize_tries_again() {
    need!(shared());
    let program = program!(|| {
        one_thread(Timer::Monotonic);
        fs::rename("theirs/traces/0.evt", "events").unwrap();
    });
    let measured = program
        .env("SCOREP_EXPERIMENT_DIRECTORY", "theirs")
        .measure();
    let (ours, folder) = (measured.outcome.directory(), folder(&measured.outcome));
    let messages = measured.outcome.messages();
    assert!(
        messages[1].contains("not merged") && messages[1].contains("damaged"),
        "{messages:?}"
    );
    assert!(!print(&ours, &["-G"]).contains("MPI Rank 0"));
    assert_eq!(measured.trace.kernels().count(), 2 * STEPS);

    fs::rename(folder.join("events"), folder.join("theirs/traces/0.evt")).unwrap();
    let finalize = || String::from_utf8(zescore("finalize", [&ours]).stderr).unwrap();
    assert!(finalize().contains("zescore: merged with"));
    assert_holds_all_of(&ours, &folder.join("theirs"));
    assert!(finalize().contains("already finished"));
}

#[test]
fn the_tasks_of_a_job_share_a_merge() {
    let program = program!(|| {
        host::run(Timer::Monotonic, 2, |host| {
            host.parallel(|location| launch_in_turns(host, location));
        });
    });
    let program = program
        .env("PALS_APID", 1)
        .env("SCOREP_ENABLE_PROFILING", false);
    let outcome = program.measure().outcome;
    let again = folder(&outcome).join("again");
    copy_journals(&outcome.directory(), &again);
    let script = r#"for r in 0 1; do PALS_APID=2 PALS_RANKID=$r "$0" finalize "$1" & done; wait"#;
    let mut tasks = Command::new("sh");
    tasks.env("ZESCORE_LOG", "info").args(["-c", script]);
    let output = tasks.arg(product("zescore")).arg(&again).output().unwrap();
    let messages = String::from_utf8(output.stderr).unwrap();
    assert!(messages.contains("zescore: merged with"), "{messages}");
    assert_eq!(written_ahead(&messages), (2, 2));
    assert_holds_all_of(&again, &scorep_directory(&outcome));
    for directory in [&again, &outcome.directory()] {
        assert_as_by_one_process(directory);
    }
}

#[test]
fn merging_by_hand_gives_the_same_and_refuses_another_run() {
    need!(shared());
    let program = program!(|| one_thread(Timer::Tsc));
    let [first, second] = [(); 2].map(|()| program.run(Launch::Launcher));
    let (theirs, ours) = (scorep_directory(&first), first.directory());
    let before = [contents(&theirs), contents(&ours)];
    let [moved, out, other] = ["moved", "out", "other"].map(|name| folder(&first).join(name));

    copy(&theirs, &moved);
    merge(&moved, Some(&ours), &out).unwrap();
    assert_eq!(print(&out, &[]), print(&ours, &[]));
    assert_eq!(launches_in_profile(&out), launches_in_profile(&ours));
    assert!(zescore("report", [&out]).status.success());

    let unrelated = [
        scorep_directory(&second),
        out,
        shared().unwrap().join("otf2/mpi-ping-pong"),
    ];
    let causes = ["not from the same run", "zescore's already", "missing"];
    for (directory, cause) in unrelated.iter().zip(causes) {
        assert_refused(merge(directory, Some(&ours), &other), cause);
    }
    assert_refused(
        merge(&theirs, Some(&ours), &theirs.join("out")),
        "never changed",
    );
    assert!([contents(&theirs), contents(&ours)] == before);

    let profiled = program.profile_only().run(Launch::Launcher);
    let outcome = merge(&theirs, Some(&profiled.directory()), &other);
    assert_refused(outcome, "not from the same run");
}

#[test]
fn of_several_experiments_in_a_run_each_is_merged_by_hand() {
    let program = program!(|| one_thread(Timer::Tsc)).env("SCOREP_ENABLE_PROFILING", false);
    let twice = r#"for name in a b; do SCOREP_EXPERIMENT_DIRECTORY=$name "$@"; done"#;
    let outcome = program
        .started_by("sh", &["-c", twice, "sh"])
        .run(Launch::Launcher);
    assert!(
        outcome.stderr.contains("2 experiments"),
        "{}",
        outcome.stderr
    );
    for (name, other) in [("a", "Process 1"), ("b", "Process 0")] {
        let [theirs, out] = [name, other].map(|name| folder(&outcome).join(name));
        merge(&theirs, Some(&outcome.directory()), &out).unwrap();
        assert_holds_all_of(&out, &theirs);
        let launches = launches_in(&Trace::read(&out.join("traces.otf2")));
        for group in ["MPI Rank 0", other] {
            let key = format!("for_b1 from b1 on {group}/");
            assert!(
                launches.keys().any(|found| found.starts_with(&key)),
                "{launches:#?}"
            );
        }
    }
}

#[test]
fn other_libraries_are_still_found_by_the_callers_search_path() {
    let scratch = tempfile::tempdir().unwrap();
    let source = "#include <dlfcn.h>\n\
        int main(void) { return !dlopen(\"libown.so\", RTLD_NOW) || !dlopen(0, RTLD_NOW); }";
    fs::write(scratch.path().join("main.c"), source).unwrap();
    for words in [
        "-shared -xc /dev/null -o libown.so",
        "main.c -o main -ldl -Wl,--enable-new-dtags,-rpath,$ORIGIN",
    ] {
        quiet_output(
            Command::new("cc")
                .args(words.split(' '))
                .current_dir(&scratch),
        );
    }
    let program = need!(Program::new(scratch.path().join("main")));
    program.run(Launch::Launcher).assert_success();
}

#[test]
fn a_merged_directory_says_so_in_its_default_name() {
    need!(shared());
    let program = program!(|| one_thread(Timer::Tsc));
    let outcome = program
        .started_by(product("zescore"), &["run", "--trace", "--"])
        .run(Launch::Bare);
    outcome.assert_success();
    let names = fs::read_dir(folder(&outcome))
        .unwrap()
        .map(|it| it.unwrap().file_name().into_string().unwrap());
    let merged: Vec<_> = names
        .filter(|it| it.starts_with("scorep-") && it.ends_with("-merged"))
        .collect();
    assert!(
        merged.len() == 1 && outcome.messages()[0].contains(&merged[0]),
        "{}",
        outcome.stderr
    );
    assert!(print(&folder(&outcome).join(&merged[0]), &[]).contains(LAUNCH));
}
