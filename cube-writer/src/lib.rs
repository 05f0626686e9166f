//! Writes the call trees of a [`Recording`] as a Cube profile by Score-P's conventions;
//! `doc/output.md` lists them.
//!
//! A profile is a tar file. `anchor.xml` defines three trees: metrics, call paths and the system.
//! Each metric that has values adds a matrix of call paths by locations.
//!
//! ```no_run
//! use zescore_adapter::{experiment::Experiment, read::Recording};
//!
//! let recording = Recording::open(&Experiment::open("results".as_ref())?)?;
//! zescore_cube_writer::write(&recording, "profile.cubex".as_ref())?;
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod anchor;
mod call_paths;
mod matrix;
mod metrics;
mod system;
mod xml;

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::Path;

use zescore_adapter::read::Recording;

use call_paths::CallPaths;
use matrix::Matrix;
use metrics::METRICS;
use system::System;

/// Writes the profile of all processes to a new file.
pub fn write(recording: &Recording, path: &Path) -> io::Result<()> {
    let system = System::of(recording);
    let paths = CallPaths::of(recording, &system);

    let mut tar = tar::Builder::new(BufWriter::new(File::create_new(path)?));
    let mut add = |name: &str, write: &dyn Fn(&mut dyn Write) -> io::Result<()>| {
        let mut header = tar::Header::new_ustar();
        header.set_entry_type(tar::EntryType::Regular);
        header.set_mode(0o644);
        header.set_uid(0);
        header.set_gid(0);
        header.set_mtime(recording.clock.start_date / 1_000_000_000);
        let mut entry = tar.append_writer(&mut header, name)?;
        write(&mut entry)?;
        entry.finish()
    };
    for (id, metric) in METRICS.iter().enumerate() {
        if let Some(matrix) = Matrix::of(metric, &paths, system.columns, recording.clock) {
            add(&format!("{id}.data"), &|out| matrix.write_data(out))?;
            add(&format!("{id}.index"), &|out| matrix.write_index(out))?;
        }
    }
    add("anchor.xml", &|out| {
        anchor::write(out, recording, &paths, &system)
    })?;
    tar.into_inner()?.flush()
}

/// What Score-P calls one of our processes and its threads.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Link {
    /// `None` for a process without Score-P.
    pub rank: Option<u32>,
    /// By our location, Score-P's number for it within the process, if it knows the thread.
    pub threads: Vec<Option<u32>>,
}

/// Writes Score-P's profile, with our call trees in it, to a new file.
pub fn merge(
    _theirs: &Path,
    _ours: Option<&Recording>,
    _links: &[Link],
    _out: &Path,
) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}
