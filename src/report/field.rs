//! Receptive fields, followed from a model's inputs through all its layers.

use crate::bands::Access;
use crate::graph::{Folding, Graph, NodeId};
use crate::ops::{Op, Reach};
use crate::tensor::{Fact, show_shape};

/// What stands in for an open size. Fields do not depend on it, and most strides divide it.
const SAMPLE_SIZE: usize = 256;

/// The part of the input that one element depends on.
#[derive(Clone, Debug, PartialEq)]
enum Field {
    /// Along each spatial axis; empty until the first window says how many there are.
    Window(Vec<Extent>),
    Unknown,
    Whole,
}

/// In elements of the input.
#[derive(Clone, Copy, Debug, PartialEq)]
struct Extent {
    size: f64,
    /// The distance between the fields of two neighbours.
    step: f64,
}

const ONE_ELEMENT: Extent = Extent { size: 1.0, step: 1.0 };

/// That of each of `steps`, as text: `7x7`, `all`, or empty if it is not known.
pub(super) fn receptive_fields(graph: &Graph, steps: &[NodeId]) -> Vec<String> {
    let facts = graph.input_facts_with(|axis| if axis == 0 { 1 } else { SAMPLE_SIZE });
    let sized = graph.with_input_facts(&facts, Folding::Small);
    let graph = sized.as_ref().unwrap_or(graph);

    let mut fields = vec![None; graph.value_bound()];
    for input in graph.inputs() {
        fields[input.index()] = Some(Field::Window(Vec::new()));
    }
    let mut shown = Vec::new();
    for &node in steps {
        let operands = graph[node].reads().filter_map(|value| fields[value.index()].clone());
        let field = operands.reduce(Field::union).unwrap_or(Field::Unknown).through(graph, node);
        shown.push(field.shown());
        for value in graph[node].outputs() {
            fields[value.index()] = Some(field.clone());
        }
    }
    shown
}

impl Field {
    fn union(self, other: Self) -> Self {
        match (self, other) {
            (Self::Whole, _) | (_, Self::Whole) => Self::Whole,
            (Self::Window(a), Self::Window(b)) if a.is_empty() || b.is_empty() => {
                Self::Window([a, b].concat())
            }
            (Self::Window(a), Self::Window(b)) if a.len() == b.len() => {
                let wider =
                    |(a, b): (Extent, Extent)| Extent { size: a.size.max(b.size), step: a.step.min(b.step) };
                Self::Window(a.into_iter().zip(b).map(wider).collect())
            }
            _ => Self::Unknown,
        }
    }

    fn through(self, graph: &Graph, node: NodeId) -> Self {
        let Self::Window(before) = self else { return self };
        let op = graph[node].op().unquantized();
        let Some(result) = graph[node].output(0).map(|value| graph[value].fact()) else {
            return Self::Unknown;
        };
        match op {
            Op::GlobalAveragePool
            | Op::GlobalMaxPool
            | Op::InstanceNormalization { .. }
            | Op::GroupNormalization { .. } => return Self::Whole,
            Op::Reduce(_) if is_one_pixel(result) => return Self::Whole,
            // These move the axes about, or cut them, but mix no elements.
            Op::Transpose { .. } | Op::Pad { .. } | Op::Slice | Op::Concat { .. } | Op::Split { .. } => {
                return Self::Window(before);
            }
            Op::QuantizeLinear(_) | Op::DequantizeLinear(_) | Op::BatchNormalization { .. } => {
                return Self::Window(before);
            }
            _ if op.is_elementwise() || op.is_reshape() => return Self::Window(before),
            _ => {}
        }
        let along = |axis: usize| Access::local(graph, &[node], 0, axis).ok()?.first_reach().cloned();
        let reaches: Option<Vec<Reach>> = (2..result.rank().unwrap_or(0)).map(along).collect();
        let Some(reaches) = reaches.filter(|reaches| !reaches.is_empty()) else { return Self::Unknown };
        if reaches.iter().all(|reach| *reach == Reach::Same) {
            return Self::Window(before);
        }
        if !before.is_empty() && before.len() != reaches.len() {
            return Self::Unknown;
        }
        let mut extents = Vec::new();
        for (axis, reach) in reaches.iter().enumerate() {
            let before = before.get(axis).unwrap_or(&ONE_ELEMENT);
            let size = before.size + (reach.width() as f64 - 1.0) * before.step;
            extents.push(Extent { size, step: before.step * reach.pace() });
        }
        Self::Window(extents)
    }

    fn shown(&self) -> String {
        match self {
            Self::Window(extents) if extents.is_empty() => "1".into(),
            Self::Window(extents) => {
                show_shape(&extents.iter().map(|extent| extent.size.ceil()).collect::<Vec<_>>())
            }
            Self::Unknown => String::new(),
            Self::Whole => "all".into(),
        }
    }
}

fn is_one_pixel(fact: &Fact) -> bool {
    let Some(dims) = fact.shape() else { return false };
    let long_axes = dims.iter().skip(1).filter(|dim| dim.fixed() != Some(1));
    long_axes.count() <= 1
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ops::{Binary, Conv, Pool, Window};
    use crate::{Build, DType};

    #[test]
    fn fields_grow_with_strides_dilations_and_branches() -> Result<(), crate::GraphError> {
        let mut graph = Graph::new(17);
        let x = graph.add_input("x", Fact::new(DType::F32, [1, 1, 32, 32]))?;
        let w = graph.constant(ndarray::Array4::<f32>::ones((1, 1, 3, 3)));
        let first = graph.add(Conv::new(Window::default()), &[x, w])?;
        let pooled = graph.add(
            Op::MaxPool(Pool::new(Window::default().with_kernel([2, 2]).with_strides([2, 2]))),
            &[first],
        )?;
        let wide = graph
            .add(Conv::new(Window::default().with_dilations([1, 2]).with_pads([1, 2, 1, 2])), &[pooled, w])?;
        let sum = graph.add(Binary::Add, &[pooled, wide])?;
        let mean = graph.add(Op::GlobalAveragePool, &[sum])?;
        graph.add_output("y", mean)?;
        let fields = receptive_fields(&graph, &Vec::from_iter(graph.nodes()));
        assert_eq!(fields, ["3x3", "4x4", "8x12", "8x12", "all"]);
        Ok(())
    }
}
