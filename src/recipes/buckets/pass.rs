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
    let wholes =
        BTreeSet::from_iter(scatters.into_iter().flat_map(|node| pass.replace_scatter(node, most_buckets)));
    // From the end, so that whatever a formula reads is still there.
    let mut wholes = Vec::from_iter(wholes);
    wholes.sort_by_key(|(value, _)| known[value].producer().map(|node| known.position(node)));
    wholes.into_iter().rev().for_each(|whole| pass.lighten(whole));
    known.nodes().rev().filter(|&node| *known[node].op() == Op::If).for_each(|node| pass.bypass(node));
}

struct Pass<'a, 'm> {
    rewriter: &'a mut Rewriter<'m>,
    /// The graph as it was, with constants folded. A tensor keeps its id when it is replaced.
    known: &'a Graph,
    shared: Shared,
}

impl Pass<'_, '_> {
    /// Returns the tensors that its buckets take their share of.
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
    fn lighten(&mut self, whole @ (value, _): PerEdge) {
        let (known, size) = (self.known, |value: ValueId| self.known[value].fact().element_count());
        let formula = Formula::new(known, whole, known[value].readers());
        if formula.pieces().any(|piece| size(piece) > size(value)) {
            self.recompute(whole, &formula, PIECES);
        } else {
            formula.gathers().for_each(|gather| self.recompute(gather, &Formula::new(known, gather, []), 1));
        }
    }

    fn recompute(&mut self, (value, axis): PerEdge, formula: &Formula, pieces: usize) {
        let (known, edges) =
            (self.known, Vec::from_iter(0..self.known[value].fact().size(axis).unwrap_or(0)));
        self.replace(value, |builder| {
            fold_shapes(builder, known, formula)?;
            let piece = |edges: &[usize]| formula.build(builder, edges, &[edges.len()]);
            let pieces = edges
                .chunks(edges.len().div_ceil(pieces).max(1))
                .map(piece)
                .collect::<Result<Vec<_>, _>>()?;
            Ok(builder.patch.concat(&pieces, axis)?)
        });
    }

    /// Removes an If that only passes a scatter's result on. The TorchScript exporter declares wrong shapes
    /// inside these, which ONNX's checker notices once it can infer the right ones.
    fn bypass(&mut self, node: NodeId) {
        let (known, graph) = (self.known, self.rewriter.graph());
        let Some(result) = known[node].output(0).filter(|_| known[node].outputs.len() == 1) else { return };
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
        match patch.and_then(|(patch, added)| Ok(self.rewriter.apply(patch).map(|()| added)?)) {
            Ok(added) if !self.rewriter.is_stopped() => self.shared.extend(added),
            Err(Skip::Declined(reason)) => self.rewriter.decline(NAME, node, reason),
            _ => {}
        }
    }
}

/// A node that only measures a tensor would keep it alive.
fn fold_shapes(builder: &mut Builder, known: &Graph, formula: &Formula) -> Result<(), Skip> {
    let readers = formula.pieces().flat_map(|piece| known[piece].readers()).map(|node| &known[node]);
    let measures: BTreeSet<_> =
        readers.filter(|node| node.op().reads_only_shape()).flat_map(|node| node.outputs()).collect();
    for measure in measures {
        if let (Some(_), Some(sizes)) = (builder.patch.graph()[measure].producer(), known[measure].constant())
        {
            let sizes = builder.patch.constant(sizes.clone());
            builder.patch.replace(measure, sizes)?;
        }
    }
    Ok(())
}
