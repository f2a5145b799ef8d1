//! How far the C's results may lie from the interpreter's, as a share of an output's largest value.
//!
//! Both compute floats in another order, so last bits differ. That is harmless until a float is rounded to 8 or 16
//! bits: 12.4999 becomes 12 in one and 12.5001 becomes 13 in the other, and the step spreads through the layers that
//! follow. How far it spreads depends on the model, so it is measured. Nudging the constants flips many more roundings
//! than a last bit does, and the outputs may move a few times as far as they then do.

use super::error::ExportError;
use super::lowered::Lowered;
use super::samples::largest_magnitude;
use crate::graph::{Build, Graph, GraphError, NodeId, Scaled, ValueId};
use crate::interpreter::RunError;
use crate::lower::integer::step::IntegerKind;
use crate::lower::program::{Program, Step};
use crate::lower::step::{Conversion, Kind};
use crate::ops::Op;
use crate::tensor::{DType, Tensor};

/// For a model in which no rounding can flip.
const PLAIN: f64 = 1e-4;
const WIDEST: f64 = 0.25;

/// A few steps of a float16, and of an 8-bit tensor that uses its range.
const LEAST_WITH_HALVES: f64 = 2e-3;
const LEAST_WITH_BYTES: f64 = 0.02;

/// The number of nudged models, and the factor on the largest movement among them.
const TRIALS: u64 = 2;
const MARGIN: f64 = 4.0;

/// As a share of a constant. It flips about one 8-bit rounding in a hundred.
const NUDGE: f64 = 1.0 / 4096.0;

/// Constants of up to this many elements may steer a node, as the scales of a Resize do.
const LARGEST_SETTING: usize = 8;

/// What an output of `program` is allowed at most.
pub(super) fn widest(program: &Program) -> f64 {
    if least_tolerance(program) > PLAIN { WIDEST } else { PLAIN }
}

/// The tolerance of each of `results`, which `results_of` gave for the graph of `lowered`.
pub(super) fn of_each_output(
    lowered: &Lowered,
    results: &[Tensor],
    results_of: impl Fn(&Graph) -> Result<Vec<Tensor>, RunError>,
) -> Result<Vec<f64>, ExportError> {
    let least = least_tolerance(&lowered.program);
    let mut tolerances = vec![least; results.len()];
    if least == PLAIN {
        return Ok(tolerances);
    }
    let graph = &lowered.graph;
    for seed in 0..TRIALS {
        let moved = results_of(&nudged(graph, seed)?)?;
        for (port, tolerance) in tolerances.iter_mut().enumerate() {
            let [before, after] =
                [&results[port], &moved[port]].map(|side| side.to_f64s().unwrap_or_default());
            let movement = before.iter().zip(&after).map(|(a, b)| (a - b).abs()).fold(0.0, f64::max);
            // An output with few elements may not have moved, although its own rounding can flip.
            let allowed = f64::max(MARGIN * movement, 2.0 * spacing(graph, graph.outputs()[port]));
            *tolerance = (allowed / largest_magnitude(&before)).clamp(*tolerance, WIDEST);
        }
    }
    Ok(tolerances)
}

/// Roundings can only flip once some step has computed floats in another order.
fn least_tolerance(program: &Program) -> f64 {
    let mut after_floats = steps_of(program).into_iter().skip_while(|step| is_exact(step));
    if after_floats.clone().any(rounds_to_bytes) {
        LEAST_WITH_BYTES
    } else if after_floats.any(|step| step.outputs.iter().any(|output| output.dtype == DType::F16)) {
        LEAST_WITH_HALVES
    } else {
        PLAIN
    }
}

/// Those of subgraphs too.
fn steps_of(program: &Program) -> Vec<&Step> {
    let mut steps = Vec::new();
    for step in &program.steps {
        match &step.kind {
            Kind::Reference(fallback) if !fallback.bodies.is_empty() => {
                steps.extend(fallback.bodies.iter().flat_map(|body| steps_of(&body.program)));
            }
            _ => steps.push(step),
        }
    }
    steps
}

/// Whether the C gives the interpreter's very bits.
fn is_exact(step: &Step) -> bool {
    matches!(
        step.kind,
        Kind::Copy(_)
            | Kind::Convert(..)
            | Kind::QuantizedConv(..)
            | Kind::Integer(_)
            | Kind::Binary(..)
            | Kind::Pool(_, _, Some(_))
    )
}

fn rounds_to_bytes(step: &Step) -> bool {
    match &step.kind {
        Kind::Convert(_, Conversion::Quantize(_)) => true,
        Kind::Integer(step) => matches!(step.kind, IntegerKind::Quantize(..)),
        Kind::Reference(fallback) => fallback.op == Op::DynamicQuantizeLinear,
        _ => false,
    }
}

/// The distance between neighbouring values of an output that is 8-bit or dequantised, and otherwise zero.
fn spacing(graph: &Graph, output: ValueId) -> f64 {
    if graph[output].fact().dtype().is_8_bit() {
        return 1.0;
    }
    let quantization = Scaled::behind(graph, output).and_then(|scaled| scaled.per_tensor(graph));
    quantization.map_or(0.0, |quantization| quantization.scale.into())
}

/// A copy of `graph` in which each float weight, and each scale that something is quantised by, is a little off.
fn nudged(graph: &Graph, seed: u64) -> Result<Graph, GraphError> {
    let mut random = fastrand::Rng::with_seed(seed);
    let quantises = |node: NodeId| matches!(graph[node].op(), Op::QuantizeLinear(_) | Op::Quantized(_));
    let source = |copy: &mut Graph, value: ValueId| {
        let Some(tensor) = graph[value].constant() else {
            return copy.add_input(graph[value].name(), graph[value].fact().clone());
        };
        if tensor.len() > LARGEST_SETTING || graph[value].readers().any(quantises) {
            return Ok(copy.constant(nudged_tensor(tensor, &mut random)));
        }
        Ok(copy.constant(tensor.clone()))
    };
    graph.rebuilt(source, |_, _| ())
}

fn nudged_tensor(tensor: &Tensor, random: &mut fastrand::Rng) -> Tensor {
    if tensor.dtype() != DType::F32 {
        return tensor.clone();
    }
    let mut values = tensor.to_f64s().unwrap_or_default();
    for value in &mut values {
        *value *= if random.bool() { 1.0 + NUDGE } else { 1.0 - NUDGE };
    }
    Tensor::from_f64s(tensor.dtype(), tensor.shape().into(), values).unwrap_or_else(|_| tensor.clone())
}
