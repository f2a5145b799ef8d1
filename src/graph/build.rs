//! Adding inputs, constants, nodes and outputs.

use std::ops::Range;
use std::sync::Arc;

use super::infer::infer;
use super::{Folding, Graph, GraphError, Node, NodeId, Origin, Stored, Value, ValueId};
use crate::limits;
use crate::ops::{Op, Operands};
use crate::tensor::{Fact, Tensor};

/// Adds nodes to a [`Graph`] or a [`PatchBuilder`](super::PatchBuilder), inferring shapes on the way.
///
/// ```
/// use aidge_rs::{Build, DType, Fact, Graph};
///
/// let mut graph = Graph::new(17);
/// let x = graph.add_input("x", Fact::new(DType::F32, [1, 3, 8, 8]))?;
/// let halves = [graph.slice(x, 2, 4..8)?, graph.slice(x, 2, 0..4)?];
/// let swapped = graph.concat(&halves, 2)?;
/// let rows = graph.reshape(swapped, &[-1, 8])?;
/// assert_eq!(graph.fact(rows).to_string(), "float32 24x8");
/// # Ok::<(), aidge_rs::GraphError>(())
/// ```
pub trait Build: sealed::Sealed {
    /// What is known of `value`.
    fn fact(&self, value: ValueId) -> &Fact;

    /// Adds a constant.
    fn constant(&mut self, tensor: impl Into<Tensor>) -> ValueId;

    /// Adds a node with optional inputs left out or several outputs.
    ///
    /// # Errors
    /// If the inputs do not suit the operator, or the graph's opset cannot express it. So do the methods below.
    fn add_node(
        &mut self,
        op: Op,
        inputs: &[Option<ValueId>],
        outputs: usize,
    ) -> Result<Vec<ValueId>, GraphError> {
        self.add_with_subgraphs(op, inputs, Vec::new(), &[], outputs)
    }

    /// Adds a node that holds graphs, such as an If with its `then` and `else`. Each graph has the inputs that the
    /// operator gives it, and then one for each of `captures`: the tensors from outside that any of them reads.
    fn add_with_subgraphs(
        &mut self,
        op: Op,
        inputs: &[Option<ValueId>],
        subgraphs: Vec<Graph>,
        captures: &[ValueId],
        outputs: usize,
    ) -> Result<Vec<ValueId>, GraphError>;

    /// Adds a node with one output.
    fn add(&mut self, op: impl Into<Op>, inputs: &[ValueId]) -> Result<ValueId, GraphError> {
        let inputs: Vec<_> = inputs.iter().copied().map(Some).collect();
        Ok(self.add_node(op.into(), &inputs, 1)?[0])
    }

    /// Adds a list of 64-bit integers, as ONNX takes axes and shapes.
    fn ints(&mut self, values: &[i64]) -> ValueId {
        self.constant(Tensor::vector(values))
    }

    /// Adds a Slice that takes `range` along `axis`.
    fn slice(&mut self, value: ValueId, axis: usize, range: Range<usize>) -> Result<ValueId, GraphError> {
        let [start, end, axis] = [range.start, range.end, axis].map(|number| self.ints(&[number as i64]));
        self.add(Op::Slice, &[value, start, end, axis])
    }

    /// Adds a Concat along `axis`, unless there is only one part.
    fn concat(&mut self, parts: &[ValueId], axis: usize) -> Result<ValueId, GraphError> {
        match parts {
            [whole] => Ok(*whole),
            _ => self.add(Op::Concat { axis: axis as i64 }, parts),
        }
    }

    /// Adds a Reshape; in `shape`, 0 copies a size and -1 takes the rest.
    fn reshape(&mut self, value: ValueId, shape: &[i64]) -> Result<ValueId, GraphError> {
        let shape = self.ints(shape);
        self.add(Op::Reshape { allow_zero: false }, &[value, shape])
    }
}

pub(super) mod sealed {
    pub trait Sealed {}
}

/// Whether equal constants like this one are worth sharing without being asked.
pub(super) fn is_internable(tensor: &Tensor) -> bool {
    tensor.dtype() == crate::tensor::DType::I64 && tensor.len() <= limits::RANK
}

/// The facts of a node that a builder or a rewrite makes, as opposed to one from a file.
pub(super) fn infer_new<'a>(
    node: &Node,
    outputs: usize,
    opset: u32,
    fact_of: impl Fn(ValueId) -> &'a Fact,
) -> Result<Vec<Fact>, GraphError> {
    let inputs = Operands(node.inputs.iter().map(|input| input.map(&fact_of)).collect());
    if !node.op.is_in_opset(opset, &inputs) {
        return Err(GraphError::NotInOpset { op: node.op.name().into(), opset });
    }
    if let Some(most) =
        node.op.properties().most_inputs.filter(|&most| node.inputs.iter().skip(most).any(Option::is_some))
    {
        let why = format!("it has {} inputs, and the operator takes at most {most}", node.inputs.len());
        return Err(GraphError::InvalidNode { node: node.name.clone(), op: node.op.name().into(), why });
    }
    infer(node, outputs, fact_of, Folding::Small)
}

impl sealed::Sealed for Graph {}

impl Build for Graph {
    fn fact(&self, value: ValueId) -> &Fact {
        &self[value].fact
    }

    fn constant(&mut self, tensor: impl Into<Tensor>) -> ValueId {
        let tensor = tensor.into();
        self.find_interned(&tensor).unwrap_or_else(|| self.push_constant(&"constant".into(), tensor))
    }

    fn add_with_subgraphs(
        &mut self,
        op: Op,
        inputs: &[Option<ValueId>],
        subgraphs: Vec<Graph>,
        captures: &[ValueId],
        outputs: usize,
    ) -> Result<Vec<ValueId>, GraphError> {
        let hint = op.name().to_lowercase().into();
        let mut node = Node::holding(op, inputs, subgraphs, captures);
        node.name = self.names.fresh(&hint).to_string();
        for (port, fact) in
            infer_new(&node, outputs, self.opset, |value| &self[value].fact)?.into_iter().enumerate()
        {
            let name = if port == 0 { node.name.as_str().into() } else { self.names.fresh(&hint) };
            node.outputs.push(Some(self.push_value(name, fact, Origin::Removed)));
        }
        let node = self.append(node)?;
        Ok(self[node].outputs().collect())
    }
}

impl Graph {
    /// Adds an input.
    ///
    /// # Errors
    /// If the name is taken, or the shape is past the limits.
    pub fn add_input(&mut self, name: &str, fact: Fact) -> Result<ValueId, GraphError> {
        let value = self.define(name, fact.without_content(), Origin::Input)?;
        self.inputs.push(value);
        Ok(value)
    }

    /// Makes `value` an output under `name`.
    ///
    /// # Errors
    /// If another tensor has that name.
    pub fn add_output(&mut self, name: &str, mut value: ValueId) -> Result<(), GraphError> {
        if self[value].name() != name {
            if self.find_value(name).is_some() {
                return Err(GraphError::DuplicateName(name.into()));
            }
            if self[value].producer().is_none() || self.is_pinned(value) {
                value = self.add(Op::Identity, &[value])?;
            }
            let old = std::mem::replace(&mut self.values[value.index()].name, name.into());
            self.names.bind(old, None);
            self.names.bind(name.into(), Some(value));
        }
        self.values[value.index()].is_output = true;
        self.outputs.push(value);
        self.revision += 1;
        Ok(())
    }

    /// Adds an initializer from a file; `overridable` if callers may supply another value.
    pub(crate) fn add_initializer(
        &mut self,
        name: &str,
        tensor: Tensor,
        overridable: bool,
        stored: Stored,
    ) -> Result<ValueId, GraphError> {
        let fact = Fact::from(tensor.clone());
        let value = if overridable {
            self.define(name, fact.without_content(), Origin::Default(Box::new(tensor)))?
        } else {
            self.define(name, fact, Origin::Constant)?
        };
        self.values[value.index()].stored = Some(Arc::new(stored));
        Ok(value)
    }

    /// Adds a node from a file. Each output has a name, empty if it is left out, and a declared type,
    /// which counts only where inference can say nothing.
    pub(crate) fn add_named(
        &mut self,
        mut node: Node,
        outputs: &[(&str, Fact)],
    ) -> Result<NodeId, GraphError> {
        let name = std::mem::take(&mut node.name);
        node.name =
            if name.is_empty() { outputs.first().map_or("", |output| output.0).into() } else { name.clone() };
        let facts = infer(&node, outputs.len(), |value| &self[value].fact, Folding::Small)?;
        node.name = name;
        for ((name, declared), fact) in outputs.iter().zip(facts) {
            let fact = if matches!(node.op, Op::Opaque(_)) { declared.clone() } else { fact };
            let output =
                if name.is_empty() { None } else { Some(self.define(name, fact, Origin::Removed)?) };
            node.outputs.push(output);
        }
        self.append(node)
    }

    /// Notes that a quantisation annotation names the initializer `value`.
    pub(crate) fn keep_for_annotation(&mut self, value: ValueId) {
        self.values[value.index()].is_annotated = true;
    }

    /// Keeps fresh names away from one that the file uses, in a subgraph for instance.
    pub(crate) fn reserve_name(&mut self, name: &str) {
        self.names.reserve(name);
    }

    /// Notes that a subgraph has a tensor of this name. Ours must then not be defined before that subgraph.
    pub(crate) fn note_nested_name(&mut self, name: &str) {
        self.names.nested.insert(name.into());
    }

    /// Makes names, from hints, that neither the graph nor an earlier call has.
    pub(crate) fn name_maker(&self) -> impl FnMut(&str) -> String + use<> {
        let mut names = self.names.clone();
        move |hint| names.fresh(&hint.into()).to_string()
    }

    fn define(&mut self, name: &str, fact: Fact, origin: Origin) -> Result<ValueId, GraphError> {
        if self.find_value(name).is_some() {
            return Err(GraphError::DuplicateName(name.into()));
        }
        if !fact.is_within_limits() {
            return Err(GraphError::TooLarge { tensor: name.into(), fact: fact.to_string() });
        }
        Ok(self.push_value(name.into(), fact, origin))
    }

    pub(super) fn find_interned(&self, tensor: &Tensor) -> Option<ValueId> {
        if !is_internable(tensor) {
            return None;
        }
        let value = *self.interned.get(tensor)?;
        (self[value].origin == Origin::Constant).then_some(value)
    }

    pub(super) fn push_constant(&mut self, hint: &Arc<str>, tensor: Tensor) -> ValueId {
        if is_internable(&tensor) {
            self.interned.insert(tensor.clone(), ValueId::new(self.values.len()));
        }
        let name = self.names.fresh(hint);
        self.push_value(name, tensor.into(), Origin::Constant)
    }

    pub(super) fn push_value(&mut self, name: Arc<str>, fact: Fact, origin: Origin) -> ValueId {
        let value = ValueId::new(self.values.len());
        self.names.bind(name.clone(), Some(value));
        self.values.push(Value::new(name, fact, origin));
        self.revision += 1;
        value
    }

    fn append(&mut self, node: Node) -> Result<NodeId, GraphError> {
        if self.nodes.node_count() >= limits::NODES {
            return Err(GraphError::TooManyNodes);
        }
        let last = self.nodes().next_back();
        let node = self.wire(node);
        self.order.insert_after(last, &[node]);
        Ok(node)
    }

    /// Connects a node to the values that it names. The caller gives it a place in the order.
    pub(super) fn wire(&mut self, node: Node) -> NodeId {
        let (reads, outputs): (Vec<_>, _) = (node.ports().collect(), node.outputs.clone());
        let id = NodeId(self.nodes.add_node(node));
        for (port, value) in reads {
            self.connect(value, id, port);
        }
        for (port, value) in outputs.into_iter().enumerate() {
            if let Some(value) = value {
                self.set_origin(value, Origin::Node(id, port));
            }
        }
        id
    }
}
