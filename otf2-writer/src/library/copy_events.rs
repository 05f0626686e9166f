//! Copies the events of a location, and lets others be written between them.

use std::ffi::c_void;

use otf2_sys::*;
use zescore_journal::clock::Timestamp;

use super::error::{check, non_null};
use super::reader::{CallbackData, expect_count};
use super::{ArchiveReader, Error, EventWriter, Result};

/// The class of a copied event, which decides what may be inserted before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EventClass {
    ProgramBegin,
    ProgramEnd,
    Enter,
    Leave,
    /// An event that opens something, or belongs to the Enter before it.
    Opening,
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
type BeforeEvent<'a> = dyn FnMut(&mut EventWriter, EventClass, Timestamp) -> Result<Timestamp> + 'a;

struct EventCopier<'a, 'b> {
    out: &'a mut EventWriter,
    before: &'a mut BeforeEvent<'b>,
    last: OTF2_TimeStamp,
}

impl EventCopier<'_, '_> {
    /// Gives the time at which the next event is to be written.
    #[inline]
    fn announce(&mut self, kind: EventClass, time: OTF2_TimeStamp) -> Result<Timestamp> {
        if time < std::mem::replace(&mut self.last, time) {
            return Err(Error::Damaged(format!("time runs backwards at {time}")));
        }
        (self.before)(self.out, kind, Timestamp(time))
    }
}

impl ArchiveReader {
    /// Copies the `declared` events of an [open](Self::open_locations) location, with global ids
    /// and the times of the location's own clock.
    pub fn copy_events(
        &self,
        id: OTF2_LocationRef,
        declared: u64,
        out: &mut EventWriter,
        before: &mut BeforeEvent,
    ) -> Result<()> {
        let (last, mut read) = (0, 0);
        let mut callback_data = CallbackData::new(EventCopier { out, before, last });
        // SAFETY: the reader is open and copies the callbacks, whose data outlives the read.
        unsafe {
            let events = non_null(OTF2_Reader_GetEvtReader(self.raw(), id));
            let events = events.map_err(Error::damage)?.as_ptr();
            check(OTF2_EvtReader_ApplyClockOffsets(events, false))?;
            let callbacks = non_null(OTF2_EvtReaderCallbacks_New())?.as_ptr();
            set_callbacks(callbacks);
            OTF2_EvtReader_SetCallbacks(events, callbacks, callback_data.as_data());
            OTF2_EvtReaderCallbacks_Delete(callbacks);
            let limit = declared.saturating_add(1);
            callback_data.outcome(OTF2_EvtReader_ReadEvents(events, limit, &mut read))?;
            check(OTF2_Reader_CloseEvtReader(self.raw(), events))?;
        }
        let what = format!("events on location {id}");
        expect_count(declared, read, &what)?;
        self.expect_all_known(read, callback_data.visited, &what)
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
}
