//! What each operator needs of its inputs to compute some rows of its output.

use std::ops::Range;

use super::composite::{Attention, Composite, Kind};
use super::reach::{Cuts, Reach};
use super::{Conv, Resize, Sweep, axis_index, ensure, pad_amounts, permutation, slice_bounds, softmax_axes};
use super::{
    Coordinates, Halt, Inferred, Interpolation, Op, Operands, PadMode, QuantizedPort, QuantizedPorts,
};
use crate::tensor::{Dim, Fact};

/// How rows of an output along one axis depend on the inputs. An input that is not listed is needed whole.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Locality {
    pub reads: Vec<Read>,
    pub cuts: Cuts,
}

/// The use of one input, along its own `axis`.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Read {
    pub port: usize,
    pub axis: usize,
    pub reach: Reach,
}

/// More neighbours than this, per output row of a Resize, are not worth gathering one by one.
const MOST_TAPS: usize = 16;

const WHOLE_AXIS: &str = "it needs the whole axis";

impl Op {
    /// The locality of output number `port`, of those in `outputs`, along its `axis`.
    pub(crate) fn locality(
        &self,
        inputs: &Operands,
        outputs: &[&Fact],
        port: usize,
        axis: usize,
    ) -> Inferred<Locality> {
        self.ensure_undisputed(inputs)?;
        let shape = outputs[port].shape().ok_or(Halt::Undetermined)?;
        ensure!(axis < shape.len(), "its result has no axis {axis}");
        let size = rows(&shape[axis])?;
        ensure!(size > 0, "its result is empty");
        ensure!(outputs.len() == 1 || matches!(self, Self::Split { .. }), "it has several results");
        let locality = self.locality_along(&Along { inputs, shape, axis, size }, outputs, port)?;
        // Rows of several samples lie in turn along such an axis, so only operators that treat rows alike may cut it.
        let is_folded = shape[axis].fixed().is_none();
        let treats_rows_alike =
            self.is_reshape() || locality.reads.iter().all(|read| read.reach == Reach::Same);
        let open_axes = shape.iter().filter(|dim| dim.fixed().is_none()).count();
        if is_folded && !(treats_rows_alike && open_axes == 1) {
            return Err(Halt::Undetermined);
        }
        Ok(locality)
    }

    fn locality_along(&self, along: &Along, outputs: &[&Fact], port: usize) -> Inferred<Locality> {
        let Along { inputs, shape, axis, size } = *along;
        match self {
            _ if self.is_reshape() => along.reshaped(),
            _ if self.is_elementwise() => along.broadcast(0..inputs.count()),
            Self::Dropout | Self::CastLike => along.same_if(true),
            Self::QuantizeLinear(op) | Self::DequantizeLinear(op) => {
                let scaled_axis = op.varying_axis(inputs)?;
                if op.block_size > 0 && scaled_axis.is_some() {
                    ensure!(scaled_axis != Some(axis), "its scales are blocked");
                    return Ok(along.reading(
                        (0..3).filter(|&port| inputs.get(port).is_some()).map(|port| (port, axis)),
                    ));
                }
                let parameters =
                    (1..3).filter(|&port| scaled_axis == Some(axis) && inputs.get(port).is_some());
                Ok(along.reading(parameters.map(|port| (port, 0)).chain([(0, axis)])))
            }
            Self::Quantized(inner) => along.quantized(inner, outputs),

            Self::Conv(op) | Self::ConvInteger(op) if axis >= 2 => along.window(&op.sweeps(inputs)?),
            Self::MaxPool(op) | Self::AveragePool(op) if axis >= 2 => along.window(&op.sweeps(inputs)?),
            Self::Conv(op) if axis == 1 => along.filters(op, &[1, 2]),
            Self::ConvInteger(op) if axis == 1 => along.filters(op, &[1, 3]),
            Self::ConvTranspose(op) if axis >= 2 => along.spread(op.sweeps(inputs)?[axis - 2]),
            Self::Conv(_) | Self::ConvInteger(_) | Self::ConvTranspose(_) => along.same_if(axis == 0),
            Self::MaxPool(_) | Self::AveragePool(_) => along.same_if(true),
            Self::GlobalAveragePool
            | Self::GlobalMaxPool
            | Self::InstanceNormalization { .. }
            | Self::GroupNormalization { .. } => along.same_if(axis == 0),
            Self::Resize(op) => along.resized(op),

            Self::Gemm(op) if axis == 0 => {
                let mut locality = along.broadcast(2..inputs.count())?;
                locality.reads.push(Read { port: 0, axis: op.trans_a.into(), reach: Reach::Same });
                Ok(locality)
            }
            Self::MatMul | Self::MatMulInteger
                if inputs.0.iter().skip(2).flatten().all(|zero| zero.element_count() == Some(1))
                    && axis + 1 < shape.len()
                    && inputs.shape(0)?.len() > 1
                    && inputs.shape(1)?.len() > 1 =>
            {
                along.broadcast(0..if axis + 2 == shape.len() { 1 } else { 2 })
            }

            Self::BatchNormalization { .. } if axis == 1 => {
                Ok(along.reading([(0, 1), (1, 0), (2, 0), (3, 0), (4, 0)]))
            }
            Self::BatchNormalization { .. } | Self::LRN { .. } => along.same_if(axis != 1),
            Self::LayerNormalization { axis: first, .. } | Self::RMSNormalization { axis: first, .. } => {
                ensure!(axis < axis_index(*first, shape.len())?, "{WHOLE_AXIS}");
                along.broadcast(0..inputs.count())
            }
            Self::LpNormalization { axis: own, .. } => along.same_if(axis != axis_index(*own, shape.len())?),
            &Self::Softmax { axis: own, flatten } | &Self::LogSoftmax { axis: own, flatten } => {
                along.same_if(!softmax_axes(own, flatten, shape.len())?.contains(&axis))
            }
            Self::Reduce(op) => along.reduced(&op.axes(inputs)?, op.keep_dims),
            Self::ArgMax(op) | Self::ArgMin(op) => {
                along.reduced(&[axis_index(op.axis, inputs.shape(0)?.len())?], op.keep_dims)
            }

            Self::Transpose { perm } => Ok(along.reading([(0, permutation(perm, shape.len())[axis])])),
            Self::DepthToSpace { block, .. } if axis >= 2 => Ok(along.ratio(axis, 1, *block)),
            Self::SpaceToDepth { block, .. } if axis >= 2 => Ok(along.ratio(axis, *block, 1)),
            Self::DepthToSpace { .. } | Self::SpaceToDepth { .. } => along.same_if(axis == 0),
            Self::Gather { axis: own } => {
                let own = axis_index(*own, inputs.shape(0)?.len())?;
                let indexed = inputs.shape(1)?.len();
                if (own..own + indexed).contains(&axis) {
                    return Ok(along.reading([(1, axis - own)]));
                }
                Ok(along.reading([(0, if axis < own { axis } else { axis + 1 - indexed })]))
            }

            Self::Composite(Composite(Kind::Attention(op))) => along.queries(op),
            Self::Expand => along.expanded(),
            Self::Slice => along.sliced(),
            Self::Split { axis: own } if axis_index(*own, shape.len())? == axis => {
                along.input_size(0)?;
                let earlier = outputs[..port].iter().map(|part| part.size(axis).ok_or(Halt::Undetermined));
                Ok(along.parts([(0, 0..size, earlier.sum::<Inferred<_>>()?, 1)]))
            }
            Self::Split { axis: own } => {
                let own = axis_index(*own, shape.len())?;
                if outputs.iter().any(|part| part.size(own).is_none()) {
                    return Err(Halt::Undetermined);
                }
                along.same_if(true)
            }
            Self::Concat { axis: own } if axis_index(*own, shape.len())? == axis => along.joined(),
            Self::Concat { .. } => Ok(along.reading((0..inputs.count()).map(|port| (port, axis)))),
            Self::Pad { mode } => along.padded(*mode),
            Self::Opaque(_) | Self::If => Err(Halt::Invalid("what it needs is unknown".into())),
            _ => along.same_if(false),
        }
    }

    /// Whether it slides a window over the spatial axes: what a tiling's depth counts.
    pub(crate) fn is_windowed(&self) -> bool {
        self.is_convolution()
            || matches!(self.unquantized(), Self::ConvTranspose(_) | Self::MaxPool(_) | Self::AveragePool(_))
    }

    pub(crate) fn is_convolution(&self) -> bool {
        matches!(self.unquantized(), Self::Conv(_) | Self::ConvInteger(_))
    }
}

fn fixed(dim: &Dim) -> Inferred<usize> {
    dim.fixed().ok_or(Halt::Undetermined)
}

/// The rows of an axis: its size or, where an open batch is folded into it, those of one sample.
fn rows(dim: &Dim) -> Inferred<usize> {
    if dim.fixed().is_some() || dim.rows() > 1 { Ok(dim.rows()) } else { Err(Halt::Undetermined) }
}

/// The number of elements before the rows of `axis`, the samples that are folded into it included.
fn before_rows(shape: &[Dim], axis: usize) -> Dim {
    Dim::product(&shape[..=axis]).over(&shape[axis].rows().into())
}

/// One axis of one output, with the node's inputs.
struct Along<'a> {
    inputs: &'a Operands<'a>,
    shape: &'a [Dim],
    axis: usize,
    size: usize,
}

impl Along<'_> {
    fn input_size(&self, port: usize) -> Inferred<usize> {
        fixed(&self.inputs.shape(port)?[self.axis])
    }

    /// Row for row, from each port along the axis given with it.
    fn reading(&self, ports: impl IntoIterator<Item = (usize, usize)>) -> Locality {
        let reads = ports.into_iter().map(|(port, axis)| Read { port, axis, reach: Reach::Same }).collect();
        Locality { reads, cuts: Cuts::anywhere(self.size) }
    }

    fn same_if(&self, is_local: bool) -> Inferred<Locality> {
        ensure!(is_local, "{WHOLE_AXIS}");
        Ok(self.reading([(0, self.axis)]))
    }

    fn first_input(&self, reach: Reach, cuts: Cuts) -> Locality {
        Locality { reads: vec![Read { port: 0, axis: self.axis, reach }], cuts }
    }

    /// Each part is a port, the output rows that it supplies, and its own start and step.
    fn parts(&self, parts: impl IntoIterator<Item = (usize, Range<usize>, usize, usize)>) -> Locality {
        let read = |(port, rows, start, step)| Read {
            port,
            axis: self.axis,
            reach: Reach::Part { rows, start, step },
        };
        Locality { reads: parts.into_iter().map(read).collect(), cuts: Cuts::anywhere(self.size) }
    }

    fn ratio(&self, axis: usize, inputs: usize, outputs: usize) -> Locality {
        let reads = vec![Read { port: 0, axis, reach: Reach::Ratio { inputs, outputs } }];
        Locality { reads, cuts: Cuts::every(outputs, 0, self.size) }
    }

    /// Operands that repeat along the axis are needed whole.
    fn broadcast(&self, ports: Range<usize>) -> Inferred<Locality> {
        let mut varying = Vec::new();
        for port in ports.filter(|&port| self.inputs.get(port).is_some()) {
            let shape = self.inputs.shape(port)?;
            let Some(own) = (self.axis + shape.len()).checked_sub(self.shape.len()) else { continue };
            if shape[own].is_same(&self.shape[self.axis]) {
                varying.push((port, own));
            } else if fixed(&shape[own])? != 1 {
                return Err(Halt::Undetermined);
            }
        }
        Ok(self.reading(varying))
    }

    /// Some queries of attention, with their rows of its mask. What a query sees must not depend on its position.
    fn queries(&self, op: &Attention) -> Inferred<Locality> {
        const MASK: usize = 3;
        let has_a_cache = (MASK + 1..self.inputs.count()).any(|port| self.inputs.get(port).is_some());
        let is_by_position = op.is_causal || op.left_window.is_some() || op.right_window.is_some();
        ensure!(self.axis + 2 == self.shape.len() && !has_a_cache && !is_by_position, "{WHOLE_AXIS}");
        let mut locality = self.broadcast(MASK..MASK + 1)?;
        locality.reads.insert(0, Read { port: 0, axis: self.axis, reach: Reach::Same });
        Ok(locality)
    }

    /// A band states its own shape, so any open size must be one that the operand has already.
    fn expanded(&self) -> Inferred<Locality> {
        let operand = self.inputs.shape(0)?;
        for (from_end, dim) in self.shape.iter().rev().enumerate() {
            let own = operand.iter().rev().nth(from_end);
            if dim.fixed().is_none() && !own.is_some_and(|own| own.is_same(dim)) {
                return Err(Halt::Undetermined);
            }
        }
        self.broadcast(0..1)
    }

    /// Some filters of a convolution: their rows of the operands at `ports`, and the channels of their groups.
    fn filters(&self, conv: &Conv, ports: &[usize]) -> Inferred<Locality> {
        let has_one_per_filter =
            |&port: &usize| self.inputs.get(port).is_some_and(|fact| fact.size(0) == Some(self.size));
        let mut locality =
            self.reading(ports.iter().copied().filter(has_one_per_filter).map(|port| (port, 0)));
        if conv.groups > 1 {
            let by_group = self.ratio(1, self.input_size(0)? / conv.groups, self.size / conv.groups);
            locality.reads.splice(0..0, by_group.reads);
            locality.cuts = by_group.cuts;
        }
        Ok(locality)
    }

    fn window(&self, sweeps: &[Sweep]) -> Inferred<Locality> {
        let sweep = sweeps[self.axis - 2];
        let size = self.input_size(0)?;
        ensure!(size > 0, "its input is empty");
        // A band of nothing but padding would have no input, so it stays with its neighbour.
        let first_inside = (sweep.before + 1).saturating_sub(sweep.extent()).div_ceil(sweep.stride);
        let cuts =
            Cuts::anywhere(self.size).between(first_inside + 1, (sweep.before + size - 1) / sweep.stride);
        Ok(self.first_input(Reach::Window { sweep, size }, cuts))
    }

    /// Cuts lie where an input row starts to contribute.
    fn spread(&self, sweep: Sweep) -> Inferred<Locality> {
        let size = self.input_size(0)?;
        ensure!(size > 0, "its input is empty");
        let last = ((size - 1) * sweep.stride).saturating_sub(sweep.before);
        let cuts = Cuts::every(sweep.stride, sweep.before, self.size).between(0, last);
        Ok(self.first_input(Reach::Spread { sweep, size }, cuts))
    }

    fn resized(&self, op: &Resize) -> Inferred<Locality> {
        ensure!(op.coordinates != Coordinates::TfCropAndResize, "it crops as well as resizes");
        ensure!(self.size <= crate::limits::WINDOW, "its result has too many rows");
        op.scales(self.inputs)?;
        let geometry = op.axis(self.inputs, self.axis)?;
        if let Some(factor) = op.repeats(&geometry) {
            return Ok(self.ratio(self.axis, 1, factor));
        }
        let is_weighable = op.mode == Interpolation::Nearest || self.inputs.dtype(0)?.is_float();
        ensure!(is_weighable, "it interpolates between integers");
        let mut table = Vec::with_capacity(self.size);
        for taps in (0..self.size).map(|row| op.taps(&geometry, row)) {
            ensure!((1..=MOST_TAPS).contains(&taps.len()), "each row mixes {} others", taps.len());
            let end = table.last().map_or(0, |last: &Range<usize>| last.end);
            table.push(taps[0].index..end.max(taps[taps.len() - 1].index + 1));
        }
        // A row that falls on an input row has fewer taps than its neighbours.
        for row in (1..self.size).rev() {
            table[row - 1].start = table[row - 1].start.min(table[row].start);
        }
        Ok(self.first_input(Reach::Table(table), Cuts::anywhere(self.size)))
    }

    /// The rows are those of the input axis that has as many elements before it.
    fn reshaped(&self) -> Inferred<Locality> {
        let input = self.inputs.shape(0)?;
        let before = before_rows(self.shape, self.axis);
        let is_source = |&axis: &usize| input[axis].rows() > 1 && before_rows(input, axis).is_same(&before);
        // A band states its shape, in which one size may be left open.
        let open_axes = self.shape.iter().filter(|dim| dim.fixed().is_none()).count();
        let can_be_stated = open_axes <= 1 && !self.shape.contains(&Dim::Fixed(0));
        let source = (0..input.len()).find(is_source);
        let source = match source {
            Some(source) if can_be_stated => source,
            _ => return Err(Halt::Invalid("it mixes the axis with those before it".into())),
        };
        let rows = input[source].rows();
        let common = greatest_common_divisor(rows, self.size);
        Ok(self.ratio(source, rows / common, self.size / common))
    }

    fn reduced(&self, axes: &[usize], keep_dims: bool) -> Inferred<Locality> {
        let kept =
            (0..self.inputs.shape(0)?.len()).filter(|axis| keep_dims || !axes.contains(axis)).nth(self.axis);
        let kept =
            kept.filter(|axis| !axes.contains(axis)).ok_or_else(|| Halt::Invalid(WHOLE_AXIS.into()))?;
        Ok(self.reading([(0, kept)]))
    }

    fn sliced(&self) -> Inferred<Locality> {
        let Some(bounds) = slice_bounds(self.inputs)?.into_iter().find(|bounds| bounds.axis == self.axis)
        else {
            return self.same_if(true);
        };
        let span = bounds.span(self.input_size(0)?);
        ensure!(span.step > 0, "it reverses the axis");
        Ok(self.parts([(0, 0..self.size, span.start, span.step as usize)]))
    }

    fn joined(&self) -> Inferred<Locality> {
        let mut parts = Vec::new();
        let mut end = 0;
        for port in 0..self.inputs.count() {
            let start = end;
            end += self.input_size(port)?;
            parts.push((port, start..end, 0, 1));
        }
        Ok(self.parts(parts))
    }

    fn padded(&self, mode: PadMode) -> Inferred<Locality> {
        let (before, after) = pad_amounts(self.inputs)?[self.axis];
        let size = self.input_size(0)?;
        let start = (-before).max(0) as usize;
        let cropped = (-after).max(0) as usize;
        let (before, after) = (before.max(0) as usize, after.max(0) as usize);
        ensure!(start + cropped < size, "it crops away the whole axis");
        let kept = size - start - cropped;
        let end = self.size - after;
        let inside = (0, before..end, start, 1);
        if mode == PadMode::Wrap {
            ensure!(before.max(after) <= kept, "it wraps around more than once");
            return Ok(self.parts([
                (0, 0..before, start + kept - before, 1),
                inside,
                (0, end..self.size, start, 1),
            ]));
        }
        // A band with a border also holds the rows that the border is made from.
        let [top, bottom] =
            [before, after].map(|border| 1 + if mode == PadMode::Reflect { border } else { 0 });
        let cuts = Cuts::anywhere(self.size).between(before + top, end.saturating_sub(bottom));
        Ok(Locality { cuts, ..self.parts([inside]) })
    }

    fn quantized(&self, inner: &Op, outputs: &[&Fact]) -> Inferred<Locality> {
        let ports = QuantizedPorts::of(inner, self.inputs.count());
        let mut locality = inner.locality(&ports.inner_operands(self.inputs), outputs, 0, self.axis)?;
        let is_scalar = |port| self.inputs.get(port).is_none_or(|scale| scale.element_count() == Some(1));
        let mut scale_reads = Vec::new();
        for read in &mut locality.reads {
            let port = ports.operands[read.port];
            let is_filters = inner.is_convolution() && self.axis == 1 && read.port == 1;
            read.port = port.data();
            if let QuantizedPort::Scaled(data) = port {
                // The scale and the zero point.
                for port in [data + 1, data + 2].into_iter().filter(|&port| !is_scalar(port)) {
                    ensure!(is_filters, "it has a scale for each row");
                    scale_reads.push(Read { port, axis: 0, reach: Reach::Same });
                }
            }
            ensure!(is_scalar(ports.output_scale), "it has a scale for each row");
            ensure!(!matches!(read.reach, Reach::Part { .. }), "it joins along the axis");
        }
        locality.reads.extend(scale_reads);
        Ok(locality)
    }
}

pub(crate) fn greatest_common_divisor(a: usize, b: usize) -> usize {
    if b == 0 { a } else { greatest_common_divisor(b, a % b) }
}
