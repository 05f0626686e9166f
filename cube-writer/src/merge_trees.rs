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

use crate::base::{Base, Outline};
use crate::call_paths::{CallPaths, Label};
use crate::finder::{Finder, Place, Share};
use crate::system::Seat;
use crate::variants;

struct Graft<'a, 'p> {
    paths: &'a mut CallPaths<'p>,
    outline: &'a Outline,
    finder: Finder<'a>,
    recording: &'a Recording,
}

/// What the children of a node in a location's tree go on from.
struct Stem {
    /// The node in the result, which is several if it is divided.
    nodes: Vec<(usize, Share)>,
    /// How far Score-P's regions on the way there have led.
    place: Place,
    /// Whether the node has values of ours, which include the children's.
    is_ours: bool,
}

pub fn add(
    paths: &mut CallPaths,
    base: &Base,
    recording: &Recording,
    seats: &[Seat],
) -> io::Result<()> {
    if paths.roots.is_empty() {
        let mut programs = recording.processes.iter().map(|process| process.program);
        let root = match programs.next() {
            Some(first) if programs.all(|other| other == first) => Label::plain(first),
            _ => paths.heading("PROGRAMS", Role::Program),
        };
        paths.child(None, &root);
    }
    let mut graft = Graft {
        paths,
        outline: &base.outline,
        finder: Finder::new(base),
        recording,
    };
    let stage = Stage::begin("joining call trees", seats.len());
    let add = |seat| graft.add_location(seat).map(|()| stage.advance());
    seats.iter().try_for_each(add)
}

impl Graft<'_, '_> {
    fn add_location(&mut self, seat: &Seat) -> io::Result<()> {
        let Seat {
            process, column, ..
        } = *seat;
        let their_root = seat.guide.map(|guide| self.finder.root(guide));
        let their_root = their_root.transpose()?.flatten();
        let guide = their_root.and(seat.guide);
        let root = their_root.unwrap_or(self.paths.roots[0]);
        let top = self.top(seat, root, guide.is_some());
        let on_device = process.locations[seat.location].kind.queue().is_some();
        let is_new = column >= self.outline.locations.len();

        let tree = &process.profile.trees[seat.location];
        let mut stems: Vec<Stem> = Vec::new();
        for variant in variants::of(tree, self.recording, self.paths) {
            let region = self.paths.region(&variant.label);
            let role = region.role;
            let above = variant.parent.map_or(&top, |parent| &stems[parent]);
            if let (Role::Foreign, Some(guide)) = (role, guide) {
                let place = self.finder.step(&above.place, &region.name, guide)?;
                stems.push(Stem {
                    nodes: self.finder.shares(&place, guide)?,
                    place,
                    is_ours: false,
                });
                continue;
            }

            let parents = match variant.is_shown {
                false => Vec::new(),
                true if on_device => vec![(self.heading(root, role), Share::WHOLE)],
                true => above.nodes.clone(),
            };
            let mut nodes = Vec::new();
            for (parent, share) in parents {
                let node = self.paths.child(Some(parent), &variant.label);
                let values = share.of(&variant.values);
                self.paths.add(node, column, &values);
                // On a location of Score-P's, its nodes have our time in theirs already.
                if is_new && !above.is_ours {
                    self.paths.include(Some(parent), column, values.time);
                }
                nodes.push((node, share));
            }
            stems.push(Stem {
                nodes,
                place: above.place.clone(),
                is_ours: true,
            });
        }

        for (&(node, metric), &sum) in tree.metrics() {
            let stem = match node {
                CallTree::OUTSIDE => &top,
                _ => &stems[node as usize],
            };
            let sum = self.recording.metrics[metric.index()].zero.plus(sum);
            if let Some(&(node, _)) = stem.nodes.iter().find(|(_, share)| share.is_first()) {
                self.paths.report(node, column, metric, sum);
            }
        }
        let (kernels, lane) = (
            &process.profile.counters.kernels,
            LocationId(seat.location as u32),
        );
        for (&(_, kernel), tallies) in kernels.range((lane, 0)..=(lane, u32::MAX)) {
            if let Some(&(node, _)) = stems[kernel as usize].nodes.first() {
                for (&counter, tally) in tallies {
                    self.paths.count(node, column, counter, tally);
                }
            }
        }
        Ok(())
    }

    /// The node of the location's program. Without Score-P the master thread visits it once.
    fn top(&mut self, seat: &Seat, root: usize, has_scorep: bool) -> Stem {
        let program = Label::plain(seat.process.program);
        let is_root = match &self.paths.nodes[root].label {
            Some(label) => *label == program,
            None => self.outline.region_of(root).name == self.paths.region(&program).name,
        };
        let node = match has_scorep || is_root {
            true => root,
            false => self.paths.child(Some(root), &program),
        };
        let is_ours = !has_scorep && seat.location == 0;
        if is_ours {
            let time = seat.process.end.since(seat.process.start);
            let above = self.paths.nodes[node].parent;
            self.paths
                .add(node, seat.column, &VisitTotals::of_visit(time, 0));
            self.paths.include(above, seat.column, time);
        }
        Stem {
            nodes: vec![(node, Share::WHOLE)],
            place: Place::at(root),
            is_ours,
        }
    }

    /// The node under which a region on a device is listed.
    fn heading(&mut self, root: usize, role: Role) -> usize {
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
            // Like a replay, a heading is artificial, yet no part of the measurement system.
            let label = self.paths.heading(name, Role::Replay);
            self.paths.child(Some(root), &label)
        })
    }
}
