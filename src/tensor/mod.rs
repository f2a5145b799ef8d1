//! Element types, shapes with symbolic dimensions, and shared constant data.

mod broadcast;
mod data;
mod dim;
mod dtype;
mod fact;
mod features;
mod repeats;

pub(crate) use broadcast::{Broadcast, broadcast_shapes, strides};
pub use data::{Tensor, TensorError};
pub use dim::{Dim, Symbolic};
pub(crate) use dim::{element_count, fixed_dims, show_shape, to_dims};
pub use dtype::{DType, Element};
pub(crate) use fact::Entry;
pub use fact::Fact;
pub use features::{FeatureBroadcast, FeatureMismatch};
