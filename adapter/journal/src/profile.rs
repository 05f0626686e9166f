//! A process's records in summary. Without a trace the process builds this itself; with one, the
//! reader builds it from the trace, so that the two always agree.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::accounting::QueueTotals;
use crate::call_tree::{CallTree, GrowthLimit, VisitTotals};
use crate::counters::{CounterTotals, CounterValue};
use crate::definitions::{GraphId, Location, LocationId, LocationKind, RegionId};
use crate::event::{Detail, Event, EventKind, Note, Span};
use crate::region_totals::RegionTotals;

/// The call trees, graphs and counter totals of one process.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Profile {
    /// The call tree of each location, by its id.
    pub trees: Vec<CallTree>,
    pub graphs: BTreeMap<GraphId, GraphProfile>,
    /// The hardware counters' totals. A checkpoint stores them as an extension.
    #[serde(skip)]
    pub counters: CounterTotals,
    /// A checkpoint stores these as an extension too.
    #[serde(skip)]
    pub regions: RegionTotals,
    #[serde(skip)]
    limit: GrowthLimit,
    #[serde(skip)]
    lacks_graphs: bool,
}

/// Lets serde store all of a [`Profile`], where the journal's format does not apply.
#[derive(Serialize, Deserialize)]
#[serde(remote = "Profile")]
pub struct WholeProfile {
    trees: Vec<CallTree>,
    graphs: BTreeMap<GraphId, GraphProfile>,
    counters: CounterTotals,
    regions: RegionTotals,
    limit: GrowthLimit,
    lacks_graphs: bool,
}

/// The totals of one graph.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct GraphProfile {
    /// The totals over whole replays.
    pub runs: VisitTotals,
    /// The totals of each node, by its index and its region, which an update of the graph may change.
    pub nodes: BTreeMap<(u32, RegionId), VisitTotals>,
}

impl Profile {
    /// Runtimes fill command lists, run them once and reset them, without end. Of such graphs
    /// only about this many of the newest are kept, in case they do run again.
    const UNREPEATED_GRAPHS: u32 = 256;
    const MOST_GRAPHS: usize = 4096;

    /// A sentence for each bound that has been reached.
    pub fn notices(&self) -> impl Iterator<Item = String> + use<> {
        let paths = self.limit.has_folded_paths.then(|| {
            format!(
                "the profile has room for {} call paths a process; visits of further paths are \
                 listed at its top by region, and their time is taken out of their callers'",
                GrowthLimit::MOST_NODES
            )
        });
        let parameters = self.limit.has_folded_parameters.then(|| {
            format!(
                "the profile tells at most {} values of a region's parameters apart; visits with \
                 further values are counted in the region itself",
                GrowthLimit::MOST_VALUES
            )
        });
        let graphs = self.lacks_graphs.then(|| {
            format!(
                "the table of graphs has room for {} a process; the work of further graphs is in \
                 all other tables",
                Self::MOST_GRAPHS
            )
        });
        [paths, parameters, graphs].into_iter().flatten()
    }

    /// Counts the operations that are really here, whatever the process believed it had stored.
    pub fn count_recorded(&self, locations: &[Location], totals: &mut [QueueTotals]) {
        for queue in &mut *totals {
            queue.accounting.recorded = 0;
        }
        for (location, tree) in locations.iter().zip(&self.trees) {
            if let LocationKind::Lane(queue) = location.kind {
                let visits = tree.nodes().iter().map(|node| node.values.visits);
                let recorded = &mut totals[queue.index()].accounting.recorded;
                *recorded = visits.fold(*recorded, u64::saturating_add);
            }
        }
    }

    #[inline]
    pub fn add_events(&mut self, location: LocationId, events: &[Event], max_depth: u32) {
        self.tree(location);
        let tree = &mut self.trees[location.index()];
        for event in events {
            if let EventKind::Leave(Note::Fails(error)) = event.kind
                && let Some(call) = tree.open_regions().last()
            {
                *self.regions.failures.entry((call, error)).or_default() += 1;
            }
            tree.add_event(event, max_depth, &mut self.limit);
        }
    }

    #[inline]
    pub fn tree(&mut self, location: LocationId) -> &mut CallTree {
        if self.trees.len() <= location.index() {
            self.trees
                .resize_with(location.index() + 1, CallTree::default);
        }
        &mut self.trees[location.index()]
    }

    #[inline(always)]
    pub fn add_span(&mut self, location: LocationId, span: &Span, counted: &[CounterValue]) {
        self.tree(location);
        let node = self.trees[location.index()].add_span(span, &mut self.limit);
        if !counted.is_empty() {
            self.counters
                .add_kernel(location, node, span.ticks(), counted);
        }
        if let Detail::Kernel(shape) = &span.operation.detail {
            let sizes = self.regions.launches.entry(span.operation.region);
            sizes.or_default().add(shape);
        }
        let values = VisitTotals::of_span(span);
        if let Some(node) = span.operation.node {
            let key = (node.index, span.operation.region);
            if let Some(graph) = self.graph(node.graph) {
                graph.nodes.entry(key).or_default().add(&values);
            }
        } else if let Detail::Replay(id) = span.operation.detail
            && let Some(graph) = self.graph(id)
        {
            graph.runs.add(&values);
        }
    }

    fn graph(&mut self, id: GraphId) -> Option<&mut GraphProfile> {
        if !self.lacks_graphs && !self.graphs.contains_key(&id) {
            if id.0.is_multiple_of(Self::UNREPEATED_GRAPHS) {
                let recent = id.0.saturating_sub(Self::UNREPEATED_GRAPHS);
                self.graphs
                    .retain(|id, graph| id.0 >= recent || graph.runs.visits > 1);
            }
            self.lacks_graphs = self.graphs.len() >= Self::MOST_GRAPHS;
            if !self.lacks_graphs {
                self.graphs.insert(id, GraphProfile::default());
            }
        }
        self.graphs.get_mut(&id)
    }
}
