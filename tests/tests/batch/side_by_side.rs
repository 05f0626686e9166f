//! Ranks of real MPI jobs that write the results side by side.

use zescore_tests::Launch;
use zescore_tests::parts::product;
use zescore_tests::same::{assert_as_by_one_process, written_ahead};

use crate::support::*;

with_each_mpi! {
    each_rank_writes_its_own_events,
    a_killed_job_is_recovered_by_a_job,
}

fn each_rank_writes_its_own_events(mpi: Mpi) {
    let program = format!("$PROGRAMS/{}-messages", mpi.0);
    for line in [
        format!("$MPIRUN -n 4 $ZESCORE run -o results -- {program}"),
        format!("$ZESCORE run -o results -- $MPIRUN -n 4 {program}"),
        format!(
            "SCOREP_EXPERIMENT_DIRECTORY=results $MPIRUN -n 4 env LD_PRELOAD=$LIBRARY {program}"
        ),
    ] {
        let job = mpi
            .job(&line)
            .env("LIBRARY", product("libzescore.so").display());
        let outcome = job.env("ZESCORE_LOG", "info").run(Launch::Bare);
        let results = Results::of(&outcome, "results");
        assert_eq!(written_ahead(&outcome.stderr), (4, 4), "{line}");
        assert_as_by_one_process(&results.directory);
    }
}

fn a_killed_job_is_recovered_by_a_job(mpi: Mpi) {
    let line = "$MPIRUN -n 3 $ZESCORE run -o results -- $RANKS a abort; rm -f results/summary.json
        ZESCORE_LOG=info $MPIRUN -n 2 $ZESCORE finalize results";
    let outcome = mpi.job(line).bare();
    let hint = "calls MPI_Abort; if no results follow, run `zescore finalize";
    assert_eq!(
        outcome.stderr.matches(hint).count(),
        1,
        "{}",
        outcome.stderr
    );
    assert_eq!(written_ahead(&outcome.stderr), (3, 3));
    Results::read(outcome.directory()).assert_has_ranks("a", 0..3);
    assert_as_by_one_process(&outcome.directory());
}
