//! Writes a [`Recording`] as an OTF2 archive by Score-P's conventions; `doc/user/output.md` lists
//! them. [`merge()`] writes it together with an archive of Score-P's.
//!
//! Locations are converted straight from the journals, so memory does not grow with the number of
//! events. Several processes are written side by side.
//!
//! ```no_run
//! use {zescore_analysis::read::Recording, zescore_experiment::Experiment};
//!
//! let experiment = Experiment::open("results".as_ref())?;
//! let recording = Recording::open(&experiment)?;
//! zescore_otf2_writer::write(&recording, experiment.directory())?;
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod attributes;
mod counters;
mod events;
mod library;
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

use zescore_analysis::read::Recording;

pub use library::Error;
use library::{Archive, ChunkSizes, Result};
pub use merge::merge;
use placement::Placement;

/// What [`write()`] makes. The anchor file, by which readers open the archive, is the last.
pub const FILES: [&str; 3] = ["traces", "traces.def", "traces.otf2"];

/// The property of the anchor file that says whether the measurement is complete.
const COMPLETE: &CStr = c"ZESCORE::COMPLETE";

/// Writes [`FILES`] into `directory`, which must hold none of them.
pub fn write(recording: &Recording, directory: &Path) -> Result<()> {
    let archive = Archive::create(directory, c"traces", ChunkSizes::new(Some(recording), None))?;
    describe(&archive, recording)?;

    let definitions = &mut archive.definitions()?;
    let clock = recording.clock;
    let ticks = clock.start.0..clock.end.0;
    definitions.clock(clock.ticks_per_second, ticks, clock.start_date)?;
    paradigms::define(definitions, &recording.regions)?;
    let mut ranks: Vec<_> = recording.in_rank_order().zip(0..).collect();
    ranks.sort_unstable();
    let place = |(index, rank): (usize, u32)| Placement::aligned(rank, &recording.processes[index]);
    let placements: Vec<_> = ranks.into_iter().map(place).collect();
    let layout = processes::ArchiveLayout {
        regions: &regions::define(definitions, &recording.regions)?,
        hosts: &system::define(definitions, recording, None, &[])?,
        placements: &placements,
    };
    processes::write(&archive, definitions, recording, layout, |_, _| Ok(()))?;
    archive.close()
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
