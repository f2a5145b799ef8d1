//! A graph that drives a step model over a whole input, as its contract says, so that it can be run and
//! verified like any other model.

use super::numbers::{Built, scalar};
use super::{Contract, Output};
use crate::graph::{Build, Graph, ValueId};
use crate::ops::{Op, Scan};
use crate::tensor::{Fact, Tensor};

/// What float inputs hold past their end. It is far from any real row, so that it shows if it is used.
const PAST_THE_END: f64 = 100.0;

/// A graph with the inputs of `original`, which are `length` long, that scans `step` over them and joins its outputs.
pub(crate) fn driver(original: &Graph, step: &Graph, contract: &Contract, length: usize) -> Built<Graph> {
    let rows = contract.inputs.iter().find_map(|input| input.rows).unwrap_or(1);
    let turns_for = |output: &Output| match (output.rows, &output.length) {
        (Some(own_rows), Some(own_length)) => (own_length.of(length) + output.delay).div_ceil(own_rows),
        _ => (length + output.delay).div_ceil(rows),
    };
    // One turn more shows that an output without an axis stays right.
    let turns = contract.outputs.iter().map(turns_for).fold(length.div_ceil(rows), usize::max) + 1;

    let mut graph = original.blank();
    let mut scan = Scan::default();
    // Each operand of the Scan, with the step's input that takes it.
    let mut operands = Vec::new();
    let mut captures = Vec::new();
    for state in &contract.states {
        let input = step.find_input(&state.input)?;
        operands.push((filled(&mut graph, step[input].fact(), &state.shape, 0.0)?, input));
    }
    for port in &contract.inputs {
        let fact = original[original.find_input(&port.name)?].fact();
        let whole = graph.add_input(&port.name, fact.clone())?;
        let input = step.find_input(&port.name)?;
        match port.axis {
            Some(axis) => {
                operands.push((in_turns(&mut graph, whole, axis, turns, rows)?, input));
                scan.input_axes.push(axis as i64);
            }
            None => captures.push((whole, input)),
        }
    }
    if let Some(name) = &contract.length {
        // Before the last row, the least and the greatest number that the contract allows take turns.
        let told = |turn: usize| match (turn + 1) * rows {
            fed if fed >= length => length as i64,
            fed if turn.is_multiple_of(2) => fed as i64 + 1,
            _ => i64::MAX,
        };
        operands.push((
            graph.constant(Tensor::vector(Vec::from_iter((0..turns).map(told)))),
            step.find_input(name)?,
        ));
        scan.input_axes.push(0);
    }
    scan.scanned = scan.input_axes.len();
    scan.output_axes = contract.outputs.iter().map(|output| output.axis.unwrap_or(0) as i64).collect();

    let mut body = step.clone();
    let names = contract
        .states
        .iter()
        .map(|state| &state.output)
        .chain(contract.outputs.iter().map(|output| &output.name));
    let body_outputs: Vec<_> = names.filter_map(|name| step.find_value(name)).collect();
    let count = body_outputs.len();
    body.order_ports(operands.iter().chain(&captures).map(|&(_, input)| input).collect(), body_outputs);
    let operands: Vec<_> = operands.iter().map(|&(operand, _)| Some(operand)).collect();
    let captures: Vec<_> = captures.iter().map(|&(captured, _)| captured).collect();
    let results = graph.add_with_subgraphs(Op::Scan(scan), &operands, vec![body], &captures, count)?;

    for (output, &stack) in contract.outputs.iter().zip(&results[contract.states.len()..]) {
        let whole = match (output.axis, &output.length) {
            (Some(axis), Some(own_length)) => {
                joined(&mut graph, stack, axis, output.delay, own_length.of(length))?
            }
            _ => {
                // By the length's parity, the first turn in which it must be right, or the last of all.
                let turn = if length.is_multiple_of(2) { turns_for(output) } else { turns } - 1;
                let turn = graph.constant(Tensor::scalar(turn as i64));
                graph.add(Op::Gather { axis: 0 }, &[stack, turn])?
            }
        };
        graph.add_output(&output.name, whole)?;
    }
    Ok(graph)
}

fn filled(graph: &mut Graph, like: &Fact, shape: &[usize], number: f64) -> Built {
    let number = graph.constant(scalar(like.dtype(), number));
    let shape = graph.ints(&signed(shape));
    graph.add(Op::Expand, &[number, shape])
}

/// `whole`, lengthened to so many `turns` of `rows`, with the turns as a new axis before `axis`.
fn in_turns(graph: &mut Graph, whole: ValueId, axis: usize, turns: usize, rows: usize) -> Built {
    let fact = graph[whole].fact().clone();
    let mut shape = fact.fixed_shape().unwrap_or_default();
    shape[axis] = turns * rows - shape[axis];
    // An integer may be an index, and must stay a valid one.
    let rest = filled(graph, &fact, &shape, if fact.dtype().is_float() { PAST_THE_END } else { 0.0 })?;
    let lengthened = graph.concat(&[whole, rest], axis)?;
    shape.splice(axis..=axis, [turns, rows]);
    graph.reshape(lengthened, &signed(&shape))
}

/// The `length` rows after the `delay`, from a `stack` that has the turns as an axis before `axis`.
fn joined(graph: &mut Graph, stack: ValueId, axis: usize, delay: usize, length: usize) -> Built {
    let mut shape = signed(&graph[stack].fact().fixed_shape().unwrap_or_default());
    shape.splice(axis..axis + 2, [-1]);
    let all = graph.reshape(stack, &shape)?;
    graph.slice(all, axis, delay..delay + length)
}

fn signed(shape: &[usize]) -> Vec<i64> {
    shape.iter().map(|&size| size as i64).collect()
}
