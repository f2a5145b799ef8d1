//! Matrix products.

use super::elementwise::{broadcast_into, broadcast_pair};
use super::operands::same_size;
use super::{Inferred, Operands, ensure};
use crate::tensor::Dim;

/// `alpha * A * B + beta * C`, for matrices `A` and `B` that may each be transposed first.
/// From opset 29 on, `A` may also be a vector or a batch of matrices.
///
/// ```
/// let mut linear = aidge_rs::ops::Gemm::default();
/// linear.trans_b = true;
/// assert_eq!(linear.alpha, 1.0);
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Gemm {
    /// The factor on the product.
    pub alpha: f32,
    /// The factor on `C`.
    pub beta: f32,
    /// Whether `A` is transposed.
    pub trans_a: bool,
    /// Whether `B` is transposed.
    pub trans_b: bool,
}

impl Default for Gemm {
    fn default() -> Self {
        Self { alpha: 1.0, beta: 1.0, trans_a: false, trans_b: false }
    }
}

impl Gemm {
    pub(super) fn shape(&self, inputs: &Operands) -> Inferred<Vec<Dim>> {
        let (a, b) = (inputs.shape(0)?, inputs.shape(1)?);
        ensure!(!a.is_empty() && b.len() == 2, "it cannot multiply {} axes by {}", a.len(), b.len());
        let mut shape = a.to_vec();
        let b_depth = usize::from(self.trans_b);
        let a_depth = shape.remove(a.len().saturating_sub(1 + usize::from(self.trans_a)));
        same_size(&a_depth, &b[b_depth], "the inner sizes")?;
        shape.push(b[1 - b_depth].clone());
        broadcast_into(&shape, inputs.get(2).and_then(|c| c.shape()).unwrap_or_default(), "addend")
    }
}

pub(super) fn shape(inputs: &Operands) -> Inferred<Vec<Dim>> {
    let (a, b) = (inputs.shape(0)?, inputs.shape(1)?);
    ensure!(!a.is_empty() && !b.is_empty(), "it cannot multiply a scalar");
    let (a_batch, a_matrix) = a.split_at(a.len().saturating_sub(2));
    let (b_batch, b_matrix) = b.split_at(b.len().saturating_sub(2));
    let (rows, depth) = a_matrix.split_at(a_matrix.len() - 1);
    same_size(&depth[0], &b_matrix[0], "the inner sizes")?;
    Ok([&broadcast_pair(a_batch, b_batch)?, rows, &b_matrix[1..]].concat())
}

/// The attributes of Det, the determinant of each matrix. It has none yet.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Det {}

impl Det {
    pub(super) fn shape(inputs: &Operands) -> Inferred<Vec<Dim>> {
        let shape = inputs.image(0, 0)?;
        let (batch, matrix) = shape.split_at(shape.len() - 2);
        same_size(&matrix[0], &matrix[1], "the rows and the columns")?;
        Ok(batch.to_vec())
    }
}
