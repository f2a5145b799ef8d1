//! `A B = [A B₁ | A B₂] = [A₁ B ; A₂ B] = A₁ B₁ + A₂ B₂`, for MatMul and Gemm.
//!
//! The size that is cut must be known. Sizes need not divide, and weights stay whole behind their Slices.

use std::ops::Range;

use super::check_unquantized;
use crate::graph::{Build, Graph, NodeId, PatchBuilder, ValueId};
use crate::limits;
use crate::ops::{Binary, Op};
use crate::rewrite::{Recipe, RewriteError, Rewriter, Skip};
use crate::tensor::Tensor;

pub(super) struct TileMatMul {
    pub slices: usize,
    pub along: Along,
    /// All products, if empty.
    pub nodes: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::EnumString)]
#[strum(serialize_all = "lowercase")]
pub(super) enum Along {
    Rows,
    Columns,
    /// The axis that is summed over.
    Depth,
}

impl Recipe for TileMatMul {
    fn name(&self) -> &str {
        "tile-matmul"
    }

    fn rewrite_model(&self, rewriter: &mut Rewriter) -> Result<(), RewriteError> {
        let graph = rewriter.graph();
        let is_absent =
            |name: &&String| !graph.find_node(name).is_some_and(|node| is_product(graph[node].op()));
        let why = match self.nodes.iter().find(is_absent) {
            Some(name) => {
                format!("there is no MatMul or Gemm `{name}`; `aidge-rs match 'MatMul|Gemm'` lists them")
            }
            None if self.slices > limits::SLICES => format!("the limit is {} slices", limits::SLICES),
            None => return Ok(()),
        };
        Err(RewriteError::new(self.name(), why))
    }

    fn rewrite(&self, patch: &mut PatchBuilder, node: NodeId) -> Result<(), Skip> {
        let graph = patch.graph();
        let op = graph[node].op();
        let y = graph[node].output(0).ok_or(Skip::NoMatch)?;
        let is_chosen = self.nodes.is_empty()
            || self.nodes.iter().any(|name| [graph[node].name(), graph[y].name()].contains(&&**name));
        if !is_product(op) || !is_chosen || self.slices == 1 {
            return Err(Skip::NoMatch);
        }
        check_unquantized(graph, node)?;
        let cut = Cut::new(graph, node, self.along)?;
        let count = self.slices.min(cut.size);
        Skip::unless(count > 1, "it has only one element along that axis")?;
        let range = |k: usize| k * cut.size / count..(k + 1) * cut.size / count;
        let parts: Vec<_> = (0..count).map(|k| cut.part(patch, node, range(k))).collect::<Result<_, _>>()?;
        let whole = match cut.joined_axis {
            Some(axis) => patch.concat(&parts, axis)?,
            None => {
                parts[1..].iter().try_fold(parts[0], |sum, &part| patch.add(Binary::Add, &[sum, part]))?
            }
        };
        Ok(patch.replace(y, whole)?)
    }

    fn repeats(&self) -> bool {
        false
    }
}

fn is_product(op: &Op) -> bool {
    matches!(op.unquantized(), Op::MatMul | Op::Gemm(_))
}

/// Where one product is cut.
struct Cut {
    size: usize,
    /// The axis of each input, unless every part reads all of it.
    input_axes: [Option<usize>; 3],
    /// The axis of the output, unless the parts are added up.
    joined_axis: Option<usize>,
}

impl Cut {
    fn new(graph: &Graph, node: NodeId, along: Along) -> Result<Self, Skip> {
        let fact = |port| graph[node].input(port).map(|input| graph[input].fact());
        let rank = |port| {
            fact(port).and_then(|fact| fact.rank()).ok_or_else(|| Skip::declined("its shapes are not known"))
        };
        let (a, b) = (rank(0)?, rank(1)?);
        let (turn_a, turn_b) =
            if let Op::Gemm(gemm) = graph[node].op() { (gemm.trans_a, gemm.trans_b) } else { (false, false) };
        // Each matrix's own axis and the one that is summed over; a vector has only the latter.
        let (rows, a_depth) = if turn_a && a > 1 { (Some(a - 1), a - 2) } else { (a.checked_sub(2), a - 1) };
        let (columns, b_depth) = if turn_b {
            (Some(0), 1)
        } else if b > 1 {
            (Some(b - 1), b - 2)
        } else {
            (None, 0)
        };
        let (axes, from_end) = match along {
            Along::Rows => ([rows, None], Some(1 + usize::from(b > 1))),
            Along::Columns => ([None, columns], Some(1)),
            Along::Depth => ([Some(a_depth), Some(b_depth)], None),
        };
        Skip::unless(axes != [None, None], "a vector has no such axis")?;
        let size = (0..2).find_map(|port| fact(port)?.size(axes[port]?));
        let size =
            size.ok_or_else(|| Skip::declined("the size to cut is open; give the inputs fixed shapes"))?;
        let addend = match (fact(2), from_end) {
            (Some(addend), Some(from_end)) => {
                rank(2)?.checked_sub(from_end).filter(|&axis| addend.size(axis) != Some(1))
            }
            _ => None,
        };
        let is_sized = |axis| fact(2).is_some_and(|addend| addend.size(axis).is_some());
        Skip::unless(addend.is_none_or(is_sized), "its addend may or may not be broadcast")?;
        let output_rank = a.max(b) - usize::from(a == 1 || b == 1);
        Ok(Self {
            size,
            input_axes: [axes[0], axes[1], addend],
            joined_axis: from_end.map(|k| output_rank - k),
        })
    }

    fn part(&self, patch: &mut PatchBuilder, node: NodeId, range: Range<usize>) -> Result<ValueId, Skip> {
        let graph = patch.graph();
        let slice = |(input, axis): (ValueId, Option<usize>)| {
            axis.map_or(Ok(input), |axis| patch.slice(input, axis, range.clone()))
        };
        let mut inputs: Vec<_> =
            graph[node].inputs().zip(self.input_axes).map(slice).collect::<Result<_, _>>()?;
        // Only the first partial sum takes the addend. Before opset 11 the others need one too.
        if self.joined_axis.is_none() && range.start > 0 && inputs.len() == 3 {
            let dtype = patch.fact(inputs.remove(2)).dtype();
            if graph.opset() < 11 {
                inputs.push(patch.constant(Tensor::from_bytes(
                    dtype,
                    vec![1],
                    vec![0; dtype.bytes_for(1)].into(),
                )?));
            }
        }
        Ok(patch.add(graph[node].op().clone(), &inputs)?)
    }
}

#[cfg(test)]
mod tests {
    use super::super::testing::{random, rewritten};
    use super::*;
    use crate::ops::Gemm;
    use crate::rewrite::{Outcome, Pipeline};
    use crate::{DType, Fact, Model};

    fn product(opset: u32, op: Op, shapes: &[&[usize]]) -> Graph {
        let mut graph = Graph::new(opset);
        let mut inputs =
            vec![graph.add_input("x", Fact::new(DType::F32, shapes[0].iter().copied())).unwrap()];
        inputs.extend(shapes[1..].iter().map(|shape| graph.constant(random(shape))));
        graph.add(op, &inputs).and_then(|y| graph.add_output("y", y)).unwrap();
        graph
    }

    /// The number of products afterwards.
    fn tiled(graph: Graph, along: Along) -> (usize, Outcome) {
        let (graph, outcome) = rewritten(graph, TileMatMul { slices: 3, along, nodes: Vec::new() });
        (graph.nodes().filter(|&node| is_product(graph[node].op())).count(), outcome)
    }

    #[test]
    fn gemm_is_cut_along_every_axis_however_it_is_transposed_and_broadcast() {
        let addends: [&[usize]; 4] = [&[4, 7], &[7], &[4, 1], &[]];
        for (k, along) in
            (0..16).flat_map(|k| [Along::Rows, Along::Columns, Along::Depth].map(|along| (k, along)))
        {
            let gemm = Gemm { alpha: 0.5, beta: 2.0, trans_a: k & 1 > 0, trans_b: k & 2 > 0 };
            let a = if gemm.trans_a { [5, 4] } else { [4, 5] };
            let b = if gemm.trans_b { [7, 5] } else { [5, 7] };
            assert_eq!(tiled(product([9, 17][k % 2], gemm.into(), &[&a, &b, addends[k / 4]]), along).0, 3);
        }
    }

    #[test]
    fn matmul_is_cut_wherever_it_has_the_axis() {
        let cases: [(&[usize], &[usize], _); 4] = [
            (&[2, 1, 4, 5], &[3, 5, 2], [3, 2, 3]),
            (&[5], &[2, 5, 7], [1, 3, 3]),
            (&[2, 4, 5], &[5], [3, 1, 3]),
            (&[1, 5], &[5, 7], [1, 3, 3]),
        ];
        for (a, b, counts) in cases {
            for (along, count) in [Along::Rows, Along::Columns, Along::Depth].into_iter().zip(counts) {
                let (found, outcome) = tiled(product(17, Op::MatMul, &[a, b]), along);
                assert_eq!(
                    (found, outcome.refusals.len()),
                    (count, usize::from(count == 1)),
                    "{a:?} {b:?} {along:?}"
                );
            }
        }
    }

    #[test]
    fn a_node_that_is_not_there_is_an_error() {
        let mut model = Model::new(product(17, Op::MatMul, &[&[2, 2], &[2, 2]]));
        let only = |name: &str| {
            Pipeline::new().then(TileMatMul { slices: 2, along: Along::Rows, nodes: vec![name.into()] })
        };
        assert!(only("absent").apply(&mut model).unwrap_err().to_string().contains("`absent`"));
        assert_eq!(only("y").apply(&mut model).unwrap().changes.len(), 1);
    }
}
