//! The pass over a model: its scatters, and then the nodes around them that would undo the gain.

use std::collections::BTreeSet;

use super::NAME;
use super::builder::{Builder, Shared};
use super::formula::Formula;
use super::per_edge::PerEdge;
use super::scatter::Scatter;
use crate::graph::{Build, Graph, NodeId, PatchBuilder, ValueId};
use crate::ops::Op;
use crate::rewrite::{Rewriter, Skip};

/// The number of pieces in which attention scores are computed from wider tensors.
const PIECES: usize = 16;

/// `known` is the graph of `rewriter`, with constants folded.
pub(super) fn run(rewriter: &mut Rewriter, known: &Graph, most_buckets: usize) {
    let mut pass = Pass { rewriter, known, shared: Shared::new() };
    // Scatters of constants come last, because most are by then no longer needed.
    let mut scatters: Vec<_> = known.nodes().filter(|&node| known.is_scatter(node)).collect();
    scatters.sort_by_key(|&node| known[node].outputs().all(|result| known[result].constant().is_some()));
    let mut wholes = BTreeSet::new();
    for node in scatters {
        wholes.extend(pass.replace_scatter(node, most_buckets));
    }

    // The last tensor goes first, so that whatever a formula reads has not been replaced yet.
    let mut wholes = Vec::from_iter(wholes);
    wholes.sort_by_key(|(value, _)| known[value].producer().map(|node| known.position(node)));
    for whole in wholes.into_iter().rev() {
        pass.lighten(whole);
    }

    for node in known.nodes().rev() {
        if *known[node].op() == Op::If {
            pass.bypass(node);
        }
    }
}

struct Pass<'a, 'm> {
    rewriter: &'a mut Rewriter<'m>,
    /// The graph as it was, with constants folded. A tensor keeps its id when it is replaced.
    known: &'a Graph,
    shared: Shared,
}

impl Pass<'_, '_> {
    /// Replaces a scatter by buckets. Returns the tensors that they read, which are still computed for all edges.
    fn replace_scatter(&mut self, node: NodeId, most_buckets: usize) -> Vec<PerEdge> {
        let known = self.known;
        let Some(result) = known[node].output(0) else { return Vec::new() };
        let mut wholes = Vec::new();
        self.replace(result, |builder| {
            if let Some(tensor) = known[result].constant() {
                return builder.broadcast(tensor.without_repeats(|_| true), tensor.shape());
            }
            let scatter = Scatter::new(known, node)?;
            let formula = Formula::new(known, (scatter.ports.messages, scatter.ports.axis), [node]);
            wholes.extend(formula.wholes());
            fold_shapes(builder, known, &formula)?;
            scatter.build(builder, &formula, most_buckets)
        });
        wholes
    }

    /// Computes `whole` piece by piece if it comes from wider tensors, as attention scores do from pairs of features.
    /// Otherwise only its gathers change: with constant indices, the nodes that prepare the edges can go.
    fn lighten(&mut self, whole: PerEdge) {
        let (value, _) = whole;
        let known = self.known;
        let size = |value: ValueId| known[value].fact().element_count();
        let formula = Formula::new(known, whole, known[value].readers());
        if formula.pieces().any(|piece| size(piece) > size(value)) {
            self.recompute(whole, &formula, PIECES);
        } else {
            for gather in formula.gathers() {
                self.recompute(gather, &Formula::new(known, gather, []), 1);
            }
        }
    }

    /// Replaces a tensor by `formula`, computed for so many `pieces` of the edges and joined.
    fn recompute(&mut self, (value, axis): PerEdge, formula: &Formula, pieces: usize) {
        let known = self.known;
        let edge_count = known[value].fact().size(axis).unwrap_or(0);
        let edges = Vec::from_iter(0..edge_count);
        let edges_per_piece = edge_count.div_ceil(pieces).max(1);
        self.replace(value, |builder| {
            fold_shapes(builder, known, formula)?;
            let mut built = Vec::new();
            for piece in edges.chunks(edges_per_piece) {
                built.push(formula.build(builder, piece, &[piece.len()])?);
            }
            Ok(builder.patch.concat(&built, axis)?)
        });
    }

    /// Removes an If that only passes a scatter's result on. The TorchScript exporter declares wrong shapes
    /// inside these, which ONNX's checker notices once it can infer the right ones.
    fn bypass(&mut self, node: NodeId) {
        let known = self.known;
        let graph = self.rewriter.graph();
        let [Some(result)] = known[node].outputs[..] else { return };
        let is_bucketed = |source: &ValueId| {
            let was_scatter = known[source].producer().is_some_and(|node| known.is_scatter(node));
            was_scatter && graph[source].producer().is_some_and(|node| !graph.is_scatter(node))
        };
        if let Some(source) = known.copied_from(result).filter(is_bucketed) {
            self.replace(result, |_| Ok(source));
        }
    }

    /// Replaces `old`, if it is still computed, by what `build` adds.
    fn replace(&mut self, old: ValueId, build: impl FnOnce(&mut Builder) -> Result<ValueId, Skip>) {
        let Some(node) = self.rewriter.graph()[old].producer() else { return };
        let patch = PatchBuilder::new(self.rewriter.graph(), NAME);
        let mut builder = Builder { patch, earlier: &self.shared, added: Shared::new() };
        let patch = build(&mut builder).and_then(|new| {
            builder.patch.replace(old, new)?;
            Ok((builder.patch.finish()?, builder.added))
        });
        let applied = patch.and_then(|(patch, added)| {
            self.rewriter.apply(patch)?;
            Ok(added)
        });
        match applied {
            Ok(added) if !self.rewriter.is_stopped() => self.shared.extend(added),
            Err(Skip::Declined(reason)) => self.rewriter.decline(NAME, node, reason),
            _ => {}
        }
    }
}

/// Replaces the measured shapes of the tensors in `formula` by constants, since a node that measures a tensor
/// would keep it alive.
fn fold_shapes(builder: &mut Builder, known: &Graph, formula: &Formula) -> Result<(), Skip> {
    let readers = formula.pieces().flat_map(|piece| known[piece].readers()).map(|node| &known[node]);
    let measures: BTreeSet<_> =
        readers.filter(|node| node.op().reads_only_shape()).flat_map(|node| node.outputs()).collect();
    for measure in measures {
        let is_still_computed = builder.patch.graph()[measure].producer().is_some();
        if is_still_computed && let Some(sizes) = known[measure].constant() {
            let sizes = builder.patch.constant(sizes.clone());
            builder.patch.replace(measure, sizes)?;
        }
    }
    Ok(())
}
