//! The operators around tree ensembles, as steps of the kernels that exist.

use super::call::Call;
use super::lowering::Lowering;
use super::step::{Arithmetic, Kind, Lanes};
use super::view::{View, row_major};
use crate::ops::Tabular;
use crate::tensor::{DType, Tensor};

impl Lowering<'_> {
    pub fn tabular(&mut self, call: &Call, op: &Tabular) -> Option<()> {
        let result = match op {
            Tabular::Scaler { offset, scale } => {
                let [rows, offset] = self.rows_and_list(call, offset)?;
                let centred = self.combine(Arithmetic::Sub, [rows, offset], call.result, None)?;
                let [_, scale] = self.rows_and_list(call, scale)?;
                self.combine(Arithmetic::Mul, [centred, scale], call.result, None)?
            }
            Tabular::Imputer { fill, missing } => {
                let [rows, fill] = self.rows_and_list(call, fill)?;
                // Only NaN differs from itself.
                let (other, [same, different]) = match missing.is_nan() {
                    true => (rows.clone(), [rows.clone(), fill]),
                    false => (self.emitter.constant(&Tensor::scalar(*missing)), [fill, rows.clone()]),
                };
                let is_same = self.combine(Arithmetic::Equal, [rows, other], call.result, None)?;
                self.chosen(call, [is_same, same, different])?
            }
            Tabular::ArrayFeatureExtractor => {
                let indices = self.input(call, 1).filter(|indices| indices.dtype == DType::I64)?;
                let [rows, indices] = [self.input(call, 0)?, indices].map(|view| self.emitter.plain(&view));
                let len = *rows.shape.last()?;
                let kind = Kind::Gather(Lanes { outer: rows.count() / len, len, inner: 1 });
                let result = self.emitter.allocate(rows.dtype, &call.shape, &row_major(call.rank()));
                self.emitter.compute(kind, &[&rows, &indices], result)
            }
            Tabular::LabelEncoder { .. } => return None,
        };
        self.finish(call, result)
    }

    fn rows_and_list(&mut self, call: &Call, list: &[f32]) -> Option<[View; 2]> {
        let rows = self.real_input(call, 0).filter(|rows| matches!(rows.rank(), 1 | 2))?;
        Some([rows, self.emitter.constant(&Tensor::vector(list))])
    }
}
