//! Writes a [`Recording`] as an OTF2 archive by Score-P's conventions; `doc/user/output.md` lists
//! them. [`merge()`] writes it together with an archive of Score-P's.
//!
//! Locations are converted straight from the journals, so memory does not grow with the number of
//! events. Each rank can [write its events ahead](write_ahead), since they have ids of its own. What
//! is left for [`write()`] are the definitions, and the tables that map those ids to them.
//!
//! ```no_run
//! use {zescore_analysis::read::Recording, zescore_experiment::Experiment};
//!
//! let experiment = Experiment::open("results".as_ref())?;
//! let recording = Recording::open(&experiment)?;
//! zescore_otf2_writer::write(&recording, experiment.directory(), None)?;
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod attributes;
mod counters;
mod event_files;
mod events;
mod library;
mod local_ids;
mod merge;
mod mpi;
mod paradigms;
mod placement;
mod processes;
mod regions;
mod system;
mod user;

use std::ffi::CStr;
use std::path::Path;

use zescore_analysis::read::{Communicators, Process, Recording};

use event_files::EventFileWriter;
pub use event_files::{EventFiles, WrittenAhead};
pub use library::Error;
use library::{Archive, ChunkSizes, ClockOffset, LocationFiles, Result};
pub use merge::{ScorepArchive, merge};
use placement::Placement;

/// What [`write()`] makes. The anchor file, by which readers open the archive, is the last.
pub const FILES: [&str; 3] = ["traces", "traces.def", "traces.otf2"];

/// The property of the anchor file that says whether the measurement is complete.
const COMPLETE: &CStr = c"ZESCORE::COMPLETE";

/// Writes [`FILES`] into `directory`, which must hold none of them.
pub fn write(recording: &Recording, directory: &Path, ahead: Option<WrittenAhead>) -> Result<()> {
    let (placements, communicators) =
        (&Placement::of_all(recording), &Communicators::of(recording));
    processes::check_size(recording, placements)?;
    let archive = Archive::create(directory, ChunkSizes::new(Some(recording), None))?;
    let writer = EventFileWriter::new(
        recording,
        placements,
        &archive.locations,
        Some(communicators),
    );
    let mut written = writer.complete(ahead, |_, _, _| Ok(()))?;
    for (files, process) in written.iter_mut().zip(&recording.processes) {
        (files.locations.iter_mut()).for_each(|it| it.offsets = offsets(process));
    }

    describe(&archive, recording)?;
    let definitions = &mut archive.definitions()?;
    let clock = recording.clock;
    let ticks = clock.start.0..clock.end.0;
    definitions.clock(clock.ticks_per_second, ticks, clock.start_date)?;
    paradigms::define(definitions, &recording.regions)?;
    let layout = processes::ArchiveLayout {
        regions: &regions::define(definitions, &recording.regions)?,
        hosts: &system::define(definitions, recording, None, &[])?,
        placements,
        communicators,
    };
    processes::define(definitions, &archive.locations, recording, layout, &written)?;
    archive.close()
}

/// Writes the event files of the process with this `index` into the folder `traces` in `directory`.
/// The recording needs only the processes of its rank.
pub fn write_ahead(recording: &Recording, index: usize, directory: &Path) -> Result<EventFiles> {
    let files = LocationFiles::new(directory, ChunkSizes::new(Some(recording), None))?;
    let placements = Placement::of_all(recording);
    EventFileWriter::new(recording, &placements, &files, None).write(index, |_, _| Ok(()))
}

fn offsets(process: &Process) -> Vec<ClockOffset> {
    let offsets = process.offsets_of_readings().into_iter().flatten();
    let offsets = offsets.map(|at| ClockOffset {
        time: at.time.0,
        offset: at.ticks,
        deviation: at.error as f64,
    });
    offsets.collect()
}

/// Fills in the anchor file.
fn describe(archive: &Archive, recording: &Recording) -> Result<()> {
    let description = if recording.is_complete() {
        ""
    } else {
        "Incomplete: see MANIFEST.md"
    };
    archive.describe(concat!("zescore ", env!("CARGO_PKG_VERSION")), description)?;
    archive.property(COMPLETE, recording.is_complete())
}
