//! One scatter as gathers and reductions.

use super::builder::Builder;
use super::formula::{Formula, resized};
use super::schedule::{Bucket, DegreeSchedule};
use crate::graph::{Build, EdgeScatter, Graph, Indices, NodeId, ValueId};
use crate::limits;
use crate::ops::{Binary, Op, Reduce, Reduction, ScatterReduction, Variadic};
use crate::reference::position;
use crate::rewrite::Skip;
use crate::tensor::{DType, Tensor};

/// onnxruntime reduces a short axis one element at a time, but combines whole tensors with vector instructions.
/// So up to this degree each row of a bucket is a tensor of its own, if it has enough elements to pay for a node.
const MOST_SEPARATE_ROWS: usize = 8;
const LEAST_ROW_ELEMENTS: usize = 1024;

/// A scatter whose destinations are known, in a graph whose constants are folded.
pub(super) struct Scatter<'g> {
    graph: &'g Graph,
    pub ports: EdgeScatter,
    nodes: usize,
    destinations: Vec<usize>,
}

/// How the messages for one node combine.
struct Reducer {
    kind: Reduction,
    /// The operator that does the same reduction between whole tensors.
    combine: Op,
    neutral: Tensor,
}

impl<'g> Scatter<'g> {
    pub fn new(graph: &'g Graph, node: NodeId) -> Result<Self, Skip> {
        let is_fixed = |value: ValueId| graph[value].fact().element_count().is_some();
        let indices = graph[node].input(1).and_then(|indices| graph[graph.unexpanded(indices)].constant());
        // Edges with self loops are only known once the number of nodes is.
        let mut features =
            graph.inputs().iter().copied().filter(|input| graph[input].fact().dtype.is_float());
        Skip::unless(
            indices.is_some() || !features.all(is_fixed),
            "its edges are not constant; set `edges` to a .npy file, or freeze the defaults",
        )?;
        let is_known = indices.is_some() && graph[node].inputs().all(is_fixed);
        Skip::unless(is_known, "its shapes are open; give the inputs fixed shapes")?;
        let moves_no_rows = || Skip::declined("it does not move whole rows of features");
        let ports = graph.edge_scatter(node).ok_or_else(moves_no_rows)?;
        let Indices::Known(indices) = &ports.destinations else { return Err(moves_no_rows()) };
        let nodes = graph[ports.initial].fact().size(ports.axis).unwrap_or(0);
        let mut destinations = Vec::new();
        for index in indices.to_i64s().unwrap_or_default() {
            destinations.push(position(index, nodes).map_err(|error| Skip::declined(error.to_string()))?);
        }
        Ok(Self { graph, ports, nodes, destinations })
    }

    /// Adds the scatter's result, with messages from `formula`.
    pub fn build(
        &self,
        builder: &mut Builder,
        formula: &Formula,
        most_buckets: usize,
    ) -> Result<ValueId, Skip> {
        let initial = self.graph.uncopied(self.ports.initial);
        if self.destinations.is_empty() {
            return Ok(initial);
        }
        let dtype = self.graph[initial].fact().dtype;
        let (kind, combine, neutral) = match self.ports.reduction {
            ScatterReduction::None => return self.overwritten(builder),
            ScatterReduction::Add | ScatterReduction::Mean if dtype.is_float() => {
                (Reduction::Sum, Op::from(Variadic::Sum), 0.0)
            }
            ScatterReduction::Mean => return Err(Skip::declined("it takes a mean of integers")),
            ScatterReduction::Add => (Reduction::Sum, Binary::Add.into(), 0.0),
            ScatterReduction::Mul => (Reduction::Prod, Binary::Mul.into(), 1.0),
            ScatterReduction::Max => (Reduction::Max, Variadic::Max.into(), f64::NEG_INFINITY),
            ScatterReduction::Min => (Reduction::Min, Variadic::Min.into(), f64::INFINITY),
        };
        let reducer = Reducer { kind, combine, neutral: scalar(dtype, neutral)? };
        let mut result = self.reduced(builder, formula, &reducer, most_buckets)?;
        // The initial values take part in the reduction, unless all of them are neutral.
        let compact = self.graph[initial].constant().map(|tensor| tensor.without_repeats(|_| true));
        let starts_neutral = compact.as_ref().is_some_and(|tensor| tensor.bytes() == reducer.neutral.bytes());
        if !starts_neutral {
            let initial = compact.map_or(initial, |tensor| builder.constant(tensor));
            result = builder.patch.add(reducer.combine, &[result, initial])?;
        }
        if self.ports.reduction == ScatterReduction::Mean {
            // The initial value counts as one term of each mean.
            let mut counts = vec![1.0; self.nodes];
            for &node in &self.destinations {
                counts[node] += 1.0;
            }
            let counts = Tensor::from_f64s(dtype, self.broadcasting(&[self.nodes]), counts)?;
            let counts = builder.constant(counts);
            result = builder.patch.add(Binary::Div, &[result, counts])?;
        }
        Ok(result)
    }

    /// The messages of each node combined, or the neutral element.
    fn reduced(
        &self,
        builder: &mut Builder,
        formula: &Formula,
        reducer: &Reducer,
        most_buckets: usize,
    ) -> Result<ValueId, Skip> {
        let axis = self.ports.axis;
        let deliveries = self.deliveries(reducer.kind);
        let schedule = DegreeSchedule::new(&deliveries, self.nodes)
            .map_err(|error| Skip::declined(error.to_string()))?;
        let runs = schedule.runs(most_buckets);
        let size: usize = runs.iter().map(|run| schedule.padded_size(run)).sum();
        let most = limits::PADDED_EDGES.max(self.destinations.len());
        Skip::unless(size <= most, "so few buckets need too much padding")?;

        let mut parts = Vec::new();
        for run in runs {
            parts.push(self.bucket(builder, formula, reducer, &schedule.bucket(run))?);
        }
        // Nodes without messages all read one last row.
        let reached = self.nodes - schedule.isolated();
        if reached < self.nodes {
            parts.push(builder.broadcast(reducer.neutral.clone(), &self.shape_for(1))?);
        }
        let sorted = builder.patch.concat(&parts, axis)?;
        if reached == self.nodes && schedule.node_ids.is_sorted() {
            return Ok(sorted);
        }
        // The rows are in the schedule's order, so a gather puts each back at its node.
        let mut places = vec![0; self.nodes];
        for (place, &node) in schedule.node_ids.iter().enumerate() {
            places[node] = place.min(reached) as i64;
        }
        builder.gather(sorted, axis, &[self.nodes], &places)
    }

    /// The node that each message goes to.
    fn deliveries(&self, kind: Reduction) -> Vec<usize> {
        let mut deliveries = self.destinations.clone();
        // The extreme of equal messages is any one of them, so one for each node is enough.
        if matches!(kind, Reduction::Max | Reduction::Min) && self.has_equal_messages() {
            deliveries.sort_unstable();
            deliveries.dedup();
        }
        deliveries
    }

    /// Whether the messages are one message, broadcast along the edges.
    fn has_equal_messages(&self) -> bool {
        let EdgeScatter { messages, axis, .. } = self.ports;
        let source = self.graph[self.graph.unexpanded(messages)].fact();
        let Some(source_rank) = source.rank() else { return false };
        let Some(rank) = self.graph[messages].fact().rank() else { return false };
        // Broadcasting aligns the last axes, so the source may lack the axis of the edges.
        let source_axis = (axis + source_rank).checked_sub(rank);
        source_axis.is_none_or(|axis| source.size(axis) == Some(1))
    }

    /// Adds the combined messages of each node in `bucket`.
    fn bucket(
        &self,
        builder: &mut Builder,
        formula: &Formula,
        reducer: &Reducer,
        bucket: &Bucket,
    ) -> Result<ValueId, Skip> {
        let &Bucket { nodes, degree, ref messages, ref is_real } = bucket;
        if degree == 1 {
            return formula.build(builder, messages, &[nodes]);
        }
        // Padding repeats a message, which changes a sum or a product but not an extreme.
        let needs_mask = matches!(reducer.kind, Reduction::Sum | Reduction::Prod) && is_real.contains(&false);
        let has_long_rows = self.shape_for(nodes).iter().product::<usize>() >= LEAST_ROW_ELEMENTS;
        let is_quicker_by_rows = degree <= MOST_SEPARATE_ROWS && has_long_rows && formula.is_lookup();
        if is_quicker_by_rows && matches!(reducer.combine, Op::Variadic(_)) && !needs_mask {
            let rows = messages.chunks(nodes).map(|row| formula.build(builder, row, &[nodes]));
            let rows = rows.collect::<Result<Vec<_>, _>>()?;
            return Ok(builder.patch.add(reducer.combine.clone(), &rows)?);
        }
        let mut block = formula.build(builder, messages, &[degree, nodes])?;
        if needs_mask {
            let is_real = Tensor::new(self.broadcasting(&[degree, nodes]), is_real.clone())?;
            let choice = [builder.constant(is_real), block, builder.constant(reducer.neutral.clone())];
            block = builder.patch.add(Op::Where, &choice)?;
        }
        let axes = builder.patch.ints(&[self.ports.axis as i64]);
        let reduce = Reduce { keep_dims: false, ..Reduce::new(reducer.kind) };
        Ok(builder.patch.add(reduce, &[block, axes])?)
    }

    /// Without a reduction, a node takes its last message.
    fn overwritten(&self, builder: &mut Builder) -> Result<ValueId, Skip> {
        let EdgeScatter { initial, messages, axis, .. } = self.ports;
        // Positions in the initial rows followed by the messages. A node without messages keeps its own row.
        let mut sources: Vec<_> = (0..self.nodes as i64).collect();
        for (edge, &node) in self.destinations.iter().enumerate() {
            sources[node] = (self.nodes + edge) as i64;
        }
        let both = builder.patch.concat(&[initial, messages], axis)?;
        builder.gather(both, axis, &[self.nodes], &sources)
    }

    /// The shape of the result for so many nodes.
    fn shape_for(&self, nodes: usize) -> Vec<usize> {
        resized(self.graph, (self.ports.initial, self.ports.axis), &[nodes])
    }

    /// `sizes`, followed by ones for the axes of the features.
    fn broadcasting(&self, sizes: &[usize]) -> Vec<usize> {
        let feature_axes = self.shape_for(1).len() - self.ports.axis - 1;
        [sizes, &vec![1; feature_axes]].concat()
    }
}

/// `value` as a scalar of `dtype`. For an integer type, an infinity becomes its least or greatest value.
fn scalar(dtype: DType, value: f64) -> Result<Tensor, Skip> {
    match dtype {
        DType::I32 => Ok(Tensor::scalar(value as i32)),
        DType::I64 => Ok(Tensor::scalar(value as i64)),
        _ if dtype.is_float() => Ok(Tensor::from_f64s(dtype, Vec::new(), vec![value])?),
        _ => Err(Skip::declined(format!("ONNX has no reductions of {dtype}"))),
    }
}
