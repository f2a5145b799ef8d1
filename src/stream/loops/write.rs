//! Writes a plan as a graph: the nodes that stay whole, and a Loop for each pass.

use std::collections::HashMap;

use super::passes::{Pass, Plan};
use super::roles::Roles;
use super::sizes::{Measures, Size};
use super::stack::Stack;
use crate::graph::{Build, Graph, NodeId, Origin, ValueId};
use crate::ops::{Binary, Op};
use crate::stream::length::Scaling;
use crate::stream::numbers::{Built, Numbers, scalar};
use crate::stream::samples::Samples;
use crate::stream::step::{Step, Surroundings};
use crate::stream::timing::Timing;
use crate::tensor::{DType, Fact, Tensor};

/// `open`, with the passes of `plan` in Loops. `timings` has one for each.
pub(super) fn write(
    open: &Graph,
    samples: &Samples,
    roles: &Roles,
    plan: &Plan,
    timings: &[Timing],
) -> Built<Graph> {
    let mut outer = Outer {
        open,
        samples,
        roles,
        graph: open.blank(),
        wholes: HashMap::new(),
        stacks: HashMap::new(),
        sizes: HashMap::new(),
    };
    for &input in open.inputs() {
        outer.wholes.insert(input, outer.graph.add_input(open[input].name(), open[input].fact().clone())?);
    }
    for (default, _) in open.defaults() {
        outer.graph.copy_initializer(open, default);
    }

    let mut nodes: Vec<_> = open.nodes().collect();
    nodes.sort_by_key(|node| roles.levels[node]);
    let mut passes = plan.passes.iter().zip(timings).peekable();
    for nodes in nodes.chunk_by(|a, b| roles.levels[a] == roles.levels[b]) {
        for &node in nodes {
            outer.add_node(node)?;
        }
        if let Some((pass, timing)) = passes.next_if(|(pass, _)| pass.level == roles.levels[&nodes[0]]) {
            outer.add_loop(pass, timing)?;
        }
    }
    for &output in open.outputs() {
        let whole = outer.whole(output)?;
        outer.graph.add_output(open[output].name(), whole)?;
    }
    // That drops the sizes that nothing asked for.
    let mut graph = outer.graph;
    graph.prune();
    Ok(graph)
}

/// The graph around the Loops. Its tables lead from the original's tensors to its own.
struct Outer<'a> {
    open: &'a Graph,
    samples: &'a Samples,
    roles: &'a Roles,
    graph: Graph,
    wholes: HashMap<ValueId, ValueId>,
    stacks: HashMap<ValueId, Stack>,
    sizes: HashMap<(ValueId, usize), ValueId>,
}

impl Outer<'_> {
    /// Adds a node that runs whole. Of one that runs in bands, it adds the sizes.
    fn add_node(&mut self, id: NodeId) -> Built<()> {
        let node = &self.open[id];
        if let Some(rule) = self.roles.rules.get(&id) {
            for result in rule.row_results(self.open) {
                for (axis, size) in
                    Size::of_all_axes(self.samples, id, result).into_iter().flatten().enumerate()
                {
                    let size = self.open[result].fact().size(axis).map_or(size, Size::Fixed);
                    let size = size.add(self, &node.inputs, axis)?;
                    self.sizes.insert((result, axis), size);
                }
            }
            return Ok(());
        }
        let results = match node.input(0) {
            Some(measured) if node.op.reads_only_shape() && self.roles.axes.contains_key(&measured) => {
                vec![self.measure(&node.op, measured)?]
            }
            _ => {
                let copies = node.reads().map(|value| Ok((value, self.whole(value)?)));
                let copies: HashMap<_, _> = copies.collect::<Built<_>>()?;
                self.graph.add_copy_of(self.open, id, node.rewired(|value| copies[&value]))?
            }
        };
        self.wholes.extend(node.outputs().zip(results));
        Ok(())
    }

    /// The result of a Shape or a Size of `value`, which comes in bands.
    fn measure(&mut self, op: &Op, value: ValueId) -> Built {
        let sizes = (0..self.rank(value)).map(|axis| self.size(value, axis)).collect::<Built<Vec<_>>>()?;
        let shape = self.graph.concat(&sizes, 0)?;
        match *op {
            Op::Shape { start: 0, end: None } => Ok(shape),
            Op::Shape { start, end } => {
                let bounds = [start, end.unwrap_or(i64::MAX)].map(|bound| self.graph.ints(&[bound]));
                self.graph.add(Op::Slice, &[shape, bounds[0], bounds[1]])
            }
            _ => {
                let mut count = self.graph.ints(&[1]);
                for size in sizes {
                    count = self.graph.add(Binary::Mul, &[count, size])?;
                }
                self.graph.reshape(count, &[])
            }
        }
    }

    fn add_loop(&mut self, pass: &Pass, timing: &Timing) -> Built<()> {
        let sample = self.samples.first();
        let rules = &self.roles.rules;
        let turns = self.turns(pass, timing)?;
        let mut body = self.open.blank();
        let turn = body.add_fresh_input("turn", Fact::new(DType::I64, [0usize; 0]))?;
        let goes_on = body.add_fresh_input("goes_on", Fact::new(DType::Bool, [0usize; 0]))?;
        let turn_list = body.reshape(turn, &[1])?;

        let inside = Inside { outer: self, captures: Vec::new(), copies: HashMap::new() };
        let mut step = Step::new(sample, rules, timing, inside, body, turn_list);
        // A gathered result leaves the Loop as one more state.
        let mut gathered = Vec::new();
        for node in &pass.nodes {
            for (result, so_far) in step.add(&rules[node])? {
                let (state, _) = step.add_state_like(so_far)?;
                step.set_next(state, so_far);
                gathered.push((result, state));
            }
        }
        let Step { graph: mut body, states, rows, outside: Inside { captures, .. }, .. } = step;

        let mut results = vec![goes_on];
        results.extend(states.iter().map(|state| state.next));
        for value in &pass.stores {
            results.push(Stack::slice_of(&mut body, rows[value], self.rank(*value), timing.tracks[value])?);
        }
        for result in results {
            let name = body.fresh_name("next");
            body.add_output(&name, result)?;
        }
        let own_inputs = [turn, goes_on].into_iter().chain(states.iter().map(|state| state.input));
        body.order_ports(
            own_inputs.chain(captures.iter().map(|&(_, stand_in)| stand_in)).collect(),
            body.outputs().to_vec(),
        );
        body.prune();
        put_ends_last_in_reverse(&mut body);

        let mut inputs = vec![Some(turns), Some(self.graph.constant(Tensor::scalar(true)))];
        for state in &states {
            inputs.push(Some(self.zeros(body[state.input].fact())?));
        }
        let captures: Vec<_> = captures.iter().map(|&(captured, _)| captured).collect();
        let results = self.graph.add_with_subgraphs(
            Op::Loop,
            &inputs,
            vec![body],
            &captures,
            states.len() + pass.stores.len(),
        )?;
        self.wholes.extend(gathered.into_iter().map(|(result, state)| (result, results[state])));
        for (&value, &stacked) in pass.stores.iter().zip(&results[states.len()..]) {
            let rank = self.rank(value);
            self.stacks.insert(value, Stack::new(&mut self.graph, stacked, rank, timing.tracks[&value])?);
        }
        Ok(())
    }

    /// How many turns it takes until `pass` has seen the last row of all that it stores or gathers.
    fn turns(&mut self, pass: &Pass, timing: &Timing) -> Built {
        let mut ends = Vec::new();
        for &value in &pass.stores {
            let track = timing.tracks[&value];
            ends.push((self.size(value, track.axis)?, track.delay as i64, track.rows));
        }
        for rule in pass.nodes.iter().map(|node| &self.roles.rules[node]).filter(|rule| !rule.gives_rows()) {
            let need = timing.needs[&rule.node];
            ends.push((self.size(rule.reads[0].value, rule.reads[0].axis)?, -need.first, need.pace));
        }
        let mut turns = self.graph.ints(&[1]);
        for (length, delay, rows) in ends {
            let own = self.graph.scaled(length, Scaling::new(1, delay + rows as i64 - 1, rows))?;
            turns = self.graph.larger(turns, own)?;
        }
        self.graph.reshape(turns, &[])
    }

    /// The first value of a state. One with open sizes starts as a single zero.
    fn zeros(&mut self, state: &Fact) -> Built {
        let shape: Vec<_> =
            state.shape.iter().flatten().map(|size| size.fixed().unwrap_or(1) as i64).collect();
        let shape = self.graph.ints(&shape);
        let zero = self.graph.constant(scalar(state.dtype(), 0.0));
        self.graph.add(Op::Expand, &[zero, shape])
    }

    fn rank(&self, value: ValueId) -> usize {
        self.samples.first()[value].fact().rank().unwrap_or(0)
    }
}

impl Measures for Outer<'_> {
    fn graph(&mut self) -> &mut Graph {
        &mut self.graph
    }

    fn whole(&mut self, value: ValueId) -> Built {
        if let Some(&whole) = self.wholes.get(&value) {
            return Ok(whole);
        }
        let Some(&stack) = self.stacks.get(&value) else {
            return Ok(self.graph.copy_initializer(self.open, value));
        };
        let length = self.size(value, stack.axis)?;
        let whole = stack.whole(&mut self.graph, length)?;
        self.wholes.insert(value, whole);
        Ok(whole)
    }

    fn size(&mut self, value: ValueId, axis: usize) -> Built {
        if let Some(&size) = self.sizes.get(&(value, axis)) {
            return Ok(size);
        }
        let size = match self.open[value].fact().size(axis) {
            Some(size) => self.graph.ints(&[size as i64]),
            None => {
                let whole = self.whole(value)?;
                let shape = self.graph.add(Op::Shape { start: 0, end: None }, &[whole])?;
                self.graph.entry(shape, axis)?
            }
        };
        self.sizes.insert((value, axis), size);
        Ok(size)
    }
}

/// The graph around a Loop, as its body sees it.
struct Inside<'o, 'a> {
    outer: &'o mut Outer<'a>,
    /// Each tensor of the outer graph that the body reads, with the input that stands for it.
    captures: Vec<(ValueId, ValueId)>,
    /// What the body has for each of those, or for a constant.
    copies: HashMap<ValueId, ValueId>,
}

impl Inside<'_, '_> {
    /// The body's tensor for `value` of the outer graph. Weights are copied, since onnxruntime lays out only a
    /// graph's own weights for its fast kernels.
    fn import(&mut self, body: &mut Graph, value: ValueId) -> Built {
        if let Some(&copy) = self.copies.get(&value) {
            return Ok(copy);
        }
        let outer = &self.outer.graph;
        let is_stored = |value: ValueId| outer[value].origin == Origin::Constant;
        let copy = match (outer.producer(value), outer[value].constant()) {
            (None, Some(_)) if self.outer.open.find_value(outer[value].name()).is_some() => {
                body.copy_initializer(outer, value)
            }
            (_, Some(tensor)) => body.constant(tensor.clone()),
            (Some((node, Op::DequantizeLinear(_))), _) if outer[node].inputs().all(is_stored) => {
                let mut weights = outer[node].rewired(|value| value);
                for input in weights.inputs.iter_mut().flatten() {
                    *input = self.import(body, *input)?;
                }
                body.add_part_of(&self.outer.graph, node, weights, "copy")?[0]
            }
            _ => {
                let stand_in = body.add_fresh_input("captured", outer[value].fact().clone())?;
                self.captures.push((value, stand_in));
                stand_in
            }
        };
        self.copies.insert(value, copy);
        Ok(copy)
    }
}

impl Surroundings for Inside<'_, '_> {
    fn whole(&mut self, step: &mut Graph, value: ValueId) -> Built {
        let whole = self.outer.whole(value)?;
        self.import(step, whole)
    }

    fn length(&mut self, step: &mut Graph, value: ValueId, axis: usize) -> Built {
        let size = self.outer.size(value, axis)?;
        self.import(step, size)
    }

    fn rows(&mut self, step: &mut Graph, value: ValueId, axis: usize, positions: ValueId) -> Built {
        let Some(&stack) = self.outer.stacks.get(&value).filter(|stack| stack.axis == axis) else {
            let whole = self.whole(step, value)?;
            return step.add(Op::Gather { axis: axis as i64 }, &[whole, positions]);
        };
        let all = self.import(step, stack.value)?;
        Stack { value: all, ..stack }.rows(step, positions)
    }
}
/// onnxruntime walks back from the nodes that nothing reads, and starts with the last of them. In this order it takes
/// each layer's next state as soon as it can, and so lets go of that layer's rows before it goes on to the next.
fn put_ends_last_in_reverse(body: &mut Graph) {
    let (ends, mut order): (Vec<_>, Vec<_>) =
        body.nodes().partition(|&node| body.successors(node).next().is_none());
    order.extend(ends.into_iter().rev());
    body.reorder(&order);
}
