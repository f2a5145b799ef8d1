//! Finds the gathers and the arithmetic that compute the messages of a scatter.

use super::passing::{Message, Passing, Reducer, Row};
use crate::graph::{EdgeScatter, Graph, Indices, NodeId, ValueId};
use crate::ops::{Binary, Op, Reduce, Reduction, ScatterReduction};
use crate::tensor::{DType, FeatureBroadcast};

/// A scatter, with the nodes before it that its step covers.
#[derive(Clone)]
pub(in crate::lower) struct Fused {
    pub(super) passing: Passing,
    pub(super) scatter: EdgeScatter,
    pub(super) initial: ValueId,
    pub(super) operands: [Source; 2],
}

#[derive(Clone)]
pub(super) struct Source {
    pub(super) value: ValueId,
    pub(super) indices: Option<Indices>,
    /// With an axis for the edges, and as many axes as the message has before any dot product.
    shape: Vec<usize>,
}

impl Fused {
    /// `node` as message passing, if it is a scatter of float32 rows.
    pub fn find(graph: &Graph, node: NodeId) -> Option<Self> {
        let scatter = graph.edge_scatter(node).filter(|scatter| scatter.axis == 0)?;
        let result = graph[scatter.result].fact();
        let shape = graph[scatter.messages].fact().fixed_shape()?;
        let is_empty = result.element_count() == Some(0) || shape.contains(&0);
        if result.dtype != DType::F32 || is_empty {
            return None;
        }
        let nodes = result.size(0)?;
        let edges = shape[0];
        let messages = graph.uncopied(scatter.messages);
        let (message, operands, plan) =
            computed(graph, messages, &shape).or_else(|| copied(graph, messages, &shape))?;
        let reducer = match scatter.reduction {
            ScatterReduction::None => Reducer::Last,
            ScatterReduction::Add | ScatterReduction::Mean => Reducer::Sum,
            ScatterReduction::Mul => Reducer::Product,
            ScatterReduction::Max => Reducer::Max,
            ScatterReduction::Min => Reducer::Min,
        };
        let rows = operands.each_ref().map(Source::row);
        let passing = Passing { nodes, edges, initial_steps: [plan.len(), 1], rows, message, plan, reducer };
        let fused = Self { passing, initial: graph.uncopied(scatter.initial), scatter, operands };
        let is_readable =
            |value: ValueId| matches!(graph[value].fact().dtype, DType::F32 | DType::I32 | DType::I64);
        let is_readable = fused.reads().all(is_readable);
        is_readable.then_some(fused)
    }

    /// The tensors that the step needs.
    pub fn reads(&self) -> impl Iterator<Item = ValueId> {
        let indices =
            self.operands.iter().flat_map(|operand| &operand.indices).chain([&self.scatter.destinations]);
        let computed = indices.filter_map(|indices| match indices {
            Indices::Computed(value) => Some(*value),
            Indices::Known(_) => None,
        });
        computed.chain(self.operands.iter().map(|operand| operand.value)).chain([self.initial])
    }
}

/// How messages follow from two operands.
type Formula = (Message, [Source; 2], FeatureBroadcast);

fn copied(graph: &Graph, messages: ValueId, shape: &[usize]) -> Option<Formula> {
    let source = Source::of(graph, messages, shape.len())?;
    let plan = FeatureBroadcast::new(&source.shape, shape).ok()?;
    let plan = FeatureBroadcast { rhs_len: plan.lhs_len, rhs_offsets: plan.lhs_offsets.clone(), ..plan };
    Some((Message::Copy, [source.clone(), source], plan))
}

fn computed(graph: &Graph, messages: ValueId, shape: &[usize]) -> Option<Formula> {
    if graph[messages].constant().is_some() {
        return None;
    }
    let (mut node, op) = graph.producer(messages)?;
    let message = match op {
        Op::Binary(Binary::Add) => Message::Add,
        Op::Binary(Binary::Sub) => Message::Sub,
        Op::Binary(Binary::Mul) => Message::Mul,
        Op::Binary(Binary::Div) => Message::Div,
        Op::Reduce(sum @ Reduce { kind: Reduction::Sum, .. }) => {
            let axes = sum.axes(&graph.operands(node)).ok()?;
            let products = graph[node].input(0)?;
            let is_last = axes == [graph[products].fact().rank()?.checked_sub(1)?] && axes != [0];
            (node, _) =
                graph.producer(products).filter(|(_, op)| is_last && **op == Op::Binary(Binary::Mul))?;
            Message::Dot
        }
        _ => return None,
    };
    let rank = graph[graph[node].output(0)?].fact().rank()?;
    let operand = |port| Source::of(graph, graph[node].input(port)?, rank);
    let [lhs, rhs] = [operand(0)?, operand(1)?];
    let plan = if message == Message::Dot { FeatureBroadcast::dot } else { FeatureBroadcast::new };
    let plan = plan(&lhs.shape, &rhs.shape)
        .ok()
        .filter(|plan| plan.len() == shape[1..].iter().product::<usize>())?;
    Some((message, [lhs, rhs], plan))
}

impl Source {
    fn of(graph: &Graph, value: ValueId, rank: usize) -> Option<Self> {
        let value = graph.unexpanded(value);
        let own = graph[value].fact().fixed_shape()?;
        let shape = [vec![1; rank - own.len()], own.clone()].concat();
        let is_per_edge = own.len() == rank && shape[0] > 1 && graph[value].constant().is_none();
        if is_per_edge
            && let Some((features, indices)) = graph.edge_gather(value, 0)
            && graph[features].fact().element_count() > Some(0)
        {
            return Some(Self { value: features, indices: Some(indices), shape });
        }
        Some(Self { value, indices: None, shape })
    }

    fn row(&self) -> Row {
        match self.indices {
            Some(_) => Row::Indexed,
            None if self.shape[0] == 1 => Row::Shared,
            None => Row::Own,
        }
    }
}
