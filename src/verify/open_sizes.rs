//! Finds sizes for open dimensions that a graph accepts.

use std::collections::BTreeSet;

use super::VerifyError;
use super::steps::stored;
use crate::graph::{Folding, Graph};
use crate::tensor::{DType, Dim, Fact};

/// For open axes other than the first, in the order of trying. Strided networks want multiples of their stride.
const SIZES: [usize; 6] = [64, 96, 128, 224, 256, 512];
/// Comes before those for an input with three such axes or more.
const VOLUME_SIZE: usize = 32;
/// The second batch size for inputs that are rows of a table, of which two would say little.
const TABLE_ROWS: usize = 256;
const WIDEST_TABLE: usize = 2048;
/// How many sizes are tried on a dimension that takes none of the usual ones.
const MOST_GUESSES: usize = 128;

/// A sequence, a map or an optional is not: it gets no value, and what reads it counts as an unknown operator.
pub(super) fn is_open(fact: &Fact) -> bool {
    fact.dtype != DType::Unknown && fact.fixed_shape().is_none()
}

/// `graph` at two sets of shapes, as unlike as can be found; or at one, if it accepts no other.
pub(super) fn runs(graph: &Graph, facts: &[Fact]) -> Result<Vec<Graph>, VerifyError> {
    let blame = |is_at_fault: fn(&Fact) -> bool, why: String| {
        let input = graph.inputs().iter().zip(facts).find(|(_, fact)| is_at_fault(fact));
        VerifyError::OpenShape { input: input.map_or("", |(input, _)| graph[input].name()).into(), why }
    };
    let lacks_rank = |fact: &Fact| is_open(fact) && fact.rank().is_none();
    if facts.iter().any(lacks_rank) {
        return Err(blame(lacks_rank, "the model does not say how many axes it has".into()));
    }
    at_usual_sizes(graph, facts)
        .or_else(|_| at_usual_sizes(graph, &with_forced_sizes(graph, facts)))
        .map_err(|why| blame(is_open, why))
}

/// The error is why the first of them does not suit.
fn at_usual_sizes(graph: &Graph, facts: &[Fact]) -> Result<Vec<Graph>, String> {
    let rows = if is_table(facts) { TABLE_ROWS } else { 2 };
    let mut tried = Vec::new();
    let mut attempt = |batch: usize, even: usize, odd: usize| {
        let closed = Fact::closed(facts, |axis| if axis == 0 { batch } else { [even, odd][axis % 2] });
        let closed =
            closed.into_iter().zip(facts).map(|(new, old)| if is_open(old) { new } else { old.clone() });
        let closed: Vec<_> = closed.collect();
        let sized = (!tried.contains(&closed)).then(|| graph.with_input_facts(&closed, Folding::Small));
        tried.push(closed);
        sized
    };
    let sizes = facts.iter().any(is_volume).then_some(VOLUME_SIZE).into_iter().chain(SIZES);
    let mut squares = [1, rows].into_iter().flat_map(|batch| sizes.clone().map(move |size| (batch, size)));
    let mut refusals = Vec::new();
    let first = squares.find_map(|(batch, size)| {
        Some((attempt(batch, size, size)?.map_err(|error| refusals.push(error)).ok()?, size))
    });
    let (first, size) = first.ok_or_else(|| refusals[0].to_string())?;
    // Odd sizes come first: they show padding that was worked out for even ones.
    let shapes = [(size + 7, size + 21), (size + 32, size + 64), (2 * size, 2 * size), (size, size)];
    let mut seconds = [rows, 1].into_iter().flat_map(|batch| shapes.map(|(even, odd)| (batch, even, odd)));
    let second = seconds.find_map(|(batch, even, odd)| attempt(batch, even, odd)?.ok());
    Ok([first].into_iter().chain(second).collect())
}

/// Pins each dimension that takes none of the usual sizes, such as channels that an exporter left open.
fn with_forced_sizes(graph: &Graph, facts: &[Fact]) -> Vec<Fact> {
    let (guesses, mut settled) = (guesses(graph), facts.to_vec());
    let dims = facts.iter().flat_map(|fact| fact.shape.iter().flatten().enumerate());
    for (axis, dim) in dims.filter(|(_, dim)| dim.fixed().is_none()) {
        let suits =
            |size: &usize| graph.with_input_facts(&pinned(&settled, dim, *size), Folding::Small).is_ok();
        let usual = if axis == 0 { &[1][..] } else { &SIZES };
        if !usual.iter().any(suits)
            && let Some(size) = guesses.iter().copied().find(suits)
        {
            settled = pinned(&settled, dim, size);
        }
    }
    settled
}

/// What forces a size is mostly a weight with an axis of that size. The largest come first, since one broadcasts.
fn guesses(graph: &Graph) -> Vec<usize> {
    let weights = graph.values().filter_map(|value| stored(graph, value));
    let sizes = weights.flat_map(|weight| weight.shape()).copied().chain([1, 2, 3, 4, 8, 16, 32]);
    let sizes: BTreeSet<_> = sizes.filter(|&size| size > 0).collect();
    sizes.into_iter().take(MOST_GUESSES).rev().collect()
}

fn pinned(facts: &[Fact], open: &Dim, size: usize) -> Vec<Fact> {
    let pin = |dim: &Dim| if dim == open { size.into() } else { dim.clone() };
    facts
        .iter()
        .map(|fact| Fact::of(fact.dtype, fact.shape().map(|dims| dims.iter().map(pin).collect())))
        .collect()
}

fn is_volume(fact: &Fact) -> bool {
    fact.shape.iter().flatten().skip(1).filter(|dim| dim.fixed().is_none()).count() >= 3
}

fn is_table(facts: &[Fact]) -> bool {
    let mut floats = facts.iter().filter(|fact| fact.dtype.is_float()).peekable();
    let is_narrow = |fact: &Fact| fact.size(1).is_some_and(|width| width <= WIDEST_TABLE);
    floats.peek().is_some()
        && floats.all(|fact| fact.rank() < Some(2) || fact.rank() == Some(2) && is_narrow(fact))
}
