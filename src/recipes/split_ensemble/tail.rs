//! The rules of [`Scoring`] in standard operators, for rows that all get votes for the same targets.

use crate::graph::{Build, PatchBuilder, ValueId};
use crate::ops::Binary::{Add, Div, Greater, Mul, Sub};
use crate::ops::ensemble::{Scoring, Transform, Turnout};
use crate::ops::{ArgReduce, Binary, Ensemble, Op, Reduce, Reduction, Unary};
use crate::rewrite::Skip;
use crate::tensor::{DType, Tensor};

type Built<T = ValueId> = Result<T, Skip>;

/// Adds arithmetic on rows of scores to a patch.
pub(super) struct Tail<'a, 'g> {
    patch: &'a mut PatchBuilder<'g>,
    dtype: DType,
}

impl<'a, 'g> Tail<'a, 'g> {
    /// For scores of the same type as `like`.
    pub fn new(patch: &'a mut PatchBuilder<'g>, like: ValueId) -> Self {
        Self { dtype: patch.fact(like).dtype, patch }
    }

    /// A classifier's labels, and the scores.
    pub fn results(
        mut self,
        ensemble: &Ensemble,
        turnouts: &[Turnout],
        tallies: ValueId,
    ) -> Built<Vec<ValueId>> {
        let scoring = &ensemble.scoring;
        let has_votes = |target: usize| turnouts[target] != Turnout::Never;
        let has_margin = |target| has_votes(target) || scoring.has_base_without_votes();
        let is_lone = scoring.has_lone_margin() && !has_votes(1);
        let margins = match scoring.base[..] {
            [_, base] if scoring.is_classifier && has_votes(1) => {
                let first = self.column(tallies, 0)?;
                let second = self.shifted(first, vec![base])?;
                self.with(Mul, second, vec![if has_votes(0) { -1.0 } else { 0.0 }, 1.0])?
            }
            _ => self.with_base(scoring, tallies, has_margin)?,
        };
        let labels =
            ensemble.labels().map(|labels| self.labels(scoring, margins, has_margin, labels)).transpose()?;
        let mut scores = margins;
        if is_lone {
            let margin = self.column(margins, 0)?;
            scores = self.with(Mul, margin, vec![-1.0, 1.0])?;
            scores = self.shifted(scores, vec![f64::from(scoring.complements()), 0.0])?;
        }
        let scores = self.transformed(scores, scoring.transform_for(is_lone))?;
        Ok(labels.into_iter().chain([scores]).collect())
    }

    /// `value` plus one number for each column.
    pub fn shifted(&mut self, value: ValueId, offsets: Vec<f64>) -> Built {
        if offsets.iter().all(|&offset| offset == 0.0) { Ok(value) } else { self.with(Add, value, offsets) }
    }

    fn with_base(
        &mut self,
        scoring: &Scoring,
        mut tallies: ValueId,
        counts: impl Fn(usize) -> bool,
    ) -> Built {
        if scoring.divisor() > 1 {
            tallies = self.with(Div, tallies, vec![scoring.divisor() as f64])?;
        }
        let base = |target| match scoring.base.get(target) {
            Some(&base) if counts(target) => base,
            _ => 0.0,
        };
        self.shifted(tallies, (0..scoring.targets).map(base).collect())
    }

    fn labels(
        &mut self,
        scoring: &Scoring,
        margins: ValueId,
        counts: impl Fn(usize) -> bool,
        labels: &Tensor,
    ) -> Built {
        let classes = if scoring.targets <= 2 {
            let deciding =
                self.column(margins, (0..scoring.targets).rfind(|&class| counts(class)).unwrap_or(0))?;
            let is_second = self.with(Greater, deciding, vec![scoring.threshold()])?;
            let classes = self.patch.add(Op::Cast { to: DType::I64 }, &[is_second])?;
            self.patch.reshape(classes, &[-1])?
        } else {
            let handicap = |class| if counts(class) { 0.0 } else { f64::NEG_INFINITY };
            let eligible = self.shifted(margins, (0..scoring.targets).map(handicap).collect())?;
            self.patch
                .add(Op::ArgMax(ArgReduce { axis: 1, keep_dims: false, select_last: false }), &[eligible])?
        };
        let labels = self.patch.constant(labels.clone());
        Ok(self.patch.add(Op::Gather { axis: 0 }, &[labels, classes])?)
    }

    fn transformed(&mut self, margins: ValueId, transform: Transform) -> Built {
        let softmax = Op::Softmax { axis: 1, flatten: self.patch.graph().opset() < 13 };
        match transform {
            Transform::None => Ok(margins),
            Transform::Logistic => self.unary(Unary::Sigmoid, margins),
            Transform::Softmax => Ok(self.patch.add(softmax, &[margins])?),
            Transform::Probit => self.probit(margins),
            Transform::SoftmaxZero => {
                let sizes = self.unary(Unary::Abs, margins)?;
                let counts = self.is_above(sizes, Transform::NEGLIGIBLE.into())?;
                let shares = self.patch.add(softmax, &[margins])?;
                let shares = self.patch.add(Mul, &[shares, counts])?;
                let axes = self.patch.ints(&[1]);
                let total = self.patch.add(Reduce::new(Reduction::Sum), &[shares, axes])?;
                Ok(self.patch.add(Div, &[shares, total])?)
            }
        }
    }

    fn probit(&mut self, probabilities: ValueId) -> Built {
        let centred = self.scaled(probabilities, 2.0, -1.0)?;
        let sides = [self.scaled(centred, -1.0, 1.0)?, self.shifted(centred, vec![1.0])?];
        let product = self.patch.add(Mul, &sides)?;
        let log = self.unary(Unary::Log, product)?;
        let shifted = self.scaled(log, 0.5, Transform::WINITZKI_OFFSET)?;
        let terms =
            [self.patch.add(Mul, &[shifted, shifted])?, self.scaled(log, 1.0 / Transform::WINITZKI, 0.0)?];
        let radicand = self.patch.add(Sub, &terms)?;
        let root = self.unary(Unary::Sqrt, radicand)?;
        let square = self.patch.add(Sub, &[root, shifted])?;
        let is_positive = self.is_above(centred, 0.0)?;
        let sqrt_2 = std::f32::consts::SQRT_2;
        let factors = [self.scaled(is_positive, 2.0 * sqrt_2, -sqrt_2)?, self.unary(Unary::Sqrt, square)?];
        Ok(self.patch.add(Mul, &factors)?)
    }

    /// One where `value` is above `threshold`, and else zero.
    fn is_above(&mut self, value: ValueId, threshold: f64) -> Built {
        let is_above = self.with(Greater, value, vec![threshold])?;
        Ok(self.patch.add(Op::Cast { to: self.dtype }, &[is_above])?)
    }

    fn scaled(&mut self, value: ValueId, factor: f32, offset: f32) -> Built {
        let product = self.with(Mul, value, vec![factor.into()])?;
        self.shifted(product, vec![offset.into()])
    }

    fn column(&mut self, value: ValueId, column: usize) -> Built {
        Ok(self.patch.slice(value, 1, column..column + 1)?)
    }

    fn unary(&mut self, op: Unary, value: ValueId) -> Built {
        Ok(self.patch.add(op, &[value])?)
    }

    fn with(&mut self, op: Binary, value: ValueId, row: Vec<f64>) -> Built {
        let row = self.patch.constant(Tensor::from_f64s(self.dtype, vec![row.len()], row)?);
        Ok(self.patch.add(op, &[value, row])?)
    }
}
