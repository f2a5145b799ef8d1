//! `op(x, ..) = x`, for
//!
//! - Identity, a Cast to the type of `x`, and Dropout outside training;
//! - Reshape, Flatten, Squeeze, Expand and Tile to the shape of `x`, and a Transpose that moves no axis;
//! - a Slice or Gather of everything in order, a Pad of nothing, and a Resize by one that shifts nothing;
//! - pooling with a stride of one, or a reduction, over one element;
//! - Concat, Sum, Mean, Min and Max of one tensor, and a Split into one part;
//! - Relu, Abs, Ceil, Floor, Round and Sign of a result of the same operator;
//! - `x + 0`, `x - 0`, `x * 1`, `x / 1`, `x ^ 1`, `x and true`, `x or false` and `Where(true, x, y)`, unless
//!   another operand widens `x`.
//!
//! No other result of the node, such as a mask or indices, may be in use. Adding zero turns -0 into 0, so it
//! stays if [that may show](super::zero_sign).

use super::query::{have_same_shape, input, output, reduces_ones};
use super::zero_sign::may_show;
use crate::formulas::{either_way, made_by, never_widens};
use crate::graph::{Graph, NodeId, PatchBuilder, ValueId};
use crate::ops::{
    AspectPolicy, Binary, Bounds, Coordinates, Op, Operands, Resize, Unary, Window, axis_index, pad_amounts,
    slice_bounds,
};
use crate::rewrite::{Recipe, Skip};
use crate::tensor::{Dim, Fact, Tensor};

pub(super) struct RemoveNoops;

impl Recipe for RemoveNoops {
    fn name(&self) -> &str {
        "remove-noops"
    }

    fn rewrite(&self, patch: &mut PatchBuilder, node: NodeId) -> Result<(), Skip> {
        let graph = patch.graph();
        let first = input(graph, node, 0)?;
        let result = output(graph, node)?;
        let unchanged = match graph[node].op {
            Op::Binary(op) => beside_neutral(graph, node, op, result)?,
            Op::Where => chosen(graph, node),
            _ => passes_through(graph, node, first, result)?.then_some(first),
        };
        patch.consume(node);
        Ok(patch.replace(result, unchanged.ok_or(Skip::NoMatch)?)?)
    }
}

fn passes_through(graph: &Graph, node: NodeId, first: ValueId, result: ValueId) -> Result<bool, Skip> {
    let inputs = || graph.operands(node);
    let fact = graph[first].fact();
    let keeps_shape = || have_same_shape(fact, graph[result].fact());
    Ok(match &graph[node].op {
        Op::Identity => true,
        op
        @ Op::Unary(Unary::Relu | Unary::Abs | Unary::Ceil | Unary::Floor | Unary::Round | Unary::Sign) => {
            made_by(graph, first, op.clone()).is_some()
        }
        Op::Cast { to } => *to == fact.dtype(),
        Op::Dropout => {
            return Skip::unless(drops_nothing(&inputs()), "it may be in training mode").map(|()| true);
        }
        op if op.is_reshape() => keeps_shape(),
        Op::Expand | Op::Tile | Op::GlobalAveragePool | Op::GlobalMaxPool => keeps_shape(),
        Op::Reduce(_) => keeps_shape() && reduces_ones(graph, node),
        Op::Gather { axis } => keeps_shape() && counts_up(&inputs(), *axis),
        Op::Resize(resize) => keeps_shape() && samples_in_place(resize, &inputs()),
        Op::Transpose { perm } if perm.is_empty() => fact.rank().is_some_and(|rank| rank <= 1),
        Op::Transpose { perm } => perm.is_sorted(),
        Op::Slice => {
            slice_bounds(&inputs()).is_ok_and(|all| all.iter().all(|bounds| takes_all(bounds, fact)))
        }
        Op::Pad { .. } => pad_amounts(&inputs()).is_ok_and(|all| all.iter().all(|&pads| pads == (0, 0))),
        Op::MaxPool(pool) | Op::AveragePool(pool) => is_pointwise(&pool.window),
        Op::Concat { .. } | Op::Variadic(_) => graph[node].inputs.len() == 1,
        Op::Split { .. } => graph[node].outputs.len() == 1,
        _ => false,
    })
}

fn drops_nothing(inputs: &Operands) -> bool {
    let is_zero = |port| inputs.constant(port).ok().and_then(Tensor::to_scalar) == Some(0.0);
    inputs.get(2).is_none() || is_zero(2) || is_zero(1)
}

fn takes_all(bounds: &Bounds, fact: &Fact) -> bool {
    let size = fact.shape().and_then(|shape| shape.get(bounds.axis)).and_then(Dim::fixed);
    bounds.takes_all()
        || size.is_some_and(|size| bounds.step > 0 && bounds.span(size).range() == Some(0..size))
}

/// Whether the indices of a Gather are 0, 1, 2 and so on.
fn counts_up(inputs: &Operands, axis: i64) -> bool {
    let size = inputs.shape(0).ok().and_then(|shape| {
        let axis = axis_index(axis, shape.len()).ok()?;
        shape[axis].fixed()
    });
    size.zip(inputs.ints(1).ok()).is_some_and(|(size, indices)| indices.into_iter().eq(0..size as i64))
}

/// Whether a Resize that keeps the shape reads each element at its own place. A scale of 1.01 may keep it too.
fn samples_in_place(resize: &Resize, inputs: &Operands) -> bool {
    let has_no_other_scale =
        inputs.get(2).is_none() || inputs.floats(2).is_ok_and(|all| all.iter().all(|&it| it == 1.0));
    has_no_other_scale
        && resize.aspect == AspectPolicy::Stretch
        && !matches!(resize.coordinates, Coordinates::TfHalfPixelForNn | Coordinates::TfCropAndResize)
}

fn is_pointwise(window: &Window) -> bool {
    window.kernel.iter().chain(&window.strides).all(|&size| size == 1)
        && window.pads.iter().all(|&pad| pad == 0)
}

/// The operand of `node` that the other one leaves unchanged.
fn beside_neutral(graph: &Graph, node: NodeId, op: Binary, result: ValueId) -> Result<Option<ValueId>, Skip> {
    let (neutral, orders) = match op {
        Binary::Add => (-0.0, 2),
        Binary::Sub => (0.0, 1),
        Binary::Or => (0.0, 2),
        Binary::Mul | Binary::And => (1.0, 2),
        Binary::Div | Binary::Pow => (1.0, 1),
        _ => return Ok(None),
    };
    let mut pairs = either_way(graph, node).take(orders);
    let found =
        pairs.find(|&(x, other)| never_widens(graph, other, x) && all_are(graph, other, |it| it == neutral));
    let Some((x, other)) = found else { return Ok(None) };
    let keeps_sign =
        !graph[x].fact().dtype().is_float() || all_are(graph, other, |it| it.total_cmp(&neutral).is_eq());
    Skip::unless(
        keeps_sign || !may_show(graph, result),
        "it turns -0 into 0, which a later node may tell apart",
    )?;
    Ok(Some(x))
}

/// The operand of a Where whose condition is the same everywhere.
fn chosen(graph: &Graph, node: NodeId) -> Option<ValueId> {
    let condition = graph[node].input(0)?;
    let (port, _) =
        [(1, 1.0), (2, 0.0)].into_iter().find(|&(_, truth)| all_are(graph, condition, |it| it == truth))?;
    graph[node].input(port).filter(|&x| graph[node].inputs().all(|other| never_widens(graph, other, x)))
}

/// Whether `value` is a constant whose elements all pass `test`.
fn all_are(graph: &Graph, value: ValueId, test: impl Fn(f64) -> bool) -> bool {
    graph[value].constant().and_then(Tensor::to_f64s).is_some_and(|all| all.into_iter().all(test))
}

#[cfg(test)]
mod tests {
    use crate::recipes::testing::*;

    const NAME: &str = "remove-noops";

    fn before_relu(make: impl Fn(&mut Net, ValueId) -> ValueId) -> Model {
        let mut net = Net::with_input(17, &[N, 2, 4, 4]);
        let x = net.x();
        let same = make(&mut net, x);
        let y = net.add(Unary::Relu, &[same]);
        net.giving(&[y])
    }

    fn pool(stride: usize) -> Op {
        Op::MaxPool(Pool::new(Window::default().with_kernel([1, 1]).with_strides([stride, 1])))
    }

    fn resized(net: &mut Net, x: ValueId, scale: f32) -> ValueId {
        let scales = net.constant(Tensor::vector([1.0, 1.0, scale, 1.0]));
        let linear = Resize { mode: Interpolation::Linear, ..Resize::default() };
        net.add_node(linear.into(), &[Some(x), None, Some(scales)], 1).unwrap()[0]
    }

    #[test]
    fn removes_each_kind() {
        let kinds: [fn(&mut Net, ValueId) -> ValueId; 17] = [
            |net, x| resized(net, x, 1.0),
            |net, x| net.add_with(Op::Gather { axis: 1 }, x, &[&[0, 1]]),
            |net, x| net.add(Reduce { noop_with_empty_axes: true, ..Reduce::new(Reduction::Sum) }, &[x]),
            |net, x| net.add(Op::Identity, &[x]),
            |net, x| net.add(Op::Dropout, &[x]),
            |net, x| net.add(Op::Cast { to: DType::F32 }, &[x]),
            |net, x| net.add(Op::Concat { axis: 1 }, &[x]),
            |net, x| net.add(Op::Split { axis: 1 }, &[x]),
            |net, x| net.add(pool(1), &[x]),
            |net, x| net.view(x, &[-1, 0, 4, 4]),
            |net, x| net.transpose(x, &[0, 1, 2, 3]),
            |net, x| net.add_with(Op::Expand, x, &[&[4, 1]]),
            |net, x| net.add_with(Op::Tile, x, &[&[1; 4]]),
            |net, x| net.add_with(Op::Slice, x, &[&[0, -9], &[i64::MAX, 4], &[0, 2]]),
            |net, x| net.add_with(Op::Pad { mode: PadMode::Edge }, x, &[&[0; 8]]),
            |net, x| net.with_number(Binary::Sub, x, 0.0),
            |net, x| net.with_number(Binary::Mul, x, 1.0),
        ];
        for kind in kinds {
            rewrites(NAME, &before_relu(kind), "Relu");
        }
    }

    #[test]
    fn leaves_what_only_keeps_the_shape_or_the_values() {
        let kinds: [fn(&mut Net, ValueId) -> ValueId; 9] = [
            |net, x| resized(net, x, 1.2),
            |net, x| net.add_with(Op::Gather { axis: 1 }, x, &[&[1, 0]]),
            |net, x| net.add(pool(2), &[x]),
            |net, x| net.transpose(x, &[0, 1, 3, 2]),
            |net, x| net.add_with(Op::Slice, x, &[&[-1], &[i64::MIN], &[2], &[-1]]),
            |net, x| net.add_with(Op::Slice, x, &[&[0], &[1], &[0]]),
            |net, x| net.add_with(Op::Pad { mode: PadMode::Edge }, x, &[&[0, 0, 1, 0, 0, 0, -1, 0]]),
            |net, x| {
                let zero = net.filled(&[], 0.0);
                net.add(Binary::Sub, &[zero, x])
            },
            |net, x| {
                let wider = net.filled(&[3, 1, 1, 1], 1.0);
                net.add(Binary::Mul, &[x, wider])
            },
        ];
        for kind in kinds {
            ignores(NAME, &before_relu(kind));
        }
    }

    #[test]
    fn a_second_rounding_or_rectifying_changes_nothing() {
        rewrites(NAME, &before_relu(|net, x| net.add(Unary::Relu, &[x])), "Relu");
        ignores(NAME, &before_relu(|net, x| net.add(Unary::Abs, &[x])));
    }

    #[test]
    fn a_constant_condition_chooses_an_operand_that_is_wide_enough() {
        let choice = |condition: [bool; 4]| {
            before_relu(move |net, x| {
                let operands = [net.constant(Tensor::vector(condition)), net.filled(&[], 3.0), x];
                net.add(Op::Where, &operands)
            })
        };
        rewrites(NAME, &choice([false; 4]), "Relu");
        ignores(NAME, &choice([true; 4]));
        ignores(NAME, &choice([false, false, true, false]));
    }

    #[test]
    fn adding_zero_stays_before_a_division() {
        let inverted = |op: Binary, zero: f64, between: Unary| {
            before_relu(move |net, x| {
                let sum = net.with_number(op, x, zero);
                let divisor = net.add(between, &[sum]);
                net.add(Binary::Div, &[x, divisor])
            })
        };
        declines(NAME, &inverted(Binary::Add, 0.0, Unary::Tanh), "-0");
        declines(NAME, &inverted(Binary::Sub, -0.0, Unary::Tanh), "-0");
        rewrites(NAME, &inverted(Binary::Sub, 0.0, Unary::Tanh), "Tanh Div Relu");
        rewrites(NAME, &inverted(Binary::Add, 0.0, Unary::Exp), "Exp Div Relu");
    }

    #[test]
    fn keeps_a_dropout_that_trains_or_whose_mask_is_read() {
        let training = before_relu(|net, x| {
            let ratio = net.filled(&[], 0.5);
            let training = net.constant(Tensor::scalar(true));
            net.add(Op::Dropout, &[x, ratio, training])
        });
        declines(NAME, &training, "training");

        let mut net = Net::with_input(17, &[3]);
        let x = net.x();
        let results = net.add_node(Op::Dropout, &[Some(x)], 2).unwrap();
        let y = net.add(Op::Where, &[results[1], results[0], x]);
        declines(NAME, &net.giving(&[y]), "another reader");
    }

    #[test]
    fn an_output_keeps_its_name() {
        let mut net = Net::with_input(17, &[3]);
        let relu = net.add(Unary::Relu, &[net.x()]);
        let y = net.add(Op::Identity, &[relu]);
        assert_eq!(rewrites(NAME, &net.giving(&[y]), "Relu").graph().to_string(), "y0 = Relu(x)\n");
        declines(NAME, &net.giving(&[y, relu]), "graph output");
        declines(NAME, &Net::with_input(17, &[3]).giving(&[net.x()]), "graph output");
        let mut net = Net::with_input(17, &[3]);
        let weight = net.positive_weights(&[3]);
        declines(NAME, &net.giving(&[weight, weight]), "graph output");
    }
}
