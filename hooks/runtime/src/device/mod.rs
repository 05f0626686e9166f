//! What the sources of device work share.

mod allocations;
mod election;
mod energy;
mod kernels;
mod regions;

pub use allocations::{Allocation, Allocations};
pub use election::SamplerElection;
pub use energy::{EnergyMeter, EnergyReading, sample_energy};
pub use kernels::{KernelLabel, define_kernel, kernel_region, labelled, set_kernel_label};
pub use regions::{CommandKind, CommandRegions};
