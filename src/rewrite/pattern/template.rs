//! Replacements: expressions in the syntax of patterns, which build nodes from what a pattern captured.

use std::cmp::Ordering;
use std::sync::Arc;

use super::literal::{Form, Literal, Numbers};
use super::parse::Parser;
use super::{Call, Match, Pattern, Term};
use crate::graph::{Build, Node, PatchBuilder, ValueId};
use crate::onnx::{NEWEST_OPSET, attributes_of, read_op};
use crate::ops::{Op, Opaque};
use crate::rewrite::Skip;
use crate::schema::NodeProto;
use crate::tensor::{DType, Fact};
use crate::words::suggestion;

#[derive(Clone, Debug)]
pub(crate) struct Template(Part);

#[derive(Clone, Debug)]
enum Part {
    Capture(String),
    Constant(Numbers),
    /// An operator, as ONNX writes it.
    New(Arc<NodeProto>, Vec<Part>),
    /// The operator of the node that computes a capture.
    Borrowed(String, Vec<Part>),
}

impl Template {
    pub fn parse(text: &str, pattern: &Pattern) -> Result<Self, String> {
        let names = pattern.0.names();
        let term = Parser::new(text, &names).whole().map_err(|error| error.to_string())?;
        Part::new(&term, &names).map(Self)
    }

    /// Whether it has fewer operators than any match of `pattern`, so that rewriting with it must end.
    pub fn is_smaller_than(&self, pattern: &Pattern) -> bool {
        self.0.calls() < pattern.0.least_calls()
    }

    /// Adds its nodes, and returns what stands for the match's result.
    pub fn build(&self, patch: &mut PatchBuilder, found: &Match) -> Result<ValueId, Skip> {
        let declared = patch.graph()[found.result()].fact();
        let new = match &self.0 {
            Part::Constant(numbers) => Some(patch.constant(numbers.to_tensor(declared.dtype())?)),
            part => part.build(patch, found, declared)?,
        };
        new.ok_or_else(|| Skip::declined("the replacement is an operand that was left out"))
    }
}

impl Part {
    fn new(term: &Term, names: &[&str]) -> Result<Self, String> {
        match term {
            Term::Named(name, inner) if **inner == Term::Any => {
                if !names.contains(&name.as_str()) {
                    let advice = suggestion(name, names.iter().copied());
                    return Err(format!("the pattern captures no `{name}`{advice}"));
                }
                Ok(Self::Capture(name.clone()))
            }
            Term::Omittable(inner) if matches!(**inner, Term::Named(..)) => Self::new(inner, names),
            Term::Constant(Some(Literal(Form::Numbers(numbers)))) => Ok(Self::Constant(numbers.clone())),
            Term::Call(call) if !call.is_open && !call.is_optional => {
                let operands =
                    call.operands.iter().map(|term| Self::new(term, names)).collect::<Result<_, _>>()?;
                let name = &call.operator.name;
                let is_capture = names.contains(&name.as_str());
                if !is_capture {
                    return Ok(Self::New(Arc::new(to_proto(call)?), operands));
                }
                if !call.conditions.is_empty() {
                    return Err(format!("`{name}` keeps the attributes that it has"));
                }
                Ok(Self::Borrowed(name.clone(), operands))
            }
            _ => {
                Err("it may hold only captured names, numbers, and operators with all their operands".into())
            }
        }
    }

    fn calls(&self) -> usize {
        match self {
            Self::New(_, operands) | Self::Borrowed(_, operands) => {
                1 + operands.iter().map(Self::calls).sum::<usize>()
            }
            Self::Capture(_) | Self::Constant(_) => 0,
        }
    }

    /// `None` for a capture that was left out, and for a constant, whose type only its reader knows.
    /// The result of a custom operator is taken to be `declared`.
    fn build(
        &self,
        patch: &mut PatchBuilder,
        found: &Match,
        declared: &Fact,
    ) -> Result<Option<ValueId>, Skip> {
        let graph = patch.graph();
        let (op, operands) = match self {
            Self::Capture(name) => return Ok(found.get(name)),
            Self::Constant(_) => return Ok(None),
            Self::New(proto, operands) => (read_op(proto, graph.opset(), DType::Unknown).0, operands),
            Self::Borrowed(name, operands) => {
                let producer = found.get(name).and_then(|value| graph.producer(value));
                match producer {
                    Some((node, op)) if graph[node].captures.is_empty() => (op.clone(), operands),
                    _ => return Err(Skip::declined(format!("`{name}` has no operator to reuse"))),
                }
            }
        };
        if let (Op::Opaque(Opaque { reason: Some(why), .. }), Self::New(..)) = (&op, self) {
            return Err(Skip::declined(format!("the replacement's {} cannot be made: {why}", op.name())));
        }
        let mut inputs = Vec::new();
        for part in operands {
            inputs.push(part.build(patch, found, &Fact::default())?);
        }

        // Constants are added last, since they take the type of the first tensor beside them.
        // The condition of a Where says nothing of that type.
        let conditions = if op == Op::Where { 1 } else { 0 };
        let first_tensor = inputs.iter().skip(conditions).flatten().next();
        let beside = first_tensor.map(|&tensor| patch.fact(tensor).dtype());
        for (port, part) in operands.iter().enumerate() {
            if let Self::Constant(numbers) = part {
                let dtype = constant_type(&op, port, numbers, beside);
                inputs[port] = Some(patch.constant(numbers.to_tensor(dtype)?));
            }
        }
        let first = inputs.first().copied().flatten().map(|input| patch.fact(input).dtype());
        if let Some(dtype) = first.filter(|&dtype| !op.takes(dtype, graph.opset())) {
            return Err(Skip::declined(format!("opset {} has no {} for {dtype}", graph.opset(), op.name())));
        }
        Ok(patch.add_declared(Node::new(op, inputs), std::slice::from_ref(declared))?.pop())
    }
}

fn to_proto(call: &Call) -> Result<NodeProto, String> {
    let operator = &call.operator;
    let blank = call.operator.blank();
    let domain = operator.domain.clone().or_else(|| Some(blank.as_ref()?.domain().into()));
    let domain = domain.ok_or_else(|| {
        format!("{} can be matched but not made, since it cannot be checked", operator.name)
    })?;
    let own = blank.map(|op| attributes_of(&op, NEWEST_OPSET)).unwrap_or_default();
    let mut attributes = Vec::new();
    for condition in &call.conditions {
        if condition.accepted != [Ordering::Equal] {
            return Err(format!("it must set `{}` with `=`", condition.attribute));
        }
        let like = own.iter().find(|attribute| attribute.name() == condition.attribute);
        attributes.push(condition.to_attribute(like)?);
    }
    Ok(NodeProto {
        op_type: Some(operator.name.clone()),
        domain: Some(domain).filter(|domain| !domain.is_empty()),
        attribute: attributes,
        ..NodeProto::default()
    })
}

/// A number that is computed with has the type of the tensors beside it. Others are axes, sizes or scales.
fn constant_type(op: &Op, port: usize, numbers: &Numbers, beside: Option<DType>) -> DType {
    let is_element = op.is_elementwise()
        || matches!((op, port), (Op::Pad { .. }, 2) | (Op::Concat { .. } | Op::Gemm(_), _));
    match beside {
        Some(dtype) if is_element => dtype,
        _ if numbers.is_integer => DType::I64,
        _ => DType::F32,
    }
}
