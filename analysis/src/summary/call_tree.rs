//! The call trees of all threads and processes as one, by name, with device work as the leaves of
//! the paths that launched it.

use std::collections::{BTreeMap, HashMap};

use zescore_journal::call_tree::{CallNode, CallTree, VisitTotals};
use zescore_journal::definitions::{Region, Role};
use zescore_journal::event::Callsite;

use super::model::{CallPathRow, FunctionRow};
use super::rows::SourcePlace;
use crate::category::Category;
use crate::read::{Recording, TraceClock};

const UNKNOWN: &str = "(unknown call path)";

/// A node's parent, name and category, and for a call its file and line.
type NodeKey<'a> = (Option<usize>, &'a str, Category, Option<(&'a str, u32)>);

pub struct MergedCallTree<'a> {
    /// The nodes, of which parents come before their children.
    pub nodes: Vec<MergedNode<'a>>,
    children: HashMap<NodeKey<'a>, usize>,
    /// The node of each launching call.
    launches: HashMap<Callsite, usize>,
    /// The node of each call path, by its callsite, for work whose call was not recorded.
    enclosing: HashMap<Callsite, Option<usize>>,
}

pub struct MergedNode<'a> {
    pub parent: Option<usize>,
    pub name: &'a str,
    pub kind: Category,
    /// The first of the regions with this name.
    pub region: Option<&'a Region>,
    /// The totals of the node's own visits, on the host or on a device.
    pub own: VisitTotals,
    pub host_time: u64,
    /// Whether a visit had a parameter or reported a metric.
    pub has_values: bool,
    /// The device time of this node and all below it.
    device_time: u64,
    /// The bytes that this node and all below it have copied and filled.
    bytes: u64,
}

impl<'a> MergedCallTree<'a> {
    pub fn of(recording: &'a Recording) -> Self {
        let mut paths = Self {
            nodes: Vec::new(),
            children: HashMap::new(),
            launches: HashMap::new(),
            enclosing: HashMap::from([(Callsite::default(), None)]),
        };
        let processes = recording.processes.iter();
        let trees = processes.flat_map(|p| p.locations.iter().zip(&p.profile.trees));
        let (streams, threads): (Vec<_>, _) = trees.partition(|(l, _)| l.kind.queue().is_some());
        for (_, tree) in threads {
            paths.add_thread(recording, tree);
        }
        for work in streams.into_iter().flat_map(|(_, tree)| tree.nodes()) {
            paths.add_work(recording.region(work.key.region), work);
        }
        for index in (0..paths.nodes.len()).rev() {
            let (above, below) = paths.nodes.split_at_mut(index);
            if let Some(parent) = below[0].parent {
                above[parent].add_work(below[0].device_time, below[0].bytes);
            }
        }
        paths
    }

    /// Gives each path and then those below it, the ones with the most time first.
    pub fn rows(&self, clock: TraceClock) -> Vec<CallPathRow> {
        let mut row_of = vec![0; self.nodes.len()];
        let row = |(row, (_, index)): (usize, (usize, usize))| {
            let node = &self.nodes[index];
            row_of[index] = row;
            CallPathRow {
                parent: node.parent.map(|parent| row_of[parent]),
                name: node.name.to_owned(),
                kind: node.kind,
                count: node.own.visits,
                min_seconds: clock.seconds(node.own.min_time),
                max_seconds: clock.seconds(node.own.max_time),
                source: node.region.map(SourcePlace::of).unwrap_or_default(),
                host_seconds: clock.seconds(node.host_time),
                device_seconds: clock.seconds(node.device_time),
                bytes: node.bytes,
            }
        };
        self.walk().into_iter().enumerate().map(row).collect()
    }

    /// Gives the functions and user regions, which are the regions that had all their visits
    /// recorded.
    pub fn functions(&self, clock: TraceClock) -> Vec<FunctionRow> {
        let mut inner = vec![0_u64; self.nodes.len()];
        for node in &self.nodes {
            if let Some(parent) = node.parent {
                inner[parent] = inner[parent].saturating_add(node.host_time);
            }
        }
        let mut rows = BTreeMap::<&str, FunctionRow>::new();
        let (mut path, mut open) = (Vec::new(), HashMap::<_, usize>::new());
        for (depth, index) in self.walk() {
            for left in path.drain(depth..) {
                *open.entry(left).or_default() -= 1;
            }
            let node = &self.nodes[index];
            path.push((node.name, node.kind));
            let recursion = open.entry((node.name, node.kind)).or_default();
            *recursion += 1;
            if matches!(node.kind, Category::Function | Category::Region) {
                let row = rows.entry(node.name).or_default();
                node.name.clone_into(&mut row.name);
                row.count = row.count.saturating_add(node.own.visits);
                row.self_seconds += clock.seconds(node.host_time.saturating_sub(inner[index]));
                if *recursion == 1 {
                    row.seconds += clock.seconds(node.host_time);
                }
            }
        }
        let mut rows: Vec<_> = rows.into_values().collect();
        rows.sort_by(|a, b| b.self_seconds.total_cmp(&a.self_seconds));
        rows
    }

    /// Tells whether a node is device work, or has any below it.
    pub fn has_work(&self, index: usize) -> bool {
        self.nodes[index].kind.is_device_work() || self.nodes[index].device_time > 0
    }

    /// Gives the depth and the index of every node, depth first.
    fn walk(&self) -> Vec<(usize, usize)> {
        let mut least_first: Vec<_> = (0..self.nodes.len()).rev().collect();
        least_first.sort_by_key(|&index| {
            let node = &self.nodes[index];
            node.host_time.saturating_add(node.device_time)
        });
        let (mut pending, mut children) = (Vec::new(), vec![Vec::new(); self.nodes.len()]);
        for index in least_first {
            match self.nodes[index].parent {
                Some(parent) => children[parent].push(index),
                None => pending.push((0, index)),
            }
        }
        let mut order = Vec::new();
        while let Some((depth, index)) = pending.pop() {
            order.push((depth, index));
            pending.extend(children[index].iter().map(|&child| (depth + 1, child)));
        }
        order
    }

    fn add_thread(&mut self, recording: &'a Recording, tree: &CallTree) {
        let mut merged: Vec<(usize, Callsite)> = Vec::new();
        for node in tree.nodes() {
            let above = node.parent.map(|parent| merged[parent as usize]);
            // The visits and the time of a parameter are part of its region's.
            if let (Some(above), Some(_)) = (above, node.key.parameter) {
                self.nodes[above.0].has_values = true;
                merged.push(above);
                continue;
            }
            let (parent, path) = above.unzip();
            let region = recording.region(node.key.region);
            let path = path.unwrap_or_default().to(region);
            let index = self.child(parent, Some(region));
            self.nodes[index].add_visits(&node.values);
            self.enclosing.entry(path).or_insert(Some(index));
            if let Some(callsite) = node.key.callsite {
                self.launches.entry(callsite).or_insert(index);
            }
            merged.push((index, path));
        }
        for &(node, _) in tree.metrics().keys() {
            if let Some(&(index, _)) = merged.get(node as usize) {
                self.nodes[index].has_values = true;
            }
        }
    }

    fn add_work(&mut self, region: &'a Region, work: &CallNode) {
        // A replay's time is that of its commands.
        if region.role == Role::Replay {
            return;
        }
        let known = work.key.callsite.and_then(|callsite| {
            let launch = self.launches.get(&callsite).map(|&launch| Some(launch));
            launch.or(self.enclosing.get(&callsite).copied())
        });
        let parent = known.unwrap_or_else(|| Some(self.child(None, None)));
        let index = self.child(parent, Some(region));
        let node = &mut self.nodes[index];
        node.own.add(&work.values);
        node.add_work(work.values.time, work.values.bytes);
    }

    fn child(&mut self, parent: Option<usize>, region: Option<&'a Region>) -> usize {
        let name = region.map_or(UNKNOWN, |region| &region.name);
        let kind = region.map_or(Category::Unknown, |region| Category::of(region.role));
        let place = region
            .and_then(Region::place)
            .filter(|_| kind == Category::Call);
        let key = (parent, name, kind, place);
        *self.children.entry(key).or_insert_with(|| {
            self.nodes.push(MergedNode {
                parent,
                name,
                kind,
                region,
                own: VisitTotals::default(),
                host_time: 0,
                has_values: false,
                device_time: 0,
                bytes: 0,
            });
            self.nodes.len() - 1
        })
    }
}

impl MergedNode<'_> {
    fn add_visits(&mut self, values: &VisitTotals) {
        self.own.add(values);
        self.host_time = self.host_time.saturating_add(values.time);
    }

    fn add_work(&mut self, time: u64, bytes: u64) {
        self.device_time = self.device_time.saturating_add(time);
        self.bytes = self.bytes.saturating_add(bytes);
    }
}
