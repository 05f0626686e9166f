//! What is known of each call besides its times.

use std::collections::{BTreeMap, HashMap};

use zescore_journal::definitions::Region;

use super::call_tree::MergedCallTree;
use super::model::RegionRow;
use super::rows::{CallErrors, CallRow};
use crate::category::Category;
use crate::read::Recording;

pub fn rows(recording: &Recording, paths: &MergedCallTree, times: Vec<RegionRow>) -> Vec<CallRow> {
    let mut failures = HashMap::<&str, BTreeMap<&str, u64>>::new();
    for (&(call, error), &count) in recording
        .processes
        .iter()
        .flat_map(|it| &it.profile.regions.failures)
    {
        let errors = failures.entry(&recording.region(call).name).or_default();
        let sum = errors.entry(recording.text(error)).or_default();
        *sum = sum.saturating_add(count);
    }
    let mut facts = HashMap::<&str, (bool, f64)>::new();
    for node in paths
        .nodes
        .iter()
        .filter(|node| node.kind == Category::Call)
    {
        let (is_mpi, nested) = facts.entry(node.name).or_default();
        *is_mpi |= node.region.is_some_and(|it: &Region| it.role.is_mpi());
        if node
            .parent
            .is_some_and(|it| paths.nodes[it].kind == Category::Call)
        {
            *nested += recording.clock.seconds(node.host_time);
        }
    }
    let row = |RegionRow { name, times }| {
        let errors = failures.remove(&*name).unwrap_or_default();
        let (is_mpi, nested_seconds) = facts.remove(&*name).unwrap_or_default();
        CallRow {
            name,
            times,
            is_mpi,
            nested_seconds,
            failed: errors.values().fold(0, |sum, &it| it.saturating_add(sum)),
            errors: (errors.into_iter())
                .map(|(code, count)| CallErrors {
                    code: code.to_owned(),
                    count,
                })
                .collect(),
        }
    };
    times.into_iter().map(row).collect()
}
