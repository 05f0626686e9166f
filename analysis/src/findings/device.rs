//! Examines each device's share of the trace.

use std::collections::{BTreeMap, BTreeSet};
use std::io;

use zescore_journal::definitions::{DeviceId, LocationId, LocationKind, RegionId};
use zescore_journal::event::{Direction, Event};

use super::launches::LaunchBoundStretches;
use super::model::{DeviceRow, Findings, IdleCall, LaunchBoundRow, LoneCopies};
use super::pauses::Pauses;
use super::sweep::{GapSweep, IntervalTotals};
use super::thread::ThreadCursor;
use crate::parallel::par_map;
use crate::read::{Recording, enters_and_leaves_of};
use crate::trace::{MergedOperations, Nanos, ProcessClock, in_seconds};

/// The index of a process, and one of its locations.
type ProcessLocation = (usize, LocationId);

/// What one pass over a device's operations has found.
#[derive(Default)]
struct DeviceAnalysis {
    sweep: GapSweep,
    pauses: Pauses,
    /// The gaps between operations, as far as recording was on.
    gaps: IntervalTotals,
    stretches: LaunchBoundStretches,
    /// The host's time in each region during the gaps, before the first operation, and after the last.
    idle_in: BTreeMap<Option<RegionId>, [Nanos; 3]>,
    /// The time before the first operation and after the last, as far as the device was idle.
    unused: [Nanos; 2],
    unknown: Nanos,
    /// Work has been filtered, as all work in a pause is.
    has_unseen_work: bool,
}

impl DeviceAnalysis {
    /// Gives the parts of a gap between recorded operations in which the device was idle. Work that
    /// was submitted in a pause may still run after it, so those parts count as unknown.
    fn idle_parts(&mut self, gap: (Nanos, Nanos)) -> Vec<(Nanos, Nanos)> {
        let is_known = |part: &(Nanos, Nanos)| !self.has_unseen_work || part.0 == gap.0;
        let (idle, unknown): (Vec<_>, Vec<_>) = self.pauses.recorded_parts(gap).partition(is_known);
        self.unknown += unknown.iter().map(|it| it.1 - it.0).sum::<Nanos>();
        idle
    }
}

pub fn examine_all(recording: &Recording) -> io::Result<Findings> {
    let devices = lanes_by_device(recording);
    let examine = |lanes: &Vec<ProcessLocation>| examine(recording, lanes);
    let examined = par_map("examining devices", devices.values(), examine)?;

    let name_of = |region| recording.region(region).name.as_str();
    let mut findings = Findings {
        examined_processes: recording.processes.len(),
        ..Findings::default()
    };
    let mut idle_in = BTreeMap::<Option<&str>, IdleCall>::new();
    let mut copies = BTreeMap::<Direction, IntervalTotals>::new();
    for ((&device, lanes), examined) in devices.iter().zip(examined) {
        let Some(mut row) = describe(recording, device, lanes, &examined) else {
            continue;
        };
        let mut own = BTreeMap::new();
        for (region, [in_gaps, before, after]) in examined.idle_in {
            for calls in [&mut idle_in, &mut own] {
                let call = calls.entry(region.map(name_of)).or_default();
                call.seconds += in_seconds(in_gaps);
                call.before_seconds += in_seconds(before);
                call.after_seconds += in_seconds(after);
            }
        }
        row.idle_calls = idle_calls(own);
        for (direction, total) in examined.sweep.lone_copies {
            copies.entry(direction).or_default().add(total);
            row.lone_copies.push(lone_copies((direction, total)));
        }
        let stretches = examined
            .stretches
            .longest
            .iter()
            .map(|stretch| LaunchBoundRow {
                device: row.name.clone(),
                at_seconds: in_seconds(stretch.start),
                seconds: in_seconds(stretch.length()),
                idle_seconds: in_seconds(stretch.idle),
                launches: stretch.launches(),
                name: stretch
                    .commonest()
                    .map_or("", |it| name_of(it.0))
                    .to_owned(),
                named_launches: stretch.commonest().map_or(0, |it| it.1),
            });
        findings.launch_bound.extend(stretches);
        findings.devices.push(row);
    }

    findings.idle_calls = idle_calls(idle_in);
    findings.lone_copies = copies.into_iter().map(lone_copies).collect();
    findings
        .launch_bound
        .sort_by(|a, b| b.seconds.total_cmp(&a.seconds));
    Ok(findings)
}

/// Gives the lanes of each device, by the index of its host and its id there.
fn lanes_by_device(recording: &Recording) -> BTreeMap<(usize, DeviceId), Vec<ProcessLocation>> {
    let mut devices = BTreeMap::<_, Vec<_>>::new();
    for (index, process) in recording.processes.iter().enumerate() {
        for (location, id) in process.locations.iter().zip((0..).map(LocationId)) {
            if let LocationKind::Lane(queue) = location.kind {
                let context = &process.contexts[process.queues[queue.index()].context.index()];
                let lanes = devices.entry((process.host, context.device)).or_default();
                lanes.push((index, id));
            }
        }
    }
    devices
}

/// Goes through one device's operations. A gap is attributed to the thread that submitted the
/// operation which ended it, since the device waited for that.
fn examine(recording: &Recording, lanes: &[ProcessLocation]) -> io::Result<DeviceAnalysis> {
    let processes: BTreeSet<_> = lanes.iter().map(|&(process, _)| process).collect();
    let pauses = processes
        .iter()
        .flat_map(|&it| clock(recording, it).pauses());
    let mut examined = DeviceAnalysis {
        pauses: pauses.collect(),
        ..DeviceAnalysis::default()
    };
    let has_filtered = |&process: &usize| {
        let mut queues = recording.processes[process].totals.iter();
        queues.any(|it| it.accounting.filtered > 0)
    };
    examined.has_unseen_work = processes.iter().any(has_filtered);
    let (mut threads, mut last_submitter) = (BTreeMap::new(), None);
    let mut all = MergedOperations::of(recording, lanes);
    while let Some(work) = all.next_operation()? {
        let is_first = examined.sweep.active.is_none();
        last_submitter = Some((work.process, work.operation.origin.thread));
        let before = is_first.then(|| (lifetime(recording, lanes).0.min(work.start), work.start));
        let Some(gap) = examined.sweep.add(&work).or(before) else {
            continue;
        };
        let origin = work.operation.origin;
        let location = (work.process, origin.thread);
        if !threads.contains_key(&location) {
            threads.retain(|&(process, _), _| clock(recording, process).lifetime().1 >= gap.0);
        }
        let thread = threads.entry(location);
        let thread = thread.or_insert_with(|| ThreadCursor::new(timed_events(recording, location)));
        let parts = examined.idle_parts(gap);
        let mut spend = |region, time| {
            if time > 0 {
                examined.idle_in.entry(region).or_default()[usize::from(is_first)] += time;
            }
        };
        for part in parts {
            let awaits_launch = thread.during(part, origin.serial, &mut spend)?;
            if is_first {
                examined.unused[0] += part.1 - part.0;
            } else {
                examined.gaps.add(IntervalTotals::of(part.0, part.1, 0));
                if awaits_launch && part == gap {
                    examined.stretches.add_wait(gap, work.operation.region);
                }
            }
        }
    }
    if let Some((location, (_, last))) = last_submitter.zip(examined.sweep.active) {
        let thread = threads.entry(location);
        let thread = thread.or_insert_with(|| ThreadCursor::new(timed_events(recording, location)));
        let rest = (last, lifetime(recording, lanes).1);
        for part in examined.idle_parts(rest) {
            examined.unused[1] += part.1 - part.0;
            thread.during(part, u64::MAX, |region, time| {
                if time > 0 {
                    examined.idle_in.entry(region).or_default()[2] += time;
                }
            })?;
        }
    }
    examined.sweep.close();
    examined.stretches.close();
    Ok(examined)
}

/// Gives a thread's Enters and Leaves, each with its time on the shared axis.
fn timed_events(
    recording: &Recording,
    (process, thread): ProcessLocation,
) -> impl Iterator<Item = io::Result<(Nanos, Event)>> {
    let clock = clock(recording, process);
    let events = enters_and_leaves_of(&recording.processes[process], thread);
    events.map(move |event| event.map(|event| (clock.nanos(event.time), event)))
}

fn clock(recording: &Recording, process: usize) -> ProcessClock<'_> {
    ProcessClock::of(&recording.processes[process], recording.clock)
}

/// Gives the time from the start of the first process that has one of the `lanes` to the end of the
/// last.
fn lifetime(recording: &Recording, lanes: &[ProcessLocation]) -> (Nanos, Nanos) {
    let lifetimes = lanes
        .iter()
        .map(|&(process, _)| clock(recording, process).lifetime());
    let whole = lifetimes.reduce(|all, one| (all.0.min(one.0), all.1.max(one.1)));
    whole.unwrap_or_default()
}

/// Gives a device's row in the findings, or `None` if it did no work.
fn describe(
    recording: &Recording,
    (host, id): (usize, DeviceId),
    lanes: &[ProcessLocation],
    examined: &DeviceAnalysis,
) -> Option<DeviceRow> {
    let DeviceAnalysis {
        sweep,
        unused,
        gaps,
        stretches,
        ..
    } = examined;
    sweep.active?;
    let processes: BTreeSet<_> = lanes.iter().map(|&(process, _)| process).collect();
    let host = &recording.hosts[host];
    let device = &host.devices[id.index()];
    Some(DeviceRow {
        name: format!("{} Device {} on {}", device.api.name, id.0, host.name),
        model: device.model.clone(),
        uuid: device.uuid.clone(),
        processes: processes.len(),
        operations: sweep.operations,
        busy_seconds: in_seconds(sweep.busy),
        idle_seconds: in_seconds(gaps.time),
        before_seconds: in_seconds(unused[0]),
        after_seconds: in_seconds(unused[1]),
        unknown_seconds: in_seconds(examined.unknown),
        gaps: gaps.count,
        longest_gap_seconds: in_seconds(gaps.longest),
        longest_gap_at_seconds: in_seconds(gaps.longest_at),
        launch_bound_stretches: stretches.count,
        launch_bound_seconds: in_seconds(stretches.time),
        idle_calls: Vec::new(),
        lone_copies: Vec::new(),
    })
}

fn idle_calls(by_name: BTreeMap<Option<&str>, IdleCall>) -> Vec<IdleCall> {
    let named = |(name, call): (Option<&str>, _)| IdleCall {
        name: name.map(str::to_owned),
        ..call
    };
    let mut calls: Vec<_> = by_name.into_iter().map(named).collect();
    calls.sort_by(|a, b| b.seconds.total_cmp(&a.seconds));
    calls
}

fn lone_copies((direction, total): (Direction, IntervalTotals)) -> LoneCopies {
    LoneCopies {
        direction: direction.name(),
        count: total.count,
        seconds: in_seconds(total.time),
        bytes: total.bytes,
        longest_seconds: in_seconds(total.longest),
        longest_at_seconds: in_seconds(total.longest_at),
    }
}
