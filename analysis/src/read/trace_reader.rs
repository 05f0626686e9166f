//! The second pass over a journal, which streams the records that the scan has vouched for.

use std::io;
use std::mem::take;

use zescore_journal::clock::Timestamp;
use zescore_journal::counters::{CounterValue, Sample};
use zescore_journal::definitions::{ContextId, LocationId, LocationKind, MetricId, RegionId};
use zescore_journal::event::{EventKind, Note, Number, Parameter, Span};
use zescore_journal::file::{
    FrameContent, FrameOffset, JournalReader, OwnedSample, Payload, damaged, decode_counted,
    decode_events, decode_samples, decode_spans,
};

use super::Process;
use super::scan::Stream;

/// An entry of a location's trace.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TraceRecord {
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
pub struct TraceReader<'a> {
    process: &'a Process,
    reader: Option<JournalReader>,
    /// By location, once frames that the scan has not kept have been searched.
    found: Vec<Vec<FrameOffset>>,
    /// With one, each read takes just the next frame of its location.
    bookmark: Option<Bookmark>,
}

struct Bookmark {
    frame: usize,
    vouched: Vouched,
    open: Vec<RegionId>,
}

impl<'a> TraceReader<'a> {
    pub fn of(process: &'a Process) -> Self {
        Self {
            process,
            reader: None,
            found: Vec::new(),
            bookmark: None,
        }
    }

    /// One that streams a single location, a frame for each call.
    pub(super) fn by_frames(process: &'a Process, location: LocationId) -> Self {
        let bookmark = Bookmark {
            frame: 0,
            vouched: Vouched(process.streams[location.index()].records),
            open: Vec::new(),
        };
        Self {
            bookmark: Some(bookmark),
            ..Self::of(process)
        }
    }

    /// The file is opened again when it is needed.
    pub(super) fn close(&mut self) {
        self.reader = None;
    }

    /// Whether a journal that is read [by frames](Self::by_frames) has records left.
    pub(super) fn goes_on(&self) -> bool {
        self.bookmark.as_ref().is_some_and(|at| at.vouched.0 > 0)
    }

    /// Streams a location's trace. Regions that were never left are left at the process's end.
    /// For counters there are [`Self::for_each_span`] and [`Self::for_each_sample`].
    pub fn for_each_record<E: From<io::Error>>(
        &mut self,
        location: LocationId,
        mut visit: impl FnMut(TraceRecord) -> Result<(), E>,
    ) -> Result<(), E> {
        match self.process.locations[location.index()].kind {
            LocationKind::Thread | LocationKind::Metrics => self.for_each_event(location, visit),
            LocationKind::Lane(_) | LocationKind::Replays(_) => {
                self.for_each_span(location, |span, _| visit(TraceRecord::Span(span)))
            }
            LocationKind::Samples(_) => Ok(()),
        }
    }

    /// Streams the spans of a location that has any, each with its counters' values.
    pub fn for_each_span<E: From<io::Error>>(
        &mut self,
        location: LocationId,
        mut visit: impl FnMut(Span, &[CounterValue]) -> Result<(), E>,
    ) -> Result<(), E> {
        let process = self.process;
        if process.locations[location.index()].kind.queue().is_none() {
            return Ok(());
        }
        let translate = |mut span: Span| {
            span.operation.region = process.ids.regions[span.operation.region.index()];
            (span.start, span.end) = (process.time(span.start), process.time(span.end));
            span
        };
        self.for_each_frame(location, |payload, vouched| {
            if payload.is_counted {
                return vouched.visit(decode_counted(payload.bytes), |(span, mut values)| {
                    process.ids.values(&mut values);
                    visit(translate(span), &values)
                });
            }
            vouched.visit(decode_spans(payload.bytes), |span| {
                visit(translate(span), &[])
            })
        })
    }

    /// Streams the samples of a [`LocationKind::Samples`]. Other locations have none.
    pub fn for_each_sample<E: From<io::Error>>(
        &mut self,
        location: LocationId,
        mut visit: impl FnMut(Sample) -> Result<(), E>,
    ) -> Result<(), E> {
        let process = self.process;
        let LocationKind::Samples(_) = process.locations[location.index()].kind else {
            return Ok(());
        };
        self.for_each_frame(location, |payload, vouched| {
            vouched.visit(decode_samples(payload.bytes), |mut sample| {
                if let OwnedSample::Taken(start, end, values) = &mut sample {
                    (*start, *end) = (process.time(*start), process.time(*end));
                    process.ids.values(values);
                }
                visit(sample.as_sample())
            })
        })
    }

    fn for_each_event<E: From<io::Error>>(
        &mut self,
        location: LocationId,
        mut visit: impl FnMut(TraceRecord) -> Result<(), E>,
    ) -> Result<(), E> {
        let (process, ids) = (self.process, &self.process.ids);
        let open = self.bookmark.as_mut().map(|at| take(&mut at.open));
        let mut open = open.unwrap_or_default();
        self.for_each_frame(location, |payload, vouched| {
            vouched.visit(decode_events(payload.bytes), |event| {
                let time = process.time(event.time);
                match event.kind {
                    EventKind::Enter(id, note) => {
                        open.push(ids.regions[id.index()]);
                        visit(TraceRecord::Enter(time, ids.regions[id.index()], note))
                    }
                    EventKind::Leave(note) => match open.pop() {
                        Some(region) => visit(TraceRecord::Leave(time, region, note)),
                        None => Ok(()),
                    },
                    EventKind::Memory(scope, bytes) => {
                        visit(TraceRecord::Memory(time, scope, bytes))
                    }
                    EventKind::Parameter(parameter) => {
                        visit(TraceRecord::Parameter(time, ids.parameter(parameter)))
                    }
                    EventKind::Metric(id, value) => {
                        visit(TraceRecord::Metric(time, ids.metrics[id.index()], value))
                    }
                    EventKind::Position(count) => visit(TraceRecord::Position(count)),
                }
            })
        })?;
        if let Some(bookmark) = self.bookmark.as_mut().filter(|at| at.vouched.0 > 0) {
            bookmark.open = open;
            return Ok(());
        }
        let mut open = open.into_iter().rev();
        open.try_for_each(|region| visit(TraceRecord::Leave(process.end, region, Note::None)))
    }

    fn for_each_frame<E: From<io::Error>>(
        &mut self,
        location: LocationId,
        mut visit: impl FnMut(Payload, &mut Vouched) -> Result<(), E>,
    ) -> Result<(), E> {
        let process = self.process;
        let stream = &process.streams[location.index()];
        if stream.records == 0 {
            return Ok(());
        }
        let reader = match &mut self.reader {
            Some(reader) => reader,
            none => none.insert(JournalReader::open(&process.journal)?),
        };
        let mut frames = &stream.frames;
        if frames.is_empty() {
            if self.found.is_empty() {
                self.found = search(reader, &process.streams)?;
            }
            frames = &self.found[location.index()];
        }
        if let Some(bookmark) = &mut self.bookmark {
            let frame = *frames.get(bookmark.frame).ok_or_else(changed)?;
            bookmark.frame += 1;
            return visit(reader.records(frame)?, &mut bookmark.vouched);
        }
        let mut vouched = Vouched(stream.records);
        (frames.iter()).try_for_each(|&frame| visit(reader.records(frame)?, &mut vouched))
    }
}

/// The scan has vouched for this many more records of a location, and no others.
struct Vouched(u64);

impl Vouched {
    #[inline(always)]
    fn visit<T, E: From<io::Error>>(
        &mut self,
        mut records: impl Iterator<Item = io::Result<T>>,
        mut visit: impl FnMut(T) -> Result<(), E>,
    ) -> Result<(), E> {
        while self.0 > 0
            && let Some(record) = records.next()
        {
            self.0 -= 1;
            visit(record?)?;
        }
        Ok(())
    }
}

/// Goes as far as the scan has, for the journal may be damaged there, or have grown since.
fn search(reader: &mut JournalReader, streams: &[Stream]) -> io::Result<Vec<Vec<FrameOffset>>> {
    let mut found = vec![Vec::new(); streams.len()];
    let mut missing: usize = streams.iter().map(|stream| stream.frame_count).sum();
    while missing > 0 {
        if let FrameContent::Records(location, frame, _) =
            reader.next_item()?.ok_or_else(changed)?
        {
            let frames = found.get_mut(location.index()).ok_or_else(changed)?;
            frames.push(frame);
            missing -= 1;
        }
    }
    Ok(found)
}

fn changed() -> io::Error {
    damaged("it has changed while it was read")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::read::{Recording, Records};
    use zescore_adapter::clock::Start;
    use zescore_adapter::config::Config;
    use zescore_adapter::record::Measurement;
    use zescore_experiment::{Experiment, RunId};
    use zescore_journal::definitions::{Region, Role};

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
            let (mut journal, mut all) = (TraceReader::of(process), Vec::new());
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
        let pulled = threads.iter().map(|t| Records::of(&process, t.location()));
        let pulled: io::Result<Vec<_>> = pulled.flatten().collect();
        assert_eq!(pulled.unwrap(), kept);
        process.streams.iter_mut().for_each(|s| s.frames.clear());
        assert_eq!((kept.len(), records(&process)), (18, kept));
    }
}
