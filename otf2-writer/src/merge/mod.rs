//! Writes one archive from Score-P's and a recording. `doc/user/scorep.md` gives the rules.
//!
//! Score-P's definitions keep their ids, and ours follow. Its events keep the times of their
//! rank's clock, and ours are taken to that clock; every location of a rank then has that rank's
//! ClockOffset records, so a reader corrects them all alike.

mod interleave;
mod plan;
mod thread;

use std::collections::BTreeMap;
use std::path::Path;

use otf2_sys::*;
use zescore_analysis::read::{Flows, Recording};
use zescore_analysis::scorep::ScorepProcess;

use crate::library::{
    Archive, ArchiveReader, ChunkSizes, ClockOffset, DefinitionIndex, Error, Result, StrictSamples,
};
use crate::{COMPLETE, processes, regions, system};
use plan::MergePlan;

/// Score-P's archive.
struct ScorepArchive {
    reader: ArchiveReader,
    index: DefinitionIndex,
    offsets: BTreeMap<OTF2_LocationRef, Vec<ClockOffset>>,
}

impl ScorepArchive {
    fn open(anchor: &Path) -> Result<Self> {
        let reader = ArchiveReader::open(anchor)?;
        let index = reader.index()?;
        let ids: Vec<_> = index.locations.keys().copied().collect();
        let offsets = reader.open_locations(&ids)?;
        Ok(Self {
            reader,
            index,
            offsets: ids.into_iter().zip(offsets).collect(),
        })
    }
}

/// Writes [`crate::FILES`] into `directory`: all of the archive with that `anchor` file, and
/// `ours`.
///
/// Each process of the recording comes with the Score-P in it, if that wrote this archive.
pub fn merge(
    anchor: &Path,
    ours: Option<(&Recording, &[Option<ScorepProcess>])>,
    directory: &Path,
) -> Result<()> {
    let scorep = ScorepArchive::open(anchor)?;
    let anchor = scorep.reader.anchor()?;
    if ours.is_some()
        && anchor
            .properties
            .iter()
            .any(|(name, _)| **name == *COMPLETE)
    {
        return Err(Error::Unrelated(
            "it holds events of zescore's already".into(),
        ));
    }
    let plan = match ours {
        Some((recording, companions)) => MergePlan::new(&scorep, recording, companions)?,
        None => MergePlan::unchanged(&scorep),
    };
    let chunks = ChunkSizes::new(ours.unzip().0, Some(anchor.definition_chunk));
    let archive = Archive::create(directory, c"traces", chunks)?;
    archive.describe_like(&anchor)?;
    let definitions = &mut archive.definitions()?;
    scorep.reader.copy_definitions(definitions, &plan.changes)?;

    if let Some((recording, _)) = ours {
        archive.property(COMPLETE, recording.is_complete())?;
        definitions.reuse(scorep.index.names.clone());
        let regions = regions::define(definitions, &recording.regions)?;
        let hosts = system::define(definitions, recording, scorep.index.root, &plan.hosts)?;
        let layout = processes::ArchiveLayout {
            regions: &regions,
            hosts: &hosts,
            placements: &plan.placements,
        };
        processes::write(&archive, definitions, recording, layout, |index, events| {
            let flows = Flows::of(events.process)?;
            let mut threads = plan.threads[index].iter();
            threads
                .try_for_each(|thread| interleave::write(&archive, &scorep, thread, events, &flows))
        })?;
    }

    for (&id, location) in &scorep.index.locations {
        if !plan.changes.added_events.contains_key(&id) {
            archive.locations.write(id, &scorep.offsets[&id], |out| {
                (scorep.reader).copy_events(
                    id,
                    location.events,
                    out,
                    &mut StrictSamples::default(),
                    &mut |_, _, time, _| Ok(time),
                )
            })?;
        }
    }
    archive.close()
}
