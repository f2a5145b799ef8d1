//! Features as unsigned keys, so that every kind of split is a few questions of the form `key > cut`.

use std::collections::HashMap;

use crate::ops::ensemble::{Comparison, Forest, Split, Test};

/// How a number becomes a key. Keys have the order of their numbers, and are neither 0 nor near `u32::MAX`.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Scale {
    /// From the bits of a float32.
    Bits,
    /// From the place of a float64 among these thresholds.
    Ranks(Vec<f64>),
}

/// One key of a row: that of a feature, with NaN at one end of the scale.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Slot {
    pub feature: usize,
    pub missing_is_high: bool,
}

/// Where the keys of one slot lead: those above `cuts[k - 1]` and up to `cuts[k]` to node `outcomes[k]`.
#[derive(Debug, PartialEq)]
pub(super) struct Decision {
    pub slot: Slot,
    pub cuts: Vec<u32>,
    pub outcomes: Vec<usize>,
}

/// Only the key of NaN is above it.
const HIGHEST_CUT: u32 = u32::MAX - 1;

impl Scale {
    /// `None` if float32 features would meet thresholds that are no float32.
    pub(super) fn new(forest: &Forest, is_double: bool) -> Option<Self> {
        let mut thresholds =
            forest.splits().flat_map(|split| split.test.thresholds()).filter(|t| !t.is_nan());
        if !is_double {
            return thresholds
                .all(|&threshold| f64::from(threshold as f32) == threshold)
                .then_some(Self::Bits);
        }
        let mut thresholds: Vec<_> = thresholds.copied().collect();
        thresholds.sort_by(f64::total_cmp);
        thresholds.dedup();
        Some(Self::Ranks(thresholds))
    }

    /// `None` for NaN.
    #[inline]
    pub fn key(&self, value: f64) -> Option<u32> {
        const ZERO: u32 = 1 << 31;
        (!value.is_nan()).then(|| match self {
            Self::Bits if value < 0.0 => ZERO - (-value as f32).to_bits(),
            Self::Bits => ZERO + (value as f32).abs().to_bits(),
            Self::Ranks(thresholds) => {
                let below = thresholds.partition_point(|&threshold| threshold < value);
                (2 * below + 1) as u32 + u32::from(thresholds.get(below) == Some(&value))
            }
        })
    }

    /// The decision of a `chain` of splits on one feature, each of which gets the rows that the one before fails.
    /// All but a lone one must test for equality.
    pub(super) fn decision(&self, chain: &[&Split]) -> Decision {
        use Comparison::*;
        let (first, [passed, _]) = (chain[0], chain[0].children);
        let failed = chain[chain.len() - 1].children[1];
        let (mut cuts, mut outcomes) = match first.test {
            Test::Compare(comparison @ (LessOrEqual | Less | GreaterOrEqual | Greater), threshold) => {
                let outcomes = if matches!(comparison, LessOrEqual | Less) {
                    [passed, failed]
                } else {
                    [failed, passed]
                };
                match self.key(threshold) {
                    Some(key) => {
                        (vec![key - u32::from(matches!(comparison, Less | GreaterOrEqual))], outcomes.into())
                    }
                    None => (Vec::new(), vec![failed]),
                }
            }
            Test::Compare(NotEqual, threshold) => self.points([(threshold, failed)].into_iter(), passed),
            Test::Compare(Equal, _) | Test::Member(_) => {
                let points = chain
                    .iter()
                    .flat_map(|split| split.test.thresholds().iter().map(|&t| (t, split.children[0])));
                self.points(points, failed)
            }
        };
        let missing =
            chain.iter().find(|split| split.passes(f64::NAN)).map_or(failed, |split| split.children[0]);
        let missing_is_high = outcomes[0] != missing;
        if missing_is_high && outcomes.last() != Some(&missing) || cuts.is_empty() {
            cuts.push(HIGHEST_CUT);
            outcomes.push(missing);
        }
        Decision { slot: Slot { feature: first.feature, missing_is_high }, cuts, outcomes }
    }

    /// The cuts and outcomes that send each of some values to its node, the first if it is listed twice.
    fn points(&self, points: impl Iterator<Item = (f64, usize)>, otherwise: usize) -> (Vec<u32>, Vec<usize>) {
        let mut points: Vec<_> = points.filter_map(|(value, node)| Some((self.key(value)?, node))).collect();
        points.sort_by_key(|point| point.0);
        points.dedup_by_key(|point| point.0);
        let cuts = points.iter().flat_map(|&(key, _)| [key - 1, key]).collect();
        (cuts, points.iter().flat_map(|&(_, node)| [otherwise, node]).chain([otherwise]).collect())
    }

    /// The decision at each split of `forest`. LightGBM's converter spells a set of categories as a chain of
    /// equality tests: that becomes one decision, and the rest of the chain has none.
    pub(super) fn decisions(&self, forest: &Forest) -> HashMap<usize, Decision> {
        let nodes = forest.nodes();
        let mut parents = vec![0usize; nodes.len()];
        nodes
            .iter()
            .flat_map(|node| node.children())
            .chain(forest.roots())
            .for_each(|&child| parents[child] += 1);
        let is_equality = |split: &Split| matches!(split.test, Test::Compare(Comparison::Equal, _));
        let (mut decisions, mut is_absorbed) = (HashMap::new(), vec![false; nodes.len()]);
        for (place, node) in nodes.iter().enumerate() {
            let first = node.split().filter(|_| !is_absorbed[place]);
            let chain = std::iter::successors(first, |split| {
                let failed = split.children[1];
                let continues =
                    |next: &&Split| is_equality(split) && is_equality(next) && next.feature == split.feature;
                nodes[failed]
                    .split()
                    .filter(|_| parents[failed] == 1)
                    .filter(continues)
                    .inspect(|_| is_absorbed[failed] = true)
            });
            let chain: Vec<_> = chain.collect();
            decisions.extend(first.map(|_| (place, self.decision(&chain))));
        }
        decisions
    }
}

impl Decision {
    /// The most questions that a search among its cuts asks.
    pub fn questions(&self) -> usize {
        self.outcomes.len().next_power_of_two().ilog2() as usize
    }
}
