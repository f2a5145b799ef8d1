//! Transforms deep-learning graphs.
#![allow(dead_code, unused_imports)]

mod interpreter;
mod limits;
mod lower;
pub mod ops;
mod reference;
mod schema;
mod tensor;

pub use tensor::{DType, Dim, Element, Fact, Symbolic, Tensor, TensorError};
