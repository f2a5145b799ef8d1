//! The inputs of the self-test, and the results that the interpreter gives for them.

use super::error::ExportError;
use super::lowered::Lowered;
use super::samples::{cycled, largest_magnitude, random_runs};
use super::{states, tolerance};
use crate::codegen::{Expected, Interface, SelfTest};
use crate::graph::{Graph, ValueId};
use crate::interpreter::{Interpreter, RunError};
use crate::stream::Contract;
use crate::tensor::Tensor;

/// A larger input repeats this many random bytes or wider elements. Both are prime, so that no two rows are alike.
const LONGEST_BYTE_PATTERN: usize = 1_048_573;
const LONGEST_PATTERN: usize = 262_139;

/// Up to this arena, the self-test's results come from the model before tiling, which tests the tiling too.
const LARGEST_UNTILED: usize = 256 << 20;

/// A step model takes this many steps more than its delay, as far as their inputs are within the size below.
const STEPS_PAST_DELAY: usize = 8;
const MOST_STREAMED_BYTES: usize = 64 << 10;
/// The first step reads only zeros from the states.
const FEWEST_STEPS: usize = 2;

/// Draws the inputs, and runs the interpreter on them. A step model has a `contract`, and runs several times.
pub(super) fn record(
    whole: &Lowered,
    tiled: Option<&Lowered>,
    interface: &Interface,
    contract: Option<&Contract>,
) -> Result<SelfTest, ExportError> {
    let runs = contract.map_or(1, |contract| step_count(contract, interface));
    let mut patterns: Vec<_> =
        random_runs(&whole.graph, runs).iter().take(interface.inputs.len()).map(pattern).collect();
    if interface.has_length() {
        // The last input is the length of the stream, which has not ended when the test does.
        patterns[interface.inputs.len() - 1] = Tensor::vector(vec![i64::MAX; runs]);
    }
    let filled = patterns.iter().zip(&interface.inputs);
    let inputs: Vec<_> = filled.map(|(pattern, port)| cycled(pattern, 0, vec![runs * port.len()])).collect();

    let source = match tiled {
        Some(tiled) if whole.program.arena_bytes > LARGEST_UNTILED => tiled,
        _ => whole,
    };
    let results_of = |graph: &Graph| last_results(graph, &inputs, runs);
    let results = results_of(&source.graph)?;
    let tolerances = tolerance::of_each_output(source, &results, results_of)?;

    let mut outputs = Vec::new();
    for (tensor, tolerance) in results.into_iter().zip(tolerances) {
        let range = largest_magnitude(&tensor.to_f64s().unwrap_or_default());
        outputs.push(Expected { tensor, range, tolerance });
    }
    Ok(SelfTest { runs, patterns, outputs })
}

/// How many times the test calls a step model.
fn step_count(contract: &Contract, interface: &Interface) -> usize {
    let step_bytes: usize = interface.inputs.iter().map(|input| input.bytes()).sum();
    let wanted = states::steps_of_delay(contract).saturating_add(STEPS_PAST_DELAY);
    wanted.min(MOST_STREAMED_BYTES / step_bytes.max(1)).max(FEWEST_STEPS)
}

/// As much of `input` as the test holds.
fn pattern(input: &Tensor) -> Tensor {
    let longest = if input.dtype().is_8_bit() { LONGEST_BYTE_PATTERN } else { LONGEST_PATTERN };
    cycled(input, 0, vec![input.len().min(longest)])
}

/// What the last of `runs` runs gives. Each of `inputs` holds the elements for all of them. The graph's further
/// inputs are states.
fn last_results(graph: &Graph, inputs: &[Tensor], runs: usize) -> Result<Vec<Tensor>, RunError> {
    let (passed, states) = graph.inputs().split_at(inputs.len());
    let shape = |input: ValueId| graph[input].fact().fixed_shape().unwrap_or_default();
    let feed = |run: usize, states: Vec<Tensor>| {
        let parts = passed
            .iter()
            .zip(inputs)
            .map(|(&input, all)| cycled(all, run * (all.len() / runs), shape(input)));
        let names = graph.inputs().iter().map(|input| graph[input].name());
        Vec::from_iter(names.zip(parts.chain(states)))
    };
    let zeros = |&state: &ValueId| {
        let fact = graph[state].fact();
        Tensor::from_bytes(fact.dtype(), shape(state), vec![0; fact.bytes().unwrap_or(0)].into())
            .unwrap_or_default()
    };

    let mut named = feed(0, states.iter().map(zeros).collect());
    let mut interpreter = Interpreter::new(graph, &named)?;
    let mut results = Vec::new();
    for run in 1..=runs {
        results = interpreter.run(&named)?.into_iter().map(|(_, output)| output).collect();
        let next = results.split_off(results.len() - states.len());
        if run < runs {
            named = feed(run, next);
        }
    }
    Ok(results)
}
