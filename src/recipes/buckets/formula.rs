//! The nodes that compute each edge's message from that edge alone, and so can run on any choice of edges.

use std::collections::{BTreeSet, HashMap, HashSet};

use super::builder::Builder;
use super::per_edge::{PerEdge, per_edge_inputs};
use crate::graph::{Graph, Indices, NodeId, ValueId};
use crate::ops::Op;
use crate::reference::evaluate;
use crate::rewrite::Skip;
use crate::tensor::Tensor;

/// How to get the messages of any edges. A term reads only earlier ones, and the last is the message.
pub(super) struct Formula<'g> {
    graph: &'g Graph,
    terms: Vec<(PerEdge, Term)>,
}

enum Term {
    Constant(Tensor),
    /// The features of the node at one end of each edge.
    Features(ValueId, Vec<i64>),
    /// A tensor that is still computed for all edges at once.
    Whole,
    Copy(ValueId),
    /// A node to repeat. Each input is a term, or the same for all edges.
    Node(NodeId, Vec<Option<PerEdge>>),
}

impl<'g> Formula<'g> {
    /// The formula for `message`, whose `readers` will no longer need it whole.
    pub fn new(graph: &'g Graph, message: PerEdge, readers: impl IntoIterator<Item = NodeId>) -> Self {
        let size = |value: ValueId| graph[value].fact().element_count();
        let with_position = |term: PerEdge| {
            let position = graph[term.0].producer().map(|node| graph.position(node));
            (position, term)
        };
        // The walk takes the latest tensor first, so it has seen all readers of a tensor before the tensor.
        let mut pending = BTreeSet::from([with_position(message)]);
        let mut terms = Vec::new();
        // The nodes that the formula replaces.
        let mut inside: HashSet<_> = readers.into_iter().collect();
        while let Some((_, (value, axis))) = pending.pop_last() {
            let is_inside = |reader| inside.contains(&reader) || graph[reader].op().reads_only_shape();
            let is_private = !graph[value].is_output() && graph[value].readers().all(is_inside);
            // A tensor that other nodes read is computed whole anyway. One that is narrower than the message
            // costs less whole than in many pieces.
            let may_repeat = is_private && size(value) >= size(message.0);
            let term = Term::of(graph, (value, axis), may_repeat);
            let reads = match &term {
                Term::Copy(source) => vec![(*source, axis)],
                Term::Node(_, inputs) => inputs.iter().flatten().copied().collect(),
                _ => Vec::new(),
            };
            if !reads.is_empty() {
                inside.extend(graph[value].producer());
            }
            pending.extend(reads.into_iter().map(with_position));
            terms.push(((value, axis), term));
        }
        terms.reverse();
        Self { graph, terms }
    }

    /// The tensors that it computes in pieces.
    pub fn pieces(&self) -> impl Iterator<Item = ValueId> {
        self.terms.iter().filter(|(_, term)| !matches!(term, Term::Whole)).map(|((value, _), _)| *value)
    }

    /// The tensors that it reads whole.
    pub fn wholes(&self) -> impl Iterator<Item = PerEdge> {
        self.terms.iter().filter(|(_, term)| matches!(term, Term::Whole)).map(|(whole, _)| *whole)
    }

    /// The tensors that it gathers from the features of nodes.
    pub fn gathers(&self) -> impl Iterator<Item = PerEdge> {
        self.terms.iter().filter(|(_, term)| matches!(term, Term::Features(..))).map(|(gather, _)| *gather)
    }

    /// Whether messages are only gathered, and not computed.
    pub fn is_lookup(&self) -> bool {
        self.terms.iter().all(|(_, term)| matches!(term, Term::Features(..) | Term::Whole | Term::Copy(_)))
    }

    /// Adds the messages of `edges`, with axes of the sizes in `layout` in place of the edges' one.
    pub fn build(&self, builder: &mut Builder, edges: &[usize], layout: &[usize]) -> Result<ValueId, Skip> {
        let flat = [edges.len()];
        // A gather can give any layout at once. Other nodes need the edges on one axis, and a reshape follows.
        let own_layout = if self.is_lookup() { layout } else { &flat };
        let positions: Vec<_> = edges.iter().map(|&edge| edge as i64).collect();
        let mut built = HashMap::new();
        for &((value, axis), ref term) in &self.terms {
            let shape = resized(self.graph, (value, axis), &flat);
            let piece = match term {
                Term::Copy(source) => built[&(*source, axis)],
                Term::Whole => builder.gather(value, axis, own_layout, &positions)?,
                Term::Features(nodes, ends) => {
                    let ends: Vec<_> = edges.iter().map(|&edge| ends[edge]).collect();
                    builder.gather(*nodes, axis, own_layout, &ends)?
                }
                Term::Constant(tensor) => builder.broadcast(share(tensor, axis, &positions)?, &shape)?,
                Term::Node(node, terms) => {
                    let node = &self.graph[*node];
                    let mut inputs = node.inputs.clone();
                    for (input, term) in inputs.iter_mut().zip(terms) {
                        if let Some(term) = term {
                            *input = Some(built[term]);
                        }
                    }
                    builder.repeat(node.op(), inputs, &shape)?
                }
            };
            built.insert((value, axis), piece);
        }
        let (message, _) = self.terms[self.terms.len() - 1];
        if own_layout == layout {
            return Ok(built[&message]);
        }
        builder.reshape(built[&message], &resized(self.graph, message, layout))
    }
}

/// The slices of a constant at `positions`. A constant with one slice is the same for all edges, and stays whole.
fn share(tensor: &Tensor, axis: usize, positions: &[i64]) -> Result<Tensor, Skip> {
    if tensor.shape()[axis] == 1 {
        return Ok(tensor.clone());
    }
    let gather = Op::Gather { axis: axis as i64 };
    let positions = Tensor::vector(positions);
    let mut results = evaluate(&gather, &[Some(tensor), Some(&positions)], 1)
        .map_err(|error| Skip::declined(error.to_string()))?;
    Ok(results.remove(0))
}

/// The shape of a tensor with axes of `sizes` in place of one.
pub(super) fn resized(graph: &Graph, (value, axis): PerEdge, sizes: &[usize]) -> Vec<usize> {
    let mut shape = graph[value].fact().fixed_shape().unwrap_or_default();
    shape.splice(axis..=axis, sizes.iter().copied());
    shape
}

impl Term {
    fn of(graph: &Graph, (value, axis): PerEdge, may_repeat: bool) -> Self {
        if let Some(tensor) = graph[value].constant() {
            return Self::Constant(tensor.without_repeats(|_| true));
        }
        if let Some((nodes, Indices::Known(ends))) = graph.edge_gather(value, axis) {
            return Self::Features(nodes, ends.to_i64s().unwrap_or_default());
        }
        if let Some(source) = graph.copied_from(value) {
            return Self::Copy(source);
        }
        if may_repeat
            && let Some(node) = graph[value].producer()
            && let Some(inputs) = per_edge_inputs(graph, node, axis)
        {
            return Self::Node(node, inputs);
        }
        Self::Whole
    }
}
