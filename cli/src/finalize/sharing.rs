//! Shares the work on the ranks' events among the tasks of `srun zescore finalize`.
//!
//! The task that gets the lock offers the ranks to all. Each task writes the [results](rank_result)
//! of those that it takes, as the ranks would have done at a normal end.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::ffi::OsString;
use std::sync::OnceLock;

use anyhow::Result;
use zescore_analysis::parallel::{on_all_threads, par_map};
use zescore_analysis::read::traced_rank;
use zescore_analysis::scorep::ScorepProcess;
use zescore_experiment::{Experiment, WorkQueue};
use zescore_otf2_writer::ScorepArchive;

use super::rank_result;
use crate::scorep::{ScorepExperiment, in_subprocess};

/// A rank, and the names of its journals.
type Rank = (u32, Vec<OsString>);

/// Offers all traced ranks, works on them too, and waits for the other tasks.
pub fn share(experiment: &Experiment, queue: &WorkQueue) -> Result<()> {
    let Ok(journals) = par_map(
        "finding the ranks",
        experiment.journals()?.into_iter(),
        |path| Ok::<_, Infallible>(traced_rank(&path).zip(path.file_name().map(OsString::from))),
    );
    let mut ranks = BTreeMap::<_, Vec<_>>::new();
    for (rank, name) in journals.into_iter().flatten() {
        ranks.entry(rank).or_default().push(name);
    }
    let ranks: Vec<Rank> = ranks.into_iter().collect();
    let shares = ranks.chunks(ranks.len().div_ceil(WorkQueue::MOST_SHARES).max(1));
    queue.offer(shares.flat_map(postcard::to_stdvec))?;
    help(experiment, queue);
    Ok(queue.wait_for_helpers()?)
}

/// Works on shares until none is left. A failure only leaves more work to the finalizer, which meets
/// the same cause and tells the user.
pub fn help(experiment: &Experiment, queue: &WorkQueue) {
    let take_all = || {
        let scorep = OnceLock::new();
        on_all_threads(|| {
            let shares = std::iter::from_fn(|| queue.take());
            for rank in shares
                .flat_map(|it| postcard::from_bytes::<Vec<Rank>>(&it))
                .flatten()
            {
                note_failure(write_rank(experiment, rank, &scorep));
            }
        });
        Ok(())
    };
    let worked = queue.work_on(|| note_failure(in_subprocess(take_all)));
    note_failure(worked.map_err(Into::into));
}

fn write_rank(
    experiment: &Experiment,
    (rank, names): Rank,
    scorep: &OnceLock<Option<ScorepArchive>>,
) -> Result<()> {
    if rank_result::keep_if_whole(experiment, rank) {
        return Ok(());
    }
    let journals = names.iter().map(|it| experiment.journal_folder().join(it));
    rank_result::write(
        experiment,
        journals.collect(),
        |recording, index, directory| {
            let companions: Vec<_> = recording.processes.iter().map(ScorepProcess::of).collect();
            let own = companions[index].as_ref();
            let archive = own.and_then(|it| {
                scorep
                    .get_or_init(|| ScorepExperiment::trace_of(it))
                    .as_ref()
            });
            Ok(Some(match archive {
                Some(archive) => archive.write_ahead((recording, &companions), index, directory)?,
                None => zescore_otf2_writer::write_ahead(recording, index, directory)?,
            }))
        },
    )
}

pub fn note_failure(outcome: Result<()>) {
    if let Err(cause) = outcome {
        log::info!("work is left to the finalizer: {cause:#}");
    }
}
