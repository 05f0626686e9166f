//! Ranks and tasks that write the results side by side. `tests/batch` has real launchers.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::Instant;

use zescore_tests::parts::product;
use zescore_tests::same::{assert_as_by_one_process, copy_journals, written_ahead};
use zescore_tests::ze::{Gpu, IN_ORDER};
use zescore_tests::{
    DEADLINE, Launch, MS, Outcome, Program, check_each, need, program, quiet_output,
};

use crate::support::{in_script, on_three_hosts, run_kernels, sleep};

/// Runs a script in which `rank N` is a rank of a job of that `size`.
fn job(program: Program, size: usize, script: &str) -> Outcome {
    let variables = format!("PALS_APID=7 PALS_RANKID=$r PALS_WORLD_SIZE={size}");
    let program = program
        .env("VARIABLES", variables)
        .env("ZESCORE_LOG", "info");
    let outcome = in_script(program, script).run(Launch::Bare);
    outcome.assert_success();
    outcome
}

/// Each rank has kernels of other names, so that no two agree on their ids.
fn own_kernels() {
    let gpu = Gpu::open();
    let list = gpu.synchronous(IN_ORDER);
    let rank = std::env::var("PALS_RANKID").unwrap();
    for name in [format!("only_{rank}"), "common".to_owned()] {
        list.launch(gpu.kernel(name), ());
    }
    list.copy(gpu.device_memory(4096), gpu.host_memory(4096), ());
}

/// Ends only when three ranks run. One that is alone for a moment would write the results, and so
/// use up what it has written ahead.
fn one_of_three() {
    own_kernels();
    fs::write(
        format!("began-{}", std::env::var("PALS_RANKID").unwrap()),
        "",
    )
    .unwrap();
    while !(0..3).all(|rank| fs::exists(format!("began-{rank}")).unwrap()) {
        sleep(MS);
    }
}

#[test]
fn ranks_write_their_own_events_wherever_their_journals_are() {
    let program = program!(one_of_three);
    check_each(
        ["", "--journal-directory node"].map(|it| (it, program.clone())),
        |options, program| {
            let script = format!("for r in 0 1 2; do rank $r -o results {options} & done; wait");
            let outcome = job(program, 3, &script);
            assert_eq!(written_ahead(&outcome.stderr), (3, 3));
            assert_as_by_one_process(&outcome.directory());
            outcome.results().assert_agrees();
        },
    );
}

#[test]
fn a_rank_on_a_host_with_another_clock_writes_its_own_events() {
    let program = need!(on_three_hosts(program!(|| run_kernels(10))));
    let outcome = program.env("ZESCORE_LOG", "info").run(Launch::Bare);
    assert_eq!(written_ahead(&outcome.stderr), (1, 3));
    assert_as_by_one_process(&outcome.directory());
}

#[test]
fn ranks_that_end_in_turn_write_the_results_only_when_those_have_doubled() {
    let script = "for r in $(seq 0 19); do rank $r -o results; done";
    let outcome = job(program!(own_kernels), 20, script);
    // That is after each of the first 8 ranks, after the 16th, and after the last.
    assert_eq!(outcome.stderr.matches("results in").count(), 10);
    assert_eq!(outcome.stderr.matches("brought up to date").count(), 1);
    assert_as_by_one_process(&outcome.directory());
    let measured = outcome.results();
    assert!(measured.report.complete && measured.report.processes.len() == 20);
    measured.assert_agrees();
}

#[test]
fn preloaded_processes_that_end_in_turn_leave_the_results_to_their_shell() {
    let program = program!(|| run_kernels(2));
    let script = r#"for n in $(seq 20); do "$0" "$@"; done"#;
    let shells = ["sh", "bash"].map(|it| (it, program.clone().started_by(it, &["-c", script])));
    check_each(shells, |_, program| {
        let outcome = program.run(Launch::Preload);
        assert_eq!(
            outcome.stderr.matches("results in").count(),
            10,
            "{}",
            outcome.stderr
        );
        let measured = outcome.results();
        assert!(measured.report.complete && measured.report.processes.len() == 20);
        measured.assert_agrees();
    });
}

#[test]
fn ranks_that_fail_in_turn_postpone_the_results_too() {
    let program = program!(|| {
        own_kernels();
        std::process::exit(3);
    });
    let script = "for r in $(seq 0 19); do rank $r -o results; done; true";
    let outcome = job(program, 20, script);
    assert_eq!(outcome.stderr.matches("results in").count(), 11);
    assert_eq!(outcome.results().report.processes.len(), 20);
}

#[test]
fn postponed_results_do_not_stay_behind_without_the_later_processes() {
    let script = r#"for n in $(seq 14); do "$0" "$@"; done; kill -9 $$"#;
    let program = program!(|| run_kernels(2)).started_by("sh", &["-c", script]);
    let outcome = program.run(Launch::Preload);
    let directory = &outcome.directory();
    for result in [
        "summary.json",
        "traces.otf2",
        "profile.cubex",
        "MANIFEST.md",
    ] {
        assert!(!directory.join(result).exists(), "{result}");
    }
    assert!(messages([task(directory, "", 0)]).contains("14 processes"));
}

fn task(directory: &Path, variables: &str, number: usize) -> Child {
    let variables = variables.replace("$r", &number.to_string());
    // With one core, a task works on one rank at a time.
    // SAFETY: the call has no preconditions.
    let core = unsafe { libc::sched_getcpu() }.to_string();
    let mut command = Command::new("taskset");
    command
        .args(["-c", &core])
        .arg(product("zescore"))
        .arg("finalize")
        .arg(directory);
    command.envs(variables.split(' ').flat_map(|it| it.split_once('=')));
    command
        .env("ZESCORE_LOG", "info")
        .stderr(Stdio::piped())
        .spawn()
        .unwrap()
}

/// What the tasks have printed. All have to succeed.
fn messages(tasks: impl IntoIterator<Item = Child>) -> String {
    let printed = |task: Child| {
        let output = task.wait_with_output().unwrap();
        assert!(output.status.success(), "{output:?}");
        String::from_utf8(output.stderr).unwrap()
    };
    tasks.into_iter().map(printed).collect()
}

const RANKS: usize = 6;

fn finished_job(program: Program) -> Outcome {
    job(
        program,
        RANKS,
        "for r in 0 1 2 3 4 5; do rank $r -o results & done; wait",
    )
}

#[test]
fn the_tasks_of_each_launcher_share_a_recovery() {
    let outcome = finished_job(program!(own_kernels));
    for launcher in [
        "OMPI_COMM_WORLD_RANK=$r OMPI_COMM_WORLD_SIZE=3 PMIX_NAMESPACE=prterun-a-1@1",
        "PMI_RANK=$r PMI_SIZE=3 I_MPI_HYDRA_UUID=5f3a",
        "PMI_ID=$r PMI_PORT=a:1",
        "PMIX_RANK=$r PMIX_NAMESPACE=slurm.pmix.7.0",
        "PALS_RANKID=$r PALS_APID=0b1c",
        "SLURM_JOB_ID=7 SLURM_STEP_ID=0 SLURM_PROCID=$r",
    ] {
        let scratch = tempfile::tempdir().unwrap();
        copy_journals(&outcome.directory(), scratch.path());
        let messages = messages([2, 1, 0].map(|it| task(scratch.path(), launcher, it)));
        assert_eq!(written_ahead(&messages), (RANKS, RANKS));
        assert_eq!(
            messages.matches("written ahead").count(),
            RANKS,
            "{messages}"
        );
        assert_eq!(messages.matches("results in").count(), 1, "{messages}");
        assert_as_by_one_process(scratch.path());
    }
}

/// An entry of `folder` whose name begins like this, once there is one.
fn entry(folder: &Path, prefix: &str) -> Option<PathBuf> {
    let mut all = fs::read_dir(folder).ok()?.flatten();
    Some(
        all.find(|it| it.file_name().to_string_lossy().starts_with(prefix))?
            .path(),
    )
}

#[test]
fn tasks_work_at_the_same_time_and_any_of_them_may_be_killed() {
    let outcome = finished_job(program!(own_kernels));
    for victims in [&[][..], &[0], &[1], &[0, 1, 2]] {
        let scratch = tempfile::tempdir().unwrap();
        let directory = scratch.path();
        copy_journals(&outcome.directory(), directory);
        // A task that takes a rank looks for its result first, and so waits at one of these pipes.
        let by_rank = entry(directory, "journal-").unwrap().join("by-rank");
        fs::create_dir(&by_rank).unwrap();
        let pipes = (0..RANKS).map(|rank| by_rank.join(rank.to_string()));
        quiet_output(Command::new("mkfifo").args(pipes.clone()));
        let open = |pipe| File::options().read(true).write(true).open(pipe).unwrap();
        let writers: Vec<_> = pipes.clone().map(open).collect();

        let shares_left = || {
            let shares = entry(&directory.join(".finalizing"), "")?.join("shares");
            Some(fs::read_dir(shares).ok()?.count())
        };
        let start = |number| {
            let (task, began) = (
                task(directory, "PALS_APID=1 PALS_RANKID=$r", number),
                Instant::now(),
            );
            while shares_left() != Some(RANKS - 1 - number) {
                assert!(
                    began.elapsed() < *DEADLINE,
                    "task {number} has taken no share"
                );
                sleep(MS);
            }
            task
        };
        let mut tasks = Vec::from([0, 1, 2].map(start));
        for &victim in victims.iter().rev() {
            let mut task = tasks.remove(victim);
            task.kill().and_then(|()| task.wait()).unwrap();
        }
        pipes.for_each(|pipe| fs::remove_file(pipe).unwrap());
        drop(writers);
        if tasks.is_empty() {
            tasks.push(task(directory, "", 0));
        }
        let messages = messages(tasks);
        assert_eq!(
            messages.matches("results in").count(),
            1,
            "{victims:?}: {messages}"
        );
        assert_as_by_one_process(directory);
    }
}

#[test]
fn a_task_that_comes_after_the_journals_were_listed_adds_its_own() {
    let outcome = finished_job(program!(own_kernels));
    let scratch = tempfile::tempdir().unwrap();
    let directory = scratch.path();
    copy_journals(&outcome.directory(), directory);
    let experiment = zescore_experiment::Experiment::open(directory).unwrap();
    let late = experiment.journals().unwrap().remove(0);
    fs::rename(&late, late.with_extension("late")).unwrap();
    // The finalizer reads the ranks' results after it has listed the journals, and waits here.
    let pipe = experiment.rank_results().join("99");
    fs::create_dir(experiment.rank_results()).unwrap();
    quiet_output(Command::new("mkfifo").arg(&pipe));
    let link = directory.join("pipe");
    fs::hard_link(&pipe, &link).unwrap();
    let first = task(directory, "PALS_APID=1 PALS_RANKID=$r", 0);
    let writer = File::options().write(true).open(link).unwrap();

    fs::rename(late.with_extension("late"), &late).unwrap();
    let second = task(directory, "PALS_APID=1 PALS_RANKID=$r", 1);
    sleep(300 * MS);
    drop(writer);
    let messages = messages([first, second]);
    assert!(messages.contains("zescore: 6 processes"), "{messages}");
}

#[test]
fn what_a_rank_has_written_is_not_used_once_it_or_its_journal_has_changed() {
    let outcome = finished_job(program!(own_kernels));
    let scratch = tempfile::tempdir().unwrap();
    copy_journals(&outcome.directory(), scratch.path());
    let folder = entry(scratch.path(), "journal-").unwrap();
    let experiment = zescore_experiment::Experiment::open(scratch.path()).unwrap();
    let mut journals = experiment.journals().unwrap();
    journals.sort_by_key(|it| zescore_analysis::read::traced_rank(it));
    for journal in &journals {
        let mut zescore = Command::new(product("zescore"));
        zescore
            .args(["finalize", "--journal"])
            .arg(journal.file_name().unwrap());
        quiet_output(zescore.arg(scratch.path()));
    }
    let halve = |path: &Path| {
        let file = File::options().write(true).open(path).unwrap();
        file.set_len(file.metadata().unwrap().len() / 2).unwrap();
    };
    halve(&journals[0]);
    halve(&folder.join("by-rank/1"));
    fs::remove_file(folder.join("by-rank/traces/2.evt")).unwrap();
    fs::remove_file(&journals[3]).unwrap();
    halve(&folder.join("by-rank/traces/4.evt"));
    assert_eq!(
        written_ahead(&messages([task(scratch.path(), "", 0)])),
        (1, 5)
    );
    assert_as_by_one_process(scratch.path());
}

#[test]
fn tasks_fetch_the_journals_that_a_killed_job_has_left_on_their_node() {
    let program = program!(|| {
        own_kernels();
        sleep(1200 * MS);
        // SAFETY: the calls take no pointers. The program dies with its `zescore run`.
        unsafe { libc::kill(libc::getppid(), libc::SIGKILL) };
        sleep(60_000 * MS);
    });
    let script = "for r in 0 1 2; do rank $r -o results --journal-directory node & done; wait";
    let outcome = job(program, 3, script);
    let directory = outcome.directory();
    let experiment = zescore_experiment::Experiment::open(&directory).unwrap();
    assert_eq!(experiment.ungathered().len(), 3);
    let messages = messages([0, 1].map(|it| task(&directory, "PALS_APID=1 PALS_RANKID=$r", it)));
    assert!(
        messages.contains("3 processes; 9 device operations: 9 recorded"),
        "{messages}"
    );
    assert!(experiment.ungathered().is_empty());
}
