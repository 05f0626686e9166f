//! The attributes of events. Sizes are attribute values, so they cost no definitions.

use otf2_sys::*;
use zescore_journal::event::{Detail, Direction, Note, Operation, Shape};

use crate::library::{AttributeValue, DefinitionWriter, EventWriter, Result};

pub struct Attributes {
    /// The call site is a parameter, as in Score-P.
    pub callsite: OTF2_ParameterRef,
    pub process_id: OTF2_AttributeRef,
    pub submission: OTF2_AttributeRef,
    allocation: OTF2_AttributeRef,
    deallocation: OTF2_AttributeRef,
    error: OTF2_AttributeRef,
    groups: [OTF2_AttributeRef; 3],
    group_size: [OTF2_AttributeRef; 3],
    local_memory: OTF2_AttributeRef,
    bytes: OTF2_AttributeRef,
    direction: OTF2_AttributeRef,
    graph: OTF2_AttributeRef,
    node: OTF2_AttributeRef,
    /// The name of each direction, in the order of [`Direction::ALL`].
    directions: Vec<OTF2_StringRef>,
}

impl Attributes {
    pub fn define(definitions: &mut DefinitionWriter) -> Result<Self> {
        const U32: OTF2_Type = OTF2_TYPE_UINT32;
        const U64: OTF2_Type = OTF2_TYPE_UINT64;

        let callsite = definitions.parameter("callsite id", OTF2_PARAMETER_TYPE_UINT64)?;
        let directions = Direction::ALL.map(|direction| definitions.string(direction.name()));
        let mut define = |name, help, kind| definitions.attribute(name, help, kind);
        Ok(Self {
            callsite,
            process_id: define("ProcessId", "Process identifier", U64)?,
            submission: define("submission id", "Ties a call to the work it submitted", U64)?,
            allocation: define("ALLOCATION_SIZE", "Bytes asked for", U64)?,
            deallocation: define("DEALLOCATION_SIZE", "Bytes given back", U64)?,
            error: define("error", "The error that a call returned", OTF2_TYPE_STRING)?,
            groups: [
                define("groups x", "Work groups along x", U32)?,
                define("groups y", "Work groups along y", U32)?,
                define("groups z", "Work groups along z", U32)?,
            ],
            group_size: [
                define("group size x", "Work items of a group along x", U32)?,
                define("group size y", "Work items of a group along y", U32)?,
                define("group size z", "Work items of a group along z", U32)?,
            ],
            local_memory: define("local memory", "Bytes of local memory of a group", U32)?,
            bytes: define("bytes", "Bytes copied or filled", U64)?,
            direction: define("direction", "Direction of a copy", OTF2_TYPE_STRING)?,
            graph: define("graph", "The process's number for replayable work", U32)?,
            node: define("node", "A command's place in its graph", U32)?,
            directions: directions.into_iter().collect::<Result<_>>()?,
        })
    }

    /// Attaches the size that a call allocates or frees, or its error. `texts` are the recording's.
    pub fn attach_note(
        &self,
        writer: &mut EventWriter,
        note: Note,
        texts: &[OTF2_StringRef],
    ) -> Result<()> {
        match note {
            Note::Allocates(bytes) => writer.attach(self.allocation, AttributeValue::U64(bytes)),
            Note::Frees(bytes) => writer.attach(self.deallocation, AttributeValue::U64(bytes)),
            Note::Fails(error) => {
                writer.attach(self.error, AttributeValue::String(texts[error.index()]))
            }
            Note::None | Note::Submits { .. } => Ok(()),
        }
    }

    pub fn attach_details(&self, writer: &mut EventWriter, operation: &Operation) -> Result<()> {
        match operation.detail {
            Detail::None => {}
            Detail::Kernel(shape) => self.attach_shape(writer, &shape)?,
            Detail::Copy { bytes, direction } => {
                writer.attach(self.bytes, AttributeValue::U64(bytes))?;
                let name = self.directions[direction as usize];
                writer.attach(self.direction, AttributeValue::String(name))?;
            }
            Detail::Fill { bytes } => writer.attach(self.bytes, AttributeValue::U64(bytes))?,
            Detail::Replay(graph) => {
                return writer.attach(self.graph, AttributeValue::U32(graph.0));
            }
        }
        if let Some(node) = operation.node {
            writer.attach(self.graph, AttributeValue::U32(node.graph.0))?;
            writer.attach(self.node, AttributeValue::U32(node.index))?;
        }
        Ok(())
    }

    /// Attaches a kernel's shape, without the sizes that only the device knew.
    fn attach_shape(&self, writer: &mut EventWriter, shape: &Shape) -> Result<()> {
        for (attributes, sizes) in [
            (&self.groups, &shape.groups),
            (&self.group_size, &shape.group_size),
        ] {
            for (&attribute, &size) in attributes.iter().zip(sizes) {
                if size > 0 {
                    writer.attach(attribute, AttributeValue::U32(size))?;
                }
            }
        }
        writer.attach(self.local_memory, AttributeValue::U32(shape.local_memory))
    }
}
