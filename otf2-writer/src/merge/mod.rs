//! Writes one archive from Score-P's and a recording. `doc/user/scorep.md` gives the rules.
//!
//! Score-P's definitions keep their ids, and ours follow. Its events keep the times of their
//! rank's clock, and ours are taken to that clock; every location of a rank then has that rank's
//! ClockOffset records, so a reader corrects them all alike.

mod plan;
mod thread;
mod weave;

use std::collections::BTreeMap;
use std::path::Path;

use otf2_sys::*;
use zescore_analysis::read::{Flows, Recording};
use zescore_analysis::scorep::ScorepProcess;

use crate::library::{Archive, Chunks, ClockOffset, Error, Reader, Result, Survey};
use crate::{COMPLETE, processes, regions, system};
use plan::Plan;

/// Score-P's archive.
struct Theirs {
    reader: Reader,
    survey: Survey,
    offsets: BTreeMap<OTF2_LocationRef, Vec<ClockOffset>>,
}

impl Theirs {
    fn open(anchor: &Path) -> Result<Self> {
        let reader = Reader::open(anchor)?;
        let survey = reader.survey()?;
        let ids: Vec<_> = survey.locations.keys().copied().collect();
        let offsets = reader.open_locations(&ids)?;
        Ok(Self {
            reader,
            survey,
            offsets: ids.into_iter().zip(offsets).collect(),
        })
    }
}

/// Writes [`crate::FILES`] into `directory`: all of the archive with that `anchor` file, and `ours`.
///
/// Each process of the recording comes with the Score-P in it, if that wrote this archive.
pub fn merge(
    anchor: &Path,
    ours: Option<(&Recording, &[Option<ScorepProcess>])>,
    directory: &Path,
) -> Result<()> {
    let theirs = Theirs::open(anchor)?;
    let anchor = theirs.reader.anchor()?;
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
        Some((recording, companions)) => Plan::new(&theirs, recording, companions)?,
        None => Plan::unchanged(&theirs),
    };
    let chunks = Chunks::new(ours.unzip().0, Some(anchor.definition_chunk));
    let archive = Archive::create(directory, c"traces", chunks)?;
    archive.describe_like(&anchor)?;
    let definitions = &mut archive.definitions()?;
    theirs
        .reader
        .copy_definitions(definitions, &plan.amendments)?;

    if let Some((recording, _)) = ours {
        archive.property(COMPLETE, recording.is_complete())?;
        definitions.reuse(theirs.survey.names.clone());
        let regions = regions::define(definitions, &recording.regions)?;
        let hosts = system::define(definitions, recording, theirs.survey.root, &plan.hosts)?;
        let layout = processes::Layout {
            regions: &regions,
            hosts: &hosts,
            placements: &plan.placements,
        };
        processes::write(&archive, definitions, recording, layout, |index, events| {
            let arrows = Flows::of(events.process)?;
            let mut threads = plan.threads[index].iter();
            threads.try_for_each(|thread| weave::write(&archive, &theirs, thread, events, &arrows))
        })?;
    }

    for (&id, location) in &theirs.survey.locations {
        if !plan.amendments.added_events.contains_key(&id) {
            archive.locations.write(id, &theirs.offsets[&id], |out| {
                (theirs.reader).copy_events(id, location.events, out, &mut |_, _, time| Ok(time))
            })?;
        }
    }
    archive.close()
}
