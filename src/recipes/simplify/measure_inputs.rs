//! `Shape(inner)[k] = Shape(input)[j]`, where inference has followed an open size from a graph input
//!
//! Equal sizes are then measured once, and no Shape is left on an inner tensor, whose bands would have to be
//! joined for it.
//!
//! - Each size is fixed, or is that of an axis of an input.
//! - It takes no more nodes than the arithmetic that it replaces, unless it prepares for tiling.

use super::query::{are_same, has_open_sizes, output};
use crate::graph::{Build, Graph, NodeId, Origin, PatchBuilder, ValueId};
use crate::ops::Op;
use crate::rewrite::{Recipe, Skip};
use crate::tensor::{DType, Dim, Entry, Tensor};

/// How many tensors the search for a Shape visits. Exporters' arithmetic takes a dozen.
const MOST_STEPS_BACK: usize = 64;

pub(super) struct MeasureInputs {
    may_add_nodes: bool,
}

impl MeasureInputs {
    pub const TO_SIMPLIFY: Self = Self { may_add_nodes: false };
    pub const TO_TILE: Self = Self { may_add_nodes: true };
}

impl Recipe for MeasureInputs {
    fn name(&self) -> &str {
        "measure-inputs"
    }

    fn rewrite(&self, patch: &mut PatchBuilder, node: NodeId) -> Result<(), Skip> {
        let graph = patch.graph();
        let result = output(graph, node)?;
        let fact = graph[result].fact();
        let ends_arithmetic =
            |node: NodeId| !graph[node].outputs().any(|result| graph[result].fact().has_content());
        let is_last = || graph[result].is_output() || graph[result].readers().any(ends_arithmetic);
        if !has_open_sizes(fact) || !is_last() {
            return Err(Skip::NoMatch);
        }
        let (replaced, entries) =
            nodes_from_inner_shape(graph, result).zip(fact.entries()).ok_or(Skip::NoMatch)?;
        let mut measured = match fact.rank() {
            Some(0) => measure(patch, &entries, |axes| Tensor::scalar(axes[0]))?,
            Some(1) => measure_list(patch, &entries)?,
            _ => return Err(Skip::NoMatch),
        };
        if fact.dtype() != DType::I64 {
            measured = patch.add(Op::Cast { to: fact.dtype() }, &[measured])?;
        }
        if patch.draft().added_nodes() > replaced && !self.may_add_nodes {
            return Err(Skip::NoMatch);
        }
        Ok(patch.replace(result, measured)?)
    }
}

fn measure_list(patch: &mut PatchBuilder, entries: &[Entry]) -> Result<ValueId, Skip> {
    let graph = patch.graph();
    let sizes: Vec<_> = entries.iter().map(|entry| entry.to_dim().unwrap_or(Dim::Unknown)).collect();
    let has_this_shape =
        |input: &&ValueId| graph[*input].fact().shape().is_some_and(|own| are_same(own, &sizes));
    if let Some(&input) = graph.inputs().iter().find(has_this_shape) {
        return Ok(patch.add(Op::Shape { start: 0, end: None }, &[input])?);
    }
    let source = |entry: &Entry| place(graph, entry).map(|(input, _)| input);
    let runs = entries.chunk_by(|a, b| source(a) == source(b));
    let parts = runs.map(|run| match run.iter().map(Entry::number).collect::<Option<Vec<_>>>() {
        Some(numbers) => Ok(patch.ints(&numbers)),
        None => measure(patch, run, Tensor::vector),
    });
    let parts: Vec<_> = parts.collect::<Result<_, _>>()?;
    Ok(patch.concat(&parts, 0)?)
}

/// Adds the nodes that read open sizes off the one input that has them.
fn measure(
    patch: &mut PatchBuilder,
    sizes: &[Entry],
    indices: fn(Vec<i64>) -> Tensor,
) -> Result<ValueId, Skip> {
    let places: Option<Vec<_>> = sizes.iter().map(|size| place(patch.graph(), size)).collect();
    let places = places.ok_or(Skip::NoMatch)?;
    let shape = patch.add(Op::Shape { start: 0, end: None }, &[places[0].0])?;
    let indices = patch.constant(indices(places.iter().map(|&(_, axis)| axis as i64).collect()));
    Ok(patch.add(Op::Gather { axis: 0 }, &[shape, indices])?)
}

/// The first input that has an open size, and on which axis.
fn place(graph: &Graph, entry: &Entry) -> Option<(ValueId, usize)> {
    let Entry::Open(size) = entry else { return None };
    let axis_of = |input: &ValueId| graph[input].fact().shape()?.iter().position(|own| own.is_same(size));
    graph.inputs().iter().find_map(|input| Some((*input, axis_of(input)?)))
}

/// The number of nodes in the arithmetic that ends in `value`, if it measures something other than an input.
fn nodes_from_inner_shape(graph: &Graph, value: ValueId) -> Option<usize> {
    let mut pending = vec![value];
    let mut nodes = Vec::new();
    let mut is_inner = false;
    while nodes.len() < MOST_STEPS_BACK
        && let Some(value) = pending.pop()
    {
        let Some((node, op)) = graph.producer(value).filter(|(node, _)| !nodes.contains(node)) else {
            continue;
        };
        nodes.push(node);
        let mut inputs = graph[node].inputs();
        if op.reads_only_shape() {
            is_inner |= inputs.any(|value| graph[value].origin != Origin::Input);
        } else {
            pending.extend(inputs.filter(|value| has_open_sizes(graph[value].fact())));
        }
    }
    is_inner.then_some(nodes.len())
}

#[cfg(test)]
mod tests {
    use super::MeasureInputs;
    use crate::recipes::testing::*;

    const NAME: &str = "measure-inputs";

    /// A number, expanded to the shape of what `make` makes of `x`.
    fn filled_like(make: fn(&mut Net, ValueId) -> ValueId) -> Model {
        let mut net = Net::with_input(17, &[N, 3, 5, 5]);
        let x = net.x();
        let number = net.positive_weights(&[]);
        let inner = make(&mut net, x);
        let shape = net.add(Op::Shape { start: 0, end: None }, &[inner]);
        let y = net.add(Op::Expand, &[number, shape]);
        net.giving(&[y])
    }

    #[test]
    fn an_open_size_is_measured_on_the_input() {
        let mut net = Net::with_input(17, &[N, 3, 5, 5]);
        let conv = net.plain_conv(net.x());
        let anchors = net.positive_weights(&[1, 4]);
        let repeats = net.sizes(conv, &[0], &[1]);
        let y = net.add(Op::Tile, &[anchors, repeats]);
        rewrites(NAME, &net.giving(&[y]), "Shape Gather Concat Tile");
        rewrites(NAME, &filled_like(|net, x| net.add(Unary::Relu, &[x])), "Shape Expand");
    }

    #[test]
    fn only_tiling_is_worth_more_nodes() {
        ignores(NAME, &filled_like(Net::plain_conv));
        let (result, _) = verified(&MeasureInputs::TO_TILE.into(), &filled_like(Net::plain_conv));
        assert_eq!(operators(&result), "Shape Gather Concat Expand");
    }
}
