//! The tensors that flow between nodes.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::{Graph, NodeId};
use crate::schema::{SparseTensorProto, TensorProto};
use crate::tensor::{Fact, Tensor};

/// Names a tensor of one [`Graph`], and of its clones.
///
/// ```
/// # use aidge_rs::{DType, Fact, Graph, ValueId};
/// # let mut graph = Graph::new(17);
/// let x: ValueId = graph.add_input("x", Fact::new(DType::F32, [4]))?;
/// assert_eq!(graph.find_value("x"), Some(x));
/// # Ok::<(), aidge_rs::GraphError>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ValueId(u32);

impl ValueId {
    pub(super) fn new(index: usize) -> Self {
        Self(index as u32)
    }

    pub(crate) fn index(self) -> usize {
        self.0 as usize
    }
}

/// A named tensor: an input, a constant or a node's result.
///
/// ```
/// # use aidge_rs::{Build, Graph, Tensor};
/// # let mut graph = Graph::new(17);
/// let half = graph.constant(Tensor::scalar(0.5f32));
/// assert_eq!(graph[half].constant(), Some(&Tensor::scalar(0.5f32)));
/// assert_eq!(graph[half].producer(), None);
/// ```
#[derive(Clone, Debug)]
pub struct Value {
    pub(super) name: Arc<str>,
    pub(super) fact: Fact,
    pub(crate) origin: Origin,
    /// Each reading node and port.
    pub(super) readers: BTreeSet<(NodeId, u32)>,
    /// How many of the readers are subgraphs.
    pub(super) captures: u32,
    pub(super) is_output: bool,
    /// Whether it is an initializer that a quantisation annotation names, and so must stay.
    pub(crate) is_annotated: bool,
    /// The initializer as it was read, to be written back the same.
    pub(crate) stored: Option<Arc<Stored>>,
}

/// Where a value comes from.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Origin {
    Input,
    /// An initializer that callers may override, so that rewrites cannot rely on its elements.
    Default(Box<Tensor>),
    /// An initializer; the fact holds the tensor.
    Constant,
    /// A node's output port.
    Node(NodeId, usize),
    /// Not, or no longer, part of the graph.
    Removed,
}

#[derive(Clone, Debug)]
pub(crate) enum Stored {
    Dense(Box<TensorProto>),
    Sparse(Box<SparseTensorProto>),
}

impl Value {
    pub(super) fn new(name: Arc<str>, fact: Fact, origin: Origin) -> Self {
        Self {
            name,
            fact,
            origin,
            readers: BTreeSet::new(),
            captures: 0,
            is_output: false,
            is_annotated: false,
            stored: None,
        }
    }

    /// The name, unique within the graph.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Its type and shape.
    pub fn fact(&self) -> &Fact {
        &self.fact
    }

    /// Its elements, if they are the same on every run and at hand.
    pub fn constant(&self) -> Option<&Tensor> {
        self.fact.constant()
    }

    /// The node that computes it.
    pub fn producer(&self) -> Option<NodeId> {
        match self.origin {
            Origin::Node(node, _) => Some(node),
            _ => None,
        }
    }

    /// The nodes that read it, directly or in a subgraph, once for each read and in no particular order.
    pub fn readers(&self) -> impl ExactSizeIterator<Item = NodeId> + '_ {
        self.readers.iter().map(|&(node, _)| node)
    }

    /// Whether it is one of the graph's outputs.
    pub fn is_output(&self) -> bool {
        self.is_output
    }

    /// Whether a node, the caller or an annotation reads it.
    pub(crate) fn is_used(&self) -> bool {
        self.is_output || self.is_annotated || !self.readers.is_empty()
    }
}

/// A set of the values of one graph.
#[derive(Clone, Debug)]
pub(crate) struct ValueSet(Vec<bool>);

impl ValueSet {
    pub fn new(graph: &Graph) -> Self {
        Self(vec![false; graph.value_bound()])
    }

    pub fn contains(&self, value: ValueId) -> bool {
        self.0.get(value.index()) == Some(&true)
    }
}

impl Extend<ValueId> for ValueSet {
    fn extend<I: IntoIterator<Item = ValueId>>(&mut self, values: I) {
        for value in values {
            self.0[value.index()] = true;
        }
    }
}
