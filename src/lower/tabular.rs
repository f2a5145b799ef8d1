//! The operators around tree ensembles, as steps of the kernels that exist.

use super::call::Call;
use super::error::{Declined, Lowered, OrDecline, require};
use super::lowering::Lowering;
use super::step::{Arithmetic, Kind, Lanes};
use super::view::{View, row_major};
use crate::ops::{Binary, Tabular};
use crate::tensor::{DType, Tensor};

impl Lowering<'_> {
    pub fn tabular(&mut self, call: &Call, op: &Tabular) -> Lowered {
        let result = match op {
            Tabular::Scaler { offset, scale } => {
                let rows = self.feature_rows(call)?;
                let [offset, scale] =
                    [offset, scale].map(|list| self.emitter.constant(&Tensor::vector(&list[..])));
                let centered = self.combine(Arithmetic::Sub, [rows, offset], call.result, None)?;
                self.combine(Arithmetic::Mul, [centered, scale], call.result, None)?
            }
            Tabular::Imputer { fill, missing } => {
                let rows = self.feature_rows(call)?;
                let fill = self.emitter.constant(&Tensor::vector(&fill[..]));
                if missing.is_nan() {
                    // Comparing a value with itself finds NaN, the only value that differs from itself.
                    let is_given =
                        self.combine(Arithmetic::Equal, [rows.clone(), rows.clone()], call.result, None)?;
                    self.chosen(call, [is_given, rows, fill])
                } else {
                    let missing = self.emitter.constant(&Tensor::scalar(*missing));
                    let is_missing =
                        self.combine(Arithmetic::Equal, [rows.clone(), missing], call.result, None)?;
                    self.chosen(call, [is_missing, fill, rows])
                }
            }
            Tabular::ArrayFeatureExtractor => {
                let indices = self.input(call, 1)?;
                require(indices.dtype == DType::I64, "its indices are not int64")?;
                let [rows, indices] = [self.input(call, 0)?, indices].map(|view| self.emitter.plain(&view));
                let len = *rows.shape.last().or_decline("its input is a scalar")?;
                let kind = Kind::Gather(Lanes { outer: rows.count() / len, len, inner: 1 });
                let result = self.emitter.allocate(rows.dtype, &call.shape, &row_major(call.rank()));
                self.emitter.compute(kind, &[&rows, &indices], result)
            }
            Tabular::LabelEncoder { .. } => return Err(Declined::new("no kernel takes its kind of keys")),
        };
        self.finish(call, result);
        Ok(())
    }

    /// LightGBM's converter adds the parts of a long ensemble in float64. The C can do that two at a time.
    pub fn sum_of_doubles(&mut self, call: &Call) -> Lowered {
        let terms: Vec<_> =
            (0..call.operands.count()).map(|port| self.input(call, port)).collect::<Lowered<_>>()?;
        require(terms.iter().all(|term| term.shape == call.shape), "it broadcasts float64 tensors")?;
        let mut total = terms[0].clone();
        for term in &terms[1..] {
            let operands = [&total, term].map(|view| self.emitter.plain(view));
            let sum = self.result_view(call.result);
            total = self.on_reference(
                Binary::Add.into(),
                Declined::new("it adds float64"),
                &operands.each_ref(),
                sum,
            );
        }
        self.finish(call, total);
        Ok(())
    }

    fn feature_rows(&mut self, call: &Call) -> Lowered<View> {
        let rows = self.real_input(call, 0)?;
        require(matches!(rows.rank(), 1 | 2), "its input is neither a row nor a matrix of features")?;
        Ok(rows)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::graph::{Build, Graph};
    use crate::ops::{Op, Variadic};
    use crate::tensor::Fact;
    use crate::testing::{assert_c_agrees, assert_runs_as_reference, give};

    #[test]
    fn the_operators_around_trees_run_and_export() {
        let mut graph = Graph::new(18);
        let mut input = |name, dtype| graph.add_input(name, Fact::new(dtype, [200, 2])).unwrap();
        let rows = input("rows", DType::F32);
        let ids = input("ids", DType::I64);
        let doubles = input("doubles", DType::F64);
        let keys = Vec::from_iter((-50..50).rev().step_by(3).chain([1]));
        let values = Tensor::vector(Vec::from_iter((0..=keys.len()).map(|place| place as f32)));
        let nodes = [
            (Op::Tabular(Tabular::Scaler { offset: vec![1.0, 2.0], scale: vec![0.5] }), vec![rows]),
            (Op::Tabular(Tabular::Imputer { fill: vec![1.0, 2.0], missing: f32::NAN }), vec![rows]),
            (Op::Tabular(Tabular::ArrayFeatureExtractor), vec![rows, graph.ints(&[1, 1, 0])]),
            (Op::Tabular(Tabular::LabelEncoder { keys, values }), vec![ids]),
            (Variadic::Sum.into(), vec![doubles; 5]),
        ];
        let results = nodes.map(|(op, inputs)| graph.add(op, &inputs).unwrap());
        give(&mut graph, &results);
        assert_runs_as_reference(&graph);
        assert_c_agrees(graph);
    }
}
