//! The part of the call tree that the text shows: the paths to where most time was spent.

use zescore_analysis::category::Category;
use zescore_analysis::summary::CallPathRow;

/// The number of hot spots that are shown, of the host and of the devices each.
const HOT_SPOTS: usize = 8;
/// The least share of the host's or the devices' time that makes a hot spot.
const LEAST_SHARE: f64 = 0.01;
/// The number of nodes that are shown at each end of a long chain of calls without a branch.
const CHAIN_ENDS: usize = 3;

pub struct CallTreeLine<'a> {
    pub depth: usize,
    /// The line's path, or `None` for the omitted middle of a chain.
    pub path: Option<&'a CallPathRow>,
}

/// Gives the lines to show. `paths` are in the order of the tree, unless someone has edited the
/// summary. Unless `all` are wanted, the time of a call inside another counts as the outer one's.
pub fn of(paths: &[CallPathRow], all: bool) -> Vec<CallTreeLine<'_>> {
    let is_in_order = |(index, path): (_, &CallPathRow)| path.parent.is_none_or(|p| p < index);
    if !paths.iter().enumerate().all(is_in_order) {
        return Vec::new();
    }
    let is_hot = hot_spots(paths, all);
    let mut branches = vec![0; paths.len()];
    // How many nodes in a row, from this one down, do nothing but lead to one other.
    let mut chain_below = vec![0; paths.len()];
    for (index, path) in paths.iter().enumerate().rev() {
        let is_link = branches[index] == 1 && !is_hot[index];
        chain_below[index] = if is_link { chain_below[index] + 1 } else { 0 };
        if let Some(parent) = path.parent
            && (is_hot[index] || branches[index] > 0)
        {
            branches[parent] += 1;
            chain_below[parent] = chain_below[index];
        }
    }

    let mut lines = Vec::new();
    // For each node, the depth of its children, and the links from the top of its chain down to it.
    let mut above = vec![(0, 0); paths.len()];
    for (index, path) in paths.iter().enumerate() {
        let (depth, chain_above) = path.parent.map_or((0, 0), |parent| above[parent]);
        let is_middle = chain_above >= CHAIN_ENDS && chain_below[index] > CHAIN_ENDS;
        let is_on_a_path = is_hot[index] || branches[index] > 0;
        let has_line = is_on_a_path && (!is_middle || chain_above == CHAIN_ENDS);
        if has_line {
            let path = (!is_middle).then_some(path);
            lines.push(CallTreeLine { depth, path });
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

/// Tells for each node whether it is among those with the most exclusive time.
fn hot_spots(paths: &[CallPathRow], all: bool) -> Vec<bool> {
    let mut is_hot = vec![false; paths.len()];
    let is_call = |path: &CallPathRow| path.kind == Category::Call;
    let is_repeat = |path: &CallPathRow| {
        !all && is_call(path) && path.parent.is_some_and(|it| is_call(&paths[it]))
    };
    let on_host = |path: &CallPathRow| {
        if is_repeat(path) {
            0.0
        } else {
            path.host_seconds
        }
    };
    let times: [&dyn Fn(&CallPathRow) -> f64; 2] = [&on_host, &|path| path.device_seconds];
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
        for (rank, (index, own)) in own.into_iter().take(HOT_SPOTS).enumerate() {
            is_hot[index] |= total > 0.0 && (rank == 0 || own >= LEAST_SHARE * total);
        }
    }
    is_hot
}
