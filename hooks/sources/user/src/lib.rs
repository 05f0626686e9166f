//! Score-P's user API: the regions, parameters and metrics that a program's source marks.
//!
//! The crate exports the functions that `include/scorep/` and Score-P's own headers call.
//!
//! | Module | Holds | For how long |
//! |---|---|---|
//! | `abi` | The exported functions, which turn C and Fortran arguments into Rust's | |
//! | `region`, `metric` | What the program's handles stand for | For good, also across a `fork` |
//! | `thread` | One thread's open regions, and its copy of the session's ids | One session |
//!
//! So a thread takes a lock only when it first meets a region, a metric or a string.

mod abi;
mod metric;
mod misuse;
mod region;
mod table;
mod thread;

use zescore_runtime::{Setup, Source};

pub static SOURCE: Source = Source::new(&Setup::new("User regions", "USER"));
