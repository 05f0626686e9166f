//! Turns the records of a process into events.

use otf2_sys::*;
use zescore_adapter::clock::Timestamp;
use zescore_adapter::definitions::{ContextId, LocationId};
use zescore_adapter::event::{Callsite, Detail, Direction, Note, Number, Span};
use zescore_adapter::read::{Process, Record};

use crate::attributes::Attributes;
use crate::library::{EventWriter, Result, Transfer, Value};
use crate::user::UserDefinitions;

const MASTER_THREAD: LocationId = LocationId(0);

pub struct Events<'a> {
    pub process: &'a Process,
    pub attributes: &'a Attributes,
    pub user: &'a UserDefinitions,
    pub program: OTF2_StringRef,
    pub arguments: Vec<OTF2_StringRef>,
    pub window: OTF2_RmaWinRef,
    /// By location, its rank in the window.
    pub ranks: Vec<u32>,
    /// Counts the copies, to match the start of each with its end.
    pub copies: u64,
}

impl Events<'_> {
    /// Writes a location's events. `memory_metric` names the metric of a context or the host.
    pub fn write(
        &mut self,
        writer: &mut EventWriter,
        location: LocationId,
        mut memory_metric: impl FnMut(Option<ContextId>) -> OTF2_MetricRef,
    ) -> Result<()> {
        let (process, attributes) = (self.process, self.attributes);
        if location == MASTER_THREAD {
            writer.attach(attributes.process_id, Value::U64(process.pid.into()))?;
            writer.program_begin(process.start, self.program, &self.arguments)?;
        }
        process.for_each_record(location, |record| match record {
            Record::Enter(time, region, Note::Submits { serial, callsite }) => {
                self.attach_submission(writer, location, serial)?;
                writer.enter(time, region.0)?;
                self.callsite(writer, time, callsite)
            }
            Record::Enter(time, region, note) => {
                attributes.attach_size(writer, note)?;
                writer.enter(time, region.0)
            }
            Record::Leave(time, region, note) => {
                attributes.attach_size(writer, note)?;
                writer.leave(time, region.0)
            }
            Record::Memory(time, scope, bytes) => {
                writer.metric(time, memory_metric(scope), Number::Unsigned(bytes))
            }
            Record::Parameter(time, parameter) => self.user.parameter(writer, time, parameter),
            Record::Metric(time, metric, value) => self.user.metric(writer, time, metric, value),
            Record::Position(_) => Ok(()),
            Record::Span(span) => self.span(writer, location, &span),
        })?;
        if location == MASTER_THREAD {
            writer.program_end(process.end)?;
        }
        Ok(())
    }

    fn span(&mut self, writer: &mut EventWriter, stream: LocationId, span: &Span) -> Result<()> {
        let (region, origin) = (span.operation.region.0, span.operation.origin);
        self.attach_submission(writer, origin.thread, origin.serial)?;
        self.attributes.attach_details(writer, &span.operation)?;
        writer.enter(span.start, region)?;
        self.callsite(writer, span.start, origin.callsite)?;

        if let Detail::Copy { bytes, direction } = span.operation.detail {
            let remote = match direction {
                Direction::HostToDevice | Direction::DeviceToHost => origin.thread,
                Direction::DeviceToDevice | Direction::HostToHost => stream,
            };
            self.copies += 1;
            let transfer = Transfer {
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
        writer.leave(span.end, region)
    }

    fn attach_submission(
        &self,
        writer: &mut EventWriter,
        thread: LocationId,
        serial: u64,
    ) -> Result<()> {
        let id = self.process.submission_id(thread, serial);
        writer.attach(self.attributes.submission, Value::U64(id))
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
