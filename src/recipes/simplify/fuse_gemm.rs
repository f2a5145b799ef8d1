//! `MatMul(a, b) + c = Gemm(a, b, c)`, and so for a Gemm that has no `c` yet
//!
//! - `a` and `b` are float matrices, and nothing else reads their product.
//! - `c` is certain to broadcast to the product's shape without widening it.
//! - No operand is dequantized: runtimes would no longer recognise the 8-bit MatMul.
//!
//! `Gemm(Transpose(a), b) = Gemm(a, b)` with `transA`, and so for `b`.

use super::query::{either_way, input, never_widens, output};
use crate::graph::{Build, Graph, NodeId, PatchBuilder, ValueId};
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
    let is_quantized =
        graph.predecessors(node).any(|other| matches!(graph[other].op, Op::DequantizeLinear(_)));
    Skip::unless(!is_quantized, "the product is quantized")?;
    Skip::unless(graph[product].fact().dtype().is_float(), "runtimes have Gemm only for floats")?;
    Skip::unless(never_widens(graph, c, product), "the addend may widen the product")?;
    patch.consume(node);
    Ok(patch.add(Gemm { beta: 1.0, ..gemm }, &[a, b, c])?)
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
            && permutation(perm, 2) == [1, 0]
        {
            (*operand, *flag) = (graph[transpose].input(0), !*flag);
        }
    }
    if inputs == graph[node].inputs {
        return Err(Skip::NoMatch);
    }
    Ok(patch.add_node(gemm.into(), &inputs, 1)?[0])
}
