//! Parameters as Score-P shows them. In a call tree they are children of their region; in a profile
//! each list of them makes a sibling of it, which takes its visits away.
//!
//! ```text
//! solve        5 visits            solve            2 visits
//! └─ n=1       3            =>     solve n=1        1
//!    └─ m=7    2                   solve n=1 m=7    2
//! ```
//!
//! The instances of a dynamic region stay its children, as regions named `instance=<number>`.

use zescore_analysis::read::Recording;
use zescore_journal::call_tree::{CallTree, Key, VisitTotals};
use zescore_journal::definitions::{Role, UserRole};
use zescore_journal::event::ParameterValue;

use crate::call_paths::{CallPaths, NodeKey};

pub struct Variant {
    /// The index of an earlier variant.
    pub parent: Option<usize>,
    pub key: NodeKey,
    pub values: VisitTotals,
    /// Whether the variant appears in the profile. It does not if all its visits went on to further
    /// parameters, and it holds nothing else.
    pub is_shown: bool,
}

/// Gives a variant for each node of the tree.
pub fn of(tree: &CallTree, recording: &Recording, paths: &mut CallPaths) -> Vec<Variant> {
    let nodes = tree.nodes();
    let mut taken = vec![VisitTotals::default(); nodes.len()];
    let mut holds_more = vec![false; nodes.len()];
    for node in nodes {
        match (node.parent, node.key.parameter) {
            (Some(parent), Some(_)) if instance(&node.key, recording).is_some() => {
                taken[parent as usize].visits += node.values.visits;
                holds_more[parent as usize] = true;
            }
            (Some(parent), Some(_)) => taken[parent as usize].add(&node.values),
            (Some(parent), None) => holds_more[parent as usize] = true,
            (None, _) => {}
        }
    }
    let reporting = tree.metrics().keys().map(|&(node, _)| node);
    for node in reporting.filter(|&node| node != CallTree::OUTSIDE) {
        holds_more[node as usize] = true;
    }

    let mut variants: Vec<Variant> = Vec::with_capacity(nodes.len());
    for (index, node) in nodes.iter().enumerate() {
        let mut values = node.values;
        let mut parent = node.parent.map(|parent| parent as usize);
        let mut key = NodeKey {
            callsite: node.key.callsite,
            direction: node.key.direction,
            ..NodeKey::plain(node.key.region)
        };
        if let Some(name) = instance(&node.key, recording) {
            key = paths.artificial_region(&name, Role::User(UserRole::Code));
        } else if let (Some(parameter), Some(above)) = (node.key.parameter, parent) {
            let shorter = &mut variants[above];
            (parent, key) = (shorter.parent, shorter.key.clone());
            key.parameters.push(parameter);
            if !shorter.is_shown {
                take_share(&mut values, &mut shorter.values, &mut taken[above].visits);
            }
        }
        let taken = &taken[index];
        values.visits = values.visits.saturating_sub(taken.visits);
        values.time = values.time.saturating_sub(taken.time);
        variants.push(Variant {
            parent,
            key,
            values,
            is_shown: values.visits > 0 || taken.visits == 0 || holds_more[index],
        });
    }
    variants
}

fn instance(key: &Key, recording: &Recording) -> Option<String> {
    let is_dynamic = recording.region(key.region).role == Role::User(UserRole::Dynamic);
    let parameter = key.parameter.filter(|_| is_dynamic)?;
    match (recording.text(parameter.name), parameter.value) {
        ("instance", ParameterValue::Unsigned(number)) => Some(format!("instance={number}")),
        ("instance", ParameterValue::Signed(number)) => Some(format!("instance={number}")),
        _ => None,
    }
}

/// Moves to a variant its visits' part of the time that was spent before its parameter was set.
/// `unshared` has the rest of that time, which `visits` have yet to share.
fn take_share(variant: &mut VisitTotals, unshared: &mut VisitTotals, visits: &mut u64) {
    let each = unshared.time / (*visits).max(1);
    let part = match *visits <= variant.visits {
        true => unshared.time,
        false => each * variant.visits,
    };
    *visits = visits.saturating_sub(variant.visits);
    unshared.time -= part;
    variant.time = variant.time.saturating_add(part);
    variant.min_time = variant.min_time.saturating_add(each);
    variant.max_time = variant.max_time.saturating_add(each);
}
