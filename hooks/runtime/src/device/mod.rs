//! What the sources of device work share.

mod allocations;
mod election;
mod regions;

pub use allocations::{Allocation, Allocations};
pub use election::SamplerElection;
pub use regions::{CommandKind, CommandRegions, kernel_region};
