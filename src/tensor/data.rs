//! Constant data, shared between everything that reads it.

use std::borrow::Cow;
use std::fmt;
use std::sync::Arc;

use bytes::Bytes;
use half::f16;
use ndarray::{Array, ArrayD, Dimension};

use super::{DType, Element, element_count, show_shape};

/// An immutable array in row-major order. Cloning shares the data, and equality compares bits.
///
/// ```
/// use aidge_rs::Tensor;
/// let tensor = Tensor::from(ndarray::array![[1.0f32, 2.0], [3.0, 4.0]]);
/// assert_eq!((tensor.dtype(), tensor.shape()), (aidge_rs::DType::F32, &[2, 2][..]));
/// assert_eq!((tensor.len(), tensor.is_empty()), (4, false));
/// ```
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Tensor {
    dtype: DType,
    shape: Vec<usize>,
    data: Data,
}

#[derive(Clone, PartialEq, Eq, Hash)]
enum Data {
    /// Little-endian, and often a window into the model file, so not aligned.
    Bytes(Bytes),
    Strings(Arc<[String]>),
}

/// Why data does not make a tensor, or is not what the caller took it for.
///
/// ```
/// use aidge_rs::{Tensor, TensorError};
/// assert!(matches!(Tensor::new([2, 2], vec![1u8]), Err(TensorError::Size { .. })));
/// ```
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
#[expect(missing_docs, reason = "the messages document the variants")]
pub enum TensorError {
    #[error("elements of type {0} have no fixed width, so bytes cannot hold them")]
    NoWidth(DType),
    #[error("shape {} needs {needed} {unit}, but there are {found}", show_shape(shape))]
    Size { shape: Vec<usize>, needed: usize, found: usize, unit: &'static str },
    #[error("shape {} is past the limit of 2^40 elements", show_shape(shape))]
    TooLarge { shape: Vec<usize> },
    #[error("expected {expected} elements, found {found}")]
    Type { expected: DType, found: DType },
    #[error("expected {expected} axes, found {found}")]
    Rank { expected: usize, found: usize },
}

struct Owned<T>(Vec<T>);

impl<T: Element> AsRef<[u8]> for Owned<T> {
    fn as_ref(&self) -> &[u8] {
        bytemuck::cast_slice(&self.0)
    }
}

impl Tensor {
    /// A tensor of `shape` that takes over `values`.
    ///
    /// ```
    /// # use aidge_rs::Tensor;
    /// assert_eq!(Tensor::new([2, 3], vec![0u8; 6])?.shape(), [2, 3]);
    /// # Ok::<(), aidge_rs::TensorError>(())
    /// ```
    ///
    /// # Errors
    /// If the number of values does not fit the shape.
    pub fn new<T: Element>(shape: impl Into<Vec<usize>>, values: Vec<T>) -> Result<Self, TensorError> {
        Self::vector(values).reshaped(shape.into())
    }

    /// A tensor with one axis.
    ///
    /// ```
    /// # use aidge_rs::Tensor;
    /// assert_eq!(Tensor::vector([1i64, 2, 3]).shape(), [3]);
    /// ```
    pub fn vector<T: Element>(values: impl Into<Vec<T>>) -> Self {
        let values = values.into();
        Self {
            dtype: T::DTYPE,
            shape: vec![values.len()],
            data: Data::Bytes(Bytes::from_owner(Owned(values))),
        }
    }

    /// A tensor with no axes.
    ///
    /// ```
    /// # use aidge_rs::Tensor;
    /// assert!(Tensor::scalar(0.5f32).shape().is_empty());
    /// ```
    pub fn scalar<T: Element>(value: T) -> Self {
        Self { shape: Vec::new(), ..Self::vector([value]) }
    }

    /// Wraps little-endian `bytes` without copying them.
    pub(crate) fn from_bytes(dtype: DType, shape: Vec<usize>, bytes: Bytes) -> Result<Self, TensorError> {
        let needed = dtype.bytes_for(checked_count(&shape)?);
        if needed != bytes.len() && dtype.bits() > 0 {
            return Err(TensorError::Size { shape, needed, found: bytes.len(), unit: "bytes" });
        }
        let is_odd_bool = dtype == DType::Bool && bytes.iter().any(|&byte| byte > 1);
        let bytes = if is_odd_bool { bytes.iter().map(|&byte| byte.min(1)).collect() } else { bytes };
        Ok(Self { dtype, shape, data: Data::Bytes(bytes) })
    }

    /// A tensor of `dtype` over little-endian, row-major `bytes`, which are not copied.
    ///
    /// ```
    /// use aidge_rs::{DType, Tensor};
    /// let tensor = Tensor::from_le_bytes(DType::I16, vec![2], [1, 0, 0, 1])?;
    /// assert_eq!(tensor, Tensor::vector([1i16, 256]));
    /// assert_eq!(tensor.as_le_bytes(), [1, 0, 0, 1]);
    /// # Ok::<(), aidge_rs::TensorError>(())
    /// ```
    ///
    /// # Errors
    /// If the number of bytes does not suit the shape, or the type has no fixed width.
    pub fn from_le_bytes(
        dtype: DType,
        shape: Vec<usize>,
        bytes: impl AsRef<[u8]> + Send + 'static,
    ) -> Result<Self, TensorError> {
        if dtype.bits() == 0 {
            return Err(TensorError::NoWidth(dtype));
        }
        Self::from_bytes(dtype, shape, Bytes::from_owner(bytes))
    }

    /// The elements as little-endian, row-major bytes; none for strings.
    pub fn as_le_bytes(&self) -> &[u8] {
        self.bytes()
    }

    /// A tensor of `strings`, in row-major order.
    ///
    /// # Errors
    /// If their number does not suit the shape.
    pub fn from_strings(shape: Vec<usize>, strings: Vec<String>) -> Result<Self, TensorError> {
        Self { dtype: DType::String, shape: vec![strings.len()], data: Data::Strings(strings.into()) }
            .reshaped(shape)
    }

    /// The type of the elements.
    pub fn dtype(&self) -> DType {
        self.dtype
    }

    /// The size of each axis.
    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    /// The number of elements.
    pub fn len(&self) -> usize {
        self.shape.iter().product()
    }

    /// Whether some axis has size zero.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The elements in row-major order; borrowed where they are aligned.
    ///
    /// ```
    /// # use aidge_rs::Tensor;
    /// let tensor = Tensor::vector([1i8, -1]);
    /// assert_eq!(*tensor.values::<i8>()?, [1, -1]);
    /// assert!(tensor.values::<u8>().is_err());
    /// # Ok::<(), aidge_rs::TensorError>(())
    /// ```
    ///
    /// # Errors
    /// If `T` is not the tensor's element type.
    pub fn values<T: Element>(&self) -> Result<Cow<'_, [T]>, TensorError> {
        if T::DTYPE != self.dtype {
            return Err(TensorError::Type { expected: T::DTYPE, found: self.dtype });
        }
        Ok(match bytemuck::checked::try_cast_slice(self.bytes()) {
            Ok(aligned) => Cow::Borrowed(aligned),
            Err(_) => Cow::Owned(self.map(|value: T| value)),
        })
    }

    /// A copy as an `ndarray` array.
    ///
    /// ```
    /// # use aidge_rs::Tensor;
    /// assert_eq!(Tensor::new([2, 2], vec![1, 2, 3, 4])?.to_array::<i32>()?[[1, 0]], 3);
    /// # Ok::<(), aidge_rs::TensorError>(())
    /// ```
    ///
    /// # Errors
    /// If `T` is not the tensor's element type.
    pub fn to_array<T: Element>(&self) -> Result<ArrayD<T>, TensorError> {
        ArrayD::from_shape_vec(self.shape.clone(), self.values()?.into_owned())
            .map_err(|_| TensorError::TooLarge { shape: self.shape.clone() })
    }

    /// The elements of a string tensor.
    ///
    /// ```
    /// # use aidge_rs::Tensor;
    /// assert_eq!(Tensor::vector([1u8]).strings(), None);
    /// ```
    pub fn strings(&self) -> Option<&[String]> {
        match &self.data {
            Data::Strings(strings) => Some(strings),
            Data::Bytes(_) => None,
        }
    }

    /// Little-endian; empty for strings.
    pub(crate) fn bytes(&self) -> &Bytes {
        static NONE: Bytes = Bytes::new();
        match &self.data {
            Data::Bytes(bytes) => bytes,
            Data::Strings(_) => &NONE,
        }
    }

    /// The same data under another shape.
    pub(crate) fn reshaped(&self, shape: Vec<usize>) -> Result<Self, TensorError> {
        let needed = checked_count(&shape)?;
        if needed != self.len() {
            return Err(TensorError::Size { shape, needed, found: self.len(), unit: "elements" });
        }
        Ok(Self { dtype: self.dtype, shape, data: self.data.clone() })
    }

    /// The elements of an integer or bool tensor. A `u64` keeps its bits.
    pub(crate) fn to_i64s(&self) -> Option<Vec<i64>> {
        Some(match self.dtype {
            DType::Bool | DType::U8 => self.map(|v: u8| v.into()),
            DType::I8 => self.map(|v: i8| v.into()),
            DType::I16 => self.map(|v: i16| v.into()),
            DType::U16 => self.map(|v: u16| v.into()),
            DType::I32 => self.map(|v: i32| v.into()),
            DType::U32 => self.map(|v: u32| v.into()),
            DType::I64 | DType::U64 => self.map(|v: i64| v),
            _ => return None,
        })
    }

    /// The elements of any numeric or bool tensor.
    pub(crate) fn to_f64s(&self) -> Option<Vec<f64>> {
        Some(match self.dtype {
            DType::F16 => self.map(f16::to_f64),
            DType::F32 => self.map(|v: f32| v.into()),
            DType::F64 => self.map(|v: f64| v),
            DType::U64 => self.map(|v: u64| v as f64),
            _ => self.to_i64s()?.into_iter().map(|v| v as f64).collect(),
        })
    }

    /// The only element of a numeric or bool tensor.
    pub(crate) fn to_scalar(&self) -> Option<f64> {
        if self.len() != 1 {
            return None;
        }
        self.to_f64s()?.pop()
    }

    /// Rounds `values` to a float type.
    pub(crate) fn from_f64s(dtype: DType, shape: Vec<usize>, values: Vec<f64>) -> Result<Self, TensorError> {
        match dtype {
            DType::F16 => Self::new(shape, values.into_iter().map(f16::from_f64).collect()),
            DType::F32 => Self::new(shape, values.iter().map(|&v| v as f32).collect()),
            DType::F64 => Self::new(shape, values),
            found => Err(TensorError::Type { expected: DType::F32, found }),
        }
    }

    /// Wraps `values` around into an integer type; for bool, all but zero is true.
    pub(crate) fn from_i64s(dtype: DType, shape: Vec<usize>, values: Vec<i64>) -> Result<Self, TensorError> {
        if dtype == DType::Bool {
            return Self::new(shape, values.iter().map(|&v| v != 0).collect());
        }
        if !dtype.is_integer() {
            return Err(TensorError::Type { expected: DType::I64, found: dtype });
        }
        let width = dtype.bytes_for(1);
        let bytes: Vec<u8> = values.iter().flat_map(|v| v.to_le_bytes().into_iter().take(width)).collect();
        Self::from_bytes(dtype, shape, bytes.into())
    }

    fn map<T: Element, U>(&self, convert: impl Fn(T) -> U) -> Vec<U> {
        self.bytes()
            .chunks_exact(size_of::<T>())
            .map(bytemuck::checked::pod_read_unaligned)
            .map(convert)
            .collect()
    }
}

fn checked_count(shape: &[usize]) -> Result<usize, TensorError> {
    element_count(shape).ok_or_else(|| TensorError::TooLarge { shape: shape.to_vec() })
}

impl<T: Element, D: Dimension> From<Array<T, D>> for Tensor {
    fn from(array: Array<T, D>) -> Self {
        Self { shape: array.shape().to_vec(), ..Self::vector(array.into_iter().collect::<Vec<_>>()) }
    }
}

/// A copy with a fixed number of axes.
///
/// ```
/// use aidge_rs::ndarray::{Array1, Array2, array};
/// let tensor = aidge_rs::Tensor::vector([1u8, 2]);
/// assert_eq!(Array1::try_from(&tensor), Ok(array![1u8, 2]));
/// assert_eq!(Array2::<u8>::try_from(&tensor).unwrap_err().to_string(), "expected 2 axes, found 1");
/// ```
impl<T: Element, D: Dimension> TryFrom<&Tensor> for Array<T, D> {
    type Error = TensorError;

    fn try_from(tensor: &Tensor) -> Result<Self, TensorError> {
        let (expected, found) = (D::NDIM.unwrap_or_default(), tensor.shape.len());
        tensor.to_array()?.into_dimensionality().map_err(|_| TensorError::Rank { expected, found })
    }
}

impl Default for Tensor {
    /// One float32 zero, which is also what ONNX's ConstantOfShape fills with by default.
    fn default() -> Self {
        Self::vector([0f32])
    }
}

impl fmt::Debug for Tensor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const MOST_SHOWN: usize = 16;
        write!(f, "{} {}", self.dtype, show_shape(&self.shape))?;
        if self.len() <= MOST_SHOWN
            && let Some(values) = self.to_f64s()
        {
            write!(f, " {values:?}")?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_unaligned_bytes() {
        let file = Tensor::vector([0u32, 0x8000_0000, 0x3f]).bytes().slice(5..9);
        let tensor = Tensor::from_bytes(DType::F32, vec![1], file).unwrap();
        assert_eq!(*tensor.values::<f32>().unwrap(), [1.0]);
    }

    #[test]
    fn any_nonzero_byte_is_true() {
        let tensor = Tensor::from_bytes(DType::Bool, vec![2], Bytes::from_static(&[0, 7])).unwrap();
        assert_eq!(*tensor.values::<bool>().unwrap(), [false, true]);
    }

    #[test]
    fn a_transposed_array_is_stored_row_major() {
        let tensor = Tensor::from(ndarray::array![[1, 2], [3, 4]].reversed_axes());
        assert_eq!(tensor.to_i64s().unwrap(), [1, 3, 2, 4]);
    }
}
