//! Recognises the scatters with which graph networks send messages along edges.
//!
//! Exporters wrap them in nodes that change nothing, and repeat each edge's index for every feature.

use super::{Graph, NodeId, ValueId};
use crate::ops::{Op, ScatterReduction, axis_index, slice_bounds};
use crate::tensor::Tensor;

/// A scatter that combines slice `e` of `messages`, along `axis`, into slice `destinations[e]` of `initial`.
#[derive(Clone, Debug)]
pub(crate) struct EdgeScatter {
    pub initial: ValueId,
    pub messages: ValueId,
    pub result: ValueId,
    pub destinations: Indices,
    pub axis: usize,
    pub reduction: ScatterReduction,
}

/// One index for each edge.
#[derive(Clone, Debug)]
pub(crate) enum Indices {
    /// A vector.
    Known(Tensor),
    /// A tensor with no other axis longer than one.
    Computed(ValueId),
}

impl Graph {
    pub(crate) fn is_scatter(&self, node: NodeId) -> bool {
        matches!(self[node].op, Op::ScatterElements { .. } | Op::ScatterND { .. })
    }

    /// `node` as a scatter along edges, if it is one and all its shapes are fixed.
    pub(crate) fn edge_scatter(&self, id: NodeId) -> Option<EdgeScatter> {
        let node = &self[id];
        let initial = node.input(0)?;
        let indices = node.input(1)?;
        let messages = node.input(2)?;
        let shape = |value: ValueId| self[value].fact().fixed_shape();
        let mut spread = shape(initial)?;
        let messages_shape = shape(messages)?;
        let (axis, reduction) = match node.op {
            Op::ScatterElements { axis, reduction } => (axis_index(axis, spread.len()).ok()?, reduction),
            Op::ScatterND { reduction } if matches!(shape(indices)?[..], [_, 1]) => (0, reduction),
            _ => return None,
        };
        spread[axis] = messages_shape[axis];
        if spread != messages_shape {
            return None;
        }
        let destinations = self.indices_along(indices, axis)?;
        Some(EdgeScatter { initial, messages, result: node.output(0)?, destinations, axis, reduction })
    }

    /// The features and the indices from which `value` is gathered, if it has one slice of them for each edge.
    pub(crate) fn edge_gather(&self, value: ValueId, axis: usize) -> Option<(ValueId, Indices)> {
        let (node, op) = self.producer(value)?;
        let features = self[node].input(0)?;
        let indices = self[node].input(1)?;
        let mut shape = self[features].fact().fixed_shape()?;
        let result = self[value].fact().fixed_shape()?;
        let is_along_axis = |own: i64| axis_index(own, shape.len()) == Ok(axis);
        let edge_axis = match (op, &self[indices].fact().fixed_shape()?[..]) {
            (&Op::Gather { axis }, [_]) if is_along_axis(axis) => 0,
            (&Op::GatherElements { axis: own }, _) if is_along_axis(own) => axis,
            (Op::GatherND { batch_dims: 0 }, [_, 1]) if axis == 0 => 0,
            _ => return None,
        };
        shape[axis] = result[axis];
        if shape != result {
            return None;
        }
        Some((features, self.indices_along(indices, edge_axis)?))
    }

    /// `indices`, if they vary along no other axis than `axis`.
    fn indices_along(&self, indices: ValueId, axis: usize) -> Option<Indices> {
        let shape = self[indices].fact().fixed_shape()?;
        let edges = shape[axis];
        let later_axes = shape.len() - axis - 1;
        let source = self.unexpanded(indices);
        let own = self[source].fact().fixed_shape()?;
        let runs_along_axis = |sizes: &[usize]| {
            sizes.iter().product::<usize>() == edges
                && *sizes.iter().nth_back(later_axes).unwrap_or(&1) == edges
        };
        let Some(constant) = self[source].constant() else {
            return runs_along_axis(&own).then_some(Indices::Computed(source));
        };
        let kept = own.len().checked_sub(later_axes + 1)?;
        let compact = constant.without_repeats(|other| other != kept);
        if !runs_along_axis(compact.shape()) {
            return None;
        }
        compact.reshaped(vec![edges]).ok().map(Indices::Known)
    }

    /// The earliest tensor that gives `value` when it is broadcast.
    pub(crate) fn unexpanded(&self, value: ValueId) -> ValueId {
        let earlier = |&value: &ValueId| match self.producer(value)? {
            (node, Op::Expand) => self[node].input(0),
            _ => self.copied_from(value),
        };
        std::iter::successors(Some(value), earlier).last().unwrap_or(value)
    }

    /// The earliest tensor that equals `value`.
    pub(crate) fn uncopied(&self, value: ValueId) -> ValueId {
        std::iter::successors(Some(value), |&value| self.copied_from(value)).last().unwrap_or(value)
    }

    /// The tensor that the producer of `value` passes on unchanged.
    pub(crate) fn copied_from(&self, value: ValueId) -> Option<ValueId> {
        let (id, op) = self.producer(value)?;
        let node = &self[id];
        let keeps_elements = match op {
            Op::If => return self.passed_through(id, value),
            Op::Expand | Op::Cast { .. } | Op::CastLike => true,
            Op::Slice => slice_bounds(&self.operands(id)).ok()?.iter().all(|bounds| bounds.step > 0),
            Op::Transpose { perm } => !perm.is_empty() && perm.is_sorted(),
            _ => op.is_reshape(),
        };
        let (before, after) = (self[node.input(0)?].fact(), self[value].fact());
        let is_same = before.dtype == after.dtype && before.fixed_shape()? == after.fixed_shape()?;
        if keeps_elements && is_same { node.input(0) } else { None }
    }

    /// The tensor that the branch which an If is sure to take gives as `result`.
    fn passed_through(&self, id: NodeId, result: ValueId) -> Option<ValueId> {
        let node = &self[id];
        let condition = self[node.input(0)?].constant()?.to_scalar()?;
        let branch = node.branch(condition != 0.0)?;
        let output = branch.outputs[node.outputs.iter().position(|&output| output == Some(result))?];
        let (copy, Op::Identity) = branch.producer(output)? else { return None };
        let place = branch.inputs.iter().position(|&input| Some(input) == branch[copy].input(0))?;
        Some(node.captures[place])
    }
}
