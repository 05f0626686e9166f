//! Where the run's time went, and for whom ranks wait. The call trees are enough for that.

use std::collections::{BTreeMap, BTreeSet};

use zescore_journal::call_tree::CallTree;
use zescore_journal::clock::Timestamp;
use zescore_journal::definitions::Region;

use super::model::ProcessRow;
use super::rows::{HostTime, MpiWait, PlacementRow, TimeSpent};
use crate::read::{Process, Recording};

/// Gives the times of the thread of a process that has most of them. One that calls MPI comes first.
pub fn of_process(recording: &Recording, process: &Process) -> HostTime {
    let threads = process
        .profile
        .trees
        .iter()
        .map(|tree| of_thread(recording, tree));
    let calls_mpi = |it: &HostTime| it.mpi_seconds > 0.0;
    threads
        .max_by(|a, b| (calls_mpi(a).cmp(&calls_mpi(b))).then(a.sum().total_cmp(&b.sum())))
        .unwrap_or_default()
}

fn of_thread(recording: &Recording, tree: &CallTree) -> HostTime {
    let (mut time, mut is_counted) = (HostTime::default(), Vec::<bool>::new());
    for node in tree.nodes() {
        let sum = match recording.region(node.key.region) {
            region if region.role.is_mpi() => Some(&mut time.mpi_seconds),
            region if !region.role.is_call() => None,
            region if region.is_in(Region::WAITS) => Some(&mut time.wait_seconds),
            region if region.is_in(Region::JIT) => Some(&mut time.jit_seconds),
            _ => None,
        };
        let is_inside = node.parent.is_some_and(|it| is_counted[it as usize]);
        is_counted.push(is_inside || sum.is_some());
        if let Some(sum) = sum.filter(|_| !is_inside) {
            *sum += recording.clock.seconds(node.values.time);
        }
    }
    time
}

pub fn of_run(
    recording: &Recording,
    processes: &[ProcessRow],
    placements: &[PlacementRow],
) -> TimeSpent {
    let sum = |of: fn(&ProcessRow) -> f64| processes.iter().map(of).sum::<f64>();
    let clock = recording.clock;
    let paused = sum(|it| it.paused_seconds) / sum(|it| it.seconds).max(f64::MIN_POSITIVE);
    let seconds = clock.seconds(clock.end.since(clock.start)) * (1.0 - paused);
    let (at_once, _) = overlap(recording.processes.iter());
    let mean = |of| sum(of) / at_once.max(1) as f64;
    let host_time = HostTime {
        mpi_seconds: mean(|it| it.host_time.mpi_seconds),
        wait_seconds: mean(|it| it.host_time.wait_seconds),
        jit_seconds: mean(|it| it.host_time.jit_seconds),
    };
    // A call or an operation that began before a pause is recorded to its end.
    let queues = recording.processes.iter().flat_map(|it| &it.totals);
    let overhang = queues.map(|it| clock.seconds(it.busy));
    let overhang = overhang.chain([host_time.sum()]).filter(|_| paused > 0.0);
    let seconds = overhang.fold(seconds, f64::max);
    let used = placements.iter().filter(|it| it.operations > 0);
    let devices = BTreeSet::from_iter(used.map(|it| (&it.device.host, &it.device.uuid))).len();
    TimeSpent {
        seconds,
        processes: at_once,
        host_time,
        other_seconds: (seconds - host_time.sum()).max(0.0),
        devices,
        kernel_seconds: sum(|it| it.kernel_seconds) / devices.max(1) as f64,
        copy_seconds: sum(|it| it.copy_seconds) / devices.max(1) as f64,
    }
}

/// Gives the most of some processes that ran at once, and the ticks during which several did.
pub fn overlap<'a>(processes: impl Iterator<Item = &'a Process>) -> (usize, u64) {
    let edges =
        processes.flat_map(|it| [(it.aligned(it.start), true), (it.aligned(it.end), false)]);
    let mut edges: Vec<_> = edges.collect();
    edges.sort_by_key(|&(time, is_start)| (time, !is_start));
    let (mut running, mut most, mut ticks, mut last) = (0_usize, 0, 0_u64, Timestamp(0));
    for (time, is_start) in edges {
        ticks = ticks.saturating_add(u64::from(running > 1) * time.since(last));
        running = if is_start {
            running + 1
        } else {
            running.saturating_sub(1)
        };
        (most, last) = (most.max(running), time);
    }
    (most, ticks)
}

/// A rank's seconds in each call of MPI.
type MpiTimes<'a> = BTreeMap<&'a str, f64>;

pub fn mpi_wait(recording: &Recording) -> Option<MpiWait> {
    let mut ranks = BTreeMap::<u32, MpiTimes>::new();
    for (job, process) in recording
        .processes
        .iter()
        .filter_map(|it| Some((it.job.as_ref()?, it)))
    {
        for node in process.profile.trees.iter().flat_map(CallTree::nodes) {
            let region = recording.region(node.key.region);
            // A rank that the launcher has started late has not done more work.
            if region.role.is_mpi() && !region.name.starts_with("MPI_Init") {
                let times = ranks.entry(job.rank).or_default();
                *times.entry(&region.name).or_default() +=
                    recording.clock.seconds(node.values.time);
            }
        }
    }
    awaited(&ranks)
}

/// The awaited ranks are those that spend by far the least time in MPI. Noise makes some rank the
/// least in any run, so they have to spend less than half as long as the others in one call.
fn awaited(ranks: &BTreeMap<u32, MpiTimes>) -> Option<MpiWait> {
    let total = |times: &MpiTimes| times.values().sum::<f64>();
    let least = ranks.values().map(total).reduce(f64::min)?;
    let most = ranks.values().map(total).reduce(f64::max)?;
    let is_awaited = |(_, times): &(&u32, &MpiTimes)| total(times) < least + (most - least) / 4.0;
    let (awaited, others): (Vec<_>, Vec<_>) = ranks.iter().partition(is_awaited);
    let mean = |group: &[(&u32, &MpiTimes)], call: &str| {
        group
            .iter()
            .filter_map(|(_, times)| times.get(call))
            .sum::<f64>()
            / group.len() as f64
    };
    let calls: BTreeSet<_> = others.iter().flat_map(|(_, times)| times.keys()).collect();
    let wait_in = |call: &&str| {
        let seconds = mean(&others, call);
        // A rank that the others wait for in one call may wait with them in another.
        let late = awaited
            .iter()
            .copied()
            .filter(|&it| mean(&[it], call) < seconds / 2.0);
        let late: Vec<_> = late.collect();
        (!late.is_empty()).then(|| MpiWait {
            ranks: late.iter().map(|&(&rank, _)| rank).collect(),
            call: call.to_string(),
            seconds,
            own_seconds: mean(&late, call),
        })
    };
    let excess = |it: &MpiWait| it.seconds - it.own_seconds;
    calls
        .into_iter()
        .filter_map(wait_in)
        .max_by(|a, b| excess(a).total_cmp(&excess(b)))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn found(reductions: &[f64]) -> Option<(Vec<u32>, String)> {
        let times = |&seconds| MpiTimes::from([("MPI_Allreduce", seconds), ("MPI_Wait", 2.0)]);
        let ranks = (0..).zip(reductions.iter().map(times)).collect();
        awaited(&ranks).map(|it| (it.ranks, it.call))
    }

    #[test]
    fn only_ranks_that_stand_apart_are_awaited() {
        let call = || "MPI_Allreduce".to_owned();
        assert_eq!(found(&[1.0, 0.1, 1.1, 0.9]), Some((vec![1], call())));
        assert_eq!(found(&[0.1, 1.0, 0.2, 0.9]), Some((vec![0, 2], call())));
        assert_eq!(
            [
                found(&[1.0, 0.8, 1.1, 0.9]),
                found(&[1.0, 1.0]),
                found(&[1.0])
            ],
            [None, None, None]
        );
    }

    #[test]
    fn a_rank_that_waits_in_a_call_is_not_awaited_there() {
        let times = [[0.4, 0.0], [0.4, 0.3], [0.0, 0.3], [0.4, 0.3]];
        let times = times.map(|[a, b]| MpiTimes::from([("MPI_Allreduce", a), ("MPI_Finalize", b)]));
        let wait = awaited(&(0..).zip(times).collect()).unwrap();
        assert_eq!(
            (wait.ranks, &*wait.call, wait.own_seconds),
            (vec![2], "MPI_Allreduce", 0.0)
        );
    }
}
