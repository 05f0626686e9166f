//! Decides where each process and location of ours goes in Score-P's archive.

use std::collections::BTreeMap;

use hashbrown::HashMap;
use otf2_sys::*;
use zescore_analysis::read::{Process, Recording};
use zescore_analysis::scorep::ScorepProcess;
use zescore_journal::definitions::LocationId;

use super::ScorepArchive;
use super::thread::{InsertedEvents, SharedThread};
use crate::library::{ClockOffset, DefinitionChanges, Error, Result};
use crate::placement::{PlacedLocation, Placement, location_ref};

pub struct MergePlan {
    pub changes: DefinitionChanges,
    /// The node that the archive has for each host.
    pub hosts: Vec<Option<OTF2_SystemTreeNodeRef>>,
    /// Where each process goes.
    pub placements: Vec<Placement>,
    /// The threads that each process shares with Score-P.
    pub threads: Vec<Vec<SharedThread>>,
}

impl MergePlan {
    pub fn unchanged(scorep: &ScorepArchive) -> Self {
        Self {
            changes: DefinitionChanges {
                ticks: scorep.index.ticks.clone(),
                added_events: HashMap::new(),
            },
            hosts: Vec::new(),
            placements: Vec::new(),
            threads: Vec::new(),
        }
    }

    pub fn new(
        scorep: &ScorepArchive,
        recording: &Recording,
        all: &[Option<ScorepProcess>],
    ) -> Result<Self> {
        let mut plan = Self::unchanged(scorep);
        plan.hosts = vec![None; recording.hosts.len()];
        // This has, for each rank, the first location number that is not in use.
        let mut free = BTreeMap::new();
        for id in scorep.index.locations.keys() {
            free.insert(*id as u32, ((id >> 32) as u32).saturating_add(1));
        }
        let mut new_rank = free.keys().last().copied().unwrap_or(0);

        let clock_sources = clock_sources(recording, all);
        for (process, own) in recording.processes.iter().zip(all) {
            let companion = own.as_ref().or(clock_sources[process.host]);
            let companion = companion.ok_or_else(|| unrelated("no measured process wrote it"))?;
            let rank = companion.rank;
            let master = location_ref(rank, 0);
            let group = scorep.index.locations.get(&master).map(|l| l.group);
            let group = group.ok_or_else(|| unrelated(format!("it has no rank {rank}")))?;

            let (mut placement, threads) = if own.is_some() {
                let first = free.remove(&rank);
                let first =
                    first.ok_or_else(|| unrelated(format!("two processes claim rank {rank}")))?;
                plan.hosts[process.host] = scorep.index.group_nodes.get(&group).copied();
                let threads = plan.share_threads(scorep, recording, process, companion)?;
                (
                    place_in_rank(process, group, rank, first, &threads),
                    threads,
                )
            } else {
                new_rank = new_rank.saturating_add(1);
                (Placement::alone(new_rank, process), Vec::new())
            };
            placement.time = companion.time.clone().ok_or_else(|| {
                Error::Unsupported(format!(
                    "the timer of rank {rank} is none that zescore knows"
                ))
            })?;
            placement.offsets = scorep.offsets[&master].clone();
            plan.cover(process, &placement);
            plan.placements.push(placement);
            plan.threads.push(threads);
        }
        Ok(plan)
    }

    /// Finds the locations of ours that go onto Score-P's, and counts what they add.
    fn share_threads(
        &mut self,
        scorep: &ScorepArchive,
        recording: &Recording,
        process: &Process,
        companion: &ScorepProcess,
    ) -> Result<Vec<SharedThread>> {
        let mut candidates = BTreeMap::<u32, Vec<_>>::new();
        for (number, location) in companion.threads.iter().zip((0..).map(LocationId)) {
            if let Some(number) = *number {
                let added = InsertedEvents::of(recording, process, location)?;
                candidates
                    .entry(number)
                    .or_default()
                    .push((added, location));
            }
        }

        let mut threads = Vec::new();
        for (number, mut locations) in candidates {
            let (rank, id) = (companion.rank, location_ref(companion.rank, number));
            if !scorep.index.locations.contains_key(&id) {
                return Err(unrelated(format!("its rank {rank} has no thread {number}")));
            }
            // A thread of ours whose time overlaps another's stays a location of its own.
            locations.sort_by_key(|(added, _)| added.span);
            let mut busy_until = None;
            locations.retain(|(added, _)| match added.span {
                Some((first, _)) if Some(first) < busy_until => false,
                span => {
                    busy_until = span.map(|(_, last)| last);
                    true
                }
            });
            let metrics = scorep.index.strict_metrics.len() as u64;
            let added = locations
                .iter()
                .map(|(it, _)| it.events + metrics * it.enters_and_leaves)
                .sum();
            self.changes.added_events.insert(id, added);
            threads.push(SharedThread {
                id,
                locations: locations.iter().map(|&(_, location)| location).collect(),
                begin: companion.begin.filter(|_| number == 0),
            });
        }
        Ok(threads)
    }

    /// Makes the trace long enough for `process`.
    fn cover(&mut self, process: &Process, placement: &Placement) {
        let [start, end] = [process.start, process.end]
            .map(|time| corrected(placement.time.at(time.0), &placement.offsets));
        // A reader may round the other way.
        let ticks = &mut self.changes.ticks;
        ticks.start = ticks.start.min(start.saturating_sub(1));
        ticks.end = ticks.end.max(end.saturating_add(1));
    }
}

fn unrelated(cause: impl Into<String>) -> Error {
    Error::Unrelated(cause.into())
}

/// Gives, for each host, the Score-P whose clock serves a process that has none. That is one on the
/// same host, if there is any.
fn clock_sources<'a>(
    recording: &Recording,
    companions: &'a [Option<ScorepProcess>],
) -> Vec<Option<&'a ScorepProcess>> {
    let mut by_host = vec![companions.iter().flatten().next(); recording.hosts.len()];
    for (process, companion) in recording.processes.iter().zip(companions).rev() {
        by_host[process.host] = companion.as_ref().or(by_host[process.host]);
    }
    by_host
}

/// Places a process in its rank's `group`. New locations are numbered from `first`.
fn place_in_rank(
    process: &Process,
    group: OTF2_LocationGroupRef,
    rank: u32,
    first: u32,
    threads: &[SharedThread],
) -> Placement {
    let mut shared = vec![None; process.locations.len()];
    for thread in threads {
        for location in &thread.locations {
            shared[location.index()] = Some(thread.id);
        }
    }
    let mut number = first - 1;
    let place = |id: Option<OTF2_LocationRef>| PlacedLocation {
        shared: id.is_some(),
        id: id.unwrap_or_else(|| {
            number = number.saturating_add(1);
            location_ref(rank, number)
        }),
    };
    Placement {
        group: Some(group),
        locations: shared.into_iter().map(place).collect(),
        ..Placement::default()
    }
}

/// Gives `time` as a reader shows it: moved by the offsets, between which it interpolates.
fn corrected(time: u64, offsets: &[ClockOffset]) -> u64 {
    let mut lines = offsets.windows(2);
    let last = lines.clone().next_back();
    let Some([from, to]) = lines.find(|line| time <= line[1].time).or(last) else {
        return time;
    };
    let slope = to.offset.wrapping_sub(from.offset) as f64 / to.time.wrapping_sub(from.time) as f64;
    let drift = slope * time.wrapping_sub(from.time).cast_signed() as f64;
    time.saturating_add_signed(from.offset.saturating_add(drift.round() as i64))
}
