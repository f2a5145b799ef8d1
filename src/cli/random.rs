//! Random values for the inputs that the user gave `run` none for.

use super::Result;
use super::advice::shape_advice;
use super::arrays::Named;
use crate::graph::{Folding, Graph, ValueId};
use crate::system::shortfall;
use crate::tensor::Fact;
use crate::verify::{Sampler, known_facts};

/// A value for each input in order, `given` or else random, and then those given for initializers.
pub(super) fn completed(graph: &Graph, mut given: Vec<Named>) -> Result<Vec<Named>> {
    let facts = known_facts([graph; 2], &given)?;
    let mut take = |input: &ValueId| {
        let place = given.iter().position(|(name, _)| name == graph[input].name())?;
        Some(given.swap_remove(place).1)
    };
    let mut tensors: Vec<_> = graph.inputs().iter().map(&mut take).collect();
    if tensors.iter().any(Option::is_none) {
        let sized = with_batch_one(graph, &facts)?;
        let mut sampler = Sampler::new(&sized, 0);
        for (tensor, &input) in tensors.iter_mut().zip(graph.inputs()).filter(|(tensor, _)| tensor.is_none())
        {
            let (name, fact) = (sized[input].name(), sized[input].fact());
            let why = || format!("cannot make random {fact} for `{name}`; give it values with --input");
            *tensor = Some(sampler.draw(input, None).ok_or_else(why)?);
        }
    }
    let names = graph.inputs().iter().map(|input| graph[input].name().to_owned());
    Ok(names.zip(tensors.into_iter().flatten()).chain(given).collect())
}

/// `graph` for inputs with `facts`, which may leave only the batch open, and must fit in memory.
fn with_batch_one(graph: &Graph, facts: &[Fact]) -> Result<Graph> {
    let is_open =
        |fact: &Fact| fact.rank().is_none_or(|rank| (1..rank).any(|axis| fact.size(axis).is_none()));
    if let Some(advice) = shape_advice(graph, 1).filter(|_| facts.iter().any(is_open)) {
        return Err(
            format!("the model's input has open sizes: give it values with --input, or {advice}").into()
        );
    }
    let facts = Fact::closed(facts, |_| 1);
    let needed = facts.iter().filter_map(Fact::bytes).fold(0, usize::saturating_add);
    if let Some(free) = shortfall(needed) {
        return Err(format!(
            "the model's inputs take {needed} bytes, but {free} are free; set smaller ones with --input-shape"
        )
        .into());
    }
    Ok(graph.with_input_facts(&facts, Folding::Small)?)
}
