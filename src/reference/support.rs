//! What can be computed, decided before anything runs.

use super::{EvalError, Evaluated};
use crate::ops::{Binary, Op, Operands};
use crate::tensor::{DType, Fact, Tensor};

/// Refuses, by name, what [`evaluate`](super::evaluate) cannot compute. An input of unknown type passes.
pub(crate) fn supports(op: &Op, inputs: &Operands) -> Evaluated<()> {
    let refuse = |detail: &str| Err(EvalError::Unsupported(format!("{}{detail}", op.name())));
    let scalar = |port| inputs.get(port).and_then(Fact::constant).and_then(Tensor::to_scalar);
    let stated = match op {
        Op::If | Op::Loop | Op::Scan(_) | Op::Opaque(_) => return refuse(""),
        Op::Dropout if scalar(2) == Some(1.0) && scalar(1) != Some(0.0) => {
            return refuse(" in training mode");
        }
        Op::LpNormalization { p, .. } if ![1, 2].contains(p) => return refuse(&format!(" with p = {p}")),
        Op::Composite(composite) => {
            // Operands that do not suit it are a matter for inference.
            let Ok(body) = composite.body(inputs, 1) else { return Ok(()) };
            if let Some(feature) = body.refusal() {
                return refuse(&format!(" {feature}"));
            }
            for (op, inputs, _) in body.nodes() {
                supports(op, &inputs)?;
            }
            return Ok(());
        }
        Op::Constant(_) | Op::Shape { .. } | Op::Size => return Ok(()),
        _ if op.is_reshape() => return Ok(()),
        Op::Cast { to } if inputs.dtype(0) == Ok(*to) => return Ok(()),
        Op::Cast { to: DType::String } if inputs.dtype(0).is_ok_and(DType::is_integer) => return Ok(()),
        Op::Cast { to } => Some(*to),
        Op::BitCast(op) => Some(op.to),
        Op::MelWeightMatrix(op) => Some(op.dtype),
        Op::Random(op) => op.dtype,
        Op::ConstantOfShape { value } => Some(value.dtype()),
        Op::QuantizeLinear(op) | Op::DequantizeLinear(op) => op.output_dtype,
        _ => None,
    };
    let takes_strings = op.properties().moves_elements || *op == Op::Binary(Binary::Equal);
    let is_handled = |dtype: &DType| match dtype {
        DType::String => takes_strings,
        DType::Other(_) => false,
        _ => true,
    };
    let mut dtypes = inputs.0.iter().flatten().map(|fact| fact.dtype).chain(stated);
    match dtypes.find(|dtype| !is_handled(dtype)) {
        Some(dtype) => refuse(&format!(" with {dtype} elements")),
        None => Ok(()),
    }
}
