//! Whether outputs respond to the inputs. One that does not agrees with anything that is as dead.

use std::collections::HashMap;

use crate::graph::{Graph, ValueId};
use crate::tensor::Tensor;

/// What is kept of the original's outputs, to tell whether they respond to the inputs.
pub(super) type Outputs = HashMap<ValueId, Glimpse>;

pub(super) enum Glimpse {
    /// All elements are the same.
    Uniform,
    Small(Tensor),
}

const MOST_BYTES_KEPT: usize = 16 << 20;

impl Glimpse {
    pub fn of(output: &Tensor) -> Option<Self> {
        match output.dtype().is_float() && output.bytes().len() <= MOST_BYTES_KEPT {
            _ if output.len() > 1 && is_uniform(output) => Some(Self::Uniform),
            is_kept => is_kept.then(|| Self::Small(output.clone())),
        }
    }
}

/// The outputs that are one number throughout in every run, or that begin the same in two.
pub(super) fn constant_outputs(graph: &Graph, runs: &[Outputs]) -> Vec<String> {
    let is_constant = |output: &&ValueId| match runs.iter().map(|run| run.get(output)).collect::<Vec<_>>()[..]
    {
        [Some(Glimpse::Small(a)), Some(Glimpse::Small(b))] => b.bytes().starts_with(a.bytes()),
        ref glimpses => glimpses.iter().all(|glimpse| matches!(glimpse, Some(Glimpse::Uniform))),
    };
    graph.outputs().iter().filter(is_constant).map(|output| graph[output].name().to_owned()).collect()
}

fn is_uniform(tensor: &Tensor) -> bool {
    let (bytes, width) = (tensor.bytes(), tensor.dtype().bytes_for(1));
    match tensor.strings() {
        Some(strings) => strings.iter().all(|string| *string == strings[0]),
        None => bytes.get(width..).is_some_and(|rest| bytes.starts_with(rest)),
    }
}
