//! Turns the records of a process into events.

use otf2_sys::*;
use zescore_analysis::read::{Flows, Process, Recording, TraceReader, TraceRecord};
use zescore_analysis::scorep::TimeMap;
use zescore_journal::clock::Timestamp;
use zescore_journal::counters::Sample;
use zescore_journal::definitions::{LocationId, LocationKind};
use zescore_journal::event::{Callsite, Detail, Direction, Note, Number, Span};

use crate::attributes::Attributes;
use crate::counters::CounterDefinitions;
use crate::library::{AttributeValue, EventWriter, Result, RmaTransfer};
use crate::mpi::MpiDefinitions;
use crate::user::UserDefinitions;

const MASTER_THREAD: LocationId = LocationId(0);

pub struct EventConverter<'a> {
    pub recording: &'a Recording,
    pub process: &'a Process,
    /// The index of the process in the recording.
    pub index: usize,
    /// Whether no other tool has recorded the process's begin and end.
    pub is_alone: bool,
    pub time: &'a TimeMap,
    pub regions: &'a [OTF2_RegionRef],
    pub attributes: &'a Attributes,
    pub user: &'a UserDefinitions,
    pub counters: &'a CounterDefinitions,
    pub mpi: &'a MpiDefinitions,
    pub program: OTF2_StringRef,
    pub arguments: Vec<OTF2_StringRef>,
    pub window: OTF2_RmaWinRef,
    /// The rank of each location in the RMA window.
    pub ranks: Vec<u32>,
    /// Counts the copies, to match the start of each with its end.
    pub copies: u64,
}

impl EventConverter<'_> {
    /// Writes a location's events. Its metric instances count up from `first_metric`.
    pub fn write(
        &mut self,
        writer: &mut EventWriter,
        journal: &mut TraceReader,
        flows: &Flows,
        location: LocationId,
        first_metric: OTF2_MetricRef,
    ) -> Result<()> {
        let (process, clock) = (self.process, self.time);
        let at = |time: Timestamp| Timestamp(clock.at(time.0));
        let counter_writer = &mut self
            .counters
            .counter_writer(process, location, first_metric);
        match process.locations[location.index()].kind {
            LocationKind::Thread | LocationKind::Metrics => {
                self.host_events(writer, journal, flows, location, first_metric)
            }
            LocationKind::Lane(_) | LocationKind::Replays(_) => {
                journal.for_each_span(location, |span, values| {
                    let (start, end) = (at(span.start), at(span.end));
                    counter_writer.open(writer, start, values)?;
                    self.attach_submission(writer, flows, location, &TraceRecord::Span(span))?;
                    self.open_span(writer, location, &Span { start, end, ..span })?;
                    counter_writer.close(writer, end, values)?;
                    writer.leave(end, self.regions[span.operation.region.index()])
                })
            }
            LocationKind::Samples(_) => journal.for_each_sample(location, |sample| match sample {
                Sample::Taken { start, end, values } => {
                    counter_writer.open(writer, at(start), values)?;
                    counter_writer.close(writer, at(end), values)
                }
                Sample::Dropped(_) => Ok(()),
            }),
        }
    }

    fn host_events(
        &self,
        writer: &mut EventWriter,
        journal: &mut TraceReader,
        flows: &Flows,
        location: LocationId,
        first_metric: OTF2_MetricRef,
    ) -> Result<()> {
        let process = self.process;
        let at = |time: Timestamp| Timestamp(self.time.at(time.0));
        let opens_program = self.is_alone && location == MASTER_THREAD;
        if opens_program {
            writer.attach(
                self.attributes.process_id,
                AttributeValue::U64(process.pid.into()),
            )?;
            writer.program_begin(at(process.start), self.program, &self.arguments)?;
        }
        journal.for_each_record(location, |record| match record {
            TraceRecord::Enter(time, ..)
            | TraceRecord::Leave(time, ..)
            | TraceRecord::Parameter(time, _)
            | TraceRecord::Metric(time, ..) => {
                self.thread_event(writer, flows, location, at(time), &record)
            }
            TraceRecord::Memory(time, scope, bytes) => {
                let scopes = process.memory_scopes(location).iter();
                let metric = first_metric + scopes.take_while(|&&s| s != scope).count() as u32;
                writer.metric(at(time), metric, Number::Unsigned(bytes))
            }
            TraceRecord::Communication(time, record) => (self.mpi.translate(self.index, record))
                .map_or(Ok(()), |record| writer.communication(at(time), record)),
            TraceRecord::Position(_) | TraceRecord::Span(_) => Ok(()),
        })?;
        if opens_program {
            writer.program_end(at(process.end))?;
        }
        Ok(())
    }

    /// Writes a thread's record at `time`, as [`count`] events.
    pub fn thread_event(
        &self,
        writer: &mut EventWriter,
        flows: &Flows,
        thread: LocationId,
        time: Timestamp,
        record: &TraceRecord,
    ) -> Result<()> {
        match *record {
            TraceRecord::Enter(_, region, Note::Submits { callsite, .. }) => {
                self.attach_submission(writer, flows, thread, record)?;
                writer.enter(time, self.regions[region.index()])?;
                self.callsite(writer, time, callsite)
            }
            TraceRecord::Enter(_, region, note) => {
                self.attributes
                    .attach_note(writer, note, &self.user.texts)?;
                writer.enter(time, self.regions[region.index()])
            }
            TraceRecord::Leave(_, region, note) => {
                self.attributes
                    .attach_note(writer, note, &self.user.texts)?;
                writer.leave(time, self.regions[region.index()])
            }
            TraceRecord::Parameter(_, parameter) => self.user.parameter(writer, time, parameter),
            TraceRecord::Metric(_, metric, value) => self.user.metric(writer, time, metric, value),
            TraceRecord::Communication(..)
            | TraceRecord::Memory(..)
            | TraceRecord::Position(_)
            | TraceRecord::Span(_) => Ok(()),
        }
    }

    /// Writes all of a span but its Leave.
    fn open_span(
        &mut self,
        writer: &mut EventWriter,
        stream: LocationId,
        span: &Span,
    ) -> Result<()> {
        let region = self.regions[span.operation.region.index()];
        let origin = span.operation.origin;
        self.attributes.attach_details(writer, &span.operation)?;
        writer.enter(span.start, region)?;
        self.callsite(writer, span.start, origin.callsite)?;

        if let Detail::Copy { bytes, direction } = span.operation.detail {
            let remote = match direction {
                Direction::HostToDevice | Direction::DeviceToHost => origin.thread,
                Direction::DeviceToDevice | Direction::HostToHost => stream,
            };
            self.copies += 1;
            let transfer = RmaTransfer {
                window: self.window,
                remote: self.ranks[remote.index()],
                bytes,
                id: self.copies,
            };
            match direction {
                Direction::HostToDevice | Direction::DeviceToDevice => {
                    writer.get(span.start, transfer)?
                }
                Direction::DeviceToHost | Direction::HostToHost => {
                    writer.put(span.start, transfer)?
                }
            }
            writer.complete(span.end, transfer)?;
        }
        Ok(())
    }

    fn attach_submission(
        &self,
        writer: &mut EventWriter,
        flows: &Flows,
        location: LocationId,
        record: &TraceRecord,
    ) -> Result<()> {
        flows.end(location, record).id().map_or(Ok(()), |id| {
            writer.attach(self.attributes.submission, AttributeValue::U64(id))
        })
    }

    fn callsite(
        &self,
        writer: &mut EventWriter,
        time: Timestamp,
        callsite: Option<Callsite>,
    ) -> Result<()> {
        callsite.map_or(Ok(()), |Callsite(id)| {
            writer.parameter(time, self.attributes.callsite, id.into())
        })
    }
}

/// How many events [`EventConverter::thread_event`] makes of a record.
pub fn count(record: &TraceRecord) -> u64 {
    match record {
        TraceRecord::Enter(_, _, Note::Submits { callsite, .. }) => {
            1 + u64::from(callsite.is_some())
        }
        TraceRecord::Enter(..)
        | TraceRecord::Leave(..)
        | TraceRecord::Parameter(..)
        | TraceRecord::Metric(..) => 1,
        TraceRecord::Communication(..)
        | TraceRecord::Memory(..)
        | TraceRecord::Position(_)
        | TraceRecord::Span(_) => 0,
    }
}
