//! Runs If, Loop and Scan. Each subgraph is a program of its own, with an arena of its own.

use super::error::{Fault, RunError};
use super::tail::fact_for_shapes;
use super::{Interpreter, Packings};
use crate::graph::{Carried, Folding, Graph, Subgraph, ValueId};
use crate::limits;
use crate::lower::Options;
use crate::ops::{Course, Inferred, Op, Scan};
use crate::reference::{self, EvalError};
use crate::system::shortfall;
use crate::tensor::{Fact, Tensor};

/// The results of a node that holds `subgraphs`. Its `operands` are its inputs by port, and then its captures.
pub(super) fn evaluate(
    op: &Op,
    subgraphs: &[Subgraph],
    operands: &[Option<Tensor>],
) -> Result<Vec<Tensor>, Fault> {
    let (inputs, captured) = operands.split_at(operands.len() - subgraphs[0].captures);
    let captured: Vec<_> = captured.iter().flatten().cloned().collect();
    let Some(carried) = Carried::of(op, inputs.len()) else {
        let branch = &subgraphs[if truth(required(inputs, 0)?)? { 0 } else { 1 }];
        return Ok(Runner::new(&branch.graph, captured).run(Vec::new())?);
    };
    let ports = carried.first_input..carried.first_input + carried.count;
    let body = &*subgraphs[0].graph;
    let turns = Turns {
        body: Runner::new(body, captured),
        carried: ports.map(|port| required(inputs, port).cloned()).collect::<Result<_, _>>()?,
        stacks: vec![Vec::new(); body.outputs().len() - carried.first_result - carried.count],
        stacked_bytes: 0,
    };
    match op {
        Op::Scan(scan) => turns.scan(scan, &inputs[carried.count..]),
        _ => turns.repeat(inputs[0].as_ref(), inputs[1].as_ref()),
    }
}

/// A loop that is under way.
struct Turns<'g> {
    body: Runner<'g>,
    carried: Vec<Tensor>,
    /// For each stacked result, what the turns have given so far.
    stacks: Vec<Vec<Tensor>>,
    stacked_bytes: usize,
}

impl Turns<'_> {
    /// Runs a Loop. As in onnxruntime, the body can end it even if it was given no first condition.
    fn repeat(mut self, most: Option<&Tensor>, condition: Option<&Tensor>) -> Result<Vec<Tensor>, Fault> {
        let most = match most {
            Some(most) => most.to_scalar().ok_or_else(|| invalid("its trip count must be one integer"))?,
            None => f64::INFINITY,
        };
        let mut goes_on = condition.map_or(Ok(true), truth)?;
        let mut turn = 0;
        while goes_on && (turn as f64) < most {
            if turn == limits::TURNS {
                return Err(invalid(format!("it has not ended within the limit of {turn} turns")).into());
            }
            let mut inputs = self.body.graph.loop_counters(turn).to_vec();
            inputs.append(&mut self.carried);
            let mut results = self.body.run(inputs)?;
            goes_on = truth(&results.remove(0))?;
            self.take(results)?;
            turn += 1;
        }
        self.finish(|_, _| Ok(Course::default()))
    }

    fn scan(mut self, scan: &Scan, scanned: &[Option<Tensor>]) -> Result<Vec<Tensor>, Fault> {
        let mut sources = Vec::new();
        for index in 0..scanned.len() {
            let tensor = required(scanned, index)?;
            sources.push((tensor, scan.input_course(index, tensor.shape().len()).map_err(EvalError::from)?));
        }
        let length = sources[0].0.shape()[sources[0].1.axis];
        if sources.iter().any(|(tensor, course)| tensor.shape()[course.axis] != length) {
            return Err(invalid("its scanned inputs differ in length").into());
        }
        if length > limits::TURNS {
            return Err(invalid(format!("it would pass the limit of {} turns", limits::TURNS)).into());
        }
        for turn in 0..length {
            let mut inputs = std::mem::take(&mut self.carried);
            for &(tensor, course) in &sources {
                let index = Tensor::scalar(if course.is_reversed { length - 1 - turn } else { turn } as i64);
                let gather = Op::Gather { axis: course.axis as i64 };
                inputs.extend(reference::evaluate(&gather, &[Some(tensor), Some(&index)], 1)?);
            }
            let results = self.body.run(inputs)?;
            self.take(results)?;
        }
        self.finish(|index, rank| scan.output_course(index, rank))
    }

    /// Takes one turn's carried and stacked tensors.
    fn take(&mut self, mut results: Vec<Tensor>) -> Result<(), EvalError> {
        let slices = results.split_off(results.len() - self.stacks.len());
        self.carried = results;
        let before = self.stacked_bytes;
        for (stack, slice) in self.stacks.iter_mut().zip(slices) {
            self.stacked_bytes += slice.bytes().len();
            stack.push(slice);
        }
        // Asking for the free memory is slow, so it is done each time that the stacks have doubled.
        if self.stacked_bytes.checked_ilog2() > before.checked_ilog2()
            && let Some(available) = shortfall(self.stacked_bytes)
        {
            return Err(EvalError::TooLarge { needed: self.stacked_bytes, available });
        }
        Ok(())
    }

    /// The node's results. `course_of` takes the number of a stacked result and its rank.
    fn finish(self, course_of: impl Fn(usize, usize) -> Inferred<Course>) -> Result<Vec<Tensor>, Fault> {
        let body = self.body.graph;
        let declared = &body.outputs()[body.outputs().len() - self.stacks.len()..];
        let mut results = self.carried;
        for (index, mut slices) in self.stacks.into_iter().enumerate() {
            let Some(first) = slices.first() else {
                let fact = body[declared[index]].fact();
                let mut shape: Vec<_> =
                    fact.shape.iter().flatten().map(|dim| dim.fixed().unwrap_or(0)).collect();
                shape.insert(course_of(index, shape.len() + 1).map_err(EvalError::from)?.axis, 0);
                results.push(Tensor::from_bytes(fact.dtype, shape, Vec::new().into())?);
                continue;
            };
            let course = course_of(index, first.shape().len() + 1).map_err(EvalError::from)?;
            if course.is_reversed {
                slices.reverse();
            }
            results.push(stacked(&slices, course.axis)?);
        }
        Ok(results)
    }
}

/// `slices` joined along a new axis.
fn stacked(slices: &[Tensor], axis: usize) -> Result<Tensor, EvalError> {
    let mut shape = slices[0].shape().to_vec();
    if slices.iter().any(|slice| slice.shape() != shape) {
        return Err(invalid("the shape of a stacked result changes from turn to turn"));
    }
    shape.insert(axis, 1);
    let parts = slices.iter().map(|slice| slice.reshaped(shape.clone())).collect::<Result<Vec<_>, _>>()?;
    let parts: Vec<_> = parts.iter().map(Some).collect();
    Ok(reference::evaluate(&Op::Concat { axis: axis as i64 }, &parts, 1)?.remove(0))
}

/// Runs a subgraph, and compiles it again whenever the shapes of its inputs change.
struct Runner<'g> {
    graph: &'g Graph,
    captured: Vec<Tensor>,
    compiled: Option<(Vec<Fact>, Interpreter)>,
}

impl<'g> Runner<'g> {
    fn new(graph: &'g Graph, captured: Vec<Tensor>) -> Self {
        Self { graph, captured, compiled: None }
    }

    /// Runs it on the `inputs` that its operator gives it.
    fn run(&mut self, mut inputs: Vec<Tensor>) -> Result<Vec<Tensor>, RunError> {
        let facts: Vec<_> =
            inputs.iter().map(|tensor| Fact::from(tensor.clone()).without_content()).collect();
        let mut interpreter = match self.compiled.take() {
            Some((compiled_for, interpreter)) if compiled_for == facts => interpreter,
            _ => self.compile(facts.clone())?,
        };
        inputs.extend(self.captured.iter().cloned());
        let results = interpreter.execute(&inputs, &mut |_, _| (), &mut |_| Ok(()));
        self.compiled = Some((facts, interpreter));
        results
    }

    fn compile(&self, mut facts: Vec<Fact>) -> Result<Interpreter, RunError> {
        for (&input, tensor) in self.graph.inputs()[facts.len()..].iter().zip(&self.captured) {
            facts.push(if self.is_weight(input) {
                Fact::from(tensor.clone())
            } else {
                fact_for_shapes(tensor)
            });
        }
        let graph = self.graph.with_input_facts(&facts, Folding::All)?;
        Interpreter::compile(&graph, &Options::default(), &Packings::default())
    }

    /// Whether no node has `input` as its first operand. The fast kernels want such tensors as constants.
    fn is_weight(&self, input: ValueId) -> bool {
        self.graph[input].readers().all(|reader| self.graph[reader].input(0) != Some(input))
    }
}

fn required(inputs: &[Option<Tensor>], port: usize) -> Result<&Tensor, EvalError> {
    inputs.get(port).and_then(Option::as_ref).ok_or_else(|| invalid("one of its inputs is missing"))
}

fn truth(condition: &Tensor) -> Result<bool, EvalError> {
    Ok(condition.to_scalar().ok_or_else(|| invalid("its condition must be one bool"))? != 0.0)
}

fn invalid(why: impl Into<String>) -> EvalError {
    EvalError::Invalid(why.into())
}
