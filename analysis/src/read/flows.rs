//! Finds the records that are the ends of a flow, from a host call to the work that it submitted.
//!
//! A submission has an id only if the journal holds both of its ends. So no flow dangles, whether a
//! call was filtered or failed, its work was lost, or a kill came between the two.

use std::borrow::Cow;
use std::io;

use zescore_journal::definitions::LocationId;
use zescore_journal::event::{Detail, Note, Operation};

use super::process::Process;
use super::record::TraceRecord;
use super::submissions::{SeenSubmissions, UnpairedSubmissions};
use super::trace_reader::TraceReader;

/// A record's part in a flow, with its submission's id. That id is never 0, and no other submission
/// in the recording has it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FlowEnd {
    /// The Enter of a call. At least one destination has its id.
    Source(u64),
    /// An operation. Exactly one source has its id, on a thread of the same process.
    Destination(u64),
    /// The span of a whole replay. It ends no flow, but its nodes are destinations with this id.
    Replay(u64),
    None,
}

impl FlowEnd {
    pub fn id(self) -> Option<u64> {
        match self {
            Self::Source(id) | Self::Destination(id) | Self::Replay(id) => Some(id),
            Self::None => None,
        }
    }
}

/// The flows of one process.
pub struct Flows<'a> {
    process: &'a Process,
    unpaired: Cow<'a, UnpairedSubmissions>,
}

impl<'a> Flows<'a> {
    /// Reads the journal once more only if the scan found too many unpaired submissions to keep.
    pub fn of(process: &'a Process) -> io::Result<Self> {
        let unpaired = match &process.unpaired {
            Some(kept) => Cow::Borrowed(kept),
            None => Cow::Owned(unpaired_in_journal(process)?),
        };
        Ok(Self { process, unpaired })
    }

    /// Gives the part that a record of `location` has in a flow.
    #[inline(always)]
    pub fn end(&self, location: LocationId, record: &TraceRecord) -> FlowEnd {
        match record {
            TraceRecord::Enter(_, _, note) => self.end_of_call(location, *note),
            TraceRecord::Span(span) => self.end_of_operation(&span.operation),
            _ => FlowEnd::None,
        }
    }

    /// Gives the part of the call on `thread` whose Enter has that `note`.
    #[inline]
    pub fn end_of_call(&self, thread: LocationId, note: Note) -> FlowEnd {
        let Note::Submits { serial, .. } = note else {
            return FlowEnd::None;
        };
        self.id(thread, serial)
            .map_or(FlowEnd::None, FlowEnd::Source)
    }

    #[inline]
    pub fn end_of_operation(&self, Operation { origin, detail, .. }: &Operation) -> FlowEnd {
        match (self.id(origin.thread, origin.serial), detail) {
            (None, _) => FlowEnd::None,
            (Some(id), Detail::Replay(_)) => FlowEnd::Replay(id),
            (Some(id), _) => FlowEnd::Destination(id),
        }
    }

    #[inline]
    fn id(&self, thread: LocationId, serial: u64) -> Option<u64> {
        let is_paired = !self.unpaired.contains(thread, serial);
        is_paired.then(|| self.process.submission_id(thread, serial))
    }
}

fn unpaired_in_journal(process: &Process) -> io::Result<UnpairedSubmissions> {
    let (mut seen, mut reader) = (SeenSubmissions::default(), TraceReader::of(process));
    for location in (0..process.locations.len() as u32).map(LocationId) {
        reader.for_each_record(location, |record| {
            match record {
                TraceRecord::Enter(_, _, Note::Submits { serial, .. }) => {
                    seen.add_call(location, serial)
                }
                TraceRecord::Span(span) => seen.add_operation(&span.operation),
                _ => {}
            }
            io::Result::Ok(())
        })?;
    }
    Ok(seen.unpaired())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::read::Recording;
    use zescore_adapter::clock::{Start, Timestamp};
    use zescore_adapter::config::Config;
    use zescore_adapter::record::Measurement;
    use zescore_experiment::{Experiment, RunId};
    use zescore_journal::definitions::{GraphId, Region, RegionId, Role};
    use zescore_journal::event::{Origin, Span};

    /// Checks a process with `count` submitting calls, none of which has any work.
    fn with_calls(count: usize, check: impl FnOnce(Process, LocationId)) {
        let scratch = tempfile::tempdir().unwrap();
        let experiment = Experiment::claim(scratch.path(), &RunId::fresh(), true).unwrap();
        let config = Config {
            tracing: true,
            ..Config::default()
        };
        let measurement = Measurement::begin(&experiment, &config, Start::now()).unwrap();
        let region = measurement.region(Region::new("launch", Role::Call));
        let mut thread = measurement.thread();
        for _ in 0..count {
            thread.enter_submitting(Some(region), false);
            thread.leave(Note::None);
        }
        measurement.end();
        let process = Recording::open(&experiment).unwrap().processes.remove(0);
        check(process, thread.location());
    }

    fn call(serial: u64) -> TraceRecord {
        let callsite = None;
        let note = Note::Submits { serial, callsite };
        TraceRecord::Enter(Timestamp(0), RegionId(0), note)
    }

    #[test]
    fn unpaired_submissions_that_were_not_kept_are_found_again() {
        with_calls(2, |mut process, thread| {
            process.unpaired = None;
            let flows = Flows::of(&process).unwrap();
            assert_eq!(
                [0, 1].map(|n| flows.end(thread, &call(n))),
                [FlowEnd::None; 2]
            );
        });
    }

    #[test]
    fn a_submission_needs_its_call_and_an_operation() {
        // The bits of a serial say whether its call, an operation and a whole replay are there.
        with_calls(8, |mut process, thread| {
            let work = |serial, detail| Span {
                start: Timestamp(0),
                end: Timestamp(0),
                operation: Operation {
                    region: RegionId(0),
                    detail,
                    origin: Origin {
                        thread,
                        serial,
                        callsite: None,
                    },
                    node: None,
                },
            };
            let (mut seen, mut records) = (SeenSubmissions::default(), Vec::new());
            for serial in 0..8 {
                if serial & 1 != 0 {
                    seen.add_call(thread, serial);
                    records.push(call(serial));
                }
                for (bit, detail) in [(2, Detail::None), (4, Detail::Replay(GraphId(0)))] {
                    if serial & bit != 0 {
                        seen.add_operation(&work(serial, detail).operation);
                        records.push(TraceRecord::Span(work(serial, detail)));
                    }
                }
            }
            process.unpaired = Some(seen.unpaired());
            let flows = Flows::of(&process).unwrap();
            let ends = records.iter().map(|record| flows.end(thread, record));
            let ends: Vec<_> = ends.filter(|&end| end != FlowEnd::None).collect();
            use FlowEnd::{Destination, Replay, Source};
            let expected = [
                Source(4),
                Destination(4),
                Source(8),
                Destination(8),
                Replay(8),
            ];
            assert_eq!(ends, expected);
        });
    }
}
