//! Follows open sizes through the arithmetic that exporters do on shapes.

use crate::ops::{Binary, Op, Operands, Reduce, Reduction};
use crate::reference;
use crate::tensor::{Broadcast, DType, Dim, Entry, Fact, Tensor, broadcast_shapes, fixed_dims};

/// The elements of the only result of `op`, as far as they follow from shapes and constants.
pub(super) fn entries(op: &Op, inputs: &Operands) -> Option<Vec<Entry>> {
    match op {
        Op::Shape { .. } => Some(op.measured_dims(inputs).ok()?.iter().map(Entry::from_dim).collect()),
        Op::Size => Some(vec![Entry::from_dim(&Dim::product(inputs.shape(0).ok()?))]),
        _ if !inputs.0.iter().flatten().any(|fact| fact.has_content()) => None,
        Op::Cast { to } => cast(inputs.get(0)?, *to),
        Op::Concat { .. } => moved(op, inputs, inputs.count()),
        Op::Gather { .. } | Op::Slice | Op::Transpose { .. } | Op::Expand => moved(op, inputs, 1),
        _ if op.is_reshape() => inputs.entries(0).ok(),
        Op::Binary(op) if inputs.dtype(0).ok()?.is_integer() => broadcast(inputs, |[a, b]| binary(*op, a, b)),
        Op::Where if inputs.dtype(1).ok()?.is_integer() => {
            broadcast(inputs, |[condition, a, b]| match condition {
                Entry::Number(0) => b.clone(),
                Entry::Number(_) => a.clone(),
                _ => Entry::Unknown,
            })
        }
        Op::Reduce(Reduce { kind: Reduction::Prod, noop_with_empty_axes: false, .. })
            if inputs.get(0)?.rank() == Some(1) =>
        {
            let product = inputs.entries(0).ok()?.into_iter().reduce(|a, b| binary(Binary::Mul, &a, &b));
            product.map(|product| vec![product])
        }
        _ => None,
    }
}

/// Converters from TensorFlow pass shapes through int32 and float32, which hold any real size exactly.
fn cast(fact: &Fact, to: DType) -> Option<Vec<Entry>> {
    /// Up to here, a float32 holds every integer.
    const LARGEST_EXACT: u64 = 1 << f32::MANTISSA_DIGITS;
    if !matches!(to, DType::I32 | DType::I64 | DType::F32) {
        return None;
    }
    let exact = |entry: Entry| match entry {
        Entry::Number(number) if number.unsigned_abs() > LARGEST_EXACT => Entry::Unknown,
        entry => entry,
    };
    Some(fact.entries()?.into_iter().map(exact).collect())
}

/// Runs an operator that only moves the elements of its first `data` inputs, on their serial numbers.
fn moved(op: &Op, inputs: &Operands, data: usize) -> Option<Vec<Entry>> {
    let mut pool = Vec::new();
    let mut tensors = Vec::new();
    for (port, &fact) in inputs.0.iter().enumerate() {
        tensors.push(match fact {
            Some(fact) if port < data => {
                let first = pool.len() as i64;
                pool.extend(fact.entries()?);
                Some(Tensor::new(fact.fixed_shape()?, (first..pool.len() as i64).collect()).ok()?)
            }
            Some(fact) => Some(fact.constant()?.clone()),
            None => None,
        });
    }
    // A result too long to be shape arithmetic is not worth computing.
    Fact::of(DType::I64, op.infer(inputs, 1).ok()?.pop()?.shape).entries()?;
    let tensors: Vec<_> = tensors.iter().map(Option::as_ref).collect();
    let picks = reference::evaluate(op, &tensors, 1).ok()?.pop()?.to_i64s()?;
    picks.into_iter().map(|pick| pool.get(pick as usize).cloned()).collect()
}

fn broadcast<const N: usize>(
    inputs: &Operands,
    combine: impl Fn([&Entry; N]) -> Entry,
) -> Option<Vec<Entry>> {
    let operand = |port| Some((inputs.entries(port).ok()?, inputs.get(port)?.fixed_shape()?));
    let operands: Vec<_> = (0..N).map(operand).collect::<Option<_>>()?;
    let shape =
        (0..N).try_fold(Vec::new(), |shape, port| broadcast_shapes(&shape, inputs.shape(port).ok()?))?;
    let plan = Broadcast::<N>::new(&fixed_dims(&shape)?, std::array::from_fn(|k| &operands[k].1[..]));
    Some(plan.offsets().map(|offsets| combine(std::array::from_fn(|k| &operands[k].0[offsets[k]]))).collect())
}

fn binary(op: Binary, a: &Entry, b: &Entry) -> Entry {
    use Entry::{Number, Open, Unknown};
    let sizes = |combine: fn(&Dim, &Dim) -> Dim| Some(Entry::from_dim(&combine(&a.to_dim()?, &b.to_dim()?)));
    let result = match (op, a, b) {
        (_, Unknown, _) | (_, _, Unknown) => None,
        (Binary::Add, Number(a), Number(b)) => a.checked_add(*b).map(Number),
        (Binary::Sub, Number(a), Number(b)) => a.checked_sub(*b).map(Number),
        (Binary::Mul, Number(a), Number(b)) => a.checked_mul(*b).map(Number),
        (Binary::Div, Number(a), Number(b)) => a.checked_div(*b).map(Number),
        (Binary::Equal, Number(a), Number(b)) => Some(Number((a == b).into())),
        (Binary::Equal, Open(_), Number(..0)) | (Binary::Equal, Number(..0), Open(_)) => Some(Number(0)),
        (Binary::Equal, Open(a), Open(b)) => a.is_same(b).then_some(Number(1)),
        (Binary::Add, ..) => sizes(Dim::plus),
        (Binary::Mul, ..) => sizes(Dim::times),
        (Binary::Div, ..) => sizes(Dim::over),
        _ => None,
    };
    result.unwrap_or(Unknown)
}
