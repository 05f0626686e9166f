//! An OpenCL runtime for the CPU, which compiles and runs SPIR-V. It is opened at first use.

mod api;
mod program;
mod runtime;

pub use program::{ArgumentValue, Kernel, NdRange, Program};
pub use runtime::{SHUT_DOWN, has_shut_down};
