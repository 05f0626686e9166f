//! MPI's calls as regions, and its messages as records. See `doc/internals/sources.md`.
//!
//! No MPI is linked, and no symbol is exported: the program's imports are bound to stubs of ours.
//!
//! | Module | Job |
//! |---|---|
//! | `stubs` | Takes the program's calls, and finds where they would have gone |
//! | `call` | One call, from its Enter to its Leave |
//! | `messages`, `completions`, `collectives` | The records of each kind of call |
//! | `world` | What a process knows from `MPI_Init` on |
//! | `communicators`, `requests` | What the program's handles stand for |
//! | `clock` | Aligns the clocks of a job's hosts |
//! | `function`, `action` | The table of functions, and which argument means what |
//! | `library`, `abi`, `arguments` | The program's MPI, in Open MPI's ABI or in MPICH's |

mod abi;
mod action;
mod arguments;
mod call;
mod clock;
mod collectives;
mod communicators;
mod completions;
mod function;
mod library;
mod messages;
mod requests;
mod stubs;
mod world;

use zescore_runtime::Source;

pub static SOURCE: Source = Source {
    symbol_prefixes: &["mpi_"],
    observe_lookup: stubs::observe_lookup,
    redirect_import: Some(stubs::redirect_import),
    ..Source::new(&zescore_mpi_setup::SETUP)
};
