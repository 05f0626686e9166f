//! One location's records, summed by call path.

use std::collections::BTreeMap;

use hashbrown::HashMap;
use serde::{Deserialize, Serialize};

use crate::clock::Timestamp;
use crate::definitions::{MetricId, RegionId};
use crate::event::{Callsite, Detail, Direction, Event, EventKind, Note, Number, Parameter, Span};

/// What tells a node from its siblings.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Key {
    pub region: RegionId,
    pub callsite: Option<Callsite>,
    /// The direction, if the node is a copy on a device.
    pub direction: Option<Direction>,
    /// The parameter, if the node stands for the rest of its parent's visits once they had that
    /// parameter. Such a node's `region` is the parent's.
    pub parameter: Option<Parameter>,
}

impl Key {
    pub fn plain(region: RegionId) -> Self {
        Self {
            region,
            callsite: None,
            direction: None,
            parameter: None,
        }
    }
}

/// Sums over visits. Times are timer ticks and include the children's.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct VisitTotals {
    pub visits: u64,
    pub time: u64,
    pub min_time: u64,
    pub max_time: u64,
    /// The bytes that were copied or filled on a device, or allocated or freed by a call.
    pub bytes: u64,
}

impl VisitTotals {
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
        self.visits = self.visits.saturating_add(other.visits);
        self.time = self.time.saturating_add(other.time);
        self.bytes = self.bytes.saturating_add(other.bytes);
    }
}

/// One call path, with the sums over its visits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct CallNode {
    /// The index of an earlier node, or `None` at the top.
    pub parent: Option<u32>,
    pub key: Key,
    pub values: VisitTotals,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
struct OpenVisit {
    node: u32,
    entered: Timestamp,
    bytes: u64,
    /// The number of open regions up to this one. A parameter adds nothing.
    depth: u32,
    is_parameter: bool,
    /// For a visit beyond the greatest depth, the time of the visits inside it.
    inner: Option<u64>,
}

/// Bounds the call trees of one process.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(crate) struct GrowthLimit {
    nodes: usize,
    pub has_folded_paths: bool,
    pub has_folded_parameters: bool,
}

impl GrowthLimit {
    pub const MOST_NODES: usize = 250_000;
    /// A node has children for this many values of its parameters.
    pub const MOST_VALUES: u32 = 1_000;

    fn allows_path(&mut self) -> bool {
        self.has_folded_paths |= self.nodes >= Self::MOST_NODES;
        !self.has_folded_paths
    }

    /// Parameters leave half of the nodes to true call paths.
    fn allows_value(&mut self, siblings: u32) -> bool {
        let allows = siblings < Self::MOST_VALUES && self.nodes < Self::MOST_NODES / 2;
        self.has_folded_parameters |= !allows;
        allows
    }
}

/// The call paths of one location.
///
/// Regions beyond the greatest depth all become children of the node at that depth, each with the
/// time that was spent in itself. Recursion then adds no nodes, and no visit or time is lost.
///
/// Once there are too many nodes, the visits of a new path are folded in the same way into
/// a node at the top, and their time is taken out of their callers'.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct CallTree {
    nodes: Vec<CallNode>,
    metrics: BTreeMap<(u32, MetricId), Number>,
    open: Vec<OpenVisit>,
    #[serde(skip)]
    children: HashMap<(Option<u32>, Key), u32>,
    /// For each node, the number of its children that stand for a parameter.
    #[serde(skip)]
    values: HashMap<u32, u32>,
    /// Nodes that were found lately, by their region. They spare most of the hashing.
    #[serde(skip)]
    recent: [u32; 8],
}

impl CallTree {
    /// All nodes, with parents before their children.
    pub fn nodes(&self) -> &[CallNode] {
        &self.nodes
    }

    /// The sum of each metric's values, by the index of the node in which they were reported.
    /// [`Self::OUTSIDE`] stands for no node.
    pub fn metrics(&self) -> &BTreeMap<(u32, MetricId), Number> {
        &self.metrics
    }

    /// The index in [`Self::metrics`] of values that were reported outside all regions.
    pub const OUTSIDE: u32 = u32::MAX;

    /// The [nodes](Self::nodes) and the [metrics](Self::metrics), for a reader to renumber.
    pub fn parts_mut(&mut self) -> (&mut [CallNode], &mut BTreeMap<(u32, MetricId), Number>) {
        (&mut self.nodes, &mut self.metrics)
    }

    /// Frees the tables for look-ups. Nothing may be added afterwards, though open regions can still
    /// be [closed](Self::close).
    pub fn shrink(&mut self) {
        (self.children, self.values) = Default::default();
        self.nodes.shrink_to_fit();
        self.open.shrink_to_fit();
    }

    /// Lets spans be added to a tree that was stored.
    pub fn reopen(&mut self) {
        let keys = self.nodes.iter().map(|node| (node.parent, node.key));
        self.children = keys.zip(0..).collect();
    }

    /// How many regions are open.
    #[inline]
    pub fn depth(&self) -> u32 {
        self.open.last().map_or(0, |visit| visit.depth)
    }

    /// The regions that are open, the outermost first.
    pub fn open_regions(&self) -> impl Iterator<Item = RegionId> {
        let visits = self.open.iter().filter(|visit| !visit.is_parameter);
        visits.filter_map(|visit| Some(self.nodes.get(visit.node as usize)?.key.region))
    }

    #[inline]
    pub(crate) fn add_event(&mut self, event: &Event, max_depth: u32, limit: &mut GrowthLimit) {
        match event.kind {
            EventKind::Enter(region, note) => {
                self.enter(event.time, region, note, max_depth, limit)
            }
            EventKind::Leave(Note::None) => self.leave(event.time, 0),
            EventKind::Communication(ref record) => {
                let ([sent, received], [to_sent, to_received]) =
                    (record.bytes(), MetricId::TRANSFERRED);
                self.add_bytes(to_sent, sent);
                self.add_bytes(to_received, received);
            }
            _ => self.add_rare_event(event, max_depth, limit),
        }
    }

    #[inline(never)]
    fn add_rare_event(&mut self, event: &Event, max_depth: u32, limit: &mut GrowthLimit) {
        match event.kind {
            EventKind::Leave(Note::Frees(bytes)) => self.leave(event.time, bytes),
            EventKind::Leave(_) => self.leave(event.time, 0),
            EventKind::Parameter(parameter) => {
                self.add_parameter(event.time, parameter, max_depth, limit)
            }
            EventKind::Metric(metric, value) => self.add_to_metric(metric, value),
            _ => {}
        }
    }

    #[inline(always)]
    fn add_bytes(&mut self, metric: MetricId, bytes: u64) {
        if bytes > 0 {
            self.add_to_metric(metric, Number::Unsigned(bytes));
        }
    }

    #[inline(always)]
    fn add_to_metric(&mut self, metric: MetricId, value: Number) {
        let node = self.open.last().map_or(Self::OUTSIDE, |visit| visit.node);
        match self.metrics.get_mut(&(node, metric)) {
            Some(sum) => *sum = sum.plus(value),
            None => _ = self.metrics.insert((node, metric), value),
        }
    }

    /// Adds a span, and gives the index of its node.
    #[inline]
    pub(crate) fn add_span(&mut self, span: &Span, limit: &mut GrowthLimit) -> u32 {
        let direction = match span.operation.detail {
            Detail::Copy { direction, .. } => Some(direction),
            _ => None,
        };
        let key = Key {
            callsite: span.operation.origin.callsite,
            direction,
            ..Key::plain(span.operation.region)
        };
        let node = self.child(key, limit).unwrap_or_else(|| self.fold(key));
        self.nodes[node as usize]
            .values
            .add(&VisitTotals::of_span(span));
        node
    }

    /// Leaves every region that is still open.
    pub fn close(&mut self, time: Timestamp) {
        while !self.open.is_empty() {
            self.leave(time, 0);
        }
    }

    #[inline]
    fn enter(
        &mut self,
        entered: Timestamp,
        region: RegionId,
        note: Note,
        max_depth: u32,
        limit: &mut GrowthLimit,
    ) {
        let (callsite, bytes) = match note {
            Note::Submits { callsite, .. } => (callsite, 0),
            Note::Allocates(bytes) => (None, bytes),
            _ => (None, 0),
        };
        let key = Key {
            callsite,
            ..Key::plain(region)
        };
        let child = self.child(key, limit);
        let node = child.unwrap_or_else(|| self.fold(key));
        let is_in_folded = self.open.last().is_some_and(|it| it.inner.is_some());
        let depth = self.depth().saturating_add(1);
        self.open.push(OpenVisit {
            node,
            entered,
            bytes,
            depth,
            is_parameter: false,
            inner: (depth > max_depth || child.is_none() || is_in_folded).then_some(0),
        });
    }

    fn add_parameter(
        &mut self,
        entered: Timestamp,
        parameter: Parameter,
        max_depth: u32,
        limit: &mut GrowthLimit,
    ) {
        let key_under = |node: &CallNode| Key {
            parameter: Some(parameter),
            ..Key::plain(node.key.region)
        };
        // One visit may give parameters without end.
        if let Some(&visit) = self.open.last()
            && visit.inner.is_none()
            && self.open.len() < 2 * max_depth as usize
            && let Some(node) = self.child(key_under(&self.nodes[visit.node as usize]), limit)
        {
            self.open.push(OpenVisit {
                node,
                entered,
                bytes: 0,
                is_parameter: true,
                ..visit
            });
        }
    }

    #[inline(always)]
    fn leave(&mut self, time: Timestamp, bytes: u64) {
        while let Some(visit) = self.open.pop() {
            let whole = time.since(visit.entered);
            if let Some(node) = self.nodes.get_mut(visit.node as usize) {
                let own = whole.saturating_sub(visit.inner.unwrap_or(0));
                node.values
                    .add(&VisitTotals::of_visit(own, visit.bytes.max(bytes)));
            }
            if visit.inner.is_some() {
                self.take_out(visit.node, whole);
            }
            if !visit.is_parameter {
                break;
            }
        }
    }

    /// Takes the time of a folded visit of `node` out of the open ones whose nodes are not above that.
    #[cold]
    fn take_out(&mut self, node: u32, ticks: u64) {
        let is_at_top = |node: u32| {
            self.nodes
                .get(node as usize)
                .is_some_and(|it| it.parent.is_none())
        };
        let is_folded_at_top = |visit: &OpenVisit| visit.inner.is_some() && is_at_top(visit.node);
        if is_at_top(node) && !self.open.last().is_some_and(is_folded_at_top) {
            for caller in &mut self.open {
                caller.entered.0 = caller.entered.0.saturating_add(ticks);
            }
        } else if let Some(inner) = self.open.last_mut().and_then(|it| it.inner.as_mut()) {
            *inner = inner.saturating_add(ticks);
        }
    }

    /// Finds or adds a child of the open node. Gives `None` if it is new and there is no room for it.
    #[inline(always)]
    fn child(&mut self, key: Key, limit: &mut GrowthLimit) -> Option<u32> {
        let parent = self.open.last().and_then(|visit| match visit.inner {
            None => Some(visit.node),
            Some(_) => self.nodes[visit.node as usize].parent,
        });
        let slot = key.region.index() % self.recent.len();
        let recent = self.nodes.get(self.recent[slot] as usize);
        if !recent.is_some_and(|node| node.parent == parent && node.key == key) {
            self.recent[slot] = self.search(parent, key, limit)?;
        }
        Some(self.recent[slot])
    }

    #[inline(never)]
    fn search(&mut self, parent: Option<u32>, key: Key, limit: &mut GrowthLimit) -> Option<u32> {
        if let Some(&known) = self.children.get(&(parent, key)) {
            return Some(known);
        }
        match parent.filter(|_| key.parameter.is_some()) {
            Some(parent) => {
                let siblings = self.values.entry(parent).or_default();
                limit.allows_value(*siblings).then(|| *siblings += 1)?;
            }
            None => limit.allows_path().then_some(())?,
        }
        limit.nodes += 1;
        Some(self.find_or_add(parent, key))
    }

    /// The node at the top that takes the visits for which there is no room. A region has only one.
    #[cold]
    fn fold(&mut self, key: Key) -> u32 {
        let callsite = None;
        self.find_or_add(None, Key { callsite, ..key })
    }

    fn find_or_add(&mut self, parent: Option<u32>, key: Key) -> u32 {
        *self.children.entry((parent, key)).or_insert_with(|| {
            self.nodes.push(CallNode {
                parent,
                key,
                values: VisitTotals::default(),
            });
            self.nodes.len() as u32 - 1
        })
    }
}

#[cfg(test)]
mod tests;
