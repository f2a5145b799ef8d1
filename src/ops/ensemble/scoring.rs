//! From the votes of a row's leaves to its margins, scores and class.
//!
//! ONNX leaves much of this open, above all for two classes. These are onnxruntime's rules.

use super::Forest;

/// How the votes for one target combine. In the order of ONNX's codes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Aggregate {
    Average,
    Sum,
    Min,
    Max,
}

/// What turns margins into scores. In the order of onnxruntime's codes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Transform {
    None,
    Logistic,
    Softmax,
    /// A softmax over the margins that are not zero.
    SoftmaxZero,
    Probit,
}

/// The combined votes for one target; `None` if there were none.
pub(crate) type Tally = Option<f64>;

/// Everything about an ensemble but its trees and labels.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Scoring {
    pub targets: usize,
    pub trees: usize,
    pub aggregate: Aggregate,
    /// None, one for each target, or one for two classes.
    pub base: Vec<f64>,
    pub transform: Transform,
    pub is_classifier: bool,
    /// Whether only one of two classes gets votes, and none is negative, so that they count as a probability.
    pub is_probability: bool,
}

impl Aggregate {
    /// `round` gives a sum the precision that the ensemble computes in.
    pub fn add(self, tally: Tally, weight: f64, round: fn(f64) -> f64) -> Tally {
        Some(tally.map_or(weight, |tally| match self {
            Self::Average | Self::Sum => round(tally + weight),
            Self::Min => tally.min(weight),
            Self::Max => tally.max(weight),
        }))
    }
}

impl Scoring {
    /// The votes of `forest` combined, and no more.
    pub fn plain(forest: &Forest, targets: usize, aggregate: Aggregate) -> Self {
        let trees = forest.roots().len();
        let base = Vec::new();
        let transform = Transform::None;
        Self { targets, trees, aggregate, base, transform, is_classifier: false, is_probability: false }
    }

    pub fn has_two_classes(&self) -> bool {
        self.is_classifier && self.targets == 2
    }

    /// What each tally is divided by.
    pub fn divisor(&self) -> usize {
        if self.aggregate == Aggregate::Average { self.trees } else { 1 }
    }

    /// Above this margin, the second of two classes wins.
    pub fn threshold(&self) -> f64 {
        if self.is_probability { 0.5 } else { 0.0 }
    }

    /// Whether a target without votes still gets its base value, rather than zero.
    pub fn has_base_without_votes(&self) -> bool {
        !self.base.is_empty() && (self.targets == 1 || self.is_classifier && self.targets > 2)
    }

    /// Whether one margin stands for two classes, given that the second has no votes.
    pub fn has_lone_margin(&self) -> bool {
        self.has_two_classes() && self.base.len() < 2
    }

    /// Whether the first of two classes has one minus a lone margin, rather than its negative.
    pub fn complements(&self) -> bool {
        self.is_probability && self.transform != Transform::Logistic
    }

    /// The transform that takes effect: softmax does not on a lone margin, nor logistic on a single target.
    pub fn transform_for(&self, is_lone: bool) -> Transform {
        match self.transform {
            Transform::Logistic if self.targets == 1 => Transform::None,
            Transform::Softmax | Transform::SoftmaxZero if self.targets == 1 || is_lone => Transform::None,
            transform => transform,
        }
    }

    /// Writes the scores of one row.
    pub fn scores(&self, margins: &[Tally], scores: &mut [f64]) {
        let is_lone = self.has_lone_margin() && margins[1].is_none();
        for (score, margin) in scores.iter_mut().zip(margins) {
            *score = margin.unwrap_or(0.0);
        }
        if is_lone {
            scores[1] = scores[0];
            scores[0] = if self.complements() { 1.0 - scores[1] } else { -scores[1] };
        }
        self.transform_for(is_lone).apply(scores);
    }

    /// Turns the tallies of one row into margins.
    pub fn add_base(&self, tallies: &mut [Tally], round: fn(f64) -> f64) {
        if let ([first, Some(second)], &[_, base], true) = (&mut *tallies, &self.base[..], self.is_classifier)
        {
            // The votes for the second class are dropped.
            *second = round(first.unwrap_or(0.0) + base);
            *first = first.map(|_| -*second);
            return;
        }
        let divisor = self.divisor() as f64;
        for (target, tally) in tallies.iter_mut().enumerate() {
            let votes = tally.or(self.has_base_without_votes().then_some(0.0));
            *tally = votes.map(|votes| round(round(votes / divisor) + self.base.get(target).unwrap_or(&0.0)));
        }
    }

    /// The place of one row's label.
    pub fn class(&self, margins: &[Tally]) -> usize {
        if self.targets <= 2 {
            let deciding = margins.iter().flatten().last().unwrap_or(&0.0);
            return usize::from(*deciding > self.threshold());
        }
        let voted = margins.iter().enumerate().filter_map(|(class, margin)| Some((class, (*margin)?)));
        voted.reduce(|best, next| if next.1 > best.1 { next } else { best }).map_or(0, |best| best.0)
    }
}

impl Transform {
    /// Margins this close to zero are left out of [`Transform::SoftmaxZero`].
    pub const NEGLIGIBLE: f32 = 1e-7;
    /// The parameter of Winitzki's approximation to the inverse error function, on which probit rests.
    pub const WINITZKI: f32 = 0.147;
    pub const WINITZKI_OFFSET: f32 = 2.0 / (std::f32::consts::PI * Self::WINITZKI);

    fn apply(self, scores: &mut [f64]) {
        match self {
            Self::None => {}
            Self::Logistic => {
                for score in scores.iter_mut() {
                    *score = 1.0 / (1.0 + (-*score).exp());
                }
            }
            Self::Probit => {
                for score in scores.iter_mut() {
                    *score = probit(*score as f32).into();
                }
            }
            Self::Softmax | Self::SoftmaxZero => {
                let largest = scores.iter().copied().fold(f64::MIN, f64::max);
                for score in &mut *scores {
                    let is_left_out = self == Self::SoftmaxZero && score.abs() <= Self::NEGLIGIBLE.into();
                    *score = if is_left_out { 0.0 } else { (*score - largest).exp() };
                }
                let total: f64 = scores.iter().sum();
                for score in scores.iter_mut() {
                    *score /= total;
                }
            }
        }
    }
}

/// In single precision, because near one half the rounding of each step shows in the result.
fn probit(probability: f32) -> f32 {
    let centred = 2.0 * probability - 1.0;
    let log = ((1.0 - centred) * (1.0 + centred)).ln();
    let shifted = Transform::WINITZKI_OFFSET + 0.5 * log;
    let square = (shifted * shifted - 1.0 / Transform::WINITZKI * log).sqrt() - shifted;
    std::f32::consts::SQRT_2 * square.sqrt().copysign(centred)
}
