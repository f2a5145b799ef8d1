//! Message passing, edge by edge.

use super::memory::Operands;
use crate::lower::messages::{Message, Passing, Reducer, Row};
use crate::lower::program::Step;
use crate::reference::{EvalError, position};
use crate::tensor::{DType, FeatureBroadcast};

/// A list of indices into `rows` rows.
struct Indices<'a> {
    narrow: &'a [i32],
    wide: &'a [i64],
    rows: usize,
}

impl Indices<'_> {
    #[inline]
    fn at(&self, edge: usize) -> Result<usize, EvalError> {
        let index = match self.narrow.get(edge) {
            Some(&index) => index.into(),
            None => self.wide[edge],
        };
        position(index, self.rows)
    }
}

pub(super) fn pass(passing: &Passing, step: &Step, mut operands: Operands) -> Result<(), EvalError> {
    let Passing { plan, initial_steps, .. } = passing;
    let output: &mut [f32] = operands.output(0);
    let indices = |port: usize, rows| match step.inputs[port].dtype {
        DType::I32 => Indices { narrow: operands.input(port), wide: &[], rows },
        _ => Indices { narrow: &[], wide: operands.input(port), rows },
    };
    let operand = |port: usize, len: usize| {
        (operands.input::<f32>(port), indices(port + 1, step.inputs[port].len / len), len)
    };
    let initial = operands.input::<f32>(0);
    let destinations = indices(1, passing.nodes);
    let sources = [operand(2, plan.lhs_len), operand(4, plan.rhs_len)];
    for (node, row) in output.chunks_mut(plan.len()).enumerate() {
        let start = &initial[node * initial_steps[0]..];
        if initial_steps[1] == 0 { row.fill(start[0]) } else { row.copy_from_slice(&start[..row.len()]) }
    }
    let mut computed = vec![0.0; plan.len()];
    for edge in 0..passing.edges {
        let row = |side: usize| {
            let (values, indices, len) = &sources[side];
            let row = match passing.rows[side] {
                Row::Shared => 0,
                Row::Own => edge,
                Row::Indexed => indices.at(edge)?,
            };
            Ok::<_, EvalError>(&values[row * len..][..*len])
        };
        let message = message(passing, [row(0)?, row(1)?], &mut computed);
        reduce(passing.reducer, message, &mut output[destinations.at(edge)? * plan.len()..]);
    }
    Ok(())
}

fn message<'a>(passing: &Passing, [lhs, rhs]: [&'a [f32]; 2], computed: &'a mut [f32]) -> &'a [f32] {
    let plan = &passing.plan;
    match passing.message {
        Message::Copy if lhs.len() == plan.len() => return lhs,
        Message::Copy => {
            for (out, &offset) in computed.iter_mut().zip(&plan.lhs_offsets) {
                *out = lhs[offset];
            }
        }
        Message::Add => combine(plan, lhs, rhs, computed, |a, b| a + b),
        Message::Sub => combine(plan, lhs, rhs, computed, |a, b| a - b),
        Message::Mul => combine(plan, lhs, rhs, computed, |a, b| a * b),
        Message::Div => combine(plan, lhs, rhs, computed, |a, b| a / b),
        Message::Dot => {
            for (out, (a, b)) in computed.iter_mut().zip(plan.lhs_offsets.iter().zip(&plan.rhs_offsets)) {
                let pairs = lhs[a * plan.dot_len..].iter().zip(&rhs[b * plan.dot_len..][..plan.dot_len]);
                *out = pairs.map(|(a, b)| a * b).sum();
            }
        }
    }
    computed
}

#[inline]
fn combine(plan: &FeatureBroadcast, lhs: &[f32], rhs: &[f32], out: &mut [f32], op: impl Fn(f32, f32) -> f32) {
    let (run, steps) = plan.run;
    for (first, out) in (0..).step_by(run).zip(out.chunks_exact_mut(run)) {
        let a = &lhs[plan.lhs_offsets[first]..];
        let b = &rhs[plan.rhs_offsets[first]..];
        match steps {
            [_, 0] => {
                for (out, &a) in out.iter_mut().zip(a) {
                    *out = op(a, b[0]);
                }
            }
            [0, _] => {
                for (out, &b) in out.iter_mut().zip(b) {
                    *out = op(a[0], b);
                }
            }
            _ => {
                for (out, (&a, &b)) in out.iter_mut().zip(a.iter().zip(b)) {
                    *out = op(a, b);
                }
            }
        }
    }
}

fn reduce(reducer: Reducer, message: &[f32], row: &mut [f32]) {
    let pairs = row.iter_mut().zip(message);
    match reducer {
        Reducer::Last => {
            for (out, &new) in pairs {
                *out = new;
            }
        }
        Reducer::Sum => {
            for (out, new) in pairs {
                *out += new;
            }
        }
        Reducer::Product => {
            for (out, new) in pairs {
                *out *= new;
            }
        }
        Reducer::Max => {
            for (out, &new) in pairs {
                *out = if new > *out || new.is_nan() { new } else { *out };
            }
        }
        Reducer::Min => {
            for (out, &new) in pairs {
                *out = if new < *out || new.is_nan() { new } else { *out };
            }
        }
    }
}
