//! Turns the records of a process into events with [local ids](crate::local_ids).

use zescore_analysis::read::{Flows, Process, Recording, TraceReader, TraceRecord};
use zescore_journal::clock::Timestamp;
use zescore_journal::counters::Sample;
use zescore_journal::definitions::{LocationId, LocationKind};
use zescore_journal::event::{
    Callsite, Detail, Direction, Note, Number, Parameter, ParameterValue, Span,
};

use crate::attributes::{Attribute, attach_details, attach_note};
use crate::counters::{CounterWriter, class_count};
use crate::library::{AttributeValue, EventWriter, Result, RmaTransfer};
use crate::local_ids::LocalIds;
use crate::mpi::PeerTranslator;
use crate::placement::Placement;

const MASTER_THREAD: LocationId = LocationId(0);
/// A submission's id has its rank above this many bits, and its number in that rank below.
const SUBMISSION_BITS: u32 = 40;

pub struct EventConverter<'a> {
    pub recording: &'a Recording,
    pub process: &'a Process,
    pub placement: &'a Placement,
    pub peers: PeerTranslator<'a>,
    ids: LocalIds<'a>,
    flows: Flows<'a>,
    counter_zeros: &'a [Number],
    /// The rank of each location in the RMA window.
    window_ranks: Vec<u32>,
    /// Counts the copies, to match the start of each with its end.
    copies: u64,
}

impl<'a> EventConverter<'a> {
    pub fn new(
        recording: &'a Recording,
        process: &'a Process,
        placement: &'a Placement,
        peers: PeerTranslator<'a>,
        counter_zeros: &'a [Number],
    ) -> Result<Self> {
        Ok(Self {
            recording,
            process,
            placement,
            peers,
            ids: LocalIds::new(process, placement.first_id, |it| class_count(process, it)),
            flows: Flows::of(process)?,
            counter_zeros,
            window_ranks: placement.window(process).1,
            copies: 0,
        })
    }

    /// Writes a location's events, which `journal` gives [untranslated](TraceReader::untranslated).
    pub fn write(
        &mut self,
        writer: &mut EventWriter,
        journal: &mut TraceReader,
        location: LocationId,
    ) -> Result<()> {
        let (process, clock) = (self.process, &self.placement.time);
        let at = |time: Timestamp| Timestamp(clock.at(time.0));
        let first_metric = self.ids.first_counter_metric(location);
        let counter_writer =
            &mut CounterWriter::new(process, location, first_metric, self.counter_zeros);
        match process.locations[location.index()].kind {
            LocationKind::Thread | LocationKind::Metrics => {
                self.host_events(writer, journal, location)
            }
            LocationKind::Lane(_) | LocationKind::Replays(_) => journal.for_each_span(
                location,
                #[inline(always)]
                |span, values| {
                    let (start, end) = (at(span.start), at(span.end));
                    counter_writer.open(writer, start, values)?;
                    self.attach_submission(writer, location, &TraceRecord::Span(span))?;
                    self.open_span(writer, location, &Span { start, end, ..span })?;
                    counter_writer.close(writer, end, values)?;
                    writer.leave(end, self.ids.region(span.operation.region))
                },
            ),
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
        &mut self,
        writer: &mut EventWriter,
        journal: &mut TraceReader,
        location: LocationId,
    ) -> Result<()> {
        let (process, placement) = (self.process, self.placement);
        let at = |time: Timestamp| Timestamp(placement.time.at(time.0));
        // A Score-P in the process has recorded its begin and its end.
        let opens_program = placement.group.is_none() && location == MASTER_THREAD;
        let [start, end] = process.readings.map(at);
        if opens_program {
            let pid = AttributeValue::U64(process.pid.into());
            Attribute::ProcessId.attach(writer, &self.ids, pid)?;
            writer.program_begin(start, self.ids.program(), &self.ids.arguments())?;
        }
        journal.for_each_record(
            location,
            #[inline(always)]
            |record| match record {
                TraceRecord::Enter(time, ..)
                | TraceRecord::Leave(time, ..)
                | TraceRecord::Parameter(time, _)
                | TraceRecord::Metric(time, ..) => {
                    self.thread_event(writer, location, at(time), &record)
                }
                TraceRecord::Memory(time, scope, bytes) => {
                    let scopes = process.memory_scopes(location).iter();
                    let index = scopes.take_while(|&&s| s != scope).count() as u32;
                    let metric = self.ids.first_memory_metric(location) + index;
                    writer.metric(at(time), metric, Number::Unsigned(bytes))
                }
                TraceRecord::Communication(time, record) => {
                    (self.peers.translate(&self.ids, record))
                        .map_or(Ok(()), |record| writer.communication(at(time), record))
                }
                TraceRecord::Position(_) | TraceRecord::Span(_) => Ok(()),
            },
        )?;
        if opens_program {
            writer.program_end(end)?;
        }
        Ok(())
    }

    /// Writes a thread's record at `time`.
    #[inline(always)]
    pub fn thread_event(
        &self,
        writer: &mut EventWriter,
        thread: LocationId,
        time: Timestamp,
        record: &TraceRecord,
    ) -> Result<()> {
        let ids = &self.ids;
        match *record {
            TraceRecord::Enter(_, region, Note::Submits { callsite, .. }) => {
                self.attach_submission(writer, thread, record)?;
                writer.enter(time, ids.region(region))?;
                self.callsite(writer, time, callsite)
            }
            TraceRecord::Enter(_, region, note) => {
                attach_note(writer, ids, note)?;
                writer.enter(time, ids.region(region))
            }
            TraceRecord::Leave(_, region, note) => {
                attach_note(writer, ids, note)?;
                writer.leave(time, ids.region(region))
            }
            TraceRecord::Parameter(_, parameter) => self.parameter(writer, time, parameter),
            TraceRecord::Metric(_, own, value) => {
                let metric = &self.recording.metrics[self.process.ids.metrics[own.index()].index()];
                writer.metric(time, ids.user_metric(own), metric.zero.plus(value))
            }
            TraceRecord::Communication(..)
            | TraceRecord::Memory(..)
            | TraceRecord::Position(_)
            | TraceRecord::Span(_) => Ok(()),
        }
    }

    fn parameter(&self, writer: &mut EventWriter, time: Timestamp, own: Parameter) -> Result<()> {
        let id = self.ids.parameter(own);
        match own.value {
            ParameterValue::Signed(value) => writer.signed_parameter(time, id, value),
            ParameterValue::Unsigned(value) => writer.parameter(time, id, value),
            ParameterValue::Text(text) => writer.string_parameter(time, id, self.ids.text(text)),
        }
    }

    /// Writes all of a span but its Leave.
    #[inline(always)]
    fn open_span(
        &mut self,
        writer: &mut EventWriter,
        stream: LocationId,
        span: &Span,
    ) -> Result<()> {
        let region = self.ids.region(span.operation.region);
        let origin = span.operation.origin;
        attach_details(writer, &self.ids, &span.operation)?;
        writer.enter(span.start, region)?;
        self.callsite(writer, span.start, origin.callsite)?;

        if let Detail::Copy { bytes, direction } = span.operation.detail {
            let remote = match direction {
                Direction::HostToDevice | Direction::DeviceToHost => origin.thread,
                Direction::DeviceToDevice | Direction::HostToHost => stream,
            };
            self.copies += 1;
            let transfer = RmaTransfer {
                window: self.ids.window(),
                remote: self.window_ranks[remote.index()],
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

    #[inline(always)]
    fn attach_submission(
        &self,
        writer: &mut EventWriter,
        location: LocationId,
        record: &TraceRecord,
    ) -> Result<()> {
        let Some(id) = self.flows.end(location, record).id() else {
            return Ok(());
        };
        let rank = u64::from(self.placement.rank()) << SUBMISSION_BITS;
        let id = rank.wrapping_add(self.process.own_submission(id));
        Attribute::Submission.attach(writer, &self.ids, AttributeValue::U64(id))
    }

    #[inline(always)]
    fn callsite(
        &self,
        writer: &mut EventWriter,
        time: Timestamp,
        callsite: Option<Callsite>,
    ) -> Result<()> {
        match callsite {
            Some(Callsite(id)) => writer.parameter(time, self.ids.callsite(), id.into()),
            None => Ok(()),
        }
    }
}
