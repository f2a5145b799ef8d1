//! Options that would get the user further with a model.

use super::{Console, Failure};
use crate::export::ExportError;
use crate::graph::{Graph, ValueId};
use crate::interpreter::RunError;
use crate::model::Model;
use crate::ops::Op;
use crate::recipes::TileError;
use crate::stream::StreamError;
use crate::tensor::{Dim, show_shape};
use crate::verify::VerifyError;
use crate::words::counted;
use crate::workflows::{Error, InputError};

/// `error`, with its exit status and the options that are the way out. `graph` is the model that it is about.
pub(super) fn explain(error: Error, graph: &Graph) -> Failure {
    let is_no = match &error {
        Error::Rewrite(error) => matches!(error.cause.downcast_ref(), Some(TileError::UnknownSize { .. })),
        Error::Stream(error) => {
            matches!(error, StreamError::Differs { .. } | StreamError::UnknownSize { .. })
        }
        _ => matches!(error, Error::OverBudget { .. } | Error::Rejected(_)),
    };
    let message = match way_out(&error, graph) {
        Some(advice) => format!("{error}\n{advice}"),
        None => error.to_string(),
    };
    if is_no { Failure::no(message) } else { message.into() }
}

fn way_out(error: &Error, graph: &Graph) -> Option<String> {
    if is_about_open_sizes(error) {
        // The batch is named only if nothing else is open.
        let advice = shape_advice(graph, 1).or_else(|| shape_advice(graph, 0))?;
        return Some(format!("The model's input has open sizes: {advice}"));
    }
    if let Error::OverBudget { budget, least, io_bytes, arithmetic, .. } = *error {
        let mut lines = Vec::new();
        if let Some(arithmetic) = arithmetic {
            lines.push(format!("--max-arithmetic {arithmetic} meets the budget"));
        }
        if io_matters(budget, least, io_bytes) {
            lines.push("--exclude-io leaves the inputs and outputs out".into());
        }
        if graph.nodes().any(|node| matches!(graph[node].op(), Op::Recurrent(_))) {
            lines.push(
                "A recurrent layer holds its whole sequence; `aidge-rs stream` takes that in steps".into(),
            );
        }
        return if lines.is_empty() { None } else { Some(lines.join("\n")) };
    }
    let advice = match error {
        Error::Rejected(_) | Error::Stream(StreamError::Differs { .. }) => "Nothing was written",
        Error::Stream(StreamError::NoSuchAxis { .. }) => "--axis names another axis",
        Error::Stream(StreamError::OpenSize { .. }) => "--input-shape fixes the other sizes, as in 1x3xHx640",
        Error::Stream(StreamError::NoPlanShape { .. }) => "--plan-shape gives one, such as 1x3x1080x1920",
        Error::Stream(StreamError::NoOtherSize) => "--input-shape sets an input's shape",
        Error::NoSuchRecipe { .. } => "`aidge-rs recipes simplify` lists the names that --skip takes",
        Error::Input(InputError::Ambiguous { .. }) => "To name one, put NAME= first",
        Error::Input(InputError::NoRandomValues { .. }) => "--input takes a file of values",
        Error::Input(InputError::TooLarge { .. }) | Error::Export(ExportError::NoBatch { .. }) => {
            "--input-shape sets an input's shape"
        }
        Error::Run(RunError::TooLarge { .. }) => "`run --memory SIZE` runs a model within a budget",
        _ => return None,
    };
    Some(advice.into())
}

/// Whether the inputs and outputs are what the budget lacks, or else a good part of the least.
fn io_matters(budget: usize, least: usize, io_bytes: usize) -> bool {
    const GOOD_PART: usize = 8;
    io_bytes > 0 && (io_bytes >= least.saturating_sub(budget) || io_bytes >= least / GOOD_PART)
}

fn is_about_open_sizes(error: &Error) -> bool {
    match error {
        Error::Rewrite(error) => matches!(error.cause.downcast_ref(), Some(TileError::OpenSize { .. })),
        Error::Verify(VerifyError::OpenShape { .. })
        | Error::Export(ExportError::OpenShape { .. })
        | Error::Input(InputError::OpenSizes { .. }) => true,
        _ => false,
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

/// Tells of `inline` if a rewrite has passed over local functions.
pub(super) fn hint_at_functions(original: &Model, rewritten: &Model, console: &Console) {
    if !original.functions().is_empty() && !rewritten.functions().is_empty() {
        console.hint("rewrites do not look inside local functions; `aidge-rs apply inline MODEL` opens them");
    }
}

pub(super) fn hint_at_open_sizes(graph: &Graph, console: &Console) {
    if let Some(advice) = shape_advice(graph, 1) {
        console.hint(format!("the figures leave out tensors of open size: {advice}"));
    }
}

/// The options to add, if an input has an open size from `first_axis` on.
fn shape_advice(graph: &Graph, first_axis: usize) -> Option<String> {
    let option = |input: &ValueId| {
        let (name, shape) = (graph[input].name(), graph[input].fact().shape());
        let example = shape.map_or_else(|| "1x3x224x224".into(), |dims| show_shape(&example_sizes(dims)));
        format!("--input-shape {}", quoted(&format!("{name}={example}")))
    };
    let open = graph.inputs().iter().filter(|&input| graph[input].fact().is_open_from(first_axis));
    let options: Vec<_> = open.map(option).collect();
    (!options.is_empty()).then(|| format!("add {}, with your own sizes", options.join(" ")))
}

fn example_sizes(dims: &[Dim]) -> Vec<usize> {
    let example = |axis| match axis {
        0 => 1,
        1 if dims.len() > 3 && dims[dims.len() - 1].fixed().is_none() => 3,
        // One long axis is most likely sound.
        2 if dims.len() == 3 && dims[1].fixed().is_some() => 16_000,
        _ => 224,
    };
    dims.iter().enumerate().map(|(axis, dim)| dim.fixed().unwrap_or_else(|| example(axis))).collect()
}

/// As a shell needs it.
fn quoted(word: &str) -> String {
    let is_plain = word.chars().all(|letter| letter.is_alphanumeric() || "_-./:=".contains(letter));
    if is_plain { word.into() } else { format!("'{}'", word.replace('\'', r"'\''")) }
}
