//! The program's own functions as regions.
//!
//! | Module | Job |
//! |---|---|
//! | `stack` | The callers of a call, and its line |
//! | `hidden` | The frames that are not the program's |
//! | `cache` | From an address to its regions, without a lock once the thread has met it |
//! | `module` | The executable or library that an address lies in |
//! | `symbols`, `debug` | The names in such a file, and its debug information |
//! | `fortran` | From the symbol of a Fortran routine to its name in the source |

mod cache;
mod debug;
mod fortran;
mod hidden;
mod module;
mod stack;
mod symbols;

pub use cache::{forget_addresses, function, place_of_call};
pub use fortran::name as fortran_name;
pub use stack::{enter, enter_call, place_in_program};
