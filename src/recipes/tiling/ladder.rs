//! The numbers of bands that `fit` chooses among.

use super::outline::Outline;
use super::search::Choices;
use crate::bands::{Banding, Halo};

/// Thinner or more bands than these save next to nothing, and each costs nodes.
pub(super) const MOST_BANDS: usize = 1024;
const FEWEST_BAND_BYTES: usize = 256;

/// With carried halos, a runtime that keeps its own order holds about two bands of every layer, so taller
/// ones than this cost it memory whatever the budget allows. They are not cut below a few rows for that.
const MOST_BAND_BYTES: usize = 4 << 20;
const FEWEST_ROWS_UNFORCED: usize = 16;

/// Any group may stay whole, and a region may have any of four band counts to each doubling, from `fewest` on.
pub(super) struct Ladder {
    pub fewest: usize,
    pub halo: Halo,
}

impl Choices for Ladder {
    fn keeps(&self, _: usize) -> bool {
        true
    }

    fn bandings(&self, region: &Outline) -> Vec<Banding> {
        let most = region.rows.min(MOST_BANDS).min((region.largest / FEWEST_BAND_BYTES).max(8));
        let fewest = match self.halo {
            Halo::Carry => {
                region.largest.div_ceil(MOST_BAND_BYTES).min(region.first_rows / FEWEST_ROWS_UNFORCED)
            }
            Halo::Recompute => 0,
        };
        let fewest = fewest.max(self.fewest);
        let rungs =
            std::iter::successors(Some(fewest), |bands| Some(bands + (1usize << bands.ilog2()).div_ceil(4)));
        rungs
            .take_while(|&bands| bands < most)
            .chain([most])
            .map(|bands| Banding { bands, slack: 1, is_even: true, joins: false })
            .collect()
    }
}
