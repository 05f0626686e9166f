//! The part of the call tree that the text shows: the paths to where most time was spent.

use zescore_analysis::summary::CallPath;

/// How many places are shown, of the host and of the devices each.
const PLACES: usize = 8;
/// Of the host's or the devices' time.
const LEAST_SHARE: f64 = 0.01;
/// Of a long chain of calls without a branch, this many are shown at each end.
const CHAIN_ENDS: usize = 3;

pub struct Line<'a> {
    pub depth: usize,
    /// `None` stands for the middle of a chain.
    pub path: Option<&'a CallPath>,
}

/// `paths` are in the order of the tree, unless someone has edited the summary.
pub fn of(paths: &[CallPath]) -> Vec<Line<'_>> {
    let is_in_order = |(index, path): (_, &CallPath)| path.parent.is_none_or(|p| p < index);
    if !paths.iter().enumerate().all(is_in_order) {
        return Vec::new();
    }
    let is_place = places(paths);
    let mut branches = vec![0; paths.len()];
    // How many nodes in a row, from this one down, do nothing but lead to one other.
    let mut chain_below = vec![0; paths.len()];
    for (index, path) in paths.iter().enumerate().rev() {
        let is_link = branches[index] == 1 && !is_place[index];
        chain_below[index] = if is_link { chain_below[index] + 1 } else { 0 };
        if let Some(parent) = path.parent
            && (is_place[index] || branches[index] > 0)
        {
            branches[parent] += 1;
            chain_below[parent] = chain_below[index];
        }
    }

    let mut lines = Vec::new();
    // By node, the depth of its children, and the links from the top of its chain down to it.
    let mut above = vec![(0, 0); paths.len()];
    for (index, path) in paths.iter().enumerate() {
        let (depth, chain_above) = path.parent.map_or((0, 0), |parent| above[parent]);
        let is_middle = chain_above >= CHAIN_ENDS && chain_below[index] > CHAIN_ENDS;
        let is_on_a_path = is_place[index] || branches[index] > 0;
        let has_line = is_on_a_path && (!is_middle || chain_above == CHAIN_ENDS);
        if has_line {
            let path = (!is_middle).then_some(path);
            lines.push(Line { depth, path });
        }
        let chain = if chain_below[index] > 0 {
            chain_above + 1
        } else {
            0
        };
        above[index] = (depth + usize::from(has_line), chain);
    }
    lines
}

/// By node, whether it is among those that took the most time themselves.
fn places(paths: &[CallPath]) -> Vec<bool> {
    let mut is_place = vec![false; paths.len()];
    let times: [fn(&CallPath) -> f64; 2] = [|path| path.host_seconds, |path| path.device_seconds];
    for time in times {
        let mut own: Vec<_> = paths.iter().map(time).enumerate().collect();
        let mut total = 0.0;
        for path in paths {
            match path.parent {
                Some(parent) => own[parent].1 -= time(path),
                None => total += time(path),
            }
        }
        own.sort_by(|a, b| b.1.total_cmp(&a.1));
        for (rank, (index, own)) in own.into_iter().take(PLACES).enumerate() {
            is_place[index] |= total > 0.0 && (rank == 0 || own >= LEAST_SHARE * total);
        }
    }
    is_place
}
