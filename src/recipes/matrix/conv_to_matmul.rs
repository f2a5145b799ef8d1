//! `Conv(x, w, b) = Reshape(MatMul(Reshape(w), windows(x))) + b`
//!
//! `windows(x)` has one column for each output pixel. One Gather for each spatial axis collects it, so the
//! tables of indices stay as small as a row. The spatial sizes must be known.

use super::check_unquantized;
use crate::graph::{Build, GraphError, NodeId, Origin, PatchBuilder, ValueId};
use crate::ops::{Binary, Op, PadMode, Sweep};
use crate::rewrite::{Recipe, Skip};
use crate::tensor::{Tensor, fixed_dims};

pub(super) struct ConvToMatMul;

impl Recipe for ConvToMatMul {
    fn name(&self) -> &str {
        "conv-to-matmul"
    }

    fn rewrite(&self, patch: &mut PatchBuilder, node: NodeId) -> Result<(), Skip> {
        let graph = patch.graph();
        let Op::Conv(conv) = graph[node].op().unquantized() else { return Err(Skip::NoMatch) };
        check_unquantized(graph, node)?;
        let ((x, w), y) =
            graph[node].input(0).zip(graph[node].input(1)).zip(graph[node].output(0)).ok_or(Skip::NoMatch)?;
        let output = graph[y].fact().shape().and_then(|dims| fixed_dims(dims.get(1..)?));
        let (output, weight) =
            output.zip(graph[w].fact().fixed_shape()).ok_or_else(|| Skip::declined("its sizes are open"))?;
        Skip::unless(!output.contains(&0) && !weight.contains(&0), "it is empty")?;

        let filters = output[0];
        let pixels = &output[1..];
        let depth = weight[1..].iter().product();
        let columns = pixels.iter().product();
        let groups: &[usize] = if conv.groups > 1 { &[conv.groups] } else { &[] };
        let sweeps = conv.sweeps(&graph.operands(node))?;
        graph[node].op.ensure_undisputed(&graph.operands(node))?;
        let windows = windows(patch, x, &sweeps, pixels)?;
        let windows = reshape_items(patch, windows, &[groups, &[depth, columns]].concat())?;
        let matrix = reshape_weight(patch, w, [groups, &[filters / conv.groups, depth]].concat())?;
        let product = patch.add(Op::MatMul, &[matrix, windows])?;
        let mut result = reshape_items(patch, product, &output)?;
        if let Some(bias) = graph[node].input(2) {
            let bias = reshape_weight(patch, bias, [vec![filters], vec![1; pixels.len()]].concat())?;
            result = patch.add(Binary::Add, &[result, bias])?;
        }
        Ok(patch.replace(y, result)?)
    }

    fn repeats(&self) -> bool {
        false
    }
}

/// The elements under each window, in the order batch, channel, place in the window, output pixel.
fn windows(
    patch: &mut PatchBuilder,
    mut x: ValueId,
    sweeps: &[Sweep],
    pixels: &[usize],
) -> Result<ValueId, Skip> {
    let side =
        |pad: fn(&Sweep) -> usize| [0, 0].into_iter().chain(sweeps.iter().map(move |it| pad(it) as i64));
    let pads: Vec<_> = side(|sweep| sweep.before).chain(side(|sweep| sweep.after)).collect();
    if pads.iter().any(|&pad| pad > 0) {
        let pads = patch.ints(&pads);
        x = patch.add(Op::Pad { mode: PadMode::Constant }, &[x, pads])?;
    }
    if sweeps.iter().all(|sweep| sweep.kernel == 1 && sweep.stride == 1) {
        return Ok(x);
    }
    // Each Gather splits its axis in two: the place in the window, and the window.
    for (axis, (sweep, &count)) in sweeps.iter().zip(pixels).enumerate().rev() {
        Skip::unless(
            sweep.kernel.saturating_mul(count) <= crate::limits::WINDOW,
            "its table of indices would be too large",
        )?;
        let source = |(tap, window)| (tap * sweep.dilation + window * sweep.stride) as i64;
        let indices =
            patch.constant(Tensor::from(ndarray::Array2::from_shape_fn((sweep.kernel, count), source)));
        x = patch.add(Op::Gather { axis: 2 + axis as i64 }, &[x, indices])?;
    }
    let every_other = |first| (first..2 + 2 * sweeps.len()).step_by(2);
    let perm: Vec<_> = [0, 1].into_iter().chain(every_other(2)).chain(every_other(3)).collect();
    Ok(if perm.is_sorted() { x } else { patch.add(Op::Transpose { perm }, &[x])? })
}

/// Gives each item of the batch `shape`.
fn reshape_items(patch: &mut PatchBuilder, value: ValueId, shape: &[usize]) -> Result<ValueId, GraphError> {
    patch.reshape(value, &[0].iter().chain(shape).map(|&size| size as i64).collect::<Vec<_>>())
}

/// A weight that others read too stays shared, behind a Reshape.
fn reshape_weight(patch: &mut PatchBuilder, weight: ValueId, shape: Vec<usize>) -> Result<ValueId, Skip> {
    let graph = patch.graph();
    let is_own = graph[weight].origin == Origin::Constant && graph.sole_reader(weight).is_some();
    if is_own && let Some(tensor) = graph[weight].constant() {
        return Ok(patch.constant(tensor.reshaped(shape)?));
    }
    let sizes: Vec<_> = shape.iter().map(|&size| size as i64).collect();
    Ok(patch.reshape(weight, &sizes)?)
}

#[cfg(test)]
mod tests {
    use super::super::testing::{random, rewritten};
    use super::*;
    use crate::ops::{Conv, Window};
    use crate::testing::net::{N, Net, for_any};
    use crate::{DType, Dim, Fact, Graph};

    #[test]
    fn any_geometry_gives_the_same_results_for_the_same_arithmetic() {
        for_any(30, |mut choices| {
            let opset = choices.pick(&[21, 11, 7]);
            let mut net = Net::choosing(choices).in_opset(opset);
            let rank = net.random.usize(1..=3);
            let groups = net.random.usize(1..=2);
            let mut list = |length, range: std::ops::Range<usize>| {
                (0..length).map(|_| net.random.usize(range.clone())).collect::<Vec<_>>()
            };
            let window = Window::default().with_strides(list(rank, 1..3)).with_dilations(list(rank, 1..3));
            let conv = Conv::new(window.with_pads(list(2 * rank, 0..2))).with_groups(groups);
            let shape = [vec![N, 2 * groups], list(rank, 5..7)].concat();
            let filter = [vec![4, 2], list(rank, 1..4)].concat();
            let inputs = [net.input(&shape), net.weights(&filter), net.weights(&[4])];
            let count = net.random.usize(2..=3);
            net.check(conv, &inputs[..count]);
            let graph = net.graph;
            let (result, outcome) = rewritten(graph, ConvToMatMul);
            assert!(outcome.changes.len() == 1 && !result.to_string().contains("Conv("), "{result}");
        });
    }

    #[test]
    fn a_shared_weight_is_not_copied_and_open_sizes_are_declined() -> Result<(), GraphError> {
        let mut graph = Graph::new(17);
        let w = graph.constant(random(&[2, 2, 1]));
        for (name, size) in [("fixed", 4.into()), ("open", Dim::named("L"))] {
            let x = graph.add_input(name, Fact::new(DType::F32, [1.into(), 2.into(), size]))?;
            let y = graph.add(Conv::default(), &[x, w])?;
            graph.add_output(&format!("{name}_y"), y)?;
        }
        let (result, outcome) = rewritten(graph, ConvToMatMul);
        assert_eq!(result[result.find_value("constant").unwrap()].readers().len(), 2);
        assert_eq!((outcome.changes.len(), &*outcome.refusals[0].reason), (1, "its sizes are open"));
        Ok(())
    }
}
