//! `MatMul(a, b) + c = Gemm(a, b, c)`, and so for a Gemm that has no `c` yet
//!
//! - `a` and `b` are float matrices, and nothing else reads their product.
//! - `c` is certain to broadcast to the product's shape without widening it.
//! - No operand is dequantized: runtimes would no longer recognise the 8-bit MatMul.
//! - No later node [magnifies](super::rounding) the change in rounding.
//!
//! `Gemm(Transpose(a), b) = Gemm(a, b)` with `transA`, and so for `b`.

use super::query::{input, output};
use super::rounding::{Arithmetic, forbid_reordering};
use crate::formulas::{either_way, never_widens};
use crate::graph::{Graph, NodeId, PatchBuilder, ValueId, reads_quantized};
use crate::ops::{Binary, Gemm, Op, permutation};
use crate::rewrite::{Recipe, Skip};

pub(super) struct FuseGemm;

impl Recipe for FuseGemm {
    fn name(&self) -> &str {
        "fuse-gemm"
    }

    fn rewrite(&self, patch: &mut PatchBuilder, node: NodeId) -> Result<(), Skip> {
        let fused = match patch.graph()[node].op {
            Op::Binary(Binary::Add) => absorb_addend(patch, node)?,
            Op::Gemm(gemm) => absorb_transposes(patch, node, gemm)?,
            _ => return Err(Skip::NoMatch),
        };
        Ok(patch.replace(output(patch.graph(), node)?, fused)?)
    }
}

fn absorb_addend(patch: &mut PatchBuilder, add: NodeId) -> Result<ValueId, Skip> {
    let graph = patch.graph();
    let candidates =
        either_way(graph, add).filter_map(|(product, c)| Some((as_gemm(graph, product)?, product, c)));
    let best = candidates.min_by_key(|&(_, product, _)| graph.sole_reader(product).is_none());
    let ((node, gemm), product, c) = best.ok_or(Skip::NoMatch)?;
    let (a, b) = (input(graph, node, 0)?, input(graph, node, 1)?);
    Skip::unless(!reads_quantized(graph, node), "the product is quantized")?;
    Skip::unless(graph[product].fact().dtype().is_float(), "runtimes have Gemm only for floats")?;
    Skip::unless(never_widens(graph, c, product), "the addend may widen the product")?;
    // A Gemm may start its sums from the addend.
    forbid_reordering(graph, output(graph, add)?, Arithmetic::Approximate)?;
    patch.consume(node);
    Ok(patch.add_in_place_of(node, Gemm { beta: 1.0, ..gemm }.into(), vec![Some(a), Some(b), Some(c)])?)
}

/// The node that computes `value` as a product of two matrices and nothing more.
fn as_gemm(graph: &Graph, value: ValueId) -> Option<(NodeId, Gemm)> {
    let (node, op) = graph.producer(value)?;
    match op {
        Op::MatMul if graph[node].inputs().all(|operand| graph[operand].fact().rank() == Some(2)) => {
            Some((node, Gemm::default()))
        }
        Op::Gemm(gemm) if graph[node].input(2).is_none() => Some((node, *gemm)),
        _ => None,
    }
}

fn absorb_transposes(patch: &mut PatchBuilder, node: NodeId, mut gemm: Gemm) -> Result<ValueId, Skip> {
    let graph = patch.graph();
    let mut inputs = graph[node].inputs.clone();
    for (operand, flag) in inputs.iter_mut().zip([&mut gemm.trans_a, &mut gemm.trans_b]) {
        if let Some((transpose, Op::Transpose { perm })) = operand.and_then(|value| graph.producer(value))
            && permutation(perm, graph.operands(transpose).shape(0).map_or(0, <[_]>::len)) == [1, 0]
        {
            (*operand, *flag) = (graph[transpose].input(0), !*flag);
        }
    }
    if inputs == graph[node].inputs {
        return Err(Skip::NoMatch);
    }
    Ok(patch.add_in_place_of(node, gemm.into(), inputs)?)
}

#[cfg(test)]
mod tests {
    use crate::recipes::testing::*;

    const NAME: &str = "fuse-gemm";

    fn linear(input: &[usize], bias: &[usize]) -> Model {
        let mut net = Net::with_input(9, input);
        let weight = net.positive_weights(&[3, 4]);
        let bias = net.positive_weights(bias);
        let product = net.add(Op::MatMul, &[net.x(), weight]);
        let y = net.add(Binary::Add, &[bias, product]);
        net.giving(&[y])
    }

    /// `a * a + x`, for the `a` that `make` makes of `x`.
    fn square(dtype: DType, op: Op, make: fn(&mut Net, ValueId) -> ValueId) -> Model {
        let mut net = Net::with_input_of(dtype, 17, &[3, 3]);
        let x = net.x();
        let a = make(&mut net, x);
        let product = net.add(op, &[a, a]);
        let y = net.add(Binary::Add, &[product, a]);
        net.giving(&[y])
    }

    #[test]
    fn fuses_any_addend_that_fits() {
        for bias in [&[][..], &[4], &[2, 1], &[2, 4]] {
            rewrites(NAME, &linear(&[2, 3], bias), "Gemm");
        }
        rewrites(NAME, &square(DType::F32, Gemm { beta: 3.0, ..Gemm::default() }.into(), |_, x| x), "Gemm");
    }

    #[test]
    fn leaves_an_addend_that_may_widen() {
        declines(NAME, &linear(&[2, 3], &[5, 1, 4]), "widen");
        declines(NAME, &linear(&[1, 3], &[2, 4]), "widen");
        declines(NAME, &linear(&[N, 3], &[2, 4]), "widen");
        ignores(NAME, &linear(&[5, 2, 3], &[4]));
    }

    #[test]
    fn leaves_integers_and_quantized_products() {
        declines(NAME, &square(DType::I32, Op::MatMul, |_, x| x), "floats");
        let dequantized = |net: &mut Net, x| {
            let scale = net.constant(Tensor::scalar(0.5f32));
            net.add(Op::DequantizeLinear(Quantization::default()), &[x, scale])
        };
        declines(NAME, &square(DType::I8, Op::MatMul, dequantized), "quantized");
    }

    #[test]
    fn absorbs_transposes() {
        let result =
            rewrites(NAME, &square(DType::F32, Op::MatMul, |net, x| net.transpose(x, &[])), "Transpose Gemm");
        let gemm = Gemm { trans_a: true, trans_b: true, ..Gemm::default() };
        assert!(result.graph().nodes().any(|node| result.graph()[node].op == gemm.into()));
    }
}
