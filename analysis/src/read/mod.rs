//! The side that runs afterwards: all journals of an experiment as one [`Recording`].
//!
//! Whatever state the journals are in, a recording is valid: every id is defined, every location
//! is in time order and nested, and the accounting adds up unless a process has an internal error as
//! its flaw.

mod axis;
mod counters;
mod flows;
mod pool;
mod process;
mod ranks;
mod recording;
mod records;
mod scan;
mod serials;
mod trace_reader;
mod world;

pub use axis::{ClockAlignment, ClockOffset, TraceClock};
pub use flows::{FlowEnd, Flows};
pub use process::{Interruption, Process};
pub use recording::{Host, ReadError, Recording};
pub use records::Records;
pub use trace_reader::{TraceReader, TraceRecord};
pub(crate) use {pool::Pools, scan::Contents, scan::Scan};
