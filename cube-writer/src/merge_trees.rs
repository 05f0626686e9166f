//! Puts the call trees of all locations under one root.
//!
//! ```text
//! program           or PROGRAMS, with a child for each executable, if there are several
//! ├─ host calls     beside Score-P: below its nodes
//! ├─ KERNELS
//! ├─ COPIES
//! ├─ COMMANDS       fills, barriers and the rest
//! └─ REPLAYS        whole runs of graphs
//! ```

use std::io;

use zescore_analysis::progress::Stage;
use zescore_analysis::read::Recording;
use zescore_journal::call_tree::{CallTree, VisitTotals};
use zescore_journal::definitions::{LocationId, Role};
use zescore_journal::event::Number;

use crate::base::{BaseProfile, Outline};
use crate::call_paths::{CallPaths, NodeKey};
use crate::finder::{PathFinder, PathMatch, Share};
use crate::system::LocationColumn;
use crate::variants;

struct TreeMerger<'a, 'p> {
    paths: &'a mut CallPaths<'p>,
    outline: &'a Outline,
    finder: PathFinder<'a>,
    recording: &'a Recording,
}

/// Where a node of a location's tree has gone in the result, and so where its children go.
struct MergedNode {
    /// The node in the result, which is several if it is divided.
    nodes: Vec<(usize, Share)>,
    /// The nodes of Score-P's that the path to this node matches.
    matched: PathMatch,
    /// Whether the node has values of ours, which include the children's.
    is_ours: bool,
}

pub fn add(
    paths: &mut CallPaths,
    base: &BaseProfile,
    recording: &Recording,
    locations: &[LocationColumn],
) -> io::Result<()> {
    if paths.roots.is_empty() {
        let mut programs = recording.processes.iter().map(|process| process.program);
        let root = match programs.next() {
            Some(first) if programs.all(|other| other == first) => NodeKey::plain(first),
            _ => paths.artificial_region("PROGRAMS", Role::Program),
        };
        paths.child(None, &root);
    }
    let mut merger = TreeMerger {
        paths,
        outline: &base.outline,
        finder: PathFinder::new(base),
        recording,
    };
    let stage = Stage::begin("joining call trees", locations.len());
    let add = |ours| merger.add_location(ours).map(|()| stage.advance());
    locations.iter().try_for_each(add)
}

impl TreeMerger<'_, '_> {
    fn add_location(&mut self, ours: &LocationColumn) -> io::Result<()> {
        let LocationColumn {
            process, column, ..
        } = *ours;
        let their_root = ours
            .reference_column
            .map(|reference_column| self.finder.root(reference_column));
        let their_root = their_root.transpose()?.flatten();
        let reference_column = their_root.and(ours.reference_column);
        let root = their_root.unwrap_or(self.paths.roots[0]);
        let top = self.top(ours, root, reference_column.is_some());
        let on_device = process.locations[ours.location].kind.queue().is_some();
        let is_new = column >= self.outline.locations.len();

        let tree = &process.profile.trees[ours.location];
        let mut merged: Vec<MergedNode> = Vec::new();
        for variant in variants::of(tree, self.recording, self.paths) {
            let region = self.paths.region(&variant.key);
            let role = region.role;
            let above = variant.parent.map_or(&top, |parent| &merged[parent]);
            if let Some(reference_column) = reference_column.filter(|_| role.is_foreign()) {
                let matched = self
                    .finder
                    .step(&above.matched, &region.name, reference_column)?;
                merged.push(MergedNode {
                    nodes: self.finder.shares(&matched, reference_column)?,
                    matched,
                    is_ours: false,
                });
                continue;
            }

            let parents = match variant.is_shown {
                false => Vec::new(),
                true if on_device => vec![(self.category_node(root, role), Share::WHOLE)],
                true => above.nodes.clone(),
            };
            let mut nodes = Vec::new();
            for (parent, share) in parents {
                let node = self.paths.child(Some(parent), &variant.key);
                let values = share.of(&variant.values);
                self.paths.add(node, column, &values);
                // On a location of Score-P's, its nodes have our time in theirs already.
                if is_new && !above.is_ours {
                    self.paths.include(Some(parent), column, values.time);
                }
                nodes.push((node, share));
            }
            merged.push(MergedNode {
                nodes,
                matched: above.matched.clone(),
                is_ours: true,
            });
        }

        for (&(node, metric), &sum) in tree.metrics() {
            let merged_node = match node {
                CallTree::OUTSIDE => &top,
                _ => &merged[node as usize],
            };
            let defined = self.recording.metrics.get(metric.index());
            let sum = defined.map_or(Number::Unsigned(0), |it| it.zero).plus(sum);
            if let Some(&(node, _)) = merged_node.nodes.iter().find(|(_, share)| share.is_first()) {
                self.paths.report(node, column, metric, sum);
            }
        }
        let (kernels, lane) = (
            &process.profile.counters.kernels,
            LocationId(ours.location as u32),
        );
        for (&(_, kernel), tallies) in kernels.range((lane, 0)..=(lane, u32::MAX)) {
            if let Some(&(node, _)) = merged[kernel as usize].nodes.first() {
                for (&counter, tally) in tallies {
                    self.paths.count(node, column, counter, tally);
                }
            }
        }
        Ok(())
    }

    /// Finds or adds the node of the location's program. Without Score-P the master thread visits
    /// it once.
    fn top(&mut self, ours: &LocationColumn, root: usize, has_scorep: bool) -> MergedNode {
        let program = NodeKey::plain(ours.process.program);
        let is_root = match &self.paths.nodes[root].key {
            Some(key) => *key == program,
            None => self.outline.region_of(root).name == self.paths.region(&program).name,
        };
        let node = match has_scorep || is_root {
            true => root,
            false => self.paths.child(Some(root), &program),
        };
        let is_ours = !has_scorep && ours.location == 0;
        if is_ours {
            let time = ours.process.end.since(ours.process.start);
            let above = self.paths.nodes[node].parent;
            self.paths
                .add(node, ours.column, &VisitTotals::of_visit(time, 0));
            self.paths.include(above, ours.column, time);
        }
        MergedNode {
            nodes: vec![(node, Share::WHOLE)],
            matched: PathMatch::at(root),
            is_ours,
        }
    }

    /// The node under which a region on a device is listed.
    fn category_node(&mut self, root: usize, role: Role) -> usize {
        let name = match role {
            Role::Kernel => "KERNELS",
            Role::Copy => "COPIES",
            Role::Replay => "REPLAYS",
            _ => "COMMANDS",
        };
        let theirs = self.outline.paths.get(root).into_iter();
        let mut theirs = theirs.flat_map(|root| root.children.iter().copied());
        let found = theirs.find(|&child| {
            let region = self.outline.region_of(child);
            region.name == name && region.role == "artificial"
        });
        found.unwrap_or_else(|| {
            // Like a replay, such a node is artificial, yet no part of the measurement system.
            let key = self.paths.artificial_region(name, Role::Replay);
            self.paths.child(Some(root), &key)
        })
    }
}
