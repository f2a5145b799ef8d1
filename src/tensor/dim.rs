//! Dimensions: fixed, symbolic or unknown.

use std::fmt;
use std::sync::Arc;

/// The size of one axis.
///
/// ```
/// use aidge_rs::Dim;
/// assert_eq!(Dim::from(224).fixed(), Some(224));
/// assert_eq!(Dim::named("batch").fixed(), None);
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Dim {
    /// A known size.
    Fixed(usize),
    /// A size that follows from the open sizes of the graph's inputs.
    Symbolic(Symbolic),
    /// A size that is only known once the graph runs.
    Unknown,
}

/// A product of a number and named sizes, such as `3*batch`.
///
/// ```
/// use aidge_rs::Dim;
/// let Dim::Symbolic(size) = Dim::named("batch") else { unreachable!() };
/// assert_eq!(size.to_string(), "batch");
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Symbolic(Arc<Product>);

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct Product {
    factor: usize,
    /// Sorted, with repeats.
    names: Vec<Arc<str>>,
}

/// Longer products arise in no real model, and repeated squaring would make them grow without bound.
const MOST_NAMES: usize = 8;

impl Dim {
    /// An open size. Dimensions with the same name are equal.
    pub fn named(name: &str) -> Self {
        Self::from_product(Product { factor: 1, names: vec![name.into()] })
    }

    /// The size, if it is known.
    pub fn fixed(&self) -> Option<usize> {
        match self {
            Self::Fixed(size) => Some(*size),
            _ => None,
        }
    }

    /// The size with each open factor counted as one: the rows of one sample, where a batch is folded into an axis.
    pub(crate) fn rows(&self) -> usize {
        self.as_product().map_or(1, |product| product.factor)
    }

    /// Whether both are certain to be the same size; unlike `==`, false for two unknown sizes.
    pub(crate) fn is_same(&self, other: &Self) -> bool {
        self == other && *self != Self::Unknown
    }

    /// The better known of two sizes that must be equal, or `None` if they cannot be.
    pub(crate) fn unify(&self, other: &Self) -> Option<Self> {
        match (self, other) {
            (Self::Fixed(a), Self::Fixed(b)) if a != b => None,
            (_, Self::Fixed(_)) | (Self::Unknown, _) => Some(other.clone()),
            _ => Some(self.clone()),
        }
    }

    /// Saturates, so that an overflow meets the limit on tensor sizes.
    pub(crate) fn times(&self, other: &Self) -> Self {
        let (Some(mut a), Some(b)) = (self.as_product(), other.as_product()) else { return Self::Unknown };
        a.factor = a.factor.saturating_mul(b.factor);
        a.names.extend(b.names);
        a.names.sort();
        Self::from_product(a)
    }

    /// The quotient where it is certain to be whole, else unknown.
    pub(crate) fn over(&self, divisor: &Self) -> Self {
        let (Some(mut a), Some(b)) = (self.as_product(), divisor.as_product()) else { return Self::Unknown };
        if b.factor == 0 || a.factor % b.factor != 0 {
            return Self::Unknown;
        }
        a.factor /= b.factor;
        for name in &b.names {
            match a.names.iter().position(|known| known == name) {
                Some(place) => a.names.remove(place),
                None => return Self::Unknown,
            };
        }
        Self::from_product(a)
    }

    pub(crate) fn plus(&self, other: &Self) -> Self {
        match (self.as_product(), other.as_product()) {
            (Some(Product { factor: 0, .. }), _) => other.clone(),
            (_, Some(Product { factor: 0, .. })) => self.clone(),
            (Some(a), Some(b)) if a.names == b.names => {
                Self::from_product(Product { factor: a.factor.saturating_add(b.factor), ..a })
            }
            _ => Self::Unknown,
        }
    }

    pub(crate) fn product<'a>(dims: impl IntoIterator<Item = &'a Self>) -> Self {
        dims.into_iter().fold(Self::Fixed(1), |total, dim| total.times(dim))
    }

    /// This size with each name replaced by what `value_of` gives for it.
    pub(crate) fn substitute(&self, value_of: impl Fn(&str) -> Self) -> Self {
        let Self::Symbolic(Symbolic(product)) = self else { return self.clone() };
        product.names.iter().fold(product.factor.into(), |total: Self, name| total.times(&value_of(name)))
    }

    fn as_product(&self) -> Option<Product> {
        match self {
            Self::Fixed(size) => Some(Product { factor: *size, names: Vec::new() }),
            Self::Symbolic(symbolic) => Some(Product::clone(&symbolic.0)),
            Self::Unknown => None,
        }
    }

    fn from_product(product: Product) -> Self {
        match product.names.len() {
            0 => Self::Fixed(product.factor),
            _ if product.factor == 0 => Self::Fixed(0),
            1..=MOST_NAMES => Self::Symbolic(Symbolic(Arc::new(product))),
            _ => Self::Unknown,
        }
    }
}

impl From<usize> for Dim {
    fn from(size: usize) -> Self {
        Self::Fixed(size)
    }
}

impl fmt::Display for Symbolic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.0.factor != 1 {
            write!(f, "{}*", self.0.factor)?;
        }
        f.write_str(&self.0.names.join("*"))
    }
}

impl fmt::Display for Dim {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Fixed(size) => size.fmt(f),
            Self::Symbolic(symbolic) => symbolic.fmt(f),
            Self::Unknown => f.write_str("?"),
        }
    }
}

pub(crate) fn to_dims(sizes: &[usize]) -> Vec<Dim> {
    sizes.iter().copied().map(Dim::Fixed).collect()
}

pub(crate) fn fixed_dims(shape: &[Dim]) -> Option<Vec<usize>> {
    shape.iter().map(Dim::fixed).collect()
}

/// The product of `sizes`, or `None` past the limit. An empty axis does not excuse the others.
pub(crate) fn element_count(sizes: &[usize]) -> Option<usize> {
    let bound = sizes.iter().try_fold(1usize, |total, &size| total.checked_mul(size.max(1)))?;
    if bound > crate::limits::ELEMENTS {
        return None;
    }
    Some(sizes.iter().product())
}

/// A shape as users type it: `1x3x224x224`, or `batch x 3 x ?`. The importer's names for open sizes have a `?`.
pub(crate) fn show_shape(shape: &[impl fmt::Display]) -> String {
    if shape.is_empty() {
        return "scalar".into();
    }
    let show = |size: String| if size.contains('?') { "?".into() } else { size };
    let sizes: Vec<_> = shape.iter().map(ToString::to_string).map(show).collect();
    let is_word = |size: &String| size.len() > 1 && size.contains(char::is_alphabetic);
    sizes.join(if sizes.iter().any(is_word) { " x " } else { "x" })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn products_cancel() {
        let batch = Dim::named("batch");
        let total = Dim::product(&[batch.clone(), 6.into(), 4.into()]);
        assert_eq!(total.to_string(), "24*batch");
        assert_eq!(total.over(&batch.times(&8.into())), 3.into());
        assert_eq!(total.over(&5.into()), Dim::Unknown);
        assert_eq!(total.over(&Dim::named("rows")), Dim::Unknown);
        assert_eq!(batch.plus(&batch), batch.times(&2.into()));
    }

    #[test]
    fn an_empty_axis_does_not_hide_an_overflow() {
        assert_eq!(element_count(&[0, 3]), Some(0));
        assert_eq!(element_count(&[0, 1 << 40, 1 << 40]), None);
    }
}
