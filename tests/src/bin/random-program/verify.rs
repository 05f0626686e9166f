//! Holds what the program was promised, and what it was told, against the soft device's log.

use std::collections::BTreeMap;

use zescore_tests::log::{Entry, Kind};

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
                earlier.end <= entry.start,
                "{entry:?} has not waited for {earlier:?}"
            );
        }
    }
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
        }
    }
}

/// The entry of each run that can be told from the others. All of them have to be there.
fn entries_of_runs(plan: &Plan, mut log: Vec<Entry>) -> Vec<Option<Entry>> {
    log.sort_by_key(|entry| std::cmp::Reverse(entry.start));
    let mut by_label = BTreeMap::<Label, Vec<Entry>>::new();
    for entry in log {
        let label = (
            entry.queue as usize,
            entry.kind,
            entry.name.clone(),
            entry.bytes as usize,
        );
        by_label.entry(label).or_default().push(entry);
    }
    let entry = |run| {
        let label = label(run)?;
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
