//! `op(x, Expand(y)) = op(x, y)`, and `op(x, ConstantOfShape) = op(x, its one value)`, if `op` broadcasts by itself
//!
//! - A reshape that only puts axes of size one in front is an Expand too.
//! - `op` is arithmetic, a comparison, a logical operator or Where.
//! - The result is certain to have the same shape as before.
//!
//! The Expand stays for any other reader.

use super::query::{are_same, is_one, output};
use crate::graph::{Build, Graph, NodeId, PatchBuilder, ValueId};
use crate::ops::{Binary, Op};
use crate::rewrite::{Recipe, Skip};
use crate::tensor::{Dim, Tensor, broadcast_shapes};

pub(super) struct RemoveBroadcasts;

impl Recipe for RemoveBroadcasts {
    fn name(&self) -> &str {
        "remove-broadcasts"
    }

    fn rewrite(&self, patch: &mut PatchBuilder, node: NodeId) -> Result<(), Skip> {
        let graph = patch.graph();
        let op = &graph[node].op;
        let result = output(graph, node)?;
        if !matches!(op, Op::Binary(_) | Op::Where) || *op == Binary::PRelu.into() {
            return Err(Skip::NoMatch);
        }
        let found = graph[node].inputs().enumerate().find_map(|(port, value)| {
            let seed = Seed::of(graph, value)?;
            keeps_shape(graph, node, port, seed.shape(graph)?)?.then_some((port, seed))
        });
        let (port, seed) = found.ok_or(Skip::NoMatch)?;
        let mut inputs = graph[node].inputs.clone();
        inputs[port] = Some(match seed {
            Seed::Tensor(value) => value,
            Seed::Number(tensor) => patch.constant(tensor.reshaped(Vec::new())?),
        });
        let new = patch.add_in_place_of(node, op.clone(), inputs)?;
        Ok(patch.replace(result, new)?)
    }
}

/// What a tensor is a broadcast of.
enum Seed<'g> {
    Tensor(ValueId),
    Number(&'g Tensor),
}

impl<'g> Seed<'g> {
    fn of(graph: &'g Graph, value: ValueId) -> Option<Self> {
        match graph.producer(value)? {
            (node, Op::Expand) => graph[node].input(0).map(Self::Tensor),
            (_, Op::ConstantOfShape { value }) => Some(Self::Number(value)),
            (node, Op::Unsqueeze | Op::Reshape { .. }) => {
                graph[node].input(0).filter(|&seed| only_adds_axes(graph, seed, value)).map(Self::Tensor)
            }
            _ => None,
        }
    }

    fn shape(&self, graph: &'g Graph) -> Option<&'g [Dim]> {
        match self {
            Self::Tensor(value) => graph[value].fact().shape(),
            Self::Number(_) => Some(&[]),
        }
    }
}

/// Whether `wide` has the shape of `seed`, after axes of size one.
fn only_adds_axes(graph: &Graph, seed: ValueId, wide: ValueId) -> bool {
    let Some((seed, wide)) = graph[seed].fact().shape().zip(graph[wide].fact().shape()) else { return false };
    let (front, rest) = wide.split_at(wide.len().saturating_sub(seed.len()));
    front.iter().all(is_one) && are_same(seed, rest)
}

/// Whether `node` has the same shape with an operand of shape `narrow` on `port`; `None` if some shape is unknown.
fn keeps_shape(graph: &Graph, node: NodeId, port: usize, narrow: &[Dim]) -> Option<bool> {
    let mut others = graph[node].inputs().enumerate().filter(|&(own, _)| own != port);
    let shape = others.try_fold(narrow.to_vec(), |shape, (_, other)| {
        broadcast_shapes(&shape, graph[other].fact().shape()?)
    })?;
    Some(are_same(&shape, graph[graph[node].output(0)?].fact().shape()?))
}

#[cfg(test)]
mod tests {
    use crate::recipes::testing::*;

    const NAME: &str = "remove-broadcasts";

    /// `op` of `x` and a broadcast of three numbers to 5x3.
    fn expanded(op: Binary, shape: &[usize]) -> Model {
        let mut net = Net::with_input(17, shape);
        let row = net.positive_weights(&[3]);
        let wide = net.add_with(Op::Expand, row, &[&[5, 1]]);
        let y = net.add(op, &[net.x(), wide]);
        net.giving(&[y])
    }

    #[test]
    fn the_other_operand_gives_the_shape() {
        rewrites(NAME, &expanded(Binary::Div, &[5, 1]), "Div");

        let mut net = Net::with_input(17, &[N, 3]);
        let shape = net.add(Op::Shape { start: 0, end: None }, &[net.x()]);
        let twos = net.add(Op::ConstantOfShape { value: Tensor::vector([2f32]) }, &[shape]);
        let y = net.add(Binary::Sub, &[twos, net.x()]);
        rewrites(NAME, &net.giving(&[y]), "Sub");
    }

    #[test]
    fn only_leading_axes_come_by_themselves() {
        let beside_sums = |axis| {
            let mut net = Net::with_input(17, &[3, 3]);
            let sum = Reduce { keep_dims: false, ..Reduce::new(Reduction::Sum) };
            let sums = net.add_with(sum, net.x(), &[&[1]]);
            let wide = net.add_with(Op::Unsqueeze, sums, &[&[axis]]);
            let y = net.add(Binary::Add, &[net.x(), wide]);
            net.giving(&[y])
        };
        rewrites(NAME, &beside_sums(0), "ReduceSum Add");
        ignores(NAME, &beside_sums(1));
    }

    #[test]
    fn leaves_a_broadcast_that_may_widen_the_result() {
        ignores(NAME, &expanded(Binary::Add, &[1, 3]));
        ignores(NAME, &expanded(Binary::Add, &[N, 3]));
    }
}
