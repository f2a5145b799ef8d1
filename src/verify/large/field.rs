//! Measures a model's receptive field along one axis, by running it.
//!
//! A *grain* is the number of rows by which a crop may be shifted, such as the product of a model's strides.
//!
//! The model runs on a small random input, then on that without its last grain of rows, then without its first.
//! The rows of an output that a shortened run gets wrong are those that the cut reaches. If these are no more than
//! half of all rows, the model is local along the axis, and gives the same results after a shift by that grain.

use crate::crops::boxes;
use crate::crops::{Compiled, CropSize, Cropper, bytes_to_run, run, with_size};
use crate::graph::{Graph, ValueId};
use crate::ops::Op;
use crate::tensor::Tensor;
use crate::verify::gaps::{Extremes, have_same_form};
use crate::verify::inputs::Sampler;

/// A row counts as reached if the cut moves it by this share of the tolerance.
const SHARE_OF_TOLERANCE: f64 = 1.0 / 16.0;

/// How the outputs depend on one axis of the inputs.
#[derive(Clone, Debug)]
pub(super) struct Field {
    pub axis: usize,
    /// The size at which it was measured. Crops are no shorter, and have its grain.
    pub size: CropSize,
    /// One for each output.
    pub outputs: Vec<OutputField>,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct OutputField {
    /// The output's axis that follows the input's.
    pub axis: usize,
    /// Its rows for each grain of input rows.
    pub rows_per_grain: usize,
    /// How many more grains a crop has than the output has rows for, as after convolutions without padding.
    pub grains_used_up: usize,
    /// How many of its first rows are wrong if a crop starts at a cut.
    pub wrong_at_start: usize,
    /// How many of its last rows are wrong if a crop ends at a cut.
    pub wrong_at_end: usize,
}

/// The field along `axis`, with the other axes as in `small`. `None` if no crop that fits in `room` is long enough.
pub(super) fn measure(
    cropper: &Cropper,
    small: &[usize],
    axis: usize,
    room: usize,
    tolerance: f64,
) -> Option<Field> {
    for size in cropper.sizes(axis, 0) {
        let long_shape = with_size(small, axis, size.length + size.grain);
        let Some(long) = cropper.graph_for(&long_shape) else { continue };
        let Some(short) = cropper.graph_for(&with_size(small, axis, size.length)) else { continue };
        if bytes_to_run(&long) > room {
            return None;
        }
        if reduces_the_axis(&long, &short) {
            continue;
        }

        let mut sampler = Sampler::new(&long, 0);
        let inputs: Vec<_> =
            long.inputs().iter().map(|&input| sampler.draw(input, None)).collect::<Option<_>>()?;
        let whole = run(&long, &inputs)?;
        let mut short = Compiled::new(&short);
        let mut run_from = |start: usize| {
            let mut crop = boxes::whole(&long_shape);
            crop[axis] = start..start + size.length;
            short.run(&cropper.cut(&inputs, &crop)?)
        };
        let heads = run_from(0)?;
        let tails = run_from(size.grain)?;
        let of_output = |k: usize| OutputField::measure(&whole[k], &heads[k], &tails[k], size, tolerance);
        if let Some(outputs) = (0..whole.len()).map(of_output).collect() {
            return Some(Field { axis, size, outputs });
        }
    }
    None
}

/// Whether a result has the same size for both lengths although its operand has not, as after global pooling.
/// Statistics of noise hardly change with its length, so the runs might not show that all rows matter.
fn reduces_the_axis(long: &Graph, short: &Graph) -> bool {
    let varying = long.varying();
    for (a, b) in long.nodes().zip(short.nodes()) {
        // A Slice may take a border to pad with, which the runs do show.
        if long[a].op == Op::Slice || long[a].op.reads_only_shape() {
            continue;
        }
        let changes =
            |(a, b): (ValueId, ValueId)| varying.contains(a) && long[a].fact().shape != short[b].fact().shape;
        if long[a].inputs().zip(short[b].inputs()).any(changes)
            && !long[a].outputs().zip(short[b].outputs()).any(changes)
        {
            return true;
        }
    }
    false
}

impl OutputField {
    /// `head` is the output without the input's last grain, and `tail` without its first.
    fn measure(whole: &Tensor, head: &Tensor, tail: &Tensor, size: CropSize, tolerance: f64) -> Option<Self> {
        let sizes = whole.shape().iter().zip(head.shape());
        let (axis, (&all_rows, &rows)) = sizes.enumerate().find(|(_, (whole, head))| whole != head)?;
        let rows_per_grain = all_rows.checked_sub(rows)?;
        let wrong_rows = |part: &Tensor, start: usize| {
            let mut ranges = boxes::whole(whole.shape());
            ranges[axis] = start..start + rows;
            let expected = boxes::cut(whole, &ranges)?;
            if !have_same_form(&expected, part) {
                return None;
            }
            let by_row = Extremes::of_slices(&expected, part, axis);
            let largest = by_row.iter().map(|row| row.value).fold(0.0, f64::max);
            let is_wrong = |row: &usize| by_row[*row].gap > SHARE_OF_TOLERANCE * tolerance * largest;
            Some((0..rows).filter(is_wrong).collect::<Vec<_>>())
        };
        let wrong_at_end = wrong_rows(head, 0)?.first().map_or(0, |first| rows - first);
        let wrong_at_start = wrong_rows(tail, rows_per_grain)?.last().map_or(0, |last| last + 1);
        let is_local = 2 * (wrong_at_start + wrong_at_end) <= rows;
        let grains_used_up = (size.length / size.grain).saturating_sub(rows / rows_per_grain);
        is_local.then_some(Self { axis, rows_per_grain, grains_used_up, wrong_at_start, wrong_at_end })
    }
}
