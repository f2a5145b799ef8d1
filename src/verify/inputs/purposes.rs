//! Works out what a tensor is for from the nodes that read it, so that its random values can make sense.
//!
//! A transformer computes `(1 - mask) * -3.4e38`. With any other mask than zeros and ones that overflows, and all
//! that follows is NaN. So the Sub makes its operand a [`Purpose::Mask`], and the purpose passes back through the Cast
//! and the Unsqueeze before it to the model's input.

use std::collections::HashMap;
use std::ops::Range;

use crate::graph::{Graph, Node, ValueId};
use crate::ops::{Binary, Op, axis_index};
use crate::tensor::{DType, Tensor};

/// A tensor with more elements is data, even if the size of some other tensor depends on it.
const MOST_SIZE_ELEMENTS: usize = 8;

/// From the weakest claim on a tensor's values to the strongest.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum Purpose {
    /// It decides the size of another tensor, as the speed of a voice decides the length of its sound.
    Size,
    /// Ones for the tokens that count, then zeros for the padding.
    Mask,
    /// It is compared with these integers: the positions in a sequence, or the classes of a one-hot code.
    Among(Range<i64>),
    /// It leads to indices, and the shortest axis that they index has this size.
    Index { bound: usize },
}

impl Purpose {
    fn strength(&self) -> u8 {
        match self {
            Self::Size => 0,
            Self::Mask => 1,
            Self::Among(_) => 2,
            Self::Index { .. } => 3,
        }
    }

    /// Whether this purpose of a tensor overrides its `known` one.
    fn overrides(&self, known: &Self) -> bool {
        match (self, known) {
            (Self::Index { bound }, Self::Index { bound: known }) => bound < known,
            _ => self.strength() > known.strength(),
        }
    }

    /// Whether this purpose of a result of `node` is also that of its `operand`.
    fn passes_to(&self, graph: &Graph, node: &Node, operand: ValueId) -> bool {
        match self {
            Self::Size => true,
            Self::Index { .. } => graph[operand].fact().dtype.is_integer(),
            Self::Mask | Self::Among(_) => {
                let keeps_values =
                    node.op.is_reshape() || matches!(node.op, Op::Cast { .. } | Op::Expand | Op::Slice);
                keeps_values && node.input(0) == Some(operand)
            }
        }
    }
}

/// The purposes of those tensors of `graph` that have one.
pub(super) fn purposes(graph: &Graph) -> HashMap<ValueId, Purpose> {
    let mut purposes = HashMap::<ValueId, Purpose>::new();
    for node in graph.nodes().rev().map(|node| &graph[node]) {
        if node.op.reads_only_shape() {
            continue;
        }
        let inherited: Vec<_> = node.outputs().filter_map(|result| purposes.get(&result).cloned()).collect();
        let mut claims = Vec::new();
        for (port, operand) in node.inputs.iter().enumerate() {
            let Some(operand) = *operand else { continue };
            match own_purpose(graph, node, port) {
                Some(purpose) => claims.push((operand, purpose)),
                None => {
                    let passed = inherited.iter().filter(|purpose| purpose.passes_to(graph, node, operand));
                    claims.extend(passed.map(|purpose| (operand, purpose.clone())));
                }
            }
        }
        for (operand, purpose) in claims {
            if purposes.get(&operand).is_none_or(|known| purpose.overrides(known)) {
                purposes.insert(operand, purpose);
            }
        }
    }
    purposes.retain(|&value, purpose| is_plausible(graph, value, purpose));

    // Exporters keep the name, which also tells where the mask's use is too roundabout to follow.
    for &input in graph.inputs() {
        if is_named_as_mask(graph, input) {
            purposes.insert(input, Purpose::Mask);
        }
    }
    purposes
}

/// Floats need the full name, since a `masked_image` or a soft `mask` holds any numbers.
fn is_named_as_mask(graph: &Graph, input: ValueId) -> bool {
    let fact = graph[input].fact();
    let name = graph[input].name().to_lowercase();
    let words: &[&str] = if fact.dtype.is_float() { &["attention_mask", "attn_mask"] } else { &["mask"] };
    fact.rank() >= Some(2) && words.iter().any(|word| name.contains(word))
}

fn is_plausible(graph: &Graph, value: ValueId, purpose: &Purpose) -> bool {
    let fact = graph[value].fact();
    match purpose {
        Purpose::Size => fact.element_count().is_some_and(|count| count <= MOST_SIZE_ELEMENTS),
        // `1 - x` of floats or of bytes is more likely the negative of an image.
        Purpose::Mask => matches!(fact.dtype, DType::I32 | DType::I64),
        Purpose::Among(_) | Purpose::Index { .. } => fact.dtype.is_integer(),
    }
}

/// The purpose that `node` itself gives to its operand on `port`.
fn own_purpose(graph: &Graph, node: &Node, port: usize) -> Option<Purpose> {
    let constant_on = |port: usize| graph[node.input(port)?].constant();
    match (&node.op, port) {
        (Op::Range | Op::ConstantOfShape { .. }, _) => Some(Purpose::Size),
        (Op::Expand | Op::Tile | Op::TopK { .. } | Op::Resize(_), 1..) => Some(Purpose::Size),
        (Op::Cast { to: DType::Bool }, 0) => Some(Purpose::Mask),
        (Op::Binary(Binary::Sub), 1) if constant_on(0).and_then(Tensor::to_scalar) == Some(1.0) => {
            Some(Purpose::Mask)
        }
        (Op::Binary(op), 0 | 1) if op.is_comparison() => compared_with(*op, constant_on(1 - port)?),
        (Op::Composite(op), _) => {
            let (table, axis) = op.indexed_by(port)?;
            let table = graph[node.input(table)?].fact();
            Some(Purpose::Index { bound: table.size(axis_index(axis, table.rank()?).ok()?).unwrap_or(1) })
        }
        (_, 1) => indexed_size(graph, node).map(|bound| Purpose::Index { bound }),
        _ => None,
    }
}

/// The purpose of a tensor that `op` compares with the elements of `constant`.
fn compared_with(op: Binary, constant: &Tensor) -> Option<Purpose> {
    let numbers = constant.to_i64s()?;
    // A single number says nothing of the range that the tensor has.
    if numbers.len() == 1 {
        return None;
    }
    let least = *numbers.iter().min()?;
    let end = numbers.iter().max()?.checked_add(1)?;
    // Where positions are compared with a length, a short one would mask most of the sequence.
    let start = if op == Binary::Equal { least } else { least.midpoint(end) };
    (start < end).then_some(Purpose::Among(start..end))
}

/// The size of the shortest axis that the second input of `node` indexes; one if that is unknown.
fn indexed_size(graph: &Graph, node: &Node) -> Option<usize> {
    let data = graph[node.input(0)?].fact();
    let indices = graph[node.input(1)?].fact();
    // The last axis of the indices says how many axes of the data each of them indexes.
    let axes_from = |first: usize| Some(first..first + indices.shape()?.last()?.fixed()?);
    let axes = match node.op {
        Op::Gather { axis } | Op::GatherElements { axis } | Op::ScatterElements { axis, .. } => {
            data.rank().and_then(|rank| axis_index(axis, rank).ok()).map(|axis| axis..axis + 1)
        }
        Op::GatherND { batch_dims } => axes_from(batch_dims),
        Op::ScatterND { .. } => axes_from(0),
        _ => return None,
    };
    // An unknown size is less than any known one.
    let shortest = axes.and_then(|axes| axes.map(|axis| data.size(axis)).min()).flatten();
    Some(shortest.unwrap_or(1))
}
