//! Seeded random values that suit the tensors they are drawn for.

use std::collections::HashMap;
use std::ops::Range;

use half::f16;

use crate::graph::{Graph, Node, ValueId};
use crate::ops::{Op, axis_index};
use crate::system::shortfall;
use crate::tensor::{DType, Dim, Fact, Tensor, element_count};

/// For an axis of which nothing at all is known.
const ANY_SIZE: usize = 8;
/// About what a short string takes, with its allocation.
const STRING_BYTES: usize = 64;

/// Draws values for the tensors of a graph whose inputs have fixed shapes.
pub(crate) struct Sampler<'a> {
    graph: &'a Graph,
    random: fastrand::Rng,
    /// Whether floats lie between zero and one, rather than bell-shaped around zero with a deviation of one.
    pub(super) is_positive: bool,
    /// For each integer tensor that leads to indices, the size of the shortest axis that they index.
    index_bounds: HashMap<ValueId, usize>,
}

impl<'a> Sampler<'a> {
    pub fn new(graph: &'a Graph, seed: u64) -> Self {
        Self {
            graph,
            random: fastrand::Rng::with_seed(seed),
            is_positive: false,
            index_bounds: index_bounds(graph),
        }
    }

    /// Random elements for `value`; `None` if its type is not computed with, or its shape is unknown or too large.
    /// What its fact leaves open is taken from `like`.
    pub fn draw(&mut self, value: ValueId, like: Option<&(DType, Vec<usize>)>) -> Option<Tensor> {
        if let Some(rows) = super::thresholds::draw(self.graph, value, &mut self.random) {
            return Some(rows);
        }
        let (dtype, shape) = completed(self.graph[value].fact(), like)?;
        let width = if dtype == DType::String { STRING_BYTES } else { dtype.bytes_for(1) };
        let count = element_count(&shape).filter(|&count| shortfall(count * width).is_none())?;
        let random = &mut self.random;
        let mut real = || {
            if self.is_positive { 1.0 - random.f32() } else { (random.f32() - random.f32()) * 6f32.sqrt() }
        };
        match dtype {
            DType::F16 => Tensor::new(shape, (0..count).map(|_| f16::from_f32(real())).collect()).ok(),
            DType::F32 => Tensor::new(shape, (0..count).map(|_| real()).collect()).ok(),
            DType::F64 => Tensor::new(shape, (0..count).map(|_| f64::from(real())).collect()).ok(),
            DType::String => {
                Tensor::from_strings(shape, (0..count).map(|_| random.u8(..10).to_string()).collect()).ok()
            }
            _ => {
                let range = integers(dtype, self.index_bounds.get(&value))?;
                let mut bytes = vec![0; count * width];
                for element in bytes.chunks_exact_mut(width) {
                    element.copy_from_slice(&random.i64(range.clone()).to_le_bytes()[..width]);
                }
                Tensor::from_bytes(dtype, shape, bytes.into()).ok()
            }
        }
    }
}

/// The integers to draw from; they wrap around into `dtype`.
fn integers(dtype: DType, index_bound: Option<&usize>) -> Option<Range<i64>> {
    match (dtype, index_bound) {
        (_, Some(&bound)) => Some(0..bound.clamp(1, 1 << (dtype.bits().min(32) - 1)) as i64),
        (DType::Bool, _) => Some(0..2),
        (DType::I8 | DType::U8, _) => Some(0..256),
        (DType::I16 | DType::I32 | DType::I64, _) => Some(-100..100),
        _ => dtype.is_integer().then_some(0..100),
    }
}

/// Most operators that cannot be run give something like their first operand, so that is the best guess.
fn completed(fact: &Fact, like: Option<&(DType, Vec<usize>)>) -> Option<(DType, Vec<usize>)> {
    let dtype = if fact.dtype == DType::Unknown { like?.0 } else { fact.dtype };
    let Some(dims) = fact.shape() else { return Some((dtype, like?.1.clone())) };
    let sizes = like.map(|like| &like.1).filter(|sizes| sizes.len() == dims.len());
    let size =
        |(axis, dim): (usize, &Dim)| dim.fixed().or(sizes.map(|sizes| sizes[axis])).unwrap_or(ANY_SIZE);
    Some((dtype, dims.iter().enumerate().map(size).collect()))
}

/// Passes each bound back from the node that indexes, through whatever computes integers from integers.
fn index_bounds(graph: &Graph) -> HashMap<ValueId, usize> {
    let mut bounds = HashMap::<ValueId, usize>::new();
    for node in graph.nodes().rev().map(|node| &graph[node]).filter(|node| !node.op.reads_only_shape()) {
        let inherited = node.outputs().filter_map(|value| bounds.get(&value).copied()).min();
        let own = indexed_size(graph, node);
        for (port, value) in
            node.reads().enumerate().filter(|&(_, value)| graph[value].fact().dtype.is_integer())
        {
            if let Some(bound) = own.filter(|_| port == 1).or(inherited) {
                bounds.entry(value).and_modify(|known| *known = bound.min(*known)).or_insert(bound);
            }
        }
    }
    bounds
}

/// The size of the shortest axis that the second input of `node` indexes; one if that is unknown.
fn indexed_size(graph: &Graph, node: &Node) -> Option<usize> {
    let (data, indices) = (graph[node.input(0)?].fact(), graph[node.input(1)?].fact());
    let tuple = |first: usize| Some(first..first + indices.shape()?.last()?.fixed()?);
    let axes = match node.op {
        Op::Gather { axis } | Op::GatherElements { axis } | Op::ScatterElements { axis, .. } => {
            data.rank().and_then(|rank| axis_index(axis, rank).ok()).map(|axis| axis..axis + 1)
        }
        Op::GatherND { batch_dims } => tuple(batch_dims),
        Op::ScatterND { .. } => tuple(0),
        _ => return None,
    };
    Some(axes.and_then(|axes| axes.map(|axis| data.size(axis)).min()?).unwrap_or(1))
}
