//! `Transpose(reshape(Transpose(x)))` and `reshape(Transpose(reshape(x)))` = one Reshape and one Transpose
//!
//! A Transpose moves blocks of neighbouring axes. A reshape that stays within those blocks can change places with
//! it, and then meets its like. Attention layers are full of these.
//!
//! - Nothing else reads the two tensors in between, and all four shapes are known.
//! - The new target can be written as a [constant](super::target).

use super::permutation::{composed, inverse};
use super::query::{input, is_one, output, previous};
use super::target::constant_target;
use crate::graph::{Build, Graph, NodeId, PatchBuilder};
use crate::ops::{Op, permutation};
use crate::rewrite::{Recipe, Skip};
use crate::tensor::Dim;

pub(super) struct MergeShuffles;

impl Recipe for MergeShuffles {
    fn name(&self) -> &str {
        "merge-shuffles"
    }

    fn rewrite(&self, patch: &mut PatchBuilder, node: NodeId) -> Result<(), Skip> {
        let graph = patch.graph();
        let (middle, _) = previous(graph, node)?;
        let (first, _) = previous(graph, middle)?;
        let x = input(graph, first, 0)?;
        let result = output(graph, node)?;
        let merged = match Pair::of(graph, [first, middle, node]).ok_or(Skip::NoMatch)? {
            Pair::ReshapeFirst(shape, perm) => {
                let from = graph[x].fact().shape().unwrap_or_default();
                let reshaped = patch.reshape(x, &constant_target(graph, node, from, &shape)?)?;
                patch.add(Op::Transpose { perm }, &[reshaped])?
            }
            Pair::TransposeFirst(perm) => {
                let moved = patch.add(Op::Transpose { perm }, &[x])?;
                let [from, to] = [moved, result].map(|value| patch.fact(value).shape().unwrap_or_default());
                let target = constant_target(graph, node, from, to)?;
                patch.reshape(moved, &target)?
            }
        };
        patch.consume(first);
        Ok(patch.replace(result, merged)?)
    }
}

/// Two nodes that do the work of three.
enum Pair {
    ReshapeFirst(Vec<Dim>, Vec<usize>),
    TransposeFirst(Vec<usize>),
}

impl Pair {
    fn of(graph: &Graph, nodes: [NodeId; 3]) -> Option<Self> {
        let before = |node: NodeId| graph[graph[node].input(0)?].fact().shape();
        let perms = nodes.map(|node| match &graph[node].op {
            Op::Transpose { perm } => Some(permutation(perm, before(node)?.len())),
            _ => None,
        });
        let moves = |k: usize| perms[k].is_some() || graph[nodes[k]].op.is_reshape();
        if !(0..3).all(moves) {
            return None;
        }
        let [Some(x), Some(y), Some(z)] = nodes.map(before) else { return None };
        match &perms {
            [Some(inner), None, Some(outer)] => {
                if let Some((shape, perm)) = reshape_first(inner, y, z) {
                    return Some(Self::ReshapeFirst(shape, composed(&perm, outer)));
                }
                let perm = transpose_first(outer, z, y)?;
                Some(Self::TransposeFirst(composed(inner, &perm)))
            }
            [None, Some(perm), None] => {
                let result = graph[nodes[2]].output(0)?;
                let target = graph[result].fact().shape()?;
                if let Some((shape, perm)) = reshape_first(perm, z, target) {
                    return Some(Self::ReshapeFirst(shape, perm));
                }
                transpose_first(perm, y, x).map(Self::TransposeFirst)
            }
            _ => None,
        }
    }
}

/// The shape and the permutation that do what `perm`, which gives shape `moved`, and a reshape to `target` do.
fn reshape_first(perm: &[usize], moved: &[Dim], target: &[Dim]) -> Option<(Vec<Dim>, Vec<usize>)> {
    // Axes of size one may go anywhere, so only the others count. `place` is their order before the move.
    let long: Vec<_> = (0..perm.len()).filter(|&axis| !is_one(&moved[axis])).collect();
    let place = |axis: usize| long.iter().filter(|&&other| perm[other] < perm[axis]).count();
    let mut rest = (0..target.len()).peekable();
    let mut blocks = Vec::new();
    // Axes that stay neighbours move as one block. Each block must become a whole number of target axes.
    for block in long.chunk_by(|&a, &b| place(a) + 1 == place(b)) {
        let size = Dim::product(block.iter().map(|&axis| &moved[axis]));
        let mut axes = Vec::new();
        while !Dim::product(axes.iter().map(|&axis: &usize| &target[axis])).is_same(&size) {
            axes.push(rest.next()?);
        }
        while let Some(axis) = rest.next_if(|&axis| is_one(&target[axis])) {
            axes.push(axis);
        }
        blocks.push((place(block[0]), axes));
    }
    blocks.sort();
    let order: Vec<_> = blocks.into_iter().flat_map(|(_, axes)| axes).collect();
    if order.len() != target.len() {
        return None;
    }
    let shape = order.iter().map(|&axis| target[axis].clone()).collect();
    Some((shape, inverse(&order)))
}

/// The permutation that can come before a reshape from `source` to `reshaped`, in place of `perm` after it.
fn transpose_first(perm: &[usize], reshaped: &[Dim], source: &[Dim]) -> Option<Vec<usize>> {
    reshape_first(&inverse(perm), reshaped, source).map(|(_, back)| inverse(&back))
}

#[cfg(test)]
mod tests {
    use crate::recipes::testing::*;

    const NAME: &str = "merge-shuffles";

    fn between_transposes(
        shape: &[usize],
        inner: &[usize],
        target: &[i64],
        outer: &[usize],
    ) -> (Net, [ValueId; 2]) {
        let mut net = Net::with_input(17, shape);
        let moved = net.transpose(net.x(), inner);
        let reshaped = net.view(moved, target);
        let y = net.transpose(reshaped, outer);
        (net, [y, moved])
    }

    fn between_reshapes(shape: &[usize], inner: &[i64], perm: &[usize], outer: &[i64]) -> Model {
        let mut net = Net::with_input(17, shape);
        let reshaped = net.view(net.x(), inner);
        let moved = net.transpose(reshaped, perm);
        let y = net.view(moved, outer);
        net.giving(&[y])
    }

    #[test]
    fn heads_are_split_or_joined_in_one_move() {
        let (net, [y, _]) = between_transposes(&[N, 6, 5], &[0, 2, 1], &[0, 5, 2, 3], &[0, 2, 1, 3]);
        rewrites(NAME, &net.giving(&[y]), "Reshape Transpose");
        let (net, [y, moved]) = between_transposes(&[N, 2, 5, 3], &[0, 2, 1, 3], &[0, 5, 6], &[0, 2, 1]);
        rewrites(NAME, &net.giving(&[y]), "Transpose Reshape");
        declines(NAME, &net.giving(&[y, moved]), "graph output");
    }

    #[test]
    fn a_reshape_within_the_blocks_joins_the_other() {
        rewrites(
            NAME,
            &between_reshapes(&[5, 6], &[5, 2, 3], &[1, 0, 2], &[1, 2, 5, 3, 1]),
            "Reshape Transpose",
        );
        rewrites(
            NAME,
            &between_reshapes(&[N, 2, 3, 4], &[0, 6, 4], &[0, 2, 1], &[0, 24]),
            "Transpose Reshape",
        );
    }

    #[test]
    fn leaves_a_reshape_across_the_blocks() {
        ignores(NAME, &between_reshapes(&[N, 6, 4], &[0, 2, 3, 4], &[0, 2, 1, 3], &[0, 6, 4]));
        let (net, [y, _]) = between_transposes(&[4, 6], &[1, 0], &[4, 6], &[1, 0]);
        ignores(NAME, &net.giving(&[y]));
    }
}
