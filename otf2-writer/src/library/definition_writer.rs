//! The global definitions. Readers want the ids of each kind to count up from 0, and everything
//! defined before it is referred to; so ids are given out here, and strings are defined on use.

use std::marker::PhantomData;
use std::ops::Range;
use std::ptr::NonNull;

use otf2_sys::*;

use super::error::check;
use super::index::NamedDefinitions;
use super::{Result, c_string};

pub struct RegionDefinition<'a> {
    pub name: &'a str,
    pub canonical_name: &'a str,
    pub role: OTF2_RegionRole,
    pub paradigm: OTF2_Paradigm,
    pub file: Option<&'a str>,
    pub lines: [u32; 2],
}

pub struct DefinitionWriter<'a> {
    pub(super) writer: NonNull<OTF2_GlobalDefWriter>,
    pub(super) next: NextIds,
    /// All strings, and whatever else has been copied from another archive.
    names: NamedDefinitions,
    /// The writer belongs to an archive, which must stay open for `'a`.
    archive: PhantomData<&'a OTF2_Archive>,
}

#[derive(Default)]
pub(super) struct NextIds {
    string: u32,
    attribute: u32,
    parameter: u32,
    region: u32,
    node: u32,
    location_group: u32,
    group: u32,
    communicator: u32,
    window: u32,
    pub metric_member: u32,
    pub metric: u32,
}

impl NextIds {
    /// The first id that is free in all the kinds that events refer to.
    fn of_events(&self) -> u32 {
        let others = [
            self.attribute,
            self.parameter,
            self.region,
            self.metric,
            self.communicator,
            self.window,
        ];
        others.into_iter().fold(self.string, u32::max)
    }

    /// Marks an id of the named type as taken by a copied definition.
    pub(super) fn mark_taken(&mut self, kind: &str, id: u64) {
        let next = match kind {
            "OTF2_StringRef" => &mut self.string,
            "OTF2_AttributeRef" => &mut self.attribute,
            "OTF2_ParameterRef" => &mut self.parameter,
            "OTF2_RegionRef" => &mut self.region,
            "OTF2_SystemTreeNodeRef" => &mut self.node,
            "OTF2_LocationGroupRef" => &mut self.location_group,
            "OTF2_GroupRef" => &mut self.group,
            "OTF2_CommRef" => &mut self.communicator,
            "OTF2_RmaWinRef" => &mut self.window,
            "OTF2_MetricMemberRef" => &mut self.metric_member,
            "OTF2_MetricRef" => &mut self.metric,
            _ => return,
        };
        *next = (id as u32).saturating_add(1).max(*next);
    }
}

/// Writes a definition. With a kind before it, gives it the next id of that kind and returns that.
macro_rules! define {
    ($self:ident, $function:ident($($argument:expr),*)) => {
        // SAFETY: the borrowed archive is open, and pointer arguments come from borrows.
        check(unsafe { $function($self.writer.as_ptr(), $($argument),*) })
    };
    ($self:ident.$kind:ident, $function:ident($($argument:expr),*)) => {{
        let id = $self.next.$kind;
        $self.next.$kind += 1;
        define!($self, $function(id, $($argument),*)).map(|()| id)
    }};
}
pub(super) use define;

impl DefinitionWriter<'_> {
    pub(super) fn new(writer: NonNull<OTF2_GlobalDefWriter>) -> Self {
        Self {
            writer,
            names: NamedDefinitions::default(),
            next: NextIds::default(),
            archive: PhantomData,
        }
    }

    /// Uses the copied strings, attributes and parameters instead of defining equal ones.
    pub fn reuse(&mut self, names: NamedDefinitions) {
        self.names = names;
    }

    /// Whether any definition that events can refer to has this id or a higher one.
    pub fn has_reached(&self, id: u32) -> bool {
        self.next.of_events() > id
    }

    /// Finds a region of that name among the copied ones.
    pub fn copied_region(&self, name: &str) -> Option<OTF2_RegionRef> {
        let name = self.names.strings.get(name)?;
        self.names.regions.get(name).copied()
    }

    /// Defines the clock. `date` is that of the first tick, in nanoseconds since 1970.
    pub fn clock(&mut self, ticks_per_second: u64, ticks: Range<u64>, date: u64) -> Result<()> {
        let length = ticks.end.saturating_sub(ticks.start);
        define!(
            self,
            OTF2_GlobalDefWriter_WriteClockProperties(ticks_per_second, ticks.start, length, date)
        )
    }

    pub fn string(&mut self, text: &str) -> Result<OTF2_StringRef> {
        if let Some(&id) = self.names.strings.get(text) {
            return Ok(id);
        }
        let stored = c_string(text);
        let id = define!(
            self.string,
            OTF2_GlobalDefWriter_WriteString(stored.as_ptr())
        )?;
        self.names.strings.insert(text.to_owned(), id);
        Ok(id)
    }

    pub fn attribute(
        &mut self,
        name: &str,
        help: &str,
        kind: OTF2_Type,
    ) -> Result<OTF2_AttributeRef> {
        let name = self.string(name)?;
        if let Some(&id) = self.names.attributes.get(&(name, kind)) {
            return Ok(id);
        }
        let help = self.string(help)?;
        define!(
            self.attribute,
            OTF2_GlobalDefWriter_WriteAttribute(name, help, kind)
        )
    }

    pub fn parameter(&mut self, name: &str, kind: OTF2_ParameterType) -> Result<OTF2_ParameterRef> {
        let name = self.string(name)?;
        if let Some(&id) = self.names.parameters.get(&(name, kind)) {
            return Ok(id);
        }
        define!(
            self.parameter,
            OTF2_GlobalDefWriter_WriteParameter(name, kind)
        )
    }

    pub fn region(&mut self, region: &RegionDefinition) -> Result<OTF2_RegionRef> {
        let description = self.string("")?;
        let (name, canonical) = (
            self.string(region.name)?,
            self.string(region.canonical_name)?,
        );
        let file = region
            .file
            .map_or(Ok(OTF2_UNDEFINED_STRING), |file| self.string(file))?;
        define!(
            self.region,
            OTF2_GlobalDefWriter_WriteRegion(
                name,
                canonical,
                description,
                region.role,
                region.paradigm,
                OTF2_REGION_FLAG_NONE,
                file,
                region.lines[0],
                region.lines[1]
            )
        )
    }

    pub fn node(
        &mut self,
        class: &str,
        name: &str,
        domain: OTF2_SystemTreeDomain,
        parent: OTF2_SystemTreeNodeRef,
    ) -> Result<OTF2_SystemTreeNodeRef> {
        let (name, class) = (self.string(name)?, self.string(class)?);
        let id = define!(
            self.node,
            OTF2_GlobalDefWriter_WriteSystemTreeNode(name, class, parent)
        )?;
        define!(
            self,
            OTF2_GlobalDefWriter_WriteSystemTreeNodeDomain(id, domain)
        )
        .map(|()| id)
    }

    pub fn node_property(
        &mut self,
        node: OTF2_SystemTreeNodeRef,
        name: &str,
        value: &str,
    ) -> Result<()> {
        let (name, value) = (self.string(name)?, self.string_value(value)?);
        define!(
            self,
            OTF2_GlobalDefWriter_WriteSystemTreeNodeProperty(node, name, OTF2_TYPE_STRING, value)
        )
    }

    /// Defines a paradigm. As in Score-P, that of an accelerator communicates only by its copies.
    pub fn paradigm(
        &mut self,
        paradigm: OTF2_Paradigm,
        name: &str,
        class: OTF2_ParadigmClass,
    ) -> Result<()> {
        let name = self.string(name)?;
        define!(
            self,
            OTF2_GlobalDefWriter_WriteParadigm(paradigm, name, class)
        )?;
        if class != OTF2_PARADIGM_CLASS_ACCELERATOR {
            return Ok(());
        }
        let (property, yes) = (
            OTF2_PARADIGM_PROPERTY_RMA_ONLY,
            OTF2_AttributeValue { uint8: OTF2_TRUE },
        );
        define!(
            self,
            OTF2_GlobalDefWriter_WriteParadigmProperty(paradigm, property, OTF2_TYPE_UINT8, yes)
        )
    }

    pub fn location_group(
        &mut self,
        name: &str,
        kind: OTF2_LocationGroupType,
        node: OTF2_SystemTreeNodeRef,
        creator: OTF2_LocationGroupRef,
    ) -> Result<OTF2_LocationGroupRef> {
        let name = self.string(name)?;
        define!(
            self.location_group,
            OTF2_GlobalDefWriter_WriteLocationGroup(name, kind, node, creator)
        )
    }

    pub fn location(
        &mut self,
        id: OTF2_LocationRef,
        name: &str,
        kind: OTF2_LocationType,
        events: u64,
        group: OTF2_LocationGroupRef,
    ) -> Result<()> {
        let name = self.string(name)?;
        define!(
            self,
            OTF2_GlobalDefWriter_WriteLocation(id, name, kind, events, group)
        )
    }

    pub fn location_property(
        &mut self,
        location: OTF2_LocationRef,
        name: &str,
        value: &str,
    ) -> Result<()> {
        let (name, value) = (self.string(name)?, self.string_value(value)?);
        define!(
            self,
            OTF2_GlobalDefWriter_WriteLocationProperty(location, name, OTF2_TYPE_STRING, value)
        )
    }

    pub fn group(
        &mut self,
        name: &str,
        kind: OTF2_GroupType,
        paradigm: OTF2_Paradigm,
        members: &[u64],
    ) -> Result<OTF2_GroupRef> {
        let name = self.string(name)?;
        define!(
            self.group,
            OTF2_GlobalDefWriter_WriteGroup(
                name,
                kind,
                paradigm,
                OTF2_GROUP_FLAG_NONE,
                members.len() as u32,
                members.as_ptr()
            )
        )
    }

    pub fn communicator(
        &mut self,
        name: &str,
        group: OTF2_GroupRef,
        parent: OTF2_CommRef,
    ) -> Result<OTF2_CommRef> {
        let name = self.string(name)?;
        define!(
            self.communicator,
            OTF2_GlobalDefWriter_WriteComm(name, group, parent, OTF2_COMM_FLAG_NONE)
        )
    }

    /// Defines a window together with an unnamed communicator over `group`.
    pub fn window(&mut self, name: &str, group: OTF2_GroupRef) -> Result<OTF2_RmaWinRef> {
        let name = self.string(name)?;
        let communicator = self.communicator("", group, OTF2_UNDEFINED_COMM)?;
        define!(
            self.window,
            OTF2_GlobalDefWriter_WriteRmaWin(name, communicator, OTF2_RMA_WIN_FLAG_NONE)
        )
    }

    fn string_value(&mut self, text: &str) -> Result<OTF2_AttributeValue> {
        self.string(text)
            .map(|id| OTF2_AttributeValue { stringRef: id })
    }
}
