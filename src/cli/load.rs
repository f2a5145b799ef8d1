//! Loading a model, with the options that every command has for that.

use std::borrow::Cow;
use std::path::Path;

use clap::Args;

use super::units::{InputShape, parse_input_shape};
use super::{Console, Failure, Result};
use crate::graph::{Graph, ValueId};
use crate::memory::Io;
use crate::onnx::Model;
use crate::recipes::TileError;
use crate::report::counted;
use crate::rewrite::RewriteError;
use crate::tensor::{Dim, show_shape};

#[derive(Args)]
#[group(skip)]
pub(super) struct Options {
    /// Set an input's shape, such as image=1x3x512x512
    ///
    /// A name, as in Nx3x512x512, leaves a size open. NAME= is optional for a model with one input.
    #[arg(long, value_name = "[NAME=]SHAPE", value_parser = parse_input_shape, help_heading = "Model")]
    input_shape: Vec<InputShape>,

    /// Treat initializers that are also listed as inputs as constants
    #[arg(long, help_heading = "Model")]
    freeze_defaults: bool,
}

#[derive(Args)]
pub(super) struct IoOption {
    /// Leave the model's inputs and outputs out of the memory figure
    #[arg(long)]
    exclude_io: bool,
}

impl IoOption {
    pub fn io(&self) -> Io {
        if self.exclude_io { Io::Excluded } else { Io::Counted }
    }
}

impl Options {
    pub fn load(&self, path: &Path, console: &Console) -> Result<Model> {
        let _progress = console.spinner("Loading");
        let mut model = Model::load(path)?;
        let graph = model.graph_mut();
        if self.freeze_defaults {
            graph.freeze_defaults().map_err(|error| format!("--freeze-defaults: {error}"))?;
        }
        if !self.input_shape.is_empty() {
            self.set_shapes(graph).map_err(|error| format!("--input-shape: {error}"))?;
        }
        Ok(model)
    }

    fn set_shapes(&self, graph: &mut Graph) -> Result {
        let mut shapes = Vec::new();
        for InputShape { name, dims } in &self.input_shape {
            let input =
                name.as_ref().map_or_else(|| only_input(graph), |name| Ok(graph.find_input(name)?))?;
            let declared =
                |axis: usize| graph[input].fact().shape()?.get(axis).filter(|dim| dim.fixed().is_none());
            // `?` keeps the name that an open size has in the file.
            let keep = |(axis, dim)| declared(axis).filter(|_| dim == &Dim::Unknown).unwrap_or(dim).clone();
            shapes.push((
                graph[input].name().to_owned(),
                dims.iter().enumerate().map(keep).collect::<Vec<_>>(),
            ));
        }
        Ok(graph.set_input_shapes(shapes.iter().map(|(name, dims)| (name.as_str(), dims.clone())))?)
    }
}

/// The model with its local functions inlined, so that their nodes can be run and counted.
pub(super) fn runnable(model: &Model) -> Result<Cow<'_, Model>> {
    Ok(model.inlined()?)
}

/// For an option that may leave out `NAME=`.
pub(super) fn only_input(graph: &Graph) -> Result<ValueId> {
    match graph.inputs() {
        [input] => Ok(*input),
        [] => Err("the model has no inputs".into()),
        inputs => {
            let names: Vec<_> = inputs.iter().map(|input| graph[input].name()).collect();
            Err(format!("put NAME= first, since the model has the inputs `{}`", names.join("`, `")).into())
        }
    }
}

/// Tells of `--freeze-defaults` if there are weights that it would free for rewriting.
pub(super) fn hint_at_defaults(graph: &Graph, console: &Console) {
    let count = graph.defaults().filter(|&(value, _)| graph[value].is_used()).count();
    if count > 0 {
        console.hint(format!(
            "the model lists {} among its inputs, so callers may override them and rewrites cannot rely on \
             them; --freeze-defaults makes them constants",
            counted(count, "initializer")
        ));
    }
}

pub(super) fn hint_at_open_sizes(graph: &Graph, console: &Console) {
    if let Some(advice) = shape_advice(graph, 1) {
        console.hint(format!("the figures leave out tensors of open size: {advice}"));
    }
}

/// The options to add, if an input has an open size from `first_axis` on.
pub(super) fn shape_advice(graph: &Graph, first_axis: usize) -> Option<String> {
    let option = |input: &ValueId| {
        let (name, shape) = (graph[input].name(), graph[input].fact().shape());
        let example = match shape {
            Some(dims) if dims.iter().skip(first_axis).all(|dim| dim.fixed().is_some()) => return None,
            Some(dims) => show_shape(&example_sizes(dims)),
            None => "1x3x224x224".into(),
        };
        Some(format!("--input-shape {}", quoted(&format!("{name}={example}"))))
    };
    let options: Vec<_> = graph.inputs().iter().filter_map(option).collect();
    (!options.is_empty()).then(|| format!("add {}, with your own sizes", options.join(" ")))
}

/// An open size is the likeliest cause of whatever went wrong with a model that has one.
pub(super) fn with_shape_advice(failure: Failure, graph: &Graph) -> Failure {
    let cause = failure.downcast_ref::<RewriteError>().and_then(|error| error.cause.downcast_ref());
    let with_batch = || shape_advice(graph, 0).filter(|_| matches!(cause, Some(TileError::OpenSize { .. })));
    match shape_advice(graph, 1).or_else(with_batch).filter(|_| !failure.is::<super::No>()) {
        Some(advice) => format!("{failure}\nThe model's input has open sizes: {advice}").into(),
        None => failure,
    }
}

fn example_sizes(dims: &[Dim]) -> Vec<usize> {
    let example = |axis| match axis {
        0 => 1,
        1 if dims.len() > 3 && dims[dims.len() - 1].fixed().is_none() => 3,
        _ => 224,
    };
    dims.iter().enumerate().map(|(axis, dim)| dim.fixed().unwrap_or_else(|| example(axis))).collect()
}

/// As a shell needs it.
fn quoted(word: &str) -> String {
    let is_plain = word.chars().all(|letter| letter.is_alphanumeric() || "_-./:=".contains(letter));
    if is_plain { word.into() } else { format!("'{}'", word.replace('\'', r"'\''")) }
}
