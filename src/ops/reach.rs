//! Receptive fields along one axis. Positions along that axis are called rows, whichever axis it is.

use std::ops::Range;

use super::Sweep;

/// Which rows of an input a range of output rows needs. The need never moves back as the range moves on.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Reach {
    Same,
    /// Those under a sliding window, on an input of `size`.
    Window {
        sweep: Sweep,
        size: usize,
    },
    /// Those that a transposed convolution spreads onto them.
    Spread {
        sweep: Sweep,
        size: usize,
    },
    /// The output rows `rows` are the input's `start`, `start + step` and so on. The others need nothing.
    Part {
        rows: Range<usize>,
        start: usize,
        step: usize,
    },
    /// Each `outputs` output rows are made of `inputs` input rows.
    Ratio {
        inputs: usize,
        outputs: usize,
    },
    /// A range for each output row.
    Table(Vec<Range<usize>>),
}

impl Reach {
    /// The input rows for the output rows `rows`, which must not be empty.
    pub fn need(&self, rows: Range<usize>) -> Range<usize> {
        match self {
            Self::Same => rows,
            Self::Window { sweep, size } => {
                let footprint = sweep.footprint(rows);
                let inside = |at: i64| at.clamp(0, *size as i64) as usize;
                inside(footprint.start)..inside(footprint.end)
            }
            Self::Spread { sweep, size } => {
                let first = rows.start + sweep.before;
                let last = rows.end - 1 + sweep.before;
                let start = (first + 1)
                    .saturating_sub(sweep.extent())
                    .div_ceil(sweep.stride)
                    .min(first / sweep.stride);
                start.min(size - 1)..(last / sweep.stride + 1).min(*size)
            }
            Self::Part { rows: own, start, step } => {
                let [first, end] =
                    [rows.start, rows.end].map(|row| row.clamp(own.start, own.end) - own.start);
                if first == end { 0..0 } else { start + first * step..start + (end - 1) * step + 1 }
            }
            Self::Ratio { inputs, outputs } => {
                rows.start / outputs * inputs..rows.end.div_ceil(*outputs) * inputs
            }
            Self::Table(table) => table[rows.start].start..table[rows.end - 1].end,
        }
    }

    /// How many input rows the need moves on for each output row.
    pub fn pace(&self) -> f64 {
        match self {
            Self::Same => 1.0,
            Self::Window { sweep, .. } => sweep.stride as f64,
            Self::Spread { sweep, .. } => 1.0 / sweep.stride as f64,
            Self::Part { step, .. } => *step as f64,
            Self::Ratio { inputs, outputs } => *inputs as f64 / *outputs as f64,
            Self::Table(table) => self.need(0..table.len()).len() as f64 / table.len() as f64,
        }
    }

    /// How many input rows one output row needs, away from the borders.
    pub fn width(&self) -> usize {
        match self {
            Self::Same | Self::Part { .. } => 1,
            Self::Window { sweep, .. } => sweep.extent(),
            Self::Spread { sweep, .. } => sweep.extent().div_ceil(sweep.stride),
            Self::Ratio { inputs, .. } => *inputs,
            Self::Table(table) => table[table.len() / 2].len(),
        }
    }

    /// How many input rows two neighbouring bands both need, at least.
    pub fn halo(&self) -> usize {
        match self {
            Self::Window { sweep, size } => sweep.extent().min(*size).saturating_sub(sweep.stride),
            _ => 0,
        }
    }
}

/// The rows before which an operator's output may be cut.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Cuts {
    /// The number of rows.
    pub size: usize,
    /// Cuts lie at `first`, `first + grain` and so on, up to `last`.
    first: usize,
    last: usize,
    grain: usize,
}

impl Cuts {
    pub fn anywhere(size: usize) -> Self {
        Self::every(1, 0, size)
    }

    /// Wherever `row + phase` is a multiple of `grain`.
    pub fn every(grain: usize, phase: usize, size: usize) -> Self {
        Self { size, first: grain - phase % grain, last: size.saturating_sub(1), grain }
    }

    /// Only the cuts from `first` to `last`.
    pub fn between(self, first: usize, last: usize) -> Self {
        let first = self.first + first.saturating_sub(self.first).next_multiple_of(self.grain);
        Self { first, last: last.min(self.last), ..self }
    }

    /// The first cut at or after `row`, counting both ends of the axis.
    pub fn up(&self, row: usize) -> usize {
        let cut = self.between(row, self.last).first;
        if row == 0 {
            0
        } else if cut > self.last {
            self.size
        } else {
            cut
        }
    }

    /// The last cut at or before `row`, counting both ends of the axis.
    pub fn down(&self, row: usize) -> usize {
        match row.min(self.last).checked_sub(self.first) {
            _ if row >= self.size => self.size,
            Some(past) => self.first + past / self.grain * self.grain,
            None => 0,
        }
    }

    /// The rows between two cuts.
    pub fn grain(&self) -> usize {
        self.grain
    }

    /// The most bands that the axis can be cut into.
    pub fn most_bands(&self) -> usize {
        self.last.checked_sub(self.first).map_or(1, |span| span / self.grain + 2)
    }

    /// Band number `index`, from zero, of `bands` about equal ones. Some are empty if there are too few cuts.
    pub fn band(&self, index: usize, bands: usize) -> Range<usize> {
        let start = |index: usize| self.up((self.size * index).div_ceil(bands));
        start(index)..start(index + 1)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_window_needs_its_halo_but_no_padding() {
        let reach = Reach::Window {
            sweep: Sweep { kernel: 3, stride: 2, dilation: 1, before: 1, after: 1 },
            size: 9,
        };
        assert_eq!([reach.need(0..2), reach.need(2..4), reach.need(4..5)], [0..4, 3..8, 7..9]);
    }

    #[test]
    fn cuts_round_to_the_grain() {
        let cuts = Cuts::every(3, 1, 12).between(3, 9);
        assert_eq!([0, 1, 5, 6, 9].map(|row| cuts.up(row)), [0, 5, 5, 8, 12]);
        assert_eq!([4, 5, 11, 12].map(|row| cuts.down(row)), [0, 5, 8, 12]);
        assert_eq!(cuts.most_bands(), 3);
    }
}
