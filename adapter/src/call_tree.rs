//! One location's records, summed by call path.
//!
//! These types are stored in journals: see the `journal` module before changing one.

use hashbrown::HashMap;
use serde::{Deserialize, Serialize};

use crate::clock::Timestamp;
use crate::definitions::RegionId;
use crate::event::{Callsite, Detail, Direction, Event, EventKind, Note, Span};

/// What tells a node from its siblings.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Key {
    pub region: RegionId,
    pub callsite: Option<Callsite>,
    /// Set for copies on a device.
    pub direction: Option<Direction>,
}

/// Sums over visits. Times are timer ticks and include the children's.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Values {
    pub visits: u64,
    pub time: u64,
    pub min_time: u64,
    pub max_time: u64,
    /// Copied or filled on a device; allocated or freed by a call.
    pub bytes: u64,
}

impl Values {
    pub fn of_visit(time: u64, bytes: u64) -> Self {
        Self {
            visits: 1,
            time,
            min_time: time,
            max_time: time,
            bytes,
        }
    }

    pub(crate) fn of_span(span: &Span) -> Self {
        let bytes = match span.operation.detail {
            Detail::Copy { bytes, .. } | Detail::Fill { bytes } => bytes,
            _ => 0,
        };
        Self::of_visit(span.ticks(), bytes)
    }

    pub fn add(&mut self, other: &Self) {
        if other.visits == 0 {
            return;
        }
        self.min_time = match self.visits {
            0 => other.min_time,
            _ => self.min_time.min(other.min_time),
        };
        self.max_time = self.max_time.max(other.max_time);
        self.visits += other.visits;
        self.time = self.time.saturating_add(other.time);
        self.bytes = self.bytes.saturating_add(other.bytes);
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct CallNode {
    /// The index of an earlier node, or `None` at the top.
    pub parent: Option<u32>,
    pub key: Key,
    pub values: Values,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
struct Visit {
    node: u32,
    entered: Timestamp,
    bytes: u64,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct CallTree {
    nodes: Vec<CallNode>,
    open: Vec<Visit>,
    #[serde(skip)]
    children: HashMap<(Option<u32>, Key), u32>,
}

impl CallTree {
    /// Parents come before their children.
    pub fn nodes(&self) -> &[CallNode] {
        &self.nodes
    }

    pub(crate) fn nodes_mut(&mut self) -> &mut [CallNode] {
        &mut self.nodes
    }

    /// How many regions are open.
    pub(crate) fn depth(&self) -> usize {
        self.open.len()
    }

    pub(crate) fn add_event(&mut self, event: &Event) {
        match event.kind {
            EventKind::Enter(region, note) => {
                let (callsite, bytes) = match note {
                    Note::Submits { callsite, .. } => (callsite, 0),
                    Note::Allocates(bytes) => (None, bytes),
                    _ => (None, 0),
                };
                let node = self.child(Key {
                    region,
                    callsite,
                    direction: None,
                });
                self.open.push(Visit {
                    node,
                    entered: event.time,
                    bytes,
                });
            }
            EventKind::Leave(Note::Frees(bytes)) => self.leave(event.time, bytes),
            EventKind::Leave(_) => self.leave(event.time, 0),
            EventKind::Memory(..) => {}
        }
    }

    pub(crate) fn add_span(&mut self, span: &Span) {
        let direction = match span.operation.detail {
            Detail::Copy { direction, .. } => Some(direction),
            _ => None,
        };
        let node = self.child(Key {
            region: span.operation.region,
            callsite: span.operation.origin.callsite,
            direction,
        });
        self.nodes[node as usize].values.add(&Values::of_span(span));
    }

    /// Leaves every region that is still open.
    pub(crate) fn close(&mut self, time: Timestamp) {
        while !self.open.is_empty() {
            self.leave(time, 0);
        }
    }

    fn leave(&mut self, time: Timestamp, bytes: u64) {
        if let Some(visit) = self.open.pop()
            && let Some(node) = self.nodes.get_mut(visit.node as usize)
        {
            let visit = Values::of_visit(time.since(visit.entered), visit.bytes.max(bytes));
            node.values.add(&visit);
        }
    }

    fn child(&mut self, key: Key) -> u32 {
        let parent = self.open.last().map(|visit| visit.node);
        *self.children.entry((parent, key)).or_insert_with(|| {
            self.nodes.push(CallNode {
                parent,
                key,
                values: Values::default(),
            });
            self.nodes.len() as u32 - 1
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn visits_are_summed_by_path_and_open_ones_can_be_closed() {
        let enter = |region| EventKind::Enter(RegionId(region), Note::None);
        let leave = EventKind::Leave(Note::None);
        let mut tree = CallTree::default();
        for (time, kind) in [
            (0, enter(1)),
            (1, enter(2)),
            (4, leave),
            (5, enter(2)),
            (10, leave),
            (12, leave),
            (20, enter(2)),
        ] {
            let time = Timestamp(time);
            tree.add_event(&Event { time, kind });
        }
        tree.close(Timestamp(27));

        let row = |node: &CallNode| {
            let v = node.values;
            let values = [v.visits, v.time, v.min_time, v.max_time];
            (node.parent, node.key.region.0, values)
        };
        let rows: Vec<_> = tree.nodes().iter().map(row).collect();
        let expected = [
            (None, 1, [1, 12, 12, 12]),
            (Some(0), 2, [2, 8, 3, 5]),
            (None, 2, [1, 7, 7, 7]),
        ];
        assert_eq!(rows, expected);
    }
}
