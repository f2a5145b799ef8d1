//! Changes to a graph's inputs, and the inference that follows from them.

use std::borrow::Cow;
use std::collections::HashMap;

use super::infer::infer;
use super::{Folding, Graph, GraphError, Origin, ValueId};
use crate::ops::Op;
use crate::tensor::{Dim, Fact, Tensor};

impl Graph {
    /// Gives the named inputs other shapes, and infers all other shapes anew.
    ///
    /// ```
    /// # use aidge_rs::{DType, Dim, Fact, Graph};
    /// # let mut graph = Graph::new(17);
    /// let x = graph.add_input("x", Fact::new(DType::F32, [Dim::named("N"), 8.into()]))?;
    /// graph.set_input_shapes([("x", [2, 8])])?;
    /// assert_eq!(graph[x].fact().fixed_shape(), Some(vec![2, 8]));
    /// # Ok::<(), aidge_rs::GraphError>(())
    /// ```
    ///
    /// # Errors
    /// If there is no such input, it has another number of axes, or some node cannot take the new shapes.
    pub fn set_input_shapes<'a>(
        &mut self,
        shapes: impl IntoIterator<Item = (&'a str, impl IntoIterator<Item = impl Into<Dim>>)>,
    ) -> Result<(), GraphError> {
        let mut changes = Vec::new();
        for (name, shape) in shapes {
            let input = self.find_input(name)?;
            let old = &self[input].fact;
            let new = Fact::new(self[input].fact.dtype, shape);
            if old.rank().is_some_and(|rank| Some(rank) != new.rank()) {
                return Err(self.wrong_input(input, &new));
            }
            changes.push((input, new));
        }
        let mut changed = self.clone();
        changed.retype(changes, Folding::Small)?;
        *self = changed;
        Ok(())
    }

    /// Turns the initializers that callers may override into constants, and returns how many there were.
    ///
    /// ```
    /// assert_eq!(aidge_rs::Graph::new(17).freeze_defaults(), Ok(0));
    /// ```
    ///
    /// # Errors
    /// If some node cannot take their values.
    pub fn freeze_defaults(&mut self) -> Result<usize, GraphError> {
        let count = self.defaults().count();
        if count > 0 {
            let mut frozen = self.clone();
            frozen.freeze();
            frozen.reinfer(Folding::Small)?;
            *self = frozen;
        }
        Ok(count)
    }

    /// The initializers that callers may override, with their values.
    pub(crate) fn defaults(&self) -> impl Iterator<Item = (ValueId, &Tensor)> {
        self.values().filter_map(|value| match &self[value].origin {
            Origin::Default(tensor) => Some((value, &**tensor)),
            _ => None,
        })
    }

    pub(crate) fn find_default(&self, name: &str) -> Option<ValueId> {
        self.find_value(name).filter(|value| matches!(self[value].origin, Origin::Default(_)))
    }

    /// Turns an initializer that callers may override into a last input, which they must supply.
    pub(crate) fn require_default(&mut self, default: ValueId) {
        (self.values[default.index()].origin, self.values[default.index()].stored) = (Origin::Input, None);
        self.inputs.push(default);
    }

    /// Turns an input, or an initializer that callers may override, into a constant.
    pub(crate) fn bind_input(&mut self, name: &str, tensor: Tensor) -> Result<(), GraphError> {
        let input = self.find_default(name).map_or_else(|| self.find_input(name), Ok)?;
        let fact = Fact::from(tensor);
        if self[input].fact.unify(&fact).is_none() {
            return Err(self.wrong_input(input, &fact));
        }
        let mut bound = self.clone();
        bound.inputs.retain(|&other| other != input);
        (bound.values[input.index()].origin, bound.values[input.index()].stored) = (Origin::Constant, None);
        bound.retype(vec![(input, fact)], Folding::Small)?;
        *self = bound;
        Ok(())
    }

    /// A copy with the same ids in which all that follows from constants is computed. Defaults stay open.
    pub(crate) fn folded(&self) -> Result<Self, GraphError> {
        let mut copy = self.clone();
        copy.reinfer(Folding::All)?;
        Ok(copy)
    }

    /// A copy for running, with the same ids: the inputs have `facts`, in order, and defaults are constants.
    /// A fact may hold the input's elements, where shapes depend on them.
    pub(crate) fn with_input_facts(&self, facts: &[Fact], folding: Folding) -> Result<Self, GraphError> {
        let mut copy = self.clone();
        copy.freeze();
        copy.retype(self.inputs.iter().copied().zip(facts.iter().cloned()).collect(), folding)?;
        Ok(copy)
    }

    /// The inputs' facts with each open dimension given a size by `size_of(axis)`.
    pub(crate) fn input_facts_with(&self, size_of: impl Fn(usize) -> usize) -> Vec<Fact> {
        Fact::closed(self.inputs.iter().map(|input| &self[input].fact), size_of)
    }

    /// The graph that figures speak of, with the same ids: an open first axis has size one.
    /// Other open axes stay open, and so does whatever follows from them.
    pub(crate) fn at_batch_one(&self) -> Cow<'_, Self> {
        if self.values().all(|value| self[value].fact.element_count().is_some()) {
            return Cow::Borrowed(self);
        }
        let mut facts: Vec<_> = self.inputs.iter().map(|input| self[input].fact.clone()).collect();
        for batch in facts.iter_mut().filter_map(|fact| fact.shape.as_mut()?.first_mut()) {
            *batch = batch.fixed().unwrap_or(1).into();
        }
        self.with_input_facts(&facts, Folding::All).map_or(Cow::Borrowed(self), Cow::Owned)
    }

    /// As [`at_batch_one`](Self::at_batch_one), with each size that depends on the data at its largest, as if a
    /// NonZero found nothing but ones.
    pub(crate) fn at_largest(&self) -> Cow<'_, Self> {
        let mut graph = self.at_batch_one();
        let mut is_bounded = false;
        for id in self.nodes() {
            let node = &graph[id];
            if node.outputs().all(|value| graph[value].fact.element_count().is_some()) {
                continue;
            }
            let outputs = node.outputs.clone();
            let mut facts = node.op.largest_results(&graph.operands(id), outputs.len());
            is_bounded |= facts.is_some();
            if facts.is_none() && is_bounded && !matches!(node.op, Op::Opaque(_)) {
                facts = infer(node, outputs.len(), |value| &graph[value].fact, Folding::Small).ok();
            }
            for (value, fact) in outputs.into_iter().zip(facts.unwrap_or_default()) {
                if let Some(value) = value {
                    graph.to_mut().values[value.index()].fact = fact;
                }
            }
        }
        graph
    }

    pub(crate) fn find_input(&self, name: &str) -> Result<ValueId, GraphError> {
        self.find_value(name).filter(|&value| self[value].origin == Origin::Input).ok_or_else(|| {
            let inputs = self.inputs.iter().map(|input| format!("`{}`", self[input].name())).collect();
            GraphError::NoSuchInput { name: name.into(), inputs }
        })
    }

    pub(crate) fn wrong_input(&self, input: ValueId, given: &Fact) -> GraphError {
        let name = self[input].name().into();
        let expected = self[input].fact.to_string();
        GraphError::WrongInput { name, expected, given: given.to_string() }
    }

    fn freeze(&mut self) {
        for value in &mut self.values {
            if let Origin::Default(tensor) = &value.origin {
                (value.fact, value.origin) = (Tensor::clone(tensor).into(), Origin::Constant);
            }
        }
    }

    /// Sets the facts of some inputs. The declared shapes of opaque results follow where their names tell how.
    fn retype(&mut self, changes: Vec<(ValueId, Fact)>, folding: Folding) -> Result<(), GraphError> {
        let mut renamed = HashMap::new();
        let mut is_resized = false;
        for (input, fact) in changes {
            if !fact.is_within_limits() {
                return Err(GraphError::TooLarge {
                    tensor: self[input].name().into(),
                    fact: fact.to_string(),
                });
            }
            for (old, new) in self[input].fact.shape.iter().flatten().zip(fact.shape.iter().flatten()) {
                is_resized |= old.fixed().is_some() && old != new;
                if matches!(old, Dim::Symbolic(_)) {
                    renamed.insert(old.to_string(), new.clone());
                }
            }
            self.values[input.index()].fact = fact;
        }
        let opaque = self.nodes().map(|node| &self[node]).filter(|node| matches!(node.op, Op::Opaque(_)));
        for value in opaque.flat_map(|node| node.outputs()).collect::<Vec<_>>() {
            for dim in self.values[value.index()].fact.shape.iter_mut().flatten() {
                let followed =
                    dim.substitute(|name| renamed.get(name).cloned().unwrap_or_else(|| Dim::named(name)));
                *dim = if is_resized { Dim::Unknown } else { followed };
            }
        }
        let is_closed = self.inputs.iter().all(|input| self[input].fact.fixed_shape().is_some());
        if is_closed
            && !is_resized
            && !renamed.is_empty()
            && renamed.values().all(|size| *size == Dim::Fixed(1))
        {
            self.restore_shapes_at_batch_one();
        }
        self.reinfer(folding)
    }

    fn restore_shapes_at_batch_one(&mut self) {
        for id in self.nodes().collect::<Vec<_>>() {
            let Op::Opaque(opaque) = &self[id].op else { continue };
            for (port, shape) in opaque.shapes_at_batch_one.clone() {
                if let Some(value) = self[id].output(port) {
                    self.values[value.index()].fact.shape = Some(crate::tensor::to_dims(&shape));
                }
            }
        }
    }

    pub(super) fn reinfer(&mut self, folding: Folding) -> Result<(), GraphError> {
        self.revision += 1;
        for id in self.nodes().filter(|&id| !matches!(self[id].op, Op::Opaque(_))).collect::<Vec<_>>() {
            let node = &self[id];
            let facts =
                infer(node, node.outputs.len(), |value| &self[value].fact, folding).map_err(|error| {
                    match error {
                        GraphError::InvalidNode { op, why, .. } => {
                            GraphError::InvalidNode { node: self.label(id).into(), op, why }
                        }
                        other => other,
                    }
                })?;
            for (value, fact) in
                node.outputs.clone().into_iter().zip(facts).filter_map(|(v, fact)| Some((v?, fact)))
            {
                self.values[value.index()].fact = fact;
            }
        }
        Ok(())
    }
}
