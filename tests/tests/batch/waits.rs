//! What the results say of ranks that wait in MPI.

use zescore_tests::Launch;
use zescore_tests::report::Report;

use crate::support::*;

with_each_mpi! {
    an_idle_device_is_explained_by_the_call,
    a_killed_job_names_the_call_of_each_rank,
}

fn an_idle_device_is_explained_by_the_call(mpi: Mpi) {
    let line = format!(
        "$MPIRUN -n 3 $ZESCORE run -o out -- $PROGRAMS/{}-waits",
        mpi.0
    );
    let outcome = mpi.job(&line).run(Launch::Bare);
    let Results {
        report,
        trace,
        directory,
    } = Results::of(&outcome, "out");
    assert_eq!(
        report.findings.idle_calls[0].name.as_deref(),
        Some("MPI_Allreduce")
    );

    let text = Report::text(&directory);
    assert!(
        text.contains("the other ranks wait for rank 0 in MPI_Allreduce"),
        "{text}"
    );

    let paths = &report.call_paths;
    let inside = paths.iter().find(|it| it.name == "inside").unwrap();
    let mut callers = std::iter::successors(inside.parent, |&it| paths[it].parent);
    assert!(inside.count == 30 && callers.any(|it| paths[it].name == "MPI_Reduce_local"));

    // The ranks' contexts are location groups too, and get the later ids.
    assert!(trace.kernels().count() > 0);
    let definitions = otf2_print(&directory, "-G");
    let groups = definitions
        .lines()
        .filter(|it| it.starts_with("LOCATION_GROUP"));
    for (rank, group) in groups.take(3).enumerate() {
        assert!(
            group.contains(&format!(" {rank}  Name: \"MPI Rank {rank}\"")),
            "{group}"
        );
    }
}

fn a_killed_job_names_the_call_of_each_rank(mpi: Mpi) {
    let line = format!(
        "$MPIRUN -n 4 $ZESCORE run -o out -- $PROGRAMS/{}-waits hang",
        mpi.0
    );
    let outcome = mpi.job(&line).run(Launch::Bare);
    let directory = folder(&outcome).join("out");
    finalize(&directory);
    let text = Report::text(&directory)
        .split_whitespace()
        .collect::<Vec<_>>()
        .join(" ");
    assert!(
        text.contains("MPI_Recv (rank 1); MPI_Allreduce (ranks 2, 3)"),
        "{text}"
    );
}
