//! `scatter(messages, destinations) = gather(concat(reduce(messages of bucket k)), place of each node)`
//!
//! A bucket holds the nodes of one in-degree, so its messages form a dense block of degree by nodes. Whatever
//! computes a message from its edge alone is repeated for each bucket, and no wide tensor spans all edges.

mod builder;
mod formula;
mod reduce;
mod schedule;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;
use std::fs::File;
use std::io::BufReader;

use super::{Entry, Kind, Parameter, Settings};
use crate::graph::{Build, Graph, NodeId, PatchBuilder, ValueId};
use crate::npy::read_npy;
use crate::ops::Op;
use crate::rewrite::{Recipe, RewriteError, Rewriter, Skip};
use crate::tensor::{Fact, Tensor};
use builder::{Builder, Shared};
use formula::{Formula, PerEdge};
use reduce::Scatter;
pub use schedule::{DegreeSchedule, NoSuchNode};

const NAME: &str = "bucket-by-degree";

/// The number of pieces in which attention scores are computed from wider tensors.
const PIECES: usize = 16;

pub(super) const RECIPES: &[Entry] =
    &[Entry::new(NAME, "Replace a graph network's scatters by dense gathers and reductions", from_settings)
        .with(&[
            Parameter::new(
                "edges",
                Kind::Text("a .npy file"),
                "The edges, where the model takes them as an input",
            ),
            Parameter::new(
                "buckets",
                Kind::Count,
                "The most buckets for one scatter; by default, one for each degree",
            ),
        ])];

fn from_settings(settings: &Settings) -> Result<Box<dyn Recipe>, String> {
    let read = |path: &str| read_npy(&mut BufReader::new(File::open(path)?));
    let read =
        |path: String| read(&path).map_err(|error| format!("cannot read the edges from {path}: {error}"));
    let edges = settings.optional("edges")?.map(read).transpose()?;
    Ok(Box::new(BucketByDegree { edges, most_buckets: settings.optional("buckets")? }))
}

/// Replaces each scatter along constant edges by gathers and reductions over nodes of equal in-degree.
///
/// ```
/// use aidge_rs::{recipes::BucketByDegree, rewrite::Recipe};
/// let mut recipe = BucketByDegree::default();
/// recipe.most_buckets = Some(8);
/// assert_eq!(recipe.name(), "bucket-by-degree");
/// ```
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct BucketByDegree {
    /// The value of the model's integer input of this shape, which is then removed.
    pub edges: Option<Tensor>,
    /// Caps the buckets of one scatter, by padding nodes of lower degree.
    pub most_buckets: Option<usize>,
}

impl Recipe for BucketByDegree {
    fn name(&self) -> &str {
        NAME
    }

    fn repeats(&self) -> bool {
        false
    }

    fn rewrite_model(&self, rewriter: &mut Rewriter) -> Result<(), RewriteError> {
        if let Some(edges) = &self.edges {
            let (name, edges) =
                edge_input(rewriter.graph(), edges).map_err(|why| RewriteError::new(NAME, why))?;
            rewriter.bind_input(&name, edges).map_err(|error| RewriteError::new(NAME, error))?;
        }
        if !rewriter.graph().nodes().any(|node| is_scatter(rewriter.graph(), node)) {
            return Ok(());
        }
        let known = rewriter.graph().folded().map_err(|error| RewriteError::new(NAME, error))?;
        let mut run = Run { rewriter, known: &known, shared: Shared::new(), wholes: BTreeSet::new() };
        // Scatters of constants come last, because most are by then no longer needed.
        let mut scatters: Vec<_> = known.nodes().filter(|&node| is_scatter(&known, node)).collect();
        scatters.sort_by_key(|&node| known[node].outputs().all(|result| known[result].constant().is_some()));
        for node in scatters {
            run.replace_scatter(node, self.most_buckets.unwrap_or(usize::MAX));
        }
        // From the end, so that whatever a formula reads is still there.
        let mut wholes = Vec::from_iter(std::mem::take(&mut run.wholes));
        wholes.sort_by_key(|(value, _)| known[value].producer().map(|node| known.position(node)));
        wholes.into_iter().rev().for_each(|whole| run.narrow(whole));
        known.nodes().rev().filter(|&node| *known[node].op() == Op::If).for_each(|node| run.bypass(node));
        Ok(())
    }
}

fn is_scatter(graph: &Graph, node: NodeId) -> bool {
    matches!(graph[node].op(), Op::ScatterElements { .. } | Op::ScatterND { .. })
}

/// The name of the one input that `edges` suit, and the edges in its type.
fn edge_input(graph: &Graph, edges: &Tensor) -> Result<(String, Tensor), String> {
    let indices = edges.to_i64s().ok_or_else(|| format!("the edges are {}, not integers", edges.dtype()))?;
    let typed = |input: &ValueId| {
        let fact = graph[input].fact();
        let typed = Tensor::from_i64s(fact.dtype, edges.shape().to_vec(), indices.clone()).ok()?;
        let fits = fact.dtype.is_integer() && fact.unify(&typed.clone().into()).is_some();
        (fits && typed.to_i64s()? == indices).then(|| (graph[input].name().to_owned(), typed))
    };
    let suited: Vec<_> = graph.inputs().iter().filter_map(typed).collect();
    <[_; 1]>::try_from(suited).map(|[input]| input).map_err(|suited| {
        let inputs =
            graph.inputs().iter().map(|input| format!("`{}` ({})", graph[input].name(), graph[input].fact()));
        let (edges, inputs) = (Fact::from(edges.clone()), inputs.collect::<Vec<_>>().join(", "));
        format!("the edges, {edges}, must suit one input, but they suit {} of {inputs}", suited.len())
    })
}

struct Run<'a, 'm> {
    rewriter: &'a mut Rewriter<'m>,
    /// The graph as it was, with constants folded. A tensor keeps its id when it is replaced.
    known: &'a Graph,
    shared: Shared,
    /// The tensors that buckets take their share of.
    wholes: BTreeSet<PerEdge>,
}

impl Run<'_, '_> {
    fn replace_scatter(&mut self, node: NodeId, most_buckets: usize) {
        let known = self.known;
        let Some(result) = known[node].output(0) else { return };
        let mut wholes = Vec::new();
        self.replace(result, |builder| {
            if let Some(tensor) = known[result].constant() {
                return builder.broadcast(tensor.without_repeats(|_| true), tensor.shape());
            }
            let scatter = Scatter::new(known, node)?;
            let formula = Formula::new(known, (scatter.ports.messages, scatter.ports.axis), [node]);
            wholes.extend(formula.wholes());
            fold_shapes(builder, known, &formula)?;
            scatter.build(builder, &formula, most_buckets)
        });
        self.wholes.extend(wholes);
    }

    /// Computes `whole` piece by piece if it comes from wider tensors, as attention scores do from pairs of features.
    fn narrow(&mut self, whole @ (value, axis): PerEdge) {
        let (known, size) = (self.known, |value: ValueId| self.known[value].fact().element_count());
        let formula = Formula::new(known, whole, known[value].readers());
        let edges: Vec<_> = (0..known[value].fact().size(axis).unwrap_or(0)).collect();
        if formula.pieces().any(|piece| size(piece) > size(value)) && edges.len() > PIECES {
            self.replace(value, |builder| {
                fold_shapes(builder, known, &formula)?;
                let piece = |edges: &[usize]| formula.build(builder, edges, &[edges.len()]);
                let pieces =
                    edges.chunks(edges.len().div_ceil(PIECES)).map(piece).collect::<Result<Vec<_>, _>>()?;
                Ok(builder.patch.concat(&pieces, axis)?)
            });
        }
    }

    /// Removes an If that only passes a scatter's result on. The TorchScript exporter declares wrong shapes
    /// inside these, which ONNX's checker notices once it can infer the right ones.
    fn bypass(&mut self, node: NodeId) {
        let (known, graph) = (self.known, self.rewriter.graph());
        let Some(result) = known[node].output(0).filter(|_| known[node].outputs.len() == 1) else { return };
        let is_bucketed = |source: &ValueId| {
            let was_scatter = known[source].producer().is_some_and(|node| is_scatter(known, node));
            was_scatter && graph[source].producer().is_some_and(|node| !is_scatter(graph, node))
        };
        if let Some(source) = known.copied_from(result).filter(is_bucketed) {
            self.replace(result, |_| Ok(source));
        }
    }

    /// Replaces `old`, if it is still computed, by what `build` adds.
    fn replace(&mut self, old: ValueId, build: impl FnOnce(&mut Builder) -> Result<ValueId, Skip>) {
        let Some(node) = self.rewriter.graph()[old].producer() else { return };
        let patch = PatchBuilder::new(self.rewriter.graph(), NAME);
        let mut builder = Builder { patch, earlier: &self.shared, added: Shared::new() };
        let patch = build(&mut builder).and_then(|new| {
            builder.patch.replace(old, new)?;
            Ok((builder.patch.finish()?, builder.added))
        });
        match patch.and_then(|(patch, added)| Ok(self.rewriter.apply(patch).map(|()| added)?)) {
            Ok(added) if !self.rewriter.is_stopped() => self.shared.extend(added),
            Err(Skip::Declined(reason)) => self.rewriter.decline(NAME, node, reason),
            _ => {}
        }
    }
}

/// A node that only measures a tensor would keep it alive.
fn fold_shapes(builder: &mut Builder, known: &Graph, formula: &Formula) -> Result<(), Skip> {
    let readers = formula.pieces().flat_map(|piece| known[piece].readers()).map(|node| &known[node]);
    let measures: BTreeSet<_> =
        readers.filter(|node| node.op().reads_only_shape()).flat_map(|node| node.outputs()).collect();
    for measure in measures {
        if let (Some(_), Some(sizes)) = (builder.patch.graph()[measure].producer(), known[measure].constant())
        {
            let sizes = builder.patch.constant(sizes.clone());
            builder.patch.replace(measure, sizes)?;
        }
    }
    Ok(())
}
