//! Score-P's archive, as far as it is known before any of its locations is read.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use otf2_sys::*;

use crate::event_files::WrittenLocation;
use crate::library::{
    AnchorFile, ArchiveReader, DefinitionIndex, LocationFiles, LocationReader, Result,
    StrictSamples,
};

/// An archive of Score-P's, which any number of threads can read at once.
pub struct ScorepArchive {
    pub(super) path: PathBuf,
    pub(super) anchor: AnchorFile,
    pub(super) index: DefinitionIndex,
    /// The locations of each rank, in order.
    pub(super) ranks: BTreeMap<u32, Vec<OTF2_LocationRef>>,
}

impl ScorepArchive {
    pub fn open(anchor: &Path) -> Result<Self> {
        let reader = ArchiveReader::open(anchor)?;
        let (index, mut ranks) = (reader.index()?, BTreeMap::<_, Vec<_>>::new());
        for &id in index.locations.keys() {
            ranks.entry(id as u32).or_default().push(id);
        }
        Ok(Self {
            path: anchor.to_owned(),
            anchor: reader.anchor()?,
            index,
            ranks,
        })
    }

    /// An id that is above all of Score-P's, whose ids of each kind count up from 0.
    pub(super) fn first_free_id(&self) -> u32 {
        self.anchor.definitions.min(i32::MAX as u64) as u32
    }

    pub(super) fn location(&self, id: OTF2_LocationRef) -> Result<LocationReader> {
        LocationReader::open(&self.path, id)
    }

    /// Copies the events of a location as they are.
    pub(super) fn copy(
        &self,
        id: OTF2_LocationRef,
        files: &LocationFiles,
    ) -> Result<WrittenLocation> {
        let (reader, declared) = (self.location(id)?, self.index.locations[&id].events);
        let events = files.write_events(id, |out| {
            let samples = &mut StrictSamples::default();
            reader.copy_events(declared, out, samples, &mut |_, _, time, _| Ok(time))
        })?;
        let offsets = reader.offsets;
        Ok(WrittenLocation {
            id,
            events,
            offsets,
        })
    }
}
