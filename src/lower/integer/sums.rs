//! Reductions, whole or in bands.
//!
//! An average over bands comes as `ReduceSum(Cast(band))` for each band, a running Add of these int32 sums,
//! and a Cast to float32 with a short chain of arithmetic by constants. The order of that chain tells the
//! two kinds apart, which TFLite rounds differently:
//!
//! ```text
//! a pool:  Div(count), Sub(zero point), Mul(scale)
//! a mean:  Sub(count * zero point), Mul(scale), Div(count)
//! ```
//!
//! A sum, a maximum or a minimum ends as a mean does, with a count of one.

use super::elementwise::ratio;
use super::group::{Source, Target};
use super::step::{Bounds, Fold, Formula, IntegerKind};
use crate::graph::{Grid, NodeId, ValueId};
use crate::lower::call::Call;
use crate::lower::lanes::{order_for_lanes, reduced_shape};
use crate::lower::lowering::Lowering;
use crate::lower::step::Lanes;
use crate::lower::view::View;
use crate::ops::{ArgReduce, Binary, Op, Reduction, axis_index};
use crate::tensor::DType;

/// Whether the sum of `count` elements of `dtype`, less as many zero points, fits 32 bits.
pub(super) fn sum_fits(count: usize, dtype: DType) -> bool {
    count < 1 << (31 - dtype.bits())
}

impl Lowering<'_> {
    /// A Cast of bytes to int32 that is only summed. The step reads the bytes, so no widened copy is made.
    pub(super) fn sum_of_widened(&mut self, cast: &Call) -> Option<()> {
        if *cast.op != (Op::Cast { to: DType::I32 }) || !cast.operands.dtype(0).ok()?.is_8_bit() {
            return None;
        }
        let sum = self.call(self.sole_reader(cast.result)?).ok()?;
        let Op::Reduce(reduce) = sum.node.op else { return None };
        if reduce.kind != Reduction::Sum || sum.value(0) != Some(cast.result) {
            return None;
        }
        let axes = reduce.axes(&sum.operands).ok()?;
        let bytes = self.input(cast, 0).ok()?;
        let sums = self.folded_lanes(Fold::Sum, &bytes, &axes);
        self.absorb(sum.id);
        self.finish_reshaped(&sum, &sums);
        Some(())
    }

    /// The Cast to float32 that starts the end of an average over bands.
    pub(super) fn average_of_sums(&mut self, cast: &Call) -> Option<()> {
        use Binary::{Div, Mul, Sub};
        let dtype = cast.operands.dtype(0).ok()?;
        if *cast.op != (Op::Cast { to: DType::F32 }) || !(dtype == DType::I32 || dtype.is_8_bit()) {
            return None;
        }
        let first = self.link_after(cast.result)?;
        let second = self.link_after(first.result)?;
        let third = self.link_after(second.result)?;
        let links = [first, second, third];
        let mut target = self.target_of(third.node)?;
        target.nodes.extend(links.map(|link| link.node));
        let (is_pool, count, offset, scale) =
            match (links.map(|link| link.op), links.map(|link| link.constant)) {
                ([Div, Sub, Mul], [count, zero_point, scale]) => (true, count, zero_point, scale),
                ([Sub, Mul, Div], [offset, scale, count]) => (false, count, offset, scale),
                _ => return None,
            };
        // A large offset has lost bits as a float, but that of a mean is a multiple of the count.
        let terms = if is_pool { 1.0 } else { count };
        let zero_point = (offset / terms).round();
        let are_whole = count.fract() == 0.0 && (zero_point * terms) as f32 == offset as f32;
        if !are_whole || count < 1.0 || !sum_fits(count as usize, target.grid.dtype) || scale <= 0.0 {
            return None;
        }
        let view = self.input(cast, 0).ok()?;
        let mut grid = Grid { scale: scale as f32, zero_point: zero_point as i32, ..target.grid };
        let result = if is_pool {
            if grid != target.grid {
                // 16 bits hold the average, whether the bytes are signed or not.
                grid.dtype = DType::I16;
            }
            let sums = Source { view, grid: Grid { zero_point: 0, dtype: DType::I32, ..grid } };
            let mut unscaled = Target::new(grid, target.value);
            unscaled.bounds = unscaled.bounds_without_zero();
            let view = self.map(Formula::Divide(count as i32), [&sums, &sums], &unscaled);
            self.requantized(&Source { view, grid }, &target)
        } else {
            self.mean_of_sums(view, grid, count as usize, count as usize, &target)
        };
        self.finish_group(&target, result)
    }

    /// The one node that reads `value`, if it is arithmetic with a scalar constant on its right.
    fn link_after(&mut self, value: ValueId) -> Option<Link> {
        let node = self.sole_reader(value)?;
        let reader = &self.graph[node];
        let Op::Binary(op) = reader.op else { return None };
        let result = reader.output(0)?;
        if reader.input(0) != Some(value)
            || self.graph[result].fact().shape() != self.graph[value].fact().shape()
        {
            return None;
        }
        Some(Link { node, op, constant: self.scalar(reader.input(1)?)?, result })
    }

    /// From `sums` of `count` elements on `grid` to their real sum over `divisor`.
    fn mean_of_sums(
        &mut self,
        sums: View,
        grid: Grid,
        count: usize,
        divisor: usize,
        target: &Target,
    ) -> View {
        let multiplier = ratio(grid, target.grid).divided_by(divisor);
        let grid =
            Grid { zero_point: grid.zero_point.saturating_mul(count as i32), dtype: DType::I32, ..grid };
        self.rescaled(&Source { view: sums, grid }, [multiplier; 2], target)
    }

    /// Without `axes`, along all spatial ones.
    pub(super) fn integer_reduce(
        &mut self,
        call: &Call,
        kind: Reduction,
        axes: Option<Vec<usize>>,
    ) -> Option<()> {
        let target = self.target(call)?;
        let Source { view, grid } = self.source(call, 0)?;
        let axes = axes.unwrap_or_else(|| (2..view.rank()).collect());
        let count: usize = axes.iter().map(|&axis| view.shape[axis]).product();
        let result = match kind {
            Reduction::Mean | Reduction::Sum if sum_fits(count, grid.dtype) => {
                let sums = self.folded_lanes(Fold::Sum, &view, &axes);
                self.mean_of_sums(sums, grid, count, if kind == Reduction::Mean { count } else { 1 }, &target)
            }
            Reduction::Max | Reduction::Min => {
                let view = self.folded_lanes(
                    if kind == Reduction::Max { Fold::Max } else { Fold::Min },
                    &view,
                    &axes,
                );
                self.requantized(&Source { view, grid }, &target)
            }
            _ => return None,
        };
        self.finish_group(&target, result)
    }

    /// ArgMax and ArgMin.
    pub(super) fn integer_search(&mut self, call: &Call, op: &ArgReduce) -> Option<()> {
        if op.select_last {
            return None;
        }
        let source = self.source(call, 0)?;
        let fold = if matches!(call.op, Op::ArgMax(_)) { Fold::ArgMax } else { Fold::ArgMin };
        let positions =
            self.folded_lanes(fold, &source.view, &[axis_index(op.axis, source.view.rank()).ok()?]);
        self.finish_reshaped(call, &positions);
        Some(())
    }

    /// The result keeps `axes`, with one element along each.
    fn folded_lanes(&mut self, fold: Fold, view: &View, axes: &[usize]) -> View {
        let order = order_for_lanes(view, axes);
        let view = self.emitter.arranged(view, &order);
        let dtype = match fold {
            Fold::Sum => DType::I32,
            Fold::Max | Fold::Min => view.dtype,
            Fold::ArgMax | Fold::ArgMin => DType::I64,
        };
        let result = self.emitter.allocate(dtype, &reduced_shape(&view.shape, axes), &order);
        let kind = IntegerKind::Fold(fold, Lanes::along(&view.shape, &order, axes));
        self.integer_step(kind, Bounds::NONE, &[&view], result)
    }
}

/// One node of the chain that ends an average.
#[derive(Clone, Copy)]
struct Link {
    node: NodeId,
    op: Binary,
    constant: f64,
    result: ValueId,
}

#[cfg(test)]
mod tests {
    use crate::graph::{Build, Graph};
    use crate::lower::{Options, lower};
    use crate::ops::{Op, Reduce, Reduction};
    use crate::tensor::{DType, Fact};

    #[test]
    fn a_sum_of_bytes_makes_no_widened_copy() {
        let mut graph = Graph::new(17);
        let bytes = graph.add_input("x", Fact::new(DType::I8, [1, 4, 32, 32])).unwrap();
        let widened = graph.add(Op::Cast { to: DType::I32 }, &[bytes]).unwrap();
        let axes = graph.ints(&[2, 3]);
        let sums = graph.add(Reduce::new(Reduction::Sum), &[widened, axes]).unwrap();
        graph.add_output("y", sums).unwrap();
        assert!(lower(&graph, &Options::default()).unwrap().arena_bytes < 4 * 32 * 32);
    }
}
