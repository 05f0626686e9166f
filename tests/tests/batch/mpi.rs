//! The ranks of a job share an experiment, and jobs do not.

use zescore_tests::{Launch, Outcome};

use crate::support::*;

with_each_mpi! {
    ranks_share_a_named_directory,
    ranks_share_the_default_directory,
    the_launcher_is_measured_with_its_ranks,
    jobs_never_mix,
    jobs_of_one_script_share_an_archive,
    a_job_ends_well_with_only_some_ranks_measured,
    a_job_ends_well_if_its_directory_is_deleted_while_mpi_starts,
    a_job_ends_well_if_our_messages_fail_on_one_rank,
    a_message_of_the_program_s_with_our_tag_stays_its_own,
    receives_are_recorded_in_a_failed_wait_and_in_finalize,
    spawned_workers_are_measured_or_named,
}

fn check_one_job(mpi: Mpi, line: &str, prefix: &str) {
    let outcome = mpi.job(line).run(Launch::Bare);
    let results = Results::of(&outcome, prefix);
    results.assert_has_ranks("a", 0..3);
    results.assert_aligned(3);
    assert_eq!(results.devices(), 1);
}

fn ranks_share_a_named_directory(mpi: Mpi) {
    check_one_job(mpi, "$MPIRUN -n 3 $ZESCORE run -o out -- $RANKS a", "out");
}

fn ranks_share_the_default_directory(mpi: Mpi) {
    check_one_job(mpi, "$MPIRUN -n 3 $ZESCORE run -- $RANKS a", "scorep-");
}

fn the_launcher_is_measured_with_its_ranks(mpi: Mpi) {
    check_one_job(mpi, "$ZESCORE run -- $MPIRUN -n 3 $RANKS a", "scorep-");
}

/// Runs both, and fails if one does.
fn at_once(first: &str, second: &str) -> String {
    format!("{first} & {second} && wait $!")
}

fn in_turn(first: &str, second: &str) -> String {
    format!("{first} && {second}")
}

fn jobs_never_mix(mpi: Mpi) {
    for (option, prefix) in [("", "scorep-"), ("-o out", "out")] {
        for order in [in_turn, at_once] {
            let job = |name| format!("$MPIRUN -n 2 $ZESCORE run {option} -- $RANKS {name}");
            let outcome = mpi.job(&order(&job("a"), &job("b"))).run(Launch::Bare);
            outcome.assert_success();
            assert_apart(&outcome, prefix);
        }
    }
}

#[track_caller]
fn assert_apart(outcome: &Outcome, prefix: &str) {
    let directories = entries(&folder(outcome), prefix);
    let mut all: Vec<_> = directories.into_iter().map(Results::read).collect();
    all.sort_by_key(Results::kernels);
    assert_eq!(all.len(), 2, "{}", outcome.stderr);
    for (results, name) in all.iter().zip(["a", "b"]) {
        assert!(results.report.complete, "{}", outcome.stderr);
        results.assert_has_ranks(name, 0..2);
    }
}

fn jobs_of_one_script_share_an_archive(mpi: Mpi) {
    let job = |name| format!("$MPIRUN -n 2 $RANKS {name}");
    let script = in_turn(&job("a"), &format!("({})", at_once(&job("b"), &job("c"))));
    let line = format!("$ZESCORE run -o out -- sh -c '{script}'");
    let outcome = mpi.job(&line).run(Launch::Bare);
    let results = Results::of(&outcome, "out");
    let kernels: Vec<_> = results.kernels().into_keys().collect();
    assert_eq!(kernels, ["a_0", "a_1", "b_0", "b_1", "c_0", "c_1"]);
    results.assert_aligned(6);
}

fn a_job_ends_well_with_only_some_ranks_measured(mpi: Mpi) {
    let (bare, into) = ("$RANKS a", |name| {
        format!("$ZESCORE run -o {name} -- $RANKS a")
    });
    let start = |ranks: [&str; 2]| {
        let line = format!("$MPIRUN -n 1 {} : -n 1 {}", ranks[0], ranks[1]);
        mpi.job(&line).start(Launch::Bare)
    };
    let (zero, one) = (into("out0"), into("out1"));
    for (running, measured) in [
        (start([&zero, bare]), 0..1),
        (start([bare, &one]), 1..2),
        (start([&zero, &one]), 0..2),
    ] {
        let outcome = running.wait();
        outcome.assert_success();
        for rank in measured {
            let results = Results::read(folder(&outcome).join(format!("out{rank}")));
            results.assert_has_ranks("a", [rank]);
            results.assert_fell_back("not every MPI rank");
        }
    }
}

/// Runs two ranks, each with a mishap of `mishap.c` or with none. Their clocks differ, since
/// ranks with one clock send no messages in `MPI_Finalize`.
fn run_with_mishaps(mpi: Mpi, mishaps: [&str; 2]) -> Outcome {
    let ranks = [0, 1].map(|rank| {
        format!(
            "-n 1 {} --time --monotonic {rank} --fork env MISHAP={} \
             LD_PRELOAD=$PROGRAMS/mpi-mishap.so $ZESCORE run -o out -- $RANKS a",
            unshare(),
            mishaps[rank]
        )
    });
    let outcome = mpi
        .job(&format!("$MPIRUN {}", ranks.join(" : ")))
        .run(Launch::Bare);
    outcome.assert_success();
    outcome
}

fn a_job_ends_well_if_its_directory_is_deleted_while_mpi_starts(mpi: Mpi) {
    let outcome = run_with_mishaps(mpi, ["", "deletion"]);
    assert!(folder(&outcome).join("marks.1").exists());
    assert!(outcome.stderr.contains("removed"), "{}", outcome.stderr);
}

fn a_job_ends_well_if_our_messages_fail_on_one_rank(mpi: Mpi) {
    let outcome = run_with_mishaps(mpi, ["send", ""]);
    let results = Results::of(&outcome, "out");
    results.assert_has_ranks("a", 0..2);
    assert!(
        results
            .report
            .notices
            .concat()
            .contains("an MPI call failed")
    );
}

fn a_message_of_the_program_s_with_our_tag_stays_its_own(mpi: Mpi) {
    let edges = format!("$PROGRAMS/{}-edges tag", mpi.0);
    let line = format!("$MPIRUN -n 1 {edges} : -n 1 $ZESCORE run -o out -- {edges}");
    let outcome = mpi.job(&line).run(Launch::Bare);
    outcome.assert_success();
    Results::read(folder(&outcome).join("out")).assert_fell_back("not every MPI rank");
}

fn receives_are_recorded_in_a_failed_wait_and_in_finalize(mpi: Mpi) {
    let line = format!(
        "$MPIRUN -n 2 $ZESCORE run -o out -- $PROGRAMS/{}-edges completions",
        mpi.0
    );
    let outcome = mpi.job(&line).run(Launch::Bare);
    let results = Results::of(&outcome, "out");
    let records = otf2_print(&results.directory, "-A");
    let receives = records
        .lines()
        .filter(|it| it.starts_with("MPI_IRECV ") || it.starts_with("MPI_RECV "));
    let tags: Vec<_> = receives
        .filter_map(|it| it.split("Tag: ").nth(1)?.get(..1))
        .collect();
    assert_eq!(tags, ["1", "3"], "{records}");
    assert!(results.trace.named("MPI_Test").is_empty());
}

fn spawned_workers_are_measured_or_named(mpi: Mpi) {
    let run = |line: &str| {
        // Open MPI's shared memory does not reach from one job to another.
        let job = mpi.job(line).env("OMPI_MCA_btl", "self,tcp");
        let outcome = job
            .env("OMPI_MCA_btl_tcp_if_include", "lo")
            .run(Launch::Bare);
        outcome.assert_success();
        Results::read(outcome.directory())
    };
    let all = ["manager_0", "manager_1", "worker_0", "worker_1"];
    let outside = run("$ZESCORE run -o results -- $MPIRUN -n 2 $RANKS manager");
    assert_eq!(outside.kernels().into_keys().collect::<Vec<_>>(), all);
    assert!(!outside.report.notices.concat().contains("MPI_Comm_spawn"));

    let inside = run("$MPIRUN -n 2 $ZESCORE run -o results -- $RANKS manager");
    assert_eq!(inside.kernels().into_keys().collect::<Vec<_>>(), all[..2]);
    let notices = inside.report.notices.concat();
    assert!(!inside.report.complete && notices.contains("MPI_Comm_spawn"));
}
