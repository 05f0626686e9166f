//! Safe wrappers for the part of libotf2 that we use. All `unsafe` code of the crate is here.

mod archive;
mod chunks;
mod copy_definitions;
mod copy_events;
mod definition_writer;
mod error;
mod event_writer;
mod index;
mod mapping;
mod metrics;
mod reader;
mod secondary;
mod strict_samples;

pub use archive::{Archive, LocationFiles, NAME};
pub use chunks::{ChunkSizes, check_group};
pub use copy_definitions::DefinitionChanges;
pub use copy_events::EventClass;
pub use definition_writer::{DefinitionWriter, RegionDefinition};
pub use error::{Error, Result};
pub use event_writer::{AttributeValue, EventWriter, RmaTransfer};
pub use index::DefinitionIndex;
pub use mapping::MappingTable;
pub use metrics::MetricScope;
pub use reader::{AnchorFile, ArchiveReader, ClockOffset, LocationReader};
pub use strict_samples::StrictSamples;

use std::ffi::CString;

use otf2_sys::*;
use zescore_journal::event::Number;

/// `text` as libotf2 can store it: without a NUL, and short enough for the smallest chunk.
fn c_string(text: &str) -> CString {
    let mut end = text.len().min(64 << 10);
    while !text.is_char_boundary(end) {
        end -= 1;
    }
    CString::new(text[..end].replace('\0', "\u{fffd}")).expect("every NUL has been replaced")
}

fn number_type(number: Number) -> OTF2_Type {
    match number {
        Number::Signed(_) => OTF2_TYPE_INT64,
        Number::Unsigned(_) => OTF2_TYPE_UINT64,
        Number::Real(_) => OTF2_TYPE_DOUBLE,
    }
}
