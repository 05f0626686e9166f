//! The second pass over a journal, which streams the records that the scan has vouched for.

use std::io;

use super::Process;
use crate::clock::Timestamp;
use crate::definitions::{ContextId, LocationId, MetricId, RegionId};
use crate::event::{EventKind, Note, Number, Parameter, Span};
use crate::journal::{Reader, decode_events, decode_spans};

/// An entry of a location's trace.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Record {
    Enter(Timestamp, RegionId, Note),
    Leave(Timestamp, RegionId, Note),
    /// The bytes now allocated in a context or, with none, on the host.
    Memory(Timestamp, Option<ContextId>, u64),
    /// Belongs to the present visit of the innermost open region.
    Parameter(Timestamp, Parameter),
    Metric(Timestamp, MetricId, Number),
    /// Another tool had recorded this many events for the thread before the records that follow.
    Position(u64),
    Span(Span),
}

/// Opens the file once for all locations, since on a shared file system that asks a server.
pub struct Journal<'a> {
    process: &'a Process,
    reader: Option<Reader>,
}

impl<'a> Journal<'a> {
    pub fn of(process: &'a Process) -> Self {
        let reader = None;
        Self { process, reader }
    }

    /// Streams a location's trace. Regions that were never left are left at the process's end.
    pub fn for_each_record<E: From<io::Error>>(
        &mut self,
        location: LocationId,
        mut visit: impl FnMut(Record) -> Result<(), E>,
    ) -> Result<(), E> {
        let process = self.process;
        let stream = &process.streams[location.index()];
        if stream.records == 0 {
            return Ok(());
        }
        let holds_spans = process.locations[location.index()].kind.queue().is_some();
        let region = |id: RegionId| process.ids.regions[id.index()];
        let reader = match &mut self.reader {
            Some(reader) => reader,
            none => none.insert(Reader::open(&process.journal)?),
        };
        // The scan has vouched for this many records, and no more.
        let mut vouched = 0..stream.records;
        let mut open = Vec::new();

        for &frame in &stream.frames {
            let payload = reader.records(frame)?;
            if holds_spans {
                for (span, _) in decode_spans(payload).zip(&mut vouched) {
                    let mut span = span?;
                    span.operation.region = region(span.operation.region);
                    (span.start, span.end) =
                        (process.time.time(span.start), process.time.time(span.end));
                    visit(Record::Span(span))?;
                }
                continue;
            }
            for (event, _) in decode_events(payload).zip(&mut vouched) {
                let event = event?;
                let time = process.time.time(event.time);
                match event.kind {
                    EventKind::Enter(id, note) => {
                        open.push(region(id));
                        visit(Record::Enter(time, region(id), note))?;
                    }
                    EventKind::Leave(note) => {
                        if let Some(region) = open.pop() {
                            visit(Record::Leave(time, region, note))?;
                        }
                    }
                    EventKind::Memory(scope, bytes) => visit(Record::Memory(time, scope, bytes))?,
                    EventKind::Parameter(parameter) => {
                        visit(Record::Parameter(time, process.ids.parameter(parameter)))?
                    }
                    EventKind::Metric(id, value) => {
                        visit(Record::Metric(time, process.ids.metrics[id.index()], value))?
                    }
                    EventKind::Position(count) => visit(Record::Position(count))?,
                }
            }
        }
        let mut open = open.into_iter().rev();
        open.try_for_each(|region| visit(Record::Leave(process.end, region, Note::None)))
    }
}
