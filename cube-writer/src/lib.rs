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
mod finder;
mod matrix;
mod matrix_format;
mod merge_trees;
mod metrics;
mod order;
mod quantity;
mod remapping;
mod row;
mod system;
mod variants;

use std::fs::{self, File};
use std::io::{self, BufWriter};
use std::path::Path;
use std::time::UNIX_EPOCH;

use zescore_analysis::progress::Stage;
use zescore_analysis::read::Recording;

use anchor::AnchorWriter;
use base::{ANCHOR, BaseProfile};
use call_paths::CallPaths;
use container::TarWriter;
use matrix::Matrix;
use system::SystemTree;

/// What Score-P calls one of our processes and its threads.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ScorepIds {
    /// The process's rank, or `None` for a process without Score-P.
    pub rank: Option<u32>,
    /// For each of our locations, Score-P's number for it within the process, if Score-P knows the
    /// thread.
    pub threads: Vec<Option<u32>>,
}

/// Writes the profile of all processes to a new file.
pub fn write(recording: &Recording, path: &Path) -> io::Result<()> {
    let base = BaseProfile::blank(anchor::blank(&recording.settings.machine_name)?)?;
    let ids = vec![ScorepIds::default(); recording.processes.len()];
    let date = recording.clock.start_date / 1_000_000_000;
    create(path, &base, Some(recording), &ids, date)
}

/// Writes Score-P's profile, with our call trees in it, to a new file. `ids` has an element for
/// each of our processes.
///
/// If `theirs` is damaged, or lacks what `ids` refers to, the error is of the kind
/// [`io::ErrorKind::InvalidData`]. No file is left behind after an error.
pub fn merge(
    theirs: &Path,
    ours: Option<&Recording>,
    ids: &[ScorepIds],
    out: &Path,
) -> io::Result<()> {
    let base = BaseProfile::open(theirs)?;
    let date = theirs.metadata()?.modified()?.duration_since(UNIX_EPOCH);
    create(out, &base, ours, ids, date.unwrap_or_default().as_secs())
}

fn create(
    path: &Path,
    base: &BaseProfile,
    recording: Option<&Recording>,
    ids: &[ScorepIds],
    date: u64,
) -> io::Result<()> {
    let file = File::create_new(path)?;
    assemble(file, base, recording, ids, date).inspect_err(|_| {
        // The first error is the one to tell.
        let _ = fs::remove_file(path);
    })
}

fn assemble(
    file: File,
    base: &BaseProfile,
    recording: Option<&Recording>,
    ids: &[ScorepIds],
    date: u64,
) -> io::Result<()> {
    let metrics = metrics::all(base, recording);
    let mut system = SystemTree::new(&base.outline);
    let mut paths = CallPaths::of(&base.outline, recording);
    let mut anchor = AnchorWriter::new(&base.outline);
    if let Some(recording) = recording {
        system.add(recording, ids)?;
        merge_trees::add(&mut paths, base, recording, &system.locations)?;
        anchor.add(recording, &metrics, &paths, &system)?;
    }

    let matrices = metrics.iter();
    let matrices = matrices.filter_map(|metric| Some((metric, Matrix::of(metric, &paths)?)));
    let matrices: Vec<_> = matrices.collect();
    let rows = matrices.iter().map(|(_, matrix)| matrix.row_count()).sum();
    let stage = Stage::begin("writing the profile", rows);

    let mut tar = TarWriter::new(BufWriter::new(file), date);
    let theirs = base
        .others
        .iter()
        .find(|member| member.name == remapping::FILE);
    let specification = match theirs {
        _ if recording.is_none() => None,
        Some(theirs) => remapping::extended(&String::from_utf8_lossy(&theirs.unpacked()?)),
        None => Some(remapping::own()),
    };
    if let Some(text) = &specification {
        tar.add(remapping::FILE, |out| out.write_all(text.as_bytes()))?;
    }
    for member in
        (base.others.iter()).filter(|it| it.name != remapping::FILE || specification.is_none())
    {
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
