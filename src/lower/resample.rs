//! Resize, as tables of what each output position samples.

use super::call::Call;
use super::epilogue::Quantization;
use super::lowering::Lowering;
use super::step::{Kind, Lanes, Resampling};
use super::view::View;
use crate::ops::{Interpolation, Resize, Tap};
use crate::tensor::Tensor;

/// The tables of a longer axis would be larger than any image that they could serve.
const LONGEST_AXIS: usize = 1 << 24;

/// What the positions along one axis sample: the same number of taps each.
struct Sampling {
    input: usize,
    output: usize,
    indices: Vec<i32>,
    weights: Vec<f32>,
}

impl Sampling {
    /// `None` if some position is extrapolated.
    fn new(op: &Resize, call: &Call, axis: usize) -> Option<Self> {
        let axis =
            op.axis(&call.operands, axis).ok().filter(|axis| axis.input.max(axis.output) <= LONGEST_AXIS)?;
        let rows: Vec<_> = (0..axis.output).map(|index| op.taps(&axis, index)).collect();
        let (mut indices, mut weights) = (Vec::new(), Vec::new());
        let taps = rows.iter().map(Vec::len).max()?;
        for mut row in rows {
            row.resize(taps, Tap { weight: 0.0, ..*row.first()? });
            indices.extend(row.iter().map(|tap| tap.index as i32));
            weights.extend(row.iter().map(|tap| tap.weight));
        }
        Some(Self { input: axis.input, output: axis.output, indices, weights })
    }

    /// Stands in for the second axis of a step that resamples only one.
    fn single() -> Self {
        Self { input: 1, output: 1, indices: vec![0], weights: vec![1.0] }
    }

    fn is_identity(&self) -> bool {
        self.indices.iter().copied().eq(0..self.input as i32)
            && self.input == self.output
            && self.weights.iter().all(|&weight| weight == 1.0)
    }
}

impl Lowering<'_> {
    /// One step takes two axes that are neighbours in memory, so that an image needs no tensor in between.
    pub fn resize(&mut self, call: &Call, op: &Resize) -> Option<()> {
        let interpolates = op.mode != Interpolation::Nearest;
        let mut source = self.input(call, 0)?;
        // Bytes without a scale are interpolated as the numbers that they are, and rounded again.
        let whole = (interpolates && !source.is_real()).then(|| Quantization::of_integers(source.dtype));
        if let Some(whole) = whole {
            source = source.dtype.is_8_bit().then(|| source.with_quantization(Some(whole)))?;
        }
        let order = self.kept_order(call.result, &source);
        let samplings =
            order.iter().map(|&axis| Sampling::new(op, call, axis)).collect::<Option<Vec<_>>>()?;
        let mut view = match interpolates {
            true => self.emitter.floats(&source, &order),
            false => self.emitter.arranged(&source, &order),
        };
        let mut changed =
            samplings.iter().enumerate().filter(|(_, sampling)| !sampling.is_identity()).peekable();
        while let Some((position, rows)) = changed.next() {
            let columns = changed.next_if(|&(next, _)| next == position + 1).map(|(_, columns)| columns);
            let axes = &order[position..=position + usize::from(columns.is_some())];
            view = self.resample(
                &view,
                &order,
                axes,
                [rows, columns.unwrap_or(&Sampling::single())],
                interpolates,
            );
        }
        if let Some(whole) = whole {
            view = self.quantized(&view, whole, call.result).with_quantization(None);
        }
        self.finish(call, view)
    }

    fn resample(
        &mut self,
        source: &View,
        order: &[usize],
        axes: &[usize],
        pair: [&Sampling; 2],
        weighs: bool,
    ) -> View {
        let Lanes { outer, inner, .. } = Lanes::along(&source.shape, order, axes);
        let [input, output] = [pair.map(|axis| axis.input), pair.map(|axis| axis.output)];
        let taps = pair.map(|axis| axis.indices.len() / axis.output);
        let mut tables = Vec::from(pair.map(|axis| Tensor::vector(&axis.indices[..])));
        if weighs {
            tables.extend(pair.map(|axis| Tensor::vector(&axis.weights[..])));
        }
        let mut shape = source.shape.clone();
        axes.iter().zip(output).for_each(|(&axis, size)| shape[axis] = size);
        let result = self.emitter.allocate_like(source, &shape, order);
        let tables = tables.iter().map(|table| self.emitter.constant(table).operand());
        let inputs = std::iter::once(source.operand()).chain(tables).collect();
        let kind = Kind::Resample(Resampling { outer, input, output, taps, inner });
        self.emitter.push(kind, inputs, vec![result.operand()]);
        result
    }
}
