//! `x * a * b = x * (a * b)`, and `x + a + b = x + (a + b)`, for constants; so too with `/ a` and `- a`
//!
//! - The type is float32 or float64, and nothing else reads the result in between.
//! - The constants have the same shape, or one has a single element, so that the new one is no larger.
//! - Each factor lies far enough from zero and infinity, and no addend is so large that it rounds `x`.
//! - Addends that cancel would leave a -0 as it is, so they stay.
//! - Neither addend absorbs the other, and no later node [magnifies](super::rounding) the change in rounding.

use super::growth::forbid_growth;
use super::query::{constant, numbers, output};
use super::rounding::{Arithmetic, forbid_absorbing, forbid_large_addends, forbid_reordering};
use crate::formulas::either_way;
use crate::graph::{Build, Graph, NodeId, PatchBuilder, ValueId};
use crate::ops::{Binary, Op};
use crate::rewrite::{Recipe, Skip};
use crate::tensor::{DType, Tensor};

/// Within this range, factors take no usual number beyond what float32 can hold.
const FACTORS: std::ops::Range<f64> = 1e-9..1e9;

pub(super) struct MergeArithmetic;

impl Recipe for MergeArithmetic {
    fn name(&self) -> &str {
        "merge-arithmetic"
    }

    fn rewrite(&self, patch: &mut PatchBuilder, node: NodeId) -> Result<(), Skip> {
        let graph = patch.graph();
        let outer = WithConstant::of(graph, node).ok_or(Skip::NoMatch)?;
        let first = graph[outer.x].producer().ok_or(Skip::NoMatch)?;
        let inner =
            WithConstant::of(graph, first).filter(|inner| inner.op == outer.op).ok_or(Skip::NoMatch)?;
        let (a, b) = (constant(graph, inner.k)?, constant(graph, outer.k)?);
        Skip::unless(matches!(a.dtype(), DType::F32 | DType::F64), "it is not in float32 or float64")?;
        let widest = std::cmp::max_by_key(a, b, |tensor| (tensor.len(), tensor.shape().len()));
        let fits = |k: &Tensor| {
            k.shape() == widest.shape() || k.len() == 1 && k.shape().len() <= widest.shape().len()
        };
        Skip::unless(fits(a) && fits(b), "the constants have different shapes")?;
        forbid_growth(graph, &[first, node], &[], widest.bytes().len())?;
        forbid_reordering(graph, output(graph, node)?, Arithmetic::Exact)?;

        let (a, b) = (inner.operands(graph)?, outer.operands(graph)?);
        let mut merged = Vec::new();
        for (&a, &b) in a.iter().cycle().zip(b.iter().cycle()).take(widest.len()) {
            if outer.op == Binary::Mul {
                merged.push(a * b);
            } else {
                forbid_absorbing(a, b, widest.dtype())?;
                forbid_absorbing(b, a, widest.dtype())?;
                merged.push(a + b);
            }
        }
        Skip::unless(!merged.contains(&0.0), "the addends cancel")?;
        let merged =
            patch.constant_like(outer.k, Tensor::from_f64s(widest.dtype(), widest.shape().into(), merged)?);
        let result = patch.add(outer.op, &[inner.x, merged])?;
        patch.consume(first);
        Ok(patch.replace(output(graph, node)?, result)?)
    }
}

/// `x * k` or `x + k`, or the inverse of that.
struct WithConstant {
    op: Binary,
    is_inverse: bool,
    x: ValueId,
    k: ValueId,
}

impl WithConstant {
    fn of(graph: &Graph, node: NodeId) -> Option<Self> {
        let (op, is_inverse) = match graph[node].op {
            Op::Binary(op @ (Binary::Add | Binary::Mul)) => (op, false),
            Op::Binary(Binary::Sub) => (Binary::Add, true),
            Op::Binary(Binary::Div) => (Binary::Mul, true),
            _ => return None,
        };
        let mut pairs = either_way(graph, node).take(if is_inverse { 1 } else { 2 });
        let (x, k) = pairs.find(|&(x, k)| graph[k].constant().is_some() && graph[x].constant().is_none())?;
        Some(Self { op, is_inverse, x, k })
    }

    /// The factors or the addends.
    fn operands(&self, graph: &Graph) -> Result<Vec<f64>, Skip> {
        let all = numbers(graph, self.k)?;
        let invert: fn(f64) -> f64 = if self.op == Binary::Mul {
            Skip::unless(
                all.iter().all(|k| FACTORS.contains(&k.abs())),
                "a factor is too large or too small",
            )?;
            f64::recip
        } else {
            forbid_large_addends(&all)?;
            |k| -k
        };
        Ok(if self.is_inverse { all.into_iter().map(invert).collect() } else { all })
    }
}

#[cfg(test)]
mod tests {
    use crate::recipes::testing::*;

    use Binary::{Add, Div, Mul, Sub};

    const NAME: &str = "merge-arithmetic";

    fn chain(dtype: DType, steps: [(Binary, &[usize], f64); 2]) -> Model {
        let mut net = Net::with_input_of(dtype, 17, &[N, 3, 3]);
        let y = steps.into_iter().fold(net.x(), |last, (op, shape, number)| {
            let constant = net.filled(shape, number);
            net.add(op, &[last, constant])
        });
        net.giving(&[y])
    }

    #[test]
    fn merges_factors_and_addends() {
        rewrites(NAME, &chain(DType::F32, [(Div, &[], 255.0), (Mul, &[3, 1], 4.0)]), "Mul");
        rewrites(NAME, &chain(DType::F64, [(Add, &[3], 1.0), (Sub, &[3], 3.0)]), "Add");
        ignores(NAME, &chain(DType::F32, [(Add, &[], 2.0), (Mul, &[], 2.0)]));
    }

    #[test]
    fn leaves_what_would_grow_round_or_overflow() {
        let cases: [(_, [(_, &[usize], _); 2], _); 6] = [
            (DType::F16, [(Mul, &[], 2.0), (Mul, &[], 3.0)], "float32"),
            (DType::F32, [(Mul, &[3], 2.0), (Mul, &[3, 1], 3.0)], "shapes"),
            (DType::F32, [(Mul, &[3], 2.0), (Mul, &[1, 1, 1, 1], 3.0)], "shapes"),
            (DType::F32, [(Mul, &[], 1e30), (Div, &[], 1e30)], "too large"),
            (DType::F32, [(Add, &[], 1e7), (Sub, &[], 1e7)], "rounds"),
            (DType::F32, [(Add, &[], 1.0), (Sub, &[], 1.0)], "cancel"),
        ];
        for (dtype, steps, reason) in cases {
            declines(NAME, &chain(dtype, steps), reason);
        }
    }
}
