//! Puts our events between Score-P's on a thread that both know.

use std::cmp::Ordering;
use std::io;
use std::iter::Peekable;

use zescore_analysis::read::TraceRecord;
use zescore_analysis::scorep::UNKNOWN_POSITION;
use zescore_journal::clock::Timestamp;

use super::archive::ScorepArchive;
use super::thread::{InsertedRecord, SharedThread};
use crate::event_files::WrittenLocation;
use crate::events::EventConverter;
use crate::library::{Error, EventClass, EventWriter, LocationFiles, Result, StrictSamples};

pub fn write(
    files: &LocationFiles,
    scorep: &ScorepArchive,
    thread: &SharedThread,
    events: &EventConverter,
) -> Result<WrittenLocation> {
    let (id, declared) = (thread.id, scorep.index.locations[&thread.id].events);
    let (recording, process, clock) = (events.recording, events.process, &events.placement.time);
    let reader = scorep.location(id)?;
    let events = std::thread::scope(|scope| {
        let records = thread.records(scope, recording, process);
        let retime = |inserted: InsertedRecord| InsertedRecord {
            time: Timestamp(clock.at(inserted.time.0)),
            ..inserted
        };
        let mut interleaver = Interleaver {
            records: records.map(|inserted| inserted.map(retime)).peekable(),
            events,
            begin: thread.begin,
            progress: CopyProgress {
                position: 0,
                tolerance: scorep.index.ticks_per_second / 1000,
            },
            now: Timestamp(0),
            follows_sample: false,
        };
        files.write_events(id, |out| {
            let samples = &mut StrictSamples::of(&scorep.index);
            let before = &mut |out: &mut EventWriter, kind, time, samples: &StrictSamples| {
                interleaver.before(out, samples, kind, time)
            };
            reader.copy_events(declared, out, samples, before)?;
            interleaver.write_while(out, samples, Timestamp::MAX, |_| true)
        })
    })?;
    let offsets = reader.offsets;
    Ok(WrittenLocation {
        id,
        events,
        offsets,
    })
}

struct Interleaver<'w, 'e, Records: Iterator> {
    records: Peekable<Records>,
    events: &'w EventConverter<'e>,
    begin: Option<u64>,
    progress: CopyProgress,
    /// The time of the last event that has been written.
    now: Timestamp,
    /// Whether Score-P's last event was a sample that belongs to its next.
    follows_sample: bool,
}

impl<Records: Iterator<Item = io::Result<InsertedRecord>>> Interleaver<'_, '_, Records> {
    /// Writes what precedes an event of Score-P's, and gives that event's time.
    fn before(
        &mut self,
        out: &mut EventWriter,
        samples: &StrictSamples,
        kind: EventClass,
        time: Timestamp,
    ) -> Result<Timestamp> {
        let follows_sample =
            std::mem::replace(&mut self.follows_sample, kind == EventClass::StrictSample);
        let progress = self.progress;
        // A program may use its device before Score-P has begun, and after it has ended.
        self.now = match kind {
            EventClass::ProgramBegin => {
                if self.begin.is_some_and(|begin| begin != time.0) {
                    return Err(Error::Unrelated("its program began at another time".into()));
                }
                let first = self
                    .records
                    .peek()
                    .and_then(|inserted| inserted.as_ref().ok());
                first.map_or(time, |inserted| inserted.time.min(time))
            }
            EventClass::ProgramEnd => {
                self.write_while(out, samples, Timestamp::MAX, |_| true)?;
                time.max(self.now)
            }
            _ if follows_sample => time,
            _ => {
                self.write_while(out, samples, time, |inserted| {
                    progress.comes_first(inserted.position, inserted.time, kind, time)
                })?;
                time
            }
        };
        self.progress.position += u64::from(matches!(kind, EventClass::Enter | EventClass::Leave));
        Ok(self.now)
    }

    fn write_while(
        &mut self,
        out: &mut EventWriter,
        samples: &StrictSamples,
        latest: Timestamp,
        is_due: impl Fn(&InsertedRecord) -> bool,
    ) -> Result<()> {
        while let Some(inserted) = self
            .records
            .next_if(|inserted| inserted.as_ref().map_or(true, &is_due))
        {
            let inserted = inserted?;
            self.now = inserted.time.min(latest).max(self.now);
            if let TraceRecord::Enter(..) | TraceRecord::Leave(..) = inserted.record {
                samples.repeat(out, self.now)?;
            }
            (self.events).thread_event(out, inserted.location, self.now, &inserted.record)?;
        }
        Ok(())
    }
}

/// How far Score-P's events have been written.
#[derive(Clone, Copy)]
struct CopyProgress {
    /// How many enters and leaves have been written.
    position: u64,
    /// Times that are this close may be in either order.
    tolerance: u64,
}

impl CopyProgress {
    /// Whether an event of ours comes before Score-P's next one.
    fn comes_first(
        self,
        position: u64,
        ours: Timestamp,
        next: EventClass,
        theirs: Timestamp,
    ) -> bool {
        let by_time = match next {
            EventClass::Opening | EventClass::Enter | EventClass::StrictSample => ours < theirs,
            _ => ours <= theirs,
        };
        if position == UNKNOWN_POSITION || ours.0.abs_diff(theirs.0) > self.tolerance {
            return by_time;
        }
        match position.cmp(&self.position) {
            Ordering::Less => true,
            Ordering::Equal => {
                matches!(
                    next,
                    EventClass::Enter | EventClass::Leave | EventClass::StrictSample
                ) || by_time
            }
            Ordering::Greater => false,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Score-P's next event is at 100, and follows its fifth enter or leave.
    fn first(position: u64, time: u64, next: EventClass) -> bool {
        let progress = CopyProgress {
            position: 5,
            tolerance: 10,
        };
        progress.comes_first(position, Timestamp(time), next, Timestamp(100))
    }

    #[test]
    fn the_count_decides_between_close_times() {
        for time in [95, 100, 105] {
            assert!(first(5, time, EventClass::Enter) && first(5, time, EventClass::Leave));
            assert!(!first(6, time, EventClass::Enter) && !first(6, time, EventClass::Other));
        }
    }

    #[test]
    fn the_time_decides_where_it_is_clear_or_the_count_is_lost() {
        assert!(first(6, 80, EventClass::Enter) && !first(5, 120, EventClass::Leave));
        assert!(first(UNKNOWN_POSITION, 99, EventClass::Enter));
        assert!(!first(UNKNOWN_POSITION, 101, EventClass::Leave));
    }

    #[test]
    fn a_tie_parts_no_enter_from_its_metric_or_its_parameter() {
        assert!(first(5, 100, EventClass::Other) && !first(5, 100, EventClass::Opening));
    }
}
