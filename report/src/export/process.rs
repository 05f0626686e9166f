//! Exports one process: its threads first, then its queues with their flows, and its counters.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use zescore_analysis::read::{FlowEnd, Flows, Process, Recording, TraceReader, TraceRecord, Visit};
use zescore_journal::counters::Sample;
use zescore_journal::definitions::{ContextId, LocationId, LocationKind};
use zescore_journal::event::{Number, Parameter};

use super::arguments::ExportNames;
use super::call_starts::CallStarts;
use super::error::ExportError;
use super::format::{EventTime, ExportFormat, Result, Slice, TrackId};
use super::track_clock::TrackClock;

/// The start that is noted for a call which lies outside the window.
const LEFT_OUT: EventTime = EventTime(u64::MAX);

/// Writes the process with that index. Its locations get the ids from `first_track` on, and the
/// process that of its master thread, since real ids repeat from host to host.
pub fn write(
    format: &mut dyn ExportFormat,
    recording: &Recording,
    names: &ExportNames,
    window: RangeInclusive<EventTime>,
    index: usize,
    first_track: usize,
) -> Result {
    let process = &recording.processes[index];
    let order = in_order(process);
    let mut track_ids = vec![TrackId::master(first_track); order.len()];
    for (location, track) in order.iter().zip(first_track..) {
        track_ids[location.index()].track = track;
    }
    let title = format!(
        "{}: {}, pid {} on {}",
        recording.process_name(index),
        recording.region(process.program).name,
        process.pid,
        recording.hosts[process.host].name,
    );
    format.name_process(TrackId::master(first_track), &title)?;

    let mut exporter = ProcessExporter {
        format,
        window,
        recording,
        names,
        process,
        track_ids,
        reader: TraceReader::of(process),
        flows: Flows::of(process)?,
        starts: CallStarts::new(),
    };
    order.into_iter().try_for_each(|id| exporter.location(id))
}

/// Orders a process's locations: threads, then each queue's lanes and replays, and then counters.
fn in_order(process: &Process) -> Vec<LocationId> {
    let mut ids: Vec<_> = (0..process.locations.len() as u32)
        .map(LocationId)
        .collect();
    ids.sort_by_key(|id| match process.locations[id.index()].kind {
        LocationKind::Thread => (0, 0, 0),
        LocationKind::Lane(queue) => (1, queue.0, 0),
        LocationKind::Replays(queue) => (1, queue.0, 1),
        LocationKind::Metrics | LocationKind::Samples(_) => (2, 0, 0),
    });
    ids
}

struct ProcessExporter<'a> {
    format: &'a mut dyn ExportFormat,
    window: RangeInclusive<EventTime>,
    recording: &'a Recording,
    names: &'a ExportNames<'a>,
    process: &'a Process,
    /// The track of each location.
    track_ids: Vec<TrackId>,
    reader: TraceReader<'a>,
    flows: Flows<'a>,
    starts: CallStarts,
}

/// What is kept with an open visit, whose slice is written at its Leave.
#[derive(Default)]
struct OpenSlice {
    start: EventTime,
    /// The latest parameter of each name.
    parameters: Vec<Parameter>,
}

impl ProcessExporter<'_> {
    fn location(&mut self, id: LocationId) -> Result {
        let (location, track_id) = (
            &self.process.locations[id.index()],
            self.track_ids[id.index()],
        );
        let on = |track_id| TrackClock::new(track_id, &self.recording.clock, self.process);
        let (own, of_process) = (on(track_id), on(TrackId::master(track_id.process)));
        match location.kind {
            LocationKind::Thread => {
                self.format.name_track(track_id, &location.name)?;
                self.thread(id, own)
            }
            LocationKind::Lane(_) | LocationKind::Replays(_) => {
                self.format.name_track(track_id, &location.name)?;
                self.queue(id, own)
            }
            LocationKind::Metrics => self.memory(id, of_process),
            LocationKind::Samples(context) => self.samples(id, context, of_process),
        }
    }

    fn thread(&mut self, thread: LocationId, mut track: TrackClock) -> Result {
        let (names, thread_name) = (self.names, &self.process.locations[thread.index()].name);
        let mut note_start = |flow, start| match flow {
            FlowEnd::Source(id) => self.starts.set(id, start).map_err(ExportError::Scratch),
            _ => Ok(()),
        };
        let export = |record, visit: Option<&mut Visit<OpenSlice>>| match (record, visit) {
            (TraceRecord::Enter(time, _, note), Some(Visit { data: slice, .. })) => {
                slice.start = track.start(time, EventTime(0));
                note_start(self.flows.end_of_call(thread, note), slice.start)
            }
            (TraceRecord::Leave(time, region, note), Some(visit)) => {
                let (start, end) = (visit.data.start, track.at(time));
                let (flow, (name, category)) = (
                    self.flows.end_of_call(thread, visit.note),
                    names.label(region),
                );
                if !reaches(&self.window, start, end) {
                    return note_start(flow, LEFT_OUT);
                }
                let arguments = names.of_visit(flow, [visit.note, note], &visit.data.parameters);
                self.format.slice(Slice {
                    track: track.id,
                    name,
                    category,
                    start,
                    end,
                    arguments,
                    source: None,
                })
            }
            (TraceRecord::Parameter(_, parameter), Some(Visit { data: slice, .. })) => {
                slice
                    .parameters
                    .retain(|earlier| earlier.name != parameter.name);
                slice.parameters.push(parameter);
                Ok(())
            }
            (TraceRecord::Metric(time, metric, value), _) => match track.at(time) {
                time if self.window.contains(&time) && value.as_f64().is_finite() => (self.format)
                    .counter(
                        track.id,
                        [&names.metrics[metric.index()], thread_name],
                        time,
                        value,
                    ),
                _ => Ok(()),
            },
            _ => Ok(()),
        };
        self.reader.for_each_with_visit(thread, export)
    }

    fn queue(&mut self, location: LocationId, mut track: TrackClock) -> Result {
        self.reader.for_each_span(location, |span, counters| {
            let operation = &span.operation;
            let flow = self.flows.end_of_operation(operation);
            let call = match flow {
                FlowEnd::Destination(id) => {
                    Some(self.starts.get(id).map_err(ExportError::Scratch)?)
                }
                _ => None,
            };
            let call = call.filter(|&start| start != LEFT_OUT);
            let (start, end) = (
                track.start(span.start, call.unwrap_or_default()),
                track.at(span.end),
            );
            if !reaches(&self.window, start, end) {
                return Ok(());
            }
            let (name, category) = self.names.label(operation.region);
            self.format.slice(Slice {
                track: track.id,
                name,
                category,
                start,
                end,
                arguments: self.names.of_span(flow, operation, counters),
                source: call.map(|call| (self.track_ids[operation.origin.thread.index()], call)),
            })
        })
    }

    /// What was allocated before the window is shown at its start.
    fn memory(&mut self, location: LocationId, mut track: TrackClock) -> Result {
        let (contexts, id, from) = (&self.process.contexts, track.id, *self.window.start());
        let mut write = |scope: Option<ContextId>, time, bytes| {
            let name = format!(
                "Memory: {}",
                scope.map_or("host", |id| &contexts[id.index()].name)
            );
            self.format
                .counter(id, [&name, "bytes"], time, Number::Unsigned(bytes))
        };
        let mut before = BTreeMap::new();
        self.reader.for_each_record(location, |record| {
            let TraceRecord::Memory(time, scope, bytes) = record else {
                return Ok(());
            };
            match track.at(time) {
                time if time < from => _ = before.insert(scope, bytes),
                time if self.window.contains(&time) => {
                    before
                        .remove(&scope)
                        .map_or(Ok(()), |bytes| write(scope, from, bytes))?;
                    write(scope, time, bytes)?;
                }
                _ => {}
            }
            Result::Ok(())
        })?;
        before
            .into_iter()
            .try_for_each(|(scope, bytes)| write(scope, from, bytes))
    }

    /// Exports a device's samples. A viewer holds a value until the next, so each is put at the
    /// start of its sample.
    fn samples(
        &mut self,
        location: LocationId,
        context: ContextId,
        mut track: TrackClock,
    ) -> Result {
        let name = self.recording.device_name(self.process, context);
        self.reader.for_each_sample(location, |sample| {
            let Sample::Taken { start, end, values } = sample else {
                return Ok(());
            };
            let time = track.at(start);
            let is_shown = reaches(&self.window, time, track.at(end));
            for value in values
                .iter()
                .filter(|it| is_shown && it.number.as_f64().is_finite())
            {
                let counter = &self.names.counters[value.counter.index()];
                (self.format).counter(track.id, [&name, counter], time, value.number)?;
            }
            Ok(())
        })
    }
}

fn reaches(window: &RangeInclusive<EventTime>, start: EventTime, end: EventTime) -> bool {
    start <= *window.end() && end >= *window.start()
}
