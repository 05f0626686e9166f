//! Pairs a thread's Enters with its Leaves. Every reader of a trace gets its visits from here.

use zescore_journal::clock::Timestamp;
use zescore_journal::definitions::RegionId;
use zescore_journal::event::{Event, EventKind, Note};

use super::record::TraceRecord;

/// A thread's stay in a region, from an Enter to its Leave.
pub struct Visit<T = ()> {
    pub region: RegionId,
    pub start: Timestamp,
    /// The note of the Enter.
    pub note: Note,
    /// The number of visits that enclose this one.
    pub depth: usize,
    /// What the reader keeps from the Enter to the Leave. It starts as its type's default.
    pub data: T,
}

/// The open visits of a thread.
#[derive(Default)]
pub(crate) struct VisitStack<T = ()>(Vec<Visit<T>>);

impl<T: Default> VisitStack<T> {
    /// Gives the open visits, the outermost first.
    pub fn open(&self) -> &[Visit<T>] {
        &self.0
    }

    /// Applies the thread's next event, and hands it to `handle` with the visit that it belongs to.
    #[inline(always)]
    pub fn apply<E>(
        &mut self,
        Event { time, kind }: Event,
        handle: impl FnOnce(TraceRecord, Option<&mut Visit<T>>) -> Result<(), E>,
    ) -> Result<(), E> {
        let record = match kind {
            EventKind::Enter(region, note) => {
                self.0.push(Visit {
                    region,
                    start: time,
                    note,
                    depth: self.0.len(),
                    data: T::default(),
                });
                TraceRecord::Enter(time, region, note)
            }
            EventKind::Leave(note) => {
                let Some(mut visit) = self.0.pop() else {
                    return Ok(());
                };
                let record = TraceRecord::Leave(time, visit.region, note);
                return handle(record, Some(&mut visit));
            }
            EventKind::Memory(scope, bytes) => TraceRecord::Memory(time, scope, bytes),
            EventKind::Parameter(parameter) => TraceRecord::Parameter(time, parameter),
            EventKind::Metric(metric, value) => TraceRecord::Metric(time, metric, value),
            EventKind::Communication(record) => TraceRecord::Communication(time, record),
            EventKind::Position(count) => TraceRecord::Position(count),
        };
        handle(record, self.0.last_mut())
    }
}
