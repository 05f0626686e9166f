//! The records of ours that go onto one of Score-P's threads.

use std::io;
use std::sync::mpsc::sync_channel;
use std::thread::Scope;

use otf2_sys::*;
use zescore_analysis::read::{Process, Recording, TraceReader, TraceRecord};
use zescore_journal::clock::Timestamp;
use zescore_journal::definitions::LocationId;

pub struct SharedThread {
    pub id: OTF2_LocationRef,
    /// Our locations for the thread, in the order of time: Score-P may give one location to several
    /// threads in turn.
    pub locations: Vec<LocationId>,
    /// The timestamp that the thread's ProgramBegin must have.
    pub begin: Option<u64>,
}

/// A record of ours that goes between Score-P's events.
#[derive(Clone, Copy)]
pub struct InsertedRecord {
    pub location: LocationId,
    /// How many enters and leaves of Score-P's have come before the record.
    pub position: u64,
    pub time: Timestamp,
    pub record: TraceRecord,
}

/// The times of the first and the last record that a location of ours adds to Score-P's.
pub fn span(
    recording: &Recording,
    process: &Process,
    location: LocationId,
) -> io::Result<Option<(Timestamp, Timestamp)>> {
    let mut span = None;
    for_each_inserted(recording, process, location, |inserted| {
        span.get_or_insert((inserted.time, inserted.time)).1 = inserted.time;
        Ok(())
    })?;
    Ok(span)
}

impl SharedThread {
    /// Reads the records on a thread of their own, a few batches ahead. The journal and libotf2
    /// both only push their records into callbacks, and interleaving needs to pull from one of
    /// them.
    pub fn records<'scope>(
        &'scope self,
        scope: &'scope Scope<'scope, '_>,
        recording: &'scope Recording,
        process: &'scope Process,
    ) -> impl Iterator<Item = io::Result<InsertedRecord>> + use<> {
        const BATCH: usize = 1024;
        let (sender, receiver) = sync_channel(2);
        scope.spawn(move || {
            let mut batch = Vec::new();
            let outcome = self.locations.iter().try_for_each(|&location| {
                for_each_inserted(recording, process, location, |inserted| {
                    batch.push(Ok(inserted));
                    if batch.len() == BATCH {
                        let sent = sender.send(std::mem::take(&mut batch));
                        sent.map_err(|_| io::ErrorKind::BrokenPipe)?;
                    }
                    Ok(())
                })
            });
            batch.extend(outcome.err().map(Err));
            _ = sender.send(batch);
        });
        receiver.into_iter().flatten()
    }
}

/// Visits the records of a location, except for our copies of Score-P's own regions.
fn for_each_inserted(
    recording: &Recording,
    process: &Process,
    location: LocationId,
    mut visit: impl FnMut(InsertedRecord) -> io::Result<()>,
) -> io::Result<()> {
    let mut position = 0;
    TraceReader::untranslated(process).for_each_record(location, |record| match record {
        TraceRecord::Position(count) => {
            position = count;
            Ok(())
        }
        TraceRecord::Enter(_, region, _) | TraceRecord::Leave(_, region, _)
            if recording
                .region(process.ids.regions[region.index()])
                .role
                .is_foreign() =>
        {
            Ok(())
        }
        TraceRecord::Enter(time, ..)
        | TraceRecord::Leave(time, ..)
        | TraceRecord::Parameter(time, _)
        | TraceRecord::Metric(time, ..) => visit(InsertedRecord {
            location,
            position,
            time,
            record,
        }),
        // A Score-P that knows of several ranks records their messages itself.
        TraceRecord::Communication(..) | TraceRecord::Memory(..) | TraceRecord::Span(_) => Ok(()),
    })
}
