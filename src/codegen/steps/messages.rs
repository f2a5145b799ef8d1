//! Message passing.

use crate::codegen::emitter::Emitter;
use crate::codegen::syntax::{braces, record};
use crate::codegen::tables::Kernel;
use crate::lower::messages::{Message, Passing, Reducer, Row};
use crate::lower::program::Step;
use crate::tensor::{DType, Tensor};

pub(super) fn pass(emitter: &mut Emitter, step: &Step, passing: &Passing) {
    let plan = &passing.plan;
    let rows = |count: usize, len: usize, row: Row, indices: usize| {
        let row = match row {
            Row::Shared => "SHARED_ROW",
            Row::Own => "OWN_ROW",
            Row::Indexed if step.inputs[indices].dtype == DType::I32 => "NARROW_INDEX",
            Row::Indexed => "WIDE_INDEX",
        };
        record! { count: count, length: len, row: row }
    };
    let operand = |port: usize, len: usize, row| rows(step.inputs[port].len / len, len, row, port + 1);
    let output = rows(passing.nodes, plan.len(), Row::Indexed, 1);
    let lhs = operand(2, plan.lhs_len, passing.rows[0]);
    let rhs = operand(4, plan.rhs_len, passing.rows[1]);
    let firsts = (0..plan.len()).step_by(plan.run.0);
    let settings = record! {
        edges: passing.edges, initial_steps: braces(passing.initial_steps),
        output: output, lhs: lhs, rhs: rhs, runs: firsts.len(),
    };
    let offsets = firsts.flat_map(|first| [plan.lhs_offsets[first], plan.rhs_offsets[first]]);
    let offsets = Tensor::vector(offsets.map(|offset| (offset * plan.dot_len) as u32).collect::<Vec<_>>());

    let mut operands: Vec<_> =
        step.outputs.iter().chain(&step.inputs).map(|operand| emitter.address(operand)).collect();
    operands.push(emitter.constant(offsets));
    let instance =
        Some(("DEFINE_MESSAGES", format!("{}, {}, {}", plan.run.0, message(passing), reduction(passing))));
    emitter.call(
        Kernel { name: "pass_messages".into(), settings_type: "messages", file: "messages.h", instance },
        settings,
        &operands,
    );
}

fn message(passing: &Passing) -> String {
    let len = passing.plan.dot_len;
    let [a, b] = passing.plan.run.1.map(|step| if step == 0 { "0" } else { "i" });
    match passing.message {
        Message::Copy => format!("a[{a}]"),
        Message::Add => format!("a[{a}] + b[{b}]"),
        Message::Sub => format!("a[{a}] - b[{b}]"),
        Message::Mul => format!("a[{a}] * b[{b}]"),
        Message::Div => format!("a[{a}] / b[{b}]"),
        Message::Dot => format!("dot(a + {a} * {len}, b + {b} * {len}, {len})"),
    }
}

fn reduction(passing: &Passing) -> &'static str {
    match passing.reducer {
        Reducer::Last => "m",
        Reducer::Sum => "out[i] + m",
        Reducer::Product => "out[i] * m",
        Reducer::Max => "maximum(out[i], m)",
        Reducer::Min => "minimum(out[i], m)",
    }
}
