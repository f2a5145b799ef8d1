//! An open first size is taken for a batch. The C is made for one row, and runs a batch row by row.

use super::error::ExportError;
use super::samples::{cycled, largest_magnitude, random_inputs, run};
use crate::graph::{Folding, Graph};
use crate::tensor::{Dim, Fact, Tensor};

/// Whether the first size is open.
pub(super) fn has_rows(fact: &Fact) -> bool {
    fact.rank() > Some(0) && fact.size(0).is_none()
}

/// Makes each input's open first size `rows`. Any other open size is an error.
pub(super) fn close(graph: &mut Graph, rows: usize) -> Result<(), ExportError> {
    let mut shapes = Vec::new();
    for &input in graph.inputs() {
        let Some(shape) = shape_with(graph[input].fact(), rows) else {
            return Err(ExportError::open_shape(graph, input));
        };
        shapes.push((graph[input].name().to_owned(), shape));
    }
    Ok(graph.set_input_shapes(shapes.iter().map(|(name, shape)| (name.as_str(), shape.clone())))?)
}

fn shape_with(fact: &Fact, rows: usize) -> Option<Vec<usize>> {
    let mut sizes: Vec<_> = fact.shape()?.iter().map(Dim::fixed).collect();
    if let Some(first) = sizes.first_mut() {
        first.get_or_insert(rows);
    }
    sizes.into_iter().collect()
}

/// Fails unless two rows together give what each gives alone. The nodes of a graph network do not, for example.
pub(super) fn check_rows(graph: &Graph, tolerance: f64) -> Result<(), ExportError> {
    let facts = graph.input_facts_with(|_| 2);
    let paired = graph.with_input_facts(&facts, Folding::Small).map_err(fails_with_two_rows)?;
    let inputs = random_inputs(&paired);
    // A root or a logarithm makes NaN of negative inputs, which would hide all that follows.
    let magnitudes = inputs.iter().map(magnitudes).collect();
    compare_rows(graph, &paired, inputs, tolerance)?;
    compare_rows(graph, &paired, magnitudes, tolerance)
}

/// Without the signs, if it holds floats.
fn magnitudes(tensor: &Tensor) -> Tensor {
    if !tensor.dtype().is_float() {
        return tensor.clone();
    }
    let values = tensor.to_f64s().unwrap_or_default().into_iter().map(f64::abs).collect();
    Tensor::from_f64s(tensor.dtype(), tensor.shape().to_vec(), values).unwrap_or_default()
}

/// `paired` is `graph` for two rows, and `inputs` are for it.
fn compare_rows(
    graph: &Graph,
    paired: &Graph,
    inputs: Vec<Tensor>,
    tolerance: f64,
) -> Result<(), ExportError> {
    let first = run(graph, row_of(graph, &inputs, 0)).map_err(fails_with_two_rows)?;
    let second = run(graph, row_of(graph, &inputs, 1)).map_err(fails_with_two_rows)?;
    let together = run(paired, inputs).map_err(fails_with_two_rows)?;

    let numbers = |tensor: &Tensor| tensor.to_f64s().unwrap_or_default();
    for (port, output) in graph.outputs().iter().enumerate() {
        let expected = [numbers(&first[port]), numbers(&second[port])].concat();
        let actual = numbers(&together[port]);
        let allowed = tolerance * largest_magnitude(&actual);
        let differs =
            expected.iter().zip(&actual).any(|(a, b)| (a - b).abs() > allowed || a.is_nan() != b.is_nan());
        if expected.len() != actual.len() || differs {
            return Err(ExportError::NoBatch { why: format!("`{}` mixes the rows", graph[output].name()) });
        }
    }
    Ok(())
}

fn fails_with_two_rows(error: impl std::fmt::Display) -> ExportError {
    ExportError::NoBatch { why: format!("with two rows, {error}") }
}

/// One row of `inputs`, which have two. An input without rows is the same for both.
fn row_of(graph: &Graph, inputs: &[Tensor], row: usize) -> Vec<Tensor> {
    let mut parts = Vec::new();
    for (input, tensor) in graph.inputs().iter().zip(inputs) {
        if has_rows(graph[input].fact()) {
            let shape = [&[1], &tensor.shape()[1..]].concat();
            parts.push(cycled(tensor, row * tensor.len() / 2, shape));
        } else {
            parts.push(tensor.clone());
        }
    }
    parts
}
