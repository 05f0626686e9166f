//! Which groups to switch on together. A pass is a list of groups, by their indices.

use std::cmp::Reverse;

use super::CounterGroup;

/// One need: the groups, at least one, of which any gives the user a requested counter.
pub(super) type Alternatives = Vec<usize>;

pub(super) fn meets(pass: &[usize], need: &Alternatives) -> bool {
    need.iter().any(|group| pass.contains(group))
}

/// A pass that meets all needs, if there is any.
pub(super) fn one(groups: &[CounterGroup], needs: &[&Alternatives]) -> Option<Vec<usize>> {
    let mut pass = Vec::new();
    complete(groups, needs, &mut pass).then_some(pass)
}

/// Passes that meet all needs between them. Each takes as many as it can of those that are left.
pub(super) fn several(groups: &[CounterGroup], needs: &[&Alternatives]) -> Vec<Vec<usize>> {
    let (mut passes, mut left) = (Vec::new(), needs.to_vec());
    while !left.is_empty() {
        let mut pass = Vec::new();
        while let Some(&best) = ranked(groups, 0..groups.len(), &left, &pass).first() {
            pass.push(best);
            left.retain(|need| !need.contains(&best));
        }
        passes.push(pass);
    }
    passes
}

/// Extends `pass` to meet all needs, and says whether it could.
/// It tries each group for the need that has the fewest, so no pass that exists is missed.
fn complete(groups: &[CounterGroup], needs: &[&Alternatives], pass: &mut Vec<usize>) -> bool {
    let left: Vec<_> = needs.iter().copied().filter(|n| !meets(pass, n)).collect();
    let Some(hardest) = left.iter().min_by_key(|need| need.len()) else {
        return true;
    };
    for group in ranked(groups, hardest.iter().copied(), &left, pass) {
        pass.push(group);
        if complete(groups, &left, pass) {
            return true;
        }
        pass.pop();
    }
    false
}

/// Gives those of `candidates` that can join `pass` and meet a need, the most useful first.
fn ranked(
    groups: &[CounterGroup],
    candidates: impl Iterator<Item = usize>,
    needs: &[&Alternatives],
    pass: &[usize],
) -> Vec<usize> {
    let is_taken = |domain| pass.iter().any(|&g| groups[g].domain == Some(domain));
    let uses = |group: &usize| needs.iter().filter(|need| need.contains(group)).count();
    let free = candidates.filter(|&group| !groups[group].domain.is_some_and(is_taken));
    let mut useful: Vec<_> = free.filter(|group| uses(group) > 0).collect();
    useful.sort_by_cached_key(|group| Reverse(uses(group)));
    useful
}
