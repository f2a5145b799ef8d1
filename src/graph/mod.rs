//! The compute graph: nodes with explicit ports, in a kept order, rewritten only by patches.

mod apply;
mod build;
mod check;
mod control;
mod copy;
mod error;
mod expand;
mod infer;
mod interface;
mod names;
mod node;
mod order;
mod patch;
mod quantized;
mod rebuild;
mod rounding;
mod scatter;
mod show;
mod specialize;
mod subgraph;
mod symbolic;
#[cfg(test)]
mod tests;
mod validate;
mod value;

use std::collections::HashMap;
use std::ops::Index;

use petgraph::Direction;
use petgraph::stable_graph::StableDiGraph;

pub(crate) use apply::Applied;
pub use build::Build;
pub(crate) use control::Carried;
pub use error::GraphError;
pub(crate) use infer::Folding;
pub use node::{Node, NodeId};
pub use patch::{Patch, PatchBuilder};
pub(crate) use quantized::{
    Grid, QdqGroup, Quantization, Scaled, is_clamp, is_qdq_operator, reads_quantized, storage, stored_bits,
};
pub use rounding::Rounding;
pub(crate) use scatter::{EdgeScatter, Indices};
pub(crate) use subgraph::{Subgraph, subgraph_attributes};
pub(crate) use value::{Origin, Stored, ValueSet};
pub use value::{Value, ValueId};

use crate::ops::{Op, Operands};
use crate::tensor::Tensor;
use names::Names;
use order::Order;

/// A network: nodes that read and write named tensors. Index it with a [`NodeId`] or a [`ValueId`].
///
/// ```
/// use aidge_rs::ops::Unary;
/// use aidge_rs::{Build, DType, Fact, Graph};
///
/// let mut graph = Graph::new(17);
/// let x = graph.add_input("x", Fact::new(DType::F32, [1, 8]))?;
/// let y = graph.add(Unary::Relu, &[x])?;
/// graph.add_output("y", y)?;
/// assert_eq!(graph.to_string(), "y = Relu(x)\n");
/// # Ok::<(), aidge_rs::GraphError>(())
/// ```
#[derive(Clone, Debug)]
pub struct Graph {
    /// An edge leads from a node to each reader of its results. Inputs and constants are no nodes:
    /// thousands of nodes may read one, and petgraph removes an edge in time linear in the degree.
    nodes: StableDiGraph<Node, ValueId>,
    /// Only grows, so that a patch can number its values before it is applied.
    values: Vec<Value>,
    order: Order,
    names: Names,
    inputs: Vec<ValueId>,
    outputs: Vec<ValueId>,
    /// Short integer constants that rewrites made, such as the axes of a Slice, for reuse.
    interned: HashMap<Tensor, ValueId>,
    opset: u32,
    rounding: Rounding,
    /// Counts changes, so that a stale patch is noticed.
    revision: u64,
}

impl Graph {
    /// An empty graph whose operators come from the standard ONNX opset of this version, 7 or later.
    pub fn new(opset: u32) -> Self {
        Self {
            nodes: StableDiGraph::default(),
            values: Vec::new(),
            order: Order::default(),
            names: Names::default(),
            inputs: Vec::new(),
            outputs: Vec::new(),
            interned: HashMap::new(),
            opset,
            rounding: Rounding::default(),
            revision: 0,
        }
    }

    /// The version of the standard ONNX opset.
    ///
    /// ```
    /// use aidge_rs::{Build, DType, Fact, Graph, ops::Unary};
    ///
    /// let mut graph = Graph::new(13);
    /// let x = graph.add_input("x", Fact::new(DType::F32, [8]))?;
    /// // HardSwish came with opset 14.
    /// assert!(graph.opset() < 14 && graph.add(Unary::HardSwish, &[x]).is_err());
    /// # Ok::<(), aidge_rs::GraphError>(())
    /// ```
    pub fn opset(&self) -> u32 {
        self.opset
    }

    /// The tensors that a caller must supply.
    pub fn inputs(&self) -> &[ValueId] {
        &self.inputs
    }

    /// The graph's results.
    pub fn outputs(&self) -> &[ValueId] {
        &self.outputs
    }

    /// The nodes in the order in which they run.
    pub fn nodes(&self) -> impl DoubleEndedIterator<Item = NodeId> + ExactSizeIterator + '_ {
        self.order.iter()
    }

    /// Every tensor: inputs, constants and results.
    ///
    /// ```
    /// let model = aidge_rs::Model::load("models/mobilenet.onnx")?;
    /// let graph = model.graph();
    /// let constants = graph.values().filter(|&value| graph[value].constant().is_some());
    /// let mut weights = constants.filter(|&value| graph[value].fact().rank() == Some(4));
    /// assert!(weights.all(|weight| graph[weight].readers().len() == 1));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn values(&self) -> impl Iterator<Item = ValueId> + '_ {
        (0..self.values.len()).map(ValueId::new).filter(|&value| self[value].origin != Origin::Removed)
    }

    /// The tensor of this name.
    pub fn find_value(&self, name: &str) -> Option<ValueId> {
        self.names.value(name)
    }

    /// The first node that has this name or, failing that, the one that computes the tensor of this name.
    ///
    /// ```
    /// let model = aidge_rs::Model::load("models/mobilenet.onnx")?;
    /// let graph = model.graph();
    /// let last = graph[graph.outputs()[0]].producer().unwrap();
    /// assert_eq!(graph.find_node(graph.label(last)), Some(last));
    /// assert!(graph[last].outputs().all(|result| graph[result].is_output()));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn find_node(&self, name: &str) -> Option<NodeId> {
        let named = self.nodes().find(|&node| self[node].name == name);
        if named.is_some() {
            return named;
        }
        let result = self.find_value(name)?;
        self[result].producer()
    }

    /// Whether `node` is still part of the graph. The id of a removed node may be given to a new one.
    pub fn contains(&self, node: NodeId) -> bool {
        self.nodes.contains_node(node.0)
    }

    /// How messages refer to a node: by its name or, if it has none, by that of its first result.
    pub fn label(&self, node: NodeId) -> &str {
        let node = &self[node];
        if node.name.is_empty()
            && let Some(result) = node.outputs().next()
        {
            return self[result].name();
        }
        &node.name
    }

    /// The nodes whose results `node` reads, once for each read.
    pub(crate) fn predecessors(&self, node: NodeId) -> impl Iterator<Item = NodeId> + '_ {
        self.nodes.neighbors_directed(node.0, Direction::Incoming).map(NodeId)
    }

    /// The nodes that read results of `node`, once for each read.
    pub(crate) fn successors(&self, node: NodeId) -> impl Iterator<Item = NodeId> + '_ {
        self.nodes.neighbors_directed(node.0, Direction::Outgoing).map(NodeId)
    }

    /// The node that computes `value`, with its operator.
    pub(crate) fn producer(&self, value: ValueId) -> Option<(NodeId, &Op)> {
        self[value].producer().map(|node| (node, &self[node].op))
    }

    /// The one node that reads `value`, if nothing else does and it is no output.
    pub(crate) fn sole_reader(&self, value: ValueId) -> Option<NodeId> {
        let value = &self[value];
        if value.readers.len() != 1 || value.is_output {
            return None;
        }
        value.readers().next()
    }

    /// Whether a subgraph reads `value`, by its name.
    pub(crate) fn is_captured(&self, value: ValueId) -> bool {
        self[value].captures > 0
    }

    /// Whether `value` must keep its name, because it is an output or captured.
    pub(crate) fn is_pinned(&self, value: ValueId) -> bool {
        self[value].is_output || self.is_captured(value)
    }

    /// What is known of the inputs of `node`, for the helpers in [`ops`](crate::ops).
    pub(crate) fn operands(&self, node: NodeId) -> Operands<'_> {
        Operands(self[node].inputs.iter().map(|input| input.map(|value| &self[value].fact)).collect())
    }

    /// A number that grows along the order. It changes when nodes are added.
    pub(crate) fn position(&self, node: NodeId) -> u64 {
        self.order.position(node)
    }

    /// Above the index of every node, for tables.
    pub(crate) fn node_bound(&self) -> usize {
        petgraph::visit::NodeIndexable::node_bound(&self.nodes)
    }

    /// Above the index of every value, for tables.
    pub(crate) fn value_bound(&self) -> usize {
        self.values.len()
    }

    pub(crate) fn revision(&self) -> u64 {
        self.revision
    }

    /// The tensors that depend on the elements of the inputs; the rest follow from constants and shapes.
    pub(crate) fn varying(&self) -> ValueSet {
        self.varying_with([])
    }

    /// As [`varying`](Self::varying), with `sources` counting as inputs.
    pub(crate) fn varying_with(&self, sources: impl IntoIterator<Item = ValueId>) -> ValueSet {
        self.following_from(self.inputs.iter().copied().chain(sources))
    }

    /// `sources`, and the tensors that depend on their elements.
    pub(crate) fn following_from(&self, sources: impl IntoIterator<Item = ValueId>) -> ValueSet {
        let mut varying = ValueSet::new(self);
        varying.extend(sources);
        for node in self.nodes().map(|node| &self[node]) {
            if !node.op.reads_only_shape() && node.reads().any(|value| varying.contains(value)) {
                varying.extend(node.outputs());
            }
        }
        varying
    }

    /// Puts the nodes in another order, which must list each once, after those that it reads from.
    pub(crate) fn reorder(&mut self, order: &[NodeId]) {
        self.order = Order::default();
        self.order.insert_after(None, order);
        self.revision += 1;
        debug_assert_eq!(self.check(), Ok(()));
    }
}

impl Index<NodeId> for Graph {
    type Output = Node;

    fn index(&self, node: NodeId) -> &Node {
        &self.nodes[node.0]
    }
}

impl Index<ValueId> for Graph {
    type Output = Value;

    fn index(&self, value: ValueId) -> &Value {
        &self.values[value.index()]
    }
}

impl Index<&ValueId> for Graph {
    type Output = Value;

    fn index(&self, value: &ValueId) -> &Value {
        &self[*value]
    }
}
