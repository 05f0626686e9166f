//! The sizes of an archive's chunks. No record can be larger than one, and libotf2 clears a whole
//! chunk for each file, so they are as small as the records allow.

use otf2_sys::*;
use zescore_analysis::read::{Process, Recording};

use super::mapping::MappingTable;
use super::{Error, Result};

/// The bytes that are set aside for the header of a chunk, and the fields of a record that are not
/// in a list.
const OVERHEAD: u64 = 256;

#[derive(Clone, Copy)]
pub struct ChunkSizes {
    pub(super) events: u64,
    pub(super) definitions: u64,
}

impl ChunkSizes {
    /// Chooses the sizes for an archive that holds a recording, a copy of an archive with the
    /// definition chunk `copied`, or both.
    pub fn new(recording: Option<&Recording>, copied: Option<u64>) -> Self {
        let processes = recording.iter().flat_map(|recording| &recording.processes);
        let locations: usize = processes.clone().map(|p| p.locations.len()).sum();
        let largest_group = locations.max(recording.map_or(0, |r| r.regions.len()));
        let table = |p: &Process| {
            let ids = &p.ids;
            let lists = [
                ids.regions.len(),
                ids.texts.len() + p.arguments.len(),
                ids.metrics.len(),
            ];
            lists.into_iter().fold(p.communicators.len(), usize::max)
        };
        let longest_list = processes.clone().map(table).fold(largest_group, usize::max);
        let most_arguments = processes.map(|p| p.arguments.len()).max().unwrap_or(0);
        let has_large_events = copied.is_some() || !fits_smallest_chunk(5 * most_arguments as u64);
        Self {
            events: match has_large_events {
                true => OTF2_CHUNK_SIZE_EVENTS_DEFAULT,
                false => OTF2_CHUNK_SIZE_MIN,
            },
            // The member of a group takes no more than the entry of a table.
            definitions: (MappingTable::ENTRY_BYTES * longest_list as u64 + OVERHEAD)
                .max(copied.unwrap_or(0))
                .clamp(OTF2_CHUNK_SIZE_MIN, OTF2_CHUNK_SIZE_MAX),
        }
    }

    /// Chooses the sizes for a location with so many bytes of definitions. A file's last chunk is stored
    /// only as far as it is used, so a file of one chunk is the same whatever the size.
    pub(super) fn of_location(self, bytes: u64) -> Self {
        match fits_smallest_chunk(bytes) {
            true => Self {
                definitions: OTF2_CHUNK_SIZE_MIN,
                ..self
            },
            false => self,
        }
    }
}

fn fits_smallest_chunk(bytes: u64) -> bool {
    bytes + OVERHEAD <= OTF2_CHUNK_SIZE_MIN
}

/// Refuses a group of locations that not even the largest chunk can hold.
pub fn check_group(members: &[OTF2_LocationRef]) -> Result<()> {
    let size = |id: &u64| 1 + u64::from(u64::BITS - id.leading_zeros()).div_ceil(8);
    if members.iter().map(size).sum::<u64>() + OVERHEAD <= OTF2_CHUNK_SIZE_MAX {
        return Ok(());
    }
    Err(Error::Unsupported(format!(
        "{} threads and streams are too many for OTF2, which has to list them in one definition \
         of at most 16 MiB; `zescore report` works, and so does a run without a trace",
        members.len()
    )))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::library::Archive;
    use crate::placement::location_ref;

    #[test]
    fn the_largest_group_that_is_not_refused_can_be_written() {
        let most = (OTF2_CHUNK_SIZE_MAX - OVERHEAD) as u32 / 6;
        let mut members: Vec<_> = (0..=most).map(|rank| location_ref(rank, 1)).collect();
        assert!(matches!(check_group(&members), Err(Error::Unsupported(_))));
        members.pop();
        check_group(&members).unwrap();

        let scratch = tempfile::tempdir().unwrap();
        let chunks = ChunkSizes::new(None, Some(OTF2_CHUNK_SIZE_MAX));
        let archive = Archive::create(scratch.path(), chunks).unwrap();
        let (kind, paradigm) = (OTF2_GROUP_TYPE_LOCATIONS, OTF2_PARADIGM_NONE);
        let mut definitions = archive.definitions().unwrap();
        definitions.group("all", kind, paradigm, &members).unwrap();
        archive.close().unwrap();
    }
}
