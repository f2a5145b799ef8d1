//! Runs of the interpreter that an export needs: the self-test's results, and the proof that a batch is one.

use super::ExportError;
use super::budget::Lowered;
use super::ports::has_rows;
use crate::codegen::{Interface, SelfTest};
use crate::graph::{Folding, Graph, ValueId};
use crate::lower::program::Program;
use crate::lower::step::{Conversion, Kind};
use crate::tensor::Tensor;
use crate::verify::Sampler;

/// A larger input repeats this many random elements. It is prime, so that no two rows are alike.
const LONGEST_PATTERN: usize = 262_139;

/// Up to this arena, the self-test's results come from the model before tiling, which tests the tiling too.
const LARGEST_UNTILED: usize = 256 << 20;

/// The error to allow, as a share of an output's largest value.
pub(super) fn tolerance(program: &Program) -> f64 {
    let is_exact = |kind: &Kind| {
        matches!(kind, Kind::Copy(_) | Kind::Convert(..) | Kind::QuantizedConv(..) | Kind::Binary(..))
            || matches!(kind, Kind::Pool(_, _, Some(_)))
    };
    // A last bit that differs in a float can flip its rounding to 8 bits, and that spreads.
    let mut after_floats = program.steps.iter().map(|step| &step.kind).skip_while(|kind| is_exact(kind));
    if after_floats.any(|kind| matches!(kind, Kind::Convert(_, Conversion::Quantize(_)))) {
        0.25
    } else {
        1e-4
    }
}

fn random_inputs(graph: &Graph) -> Vec<Tensor> {
    let mut sampler = Sampler::new(graph, 0);
    graph.inputs().iter().map(|&input| sampler.draw(input, None).unwrap_or_default()).collect()
}

fn run(graph: &Graph, inputs: Vec<Tensor>) -> Result<Vec<Tensor>, crate::RunError> {
    let inputs = Vec::from_iter(graph.inputs().iter().map(|input| graph[input].name()).zip(inputs));
    Ok(graph.run(&inputs)?.into_iter().map(|(_, output)| output).collect())
}

/// A tensor of `shape` with the elements of `source` from `first` on, over and over.
fn cycled(source: &Tensor, first: usize, shape: Vec<usize>) -> Tensor {
    let (dtype, len) = (source.dtype(), shape.iter().product());
    let bytes = source.bytes()[dtype.bytes_for(first)..].iter().copied().cycle().take(dtype.bytes_for(len));
    Tensor::from_bytes(dtype, shape, bytes.collect()).unwrap_or_default()
}

pub(super) fn self_test(
    whole: &Lowered,
    fitted: Option<&Lowered>,
    interface: &Interface,
) -> Result<SelfTest, ExportError> {
    let pattern = |input: &Tensor| cycled(input, 0, vec![input.len().min(LONGEST_PATTERN)]);
    let patterns = Vec::from_iter(random_inputs(&whole.graph).iter().map(pattern));
    let inputs =
        patterns.iter().zip(&interface.inputs).map(|(pattern, port)| cycled(pattern, 0, port.shape.clone()));
    let source = fitted.filter(|_| whole.program.arena_bytes > LARGEST_UNTILED).unwrap_or(whole);
    let outputs = run(&source.graph, inputs.collect())?;
    Ok(SelfTest { patterns, outputs, tolerance: tolerance(&whole.program) })
}

/// Fails unless two rows together give what each gives alone. The nodes of a graph network do not, for example.
pub(super) fn check_rows(graph: &Graph, tolerance: f64) -> Result<(), ExportError> {
    let failed =
        |error: &dyn std::fmt::Display| ExportError::NoBatch { why: format!("with two rows, {error}") };
    let pair = graph
        .with_input_facts(&graph.input_facts_with(|_| 2), Folding::Small)
        .map_err(|error| failed(&error))?;
    let inputs = random_inputs(&pair);
    let row = |row: usize| {
        let part = |(input, tensor): (&ValueId, &Tensor)| match has_rows(graph[input].fact()) {
            true => cycled(tensor, row * tensor.len() / 2, [&[1], &tensor.shape()[1..]].concat()),
            false => tensor.clone(),
        };
        run(graph, graph.inputs().iter().zip(&inputs).map(part).collect()).map_err(|error| failed(&error))
    };
    let (first, second) = (row(0)?, row(1)?);
    let together = run(&pair, inputs.clone()).map_err(|error| failed(&error))?;
    for (port, output) in graph.outputs().iter().enumerate() {
        let [first, second, together] =
            [&first, &second, &together].map(|all| all[port].to_f64s().unwrap_or_default());
        let range =
            together.iter().map(|value| value.abs()).filter(|value| value.is_finite()).fold(1e-3, f64::max);
        let differs = |(a, b): (&f64, &f64)| (a - b).abs() > tolerance * range;
        if together.len() != 2 * first.len() || first.iter().chain(&second).zip(&together).any(differs) {
            return Err(ExportError::NoBatch { why: format!("`{}` mixes the rows", graph[output].name()) });
        }
    }
    Ok(())
}
