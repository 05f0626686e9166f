//! The side that runs afterwards: all journals of an experiment as one [`Recording`].
//!
//! Whatever state the journals are in, a recording is valid: every id is defined, every location
//! is in time order and nested, and the accounting adds up unless a process has an internal error as
//! its flaw.

mod axis;
mod counters;
mod flows;
mod journal;
mod parallel;
mod pool;
mod process;
pub mod progress;
mod ranks;
mod recording;
mod records;
mod scan;
mod serials;
mod world;

pub use axis::{ClockOffset, Clocks, TraceClock};
pub use flows::{End, Flows};
pub use journal::{Journal, Record};
pub use parallel::par_map;
pub use process::{Interruption, Process};
pub use recording::{Host, ReadError, Recording};
pub use records::Records;
pub(crate) use {pool::Pools, scan::Contents, scan::Scan};
