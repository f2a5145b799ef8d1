//! `--input`: values for a model's inputs, from files.

use std::path::Path;

use clap::{Args, ValueHint};

use super::arrays::{self, Named};
use super::load::only_input;
use super::{Console, Result};
use crate::graph::{Graph, Origin};
use crate::tensor::{DType, Tensor};

#[derive(Args)]
pub(super) struct Inputs {
    /// Take inputs from a .npy, .npz or ONNX .pb file, not from seeded random data
    ///
    /// Arrays in a .npz, and .pb tensors, go to the inputs whose names they have.
    /// NAME= is optional for a model with one input.
    #[arg(long = "input", value_name = "[NAME=]FILE", value_hint = ValueHint::FilePath, help_heading = "Data")]
    files: Vec<String>,
}

impl Inputs {
    /// The given values, each under the name of its input.
    pub fn read(&self, graph: &Graph, console: &Console) -> Result<Vec<Named>> {
        let (mut given, mut strays) = (Vec::<Named>::new(), Vec::new());
        for argument in &self.files {
            let (input, path) = split(argument, graph);
            let arrays = arrays::read(path)?;
            let (placed, rest) =
                place(graph, input, arrays).map_err(|error| format!("--input {argument}: {error}"))?;
            given.extend(placed.into_iter().map(|array| converted(graph, array, console)));
            strays.extend(rest);
        }
        let count = |name: &str| given.iter().filter(|(other, _)| other == name).count();
        if let Some((name, _)) = given.iter().find(|(name, _)| count(name) > 1) {
            return Err(format!("--input gives `{name}` twice").into());
        }
        let missing = graph.inputs().iter().map(|input| graph[input].name()).filter(|name| count(name) == 0);
        let (missing, strays) = (missing.collect::<Vec<_>>().join("`, `"), strays.join("`, `"));
        match (missing.is_empty() || self.files.is_empty(), strays.is_empty()) {
            (true, true) => {}
            (true, false) => console.warn(format!("the model has no input for `{strays}`")),
            (false, true) => console.warn(format!("--input has nothing for `{missing}`; using random data")),
            (false, false) => {
                return Err(format!("--input has `{strays}`, but the model needs `{missing}`").into());
            }
        }
        Ok(given)
    }
}

/// NumPy makes float64 and int64 unless told otherwise. Floats are rounded to the input's precision, and
/// integers converted if they stay the same. Anything else, such as an 8-bit image that may need scaling,
/// is left for the model to refuse.
fn converted(graph: &Graph, (name, tensor): Named, console: &Console) -> Named {
    let (from, shape) = (tensor.dtype(), || tensor.shape().to_vec());
    let to = graph.find_value(&name).map_or(from, |input| graph[input].fact().dtype());
    let as_floats = || Tensor::from_f64s(to, shape(), tensor.to_f64s()?).ok();
    let as_integers = || Tensor::from_i64s(to, shape(), tensor.to_i64s()?).ok();
    let is_exact = |converted: &Tensor| converted.to_f64s() == tensor.to_f64s();
    let converted = match from {
        _ if from == to => None,
        _ if from.is_float() => as_floats(),
        DType::I64 if to.is_float() => as_floats().filter(is_exact),
        _ => as_integers().filter(is_exact),
    };
    if converted.is_some() {
        console.warn(format!("--input has {from} for `{name}`; converted to {to}"));
    }
    (name, converted.unwrap_or(tensor))
}

/// Both names and paths may have `=` in them.
fn split<'a>(argument: &'a str, graph: &Graph) -> (Option<&'a str>, &'a Path) {
    let splits = || argument.match_indices('=').map(|(at, _)| (&argument[..at], &argument[at + 1..]));
    let split = splits().find(|(name, _)| is_input(graph, name));
    let split = split.or_else(|| splits().next().filter(|_| !Path::new(argument).exists()));
    split.map_or((None, Path::new(argument)), |(name, path)| (Some(name), Path::new(path)))
}

fn is_input(graph: &Graph, name: &str) -> bool {
    graph
        .find_value(name)
        .is_some_and(|value| matches!(graph[value].origin, Origin::Input | Origin::Default(_)))
}

/// The arrays of one file under their inputs' names, and the names of those that belong to none.
fn place(graph: &Graph, input: Option<&str>, mut arrays: Vec<Named>) -> Result<(Vec<Named>, Vec<String>)> {
    match (input, &mut arrays[..]) {
        (_, []) if !graph.inputs().is_empty() => return Err("the file holds no arrays".into()),
        (Some(input), _) if !is_input(graph, input) => drop(graph.find_input(input)?),
        (Some(input), [(name, _)]) => *name = input.into(),
        (Some(input), _) => {
            arrays.retain(|(name, _)| name == input);
            arrays
                .first()
                .ok_or_else(|| format!("the file holds several arrays, and none is named `{input}`"))?;
        }
        (None, [(name, _)]) if !is_input(graph, name) => *name = graph[only_input(graph)?].name().into(),
        (None, arrays) => {
            // `numpy.savez(file, a, b)` numbers its arrays.
            for (name, _) in arrays.iter_mut().filter(|(name, _)| !is_input(graph, name)) {
                let input =
                    name.strip_prefix("arr_").and_then(|k| graph.inputs().get(k.parse::<usize>().ok()?));
                input.into_iter().for_each(|input| *name = graph[input].name().into());
            }
        }
    }
    let (placed, strays): (Vec<_>, Vec<_>) = arrays.into_iter().partition(|(name, _)| is_input(graph, name));
    Ok((placed, strays.into_iter().map(|(name, _)| name).collect()))
}
