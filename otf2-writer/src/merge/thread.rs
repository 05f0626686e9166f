//! The records of ours that go onto one of Score-P's threads.

use std::io;
use std::sync::mpsc::sync_channel;
use std::thread::Scope;

use otf2_sys::*;
use zescore_analysis::read::{Process, Recording, TraceReader, TraceRecord};
use zescore_journal::clock::Timestamp;
use zescore_journal::definitions::{LocationId, Role};

use crate::events;

pub struct SharedThread {
    pub id: OTF2_LocationRef,
    /// One after the other in time: Score-P may give a location to several threads in turn.
    pub locations: Vec<LocationId>,
    /// The timestamp that its ProgramBegin must have.
    pub begin: Option<u64>,
}

#[derive(Clone, Copy)]
pub struct Guest {
    pub location: LocationId,
    /// How many enters and leaves of Score-P's have come before it.
    pub position: u64,
    pub time: Timestamp,
    pub record: TraceRecord,
}

/// What a location of ours adds to Score-P's.
#[derive(Clone, Copy, Default)]
pub struct Extent {
    pub events: u64,
    /// The times of the first and the last.
    pub span: Option<(Timestamp, Timestamp)>,
}

impl Extent {
    pub fn of(recording: &Recording, process: &Process, location: LocationId) -> io::Result<Self> {
        let mut extent = Self::default();
        for_each_guest(recording, process, location, |guest| {
            extent.events += events::count(&guest.record);
            extent.span.get_or_insert((guest.time, guest.time)).1 = guest.time;
            Ok(())
        })?;
        Ok(extent)
    }
}

impl SharedThread {
    /// Reads the guests on a thread of their own, a few batches ahead. Both the journal and
    /// libotf2 only hand their records to callbacks, and one of the two has to be asked instead.
    pub fn guests<'scope>(
        &'scope self,
        scope: &'scope Scope<'scope, '_>,
        recording: &'scope Recording,
        process: &'scope Process,
    ) -> impl Iterator<Item = io::Result<Guest>> + use<> {
        const BATCH: usize = 1024;
        let (sender, receiver) = sync_channel(2);
        scope.spawn(move || {
            let mut batch = Vec::new();
            let outcome = self.locations.iter().try_for_each(|&location| {
                for_each_guest(recording, process, location, |guest| {
                    batch.push(Ok(guest));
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

/// Leaves out our copies of Score-P's own regions.
fn for_each_guest(
    recording: &Recording,
    process: &Process,
    location: LocationId,
    mut visit: impl FnMut(Guest) -> io::Result<()>,
) -> io::Result<()> {
    let mut position = 0;
    TraceReader::of(process).for_each_record(location, |record| match record {
        TraceRecord::Position(count) => {
            position = count;
            Ok(())
        }
        TraceRecord::Enter(_, region, _) | TraceRecord::Leave(_, region, _)
            if recording.region(region).role == Role::Foreign =>
        {
            Ok(())
        }
        TraceRecord::Enter(time, ..)
        | TraceRecord::Leave(time, ..)
        | TraceRecord::Parameter(time, _)
        | TraceRecord::Metric(time, ..) => visit(Guest {
            location,
            position,
            time,
            record,
        }),
        TraceRecord::Memory(..) | TraceRecord::Span(_) => Ok(()),
    })
}
