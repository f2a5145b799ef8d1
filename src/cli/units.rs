//! Shapes and numbers as users type them.

use crate::tensor::Dim;

/// An input's shape, and its name unless it is the only input.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct InputShape {
    pub name: Option<String>,
    pub dims: Vec<Dim>,
}

pub(super) fn parse_tolerance(text: &str) -> Result<f64, &'static str> {
    let number = text.trim().parse().ok().filter(|number: &f64| number.is_finite() && *number >= 0.0);
    number.ok_or("write a number from 0, such as 1e-3")
}

/// `[NAME=]1x3x224x224`, or with commas and brackets as Python prints a shape.
pub(super) fn parse_input_shape(text: &str) -> Result<InputShape, String> {
    let (name, shape) = text.rsplit_once('=').map_or((None, text), |(name, shape)| (Some(name), shape));
    let shape = shape.trim().trim_matches(['[', ']', '(', ')']);
    // With either of the first two, names may have an `x` in them.
    let shape = shape.replace(" x ", ",");
    let separators: &[char] = if shape.contains(',') { &[','] } else { &['x', 'X', '×', '*'] };
    let dims = shape.strip_suffix(',').unwrap_or(&shape).split(separators).map(parse_dim);
    Ok(InputShape { name: name.map(Into::into), dims: dims.collect::<Result<_, _>>()? })
}

fn parse_dim(text: &str) -> Result<Dim, String> {
    let text = text.trim();
    let is_name = text.starts_with(|first: char| first.is_alphabetic())
        && text.chars().all(|letter| letter.is_alphanumeric() || letter == '_');
    match (text, text.parse()) {
        ("?" | "-1" | "None", _) => Ok(Dim::Unknown),
        (_, Ok(size @ 1..)) => Ok(Dim::Fixed(size)),
        _ if is_name => Ok(Dim::named(text)),
        _ => Err(format!("`{text}` is no size; write a shape such as image=1x3x224x224 or Nx3x224x224")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::recipes::Budget;
    use crate::tensor::show_shape;

    #[test]
    fn sizes_count_in_thousands_or_powers_of_two() {
        let sizes = [("262144", 262_144), ("256KiB", 262_144), ("256 KB", 256_000), ("1.5GB", 1_500_000_000)];
        for (text, bytes) in sizes.into_iter().chain([(" 256kib ", 262_144), ("1_000", 1000)]) {
            assert_eq!(text.parse(), Ok(Budget::Bytes(bytes)), "{text}");
        }
        assert!(["plenty", "-1", "1,5GB", ""].iter().all(|text| text.parse::<Budget>().is_err()));
    }

    #[test]
    fn shapes_have_several_spellings() {
        for text in ["a=b=Nx3x8", "a=b=NX3X8", "a=b=[N, 3, 8]", "a=b=(N,3,8,)", "a=b=N×3×8"] {
            let shape = parse_input_shape(text).unwrap();
            assert_eq!((shape.name.as_deref(), &*show_shape(&shape.dims)), (Some("a=b"), "Nx3x8"));
        }
        for text in ["max_len,-1", "max_len x ?"] {
            assert_eq!(show_shape(&parse_input_shape(text).unwrap().dims), "max_len x ?");
        }
        assert!(
            ["1x0", "1xx3", "1x22a", "image:1x3", ""].iter().all(|text| parse_input_shape(text).is_err())
        );
    }
}
