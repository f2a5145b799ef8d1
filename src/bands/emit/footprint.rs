//! What the nodes of a band cost, worked out without making them.

use std::ops::Range;

use super::{rearrange, reduce, resample, transposed};
use crate::bands::access::{Flow, needed};
use crate::bands::partial::accumulator_type;
use crate::bands::region::Job;
use crate::bands::{Access, Layers, Span, Turns};
use crate::graph::{ValueId, storage};
use crate::memory::Reuse;
use crate::ops::{Op, Sweep};

/// The cost of any band of one job, as a function of its rows.
#[derive(Clone, Debug, Default)]
pub(crate) struct Footprint {
    /// Whether the result may take the place of an operand.
    pub reuse: Reuse,
    /// For each row of the result.
    per_row: BandCost,
    /// For each row of the first operand.
    per_operand_row: BandCost,
    /// For each band.
    fixed: BandCost,
    /// The window and the bytes of a row, for a transposed convolution that hands rows on.
    overlapping: Option<(Sweep, usize)>,
}

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct BandCost {
    /// The bytes between its nodes, at most.
    pub temporary: usize,
    /// The bytes that it hands to the next band.
    pub handed_on: usize,
    pub multiply_adds: u64,
}

impl Footprint {
    pub fn of(turns: &Turns, job: &Job) -> Self {
        let sizes = Sizes { turns, job };
        let graph = turns.layers.graph();
        let layer = turns.layer(job.turn);
        let mut footprint = Self::default();
        let Some(op) = layer.nodes.first().map(|&main| &graph[main].op) else { return footprint };
        footprint.fixed.temporary = sizes.cropped_whole_operands();
        if layer.is_in_place {
            footprint.reuse = Reuse::InPlace;
        }
        // The multiply-adds of a transposed convolution go with its input, and all others with the result.
        if matches!(op, Op::ConvTranspose(_)) {
            footprint.per_operand_row.multiply_adds = sizes.per_operand_row(layer.multiply_adds);
        } else {
            footprint.per_row.multiply_adds = sizes.per_row(layer.multiply_adds);
        }
        let row_elements = sizes.per_row(turns.layers.groups.elements(layer.tensor) as u64) as usize;
        let row_bytes = sizes.per_row(layer.bytes as u64) as usize;
        match (&job.access.flow, op) {
            (Flow::Measured(_) | Flow::Reduced(_), _) => footprint.add_reduction(&sizes),
            (Flow::Normalized(normalization), _) => {
                // It computes in the accumulators' type, so a narrower band is widened into a copy.
                let wide = accumulator_type(graph[normalization.input].fact().dtype());
                if wide.bytes_for(row_elements) == row_bytes {
                    footprint.reuse = Reuse::InPlace;
                } else {
                    footprint.per_row.temporary = wide.bytes_for(row_elements);
                }
            }
            (&Flow::Overlapped(overlap), Op::ConvTranspose(op)) => {
                let sweeps = op.sweeps(&graph.operands(layer.main())).unwrap_or_default();
                footprint.overlapping = sweeps.get(job.access.axis - 2).map(|&sweep| (sweep, row_bytes));
                footprint.fixed.handed_on = overlap * row_bytes;
            }
            (_, Op::Resize(_)) => footprint.add_resampling(&sizes, row_bytes),
            _ if rearrange::copies_twice(op) => footprint.per_row.temporary = row_bytes,
            _ => {}
        }
        footprint
    }

    pub fn of_band(&self, access: &Access, rows: Range<usize>) -> BandCost {
        let span = Span { access, rows };
        let mut cost = self.fixed;
        for (per_row, rows) in [(self.per_row, span.rows.len()), (self.per_operand_row, span.need().len())] {
            cost.temporary += per_row.temporary * rows;
            cost.multiply_adds =
                cost.multiply_adds.saturating_add(per_row.multiply_adds.saturating_mul(rows as u64));
        }
        if let (Some((sweep, row_bytes)), Flow::Overlapped(overlap)) = (&self.overlapping, &access.flow) {
            cost.temporary += transposed::temporary_rows(sweep, &span, *overlap) * row_bytes;
        }
        cost
    }

    fn add_reduction(&mut self, sizes: &Sizes) {
        let layers = sizes.turns.layers;
        let (Some(reducer), Some(input)) = (sizes.job.access.reducer(), sizes.first_operand()) else {
            return;
        };
        let stored = storage(layers.graph(), input);
        let is_in_integers =
            matches!(&sizes.job.access.flow, Flow::Reduced(reduction) if reduction.is_in_integers());
        let dtype = layers.graph()[if is_in_integers { stored } else { input }].fact().dtype();
        let per_element = reduce::temporary_per_element(reducer, dtype, layers.profile.shares_rows);
        self.per_row.temporary = per_element * sizes.per_row(layers.groups.elements(stored) as u64) as usize;

        // The last band hands on the result, which may be the larger.
        let accumulators = Layers::accumulator_bytes(&layers.groups, stored, reducer);
        self.fixed.handed_on = accumulators.max(sizes.turns.layer(sizes.job.turn).bytes);
        self.fixed.temporary += reduce::temporary_accumulators(reducer) * accumulators;
    }

    fn add_resampling(&mut self, sizes: &Sizes, row_bytes: usize) {
        let job = sizes.job;
        let layers = sizes.turns.layers;
        let Some(input) = sizes.first_operand() else { return };
        let dtype = layers.graph()[input].fact().dtype();
        let input_row = dtype.bytes_for(sizes.per_operand_row(layers.groups.elements(input) as u64) as usize);
        let mut result_row =
            dtype.bytes_for(sizes.per_row(layers.groups.elements(sizes.result()) as u64) as usize);
        // The surplus of a strip that is cropped afterwards.
        for span in &job.across {
            result_row = result_row.div_ceil(span.rows.len()) * span.computed().len();
        }
        let widest = input_row.max(result_row);
        let is_cropped = |access: &Access| matches!(access.flow, Flow::Cropped(_));
        let is_weighted_across = job.across.iter().any(|span| resample::is_weighted(span.access));
        if let Flow::Cropped(factor) = job.access.flow {
            // The 8-bit result before its surplus is cropped, at one byte for each element.
            self.per_operand_row.temporary = factor * (result_row / dtype.bytes_for(1));
        } else if is_weighted_across || job.across.iter().any(|span| is_cropped(span.access)) {
            // Two axes are resampled in turn, so the result of the first lies beside the terms of the second.
            self.per_row.temporary = (resample::TERMS_AT_ONCE + 1) * widest;
        } else if resample::is_weighted(job.access) {
            // Either the terms are all there is, or the finished sum lies beside the result.
            let while_summing = (resample::TERMS_AT_ONCE * input_row).saturating_sub(row_bytes);
            let keeps_width = input_row == result_row;
            self.per_row.temporary = while_summing.max(input_row) + if keeps_width { widest } else { 0 };
        }
    }
}

/// Divides totals of a layer among the rows of one of its jobs.
struct Sizes<'a> {
    turns: &'a Turns<'a>,
    job: &'a Job<'a>,
}

impl Sizes<'_> {
    fn result(&self) -> ValueId {
        self.turns.layer(self.job.turn).tensor
    }

    fn first_operand(&self) -> Option<ValueId> {
        self.turns.layers.graph()[self.turns.layer(self.job.turn).main()].input(0)
    }

    /// The share of `total` that goes with one row of the job.
    fn per_row(&self, total: u64) -> u64 {
        let mut share = total.div_ceil(self.job.access.cuts.size as u64);
        for span in &self.job.across {
            share = share.div_ceil(span.access.cuts.size as u64) * span.rows.len() as u64;
        }
        share
    }

    /// The share of `total` that goes with one row of what the job reads of its first operand.
    fn per_operand_row(&self, total: u64) -> u64 {
        let (Some(operand), Some(read)) = (self.first_operand(), self.job.access.reads_of(0).next()) else {
            return 0;
        };
        let rows = self.rows(operand, read.axis);
        self.share_across(total.div_ceil(rows), operand, 0)
    }

    /// The bytes of the copies that a strip or part takes of operands which are not read in bands, such as the keys
    /// of its heads.
    fn cropped_whole_operands(&self) -> usize {
        let layers = self.turns.layers;
        let mut bytes = 0;
        for operand in &self.turns.layer(self.job.turn).operands {
            let source = &layers.list[operand.layer];
            if let Some(port) = operand.port
                && self.job.access.reads_of(port).next().is_none()
                && needed(&self.job.across, port).is_some_and(|crop| !crop.is_empty())
            {
                bytes += self.share_across(source.bytes as u64, source.tensor, port) as usize;
            }
        }
        bytes
    }

    /// The share of `total` that goes with what the job's strip and part need of `operand`, on `port`.
    fn share_across(&self, mut total: u64, operand: ValueId, port: usize) -> u64 {
        for (axis, rows) in needed(&self.job.across, port).unwrap_or_default() {
            total = total.div_ceil(self.rows(operand, axis)) * rows.len() as u64;
        }
        total
    }

    fn rows(&self, value: ValueId, axis: usize) -> u64 {
        self.turns.layers.graph()[value].fact().size(axis).unwrap_or(1).max(1) as u64
    }
}
