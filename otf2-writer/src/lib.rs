//! Writes a [`Recording`] as an OTF2 archive by Score-P's conventions; `doc/output.md` lists them.
//!
//! Locations are converted one at a time, straight from the journals, so memory does not grow
//! with the number of events.
//!
//! ```no_run
//! use zescore_adapter::{experiment::Experiment, read::Recording};
//!
//! let experiment = Experiment::open("results".as_ref())?;
//! let recording = Recording::open(&experiment)?;
//! zescore_otf2_writer::write(&recording, experiment.directory())?;
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod attributes;
mod events;
mod library;
mod processes;
mod regions;
mod system;
mod user;

use std::path::Path;

use zescore_adapter::read::Recording;

pub use library::Error;
use library::{Archive, Result};

/// What [`write()`] makes. The anchor file, by which readers open the archive, is the last.
pub const FILES: [&str; 3] = ["traces", "traces.def", "traces.otf2"];

/// Writes [`FILES`] into `directory`, which must hold none of them.
pub fn write(recording: &Recording, directory: &Path) -> Result<()> {
    let locations = recording.processes.iter().map(|p| p.locations.len()).sum();
    let largest_group = recording.regions.len().max(locations);
    let archive = Archive::create(directory, c"traces", largest_group)?;
    describe(&archive, recording)?;

    let definitions = &mut archive.definitions()?;
    let clock = recording.clock;
    let ticks = clock.start.0..clock.end.0;
    definitions.clock(clock.ticks_per_second, ticks, clock.start_date)?;
    regions::define(definitions, &recording.regions)?;
    let hosts = system::define(definitions, recording)?;
    processes::write(&archive, definitions, recording, &hosts)?;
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
    archive.property(c"ZESCORE::COMPLETE", recording.is_complete())
}
