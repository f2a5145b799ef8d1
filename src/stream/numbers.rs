//! Nodes for arithmetic on positions and sizes, which are int64. They need no opset past 9.

use super::length::Scaling;
use crate::graph::{Build, Graph, GraphError, ValueId};
use crate::ops::{Binary, Op};
use crate::tensor::{DType, Tensor};

pub(super) type Built<T = ValueId> = Result<T, GraphError>;

/// The opset of Range.
pub(super) const FIRST_OPSET_OF_RANGE: u32 = 11;

/// Adds such nodes to a graph. A single number is a list of one, which broadcasts.
pub(super) trait Numbers: Build + Sized {
    fn opset(&self) -> u32;

    /// `op(value, number)`
    fn with_number(&mut self, op: Binary, value: ValueId, number: i64) -> Built {
        if matches!((op, number), (Binary::Add, 0) | (Binary::Mul | Binary::Div, 1)) {
            return Ok(value);
        }
        let number = self.ints(&[number]);
        self.add(op, &[value, number])
    }

    fn scaled(&mut self, value: ValueId, scaling: Scaling) -> Built {
        let product = self.with_number(Binary::Mul, value, scaling.times)?;
        let sum = self.with_number(Binary::Add, product, scaling.plus)?;
        self.with_number(Binary::Div, sum, scaling.over.get().into())
    }

    fn smaller(&mut self, a: ValueId, b: ValueId) -> Built {
        let is_a = self.add(Binary::Less, &[a, b])?;
        self.add(Op::Where, &[is_a, a, b])
    }

    fn larger(&mut self, a: ValueId, b: ValueId) -> Built {
        let is_b = self.add(Binary::Less, &[a, b])?;
        self.add(Op::Where, &[is_b, b, a])
    }

    /// The nearest of the positions along an axis of `size`.
    fn clamped(&mut self, positions: ValueId, size: ValueId) -> Built {
        let last = self.with_number(Binary::Add, size, -1)?;
        let first = self.ints(&[0]);
        let not_past = self.smaller(positions, last)?;
        self.larger(not_past, first)
    }

    /// The list from 0 to `count`, less one.
    fn counting(&mut self, count: usize) -> Built {
        if count <= crate::limits::RANK || self.opset() < FIRST_OPSET_OF_RANGE {
            return Ok(self.ints(&Vec::from_iter(0..count as i64)));
        }
        let bounds = [0, count as i64, 1].map(|number| self.constant(Tensor::scalar(number)));
        self.add(Op::Range, &bounds)
    }

    /// Entry number `place` of `list`, as an int64.
    fn entry(&mut self, list: ValueId, place: usize) -> Built {
        let place = self.ints(&[place as i64]);
        let entry = self.add(Op::Gather { axis: 0 }, &[list, place])?;
        crate::bands::cast(self, entry, DType::I64)
    }

    /// `list`, which has `length` entries, with `number` in some `places`.
    fn with_entries(&mut self, list: ValueId, length: usize, places: &[usize], number: f64) -> Built {
        let dtype = self.fact(list).dtype();
        let constant = self.fact(list).constant();
        if let Some(mut numbers) = constant.and_then(Tensor::to_i64s) {
            for &place in places {
                numbers[place] = number as i64;
            }
            return Ok(self.constant(Tensor::from_i64s(dtype, vec![length], numbers).unwrap_or_default()));
        }
        let is_replaced =
            self.constant(Tensor::vector(Vec::from_iter((0..length).map(|place| places.contains(&place)))));
        let number = self.constant(scalar(dtype, number));
        self.add(Op::Where, &[is_replaced, number, list])
    }
}

impl Numbers for Graph {
    fn opset(&self) -> u32 {
        Self::opset(self)
    }
}

/// `number`, or the nearest that `dtype` holds.
pub(super) fn scalar(dtype: DType, number: f64) -> Tensor {
    if dtype.is_float() {
        return Tensor::from_f64s(dtype, Vec::new(), vec![number]).unwrap_or_default();
    }
    let count = 2f64.powi(dtype.bits() as i32);
    let least = if dtype.is_signed() { -count / 2.0 } else { 0.0 };
    Tensor::from_i64s(dtype, Vec::new(), vec![number.clamp(least, least + count - 1.0) as i64])
        .unwrap_or_default()
}
