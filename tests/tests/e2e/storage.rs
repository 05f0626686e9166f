//! File systems that fail, and journals that are kept on their node.

use std::fs;
use std::process::Command;

use zescore_tests::parts::{namespaces, product};
use zescore_tests::report::Report;
use zescore_tests::{Launch, MS, Outcome, Program, US, cases, check_each, need, program};

use crate::support::{in_script, pairs, run_kernels, sleep};

/// For the journals: the experiment, and a folder on the node.
const PLACES: [&str; 2] = ["", "node"];

/// What the processes themselves have said, as opposed to the closing lines.
fn warnings(outcome: &Outcome) -> Vec<&str> {
    let mut messages = outcome.messages();
    messages.retain(|message| message.contains("the results will be incomplete"));
    messages
}

#[test]
fn on_a_disk_that_others_fill_the_job_runs_on_with_one_warning_and_what_was_written_is_usable() {
    let program = program!(|| {
        run_kernels(300);
        // What is older than a second has been written.
        sleep(1_000 * MS);
        std::fs::write(format!("ready.{}", std::process::id()), "").unwrap();
        while !std::fs::exists("full").unwrap() {
            sleep(MS);
        }
        run_kernels(3_000);
        println!("finished");
    });
    let script = r#"mkdir disk; mount -t tmpfs -o size=16m none disk || exit 99
        rank 0 -o disk/out & rank 1 -o disk/out & rank 2 -o disk/out &
        until [ $(ls | grep -c ready) = 3 ]; do sleep 0.01; done
        cat /dev/zero >disk/filler; touch full; wait
        cp -r disk/out results"#;
    let outcome = in_script(program, script)
        .started_by("unshare", need!(namespaces()))
        .run(Launch::Bare);
    assert_eq!(outcome.stdout.matches("finished").count(), 3);
    let [warning] = warnings(&outcome)[..] else {
        panic!("{}", outcome.stderr);
    };
    assert!(warning.contains("No space left"), "{warning}");

    assert!(outcome.finalize().contains("No space left"));
    let measured = outcome.results();
    measured.assert_nothing_is_made_up(US);
    let operations = measured.report.operations;
    assert!(!measured.report.complete && operations.recorded >= 300);
    assert_eq!(operations.submitted, 3 * 3_300);
}

#[test]
fn a_disk_without_room_for_the_directory_costs_only_the_measurement() {
    let script = "mkdir disk; mount -t tmpfs -o nr_inodes=2 none disk || exit 99
        touch disk/last; rank 1 -o disk/out && rank 0 -o disk/out";
    let program = in_script(program!(|| run_kernels(10)), script);
    let outcome = program.started_by("unshare", need!(namespaces())).bare();
    let [message] = outcome.messages()[..] else {
        panic!("{}", outcome.stderr);
    };
    assert!(message.contains("No space left") && message.ends_with("unmeasured"));
    assert_eq!(outcome.log.len(), 2 * 10);
}

#[test]
fn a_limit_on_the_size_of_files_does_not_end_the_program() {
    let programs = cases([Launch::Launcher, Launch::Preload], |_| {
        run_kernels(100);
        sleep(300 * MS);
        let limit = libc::rlimit {
            rlim_cur: 40_000,
            rlim_max: libc::RLIM_INFINITY,
        };
        // SAFETY: `limit` is valid for reading.
        unsafe { libc::setrlimit(libc::RLIMIT_FSIZE, &limit) };
        run_kernels(3_000);
    });
    check_each(programs, |launch, program| {
        let outcome = program.soft("LOG", "/dev/null").run(launch);
        outcome.assert_success();
        assert_eq!(warnings(&outcome).len(), 1, "{}", outcome.stderr);
        outcome.finalize();
        let report = outcome.results().report;
        assert!(!report.complete && report.operations.recorded >= 100);
        assert_eq!(report.operations.submitted, 3_100);
    });
}

#[test]
fn a_removed_directory_is_written_again_and_marked() {
    let programs = cases(pairs([Launch::Launcher, Launch::Preload], PLACES), |_| {
        run_kernels(10);
        fs::remove_dir_all("results").unwrap();
        run_kernels(10);
    });
    check_each(programs, |(launch, place), program| {
        let outcome = program.env("ZESCORE_JOURNAL_DIRECTORY", place).run(launch);
        outcome.assert_success();
        assert_eq!(warnings(&outcome).len(), 1, "{}", outcome.stderr);
        let measured = outcome.results();
        measured.assert_agrees();
        assert!(!measured.report.complete);
    });
}

#[test]
fn ranks_that_end_far_apart_are_all_in_a_directory_that_was_removed() {
    let program = program!(|| {
        run_kernels(10);
        fs::write(std::env::var("SLURM_PROCID").unwrap(), "").unwrap();
        let go = format!("go{}", std::env::var("SLURM_PROCID").unwrap());
        while !fs::exists(&go).unwrap() {
            sleep(10 * MS);
        }
    });
    let script = "rank 0 -o results & first=$!; rank 1 -o results &
        until [ -e 0 -a -e 1 ]; do sleep 0.01; done
        rm -r results; touch go0; wait $first; touch go1; wait";
    let outcome = in_script(program, script).bare();
    assert_eq!(warnings(&outcome).len(), 1, "{}", outcome.stderr);
    outcome.results().assert_agrees();
}

#[test]
fn a_directory_that_is_moved_elsewhere_can_be_finalized_there() {
    let program = program!(|| {
        run_kernels(10);
        fs::rename("results", "elsewhere").unwrap();
        run_kernels(10);
    });
    for place in PLACES {
        let program = program.clone().env("ZESCORE_JOURNAL_DIRECTORY", place);
        let outcome = program.run(Launch::Launcher);
        outcome.assert_success();
        assert_eq!(outcome.messages().len(), 1, "{}", outcome.stderr);
        fs::rename(
            outcome.directory().with_file_name("elsewhere"),
            outcome.directory(),
        )
        .unwrap();
        outcome.finalize();
        outcome.results().assert_agrees();
    }
}

#[test]
fn a_full_node_costs_only_the_local_journal() {
    let script = "mkdir disk; mount -t tmpfs -o nr_inodes=2 none disk || exit 99
        touch disk/last; rank 0 -o results --journal-directory disk";
    let program = in_script(program!(|| run_kernels(10)), script);
    let measured = program
        .started_by("unshare", need!(namespaces()))
        .bare()
        .results();
    measured.assert_agrees();
    assert!(measured.report.notices[0].contains("No space left"));
}

fn is_empty(outcome: &Outcome, folder: &str) -> bool {
    let mut entries = fs::read_dir(outcome.directory().with_file_name(folder)).unwrap();
    entries.next().is_none()
}

#[test]
fn local_journals_reach_the_experiment_however_the_program_ends() {
    let endings = [&["return"][..], &["_exit"], &["signal", "9"]];
    let program = need!(Program::built("endings"));
    let programs = endings.map(|ending| (ending, program.clone().args(ending)));
    check_each(programs, |ending, program| {
        let script = "for r in 0 1 2; do rank $r -o results --journal-directory node & done; wait";
        let outcome = in_script(program, script).run(Launch::Bare);
        assert!(is_empty(&outcome, "node"));
        let measured = outcome.results();
        measured.assert_agrees();
        assert_eq!(measured.report.complete, ending[0] != "signal");
    });
}

#[test]
fn a_local_journal_whose_launcher_was_killed_is_missed_until_it_is_gathered() {
    let program = program!(|| {
        run_kernels(10);
        sleep(1_000 * MS);
        fs::write("ready", "").unwrap();
        sleep(60_000 * MS);
    });
    let running = program
        .env("ZESCORE_JOURNAL_DIRECTORY", "node")
        .start(Launch::Launcher);
    running.wait_for_file("ready");
    running.signal(libc::SIGKILL);
    let outcome = running.wait();

    // As on a login node, which does not see the journal.
    let [node, hidden] = ["node", "hidden"].map(|name| outcome.directory().with_file_name(name));
    fs::rename(&node, &hidden).unwrap();
    assert!(outcome.finalize().contains("still on their nodes: 1"));
    assert!(!Report::read(&outcome.directory()).complete);

    fs::rename(&hidden, &node).unwrap();
    let mut gather = Command::new(product("zescore"));
    zescore_tests::quiet_output(
        gather
            .args(["finalize", "--gather"])
            .arg(outcome.directory()),
    );
    assert!(is_empty(&outcome, "node"));
    outcome.finalize();
    outcome.results().assert_agrees();
}

#[test]
fn an_unusable_local_folder_is_refused_by_the_launcher_and_passed_over_without_it() {
    let program = program!(|| run_kernels(10)).env("ZESCORE_JOURNAL_DIRECTORY", "/dev/null/x");
    let refused = program.run(Launch::Launcher);
    assert_eq!(refused.status.code(), Some(2));
    assert!(refused.stderr.contains("/dev/null/x") && !refused.directory().exists());

    let measured = program.run(Launch::Preload).results();
    measured.assert_agrees();
    assert!(measured.report.notices[0].contains("/dev/null/x"));
}
