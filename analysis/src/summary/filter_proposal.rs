//! A filter for the regions that fill a trace and tell little: frequent, short, and on no path to a
//! launch, a copy or a wait.

use std::collections::{BTreeMap, HashSet};

use zescore_filter::Filter;
use zescore_journal::definitions::{Annotation, Region, Role};

use super::call_tree::{MergedCallTree, MergedNode};
use super::model::TraceEstimate;
use super::trace_size;
use crate::category::Category;
use crate::read::Recording;
use crate::units::{bytes, seconds};
use crate::words::is_disruptive;

const FREQUENT: u64 = 1_000;
const SHORT_SECONDS: f64 = 10e-6;

/// The visits and the total seconds of each name.
type TotalsByName<'a> = BTreeMap<&'a str, (u64, f64)>;

pub fn estimate(recording: &Recording, paths: &MergedCallTree) -> TraceEstimate {
    let names = dispensable(recording, paths);
    let is_named = |region: &Region| names.contains_key(region.name.as_str());
    let whole = trace_size::of(recording, |_| false);
    let filtered = trace_size::of(recording, is_named);

    let mut file = format!(
        "# Proposed by {}, for: zescore run --trace --filter FILE\n\
         # A trace takes about {} with this filter, and {} as measured.\n",
        crate::CREATOR,
        bytes(filtered),
        bytes(whole),
    );
    file += &filter_in_force(recording);
    file += "\nSCOREP_REGION_NAMES_BEGIN\n";
    for (name, &(visits, time)) in &names {
        let (pattern, mean) = (Filter::pattern_for(name), seconds(time / visits as f64));
        file += &format!("  # {visits} visits of {mean}\n  EXCLUDE {pattern}\n");
    }
    file += "SCOREP_REGION_NAMES_END";
    TraceEstimate {
        bytes: whole,
        filtered_bytes: filtered,
        filter: file,
    }
}

/// Gives the names that the filter can exclude. A rule goes by the name, so one node that is needed
/// keeps all of that name.
fn dispensable<'a>(recording: &Recording, paths: &MergedCallTree<'a>) -> TotalsByName<'a> {
    let mut totals = TotalsByName::new();
    let mut kept = HashSet::new();
    let is_needed = needed(paths, recording.settings.max_depth);
    for (node, is_needed) in paths.nodes.iter().zip(is_needed) {
        let is_optional = matches!(
            node.kind,
            Category::Function | Category::Region | Category::Call
        );
        // No pattern matches just a name that has a line's end in it.
        if is_needed || !is_optional || node.has_values || node.name.contains(is_disruptive) {
            kept.insert(node.name);
        }
        let (visits, time) = totals.entry(node.name).or_default();
        *visits = visits.saturating_add(node.own.visits);
        *time += recording.clock.seconds(node.host_time);
    }
    totals.retain(|name, &mut (visits, time)| {
        let is_short = time < SHORT_SECONDS * visits as f64;
        visits >= FREQUENT && is_short && !name.is_empty() && !kept.contains(name)
    });
    totals
}

/// Tells for each node whether it lies on a path to a launch, a copy, a wait or an allocation.
fn needed(paths: &MergedCallTree, max_depth: u32) -> Vec<bool> {
    let nodes = &paths.nodes;
    // Work of unknown origin may have come from any call.
    let has_unknown_origins = nodes.iter().any(|node| node.kind == Category::Unknown);
    let is_goal = |(index, node): (usize, &MergedNode)| {
        paths.has_work(index)
            || (node.kind == Category::Call && (has_unknown_origins || is_essential(node)))
    };
    let mut needed: Vec<_> = nodes.iter().enumerate().map(is_goal).collect();
    for (index, node) in nodes.iter().enumerate().rev() {
        if let Some(parent) = node.parent {
            needed[parent] |= needed[index];
        }
    }
    // Beyond the greatest depth all are siblings, and any may have called the one that is needed.
    let mut depths = vec![1; nodes.len()];
    for (index, node) in nodes.iter().enumerate() {
        if let Some(parent) = node.parent {
            depths[index] = depths[parent] + 1;
            needed[index] |= depths[index] > max_depth && needed[parent];
        }
    }
    needed
}

/// Tells whether a call is needed even without device work below it. A launch that is appended to a
/// list, for one, submits nothing until the list is executed.
fn is_essential(call: &MergedNode) -> bool {
    call.region.is_some_and(|region| {
        let waits = region.group.as_ref().is_some_and(|g| g.ends_with("_SYNC"));
        waits || region.role != Role::Call || region.name.contains("Launch")
    })
}

/// Gives the rules of the measurement's own filter, since what those left out has to stay out.
fn filter_in_force(recording: &Recording) -> String {
    let mut processes = recording.processes.iter();
    let Some(text) = processes.find_map(|p| p.annotation(None, Annotation::FILTER)) else {
        return String::new();
    };
    // A file may end inside a block.
    let ends = ["", "SCOREP_REGION_NAMES_END\n", "SCOREP_FILE_NAMES_END\n"];
    let mut texts = ends
        .map(|end| format!("\n{}\n{end}", text.trim_end()))
        .into_iter();
    let can_go_on = |text: &String| format!("{text}SCOREP_REGION_NAMES_BEGIN").parse::<Filter>();
    texts
        .find(|text| can_go_on(text).is_ok())
        .unwrap_or_default()
}
