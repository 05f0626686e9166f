//! The call trees of all locations, merged under one root.
//!
//! ```text
//! program           or PROGRAMS, with a child for each executable, if there are several
//! ├─ host calls
//! ├─ KERNELS
//! ├─ COPIES
//! ├─ COMMANDS       fills, barriers and the rest
//! └─ REPLAYS        whole runs of graphs
//! ```

use hashbrown::HashMap;
use zescore_adapter::call_tree::{CallNode, Key, Values};
use zescore_adapter::definitions::{Region, RegionId, Role};
use zescore_adapter::read::{Process, Recording};

use crate::system::System;

const ROOT: usize = 0;

pub struct CallPaths {
    /// The recording's, and then the headings that only the profile has.
    pub regions: Vec<Region>,
    /// The root comes first.
    pub nodes: Vec<PathNode>,
    children: HashMap<(usize, Key), usize>,
    headings: HashMap<&'static str, RegionId>,
}

pub struct PathNode {
    pub key: Key,
    pub children: Vec<usize>,
    /// The columns in which the path has values, in rising order.
    pub cells: Vec<(usize, Values)>,
}

impl CallPaths {
    pub fn of(recording: &Recording, system: &System) -> Self {
        let mut paths = Self {
            regions: recording.regions.clone(),
            nodes: Vec::new(),
            children: HashMap::new(),
            headings: HashMap::new(),
        };
        let mut programs = recording.processes.iter().map(|process| process.program);
        let root = match programs.next() {
            Some(first) if programs.all(|other| other == first) => Key::plain(first),
            _ => paths.heading("PROGRAMS", Role::Program),
        };
        paths.nodes.push(PathNode::new(root));

        let groups = system.machine.all_groups();
        let locations = groups.iter().flat_map(|group| {
            let indices = group.locations.iter();
            indices.map(|&index| (group.process, index))
        });
        for (column, (process, location)) in locations.enumerate() {
            paths.add_location(column, process, location);
        }
        paths
    }

    /// Each node, and after it all that lies below it.
    pub fn depth_first(&self) -> Vec<usize> {
        let (mut order, mut pending) = (Vec::new(), vec![ROOT]);
        while let Some(node) = pending.pop() {
            order.push(node);
            pending.extend(self.nodes[node].children.iter().rev());
        }
        order
    }

    /// The root, and then the children of each node, with the nodes taken depth first.
    pub fn children_first(&self) -> Vec<usize> {
        let parents = self.depth_first().into_iter();
        let children = parents.flat_map(|node| &self.nodes[node].children);
        std::iter::once(ROOT).chain(children.copied()).collect()
    }

    fn add_location(&mut self, column: usize, process: &Process, location: usize) {
        let on_device = process.locations[location].kind.queue().is_some();
        let is_master = location == 0;
        if is_master {
            let run = Values::of_visit(process.end.since(process.start), 0);
            let program = self.program(process);
            *self.cell(program, column) = run;
            self.cell(ROOT, column).time = run.time;
        }

        let mut merged = Vec::new();
        for CallNode {
            parent,
            key,
            values,
        } in process.profile.trees[location].nodes()
        {
            let above = match parent {
                Some(parent) => merged[*parent as usize],
                None if on_device => self.heading_for(key.region),
                None => self.program(process),
            };
            let node = self.child(above, *key);
            self.cell(node, column).add(values);
            merged.push(node);

            // What lies above this location's own tree is never visited, but includes its time.
            if parent.is_none() && !is_master {
                for ancestor in [above].into_iter().chain((above != ROOT).then_some(ROOT)) {
                    let time = &mut self.cell(ancestor, column).time;
                    *time = time.saturating_add(values.time);
                }
            }
        }
    }

    fn program(&mut self, process: &Process) -> usize {
        match Key::plain(process.program) {
            key if key == self.nodes[ROOT].key => ROOT,
            key => self.child(ROOT, key),
        }
    }

    /// The node under which a region on a device is listed.
    fn heading_for(&mut self, region: RegionId) -> usize {
        let name = match self.regions[region.index()].role {
            Role::Kernel => "KERNELS",
            Role::Copy => "COPIES",
            Role::Replay => "REPLAYS",
            _ => "COMMANDS",
        };
        // Like a replay, a heading is artificial, yet no part of the measurement system.
        let key = self.heading(name, Role::Replay);
        self.child(ROOT, key)
    }

    fn heading(&mut self, name: &'static str, role: Role) -> Key {
        Key::plain(*self.headings.entry(name).or_insert_with(|| {
            self.regions.push(Region::new(name, role));
            RegionId(self.regions.len() as u32 - 1)
        }))
    }

    fn child(&mut self, parent: usize, key: Key) -> usize {
        *self.children.entry((parent, key)).or_insert_with(|| {
            let node = self.nodes.len();
            self.nodes.push(PathNode::new(key));
            self.nodes[parent].children.push(node);
            node
        })
    }

    /// Columns are filled one after the other.
    fn cell(&mut self, node: usize, column: usize) -> &mut Values {
        let cells = &mut self.nodes[node].cells;
        if cells.last().is_none_or(|(last, _)| *last != column) {
            cells.push((column, Values::default()));
        }
        let last = cells.len() - 1;
        &mut cells[last].1
    }
}

impl PathNode {
    fn new(key: Key) -> Self {
        Self {
            key,
            children: Vec::new(),
            cells: Vec::new(),
        }
    }
}
