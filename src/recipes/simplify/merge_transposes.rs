//! `Transpose(Transpose(x, p), q) = Transpose(x, p ∘ q)`, which is `x` if that moves no axis
//!
//! This always holds. The inner node stays for any other reader.

use super::query::{input, output, previous};
use crate::graph::{Build, NodeId, PatchBuilder};
use crate::ops::{Op, permutation};
use crate::rewrite::{Recipe, Skip};

pub(super) struct MergeTransposes;

impl Recipe for MergeTransposes {
    fn name(&self) -> &str {
        "merge-transposes"
    }

    fn rewrite(&self, patch: &mut PatchBuilder, node: NodeId) -> Result<(), Skip> {
        let graph = patch.graph();
        let Op::Transpose { perm: outer } = &graph[node].op else { return Err(Skip::NoMatch) };
        let (first, Op::Transpose { perm: inner }) = previous(graph, node)? else {
            return Err(Skip::NoMatch);
        };
        // Two reversals cancel whatever the rank, so zero will do if neither lists its axes.
        let rank = inner.len().max(outer.len());
        let inner = permutation(inner, rank);
        let perm: Option<Vec<_>> =
            permutation(outer, rank).iter().map(|&axis| inner.get(axis).copied()).collect();
        let x = input(graph, first, 0)?;
        let perm = perm.ok_or(Skip::NoMatch)?;
        let merged = if perm.is_sorted() { x } else { patch.add(Op::Transpose { perm }, &[x])? };
        Ok(patch.replace(output(graph, node)?, merged)?)
    }
}

#[cfg(test)]
mod tests {
    use crate::recipes::testing::*;

    const NAME: &str = "merge-transposes";

    #[test]
    fn composes_in_the_right_order_or_cancels() {
        let cases: [(&[usize], &[usize], _); 4] = [
            (&[1, 0, 2], &[0, 2, 1], "Transpose Relu"),
            (&[], &[1, 2, 0], "Transpose Relu"),
            (&[1, 2, 0], &[2, 0, 1], "Relu"),
            (&[], &[], "Relu"),
        ];
        for (inner, outer, expected) in cases {
            let mut net = Net::with_input(17, &[3, 3, 3]);
            let first = net.transpose(net.x(), inner);
            let second = net.transpose(first, outer);
            let y = net.add(Unary::Relu, &[second]);
            rewrites(NAME, &net.giving(&[y]), expected);
        }
    }
}
