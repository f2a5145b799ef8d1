//! Operators that make a tensor from a shape or a few numbers.

use super::{Halt, Inferred, Op, Operands, ensure};
use crate::tensor::{Dim, Entry, Fact, Tensor};

impl Op {
    /// The dimensions that a Shape returns.
    pub(crate) fn measured_dims<'a>(&self, inputs: &Operands<'a>) -> Inferred<&'a [Dim]> {
        let (shape, &Self::Shape { start, end }) = (inputs.shape(0)?, self) else {
            return Err(Halt::Undetermined);
        };
        let rank = shape.len() as i64;
        let resolve = |bound: i64| (if bound < 0 { bound + rank } else { bound }).clamp(0, rank) as usize;
        Ok(shape.get(resolve(start)..resolve(end.unwrap_or(rank))).unwrap_or_default())
    }
}

pub(super) fn filled(inputs: &Operands, value: &Tensor) -> Inferred<Vec<Dim>> {
    ensure!(value.len() == 1, "its value has {} elements, not one", value.len());
    let rank = inputs.fact(0)?.element_count().unwrap_or(0);
    ensure!(rank <= crate::limits::RANK, "a shape of {rank} axes is past the limit");
    inputs.dims(0)
}

pub(super) fn range(inputs: &Operands) -> Inferred<Vec<Dim>> {
    let facts = [inputs.fact(0)?, inputs.fact(1)?, inputs.fact(2)?];
    for port in 0..3 {
        inputs.expect_count(port, &[&1.into()], "start, limit or delta")?;
    }
    let numbers = facts.map(|fact| fact.constant().and_then(Tensor::to_scalar));
    ensure!(numbers[2] != Some(0.0), "its delta is zero");
    let count = match (facts.map(only_entry), numbers) {
        ([Entry::Number(start), Entry::Number(limit), Entry::Number(delta)], _) => {
            let distance = (i128::from(limit) - i128::from(start)) * i128::from(delta.signum());
            Dim::Fixed((distance.max(0) as u64).div_ceil(delta.unsigned_abs()) as usize)
        }
        ([Entry::Number(0), Entry::Open(limit), Entry::Number(1)], _) => limit,
        (_, [Some(start), Some(limit), Some(delta)]) => Dim::Fixed(((limit - start) / delta).ceil() as usize),
        _ => Dim::Unknown,
    };
    Ok(vec![count])
}

fn only_entry(fact: &Fact) -> Entry {
    if !fact.dtype.is_integer() {
        return Entry::Unknown;
    }
    fact.entries().and_then(|mut entries| entries.pop()).unwrap_or(Entry::Unknown)
}
