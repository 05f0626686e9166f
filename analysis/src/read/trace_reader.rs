//! The second pass over a journal, which streams the records that the scan has checked.

use std::io;

use zescore_journal::counters::{CounterValue, Sample};
use zescore_journal::definitions::{LocationId, LocationKind};
use zescore_journal::event::{Event, EventKind, Note, Span};
use zescore_journal::file::{
    FrameContent, FrameOffset, JournalReader, OwnedSample, Payload, damaged, decode_counted,
    decode_events, decode_samples, decode_spans,
};

use super::contents::LocationStream;
use super::process::Process;
use super::record::TraceRecord;
use super::visit::{Visit, VisitStack};

/// Streams the trace of one process, location by location.
///
/// It opens the journal once for all locations, since on a shared file system that asks a server.
pub struct TraceReader<'a> {
    process: &'a Process,
    translates: bool,
    file: Option<JournalReader>,
    /// Each location's frames, if the scan has not kept them and they have been searched again.
    found: Vec<Vec<FrameOffset>>,
}

/// How far the trace of a location has been read.
pub(super) struct TraceCursor {
    location: LocationId,
    next_frame: usize,
    /// The scan has checked this many more records. Any that follow them may be damaged.
    records_left: u64,
}

impl<'a> TraceReader<'a> {
    pub fn of(process: &'a Process) -> Self {
        Self {
            process,
            translates: true,
            file: None,
            found: Vec::new(),
        }
    }

    /// Gives the records with the readings of the process's own timer, and with its own ids of
    /// regions, texts and metrics. Those do not depend on what other processes the recording has.
    pub fn untranslated(process: &'a Process) -> Self {
        Self {
            translates: false,
            ..Self::of(process)
        }
    }

    /// Streams a location's trace. Regions that were never left are left at the process's end.
    /// For counters there are [`Self::for_each_span`] and [`Self::for_each_sample`].
    pub fn for_each_record<E: From<io::Error>>(
        &mut self,
        location: LocationId,
        mut handle: impl FnMut(TraceRecord) -> Result<(), E>,
    ) -> Result<(), E> {
        self.for_each_with_visit(
            location,
            #[inline(always)]
            |record, _: Option<&mut Visit>| handle(record),
        )
    }

    /// Streams a location's [records](Self::for_each_record), each with its visit.
    ///
    /// That is the visit which an Enter begins or a Leave ends, and for any other record the
    /// innermost open one. A span has none.
    pub fn for_each_with_visit<T: Default, E: From<io::Error>>(
        &mut self,
        location: LocationId,
        mut handle: impl FnMut(TraceRecord, Option<&mut Visit<T>>) -> Result<(), E>,
    ) -> Result<(), E> {
        match self.process.locations[location.index()].kind {
            LocationKind::Thread | LocationKind::Metrics => {
                let mut cursor = TraceCursor::new(self.process, location);
                let mut stack = VisitStack::default();
                #[expect(
                    clippy::redundant_closure,
                    reason = "a call through `&mut` is not inlined"
                )]
                while !cursor.is_at_end() {
                    self.read_events(
                        &mut cursor,
                        #[inline(always)]
                        |event| {
                            stack.apply(
                                event,
                                #[inline(always)]
                                |record, visit| handle(record, visit),
                            )
                        },
                    )?;
                }
                Ok(())
            }
            LocationKind::Lane(_) | LocationKind::Replays(_) => {
                self.for_each_span(location, |span, _| handle(TraceRecord::Span(span), None))
            }
            LocationKind::Samples(_) => Ok(()),
        }
    }

    /// Streams the spans of a location that has any, each with its counters' values.
    pub fn for_each_span<E: From<io::Error>>(
        &mut self,
        location: LocationId,
        mut handle: impl FnMut(Span, &[CounterValue]) -> Result<(), E>,
    ) -> Result<(), E> {
        if self.process.locations[location.index()]
            .kind
            .queue()
            .is_none()
        {
            return Ok(());
        }
        let mut cursor = TraceCursor::new(self.process, location);
        while !cursor.is_at_end() {
            self.read_spans(&mut cursor, &mut handle)?;
        }
        Ok(())
    }

    /// Streams the samples of a [`LocationKind::Samples`]. Other locations have none.
    pub fn for_each_sample<E: From<io::Error>>(
        &mut self,
        location: LocationId,
        mut handle: impl FnMut(Sample) -> Result<(), E>,
    ) -> Result<(), E> {
        let process = self.process;
        let LocationKind::Samples(_) = process.locations[location.index()].kind else {
            return Ok(());
        };
        let mut cursor = TraceCursor::new(process, location);
        while !cursor.is_at_end() {
            let translates = self.translates;
            let payload = self.next_frame(&mut cursor)?;
            cursor.take(decode_samples(payload.bytes), |mut sample| {
                if let OwnedSample::Taken(start, end, values) = &mut sample {
                    if translates {
                        (*start, *end) = (process.time(*start), process.time(*end));
                    }
                    process.ids.values(values);
                }
                handle(sample.as_sample())
            })?;
        }
        Ok(())
    }

    /// Closes the journal, which is opened again when it is needed.
    pub(super) fn close(&mut self) {
        self.file = None;
    }

    /// Reads the next frame of a location that has spans.
    pub(super) fn read_spans<E: From<io::Error>>(
        &mut self,
        cursor: &mut TraceCursor,
        handle: &mut impl FnMut(Span, &[CounterValue]) -> Result<(), E>,
    ) -> Result<(), E> {
        let (process, translates) = (self.process, self.translates);
        let translate = |mut span: Span| {
            if translates {
                span.operation.region = process.ids.regions[span.operation.region.index()];
                (span.start, span.end) = (process.time(span.start), process.time(span.end));
            }
            span
        };
        let payload = self.next_frame(cursor)?;
        if payload.is_counted {
            return cursor.take(decode_counted(payload.bytes), |(span, mut values)| {
                process.ids.values(&mut values);
                handle(translate(span), &values)
            });
        }
        cursor.take(
            decode_spans(payload.bytes),
            #[inline(always)]
            |span| handle(translate(span), &[]),
        )
    }

    /// Reads the next frame of a location that has events. After the last frame, it adds a Leave
    /// for each region that is still open.
    pub(super) fn read_events<E: From<io::Error>>(
        &mut self,
        cursor: &mut TraceCursor,
        mut handle: impl FnMut(Event) -> Result<(), E>,
    ) -> Result<(), E> {
        let (process, translates) = (self.process, self.translates);
        let payload = self.next_frame(cursor)?;
        cursor.take(
            decode_events(payload.bytes),
            #[inline(always)]
            |mut event| {
                if translates {
                    translate(&mut event, process);
                }
                handle(event)
            },
        )?;
        if cursor.is_at_end() {
            let mut leave = Event {
                time: process.readings[1],
                kind: EventKind::Leave(Note::None),
            };
            if translates {
                translate(&mut leave, process);
            }
            let open = process.streams[cursor.location.index()].open_regions;
            (0..open).try_for_each(|_| handle(leave))?;
        }
        Ok(())
    }

    fn next_frame(&mut self, cursor: &mut TraceCursor) -> io::Result<Payload<'_>> {
        let file = match &mut self.file {
            Some(file) => file,
            none => none.insert(JournalReader::open(&self.process.journal)?),
        };
        let mut frames = &self.process.streams[cursor.location.index()].frames;
        if frames.is_empty() {
            if self.found.is_empty() {
                self.found = search_frames(file, &self.process.streams)?;
            }
            frames = &self.found[cursor.location.index()];
        }
        let frame = *frames.get(cursor.next_frame).ok_or_else(changed)?;
        cursor.next_frame += 1;
        file.records(frame)
    }
}

impl TraceCursor {
    pub fn new(process: &Process, location: LocationId) -> Self {
        Self {
            location,
            next_frame: 0,
            records_left: process.streams[location.index()].records,
        }
    }

    pub fn is_at_end(&self) -> bool {
        self.records_left == 0
    }

    /// Hands those of a frame's `records` to `handle` that the scan has checked.
    #[inline(always)]
    fn take<T, E: From<io::Error>>(
        &mut self,
        mut records: impl Iterator<Item = io::Result<T>>,
        mut handle: impl FnMut(T) -> Result<(), E>,
    ) -> Result<(), E> {
        while self.records_left > 0
            && let Some(record) = records.next()
        {
            self.records_left -= 1;
            handle(record?)?;
        }
        Ok(())
    }
}

#[inline(always)]
fn translate(event: &mut Event, process: &Process) {
    let ids = &process.ids;
    event.time = process.time(event.time);
    match &mut event.kind {
        EventKind::Enter(region, _) => *region = ids.regions[region.index()],
        EventKind::Parameter(parameter) => *parameter = ids.parameter(*parameter),
        EventKind::Metric(metric, _) => *metric = ids.metrics[metric.index()],
        EventKind::Leave(Note::Fails(error)) => *error = ids.texts[error.index()],
        EventKind::Leave(_)
        | EventKind::Memory(..)
        | EventKind::Position(_)
        | EventKind::Communication(_) => {}
    }
}

/// Finds each location's frames. It stops where the scan did, since the journal may be damaged
/// there, or may have grown.
fn search_frames(
    file: &mut JournalReader,
    streams: &[LocationStream],
) -> io::Result<Vec<Vec<FrameOffset>>> {
    let mut found = vec![Vec::new(); streams.len()];
    let mut missing: usize = streams.iter().map(|stream| stream.frame_count).sum();
    while missing > 0 {
        if let FrameContent::Records(location, frame, _) = file.next_item()?.ok_or_else(changed)? {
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
    use crate::read::{Recording, enters_and_leaves_of};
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
        let whole = path.metadata().unwrap().len() as usize;
        threads[0].enter(region, Note::None);
        measurement.flush();
        let bytes = std::fs::read(&path).unwrap();
        std::fs::write(path, &bytes[..whole + 14]).unwrap();

        let records = |process: &Process| {
            let (mut reader, mut all) = (TraceReader::of(process), Vec::new());
            for thread in &threads {
                let keep = |record| {
                    all.push(record);
                    io::Result::Ok(())
                };
                reader.for_each_record(thread.location(), keep).unwrap();
            }
            all
        };
        let mut process = Recording::open(&experiment).unwrap().processes.remove(0);
        let kept = records(&process);
        let (mut stack, mut pulled) = (VisitStack::<()>::default(), Vec::new());
        for event in threads
            .iter()
            .flat_map(|t| enters_and_leaves_of(&process, t.location()))
        {
            let keep = |record, _: Option<&mut Visit>| {
                pulled.push(record);
                io::Result::Ok(())
            };
            stack.apply(event.unwrap(), keep).unwrap();
        }
        assert_eq!(pulled, kept);
        process.streams.iter_mut().for_each(|s| s.frames.clear());
        assert_eq!((kept.len(), records(&process)), (20, kept));
    }
}
