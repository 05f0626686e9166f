//! What the sources of device work share.

mod allocations;
mod election;
mod kernels;
mod regions;

pub use allocations::{Allocation, Allocations};
pub use election::SamplerElection;
pub use kernels::{KernelLabel, kernel_region, labelled, set_kernel_label};
pub use regions::{CommandKind, CommandRegions};
