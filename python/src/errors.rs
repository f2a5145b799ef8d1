//! The library's errors as the exceptions of `aidge_rs`.

use std::fmt::Display;

use aidge_rs::recipes::TileError;
use aidge_rs::workflows;
use pyo3::prelude::*;

pyo3::import_exception!(aidge_rs._errors, Error);
pyo3::import_exception!(aidge_rs._errors, OverBudget);

pub fn raise(error: impl Into<workflows::Error>) -> PyErr {
    match error.into() {
        workflows::Error::OverBudget { budget, least, arithmetic, mut message, io_bytes, .. } => {
            if io_bytes > 0 {
                message += "\nexclude_io=True leaves the inputs and outputs out";
            }
            let factor = arithmetic.map(|arithmetic| arithmetic.to_string());
            if let Some(factor) = &factor {
                message += &format!("\nmax_arithmetic=\"{factor}\" meets the budget");
            }
            OverBudget::new_err((message, budget, least, factor))
        }
        workflows::Error::Rewrite(error)
            if matches!(error.cause.downcast_ref(), Some(TileError::OpenSize { .. })) =>
        {
            refuse(format!("{error}\nload(model, input_shape=...) fixes its sizes"))
        }
        error => refuse(error),
    }
}

/// For what is wrong before a workflow starts.
pub fn refuse(message: impl Display) -> PyErr {
    Error::new_err(message.to_string())
}
