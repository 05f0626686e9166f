//! What has to be known of an archive's definitions before any can be added to them.

use std::collections::BTreeMap;
use std::ffi::{CStr, c_char, c_void};
use std::ops::Range;

use hashbrown::HashMap;
use otf2_sys::*;

use super::reader::CallbackData;
use super::{ArchiveReader, Result};

#[derive(Default)]
pub struct DefinitionIndex {
    pub ticks_per_second: u64,
    pub ticks: Range<u64>,
    pub locations: BTreeMap<OTF2_LocationRef, IndexedLocation>,
    /// The node of each location group.
    pub group_nodes: HashMap<OTF2_LocationGroupRef, OTF2_SystemTreeNodeRef>,
    pub root: Option<OTF2_SystemTreeNodeRef>,
    pub names: NamedDefinitions,
    /// The metrics that threads have a sample of before each Enter and Leave, with their members.
    pub strict_metrics: BTreeMap<OTF2_MetricRef, Vec<OTF2_MetricMemberRef>>,
    pub member_types: HashMap<OTF2_MetricMemberRef, OTF2_Type>,
}

#[derive(Clone, Copy)]
pub struct IndexedLocation {
    pub events: u64,
    pub group: OTF2_LocationGroupRef,
}

/// The definitions that can be found by their names.
#[derive(Clone, Default)]
pub struct NamedDefinitions {
    pub(super) strings: HashMap<String, OTF2_StringRef>,
    pub(super) attributes: HashMap<(OTF2_StringRef, OTF2_Type), OTF2_AttributeRef>,
    pub(super) parameters: HashMap<(OTF2_StringRef, OTF2_ParameterType), OTF2_ParameterRef>,
    pub(super) regions: HashMap<OTF2_StringRef, OTF2_RegionRef>,
}

impl ArchiveReader {
    pub fn index(&self) -> Result<DefinitionIndex> {
        let mut callback_data = CallbackData::new(DefinitionIndex::default());
        // SAFETY: all the callbacks take this data.
        unsafe {
            self.global_definitions(&mut callback_data, |callbacks| set_callbacks(callbacks))
        }?;
        Ok(callback_data.state)
    }
}

/// # Safety
/// `callbacks` is valid.
unsafe fn set_callbacks(callbacks: *mut OTF2_GlobalDefReaderCallbacks) {
    macro_rules! note {
        ($set:ident, |$index:ident, $($field:tt: $type:ty),*| $body:block) => {{
            unsafe extern "C" fn callback(data: *mut c_void, $($field: $type),*) -> OTF2_CallbackCode {
                let note = |$index: &mut DefinitionIndex| {
                    $body;
                    Ok(())
                };
                // SAFETY: the data is the `CallbackData` of this read.
                unsafe { CallbackData::visit(data, note) }
            }
            // SAFETY: the caller's promise.
            unsafe { $set(callbacks, Some(callback)) };
        }};
    }

    note!(
        OTF2_GlobalDefReaderCallbacks_SetClockPropertiesCallback,
        |index, rate: u64, start: u64, length: u64, _: u64| {
            index.ticks_per_second = rate;
            index.ticks = start..start.saturating_add(length);
        }
    );
    note!(
        OTF2_GlobalDefReaderCallbacks_SetStringCallback,
        |index, id: u32, text: *const c_char| {
            // SAFETY: libotf2 passes a terminated string.
            if let Ok(text) = unsafe { CStr::from_ptr(text) }.to_str() {
                index.names.strings.insert(text.to_owned(), id);
            }
        }
    );
    note!(
        OTF2_GlobalDefReaderCallbacks_SetAttributeCallback,
        |index, id: u32, name: u32, _: u32, kind: u8| {
            index.names.attributes.insert((name, kind), id);
        }
    );
    note!(
        OTF2_GlobalDefReaderCallbacks_SetParameterCallback,
        |index, id: u32, name: u32, kind: u8| {
            index.names.parameters.insert((name, kind), id);
        }
    );
    note!(
        OTF2_GlobalDefReaderCallbacks_SetRegionCallback,
        |index,
         id: u32,
         name: u32,
         _: u32,
         _: u32,
         _: u8,
         _: u8,
         _: u32,
         _: u32,
         _: u32,
         _: u32| {
            index.names.regions.insert(name, id);
        }
    );
    note!(
        OTF2_GlobalDefReaderCallbacks_SetMetricMemberCallback,
        |index, id: u32, _: u32, _: u32, _: u8, _: u8, kind: u8, _: u8, _: i64, _: u32| {
            index.member_types.insert(id, kind);
        }
    );
    note!(
        OTF2_GlobalDefReaderCallbacks_SetMetricClassCallback,
        |index, id: u32, count: u8, members: *const u32, occurrence: u8, recorder: u8| {
            if (occurrence, recorder) == (OTF2_METRIC_SYNCHRONOUS_STRICT, OTF2_RECORDER_KIND_CPU)
                && count > 0
            {
                // SAFETY: libotf2 passes so many members.
                let members = unsafe { std::slice::from_raw_parts(members, count.into()) };
                index.strict_metrics.insert(id, members.to_vec());
            }
        }
    );
    note!(
        OTF2_GlobalDefReaderCallbacks_SetSystemTreeNodeCallback,
        |index, id: u32, _: u32, _: u32, parent: u32| {
            if parent == OTF2_UNDEFINED_SYSTEM_TREE_NODE {
                index.root = Some(id);
            }
        }
    );
    note!(
        OTF2_GlobalDefReaderCallbacks_SetLocationGroupCallback,
        |index, id: u32, _: u32, _: u8, node: u32, _: u32| {
            index.group_nodes.insert(id, node);
        }
    );
    note!(
        OTF2_GlobalDefReaderCallbacks_SetLocationCallback,
        |index, id: u64, _: u32, _: u8, events: u64, group: u32| {
            let location = IndexedLocation { events, group };
            index.locations.insert(id, location);
        }
    );
}
