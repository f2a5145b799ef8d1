//! Applies a validated patch, keeping edges, readers, order and facts in step.

use std::collections::{BTreeSet, HashMap};

use petgraph::Direction;
use petgraph::visit::EdgeRef;

use super::infer::infer;
use super::patch::{How, NewNode, NewValue, Place, Replacement, Role};
use super::{Folding, Graph, GraphError, NodeId, Origin, Patch, ValueId};
use crate::ops::Op;
use crate::tensor::Fact;

/// What a patch changed.
#[derive(Debug, Default)]
pub(crate) struct Applied {
    /// The new nodes, in the order in which they were added to the patch.
    pub added: Vec<NodeId>,
    /// Values that have a new producer or a better fact, or have gained or lost a reader.
    pub touched: Vec<ValueId>,
}

/// Checking the whole graph after each patch is quadratic, so debug builds stop doing it here.
const MOST_NODES_CHECKED: usize = 300;

impl Graph {
    /// Applies a patch. See [`Patch`] for an example.
    ///
    /// # Errors
    /// If the graph has changed since the patch was begun.
    pub fn apply(&mut self, patch: Patch) -> Result<(), GraphError> {
        self.apply_traced(patch).map(drop)
    }

    pub(crate) fn apply_traced(&mut self, patch: Patch) -> Result<Applied, GraphError> {
        if patch.base != (self.revision, self.values.len()) {
            return Err(GraphError::Stale);
        }
        let Patch {
            base: (_, first_new), values, mut nodes, replacements, consumed, discarded, outputs, ..
        } = patch;
        let mut loose = discarded;
        loose.extend(self.push_new_values(values));
        for output in outputs {
            self.mark_output(output);
        }
        let (fresh, existing): (Vec<_>, Vec<_>) = replacements
            .iter()
            .partition(|change| change.how == How::TakeOver && change.new.index() >= first_new);
        self.name_nodes(&mut nodes);
        let heirs = self.hand_over(&fresh, &mut nodes);
        let mut applied = Applied { added: self.insert(nodes), touched: Vec::new() };
        let current: HashMap<_, _> = fresh.iter().map(|change| (change.old, change.new)).collect();
        for &Replacement { old, new, how } in existing {
            // After a hand-over, a value's former producer writes the id that its successor had.
            loose.push(self.replace(old, *current.get(&new).unwrap_or(&new), how));
        }
        let refined = self.share_facts(&replacements);
        applied.touched.extend(replacements.iter().flat_map(|change| [change.old, change.new]));
        loose.extend(replacements.iter().map(|change| change.new));
        self.sweep(loose, consumed, &mut applied.touched);
        self.inherit_names(heirs);
        self.refine(refined, &mut applied.touched);
        applied.added.retain(|&node| self.contains(node));
        applied.touched.retain(|&value| self[value].origin != Origin::Removed);
        self.revision += 1;
        debug_assert_eq!(
            if self.nodes().len() <= MOST_NODES_CHECKED { self.check() } else { Ok(()) },
            Ok(())
        );
        Ok(applied)
    }

    /// Gives a patch's values their names and their places in the graph. Results are still without a producer.
    fn push_new_values(&mut self, values: Vec<NewValue>) -> Vec<ValueId> {
        for value in values.iter().filter(|value| value.role != Role::Inner) {
            self.names.reserve(&value.hint);
        }
        let mut pushed = Vec::new();
        for value in values {
            pushed.push(match (value.role, value.fact.constant()) {
                (Role::Input, _) => {
                    let input = self.push_value(value.hint, value.fact, Origin::Input);
                    self.inputs.push(input);
                    input
                }
                (Role::Output, _) => self.push_value(value.hint, value.fact, Origin::Removed),
                (Role::Inner, Some(tensor)) if value.producer.is_none() => {
                    self.push_constant(&value.hint, tensor.clone())
                }
                (Role::Inner, _) => {
                    let name = self.names.fresh(&value.hint);
                    self.push_value(name, value.fact, Origin::Removed)
                }
            });
        }
        pushed
    }

    /// Names each new node after its first result, which has a fresh name.
    fn name_nodes(&self, nodes: &mut [NewNode]) {
        for NewNode { node, .. } in nodes {
            let first = node.outputs().next();
            node.name = first.map_or("", |value| self[value].name()).into();
        }
    }

    /// Swaps the ids in each pair, so that new nodes write the old ids and old nodes the new ones.
    /// Returns the values whose new producer may take the name of the old one, with that node and name.
    fn hand_over(&mut self, pairs: &[&Replacement], nodes: &mut [NewNode]) -> Vec<(ValueId, NodeId, String)> {
        let swaps: HashMap<_, _> =
            pairs.iter().flat_map(|pair| [(pair.old, pair.new), (pair.new, pair.old)]).collect();
        let mut heirs = Vec::new();
        for NewNode { node, is_named, namesake, .. } in nodes {
            for value in node.inputs.iter_mut().chain(&mut node.outputs).flatten().chain(&mut node.captures) {
                *value = *swaps.get(value).unwrap_or(value);
            }
            let first = node.output(0).filter(|value| !*is_named && swaps.contains_key(value));
            let former = first.and_then(|old| namesake.or(self[old].producer()));
            heirs.extend(first.zip(former).map(|(old, id)| (old, id, self[id].name.clone())));
        }
        for &&Replacement { old, new, .. } in pairs {
            if self[old].origin == Origin::Constant {
                self.values[new.index()].fact = self[old].fact.clone();
            }
            self.set_origin(new, self[old].origin.clone());
            self.set_origin(old, Origin::Removed);
        }
        heirs
    }

    fn insert(&mut self, nodes: Vec<NewNode>) -> Vec<NodeId> {
        let placed: Vec<(Place, NodeId)> =
            nodes.into_iter().filter_map(|new| new.place.map(|place| (place, self.wire(new.node)))).collect();
        let mut by_place = placed.clone();
        by_place.sort_by_key(|&(place, _)| place);
        for group in by_place.chunk_by(|a, b| a.0 == b.0) {
            self.order.insert_after(group[0].0, &group.iter().map(|&(_, node)| node).collect::<Vec<_>>());
        }
        placed.into_iter().map(|(_, node)| node).collect()
    }

    /// Returns the value that the former producer of `old` now writes.
    fn replace(&mut self, old: ValueId, new: ValueId, how: How) -> ValueId {
        let former = self[old].origin.clone();
        match how {
            How::Redirect => {
                self.redirect(old, new);
                old
            }
            How::TakeOver => {
                self.redirect(new, old);
                self.set_origin(old, self[new].origin.clone());
                self.set_origin(new, former);
                new
            }
            How::Fold => {
                let spare = self.push_spare(old, former);
                self.set_origin(old, Origin::Constant);
                self.values[old.index()].stored = None;
                spare
            }
        }
    }

    /// Adds a value like `value` for `origin` to write in its place.
    pub(super) fn push_spare(&mut self, value: ValueId, origin: Origin) -> ValueId {
        let name = self.names.fresh(&"unused".into());
        let spare = self.push_value(name, self[value].fact.clone(), Origin::Removed);
        self.set_origin(spare, origin);
        spare
    }

    /// Gives each replaced value what is known of its replacement. Returns those whose readers may now know more.
    fn share_facts(&mut self, replacements: &[Replacement]) -> Vec<ValueId> {
        let mut refined = Vec::new();
        for &Replacement { old, new, how } in replacements {
            let kept = if how == How::Redirect { new } else { old };
            let Some(fact) = self[old].fact.unify(&self[new].fact) else { continue };
            if is_better(&fact, &self[old].fact) {
                refined.push(kept);
            }
            if how != How::Redirect {
                self.values[old.index()].fact = fact;
            }
        }
        refined
    }

    /// Removes whichever of `values` and `nodes` nothing reads, and then what only they read.
    pub(super) fn sweep(
        &mut self,
        mut values: Vec<ValueId>,
        mut nodes: Vec<NodeId>,
        touched: &mut Vec<ValueId>,
    ) {
        while !(values.is_empty() && nodes.is_empty()) {
            for value in std::mem::take(&mut values) {
                match self[value].origin {
                    _ if self[value].is_used() => touched.push(value),
                    Origin::Node(node, _) => nodes.push(node),
                    Origin::Constant | Origin::Removed => self.forget(value),
                    Origin::Input | Origin::Default(_) => {}
                }
            }
            for id in std::mem::take(&mut nodes) {
                if self.contains(id) && !self[id].outputs().any(|value| self[value].is_used()) {
                    for (port, value) in self[id].ports().collect::<Vec<_>>() {
                        self.disconnect(value, id, port);
                        values.push(value);
                    }
                    self.order.remove(id);
                    if let Some(node) = self.nodes.remove_node(id.0) {
                        for value in node.outputs() {
                            self.forget(value);
                        }
                    }
                }
            }
        }
    }

    fn inherit_names(&mut self, heirs: Vec<(ValueId, NodeId, String)>) {
        let mut bequeathed = BTreeSet::new();
        for (value, former, name) in heirs {
            let Some(heir) = self[value].producer() else { continue };
            // A node passes its name on only if it is gone, and only once.
            if !self.contains(former) && bequeathed.insert(former) {
                self.nodes[heir.0].name = name;
            }
        }
    }

    /// Passes better facts on to the nodes downstream, as far as they make a difference.
    fn refine(&mut self, values: Vec<ValueId>, touched: &mut Vec<ValueId>) {
        let readers = |graph: &Self, value: ValueId| -> Vec<_> {
            graph[value].readers().map(|node| (graph.position(node), node)).collect()
        };
        let mut pending: BTreeSet<_> = values.into_iter().flat_map(|value| readers(self, value)).collect();
        while let Some((_, id)) = pending.pop_first() {
            let node = &self[id];
            if matches!(node.op, Op::Opaque(_)) {
                continue;
            }
            let facts = infer(node, node.outputs.len(), |value| &self[value].fact, Folding::Small)
                .unwrap_or_default();
            for (value, fact) in
                node.outputs.clone().into_iter().zip(facts).filter_map(|(v, fact)| Some((v?, fact)))
            {
                if let Some(fact) =
                    self[value].fact.unify(&fact).filter(|fact| is_better(fact, &self[value].fact))
                {
                    self.values[value.index()].fact = fact;
                    pending.extend(readers(self, value));
                    touched.push(value);
                }
            }
        }
    }

    pub(super) fn forget(&mut self, id: ValueId) {
        let value = &mut self.values[id.index()];
        (value.origin, value.fact, value.stored) = (Origin::Removed, Fact::default(), None);
        self.names.bind(value.name.clone(), None);
    }

    fn redirect(&mut self, from: ValueId, to: ValueId) {
        for (reader, port) in self[from].readers.clone() {
            self.disconnect(from, reader, port as usize);
            self.nodes[reader.0].inputs[port as usize] = Some(to);
            self.connect(to, reader, port as usize);
        }
    }

    /// Makes `origin` the source of `value`, for its readers too.
    pub(super) fn set_origin(&mut self, value: ValueId, origin: Origin) {
        let readers = self[value].readers.clone();
        for &(reader, port) in readers.iter().rev() {
            self.disconnect(value, reader, port as usize);
        }
        if let Origin::Node(node, port) = origin {
            self.nodes[node.0].outputs[port] = Some(value);
        }
        self.values[value.index()].origin = origin;
        for &(reader, port) in readers.iter() {
            self.connect(value, reader, port as usize);
        }
    }

    pub(super) fn connect(&mut self, value: ValueId, reader: NodeId, port: usize) {
        if let Some(producer) = self[value].producer() {
            self.nodes.add_edge(producer.0, reader.0, value);
        }
        self.values[value.index()].captures += u32::from(port >= self[reader].inputs.len());
        self.values[value.index()].readers.insert((reader, port as u32));
    }

    fn disconnect(&mut self, value: ValueId, reader: NodeId, port: usize) {
        let edge =
            self.nodes.edges_directed(reader.0, Direction::Incoming).find(|edge| *edge.weight() == value);
        if let Some(edge) = edge.map(|edge| edge.id()) {
            self.nodes.remove_edge(edge);
        }
        self.values[value.index()].captures -= u32::from(port >= self[reader].inputs.len());
        self.values[value.index()].readers.remove(&(reader, port as u32));
    }
}

fn is_better(new: &Fact, old: &Fact) -> bool {
    let knowledge = |fact: &Fact| (fact.has_content(), fact.constant().is_some());
    (new.dtype, &new.shape, knowledge(new)) != (old.dtype, &old.shape, knowledge(old))
}
