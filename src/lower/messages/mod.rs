//! Message passing: gathers, arithmetic and a scatter in one step, with no tensor that spans the edges.

mod fused;
#[cfg(test)]
mod tests;

pub(super) use fused::Fused;

use super::lowering::Lowering;
use super::step::{Arithmetic, Kind};
use super::view::{View, row_major};
use crate::graph::{Indices, NodeId, ValueId};
use crate::ops::ScatterReduction;
use crate::tensor::{DType, FeatureBroadcast, Tensor};

/// For each edge in turn, combines a message into the row of its destination.
/// The inputs are `[initial, destinations, lhs, lhs rows, rhs, rhs rows]`; indices are int32 or int64, and checked.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Passing {
    pub nodes: usize,
    pub edges: usize,
    /// How far `initial` advances from node to node, and from feature to feature.
    pub initial_steps: [usize; 2],
    pub rows: [Row; 2],
    pub message: Message,
    pub plan: FeatureBroadcast,
    pub reducer: Reducer,
}

/// How a message combines with what its destination has so far.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Reducer {
    Last,
    Sum,
    Product,
    Max,
    Min,
}

/// Which row of an operand an edge reads.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Row {
    /// The only one.
    Shared,
    Own,
    /// The one at the edge's index.
    Indexed,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Message {
    /// Of the left operand, which the right one repeats.
    Copy,
    Add,
    Sub,
    Mul,
    Div,
    Dot,
}

impl Lowering<'_> {
    pub fn pass_messages(&mut self, node: NodeId) -> Option<()> {
        let Fused { mut passing, scatter, initial, operands } = self.hints.messages.get(&node)?.clone();
        let shape = self.graph[scatter.result].fact().fixed_shape()?;
        let rows = self
            .constant(initial)
            .and_then(|tensor| tensor.reshaped(vec![passing.nodes, passing.plan.len()]).ok());
        let initial = match rows.map(|rows| rows.without_repeats(|_| true)) {
            Some(rows) => {
                let [nodes, features] = [rows.shape()[0], rows.shape()[1]];
                passing.initial_steps = [if nodes > 1 { features } else { 0 }, usize::from(features > 1)];
                self.emitter.constant(&rows)
            }
            None => self.dense(initial)?,
        };
        let destinations = self.indices(&scatter.destinations)?;
        let mut inputs = vec![initial, destinations.clone()];
        for operand in &operands {
            inputs.push(self.dense(operand.value)?);
            inputs.push(
                operand.indices.as_ref().map_or(Some(destinations.clone()), |rows| self.indices(rows))?,
            );
        }
        let mut result = self.pass(passing.clone(), &inputs, &shape);
        if scatter.reduction == ScatterReduction::Mean {
            let counts = self.counts(passing, &destinations, shape.len())?;
            result = self.combine(Arithmetic::Div, [result, counts], scatter.result, None)?;
        }
        self.define(scatter.result, result);
        Some(())
    }

    /// One more than the number of messages that each node gets, with `rank` axes.
    fn counts(&mut self, passing: Passing, destinations: &View, rank: usize) -> Option<View> {
        let shape = [vec![passing.nodes], vec![1; rank - 1]].concat();
        let (plan, rows) = (FeatureBroadcast::new(&[1], &[1]).ok()?, [Row::Shared; 2]);
        let passing = Passing { initial_steps: [0, 0], rows, message: Message::Copy, plan, ..passing };
        let one = self.emitter.constant(&Tensor::scalar(1f32));
        let inputs = [&one, destinations, &one, destinations, &one, destinations].map(View::clone);
        Some(self.pass(passing, &inputs, &shape))
    }

    fn pass(&mut self, passing: Passing, inputs: &[View], shape: &[usize]) -> View {
        let result = self.emitter.allocate(DType::F32, shape, &row_major(shape.len()));
        self.emitter.compute(Kind::Messages(Box::new(passing)), &Vec::from_iter(inputs), result)
    }

    fn dense(&mut self, value: ValueId) -> Option<View> {
        self.view(value).map(|view| self.emitter.plain(&view))
    }

    fn indices(&mut self, indices: &Indices) -> Option<View> {
        match indices {
            Indices::Computed(value) => self.dense(*value),
            Indices::Known(tensor) => {
                let narrow: Result<Vec<_>, _> = tensor.to_i64s()?.into_iter().map(i32::try_from).collect();
                Some(self.emitter.constant(&narrow.map_or_else(|_| tensor.clone(), Tensor::vector)))
            }
        }
    }
}
