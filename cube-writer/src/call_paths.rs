//! The call paths of the result: the base's, under their own indices, and then ours.

use std::collections::BTreeMap;

use hashbrown::HashMap;
use zescore_analysis::read::Recording;
use zescore_journal::call_tree::VisitTotals;
use zescore_journal::counters::{CounterId, CounterTotal};
use zescore_journal::definitions::{MetricId, Region, RegionId, Role};
use zescore_journal::event::{Callsite, Direction, Number, Parameter};

use crate::base::Outline;
use crate::order;

pub struct CallPaths<'a> {
    pub nodes: Vec<PathNode>,
    pub roots: Vec<usize>,
    regions: &'a [Region],
    /// Regions that only the profile has. Their ids follow the recording's.
    artificial_regions: Vec<Region>,
    artificial_ids: HashMap<String, RegionId>,
    children: HashMap<(Option<usize>, NodeKey), usize>,
}

#[derive(Default)]
pub struct PathNode {
    /// What tells the node from its siblings, or `None` for a node of the base's.
    pub key: Option<NodeKey>,
    pub parent: Option<usize>,
    pub children: Vec<usize>,
    /// Our values with their columns, which ascend.
    pub cells: Vec<(usize, VisitTotals)>,
    pub reported: BTreeMap<(usize, MetricId), Number>,
    pub counted: BTreeMap<(usize, CounterId), CounterTotal>,
}

impl PathNode {
    /// Gives the cell of a column. Columns are filled one after the other, so it is the last or a
    /// new one.
    fn cell(&mut self, column: usize) -> &mut VisitTotals {
        if self.cells.last().is_none_or(|&(last, _)| last != column) {
            self.cells.push((column, VisitTotals::default()));
        }
        let last = self.cells.len() - 1;
        &mut self.cells[last].1
    }
}

/// What tells a node from its siblings.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct NodeKey {
    pub region: RegionId,
    pub callsite: Option<Callsite>,
    pub direction: Option<Direction>,
    pub parameters: Vec<Parameter>,
}

impl NodeKey {
    pub fn plain(region: RegionId) -> Self {
        Self {
            region,
            callsite: None,
            direction: None,
            parameters: Vec::new(),
        }
    }
}

impl<'a> CallPaths<'a> {
    pub fn of(outline: &Outline, recording: Option<&'a Recording>) -> Self {
        let nodes = outline.paths.iter().map(|path| PathNode {
            parent: path.parent,
            children: path.children.clone(),
            ..PathNode::default()
        });
        Self {
            nodes: nodes.collect(),
            roots: outline.roots.clone(),
            regions: recording.map_or(&[], |recording| &recording.regions),
            artificial_regions: Vec::new(),
            artificial_ids: HashMap::new(),
            children: HashMap::new(),
        }
    }

    pub fn rows(&self, is_inclusive: bool) -> Vec<usize> {
        order::rows(is_inclusive, &self.roots, |node| &self.nodes[node].children)
    }

    pub fn region(&self, key: &NodeKey) -> &Region {
        match key.region.index().checked_sub(self.regions.len()) {
            Some(index) => &self.artificial_regions[index],
            None => &self.regions[key.region.index()],
        }
    }

    /// Finds or adds a region that only the profile has, and gives the key of a node for it.
    pub fn artificial_region(&mut self, name: &str, role: Role) -> NodeKey {
        NodeKey::plain(*self.artificial_ids.entry_ref(name).or_insert_with(|| {
            self.artificial_regions.push(Region::new(name, role));
            RegionId((self.regions.len() + self.artificial_regions.len() - 1) as u32)
        }))
    }

    /// Finds or adds a node of ours.
    pub fn child(&mut self, parent: Option<usize>, key: &NodeKey) -> usize {
        *self
            .children
            .entry((parent, key.clone()))
            .or_insert_with(|| {
                let node = self.nodes.len();
                self.nodes.push(PathNode {
                    key: Some(key.clone()),
                    parent,
                    ..PathNode::default()
                });
                match parent {
                    Some(parent) => self.nodes[parent].children.push(node),
                    None => self.roots.push(node),
                }
                node
            })
    }

    /// Adds values to a cell. Time counts even where it comes without a visit.
    pub fn add(&mut self, node: usize, column: usize, values: &VisitTotals) {
        let cell = self.nodes[node].cell(column);
        match values.visits {
            0 => cell.time = cell.time.saturating_add(values.time),
            _ => cell.add(values),
        }
    }

    /// Counts time for a node that the location never visited, and for all above it.
    pub fn include(&mut self, mut node: Option<usize>, column: usize, time: u64) {
        let values = VisitTotals {
            time,
            ..VisitTotals::default()
        };
        while let Some(ancestor) = node {
            self.add(ancestor, column, &values);
            node = self.nodes[ancestor].parent;
        }
    }

    pub fn count(&mut self, node: usize, column: usize, counter: CounterId, tally: &CounterTotal) {
        let counted = &mut self.nodes[node].counted;
        counted.entry((column, counter)).or_default().add(tally);
    }

    pub fn report(&mut self, node: usize, column: usize, metric: MetricId, value: Number) {
        let node = &mut self.nodes[node];
        node.cell(column);
        let sum = node.reported.entry((column, metric));
        sum.and_modify(|sum| *sum = sum.plus(value))
            .or_insert(value);
    }
}
