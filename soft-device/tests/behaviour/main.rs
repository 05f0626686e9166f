//! The driver's behaviour under the real loader, which `scripts/setup loader-1.33` fetches.

#[macro_use]
mod process;
#[macro_use]
mod gpu;

mod blocking;
mod conversion;
mod device;
mod events;
mod lists;
mod misuse;
mod releases;
mod replay;
