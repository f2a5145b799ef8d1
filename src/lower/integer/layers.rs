//! Groups that read more than one element for each result: filters, pools, Softmax and Resize.

use super::group::{Source, Target};
use super::step::{BILINEAR_ONE, Filter, IntegerKind};
use super::sums::sum_fits;
use super::tables;
use crate::graph::Grid;
use crate::lower::call::Call;
use crate::lower::geometry::{Geometry, WindowAxis};
use crate::lower::lanes::order_for_lanes;
use crate::lower::lowering::Lowering;
use crate::lower::product::adds_only_a_bias;
use crate::lower::quantized_filter_cache::Bias;
use crate::lower::quantized_weights::WeightScales;
use crate::lower::step::{Lanes, Pooling, Resampling};
use crate::lower::view::{View, channels_last, row_major};
use crate::ops::{Coordinates, Interpolation, Op, Resize, Sweep, softmax_axes};
use crate::tensor::{DType, Tensor};

/// The sum of a lane's exponentials has twelve integer bits.
const LONGEST_SOFTMAX: usize = (1 << 12) - 1;

/// Whether the fast kernels of `quantized_filter.rs` take a filter with constant weights between these.
fn is_ordinary(source: &Source, target: &Target) -> bool {
    source.grid.dtype.is_8_bit() && target.grid.dtype.is_8_bit()
}

/// The table of [`IntegerKind::Bilinear`] for one axis.
fn bilinear_table(input: usize, output: usize, coordinates: Coordinates) -> Option<Tensor> {
    let one = i64::from(BILINEAR_ONE);
    let [input, output] = [input, output].map(|size| size as i64);
    let rounded_ratio = |input: i64, output: i64| (one * input + output / 2) / output;
    let step = match coordinates {
        Coordinates::AlignCorners if output > 1 => rounded_ratio(input - 1, output - 1),
        Coordinates::AlignCorners | Coordinates::Asymmetric | Coordinates::HalfPixel => {
            rounded_ratio(input, output)
        }
        _ => return None,
    };
    let start = if coordinates == Coordinates::HalfPixel { step / 2 - one / 2 } else { 0 };
    let mut table = Vec::new();
    for position in 0..output {
        let place = (start + position * step).clamp(0, (input - 1) * one);
        let before = place / one;
        table.extend([before, (before + 1).min(input - 1), place % one].map(|entry| entry as i32));
    }
    Some(Tensor::vector(table))
}

impl Lowering<'_> {
    pub(super) fn integer_convolution(&mut self, call: &Call, sweeps: &[Sweep], groups: usize) -> Option<()> {
        let is_transposed = matches!(call.op, Op::ConvTranspose(_));
        let target = self.target(call)?;
        if self.fused_pad(call.value(0)?).is_some() || !(3..=5).contains(&call.rank()) {
            return None;
        }
        let source = self.source(call, 0)?;
        let is_taken = if is_transposed { groups == 1 } else { !is_ordinary(&source, &target) };
        if !is_taken {
            return None;
        }
        let scaled = self.scaled_weights(call)?;
        let channel_axis = usize::from(is_transposed);
        let scales = self.weight_scales(scaled, channel_axis, call.shape[1])?;
        let axes: Vec<usize> =
            [channel_axis].into_iter().chain(2..call.rank()).chain([1 - channel_axis]).collect();
        let weights = self.view(scaled.data)?.permuted(&axes);
        let filter = Filter {
            geometry: Geometry::of_sweeps(&source.view.shape, &call.shape, sweeps, groups),
            is_transposed,
            is_batched: false,
            input_zero: source.grid.zero_point,
            weight_zero: scales.common_zero_point()?,
        };
        let order = channels_last(call.rank());
        self.finish_filter(call, filter, (&source, &order), (&weights, &scales), &target)
    }

    /// A Gemm or a MatMul that is 16-bit at one end, or whose operands are both computed.
    pub(super) fn integer_product(&mut self, call: &Call) -> Option<()> {
        let target = self.target(call)?;
        let mut source = self.source(call, 0)?;
        let scaled = self.scaled_weights(call)?;
        let mut weights = self.view(scaled.data)?;
        if weights.rank() == 2 && self.is_constant(scaled.data) && is_ordinary(&source, &target) {
            return None;
        }
        let is_by_column = match call.op {
            Op::Gemm(gemm) if gemm.alpha == 1.0 && !gemm.trans_a && adds_only_a_bias(call, gemm) => {
                !gemm.trans_b
            }
            Op::MatMul => true,
            _ => return None,
        };
        let (batch_shape, &[rows, columns]) = call.shape.split_last_chunk()?;
        if source.view.rank() < 2 || weights.rank() < 2 {
            return None;
        }
        let depth = source.view.shape[source.view.rank() - 1];
        let scales = self.weight_scales(scaled, weights.rank() - 2 + usize::from(is_by_column), columns)?;
        if is_by_column {
            let mut axes = row_major(weights.rank());
            axes.swap(weights.rank() - 2, weights.rank() - 1);
            weights = weights.permuted(&axes);
        }
        let is_batched = weights.count() > columns * depth;
        if is_batched {
            weights = weights.broadcast(&[batch_shape, &[columns, depth]].concat());
        }
        source.view = source.view.broadcast(&[batch_shape, &[rows, depth]].concat());
        let batch = batch_shape.iter().product();
        let filter = Filter {
            geometry: Geometry::new(batch, &[WindowAxis::pointwise(rows)], depth, columns, 1),
            is_transposed: false,
            is_batched,
            input_zero: source.grid.zero_point,
            weight_zero: scales.common_zero_point()?,
        };
        self.finish_filter(call, filter, (&source, &row_major(call.rank())), (&weights, &scales), &target)
    }

    /// The image and the result are laid out in `order`. The weights have their axes as the kernel reads them.
    fn finish_filter(
        &mut self,
        call: &Call,
        filter: Filter,
        (source, order): (&Source, &[usize]),
        (weights, scales): (&View, &WeightScales),
        target: &Target,
    ) -> Option<()> {
        if !weights.dtype.is_8_bit() && [weights.dtype, source.grid.dtype] != [DType::I16; 2] {
            return None;
        }
        let bias = self.integer_bias(Bias::of(call), source.grid, scales, target.grid)?;
        let mut multipliers = scales.fixed_multipliers(source.grid, target.grid);
        if multipliers.iter().all(|&multiplier| multiplier == multipliers[0]) {
            multipliers.truncate(1);
        }
        let multipliers: Vec<i32> = bytemuck::cast_vec(multipliers);
        let inputs = [
            self.emitter.arranged(&source.view, order),
            self.emitter.arranged(weights, &row_major(weights.rank())),
            self.emitter.constant(&Tensor::vector(bias)),
            self.emitter.constant(&Tensor::vector(multipliers)),
        ];
        let result = self.emitter.allocate(target.grid.dtype, &call.shape, order);
        let result =
            self.integer_step(IntegerKind::Filter(filter), target.bounds, &inputs.each_ref(), result);
        self.finish_group(target, result)
    }

    pub(super) fn integer_pool(&mut self, call: &Call, pooling: Pooling, sweeps: &[Sweep]) -> Option<()> {
        let target = self.target(call)?;
        let source = self.source(call, 0)?;
        let is_padded = sweeps.iter().any(|sweep| sweep.before + sweep.after > 0);
        if !(3..=5).contains(&call.rank())
            || (is_padded && pooling == Pooling::Average { count_padding: true })
        {
            return None;
        }
        let geometry = Geometry::of_sweeps(&source.view.shape, &call.shape, sweeps, 1);
        if !sum_fits(geometry.taps(), source.grid.dtype) {
            return None;
        }
        let order = channels_last(call.rank());
        let image = self.emitter.arranged(&source.view, &order);
        self.finish_unscaled(call, IntegerKind::AveragePool(geometry), &[&image], source.grid, &target)
    }

    /// Ends a group whose kernel gives a channels-last image on the `grid` of its input.
    fn finish_unscaled(
        &mut self,
        call: &Call,
        kind: IntegerKind,
        inputs: &[&View],
        grid: Grid,
        target: &Target,
    ) -> Option<()> {
        let result = self.emitter.allocate(grid.dtype, &call.shape, &channels_last(call.rank()));
        if grid == target.grid {
            let result = self.integer_step(kind, target.bounds_without_zero(), inputs, result);
            return self.finish_group(target, result);
        }
        let view =
            self.integer_step(kind, Target::new(grid, target.value).bounds_without_zero(), inputs, result);
        let result = self.requantized(&Source { view, grid }, target);
        self.finish_group(target, result)
    }

    pub(super) fn integer_bilinear(&mut self, call: &Call, op: &Resize) -> Option<()> {
        if op.mode != Interpolation::Linear || op.antialias {
            return None;
        }
        let target = self.target(call)?;
        let source = self.source(call, 0)?;
        let &[outer, inner, height, width] = source.view.shape.as_array()?;
        let input = [height, width];
        let output = [call.shape[2], call.shape[3]];
        // Scales that do not give whole sizes put the samples elsewhere.
        let scales = op.scales(&call.operands).ok()?;
        let has_plain_scales =
            (0..4).all(|axis| scales[axis] == call.shape[axis] as f32 / source.view.shape[axis] as f32);
        if !has_plain_scales
            || call.shape[..2] != [outer, inner]
            || output[0].max(output[1]) > crate::limits::WINDOW
        {
            return None;
        }
        let rows = self.emitter.constant(&bilinear_table(input[0], output[0], op.coordinates)?);
        let columns = self.emitter.constant(&bilinear_table(input[1], output[1], op.coordinates)?);
        let image = self.emitter.arranged(&source.view, &channels_last(4));
        let kind = IntegerKind::Bilinear(Resampling { outer, input, output, taps: [2, 2], inner });
        self.finish_unscaled(call, kind, &[&image, &rows, &columns], source.grid, &target)
    }

    pub(super) fn integer_softmax(&mut self, call: &Call, axis: i64, flatten: bool) -> Option<()> {
        let target = self.target(call)?;
        let source = self.source(call, 0)?;
        let axes: Vec<_> = softmax_axes(axis, flatten, call.rank()).ok()?.collect();
        let order = order_for_lanes(&source.view, &axes);
        let lanes = Lanes::along(&call.shape, &order, &axes);
        if !source.grid.dtype.is_8_bit() || lanes.len > LONGEST_SOFTMAX {
            return None;
        }
        // The kernel spreads the probabilities over all of a type. For another grid it takes the finer type.
        let spanning = |dtype: DType| {
            let grid = Grid { scale: 0.5f32.powi(dtype.bits() as i32), zero_point: 0, dtype };
            Grid { zero_point: grid.limits().0, ..grid }
        };
        let grid =
            if spanning(target.grid.dtype) == target.grid { target.grid } else { spanning(DType::I16) };
        let x = self.emitter.arranged(&source.view, &order);
        let table = self.emitter.constant(&Tensor::vector(tables::exponentials(source.grid.scale)));
        let result = self.emitter.allocate(grid.dtype, &call.shape, &order);
        let bounds = Target::new(grid, target.value).bounds;
        let view = self.integer_step(IntegerKind::Softmax(lanes), bounds, &[&x, &table], result);
        let result = self.requantized(&Source { view, grid }, &target);
        self.finish_group(&target, result)
    }
}
