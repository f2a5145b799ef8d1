//! The input shapes that verification tries.

use std::borrow::Cow;
use std::collections::HashMap;

use super::open_sizes::{self, is_open};
use super::{VerifyError, VerifyOptions};
use crate::graph::{Folding, Graph, Origin, ValueId};
use crate::memory::{Cost, Io};
use crate::system::available_memory;
use crate::tensor::{Dim, Fact, Tensor};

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
    let mut runs = match facts.iter().any(is_open) {
        true => open_sizes::runs(original, &facts)?.into_iter().map(Cow::Owned).collect(),
        false => {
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
