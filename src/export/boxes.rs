//! Gives the result of each NonMaxSuppression a fixed size, and the model a further output that counts its boxes.
//!
//! ```text
//! picks: int64 ?x3 = NonMaxSuppression(..)      picks: int64 100x3, count = NonMaxSuppression(..)
//! found: float32 ?x4 = Gather(boxes, ..)        found: float32 100x4 = Gather(boxes, ..)
//! ```
//!
//! The rows past the count name the first box, so the nodes that follow compute something harmless for them. That
//! holds only while each of those nodes treats each box by itself, which a sum over the boxes does not.

use super::error::ExportError;
use crate::graph::{Graph, GraphError, NodeId, ValueId, ValueSet};
use crate::ops::{Op, axis_index};
use crate::tensor::Dim;

/// Pads each NonMaxSuppression to `most` boxes, or to as many as it can pick if that is less. Returns whether
/// there was any.
pub(super) fn pad(graph: &mut Graph, most: Option<usize>) -> Result<bool, ExportError> {
    let suppressions: Vec<_> =
        graph.nodes().filter(|&node| matches!(graph[node].op(), Op::NonMaxSuppression(_))).collect();
    for &node in &suppressions {
        let largest = graph[node].op().largest_results(&graph.operands(node), 1);
        let Some(possible) = largest.and_then(|results| results[0].size(0)) else { continue };
        let rows = possible.min(most.unwrap_or(possible)).max(1);
        let padded = with_rows(graph, node, rows)?;
        // With one more box, the axes that grow show where the boxes lie in each tensor.
        let longer = with_rows(graph, node, rows + 1)?;
        check_readers(&padded, &longer, node)?;
        *graph = padded;
    }
    Ok(!suppressions.is_empty())
}

/// A copy of `graph`, with the same ids, in which `node` gives `rows` rows and their count.
fn with_rows(graph: &Graph, node: NodeId, rows: usize) -> Result<Graph, GraphError> {
    let mut op = graph[node].op().clone();
    if let Op::NonMaxSuppression(suppression) = &mut op {
        suppression.padded_to = Some(rows);
    }
    let mut copy = graph.clone();
    copy.extend_node(node, op, "count")?;
    Ok(copy)
}

/// Fails unless all that follows from the picks of `suppression` treats each box by itself.
fn check_readers(graph: &Graph, longer: &Graph, suppression: NodeId) -> Result<(), ExportError> {
    let box_axis =
        |value: ValueId| axis_with_one_more(graph[value].fact().shape()?, longer[value].fact().shape()?);
    // The one count speaks of every tensor, so none may drop or add boxes.
    let boxes_in = |value: ValueId| graph[value].fact().size(box_axis(value)?);
    let picked = graph[suppression].output(0).and_then(boxes_in);
    let mut per_box = ValueSet::new(graph);
    per_box.extend(graph[suppression].output(0));
    for id in graph.nodes() {
        let node = &graph[id];
        if !node.reads().any(|value| per_box.contains(value)) {
            continue;
        }
        per_box.extend(node.outputs());
        let input_box_axis = node.input(0).and_then(box_axis);
        // The product of the sizes before the axis of boxes. A Reshape that keeps it keeps each box together.
        let outer =
            |value: Option<ValueId>| Some(Dim::product(&graph[value?].fact().shape()?[..box_axis(value?)?]));
        let rank = node.input(0).and_then(|value| graph[value].fact().rank()).unwrap_or(0);
        let keeps_boxes_apart = match node.op() {
            Op::Gather { axis: gathered } => axis_index(*gathered, rank).ok() != input_box_axis,
            Op::GatherND { .. } => input_box_axis.is_none(),
            Op::Slice => node.input(4).is_none_or(|steps| goes_forward(graph, steps)),
            // A Reduce over the boxes leaves no axis of boxes, and is refused for that below.
            Op::Transpose { .. } | Op::Concat { .. } | Op::Split { .. } | Op::Reduce(_) => true,
            op if op.is_elementwise() => true,
            op => op.is_reshape() && outer(node.input(0)) == outer(node.output(0)),
        };
        if !keeps_boxes_apart || node.outputs().any(|result| boxes_in(result) != picked) {
            return Err(ExportError::Unsupported {
                node: graph.label(id).into(),
                op: node.op().name().into(),
                why: format!(
                    "it does not treat each box that `{}` picks by itself",
                    graph.label(suppression)
                ),
            });
        }
    }
    Ok(())
}

fn goes_forward(graph: &Graph, steps: ValueId) -> bool {
    let steps = graph[steps].constant().and_then(|steps| steps.to_i64s());
    steps.is_some_and(|steps| steps.iter().all(|&step| step > 0))
}

/// The one axis along which `longer` differs from `shape`, if it has one more element there.
fn axis_with_one_more(shape: &[Dim], longer: &[Dim]) -> Option<usize> {
    if shape.len() != longer.len() {
        return None;
    }
    let differing: Vec<_> = (0..shape.len()).filter(|&axis| shape[axis] != longer[axis]).collect();
    let &[axis] = differing.as_array()?;
    if longer[axis].fixed()? == shape[axis].fixed()? + 1 { Some(axis) } else { None }
}
