//! The tables of a program: its kernels, their layers, and the rows that call them.

use std::collections::HashMap;

use super::constants::{Address, Constants, FIRST_CONSTANT};
use super::emitter::Emitter;
use crate::graph::{Graph, NodeId};
use crate::lower::program::Program;

/// As in `c/runtime.h`.
const LAYER_BITS: u32 = 22;

/// Each block of weights takes a few words of stack, and more units than this speed up no build.
const MOST_UNITS: usize = 128;

/// Why a graph has no C.
#[derive(Debug)]
pub(crate) enum Refusal {
    Node(Option<NodeId>, String),
    /// It is past what the 32-bit tables hold.
    TooLarge,
}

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
        let routine = Emitter::new(self, graph, program, routine).run()?;
        let fits = self.kernels.len() < 1 << (u32::BITS - LAYER_BITS)
            && self.kernels.iter().all(|table| table.layers.len() < 1 << LAYER_BITS)
            && FIRST_CONSTANT + self.constants.bytes() < Address::NOWHERE.0;
        if fits { Ok(routine) } else { Err(Refusal::TooLarge) }
    }

    /// The row that calls `kernel` on the layer of this initialiser, which `node` is the first to need if it is new.
    pub fn row(&mut self, kernel: Kernel, layer: String, node: &str, operands: &[Address]) -> Row {
        let kernel = self.kernel_number(kernel, operands.len());
        let table = &mut self.kernels[kernel];
        debug_assert_eq!(table.operands, operands.len());
        let layer = *table.layer_numbers.entry(layer).or_insert_with_key(|layer| {
            table.layers.push((layer.clone(), node.into()));
            table.layers.len() - 1
        });
        Row { kernel, layer, operands: operands.into() }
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
