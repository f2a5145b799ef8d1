//! Places a patch's nodes and checks it, at a cost in proportion to the patch alone.

use std::collections::{HashMap, HashSet};

use super::patch::{How, NewNode, Place};
use super::{Graph, GraphError, NodeId, PatchBuilder, ValueId};

impl Graph {
    /// Why `value` cannot go.
    pub(crate) fn why_kept(&self, value: ValueId) -> GraphError {
        let name = self[value].name().to_owned();
        match value {
            _ if self[value].is_output => GraphError::IsOutput(name),
            _ if self.is_captured(value) => GraphError::IsCaptured(name),
            _ => GraphError::HasOtherReader(name),
        }
    }

    fn rank(&self, place: Place) -> u64 {
        place.map_or(0, |node| self.position(node))
    }
}

impl PatchBuilder<'_> {
    /// Gives each needed node a place: its own, or the earliest of those that need it. The rest get none.
    pub(super) fn place_nodes(&mut self) {
        let graph = self.graph;
        let patch = &mut self.patch;
        let mut needed: Vec<Option<Place>> = vec![None; patch.nodes.len()];
        let need = |needed: &mut [Option<Place>], producer: Option<usize>, place: Place| {
            if let Some(index) =
                producer.filter(|&k| needed[k].is_none_or(|old| graph.rank(place) < graph.rank(old)))
            {
                needed[index] = Some(place);
            }
        };
        for replacement in &patch.replacements {
            let producer = patch.new_value(replacement.new).and_then(|value| value.producer);
            need(&mut needed, producer, graph[replacement.old].producer());
        }
        for &output in &patch.outputs {
            need(
                &mut needed,
                patch.new_value(output).and_then(|value| value.producer),
                graph.nodes().next_back(),
            );
        }
        for index in (0..patch.nodes.len()).rev() {
            let place = needed[index].map(|needed| patch.nodes[index].place.unwrap_or(needed));
            patch.nodes[index].place = place;
            for (value, place) in patch.nodes[index].node.reads().filter_map(|value| Some((value, place?))) {
                need(&mut needed, patch.new_value(value).and_then(|value| value.producer), place);
            }
        }
    }

    pub(super) fn validate(&self) -> Result<(), GraphError> {
        let graph = self.graph;
        let patch = &self.patch;
        if let Some(output) = patch.outputs.iter().find(|output| self.successors.contains_key(output)) {
            return Err(GraphError::IsOutput(graph[output].name().into()));
        }
        let doomed = self.doomed();
        if let Some(&node) = patch.consumed.iter().find(|node| !doomed.contains(node)) {
            let is_needed = |value: &ValueId| {
                graph[value].is_output || graph[value].readers().any(|reader| !doomed.contains(&reader))
            };
            let culprit = graph[node].outputs().find(is_needed).or(graph[node].outputs().next());
            return Err(culprit.map_or(GraphError::Stale, |value| graph.why_kept(value)));
        }
        for new in &patch.nodes {
            let Some(place) = new.place else { continue };
            if let Some(late) = new.node.reads().find(|&value| self.ready(value) > graph.rank(place)) {
                return Err(self.out_of_order(late));
            }
        }
        for replacement in &patch.replacements {
            let old = replacement.old;
            let ready = self.ready(replacement.new);
            let is_early = |reader: NodeId| graph.position(reader) <= ready && !doomed.contains(&reader);
            if ready > self.ready(old) && graph[old].readers().any(is_early) {
                return Err(self.out_of_order(old));
            }
        }
        self.check_scopes()
    }

    /// A subgraph may use a name that the graph defines after it, but not one that it defines before.
    fn check_scopes(&self) -> Result<(), GraphError> {
        let graph = self.graph;
        let patch = &self.patch;
        let has_subgraph =
            |new: &NewNode| new.node.source.iter().any(|node| node.subgraphs().next().is_some());
        let adds_subgraph = patch.nodes.iter().any(has_subgraph);
        let clash = patch.replacements.iter().find(|change| {
            graph.names.nested.contains(graph[change.old].name())
                && change.how != How::Redirect
                && (adds_subgraph || self.ready(change.new) < self.ready(change.old))
        });
        match clash {
            Some(change) => Err(GraphError::IsShadowed(graph[change.old].name().into())),
            None => Ok(()),
        }
    }

    /// The position after which `value` can be read.
    fn ready(&self, value: ValueId) -> u64 {
        self.graph.rank(match self.patch.new_value(value) {
            Some(new) => new.producer.and_then(|index| self.patch.nodes[index].place?),
            None => self.graph[value].producer(),
        })
    }

    fn out_of_order(&self, value: ValueId) -> GraphError {
        let name = self.patch.new_value(value).map_or_else(|| self.graph[value].name(), |new| &new.hint);
        GraphError::OutOfOrder(name.into())
    }

    /// The nodes that the patch leaves without a reader.
    fn doomed(&self) -> HashSet<NodeId> {
        let graph = self.graph;
        let patch = &self.patch;
        let replaced: HashSet<_> = patch.replaced().collect();
        let placed = patch.nodes.iter().filter(|new| new.place.is_some());
        let borrowed: HashSet<_> = (placed.flat_map(|new| new.node.reads()))
            .chain(
                patch.replacements.iter().filter(|change| change.how != How::Fold).map(|change| change.new),
            )
            .chain(patch.outputs.iter().copied())
            .collect();
        let mut lost_reads: HashMap<ValueId, usize> = HashMap::new();
        let mut doomed = HashSet::new();
        let mut candidates: Vec<_> = patch.replaced().filter_map(|value| graph[value].producer()).collect();
        candidates.extend(&patch.consumed);
        while let Some(node) = candidates.pop() {
            let is_unread = |value: ValueId| {
                !graph[value].is_output
                    && graph[value].readers.len() == lost_reads.get(&value).copied().unwrap_or(0)
            };
            let is_free =
                |value| !borrowed.contains(&value) && (replaced.contains(&value) || is_unread(value));
            if graph[node].outputs().all(is_free) && doomed.insert(node) {
                for value in graph[node].reads() {
                    *lost_reads.entry(value).or_default() += 1;
                }
                candidates.extend(graph.predecessors(node));
            }
        }
        doomed
    }
}
