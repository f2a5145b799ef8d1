//! The means by which a step adds to the tables.

use std::collections::HashMap;

use super::assembly::{Assembly, Kernel, Refusal, Routine};
use super::constants::Address;
use super::steps;
use super::syntax::c_type;
use crate::graph::Graph;
use crate::lower::program::{Operand, Place, Program, Step};
use crate::tensor::Tensor;

/// Weights are cut until each unit could get this many arrays, unless those would be smaller than a few pages.
const ARRAYS_PER_UNIT: usize = 4;
const SMALLEST_CUT_BYTES: usize = 16 << 10;

/// What is wrong with a step.
pub(super) type Emitted<T = ()> = Result<T, String>;

/// Turns the steps of a program into rows.
pub(super) struct Emitter<'a> {
    assembly: &'a mut Assembly,
    graph: &'a Graph,
    program: &'a Program,
    /// Of all the program's constants.
    weight_bytes: usize,
    routine: Routine,
    /// The label of the current step's node.
    node: &'a str,
    /// Constants of the program that have been stored, and in which form.
    prepared: HashMap<(usize, String), Address>,
}

impl<'a> Emitter<'a> {
    pub fn new(assembly: &'a mut Assembly, graph: &'a Graph, program: &'a Program, routine: Routine) -> Self {
        let weight_bytes = program.constants.iter().map(|tensor| tensor.bytes().len()).sum();
        Self { assembly, graph, program, weight_bytes, routine, node: "", prepared: HashMap::new() }
    }

    /// Fills the routine with the rows of all steps.
    pub fn run(mut self) -> Result<Routine, Refusal> {
        for step in &self.program.steps {
            self.step(step).map_err(|why| Refusal::Node(step.node, why))?;
        }
        Ok(self.routine)
    }

    fn step(&mut self, step: &Step) -> Emitted {
        self.node = step.node.map_or("output", |node| self.graph.label(node));
        if let Some(operand) = step.operands().find(|operand| c_type(operand.dtype).is_none()) {
            return Err(format!("the C has no {} tensors", operand.dtype));
        }
        if step.operands().any(|operand| matches!(operand.place, Place::Heap(_))) {
            return Err("the size of a tensor is only known at run time".into());
        }
        if step.outputs.iter().all(|output| output.len == 0) { Ok(()) } else { steps::emit(self, step) }
    }

    /// Appends a call of `kernel` on the layer of this initialiser. All its calls have as many `operands`.
    pub fn call(&mut self, kernel: Kernel, layer: String, operands: &[Address]) {
        self.routine.rows.push(self.assembly.row(kernel, layer, self.node, operands));
    }

    /// [`Self::call`] with the step's outputs, and then its inputs, as the operands.
    pub fn call_on(&mut self, kernel: Kernel, layer: String, step: &Step) {
        let operands: Vec<_> =
            step.outputs.iter().chain(&step.inputs).map(|operand| self.address(operand)).collect();
        self.call(kernel, layer, &operands);
    }

    pub fn address(&mut self, operand: &Operand) -> Address {
        let start = match operand.place {
            _ if operand.len == 0 => return Address::NOWHERE,
            Place::Input(input) => self.routine.buffers[input].0,
            Place::Output(output) => self.routine.buffers[self.graph.inputs().len() + output].0,
            Place::Constant(_) => self.prepare(operand, String::new(), &Tensor::clone),
            Place::Arena(_) | Place::Heap(_) => Address(0),
        };
        Address(start.0 + self.program.offset(operand))
    }

    /// The address of the element at `index`.
    pub fn element(&mut self, operand: &Operand, index: usize) -> Address {
        Address(self.address(operand).0 + operand.dtype.bytes_for(index))
    }

    /// How many arrays to store `weights` in, for the units to be even.
    pub fn arrays_for(&self, weights: &Operand) -> usize {
        let largest = SMALLEST_CUT_BYTES.max(self.weight_bytes / (ARRAYS_PER_UNIT * self.units()));
        if self.units() == 1 { 1 } else { weights.bytes().div_ceil(largest).max(1) }
    }

    /// The constant of which `operand` is the whole.
    pub fn whole_constant(&self, operand: &Operand) -> Option<&'a Tensor> {
        let Place::Constant(number) = operand.place else { return None };
        Some(&self.program.constants[number]).filter(|tensor| tensor.len() == operand.len)
    }

    /// Stores what `pack` makes of a constant operand, once for each `form`, which names all that it depends on.
    pub fn prepare(&mut self, operand: &Operand, form: String, pack: &dyn Fn(&Tensor) -> Tensor) -> Address {
        let Place::Constant(number) = operand.place else { return Address::NOWHERE };
        let store = || self.assembly.constants.add(pack(&self.program.constants[number]), self.node);
        *self.prepared.entry((number, form)).or_insert_with(store)
    }

    /// Stores a small array.
    pub fn constant(&mut self, tensor: Tensor) -> Address {
        self.assembly.constants.add(tensor, self.node)
    }

    pub fn units(&self) -> usize {
        self.assembly.units
    }

    pub fn note_walk_rank(&mut self, rank: usize) {
        self.assembly.walk_rank = self.assembly.walk_rank.max(rank);
    }
}
