//! What a rank writes ahead of the results, side by side with the others: its event files, and the
//! digests of its journals. The finalizer then reads none of its records.
//!
//! ```text
//! by-rank/<rank>     crc: u32, and a `RankResult` in the postcard format; empty until that is done
//! by-rank/traces/    the event files, in the folder that becomes the trace's
//! ```
//!
//! The results never depend on any of this. Whatever is missing or out of date is made anew from the
//! journals, so these files are no part of the stored format.

use std::convert::Infallible;
use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use zescore_analysis::parallel::par_map;
use zescore_analysis::read::{ReadError, Recording, ScannedJournal, Scanner};
use zescore_experiment::Experiment;
use zescore_otf2_writer::{EventFiles, FILES, WrittenAhead};

use super::staging::Staging;

/// The number at the end has to change with the layout of a `RankResult` and of all in it.
const FORMAT: &str = concat!(env!("CARGO_PKG_VERSION"), " 2");

#[derive(Serialize, Deserialize)]
struct RankResult<'a> {
    #[serde(borrow)]
    digests: Vec<&'a [u8]>,
    /// These are missing if the rank had to wait for Score-P's trace.
    events: Option<EventFiles>,
}

/// Writes the result of the rank that has these `journals`. `write_events` gets the index of its main
/// process, and the directory to write into.
pub fn write(
    experiment: &Experiment,
    journals: Vec<PathBuf>,
    write_events: impl FnOnce(&Recording, usize, &Path) -> Result<Option<EventFiles>>,
) -> Result<()> {
    let scans = Scanner::new(journals.len()).scan(journals)?;
    let digests: Vec<_> = scans.iter().filter_map(ScannedJournal::digest).collect();
    let recording = Recording::of_scans(scans)?;
    let main = recording.in_rank_order().next();
    let main = main.and_then(|index| Some((index, recording.rank_of(index)?)));
    let (index, rank) = main.context("the process is no rank")?;

    let folder = experiment.rank_results();
    // If these fail for a worse reason than another rank being faster, so does the next step.
    _ = fs::create_dir(&folder);
    _ = fs::create_dir(folder.join(FILES[0]));
    let path = folder.join(rank.to_string());
    let mut file = File::create_new(&path)?;
    let result = RankResult {
        digests: digests.iter().map(Vec::as_slice).collect(),
        events: write_events(&recording, index, &folder)?,
    };
    ensure!(
        path.metadata()?.ino() == file.metadata()?.ino(),
        "a finalizer has taken the files over meanwhile"
    );
    let bytes = postcard::to_stdvec(&result)?;
    file.write_all(&[&checksum(&bytes).to_le_bytes(), &*bytes].concat())?;
    log::info!("rank {rank} has been written ahead");
    Ok(())
}

/// Removes the result of a rank, unless it has the events and is up to date. Says whether it has.
pub fn keep_if_whole(experiment: &Experiment, rank: u32) -> bool {
    let path = experiment.rank_results().join(rank.to_string());
    let is_whole = read(&path, experiment, &Scanner::new(1)).is_some_and(|it| it.1.is_some());
    if !is_whole {
        _ = fs::remove_file(path);
    }
    is_whole
}

/// Moves the ranks' results out of their reach, and gives where they are now, if there were any.
pub fn take_over(experiment: &Experiment, staging: &Staging) -> Option<PathBuf> {
    let folder = staging.aside("by-rank");
    fs::rename(experiment.rank_results(), &folder)
        .is_ok()
        .then_some(folder)
}

/// Reads the recording, as far as possible from the ranks' results in `directory`.
pub fn open_recording(
    experiment: &Experiment,
    directory: Option<PathBuf>,
) -> Result<(Recording, Option<WrittenAhead>), ReadError> {
    let mut processes = Vec::new();
    let recording = Recording::open_with(experiment, |scanner| {
        let entries = directory.iter().flat_map(fs::read_dir).flatten().flatten();
        let paths: Vec<_> = entries.map(|entry| entry.path()).collect();
        let Ok(results) = par_map("reading the ranks' results", paths.into_iter(), |path| {
            let result = read(&path, experiment, scanner);
            _ = fs::remove_file(path);
            Ok::<_, Infallible>(result)
        });
        let mut all = Vec::new();
        for (scans, events) in results.into_iter().flatten() {
            all.extend(scans);
            processes.extend(events);
        }
        all
    })?;
    let ahead = directory.map(|directory| WrittenAhead {
        directory,
        processes,
    });
    Ok((recording, ahead))
}

/// Gives `None` for a result that is unfinished, or whose journals have changed.
fn read(
    path: &Path,
    experiment: &Experiment,
    scanner: &Scanner,
) -> Option<(Vec<ScannedJournal>, Option<EventFiles>)> {
    let stored = fs::read(path).ok()?;
    let (sum, bytes) = stored.split_first_chunk()?;
    let bytes = Some(bytes).filter(|it| checksum(it) == u32::from_le_bytes(*sum))?;
    let RankResult { digests, events } = postcard::from_bytes(bytes).ok()?;
    let restore = |digest| scanner.restore(experiment.journal_folder(), digest);
    Some((
        digests.into_iter().map(restore).collect::<Option<_>>()?,
        events,
    ))
}

/// The format counts too, so that the result of another version is taken for a damaged one.
fn checksum(bytes: &[u8]) -> u32 {
    let mut sum = crc32fast::Hasher::new_with_initial(crc32fast::hash(FORMAT.as_bytes()));
    sum.update(bytes);
    sum.finalize()
}
