//! Values and names as C text.

use std::fmt::Display;
use std::io::{self, Write};

use crate::tensor::{DType, Tensor};

const LINE_WIDTH: usize = 110;

/// The C type of an element, if it has one. A bool is a byte that is 0 or 1, and a float16 is its bits.
pub(super) fn c_type(dtype: DType) -> Option<&'static str> {
    Some(match dtype {
        DType::F32 => "float",
        DType::F64 => "double",
        DType::I8 => "int8_t",
        DType::I16 => "int16_t",
        DType::I32 => "int32_t",
        DType::I64 => "int64_t",
        DType::U8 | DType::Bool => "uint8_t",
        DType::U16 | DType::F16 => "uint16_t",
        DType::U32 => "uint32_t",
        DType::U64 => "uint64_t",
        _ => return None,
    })
}

/// A constant expression that gives exactly `value`.
pub(super) fn float(value: f32) -> String {
    non_finite(value.into()).map_or_else(|| format!("{value:?}f"), Into::into)
}

pub(super) fn double(value: f64) -> String {
    non_finite(value).map_or_else(|| format!("{value:?}"), Into::into)
}

fn non_finite(value: f64) -> Option<&'static str> {
    let infinity = if value < 0.0 { "-INFINITY" } else { "INFINITY" };
    (!value.is_finite()).then_some(if value.is_nan() { "NAN" } else { infinity })
}

/// An initialiser of a struct or an array.
pub(super) fn braces(members: impl IntoIterator<Item = impl Display>) -> String {
    let members: Vec<_> = members.into_iter().map(|member| member.to_string()).collect();
    format!("{{{}}}", members.join(", "))
}

/// [`braces`] for members of several types, by name or in order.
macro_rules! record {
    ($($name:ident: $member:expr),+ $(,)?) => {
        $crate::codegen::syntax::braces([$(format!(".{} = {}", stringify!($name), $member)),+])
    };
    ($($member:expr),* $(,)?) => {
        $crate::codegen::syntax::braces([$(&$member as &dyn std::fmt::Display),*])
    };
}
pub(super) use record;

/// Writes one member of an array of structs, with line breaks before named members where it is long.
pub(super) fn write_record(out: &mut dyn Write, record: &str) -> io::Result<()> {
    let mut line = String::new();
    let mut indent = 4;
    for (number, part) in record.split(" .").enumerate() {
        if number > 0 && indent + line.len() + part.len() > LINE_WIDTH {
            writeln!(out, "{:indent$}{line}", "")?;
            indent = indent + line.matches('{').count() - line.matches('}').count();
            line = ".".into();
        } else if number > 0 {
            line += " .";
        }
        line += part;
    }
    writeln!(out, "{:indent$}{line},", "")
}

/// Writes the elements of `tensor`, each followed by a comma, in indented lines.
pub(super) fn write_elements(out: &mut dyn Write, tensor: &Tensor) -> io::Result<()> {
    let integers = || tensor.to_i64s().unwrap_or_default().into_iter();
    let reals = || tensor.to_f64s().unwrap_or_default().into_iter();
    let literals: Box<dyn Iterator<Item = String>> = match tensor.dtype() {
        DType::F32 => Box::new(reals().map(|value| float(value as f32))),
        DType::F64 => Box::new(reals().map(double)),
        DType::F16 => Box::new(reals().map(|value| format!("{:#06x}", half::f16::from_f64(value).to_bits()))),
        DType::U64 => Box::new(integers().map(|value| format!("{}u", value as u64))),
        _ => Box::new(
            integers().map(|value| if value == i64::MIN { "INT64_MIN".into() } else { value.to_string() }),
        ),
    };
    let mut line = String::new();
    for literal in literals {
        if line.len() + literal.len() > LINE_WIDTH {
            writeln!(out, "   {line}")?;
            line.clear();
        }
        line.extend([" ", &literal, ","]);
    }
    writeln!(out, "   {line}")
}

/// A string literal. Octal escapes end after three digits, and no `?` is left to start a trigraph.
pub(super) fn string(text: &str) -> String {
    let escaped = text.bytes().map(|byte| match byte {
        b' '..=b'~' if !b"\"\\?".contains(&byte) => char::from(byte).to_string(),
        _ => format!("\\{byte:03o}"),
    });
    format!("\"{}\"", escaped.collect::<String>())
}

/// A name from the model, shortened and made safe to stand inside a comment.
pub(super) fn comment(text: &str) -> String {
    const MOST_LETTERS: usize = 100;
    let is_safe = |letter: char| matches!(letter, ' '..='~') && !"*?\\".contains(letter);
    text.chars().take(MOST_LETTERS).map(|letter| if is_safe(letter) { letter } else { '_' }).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_float_has_a_literal() {
        let literals = [1.0, -0.0, 1e-45, f32::MAX, f32::NEG_INFINITY, f32::NAN].map(float);
        assert_eq!(literals, ["1.0f", "-0.0f", "1e-45f", "3.4028235e38f", "-INFINITY", "NAN"]);
    }

    #[test]
    fn names_cannot_end_a_comment_or_a_string() {
        assert_eq!(comment("a*/b/*\n??/é\\"), "a_/b/____/__");
        assert_eq!(string("\"??/\n1é"), r#""\042\077\077/\0121\303\251""#);
    }
}
