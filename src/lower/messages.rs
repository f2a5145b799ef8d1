//! Message passing: gathers, arithmetic and a scatter in one step, with no tensor that spans the edges.

use super::lowering::Lowering;
use super::step::{Arithmetic, Kind};
use super::view::{View, row_major};
use crate::graph::{EdgeScatter, Graph, Indices, NodeId, ValueId};
use crate::ops::{Binary, Op, Reduce, Reduction, ScatterReduction};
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

/// A scatter, with the nodes before it that its step covers.
#[derive(Clone)]
pub(super) struct Fused {
    passing: Passing,
    scatter: EdgeScatter,
    initial: ValueId,
    operands: [Source; 2],
}

#[derive(Clone)]
struct Source {
    value: ValueId,
    indices: Option<Indices>,
    /// With an axis for the edges, and as many axes as the message has before any dot product.
    shape: Vec<usize>,
}

impl Fused {
    /// `node` as message passing, if it is a scatter of float32 rows.
    pub fn find(graph: &Graph, node: NodeId) -> Option<Self> {
        let scatter = graph.edge_scatter(node).filter(|scatter| scatter.axis == 0)?;
        let (result, shape) = (graph[scatter.result].fact(), graph[scatter.messages].fact().fixed_shape()?);
        let is_empty = result.element_count() == Some(0) || shape.contains(&0);
        (result.dtype == DType::F32 && !is_empty).then_some(())?;
        let (nodes, edges, messages) = (result.size(0)?, shape[0], graph.uncopied(scatter.messages));
        let (message, operands, plan) = computed(graph, messages, &shape).or_else(|| {
            let source = Source::of(graph, messages, shape.len())?;
            let plan = FeatureBroadcast::new(&source.shape, &shape).ok()?;
            let plan =
                FeatureBroadcast { rhs_len: plan.lhs_len, rhs_offsets: plan.lhs_offsets.clone(), ..plan };
            Some((Message::Copy, [source.clone(), source], plan))
        })?;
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

/// How `messages`, of `shape`, follow from two operands.
fn computed(
    graph: &Graph,
    messages: ValueId,
    shape: &[usize],
) -> Option<(Message, [Source; 2], FeatureBroadcast)> {
    let (mut node, op) = graph.producer(messages).filter(|_| graph[messages].constant().is_none())?;
    let message = match op {
        Op::Binary(Binary::Add) => Message::Add,
        Op::Binary(Binary::Sub) => Message::Sub,
        Op::Binary(Binary::Mul) => Message::Mul,
        Op::Binary(Binary::Div) => Message::Div,
        Op::Reduce(sum @ Reduce { kind: Reduction::Sum, .. }) => {
            let (axes, products) = (sum.axes(&graph.operands(node)).ok()?, graph[node].input(0)?);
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
        let gathered = (own.len() == rank && shape[0] > 1 && graph[value].constant().is_none())
            .then(|| graph.edge_gather(value, 0));
        Some(
            match gathered.flatten().filter(|(features, _)| graph[features].fact().element_count() > Some(0))
            {
                Some((features, indices)) => Self { value: features, indices: Some(indices), shape },
                None => Self { value, indices: None, shape },
            },
        )
    }

    fn row(&self) -> Row {
        match self.indices {
            Some(_) => Row::Indexed,
            None if self.shape[0] == 1 => Row::Shared,
            None => Row::Own,
        }
    }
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::graph::Folding;
    use crate::lower::{Options, lower};
    use crate::testing::messages::{EDGES, NODES, Network};
    use crate::testing::{assert_c_agrees, assert_runs_as_reference, give, random_inputs};

    #[test]
    fn random_layers_are_one_step_that_runs_as_the_reference_does() {
        let mut seen = Vec::new();
        for seed in 0..300 {
            let mut network = Network::new(seed, seed % 2 == 0);
            network.add_random_layer();
            let graph = &network.graph;
            let folded = graph.with_input_facts(&graph.input_facts_with(|_| 1), Folding::All).unwrap();
            let before = seen.len();
            // All other steps only take the ends out of the edges, or copy the result to the caller.
            for step in lower(&folded, &Options::default()).unwrap().steps {
                match step.kind {
                    Kind::Messages(passing) => seen.push(passing.message),
                    _ => assert!(
                        step.outputs[0].dtype != DType::F32
                            || step.node.is_none_or(|node| {
                                graph[node].outputs().eq(graph.outputs().iter().copied())
                            }),
                        "seed {seed}: {step:?}"
                    ),
                }
            }
            assert!(seen.len() > before, "seed {seed}");
            assert_runs_as_reference(graph, &format!("seed {seed}"));
        }
        let all = [Message::Copy, Message::Add, Message::Sub, Message::Mul, Message::Div, Message::Dot];
        assert!(all.iter().all(|message| seen.contains(message)));
    }

    #[test]
    fn the_c_of_random_layers_agrees() {
        for has_constant_edges in [true, false] {
            let mut network = Network::new(1, has_constant_edges);
            (0..25).for_each(|_| network.add_random_layer());
            assert!(assert_c_agrees(network.graph).contains("DEFINE_MESSAGES("));
        }
    }

    #[test]
    fn an_edge_to_no_node_is_an_error() {
        let mut network = Network::new(0, false);
        let messages = network.input(EDGES, &[2]);
        let result = network.scatter(messages, ScatterReduction::Add, None);
        give(&mut network.graph, &[result]);
        let mut inputs = random_inputs(&network.graph);
        inputs[0].1 =
            Tensor::from_i64s(inputs[0].1.dtype(), vec![2, EDGES], vec![NODES as i64; 2 * EDGES]).unwrap();
        let error = network.graph.run(&inputs).unwrap_err().to_string();
        assert!(error.contains("index 12 is out of range"), "{error}");
    }
}
