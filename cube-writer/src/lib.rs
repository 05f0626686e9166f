//! Writes the call trees of a [`Recording`] as a Cube profile by Score-P's conventions, alone or
//! into a profile of Score-P's; `doc/user/output.md` lists them.
//!
//! A profile is a tar file. `anchor.xml` defines three trees: metrics, call paths and the system.
//! Each metric that has values adds a matrix of call paths by locations. A profile of our own is
//! made as a merged one is, from a base that is blank.
//!
//! ```no_run
//! use {zescore_analysis::read::Recording, zescore_experiment::Experiment};
//!
//! let recording = Recording::open(&Experiment::open("results".as_ref())?)?;
//! zescore_cube_writer::write(&recording, "profile.cubex".as_ref())?;
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod anchor;
mod base;
mod call_paths;
mod container;
mod counters;
mod finder;
mod graft;
mod matrix;
mod metrics;
mod order;
mod row;
mod system;
mod variants;

use std::fs::{self, File};
use std::io::{self, BufWriter};
use std::path::Path;
use std::time::UNIX_EPOCH;

use zescore_analysis::progress::Stage;
use zescore_analysis::read::Recording;

use anchor::Anchor;
use base::{ANCHOR, Base};
use call_paths::CallPaths;
use container::Container;
use matrix::Matrix;
use system::System;

/// What Score-P calls one of our processes and its threads.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Link {
    /// `None` for a process without Score-P.
    pub rank: Option<u32>,
    /// By our location, Score-P's number for it within the process, if it knows the thread.
    pub threads: Vec<Option<u32>>,
}

/// Writes the profile of all processes to a new file.
pub fn write(recording: &Recording, path: &Path) -> io::Result<()> {
    let base = Base::blank(anchor::blank(&recording.settings.machine_name)?)?;
    let links = vec![Link::default(); recording.processes.len()];
    let date = recording.clock.start_date / 1_000_000_000;
    create(path, &base, Some(recording), &links, date)
}

/// Writes Score-P's profile, with our call trees in it, to a new file. There is a link for each of
/// our processes.
///
/// If `theirs` is damaged, or lacks what a link refers to, the error is of the kind
/// [`io::ErrorKind::InvalidData`]. No file is left behind after an error.
pub fn merge(
    theirs: &Path,
    ours: Option<&Recording>,
    links: &[Link],
    out: &Path,
) -> io::Result<()> {
    let base = Base::open(theirs)?;
    let date = theirs.metadata()?.modified()?.duration_since(UNIX_EPOCH);
    create(out, &base, ours, links, date.unwrap_or_default().as_secs())
}

fn create(
    path: &Path,
    base: &Base,
    recording: Option<&Recording>,
    links: &[Link],
    date: u64,
) -> io::Result<()> {
    let file = File::create_new(path)?;
    assemble(file, base, recording, links, date).inspect_err(|_| {
        // The first error is the one to tell.
        let _ = fs::remove_file(path);
    })
}

fn assemble(
    file: File,
    base: &Base,
    recording: Option<&Recording>,
    links: &[Link],
    date: u64,
) -> io::Result<()> {
    let metrics = metrics::all(base, recording);
    let mut system = System::new(&base.outline);
    let mut paths = CallPaths::of(&base.outline, recording);
    let mut anchor = Anchor::new(&base.outline);
    if let Some(recording) = recording {
        system.add(recording, links)?;
        graft::add(&mut paths, base, recording, &system.seats)?;
        anchor.add(recording, &metrics, &paths, &system)?;
    }

    let matrices = metrics.iter();
    let matrices = matrices.filter_map(|metric| Some((metric, Matrix::of(metric, &paths)?)));
    let matrices: Vec<_> = matrices.collect();
    let rows = matrices.iter().map(|(_, matrix)| matrix.row_count()).sum();
    let stage = Stage::begin("writing the profile", rows);

    let mut tar = Container::new(BufWriter::new(file), date);
    for member in &base.others {
        tar.add_sized(&member.name, member.size, |out| member.copy_to(out))?;
    }
    let clock = recording
        .map(|recording| recording.clock)
        .unwrap_or_default();
    for (metric, matrix) in matrices {
        let [data, index] = metric.definition.files();
        tar.add_sized(&data, matrix.data_size(system.columns), |out| {
            matrix.write_data(out, system.columns, clock, &stage)
        })?;
        tar.add(&index, |out| matrix.write_index(out))?;
    }
    tar.add(ANCHOR, |out| anchor.write(out))?;
    tar.finish()
}
