//! Conditions on attributes.

use std::cmp::Ordering;

use super::literal::{Form, Literal, Numbers};
use crate::graph::{Graph, NodeId};
use crate::onnx::{NEWEST_OPSET, attributes_of, tensor_from_proto};
use crate::ops::{Op, QuantizedPorts, Sweep, Window, permutation};
use crate::schema::{AttributeProto, attribute_kind as kind};
use crate::tensor::DType;
use crate::words::suggestion;

const UNEQUAL: [Ordering; 2] = [Ordering::Less, Ordering::Greater];

/// An opset so old that operands such as axes and bounds are still attributes in it.
const OLD_OPSET: u32 = 7;

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Condition {
    pub attribute: String,
    /// What comparing the attribute with the value may give.
    pub accepted: Vec<Ordering>,
    pub value: Literal,
}

/// Whether `node` meets all of `conditions`.
pub(super) fn hold(conditions: &[Condition], graph: &Graph, node: NodeId) -> bool {
    if conditions.is_empty() {
        return true;
    }
    let attributes = attributes_of(&spelled_out(graph, node), graph.opset());
    let rank = graph[node].input(0).and_then(|input| graph[input].fact().rank());
    conditions.iter().all(|condition| {
        let attribute = attributes.iter().find(|attribute| attribute.name() == condition.attribute);
        attribute.is_some_and(|attribute| condition.admits(attribute, rank))
    })
}

impl Condition {
    /// Checks the attribute's name and kind against those of `op`.
    pub fn check(&self, op: &Op) -> Result<(), String> {
        let known = attributes_of(op, NEWEST_OPSET);
        let name = &self.attribute;
        let Some(attribute) = known.iter().find(|attribute| attribute.name() == name) else {
            let advice = match op.held_inputs(OLD_OPSET).iter().find(|held| held.1 == name) {
                Some((port, ..)) => format!("; in every opset, write it as operand {}", port + 1),
                None => suggestion(name, known.iter().map(AttributeProto::name)),
            };
            return Err(format!("{} has no attribute `{name}`{advice}", op.name()));
        };
        match (&self.value.0, attribute.kind() == kind::STRING) {
            (Form::Numbers(_), true) => Err(format!("`{name}` takes a word, not a number")),
            (Form::Text(word), false) if type_code(word).is_none() => {
                Err(format!("`{name}` takes numbers, not `{word}`"))
            }
            _ => Ok(()),
        }
    }

    fn admits(&self, attribute: &AttributeProto, rank: Option<usize>) -> bool {
        if let (Form::Text(word), Some(found)) = (&self.value.0, &attribute.s) {
            return self.accepted.contains(&found[..].cmp(word.as_bytes()));
        }
        let Some(mut own) = self.numbers() else { return false };
        let Some((mut found, dtype)) = numbers_in(attribute) else { return false };
        // An axis may be counted from either end, so both sides are counted from the front.
        if self.attribute == "axis"
            && let Some(rank) = rank
        {
            for axis in own.values.iter_mut().chain(&mut found) {
                if *axis < 0.0 {
                    *axis += rank as f64;
                }
            }
        }
        // Lists are unequal as soon as one pair is.
        if self.accepted == UNEQUAL {
            return !own.admit(&found, dtype, &[Ordering::Equal]);
        }
        own.admit(&found, dtype, &self.accepted)
    }

    /// The attribute that this condition sets in a replacement. `like` is the operator's own, if that is known.
    pub fn to_attribute(&self, like: Option<&AttributeProto>) -> Result<AttributeProto, String> {
        let mut attribute =
            AttributeProto { name: Some(self.attribute.clone()), ..AttributeProto::default() };
        let own_kind = like.and_then(|like| like.kind);
        // The `to` of a Cast is written as a word, but stored as the code of that type.
        let takes_text = own_kind.is_none_or(|own| own == kind::STRING) && self.attribute != "to";
        if takes_text && let Form::Text(word) = &self.value.0 {
            attribute.kind = Some(kind::STRING);
            attribute.s = Some(word.clone().into());
            return Ok(attribute);
        }
        let numbers = self.numbers().ok_or_else(|| format!("`{}` takes numbers", self.attribute))?;
        let written_kind = match (numbers.is_integer, numbers.is_list) {
            (false, false) => kind::FLOAT,
            (false, true) => kind::FLOATS,
            (true, false) => kind::INT,
            (true, true) => kind::INTS,
        };
        attribute.kind = Some(own_kind.unwrap_or(written_kind));
        match (attribute.kind(), numbers.is_list, numbers.to_integers()) {
            (kind::FLOAT, false, _) => attribute.f = Some(numbers.values[0] as f32),
            (kind::FLOATS, true, _) => {
                attribute.floats = numbers.values.iter().map(|&it| it as f32).collect()
            }
            (kind::INT, false, Some(integers)) => attribute.i = Some(integers[0]),
            (kind::INTS, true, Some(integers)) => attribute.ints = integers,
            (kind::INTS, ..) => return Err(format!("`{}` takes a list of whole numbers", self.attribute)),
            _ => return Err(format!("`{}` cannot take this value", self.attribute)),
        }
        Ok(attribute)
    }

    /// An element type's name, as in `Cast[to=float16]`, stands for its code.
    fn numbers(&self) -> Option<Numbers> {
        match &self.value.0 {
            Form::Numbers(numbers) => Some(numbers.clone()),
            Form::Text(word) => {
                Some(Numbers { values: vec![type_code(word)?.into()], is_list: false, is_integer: true })
            }
        }
    }
}

fn type_code(word: &str) -> Option<i32> {
    (1..)
        .map(DType::from_code)
        .take_while(|dtype| dtype.bits() > 0 || *dtype == DType::String)
        .find(|dtype| dtype.to_string() == word)
        .map(DType::code)
}

fn numbers_in(attribute: &AttributeProto) -> Option<(Vec<f64>, DType)> {
    Some(match attribute.kind() {
        kind::FLOAT => (vec![attribute.f().into()], DType::F32),
        kind::FLOATS => (attribute.floats.iter().map(|&number| number.into()).collect(), DType::F32),
        kind::INT => (vec![attribute.i() as f64], DType::I64),
        kind::INTS => (attribute.ints.iter().map(|&number| number as f64).collect(), DType::I64),
        _ => {
            let tensor = tensor_from_proto(attribute.t.as_ref()?).ok()?;
            (tensor.to_f64s()?, tensor.dtype())
        }
    })
}

/// The node's operator with the lists filled in whose defaults depend on its inputs.
fn spelled_out(graph: &Graph, node: NodeId) -> Op {
    let mut op = graph[node].op().unquantized().clone();
    let mut inputs = graph.operands(node);
    if matches!(graph[node].op(), Op::Quantized(_)) {
        inputs = QuantizedPorts::of(&op, inputs.count()).inner_operands(&inputs);
    }
    let (sweeps, window) = match &mut op {
        Op::Conv(conv) | Op::ConvInteger(conv) => (conv.sweeps(&inputs), &mut conv.window),
        Op::ConvTranspose(conv) => (conv.sweeps(&inputs), &mut conv.conv.window),
        Op::MaxPool(pool) | Op::AveragePool(pool) => (pool.sweeps(&inputs), &mut pool.window),
        Op::Transpose { perm } => {
            return Op::Transpose { perm: permutation(perm, inputs.shape(0).map_or(0, <[_]>::len)) };
        }
        _ => return op,
    };
    if let Ok(sweeps) = sweeps {
        let each = |part: fn(&Sweep) -> usize| sweeps.iter().map(part).collect();
        *window = Window {
            kernel: each(|sweep| sweep.kernel),
            strides: each(|sweep| sweep.stride),
            dilations: each(|sweep| sweep.dilation),
            pads: window.padded_as(&sweeps).pads,
            auto_pad: window.auto_pad,
        };
    }
    op
}
