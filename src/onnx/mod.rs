//! ONNX in and out. The differences between opsets end here.

mod attributes;
mod ensemble;
mod error;
mod export;
mod external;
mod foreign;
mod functions;
mod import;
mod model;
mod operators;
mod scope;
mod storage;
mod tabular;
mod tensors;
mod types;
mod versions;

pub use error::{InlineError, LoadError, LoadFault, SaveError};
pub(crate) use export::node_to_proto;
pub(crate) use functions::Functions;
pub use model::Model;
pub(crate) use operators::{NEWEST_OPSET, attributes_of, read_op, write_op};
pub(crate) use scope::has_same_attributes;
pub(crate) use tensors::{tensor_from_proto, tensor_to_proto};
