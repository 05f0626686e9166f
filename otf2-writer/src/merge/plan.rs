//! Decides where each process and location of ours goes in Score-P's archive.

use std::collections::BTreeMap;

use hashbrown::HashSet;
use otf2_sys::*;
use zescore_analysis::read::{Process, Recording};
use zescore_analysis::scorep::ScorepProcess;
use zescore_journal::clock::Timestamp;
use zescore_journal::definitions::LocationId;

use super::archive::ScorepArchive;
use super::thread::{self, SharedThread};
use crate::COMPLETE;
use crate::event_files::EventFiles;
use crate::library::{ClockOffset, DefinitionChanges, Error, Result};
use crate::placement::{PlacedLocation, Placement, location_ref};

pub struct MergePlan {
    /// The node that the archive has for each host.
    pub hosts: Vec<Option<OTF2_SystemTreeNodeRef>>,
    /// Where each process goes.
    pub placements: Vec<Placement>,
    /// What each process has to do with Score-P's locations.
    pub ranks: Vec<SharedRank>,
}

/// The rank of Score-P's that a process belongs to, or whose clock it borrows.
pub struct SharedRank {
    /// The location whose clock offsets the process gets.
    pub master: OTF2_LocationRef,
    /// The threads that the process shares with Score-P.
    pub threads: Vec<SharedThread>,
    /// The rank's other locations, which are copied together with the process's.
    pub copied: Vec<OTF2_LocationRef>,
}

impl MergePlan {
    pub fn new(
        scorep: &ScorepArchive,
        recording: &Recording,
        all: &[Option<ScorepProcess>],
    ) -> Result<Self> {
        if (scorep.anchor.properties.iter()).any(|(name, _)| **name == *COMPLETE) {
            return Err(unrelated("it holds events of zescore's already"));
        }
        let mut plan = Self {
            hosts: vec![None; recording.hosts.len()],
            placements: Vec::new(),
            ranks: Vec::new(),
        };
        let mut new_rank = scorep.ranks.keys().next_back().copied().unwrap_or(0);
        let (clock_sources, mut claimed) = (clock_sources(recording, all), HashSet::new());
        for (process, own) in recording.processes.iter().zip(all) {
            let source = own
                .as_ref()
                .map(|it| (process, it))
                .or(clock_sources[process.host]);
            let (source, companion) =
                source.ok_or_else(|| unrelated("no measured process wrote it"))?;
            let rank = companion.rank;
            let master = location_ref(rank, 0);
            let group = scorep.index.locations.get(&master).map(|l| l.group);
            let group = group.ok_or_else(|| unrelated(format!("it has no rank {rank}")))?;

            let (mut threads, mut copied, mut time) =
                (Vec::new(), Vec::new(), companion.time.clone());
            let placement = if own.is_some() {
                if !claimed.insert(rank) {
                    return Err(unrelated(format!("two processes claim rank {rank}")));
                }
                plan.hosts[process.host] = scorep.index.group_nodes.get(&group).copied();
                threads = share_threads(scorep, recording, process, companion)?;
                copied.clone_from(&scorep.ranks[&rank]);
                let first = ((copied[copied.len() - 1] >> 32) as u32).saturating_add(1);
                copied.retain(|id| threads.binary_search_by_key(id, |it| it.id).is_err());
                place_in_rank(process, group, rank, first, &threads)
            } else {
                let own_reading = |reading| process.reading(source.time(Timestamp(reading))).0;
                time = time.and_then(|it| it.rebased(own_reading));
                new_rank = new_rank.saturating_add(1);
                Placement::alone(new_rank, process)
            };
            let unknown = || format!("the timer of rank {rank} is none that zescore knows");
            plan.placements.push(Placement {
                time: time.ok_or_else(|| Error::Unsupported(unknown()))?,
                first_id: scorep.first_free_id(),
                merged_with: Some(scorep.anchor.id),
                ..placement
            });
            plan.ranks.push(SharedRank {
                master,
                threads,
                copied,
            });
        }
        Ok(plan)
    }

    /// Notes the events that have been `written`, and makes the trace long enough for them.
    pub fn note_changes(
        &self,
        recording: &Recording,
        written: &[EventFiles],
        changes: &mut DefinitionChanges,
    ) {
        for (index, EventFiles { locations, .. }) in written.iter().enumerate() {
            changes
                .events
                .extend(locations.iter().map(|it| (it.id, it.events)));
            let (readings, clock) = (
                recording.processes[index].readings,
                &self.placements[index].time,
            );
            let [start, end] = readings.map(|it| corrected(clock.at(it.0), &locations[0].offsets));
            // A reader may round the other way.
            changes.ticks.start = changes.ticks.start.min(start.saturating_sub(1));
            changes.ticks.end = changes.ticks.end.max(end.saturating_add(1));
        }
    }
}

/// Finds the locations of ours that go onto Score-P's, in the order of those.
fn share_threads(
    scorep: &ScorepArchive,
    recording: &Recording,
    process: &Process,
    companion: &ScorepProcess,
) -> Result<Vec<SharedThread>> {
    let mut candidates = BTreeMap::<u32, Vec<_>>::new();
    for (number, location) in companion.threads.iter().zip(process.location_ids()) {
        if let Some(number) = *number {
            candidates.entry(number).or_default().push(location);
        }
    }
    let thread = |(number, locations)| {
        let (rank, id) = (companion.rank, location_ref(companion.rank, number));
        if !scorep.index.locations.contains_key(&id) {
            return Err(unrelated(format!("its rank {rank} has no thread {number}")));
        }
        Ok(SharedThread {
            id,
            locations: one_after_another(recording, process, locations)?,
            begin: companion.begin.filter(|_| number == 0),
        })
    };
    candidates.into_iter().map(thread).collect()
}

/// Puts threads into the order of their times. One that overlaps another is left out, and stays a
/// location of its own.
fn one_after_another(
    recording: &Recording,
    process: &Process,
    threads: Vec<LocationId>,
) -> Result<Vec<LocationId>> {
    if threads.len() == 1 {
        return Ok(threads);
    }
    let timed = |it| Ok((thread::span(recording, process, it)?, it));
    let mut threads = threads.into_iter().map(timed).collect::<Result<Vec<_>>>()?;
    threads.sort();
    let mut busy_until = None;
    threads.retain(|&(span, _)| match span {
        Some((first, _)) if Some(first) < busy_until => false,
        span => {
            busy_until = span.map(|(_, last)| last);
            true
        }
    });
    Ok(threads.into_iter().map(|it| it.1).collect())
}

fn unrelated(cause: impl Into<String>) -> Error {
    Error::Unrelated(cause.into())
}

/// Gives, for each host, the Score-P whose clock serves a process that has none. That is one on the
/// same host, if there is any.
fn clock_sources<'a>(
    recording: &'a Recording,
    companions: &'a [Option<ScorepProcess>],
) -> Vec<Option<(&'a Process, &'a ScorepProcess)>> {
    let all = recording.processes.iter().zip(companions);
    let sources = all.filter_map(|(process, companion)| Some((process, companion.as_ref()?)));
    let mut by_host = vec![sources.clone().next(); recording.hosts.len()];
    for source in sources.rev() {
        by_host[source.0.host] = Some(source);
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
