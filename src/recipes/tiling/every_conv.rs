//! The plans of `tile`, in which each convolution has exactly its slices.

use std::ops::Range;
use std::rc::Rc;

use super::candidate::Candidate;
use super::menu::{Menu, estimate};
use super::outline::Outliner;
use super::search::{Limits, Search};
use super::solution::Solution;
use crate::bands::{Cut, Schedule, Stage, Turns};
use crate::progress::{Cancelled, Progress};

/// The work that each of the two searches may take.
const WORK: usize = 40_000_000;

/// No convolution stays whole, and every region has the same cut.
pub(super) struct EveryConv<'a> {
    pub turns: Rc<Turns<'a>>,
    pub cut: Cut,
}

impl<'a> EveryConv<'a> {
    /// The plan with the lowest peak, in as few regions as that allows.
    pub fn for_memory(&self, progress: &Progress) -> Result<Solution<'a>, Cancelled> {
        let mut search = Search::new(self.turns.clone(), self, u64::MAX);
        let limits =
            Limits { accepts: &|schedule| self.gives_each_its_slices(schedule), work: WORK, progress };
        let Some(least) = search.least(usize::MAX, 0, limits)? else { return Ok(self.to_depth(1)) };
        Ok(search.fastest(least.peak, limits)?.unwrap_or(least))
    }

    /// Each region goes on until some path through it would pass more than `depth` windowed layers.
    pub fn to_depth(&self, depth: usize) -> Solution<'a> {
        let turns = &self.turns;
        let mut stages = Vec::new();
        let mut start = turns.first();
        while start < turns.len() {
            let depths = self.depths_from(start, depth);
            let stage = match turns.whole_group(start) {
                // A region without a window would gain nothing.
                Some(group) if depths.iter().all(|&reached| reached == 0) => {
                    Stage { turns: group, cut: None }
                }
                _ => Stage { turns: start..start + depths.len().max(1), cut: Some(self.cut) },
            };
            start = stage.turns.end;
            stages.push(stage);
        }
        Solution::of(turns.clone(), stages)
    }

    /// For each turn of the longest region from `start`, the most windowed layers on a path to it.
    fn depths_from(&self, start: usize, depth: usize) -> Vec<usize> {
        /// A run of layers without windows is not followed further than this, which keeps the work linear.
        const LONGEST_LEAD: usize = 256;
        let turns = &self.turns;
        let mut depths: Vec<usize> = Vec::new();
        for turn in start..turns.len() {
            let inside = || turns.list[turn].sources.iter().filter(|&&source| source >= start);
            let is_windowed = turns.layers.graph()[turns.layer(turn).main()].op.is_windowed();
            let reached =
                inside().map(|source| depths[source - start]).max().unwrap_or(0) + usize::from(is_windowed);
            if !turns.extends_region(start, turn, 0)
                || reached > depth
                || (reached == 0 && depths.len() == LONGEST_LEAD)
            {
                break;
            }
            depths.push(reached);
        }
        depths
    }

    /// The slices that `turn` must have, if it is a convolution that can be cut.
    fn slices(&self, turn: usize) -> Option<usize> {
        let is_convolution = self.turns.layers.graph()[self.turns.layer(turn).main()].op.is_convolution();
        let cuts = self.turns.access(turn, 0)?.cuts;
        (is_convolution && cuts.most_bands() > 1).then(|| self.cut.bands.min(cuts.size))
    }

    fn gives_each_its_slices(&self, schedule: &Schedule) -> bool {
        let turns = schedule.stage.turns.clone();
        let has_its_slices = |(turn, count)| self.slices(turn).is_none_or(|slices| slices == count);
        // A single turn is always accepted, so that halving a refused region ends.
        turns.len() == 1 || turns.zip(schedule.band_counts()).all(has_its_slices)
    }
}

impl Menu for EveryConv<'_> {
    fn keeps(&self, group: &Range<usize>) -> bool {
        self.slices(group.start).is_none()
    }

    fn offer(&self, outliners: &[Outliner], main: Option<usize>, candidates: &mut Vec<Candidate>) {
        let Some(outline) = &outliners[0].outline else { return };
        let cut = Cut { bands: self.cut.bands.min(outline.most_bands), ..self.cut };
        if let Some(candidate) = estimate(&self.turns, outliners, main, cut) {
            candidates.push(Candidate { fewest_bands: cut.bands, ..candidate });
        }
    }
}
