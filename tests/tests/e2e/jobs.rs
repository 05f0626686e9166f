//! Ranks that a script starts, with the variables of each launcher. `tests/batch` has real ones.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use zescore_tests::parts::product;
use zescore_tests::report::Report;
use zescore_tests::trace::{Trace, Visit};
use zescore_tests::{Launch, Outcome, Program, check_each, need, program};

use crate::support::{in_script, on_three_hosts, run_kernels};

fn job(program: Program, script: &str) -> Outcome {
    in_script(program, script).run(Launch::Bare)
}

fn ranks(directory: &Path) -> Vec<u32> {
    let processes = Report::read(directory).processes;
    processes.iter().map(|p| p.rank.unwrap()).collect()
}

fn experiments(outcome: &Outcome) -> Vec<std::path::PathBuf> {
    let entries = fs::read_dir(outcome.directory().parent().unwrap()).unwrap();
    let paths = entries.map(|entry| entry.unwrap().path());
    paths.filter(|path| path.is_dir()).collect()
}

#[test]
fn the_ranks_of_each_launcher_share_one_archive_without_being_told_where() {
    let launchers = [
        "OMPI_COMM_WORLD_RANK=$r OMPI_COMM_WORLD_SIZE=3 PMIX_NAMESPACE=prterun-a-1@1",
        "PMI_RANK=$r PMI_SIZE=3 I_MPI_HYDRA_UUID=5f3a",
        "PMIX_RANK=$r PMIX_NAMESPACE=slurm.pmix.7.0",
        "PALS_RANKID=$r PALS_APID=0b1c",
        "SLURM_JOB_ID=7 SLURM_STEP_ID=0 SLURM_PROCID=$r",
    ];
    let small = program!(|| run_kernels(10));
    let programs = launchers.map(|launcher| (launcher, small.clone().env("VARIABLES", launcher)));
    check_each(programs, |_, program| {
        let outcome = job(
            program,
            "rank 2 & rank 1 & rank 0 & wait; mv scorep-* results",
        );
        outcome.assert_success();
        let measured = outcome.results();
        measured.assert_agrees();
        assert!(measured.report.complete && measured.report.notices.is_empty());
        assert_eq!(ranks(&measured.outcome.directory()), [0, 1, 2]);

        let locations = &measured.trace.locations;
        let masters = locations.iter().filter(|l| l.name == "Master thread");
        let groups: Vec<_> = masters.map(|master| &master.group).collect();
        assert_eq!(groups, ["MPI Rank 0", "MPI Rank 1", "MPI Rank 2"]);
        let devices: BTreeSet<_> = locations.iter().flat_map(|l| &l.device).collect();
        assert_eq!(devices.len(), 1);
    });
}

#[test]
fn a_rank_that_starts_after_the_others_have_ended_is_added() {
    let script = "rank 2 -o results; rank 0 -o results; cp -r results early; rank 1 -o results";
    let outcome = job(program!(|| run_kernels(10)), script);
    let early = Report::read(&outcome.directory().with_file_name("early"));
    assert!(early.notices[0].contains("2 of 3 ranks"), "{early:?}");
    assert_eq!(ranks(&outcome.directory()), [0, 1, 2]);
    let measured = outcome.results();
    measured.assert_agrees();
    assert!(measured.report.complete && measured.report.notices.is_empty());
}

#[test]
fn jobs_that_want_one_directory_do_not_mix() {
    let small = program!(|| run_kernels(10));
    let scripts = [
        "for r in 0 1 2; do JOB=1 rank $r -o results & JOB=2 rank $r -o results & done; wait",
        "for r in 0 1 2; do for JOB in 1 2; do rank $r -o results; done; done",
        // Each rank goes on to the second run while others are still in the first.
        "for r in 0 1 2; do (rank $r -o results; rank $r -o results) & done; wait",
        // The launcher uses its name for a job again.
        "for _ in 1 2; do rank 0 & rank 1 & rank 2 & wait; done",
    ];
    check_each(scripts.map(|s| (s, small.clone())), |script, program| {
        let outcome = job(program, script);
        outcome.assert_success();
        let directories = experiments(&outcome);
        assert_eq!(directories.len(), 2, "{directories:?}");
        for directory in directories {
            assert_eq!(ranks(&directory), [0, 1, 2]);
            let trace = Trace::read(&directory.join("traces.otf2"));
            assert_eq!(trace.kernels().count(), 3 * 10);
        }
    });
}

#[test]
fn preloaded_ranks_share_an_archive_with_all_programs_of_their_scripts() {
    let small = program!(|| run_kernels(10)).env("LIBRARY", product("libzescore.so").display());
    let script = r#"for r in 0 1; do
        PMI_RANK=$r PMI_SIZE=2 LD_PRELOAD=$LIBRARY SCOREP_ENABLE_TRACING=1 \
            sh -c '"$@" & "$@"; wait; "$@"' - "$0" "$@" &
    done; wait; mv scorep-* results"#;
    let outcome = job(small, script);
    assert_eq!(ranks(&outcome.directory()), [0, 0, 0, 1, 1, 1]);
    let measured = outcome.results();
    measured.assert_agrees();
    assert!(measured.report.complete);
}

#[test]
fn runs_that_a_rank_s_script_makes_in_turn_are_one_job() {
    // The ranks are out of step, and only one has a GPU program before the one that both have.
    let script = r#"for r in 0 1; do PMI_RANK=$r PMI_SIZE=2 sh -c '
            run() { "$ZESCORE" run --trace -- "$@"; }
            sleep 0.$PMI_RANK; run true; [ $PMI_RANK = 1 ] || run "$@"; run "$@"; true' - "$0" "$@" &
        done; wait; mv scorep-* results"#;
    let outcome = job(program!(|| run_kernels(10)), script);
    assert_eq!(ranks(&outcome.directory()), [0, 0, 1]);
    outcome.results().assert_agrees();
}

#[test]
fn ranks_below_a_preloaded_launcher_leave_the_results_to_the_last() {
    let program = program!(|| {
        run_kernels(10);
        let rank = std::env::var("PMI_RANK").unwrap();
        fs::write(&rank, "").unwrap();
        while !(Path::new("0").exists() && Path::new("1").exists()) {
            std::thread::yield_now();
        }
    });
    let script = "for r in 0 1; do PMI_RANK=$r PMI_SIZE=2 \"$0\" \"$@\" & done; wait";
    let outcome = program
        .started_by("sh", &["-c", script])
        .run(Launch::Preload);
    assert_eq!(outcome.messages().len(), 3, "{}", outcome.stderr);
    outcome.results().assert_agrees();
}

#[test]
fn a_job_without_a_gpu_call_leaves_nothing() {
    for program in ["/bin/true", "/bin/false"] {
        let script = "rank 0 & rank 1 & rank 2 & wait";
        let outcome = job(need!(Program::new(program)), script);
        assert!(experiments(&outcome).is_empty(), "{}", outcome.stderr);
        let messages = outcome.messages();
        let is_true = |message: &&str| message.contains("nothing was measured");
        assert!(
            !messages.is_empty() && messages.iter().all(is_true),
            "{messages:?}"
        );
    }
}

#[test]
fn the_first_rank_to_fail_writes_the_results_while_the_others_hang() {
    // `hang` is a rank that waits for good. It is killed as a launcher would, afterwards.
    let script = r#"mkfifo never
        SLURM_JOB_ID=7 SLURM_STEP_ID=0 SLURM_PROCID=1 SLURM_NTASKS=3 \
            "$ZESCORE" run -o results -- sh -c 'touch started; read _ <never' & hang=$!
        until [ -e started ]; do sleep 0.01; done
        rank 0 -o results; status=$?; kill -9 $hang; exit $status"#;
    let program = need!(Program::built("endings")).args(["signal", "11"]);
    let outcome = job(program, script);
    assert_eq!(outcome.status.code(), Some(128 + 11), "{}", outcome.stderr);
    let measured = outcome.results();
    measured.assert_agrees();
    assert!(!measured.report.complete);
    let notice = &measured.report.notices[0];
    assert!(notice.ends_with("have no journal: 1"), "{notice}");
}

#[test]
fn the_last_rank_writes_the_results_though_another_was_killed_with_its_launcher() {
    let script = r#"SLURM_JOB_ID=7 SLURM_STEP_ID=0 SLURM_PROCID=1 SLURM_NTASKS=3 \
            "$ZESCORE" run -o results -- sh -c 'kill -9 $PPID'
        rank 0 -o results"#;
    let measured = job(program!(|| run_kernels(10)), script).results();
    measured.assert_agrees();
    assert!(!measured.report.complete);
}

#[test]
fn without_mpi_hosts_are_aligned_by_wall_time() {
    let program = need!(on_three_hosts(program!(|| run_kernels(10))));
    for timer in ["tsc", "clock_gettime"] {
        let measured = program
            .clone()
            .env("SCOREP_TIMER", timer)
            .run(Launch::Bare)
            .results();
        let clock = &measured.trace.clock;
        let mut order: Vec<_> = measured
            .trace
            .calls()
            .map(|call| &call.location.group)
            .collect();
        order.dedup();
        assert_eq!(order, ["MPI Rank 1", "MPI Rank 0", "MPI Rank 2"]);
        let seconds = clock.length as f64 / clock.ticks_per_second as f64;
        assert!(seconds < measured.outcome.elapsed.as_secs_f64());
        let is_inside =
            |visit: &Visit| clock.offset <= visit.start && visit.end <= clock.offset + clock.length;
        assert!(measured.trace.visits.iter().all(is_inside));

        let manifest = fs::read_to_string(measured.outcome.directory().join("MANIFEST.md"));
        assert!(manifest.unwrap().contains("aligned by wall time"));
    }
}

#[test]
fn a_run_in_an_interactive_slurm_step_is_no_rank() {
    let step = "SLURM_JOB_ID=7 SLURM_PROCID=0 SLURM_NTASKS=4";
    let small = program!(|| run_kernels(1));
    let shells = [
        "SLURM_STEP_ID=4294967290",
        "SLURM_STEP_ID=0 SLURM_STEP_NUM_TASKS=4 SLURM_PTY_PORT=40001",
        "SLURM_STEP_ID=0 SLURM_PTY_PORT=40001 PMIX_RANK=0 PMIX_NAMESPACE=slurm.pmix.7.0",
    ];
    let programs = shells.map(|it| (it, small.clone().env("VARIABLES", format!("{step} {it}"))));
    check_each(programs, |_, program| {
        let report = job(program, "rank 0 -o results").results().report;
        assert!(report.complete && report.notices.is_empty(), "{report:?}");
        assert_eq!(report.processes[0].rank, None);
    });
}
