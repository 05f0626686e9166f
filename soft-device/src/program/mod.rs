//! Modules, their kernels, and launches of them.

mod builtin;
mod kernel;
mod module;

pub use kernel::{Argument, Groups, Kernel, Launch, MAX_GROUP_SIZE};
pub use module::{BuildLog, Module};
