//! `x / 2 * (1 + erf(x / √2)) = Gelu(x)`, and `x / 2 * (1 + tanh(√(2/π) * (x + 0.044715 * x³)))` its approximation
//!
//! - The opset is 20 or later, and the type float16 or float32.
//! - The constants are these to the type's precision, and add no axis. Factors may come in any order.
//! - Nothing else reads a part of the formula.

use std::f64::consts::{FRAC_1_SQRT_2, FRAC_2_PI};

use super::product::{Product, consume_activation, offset};
use super::query::{either_way, made_by, output};
use crate::graph::{Build, Graph, NodeId, PatchBuilder, ValueId};
use crate::ops::{Binary, Op, Unary};
use crate::rewrite::{Recipe, Skip};

pub(super) struct FuseGelu;

impl Recipe for FuseGelu {
    fn name(&self) -> &str {
        "fuse-gelu"
    }

    fn rewrite(&self, patch: &mut PatchBuilder, node: NodeId) -> Result<(), Skip> {
        let graph = patch.graph();
        let Op::Binary(Binary::Mul | Binary::Div) = graph[node].op else { return Err(Skip::NoMatch) };
        let result = output(graph, node)?;
        let product = Product::of(graph, result);
        let mut pairs = product.pairs().filter(|_| product.is_scaled_by(0.5));
        let found = pairs.find_map(|(x, gate)| Some((x, gate_of(graph, gate, x)?)));
        let (x, (gelu, argument)) = found.ok_or(Skip::NoMatch)?;
        // The argument can only go if all that follows from it does.
        consume_activation(patch, &[argument])?;
        let fused = patch.add(gelu, &[x])?;
        Ok(patch.replace(result, fused)?)
    }
}

/// The kind of GELU and the argument of its `erf` or `tanh`, if `gate` is the factor `1 + ..` for `x`.
fn gate_of(graph: &Graph, gate: ValueId, x: ValueId) -> Option<(Unary, ValueId)> {
    let (curve, _) = offset(graph, gate).filter(|&(_, addend)| addend == 1.0)?;
    let (node, op) = graph.producer(curve)?;
    let argument = graph[node].input(0)?;
    let product = Product::of(graph, argument);
    let tanh = match (op, &product.factors[..]) {
        (Op::Unary(Unary::Erf), &[only]) if only == x && product.is_scaled_by(FRAC_1_SQRT_2) => false,
        (Op::Unary(Unary::Tanh), &[sum])
            if product.is_scaled_by(FRAC_2_PI.sqrt()) && is_cubic(graph, sum, x) =>
        {
            true
        }
        _ => return None,
    };
    Some((Unary::Gelu { tanh }, argument))
}

/// Whether `sum` is `x + 0.044715 * x³`.
fn is_cubic(graph: &Graph, sum: ValueId, x: ValueId) -> bool {
    let is_cube = |term| {
        let product = Product::of(graph, term);
        product.factors == [x; 3] && product.is_scaled_by(0.044715)
    };
    made_by(graph, sum, Binary::Add)
        .is_some_and(|add| either_way(graph, add).any(|(a, b)| a == x && is_cube(b)))
}
