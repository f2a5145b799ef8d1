//! One scatter as gathers and reductions.

use std::collections::BTreeSet;

use super::builder::Builder;
use super::formula::{Formula, resized};
use super::schedule::{Bucket, DegreeSchedule};
use crate::graph::{Build, EdgeScatter, Graph, ValueId};
use crate::limits;
use crate::ops::{Binary, Op, Reduce, Reduction, ScatterReduction, Variadic};
use crate::rewrite::Skip;
use crate::tensor::{DType, Tensor};

/// A scatter whose destinations are known, in a graph whose constants are folded.
pub(super) struct Scatter<'g> {
    pub graph: &'g Graph,
    pub ports: EdgeScatter,
    pub destinations: Vec<i64>,
}

impl Scatter<'_> {
    /// Adds the scatter's result, with messages from `formula`.
    pub fn build(
        &self,
        builder: &mut Builder,
        formula: &Formula,
        most_buckets: usize,
    ) -> Result<ValueId, Skip> {
        let EdgeScatter { initial, axis, reduction, .. } = self.ports;
        let (initial, nodes) =
            (self.graph.uncopied(initial), self.graph[initial].fact().size(axis).unwrap_or(0));
        let (kind, combine, neutral) = match reduction {
            _ if self.destinations.is_empty() => return Ok(initial),
            ScatterReduction::None => return self.overwritten(builder, nodes),
            ScatterReduction::Mean => return Err(Skip::NoMatch),
            ScatterReduction::Add => (Reduction::Sum, Op::from(Binary::Add), 0.0),
            ScatterReduction::Mul => (Reduction::Prod, Binary::Mul.into(), 1.0),
            ScatterReduction::Max => (Reduction::Max, Variadic::Max.into(), f64::NEG_INFINITY),
            ScatterReduction::Min => (Reduction::Min, Variadic::Min.into(), f64::INFINITY),
        };
        let neutral = scalar(self.graph[initial].fact().dtype, neutral)?;
        let schedule = DegreeSchedule::new(&self.deliveries(nodes, kind)?, nodes);
        let schedule = schedule.map_err(|error| Skip::declined(error.to_string()))?;
        let runs = schedule.runs(most_buckets);
        let size: usize = runs.iter().map(|run| schedule.padded_size(run)).sum();
        Skip::unless(
            size <= limits::PADDED_EDGES.max(self.destinations.len()),
            "so few buckets need too much padding",
        )?;

        let reduce = |run| self.reduced(builder, formula, &schedule.bucket(run), kind, &neutral);
        let mut parts = runs.into_iter().map(reduce).collect::<Result<Vec<_>, _>>()?;
        let mut reached = nodes;
        if schedule.degrees.last() == Some(&0) {
            reached -= schedule.node_sections[schedule.degrees.len() - 1];
            parts.push(builder.broadcast(neutral.clone(), &resized(self.graph, (initial, axis), &[1]))?);
        }
        let mut result = builder.patch.concat(&parts, axis)?;
        if reached < nodes || !schedule.node_ids.is_sorted() {
            let mut places = vec![0; nodes];
            schedule
                .node_ids
                .iter()
                .enumerate()
                .for_each(|(place, &node)| places[node] = place.min(reached) as i64);
            result = builder.gather(result, axis, &[nodes], &places)?;
        }
        let initial = match self.graph[initial].constant().map(|tensor| tensor.without_repeats(|_| true)) {
            Some(tensor) if tensor.bytes() == neutral.bytes() => return Ok(result),
            Some(tensor) => builder.constant(tensor),
            None => initial,
        };
        Ok(builder.patch.add(combine, &[result, initial])?)
    }

    /// The node of each message. One message is as good as many, where all are equal and only an extreme counts.
    fn deliveries(&self, nodes: usize, kind: Reduction) -> Result<Vec<usize>, Skip> {
        let EdgeScatter { messages, axis, .. } = self.ports;
        let (all, source) = (self.graph[messages].fact(), self.graph[self.graph.unexpanded(messages)].fact());
        let own_axis = source.rank().zip(all.rank()).map(|(own, rank)| (axis + own).checked_sub(rank));
        let are_equal = own_axis.is_some_and(|axis| axis.is_none_or(|axis| source.size(axis) == Some(1)));
        let positions = self.positions(nodes)?;
        Ok(match kind {
            Reduction::Max | Reduction::Min if are_equal => {
                BTreeSet::from_iter(positions).into_iter().collect()
            }
            _ => positions,
        })
    }

    fn positions(&self, nodes: usize) -> Result<Vec<usize>, Skip> {
        let position = |&index: &i64| {
            let position = usize::try_from(if index < 0 { index + nodes as i64 } else { index }).ok();
            let out_of_range = || Skip::declined(format!("index {index} is out of range for {nodes} nodes"));
            position.filter(|&position| position < nodes).ok_or_else(out_of_range)
        };
        self.destinations.iter().map(position).collect()
    }

    fn reduced(
        &self,
        builder: &mut Builder,
        formula: &Formula,
        bucket: &Bucket,
        kind: Reduction,
        neutral: &Tensor,
    ) -> Result<ValueId, Skip> {
        if bucket.degree == 1 {
            return formula.build(builder, &bucket.messages, &[bucket.nodes]);
        }
        let (axis, layout) = (self.ports.axis, [bucket.degree, bucket.nodes]);
        let mut messages = formula.build(builder, &bucket.messages, &layout)?;
        if matches!(kind, Reduction::Sum | Reduction::Prod) && bucket.is_real.contains(&false) {
            let later_axes = self.graph[self.ports.messages].fact().rank().unwrap_or(0) - axis - 1;
            let is_real = Tensor::new([&layout[..], &vec![1; later_axes]].concat(), bucket.is_real.clone())?;
            let choice = [builder.constant(is_real), messages, builder.constant(neutral.clone())];
            messages = builder.patch.add(Op::Where, &choice)?;
        }
        let axes = builder.patch.ints(&[axis as i64]);
        Ok(builder.patch.add(Reduce { keep_dims: false, ..Reduce::new(kind) }, &[messages, axes])?)
    }

    /// Without a reduction, a node takes its last message.
    fn overwritten(&self, builder: &mut Builder, nodes: usize) -> Result<ValueId, Skip> {
        let EdgeScatter { initial, messages, axis, .. } = self.ports;
        let mut sources: Vec<_> = (0..nodes as i64).collect();
        self.positions(nodes)?
            .into_iter()
            .enumerate()
            .for_each(|(edge, node)| sources[node] = (nodes + edge) as i64);
        let both = builder.patch.concat(&[initial, messages], axis)?;
        builder.gather(both, axis, &[nodes], &sources)
    }
}

/// An infinity becomes the nearest integer.
fn scalar(dtype: DType, value: f64) -> Result<Tensor, Skip> {
    match dtype {
        DType::I32 => Ok(Tensor::scalar(value as i32)),
        DType::I64 => Ok(Tensor::scalar(value as i64)),
        _ if dtype.is_float() => Ok(Tensor::from_f64s(dtype, Vec::new(), vec![value])?),
        _ => Err(Skip::declined(format!("ONNX has no reductions of {dtype}"))),
    }
}
