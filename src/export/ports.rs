//! What the C takes and gives.

use super::batch::has_rows;
use super::error::ExportError;
use super::prepared::Prepared;
use crate::codegen::{Interface, Port, Stepping, state_bytes};
use crate::graph::{Graph, ValueId};

const LONGEST_NAME: usize = 64;

pub(super) fn check_name(name: &str) -> Result<(), ExportError> {
    let is_identifier = name.starts_with(|first: char| first.is_ascii_alphabetic())
        && name.chars().all(|letter| letter.is_ascii_alphanumeric() || letter == '_');
    if is_identifier && name.len() <= LONGEST_NAME { Ok(()) } else { Err(ExportError::Name(name.into())) }
}

/// The interface called `name` of `graph`, which is the `prepared` model as it was lowered.
pub(super) fn interface(name: &str, prepared: &Prepared, graph: &Graph) -> Result<Interface, ExportError> {
    let batched = prepared.batched.graph();
    let is_open = |name: &str| batched.find_value(name).is_some_and(|input| has_rows(batched[input].fact()));
    let mut inputs = Vec::new();
    for &input in graph.inputs() {
        let has_rows = prepared.offers_batches && is_open(graph[input].name());
        inputs.push(port(prepared, graph, input, has_rows)?);
    }
    if let Some(first) = inputs.first_mut() {
        first.row_axis = prepared.conventions.row_axis;
    }
    let has_batch = inputs.iter().any(|input| input.has_rows);
    let mut outputs = Vec::new();
    for &output in graph.outputs() {
        outputs.push(port(prepared, graph, output, has_batch)?);
    }

    let mut stepping = None;
    if let Some(contract) = &prepared.contract {
        // The states are the last inputs and outputs. The C keeps them, so they are no parameters of its own.
        let count = contract.states.len();
        outputs.truncate(outputs.len() - count);
        for output in &mut outputs {
            output.delay = contract.outputs.iter().find(|own| own.name == output.name).map(|own| own.delay);
        }
        stepping = Some(Stepping {
            states: inputs.split_off(inputs.len() - count),
            bytes: state_bytes(graph, count),
            has_length: contract.length.is_some(),
        });
    }
    Ok(Interface { name: name.into(), inputs, outputs, stepping, labels: prepared.labels.clone() })
}

fn port(prepared: &Prepared, graph: &Graph, value: ValueId, has_rows: bool) -> Result<Port, ExportError> {
    let name = graph[value].name().to_owned();
    let fact = graph[value].fact();
    let port = Port {
        dtype: fact.dtype(),
        shape: fact.fixed_shape().ok_or_else(|| ExportError::open_shape(graph, value))?,
        has_rows,
        channels_last: prepared.conventions.images.contains(&name),
        quantization: prepared.quantizations.get(&name).copied(),
        row_axis: None,
        delay: None,
        name,
    };
    if !port.has_c_type() {
        return Err(ExportError::PortType { tensor: port.name, dtype: port.dtype });
    }
    Ok(port)
}
