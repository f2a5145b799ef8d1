//! The layers of a graph, and how each can be cut in each direction.

use std::ops::Range;

use super::access::Flow;
use super::directions::{Direction, follow};
use super::groups::Group;
use super::partial::{Reducer, accumulator_type};
use super::{Access, Groups, Profile, parts};
use crate::graph::{Graph, NodeId, ValueId, storage};
use crate::ops::{Halt, Inferred};

/// One tensor, and what computes it. A group has a layer for each output, and one more before it if it is a
/// normalisation whose statistics are gathered band by band.
#[derive(Debug)]
pub(crate) struct Layer {
    pub task: Task,
    /// The main node, then its finishers.
    pub nodes: Vec<NodeId>,
    /// The tensor; for statistics, that which they normalise to.
    pub tensor: ValueId,
    /// What it reads of other layers.
    pub operands: Vec<Operand>,
    /// The layers of its group.
    pub siblings: Range<usize>,
    pub bytes: usize,
    /// The bytes that the whole tensor counts for: none for an input or output that is left out.
    pub counted_bytes: usize,
    pub multiply_adds: u64,
    pub is_in_place: bool,
    /// For each direction.
    pub access: Vec<Inferred<Access>>,
    /// Along its channels or heads, if it may be in an expansion that runs in parts.
    pub part_access: Option<Access>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Task {
    /// The caller supplies it.
    Input,
    /// It brings in the rows of an input that is never held whole. It follows that input's own layer.
    Fetch,
    /// The main node's output at this port.
    Output(usize),
    Statistics,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Operand {
    pub layer: usize,
    /// The main node's port. Without one it is a scale, a shape, statistics, or read by a subgraph.
    pub port: Option<usize>,
}

/// The graph's inputs, then its other layers in running order.
#[derive(Debug)]
pub(crate) struct Layers<'g> {
    pub groups: Groups<'g>,
    pub profile: Profile,
    pub list: Vec<Layer>,
    /// For each direction, its axis in a windowed layer's result or, if there is none, in the inputs.
    pub directions: Vec<usize>,
}

impl Layer {
    pub fn main(&self) -> NodeId {
        self.nodes[0]
    }

    /// The node that gives the tensor, and after which its bands are placed.
    pub fn last(&self, graph: &Graph) -> Option<NodeId> {
        graph[self.tensor].producer()
    }

    pub fn is_output(&self, graph: &Graph) -> bool {
        self.task != Task::Statistics && self.task != Task::Fetch && graph[self.tensor].is_output()
    }
}

impl<'g> Layers<'g> {
    /// With a direction for each of `axes` along which anything can be cut. There is at least one.
    pub fn new(graph: &'g Graph, profile: Profile, axes: &[usize]) -> Self {
        let groups = Groups::of(graph, profile.io);
        let directions = directions_along(&groups, axes);

        let mut list = Vec::new();
        let mut layer_of = vec![usize::MAX; graph.value_bound()];
        for &input in graph.inputs() {
            layer_of[input.index()] = list.len();
            list.push(input_layer(&groups, input, list.len(), directions.len()));
        }
        // Small inputs come first. One that is read whole would end the region that fetches a large one.
        let mut fetched = if profile.streams_inputs { graph.inputs().to_vec() } else { Vec::new() };
        fetched.sort_by_key(|&input| groups.bytes(input));
        for input in fetched {
            let fetch = fetch_layer(&groups, &directions[0].1, &list[layer_of[input.index()]], list.len());
            layer_of[input.index()] = list.len();
            list.push(fetch);
        }
        for (index, group) in groups.list.iter().enumerate() {
            let found: Vec<_> = directions.iter().map(|(_, found)| &found[index]).collect();
            let first = list.len();
            list.extend(group_layers(&groups, group, &found, &layer_of, first));
            // Statistics share their tensor with the layer after them, which is the one that readers get.
            for (number, layer) in list.iter().enumerate().skip(first) {
                layer_of[layer.tensor.index()] = number;
            }
        }
        let directions = directions.into_iter().map(|(axis, _)| axis).collect();
        Self { groups, profile, list, directions }
    }

    pub fn graph(&self) -> &'g Graph {
        self.groups.graph
    }

    /// How many layers are the graph's inputs.
    pub fn input_count(&self) -> usize {
        self.graph().inputs().len()
    }

    pub fn multiply_adds(&self) -> u64 {
        self.list.iter().fold(0, |total, layer| total.saturating_add(layer.multiply_adds))
    }

    /// The bytes of one set of accumulators for a reduction of `input`.
    pub(super) fn accumulator_bytes(groups: &Groups, input: ValueId, reducer: &Reducer) -> usize {
        let fact = groups.graph[input].fact();
        let reduced: usize = reducer.axes.iter().map(|&axis| fact.size(axis).unwrap_or(1)).product();
        let elements = groups.elements(input) / reduced.max(1);
        reducer.statistic.accumulators() * accumulator_type(fact.dtype()).bytes_for(elements)
    }
}

/// Each of `axes` along which anything can be cut, with its direction; or else the first.
fn directions_along(groups: &Groups, axes: &[usize]) -> Vec<(usize, Direction)> {
    let can_be_cut = |direction: &Direction| {
        let mut accesses = direction.iter().flatten().flatten();
        accesses.any(|access| access.cuts.most_bands() > 1)
    };
    let mut directions: Vec<_> = axes.iter().map(|&axis| (axis, follow(groups, axis))).collect();
    if directions.iter().any(|(_, direction)| can_be_cut(direction)) {
        directions.retain(|(_, direction)| can_be_cut(direction));
    } else {
        directions.truncate(1);
    }
    directions
}

fn input_layer(groups: &Groups, input: ValueId, index: usize, directions: usize) -> Layer {
    Layer {
        task: Task::Input,
        nodes: Vec::new(),
        tensor: input,
        operands: Vec::new(),
        siblings: index..index + 1,
        bytes: groups.bytes(input),
        counted_bytes: groups.counted_bytes(input),
        multiply_adds: 0,
        is_in_place: false,
        access: vec![Err(Halt::Undetermined); directions],
        part_access: None,
    }
}

/// The rows of `input` arrive along the axis that its first reader in `direction` cuts.
fn fetch_layer(groups: &Groups, direction: &Direction, input: &Layer, index: usize) -> Layer {
    let graph = groups.graph;
    let mut fetch = input_layer(groups, input.tensor, index, input.access.len());
    fetch.task = Task::Fetch;
    fetch.counted_bytes = input.bytes;
    fetch.operands.push(Operand { layer: input.siblings.start, port: None });
    // Backwards, so that the first reader has the last word.
    for (group, found) in groups.list.iter().zip(direction).rev() {
        for read in found.iter().flatten().flat_map(|access| &access.reads) {
            let operand = graph[group.main()].input(read.port).map(|value| storage(graph, value));
            if operand == Some(input.tensor)
                && let Some(rows) = graph[input.tensor].fact().size(read.axis)
            {
                fetch.access[0] = Ok(Access::arriving(read.axis, rows));
            }
        }
    }
    fetch
}

/// The layers of `group`, to be numbered from `first`. `found` has its accesses in each direction.
fn group_layers(
    groups: &Groups,
    group: &Group,
    found: &[&Inferred<Vec<Access>>],
    layer_of: &[usize],
    first: usize,
) -> Vec<Layer> {
    let is_normalized = |access: &Access| matches!(access.flow, Flow::Normalized(_));
    // The first direction that reaches a normalisation decides whether it is split.
    let is_split =
        found.iter().find_map(|found| found.as_ref().ok()).is_some_and(|all| is_normalized(&all[0]));
    let access_of = |port: usize| -> Vec<Inferred<Access>> {
        let in_direction = |found: &&Inferred<Vec<Access>>| match found {
            Ok(all) if is_normalized(&all[port]) == is_split => Ok(all[port].clone()),
            Ok(_) => Err(Halt::Invalid("it needs the whole axis".into())),
            Err(why) => Err(why.clone()),
        };
        found.iter().map(in_direction).collect()
    };
    let siblings = first..first + group.outputs.len() + usize::from(is_split);
    let mut layers: Vec<Layer> = Vec::new();
    for (port, &tensor) in group.outputs.iter().enumerate() {
        layers.push(Layer {
            task: Task::Output(port),
            nodes: group.nodes.clone(),
            tensor,
            operands: operands(groups, group, layer_of),
            siblings: siblings.clone(),
            bytes: groups.bytes(tensor),
            counted_bytes: groups.counted_bytes(tensor),
            multiply_adds: if port == 0 { groups.multiply_adds(group) } else { 0 },
            is_in_place: groups.is_in_place(group),
            access: access_of(port),
            part_access: if is_split { None } else { parts::access(groups, group) },
        });
    }
    if is_split && let Some(normalization) = &group.normalization {
        let local = &mut layers[0];
        // Three small tensors take the place of the two accumulators: the centre, the factor and the offset.
        let bytes = 2 * Layers::accumulator_bytes(groups, normalization.input, &normalization.reducer);
        let measured = |access: &Inferred<Access>| access.clone()?.measured().ok_or(Halt::Undetermined);
        let statistics = Layer {
            task: Task::Statistics,
            nodes: vec![group.main()],
            tensor: local.tensor,
            operands: local.operands.iter().copied().filter(|operand| operand.port == Some(0)).collect(),
            siblings,
            bytes,
            counted_bytes: bytes,
            multiply_adds: 0,
            is_in_place: false,
            access: local.access.iter().map(measured).collect(),
            part_access: None,
        };
        local.operands.push(Operand { layer: first, port: None });
        layers.insert(0, statistics);
    }
    layers
}

/// What `group` reads: first on the ports of its main node, then in other ways.
fn operands(groups: &Groups, group: &Group, layer_of: &[usize]) -> Vec<Operand> {
    let graph = groups.graph;
    let mut operands = Vec::new();
    let mut others = group.reads.clone();
    for (port, input) in graph[group.main()].inputs.iter().enumerate() {
        let Some(stored) = input.map(|value| storage(graph, value)) else { continue };
        if groups.is_dynamic(stored) {
            operands.push(Operand { layer: layer_of[stored.index()], port: Some(port) });
            others.retain(|&other| other != stored);
        }
    }
    operands.extend(others.iter().map(|other| Operand { layer: layer_of[other.index()], port: None }));
    operands
}
