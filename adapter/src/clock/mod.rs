//! The host's timer, and the way from a device's counter to it.

mod device;
mod host;
mod map;

pub use device::{ClockQuery, DeviceClock};
pub use host::{HostClock, Start, domain};
pub use map::{Bounds, DeviceTicks, TickCounter};
pub(crate) use map::{Placement, PreviousEnd};
pub use zescore_journal::clock::*;
