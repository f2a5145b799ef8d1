//! `Cast(Cast(x, middle), to) = Cast(x, to)`, and `CastLike(x, y) = Cast(x, type of y)`
//!
//! - `middle` holds every value of `x` exactly, and `to` is a number or bool.
//! - From an integer through a float to another integer, `to` holds every value as well: out of range, an
//!   integer wraps around where a float is undefined.
//!
//! The inner node stays for any other reader.

use super::query::{input, output, previous};
use crate::graph::{Build, NodeId, PatchBuilder};
use crate::ops::Op;
use crate::rewrite::{Recipe, Skip};
use crate::tensor::DType;

pub(super) struct MergeCasts;

impl Recipe for MergeCasts {
    fn name(&self) -> &str {
        "merge-casts"
    }

    fn rewrite(&self, patch: &mut PatchBuilder, node: NodeId) -> Result<(), Skip> {
        let graph = patch.graph();
        let result = output(graph, node)?;
        let to = graph[result].fact().dtype();
        let x = match (&graph[node].op, previous(graph, node)) {
            _ if !to.is_computable() => return Err(Skip::NoMatch),
            (Op::CastLike, _) => input(graph, node, 0)?,
            (Op::Cast { .. }, Ok((first, &Op::Cast { to: middle }))) => {
                let x = input(graph, first, 0)?;
                let from = graph[x].fact().dtype();
                Skip::unless(holds(middle, from), "the first Cast may lose something")?;
                let may_wrap = from.is_integer() && middle.is_float() && to.is_integer() && !holds(to, from);
                Skip::unless(!may_wrap, "an integer would wrap around where the float does not")?;
                x
            }
            _ => return Err(Skip::NoMatch),
        };
        let merged = if graph[x].fact().dtype() == to { x } else { patch.add(Op::Cast { to }, &[x])? };
        Ok(patch.replace(result, merged)?)
    }
}

/// Whether `wide` has every value of `narrow`.
fn holds(wide: DType, narrow: DType) -> bool {
    let keeps_kind = (wide.is_float() || !narrow.is_float()) && (wide.is_signed() || !narrow.is_signed());
    keeps_kind && digits(wide).zip(digits(narrow)).is_some_and(|(wide, narrow)| wide >= narrow)
}

/// The significant bits, without the sign.
fn digits(dtype: DType) -> Option<u32> {
    match dtype {
        DType::Bool => Some(1),
        DType::F16 => Some(half::f16::MANTISSA_DIGITS),
        DType::F32 => Some(f32::MANTISSA_DIGITS),
        DType::F64 => Some(f64::MANTISSA_DIGITS),
        _ if dtype.is_integer() => {
            let sign_bits = u32::from(dtype.is_signed());
            Some(dtype.bits() as u32 - sign_bits)
        }
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use crate::recipes::testing::*;

    use DType::{Bool, F16, F32, F64, I8, I16, I32, I64, U8, U32};

    const NAME: &str = "merge-casts";

    fn casts([from, middle, to]: [DType; 3]) -> Model {
        let mut net = Net::with_input_of(from, 17, &[8]);
        let y = [middle, to].into_iter().fold(net.x(), |value, to| net.add(Op::Cast { to }, &[value]));
        net.giving(&[y])
    }

    #[test]
    fn skips_a_type_that_holds_everything() {
        for types in [[F16, F32, F64], [U8, I16, F32], [I32, I64, I8], [I16, F32, I32], [Bool, F16, I64]] {
            rewrites(NAME, &casts(types), "Cast");
        }
        rewrites(NAME, &casts([F32, F64, F32]), "Identity");
    }

    #[test]
    fn keeps_a_type_that_rounds_or_wraps() {
        for types in
            [[F32, F16, F32], [F16, I64, F16], [I32, F32, I32], [I8, U32, I64], [U8, I8, I32], [U8, Bool, U8]]
        {
            declines(NAME, &casts(types), "lose");
        }
        declines(NAME, &casts([I16, F32, U8]), "wrap");
    }

    #[test]
    fn a_known_type_needs_no_example() {
        let mut net = Net::with_input(17, &[8]);
        let wide = net.add(Op::Cast { to: F64 }, &[net.x()]);
        let y = net.add(Op::CastLike, &[net.x(), wide]);
        rewrites(NAME, &net.giving(&[y]), "Cast");
    }
}
