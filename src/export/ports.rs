//! What the C takes and gives.

use std::collections::HashMap;

use super::{ExportError, Port, Quantization};
use crate::codegen::Interface;
use crate::graph::{Graph, ValueId};
use crate::tensor::{Dim, Fact};

pub(super) fn check_name(name: &str) -> Result<(), ExportError> {
    let is_identifier = name.starts_with(|first: char| first.is_ascii_alphabetic())
        && name.chars().all(|letter| letter.is_ascii_alphanumeric() || letter == '_');
    if is_identifier && name.len() <= 64 { Ok(()) } else { Err(ExportError::Name(name.into())) }
}

pub(super) fn has_rows(fact: &Fact) -> bool {
    fact.rank() > Some(0) && fact.size(0).is_none()
}

fn open_shape(graph: &Graph, value: ValueId) -> ExportError {
    ExportError::OpenShape { tensor: graph[value].name().into(), fact: graph[value].fact().to_string() }
}

/// Makes each open first size `rows`.
pub(super) fn close_batch(graph: &mut Graph, rows: usize) -> Result<(), ExportError> {
    let mut shapes = Vec::new();
    for &input in graph.inputs() {
        let dims =
            graph[input].fact().shape().filter(|dims| dims.iter().skip(1).all(|dim| dim.fixed().is_some()));
        let sizes =
            dims.ok_or_else(|| open_shape(graph, input))?.iter().map(|dim| dim.fixed().unwrap_or(rows));
        shapes.push((graph[input].name().to_owned(), sizes.map(Dim::Fixed).collect::<Vec<_>>()));
    }
    Ok(graph.set_input_shapes(shapes.iter().map(|(name, dims)| (name.as_str(), dims.clone())))?)
}

/// `graph` has fixed shapes, and `batched` is what it was before. The others go by the tensors' names.
pub(super) fn interface(
    graph: &Graph,
    batched: &Graph,
    quantizations: &HashMap<String, Quantization>,
    images: &[String],
    name: &str,
    labels: Vec<String>,
) -> Result<Interface, ExportError> {
    let port = |value: ValueId, has_rows: bool| {
        let (name, fact) = (graph[value].name().to_owned(), graph[value].fact());
        let shape = fact.fixed_shape().ok_or_else(|| open_shape(graph, value))?;
        let (quantization, channels_last) = (quantizations.get(&name).copied(), images.contains(&name));
        let port = Port { name, dtype: fact.dtype(), shape, has_rows, channels_last, quantization };
        if port.has_c_type() {
            Ok(port)
        } else {
            Err(ExportError::PortType { tensor: port.name, dtype: port.dtype })
        }
    };
    let inputs = graph.inputs().iter().zip(batched.inputs());
    let inputs = inputs.map(|(&input, open)| port(input, has_rows(batched[open].fact())));
    let inputs = inputs.collect::<Result<Vec<_>, _>>()?;
    let has_batch = inputs.iter().any(|input| input.has_rows);
    let outputs = graph.outputs().iter().map(|&output| port(output, has_batch)).collect::<Result<_, _>>()?;
    Ok(Interface { name: name.into(), inputs, outputs, labels })
}
