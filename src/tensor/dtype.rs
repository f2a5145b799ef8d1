//! Element types.

use std::fmt;

use half::f16;

/// The type of a tensor's elements.
///
/// ```
/// use aidge_rs::DType;
/// assert_eq!(DType::F16.to_string(), "float16");
/// assert_eq!(DType::F16.bytes_for(10), 20);
/// assert!(DType::F16.is_float() && DType::U8.is_integer() && !DType::Bool.is_integer());
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
#[expect(missing_docs, reason = "the numeric variants are named after Rust's types")]
pub enum DType {
    Bool,
    I8,
    I16,
    I32,
    I64,
    U8,
    U16,
    U32,
    U64,
    F16,
    F32,
    F64,
    String,
    /// A type that is carried but not computed with, such as bfloat16 or int4, by its ONNX code.
    Other(i32),
    /// Not a tensor, or the result of an unknown operator whose type the file does not declare.
    #[default]
    Unknown,
}

/// The name and width in bits of each type, indexed by ONNX code.
const BY_CODE: [(DType, &str, usize); 29] = [
    (DType::Unknown, "unknown", 0),
    (DType::F32, "float32", 32),
    (DType::U8, "uint8", 8),
    (DType::I8, "int8", 8),
    (DType::U16, "uint16", 16),
    (DType::I16, "int16", 16),
    (DType::I32, "int32", 32),
    (DType::I64, "int64", 64),
    (DType::String, "string", 0),
    (DType::Bool, "bool", 8),
    (DType::F16, "float16", 16),
    (DType::F64, "float64", 64),
    (DType::U32, "uint32", 32),
    (DType::U64, "uint64", 64),
    (DType::Other(14), "complex64", 64),
    (DType::Other(15), "complex128", 128),
    (DType::Other(16), "bfloat16", 16),
    (DType::Other(17), "float8e4m3fn", 8),
    (DType::Other(18), "float8e4m3fnuz", 8),
    (DType::Other(19), "float8e5m2", 8),
    (DType::Other(20), "float8e5m2fnuz", 8),
    (DType::Other(21), "uint4", 4),
    (DType::Other(22), "int4", 4),
    (DType::Other(23), "float4e2m1", 4),
    (DType::Other(24), "float8e8m0", 8),
    (DType::Other(25), "uint2", 2),
    (DType::Other(26), "int2", 2),
    (DType::Other(27), "float6e2m3", 6),
    (DType::Other(28), "float6e3m2", 6),
];

impl DType {
    pub(crate) fn from_code(code: i32) -> Self {
        BY_CODE.get(code as usize).map_or(Self::Other(code), |row| row.0)
    }

    pub(crate) fn code(self) -> i32 {
        match self {
            Self::Other(code) => code,
            _ => BY_CODE.iter().position(|row| row.0 == self).unwrap_or(0) as i32,
        }
    }

    /// Zero for strings and unknown types.
    pub(crate) fn bits(self) -> usize {
        BY_CODE.get(self.code() as usize).map_or(0, |row| row.2)
    }

    /// The bytes that `count` elements take; zero for strings and unknown types.
    pub fn bytes_for(self, count: usize) -> usize {
        count.saturating_mul(self.bits()).div_ceil(8)
    }

    /// Whether this is float16, float32 or float64.
    pub fn is_float(self) -> bool {
        matches!(self, Self::F16 | Self::F32 | Self::F64)
    }

    /// Whether this is a signed or unsigned integer of 8 to 64 bits.
    pub fn is_integer(self) -> bool {
        use DType::*;
        matches!(self, I8 | I16 | I32 | I64 | U8 | U16 | U32 | U64)
    }

    pub(crate) fn is_signed(self) -> bool {
        self.is_float() || matches!(self, Self::I8 | Self::I16 | Self::I32 | Self::I64)
    }

    pub(crate) fn is_8_bit(self) -> bool {
        matches!(self, Self::I8 | Self::U8)
    }

    /// Whether the interpreter computes with this type.
    pub(crate) fn is_computable(self) -> bool {
        self.is_float() || self.is_integer() || self == Self::Bool
    }
}

impl fmt::Display for DType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match BY_CODE.get(self.code() as usize) {
            Some(row) => f.write_str(row.1),
            None => write!(f, "type {}", self.code()),
        }
    }
}

/// A Rust type that a [`Tensor`](super::Tensor) can hold: `bool`, the integers, `f16`, `f32` and `f64`.
///
/// ```
/// use aidge_rs::{DType, Element};
/// assert_eq!(i8::DTYPE, DType::I8);
/// ```
pub trait Element: sealed::Stored + Default + PartialOrd + fmt::Debug + Send + Sync {
    /// The matching element type.
    const DTYPE: DType;
}

pub(super) mod sealed {
    pub trait Stored: bytemuck::NoUninit + bytemuck::CheckedBitPattern {}
}

macro_rules! elements {
    ($($rust:ty => $dtype:ident),*) => {$(
        impl sealed::Stored for $rust {}
        impl Element for $rust {
            const DTYPE: DType = DType::$dtype;
        }
    )*};
}

elements!(bool => Bool, i8 => I8, i16 => I16, i32 => I32, i64 => I64, u8 => U8, u16 => U16, u32 => U32,
    u64 => U64, f16 => F16, f32 => F32, f64 => F64);
