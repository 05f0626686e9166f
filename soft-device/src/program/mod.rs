//! Modules, their kernels, and launches of them.

mod builtin;
mod function;
mod kernel;
mod module;
mod spirv;

pub use function::Argument;
pub use kernel::{Groups, Kernel, Launch, MAX_GROUP_SIZE};
pub use module::{BuildLog, Module};
pub use spirv::Spirv;
