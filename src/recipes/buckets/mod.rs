//! `scatter(messages, destinations) = gather(concat(reduce(messages of bucket k)), place of each node)`
//!
//! A bucket holds the nodes of one in-degree, so its messages form a dense block of degree by nodes. Whatever
//! computes a message from its edge alone is repeated for each bucket, and no wide tensor spans all edges.

mod builder;
mod formula;
mod pass;
mod per_edge;
mod scatter;
mod schedule;
#[cfg(test)]
mod tests;

use std::fs::File;
use std::io::BufReader;

use super::{Entry, Kind, Parameter, Settings};
use crate::graph::{Graph, ValueId};
use crate::npy::read_npy;
use crate::rewrite::{Recipe, RewriteError, Rewriter};
use crate::tensor::{Fact, Tensor};
pub use schedule::{DegreeSchedule, NoSuchNode};

const NAME: &str = "bucket-by-degree";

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
    let mut edges = None;
    if let Some(path) = settings.optional::<String>("edges")? {
        edges = Some(read(&path).map_err(|error| format!("cannot read the edges from {path}: {error}"))?);
    }
    Ok(Box::new(BucketByDegree { edges, most_buckets: settings.optional("buckets")? }))
}

/// Replaces each scatter along constant edges by gathers and reductions over nodes of equal in-degree.
///
/// ```
/// use aidge_rs::{Model, recipes::BucketByDegree, rewrite::Pipeline};
///
/// let (mut model, mut recipe) = (Model::load("models/gcn.onnx")?, BucketByDegree::default());
/// recipe.most_buckets = Some(8);
/// Pipeline::new().then(recipe).apply(&mut model)?;
/// assert!(model.graph().nodes().all(|node| model.graph()[node].op().name() != "ScatterND"));
/// # Ok::<(), Box<dyn std::error::Error>>(())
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
        if !rewriter.graph().nodes().any(|node| rewriter.graph().is_scatter(node)) {
            return Ok(());
        }
        let known = rewriter.graph().folded().map_err(|error| RewriteError::new(NAME, error))?;
        pass::run(rewriter, &known, self.most_buckets.unwrap_or(usize::MAX));
        Ok(())
    }
}

/// The name of the one input that `edges` suit, and the edges in its type.
fn edge_input(graph: &Graph, edges: &Tensor) -> Result<(String, Tensor), String> {
    let indices = edges.to_i64s().ok_or_else(|| format!("the edges are {}, not integers", edges.dtype()))?;
    let mut suited = Vec::new();
    for input in graph.inputs() {
        let fact = graph[input].fact();
        let Ok(typed) = Tensor::from_i64s(fact.dtype, edges.shape().to_vec(), indices.clone()) else {
            continue;
        };
        let fits = fact.dtype.is_integer() && fact.unify(&typed.clone().into()).is_some();
        // A narrow type may not hold every index.
        if fits && typed.to_i64s().as_ref() == Some(&indices) {
            suited.push((graph[input].name().to_owned(), typed));
        }
    }
    if suited.len() == 1 {
        return Ok(suited.remove(0));
    }
    let describe = |input: &ValueId| format!("`{}` ({})", graph[input].name(), graph[input].fact());
    let inputs = graph.inputs().iter().map(describe).collect::<Vec<_>>().join(", ");
    let edges = Fact::from(edges.clone());
    Err(format!("the edges, {edges}, must suit one input, but they suit {} of {inputs}", suited.len()))
}
