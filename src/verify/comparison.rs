//! What all runs of two models share.

use super::both::Both;
use super::checkpoints::{self, Checkpoint, Pair};
use super::itinerary::Itinerary;
use super::leeway::quantizes;
use super::runnable;
use crate::graph::{Graph, NodeId, ValueId, ValueSet};
use crate::model::Model;
use crate::recipes::Plan;

pub(super) struct Comparison<'a> {
    pub graphs: Both<&'a Graph>,
    /// The tensors that a run can tell anything about.
    pub varying: Both<ValueSet>,
    pub checkpoints: Vec<Checkpoint>,
    pub itineraries: Both<Itinerary>,
    /// Whether the original rounds floats to narrow integers anywhere.
    pub quantizes: bool,
    /// Whether the other model computes some layers in bands.
    pub other_is_tiled: bool,
}

impl<'a> Comparison<'a> {
    pub fn new(models: Both<&'a Model>, outputs_only: bool) -> Self {
        let graphs = models.map(Model::graph);
        let varying = graphs.map(runnable::varying);
        let checkpoints = checkpoints::between(models, varying.as_ref(), outputs_only);
        let itinerary = |graph: &Graph, side: fn(&Pair) -> ValueId| {
            let compared = checkpoints.iter().map(|checkpoint| checkpoint.pairs.iter().map(side).collect());
            Itinerary::new(graph, compared)
        };
        let itineraries = Both {
            original: itinerary(graphs.original, |pair| pair.original),
            other: itinerary(graphs.other, |pair| pair.other),
        };
        let other_is_tiled = Plan::of(models.other).is_some();
        Self {
            graphs,
            varying,
            checkpoints,
            itineraries,
            other_is_tiled,
            quantizes: quantizes(graphs.original),
        }
    }

    /// The nodes of each model that lead to a changed checkpoint.
    pub fn changed_nodes(&self) -> Both<Vec<NodeId>> {
        self.itineraries.as_ref().map(|itinerary| {
            let mut nodes = Vec::new();
            for (checkpoint, stretches) in self.checkpoints.iter().zip(&itinerary.stretches) {
                if checkpoint.is_changed() {
                    nodes.extend(stretches.iter().flat_map(|stretch| &stretch.nodes));
                }
            }
            nodes
        })
    }
}
