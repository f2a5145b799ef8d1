//! For each kind of step, the kernel that runs it and the initialiser of its layer.
//!
//! A new kernel is a file in `c/`, its name in `library.rs`, and an arm here.

mod conv;
mod elementwise;
mod fallback;
mod formulas;
mod indexing;
mod lanes;
mod messages;
mod movement;
mod quantized;
mod share;
mod tabular;
mod trees;
mod walk;
mod window;

use super::emitter::{Emitted, Emitter};
use crate::lower::program::Step;
use crate::lower::step::Kind;
use indexing::Indexing;

pub(super) fn emit(emitter: &mut Emitter, step: &Step) -> Emitted {
    match &step.kind {
        Kind::Copy(walk) => movement::copy(emitter, step, walk),
        Kind::Convert(walk, conversion) => elementwise::convert(emitter, step, walk, *conversion),
        Kind::Conv(convolution) => conv::convolve(emitter, step, convolution)?,
        Kind::QuantizedConv(geometry, scaling) => quantized::convolve(emitter, step, geometry, scaling),
        Kind::MatMul(product) => conv::multiply(emitter, step, product),
        Kind::Pool(pooling, geometry, None) => window::pool(emitter, step, *pooling, geometry),
        Kind::Pool(pooling, geometry, Some(ends)) => {
            quantized::pool(emitter, step, *pooling, geometry, *ends)
        }
        Kind::Activation(activation) => {
            elementwise::activate(emitter, &step.outputs[0], &step.inputs[0], activation)
        }
        Kind::Unary(function) => elementwise::unary(emitter, step, *function),
        Kind::Binary(function, plan, ends) => elementwise::binary(emitter, step, *function, plan, *ends),
        Kind::Where(plan) => elementwise::choose(emitter, step, plan),
        Kind::Reduce(reduction, lanes, input) => lanes::reduce(emitter, step, *reduction, lanes, *input)?,
        Kind::ArgReduce { lanes, largest } => lanes::search(emitter, step, lanes, *largest),
        Kind::Softmax { lanes, log } => lanes::softmax(emitter, step, lanes, *log),
        Kind::Normalize(normalization) => lanes::normalize(emitter, step, normalization),
        Kind::Resample(resampling) => movement::resample(emitter, step, resampling),
        Kind::Gather(lanes) => Indexing::of_lanes(lanes, step.inputs[1].len).gather(emitter, step),
        Kind::Trees(stage, layout) => trees::emit(emitter, step, *stage, layout),
        Kind::Messages(passing) => messages::pass(emitter, step, passing),
        Kind::Reference(fallback) => fallback::emit(emitter, step, fallback)?,
        Kind::Observe(..) => {}
    }
    Ok(())
}

fn no_kernel(step: &Step) -> String {
    let types = Vec::from_iter(step.inputs.iter().map(|input| input.dtype.to_string()));
    format!("the C has no kernel for it, with its attributes and inputs of {}", types.join(", "))
}
