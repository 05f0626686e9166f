//! The ranks of parallel jobs: their order, and those that are missing.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use hashbrown::HashMap;
use zescore_experiment::Experiment;
use zescore_experiment::job::Job;
use zescore_journal::definitions::Annotation;

use super::process::Process;
use super::scan::JournalScan;
use crate::words::listed;

/// Sorts processes by their start, except that a job's stand together, by rank, where its first
/// does.
pub(super) fn sort(scans: &mut [(PathBuf, JournalScan)]) {
    let job_of = |scan: &JournalScan| scan.annotation(Annotation::JOB).and_then(Job::parse);
    let mut starts = HashMap::new();
    for (_, scan) in &*scans {
        if let Some(job) = job_of(scan) {
            let start = starts.entry(job.key).or_insert(u64::MAX);
            *start = scan.identity.start_date.min(*start);
        }
    }
    scans.sort_by_cached_key(|(_, scan)| {
        let (start, pid) = (scan.identity.start_date, scan.identity.pid);
        let order = job_of(scan).map_or((start, 0), |job| (starts[&job.key], job.rank));
        (order, start, pid)
    });
}

/// Describes the journals that should be there and are not.
pub(super) fn missing_journals(experiment: &Experiment, processes: &[Process]) -> Vec<String> {
    let on_nodes = experiment.ungathered();
    if let Some(first) = on_nodes.first() {
        return vec![format!(
            "journals that are still on their nodes: {}, such as {:?} on {}; \
             run `zescore finalize --gather` there once their processes have ended",
            on_nodes.len(),
            first.journal,
            first.host
        )];
    }
    let mut ranks = experiment.unfinished_ranks();
    for job in processes.iter().filter_map(|process| process.job.as_ref()) {
        ranks.remove(&job.rank);
    }
    let sentence = |(ranks, count)| {
        format!(
            "ranks that were killed or still run, and have no journal: {}",
            listed(ranks, count)
        )
    };
    let any = (!ranks.is_empty()).then(|| (ranks.iter().copied(), ranks.len()));
    any.map(sentence).into_iter().collect()
}

/// Tells whether a rank has left no sign at all. One without a journal is accounted for if it has
/// joined, since it then had nothing to measure.
pub(super) fn have_not_all_joined(experiment: &Experiment, processes: &[Process]) -> bool {
    let jobs = incomplete_jobs(processes);
    let joined = jobs
        .first_key_value()
        .map(|_| experiment.joined_ranks())
        .unwrap_or_default();
    jobs.iter().any(|(&(_, size), present)| {
        (0..size).any(|rank| !present.contains(&rank) && !joined.contains(&rank))
    })
}

/// Describes spawned workers that were not measured. They are a job of their own, and only a run
/// around the launcher has more than one job.
pub(super) fn missing_workers(processes: &[Process]) -> Option<String> {
    let has_spawned = |process: &Process| process.annotation(None, Annotation::SPAWN).is_some();
    let jobs = processes
        .iter()
        .filter_map(|it| Some(&it.job.as_ref()?.key));
    (processes.iter().any(has_spawned) && jobs.collect::<BTreeSet<_>>().len() <= 1).then(|| {
        "the workers that the program started with MPI_Comm_spawn were not measured; \
         to include them, run `zescore run -- mpirun ...`"
            .to_owned()
    })
}

/// Gives the ranks that have a journal, by the key and the size of each job in which some have
/// none.
fn incomplete_jobs(processes: &[Process]) -> BTreeMap<(&String, u32), BTreeSet<u32>> {
    let mut jobs = BTreeMap::<_, BTreeSet<u32>>::new();
    for job in processes.iter().filter_map(|process| process.job.as_ref()) {
        if let Some(size) = job.size.filter(|&size| job.rank < size) {
            jobs.entry((&job.key, size)).or_default().insert(job.rank);
        }
    }
    jobs.retain(|&(_, size), present| present.len() < size as usize);
    jobs
}

pub(super) fn absent(processes: &[Process]) -> Vec<String> {
    let jobs = incomplete_jobs(processes);
    let sentences = jobs.iter().map(|(&(_, size), present)| {
        let others = (0..size).filter(|rank| !present.contains(rank));
        format!(
            "the results have {} of {size} ranks; not started, not measured or without a GPU call: {}",
            present.len(),
            listed(others, size as usize - present.len())
        )
    });
    sentences.collect()
}
