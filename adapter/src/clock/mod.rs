//! The host's timer, the way from a device's counter to it, and from it to other hosts.

mod device;
mod map;
mod timer;
mod world;

pub use device::{ClockQuery, DeviceClock};
pub(crate) use map::Turn;
pub use map::{Bounds, Counter, DeviceTicks};
pub use timer::{Anchor, HostClock, Start, Timer, Timestamp, monotonic_nanos};
pub(crate) use world::Line;
pub use world::{Alignment, domain};
