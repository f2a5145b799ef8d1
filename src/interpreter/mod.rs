//! Runs a lowered program on tuned kernels, and on the reference for the rest.

mod buffer;
mod control;
mod dispatch;
mod edges;
mod error;
mod fallback;
mod kernels;
mod machine;
mod memory;
mod messages;
mod output;
mod packed;
mod packings;
mod rows;
mod tail;
#[cfg(test)]
mod testing;
#[cfg(test)]
mod tests;
mod trees;
mod tuned;

use std::borrow::Cow;
use std::collections::HashMap;
use std::time::{Duration, Instant};

pub use error::RunError;
pub(crate) use packings::Packings;
pub(crate) use rows::Transfer;

use crate::graph::{Folding, Graph, NodeId, Rounding};
use crate::lower::program::Program;
use crate::lower::rows::RowWindow;
use crate::lower::{Options, lower};
use crate::model::Model;
use crate::tensor::{Fact, Tensor};
use machine::{Machine, Tick};
use tail::Tail;

/// A graph compiled for inputs of certain shapes, to run many times. It works on rayon's current thread pool.
///
/// ```
/// use aidge_rs::{Build, DType, Fact, Graph, Interpreter, Tensor, ops::Unary};
///
/// let mut graph = Graph::new(17);
/// let x = graph.add_input("x", Fact::new(DType::F32, [2]))?;
/// let y = graph.add(Unary::Relu, &[x])?;
/// graph.add_output("y", y)?;
///
/// let inputs = [("x", Tensor::from(ndarray::array![-1.0f32, 2.0]))];
/// let mut interpreter = Interpreter::new(&graph, &inputs)?;
/// assert_eq!(interpreter.run(&inputs)?, [("y".to_string(), Tensor::vector([0.0f32, 2.0]))]);
/// assert_eq!(interpreter.profile(&inputs)?[0].op, "Relu");
/// assert!(interpreter.arena_bytes() < 1024);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Interpreter {
    inputs: Vec<(String, Fact)>,
    outputs: Vec<String>,
    /// The name and the operator of each node that has steps.
    labels: HashMap<NodeId, (String, String)>,
    machine: Machine,
    packings: Packings,
    source: Option<edges::Source>,
    /// It takes the results of `machine`, and gives the outputs.
    tail: Option<Tail>,
    /// For the inputs and outputs that pass by rows.
    windows: Vec<RowWindow>,
}

/// Where the layers run whose sizes depend on the data.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum OpenSizes {
    /// On kernels, in an arena of their own whose size is not known beforehand.
    InTail,
    /// On the reference, which allocates no more than the tensors take.
    OnHeap,
}

/// What one node took in one run, together with the nodes that are fused into it.
///
/// ```
/// use aidge_rs::{Build, DType, Fact, Graph, Interpreter, Tensor, ops::Op};
///
/// let mut graph = Graph::new(17);
/// let x = graph.add_input("x", Fact::new(DType::F32, [8, 8]))?;
/// let square = graph.add(Op::MatMul, &[x, x])?;
/// graph.add_output("square", square)?;
///
/// let inputs = [("x", Tensor::new([8, 8], vec![1f32; 64])?)];
/// let profile = Interpreter::new(&graph, &inputs)?.profile(&inputs)?;
/// assert_eq!(profile[0].op, "MatMul");
/// assert_eq!(profile[0].multiply_adds, 8 * 8 * 8);
/// println!("it took {:?}", profile[0].time);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct StepProfile {
    /// The node's name or, if it has none, that of its first result.
    pub node: String,
    /// Its operator's name in ONNX.
    pub op: String,
    /// The time on the clock.
    pub time: Duration,
    /// The multiply-adds of a convolution or matrix product, and otherwise zero.
    pub multiply_adds: u64,
}

impl Interpreter {
    /// Compiles `graph` for tensors of the types and shapes of `inputs`, which name each of its inputs and
    /// may name initializers that callers can override.
    ///
    /// # Errors
    /// If the inputs do not suit the graph, a node is not supported, or the machine has too little memory.
    pub fn new(graph: &Graph, inputs: &[(impl AsRef<str>, Tensor)]) -> Result<Self, RunError> {
        Self::sharing(graph, inputs, OpenSizes::InTail, &Packings::default())
    }

    /// As [`new`](Self::new), but the named `tensors` are kept from being fused away, for
    /// [`run_observing`](Self::run_observing).
    ///
    /// ```
    /// # use aidge_rs::{Build, DType, Fact, Graph, Interpreter, Tensor, ops::Unary};
    /// # let mut graph = Graph::new(17);
    /// let x = graph.add_input("x", Fact::new(DType::F32, [1]))?;
    /// let negated = graph.add(Unary::Neg, &[x])?;
    /// let y = graph.add(Unary::Relu, &[negated])?;
    /// graph.add_output("y", y)?;
    ///
    /// let (inputs, mut seen) = ([("x", Tensor::vector([3.0f32]))], Vec::new());
    /// let mut interpreter = Interpreter::observing(&graph, &inputs, &[graph[negated].name()])?;
    /// interpreter.run_observing(&inputs, |_, tensor| seen.push(tensor))?;
    /// assert_eq!(seen, [Tensor::vector([-3.0f32])]);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    /// Also if the graph has no tensor of such a name.
    pub fn observing(
        graph: &Graph,
        inputs: &[(impl AsRef<str>, Tensor)],
        tensors: &[&str],
    ) -> Result<Self, RunError> {
        let graph = with_inputs(graph, &by_name(inputs))?;
        let find =
            |name: &&str| graph.find_value(name).ok_or_else(|| RunError::NoSuchTensor(name.to_string()));
        let observed = tensors.iter().map(find).collect::<Result<_, _>>()?;
        Self::for_inputs(
            graph,
            inputs,
            &Options { observed, ..Options::default() },
            OpenSizes::OnHeap,
            &Packings::default(),
        )
    }

    /// As [`new`](Self::new), but weights that `packings` has are not packed again.
    pub(crate) fn sharing(
        graph: &Graph,
        inputs: &[(impl AsRef<str>, Tensor)],
        open_sizes: OpenSizes,
        packings: &Packings,
    ) -> Result<Self, RunError> {
        Self::for_inputs(
            with_inputs(graph, &by_name(inputs))?,
            inputs,
            &Options::default(),
            open_sizes,
            packings,
        )
    }

    /// As [`new`](Self::new), with convolutions that give the same bits whole as in bands, at some cost in speed.
    pub(crate) fn reproducible(graph: &Graph, inputs: &[(&str, Tensor)]) -> Result<Self, RunError> {
        let mut graph = with_inputs(graph, &by_name(inputs))?;
        // Rewrites are checked against what any ONNX runtime would compute.
        graph.set_rounding(Rounding::Onnx);
        let options = Options { is_reproducible: true, is_tight: false, ..Options::default() };
        Self::compile(&graph, &options, &Packings::default())
    }

    /// `graph` has the shapes of `inputs` already. Their values may decide further sizes.
    fn for_inputs(
        mut graph: Graph,
        inputs: &[(impl AsRef<str>, Tensor)],
        options: &Options,
        open_sizes: OpenSizes,
        packings: &Packings,
    ) -> Result<Self, RunError> {
        let outputs = graph.outputs().iter().map(|output| graph[output].name().into()).collect();
        let source = edges::Source::if_needed(&graph, options);
        let mut tail = None;
        if source.is_none() && open_sizes == OpenSizes::InTail {
            tail = Tail::cut_off(&mut graph)?;
        }
        let mut interpreter = Self { outputs, source, tail, ..Self::compile(&graph, options, packings)? };
        interpreter.follow_edges(&interpreter.ordered(&by_name(inputs))?)?;
        Ok(interpreter)
    }

    fn compile(graph: &Graph, options: &Options, packings: &Packings) -> Result<Self, RunError> {
        let graph = &*graph.expanded(&options.observed)?;
        let outputs = graph.outputs().iter().map(|output| graph[output].fact().without_content());
        Self::of_program(graph, lower(graph, options)?, outputs.collect(), packings)
    }

    fn of_program(
        graph: &Graph,
        program: Program,
        outputs: Vec<Fact>,
        packings: &Packings,
    ) -> Result<Self, RunError> {
        let label = |node: NodeId| (node, (graph.label(node).into(), graph[node].op.name().into()));
        Ok(Self {
            inputs: graph
                .inputs()
                .iter()
                .map(|input| (graph[input].name().into(), graph[input].fact().without_content()))
                .collect(),
            outputs: graph.outputs().iter().map(|output| graph[output].name().into()).collect(),
            labels: program.steps.iter().filter_map(|step| step.node).map(label).collect(),
            source: None,
            tail: None,
            windows: Vec::new(),
            machine: Machine::new(program, outputs, packings)?,
            packings: packings.clone(),
        })
    }

    /// The size of the memory that holds all tensors but the inputs and outputs.
    pub fn arena_bytes(&self) -> usize {
        self.machine.program().arena_bytes
    }

    /// The outputs for `inputs`, in the graph's order and with their names.
    ///
    /// # Errors
    /// If the inputs differ in name, type or shape from those that it was compiled for, or a node fails on
    /// their values, as with an index out of range.
    pub fn run(&mut self, inputs: &[(impl AsRef<str>, Tensor)]) -> Result<Vec<(String, Tensor)>, RunError> {
        self.run_observing(inputs, |_, _| ())
    }

    /// As [`run`](Self::run), handing each observed tensor to `observe` as soon as it is computed.
    ///
    /// # Errors
    /// As for `run`.
    pub fn run_observing(
        &mut self,
        inputs: &[(impl AsRef<str>, Tensor)],
        mut observe: impl FnMut(&str, Tensor),
    ) -> Result<Vec<(String, Tensor)>, RunError> {
        let outputs = self.execute(&self.ordered(&by_name(inputs))?, &mut observe, &mut |_| Ok(()))?;
        Ok(self.outputs.iter().cloned().zip(outputs).collect())
    }

    /// Runs once, and returns what each node took, in the order in which they ran.
    ///
    /// # Errors
    /// As for [`run`](Self::run).
    pub fn profile(&mut self, inputs: &[(impl AsRef<str>, Tensor)]) -> Result<Vec<StepProfile>, RunError> {
        self.timed(&self.ordered(&by_name(inputs))?)
    }

    fn timed(&mut self, inputs: &[Tensor]) -> Result<Vec<StepProfile>, RunError> {
        self.follow_edges(inputs)?;
        let mut clock = Vec::with_capacity(self.machine.program().steps.len() + 1);
        let results = self.run_machine(inputs, &mut |_, _| (), &mut |_| {
            clock.push(Instant::now());
            Ok(())
        })?;
        let steps: Vec<_> = self.machine.program().steps.iter().zip(clock.windows(2)).collect();
        let mut profile = Vec::new();
        for steps in steps.chunk_by(|a, b| a.0.node == b.0.node) {
            let Some(node) = steps[0].0.node else { continue };
            let (node, op) = self.labels[&node].clone();
            let time = steps.iter().map(|(_, clock)| clock[1] - clock[0]).sum();
            let multiply_adds = steps.iter().map(|(step, _)| step.multiply_adds()).sum();
            profile.push(StepProfile { node, op, time, multiply_adds });
        }
        if let Some(tail) = &mut self.tail {
            profile.extend(tail.for_inputs(&results, &self.packings)?.timed(&results)?);
        }
        Ok(profile)
    }

    /// The tensors of `given` in the order of the program's inputs.
    fn ordered(&self, given: &[(&str, &Tensor)]) -> Result<Vec<Tensor>, RunError> {
        let mut left: HashMap<_, _> = given.iter().copied().collect();
        let take = |(name, expected): &(String, Fact)| {
            let tensor = left.remove(name.as_str()).ok_or_else(|| RunError::MissingInput(name.clone()))?;
            let found = Fact::from(tensor.clone()).without_content();
            if found == *expected {
                Ok(tensor.clone())
            } else {
                Err(RunError::wrong_input(name, expected, &found))
            }
        };
        let tensors = self.inputs.iter().map(take).collect::<Result<_, _>>()?;
        match given.iter().find(|(name, _)| left.contains_key(name)) {
            Some((name, _)) => Err(RunError::no_such_input(name, self.inputs.iter().map(|(name, _)| name))),
            None => Ok(tensors),
        }
    }

    fn execute(
        &mut self,
        inputs: &[Tensor],
        observe: &mut dyn FnMut(&str, Tensor),
        tick: Tick,
    ) -> Result<Vec<Tensor>, RunError> {
        self.follow_edges(inputs)?;
        let results = self.run_machine(inputs, observe, tick)?;
        self.run_tail(results, tick)
    }

    /// The outputs, from the `results` of the machine.
    fn run_tail(&mut self, results: Vec<Tensor>, tick: Tick) -> Result<Vec<Tensor>, RunError> {
        let Some(tail) = &mut self.tail else { return Ok(results) };
        tail.for_inputs(&results, &self.packings)?.run_machine(&results, &mut |_, _| (), tick)
    }

    fn run_machine(
        &mut self,
        inputs: &[Tensor],
        observe: &mut dyn FnMut(&str, Tensor),
        tick: Tick,
    ) -> Result<Vec<Tensor>, RunError> {
        self.machine
            .run(inputs, observe, tick)
            .map_err(|(node, fault)| fault.at(node.map(|node| &self.labels[&node])))
    }
}

fn by_name(inputs: &[(impl AsRef<str>, Tensor)]) -> Vec<(&str, &Tensor)> {
    inputs.iter().map(|(name, tensor)| (name.as_ref(), tensor)).collect()
}

/// `graph` with the shapes of the `given` inputs, and its constants folded.
fn with_inputs(graph: &Graph, given: &[(&str, &Tensor)]) -> Result<Graph, RunError> {
    let mut graph = Cow::Borrowed(graph);
    let mut tensors = HashMap::new();
    for &(name, tensor) in given {
        if let Some(default) = graph.find_default(name) {
            graph.to_mut().require_default(default);
        }
        tensors.insert(graph.find_input(name)?, tensor);
    }
    let fact = |&input| {
        let tensor = tensors.get(&input).ok_or_else(|| RunError::MissingInput(graph[input].name().into()))?;
        let fact = Fact::from(Tensor::clone(tensor)).without_content();
        match graph[input].fact().unify(&fact) {
            Some(_) => Ok(fact),
            None => Err(graph.wrong_input(input, &fact).into()),
        }
    };
    let facts = graph.inputs().iter().map(fact).collect::<Result<Vec<_>, RunError>>()?;
    Ok(graph.with_input_facts(&facts, Folding::All)?)
}

impl Graph {
    /// Compiles the graph and runs it once. To run it again and again, keep an [`Interpreter`].
    ///
    /// ```
    /// # use aidge_rs::{Build, DType, Fact, Graph, Tensor, ops::Unary};
    /// # let mut graph = Graph::new(17);
    /// let x = graph.add_input("x", Fact::new(DType::F32, [1]))?;
    /// let y = graph.add(Unary::Sqrt, &[x])?;
    /// graph.add_output("y", y)?;
    /// assert_eq!(graph.run(&[("x", Tensor::vector([9.0f32]))])?[0].1, Tensor::vector([3.0f32]));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    /// As for [`Interpreter::new`] and [`Interpreter::run`].
    pub fn run(&self, inputs: &[(impl AsRef<str>, Tensor)]) -> Result<Vec<(String, Tensor)>, RunError> {
        Interpreter::new(self, inputs)?.run(inputs)
    }
}

impl Model {
    /// [`Graph::run`] on its graph, with its local functions inlined.
    ///
    /// ```
    /// let model = aidge_rs::Model::load("models/upscaler.onnx")?;
    /// let image = ndarray::Array4::<f32>::zeros((1, 3, 20, 30));
    /// let outputs = model.run(&[("image", image.into())])?;
    /// assert_eq!(outputs[0].1.shape(), [1, 3, 40, 60]);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    /// As for `Graph::run`.
    pub fn run(&self, inputs: &[(impl AsRef<str>, Tensor)]) -> Result<Vec<(String, Tensor)>, RunError> {
        self.inlined()?.graph().run(inputs)
    }
}
