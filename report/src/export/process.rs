//! Exports one process: its threads first, then its queues with their flows, and its counters.

use std::collections::HashMap;

use zescore_analysis::read::{FlowEnd, Flows, Process, Recording, TraceReader, TraceRecord, Visit};
use zescore_journal::counters::Sample;
use zescore_journal::definitions::{ContextId, LocationId, LocationKind};
use zescore_journal::event::Parameter;

use super::arguments::{JsonNames, SpanArguments, VisitArguments};
use super::call_starts::CallStarts;
use super::error::ExportError;
use super::events::{ChromeTraceWriter, EventTime, FiniteNumber, JsonString, TrackId};
use super::track_clock::TrackClock;

type Result = std::result::Result<(), ExportError>;

/// Writes the process with that index. Its locations get the ids from `first_track` on, and the
/// process that of its master thread, since real ids repeat from host to host.
pub fn write(
    events: &mut ChromeTraceWriter,
    recording: &Recording,
    names: &JsonNames,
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
    events.name_process(TrackId::master(first_track), &title)?;

    let mut exporter = ProcessExporter {
        events,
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

struct ProcessExporter<'a, 'o> {
    events: &'a mut ChromeTraceWriter<'o>,
    recording: &'a Recording,
    names: &'a JsonNames,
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

impl<'a> ProcessExporter<'a, '_> {
    fn location(&mut self, id: LocationId) -> Result {
        let (location, track_id) = (
            &self.process.locations[id.index()],
            self.track_ids[id.index()],
        );
        let on = |track_id| TrackClock::new(track_id, &self.recording.clock, self.process);
        let (own, of_process) = (on(track_id), on(TrackId::master(track_id.process)));
        match location.kind {
            LocationKind::Thread => {
                self.events.name_track(track_id, &location.name)?;
                self.thread(id, own)
            }
            LocationKind::Lane(_) | LocationKind::Replays(_) => {
                self.events.name_track(track_id, &location.name)?;
                self.queue(id, own)
            }
            LocationKind::Metrics => self.memory(id, of_process),
            LocationKind::Samples(context) => self.samples(id, context, of_process),
        }
    }

    fn thread(&mut self, thread: LocationId, mut track: TrackClock) -> Result {
        let names = self.names;
        let thread_name = JsonString::new(&self.process.locations[thread.index()].name);
        let export = |record, visit: Option<&mut Visit<OpenSlice>>| match (record, visit) {
            (TraceRecord::Enter(time, _, note), Some(Visit { data: slice, .. })) => {
                slice.start = track.start(time, EventTime(0));
                match self.flows.end_of_call(thread, note) {
                    FlowEnd::Source(id) => self
                        .starts
                        .set(id, slice.start)
                        .map_err(ExportError::Scratch),
                    _ => Ok(()),
                }
            }
            (TraceRecord::Leave(time, region, note), Some(visit)) => {
                let arguments = VisitArguments {
                    names,
                    flow: self.flows.end_of_call(thread, visit.note),
                    notes: [visit.note, note],
                    parameters: &visit.data.parameters,
                };
                let (label, end) = (&names.regions[region.index()], track.at(time));
                (self.events).slice(track.id, label, (visit.data.start, end), arguments)
            }
            (TraceRecord::Parameter(_, parameter), Some(Visit { data: slice, .. })) => {
                slice
                    .parameters
                    .retain(|earlier| earlier.name != parameter.name);
                slice.parameters.push(parameter);
                Ok(())
            }
            (TraceRecord::Metric(time, metric, value), _) => {
                FiniteNumber::new(value).map_or(Ok(()), |value| {
                    let name = (&names.metrics[metric.index()], &thread_name);
                    (self.events).counter(track.id, name, track.at(time), value)
                })
            }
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
            let start = track.start(span.start, call.unwrap_or_default());
            let arguments = SpanArguments {
                names: self.names,
                flow,
                operation,
                counters,
            };
            let label = &self.names.regions[operation.region.index()];
            (self.events).slice(track.id, label, (start, track.at(span.end)), arguments)?;
            call.map_or(Ok(()), |call| {
                let thread = self.track_ids[operation.origin.thread.index()];
                self.events.flow((thread, call), (track.id, start))
            })
        })
    }

    fn memory(&mut self, location: LocationId, mut track: TrackClock) -> Result {
        let contexts = &self.process.contexts;
        let name = |scope: Option<ContextId>| scope.map_or("host", |id| &contexts[id.index()].name);
        let scopes = self.process.memory_scopes(location).iter();
        let names: HashMap<_, _> = scopes
            .map(|&scope| (scope, JsonString::new(&format!("Memory: {}", name(scope)))))
            .collect();
        let unit = JsonString::new("bytes");
        self.reader
            .for_each_record(location, |record| match record {
                TraceRecord::Memory(time, scope, bytes) => {
                    let (name, time) = ((&names[&scope], &unit), track.at(time));
                    self.events.counter(track.id, name, time, bytes.into())
                }
                _ => Ok(()),
            })
    }

    /// Exports a device's samples. A viewer holds a value until the next, so each is put at the
    /// start of its sample.
    fn samples(
        &mut self,
        location: LocationId,
        context: ContextId,
        mut track: TrackClock,
    ) -> Result {
        let name = JsonString::new(&self.recording.device_name(self.process, context));
        self.reader.for_each_sample(location, |sample| {
            let Sample::Taken { start, values, .. } = sample else {
                return Ok(());
            };
            let time = track.at(start);
            for value in values {
                if let Some(number) = FiniteNumber::new(value.number) {
                    let counter = &self.names.counters[value.counter.index()];
                    (self.events).counter(track.id, (&name, counter), time, number)?;
                }
            }
            Ok(())
        })
    }
}
