//! The host's timer, and the way from a device's counter to it.

mod device;
mod map;
mod timer;

pub use device::{ClockQuery, DeviceClock};
pub(crate) use map::Turn;
pub use map::{Bounds, Counter, DeviceTicks};
pub use timer::{Anchor, HostClock, Start, Timer, Timestamp};
