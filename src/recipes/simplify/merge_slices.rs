//! `Slice(Slice(x)) = Slice(x)`
//!
//! - All bounds are constant, and no step is negative: runtimes disagree on how such bounds are clamped.
//! - An axis that both cut has a fixed size.
//! - Only such Slices read the inner result. The new ones take the inner one's place, so that `x` lives no longer.

use super::query::{input, output};
use crate::graph::{Build, NodeId, PatchBuilder, ValueId};
use crate::ops::{Bounds, Op, slice_bounds};
use crate::rewrite::{Recipe, Skip};

pub(super) struct MergeSlices;

impl Recipe for MergeSlices {
    fn name(&self) -> &str {
        "merge-slices"
    }

    fn rewrite(&self, patch: &mut PatchBuilder, node: NodeId) -> Result<(), Skip> {
        let graph = patch.graph();
        let inner = output(graph, node)?;
        let cuts_it = |reader: NodeId| graph[reader].op == Op::Slice && graph[reader].input(0) == Some(inner);
        if graph[node].op != Op::Slice || !graph[inner].readers().any(cuts_it) {
            return Err(Skip::NoMatch);
        }
        let mut readers: Vec<_> = graph[inner].readers().filter(|&reader| cuts_it(reader)).collect();
        readers.sort_by_key(|&reader| graph.position(reader));
        patch.place_after(node);
        for reader in readers {
            let merged = merge(patch, node, reader)?;
            patch.replace(output(graph, reader)?, merged)?;
        }
        patch.consume(node);
        Ok(())
    }
}

/// Adds the Slice that takes what `second` takes from the result of `first`.
fn merge(patch: &mut PatchBuilder, first: NodeId, second: NodeId) -> Result<ValueId, Skip> {
    let graph = patch.graph();
    let x = input(graph, first, 0)?;
    let mut merged = slice_bounds(&graph.operands(first))?;
    let outer = slice_bounds(&graph.operands(second))?;
    Skip::unless(merged.iter().chain(&outer).all(|bounds| bounds.step > 0), "a step is negative")?;
    for outer in outer {
        match merged.iter_mut().find(|inner| inner.axis == outer.axis) {
            Some(inner) => {
                let size = graph[x]
                    .fact()
                    .size(outer.axis)
                    .ok_or_else(|| Skip::declined("both cut an open axis"))?;
                *inner = compose(inner, &outer, size);
            }
            None => merged.push(outer),
        }
    }
    let has_steps = merged.iter().any(|bounds| bounds.step != 1);
    let lists: [fn(&Bounds) -> i64; 4] = [|b| b.start, |b| b.end, |b| b.axis as i64, |b| b.step];
    let mut inputs = vec![x];
    for list in &lists[..if has_steps { 4 } else { 3 }] {
        inputs.push(patch.ints(&merged.iter().map(list).collect::<Vec<_>>()));
    }
    Ok(patch.add(Op::Slice, &inputs)?)
}

/// The bounds that take from an axis of `size` what `outer` takes from the result of `inner`.
fn compose(inner: &Bounds, outer: &Bounds, size: usize) -> Bounds {
    let first = inner.span(size);
    let second = outer.span(first.count);
    let position = |index| first.at(second.at(index)) as i64;
    match second.count {
        0 => Bounds { start: 0, end: 0, step: 1, ..*inner },
        1 => Bounds { start: position(0), end: position(0) + 1, step: 1, ..*inner },
        count => Bounds {
            start: position(0),
            end: position(count - 1) + 1,
            step: first.step * second.step,
            ..*inner
        },
    }
}

#[cfg(test)]
mod tests {
    use crate::ops::Bounds;
    use crate::recipes::testing::*;

    const NAME: &str = "merge-slices";

    /// Each Slice is its start, end, axis and step.
    fn sliced(opset: u32, slices: [[i64; 4]; 2]) -> (Net, [ValueId; 2]) {
        let mut net = Net::with_input(opset, &[N, 20, 4]);
        let mut last = net.x();
        let [inner, outer] = slices.map(|numbers| {
            let lists: Vec<_> = numbers.chunks(1).take(if opset < 10 { 3 } else { 4 }).collect();
            last = net.add_with(Op::Slice, last, &lists);
            last
        });
        (net, [outer, inner])
    }

    fn model(opset: u32, slices: [[i64; 4]; 2]) -> Model {
        let (net, [y, _]) = sliced(opset, slices);
        net.giving(&[y])
    }

    #[test]
    fn composes_bounds_and_steps() {
        rewrites(NAME, &model(17, [[1, -2, 1, 2], [-7, 99, -2, 3]]), "Slice");
        rewrites(NAME, &model(17, [[2, 9, 1, 1], [6, 9, 1, 5]]), "Slice");
        let cut = |start, end| Bounds { axis: 0, start, end, step: 1 };
        assert_eq!(super::compose(&cut(2, 9), &cut(8, 9), 20), cut(0, 0));
        rewrites(NAME, &model(9, [[0, 1, 0, 1], [1, i64::MAX, 2, 1]]), "Slice");
    }

    #[test]
    fn several_slices_may_share_the_first() {
        let (mut net, [y, inner]) = sliced(17, [[0, 20, 1, 2], [0, 4, 2, 2]]);
        let other = net.add_with(Op::Slice, inner, &[&[1], &[4], &[2], &[2]]);
        rewrites(NAME, &net.giving(&[y, other]), "Slice Slice");
        let relu = net.add(Unary::Relu, &[inner]);
        declines(NAME, &net.giving(&[y, other, relu]), "another reader");
    }

    #[test]
    fn leaves_reversals_open_axes_and_shared_results() {
        declines(NAME, &model(17, [[-1, 0, 1, -1], [0, 4, 1, 1]]), "negative");
        declines(NAME, &model(17, [[0, 9, 0, 1], [0, 1, 0, 1]]), "open axis");
        let (net, outputs) = sliced(17, [[0, 9, 1, 1], [0, 4, 1, 1]]);
        declines(NAME, &net.giving(&outputs), "graph output");
    }
}
