//! Compares what the program was promised, and what it was told, with the device's log.

use std::collections::BTreeMap;

use zescore_tests::log::{Kind, LoggedCommand};
use zescore_tests::ze;
use zescore_tests::ze::Gpu;

use crate::execute::Observation;
use crate::program::{Action, RandomProgram, Run};

/// The nanoseconds of two ticks.
const TOLERANCE: u64 = 160;

/// A queue, a kind, a name and a size.
type Label = (usize, Kind, String, usize);

pub fn against_the_log(program: &RandomProgram, observations: &[Observation]) {
    let entries = entries_of_runs(program, LoggedCommand::so_far());
    let logged = || {
        entries
            .iter()
            .enumerate()
            .filter_map(|(run, entry)| Some((run, entry.as_ref()?)))
    };
    for (run, entry) in logged() {
        for (_, earlier) in logged().filter(|&(other, _)| program.runs[run].after.has(other)) {
            assert!(
                match program.machine.shares_kernels() {
                    // Each tile keeps the order of an in-order list by itself, so kernels may
                    // overlap.
                    true => earlier.start < entry.start && earlier.end < entry.end,
                    false => earlier.end <= entry.start,
                },
                "{entry:?} has not waited for {earlier:?}"
            );
        }
    }
    let clock = program.machine.is_card().then(read_clock);
    for Observation {
        run,
        timestamps,
        source,
    } in observations
    {
        let span = program
            .machine
            .span(timestamps.kernelStart, timestamps.kernelEnd);
        if let Some(entry) = &entries[*run] {
            let is_right = span.abs_diff(entry.duration()) <= TOLERANCE;
            assert!(is_right, "{source} gives {span} ns for {entry:?}");
            // All runs of a kernel are equally long on the card, so only the start tells them
            // apart.
            if let Some((host, ticks)) = clock {
                let start = host - program.machine.span(timestamps.kernelStart, ticks);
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
fn entries_of_runs(
    program: &RandomProgram,
    mut log: Vec<LoggedCommand>,
) -> Vec<Option<LoggedCommand>> {
    log.sort_by_key(|entry| std::cmp::Reverse(entry.start));
    let mut by_label = BTreeMap::<Label, Vec<LoggedCommand>>::new();
    for entry in log {
        let label = (
            if program.machine.is_card() {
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
        let label = match program.machine.is_card() {
            true => label_on_card(program, run),
            false => label(run),
        }?;
        let entry = by_label.get_mut(&label).and_then(Vec::pop);
        Some(entry.unwrap_or_else(|| panic!("{label:?} has not run")))
    };
    program.runs.iter().map(entry).collect()
}

fn label(run: &Run) -> Option<Label> {
    let (queue, action) = run.what?;
    match action {
        Action::Kernel(kernel) => Some((queue.0, Kind::Kernel, kernel.id.kernel_name(), 0)),
        Action::Copy(id, _) => Some((queue.0, Kind::Copy, String::new(), id.bytes())),
        Action::Fill(id) => Some((queue.0, Kind::Fill, String::new(), id.bytes())),
        _ => None,
    }
}

/// The card's log has no queues, and knows only kernels by name. So it can tell the runs of a
/// kernel apart only if they follow one another.
fn label_on_card(program: &RandomProgram, run: &Run) -> Option<Label> {
    let (_, action @ Action::Kernel(kernel)) = run.what? else {
        return None;
    };
    let is_same_kernel =
        |&other: &usize| program.runs[other].what.is_some_and(|(_, a)| a == action);
    let same_kernel: Vec<_> = (0..program.runs.len()).filter(is_same_kernel).collect();
    let are_in_order = same_kernel
        .windows(2)
        .all(|two| program.runs[two[1]].after.has(two[0]));
    are_in_order.then(|| (0, Kind::Kernel, kernel.id.kernel_name(), 0))
}
