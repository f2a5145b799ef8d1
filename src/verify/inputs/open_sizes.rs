//! Finds sizes for open axes that a graph accepts.
//!
//! An input of `N x 3 x H x W` is tried at 1x3x64x64 and then at 3x3x71x85. If the graph refuses a shape, as a U-Net
//! refuses odd sizes, the next candidate is tried.

use std::collections::BTreeSet;

use crate::graph::{Folding, Graph, GraphError};
use crate::tensor::{DType, Dim, Fact};
use crate::verify::error::VerifyError;
use crate::verify::runnable::{condition, stored};

/// For open axes other than the first, in the order of trying. Strided networks want multiples of their stride.
const SIZES: [usize; 6] = [64, 96, 128, 224, 256, 512];
/// Comes before those for an input with three such axes or more.
const VOLUME_SIZE: usize = 32;
/// The batch of the second run: the smallest with a first, a middle and a last row.
const BATCH: usize = 3;
/// The same for inputs that are rows of a table, of which three would say little.
const TABLE_ROWS: usize = 256;
const WIDEST_TABLE: usize = 2048;
/// What the second run adds to the first's size on even and on odd axes, in the order of trying. Odd sizes come
/// first, since they show padding that was worked out for even ones.
const SECOND_RUN_EXTRAS: [[usize; 2]; 2] = [[7, 21], [32, 64]];
/// How many sizes are tried on an axis that takes none of the usual ones.
const MOST_GUESSES: usize = 128;

/// A sequence, a map or an optional is not open: it gets no value, and what reads it cannot be run.
pub(super) fn is_open(fact: &Fact) -> bool {
    fact.dtype != DType::Unknown && fact.fixed_shape().is_none()
}

/// `graph` at two sets of shapes, as unlike as can be found; or at one, if it accepts no other.
pub(super) fn sized_graphs(graph: &Graph, facts: &[Fact]) -> Result<Vec<Graph>, VerifyError> {
    let error = |place: Option<usize>, why: String| {
        let input = place.map_or("", |place| graph[graph.inputs()[place]].name());
        VerifyError::OpenShape { input: input.into(), why }
    };
    if let Some(place) = facts.iter().position(|fact| is_open(fact) && fact.rank().is_none()) {
        return Err(error(Some(place), "the model does not say how many axes it has".into()));
    }
    // Each attempt asks for less than the one before it.
    at_usual_sizes(graph, facts, Demand::EveryBranch)
        .or_else(|_| at_usual_sizes(graph, facts, Demand::MainGraph))
        .or_else(|_| at_usual_sizes(graph, &with_forced_sizes(graph, facts), Demand::MainGraph))
        .map_err(|refusal| error(facts.iter().position(is_open), refusal.to_string()))
}

/// What has to accept a size.
#[derive(Clone, Copy, PartialEq)]
enum Demand {
    MainGraph,
    /// Also both branches of each If there that the inputs' values decide, since runs will take both.
    EveryBranch,
}

/// Fails if the shapes of `sized` do not suit such a branch.
fn check_branches(sized: &Graph) -> Result<(), GraphError> {
    let varying = sized.varying();
    for node in sized.nodes() {
        if condition(&sized[node]).is_some_and(|value| varying.contains(value)) {
            for branch in 0..sized[node].subgraphs.len() {
                sized.subgraph_in_context(node, branch)?;
            }
        }
    }
    Ok(())
}

/// The sizes of all open axes in one run.
#[derive(Clone, Copy)]
struct Sizes {
    batch: usize,
    /// For the other axes with an even and with an odd number, so that height and width can differ.
    others: [usize; 2],
}

impl Sizes {
    /// `facts` with these sizes on their open axes.
    fn close(self, facts: &[Fact]) -> Vec<Fact> {
        let closed = Fact::closed(facts, |axis| if axis == 0 { self.batch } else { self.others[axis % 2] });
        closed
            .into_iter()
            .zip(facts)
            .map(|(closed, fact)| if is_open(fact) { closed } else { fact.clone() })
            .collect()
    }
}

/// Tries sizes on a graph, each set of shapes only once.
struct Attempts<'a> {
    graph: &'a Graph,
    facts: &'a [Fact],
    demand: Demand,
    tried: Vec<Vec<Fact>>,
}

impl Attempts<'_> {
    fn attempt(&mut self, sizes: Sizes) -> Result<Graph, GraphError> {
        let closed = sizes.close(self.facts);
        let sized = self.graph.with_input_facts(&closed, Folding::Small);
        self.tried.push(closed);
        let sized = sized?;
        if self.demand == Demand::EveryBranch {
            check_branches(&sized)?;
        }
        Ok(sized)
    }

    /// The first of `candidates` that gives new shapes which the graph accepts.
    fn first_accepted(&mut self, candidates: &[Sizes]) -> Option<(Sizes, Graph)> {
        for &sizes in candidates {
            if !self.tried.contains(&sizes.close(self.facts))
                && let Ok(sized) = self.attempt(sizes)
            {
                return Some((sizes, sized));
            }
        }
        None
    }
}

/// The error is why the most usual sizes do not suit.
fn at_usual_sizes(graph: &Graph, facts: &[Fact], demand: Demand) -> Result<Vec<Graph>, GraphError> {
    let mut attempts = Attempts { graph, facts, demand, tried: Vec::new() };
    let large_batch = if is_table(facts) { TABLE_ROWS } else { BATCH };
    let mut usual = SIZES.to_vec();
    if facts.iter().any(is_volume) {
        usual.insert(0, VOLUME_SIZE);
    }

    // The first run is as small and plain as the graph accepts.
    let mut squares = Vec::new();
    for batch in [1, large_batch, 2] {
        squares.extend(usual.iter().map(|&size| Sizes { batch, others: [size; 2] }));
    }
    let (first_sizes, first) = match attempts.attempt(squares[0]) {
        Ok(sized) => (squares[0], sized),
        Err(refusal) => attempts.first_accepted(&squares).ok_or(refusal)?,
    };

    // The second differs from it in as many ways as the graph accepts.
    let size = first_sizes.others[0];
    let mut larger = SECOND_RUN_EXTRAS.map(|extras| extras.map(|extra| size + extra)).to_vec();
    larger.extend([[2 * size; 2], [size; 2]]);
    let mut seconds = Vec::new();
    for batch in [large_batch, 2, 1] {
        seconds.extend(larger.iter().map(|&others| Sizes { batch, others }));
    }
    match attempts.first_accepted(&seconds) {
        Some((_, second)) => Ok(vec![first, second]),
        None => Ok(vec![first]),
    }
}

/// Pins each axis that takes none of the usual sizes, such as channels that an exporter left open.
fn with_forced_sizes(graph: &Graph, facts: &[Fact]) -> Vec<Fact> {
    let guesses = guesses(graph);
    let mut settled = facts.to_vec();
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

/// What forces a size is mostly a weight with an axis of that size. The largest come first, since a size of one
/// would be accepted wherever it broadcasts.
fn guesses(graph: &Graph) -> Vec<usize> {
    let mut sizes = BTreeSet::from([1, 2, 3, 4, 8, 16, 32]);
    for weight in graph.values().filter_map(|value| stored(graph, value)) {
        sizes.extend(weight.shape().iter().filter(|&&size| size > 0));
    }
    sizes.into_iter().take(MOST_GUESSES).rev().collect()
}

/// `facts` with `size` wherever they have the size `open`.
pub(super) fn pinned(facts: &[Fact], open: &Dim, size: usize) -> Vec<Fact> {
    let mut facts = facts.to_vec();
    for dim in facts.iter_mut().flat_map(|fact| fact.shape.iter_mut().flatten()) {
        if dim == open {
            *dim = size.into();
        }
    }
    facts
}

fn is_volume(fact: &Fact) -> bool {
    fact.shape.iter().flatten().skip(1).filter(|dim| dim.fixed().is_none()).count() >= 3
}

/// Whether there are float inputs of open size, and all of them are columns or rows of a few features. One of fixed
/// size is a setting, such as the speed of a voice, and says nothing of the batch.
fn is_table(facts: &[Fact]) -> bool {
    let is_tabular = |fact: &&Fact| match fact.rank() {
        None | Some(0 | 1) => true,
        Some(2) => fact.size(1).is_some_and(|width| width <= WIDEST_TABLE),
        Some(_) => false,
    };
    let floats: Vec<_> = facts.iter().filter(|fact| fact.dtype.is_float() && is_open(fact)).collect();
    !floats.is_empty() && floats.iter().all(is_tabular)
}
