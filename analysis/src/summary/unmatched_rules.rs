//! Finds the rules of a filter that have matched nothing.

use std::collections::{BTreeMap, BTreeSet};

use zescore_filter::Filter;

use crate::read::Recording;
use crate::scorep::ScorepProcess;

/// Gives a sentence for each filter with rules that have matched nothing in any process.
pub fn describe(recording: &Recording) -> Vec<String> {
    let mut filters = BTreeMap::<&str, BTreeSet<u32>>::new();
    for process in &recording.processes {
        // We do not see what a Score-P in the process filters.
        match (&process.filter, &process.matched_rules) {
            (None, _) => {}
            (Some(text), Some(rules)) if ScorepProcess::of(process).is_none() => {
                filters.entry(text).or_default().extend(rules);
            }
            _ => return Vec::new(),
        }
    }
    let describe = |(text, matched): (&str, BTreeSet<u32>)| {
        text.parse::<Filter>()
            .ok()?
            .describe_unmatched(|rule| matched.contains(&rule))
    };
    let all = filters.into_iter().filter(|_| recording.is_complete());
    all.filter_map(describe).collect()
}
