//! `d / sqrt(mean(d²) + epsilon) * scale + bias = LayerNormalization(x, scale, bias)`, with `d = x - mean(x)`
//!
//! - The opset is 17 or later, and the type float32, in which the operator keeps its statistics.
//! - Both means keep their axes, which are the same, are the last ones, and have fixed sizes.
//! - `epsilon` is one constant number. Nothing else reads a part of the formula.
//! - The Mul and the Add are taken in only if their operand has exactly the shape of those axes.
//! - No later node [magnifies](super::rounding) the change in rounding.

use super::growth::forbid_growth;
use super::query::{output, shape};
use super::rounding::{Arithmetic, forbid_reordering};
use crate::formulas::{SpelledLayerNorm, either_way};
use crate::graph::{Build, Graph, NodeId, PatchBuilder, ValueId};
use crate::ops::{Binary, Op};
use crate::rewrite::{Recipe, Skip};
use crate::tensor::{DType, Tensor, fixed_dims};

pub(super) struct FuseLayerNorm;

impl Recipe for FuseLayerNorm {
    fn name(&self) -> &str {
        "fuse-layernorm"
    }

    fn rewrite(&self, patch: &mut PatchBuilder, node: NodeId) -> Result<(), Skip> {
        let graph = patch.graph();
        let SpelledLayerNorm { x, axes, epsilon, nodes } =
            SpelledLayerNorm::ending_in(graph, node).ok_or(Skip::NoMatch)?;
        let shape = shape(graph, x)?;
        let axis = shape.len() - axes.len();
        Skip::unless(axes.first() == Some(&axis), "it normalises other axes than the last ones")?;
        Skip::unless(graph[x].fact().dtype() == DType::F32, "it is not in float32")?;
        let sizes = fixed_dims(&shape[axis..]).filter(|sizes| !sizes.contains(&0));
        let sizes = sizes.ok_or_else(|| Skip::declined("the axes that it normalises are open or empty"))?;

        let mut result = output(graph, node)?;
        let mut take = |op| {
            let (operand, next) = applied_to(graph, result, op, &sizes)?;
            result = next;
            Some(operand)
        };
        let scale = take(Binary::Mul);
        let bias = take(Binary::Add);
        forbid_reordering(graph, result, Arithmetic::Approximate)?;
        let scale = match scale {
            Some(scale) => scale,
            None => {
                let count = sizes.iter().product();
                forbid_growth(graph, &nodes, &[], DType::F32.bytes_for(count))?;
                patch.constant(Tensor::new(sizes, vec![1f32; count])?)
            }
        };
        let inputs: Vec<_> = [x, scale].into_iter().chain(bias).collect();
        let fused = patch.add(Op::LayerNormalization { axis: -(axes.len() as i64), epsilon }, &inputs)?;
        for node in nodes {
            patch.consume(node);
        }
        Ok(patch.replace(result, fused)?)
    }
}

/// The other operand and the result, if only an `op` reads `value`, with an operand of shape `sizes`.
fn applied_to(graph: &Graph, value: ValueId, op: Binary, sizes: &[usize]) -> Option<(ValueId, ValueId)> {
    let node = graph.sole_reader(value).filter(|&node| graph[node].op == op.into())?;
    let (_, operand) = either_way(graph, node).find(|&(own, _)| own == value)?;
    (graph[operand].fact().fixed_shape()? == sizes).then_some((operand, graph[node].output(0)?))
}

#[cfg(test)]
mod tests {
    use crate::recipes::testing::*;

    const NAME: &str = "fuse-layernorm";

    fn normalised(mut net: Net, axes: &[i64], affine: &[(Binary, &[usize])]) -> Model {
        let mean = net.add_with(Reduce::new(Reduction::Mean), net.x(), &[axes]);
        let centred = net.add(Binary::Sub, &[net.x(), mean]);
        let square = net.with_number(Binary::Pow, centred, 2.0);
        let variance = net.add_with(Reduce::new(Reduction::Mean), square, &[axes]);
        let padded = net.with_number(Binary::Add, variance, 0.1);
        let deviation = net.add(Unary::Sqrt, &[padded]);
        let mut y = net.add(Binary::Div, &[centred, deviation]);
        for &(op, shape) in affine {
            let operand = net.positive_weights(shape);
            y = net.add(op, &[y, operand]);
        }
        net.giving(&[y])
    }

    #[test]
    fn takes_in_what_has_the_shape_of_the_axes() {
        let model = |axes, affine| normalised(Net::with_input(17, &[N, 4, 4]), axes, affine);
        rewrites(NAME, &model(&[-1], &[(Binary::Mul, &[4]), (Binary::Add, &[4])]), "LayerNormalization");
        rewrites(NAME, &model(&[2, 1], &[(Binary::Add, &[4, 4])]), "LayerNormalization");
        rewrites(NAME, &model(&[2], &[(Binary::Mul, &[4, 1])]), "LayerNormalization Mul");
    }

    #[test]
    fn leaves_what_the_operator_cannot_do() {
        declines(NAME, &normalised(Net::with_input(17, &[N, 4, 4]), &[1], &[]), "other axes");
        declines(NAME, &normalised(Net::with_input(17, &[4, N]), &[1], &[]), "open");
        declines(NAME, &normalised(Net::with_input(17, &[1, 999]), &[1], &[]), "file larger");
        declines(NAME, &normalised(Net::with_input(16, &[N, 4]), &[1], &[]), "opset 16");
        declines(NAME, &normalised(Net::with_input_of(DType::F64, 17, &[N, 4]), &[1], &[]), "float32");
    }
}
