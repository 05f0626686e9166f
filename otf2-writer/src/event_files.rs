//! Writes the event files of a process, or takes over those that its rank has written ahead.
//!
//! A rank knows nothing of the others, so it has to assume where it goes and that its peers are
//! measured. Its files are kept only if all of that holds. They are then, byte for byte, those that
//! would be written now.

use std::ffi::{OsStr, OsString};
use std::fs;
use std::path::PathBuf;

use hashbrown::{HashMap, HashSet};
use otf2_sys::*;
use serde::{Deserialize, Serialize};
use zescore_analysis::parallel::par_map;
use zescore_analysis::read::{Communicators, Process, Recording, TraceReader};
use zescore_journal::event::Number;

use crate::events::EventConverter;
use crate::library::{ClockOffset, Error, LocationFiles, NAME, Result};
use crate::mpi::{HighestPeers, PeerTranslator};
use crate::placement::Placement;

/// Describes the event files that have been written for a process.
#[derive(Serialize, Deserialize)]
pub struct EventFiles {
    assumptions: Assumptions,
    peers: HighestPeers,
    /// The size of all files together. A node that fails can leave them shorter.
    bytes: Option<u64>,
    pub(crate) locations: Vec<WrittenLocation>,
}

/// All that the event files of a process depend on, but for its records and its peers.
#[derive(PartialEq, Serialize, Deserialize)]
struct Assumptions {
    journal: OsString,
    placement: Placement,
    chunk: u64,
    /// The type of each counter that the process has values of.
    counter_zeros: Vec<Number>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct WrittenLocation {
    pub id: OTF2_LocationRef,
    pub events: u64,
    /// The offsets from the times in the file to the archive's clock.
    pub offsets: Vec<ClockOffset>,
}

impl WrittenLocation {
    fn file_name(&self) -> OsString {
        format!("{}.evt", self.id).into()
    }
}

/// The event files that ranks have written ahead, from journals that have not changed since.
pub struct WrittenAhead {
    /// The directory that they were told to write into.
    pub directory: PathBuf,
    pub processes: Vec<EventFiles>,
}

/// Writes the event files of a recording's processes.
pub(crate) struct EventFileWriter<'a> {
    recording: &'a Recording,
    placements: &'a [Placement],
    files: &'a LocationFiles,
    /// This is `None` if the recording has only the processes of one rank.
    communicators: Option<&'a Communicators>,
    counter_zeros: Vec<Number>,
}

impl<'a> EventFileWriter<'a> {
    pub fn new(
        recording: &'a Recording,
        placements: &'a [Placement],
        files: &'a LocationFiles,
        communicators: Option<&'a Communicators>,
    ) -> Self {
        Self {
            recording,
            placements,
            files,
            communicators,
            counter_zeros: recording.counter_zeros(),
        }
    }

    /// Writes the locations that a process has to itself. `write_further` adds any others.
    pub fn write(
        &self,
        index: usize,
        write_further: impl FnOnce(&EventConverter, &mut Vec<WrittenLocation>) -> Result<()>,
    ) -> Result<EventFiles> {
        let (process, placement) = (&self.recording.processes[index], &self.placements[index]);
        let known = self.communicators.map(|it| (it, index));
        let peers = PeerTranslator::new(known, process.communicators.len());
        let mut converter = EventConverter::new(
            self.recording,
            process,
            placement,
            peers,
            &self.counter_zeros,
        )?;
        let (mut journal, mut locations) = (TraceReader::untranslated(process), Vec::new());
        for (own, place) in process.location_ids().zip(&placement.locations) {
            if !place.shared {
                let write = |out: &mut _| converter.write(out, &mut journal, own);
                locations.push(WrittenLocation {
                    id: place.id,
                    events: self.files.write_events(place.id, write)?,
                    offsets: Vec::new(),
                });
            }
        }
        write_further(&converter, &mut locations)?;
        Ok(EventFiles {
            assumptions: self.assumptions(index),
            peers: converter.peers.highest,
            bytes: self.bytes_of(&locations),
            locations,
        })
    }

    /// Gives the files of each process, and [writes](Self::write) those that were not written ahead.
    pub fn complete(
        &self,
        ahead: Option<WrittenAhead>,
        write_further: impl Fn(usize, &EventConverter, &mut Vec<WrittenLocation>) -> Result<()> + Sync,
    ) -> Result<Vec<EventFiles>> {
        let kept = self.take_over(ahead);
        let kept =
            kept.map_err(|cause| Error::Library(format!("cannot move event files: {cause}")))?;
        let count = kept.iter().flatten().count();
        log::info!(
            "{count} of {} processes have their event files already",
            kept.len()
        );
        par_map(
            "writing the trace",
            kept.into_iter().enumerate(),
            |(index, kept)| {
                kept.map_or_else(
                    || self.write(index, |events, all| write_further(index, events, all)),
                    Ok,
                )
            },
        )
    }

    /// Moves the files that can be kept into the archive, and gives them for each process.
    fn take_over(&self, ahead: Option<WrittenAhead>) -> std::io::Result<Vec<Option<EventFiles>>> {
        let Some(ahead) = ahead.filter(|it| it.directory.join(NAME).exists()) else {
            return Ok(self.placements.iter().map(|_| None).collect());
        };
        let by_journal = |it: EventFiles| (it.assumptions.journal.clone(), it);
        let mut written: HashMap<_, _> = ahead.processes.into_iter().map(by_journal).collect();
        let take = |(index, process)| {
            written.remove(journal_name(process)).filter(|it| {
                it.assumptions == self.assumptions(index)
                    && self
                        .communicators
                        .is_some_and(|all| it.peers.are_in(all, index))
            })
        };
        let mut kept: Vec<_> = self
            .recording
            .processes
            .iter()
            .enumerate()
            .map(take)
            .collect();

        let folder = self.files.folder();
        fs::rename(ahead.directory.join(NAME), &folder)?;
        let names = fs::read_dir(&folder)?.map(|entry| Ok(entry?.file_name()));
        let mut others = names.collect::<std::io::Result<HashSet<_>>>()?;
        for files in &mut kept {
            files.take_if(|it| it.bytes.is_none() || it.bytes != self.bytes_of(&it.locations));
            for location in files.iter().flat_map(|it| &it.locations) {
                others.remove(&location.file_name());
            }
        }
        // A rank that is still writing one of these files then writes to no file of the archive.
        (others.iter()).try_for_each(|name| fs::remove_file(folder.join(name)))?;
        Ok(kept)
    }

    /// Gives `None` if a file is missing.
    fn bytes_of(&self, locations: &[WrittenLocation]) -> Option<u64> {
        let folder = self.files.folder();
        let size = |it: &WrittenLocation| Some(folder.join(it.file_name()).metadata().ok()?.len());
        locations.iter().map(size).sum()
    }

    fn assumptions(&self, index: usize) -> Assumptions {
        let process = &self.recording.processes[index];
        let sets = process
            .location_ids()
            .flat_map(|it| process.counter_sets(it));
        Assumptions {
            journal: journal_name(process).to_owned(),
            placement: self.placements[index].clone(),
            chunk: self.files.event_chunk(),
            counter_zeros: sets
                .flatten()
                .map(|id| self.counter_zeros[id.index()])
                .collect(),
        }
    }
}

fn journal_name(process: &Process) -> &OsStr {
    process.journal.file_name().unwrap_or_default()
}
