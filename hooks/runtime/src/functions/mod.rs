//! The program's own functions as regions.
//!
//! | Module | Job |
//! |---|---|
//! | `stack` | The callers of a launch |
//! | `cache` | From an address to its regions, without a lock once the thread has met it |
//! | `module` | The executable or library that an address lies in |
//! | `symbols` | The names, files and lines in such a file |
//! | `fortran` | From the symbol of a Fortran routine to its name in the source |

mod cache;
mod fortran;
mod module;
mod stack;
mod symbols;

pub use cache::{forget_addresses, function, place_of_call};
pub use fortran::name as fortran_name;
pub use stack::callers;
