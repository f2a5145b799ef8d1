//! Arithmetic on shapes, replaced with what inference knows of it:
//!
//! - `Gather(Shape(x), 1) = 3`, and so for any result that follows from fixed sizes alone.
//! - `Reshape(x, [batch, 3, 4]) = Reshape(x, [0, 3, 4])`, where a constant target can say the same.
//! - `Resize(x, sizes) = Resize(x, scales)`, where each ratio is exact in float32.

use super::query::{has_open_sizes, input, output, shape};
use super::target::constant_target;
use crate::graph::{Build, NodeId, PatchBuilder, ValueId};
use crate::ops::{AspectPolicy, Op, Resize};
use crate::rewrite::{Recipe, Skip};
use crate::tensor::{Dim, Tensor};

pub(super) struct FoldShapes;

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
            _ => return Err(Skip::NoMatch),
        };
        Ok(patch.replace(result, new)?)
    }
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
    let from = shape(graph, data)?;
    let to = shape(graph, output(graph, node)?)?;
    let scales: Option<Vec<_>> = from.iter().zip(to).map(|(from, to)| exact_scale(from, to)).collect();
    let (Some(scales), AspectPolicy::Stretch) = (scales, &resize.aspect) else {
        return Err(Skip::declined("no constant scales give exactly its sizes"));
    };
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
    match growing {
        Some(factor) => Some(factor as f32),
        None => Some(1.0 / shrinking()? as f32),
    }
}

#[cfg(test)]
mod tests {
    use crate::recipes::testing::*;

    const NAME: &str = "fold-shapes";

    fn reshaped(shape: &[usize], axes: &[i64], numbers: &[i64]) -> Model {
        let mut net = Net::with_input(17, shape);
        let x = net.x();
        let target = net.sizes(x, axes, numbers);
        let y = net.add(Op::Reshape { allow_zero: false }, &[x, target]);
        net.giving(&[y])
    }

    fn target(model: &Model) -> Vec<i64> {
        let graph = model.graph();
        graph.operands(graph.nodes().next_back().unwrap()).ints(1).unwrap()
    }

    fn resized(to: [i64; 2]) -> Model {
        let mut net = Net::with_input(17, &[N, 2, 6, 6]);
        let x = net.x();
        let sizes = net.sizes(x, &[0, 1], &to);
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
}
