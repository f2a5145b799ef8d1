//! Operators as patterns name them.

use crate::graph::Node;
use crate::ops::Op;
use crate::words::suggestion;

/// Every operator of ONNX and ONNX-ML, and the 8-bit ones of onnxruntime that we know.
const NAMES: &str = include_str!("operators.txt");

/// Where to look for an operator that is named without a domain.
const USUAL_DOMAINS: [&str; 3] = ["", "ai.onnx.ml", "com.microsoft"];

/// The domains of the ONNX standard.
const STANDARD_DOMAINS: [&str; 2] = ["", "ai.onnx.ml"];

const COMMUTATIVE: [&str; 13] = [
    "Add",
    "And",
    "BitwiseAnd",
    "BitwiseOr",
    "BitwiseXor",
    "Equal",
    "Max",
    "Mean",
    "Min",
    "Mul",
    "Or",
    "Sum",
    "Xor",
];

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Operator {
    pub domain: Option<String>,
    pub name: String,
}

impl Operator {
    /// From `Name` or `some.domain.Name`.
    pub fn new(text: &str) -> Self {
        match text.rsplit_once('.') {
            Some(("ai.onnx", name)) => Self { domain: None, name: name.into() },
            Some((domain, name)) => Self { domain: Some(domain.into()), name: name.into() },
            None => Self { domain: None, name: text.into() },
        }
    }

    pub fn check_spelling(&self) -> Result<(), String> {
        if self.domain.is_some() || is_standard(&self.name) {
            return Ok(());
        }
        let mut advice = suggestion(&self.name, NAMES.split_whitespace());
        if advice.is_empty() {
            advice = format!("; name a custom one with its domain: my.domain.{}", self.name);
        }
        Err(format!("there is no operator `{}`{advice}", self.name))
    }

    /// The typed operator with blank attributes, if there is one.
    pub fn blank(&self) -> Option<Op> {
        match &self.domain {
            Some(domain) => Op::blank(domain, &self.name),
            None => USUAL_DOMAINS.iter().find_map(|domain| Op::blank(domain, &self.name)),
        }
    }

    pub fn is_that_of(&self, node: &Node) -> bool {
        // An old Upsample is read as a Resize, and answers to both names.
        let is_named = node.op.name() == self.name
            || node.source.as_ref().is_some_and(|read| read.op_type() == self.name);
        if !is_named {
            return false;
        }
        if let Some(domain) = &self.domain {
            return node.op.domain() == domain;
        }
        match node.op {
            // onnxruntime's Attention and others share a name with a standard operator, but not its meaning.
            Op::Composite(_) => self.blank().is_some_and(|op| op.domain() == node.op.domain()),
            Op::Opaque(_) => STANDARD_DOMAINS.contains(&node.op.domain()),
            _ => true,
        }
    }

    pub fn is_commutative(&self) -> bool {
        self.domain.is_none() && COMMUTATIVE.contains(&self.name.as_str())
    }
}

pub(super) fn is_standard(name: &str) -> bool {
    NAMES.split_whitespace().any(|known| known == name)
}
