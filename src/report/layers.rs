//! Each layer's shape, receptive field and cost.

use serde::Serialize;

use super::{Inspection, Table, grouped};
use crate::graph::{Graph, NodeId};
use crate::ops::{Op, QuantizedPorts, Sweep};
use crate::tensor::show_shape;

/// A node that computes on the inputs' elements.
#[derive(Serialize)]
pub(crate) struct Layer {
    pub name: String,
    pub operator: String,
    /// The type and shape of its first result.
    pub output: String,
    /// How much of the input one element of that depends on: `7x7`, `all`, or empty if that is not known.
    pub receptive_field: String,
    pub macs: u64,
    /// The memory in use while it runs.
    pub live_bytes: usize,
}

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

impl Layer {
    /// One for each step of the timeline.
    pub fn all(inspection: &Inspection) -> Vec<Self> {
        let (graph, timeline) = (&*inspection.graph, &inspection.timeline);
        let mut fields = vec![None; graph.value_bound()];
        graph.inputs().iter().for_each(|input| fields[input.index()] = Some(Field::Window(Vec::new())));
        let layer = |(&node, &live_bytes): (&NodeId, &usize)| {
            let read = graph[node].reads().filter_map(|value| fields[value.index()].clone());
            let field = read.reduce(Field::union).unwrap_or(Field::Unknown).through(graph, node);
            graph[node].outputs().for_each(|value| fields[value.index()] = Some(field.clone()));
            Self {
                name: graph.label(node).into(),
                operator: graph[node].op().name().into(),
                output: graph[node]
                    .outputs()
                    .next()
                    .map(|value| graph[value].fact().to_string())
                    .unwrap_or_default(),
                receptive_field: field.shown(),
                macs: graph.multiply_adds(node),
                live_bytes,
            }
        };
        timeline.steps.iter().zip(&timeline.usage).map(layer).collect()
    }
}

pub(crate) fn layer_table(layers: &[Layer]) -> Table {
    let mut table = Table::new("<<>>><");
    table.row(["Operator", "Output", "Field", "Multiply-adds", "Live bytes", "Node"]);
    for Layer { name, operator, output, receptive_field, macs, live_bytes } in layers {
        table.row([operator, output, receptive_field, &grouped(*macs), &live_bytes.to_string(), name]);
    }
    table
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

fn is_one_pixel(fact: &crate::tensor::Fact) -> bool {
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
    use crate::{Build, DType, Fact, Io, Model};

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
        let model = Model::new(graph);
        let layers = Layer::all(&Inspection::new(String::new(), &model, &model, Io::Counted));
        let fields: Vec<_> = layers.iter().map(|layer| &layer.receptive_field).collect();
        assert_eq!(fields, ["3x3", "4x4", "8x12", "8x12", "all"]);
        Ok(())
    }
}
