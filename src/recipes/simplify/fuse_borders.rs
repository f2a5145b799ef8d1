//! `Concat(x[-1:], x, x[:1]) = Pad(x)` in the mode `wrap`, and so for the borders of `edge` and `reflect`
//!
//! - `x` is a float tensor whose size along the axis is fixed, and larger than each border.
//! - Every other part is cut from `x` by Slices along that axis alone.
//! - For `wrap`, the opset is 19 or later.

use super::merge_concats::joined_axis;
use super::query::output;
use crate::graph::{Build, Graph, NodeId, PatchBuilder, ValueId};
use crate::ops::{Op, PadMode, slice_bounds};
use crate::rewrite::{Recipe, Skip};

/// A mirrored border takes two Slices: one cuts it, and one turns it round.
const MOST_SLICES: usize = 2;

/// Wider borders are no padding, and listing their positions would take long.
const WIDEST_BORDER: usize = 1 << 16;

pub(super) struct FuseBorders;

impl Recipe for FuseBorders {
    fn name(&self) -> &str {
        "fuse-borders"
    }

    fn rewrite(&self, patch: &mut PatchBuilder, node: NodeId) -> Result<(), Skip> {
        let graph = patch.graph();
        let axis = joined_axis(graph, node).ok_or(Skip::NoMatch)?;
        let padding = Padding::of(graph, node, axis).ok_or(Skip::NoMatch)?;
        let rank = graph[padding.x].fact().rank().ok_or(Skip::NoMatch)?;
        let mut pads = vec![0; 2 * rank];
        pads[axis] = padding.before as i64;
        pads[rank + axis] = padding.after as i64;
        let pads = patch.ints(&pads);
        let padded = patch.add(Op::Pad { mode: padding.mode }, &[padding.x, pads])?;
        Ok(patch.replace(output(graph, node)?, padded)?)
    }
}

struct Padding {
    x: ValueId,
    mode: PadMode,
    before: usize,
    after: usize,
}

impl Padding {
    fn of(graph: &Graph, concat: NodeId, axis: usize) -> Option<Self> {
        let parts: Vec<_> = graph[concat].inputs().collect();
        let middle = (0..parts.len()).max_by_key(|&place| graph[parts[place]].fact().size(axis))?;
        let x = parts[middle];
        let size = graph[x].fact().size(axis)?;
        let border = |parts: &[ValueId]| {
            let mut all = Vec::new();
            for &part in parts {
                all.extend(positions(graph, part, x, axis)?);
                if all.len() >= size {
                    return None;
                }
            }
            Some(all)
        };
        let before = border(&parts[..middle])?;
        let after = border(&parts[middle + 1..])?;
        if !graph[x].fact().dtype().is_float() || (before.is_empty() && after.is_empty()) {
            return None;
        }
        // Each place in the borders, counted from the start of `x`, with the element that it holds.
        let first = -(before.len() as i64);
        let places = || (first..).zip(&before).chain((size as i64..).zip(&after));
        let fits = |mode: &PadMode| places().all(|(place, &held)| mode.source(place, size) == Some(held));
        let mode = [PadMode::Edge, PadMode::Reflect, PadMode::Wrap].into_iter().find(fits)?;
        Some(Self { x, mode, before: before.len(), after: after.len() })
    }
}

/// The positions along `axis` that Slices take from `x` to make `part`.
fn positions(graph: &Graph, mut part: ValueId, x: ValueId, axis: usize) -> Option<Vec<usize>> {
    let count = graph[part].fact().size(axis)?;
    if count > WIDEST_BORDER {
        return None;
    }
    let mut spans = Vec::new();
    while part != x {
        let (slice, Op::Slice) = graph.producer(part)? else { return None };
        let [bounds] = slice_bounds(&graph.operands(slice)).ok()?[..] else { return None };
        if bounds.axis != axis || spans.len() == MOST_SLICES {
            return None;
        }
        part = graph[slice].input(0)?;
        spans.push(bounds.span(graph[part].fact().size(axis)?));
    }
    let through_spans = |index| spans.iter().fold(index, |index, span| span.at(index));
    Some((0..count).map(through_spans).collect())
}

#[cfg(test)]
mod tests {
    use crate::recipes::testing::*;

    const NAME: &str = "fuse-borders";

    /// Five rows between two cuts of them, each a start, an end and a step.
    fn bordered(opset: u32, cuts: [[i64; 3]; 2]) -> Model {
        let mut net = Net::with_input(opset, &[N, 2, 5, 3]);
        let x = net.x();
        let [top, bottom] =
            cuts.map(|[start, end, step]| net.add_with(Op::Slice, x, &[&[start], &[end], &[2], &[step]]));
        let y = net.concat(&[top, x, bottom], 2).unwrap();
        net.giving(&[y])
    }

    const CIRCULAR: [[i64; 3]; 2] = [[-2, i64::MAX, 1], [0, 1, 1]];

    #[test]
    fn finds_each_mode() {
        let cases = [
            (CIRCULAR, PadMode::Wrap),
            ([[0, 1, 1], [4, 5, 1]], PadMode::Edge),
            ([[2, 0, -1], [3, 1, -1]], PadMode::Reflect),
        ];
        for (cuts, mode) in cases {
            let result = rewrites(NAME, &bordered(19, cuts), "Pad");
            let graph = result.graph();
            assert!(graph.nodes().all(|node| *graph[node].op() == Op::Pad { mode }));
        }
    }

    #[test]
    fn leaves_other_borders_and_wrapping_in_older_opsets() {
        ignores(NAME, &bordered(19, [[0, 1, 1], [0, 1, 1]]));
        declines(NAME, &bordered(17, CIRCULAR), "opset 17");
    }
}
