//! What becomes of one node when its operands have their axes in another order.

use crate::graph::{Build, Graph, NodeId, PatchBuilder, ValueId};
use crate::ops::{ArgReduce, Op, Quantization, axis_index, pad_amounts, slice_bounds};
use crate::recipes::simplify::permutation::inverse;
use crate::recipes::simplify::query::{constant, is_one};
use crate::reference;
use crate::rewrite::Skip;

/// A node as it is in the new order.
pub(super) struct Moved {
    pub op: Op,
    /// The inputs, as long as no operand has been moved.
    pub inputs: Vec<Option<ValueId>>,
    /// The port and the tensor of each input that has the island's axes.
    pub operands: Vec<(usize, ValueId, Operand)>,
    /// The port and the new elements of an input that lists axes, or amounts for each axis.
    pub list: Option<(usize, Vec<i64>)>,
    /// The order of its results. It is shorter than the island's after a reduction that drops axes.
    pub result_order: Vec<usize>,
}

/// How an operand gets into the new order.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Operand {
    /// It has one element, and so suits any order.
    Single,
    /// It is a constant, or the DequantizeLinear of one, and is transposed here and now.
    Weight,
    /// The island computes it, or a Transpose brings it in.
    Computed,
}

impl Moved {
    /// `None` if the node needs its axes as they are.
    pub fn of(graph: &Graph, id: NodeId, order: &[usize]) -> Option<Self> {
        let node = &graph[id];
        if node.outputs.iter().any(Option::is_none) {
            return None;
        }
        let takes_many = node.op.properties().is_elementwise || matches!(node.op, Op::Concat { .. });
        let is_conversion = matches!(node.op, Op::QuantizeLinear(_) | Op::DequantizeLinear(_));
        let ports = if takes_many && !is_conversion && node.op != Op::Clip { node.inputs.len() } else { 1 };
        let mut moved = Self {
            op: node.op.clone(),
            inputs: node.inputs.clone(),
            operands: Vec::new(),
            list: None,
            result_order: order.to_vec(),
        };
        let mut rank = 0;
        for port in 0..ports {
            let value = node.input(port)?;
            rank = rank.max(graph[value].fact().rank()?);
            moved.operands.push((port, value, Operand::of(graph, value, order.len())?));
        }
        if rank != order.len() {
            return None;
        }
        moved.renumber_axes(graph, id, order)?;
        Some(moved)
    }

    /// The operands that are computed at run time.
    pub fn computed(&self) -> impl Iterator<Item = ValueId> + '_ {
        self.operands.iter().filter(|(.., kind)| *kind == Operand::Computed).map(|&(_, value, _)| value)
    }

    /// Makes each attribute and input that names an axis name its new place.
    fn renumber_axes(&mut self, graph: &Graph, node: NodeId, order: &[usize]) -> Option<()> {
        let inputs = graph.operands(node);
        let places = inverse(order);
        let place = |axis: i64| Some(places[axis_index(axis, places.len()).ok()?] as i64);
        match &mut self.op {
            Op::Concat { axis } | Op::Split { axis } => *axis = place(*axis)?,
            // Before opset 13 these take all axes from `axis` on as one.
            Op::Softmax { axis, flatten: false } | Op::LogSoftmax { axis, flatten: false }
                if graph.opset() >= 13 =>
            {
                *axis = place(*axis)?;
            }
            Op::QuantizeLinear(op) | Op::DequantizeLinear(op) if op.block_size == 0 => {
                if op.varying_axis(&inputs).ok()?.is_some() {
                    op.axis = place(op.axis)?;
                }
            }
            Op::Slice => {
                let axes = slice_bounds(&inputs).ok()?.into_iter().map(|bounds| places[bounds.axis] as i64);
                self.list = Some((3, axes.collect()));
            }
            Op::Pad { .. } => {
                let amounts = pad_amounts(&inputs).ok()?;
                let before = order.iter().map(|&axis| amounts[axis].0);
                let after = order.iter().map(|&axis| amounts[axis].1);
                self.list = Some((1, before.chain(after).collect()));
                // The amounts are now for all axes, so the list of axes goes.
                self.inputs.truncate(3);
            }
            Op::Reduce(op) => {
                let axes = op.axes(&inputs).ok()?;
                let mut renumbered: Vec<_> = axes.iter().map(|&axis| places[axis] as i64).collect();
                renumbered.sort_unstable();
                self.list = Some((1, renumbered));
                if !op.keep_dims {
                    self.result_order = without(order, &axes);
                }
            }
            Op::ArgMax(ArgReduce { axis, keep_dims, .. }) | Op::ArgMin(ArgReduce { axis, keep_dims, .. }) => {
                if !*keep_dims {
                    self.result_order = without(order, &[axis_index(*axis, order.len()).ok()?]);
                }
                *axis = place(*axis)?;
            }
            Op::QuantizeLinear(_) | Op::DequantizeLinear(_) => return None,
            op if op.properties().is_elementwise => {}
            _ => return None,
        }
        Some(())
    }
}

/// The order of the axes that are left when those `dropped` are gone.
fn without(order: &[usize], dropped: &[usize]) -> Vec<usize> {
    let kept = order.iter().filter(|axis| !dropped.contains(axis));
    let dropped_before = |axis: usize| dropped.iter().filter(|&&other| other < axis).count();
    kept.map(|&axis| axis - dropped_before(axis)).collect()
}

impl Operand {
    fn of(graph: &Graph, value: ValueId, rank: usize) -> Option<Self> {
        let shape = graph[value].fact().shape()?;
        if shape.iter().all(is_one) {
            Some(Self::Single)
        } else if graph[value].constant().is_some() || dequantized_weight(graph, value).is_some() {
            Some(Self::Weight)
        } else if shape.len() == rank {
            Some(Self::Computed)
        } else {
            None
        }
    }
}

/// The DequantizeLinear that computes `value` from a constant, with its attributes.
fn dequantized_weight(graph: &Graph, value: ValueId) -> Option<(NodeId, Quantization)> {
    let (node, &Op::DequantizeLinear(op)) = graph.producer(value)? else { return None };
    let is_constant = graph[node].inputs().all(|input| graph[input].constant().is_some());
    (is_constant && op.block_size == 0).then_some((node, op))
}

/// Adds an [`Operand::Weight`] in `order`. One with fewer axes first gets those that broadcasting implies.
pub(super) fn reordered_weight(
    patch: &mut PatchBuilder,
    weight: ValueId,
    order: &[usize],
) -> Result<ValueId, Skip> {
    let graph = patch.graph();
    let Some((id, mut op)) = dequantized_weight(graph, weight) else {
        return reordered_constant(patch, weight, order);
    };
    let node = &graph[id];
    let operands = graph.operands(id);
    if let Some(axis) = op.varying_axis(&operands)? {
        let implied = order.len() - operands.shape(0)?.len();
        op.axis = inverse(order)[implied + axis] as i64;
    }
    let mut inputs = node.inputs.clone();
    inputs[0] = Some(reordered_constant(patch, node.input(0).ok_or(Skip::NoMatch)?, order)?);
    patch.name_next(format!("{}/moved", graph[weight].name()));
    Ok(patch.add_node(Op::DequantizeLinear(op), &inputs, 1)?[0])
}

fn reordered_constant(patch: &mut PatchBuilder, value: ValueId, order: &[usize]) -> Result<ValueId, Skip> {
    let tensor = constant(patch.graph(), value)?;
    let mut shape = vec![1; order.len() - tensor.shape().len()];
    shape.extend(tensor.shape());
    let transpose = Op::Transpose { perm: order.to_vec() };
    let reordered = reference::evaluate(&transpose, &[Some(&tensor.reshaped(shape)?)], 1)?.remove(0);
    Ok(patch.constant_like(value, reordered))
}
