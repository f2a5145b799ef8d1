//! Features as unsigned keys, so that every question that a tree asks is a comparison of two integers.

use std::sync::Arc;

use crate::ops::ensemble::Forest;

/// How a number becomes a key. Keys have the order of their numbers, and are neither 0 nor near `u32::MAX`.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Scale {
    /// From the bits of a float32.
    Bits,
    /// From the place of a float64 among these thresholds, the last of which is infinity.
    Ranks(Vec<f64>),
}

/// What nodes read of one feature: a key and a mask. A row takes the second child if `key > cut & mask`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Slot {
    pub feature: usize,
    /// The key of NaN: one end of the scale.
    pub missing: u32,
    /// Up to 32 keys. With them, a cut is a set of these categories, and its members take the first child.
    pub categories: Option<Arc<[u32]>>,
}

impl Scale {
    /// `None` if float32 features would meet thresholds that are no float32.
    pub(super) fn new(forest: &Forest, is_double: bool) -> Option<Self> {
        let thresholds = forest.splits().flat_map(|split| split.test.thresholds());
        let mut thresholds = thresholds.copied().filter(|threshold| !threshold.is_nan());
        if !is_double {
            return thresholds.all(|wide| f64::from(wide as f32) == wide).then_some(Self::Bits);
        }
        let mut thresholds: Vec<_> = thresholds.chain([f64::INFINITY]).collect();
        thresholds.sort_by(f64::total_cmp);
        thresholds.dedup();
        Some(Self::Ranks(thresholds))
    }

    /// `None` for NaN.
    #[inline]
    pub(super) fn key(&self, value: f64) -> Option<u32> {
        const ZERO: u32 = 1 << 31;
        if value.is_nan() {
            return None;
        }
        Some(match self {
            Self::Bits if value < 0.0 => ZERO - (-value as f32).to_bits(),
            Self::Bits => ZERO + (value as f32).abs().to_bits(),
            Self::Ranks(thresholds) => {
                let below = thresholds.partition_point(|&threshold| threshold < value);
                (2 * below + 1) as u32 + u32::from(thresholds[below] == value)
            }
        })
    }
}

impl Slot {
    /// The key and the mask for a feature of this value.
    #[inline]
    pub fn read(&self, scale: &Scale, value: f64) -> [u32; 2] {
        let key = scale.key(value).unwrap_or(self.missing);
        match &self.categories {
            Some(categories) => [1, categories.binary_search(&key).map_or(0, |bit| 1 << bit)],
            None => [key, u32::MAX],
        }
    }
}
