//! Steps that work along one axis: reductions, softmax and normalisation.

use crate::codegen::assembly::{Emitted, Emitter, Kernel};
use crate::codegen::syntax::{c_type, float, record};
use crate::lower::epilogue::Quantization;
use crate::lower::program::Step;
use crate::lower::step::{Lanes, Normalization};
use crate::ops::Reduction;

pub(super) const NO_KERNEL: &str = "the C has no kernel for it, with these types and attributes";

/// A `struct lanes`.
pub(super) fn initialiser(lanes: &Lanes, input: Option<Quantization>) -> String {
    let (zero_point, scale) = input.map_or((0, 1.0), |input| (input.zero_point, input.scale));
    record! { outer: lanes.outer, length: lanes.len, inner: lanes.inner, zero_point: zero_point, scale: float(scale) }
}

/// `code` is what `DEFINE_REDUCTION` takes after the types.
fn reduction_kernel(name: &str, step: &Step, code: [&str; 3]) -> Kernel {
    let types = [&step.outputs[0], &step.inputs[0]].map(|operand| c_type(operand.dtype).unwrap_or_default());
    let instance = Some(("DEFINE_REDUCTION", [&types[..], &code].concat().join(", ")));
    Kernel { name: format!("reduce_{}", name.to_lowercase()), layer: "lanes", file: "lanes.h", instance }
}

pub(super) fn reduce(
    emitter: &mut Emitter,
    step: &Step,
    reduction: Reduction,
    lanes: &Lanes,
    input: Option<Quantization>,
) -> Emitted {
    const SUM: &str = "wide_float total = 0";
    let code = match reduction {
        Reduction::Sum => [SUM, "total += a", "total"],
        Reduction::Mean => [SUM, "total += a", "total / (wide_float)layer->length"],
        Reduction::LogSum => [SUM, "total += a", "logf((float)total)"],
        Reduction::L1 => [SUM, "total += fabsf(a)", "total"],
        Reduction::L2 => [SUM, "total += a * a", "sqrtf((float)total)"],
        Reduction::SumSquare => [SUM, "total += a * a", "total"],
        Reduction::Prod => ["wide_float total = 1", "total *= a", "total"],
        Reduction::Max => ["float total = -INFINITY", "total = maximum(total, a)", "total"],
        Reduction::Min => ["float total = INFINITY", "total = minimum(total, a)", "total"],
        Reduction::LogSumExp => return Err(NO_KERNEL.into()),
    };
    emitter.call_on(reduction_kernel(reduction.into(), step, code), initialiser(lanes, input), step);
    Ok(())
}

pub(super) fn search(emitter: &mut Emitter, step: &Step, lanes: &Lanes, largest: bool) {
    let (name, operands) = if largest { ("arg_max", "a, best") } else { ("arg_min", "best, a") };
    let fold = format!("if (n == 0 || is_above({operands})) (best = a, index = n)");
    let kernel = reduction_kernel(name, step, ["float best = 0; size_t index = 0", &fold, "index"]);
    emitter.call_on(kernel, initialiser(lanes, None), step);
}

pub(super) fn softmax(emitter: &mut Emitter, step: &Step, lanes: &Lanes, log: bool) {
    let layer = record! { lanes: initialiser(lanes, None), is_logarithm: u8::from(log) };
    emitter.call_on(Kernel::of("softmax.c", "softmax"), layer, step);
}

pub(super) fn normalize(emitter: &mut Emitter, step: &Step, normalization: &Normalization) {
    let Normalization { batch, pixels, groups, group_channels, epsilon, centered } = *normalization;
    let layer = record! {
        batch: batch,
        pixels: pixels,
        groups: groups,
        channels: group_channels,
        is_centered: u8::from(centered),
        epsilon: float(epsilon),
    };
    emitter.call_on(Kernel::of("normalize.c", "normalize"), layer, step);
}
