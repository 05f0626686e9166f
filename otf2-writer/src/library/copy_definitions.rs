//! Copies the global definitions of one archive into another, each with its id.

use std::ffi::{c_char, c_void};
use std::ops::Range;

use hashbrown::HashMap;
use otf2_sys::*;

use super::definition_writer::NextIds;
use super::error::check;
use super::reader::CallbackData;
use super::{ArchiveReader, DefinitionWriter, Result};

/// How the copied definitions differ from the original ones.
pub struct DefinitionChanges {
    /// The time that the trace spans.
    pub ticks: Range<u64>,
    /// The number of events of each location that has been written.
    pub events: HashMap<OTF2_LocationRef, u64>,
}

struct DefinitionCopier<'a> {
    writer: *mut OTF2_GlobalDefWriter,
    next: &'a mut NextIds,
    changes: &'a DefinitionChanges,
}

impl ArchiveReader {
    /// Copies all global definitions to `out`, which has to be empty. What it defines afterwards
    /// gets the ids that follow.
    pub fn copy_definitions(
        &self,
        out: &mut DefinitionWriter,
        changes: &DefinitionChanges,
    ) -> Result<()> {
        let mut callback_data = CallbackData::new(DefinitionCopier {
            writer: out.writer.as_ptr(),
            next: &mut out.next,
            changes,
        });
        // SAFETY: all the callbacks take this data.
        let read = unsafe {
            self.global_definitions(&mut callback_data, |callbacks| set_callbacks(callbacks))
        }?;
        self.expect_all_known(read, callback_data.visited, "definitions")
    }
}

/// # Safety
/// `callbacks` is valid.
#[allow(non_snake_case, reason = "the fields have libotf2's names")]
unsafe fn set_callbacks(callbacks: *mut OTF2_GlobalDefReaderCallbacks) {
    macro_rules! copy {
        ($kind:ident, $set:ident, $write:ident, (self_: $id:ident, $($field:ident: $type:ty),*)) => {
            copy!($set, |copier, id: $id, $($field: $type),*| {
                copier.next.mark_taken(stringify!($id), id.into());
                $write(copier.writer, id, $($field),*)
            })
        };
        ($kind:ident, $set:ident, $write:ident, ($($field:ident: $type:ty),*)) => {
            copy!($set, |copier, $($field: $type),*| $write(copier.writer, $($field),*))
        };
        ($set:ident, |$copier:ident, $($field:tt: $type:ty),*| $write:expr) => {{
            unsafe extern "C" fn callback(data: *mut c_void, $($field: $type),*) -> OTF2_CallbackCode {
                // SAFETY: the data is the `CallbackData` of this read, its writer is open, and the
                // fields are valid for this call.
                unsafe { CallbackData::visit(data, |$copier: &mut DefinitionCopier| check($write)) }
            }
            // SAFETY: the caller's promise.
            unsafe { $set(callbacks, Some(callback)) };
        }};
    }
    for_each_definition!(copy);

    // These replace two of the callbacks above.
    copy!(
        OTF2_GlobalDefReaderCallbacks_SetClockPropertiesCallback,
        |copier, rate: u64, old_start: u64, _: u64, date: u64| {
            let Range { start, end } = copier.changes.ticks;
            let earlier = (old_start - start) as f64 * 1e9 / rate.max(1) as f64;
            let date = match date {
                OTF2_UNDEFINED_TIMESTAMP => date,
                _ => date.saturating_sub(earlier as u64),
            };
            OTF2_GlobalDefWriter_WriteClockProperties(copier.writer, rate, start, end - start, date)
        }
    );
    copy!(
        OTF2_GlobalDefReaderCallbacks_SetLocationCallback,
        |copier, id: u64, name: u32, kind: u8, events: u64, group: u32| {
            let events = copier.changes.events.get(&id).copied().unwrap_or(events);
            OTF2_GlobalDefWriter_WriteLocation(copier.writer, id, name, kind, events, group)
        }
    );
}
