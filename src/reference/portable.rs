//! Inputs for which ONNX leaves the result open, or runtimes part from it. Folding would make their choice.

use crate::ops::{Op, Operands, Unary, slice_bounds};
use crate::tensor::{DType, Fact, Tensor};

/// Whether runtimes agree on what `op` gives for these constant `inputs`.
pub(crate) fn is_portable(op: &Op, inputs: &[Option<&Tensor>]) -> bool {
    use Op::{
        ArgMax, ArgMin, Cast, CastLike, Clip, GlobalMaxPool, MaxPool, QuantizeLinear, Reduce, Slice, TopK,
    };
    let floats = || {
        let tensors = inputs.iter().flatten().filter(|tensor| tensor.dtype().is_float());
        tensors.flat_map(|tensor| tensor.to_f64s().unwrap_or_default())
    };
    let fit = |to: DType| !to.is_integer() || floats().all(|number| holds(to, number.trunc()));
    match op {
        Cast { to } => fit(*to),
        CastLike => inputs.last().copied().flatten().is_some_and(|like| fit(like.dtype())),
        // These order their elements.
        ArgMax(_)
        | ArgMin(_)
        | TopK { .. }
        | Reduce(_)
        | MaxPool(_)
        | GlobalMaxPool
        | Clip
        | QuantizeLinear(_) => !floats().any(f64::is_nan),
        Op::Variadic(_) | Op::Unary(Unary::Relu | Unary::Sign) => !floats().any(f64::is_nan),
        // onnxruntime takes the largest integer for "to the end" in either direction.
        Slice => {
            let facts: Vec<_> = inputs.iter().map(|input| input.cloned().map(Fact::from)).collect();
            let all = slice_bounds(&Operands(facts.iter().map(Option::as_ref).collect())).unwrap_or_default();
            all.iter().all(|bounds| bounds.step > 0 || bounds.end < i32::MAX.into())
        }
        _ => true,
    }
}

/// Whether a whole `number` lies in the range of an integer type.
fn holds(dtype: DType, number: f64) -> bool {
    let count = 2f64.powi(dtype.bits() as i32);
    let least = if dtype.is_signed() { -count / 2.0 } else { 0.0 };
    (least..least + count).contains(&number)
}
