//! What is known of a tensor before the graph runs.

use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;

use super::{DType, Dim, Tensor, element_count, fixed_dims, show_shape, to_dims};

/// A tensor's element type and, as far as they are known, its shape and value.
///
/// ```
/// use aidge_rs::{DType, Dim, Fact};
/// let images = Fact::new(DType::F32, [Dim::named("N"), 3.into(), 32.into(), 32.into()]);
/// assert_eq!(images.to_string(), "float32 Nx3x32x32");
/// assert_eq!((images.dtype(), images.rank()), (DType::F32, Some(4)));
/// assert_eq!(images.shape().unwrap()[0], Dim::named("N"));
/// assert_eq!([images.size(0), images.size(1)], [None, Some(3)]);
/// assert_eq!((images.fixed_shape(), images.bytes()), (None, None));
/// ```
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Fact {
    pub(crate) dtype: DType,
    pub(crate) shape: Option<Vec<Dim>>,
    content: Content,
}

#[derive(Clone, Debug, Default, PartialEq)]
enum Content {
    #[default]
    Unknown,
    Constant(Tensor),
    /// The result of arithmetic on shapes, with at least one open size in it.
    Entries(Arc<[Entry]>),
}

/// One element of a tensor that exporters compute from shapes.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Entry {
    Number(i64),
    /// A size that is not fixed; never negative.
    Open(Dim),
    Unknown,
}

/// Shape arithmetic works on tensors about as long as a shape.
const MOST_ENTRIES: usize = 2 * crate::limits::RANK;

impl Entry {
    pub(crate) fn from_dim(dim: &Dim) -> Self {
        match dim.fixed() {
            Some(size) => Self::Number(size as i64),
            None => Self::Open(dim.clone()),
        }
    }

    /// `None` for a negative number.
    pub(crate) fn to_dim(&self) -> Option<Dim> {
        match self {
            Self::Number(number) => usize::try_from(*number).ok().map(Dim::Fixed),
            Self::Open(dim) => Some(dim.clone()),
            Self::Unknown => Some(Dim::Unknown),
        }
    }

    pub(crate) fn number(&self) -> Option<i64> {
        match self {
            Self::Number(number) => Some(*number),
            _ => None,
        }
    }
}

impl Fact {
    /// A tensor of the given type and shape.
    pub fn new(dtype: DType, shape: impl IntoIterator<Item = impl Into<Dim>>) -> Self {
        Self::of(dtype, Some(shape.into_iter().map(Into::into).collect()))
    }

    pub(crate) fn of(dtype: DType, shape: Option<Vec<Dim>>) -> Self {
        Self { dtype, shape, content: Content::Unknown }
    }

    /// The type of the elements.
    pub fn dtype(&self) -> DType {
        self.dtype
    }

    /// The dimensions, unless even their number is unknown.
    pub fn shape(&self) -> Option<&[Dim]> {
        self.shape.as_deref()
    }

    /// The number of axes.
    pub fn rank(&self) -> Option<usize> {
        self.shape().map(<[Dim]>::len)
    }

    /// The dimensions, if all are known.
    pub fn fixed_shape(&self) -> Option<Vec<usize>> {
        fixed_dims(self.shape()?)
    }

    /// The value: of any constant, and of small tensors that follow from constants and shapes.
    ///
    /// ```
    /// # use aidge_rs::{Fact, Tensor};
    /// let two = Tensor::scalar(2i64);
    /// assert_eq!(Fact::from(two.clone()).constant(), Some(&two));
    /// ```
    pub fn constant(&self) -> Option<&Tensor> {
        match &self.content {
            Content::Constant(tensor) => Some(tensor),
            _ => None,
        }
    }

    /// The size of one axis, if it is known.
    pub fn size(&self, axis: usize) -> Option<usize> {
        self.shape()?.get(axis)?.fixed()
    }

    /// Whether it is a tensor with an open size from `first_axis` on, or of unknown rank.
    pub(crate) fn is_open_from(&self, first_axis: usize) -> bool {
        match self.shape() {
            Some(dims) => dims.iter().skip(first_axis).any(|dim| dim.fixed().is_none()),
            // A sequence or a map has neither a type nor a shape.
            None => self.dtype != DType::Unknown,
        }
    }

    pub(crate) fn element_count(&self) -> Option<usize> {
        self.shape()?.iter().try_fold(1usize, |total, dim| total.checked_mul(dim.fixed()?))
    }

    /// The memory that the elements take, if all sizes are known.
    ///
    /// ```
    /// # use aidge_rs::{DType, Fact};
    /// assert_eq!(Fact::new(DType::F16, [4, 8]).bytes(), Some(64));
    /// ```
    pub fn bytes(&self) -> Option<usize> {
        Some(self.dtype.bytes_for(self.element_count()?))
    }

    pub(crate) fn is_within_limits(&self) -> bool {
        let sizes: Vec<_> = self.shape.iter().flatten().map(|dim| dim.fixed().unwrap_or(1)).collect();
        sizes.len() <= crate::limits::RANK && element_count(&sizes).is_some()
    }

    /// Gives each open dimension the size `size_of(axis)`. Dimensions of one name get the size of the first.
    pub(crate) fn closed<'a>(
        facts: impl IntoIterator<Item = &'a Self>,
        size_of: impl Fn(usize) -> usize,
    ) -> Vec<Self> {
        let mut chosen = HashMap::new();
        let mut close = |(axis, dim): (usize, &Dim)| match dim {
            Dim::Fixed(size) => *size,
            Dim::Symbolic(_) => *chosen.entry(dim.clone()).or_insert_with(|| size_of(axis)),
            Dim::Unknown => size_of(axis),
        };
        let closed =
            |fact: &Self| Self::new(fact.dtype, fact.shape.iter().flatten().enumerate().map(&mut close));
        facts.into_iter().map(closed).collect()
    }

    /// The type and shape alone.
    pub(crate) fn without_content(&self) -> Self {
        Self::of(self.dtype, self.shape.clone())
    }

    pub(crate) fn has_content(&self) -> bool {
        self.content != Content::Unknown
    }

    /// The elements of a short tensor of whole numbers, as far as they are known.
    pub(crate) fn entries(&self) -> Option<Vec<Entry>> {
        let count = self.element_count().filter(|&count| count <= MOST_ENTRIES)?;
        match &self.content {
            Content::Entries(entries) => Some(entries.to_vec()),
            Content::Constant(tensor) => {
                /// Floats from here on are not taken for sizes or indices.
                const TOO_LARGE: f64 = 1e9;
                let whole = |number: f64| {
                    (number.fract() == 0.0 && number.abs() < TOO_LARGE).then_some(number as i64)
                };
                let numbers =
                    tensor.to_i64s().or_else(|| tensor.to_f64s()?.into_iter().map(whole).collect())?;
                Some(numbers.into_iter().map(Entry::Number).collect())
            }
            Content::Unknown if self.dtype.is_integer() => Some(vec![Entry::Unknown; count]),
            Content::Unknown => None,
        }
    }

    /// This fact with known elements; a constant if all of them are numbers.
    pub(crate) fn with_entries(self, entries: Vec<Entry>) -> Self {
        let numbers: Option<Vec<_>> = entries.iter().map(Entry::number).collect();
        match (self.fixed_shape(), numbers) {
            (Some(shape), Some(numbers)) if !self.dtype.is_float() => {
                Tensor::from_i64s(self.dtype, shape, numbers).map_or(self, Self::from)
            }
            (Some(shape), Some(numbers)) => {
                let numbers = numbers.into_iter().map(|number| number as f64).collect();
                Tensor::from_f64s(self.dtype, shape, numbers).map_or(self, Self::from)
            }
            _ if entries.iter().all(|entry| *entry == Entry::Unknown) => self,
            _ if self.element_count() != Some(entries.len()) => self,
            _ => Self { content: Content::Entries(entries.into()), ..self },
        }
    }

    /// All that two facts about one tensor say, or `None` if their types or shapes disagree.
    pub(crate) fn unify(&self, other: &Self) -> Option<Self> {
        let dtype = match (self.dtype, other.dtype) {
            (DType::Unknown, dtype) | (dtype, DType::Unknown) => dtype,
            (a, b) if a == b => a,
            _ => return None,
        };
        let shape = match (&self.shape, &other.shape) {
            (Some(a), Some(b)) if a.len() != b.len() => return None,
            (Some(a), Some(b)) => Some(a.iter().zip(b).map(|(a, b)| a.unify(b)).collect::<Option<_>>()?),
            (a, b) => a.clone().or_else(|| b.clone()),
        };
        let content = if other.has_content() { &other.content } else { &self.content };
        Some(Self { dtype, shape, content: content.clone() })
    }
}

impl From<Tensor> for Fact {
    fn from(tensor: Tensor) -> Self {
        Self {
            dtype: tensor.dtype(),
            shape: Some(to_dims(tensor.shape())),
            content: Content::Constant(tensor),
        }
    }
}

impl fmt::Display for Fact {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.dtype, self.shape().map_or_else(|| "of unknown shape".into(), show_shape))
    }
}
