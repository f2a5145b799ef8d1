//! Whether two tensors are close enough, and where they are not.

use std::ops::Range;

use super::gaps::{Extremes, for_each_gap, have_same_form, is_identical};
use super::leeway::{Leeway, SMALLEST_SCALE, TIMES_ROUNDING, WIDEST_TOLERANCE};
use super::outcome::Difference;
use super::slices::{self, WrongSlice};
use crate::reference::read_f64s;
use crate::tensor::{DType, Fact, Tensor, strides};

/// One in so many quantised elements may be off by one. A sum in another order flips far fewer.
const ELEMENTS_PER_FLIP: usize = 500;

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
    /// They are further apart than the tolerance, but rounding moves the original about as far.
    Sensitive,
}

/// Tensors agree if they are within the tolerance and no slice is wrong for its own size. Past the tolerance, they
/// still do if only a few elements are off, or if rounding moves the original about as far.
///
/// `when_nudged` is what the nudged original gives for the tensor, if it has run.
pub(super) fn compare(
    name: &str,
    expected: &Tensor,
    found: &Tensor,
    leeway: Leeway,
    when_nudged: Option<&Tensor>,
) -> Result<Agreement, Box<Difference>> {
    if is_identical(expected, found) {
        return Ok(Agreement::Exact);
    }
    if let Some(why) = why_incomparable(expected, found) {
        return Err(Box::new(Difference::Tensor { tensor: name.into(), why }));
    }
    let is_nudged_type = matches!(expected.dtype(), DType::F32 | DType::F64);
    let when_nudged = when_nudged.filter(|nudged| is_nudged_type && have_same_form(expected, nudged));

    let largest = Extremes::of(expected, found);
    let scale = largest.value.max(SMALLEST_SCALE);
    let has_tolerance = expected.dtype().is_float() || leeway.is_quantized;
    let allowed = if has_tolerance { leeway.tolerance * scale } else { 0.0 };
    if largest.gap <= allowed {
        // Gaps below this are allowed in a slice of any size.
        let is_negligible = largest.gap <= leeway.tolerance * SMALLEST_SCALE;
        if leeway.judges_slices
            && !is_negligible
            && let Some(slice) = slices::find_wrong(expected, found, leeway.tolerance, when_nudged)
        {
            let wrong = WrongElements::in_slice(expected, found, &slice);
            return Err(wrong.into_difference(name, expected, found, slice.scale, Some(slice.axis)));
        }
        let error = largest.gap / scale;
        return Ok(if largest.value <= allowed { Agreement::Faint(error) } else { Agreement::Within(error) });
    }

    let wrong = WrongElements::new(expected, found, |_, gap| gap > allowed);
    let are_flips = leeway.is_quantized
        && largest.gap <= 1.0
        && wrong.count <= expected.len().div_ceil(ELEMENTS_PER_FLIP);
    if are_flips || wrong.count <= leeway.outliers {
        return Ok(Agreement::Excused);
    }
    if let Some(nudged) = when_nudged {
        let widened = (TIMES_ROUNDING * Extremes::of(expected, nudged).gap).min(WIDEST_TOLERANCE * scale);
        if largest.gap <= widened {
            return Ok(Agreement::Sensitive);
        }
    }
    Err(wrong.into_difference(name, expected, found, scale, None))
}

fn why_incomparable(expected: &Tensor, found: &Tensor) -> Option<String> {
    if !have_same_form(expected, found) {
        return Some(format!("it is {}, not {}", Fact::from(found.clone()), Fact::from(expected.clone())));
    }
    match expected.dtype() {
        DType::Other(_) => Some("it holds other bits".into()),
        _ => None,
    }
}

/// The elements that are too far off.
struct WrongElements {
    count: usize,
    worst_place: usize,
    worst_gap: f64,
    /// The smallest box around them: a range for each axis.
    bounds: Vec<Range<usize>>,
}

impl WrongElements {
    /// `is_wrong` is asked with the place and the gap of each element.
    fn new(expected: &Tensor, found: &Tensor, is_wrong: impl Fn(usize, f64) -> bool) -> Self {
        let shape = expected.shape();
        let strides = strides(shape);
        // Each range is inside out, so that the first wrong element sets both of its ends.
        let empty_box = shape.iter().map(|&size| size..0).collect();
        let mut wrong = Self { count: 0, worst_place: 0, worst_gap: 0.0, bounds: empty_box };
        for_each_gap(expected, found, |place, _, gap| {
            if !is_wrong(place, gap) {
                return;
            }
            wrong.count += 1;
            if gap > wrong.worst_gap {
                wrong.worst_place = place;
                wrong.worst_gap = gap;
            }
            for (axis, range) in wrong.bounds.iter_mut().enumerate() {
                let index = place / strides[axis] % shape[axis];
                *range = range.start.min(index)..range.end.max(index + 1);
            }
        });
        wrong
    }

    fn in_slice(expected: &Tensor, found: &Tensor, slice: &WrongSlice) -> Self {
        let stride = strides(expected.shape())[slice.axis];
        let size = expected.shape()[slice.axis];
        Self::new(expected, found, |place, gap| gap > slice.allowed && place / stride % size == slice.index)
    }

    fn into_difference(
        self,
        name: &str,
        expected: &Tensor,
        found: &Tensor,
        scale: f64,
        slice_axis: Option<usize>,
    ) -> Box<Difference> {
        let shape = expected.shape();
        let index =
            strides(shape).into_iter().zip(shape).map(|(stride, size)| self.worst_place / stride % size);
        Box::new(Difference::Elements {
            tensor: name.into(),
            error: self.worst_gap / scale,
            index: index.collect(),
            expected: show_element(expected, self.worst_place),
            found: show_element(found, self.worst_place),
            count: self.count,
            region: self.bounds,
            slice_axis,
        })
    }
}

fn show_element(tensor: &Tensor, place: usize) -> String {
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

    const PLAIN: Leeway = Leeway { tolerance: 1e-4, is_quantized: false, outliers: 0, judges_slices: false };

    fn agree<T: crate::Element>(a: &[T], b: &[T], leeway: Leeway) -> bool {
        compare("t", &Tensor::vector(a), &Tensor::vector(b), leeway, None).is_ok()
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
        let nan = f32::NAN;
        let inf = f32::INFINITY;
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
            compare("t", &tensor([4.0; 6]), &tensor([4.0, 4.0, 5.0, 6.0, 4.0, 4.0]), PLAIN, None)
                .unwrap_err();
        assert_eq!(
            difference.to_string(),
            "the models first differ in `t`: at [1, 1] it is 6.0, not 4.0, off by 5.0e-1 of its largest value; \
             2 elements within [1..2, 0..2] are wrong"
        );
    }

    #[test]
    fn a_small_slice_is_judged_by_its_own_size_unless_the_others_are_as_far_off() {
        let leeway = Leeway { judges_slices: true, ..PLAIN };
        assert!(agree(&[640.0, 0.01], &[640.0, 0.0], PLAIN));
        assert!(!agree(&[640.0, 0.01], &[640.0, 0.0], leeway));
        assert!(agree(&[640.0, 0.01], &[640.005, 0.0], leeway));
    }
}
