//! A location's trace as an iterator, for readers that follow several locations in time order.

use std::collections::VecDeque;
use std::io;

use zescore_journal::definitions::{LocationId, LocationKind};

use super::{Process, TraceReader, TraceRecord};

/// The file is opened once for at least so many records.
const BATCH: usize = 1_024;

/// Gives what [`TraceReader::for_each_record`] does. It holds a batch of records and no open
/// file, so any number can be in use at once. It ends after an error.
pub struct Records<'a> {
    journal: Option<TraceReader<'a>>,
    location: LocationId,
    pending: VecDeque<TraceRecord>,
}

impl<'a> Records<'a> {
    pub fn of(process: &'a Process, location: LocationId) -> Self {
        let kind = process.locations[location.index()].kind;
        let has_records = !matches!(kind, LocationKind::Samples(_));
        Self {
            journal: has_records.then(|| TraceReader::by_frames(process, location)),
            location,
            pending: VecDeque::new(),
        }
    }

    fn refill(&mut self) -> io::Result<()> {
        let Some(mut journal) = self.journal.take() else {
            return Ok(());
        };
        while self.pending.len() < BATCH && journal.goes_on() {
            journal.for_each_record(self.location, |record| {
                self.pending.push_back(record);
                io::Result::Ok(())
            })?;
        }
        journal.close();
        self.journal = journal.goes_on().then_some(journal);
        Ok(())
    }
}

impl Iterator for Records<'_> {
    type Item = io::Result<TraceRecord>;

    fn next(&mut self) -> Option<Self::Item> {
        if self.pending.is_empty()
            && let Err(error) = self.refill()
        {
            self.pending.clear();
            return Some(Err(error));
        }
        self.pending.pop_front().map(Ok)
    }
}
