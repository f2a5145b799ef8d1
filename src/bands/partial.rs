//! Reductions that see their input a band at a time.
//!
//! Each band gives a few accumulators, and two sets of accumulators merge into one:
//!
//! | Statistic | Accumulators | Merge, where the new band is `share` of all that has been seen |
//! |---|---|---|
//! | Sums, products and extremes | The result so far | The operator itself |
//! | Mean | `m` | `(1 - share) m + share m'`, which keeps an infinite mean infinite |
//! | Moments | Mean `m`, variance `v` | With `d = m' - m`: `m + share d`, and `v + share (v' - v + (1 - share) d²)` |
//! | Softmax | Maximum `t`, and `s = Σ exp(x - t)` | With `T = max(t, t')`: `T`, and `s exp(t - T) + s' exp(t' - T)` |
//!
//! The merge of moments is Chan's. It never forms the mean of squares, in which a mean of 1,000 would drown a
//! deviation of 1.

use crate::graph::{Build, GraphError, ValueId};
use crate::ops::{Binary, Op, Reduce, Reduction, Unary, Variadic};
use crate::tensor::{DType, Tensor};

/// What a [`Reducer`] computes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Statistic {
    Sum,
    SumOfMagnitudes,
    SumOfSquares,
    Product,
    Max,
    Min,
    Mean,
    /// The mean, then the variance.
    Moments,
    /// The maximum, then the sum of the exponentials below it. Further accumulators are sums that are weighted
    /// by those exponentials, as in attention.
    Softmax,
}

/// A statistic over some axes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Reducer {
    pub statistic: Statistic,
    pub axes: Vec<usize>,
    /// Always true for statistics with several accumulators.
    pub keep_dims: bool,
}

type Built<T = ValueId> = Result<T, GraphError>;

impl Statistic {
    pub fn accumulators(self) -> usize {
        if self.copies_its_band() { 2 } else { 1 }
    }

    /// Whether it needs room for a shifted copy of the band.
    pub fn copies_its_band(self) -> bool {
        matches!(self, Self::Moments | Self::Softmax)
    }
}

/// The type that elements of `dtype` are accumulated in. Narrow floats would stall or overflow, and 8-bit
/// integers sum exactly.
pub(crate) fn accumulator_type(dtype: DType) -> DType {
    match dtype {
        DType::F64 => DType::F64,
        _ if dtype.is_float() => DType::F32,
        _ => DType::I32,
    }
}

impl Reducer {
    /// The accumulators of one band.
    pub fn of_band(&self, build: &mut impl Build, band: ValueId) -> Built<Vec<ValueId>> {
        let wide = accumulator_type(build.fact(band).dtype());
        let band = cast(build, band, wide)?;
        let kind = match self.statistic {
            Statistic::Sum => Reduction::Sum,
            Statistic::SumOfMagnitudes => Reduction::L1,
            Statistic::SumOfSquares => Reduction::SumSquare,
            Statistic::Product => Reduction::Prod,
            Statistic::Max => Reduction::Max,
            Statistic::Min => Reduction::Min,
            Statistic::Mean => Reduction::Mean,
            Statistic::Moments => {
                let mean = self.reduce(build, Reduction::Mean, band)?;
                let centred = build.add(Binary::Sub, &[band, mean])?;
                let squares = build.add(Binary::Mul, &[centred, centred])?;
                return Ok(vec![mean, self.reduce(build, Reduction::Mean, squares)?]);
            }
            Statistic::Softmax => {
                let [top, weights] = self.exponentials(build, band)?;
                return Ok(vec![top, self.reduce(build, Reduction::Sum, weights)?]);
            }
        };
        Ok(vec![self.reduce(build, kind, band)?])
    }

    /// The maximum of `band`, and `exp(band - maximum)`.
    pub fn exponentials(&self, build: &mut impl Build, band: ValueId) -> Built<[ValueId; 2]> {
        let top = self.reduce(build, Reduction::Max, band)?;
        // A band that a mask has set to minus infinity throughout would otherwise give NaN.
        let lowest = if build.fact(band).dtype() == DType::F64 { f64::MIN } else { f32::MIN.into() };
        let lowest = scalar_like(build, band, lowest);
        let top = build.add(Variadic::Max, &[top, lowest])?;
        let shifted = build.add(Binary::Sub, &[band, top])?;
        Ok([top, build.add(Unary::Exp, &[shifted])?])
    }

    /// The accumulators of all bands up to the new `band`. Means call `share` for the band's share of them.
    pub fn merge<B: Build>(
        &self,
        build: &mut B,
        so_far: &[ValueId],
        band: &[ValueId],
        share: impl FnOnce(&mut B) -> ValueId,
    ) -> Built<Vec<ValueId>> {
        let op: Op = match self.statistic {
            Statistic::Sum | Statistic::SumOfMagnitudes | Statistic::SumOfSquares => Binary::Add.into(),
            Statistic::Product => Binary::Mul.into(),
            Statistic::Max => Variadic::Max.into(),
            Statistic::Min => Variadic::Min.into(),
            Statistic::Mean => {
                let share = share(build);
                let one = scalar_like(build, share, 1.0);
                let rest = build.add(Binary::Sub, &[one, share])?;
                let old = build.add(Binary::Mul, &[so_far[0], rest])?;
                let new = build.add(Binary::Mul, &[band[0], share])?;
                return Ok(vec![build.add(Binary::Add, &[old, new])?]);
            }
            Statistic::Moments => {
                let share = share(build);
                return merge_moments(build, so_far, band, share);
            }
            Statistic::Softmax => return merge_softmax(build, so_far, band),
        };
        Ok(vec![build.add(op, &[so_far[0], band[0]])?])
    }

    pub fn reduce(&self, build: &mut impl Build, kind: Reduction, value: ValueId) -> Built {
        let axes: Vec<_> = self.axes.iter().map(|&axis| axis as i64).collect();
        let axes = build.ints(&axes);
        build.add(Reduce { keep_dims: self.keep_dims, ..Reduce::new(kind) }, &[value, axes])
    }
}

fn merge_moments(
    build: &mut impl Build,
    so_far: &[ValueId],
    band: &[ValueId],
    share: ValueId,
) -> Built<Vec<ValueId>> {
    let distance = build.add(Binary::Sub, &[band[0], so_far[0]])?;
    let step = build.add(Binary::Mul, &[distance, share])?;
    let mean = build.add(Binary::Add, &[so_far[0], step])?;

    // (1 - share) d² is d times what is left of d after the step.
    let rest = build.add(Binary::Sub, &[distance, step])?;
    let between = build.add(Binary::Mul, &[distance, rest])?;
    let within = build.add(Binary::Sub, &[band[1], so_far[1]])?;
    let change = build.add(Binary::Add, &[within, between])?;
    let change = build.add(Binary::Mul, &[change, share])?;
    Ok(vec![mean, build.add(Binary::Add, &[so_far[1], change])?])
}

fn merge_softmax(build: &mut impl Build, so_far: &[ValueId], band: &[ValueId]) -> Built<Vec<ValueId>> {
    let top = build.add(Variadic::Max, &[so_far[0], band[0]])?;
    let mut factors = Vec::new();
    for own_top in [so_far[0], band[0]] {
        let gap = build.add(Binary::Sub, &[own_top, top])?;
        factors.push(build.add(Unary::Exp, &[gap])?);
    }
    let mut merged = vec![top];
    for (&old, &new) in so_far.iter().zip(band).skip(1) {
        let old = build.add(Binary::Mul, &[old, factors[0]])?;
        let new = build.add(Binary::Mul, &[new, factors[1]])?;
        merged.push(build.add(Binary::Add, &[old, new])?);
    }
    Ok(merged)
}

/// A Cast, unless `value` has that type.
pub(crate) fn cast(build: &mut impl Build, value: ValueId, to: DType) -> Built {
    if build.fact(value).dtype() == to { Ok(value) } else { build.add(Op::Cast { to }, &[value]) }
}

/// A constant for arithmetic with the accumulator `like`, which is float32 or float64.
pub(crate) fn scalar_like(build: &mut impl Build, like: ValueId, number: f64) -> ValueId {
    match build.fact(like).dtype() {
        DType::F64 => build.constant(Tensor::scalar(number)),
        _ => build.constant(Tensor::scalar(number as f32)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::graph::Graph;
    use crate::tensor::Fact;

    #[test]
    fn a_band_that_is_masked_with_the_lowest_float64_keeps_its_weights() {
        let mut graph = Graph::new(18);
        let band = graph.add_input("band", Fact::new(DType::F64, [2])).unwrap();
        let reducer = Reducer { statistic: Statistic::Softmax, axes: vec![0], keep_dims: true };
        let [_, weights] = reducer.exponentials(&mut graph, band).unwrap();
        graph.add_output("weights", weights).unwrap();
        let outputs = graph.run(&[("band", Tensor::vector([f64::MIN; 2]))]).unwrap();
        assert_eq!(outputs[0].1, Tensor::vector([1f64; 2]));
    }
}
