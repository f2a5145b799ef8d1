//! `reshape(reshape(x)) = reshape(x)`, or `x`, for Reshape, Flatten, Squeeze, Unsqueeze, and a Transpose or
//! reduction of nothing but axes of size one
//!
//! - Squeezes and Unsqueezes become one of these where they can, which suits any open sizes.
//! - A target without a 0, which would copy a size from the tensor in between, is used as it is.
//! - Any other must be expressible as a [constant](super::target).
//!
//! The inner node stays for any other reader.

use super::query::{have_same_shape, input, is_one, output, previous, reduces_ones, shape};
use super::target::constant_target;
use crate::graph::{Build, Graph, NodeId, PatchBuilder, ValueId};
use crate::ops::{Op, permutation};
use crate::rewrite::{Recipe, Skip};

pub(super) struct MergeReshapes;

impl Recipe for MergeReshapes {
    fn name(&self) -> &str {
        "merge-reshapes"
    }

    fn rewrite(&self, patch: &mut PatchBuilder, node: NodeId) -> Result<(), Skip> {
        let graph = patch.graph();
        let (first, _) = previous(graph, node)?;
        if !(keeps_order(graph, node) && keeps_order(graph, first)) {
            return Err(Skip::NoMatch);
        }
        let x = input(graph, first, 0)?;
        let result = output(graph, node)?;
        let moves_only_ones =
            |node: NodeId| !matches!(graph[node].op, Op::Reshape { .. } | Op::Flatten { .. });
        let both_move_only_ones = moves_only_ones(first) && moves_only_ones(node);
        let squeezed = if both_move_only_ones { squeezing(graph, x, result) } else { None };
        let merged = match squeezed {
            _ if have_same_shape(graph[x].fact(), graph[result].fact()) => x,
            Some((_, axes)) if axes.is_empty() => x,
            Some((op, axes)) => {
                let axes = patch.ints(&axes);
                patch.add(op, &[x, axes])?
            }
            None if has_absolute_target(graph, node) => {
                patch.add(graph[node].op.clone(), &[x, input(graph, node, 1)?])?
            }
            None => {
                let from = graph[x].fact().shape().unwrap_or_default();
                patch.reshape(x, &constant_target(graph, node, from, shape(graph, result)?)?)?
            }
        };
        Ok(patch.replace(result, merged)?)
    }
}

/// Whether `node` gives its input's elements in the same order.
fn keeps_order(graph: &Graph, node: NodeId) -> bool {
    match &graph[node].op {
        Op::Identity => false,
        Op::Transpose { perm } => graph.operands(node).shape(0).is_ok_and(|shape| {
            permutation(perm, shape.len()).into_iter().filter(|&axis| !is_one(&shape[axis])).is_sorted()
        }),
        op => op.is_reshape() || reduces_ones(graph, node),
    }
}

/// Whether `node` is a Reshape whose target copies no size from its input.
fn has_absolute_target(graph: &Graph, node: NodeId) -> bool {
    let Op::Reshape { allow_zero } = graph[node].op else { return false };
    allow_zero || graph.operands(node).ints(1).is_ok_and(|target| !target.contains(&0))
}

/// The Squeeze or Unsqueeze, with its axes, between two tensors whose other axes are known to correspond.
fn squeezing(graph: &Graph, from: ValueId, to: ValueId) -> Option<(Op, Vec<i64>)> {
    let (from, to) = (graph[from].fact().shape()?, graph[to].fact().shape()?);
    let (op, long, short) =
        if from.len() > to.len() { (Op::Squeeze, from, to) } else { (Op::Unsqueeze, to, from) };
    let mut rest = short.iter().peekable();
    let mut axes = Vec::new();
    for (axis, size) in long.iter().enumerate() {
        if rest.next_if(|own| is_one(own) == is_one(size)).is_none() {
            if !is_one(size) {
                return None;
            }
            axes.push(axis as i64);
        }
    }
    rest.next().is_none().then_some((op, axes))
}

#[cfg(test)]
mod tests {
    use crate::recipes::testing::*;

    const NAME: &str = "merge-reshapes";

    fn chain(opset: u32, shape: &[usize], steps: &[(Op, &[i64])]) -> Model {
        let mut net = Net::with_input(opset, shape);
        let last = steps.iter().fold(net.x(), |value, (op, list)| net.add_with(op.clone(), value, &[list]));
        let y = net.add(Unary::Relu, &[last]);
        net.giving(&[y])
    }

    const RESHAPE: Op = Op::Reshape { allow_zero: false };

    #[test]
    fn a_zero_copies_from_the_tensor_in_between() {
        rewrites(
            NAME,
            &chain(17, &[N, 6, 4], &[(RESHAPE, &[0, 3, 8]), (RESHAPE, &[0, 0, 2, -1])]),
            "Reshape Relu",
        );
        rewrites(NAME, &chain(17, &[N, 6], &[(RESHAPE, &[-1]), (RESHAPE, &[-1, 6])]), "Relu");
        rewrites(NAME, &chain(17, &[N, N], &[(Op::Unsqueeze, &[0]), (RESHAPE, &[-1])]), "Reshape Relu");
    }

    #[test]
    fn a_reduction_of_one_element_counts() {
        let reduced = |kind| chain(18, &[N, 6], &[(Op::Unsqueeze, &[1]), (Reduce::new(kind).into(), &[1])]);
        rewrites(NAME, &reduced(Reduction::Mean), "Unsqueeze Relu");
        ignores(NAME, &reduced(Reduction::L2));
    }

    #[test]
    fn squeezes_merge_whatever_is_open() {
        rewrites(NAME, &chain(9, &[N, N], &[(Op::Unsqueeze, &[1]), (Op::Unsqueeze, &[0])]), "Unsqueeze Relu");
        rewrites(
            NAME,
            &chain(17, &[1, N, 1, N], &[(Op::Squeeze, &[-2]), (Op::Squeeze, &[0])]),
            "Squeeze Relu",
        );
        rewrites(NAME, &chain(17, &[N, N], &[(Op::Unsqueeze, &[1]), (Op::Squeeze, &[1])]), "Relu");
    }

    #[test]
    fn leaves_what_no_target_can_say() {
        declines(
            NAME,
            &chain(17, &[1, N, N], &[(Op::Squeeze, &[0]), (RESHAPE, &[0, 1, 1, -1])]),
            "cannot express",
        );
        declines(NAME, &chain(17, &[2, 0], &[(Op::Unsqueeze, &[0]), (RESHAPE, &[2, 1, 0])]), "empty");
    }

    #[test]
    fn a_transpose_counts_if_it_moves_only_ones() {
        let flattened = |channels| {
            let mut net = Net::with_input(17, &[N, channels, 3, 3]);
            let moved = net.transpose(net.x(), &[0, 2, 3, 1]);
            let y = net.view(moved, &[0, -1]);
            net.giving(&[y])
        };
        rewrites(NAME, &flattened(1), "Reshape");
        ignores(NAME, &flattened(2));
    }
}
