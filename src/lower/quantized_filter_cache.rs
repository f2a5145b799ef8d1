//! The 8-bit filters that have been prepared so far, so that all bands of a layer share one.

use std::collections::HashMap;
use std::sync::Arc;

use super::integer::step::Bounds;
use super::program::Operand;
use super::step::Scaling;
use crate::graph::{Scaled, ValueId};

/// An entry is `None` for weights that integers cannot stand for.
pub(super) type QuantizedFilters = HashMap<Key, Option<QuantizedFilter>>;

/// All that a [`QuantizedFilter`] depends on.
#[derive(PartialEq, Eq, Hash)]
pub(super) struct Key {
    pub weights: Scaled,
    pub is_swapped: bool,
    pub bias: Bias,
    /// Of the input and of the output: the bits of the scale, the zero point and the sign.
    pub quantizations: [(u32, i32, bool); 2],
    pub bounds: Bounds,
}

/// Where the bias of a filter comes from.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Bias {
    None,
    /// In units of the product of the input's and the weights' scales.
    Sums(ValueId),
    Floats(ValueId),
}

#[derive(Clone)]
pub(super) struct QuantizedFilter {
    /// The weights and the bias.
    pub parameters: [Operand; 2],
    pub scaling: Arc<Scaling>,
}
