//! The entries of a location's trace.

use zescore_journal::clock::Timestamp;
use zescore_journal::communication::Communication;
use zescore_journal::definitions::{ContextId, MetricId, RegionId};
use zescore_journal::event::{Note, Number, Parameter, Span};

/// An entry of a location's trace, with the recording's ids and times.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TraceRecord {
    Enter(Timestamp, RegionId, Note),
    Leave(Timestamp, RegionId, Note),
    /// The bytes now allocated in a context or, with none, on the host.
    Memory(Timestamp, Option<ContextId>, u64),
    /// A parameter of the present visit of the innermost open region.
    Parameter(Timestamp, Parameter),
    Metric(Timestamp, MetricId, Number),
    /// Another tool had recorded this many events for the thread before the records that follow.
    Position(u64),
    Communication(Timestamp, Communication),
    Span(Span),
}
