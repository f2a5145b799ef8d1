//! Receptive fields, followed from a model's inputs through all its layers.

use crate::graph::{Graph, NodeId};
use crate::ops::{Op, QuantizedPorts, Sweep};
use crate::tensor::{Fact, show_shape};

/// The part of the input that one element depends on.
#[derive(Clone, Debug, PartialEq)]
enum Field {
    /// Along each spatial axis; empty until the first window says how many there are.
    Window(Vec<Reach>),
    Unknown,
    Whole,
}

/// In elements of the input.
#[derive(Clone, Copy, Debug, PartialEq)]
struct Reach {
    size: f64,
    /// The distance between the fields of two neighbours.
    step: f64,
}

/// That of each of `steps`, as text: `7x7`, `all`, or empty if it is not known.
pub(super) fn receptive_fields(graph: &Graph, steps: &[NodeId]) -> Vec<String> {
    let mut fields = vec![None; graph.value_bound()];
    graph.inputs().iter().for_each(|input| fields[input.index()] = Some(Field::Window(Vec::new())));
    let field = |&node: &NodeId| {
        let read = graph[node].reads().filter_map(|value| fields[value.index()].clone());
        let field = read.reduce(Field::union).unwrap_or(Field::Unknown).through(graph, node);
        graph[node].outputs().for_each(|value| fields[value.index()] = Some(field.clone()));
        field.shown()
    };
    steps.iter().map(field).collect()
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
                    |(a, b): (Reach, Reach)| Reach { size: a.size.max(b.size), step: a.step.min(b.step) };
                Self::Window(a.into_iter().zip(b).map(wider).collect())
            }
            _ => Self::Unknown,
        }
    }

    fn through(self, graph: &Graph, node: NodeId) -> Self {
        use Op::*;
        let Self::Window(reaches) = self else { return self };
        match graph[node].op().unquantized() {
            GlobalAveragePool | GlobalMaxPool | InstanceNormalization { .. } | GroupNormalization { .. } => {
                Self::Whole
            }
            Reduce(_) if graph[node].output(0).is_some_and(|value| is_one_pixel(graph[value].fact())) => {
                Self::Whole
            }
            BatchNormalization { .. }
            | LRN { .. }
            | Dropout
            | QuantizeLinear(_)
            | DequantizeLinear(_)
            | Pad { .. }
            | Slice
            | Split { .. }
            | Concat { .. }
            | Transpose { .. } => Self::Window(reaches),
            op if op.is_elementwise() || op.is_reshape() => Self::Window(reaches),
            _ => match windows(graph, node) {
                Some(windows) if reaches.is_empty() || reaches.len() == windows.len() => {
                    let before = reaches.into_iter().chain(std::iter::repeat(Reach { size: 1.0, step: 1.0 }));
                    let widen = |(own, before): (Reach, Reach)| Reach {
                        size: before.size + (own.size - 1.0) * before.step,
                        step: before.step * own.step,
                    };
                    Self::Window(windows.into_iter().zip(before).map(widen).collect())
                }
                _ => Self::Unknown,
            },
        }
    }

    fn shown(&self) -> String {
        match self {
            Self::Window(reaches) if reaches.is_empty() => "1".into(),
            Self::Window(reaches) => {
                show_shape(&reaches.iter().map(|reach| reach.size.ceil()).collect::<Vec<_>>())
            }
            Self::Unknown => String::new(),
            Self::Whole => "all".into(),
        }
    }
}

fn is_one_pixel(fact: &Fact) -> bool {
    fact.shape().is_some_and(|dims| dims.iter().skip(1).filter(|dim| dim.fixed() != Some(1)).count() <= 1)
}

/// The reach of one node into its own input.
fn windows(graph: &Graph, node: NodeId) -> Option<Vec<Reach>> {
    let (op, mut inputs) = (graph[node].op(), graph.operands(node));
    if let Op::Quantized(inner) = op {
        inputs = QuantizedPorts::of(inner, inputs.count()).inner_operands(&inputs);
    }
    let sliding = |sweep: &Sweep| Reach { size: sweep.extent() as f64, step: sweep.stride as f64 };
    let spreading = |sweep: &Sweep| Reach {
        size: sweep.extent().div_ceil(sweep.stride) as f64,
        step: 1.0 / sweep.stride as f64,
    };
    Some(match op.unquantized() {
        Op::Conv(conv) | Op::ConvInteger(conv) => conv.sweeps(&inputs).ok()?.iter().map(sliding).collect(),
        Op::MaxPool(pool) | Op::AveragePool(pool) => pool.sweeps(&inputs).ok()?.iter().map(sliding).collect(),
        Op::ConvTranspose(conv) => conv.sweeps(&inputs).ok()?.iter().map(spreading).collect(),
        &Op::DepthToSpace { block, .. } => vec![Reach { size: 1.0, step: 1.0 / block as f64 }; 2],
        &Op::SpaceToDepth { block, .. } => vec![Reach { size: block as f64, step: block as f64 }; 2],
        Op::Resize(resize) => {
            let (input, output) = (inputs.get(0)?, graph[graph[node].output(0)?].fact());
            let along = |axis: usize| {
                let (from, to) = (input.size(axis)?, output.size(axis).filter(|&size| size > 0)?);
                let taps = resize.taps(&resize.axis(&inputs, axis).ok()?, to / 2).len();
                Some(Reach { size: taps.max(1) as f64, step: from as f64 / to as f64 })
            };
            (2..input.rank()?).map(along).collect::<Option<_>>()?
        }
        _ => return None,
    })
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
