//! Runs a model on parts of its inputs.

use std::collections::BTreeSet;
use std::ops::Range;

use super::boxes;
use super::resize::resized;
use crate::graph::Graph;
use crate::interpreter::Interpreter;
use crate::memory::{Cost, Io};
use crate::ops::Op;
use crate::tensor::Tensor;

/// The shortest crop that is tried. Each further try doubles it.
pub(crate) const SHORTEST_CROP: usize = 16;
/// A crop holds at least this many grains, so that it can advance by whole grains and still overlap.
const FEWEST_GRAINS: usize = 4;
/// The windows of attention are cut by Reshapes, which have no strides. These factors cover the usual ones.
const WINDOW_FACTORS: [usize; 3] = [3, 5, 7];
/// The interpreter's arena and scratch may exceed the peak.
pub(crate) const RUNNING_FACTOR: usize = 2;

/// A length for crops along one axis, which may start at any multiple of `grain`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct CropSize {
    /// It differs from the whole axis by a multiple of `grain`, so the last crop ends at the border.
    pub length: usize,
    /// A strided layer gives the same results only for a shift by a multiple of its stride.
    pub grain: usize,
}

/// Crops are boxes of the largest input. Another input of its rank is cut alike along the axes of the same size.
pub(crate) struct Cropper<'a> {
    pub graph: &'a Graph,
    /// That of the largest input.
    pub shape: Vec<usize>,
    input_shapes: Vec<Vec<usize>>,
    /// The product of the odd factors of all strides.
    odd_stride: usize,
}

impl<'a> Cropper<'a> {
    /// `None` unless `graph` has inputs, all of fixed shapes.
    pub fn new(graph: &'a Graph) -> Option<Self> {
        let shapes = graph.inputs().iter().map(|input| graph[input].fact().fixed_shape());
        let input_shapes: Vec<_> = shapes.collect::<Option<_>>()?;
        let shape = input_shapes.iter().max_by_key(|shape| shape.iter().product::<usize>())?.clone();
        let odd_stride = graph.nodes().map(|node| odd_stride(&graph[node].op)).fold(1, usize::saturating_mul);
        Some(Self { graph, shape, input_shapes, odd_stride })
    }

    /// The graph for crops of `shape`, if it takes them.
    pub fn graph_for(&self, shape: &[usize]) -> Option<Graph> {
        let boxes = self.input_boxes(&boxes::whole(shape));
        let shapes: Vec<Vec<_>> =
            boxes.iter().map(|ranges| ranges.iter().map(Range::len).collect()).collect();
        resized(self.graph, &shapes)
    }

    /// The parts of `inputs` that belong to the box `crop`. The inputs may be those of a larger crop at the origin.
    pub fn cut(&self, inputs: &[Tensor], crop: &[Range<usize>]) -> Option<Vec<Tensor>> {
        inputs.iter().zip(self.input_boxes(crop)).map(|(input, ranges)| boxes::cut(input, &ranges)).collect()
    }

    fn input_boxes(&self, crop: &[Range<usize>]) -> Vec<Vec<Range<usize>>> {
        let mut input_boxes = Vec::new();
        for shape in &self.input_shapes {
            let mut ranges = boxes::whole(shape);
            if shape.len() == self.shape.len() {
                for axis in (0..shape.len()).filter(|&axis| shape[axis] == self.shape[axis]) {
                    ranges[axis] = crop[axis].clone();
                }
            }
            input_boxes.push(ranges);
        }
        input_boxes
    }

    /// The sizes worth trying along `axis`, from about `least` up. Each leaves room for a shift by one grain.
    pub fn sizes(&self, axis: usize, least: usize) -> Vec<CropSize> {
        let whole = self.shape[axis];
        let mut odd_grains = BTreeSet::from([1, self.odd_stride]);
        for factor in WINDOW_FACTORS.into_iter().filter(|&factor| whole.is_multiple_of(factor)) {
            odd_grains.extend([factor, factor.saturating_mul(self.odd_stride)]);
        }
        let mut sizes = Vec::new();
        let mut roughly = least.max(SHORTEST_CROP);
        while roughly < whole {
            for &odd in &odd_grains {
                // Twice a grain that works is one too, so only the largest need be tried.
                let Some(doublings) = (roughly / FEWEST_GRAINS / odd).checked_ilog2() else { continue };
                let grain = odd << doublings;
                let length = roughly.next_multiple_of(grain) + whole % grain;
                if length + grain <= whole {
                    sizes.push(CropSize { length, grain });
                }
            }
            roughly *= 2;
        }
        sizes
    }

    /// A shape that the graph takes, with each axis as short as it allows but no shorter than about `least`.
    pub fn shrunk(&self, least: usize) -> Vec<usize> {
        let mut shape = self.shape.clone();
        for axis in 0..shape.len() {
            let is_taken = |size: &CropSize| self.graph_for(&with_size(&shape, axis, size.length)).is_some();
            if let Some(size) = self.sizes(axis, least).into_iter().find(is_taken) {
                shape[axis] = size.length;
            }
        }
        shape
    }
}

pub(crate) fn with_size(shape: &[usize], axis: usize, size: usize) -> Vec<usize> {
    let mut shape = shape.to_vec();
    shape[axis] = size;
    shape
}

fn odd_stride(op: &Op) -> usize {
    let stride = match op.unquantized() {
        Op::Conv(conv) | Op::ConvInteger(conv) => conv.window.strides.iter().max(),
        Op::MaxPool(pool) | Op::AveragePool(pool) => pool.window.strides.iter().max(),
        Op::SpaceToDepth { block, .. } => Some(block),
        _ => None,
    };
    match stride {
        Some(&stride) if stride > 0 => stride >> stride.trailing_zeros(),
        _ => 1,
    }
}

/// The memory that it takes to run `graph` alone.
pub(crate) fn bytes_to_run(graph: &Graph) -> usize {
    Cost::of(graph, Io::Counted).peak_bytes.saturating_mul(RUNNING_FACTOR)
}

/// A graph that is compiled once and run on many crops.
pub(crate) struct Compiled<'a> {
    graph: &'a Graph,
    interpreter: Option<Interpreter>,
}

impl<'a> Compiled<'a> {
    pub fn new(graph: &'a Graph) -> Self {
        Self { graph, interpreter: None }
    }

    /// The outputs for `inputs`, both in the graph's order. `None` if it cannot be run.
    pub fn run(&mut self, inputs: &[Tensor]) -> Option<Vec<Tensor>> {
        let names = self.graph.inputs().iter().map(|input| self.graph[input].name());
        let inputs: Vec<_> = names.zip(inputs.iter().cloned()).collect();
        if self.interpreter.is_none() {
            self.interpreter = Interpreter::reproducible(self.graph, &inputs).ok();
        }
        let outputs = self.interpreter.as_mut()?.run(&inputs).ok()?;
        Some(outputs.into_iter().map(|(_, tensor)| tensor).collect())
    }
}

/// Runs `graph` once.
pub(crate) fn run(graph: &Graph, inputs: &[Tensor]) -> Option<Vec<Tensor>> {
    Compiled::new(graph).run(inputs)
}
