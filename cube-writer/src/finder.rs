//! Finds a path that we know by the names of its regions in Score-P's call tree.
//!
//! The names may fit several nodes, since Score-P keeps one for each list of parameters and for
//! each instance of a dynamic region. What we recorded there is then divided among them by the time
//! that each spent in itself, which is the time that our calls were part of.

use std::io;

use hashbrown::HashMap;
use zescore_journal::call_tree::VisitTotals;

use crate::base::{BaseProfile, Outline, StoredMatrix};

pub struct PathFinder<'a> {
    outline: &'a Outline,
    time: Option<&'a StoredMatrix>,
    /// The rows of `time` that were needed so far.
    rows: HashMap<usize, Vec<f64>>,
}

/// The nodes of Score-P's tree that a path of ours matches.
#[derive(Clone)]
pub struct PathMatch {
    /// The matching nodes, of which there is at least one.
    nodes: Vec<usize>,
    /// Whether only a prefix of the path was found.
    is_partial: bool,
}

/// A range within `0..=1`. Adjacent ones divide a count without a remainder.
#[derive(Clone, Copy, PartialEq)]
pub struct Share(f64, f64);

impl Share {
    pub const WHOLE: Self = Self(0.0, 1.0);

    pub fn of(self, values: &VisitTotals) -> VisitTotals {
        let upto = |amount: u64, end: f64| match end < 1.0 {
            true => amount.min((amount as f64 * end).round() as u64),
            false => amount,
        };
        let part = |amount| upto(amount, self.1) - upto(amount, self.0);
        VisitTotals {
            visits: part(values.visits),
            time: part(values.time),
            bytes: part(values.bytes),
            ..*values
        }
    }

    pub fn is_first(self) -> bool {
        self.0 == 0.0
    }
}

impl PathMatch {
    pub fn at(node: usize) -> Self {
        Self {
            nodes: vec![node],
            is_partial: false,
        }
    }
}

impl<'a> PathFinder<'a> {
    pub fn new(base: &'a BaseProfile) -> Self {
        let mut metrics = base.outline.metrics.iter().zip(&base.matrices);
        let time = metrics.find(|(metric, _)| {
            metric.name == "time" && metric.data_type == "DOUBLE" && metric.is_inclusive
        });
        Self {
            outline: &base.outline,
            time: time.and_then(|(_, stored)| stored.as_ref()),
            rows: HashMap::new(),
        }
    }

    /// The root under which a location's time lies, if the tree has a root.
    pub fn root(&mut self, column: usize) -> io::Result<Option<usize>> {
        let roots = &self.outline.roots;
        let visited = self.visited(roots, column)?;
        Ok(visited.first().or(roots.first()).copied())
    }

    /// Follows a path on a location into the region with this name.
    pub fn step(&mut self, from: &PathMatch, name: &str, column: usize) -> io::Result<PathMatch> {
        if from.is_partial {
            return Ok(from.clone());
        }
        let outline = self.outline;
        let named = |nodes: &[usize], name: &str| -> Vec<usize> {
            let nodes = nodes.iter().copied();
            let found = nodes.filter(|&node| outline.region_of(node).name == name);
            found.collect()
        };
        let children = self.children(&from.nodes);

        // Where a task ran there is only a stub. What it called is listed once, under TASKS.
        let tops = [&outline.roots[..], &self.children(&outline.roots)].concat();
        let tasks = named(&self.children(&named(&tops, "TASKS")), name);
        let mut candidates = [self.visited(&tasks, column)?, named(&children, name)].into_iter();
        let mut found = candidates.find(|nodes| !nodes.is_empty());
        if found.is_none() && outline.paths[from.nodes[0]].parent.is_none() {
            found = Some(named(&outline.roots, name)).filter(|roots| !roots.is_empty());
        }

        let is_partial = found.is_none();
        // Score-P sums all that lies beyond its greatest depth in one node.
        let nodes = found.unwrap_or_else(|| named(&children, "COLLAPSE"));
        let nodes = match self.visited(&nodes, column)? {
            visited if !visited.is_empty() => visited,
            _ if is_partial => from.nodes.clone(),
            _ => nodes,
        };
        Ok(PathMatch { nodes, is_partial })
    }

    /// Gives the nodes below which our calls at a matched path go, each with its share of them.
    pub fn shares(
        &mut self,
        matched: &PathMatch,
        column: usize,
    ) -> io::Result<Vec<(usize, Share)>> {
        let mut nodes = matched.nodes.clone();
        for &node in &matched.nodes {
            let children = self.outline.paths[node].children.iter();
            nodes.extend(children.filter(|&&child| self.is_instance(child)));
        }
        let mut ends = Vec::new();
        let mut total = 0.0;
        if nodes.len() > 1 {
            for node in nodes {
                let own = self.own_time(node, column)?;
                if own > 0.0 && own.is_finite() {
                    ends.push((node, total, total + own));
                    total += own;
                }
            }
        }
        if ends.is_empty() || !total.is_finite() {
            return Ok(vec![(matched.nodes[0], Share::WHOLE)]);
        }
        let share = |(node, from, to)| (node, Share(from / total, to / total));
        Ok(ends.into_iter().map(share).collect())
    }

    /// The children of these nodes, and of those among them that no program enters.
    fn children(&self, parents: &[usize]) -> Vec<usize> {
        let of = |&node: &usize| &self.outline.paths[node].children;
        let mut children: Vec<usize> = parents.iter().flat_map(of).copied().collect();
        let is_threads_node = |node| self.outline.region_of(node).name == "THREADS";
        let seen_through = children.iter();
        let seen_through =
            seen_through.filter(|&&node| self.is_instance(node) || is_threads_node(node));
        let below: Vec<usize> = seen_through.flat_map(of).copied().collect();
        children.extend(below);
        children
    }

    fn is_instance(&self, node: usize) -> bool {
        let name = &self.outline.region_of(node).name;
        name.starts_with("instance=") || name.starts_with("iteration=")
    }

    fn visited(&mut self, nodes: &[usize], column: usize) -> io::Result<Vec<usize>> {
        let mut visited = Vec::new();
        for &node in nodes {
            if self.time(node, column)? > 0.0 {
                visited.push(node);
            }
        }
        Ok(visited)
    }

    fn own_time(&mut self, node: usize, column: usize) -> io::Result<f64> {
        let mut time = self.time(node, column)?;
        for &child in &self.outline.paths[node].children {
            time -= self.time(child, column)?;
        }
        Ok(time)
    }

    fn time(&mut self, node: usize, column: usize) -> io::Result<f64> {
        let Some(stored) = self.time else {
            return Ok(0.0);
        };
        if !self.rows.contains_key(&node) {
            let value = |bytes: &[u8; 8]| f64::from_le_bytes(stored.byte_order.convert(*bytes));
            let row = stored.row(node)?.as_chunks().0.iter().map(value).collect();
            self.rows.insert(node, row);
        }
        Ok(self.rows[&node][column])
    }
}
