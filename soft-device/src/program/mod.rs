//! Modules, their kernels, and launches of them.

mod argument;
mod builtin;
mod function;
mod kernel;
mod module;
mod spirv;

pub use argument::Argument;
pub use kernel::{GroupCount, Kernel, Launch};
pub use module::{BuildLog, Module};
pub use spirv::Spirv;

pub const MAX_GROUP_SIZE: u32 = 1024;
