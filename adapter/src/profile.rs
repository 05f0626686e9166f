//! A process's records in summary. Without a trace the process builds this itself; with one, the
//! reader builds it from the trace, so that the two always agree.
//!
//! These types are stored in journals: see the `journal` module before changing one.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::call_tree::{CallTree, Values};
use crate::counters::{Tallies, Value};
use crate::definitions::{GraphId, LocationId, RegionId};
use crate::event::{Detail, Span};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Profile {
    /// By location.
    pub trees: Vec<CallTree>,
    pub graphs: BTreeMap<GraphId, Graph>,
    /// A checkpoint has them as a remark.
    #[serde(skip)]
    pub counters: Tallies,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Graph {
    /// Over whole runs.
    pub runs: Values,
    /// By the node's index, and its region, which an update of the graph may change.
    pub nodes: BTreeMap<(u32, RegionId), Values>,
}

impl Profile {
    /// Runtimes fill command lists, run them once and reset them, without end. Of such graphs
    /// only about this many of the newest are kept, in case they do run again.
    const UNREPEATED_GRAPHS: u32 = 256;

    #[inline]
    pub(crate) fn tree(&mut self, location: LocationId) -> &mut CallTree {
        if self.trees.len() <= location.index() {
            self.trees
                .resize_with(location.index() + 1, CallTree::default);
        }
        &mut self.trees[location.index()]
    }

    #[inline(always)]
    pub(crate) fn add_span(&mut self, location: LocationId, span: &Span, counted: &[Value]) {
        let node = self.tree(location).add_span(span);
        if !counted.is_empty() {
            self.counters
                .add_kernel(location, node, span.ticks(), counted);
        }
        let values = Values::of_span(span);
        if let Some(node) = span.operation.node {
            let nodes = &mut self.graph(node.graph).nodes;
            let key = (node.index, span.operation.region);
            nodes.entry(key).or_default().add(&values);
        } else if let Detail::Replay(graph) = span.operation.detail {
            self.graph(graph).runs.add(&values);
        }
    }

    fn graph(&mut self, id: GraphId) -> &mut Graph {
        if id.0.is_multiple_of(Self::UNREPEATED_GRAPHS) && !self.graphs.contains_key(&id) {
            let recent = id.0.saturating_sub(Self::UNREPEATED_GRAPHS);
            self.graphs
                .retain(|id, graph| id.0 >= recent || graph.runs.visits > 1);
        }
        self.graphs.entry(id).or_default()
    }
}
