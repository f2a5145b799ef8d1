//! What is known of a node's results, given what is known of its inputs.

use super::control::Control;
use super::{GraphError, Node, ValueId, symbolic};
use crate::ops::{Op, Operands};
use crate::reference;
use crate::tensor::Fact;

/// How much of what follows from constants alone is computed along with the shapes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Folding {
    /// Enough for shape arithmetic.
    Small,
    /// Weights too, for running.
    All,
}

impl Folding {
    pub fn most_elements(self) -> usize {
        match self {
            Self::Small => 1 << 10,
            Self::All => 1 << 28,
        }
    }
}

/// The facts of the first `outputs` results of `node`.
pub(super) fn infer<'a>(
    node: &Node,
    outputs: usize,
    fact_of: impl Fn(ValueId) -> &'a Fact,
    folding: Folding,
) -> Result<Vec<Fact>, GraphError> {
    let inputs = Operands(node.inputs.iter().map(|input| input.map(&fact_of)).collect());
    let invalid = |why| GraphError::InvalidNode { node: node.name.clone(), op: node.op.name().into(), why };
    let mut facts = node.op.infer(&inputs, outputs).map_err(invalid)?;
    node.check_subgraphs(outputs).map_err(invalid)?;
    if !node.subgraphs.is_empty() {
        let captured = node.captures.iter().map(|&value| fact_of(value).clone()).collect();
        return Ok(Control { node, inputs: &inputs, captured }.results().unwrap_or(facts));
    }
    if folding == Folding::Small {
        node.op.forget_disputed_sizes(&inputs, &mut facts);
    }
    if let Some(constants) = fold(&node.op, &inputs, &facts, folding) {
        return Ok(constants);
    }
    if let ([fact], Some(entries)) = (&mut facts[..], symbolic::entries(&node.op, &inputs)) {
        *fact = fact.clone().with_entries(entries);
    }
    Ok(facts)
}

/// The results, if all inputs are constants. DequantizeLinear is left alone, so that 8-bit weights stay so.
fn fold(op: &Op, inputs: &Operands, facts: &[Fact], folding: Folding) -> Option<Vec<Fact>> {
    match op {
        Op::Constant(value) => return Some(vec![value.clone().into()]),
        Op::Identity => return Some(vec![inputs.get(0)?.clone()]),
        Op::DequantizeLinear(_) | Op::ZipMap { .. } | Op::Opaque(_) => return None,
        _ => {}
    }
    // An input that is left out stays so. One that is not constant gives the outer `None`.
    let tensors = inputs.0.iter().map(|input| match input {
        Some(fact) => fact.constant().map(Some),
        None => Some(None),
    });
    let tensors: Vec<_> = tensors.collect::<Option<_>>()?;
    let is_small = |fact: &Fact| fact.element_count().is_some_and(|count| count <= folding.most_elements());
    let largest = op.largest_results(inputs, facts.len());
    if !inputs.0.iter().flatten().copied().chain(largest.as_deref().unwrap_or(facts)).all(is_small) {
        return None;
    }
    if folding == Folding::Small && op.ensure_undisputed(inputs).is_err() {
        return None;
    }
    // A fault, such as an index out of range, is reported if and when the node runs.
    Some(reference::evaluate(op, &tensors, facts.len()).ok()?.into_iter().map(Fact::from).collect())
}
