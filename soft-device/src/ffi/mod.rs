//! The boundary with C: the loader, the program's memory and the operating system.
//!
//! All `unsafe` code is here. The types of this module are made only from what a program passes
//! to an entry point, and rest on the promise that it gives by the Level Zero specification: a
//! pointer is valid for as many elements, and for as long, as the call says.

mod address;
mod argument;
mod entry;
pub mod opencl;
pub mod os;
pub mod process;
mod tables;

pub use address::{Address, Callback};
pub use argument::{Chain, Destroyed, In, Out, ThisDriver, c_text};
