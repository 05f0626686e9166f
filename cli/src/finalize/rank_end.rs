//! The part of finalizing that a rank does when its program has ended well.

use std::ffi::OsString;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use nix::sys::statvfs::statvfs;
use zescore_analysis::read::traced_rank;
use zescore_analysis::scorep::ScorepProcess;
use zescore_experiment::Experiment;
use zescore_experiment::job::Job;

use super::rank_result;

/// Writes the result of the rank whose `journals` have these names. A failure only leaves more work
/// to the finalizer, so the user is not told.
pub fn finalize_rank(experiment: &Experiment, journals: &[OsString]) {
    let paths = journals
        .iter()
        .map(|name| experiment.journal_folder().join(name));
    let traced: Vec<_> = paths.filter(|it| traced_rank(it).is_some()).collect();
    if !traced.is_empty()
        && let Err(cause) = write(experiment, traced)
    {
        log::info!("the rank's events are left to the finalizer: {cause:#}");
    }
}

fn write(experiment: &Experiment, journals: Vec<PathBuf>) -> Result<()> {
    ensure!(
        has_room(experiment, &journals)?,
        "ranks that still run may need the disk's free space"
    );
    rank_result::write(experiment, journals, |recording, index, directory| {
        // Score-P's trace is whole only when all ranks have ended.
        let scorep = ScorepProcess::of(&recording.processes[index]);
        let write = || zescore_otf2_writer::write_ahead(recording, index, directory);
        Ok(scorep.is_none().then(write).transpose()?)
    })
}

/// Whether at least half of the free space would be left if all ranks had as many events as this.
fn has_room(experiment: &Experiment, journals: &[PathBuf]) -> Result<bool> {
    /// A trace is at most this many times as large as its journal.
    const GROWTH: u64 = 4;
    /// The files of a small rank take whole blocks.
    const LEAST_BYTES: u64 = 64 << 10;
    let ranks = Job::from_env().map_or(1, |job| job.size.unwrap_or(job.rank.saturating_add(1)));
    let bytes: u64 = journals
        .iter()
        .flat_map(|it| it.metadata())
        .map(|it| it.len())
        .sum();
    let needed = (GROWTH * bytes + LEAST_BYTES).saturating_mul(ranks.into());
    let disk = statvfs(experiment.journal_folder())?;
    Ok(disk.blocks_available().saturating_mul(disk.fragment_size()) / 2 >= needed)
}
