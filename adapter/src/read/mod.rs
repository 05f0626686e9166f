//! The side that runs afterwards: all journals of an experiment as one [`Recording`].
//!
//! Whatever state the journals are in, a recording is valid: every id is defined, every location
//! is in time order and nested, and the accounting adds up.

mod axis;
mod process;
mod ranks;
mod recording;
mod scan;

pub use axis::{ClockOffset, Clocks, TraceClock};
pub use process::{Interruption, Process, Record};
pub use recording::{Host, ReadError, Recording};
