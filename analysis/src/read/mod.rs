//! The side that runs afterwards: all journals of an experiment as one [`Recording`].
//!
//! Whatever state the journals are in, a recording is valid: every id is defined, every location
//! is in time order and nested, and the accounting adds up unless a process has an internal error as
//! its flaw.

mod axis;
mod batches;
mod contents;
mod flows;
mod pool;
mod process;
mod ranks;
mod record;
mod recording;
mod scan;
mod serials;
mod submissions;
mod trace_reader;
mod visit;
mod world;

pub use axis::{ClockAlignment, ClockOffset, TraceClock};
pub use flows::{FlowEnd, Flows};
pub use process::{Interruption, Process};
pub use record::TraceRecord;
pub use recording::{Host, ReadError, Recording};
pub use trace_reader::TraceReader;
pub use visit::Visit;

pub(crate) use batches::{BatchedRecords, events_of, spans_of};
pub(crate) use {contents::Contents, pool::Pools, scan::Scan, visit::VisitStack};
