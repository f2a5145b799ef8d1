//! Operators that sum along axes: reductions, softmax and normalisation.

use super::call::Call;
use super::lowering::Lowering;
use super::step::{Kind, Lanes, Normalization, Pooling};
use super::view::{Order, View, channels_last, row_major, with_innermost};
use crate::ops::{ArgReduce, Reduction, Sweep, axis_index, softmax_axes};
use crate::tensor::DType;

impl Lanes {
    /// The lanes along `axes` of a tensor that is dense in `order`, where they must be neighbours.
    pub(super) fn along(shape: &[usize], order: &[usize], axes: &[usize]) -> Self {
        let size = |axes: &[usize]| axes.iter().map(|&axis| shape[axis]).product::<usize>();
        let is_along = |axis: &usize| axes.contains(axis) && (shape[*axis] > 1 || size(axes) == 1);
        let outer = size(&order[..order.iter().position(is_along).unwrap_or(0)]);
        Self { outer, len: size(axes), inner: size(order) / (outer * size(axes)) }
    }
}

/// An order in which `axes` are neighbours: that of `view`, if it will do.
fn order_for_lanes(view: &View, axes: &[usize]) -> Order {
    let order = view.order();
    let mut runs: Vec<_> =
        order.iter().filter(|&&axis| view.shape[axis] > 1).map(|axis| axes.contains(axis)).collect();
    runs.dedup();
    if runs.into_iter().filter(|&is_along| is_along).count() <= 1 {
        order
    } else {
        with_innermost(order, axes)
    }
}

impl Lowering<'_> {
    pub fn global_pool(&mut self, call: &Call, kind: Reduction) -> Option<()> {
        let source = self.input(call, 0)?;
        if source.quantization.is_some()
            && self.result_quantization(call).is_some()
            && self.has_window_kernel(call)
        {
            let whole = |&kernel: &usize| Sweep { kernel, stride: 1, dilation: 1, before: 0, after: 0 };
            let pooling =
                if kind == Reduction::Max { Pooling::Max } else { Pooling::Average { count_padding: false } };
            return self.pool(call, pooling, &source.shape[2..].iter().map(whole).collect::<Vec<_>>());
        }
        self.reduce(call, kind, &row_major(call.rank())[2..])
    }

    pub fn reduce(&mut self, call: &Call, kind: Reduction, axes: &[usize]) -> Option<()> {
        let source = self.real_input(call, 0).filter(|_| kind != Reduction::LogSumExp)?;
        let order = order_for_lanes(&source, axes);
        let source = match source.quantization {
            Some(_) => self.emitter.arranged(&source, &order),
            None => self.emitter.floats(&source, &order),
        };
        let kind = Kind::Reduce(kind, Lanes::along(&source.shape, &order, axes), source.quantization);
        self.finish_reduced(call, kind, &source, (&order, axes), DType::F32)
    }

    pub fn arg_reduce(&mut self, call: &Call, op: &ArgReduce, largest: bool) -> Option<()> {
        let source = self.real_input(call, 0).filter(|_| !op.select_last)?;
        let (axes, order) = ([axis_index(op.axis, source.rank()).ok()?], source.order());
        let source = self.emitter.floats(&source, &order);
        let kind = Kind::ArgReduce { lanes: Lanes::along(&source.shape, &order, &axes), largest };
        self.finish_reduced(call, kind, &source, (&order, &axes), DType::I64)
    }

    fn finish_reduced(
        &mut self,
        call: &Call,
        kind: Kind,
        source: &View,
        (order, axes): (&[usize], &[usize]),
        dtype: DType,
    ) -> Option<()> {
        let mut shape = source.shape.clone();
        axes.iter().for_each(|&axis| shape[axis] = 1);
        let result = self.emitter.allocate(dtype, &shape, order);
        let result = self.emitter.compute(kind, &[source], result);
        self.finish_reshaped(call, &result)
    }

    pub fn softmax(&mut self, call: &Call, axis: i64, flatten: bool, log: bool) -> Option<()> {
        let source = self.real_input(call, 0)?;
        let axes: Vec<_> = softmax_axes(axis, flatten, call.rank()).ok()?.collect();
        let order = order_for_lanes(&source, &axes);
        let kind = Kind::Softmax { lanes: Lanes::along(&call.shape, &order, &axes), log };
        let source = self.emitter.floats(&source, &order);
        let result = self.emitter.allocate(DType::F32, &call.shape, &order);
        let result = self.emitter.compute(kind, &[&source], result);
        self.finish(call, result)
    }

    pub fn layer_norm(&mut self, call: &Call, axis: i64, epsilon: f32, centered: bool) -> Option<()> {
        let (source, axis) = (self.real_input(call, 0)?, axis_index(axis, call.rank()).ok()?);
        let order = with_innermost(source.order(), &row_major(call.rank())[axis..]);
        let (batch, group_channels) =
            (call.shape[..axis].iter().product(), call.shape[axis..].iter().product());
        let mut row = call.shape.clone();
        row[..axis].fill(1);
        let spread = |view: View| {
            let view = view.with_rank(row.len());
            (view.shape[..axis] == row[..axis]).then(|| view.broadcast(&row))
        };
        let bias = match call.value(2) {
            Some(_) => self.real_input(call, 2)?,
            None => self.emitter.zeros(&row),
        };
        let parameters = [spread(self.real_input(call, 1)?)?, spread(bias)?];
        let normalization = Normalization { batch, pixels: 1, groups: 1, group_channels, epsilon, centered };
        self.normalize(call, normalization, &order, parameters)
    }

    pub fn group_norm(&mut self, call: &Call, groups: usize, epsilon: f32) -> Option<()> {
        let (&[batch, channels], spatial) = call.shape.split_first_chunk()?;
        let (pixels, group_channels) = (spatial.iter().product(), channels / groups);
        let [scale, bias] = [1, 2].map(|port| {
            let view = self.real_input(call, port)?;
            Some(view.reshaped(&[groups, view.count() / groups])?.broadcast(&[groups, group_channels]))
        });
        let normalization = Normalization { batch, pixels, groups, group_channels, epsilon, centered: true };
        self.normalize(call, normalization, &channels_last(call.rank()), [scale?, bias?])
    }

    fn normalize(
        &mut self,
        call: &Call,
        how: Normalization,
        order: &[usize],
        parameters: [View; 2],
    ) -> Option<()> {
        let source = self.real_input(call, 0)?;
        let source = self.emitter.floats(&source, order);
        let [scale, bias] = parameters.map(|view| self.emitter.floats(&view, &row_major(view.rank())));
        let result = self.emitter.allocate(DType::F32, &call.shape, order);
        let result = self.emitter.compute(Kind::Normalize(how), &[&source, &scale, &bias], result);
        self.finish(call, result)
    }
}
