//! `x / 2 * (1 + erf(x / √2)) = Gelu(x)`, and `x / 2 * (1 + tanh(√(2/π) * (x + 0.044715 * x³)))` its approximation
//!
//! - The opset is 20 or later.
//! - The conditions of [`activation`](super::activation) hold.

use super::activation::replace_formula;
use crate::formulas::SpelledActivation;
use crate::graph::{Build, NodeId, PatchBuilder};
use crate::ops::Unary;
use crate::rewrite::{Recipe, Skip};

pub(super) struct FuseGelu;

impl Recipe for FuseGelu {
    fn name(&self) -> &str {
        "fuse-gelu"
    }

    fn rewrite(&self, patch: &mut PatchBuilder, node: NodeId) -> Result<(), Skip> {
        let formula = SpelledActivation::ending_in(patch.graph(), node).ok_or(Skip::NoMatch)?;
        let Unary::Gelu { .. } = formula.function else { return Err(Skip::NoMatch) };
        let fused = patch.add(formula.function, &[formula.x])?;
        replace_formula(patch, &formula, fused)
    }
}

#[cfg(test)]
mod tests {
    use std::f64::consts::FRAC_2_PI;

    use crate::recipes::testing::*;

    const NAME: &str = "fuse-gelu";

    /// `(x * 0.5) * (1 + curve)`
    fn gated(net: &mut Net, curve: ValueId) -> ValueId {
        let gate = net.with_number(Binary::Add, curve, 1.0);
        let half = net.with_number(Binary::Mul, net.x(), 0.5);
        net.add(Binary::Mul, &[half, gate])
    }

    fn exact(dtype: DType, opset: u32, divisor: f64) -> (Net, [ValueId; 2]) {
        let mut net = Net::with_input_of(dtype, opset, &[N, 8]);
        let argument = net.with_number(Binary::Div, net.x(), divisor);
        let erf = net.add(Unary::Erf, &[argument]);
        let y = gated(&mut net, erf);
        (net, [y, erf])
    }

    const ROOT: f64 = std::f64::consts::SQRT_2;

    #[test]
    fn fuses_both_formulas() {
        let (net, [y, _]) = exact(DType::F32, 20, ROOT);
        rewrites(NAME, &net.giving(&[y]), "Gelu");

        let mut net = Net::with_input(20, &[N, 8]);
        let cube = net.with_number(Binary::Pow, net.x(), 3.0);
        let term = net.with_number(Binary::Mul, cube, 0.044715);
        let sum = net.add(Binary::Add, &[term, net.x()]);
        let argument = net.with_number(Binary::Mul, sum, FRAC_2_PI.sqrt());
        let tanh = net.add(Unary::Tanh, &[argument]);
        let y = gated(&mut net, tanh);
        rewrites(NAME, &net.giving(&[y]), "Gelu");
    }

    #[test]
    fn leaves_other_formulas_types_and_opsets() {
        let model = |(net, [y, _]): (Net, [ValueId; 2])| net.giving(&[y]);
        ignores(NAME, &model(exact(DType::F32, 20, 1.414)));
        declines(NAME, &model(exact(DType::F32, 19, ROOT)), "opset 19");
        declines(NAME, &model(exact(DType::F64, 20, ROOT)), "float32");
        let (net, outputs) = exact(DType::F32, 20, ROOT);
        declines(NAME, &net.giving(&outputs), "graph output");
    }
}
