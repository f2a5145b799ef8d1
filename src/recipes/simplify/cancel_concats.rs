//! `Concat(x[..k], x[k..]) = x`, and `Concat(a, b)[..len(a)] = a`, for cuts by Slice or Split
//!
//! - The cuts are along the joined axis alone, with a step of one, and the sizes along it are fixed.
//! - For the first, the parts are all of `x`, in order.
//! - For the second, every reader of the Concat takes exactly one part. If the Concat had to stay, its parts
//!   would be held in memory beside it.

use std::collections::HashMap;
use std::ops::Range;

use super::merge_concats::joined_axis;
use super::query::{input, output};
use crate::graph::{Graph, NodeId, PatchBuilder, ValueId};
use crate::ops::{Op, axis_index, slice_bounds};
use crate::rewrite::{Recipe, Skip};

pub(super) struct CancelConcats;

impl Recipe for CancelConcats {
    fn name(&self) -> &str {
        "cancel-concats"
    }

    fn rewrite(&self, patch: &mut PatchBuilder, node: NodeId) -> Result<(), Skip> {
        let graph = patch.graph();
        let axis = joined_axis(graph, node).ok_or(Skip::NoMatch)?;
        let result = output(graph, node)?;
        let parts = laid_out(graph, graph[node].inputs(), axis).ok_or(Skip::NoMatch)?;
        if let Some(whole) = whole_of(graph, &parts, axis) {
            return Ok(patch.replace(result, whole)?);
        }
        if graph[result].readers().len() == 0 {
            return Err(Skip::NoMatch);
        }
        let parts: HashMap<_, _> = parts.into_iter().map(|(part, range)| (range, part)).collect();
        for reader in graph[result].readers() {
            if input(graph, reader, 0)? != result {
                return Err(Skip::NoMatch);
            }
            for (piece, range) in pieces(graph, reader, axis).ok_or(Skip::NoMatch)? {
                patch.replace(piece, *parts.get(&range).ok_or(Skip::NoMatch)?)?;
            }
        }
        patch.consume(node);
        Ok(())
    }
}

/// Tensors with the positions that they take up along one axis of a larger one.
type Pieces = Vec<(ValueId, Range<usize>)>;

/// `parts`, one after the other along `axis`.
fn laid_out(graph: &Graph, parts: impl Iterator<Item = ValueId>, axis: usize) -> Option<Pieces> {
    let mut end = 0;
    let place = |part: ValueId| {
        let start = end;
        end += graph[part].fact().size(axis)?;
        Some((part, start..end))
    };
    parts.map(place).collect()
}

/// The results of `node`, if it cuts its input along `axis` alone.
fn pieces(graph: &Graph, node: NodeId, axis: usize) -> Option<Pieces> {
    let whole = graph[graph[node].input(0)?].fact();
    match graph[node].op {
        Op::Slice => {
            let [bounds] = slice_bounds(&graph.operands(node)).ok()?[..] else { return None };
            if bounds.axis != axis || bounds.step < 0 {
                return None;
            }
            let range = bounds.span(whole.size(axis)?).range()?;
            Some(vec![(graph[node].output(0)?, range)])
        }
        Op::Split { axis: own } if axis_index(own, whole.rank()?) == Ok(axis) => {
            let has_all_parts = graph[node].outputs.iter().all(Option::is_some);
            if has_all_parts { laid_out(graph, graph[node].outputs(), axis) } else { None }
        }
        _ => None,
    }
}

/// The tensor that `parts` were cut from, if each lies where it was and none is missing.
fn whole_of(graph: &Graph, parts: &Pieces, axis: usize) -> Option<ValueId> {
    let source = |part: ValueId| graph[graph[part].producer()?].input(0);
    let whole = source(parts.first()?.0)?;
    let mut places = HashMap::new();
    for (part, range) in parts {
        if !places.contains_key(part) {
            places.extend(pieces(graph, graph[part].producer()?, axis)?);
        }
        let is_in_place = source(*part) == Some(whole) && places.get(part) == Some(range);
        if !is_in_place {
            return None;
        }
    }
    (graph[whole].fact().size(axis) == Some(parts.last()?.1.end)).then_some(whole)
}

#[cfg(test)]
mod tests {
    use crate::recipes::testing::*;

    const NAME: &str = "cancel-concats";

    fn rejoined(axis: usize, cut: fn(&mut Net, ValueId) -> Vec<ValueId>) -> Model {
        let mut net = Net::with_input(17, &[4, 4]);
        let relu = net.add(Unary::Relu, &[net.x()]);
        let parts = cut(&mut net, relu);
        let y = net.concat(&parts, axis).unwrap();
        net.giving(&[y])
    }

    fn halves(net: &mut Net, value: ValueId) -> Vec<ValueId> {
        net.add_node(Op::Split { axis: -1 }, &[Some(value)], 2).unwrap()
    }

    fn cut_again(at: usize, is_output: bool) -> Model {
        let mut net = Net::with_input(17, &[N, 3]);
        let parts = [Unary::Sin, Unary::Cos].map(|op| net.add(op, &[net.x()]));
        let joined = net.concat(&parts, 1).unwrap();
        let outputs = [net.slice(joined, 1, 3..6).unwrap(), net.slice(joined, 1, 0..at).unwrap(), joined];
        net.giving(&outputs[..2 + usize::from(is_output)])
    }

    #[test]
    fn all_parts_in_order_are_the_whole() {
        rewrites(NAME, &rejoined(1, halves), "Relu");
        rewrites(
            NAME,
            &rejoined(0, |net, x| [0..1, 1..9].map(|rows| net.slice(x, 0, rows).unwrap()).into()),
            "Relu",
        );
        ignores(NAME, &rejoined(0, halves));
        ignores(NAME, &rejoined(1, |net, x| halves(net, x).into_iter().rev().collect()));
        ignores(NAME, &rejoined(0, |net, x| [0..1, 1..3].map(|rows| net.slice(x, 0, rows).unwrap()).into()));
    }

    #[test]
    fn cuts_at_the_seams_are_the_parts() {
        rewrites(NAME, &cut_again(3, false), "Sin Cos");
        ignores(NAME, &cut_again(2, false));
        declines(NAME, &cut_again(3, true), "graph output");
    }
}
