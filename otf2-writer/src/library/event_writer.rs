//! The events of one location.

use std::ptr::{NonNull, null_mut};

use otf2_sys::*;
use zescore_journal::clock::Timestamp;
use zescore_journal::communication::{
    Collective, CollectiveOperation, Communication, Message, RequestId,
};
use zescore_journal::event::Number;

use super::error::{check, non_null};
use super::{Result, number_type};

/// The value of an attribute.
#[derive(Clone, Copy)]
pub enum AttributeValue {
    U32(u32),
    U64(u64),
    String(OTF2_StringRef),
}

/// A one-sided transfer between this location and the one of rank `remote` in `window`.
#[derive(Clone, Copy)]
pub struct RmaTransfer {
    pub window: OTF2_RmaWinRef,
    pub remote: u32,
    pub bytes: u64,
    pub id: u64,
}

/// The writer of a location's events. It is only ever lent out, by [`super::LocationFiles::write`],
/// which keeps it open meanwhile.
pub struct EventWriter {
    writer: NonNull<OTF2_EvtWriter>,
    attributes: NonNull<OTF2_AttributeList>,
    /// The attributes of the next event. With none this is null, which libotf2 writes faster.
    attached: *mut OTF2_AttributeList,
}

/// Writes an event, which takes the attributes that have been attached since the last one.
macro_rules! event {
    ($self:ident, $function:ident($time:expr, $($argument:expr),*)) => {{
        let writer = $self.writer.as_ptr();
        let attributes = std::mem::take(&mut $self.attached);
        // SAFETY: the writer is open, the list is ours, and pointer arguments come from borrows.
        check(unsafe { $function(writer, attributes, $time.0, $($argument),*) })
    }};
}

impl EventWriter {
    pub(super) fn new(writer: NonNull<OTF2_EvtWriter>) -> Result<Self> {
        // SAFETY: the call has no preconditions.
        let attributes = non_null(unsafe { OTF2_AttributeList_New() })?;
        Ok(Self {
            writer,
            attributes,
            attached: null_mut(),
        })
    }

    pub(super) fn raw(&mut self) -> *mut OTF2_EvtWriter {
        self.writer.as_ptr()
    }

    /// Attaches an attribute to the next event.
    #[inline]
    pub fn attach(&mut self, attribute: OTF2_AttributeRef, value: AttributeValue) -> Result<()> {
        let (kind, value) = match value {
            AttributeValue::U32(uint32) => (OTF2_TYPE_UINT32, OTF2_AttributeValue { uint32 }),
            AttributeValue::U64(uint64) => (OTF2_TYPE_UINT64, OTF2_AttributeValue { uint64 }),
            AttributeValue::String(id) => (OTF2_TYPE_STRING, OTF2_AttributeValue { stringRef: id }),
        };
        self.attached = self.attributes.as_ptr();
        // SAFETY: the list is ours, and `kind` names the field of `value` that is set.
        check(unsafe { OTF2_AttributeList_AddAttribute(self.attached, attribute, kind, value) })
    }

    pub fn program_begin(
        &mut self,
        time: Timestamp,
        name: OTF2_StringRef,
        arguments: &[OTF2_StringRef],
    ) -> Result<()> {
        // An event must fit into one chunk.
        let count = arguments.len().min(100_000) as u32;
        event!(
            self,
            OTF2_EvtWriter_ProgramBegin(time, name, count, arguments.as_ptr())
        )
    }

    pub fn program_end(&mut self, time: Timestamp) -> Result<()> {
        event!(self, OTF2_EvtWriter_ProgramEnd(time, OTF2_UNDEFINED_INT64))
    }

    #[inline]
    pub fn enter(&mut self, time: Timestamp, region: OTF2_RegionRef) -> Result<()> {
        event!(self, OTF2_EvtWriter_Enter(time, region))
    }

    #[inline]
    pub fn leave(&mut self, time: Timestamp, region: OTF2_RegionRef) -> Result<()> {
        event!(self, OTF2_EvtWriter_Leave(time, region))
    }

    #[inline]
    pub fn parameter(&mut self, time: Timestamp, id: OTF2_ParameterRef, value: u64) -> Result<()> {
        event!(self, OTF2_EvtWriter_ParameterUnsignedInt(time, id, value))
    }

    pub fn signed_parameter(
        &mut self,
        time: Timestamp,
        id: OTF2_ParameterRef,
        value: i64,
    ) -> Result<()> {
        event!(self, OTF2_EvtWriter_ParameterInt(time, id, value))
    }

    pub fn string_parameter(
        &mut self,
        time: Timestamp,
        id: OTF2_ParameterRef,
        value: OTF2_StringRef,
    ) -> Result<()> {
        event!(self, OTF2_EvtWriter_ParameterString(time, id, value))
    }

    pub fn metric(&mut self, time: Timestamp, id: OTF2_MetricRef, number: Number) -> Result<()> {
        let (kind, value) = typed(number);
        event!(self, OTF2_EvtWriter_Metric(time, id, 1, &kind, &value))
    }

    /// Writes a metric event with a number for each member of the metric.
    pub fn metrics(
        &mut self,
        time: Timestamp,
        id: OTF2_MetricRef,
        numbers: impl Iterator<Item = Number>,
    ) -> Result<()> {
        let (kinds, values): (Vec<_>, Vec<_>) = numbers.map(typed).unzip();
        let (count, kinds, values) = (kinds.len() as u8, kinds.as_ptr(), values.as_ptr());
        event!(self, OTF2_EvtWriter_Metric(time, id, count, kinds, values))
    }

    /// Writes a record of MPI, whose communicator and ranks are the archive's.
    #[rustfmt::skip]
    pub fn communication(&mut self, time: Timestamp, record: Communication) -> Result<()> {
        use Communication::*;
        let id = |RequestId(id)| u64::from(id.get());
        match record {
            Send(Message { communicator, peer, tag, bytes, request }) => match request.map(id) {
                None => event!(self, OTF2_EvtWriter_MpiSend(time, peer, communicator.0, tag, bytes)),
                Some(id) => event!(self, OTF2_EvtWriter_MpiIsend(time, peer, communicator.0, tag, bytes, id)),
            },
            Receive(Message { communicator, peer, tag, bytes, request }) => match request.map(id) {
                None => event!(self, OTF2_EvtWriter_MpiRecv(time, peer, communicator.0, tag, bytes)),
                Some(id) => event!(self, OTF2_EvtWriter_MpiIrecv(time, peer, communicator.0, tag, bytes, id)),
            },
            SendCompleted(it) => event!(self, OTF2_EvtWriter_MpiIsendComplete(time, id(it))),
            ReceivePosted(it) => event!(self, OTF2_EvtWriter_MpiIrecvRequest(time, id(it))),
            Cancelled(it) => event!(self, OTF2_EvtWriter_MpiRequestCancelled(time, id(it))),
            CollectiveBegin(None) => event!(self, OTF2_EvtWriter_MpiCollectiveBegin(time,)),
            CollectiveBegin(Some(it)) => event!(self, OTF2_EvtWriter_NonBlockingCollectiveRequest(time, id(it))),
            CollectiveEnd(Collective { operation, communicator, root, sent, received, request }) => {
                let (kind, over) = (collective_kind(operation), communicator.0);
                match request.map(id) {
                    None => event!(self, OTF2_EvtWriter_MpiCollectiveEnd(time, kind, over, root, sent, received)),
                    Some(id) => event!(self, OTF2_EvtWriter_NonBlockingCollectiveComplete(time, kind, over, root, sent, received, id)),
                }
            }
        }
    }

    pub fn get(&mut self, time: Timestamp, t: RmaTransfer) -> Result<()> {
        event!(
            self,
            OTF2_EvtWriter_RmaGet(time, t.window, t.remote, t.bytes, t.id)
        )
    }

    pub fn put(&mut self, time: Timestamp, t: RmaTransfer) -> Result<()> {
        event!(
            self,
            OTF2_EvtWriter_RmaPut(time, t.window, t.remote, t.bytes, t.id)
        )
    }

    pub fn complete(&mut self, time: Timestamp, t: RmaTransfer) -> Result<()> {
        event!(
            self,
            OTF2_EvtWriter_RmaOpCompleteBlocking(time, t.window, t.id)
        )
    }
}

fn collective_kind(operation: CollectiveOperation) -> OTF2_CollectiveOp {
    use CollectiveOperation::*;
    match operation {
        Barrier => OTF2_COLLECTIVE_OP_BARRIER,
        Bcast => OTF2_COLLECTIVE_OP_BCAST,
        Gather => OTF2_COLLECTIVE_OP_GATHER,
        Gatherv => OTF2_COLLECTIVE_OP_GATHERV,
        Scatter => OTF2_COLLECTIVE_OP_SCATTER,
        Scatterv => OTF2_COLLECTIVE_OP_SCATTERV,
        Allgather => OTF2_COLLECTIVE_OP_ALLGATHER,
        Allgatherv => OTF2_COLLECTIVE_OP_ALLGATHERV,
        Alltoall => OTF2_COLLECTIVE_OP_ALLTOALL,
        Alltoallv => OTF2_COLLECTIVE_OP_ALLTOALLV,
        Alltoallw => OTF2_COLLECTIVE_OP_ALLTOALLW,
        Allreduce => OTF2_COLLECTIVE_OP_ALLREDUCE,
        Reduce => OTF2_COLLECTIVE_OP_REDUCE,
        ReduceScatter => OTF2_COLLECTIVE_OP_REDUCE_SCATTER,
        ReduceScatterBlock => OTF2_COLLECTIVE_OP_REDUCE_SCATTER_BLOCK,
        Scan => OTF2_COLLECTIVE_OP_SCAN,
        Exscan => OTF2_COLLECTIVE_OP_EXSCAN,
        CreateHandle => OTF2_COLLECTIVE_OP_CREATE_HANDLE,
        DestroyHandle => OTF2_COLLECTIVE_OP_DESTROY_HANDLE,
    }
}

fn typed(number: Number) -> (OTF2_Type, OTF2_MetricValue) {
    let unsigned_int = match number {
        Number::Signed(value) => value as u64,
        Number::Unsigned(bits) | Number::Real(bits) => bits,
    };
    (number_type(number), OTF2_MetricValue { unsigned_int })
}

impl Drop for EventWriter {
    fn drop(&mut self) {
        // SAFETY: the list is ours, and is not used again.
        unsafe { OTF2_AttributeList_Delete(self.attributes.as_ptr()) };
    }
}
