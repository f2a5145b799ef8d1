//! The tables of a program, and the means by which a step adds to them.

use std::collections::HashMap;

use super::constants::{Address, Constants, FIRST_CONSTANT};
use super::steps;
use super::syntax::c_type;
use crate::graph::{Graph, NodeId};
use crate::lower::program::{Operand, Place, Program, Step};
use crate::tensor::Tensor;

/// As in `c/runtime.h`.
const LAYER_BITS: u32 = 22;

/// Each block of weights takes a few words of stack, and more units than this speed up no build.
const MOST_UNITS: usize = 128;

/// Weights are cut until each unit could get this many arrays, unless those would be smaller than a few pages.
const ARRAYS_PER_UNIT: usize = 4;
const SMALLEST_CUT_BYTES: usize = 16 << 10;

/// Why a graph has no C.
#[derive(Debug)]
pub(crate) enum Refusal {
    Node(Option<NodeId>, String),
    /// It is past what the 32-bit tables hold.
    TooLarge,
}

/// What is wrong with a step.
pub(super) type Emitted<T = ()> = Result<T, String>;

/// A C function `int name(const struct LAYER *, const struct region *, const address *operands)`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Kernel {
    pub name: String,
    /// The struct of its layers.
    pub layer: &'static str,
    /// The file of `c/` that defines it, or the macro of `instance`.
    pub file: &'static str,
    /// The name of that macro, and its arguments after the kernel's name.
    pub instance: Option<(&'static str, String)>,
}

impl Kernel {
    /// The kernel that has the name of its file.
    pub fn of(file: &'static str, layer: &'static str) -> Self {
        Self { name: file.trim_end_matches(".c").into(), layer, file, instance: None }
    }
}

/// A kernel in use, with the initialiser of each of its layers and the first node that has it.
pub(super) struct KernelTable {
    pub kernel: Kernel,
    pub operands: usize,
    pub layers: Vec<(String, String)>,
    layer_numbers: HashMap<String, usize>,
}

pub(super) struct Row {
    pub kernel: usize,
    pub layer: usize,
    pub operands: Vec<Address>,
}

/// The steps of one lowered program, and the memory that they address.
pub(super) struct Routine {
    pub rows: Vec<Row>,
    pub arena_bytes: usize,
    /// The address and the size of each input, and then of each output.
    pub buffers: Vec<(Address, usize)>,
}

/// What the routines of one model share.
#[derive(Default)]
pub(super) struct Assembly {
    pub kernels: Vec<KernelTable>,
    pub constants: Constants,
    /// The most axes of any walk.
    pub walk_rank: usize,
    /// The most translation units.
    pub units: usize,
    kernel_numbers: HashMap<Kernel, usize>,
}

impl Assembly {
    pub fn new(units: usize) -> Self {
        Self { units: units.clamp(1, MOST_UNITS), ..Self::default() }
    }

    /// Adds the kernels, layers and constants of `program`, which was lowered from `graph`.
    pub fn routine(
        &mut self,
        graph: &Graph,
        program: &Program,
        output_bytes: impl IntoIterator<Item = usize>,
    ) -> Result<Routine, Refusal> {
        let arena_bytes = super::arena_bytes(program);
        let mut end = arena_bytes;
        let input_bytes = graph.inputs().iter().map(|input| graph[input].fact().bytes().unwrap_or(0));
        let buffers = input_bytes.chain(output_bytes).map(|bytes| {
            let start = end;
            end = end.saturating_add(bytes);
            (Address(start), bytes)
        });
        let routine = Routine { rows: Vec::new(), arena_bytes, buffers: buffers.collect() };
        if end >= FIRST_CONSTANT {
            return Err(Refusal::TooLarge);
        }
        let weight_bytes = program.constants.iter().map(|tensor| tensor.bytes().len()).sum();
        let mut emitter = Emitter {
            assembly: self,
            graph,
            program,
            weight_bytes,
            routine,
            node: "",
            prepared: HashMap::new(),
        };
        for step in &program.steps {
            emitter.step(step).map_err(|why| Refusal::Node(step.node, why))?;
        }
        let routine = emitter.routine;
        let fits = self.kernels.len() < 1 << (u32::BITS - LAYER_BITS)
            && self.kernels.iter().all(|table| table.layers.len() < 1 << LAYER_BITS)
            && FIRST_CONSTANT + self.constants.bytes() < Address::NOWHERE.0;
        if fits { Ok(routine) } else { Err(Refusal::TooLarge) }
    }

    fn kernel_number(&mut self, kernel: Kernel, operands: usize) -> usize {
        *self.kernel_numbers.entry(kernel).or_insert_with_key(|kernel| {
            let mut kernel = kernel.clone();
            if self.kernels.iter().any(|table| table.kernel.name == kernel.name) {
                kernel.name = format!("{}_{}", kernel.name, self.kernels.len());
            }
            self.kernels.push(KernelTable {
                kernel,
                operands,
                layers: Vec::new(),
                layer_numbers: HashMap::new(),
            });
            self.kernels.len() - 1
        })
    }
}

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
        let kernel = self.assembly.kernel_number(kernel, operands.len());
        let table = &mut self.assembly.kernels[kernel];
        debug_assert_eq!(table.operands, operands.len());
        let layer = *table.layer_numbers.entry(layer).or_insert_with_key(|layer| {
            table.layers.push((layer.clone(), self.node.into()));
            table.layers.len() - 1
        });
        self.routine.rows.push(Row { kernel, layer, operands: operands.into() });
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
