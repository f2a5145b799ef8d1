//! What a step model tells its caller, in its metadata.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};

use super::Length;
use crate::graph::{Graph, ValueId};
use crate::model::Model;
use crate::tensor::DType;

/// The key in a model's metadata.
const KEY: &str = "aidge.stream";
const VERSION: u32 = 1;

/// How to drive a step model. The states start as zeros, and each step's are the next step's.
///
/// ```
/// use aidge_rs::{Build, DType, Fact, Graph, Model, ops::Binary, stream::Contract};
///
/// // A running sum, written by hand.
/// let mut graph = Graph::new(17);
/// let x = graph.add_input("x", Fact::new(DType::F32, [4]))?;
/// let sum = graph.add_input("sum", Fact::new(DType::F32, [4]))?;
/// let next = graph.add(Binary::Add, &[sum, x])?;
/// graph.add_output("next", next)?;
///
/// let mut model = Model::new(graph);
/// Contract::pairing(model.graph(), &[("sum", "next")])?.write(&mut model);
/// assert_eq!(Contract::read(&model)?.unwrap().states[0].shape, [4]);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Contract {
    #[serde(default)]
    version: u32,
    /// The inputs that are neither states nor the length.
    pub inputs: Vec<Input>,
    /// The int64 scalar input that takes the first input's whole length, if any output depends on where that ends.
    /// Before the step that holds the last row, any number above the rows fed will do.
    pub length: Option<String>,
    /// What is carried from step to step.
    pub states: Vec<State>,
    /// The outputs that are no states.
    pub outputs: Vec<Output>,
}

/// An input of a step model.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Input {
    /// The tensor's name.
    pub name: String,
    /// The axis along which it comes in steps; `None` if each step takes all of it.
    pub axis: Option<usize>,
    /// How many rows each step takes along that axis.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rows: Option<usize>,
}

/// A tensor that one step gives and the next one takes.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct State {
    /// Its name as an input.
    pub input: String,
    /// Its name as an output.
    pub output: String,
    /// The type of its elements, as NumPy names it.
    #[serde(rename = "type")]
    dtype: String,
    /// Its sizes.
    pub shape: Vec<usize>,
}

/// An output of a step model.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Output {
    /// The tensor's name.
    pub name: String,
    /// The axis along which it comes in steps; `None` if each step gives all of it.
    pub axis: Option<usize>,
    /// How many rows each step gives along that axis.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rows: Option<usize>,
    /// With an axis, step `t` gives the rows from `t * rows - delay` on. Without one, the output is right once
    /// so many rows past the input's end have been fed.
    pub delay: usize,
    /// How many rows it has in all along its axis.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub length: Option<Length>,
}

/// Why a model's states cannot be used as they are declared.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[expect(missing_docs, reason = "the messages document the variants")]
pub enum ContractError {
    #[error("the model's `{KEY}` metadata is damaged: {0}")]
    Damaged(String),
    #[error("the model's `{KEY}` metadata has version {0}, which needs a newer aidge-rs")]
    TooNew(u32),
    #[error("the model has no {role} `{name}`; its {role}s are {known}")]
    #[non_exhaustive]
    NoSuchPort { role: &'static str, name: String, known: String },
    #[error("`{0}` is part of two states")]
    PairedTwice(String),
    #[error("a state needs one type and one fixed shape, but `{input}` is {taken} and `{output}` is {given}")]
    #[non_exhaustive]
    Mismatch { input: String, taken: String, output: String, given: String },
    #[error("the length `{0}` is no int64 scalar")]
    BadLength(String),
}

impl Contract {
    /// The contract of a model that was written with states: each of `pairs` names an input, and the output that
    /// is its next value. The other inputs and outputs have no axis and no delay.
    ///
    /// # Errors
    /// If there is no such input or output, or a pair differs in type or shape, or has an open size.
    pub fn pairing(
        graph: &Graph,
        pairs: &[(impl AsRef<str>, impl AsRef<str>)],
    ) -> Result<Self, ContractError> {
        let mut states: Vec<State> = Vec::new();
        let mut paired = [HashSet::new(), HashSet::new()];
        for (input, output) in pairs {
            let names = [input.as_ref(), output.as_ref()];
            for (name, paired) in names.into_iter().zip(&mut paired) {
                if !paired.insert(name) {
                    return Err(ContractError::PairedTwice(name.into()));
                }
            }
            states.push(State::of(graph, names[0], names[1])?);
        }
        let unpaired = |ports: &[ValueId], paired: &HashSet<&str>| -> Vec<String> {
            ports
                .iter()
                .map(|port| graph[port].name())
                .filter(|name| !paired.contains(name))
                .map(Into::into)
                .collect()
        };
        let inputs = unpaired(graph.inputs(), &paired[0]).into_iter();
        let outputs = unpaired(graph.outputs(), &paired[1]).into_iter();
        Ok(Self {
            version: VERSION,
            inputs: inputs.map(|name| Input { name, axis: None, rows: None }).collect(),
            length: None,
            states,
            outputs: outputs
                .map(|name| Output { name, axis: None, rows: None, delay: 0, length: None })
                .collect(),
        })
    }

    /// The contract in the metadata of `model`; `None` if it is no step model.
    ///
    /// # Errors
    /// If the metadata cannot be read, or does not suit the model's inputs and outputs.
    pub fn read(model: &Model) -> Result<Option<Self>, ContractError> {
        #[derive(Deserialize)]
        struct Header {
            #[serde(default)]
            version: u32,
        }

        let Some(text) = model.metadata(KEY) else { return Ok(None) };
        let damaged = |error: serde_json::Error| ContractError::Damaged(error.to_string());
        let Header { version } = serde_json::from_str(&text).map_err(damaged)?;
        if version > VERSION {
            return Err(ContractError::TooNew(version));
        }
        let mut contract: Self = serde_json::from_str(&text).map_err(damaged)?;

        // The graph has the last word on types and shapes, which may have been changed since.
        let graph = model.graph();
        let pairs: Vec<_> = contract.states.iter().map(|state| (&state.input, &state.output)).collect();
        contract.states = Self::pairing(graph, &pairs)?.states;
        for input in &contract.inputs {
            find(graph, graph.inputs(), "input", &input.name)?;
        }
        for output in &contract.outputs {
            find(graph, graph.outputs(), "output", &output.name)?;
        }
        if let Some(name) = &contract.length {
            let fact = graph[find(graph, graph.inputs(), "input", name)?].fact();
            if fact.dtype() != DType::I64 || fact.element_count() != Some(1) {
                return Err(ContractError::BadLength(name.clone()));
            }
        }
        Ok(Some(contract))
    }

    /// Records it in the metadata of `model`.
    pub fn write(&self, model: &mut Model) {
        model.set_metadata(KEY, &serde_json::json!(self).to_string());
    }
}

impl State {
    fn of(graph: &Graph, input: &str, output: &str) -> Result<Self, ContractError> {
        let taken = graph[find(graph, graph.inputs(), "input", input)?].fact();
        let given = graph[find(graph, graph.outputs(), "output", output)?].fact();
        match taken.fixed_shape() {
            Some(shape) if taken.unify(given).is_some() => Ok(Self {
                input: input.into(),
                output: output.into(),
                dtype: taken.dtype().to_string(),
                shape,
            }),
            _ => Err(ContractError::Mismatch {
                input: input.into(),
                taken: taken.to_string(),
                output: output.into(),
                given: given.to_string(),
            }),
        }
    }
}

/// The tensor of this name among `ports`, which have this `role`.
fn find(graph: &Graph, ports: &[ValueId], role: &'static str, name: &str) -> Result<ValueId, ContractError> {
    graph.find_value(name).filter(|value| ports.contains(value)).ok_or_else(|| {
        let known: Vec<_> = ports.iter().map(|port| format!("`{}`", graph[port].name())).collect();
        ContractError::NoSuchPort { role, name: name.into(), known: known.join(", ") }
    })
}
