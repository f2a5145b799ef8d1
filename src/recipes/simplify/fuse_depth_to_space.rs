//! `Reshape(Transpose(Reshape(x))) = DepthToSpace(x)`, where they move blocks of channels into the image
//!
//! - `x` is a float image of shape `[n, c * b * b, h, w]`, and the result has shape `[n, c, h * b, w * b]`.
//! - The channels are split and moved in one of the operator's two orders. The order of PyTorch's pixel shuffle
//!   needs opset 11, unless `c` is 1 and the two are the same.
//! - Nothing else reads the tensors in between.

use super::query::{are_same, input, output, previous};
use crate::graph::{Build, NodeId, PatchBuilder};
use crate::ops::{BlockOrder, Op};
use crate::rewrite::{Recipe, Skip};
use crate::tensor::Dim;

pub(super) struct FuseDepthToSpace;

impl Recipe for FuseDepthToSpace {
    fn name(&self) -> &str {
        "fuse-depth-to-space"
    }

    fn rewrite(&self, patch: &mut PatchBuilder, node: NodeId) -> Result<(), Skip> {
        let graph = patch.graph();
        let Op::Reshape { .. } = graph[node].op else { return Err(Skip::NoMatch) };
        let (transpose, Op::Transpose { perm }) = previous(graph, node)? else { return Err(Skip::NoMatch) };
        let (first, Op::Reshape { .. }) = previous(graph, transpose)? else { return Err(Skip::NoMatch) };
        let x = input(graph, first, 0)?;
        let result = output(graph, node)?;
        let [from, split, to] = [x, output(graph, first)?, result].map(|value| graph[value].fact().shape());
        let found = from.zip(split).zip(to).and_then(|((from, split), to)| shuffle(from, split, perm, to));
        let op = found.ok_or(Skip::NoMatch)?;
        Skip::unless(graph[x].fact().dtype().is_float(), "runtimes have DepthToSpace only for floats")?;
        let fused = patch.add(op, &[x])?;
        patch.consume(first);
        Ok(patch.replace(result, fused)?)
    }
}

/// The DepthToSpace that takes shape `from` through `split`, permuted by `perm`, to shape `to`.
fn shuffle(from: &[Dim], split: &[Dim], perm: &[usize], to: &[Dim]) -> Option<Op> {
    let (n, c, [rows, columns], h, w, order) = match (perm, split) {
        ([0, 3, 4, 1, 5, 2], [n, rows, columns, c, h, w]) => (n, c, [rows, columns], h, w, BlockOrder::Dcr),
        ([0, 1, 4, 2, 5, 3], [n, c, rows, columns, h, w]) => (n, c, [rows, columns], h, w, BlockOrder::Crd),
        _ => return None,
    };
    if rows != columns {
        return None;
    }
    let block = rows.fixed()?;
    let fits = are_same(from, &[n.clone(), Dim::product([c, rows, columns]), h.clone(), w.clone()])
        && are_same(to, &[n.clone(), c.clone(), h.times(rows), w.times(columns)]);
    fits.then_some(Op::DepthToSpace {
        block,
        order: if *c == Dim::Fixed(1) { BlockOrder::Dcr } else { order },
    })
}

#[cfg(test)]
mod tests {
    use crate::recipes::testing::*;

    const NAME: &str = "fuse-depth-to-space";

    const CRD: [usize; 6] = [0, 1, 4, 2, 5, 3];

    fn shuffled(dtype: DType, opset: u32, split: [i64; 3], perm: [usize; 6]) -> Model {
        let channels: i64 = split.iter().product();
        let mut net = Net::with_input_of(dtype, opset, &[N, channels as usize, 3, 5]);
        let split = net.view(net.x(), &[&[-1], &split[..], &[3, 5]].concat());
        let moved = net.transpose(split, &perm);
        let y = net.view(moved, &[0, channels / 4, 6, 10]);
        net.giving(&[y])
    }

    #[test]
    fn fuses_both_orders() {
        rewrites(NAME, &shuffled(DType::F32, 11, [3, 2, 2], CRD), "DepthToSpace");
        rewrites(NAME, &shuffled(DType::F32, 10, [1, 2, 2], CRD), "DepthToSpace");
        rewrites(NAME, &shuffled(DType::F32, 9, [2, 2, 3], [0, 3, 4, 1, 5, 2]), "DepthToSpace");
    }

    #[test]
    fn leaves_other_shuffles_types_and_opsets() {
        ignores(NAME, &shuffled(DType::F32, 11, [3, 2, 2], [0, 1, 4, 3, 5, 2]));
        ignores(NAME, &shuffled(DType::F32, 11, [3, 4, 1], CRD));
        declines(NAME, &shuffled(DType::F32, 10, [3, 2, 2], CRD), "opset 10");
        declines(NAME, &shuffled(DType::I32, 11, [3, 2, 2], CRD), "floats");
    }
}
