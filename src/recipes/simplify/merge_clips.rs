//! `Min(Max(x, low), high) = Clip(x, low, high)`, and so for any two of Relu, Clip, Min and Max
//!
//! - The type is a float that runtimes have Clip for, and nothing else reads the result in between.
//! - Each bound is one constant number, and no NaN.
//! - Together they bound `x` on both sides, since runtimes disagree on whether an absent bound clips infinity.
//! - Their ranges overlap.

use super::query::output;
use crate::formulas::{either_way, scalar_beside};
use crate::graph::{Build, Graph, NodeId, PatchBuilder, ValueId};
use crate::ops::{Op, Unary, Variadic};
use crate::rewrite::{Recipe, Skip};
use crate::tensor::{DType, Tensor};

/// Before this opset, onnxruntime has no Clip for float64.
const FIRST_OPSET_OF_DOUBLES: u32 = 12;

pub(super) struct MergeClips;

impl Recipe for MergeClips {
    fn name(&self) -> &str {
        "merge-clips"
    }

    fn rewrite(&self, patch: &mut PatchBuilder, node: NodeId) -> Result<(), Skip> {
        let graph = patch.graph();
        let outer = Clamp::of(graph, node).ok_or(Skip::NoMatch)?;
        let first = graph[outer.x].producer().ok_or(Skip::NoMatch)?;
        let inner = Clamp::of(graph, first).ok_or(Skip::NoMatch)?;
        let low = inner.low.max(outer.low);
        let high = inner.high.min(outer.high);
        let dtype = graph[inner.x].fact().dtype();
        if !dtype.is_float() || low.is_infinite() || high.is_infinite() {
            return Err(Skip::NoMatch);
        }
        let has_clip = dtype != DType::F64 || graph.opset() >= FIRST_OPSET_OF_DOUBLES;
        Skip::unless(has_clip, "runtimes have no Clip for float64 in this opset")?;
        Skip::unless(low <= high, "their ranges do not overlap")?;

        let low = patch.constant(Tensor::from_f64s(dtype, Vec::new(), vec![low])?);
        let high = patch.constant(Tensor::from_f64s(dtype, Vec::new(), vec![high])?);
        let merged = patch.add(Op::Clip, &[inner.x, low, high])?;
        patch.consume(first);
        Ok(patch.replace(output(graph, node)?, merged)?)
    }
}

/// A node that keeps `x` between two bounds, either of which may be infinite.
struct Clamp {
    x: ValueId,
    low: f64,
    high: f64,
}

impl Clamp {
    fn of(graph: &Graph, id: NodeId) -> Option<Self> {
        let node = &graph[id];
        let mut clamp = Self { x: node.input(0)?, low: f64::NEG_INFINITY, high: f64::INFINITY };
        match node.op {
            Op::Unary(Unary::Relu) => clamp.low = 0.0,
            Op::Clip => {
                if let Some(low) = node.input(1) {
                    clamp.low = graph[low].constant()?.to_scalar()?;
                }
                if let Some(high) = node.input(2) {
                    clamp.high = graph[high].constant()?.to_scalar()?;
                }
            }
            Op::Variadic(op @ (Variadic::Min | Variadic::Max)) if node.inputs.len() == 2 => {
                let (x, bound) = either_way(graph, id)
                    .find_map(|(x, other)| Some((x, scalar_beside(graph, other, x)?)))?;
                clamp.x = x;
                if op == Variadic::Max {
                    clamp.low = bound;
                } else {
                    clamp.high = bound;
                }
            }
            _ => return None,
        }
        // A bound that is NaN fails this comparison too.
        (clamp.low <= clamp.high).then_some(clamp)
    }
}

#[cfg(test)]
mod tests {
    use crate::recipes::testing::*;

    use Variadic::{Max, Min};

    const NAME: &str = "merge-clips";

    fn bounded(opset: u32, steps: [(Variadic, f64); 2]) -> Model {
        let mut net = Net::with_input(opset, &[N, 40]);
        let y = steps.into_iter().fold(net.x(), |last, (op, bound)| net.with_number(op, last, bound));
        net.giving(&[y])
    }

    #[test]
    fn min_with_max_is_one_clip() {
        rewrites(NAME, &bounded(17, [(Max, -0.5), (Min, 0.25)]), "Clip");
        rewrites(NAME, &bounded(9, [(Min, 0.25), (Max, -0.5)]), "Clip");
    }

    #[test]
    fn relu_with_clip_is_one_clip() {
        let mut net = Net::with_input(17, &[N, 40]);
        let operands = [net.add(Unary::Relu, &[net.x()]), net.filled(&[], -0.5), net.filled(&[], 0.25)];
        let clipped = net.add(Op::Clip, &operands);
        let y = net.add(Unary::Relu, &[clipped]);
        rewrites(NAME, &net.giving(&[y]), "Clip");
        declines(NAME, &net.giving(&[operands[0], clipped]), "output");
    }

    #[test]
    fn leaves_one_side_ranges_apart_and_nan() {
        ignores(NAME, &bounded(17, [(Max, 0.0), (Max, 1.0)]));
        ignores(NAME, &bounded(17, [(Max, f64::NAN), (Min, 1.0)]));
        declines(NAME, &bounded(17, [(Max, 1.0), (Min, 0.0)]), "overlap");
    }
}
