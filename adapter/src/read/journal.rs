//! The second pass over a journal, which streams the records that the scan has vouched for.

use std::io;

use super::Process;
use super::scan::Stream;
use crate::clock::Timestamp;
use crate::definitions::{ContextId, LocationId, MetricId, RegionId};
use crate::event::{EventKind, Note, Number, Parameter, Span};
use crate::journal::{Frame, Item, Reader, damaged, decode_events, decode_spans};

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
    /// By location, once frames that the scan has not kept have been searched.
    found: Vec<Vec<Frame>>,
}

impl<'a> Journal<'a> {
    pub fn of(process: &'a Process) -> Self {
        Self {
            process,
            reader: None,
            found: Vec::new(),
        }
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
        let mut frames = &stream.frames;
        if frames.is_empty() {
            if self.found.is_empty() {
                self.found = search(reader, &process.streams)?;
            }
            frames = &self.found[location.index()];
        }
        // The scan has vouched for this many records, and no more.
        let mut vouched = stream.records;
        let mut open = Vec::new();

        for &frame in frames {
            let payload = reader.records(frame)?;
            if holds_spans {
                let mut spans = decode_spans(payload);
                while vouched > 0
                    && let Some(span) = spans.next()
                {
                    vouched -= 1;
                    let mut span = span?;
                    span.operation.region = region(span.operation.region);
                    (span.start, span.end) =
                        (process.time.time(span.start), process.time.time(span.end));
                    visit(Record::Span(span))?;
                }
                continue;
            }
            let mut events = decode_events(payload);
            while vouched > 0
                && let Some(event) = events.next()
            {
                vouched -= 1;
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

/// Goes as far as the scan has, for the journal may be damaged there, or have grown since.
fn search(reader: &mut Reader, streams: &[Stream]) -> io::Result<Vec<Vec<Frame>>> {
    let changed = || damaged("it has changed while it was read");
    let mut found = vec![Vec::new(); streams.len()];
    let mut missing: usize = streams.iter().map(|stream| stream.frame_count).sum();
    while missing > 0 {
        if let Item::Records(location, frame, _) = reader.next()?.ok_or_else(changed)? {
            let frames = found.get_mut(location.index()).ok_or_else(changed)?;
            frames.push(frame);
            missing -= 1;
        }
    }
    Ok(found)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::clock::Start;
    use crate::config::Config;
    use crate::definitions::{Region, Role};
    use crate::experiment::{Experiment, RunId};
    use crate::read::Recording;
    use crate::record::Measurement;

    #[test]
    fn frames_that_were_not_kept_are_found_again_up_to_the_damage() {
        let scratch = tempfile::tempdir().unwrap();
        let experiment = Experiment::claim(scratch.path(), &RunId::fresh(), true).unwrap();
        let config = Config {
            tracing: true,
            ..Config::default()
        };
        let measurement = Measurement::begin(&experiment, &config, Start::now()).unwrap();
        let region = measurement.region(Region::new("step", Role::Call));
        let mut threads = [measurement.thread(), measurement.thread()];
        for step in 0..10 {
            threads[step % 2].enter(region, Note::None);
            threads[step % 2].leave(Note::None);
            measurement.flush();
        }
        let path = experiment.journals().unwrap().remove(0);
        let bytes = std::fs::read(&path).unwrap();
        std::fs::write(path, &bytes[..bytes.len() - 1]).unwrap();

        let records = |process: &Process| {
            let (mut journal, mut all) = (Journal::of(process), Vec::new());
            for thread in &threads {
                let keep = |record| {
                    all.push(record);
                    io::Result::Ok(())
                };
                journal.for_each_record(thread.location(), keep).unwrap();
            }
            all
        };
        let mut process = Recording::open(&experiment).unwrap().processes.remove(0);
        let kept = records(&process);
        process.streams.iter_mut().for_each(|s| s.frames.clear());
        assert_eq!((kept.len(), records(&process)), (18, kept));
    }
}
