//! The time axis of all pictures.

use std::ops::Range;

use crate::graph::{Graph, NodeId};

/// Writing an element takes about as long as this many multiply-adds, so that copies have a width too.
const WORK_PER_ELEMENT: f64 = 16.0;

/// When each step runs, in shares of the whole work. A tiled model and its original line up on this axis.
pub(super) struct Clock(Vec<f64>);

impl Clock {
    /// `steps` gives the multiply-adds of each, and the number of elements that it writes.
    pub fn new(steps: impl Iterator<Item = (u64, usize)>) -> Self {
        let mut starts = vec![0.0];
        let mut total = 0.0;
        for (multiply_adds, elements) in steps {
            total += 1.0 + multiply_adds as f64 + WORK_PER_ELEMENT * elements as f64;
            starts.push(total);
        }
        Self(starts.iter().map(|start| start / total.max(1.0)).collect())
    }

    pub fn of_nodes(graph: &Graph, nodes: &[NodeId]) -> Self {
        let elements =
            |node: NodeId| graph[node].outputs().filter_map(|it| graph[it].fact().element_count()).sum();
        Self::new(nodes.iter().map(|&node| (graph.multiply_adds(node), elements(node))))
    }

    /// From the start of step `first` to the end of step `last`.
    pub fn span(&self, first: usize, last: usize) -> Range<f64> {
        let at = |step: usize| self.0.get(step).copied().unwrap_or(1.0);
        at(first)..at(last.saturating_add(1))
    }
}
