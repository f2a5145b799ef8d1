//! From ONNX messages to a graph.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use super::operators::lacks_roi;
use super::tensors::tensor_from_sparse;
use super::{LoadFault, ensemble, read_op, scope, tensor_from_proto, types};
use crate::graph::{Build, Graph, GraphError, Node, Stored, Subgraph, ValueId, subgraph_attributes};
use crate::ops::Op;
use crate::schema::{GraphProto, NodeProto};
use crate::tensor::{DType, Fact};

/// A Loop and its body start their inputs with a number of turns and a condition.
const LOOP_COUNTERS: usize = 2;

/// Takes the nodes and initializers out of `proto` and makes a graph of them.
/// From IR 4 on, an initializer that is also listed as an input is `overridable`.
pub(crate) fn import_graph(
    proto: &mut GraphProto,
    opset: u32,
    overridable: bool,
) -> Result<Graph, LoadFault> {
    if scope::nesting(proto) > crate::limits::NESTING {
        return Err(LoadFault::TooDeep);
    }
    fill(empty_graph(proto, opset), proto, overridable)
}

/// A graph without tensors, which knows the names that `proto` uses.
fn empty_graph(proto: &GraphProto, opset: u32) -> Graph {
    let mut graph = Graph::new(opset);
    scope::for_each_name(proto, &mut |name| graph.reserve_name(name));
    scope::for_each_nested_name(proto, &mut |name| graph.note_nested_name(name));
    graph
}

fn fill(mut graph: Graph, proto: &mut GraphProto, overridable: bool) -> Result<Graph, LoadFault> {
    let listed: HashSet<_> = proto.input.iter().map(|input| input.name()).collect();
    for stored in std::mem::take(&mut proto.initializer) {
        let name = stored.name().to_owned();
        let tensor = tensor_from_proto(&stored)?;
        graph.add_initializer(
            &name,
            tensor,
            overridable && listed.contains(&*name),
            Stored::Dense(stored.into()),
        )?;
    }
    for stored in std::mem::take(&mut proto.sparse_initializer) {
        let name = stored.values.as_ref().map_or("", |values| values.name()).to_owned();
        let tensor = tensor_from_sparse(&stored)?;
        graph.add_initializer(
            &name,
            tensor,
            overridable && listed.contains(&*name),
            Stored::Sparse(stored.into()),
        )?;
    }
    super::annotations::keep_parameters(&mut graph, &proto.quantization_annotation);
    for (index, input) in proto.input.iter().enumerate() {
        if graph.find_value(input.name()).is_none_or(|value| graph[value].stored.is_none()) {
            graph.add_input(input.name(), types::input_fact(input, index))?;
        }
    }
    let declared: HashMap<_, _> =
        proto.value_info.iter().chain(&proto.output).map(|info| (info.name(), info)).collect();
    for source in in_running_order(std::mem::take(&mut proto.node))?.into_iter().map(Arc::new) {
        let opset = graph.opset();
        let mut node = import_node(&mut graph, &source, opset, |graph, name| graph.find_value(name))?;
        let declare =
            |name: &str| declared.get(name).map(|info| types::declared_fact(info)).unwrap_or_default();
        let mut outputs: Vec<_> = source.output.iter().map(|name| (&**name, declare(name))).collect();
        super::declared::doubt_fixed_sizes(&graph, &mut node, &mut outputs);
        let used = outputs.iter().rposition(|(name, _)| !name.is_empty()).map_or(0, |last| last + 1);
        let counts_ports = matches!(node.op, Op::Split { .. }) || !node.subgraphs.is_empty();
        let ports = if counts_ports { outputs.len() } else { used };
        graph.add_named(node, &outputs[..ports])?;
    }
    for name in proto.output.iter().map(|output| output.name()) {
        let undefined =
            || LoadFault::Undefined { reader: "an output of the graph".into(), tensor: name.into() };
        graph.add_output(name, graph.find_value(name).ok_or_else(undefined)?)?;
    }
    Ok(graph)
}

/// The node for `source`, still without outputs. `find` gives the value that a name stands for in `target`.
fn import_node<B: Build>(
    target: &mut B,
    source: &Arc<NodeProto>,
    opset: u32,
    find: impl Fn(&B, &str) -> Option<ValueId>,
) -> Result<Node, LoadFault> {
    let label = || super::operators::label(source);
    let resolve = |name: &str| {
        let reader = || format!("{} node `{}`", source.op_type(), label());
        find(target, name).ok_or_else(|| LoadFault::Undefined { reader: reader(), tensor: name.into() })
    };
    let mut inputs = Vec::with_capacity(source.input.len());
    for name in &source.input {
        // An empty name stands for an input that is left out.
        let input = if name.is_empty() { None } else { Some(resolve(name)?) };
        inputs.push(input);
    }
    let captured = scope::captured(source);
    let captures: Vec<_> = captured.iter().map(|name| resolve(name)).collect::<Result<_, _>>()?;

    let first_input = inputs.first().copied().flatten();
    let dtype = first_input.map_or(DType::Unknown, |input| target.fact(input).dtype);
    let malformed = |why| GraphError::InvalidNode { node: label().into(), op: source.op_type().into(), why };
    let (op, held) = match ensemble::read(source) {
        Some(op) => (op.map_err(malformed)?, Vec::new()),
        None => read_op(source, opset, dtype),
    };
    match inputs.len() {
        3.. if lacks_roi(&op, opset) => {
            return Err(malformed(format!("in opset {opset}, it has no `roi` or `sizes` input")).into());
        }
        2 if lacks_roi(&op, opset) => inputs.insert(1, None),
        _ => {}
    }
    if let Some(&(port, name, _)) = op.held_inputs(opset).first()
        && inputs.iter().skip(port).any(Option::is_some)
    {
        return Err(malformed(format!("in opset {opset}, `{name}` is an attribute, not an input")).into());
    }
    for (port, tensor) in held {
        inputs.resize(inputs.len().max(port + 1), None);
        inputs[port] = Some(target.constant(tensor));
    }
    if op == Op::Loop && inputs.len() < LOOP_COUNTERS {
        inputs.resize(LOOP_COUNTERS, None);
    }
    let mut node = Node { name: source.name().into(), source: Some(source.clone()), ..Node::new(op, inputs) };
    let dtypes = captures.iter().map(|&value| target.fact(value).dtype);
    let captured: Vec<_> = captured.into_iter().zip(dtypes).collect();
    for &name in subgraph_attributes(&node.op) {
        let attribute = source.attribute.iter().find(|attribute| attribute.name() == name);
        let proto =
            attribute.and_then(|it| it.g.as_deref()).ok_or_else(|| malformed(format!("it has no {name}")))?;
        node.subgraphs.push(import_subgraph(&node.op, proto, &captured, opset)?);
    }
    Ok(Node { captures, ..node })
}

/// A graph whose inputs are those of `proto` and then the `captured` tensors. They have types but no shapes,
/// which follow from the node that holds it.
fn import_subgraph(
    op: &Op,
    proto: &GraphProto,
    captured: &[(&str, DType)],
    opset: u32,
) -> Result<Subgraph, LoadFault> {
    let mut graph = empty_graph(proto, opset);
    let mut envelope = proto.clone();
    let inputs = std::mem::take(&mut envelope.input);
    let is_stored = |name: &str| proto.initializer.iter().any(|tensor| tensor.name() == name);
    for (port, input) in inputs.iter().filter(|input| !is_stored(input.name())).enumerate() {
        let declared = types::declared_fact(input);
        // Only the body tells whether it takes a Loop's counters as scalars or as lists of one.
        let is_counter = *op == Op::Loop && port < LOOP_COUNTERS;
        graph.add_input(input.name(), if is_counter { declared } else { Fact::of(declared.dtype, None) })?;
    }
    let own: HashSet<_> = scope::defined(proto).collect();
    for &(name, dtype) in captured {
        // Only another subgraph of the node reads a captured tensor whose name this one uses for its own.
        let name = if own.contains(name) { graph.name_maker()(name) } else { name.into() };
        graph.add_input(&name, Fact::of(dtype, None))?;
    }
    let graph = fill(graph, &mut envelope, false)?;
    envelope.input = inputs;
    Ok(Subgraph { graph: Arc::new(graph), captures: captured.len(), envelope: Some(Arc::new(envelope)) })
}

/// The nodes in the file's order, but for those that must wait for a later one.
fn in_running_order(nodes: Vec<NodeProto>) -> Result<Vec<NodeProto>, LoadFault> {
    let mut producers: HashMap<&str, usize> = HashMap::new();
    for (k, node) in nodes.iter().enumerate() {
        for name in &node.output {
            producers.insert(name, k);
        }
    }
    let sources = |k: usize| scope::reads(&nodes[k]).filter_map(|name| Some((name, *producers.get(name)?)));
    if (0..nodes.len()).all(|k| sources(k).all(|(_, source)| source < k)) {
        return Ok(nodes);
    }
    let mut waiting: Vec<_> = (0..nodes.len()).map(|k| sources(k).count()).collect();
    let mut readers = vec![Vec::new(); nodes.len()];
    for k in 0..nodes.len() {
        for (_, source) in sources(k) {
            readers[source].push(k);
        }
    }
    let mut ready: BTreeSet<_> = (0..nodes.len()).filter(|&k| waiting[k] == 0).collect();
    let mut order = Vec::new();
    while let Some(next) = ready.pop_first() {
        order.push(nodes[next].clone());
        for &reader in &readers[next] {
            waiting[reader] -= 1;
            if waiting[reader] == 0 {
                ready.insert(reader);
            }
        }
    }
    // Walking back through nodes that still wait must end up on a cycle.
    let mut stuck = waiting.iter().position(|&count| count > 0).map(|k| ("", k));
    let mut seen = HashSet::new();
    while let Some((name, k)) = stuck {
        let is_new = seen.insert(k);
        if !is_new {
            return Err(LoadFault::Cycle(name.into()));
        }
        stuck = sources(k).find(|&(_, source)| waiting[source] > 0);
    }
    Ok(order)
}
