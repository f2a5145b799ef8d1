//! Patches: a rewrite, described in full before anything changes.

use std::collections::HashMap;
use std::sync::Arc;

use super::build::{infer_new, is_internable, sealed};
use super::{Build, Graph, GraphError, Node, NodeId, Origin, ValueId};
use crate::ops::Op;
use crate::tensor::{Fact, Tensor};

/// A validated change to one [`Graph`], for [`Graph::apply`]. A [`PatchBuilder`] makes it.
///
/// ```
/// # use aidge_rs::{Build, DType, Fact, Graph, PatchBuilder, ops::Unary};
/// # let mut graph = Graph::new(17);
/// # let x = graph.add_input("x", Fact::new(DType::F32, [4]))?;
/// let once = graph.add(Unary::Relu, &[x])?;
/// let twice = graph.add(Unary::Relu, &[once])?;
/// graph.add_output("y", twice)?;
///
/// let mut patch = PatchBuilder::new(&graph, "merge-relus");
/// let merged = patch.add(Unary::Relu, &[x])?;
/// patch.replace(twice, merged)?;
/// let patch = patch.finish()?;
/// assert_eq!(patch.replaced().collect::<Vec<_>>(), [twice]);
/// graph.apply(patch)?;
/// assert_eq!(graph.to_string(), "y = Relu(x)\n");
/// # Ok::<(), aidge_rs::GraphError>(())
/// ```
#[derive(Clone, Debug)]
pub struct Patch {
    pub(super) recipe: Arc<str>,
    /// The graph's revision and number of values. New values are numbered on from there.
    pub(super) base: (u64, usize),
    pub(super) values: Vec<NewValue>,
    pub(super) nodes: Vec<NewNode>,
    pub(super) replacements: Vec<Replacement>,
    /// Nodes that must be gone afterwards.
    pub(super) consumed: Vec<NodeId>,
    /// Constants to drop if nothing reads them.
    pub(super) discarded: Vec<ValueId>,
    /// Further outputs of the graph.
    pub(super) outputs: Vec<ValueId>,
}

#[derive(Clone, Debug)]
pub(super) struct NewValue {
    pub hint: Arc<str>,
    pub fact: Fact,
    /// An index into the patch's nodes; `None` for a constant or an input.
    pub producer: Option<usize>,
    /// Whether it has a name already: that of a value which it replaces, or of an input or output.
    pub is_claimed: bool,
    pub role: Role,
}

/// What a new value is to the graph's caller. Inputs and outputs get their hint as their exact name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Role {
    Inner,
    Input,
    Output,
}

#[derive(Clone, Debug)]
pub(super) struct NewNode {
    pub node: Node,
    /// Whether the name was asked for, or may give way to that of the node replaced.
    pub is_named: bool,
    /// The node whose name it takes, if not the one whose result it replaces.
    pub namesake: Option<NodeId>,
    pub place: Option<Place>,
}

/// Right after this node, or at the start.
pub(super) type Place = Option<NodeId>;

#[derive(Clone, Copy, Debug)]
pub(super) struct Replacement {
    pub old: ValueId,
    pub new: ValueId,
    pub how: How,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum How {
    /// The producer of `new` writes `old` instead, which keeps its name and its readers.
    TakeOver,
    /// `old` becomes a constant equal to `new`.
    Fold,
    /// The readers of `old` read `new`.
    Redirect,
}

/// Collects new nodes, through [`Build`], and the tensors that they replace. See [`Patch`] for an example.
///
/// A replaced tensor keeps its name. Nodes and constants that are left without a reader are removed.
/// A new node goes where the first result that needs it was computed.
#[derive(Debug)]
pub struct PatchBuilder<'g> {
    pub(super) graph: &'g Graph,
    pub(super) patch: Patch,
    interned: HashMap<Tensor, ValueId>,
    /// Each existing value on either side of a replacement, with what stands for it afterwards.
    pub(super) successors: HashMap<ValueId, ValueId>,
    name: Option<Arc<str>>,
    place: Option<Place>,
}

impl Patch {
    /// The name of the recipe that made it.
    pub fn recipe(&self) -> &str {
        &self.recipe
    }

    /// The tensors that it computes anew.
    pub fn replaced(&self) -> impl Iterator<Item = ValueId> + '_ {
        self.replacements.iter().map(|replacement| replacement.old)
    }

    /// The constants that it adds.
    pub(crate) fn constants(&self) -> impl Iterator<Item = &Tensor> {
        self.values.iter().filter(|value| value.producer.is_none()).filter_map(|value| value.fact.constant())
    }

    /// The nodes that must be gone afterwards.
    pub(crate) fn consumed(&self) -> impl Iterator<Item = NodeId> + '_ {
        self.consumed.iter().copied()
    }

    /// The graph's own tensors that its nodes read, or that stand in for others.
    pub(crate) fn reads(&self) -> impl Iterator<Item = ValueId> + '_ {
        let stand_ins = self.replacements.iter().map(|replacement| replacement.new);
        let all = self.nodes.iter().flat_map(|new| new.node.reads()).chain(stand_ins);
        all.filter(|value| value.index() < self.base.1)
    }

    pub(crate) fn added_nodes(&self) -> usize {
        self.nodes.len()
    }

    pub(crate) fn is_empty(&self) -> bool {
        let adds_input = self.values.iter().any(|value| value.role == Role::Input);
        self.replacements.is_empty()
            && self.consumed.is_empty()
            && self.discarded.is_empty()
            && self.outputs.is_empty()
            && !adds_input
    }

    pub(super) fn new_value(&self, value: ValueId) -> Option<&NewValue> {
        self.values.get(value.index().checked_sub(self.base.1)?)
    }
}

impl<'g> PatchBuilder<'g> {
    /// An empty patch for `graph`. New tensors are named after `recipe`.
    pub fn new(graph: &'g Graph, recipe: &str) -> Self {
        let patch = Patch {
            recipe: recipe.into(),
            base: (graph.revision, graph.values.len()),
            values: Vec::new(),
            nodes: Vec::new(),
            replacements: Vec::new(),
            consumed: Vec::new(),
            discarded: Vec::new(),
            outputs: Vec::new(),
        };
        Self { graph, patch, interned: HashMap::new(), successors: HashMap::new(), name: None, place: None }
    }

    /// The graph as it is before the patch.
    pub fn graph(&self) -> &'g Graph {
        self.graph
    }

    /// Has everything that reads `old`, outside this patch, read `new`.
    ///
    /// # Errors
    /// If their types or shapes differ, or `old` is a graph input or already replaced.
    pub fn replace(&mut self, old: ValueId, new: ValueId) -> Result<(), GraphError> {
        let graph = self.graph;
        let name = || graph.values.get(old.index()).map_or("a new tensor", |value| value.name()).to_owned();
        let origin = graph.values.get(old.index()).map(|value| &value.origin);
        let is_computed = matches!(origin, Some(Origin::Node(..) | Origin::Constant));
        if !is_computed || old == new || self.successors.contains_key(&old) {
            return Err(GraphError::NotReplaceable(name()));
        }
        if graph[old].fact.unify(self.fact(new)).is_none() {
            let old = graph[old].fact.to_string();
            let new = self.fact(new).to_string();
            return Err(GraphError::Mismatch { tensor: name(), old, new });
        }
        let (new, how) = match self.how_to_replace(old, new) {
            Some(how) => (new, how),
            // An Identity would have to keep the name. If one does already, replacing it gains nothing.
            None if matches!(graph.producer(old), Some((_, Op::Identity))) => return Err(graph.why_kept(old)),
            None => (self.add(Op::Identity, &[new])?, How::TakeOver),
        };
        self.successors.insert(old, if how == How::Redirect { new } else { old });
        match new.index().checked_sub(self.patch.base.1) {
            Some(index) => self.patch.values[index].is_claimed = true,
            None => drop(self.successors.insert(new, if how == How::TakeOver { old } else { new })),
        }
        self.patch.replacements.push(Replacement { old, new, how });
        Ok(())
    }

    /// Requires `node` to be gone after the patch, so that no work is done twice.
    /// [`finish`](Self::finish) then fails if a result of it is still needed.
    ///
    /// ```
    /// # use aidge_rs::{Build, DType, Fact, Graph, GraphError, PatchBuilder, ops::Unary};
    /// # let mut graph = Graph::new(17);
    /// # let x = graph.add_input("x", Fact::new(DType::F32, [4]))?;
    /// let y = graph.add(Unary::Relu, &[x])?;
    /// graph.add_output("y", y)?;
    ///
    /// let mut patch = PatchBuilder::new(&graph, "drop");
    /// patch.consume(graph[y].producer().unwrap());
    /// assert_eq!(patch.finish().unwrap_err(), GraphError::IsOutput("y".into()));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn consume(&mut self, node: NodeId) {
        self.patch.consumed.push(node);
    }

    /// Validates the patch.
    ///
    /// # Errors
    /// If a consumed node is still needed, or a tensor would be read before it is computed.
    pub fn finish(mut self) -> Result<Patch, GraphError> {
        self.place_nodes();
        self.validate()?;
        Ok(self.patch)
    }

    /// The patch as far as it has been filled.
    pub(crate) fn draft(&self) -> &Patch {
        &self.patch
    }

    /// Drops a constant that nothing reads.
    pub(crate) fn discard(&mut self, constant: ValueId) {
        self.patch.discarded.push(constant);
    }

    /// Names the nodes and tensors added from here on, with a number after the name where it is taken.
    pub(crate) fn name_next(&mut self, name: impl Into<Arc<str>>) {
        self.name = Some(name.into());
    }

    /// Puts the nodes added from here on right after `node`, in the order of adding.
    pub(crate) fn place_after(&mut self, node: NodeId) {
        self.place = Some(Some(node));
    }

    /// Adds a constant that is named after the existing tensor `like`.
    pub(crate) fn constant_like(&mut self, like: ValueId, tensor: Tensor) -> ValueId {
        self.push(self.graph[like].name.clone(), tensor.into(), None)
    }

    /// Adds what becomes of `node` with this operator and these inputs, and returns its one result. It takes
    /// the name of `node` if that goes, and its notes too if the operator is the same.
    pub(crate) fn add_in_place_of(
        &mut self,
        node: NodeId,
        op: Op,
        inputs: Vec<Option<ValueId>>,
    ) -> Result<ValueId, GraphError> {
        let old = &self.graph[node];
        let holds_inputs = !op.held_inputs(self.graph.opset).is_empty();
        let source = if op == old.op && !holds_inputs { old.source.clone() } else { None };
        let result = self.add_declared(Node { source, ..Node::new(op, inputs) }, &[Fact::default()])?[0];
        if let Some(new) = self.patch.nodes.last_mut() {
            new.namesake = Some(node);
        }
        Ok(result)
    }

    /// Adds a node that may be opaque or have subgraphs. `declared` counts where inference can say nothing.
    pub(crate) fn add_declared(
        &mut self,
        mut node: Node,
        declared: &[Fact],
    ) -> Result<Vec<ValueId>, GraphError> {
        if self.graph.nodes.node_count() + self.patch.nodes.len() >= crate::limits::NODES {
            return Err(GraphError::TooManyNodes);
        }
        let hint = self.hint(node.op.name());
        node.name = hint.to_string();
        let facts = match node.op {
            Op::Opaque(_) => declared.iter().map(Fact::without_content).collect(),
            _ => infer_new(&node, declared.len(), self.graph.opset, |value| self.fact(value))?,
        };
        let producer = Some(self.patch.nodes.len());
        let outputs: Vec<_> = facts.into_iter().map(|fact| self.push(hint.clone(), fact, producer)).collect();
        node.outputs = outputs.iter().copied().map(Some).collect();
        self.patch.nodes.push(NewNode {
            node,
            is_named: self.name.is_some(),
            namesake: None,
            place: self.place,
        });
        Ok(outputs)
    }

    /// `None` if only a copy can give `new` the name of `old`.
    fn how_to_replace(&self, old: ValueId, new: ValueId) -> Option<How> {
        let graph = self.graph;
        match self.patch.new_value(new) {
            Some(NewValue { role: Role::Input, .. }) => (!graph.is_pinned(old)).then_some(How::Redirect),
            // Some runtimes cannot give an output that no node computes.
            Some(NewValue { producer: None, .. }) => (!graph[old].is_output).then_some(How::Fold),
            Some(value) => (!value.is_claimed).then_some(How::TakeOver),
            None if self.successors.get(&new).is_some_and(|&successor| successor != new) => None,
            None if !graph.is_pinned(old) => Some(How::Redirect),
            None if graph[new].origin == Origin::Constant => {
                let is_unshared = graph[new].readers().all(|reader| Some(reader) == graph[old].producer());
                (is_unshared && !graph[old].is_output).then_some(How::Fold)
            }
            None => {
                let is_free = !graph.is_pinned(new) && !self.successors.contains_key(&new);
                (is_free && graph[new].producer().is_some() && graph[old].producer().is_some())
                    .then_some(How::TakeOver)
            }
        }
    }

    fn hint(&self, kind: &str) -> Arc<str> {
        self.name.clone().unwrap_or_else(|| format!("{}/{kind}", self.patch.recipe).into())
    }

    pub(super) fn push(&mut self, hint: Arc<str>, fact: Fact, producer: Option<usize>) -> ValueId {
        self.patch.values.push(NewValue { hint, fact, producer, is_claimed: false, role: Role::Inner });
        ValueId::new(self.patch.base.1 + self.patch.values.len() - 1)
    }
}

impl sealed::Sealed for PatchBuilder<'_> {}

impl Build for PatchBuilder<'_> {
    fn fact(&self, value: ValueId) -> &Fact {
        self.patch.new_value(value).map_or_else(|| &self.graph[value].fact, |value| &value.fact)
    }

    fn constant(&mut self, tensor: impl Into<Tensor>) -> ValueId {
        let tensor = tensor.into();
        if !is_internable(&tensor) {
            return self.push(self.hint("constant"), tensor.into(), None);
        }
        let known = self.graph.find_interned(&tensor).or_else(|| self.interned.get(&tensor).copied());
        if let Some(value) = known {
            return value;
        }
        let value = self.push("ints".into(), tensor.clone().into(), None);
        self.interned.insert(tensor, value);
        value
    }

    fn add_with_subgraphs(
        &mut self,
        op: Op,
        inputs: &[Option<ValueId>],
        subgraphs: Vec<Graph>,
        captures: &[ValueId],
        outputs: usize,
    ) -> Result<Vec<ValueId>, GraphError> {
        self.add_declared(Node::holding(op, inputs, subgraphs, captures), &vec![Fact::default(); outputs])
    }
}
