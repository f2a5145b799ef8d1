//! The input shapes that verification tries.

use std::borrow::Cow;
use std::collections::HashMap;

use super::{VerifyError, VerifyOptions};
use crate::graph::{Folding, Graph, Origin, ValueId};
use crate::memory::{Cost, Io};
use crate::system::available_memory;
use crate::tensor::{DType, Dim, Fact, Tensor};

/// For open axes other than the first, in the order of trying. Strided networks want multiples of their stride.
const SIZES: [usize; 6] = [64, 96, 128, 224, 256, 512];
/// The second batch size for inputs that are rows of a table, of which two would say little.
const TABLE_ROWS: usize = 256;
const WIDEST_TABLE: usize = 2048;
/// A model with fixed shapes runs a second time if it has fewer multiply-adds, to see that its outputs respond.
const CHEAP_MULTIPLY_ADDS: u64 = 1 << 30;
/// Each model holds its live tensors, and its interpreter a copy in its own layout.
pub(super) const COPIES: usize = 4;

/// The original at each set of input shapes to try, with the same ids.
pub(super) fn runs<'a>(
    graphs: [&'a Graph; 2],
    options: &VerifyOptions,
) -> Result<Vec<Cow<'a, Graph>>, VerifyError> {
    let (original, facts) = (graphs[0], known_facts(graphs, &options.inputs)?);
    let open = facts.iter().enumerate().filter(|(_, fact)| is_tensor(fact) && fact.fixed_shape().is_none());
    // One without a rank is the one to blame.
    let mut runs = match open.min_by_key(|(_, fact)| fact.rank().is_some()).map(|(place, _)| place) {
        Some(open) => open_runs(original, &facts).map_err(|why| VerifyError::OpenShape {
            input: original[original.inputs()[open]].name().into(),
            why,
        })?,
        None => {
            let is_unchanged = original.inputs().iter().map(|input| original[input].fact()).eq(&facts);
            let sized = match is_unchanged {
                true => Cow::Borrowed(original),
                false => Cow::Owned(original.with_input_facts(&facts, Folding::Small)?),
            };
            let is_given =
                |input: &ValueId| options.inputs.iter().any(|(name, _)| name == original[input].name());
            let repeats = !original.inputs().iter().all(is_given)
                && Cost::of(&sized, Io::Counted).multiply_adds < CHEAP_MULTIPLY_ADDS;
            vec![sized; 1 + usize::from(repeats)]
        }
    };
    let available = options.memory_limit.unwrap_or_else(available_memory);
    let needs = |sized: &Graph| Cost::of(sized, Io::Counted).peak_bytes.saturating_mul(COPIES);
    match needs(&runs[0]) {
        needed if needed > available => return Err(VerifyError::TooLarge { needed, available }),
        _ => runs.retain(|sized| needs(sized) <= available),
    }
    Ok(runs)
}

/// The inputs' types and shapes, with the sizes that the other model or the given values fix.
pub(crate) fn known_facts(
    [original, other]: [&Graph; 2],
    given: &[(String, Tensor)],
) -> Result<Vec<Fact>, VerifyError> {
    let mut facts: HashMap<_, _> = (original.inputs().iter().zip(other.inputs()))
        .filter_map(|(&a, b)| Some((a, original[a].fact().unify(other[b].fact())?)))
        .collect();
    for (name, tensor) in given {
        let default =
            original.find_value(name).filter(|&value| matches!(original[value].origin, Origin::Default(_)));
        let input = default.map_or_else(|| original.find_input(name), Ok)?;
        let fact = Fact::from(tensor.clone()).without_content();
        let known = facts.get(&input).unwrap_or(original[input].fact());
        facts.insert(input, known.unify(&fact).ok_or_else(|| original.wrong_input(input, &fact))?);
    }
    let dims = |input: &ValueId| {
        original[input].fact().shape.iter().flatten().zip(facts[input].shape.iter().flatten())
    };
    let named: HashMap<_, _> = (original.inputs().iter().flat_map(dims))
        .filter(|(declared, known)| matches!(declared, Dim::Symbolic(_)) && known.fixed().is_some())
        .collect();
    let settled = |fact: &Fact| {
        let shape = fact
            .shape()
            .map(|dims| dims.iter().map(|dim| named.get(dim).copied().unwrap_or(dim).clone()).collect());
        Fact::of(fact.dtype, shape)
    };
    Ok(original.inputs().iter().map(|input| settled(&facts[input])).collect())
}

/// Two sets of shapes that the graph accepts, as unlike as can be found; or one, if it accepts no other.
fn open_runs<'a>(graph: &Graph, facts: &[Fact]) -> Result<Vec<Cow<'a, Graph>>, String> {
    if facts.iter().any(|fact| is_tensor(fact) && fact.rank().is_none()) {
        return Err("the model does not say how many axes it has".into());
    }
    let rows = if is_table(facts) { TABLE_ROWS } else { 2 };
    let mut tried = Vec::new();
    let mut attempt = |batch: usize, even: usize, odd: usize| {
        let closed = Fact::closed(facts, |axis| if axis == 0 { batch } else { [even, odd][axis % 2] });
        let closed = (closed.into_iter().zip(facts))
            .map(|(closed, fact)| if is_tensor(fact) { closed } else { fact.clone() })
            .collect::<Vec<_>>();
        let is_new = !tried.contains(&closed);
        tried.push(closed);
        is_new.then(|| graph.with_input_facts(&tried[tried.len() - 1], Folding::Small))
    };
    let mut refusal = String::new();
    let mut squares = [1, rows].into_iter().flat_map(|batch| SIZES.map(|size| (batch, size)));
    let first = squares.find_map(|(batch, size)| {
        Some((attempt(batch, size, size)?.map_err(|error| refusal = error.to_string()).ok()?, size))
    });
    let (first, size) = first.ok_or(refusal)?;
    // Odd sizes come first: they show padding that was worked out for even ones.
    let shapes = [(size + 7, size + 21), (size + 32, size + 64), (2 * size, 2 * size), (size, size)];
    let mut seconds = [rows, 1].into_iter().flat_map(|batch| shapes.map(|(even, odd)| (batch, even, odd)));
    let second = seconds.find_map(|(batch, even, odd)| attempt(batch, even, odd)?.ok());
    Ok([first].into_iter().chain(second).map(Cow::Owned).collect())
}

/// A sequence, a map or an optional gets no value, so what reads it is treated as an unknown operator is.
fn is_tensor(fact: &Fact) -> bool {
    fact.dtype != DType::Unknown
}

fn is_table(facts: &[Fact]) -> bool {
    let mut floats = facts.iter().filter(|fact| fact.dtype.is_float()).peekable();
    let is_narrow = |fact: &Fact| fact.size(1).is_some_and(|width| width <= WIDEST_TABLE);
    floats.peek().is_some()
        && floats.all(|fact| fact.rank() < Some(2) || fact.rank() == Some(2) && is_narrow(fact))
}
