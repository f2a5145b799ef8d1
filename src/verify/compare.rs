//! Whether two tensors are close enough, and where they are not.

use std::ops::Range;

use super::Difference;
use super::leeway::Leeway;
use crate::reference::read_f64s;
use crate::tensor::{DType, Fact, Tensor, strides};

/// Errors in a tensor whose values are all smaller count as a share of this.
const SMALLEST_RANGE: f64 = 1e-2;
/// One in so many quantised elements may be off by one. A sum in another order flips far fewer.
const ELEMENTS_PER_FLIP: usize = 500;
const CHUNK: usize = 4096;

/// How close two tensors are that count as the same.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Agreement {
    /// They have the same bits.
    Exact,
    /// The largest error, as a share of the largest value.
    Within(f64),
    /// As `Within`, but all values are so small that zeros would agree too.
    Faint(f64),
    /// A few elements are further off, as rounding can leave them.
    Excused,
}

pub(super) fn is_identical(a: &Tensor, b: &Tensor) -> bool {
    let is_shared = !a.bytes().is_empty() && std::ptr::eq(&a.bytes()[..], &b.bytes()[..]);
    is_shared && (a.dtype(), a.shape()) == (b.dtype(), b.shape()) || a == b
}

pub(super) fn compare(
    name: &str,
    expected: &Tensor,
    found: &Tensor,
    leeway: Leeway,
) -> Result<Agreement, Box<Difference>> {
    if is_identical(expected, found) {
        return Ok(Agreement::Exact);
    }
    let facts = [expected, found].map(|tensor| Fact::new(tensor.dtype(), tensor.shape().iter().copied()));
    let unlike = |why| Err(Box::new(Difference::Tensor { tensor: name.into(), why }));
    match expected.dtype() {
        _ if facts[0] != facts[1] => return unlike(format!("it is {}, not {}", facts[1], facts[0])),
        DType::Other(_) => return unlike("it holds other bits".into()),
        _ => {}
    }
    let [peak, largest] = finite_extremes([expected, found]).unwrap_or_else(|| extremes([expected, found]));
    let range = peak.max(SMALLEST_RANGE);
    let is_measured = expected.dtype().is_float() || leeway.is_quantized;
    let allowed = if is_measured { leeway.tolerance * range } else { 0.0 };
    if largest <= allowed {
        let agreement = if peak <= allowed { Agreement::Faint } else { Agreement::Within };
        return Ok(agreement(largest / range));
    }
    let wrong = Wrong::among([expected, found], allowed);
    let are_flips =
        leeway.is_quantized && largest <= 1.0 && wrong.count <= expected.len().div_ceil(ELEMENTS_PER_FLIP);
    if are_flips || wrong.count <= leeway.outliers {
        return Ok(Agreement::Excused);
    }
    Err(Box::new(Difference::Elements {
        tensor: name.into(),
        error: largest / range,
        index: position(wrong.worst, expected.shape()),
        expected: element(expected, wrong.worst),
        found: element(found, wrong.worst),
        count: wrong.count,
        region: wrong.region,
    }))
}

/// The largest finite magnitude that is expected, and the largest distance from what is found.
fn extremes(tensors: [&Tensor; 2]) -> [f64; 2] {
    let (mut range, mut largest) = (0.0, 0.0);
    for_each_gap(tensors, |_, value, gap| {
        range = if value.is_finite() && value.abs() > range { value.abs() } else { range };
        largest = if gap > largest { gap } else { largest };
    });
    [range, largest]
}

/// [`extremes`] at the speed of memory, if all elements are finite float32s. Magnitudes order as their bits do.
fn finite_extremes(tensors: [&Tensor; 2]) -> Option<[f64; 2]> {
    let [a, b] = tensors.map(|tensor| tensor.bytes().as_chunks().0.iter().copied().map(f32::from_le_bytes));
    let bits = |value: f32| value.abs().to_bits().cast_signed();
    let widen = |[range, gap]: [i32; 2], (a, b): (f32, f32)| [range.max(bits(a)), gap.max(bits(a - b))];
    let extremes = (tensors[0].dtype() == DType::F32).then(|| a.zip(b).fold([0; 2], widen))?;
    let extremes = extremes.map(|bits| f64::from(f32::from_bits(bits.cast_unsigned())));
    extremes.iter().all(|extreme| extreme.is_finite()).then_some(extremes)
}

/// Visits each element's place, its expected value and its distance from the value found.
fn for_each_gap([expected, found]: [&Tensor; 2], mut visit: impl FnMut(usize, f64, f64)) {
    if let Some((a, b)) = expected.strings().zip(found.strings()) {
        return (0..a.len())
            .for_each(|place| visit(place, 0.0, if a[place] == b[place] { 0.0 } else { f64::INFINITY }));
    }
    // Two 64-bit integers can differ and still be the same `f64`.
    let is_wide = matches!(expected.dtype(), DType::I64 | DType::U64);
    let differs = |place: usize| expected.bytes()[8 * place..][..8] != found.bytes()[8 * place..][..8];
    let (mut a, mut b) = (Vec::new(), Vec::new());
    for start in (0..expected.len()).step_by(CHUNK) {
        let places = start..expected.len().min(start + CHUNK);
        read_f64s(expected, places.clone(), &mut a);
        read_f64s(found, places.clone(), &mut b);
        for (place, (&a, &b)) in places.zip(a.iter().zip(&b)) {
            let gap = match (a - b).abs() {
                gap if is_wide && differs(place) => gap.max(1.0),
                _ if a == b || a.is_nan() && b.is_nan() => 0.0,
                gap if gap.is_nan() => f64::INFINITY,
                gap => gap,
            };
            visit(place, a, gap);
        }
    }
}

/// The elements that are too far off.
struct Wrong {
    count: usize,
    worst: usize,
    region: Vec<Range<usize>>,
}

impl Wrong {
    fn among(tensors: [&Tensor; 2], allowed: f64) -> Self {
        let (shape, steps) = (tensors[0].shape(), strides(tensors[0].shape()));
        let (mut count, mut worst, mut largest) = (0, 0, 0.0);
        let mut region: Vec<_> = shape.iter().map(|&size| size..0).collect();
        for_each_gap(tensors, |place, _, gap| {
            if gap > allowed {
                count += 1;
                (worst, largest) = if gap > largest { (place, gap) } else { (worst, largest) };
                for (axis, range) in region.iter_mut().enumerate() {
                    let at = place / steps[axis] % shape[axis];
                    *range = range.start.min(at)..range.end.max(at + 1);
                }
            }
        });
        Self { count, worst, region }
    }
}

fn position(place: usize, shape: &[usize]) -> Vec<usize> {
    strides(shape).into_iter().zip(shape).map(|(stride, size)| place / stride % size).collect()
}

fn element(tensor: &Tensor, place: usize) -> String {
    if let Some(strings) = tensor.strings() {
        return format!("{:?}", strings[place]);
    }
    let mut values = Vec::new();
    read_f64s(tensor, place..place + 1, &mut values);
    match tensor.dtype() {
        DType::F16 | DType::F32 => format!("{:?}", values[0] as f32),
        DType::F64 => format!("{:?}", values[0]),
        _ => values[0].to_string(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const PLAIN: Leeway = Leeway { tolerance: 1e-4, is_quantized: false, outliers: 0 };

    fn agree<T: crate::Element>(a: &[T], b: &[T], leeway: Leeway) -> bool {
        compare("t", &Tensor::vector(a), &Tensor::vector(b), leeway).is_ok()
    }

    #[test]
    fn errors_are_a_share_of_the_largest_value() {
        assert!(agree(&[100.0, 0.0], &[100.0, 0.009], PLAIN));
        assert!(!agree(&[100.0, 0.0], &[100.0, 0.011], PLAIN));
        assert!(agree(&[1e-9], &[9e-7], PLAIN));
        assert!(!agree(&[1e-9], &[2e-6], PLAIN));
    }

    #[test]
    fn nan_and_infinity_must_be_in_the_same_places() {
        let (nan, inf) = (f32::NAN, f32::INFINITY);
        assert!(agree(&[nan, inf, 1.0], &[-nan, inf, 1.00001], PLAIN));
        for (a, b) in [(nan, 1.0), (1.0, nan), (inf, -inf), (1.0, inf), (nan, inf)] {
            assert!(!agree(&[a], &[b], PLAIN), "{a} and {b}");
        }
        assert!(!agree(&[inf, 1.0], &[inf, 2.0], PLAIN));
        assert!(!agree(&[f32::MAX], &[f32::MIN], PLAIN));
    }

    #[test]
    fn plain_integers_must_be_equal() {
        assert!(!agree(&[1i64 << 60], &[(1 << 60) + 1], PLAIN));
    }

    #[test]
    fn a_few_flipped_roundings_pass_but_no_row_of_them() {
        let leeway = Leeway { is_quantized: true, ..PLAIN };
        let with = |count: usize, value: u8| [vec![value; count], vec![7; 10_000 - count]].concat();
        assert!(agree(&with(0, 7), &with(10, 8), leeway));
        assert!(!agree(&with(0, 7), &with(100, 8), leeway));
        assert!(!agree(&with(0, 7), &with(1, 9), leeway));
    }

    #[test]
    fn says_where_the_wrong_elements_are() {
        let tensor = |values: [f32; 6]| Tensor::new([3, 2], values.into()).unwrap();
        let difference =
            compare("t", &tensor([4.0; 6]), &tensor([4.0, 4.0, 5.0, 6.0, 4.0, 4.0]), PLAIN).unwrap_err();
        assert_eq!(
            difference.to_string(),
            "the models first differ in `t`: at [1, 1] it is 6.0, not 4.0, off by 5.0e-1 of its largest value; \
             2 elements within [1..2, 0..2] are wrong"
        );
    }
}
