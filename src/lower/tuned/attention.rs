//! Attention as one step, which never holds more of the scores than a few rows.
//!
//! Exporters spell it as MatMul, any Mul or Div by a number, an Add of a mask, Softmax and MatMul. Heads are views
//! of the projections, so they are read where they lie.

use super::step::{Attention, Strides, Tuned};
use crate::graph::{Graph, NodeId, ValueId, ValueSet};
use crate::lower::call::NOT_COMPUTED;
use crate::lower::error::{Lowered, OrDecline};
use crate::lower::lowering::Lowering;
use crate::lower::step::Kind;
use crate::lower::view::{View, row_major};
use crate::ops::{Binary, Op, softmax_axes};
use crate::tensor::{DType, Tensor};

/// The tensors around the nodes of one attention.
#[derive(Clone)]
pub(in crate::lower) struct SpelledAttention {
    queries: ValueId,
    /// Transposed, as the first MatMul takes them.
    keys: ValueId,
    values: ValueId,
    mask: Option<ValueId>,
    scale: f32,
    result: ValueId,
    result_shape: Vec<usize>,
}

impl SpelledAttention {
    /// The attention that `last` ends, unless one of its inner tensors is `needed` or has another reader.
    pub fn find(graph: &Graph, last: NodeId, needed: &ValueSet) -> Option<Self> {
        // The operator behind a tensor that only the next node of the attention wants, and its operands.
        let inner = |value: ValueId| {
            let (node, op) = graph.producer(value)?;
            let is_private = graph.sole_reader(value).is_some() && !needed.contains(value);
            if !is_private {
                return None;
            }
            Some((op, graph[node].input(0), graph[node].input(1)))
        };
        let shape = |value: ValueId| graph[value].fact().fixed_shape();
        if graph[last].op != Op::MatMul {
            return None;
        }
        let weights = graph[last].input(0)?;
        let (&Op::Softmax { axis, flatten }, Some(mut scores), _) = inner(weights)? else { return None };
        let score_shape = shape(weights)?;
        let rank = score_shape.len();
        if rank < 2 || softmax_axes(axis, flatten, rank).ok()? != (rank - 1..rank) {
            return None;
        }

        let mut mask = None;
        if let (Op::Binary(Binary::Add), Some(a), Some(b)) = inner(scores)? {
            let leads_to_a_product = |value| {
                shape(value).as_ref() == Some(&score_shape)
                    && matches!(inner(value), Some((Op::MatMul | Op::Binary(Binary::Mul | Binary::Div), ..)))
            };
            (scores, mask) = if leads_to_a_product(a) { (a, Some(b)) } else { (b, Some(a)) };
        }
        let number = |value: ValueId| graph[value].constant().and_then(Tensor::to_scalar);
        let mut scale = 1.0;
        let (queries, keys) = loop {
            let (op, Some(a), Some(b)) = inner(scores)? else { return None };
            (scores, scale) = match (op, number(a), number(b)) {
                (Op::MatMul, ..) => break (a, b),
                (Op::Binary(Binary::Div), _, Some(divisor)) => (a, scale / divisor),
                (Op::Binary(Binary::Mul), _, Some(factor)) => (a, scale * factor),
                (Op::Binary(Binary::Mul), Some(factor), _) => (b, scale * factor),
                _ => return None,
            };
        };

        let result = graph[last].output(0)?;
        let values = graph[last].input(1)?;
        let found =
            Self { queries, keys, values, mask, scale: scale as f32, result, result_shape: shape(result)? };
        let is_matrix =
            |value: ValueId| shape(value).is_some_and(|shape| shape.len() >= 2 && !shape.contains(&0));
        let is_supported = found.reads().all(|value| graph[value].fact().dtype == DType::F32)
            && [queries, keys, values].into_iter().all(is_matrix)
            && shape(scores)? == score_shape
            && mask.is_none_or(|mask| shape(mask).is_some_and(|mask| mask.last() == score_shape.last()))
            && found.scale.is_normal()
            && found.scale > 0.0;
        is_supported.then_some(found)
    }

    /// The tensors that the step needs, in the order of its inputs.
    pub fn reads(&self) -> impl Iterator<Item = ValueId> {
        [self.queries, self.keys, self.values].into_iter().chain(self.mask)
    }
}

impl Lowering<'_> {
    pub fn attend(&mut self, spelled: &SpelledAttention) -> Lowered {
        let rank = spelled.result_shape.len();
        let (batch, &[queries, value_depth]) =
            spelled.result_shape.split_last_chunk().or_decline(NOT_COMPUTED)?;
        let mut views = Vec::new();
        for value in spelled.reads() {
            views.push(self.view(value).or_decline(NOT_COMPUTED)?.with_rank(rank));
        }
        let mut swapped = row_major(rank);
        swapped.swap(rank - 2, rank - 1);
        views[1] = views[1].permuted(&swapped);
        let [keys, depth] = [views[1].shape[rank - 2], views[1].shape[rank - 1]];

        let mut inputs = Vec::new();
        let mut strides = Vec::new();
        for (view, matrix) in
            views.iter().zip([[queries, depth], [keys, depth], [keys, value_depth], [queries, keys]])
        {
            let view = self.in_rows(view).broadcast(&[batch, &matrix].concat());
            let mut steps: Vec<_> = view.strides().iter().map(|stride| stride.unsigned_abs()).collect();
            let row = steps[rank - 2];
            steps.truncate(rank - 2);
            strides.push(Strides { batch: steps, row });
            inputs.push(view.operand());
        }
        let attention = Attention {
            batch: batch.to_vec(),
            queries,
            keys,
            depth,
            value_depth,
            scale: spelled.scale,
            strides,
        };
        let result = self.emitter.allocate(DType::F32, &spelled.result_shape, &row_major(rank));
        self.emitter.push(Kind::Tuned(Box::new(Tuned::Attention(attention))), inputs, vec![result.operand()]);
        self.define(spelled.result, result);
        Ok(())
    }

    /// `view`, or a copy of it, as floats that are adjacent along the last axis and never go backwards.
    fn in_rows(&mut self, view: &View) -> View {
        let strides = view.strides();
        if view.dtype == DType::F32 && strides.last() == Some(&1) && strides.iter().all(|&stride| stride >= 0)
        {
            return view.clone();
        }
        self.emitter.floats(view, &row_major(view.rank()))
    }
}
