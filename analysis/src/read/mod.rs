//! Reads all journals of an experiment as one [`Recording`].
//!
//! [`Recording::open`] scans each journal once, and keeps the definitions and the call trees. A
//! [`TraceReader`] then streams the records of one process, so that no trace is ever held whole.
//!
//! Whatever state the journals are in, a recording is valid: every id is defined, every location is
//! in time order and nested, and the accounting adds up unless a process has an internal error as
//! its flaw.

mod batches;
mod communicators;
mod contents;
mod flows;
mod interner;
mod process;
mod ranks;
mod record;
mod recording;
mod scan;
mod scanner;
mod serial_set;
mod submissions;
mod time_axis;
mod trace_reader;
mod visit;
mod world_time;

pub use communicators::{Communicators, UnifiedCommunicator};
pub use flows::{FlowEnd, Flows};
pub use process::{IdMap, Interruption, Process};
pub use record::TraceRecord;
pub use recording::{Host, Recording};
pub use scanner::{ReadError, ScannedJournal, Scanner, traced_rank};
pub use time_axis::{ClockAlignment, ClockOffset, TraceClock};
pub use trace_reader::TraceReader;
pub use visit::Visit;

pub(crate) use batches::{BatchedRecords, enters_and_leaves_of, spans_of};
pub(crate) use {
    contents::JournalContents, interner::Interners, scan::JournalScan, visit::VisitStack,
};
