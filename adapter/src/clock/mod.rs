//! The host's timer, and the way from a device's counter to it.

mod device;
mod host;
mod map;

pub use device::{ClockQuery, DeviceClock};
pub use host::{HostClock, Start, domain};
pub(crate) use map::PreviousEnd;
pub use map::{Bounds, DeviceTicks, TickCounter};
pub use zescore_journal::clock::*;
