//! The choices that a plan makes for some consecutive turns.

use std::ops::Range;

use crate::bands::plan::Halo;

/// Consecutive turns: one group that stays as it is, or a region that is computed in bands.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Stage {
    pub turns: Range<usize>,
    /// `None` for a group that stays.
    pub cut: Option<Cut>,
}

/// How a region is cut. From the outside in: into strips, each strip into bands, and each band into parts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Cut {
    /// The direction of the bands, as an index into [`Layers::directions`](super::Layers::directions).
    pub direction: usize,
    /// How many bands the region's last layers are cut into, if they have the rows.
    pub bands: usize,
    pub halo: Halo,
    pub pace: Pace,
    /// Along up to two other directions.
    pub strips: [Option<StripCut>; 2],
    /// How many parts the channels or heads inside an [expansion](super::parts) are computed in.
    pub parts: usize,
    /// Whether the region's results are joined at once, rather than when a later node needs them whole.
    pub joins_results: bool,
}

/// Strips run one after the other, and each computes all that it needs. So the columns that they share are
/// computed twice.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct StripCut {
    pub direction: usize,
    pub count: usize,
}

/// How to cut when the rows do not divide evenly into bands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Pace {
    /// All rounds but the first and the last are alike, and there may be fewer of them. Runtimes reuse buffers
    /// of one shape, and the C loops over equal rounds.
    Even,
    /// The number of bands is exact. A band may be twice as tall as usual, to take in the halos of later layers.
    Exact,
}

impl Cut {
    /// Even bands with carried halos, in one strip and one part.
    pub fn new(direction: usize, bands: usize) -> Self {
        Self {
            direction,
            bands,
            halo: Halo::Carry,
            pace: Pace::Even,
            strips: [None; 2],
            parts: 1,
            joins_results: false,
        }
    }

    pub fn strips(&self) -> impl Iterator<Item = StripCut> + use<> {
        self.strips.into_iter().flatten()
    }

    pub fn strip_count(&self) -> usize {
        self.strips().map(|strips| strips.count).product()
    }
}
