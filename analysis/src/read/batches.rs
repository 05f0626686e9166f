//! A location's trace as an iterator, for readers that follow several locations in time order.

use std::collections::VecDeque;
use std::io;

use zescore_journal::definitions::LocationId;
use zescore_journal::event::{Event, EventKind, Span};

use super::process::Process;
use super::trace_reader::{TraceCursor, TraceReader};

/// The journal is opened once for at least this many records.
const BATCH: usize = 1_024;

/// Appends the records of the next frame to a batch.
type ReadFrame<T> = fn(&mut TraceReader, &mut TraceCursor, &mut VecDeque<T>) -> io::Result<()>;

/// An iterator over a location's records, which ends after an error. It holds a batch of records
/// and no open file, so any number can be in use at once.
pub(crate) struct BatchedRecords<'a, T> {
    /// `None` once the last batch has been read.
    source: Option<(TraceReader<'a>, TraceCursor)>,
    read_frame: ReadFrame<T>,
    batch: VecDeque<T>,
}

/// Iterates over the Enters and the Leaves of a thread.
pub(crate) fn enters_and_leaves_of(
    process: &Process,
    thread: LocationId,
) -> BatchedRecords<'_, Event> {
    BatchedRecords::new(process, thread, |reader, cursor, batch| {
        reader.read_events(cursor, |event| {
            if let EventKind::Enter(..) | EventKind::Leave(_) = event.kind {
                batch.push_back(event);
            }
            Ok(())
        })
    })
}

/// Iterates over the spans of a lane.
pub(crate) fn spans_of(process: &Process, lane: LocationId) -> BatchedRecords<'_, Span> {
    BatchedRecords::new(process, lane, |reader, cursor, batch| {
        reader.read_spans(cursor, &mut |span, _| {
            batch.push_back(span);
            Ok(())
        })
    })
}

impl<'a, T> BatchedRecords<'a, T> {
    fn new(process: &'a Process, location: LocationId, read_frame: ReadFrame<T>) -> Self {
        Self {
            source: Some((
                TraceReader::of(process),
                TraceCursor::new(process, location),
            )),
            read_frame,
            batch: VecDeque::new(),
        }
    }

    fn refill(&mut self) -> io::Result<()> {
        let Some((mut reader, mut cursor)) = self.source.take() else {
            return Ok(());
        };
        while self.batch.len() < BATCH && !cursor.is_at_end() {
            (self.read_frame)(&mut reader, &mut cursor, &mut self.batch)?;
        }
        reader.close();
        self.source = (!cursor.is_at_end()).then_some((reader, cursor));
        Ok(())
    }
}

impl<T> Iterator for BatchedRecords<'_, T> {
    type Item = io::Result<T>;

    fn next(&mut self) -> Option<Self::Item> {
        if self.batch.is_empty()
            && let Err(error) = self.refill()
        {
            self.batch.clear();
            return Some(Err(error));
        }
        self.batch.pop_front().map(Ok)
    }
}
