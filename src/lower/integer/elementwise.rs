//! Groups that work element by element.

use super::fixed_point::Multiplier;
use super::group::{Source, Target};
use super::step::{Curve, Formula, IntegerKind};
use super::tables;
use crate::graph::{Grid, Rounding, Scaled};
use crate::lower::call::Call;
use crate::lower::elementwise::plan;
use crate::lower::epilogue::Activation;
use crate::lower::lowering::Lowering;
use crate::lower::view::View;
use crate::ops::{Binary, Op, Unary, Variadic};
use crate::tensor::{DType, Tensor};

/// The scale of a 16-bit sigmoid or tanh.
const CURVE_SCALE: f32 = 1.0 / 32768.0;

/// From steps of one scale to steps of another.
pub(super) fn ratio(from: Grid, to: Grid) -> Multiplier {
    Multiplier::new(f64::from(from.scale) / f64::from(to.scale))
}

fn product_ratio(a: Grid, b: Grid, to: Grid) -> Multiplier {
    Multiplier::of_product(a.scale, b.scale, to.scale)
}

fn addition(a: Grid, b: Grid, to: Grid, is_difference: bool) -> Formula {
    // The operands are shifted left for precision, as far as still leaves room for their sum.
    let left_shift = if a.dtype.is_8_bit() && b.dtype.is_8_bit() { 20 } else { 15 };
    let common = 2.0 * f64::from(a.scale.max(b.scale));
    let inputs = [a, b].map(|input| Multiplier::new(f64::from(input.scale) / common));
    let output = Multiplier::new(common / (2f64.powi(left_shift) * f64::from(to.scale)));
    Formula::Add { left_shift, inputs, is_difference, output }
}

fn curve(input: Grid, is_tanh: bool) -> Option<Curve> {
    // The curve is a table of samples, and an input is a position in it, in parts of a sample.
    const SAMPLES_PER_UNIT: f64 = 24.0;
    const PARTS_PER_SAMPLE: f64 = 512.0;
    const GREATEST_SHIFT: i32 = 30;
    let mut factor = f64::from(input.scale) * SAMPLES_PER_UNIT * PARTS_PER_SAMPLE;
    let mut shift = 0;
    while factor <= f64::from(i16::MAX) / 2.0 && shift < GREATEST_SHIFT {
        factor *= 2.0;
        shift += 1;
    }
    let suits = input.zero_point == 0 && factor <= f64::from(i16::MAX);
    suits.then_some(Curve { is_tanh, factor: factor as i32, shift })
}

impl Lowering<'_> {
    /// A QuantizeLinear that no operator has taken over.
    pub(super) fn integer_quantize(&mut self, call: &Call) -> Option<()> {
        let rounding = self.graph.rounding();
        let grid = Scaled::of(self.graph, call.id)?.grid(self.graph)?;
        if rounding == Rounding::Onnx && grid.dtype.is_8_bit() {
            return None;
        }
        let target = Target::new(grid, call.result);
        if rounding == Rounding::Tflite
            && let Some(source) = self.source(call, 0)
        {
            let integers = self.requantized(&source, &target);
            return self.finish_group(&target, integers);
        }
        let floats = self.real_input(call, 0).ok()?;
        let order = floats.order();
        let floats = self.emitter.floats(&floats, &order);
        let integers = self.emitter.allocate(grid.dtype, &call.shape, &order);
        let integers = self.integer_step(
            IntegerKind::Quantize(grid.scale, rounding),
            target.bounds,
            &[&floats],
            integers,
        );
        self.finish_group(&target, integers)
    }

    /// `source` as the integers of `target`.
    pub(super) fn requantized(&mut self, source: &Source, target: &Target) -> View {
        if source.grid == target.grid && (target.bounds.min, target.bounds.max) == target.grid.limits() {
            return source.view.clone();
        }
        let multiplier = ratio(source.grid, target.grid);
        self.rescaled(source, [multiplier; 2], target)
    }

    /// `source` times the first multiplier, or below zero the second.
    pub(super) fn rescaled(
        &mut self,
        source: &Source,
        [positive, negative]: [Multiplier; 2],
        target: &Target,
    ) -> View {
        if source.grid.dtype.is_8_bit() && target.grid.dtype.is_8_bit() {
            return self.tabulated(
                source,
                target,
                |x| if x < 0 { negative.apply(x) } else { positive.apply(x) },
            );
        }
        self.map(Formula::Rescale { positive, negative }, [source, source], target)
    }

    /// `function` of each byte of `source`, with both counted from their zero points.
    fn tabulated(&mut self, source: &Source, target: &Target, function: impl Fn(i32) -> i32) -> View {
        let table: [u8; 256] = std::array::from_fn(|byte| {
            let stored = if source.grid.dtype == DType::I8 { i32::from(byte as i8) } else { byte as i32 };
            target.bounds.store(function(stored - source.grid.zero_point)) as u8
        });
        let order = self.kept_order(target.value, &source.view);
        let result = self.emitter.allocate(target.grid.dtype, &source.view.shape, &order);
        self.emitter.look_up(&source.view, &table, &result);
        result
    }

    pub(super) fn integer_function(&mut self, call: &Call) -> Option<()> {
        let mut target = self.target(call)?;
        let source = self.source(call, 0)?;
        let [from, to] = [source.grid, target.grid];
        let rescaling = |slope: f32| Multiplier::of_product(from.scale, slope, to.scale);
        let result = match (self.activation(call.node), call.op) {
            (Some(Activation::Clamp { min, max }), _) => {
                // The later clamps have been applied already, and this one must stay within them.
                let later = target.bounds;
                target.clamp(min, max, Rounding::Tflite);
                target.bounds.min = target.bounds.min.clamp(later.min, later.max);
                target.bounds.max = target.bounds.max.clamp(later.min, later.max);
                self.rescaled(&source, [rescaling(1.0); 2], &target)
            }
            (_, &Op::Unary(Unary::LeakyRelu { alpha })) if alpha >= 0.0 => {
                self.rescaled(&source, [rescaling(1.0), rescaling(alpha)], &target)
            }
            (_, &Op::Unary(function)) if from.dtype.is_8_bit() && to.dtype.is_8_bit() => {
                self.tabulated(&source, &target, |x| tables::evaluate(function, x, from, to))
            }
            (_, Op::Unary(function @ (Unary::Sigmoid | Unary::Tanh)))
                if [from.dtype, to.dtype] == [DType::I16; 2] && to.scale == CURVE_SCALE =>
            {
                let kind = IntegerKind::Curve(curve(from, *function == Unary::Tanh)?);
                let order = self.kept_order(target.value, &source.view);
                let x = self.emitter.arranged(&source.view, &order);
                let samples = self.emitter.constant(&Tensor::vector(tables::SIGMOID_SAMPLES));
                let result = self.emitter.allocate(to.dtype, &call.shape, &order);
                self.integer_step(kind, target.bounds, &[&x, &samples], result)
            }
            _ => return None,
        };
        self.finish_group(&target, result)
    }

    pub(super) fn integer_arithmetic(&mut self, call: &Call) -> Option<()> {
        let target = self.target(call)?;
        let mut a = self.source(call, 0)?;
        let mut b = self.source(call, 1)?;
        let to = target.grid;
        let formula = match call.op {
            Op::Binary(Binary::Add) => addition(a.grid, b.grid, to, false),
            Op::Binary(Binary::Sub) => addition(a.grid, b.grid, to, true),
            Op::Binary(Binary::Mul) => Formula::Mul(product_ratio(a.grid, b.grid, to)),
            Op::Binary(Binary::PRelu) => {
                Formula::PRelu { positive: ratio(a.grid, to), negative: product_ratio(a.grid, b.grid, to) }
            }
            _ if call.operands.count() != 2 || a.grid != to || b.grid != to => return None,
            Op::Variadic(Variadic::Max) => Formula::Max,
            Op::Variadic(Variadic::Min) => Formula::Min,
            _ => return None,
        };
        for source in [&mut a, &mut b] {
            source.view = source.view.clone().with_rank(call.rank());
        }
        let result = self.map(formula, [&a, &b], &target);
        self.finish_group(&target, result)
    }

    /// `formula` of two sources of one rank, which broadcast.
    pub(super) fn map(&mut self, formula: Formula, sources: [&Source; 2], target: &Target) -> View {
        let views = sources.map(|source| source.view.clone());
        let shape: Vec<usize> = views[0].shape.iter().zip(&views[1].shape).map(|(a, b)| *a.max(b)).collect();
        let order = self.common_order(&views, target.value);
        let first = self.emitter.arranged(&views[0], &order);
        let second =
            if views[1] == views[0] { first.clone() } else { self.emitter.arranged(&views[1], &order) };
        let operands = [first, second];
        let result = self.emitter.allocate(target.grid.dtype, &shape, &order);
        let zeros = sources.map(|source| source.grid.zero_point);
        let kind = IntegerKind::Map(formula, zeros, plan(&result, &operands, &order));
        self.integer_step(kind, target.bounds, &operands.each_ref(), result)
    }
}
