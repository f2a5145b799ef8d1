//! The two types that arithmetic happens in, and the way between them and a tensor's bytes.
//!
//! A float32 sum, product or quotient that is computed in `f64` and then rounded is the float32 result, and
//! `i128` holds both `i64` and `u64`.

use std::ops::Range;

use half::f16;

use super::Evaluated;
use crate::tensor::{Broadcast, DType, Tensor};

pub(super) trait Number: Copy + PartialOrd + From<bool> + From<u8> {
    /// Replaces `values` with the elements that `bytes` hold.
    fn decode(dtype: DType, bytes: &[u8], values: &mut Vec<Self>);
    /// Appends `values` to `bytes`; floats round and integers wrap.
    fn encode(dtype: DType, values: &[Self], bytes: &mut Vec<u8>);
    fn plus(self, other: Self) -> Self;
    fn minus(self, other: Self) -> Self;
    fn times(self, other: Self) -> Self;
    /// An integer quotient rounds toward zero, and is zero for a divisor of zero.
    fn over(self, divisor: Self) -> Self;
    /// An integer quotient rounds down. `count` must be positive.
    fn over_floored(self, count: Self) -> Self;
    /// With the sign of `self`.
    fn remainder(self, divisor: Self) -> Self;
    fn of(count: usize) -> Self;
    /// As an integer in two's complement, and back.
    fn bits(self) -> i128;
    fn of_bits(bits: i128) -> Self;
    /// The least and the greatest value of `dtype`.
    fn limits(dtype: DType) -> (Self, Self);

    fn zero() -> Self {
        false.into()
    }

    fn is_unordered(self) -> bool {
        self.partial_cmp(&self).is_none()
    }

    /// Unlike `f64::max`, this keeps NaN.
    fn larger(self, other: Self) -> Self {
        if other > self || other.is_unordered() { other } else { self }
    }

    fn smaller(self, other: Self) -> Self {
        if other < self || other.is_unordered() { other } else { self }
    }

    fn magnitude(self) -> Self {
        if self <= Self::zero() { Self::zero().minus(self) } else { self }
    }
}

/// Calls a generic function with the [`Number`] that holds every value of a type.
macro_rules! widened {
    ($dtype:expr, $($function:ident)::+($($argument:expr),*)) => {
        if $dtype.is_float() {
            $($function)::+::<f64>($($argument),*)
        } else {
            $($function)::+::<i128>($($argument),*)
        }
    };
}
pub(super) use widened;

/// `$narrow` is the integer that a value becomes on its way into fewer than 32 bits.
macro_rules! codec {
    ($wide:ty, $narrow:ty) => {
        fn decode(dtype: DType, bytes: &[u8], values: &mut Vec<Self>) {
            macro_rules! read {
                ($convert:expr) => {
                    values.extend(bytes.as_chunks().0.iter().map(|&bytes| $convert(bytes) as $wide))
                };
            }
            values.clear();
            match dtype {
                DType::I8 => read!(i8::from_le_bytes),
                DType::I16 => read!(i16::from_le_bytes),
                DType::I32 => read!(i32::from_le_bytes),
                DType::I64 => read!(i64::from_le_bytes),
                DType::U16 => read!(u16::from_le_bytes),
                DType::U32 => read!(u32::from_le_bytes),
                DType::U64 => read!(u64::from_le_bytes),
                DType::F16 => read!(|bytes| f16::from_le_bytes(bytes).to_f32()),
                DType::F32 => read!(f32::from_le_bytes),
                DType::F64 => read!(f64::from_le_bytes),
                _ => read!(u8::from_le_bytes),
            }
        }

        fn encode(dtype: DType, values: &[Self], bytes: &mut Vec<u8>) {
            macro_rules! write {
                ($convert:expr) => {
                    bytes.extend(values.iter().flat_map(|&value| $convert(value).to_le_bytes()))
                };
            }
            match dtype {
                DType::Bool => write!(|value| u8::from(value != Self::zero())),
                DType::I16 | DType::U16 => write!(|value| value as $narrow as u16),
                DType::I32 => write!(|value| value as i32),
                DType::I64 => write!(|value| value as i64),
                DType::U32 => write!(|value| value as u32),
                DType::U64 => write!(|value| value as u64),
                DType::F16 => write!(|value| f16::from_f64(value as f64)),
                DType::F32 => write!(|value| value as f32),
                DType::F64 => write!(|value| value as f64),
                _ => write!(|value| value as $narrow as u8),
            }
        }

        fn of(count: usize) -> Self {
            count as $wide
        }

        fn bits(self) -> i128 {
            self as i128
        }

        fn of_bits(bits: i128) -> Self {
            bits as $wide
        }
    };
}

impl Number for f64 {
    codec!(f64, i32);

    fn plus(self, other: Self) -> Self {
        self + other
    }

    fn minus(self, other: Self) -> Self {
        self - other
    }

    fn times(self, other: Self) -> Self {
        self * other
    }

    fn over(self, divisor: Self) -> Self {
        self / divisor
    }

    fn over_floored(self, count: Self) -> Self {
        self / count
    }

    fn remainder(self, divisor: Self) -> Self {
        self % divisor
    }

    fn limits(dtype: DType) -> (Self, Self) {
        if dtype.is_float() {
            return (Self::NEG_INFINITY, Self::INFINITY);
        }
        let (least, greatest) = i128::limits(dtype);
        (least as Self, greatest as Self)
    }
}

impl Number for i128 {
    codec!(i128, i128);

    fn plus(self, other: Self) -> Self {
        self.wrapping_add(other)
    }

    fn minus(self, other: Self) -> Self {
        self.wrapping_sub(other)
    }

    fn times(self, other: Self) -> Self {
        self.wrapping_mul(other)
    }

    fn over(self, divisor: Self) -> Self {
        self.checked_div(divisor).unwrap_or(0)
    }

    fn over_floored(self, count: Self) -> Self {
        self.div_euclid(count)
    }

    fn remainder(self, divisor: Self) -> Self {
        self.checked_rem(divisor).unwrap_or(0)
    }

    fn limits(dtype: DType) -> (Self, Self) {
        let count = 1 << dtype.bits();
        match dtype {
            DType::Bool => (0, 1),
            DType::I8 | DType::I16 | DType::I32 | DType::I64 => (-count / 2, count / 2 - 1),
            _ => (0, count - 1),
        }
    }
}

/// Replaces `values` with the elements of `tensor` in `range`.
pub(super) fn read<T: Number>(tensor: &Tensor, range: Range<usize>, values: &mut Vec<T>) {
    let bytes = tensor.bytes();
    let width = bytes.len().checked_div(tensor.len()).unwrap_or(0);
    T::decode(tensor.dtype(), &bytes[range.start * width..range.end * width], values);
}

/// Replaces `values` with the elements in `range` of a tensor of numbers.
pub(crate) fn read_f64s(tensor: &Tensor, range: Range<usize>, values: &mut Vec<f64>) {
    read(tensor, range, values);
}

pub(super) fn load<T: Number>(tensor: &Tensor) -> Vec<T> {
    let mut values = Vec::new();
    T::decode(tensor.dtype(), tensor.bytes(), &mut values);
    values
}

pub(super) fn store<T: Number>(dtype: DType, shape: &[usize], values: &[T]) -> Evaluated {
    let mut bytes = Vec::with_capacity(dtype.bytes_for(values.len()));
    T::encode(dtype, values, &mut bytes);
    Ok(Tensor::from_bytes(dtype, shape.to_vec(), bytes.into())?)
}

/// Few enough widened elements to stay in the cache.
const CHUNK: usize = 1024;

/// `function` of the elements of `operands`, which must broadcast to `shape`.
pub(super) fn zip<T: Number, const N: usize>(
    operands: [&Tensor; N],
    dtype: DType,
    shape: &[usize],
    function: &dyn Fn([T; N]) -> T,
) -> Evaluated {
    let plan = Broadcast::new(shape, operands.map(Tensor::shape));
    let (length, steps) = plan.run();
    let mut bytes = Vec::with_capacity(dtype.bytes_for(shape.iter().product()));
    let mut chunks = operands.map(|_| Vec::new());
    let mut results = Vec::new();
    for starts in plan.run_starts() {
        for done in (0..length).step_by(CHUNK) {
            let count = CHUNK.min(length - done);
            for (k, chunk) in chunks.iter_mut().enumerate() {
                let start = starts[k] + done * steps[k];
                read(operands[k], start..start + (count - 1) * steps[k] + 1, chunk);
            }
            results.clear();
            results.extend((0..count).map(|i| function(std::array::from_fn(|k| chunks[k][i * steps[k]]))));
            T::encode(dtype, &results, &mut bytes);
        }
    }
    Ok(Tensor::from_bytes(dtype, shape.to_vec(), bytes.into())?)
}

/// `vector` shaped so that it broadcasts along `axis` of a tensor with `rank` axes.
pub(super) fn along_axis(vector: &Tensor, axis: usize, rank: usize) -> Evaluated {
    Ok(vector.reshaped((0..rank).map(|k| if k == axis { vector.len() } else { 1 }).collect())?)
}
