//! Copies the events of a location, and lets others be written between them.

use std::ffi::c_void;

use otf2_sys::*;
use zescore_journal::clock::Timestamp;

use super::error::{check, non_null};
use super::reader::{CallbackData, expect_count};
use super::strict_samples::StrictSamples;
use super::{Error, EventWriter, LocationReader, Result};

/// The class of a copied event, which decides what may be inserted before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EventClass {
    ProgramBegin,
    ProgramEnd,
    Enter,
    Leave,
    /// An event that opens something, or belongs to the Enter before it.
    Opening,
    /// The sample of a strictly synchronous metric, which belongs to the event after it.
    StrictSample,
    Other,
}

impl EventClass {
    #[inline(always)]
    fn named(name: &str) -> Self {
        match name {
            "ProgramBegin" => Self::ProgramBegin,
            "ProgramEnd" => Self::ProgramEnd,
            "Enter" => Self::Enter,
            "Leave" => Self::Leave,
            "ThreadBegin" | "ThreadTeamBegin" | "CallingContextEnter" => Self::Opening,
            "ParameterInt" | "ParameterUnsignedInt" | "ParameterString" => Self::Opening,
            _ => Self::Other,
        }
    }
}

/// A callback that runs before each copied event. It may write events, and gives the time at which
/// the copied one is then written.
type BeforeEvent<'a> =
    dyn FnMut(&mut EventWriter, EventClass, Timestamp, &StrictSamples) -> Result<Timestamp> + 'a;

struct EventCopier<'a, 'b> {
    out: &'a mut EventWriter,
    before: &'a mut BeforeEvent<'b>,
    samples: &'a mut StrictSamples,
    last: OTF2_TimeStamp,
}

impl EventCopier<'_, '_> {
    /// Gives the time at which the next event is to be written.
    #[inline]
    fn announce(&mut self, kind: EventClass, time: OTF2_TimeStamp) -> Result<Timestamp> {
        if time < std::mem::replace(&mut self.last, time) {
            return Err(Error::Damaged(format!("time runs backwards at {time}")));
        }
        (self.before)(self.out, kind, Timestamp(time), self.samples)
    }
}

impl LocationReader {
    /// Copies the `declared` events with global ids, and with the times of the location's own clock.
    pub fn copy_events(
        &self,
        declared: u64,
        out: &mut EventWriter,
        samples: &mut StrictSamples,
        before: &mut BeforeEvent,
    ) -> Result<()> {
        let (Self { reader, id, .. }, last, mut read) = (self, 0, 0);
        let mut callback_data = CallbackData::new(EventCopier {
            out,
            before,
            samples,
            last,
        });
        // SAFETY: the reader is open and copies the callbacks, whose data outlives the read.
        unsafe {
            let events = non_null(OTF2_Reader_GetEvtReader(reader.raw(), *id));
            let events = events.map_err(Error::damage)?.as_ptr();
            check(OTF2_EvtReader_ApplyClockOffsets(events, false))?;
            let callbacks = non_null(OTF2_EvtReaderCallbacks_New())?.as_ptr();
            set_callbacks(callbacks);
            OTF2_EvtReader_SetCallbacks(events, callbacks, callback_data.as_data());
            OTF2_EvtReaderCallbacks_Delete(callbacks);
            let limit = declared.saturating_add(1);
            callback_data.outcome(OTF2_EvtReader_ReadEvents(events, limit, &mut read))?;
            check(OTF2_Reader_CloseEvtReader(reader.raw(), events))?;
        }
        let what = format!("events on location {id}");
        expect_count(declared, read, &what)?;
        reader.expect_all_known(read, callback_data.visited, &what)
    }
}

/// # Safety
/// `callbacks` is valid.
#[allow(non_snake_case, reason = "the fields have libotf2's names")]
unsafe fn set_callbacks(callbacks: *mut OTF2_EvtReaderCallbacks) {
    macro_rules! copy {
        ($kind:ident, $set:ident, $write:ident, ($($field:ident: $type:ty),*)) => {{
            unsafe extern "C" fn callback(
                _location: OTF2_LocationRef,
                time: OTF2_TimeStamp,
                _position: u64,
                data: *mut c_void,
                attributes: *mut OTF2_AttributeList,
                $($field: $type),*
            ) -> OTF2_CallbackCode {
                let copy = |copier: &mut EventCopier| {
                    let time = copier.announce(EventClass::named(stringify!($kind)), time)?;
                    // SAFETY: the writer is open, and the list and fields are valid for this call.
                    check(unsafe { $write(copier.out.raw(), attributes, time.0, $($field),*) })
                };
                // SAFETY: the data is the `CallbackData` of this read.
                unsafe { CallbackData::visit(data, copy) }
            }
            // SAFETY: the caller's promise.
            unsafe { $set(callbacks, Some(callback)) };
        }};
    }
    for_each_event!(copy);
    // SAFETY: the caller's promise.
    unsafe { OTF2_EvtReaderCallbacks_SetMetricCallback(callbacks, Some(copy_metric)) };
}

unsafe extern "C" fn copy_metric(
    _location: OTF2_LocationRef,
    time: OTF2_TimeStamp,
    _position: u64,
    data: *mut c_void,
    attributes: *mut OTF2_AttributeList,
    metric: OTF2_MetricRef,
    count: u8,
    types: *const OTF2_Type,
    values: *const OTF2_MetricValue,
) -> OTF2_CallbackCode {
    let copy = |copier: &mut EventCopier| {
        let is_strict = count > 0 && copier.samples.has(metric);
        let (kind, sample) = match is_strict {
            // SAFETY: libotf2 passes so many values.
            true => (EventClass::StrictSample, unsafe {
                std::slice::from_raw_parts(values, count.into())
            }),
            false => (EventClass::Other, &[][..]),
        };
        copier.samples.note(metric, sample, true);
        let time = copier.announce(kind, time)?;
        copier.samples.note(metric, sample, false);
        // SAFETY: the writer is open, and the lists are valid for this call.
        check(unsafe {
            OTF2_EvtWriter_Metric(
                copier.out.raw(),
                attributes,
                time.0,
                metric,
                count,
                types,
                values,
            )
        })
    };
    // SAFETY: the data is the `CallbackData` of this read.
    unsafe { CallbackData::visit(data, copy) }
}
