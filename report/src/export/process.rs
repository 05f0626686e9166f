//! One process: its threads first, then its queues with their arrows, and its counters.

use std::collections::HashMap;

use zescore_analysis::read::{FlowEnd, Flows, Process, Recording, TraceReader, TraceRecord, Visit};
use zescore_journal::counters::Sample;
use zescore_journal::definitions::{ContextId, LocationId, LocationKind};
use zescore_journal::event::Parameter;

use super::arguments::{Names, OfVisit, OfWork};
use super::events::{Events, Finite, Nanos, Place, Text};
use super::failure::Failure;
use super::starts::Starts;
use super::track::Track;

type Result = std::result::Result<(), Failure>;

/// Writes the process with that index. Its locations get the ids from `first_track` on, and the
/// process that of its master thread, since real ids repeat from host to host.
pub fn write(
    events: &mut Events,
    recording: &Recording,
    names: &Names,
    index: usize,
    first_track: usize,
) -> Result {
    let process = &recording.processes[index];
    let order = in_order(process);
    let mut places = vec![Place::master(first_track); order.len()];
    for (location, track) in order.iter().zip(first_track..) {
        places[location.index()].track = track;
    }
    let title = format!(
        "{}: {}, pid {} on {}",
        recording.process_name(index),
        recording.region(process.program).name,
        process.pid,
        recording.hosts[process.host].name,
    );
    events.name_process(Place::master(first_track), &title)?;

    let mut writer = Writer {
        events,
        recording,
        names,
        process,
        places,
        journal: TraceReader::of(process),
        arrows: Flows::of(process)?,
        starts: Starts::new(),
    };
    order.into_iter().try_for_each(|id| writer.location(id))
}

/// Threads, and then each queue's lanes and its replays.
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

struct Writer<'a, 'o> {
    events: &'a mut Events<'o>,
    recording: &'a Recording,
    names: &'a Names,
    process: &'a Process,
    /// By location.
    places: Vec<Place>,
    journal: TraceReader<'a>,
    arrows: Flows<'a>,
    starts: Starts,
}

/// What is kept with an open visit, whose slice is written at its Leave.
#[derive(Default)]
struct OpenSlice {
    start: Nanos,
    /// The latest parameter of each name.
    parameters: Vec<Parameter>,
}

impl<'a> Writer<'a, '_> {
    fn location(&mut self, id: LocationId) -> Result {
        let (location, place) = (&self.process.locations[id.index()], self.places[id.index()]);
        let on = |place| Track::new(place, &self.recording.clock, self.process);
        let (own, of_process) = (on(place), on(Place::master(place.process)));
        match location.kind {
            LocationKind::Thread => {
                self.events.name_track(place, &location.name)?;
                self.thread(id, own)
            }
            LocationKind::Lane(_) | LocationKind::Replays(_) => {
                self.events.name_track(place, &location.name)?;
                self.queue(id, own)
            }
            LocationKind::Metrics => self.memory(id, of_process),
            LocationKind::Samples(context) => self.samples(id, context, of_process),
        }
    }

    fn thread(&mut self, thread: LocationId, mut track: Track) -> Result {
        let names = self.names;
        let thread_name = Text::new(&self.process.locations[thread.index()].name);
        let export = |record, visit: Option<&mut Visit<OpenSlice>>| match (record, visit) {
            (TraceRecord::Enter(time, _, note), Some(Visit { data: slice, .. })) => {
                slice.start = track.start(time, Nanos(0));
                match self.arrows.end_of_call(thread, note) {
                    FlowEnd::Source(id) => {
                        self.starts.set(id, slice.start).map_err(Failure::Scratch)
                    }
                    _ => Ok(()),
                }
            }
            (TraceRecord::Leave(time, region, note), Some(visit)) => {
                let arguments = OfVisit {
                    names,
                    end: self.arrows.end_of_call(thread, visit.note),
                    notes: [visit.note, note],
                    parameters: &visit.data.parameters,
                };
                let (label, end) = (&names.regions[region.index()], track.at(time));
                (self.events).slice(track.place, label, (visit.data.start, end), arguments)
            }
            (TraceRecord::Parameter(_, parameter), Some(Visit { data: slice, .. })) => {
                slice
                    .parameters
                    .retain(|earlier| earlier.name != parameter.name);
                slice.parameters.push(parameter);
                Ok(())
            }
            (TraceRecord::Metric(time, metric, value), _) => {
                Finite::new(value).map_or(Ok(()), |value| {
                    let name = (&names.metrics[metric.index()], &thread_name);
                    (self.events).counter(track.place, name, track.at(time), value)
                })
            }
            _ => Ok(()),
        };
        self.journal.for_each_with_visit(thread, export)
    }

    fn queue(&mut self, location: LocationId, mut track: Track) -> Result {
        self.journal.for_each_span(location, |span, counters| {
            let operation = &span.operation;
            let end = self.arrows.end_of_operation(operation);
            let call = match end {
                FlowEnd::Destination(id) => Some(self.starts.get(id).map_err(Failure::Scratch)?),
                _ => None,
            };
            let start = track.start(span.start, call.unwrap_or_default());
            let arguments = OfWork {
                names: self.names,
                end,
                operation,
                counters,
            };
            let label = &self.names.regions[operation.region.index()];
            (self.events).slice(track.place, label, (start, track.at(span.end)), arguments)?;
            call.map_or(Ok(()), |call| {
                let thread = self.places[operation.origin.thread.index()];
                self.events.flow((thread, call), (track.place, start))
            })
        })
    }

    fn memory(&mut self, location: LocationId, mut track: Track) -> Result {
        let contexts = &self.process.contexts;
        let name = |scope: Option<ContextId>| scope.map_or("host", |id| &contexts[id.index()].name);
        let scopes = self.process.memory_scopes(location).iter();
        let names: HashMap<_, _> = scopes
            .map(|&scope| (scope, Text::new(&format!("Memory: {}", name(scope)))))
            .collect();
        let unit = Text::new("bytes");
        self.journal
            .for_each_record(location, |record| match record {
                TraceRecord::Memory(time, scope, bytes) => {
                    let (name, time) = ((&names[&scope], &unit), track.at(time));
                    self.events.counter(track.place, name, time, bytes.into())
                }
                _ => Ok(()),
            })
    }

    /// A viewer holds a value until the next, so each is put at the start of its sample.
    fn samples(&mut self, location: LocationId, context: ContextId, mut track: Track) -> Result {
        let name = Text::new(&self.recording.device_name(self.process, context));
        self.journal.for_each_sample(location, |sample| {
            let Sample::Taken { start, values, .. } = sample else {
                return Ok(());
            };
            let time = track.at(start);
            for value in values {
                if let Some(number) = Finite::new(value.number) {
                    let counter = &self.names.counters[value.counter.index()];
                    (self.events).counter(track.place, (&name, counter), time, number)?;
                }
            }
            Ok(())
        })
    }
}
