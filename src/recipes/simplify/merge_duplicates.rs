//! Two nodes with the same operator, attributes and inputs = the first of them
//!
//! - The operator gives the same result each time, so it is no Dropout, If, or unknown operator.
//! - They are no QuantizeLinear or DequantizeLinear, nor lie between these: each 8-bit operator keeps its own.
//! - They are no part of the [bands](super::bands) of a tiled model.

use std::collections::HashMap;

use super::bands::Bands;
use super::query::is_needed;
use crate::graph::{Graph, NodeId, PatchBuilder, ValueId, is_qdq_operator};
use crate::ops::Op;
use crate::rewrite::{Recipe, RewriteError, Rewriter, Skip};
use crate::tensor::Tensor;

/// Constants up to this length, such as axes and bounds, are compared by their elements.
const LONGEST_LITERAL: usize = 64;

pub(super) struct MergeDuplicates;

impl Recipe for MergeDuplicates {
    fn name(&self) -> &str {
        "merge-duplicates"
    }

    fn rewrite_model(&self, rewriter: &mut Rewriter) -> Result<(), RewriteError> {
        let bands = Bands::of(rewriter.model());
        let mut firsts: HashMap<Key, NodeId> = HashMap::new();
        for node in rewriter.graph().nodes().collect::<Vec<_>>() {
            let Some(key) = Key::of(rewriter.graph(), node) else { continue };
            let first = *firsts.entry(key).or_insert(node);
            if first != node {
                rewriter.attempt(self.name(), node, |patch| merge(patch, first, node, bands));
            }
        }
        Ok(())
    }
}

fn merge(patch: &mut PatchBuilder, first: NodeId, twin: NodeId, bands: Bands) -> Result<(), Skip> {
    let graph = patch.graph();
    // An earlier merge may have removed the first node, and given its id to another.
    if Key::of(graph, first) != Key::of(graph, twin) || graph[first].op != graph[twin].op {
        return Err(Skip::NoMatch);
    }
    let is_quantized = matches!(graph[twin].op, Op::QuantizeLinear(_) | Op::DequantizeLinear(_))
        || is_qdq_operator(graph, twin);
    Skip::unless(!is_quantized, "it belongs to an 8-bit operator")?;
    let is_banded = bands.contain(graph, first) || bands.contain(graph, twin);
    Skip::unless(!is_banded, "it belongs to a band")?;
    for (old, new) in graph[twin].outputs().zip(graph[first].outputs()) {
        patch.replace(old, new)?;
    }
    Ok(())
}

/// What equal nodes have in common.
#[derive(PartialEq, Eq, Hash)]
struct Key {
    /// The operator as text, since its floats have no hash.
    op: String,
    inputs: Vec<Option<Operand>>,
    has_output: Vec<bool>,
}

#[derive(PartialEq, Eq, Hash)]
enum Operand {
    Value(ValueId),
    Literal(Tensor),
}

impl Key {
    /// `None` for a node that is gone, dead, or never merged.
    fn of(graph: &Graph, id: NodeId) -> Option<Self> {
        use Op::{Constant, Dropout, Ensemble, Identity, If, Opaque, ZipMap};
        if !graph.contains(id) || !is_needed(graph, id) {
            return None;
        }
        let node = &graph[id];
        let literal =
            |value: ValueId| graph[value].constant().filter(|tensor| tensor.len() <= LONGEST_LITERAL);
        let is_exempt = matches!(
            node.op,
            Opaque(_)
                | If
                | Op::Loop
                | Op::Scan(_)
                | Dropout
                | Identity
                | Constant(_)
                | Ensemble(_)
                | ZipMap { .. }
        );
        if is_exempt {
            return None;
        }
        let operand = |value| literal(value).cloned().map_or(Operand::Value(value), Operand::Literal);
        Some(Self {
            op: format!("{:?}", node.op),
            inputs: node.inputs.iter().map(|input| input.map(operand)).collect(),
            has_output: node.outputs.iter().map(Option::is_some).collect(),
        })
    }
}

#[cfg(test)]
mod tests {
    use crate::recipes::testing::*;
    use crate::recipes::{Depth, Tile};
    use crate::rewrite::Pipeline;

    const NAME: &str = "merge-duplicates";

    /// The sum of what `make` makes of `x`, the first and the second time.
    fn twice(make: impl Fn(&mut Net, ValueId, f32) -> ValueId) -> Model {
        let mut net = Net::with_input(17, &[1, 3, 6, 6]);
        let x = net.x();
        let parts = [1.0, 2.0].map(|time| make(&mut net, x, time));
        let y = net.add(Binary::Add, &parts);
        net.giving(&[y])
    }

    #[test]
    fn merges_equal_chains_in_one_pass() {
        let chain = |net: &mut Net, x, _| (0..50).fold(x, |last, _| net.with_number(Binary::Add, last, 0.5));
        rewrites(NAME, &twice(chain), &["Add"; 51].join(" "));
    }

    #[test]
    fn attributes_and_constants_must_be_equal() {
        ignores(NAME, &twice(|net, x, alpha| net.add(Unary::Elu { alpha }, &[x])));
        ignores(NAME, &twice(|net, x, time| net.with_number(Binary::Mul, x, time.into())));
    }

    #[test]
    fn both_outputs_stay() {
        let mut net = Net::with_input(17, &[3]);
        let outputs = [(); 2].map(|()| net.add(Unary::Exp, &[net.x()]));
        rewrites(NAME, &net.giving(&outputs), "Exp Identity");
    }

    #[test]
    fn random_results_differ() {
        let model = edited(&twice(|net, x, _| net.add(Unary::Exp, &[x])), |graph| {
            for node in graph.node[..2].iter_mut() {
                node.op_type = Some("RandomUniformLike".into());
            }
        });
        ignores(NAME, &model);
    }

    #[test]
    fn quantized_groups_stay_apart() {
        let requantized = twice(|net, x, _| {
            let bytes = net.with_number(Op::QuantizeLinear(Quantization::default()), x, 0.5);
            net.with_number(Op::DequantizeLinear(Quantization::default()), bytes, 0.5)
        });
        declines(NAME, &requantized, "8-bit");
    }

    #[test]
    fn equal_slices_are_merged_unless_they_cut_bands() {
        let cropped = twice(|net, x, _| {
            let rows = net.slice(x, 2, 0..4).unwrap();
            net.plain_conv(rows)
        });
        rewrites(NAME, &cropped, "Slice Conv Conv Add");

        let mut tiled = twice(|net, x, _| net.plain_conv(x));
        let tile = Tile { depth: Depth::Layers(1), ..Tile::new(2) };
        Pipeline::from(tile).apply(&mut tiled).unwrap();
        declines(NAME, &tiled, "band");
    }
}
