//! Holds what the program was promised, and what it was told, against the device's log.

use std::collections::BTreeMap;

use zescore_tests::log::{Entry, Kind};
use zescore_tests::ze;
use zescore_tests::ze::Gpu;

use crate::execute::Observation;
use crate::plan::{Action, Plan, Run};

/// Two ticks.
const TOLERANCE: u64 = 160;

/// A queue, a kind, a name and a size.
type Label = (usize, Kind, String, usize);

pub fn against_the_log(plan: &Plan, observations: &[Observation]) {
    let entries = entries_of_runs(plan, Entry::so_far());
    let logged = || {
        entries
            .iter()
            .enumerate()
            .filter_map(|(run, entry)| Some((run, entry.as_ref()?)))
    };
    for (run, entry) in logged() {
        for (_, earlier) in logged().filter(|&(other, _)| plan.runs[run].after.has(other)) {
            assert!(
                match plan.machine.shares_kernels() {
                    // Each tile keeps the order of an in-order list by itself, so kernels may overlap.
                    true => earlier.start < entry.start && earlier.end < entry.end,
                    false => earlier.end <= entry.start,
                },
                "{entry:?} has not waited for {earlier:?}"
            );
        }
    }
    let clock = plan.machine.is_card().then(read_clock);
    for Observation {
        run,
        timestamps,
        source,
    } in observations
    {
        let span = plan
            .machine
            .span(timestamps.kernelStart, timestamps.kernelEnd);
        if let Some(entry) = &entries[*run] {
            let is_right = span.abs_diff(entry.duration()) <= TOLERANCE;
            assert!(is_right, "{source} gives {span} ns for {entry:?}");
            // All runs of a kernel are equally long on the card, so only the start tells them apart.
            if let Some((host, ticks)) = clock {
                let start = host - plan.machine.span(timestamps.kernelStart, ticks);
                let is_right = start.abs_diff(entry.start) <= TOLERANCE;
                assert!(is_right, "{source} gives a start at {start} for {entry:?}");
            }
        }
    }
}

/// The host's time and the device's ticks at one moment.
fn read_clock() -> (u64, u64) {
    let (gpu, mut host, mut ticks) = (Gpu::open(), 0, 0);
    ze!(DeviceGetGlobalTimestamps(gpu.device, &mut host, &mut ticks));
    (host, ticks)
}

/// The entry of each run that can be told from the others. All of them have to be there.
fn entries_of_runs(plan: &Plan, mut log: Vec<Entry>) -> Vec<Option<Entry>> {
    log.sort_by_key(|entry| std::cmp::Reverse(entry.start));
    let mut by_label = BTreeMap::<Label, Vec<Entry>>::new();
    for entry in log {
        let label = (
            if plan.machine.is_card() {
                0
            } else {
                entry.queue as usize
            },
            entry.kind,
            entry.name.clone(),
            entry.bytes as usize,
        );
        by_label.entry(label).or_default().push(entry);
    }
    let entry = |run| {
        let label = match plan.machine.is_card() {
            true => label_on_card(plan, run),
            false => label(run),
        }?;
        let entry = by_label.get_mut(&label).and_then(Vec::pop);
        Some(entry.unwrap_or_else(|| panic!("{label:?} has not run")))
    };
    plan.runs.iter().map(entry).collect()
}

fn label(run: &Run) -> Option<Label> {
    let (lane, action) = run.what?;
    match action {
        Action::Kernel(kernel) => Some((lane.0, Kind::Kernel, kernel.id.kernel_name(), 0)),
        Action::Copy(id, _) => Some((lane.0, Kind::Copy, String::new(), id.bytes())),
        Action::Fill(id) => Some((lane.0, Kind::Fill, String::new(), id.bytes())),
        _ => None,
    }
}

/// The card's log has no lanes, and knows only kernels by name. So it can tell the runs of a kernel
/// apart only if they follow one another.
fn label_on_card(plan: &Plan, run: &Run) -> Option<Label> {
    let (_, action @ Action::Kernel(kernel)) = run.what? else {
        return None;
    };
    let is_twin = |&other: &usize| plan.runs[other].what.is_some_and(|(_, a)| a == action);
    let twins: Vec<_> = (0..plan.runs.len()).filter(is_twin).collect();
    let are_in_order = twins
        .windows(2)
        .all(|two| plan.runs[two[1]].after.has(two[0]));
    are_in_order.then(|| (0, Kind::Kernel, kernel.id.kernel_name(), 0))
}
