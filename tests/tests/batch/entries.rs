//! The ways in which a program reaches `MPI_Init`, or has none.

use zescore_tests::parts::{optional, repository};
use zescore_tests::{Launch, Program, need};

use crate::support::*;

with_each_mpi! {
    fortran_is_aligned,
    a_locally_opened_mpi_is_aligned,
    another_tool_gets_its_call,
}

fn measure(mpi: &Mpi, command: &str) -> Program {
    mpi.job(&format!("$MPIRUN -n 2 $ZESCORE run -o out -- {command}"))
}

fn fortran_is_aligned(mpi: Mpi) {
    for binding in ["mpi", "mpi_f08"] {
        let program = need!(optional(&format!("target/programs/{}-{binding}", mpi.0)));
        for argument in ["", "threads"] {
            let command = format!("{} {argument}", program.display());
            let outcome = measure(&mpi, &command).run(Launch::Bare);
            Results::of(&outcome, "out").assert_aligned(2);
        }
    }
}

fn a_locally_opened_mpi_is_aligned(mpi: Mpi) {
    let outcome = measure(&mpi, "$PROGRAMS/mpi-host $RANKS.so a").run(Launch::Bare);
    Results::of(&outcome, "out").assert_aligned(2);
}

fn another_tool_gets_its_call(mpi: Mpi) {
    let tool = repository("target/programs/mpi-tool.so");
    let job = measure(&mpi, "$RANKS a").env("LD_PRELOAD", tool.display());
    let outcome = job.run(Launch::Bare);
    Results::of(&outcome, "out").assert_aligned(2);
    assert_eq!(outcome.stdout, "the tool has seen MPI start\n".repeat(2));
}

/// Rank 0 of 2, by its variables, with a library that is no real MPI.
fn pretender(library: &str) -> Option<Program> {
    let library = optional(&format!("target/programs/mpi-{library}-user.so"))?;
    let program = Program::built("mpi-host")?.args([library.display()]);
    Some(program.env("PMI_RANK", 0).env("PMI_SIZE", 2))
}

#[test]
fn serial_stubs_are_left_alone() {
    let outcome = need!(pretender("stubs")).run(Launch::Preload);
    outcome.assert_success();
    assert_eq!(
        (&*outcome.stderr, outcome.directory().exists()),
        ("", false)
    );
}

#[test]
fn an_unknown_abi_gets_a_notice_and_no_call() {
    let outcome = need!(pretender("strange")).run(Launch::Launcher);
    outcome.assert_success();
    let results = Results::read(outcome.directory());
    results.assert_fell_back("ABI");
    results.trace.only("MPI_Init");
}
