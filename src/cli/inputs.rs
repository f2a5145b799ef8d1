//! `--input`: values for a model's inputs, from files.

use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::Path;

use clap::Args;
use prost::Message;

use super::load::only_input;
use super::{Console, Result};
use crate::graph::{Graph, Origin};
use crate::npy::{read_npy, read_npz};
use crate::onnx::tensor_from_proto;
use crate::schema::TensorProto;
use crate::tensor::Tensor;

#[derive(Args)]
pub(super) struct Inputs {
    /// Take inputs from a .npy, .npz or ONNX .pb file, not from seeded random data
    ///
    /// Arrays in a .npz, and .pb tensors, go to the inputs whose names they have.
    /// NAME= is optional for a model with one input.
    #[arg(long = "input", value_name = "[NAME=]FILE", value_hint = clap::ValueHint::FilePath, help_heading = "Data")]
    files: Vec<String>,
}

/// An array with the name that it has in its file, which may be empty.
type Named = (String, Tensor);

impl Inputs {
    /// The given values, each under the name of its input.
    pub fn read(&self, graph: &Graph, console: &Console) -> Result<Vec<Named>> {
        let (mut given, mut strays) = (Vec::<Named>::new(), Vec::new());
        for argument in &self.files {
            let (input, path) = split(argument, graph);
            let arrays =
                read_file(path).map_err(|error| format!("cannot read {}: {error}", path.display()))?;
            let (placed, rest) =
                place(graph, input, arrays).map_err(|error| format!("--input {argument}: {error}"))?;
            given.extend(placed);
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
        (_, []) => return Err("the file holds no arrays".into()),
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

fn read_file(path: &Path) -> Result<Vec<Named>> {
    let mut file = BufReader::new(File::open(path)?);
    match file.fill_buf()? {
        [] => Err("the file is empty".into()),
        [b'P', b'K', ..] => read_npz(file),
        [0x93, b'N', ..] => Ok(vec![(String::new(), read_npy(&mut file)?)]),
        _ => {
            let mut bytes = Vec::new();
            file.read_to_end(&mut bytes)?;
            let proto =
                TensorProto::decode(bytes::Bytes::from(bytes)).ok().filter(|proto| proto.data_type() != 0);
            let proto =
                proto.ok_or("it is not a .npy, .npz or ONNX .pb tensor; save the array with numpy.save")?;
            Ok(vec![(proto.name().into(), tensor_from_proto(&proto)?)])
        }
    }
}
