//! Writes one archive from Score-P's and a recording. `doc/user/scorep.md` gives the rules.
//!
//! Score-P's definitions keep their ids, and ours follow. Its events keep the times of their
//! rank's clock, and ours are taken to that clock; every location of a rank then has that rank's
//! ClockOffset records, so a reader corrects them all alike.

mod archive;
mod interleave;
mod plan;
mod thread;

use std::path::Path;

use zescore_analysis::parallel::par_map;
use zescore_analysis::read::{Communicators, Recording};
use zescore_analysis::scorep::ScorepProcess;

use crate::event_files::{EventFileWriter, EventFiles, WrittenAhead, WrittenLocation};
use crate::events::EventConverter;
use crate::library::{
    Archive, ArchiveReader, ChunkSizes, DefinitionChanges, Error, LocationFiles, Result,
};
use crate::{COMPLETE, processes, regions, system};
pub use archive::ScorepArchive;
use plan::{MergePlan, SharedRank};

/// Writes [`crate::FILES`] into `directory`: all of the archive with that `anchor` file, and
/// `ours`.
///
/// Each process of the recording comes with the Score-P in it, if that wrote this archive.
pub fn merge(
    anchor: &Path,
    ours: Option<(&Recording, &[Option<ScorepProcess>])>,
    directory: &Path,
    ahead: Option<WrittenAhead>,
) -> Result<()> {
    let scorep = ScorepArchive::open(anchor)?;
    let plan = ours.map(|(recording, companions)| MergePlan::new(&scorep, recording, companions));
    let ours = ours.unzip().0.zip(plan.transpose()?);
    let archive = Archive::create(directory, scorep.chunks(ours.as_ref().map(|it| it.0)))?;
    let files = &archive.locations;
    let mut changes = DefinitionChanges {
        ticks: scorep.index.ticks.clone(),
        events: Default::default(),
    };

    let communicators = ours
        .as_ref()
        .map(|it| Communicators::of(it.0))
        .unwrap_or_default();
    let mut written = Vec::new();
    if let Some((recording, plan)) = &ours {
        processes::check_size(recording, &plan.placements)?;
        let writer = EventFileWriter::new(recording, &plan.placements, files, Some(&communicators));
        written = writer.complete(ahead, |index, events, all| {
            scorep.write_rank(&plan.ranks[index], files, events, all)
        })?;
        plan.note_changes(recording, &written, &mut changes);
    }
    let others = scorep.index.locations.keys();
    let others: Vec<_> = others
        .filter(|id| !changes.events.contains_key(*id))
        .collect();
    par_map("copying locations", others.into_iter(), |&id| {
        files.write_definitions(id, &[], &scorep.copy(id, files)?.offsets)
    })?;

    archive.describe_like(&scorep.anchor)?;
    let definitions = &mut archive.definitions()?;
    ArchiveReader::open(anchor)?.copy_definitions(definitions, &changes)?;
    if let Some((recording, plan)) = &ours {
        if definitions.has_reached(scorep.first_free_id()) {
            return Err(Error::Damaged(
                "the ids of its definitions have gaps".into(),
            ));
        }
        archive.property(COMPLETE, recording.is_complete())?;
        definitions.reuse(scorep.index.names);
        let layout = processes::ArchiveLayout {
            regions: &regions::define(definitions, &recording.regions)?,
            hosts: &system::define(definitions, recording, scorep.index.root, &plan.hosts)?,
            placements: &plan.placements,
            communicators: &communicators,
        };
        processes::define(definitions, files, recording, layout, &written)?;
    }
    archive.close()
}

impl ScorepArchive {
    /// Does what [`crate::write_ahead`] does, for a [merge](merge()) with this archive.
    pub fn write_ahead(
        &self,
        (recording, companions): (&Recording, &[Option<ScorepProcess>]),
        index: usize,
        directory: &Path,
    ) -> Result<EventFiles> {
        let plan = MergePlan::new(self, recording, companions)?;
        let files = &LocationFiles::new(directory, self.chunks(Some(recording)))?;
        let writer = EventFileWriter::new(recording, &plan.placements, files, None);
        writer.write(index, |events, all| {
            self.write_rank(&plan.ranks[index], files, events, all)
        })
    }

    fn chunks(&self, ours: Option<&Recording>) -> ChunkSizes {
        ChunkSizes::new(ours, Some(self.anchor.definition_chunk))
    }

    /// Gives a process's own locations the offsets of `rank`, and adds the locations of Score-P's.
    fn write_rank(
        &self,
        rank: &SharedRank,
        files: &LocationFiles,
        events: &EventConverter,
        written: &mut Vec<WrittenLocation>,
    ) -> Result<()> {
        let offsets = self.location(rank.master)?.offsets;
        written
            .iter_mut()
            .for_each(|it| it.offsets.clone_from(&offsets));
        for thread in &rank.threads {
            written.push(interleave::write(files, self, thread, events)?);
        }
        for &id in &rank.copied {
            written.push(self.copy(id, files)?);
        }
        Ok(())
    }
}
