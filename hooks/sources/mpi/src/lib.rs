//! Aligns the clocks of a job's hosts over the program's own MPI. See `doc/internals/sources.md`.
//!
//! | Module | Job |
//! |---|---|
//! | `entry` | The exported `MPI_Init` and `MPI_Comm_spawn` of each binding, which pass the call on |
//! | `rank` | What a rank does before and after `MPI_Init`, and in `MPI_Finalize` |
//! | `tree` | Who measures whose clock |
//! | `exchange`, `estimate` | The messages of a measurement, and what their times say |
//! | `library`, `channel` | The program's MPI in either ABI, and our communicator in it |
//!
//! No MPI is linked, and no MPI call is recorded.

mod channel;
mod entry;
mod estimate;
mod exchange;
mod library;
mod rank;
mod tree;

use zescore_runtime::{Setup, Source};

pub static SOURCE: Source = Source {
    optional_exports: entry::EXPORTS,
    symbol_prefixes: &["mpi"],
    ..Source::new(&Setup::new("MPI", "MPI"))
};
