//! The bands of one tensor that exist at some moment of a schedule, and how rows are cut out of them.

use std::collections::VecDeque;
use std::ops::Range;
use std::rc::Rc;

use super::Schedule;
use super::access::Crop;
use super::schedule::{Action, Band};
use crate::memory::{Item, Reuse};

/// A tensor along one axis, or a strip or part of it.
#[derive(Clone, Debug)]
pub(super) struct Track {
    pub turn: usize,
    pub axis: usize,
    /// What it holds along other axes.
    pub across: Crop,
    pub row_bytes: usize,
    pub bands: VecDeque<Band>,
    /// Whether its rows can be read where they lie, without the copy of a Slice or Concat.
    pub is_shared: bool,
}

/// What a reader takes of a track along the other axes.
#[derive(Clone, Debug)]
pub(super) struct Width {
    /// Counted from the start of what the track holds. `None` if that is all of it.
    crop: Option<Rc<Crop>>,
    pub row_bytes: usize,
}

impl Width {
    pub fn is_all(&self) -> bool {
        self.crop.is_none()
    }
}

impl Track {
    /// A track without bands.
    pub fn new(schedule: &Schedule, turn: usize, axis: usize, across: Crop, is_shared: bool) -> Self {
        // It starts out as the whole tensor, of which `across` is then measured.
        let row_bytes = schedule.turns.row_bytes(turn, axis);
        let mut track =
            Self { turn, axis, across: Crop::new(), row_bytes, bands: VecDeque::new(), is_shared };
        track.row_bytes = track.width(schedule, &across).row_bytes;
        track.across = across;
        track
    }

    pub fn full_width(&self) -> Width {
        Width { crop: None, row_bytes: self.row_bytes }
    }

    /// How to take `wanted`, which is counted in the whole tensor.
    pub fn width(&self, schedule: &Schedule, wanted: &Crop) -> Width {
        let mut crop = Crop::new();
        let mut row_bytes = self.row_bytes;
        for (axis, range) in wanted {
            let held = self.across.iter().find(|(own, _)| own == axis).map(|(_, held)| held.clone());
            let held = held.unwrap_or(0..schedule.turns.rows(self.turn, *axis));
            if *range != held {
                crop.push((*axis, range.start - held.start..range.end - held.start));
                row_bytes = row_bytes.div_ceil(held.len()) * range.len();
            }
        }
        Width { crop: (!crop.is_empty()).then(|| Rc::new(crop)), row_bytes }
    }

    /// `rows` as one item.
    pub fn gather(&self, schedule: &mut Schedule, rows: Range<usize>, width: &Width) -> Item {
        let reuse = if self.is_shared && width.is_all() { Reuse::View } else { Reuse::None };
        let first = self.bands.partition_point(|band| band.rows.end <= rows.start);
        let end = self.bands.partition_point(|band| band.rows.start < rows.end);
        if first + 1 == end {
            return self.cut(schedule, first, rows, width, reuse).item;
        }
        let pieces: Vec<_> =
            (first..end).map(|band| self.cut(schedule, band, rows.clone(), width, reuse).item).collect();
        schedule.concat(self.turn, self.axis, &pieces, rows.len() * width.row_bytes, reuse)
    }

    /// Lets go of the rows before `first` in band number `band`.
    pub fn trim(&mut self, schedule: &mut Schedule, band: usize, first: usize) {
        let reuse = if self.is_shared { Reuse::Shrink } else { Reuse::None };
        self.bands[band] = self.cut(schedule, band, first..usize::MAX, &self.full_width(), reuse);
    }

    /// The piece of band number `band` that lies within `rows`.
    fn cut(
        &self,
        schedule: &mut Schedule,
        band: usize,
        rows: Range<usize>,
        width: &Width,
        reuse: Reuse,
    ) -> Band {
        let Band { rows: own, item } = self.bands[band].clone();
        let kept = rows.start.max(own.start)..rows.end.min(own.end);
        if kept == own && width.is_all() {
            return Band { rows: own, item };
        }
        let slice = Action::Slice {
            turn: self.turn,
            axis: self.axis,
            rows: kept.start - own.start..kept.end - own.start,
            across: width.crop.clone(),
        };
        let temporary = schedule.unfolding_bytes(self.turn, self.axis, &[item]);
        let item = schedule.record(slice, &[item], &[kept.len() * width.row_bytes], reuse, temporary);
        Band { rows: kept, item }
    }
}
