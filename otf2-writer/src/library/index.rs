//! What has to be known of an archive's definitions before any can be added to them.

use std::collections::BTreeMap;
use std::ffi::{CStr, c_char, c_void};
use std::ops::Range;

use hashbrown::HashMap;
use otf2_sys::*;

use super::reader::Visitor;
use super::{Reader, Result};

#[derive(Default)]
pub struct Survey {
    pub ticks_per_second: u64,
    pub ticks: Range<u64>,
    pub locations: BTreeMap<OTF2_LocationRef, SurveyedLocation>,
    /// The node of each location group.
    pub group_nodes: HashMap<OTF2_LocationGroupRef, OTF2_SystemTreeNodeRef>,
    pub root: Option<OTF2_SystemTreeNodeRef>,
    pub names: Names,
}

#[derive(Clone, Copy)]
pub struct SurveyedLocation {
    pub events: u64,
    pub group: OTF2_LocationGroupRef,
}

/// The definitions that can be found by their names.
#[derive(Clone, Default)]
pub struct Names {
    pub(super) strings: HashMap<String, OTF2_StringRef>,
    pub(super) attributes: HashMap<(OTF2_StringRef, OTF2_Type), OTF2_AttributeRef>,
    pub(super) parameters: HashMap<(OTF2_StringRef, OTF2_ParameterType), OTF2_ParameterRef>,
    pub(super) regions: HashMap<OTF2_StringRef, OTF2_RegionRef>,
}

impl Reader {
    pub fn survey(&self) -> Result<Survey> {
        let mut visitor = Visitor::new(Survey::default());
        // SAFETY: all the callbacks take this visitor.
        unsafe { self.global_definitions(&mut visitor, |callbacks| choose(callbacks)) }?;
        Ok(visitor.state)
    }
}

/// # Safety
/// `callbacks` is valid.
unsafe fn choose(callbacks: *mut OTF2_GlobalDefReaderCallbacks) {
    macro_rules! note {
        ($set:ident, |$survey:ident, $($field:tt: $type:ty),*| $body:block) => {{
            unsafe extern "C" fn callback(data: *mut c_void, $($field: $type),*) -> OTF2_CallbackCode {
                let note = |$survey: &mut Survey| {
                    $body;
                    Ok(())
                };
                // SAFETY: the data is the survey's visitor.
                unsafe { Visitor::visit(data, note) }
            }
            // SAFETY: the caller's promise.
            unsafe { $set(callbacks, Some(callback)) };
        }};
    }

    note!(
        OTF2_GlobalDefReaderCallbacks_SetClockPropertiesCallback,
        |survey, rate: u64, start: u64, length: u64, _: u64| {
            survey.ticks_per_second = rate;
            survey.ticks = start..start.saturating_add(length);
        }
    );
    note!(
        OTF2_GlobalDefReaderCallbacks_SetStringCallback,
        |survey, id: u32, text: *const c_char| {
            // SAFETY: libotf2 passes a terminated string.
            if let Ok(text) = unsafe { CStr::from_ptr(text) }.to_str() {
                survey.names.strings.insert(text.to_owned(), id);
            }
        }
    );
    note!(
        OTF2_GlobalDefReaderCallbacks_SetAttributeCallback,
        |survey, id: u32, name: u32, _: u32, kind: u8| {
            survey.names.attributes.insert((name, kind), id);
        }
    );
    note!(
        OTF2_GlobalDefReaderCallbacks_SetParameterCallback,
        |survey, id: u32, name: u32, kind: u8| {
            survey.names.parameters.insert((name, kind), id);
        }
    );
    note!(
        OTF2_GlobalDefReaderCallbacks_SetRegionCallback,
        |survey,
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
            survey.names.regions.insert(name, id);
        }
    );
    note!(
        OTF2_GlobalDefReaderCallbacks_SetSystemTreeNodeCallback,
        |survey, id: u32, _: u32, _: u32, parent: u32| {
            if parent == OTF2_UNDEFINED_SYSTEM_TREE_NODE {
                survey.root = Some(id);
            }
        }
    );
    note!(
        OTF2_GlobalDefReaderCallbacks_SetLocationGroupCallback,
        |survey, id: u32, _: u32, _: u8, node: u32, _: u32| {
            survey.group_nodes.insert(id, node);
        }
    );
    note!(
        OTF2_GlobalDefReaderCallbacks_SetLocationCallback,
        |survey, id: u64, _: u32, _: u8, events: u64, group: u32| {
            let location = SurveyedLocation { events, group };
            survey.locations.insert(id, location);
        }
    );
}
