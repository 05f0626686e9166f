//! The attributes of events. Sizes are attribute values, so they cost no definitions.

use otf2_sys::*;
use zescore_journal::event::{Detail, Note, Operation, Shape};

use crate::library::AttributeValue::{self, U32, U64};
use crate::library::{DefinitionWriter, EventWriter, Result};
use crate::local_ids::LocalIds;

macro_rules! attributes {
    ($($variant:ident: $name:literal, $kind:ident, $help:literal;)*) => {
        #[derive(Clone, Copy)]
        pub enum Attribute {
            $($variant),*
        }

        impl Attribute {
            /// The name, the type and the description of each attribute.
            pub const ALL: &[(&str, OTF2_Type, &str)] = &[$(($name, $kind, $help)),*];
        }
    };
}

attributes! {
    ProcessId: "ProcessId", OTF2_TYPE_UINT64, "Process identifier";
    Submission: "submission id", OTF2_TYPE_UINT64, "Ties a call to the work it submitted";
    Allocation: "ALLOCATION_SIZE", OTF2_TYPE_UINT64, "Bytes asked for";
    Deallocation: "DEALLOCATION_SIZE", OTF2_TYPE_UINT64, "Bytes given back";
    Error: "error", OTF2_TYPE_STRING, "The error that a call returned";
    GroupsX: "groups x", OTF2_TYPE_UINT32, "Work groups along x";
    GroupsY: "groups y", OTF2_TYPE_UINT32, "Work groups along y";
    GroupsZ: "groups z", OTF2_TYPE_UINT32, "Work groups along z";
    GroupSizeX: "group size x", OTF2_TYPE_UINT32, "Work items of a group along x";
    GroupSizeY: "group size y", OTF2_TYPE_UINT32, "Work items of a group along y";
    GroupSizeZ: "group size z", OTF2_TYPE_UINT32, "Work items of a group along z";
    LocalMemory: "local memory", OTF2_TYPE_UINT32, "Bytes of local memory of a group";
    Bytes: "bytes", OTF2_TYPE_UINT64, "Bytes copied or filled";
    Direction: "direction", OTF2_TYPE_STRING, "Direction of a copy";
    Graph: "graph", OTF2_TYPE_UINT32, "The process's number for replayable work";
    Node: "node", OTF2_TYPE_UINT32, "A command's place in its graph";
}

impl Attribute {
    pub fn define_all(definitions: &mut DefinitionWriter) -> Result<Vec<OTF2_AttributeRef>> {
        let define = |&(name, kind, help): &_| definitions.attribute(name, help, kind);
        Self::ALL.iter().map(define).collect()
    }

    /// Attaches the attribute to the next event.
    #[inline]
    pub fn attach(
        self,
        out: &mut EventWriter,
        ids: &LocalIds,
        value: AttributeValue,
    ) -> Result<()> {
        out.attach(ids.nth(self as u32), value)
    }
}

/// Attaches the size that a call allocates or frees, or its error.
#[inline(always)]
pub fn attach_note(out: &mut EventWriter, ids: &LocalIds, note: Note) -> Result<()> {
    match note {
        Note::Allocates(bytes) => Attribute::Allocation.attach(out, ids, U64(bytes)),
        Note::Frees(bytes) => Attribute::Deallocation.attach(out, ids, U64(bytes)),
        Note::Fails(error) => {
            Attribute::Error.attach(out, ids, AttributeValue::String(ids.text(error)))
        }
        Note::None | Note::Submits { .. } => Ok(()),
    }
}

#[inline(always)]
pub fn attach_details(out: &mut EventWriter, ids: &LocalIds, operation: &Operation) -> Result<()> {
    match operation.detail {
        Detail::None => {}
        Detail::Kernel(shape) => attach_shape(out, ids, &shape)?,
        Detail::Copy { bytes, direction } => {
            Attribute::Bytes.attach(out, ids, U64(bytes))?;
            let name = AttributeValue::String(ids.direction(direction));
            Attribute::Direction.attach(out, ids, name)?;
        }
        Detail::Fill { bytes } => Attribute::Bytes.attach(out, ids, U64(bytes))?,
        Detail::Replay(graph) => return Attribute::Graph.attach(out, ids, U32(graph.0)),
    }
    if let Some(node) = operation.node {
        Attribute::Graph.attach(out, ids, U32(node.graph.0))?;
        Attribute::Node.attach(out, ids, U32(node.index))?;
    }
    Ok(())
}

/// Attaches a kernel's shape, without the sizes that only the device knew.
#[inline(always)]
fn attach_shape(out: &mut EventWriter, ids: &LocalIds, shape: &Shape) -> Result<()> {
    use Attribute::*;
    for (attributes, sizes) in [
        ([GroupsX, GroupsY, GroupsZ], &shape.groups),
        ([GroupSizeX, GroupSizeY, GroupSizeZ], &shape.group_size),
    ] {
        for (attribute, &size) in attributes.into_iter().zip(sizes) {
            if size > 0 {
                attribute.attach(out, ids, U32(size))?;
            }
        }
    }
    LocalMemory.attach(out, ids, U32(shape.local_memory))
}
