//! Arithmetic on shapes, replaced with what inference knows of it:
//!
//! - `Gather(Shape(x), 1) = 3`, and so for any result that follows from fixed sizes alone.
//! - `Reshape(x, [batch, 3, 4]) = Reshape(x, [0, 3, 4])`, where a constant target can say the same.
//! - `Resize(x, sizes) = Resize(x, scales)`, where each ratio is exact in float32.
//! - Where an open size is still needed, it is measured on the graph input that has it. Then no Shape is
//!   left on an inner tensor, which could not be tiled.

use super::query::{input, output, shape};
use super::target::constant_target;
use crate::graph::{Build, Graph, NodeId, Origin, PatchBuilder, ValueId};
use crate::ops::{AspectPolicy, Op, Resize};
use crate::rewrite::{Recipe, Skip};
use crate::tensor::{DType, Dim, Entry, Fact, Tensor};

/// How many tensors the search for a Shape visits. Exporters' arithmetic takes a dozen.
const MOST_STEPS_BACK: usize = 64;

pub(crate) struct FoldShapes;

impl Recipe for FoldShapes {
    fn name(&self) -> &str {
        "fold-shapes"
    }

    fn rewrite(&self, patch: &mut PatchBuilder, node: NodeId) -> Result<(), Skip> {
        let graph = patch.graph();
        let result = output(graph, node)?;
        let is_open = |port| graph[node].input(port).is_some_and(|value| has_open_sizes(graph[value].fact()));
        let new = match (&graph[node].op, graph[result].constant()) {
            (_, Some(_)) if graph[node].inputs().all(|value| graph[value].constant().is_some()) => {
                return Err(Skip::NoMatch);
            }
            (_, Some(tensor)) => patch.constant(tensor.clone()),
            (Op::Reshape { .. }, _) if is_open(1) => fix_reshape(patch, node)?,
            (Op::Resize(resize), _) if is_open(3) => fix_resize(patch, node, resize)?,
            _ if has_open_sizes(graph[result].fact()) => measure_inputs(patch, result)?,
            _ => return Err(Skip::NoMatch),
        };
        Ok(patch.replace(result, new)?)
    }
}

/// Whether this is the result of arithmetic on shapes that are not all fixed.
fn has_open_sizes(fact: &Fact) -> bool {
    fact.has_content() && fact.constant().is_none()
}

fn fix_reshape(patch: &mut PatchBuilder, node: NodeId) -> Result<ValueId, Skip> {
    let graph = patch.graph();
    let data = input(graph, node, 0)?;
    let from = graph[data].fact().shape().unwrap_or_default();
    let target = constant_target(graph, node, from, shape(graph, output(graph, node)?)?)?;
    Ok(patch.reshape(data, &target)?)
}

fn fix_resize(patch: &mut PatchBuilder, node: NodeId, resize: &Resize) -> Result<ValueId, Skip> {
    let graph = patch.graph();
    let data = input(graph, node, 0)?;
    let (from, to) = (shape(graph, data)?, shape(graph, output(graph, node)?)?);
    let scales: Option<Vec<_>> = from.iter().zip(to).map(|(from, to)| exact_scale(from, to)).collect();
    let scales = scales.filter(|_| resize.aspect == AspectPolicy::Stretch);
    let scales = scales.ok_or_else(|| Skip::declined("no constant scales give exactly its sizes"))?;
    let scales = patch.constant(Tensor::vector(scales));
    let on_all_axes = Resize { axes: Vec::new(), ..resize.clone() };
    let roi = graph[node].input(1);
    let has_roi = roi.is_some_and(|roi| graph[roi].fact().element_count() != Some(0));
    Skip::unless(!has_roi, "it has a region of interest")?;
    Ok(patch.add_node(on_all_axes.into(), &[Some(data), roi, Some(scales)], 1)?[0])
}

/// The ratio of two sizes, if it is a whole number or one over a power of two.
fn exact_scale(from: &Dim, to: &Dim) -> Option<f32> {
    let shrinking = || from.over(to).fixed().filter(|factor| factor.is_power_of_two());
    let growing = to.over(from).fixed().filter(|factor| (1..1 << f32::MANTISSA_DIGITS).contains(factor));
    growing.map(|factor| factor as f32).or_else(|| shrinking().map(|factor| 1.0 / factor as f32))
}

/// The last result of some arithmetic on shapes, computed anew from the shapes of the graph's inputs.
fn measure_inputs(patch: &mut PatchBuilder, value: ValueId) -> Result<ValueId, Skip> {
    let (graph, fact) = (patch.graph(), patch.graph()[value].fact());
    let ends_arithmetic =
        |node: NodeId| !graph[node].outputs().any(|result| graph[result].fact().has_content());
    let is_last = graph[value].is_output() || graph[value].readers().any(ends_arithmetic);
    let entries = fact.entries().filter(|_| is_last && measures_inner_tensor(graph, value));
    let entries = entries.ok_or(Skip::NoMatch)?;
    let measured = match fact.rank() {
        Some(0) => measure(patch, &entries[0], Tensor::scalar)?,
        Some(1) => {
            let runs = entries.chunk_by(|a, b| a.number().and(b.number()).is_some());
            let parts = runs.map(|run| match run.iter().map(Entry::number).collect::<Option<Vec<_>>>() {
                Some(numbers) => Ok(patch.ints(&numbers)),
                None => measure(patch, &run[0], |axis| Tensor::vector([axis])),
            });
            let parts: Vec<_> = parts.collect::<Result<_, _>>()?;
            patch.concat(&parts, 0)?
        }
        _ => return Err(Skip::NoMatch),
    };
    match fact.dtype() {
        DType::I64 => Ok(measured),
        to => Ok(patch.add(Op::Cast { to }, &[measured])?),
    }
}

/// Adds the nodes that read an open size off the graph input that has it.
fn measure(patch: &mut PatchBuilder, entry: &Entry, index: fn(i64) -> Tensor) -> Result<ValueId, Skip> {
    let graph = patch.graph();
    let Entry::Open(size) = entry else { return Err(Skip::NoMatch) };
    let axis_of = |value: &ValueId| graph[value].fact().shape()?.iter().position(|own| own.is_same(size));
    let mut places = graph.inputs().iter().filter_map(|value| Some((*value, axis_of(value)?)));
    let (source, axis) = places.next().ok_or(Skip::NoMatch)?;
    let sizes = patch.add(Op::Shape { start: 0, end: None }, &[source])?;
    let index = patch.constant(index(axis as i64));
    Ok(patch.add(Op::Gather { axis: 0 }, &[sizes, index])?)
}

/// Whether the arithmetic that ends in `value` starts from the shape of something other than a graph input.
fn measures_inner_tensor(graph: &Graph, value: ValueId) -> bool {
    let mut pending = vec![value];
    for _ in 0..MOST_STEPS_BACK {
        let Some((node, op)) = pending.pop().and_then(|value| graph.producer(value)) else { break };
        let mut inputs = graph[node].inputs();
        if !op.reads_only_shape() {
            pending.extend(inputs.filter(|value| has_open_sizes(graph[value].fact())));
        } else if inputs.any(|value| graph[value].origin != Origin::Input) {
            return true;
        }
    }
    false
}

#[cfg(test)]
mod tests {
    use crate::recipes::testing::*;

    const NAME: &str = "fold-shapes";

    /// The sizes of `value` on `axes`, followed by `numbers`.
    fn sizes(net: &mut Net, value: ValueId, axes: &[i64], numbers: &[i64]) -> ValueId {
        let shape = net.op(Op::Shape { start: 0, end: None }, &[value]);
        let parts = [net.with_ints(Op::Gather { axis: 0 }, shape, &[axes]), net.ints(numbers)];
        net.op(Op::Concat { axis: 0 }, &parts)
    }

    fn reshaped(shape: &[usize], axes: &[i64], numbers: &[i64]) -> Model {
        let mut net = Net::new(17, shape);
        let x = net.x;
        let target = sizes(&mut net, x, axes, numbers);
        let y = net.op(Op::Reshape { allow_zero: false }, &[x, target]);
        net.giving(&[y])
    }

    fn target(model: &Model) -> Vec<i64> {
        let graph = model.graph();
        graph.operands(graph.nodes().next_back().unwrap()).ints(1).unwrap()
    }

    fn resized(to: [i64; 2]) -> Model {
        let mut net = Net::new(17, &[N, 2, 6, 6]);
        let x = net.x;
        let sizes = sizes(&mut net, x, &[0, 1], &to);
        let linear = Resize { mode: Interpolation::Linear, ..Resize::default() };
        let y = net.add_node(linear.into(), &[Some(x), None, None, Some(sizes)], 1).unwrap();
        net.giving(&y)
    }

    #[test]
    fn fixed_sizes_become_constants() {
        assert_eq!(target(&rewrites(NAME, &reshaped(&[N, 6, 2], &[1], &[-1]), "Concat Reshape")), [6, -1]);
    }

    #[test]
    fn an_open_size_is_copied_or_left_free() {
        assert_eq!(target(&rewrites(NAME, &reshaped(&[N, 6], &[0], &[-1, 2]), "Reshape")), [0, 3, 2]);
        assert_eq!(target(&rewrites(NAME, &reshaped(&[N, 6], &[1, 0], &[1]), "Reshape")), [6, -1, 1]);
        assert_eq!(target(&rewrites(NAME, &reshaped(&[N, 2, N], &[0], &[-1]), "Reshape")), [0, -1]);
    }

    #[test]
    fn leaves_targets_that_would_be_ambiguous() {
        declines(NAME, &reshaped(&[2, N, N, 1], &[1, 0, 3, 2], &[1]), "cannot express");
        declines(NAME, &reshaped(&[N, 2, N], &[0, 2], &[2]), "cannot express");
        declines(NAME, &reshaped(&[N, 0], &[0], &[0, 1]), "empty");
    }

    #[test]
    fn sizes_become_exact_scales() {
        rewrites(NAME, &resized([18, 3]), "Resize");
        declines(NAME, &resized([18, 2]), "exactly");
    }

    #[test]
    fn an_open_size_is_measured_on_the_input() {
        let mut net = Net::new(17, &[N, 3, 5, 5]);
        let conv = net.conv(net.x);
        let (anchors, repeats) = (net.weight(&[1, 4]), sizes(&mut net, conv, &[0], &[1]));
        let y = net.op(Op::Tile, &[anchors, repeats]);
        rewrites(NAME, &net.giving(&[y]), "Shape Gather Concat Tile");
    }
}
