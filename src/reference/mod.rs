//! Every operator, computed plainly.

use crate::ops::Op;
use crate::tensor::Tensor;

/// Why an operator gave no result.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub(crate) enum EvalError {
    #[error("{0} is not supported")]
    Unsupported(String),
    #[error("{0}")]
    Invalid(String),
}

/// The first `outputs` results of `op`; an input is `None` where an optional one is left out.
pub(crate) fn evaluate(
    op: &Op,
    _inputs: &[Option<&Tensor>],
    _outputs: usize,
) -> Result<Vec<Tensor>, EvalError> {
    match op {
        Op::Constant(value) => Ok(vec![value.clone()]),
        _ => Err(EvalError::Unsupported(op.name().into())),
    }
}
