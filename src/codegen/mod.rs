//! Writes a lowered program as C.
//!
//! A step becomes one row of a table: a kernel, one of that kernel's layers, and the addresses of its
//! operands. Bands of one shape share a layer, and all layers share the constants, so tiling costs a few words
//! a step. The kernels are the files of `c/`, and `steps/` has the code that fills their layers.

mod assembly;
mod constants;
mod elf;
mod emitter;
mod ensemble;
mod files;
mod folder;
mod function;
mod header;
mod interface;
mod labels;
mod library;
mod recipe;
mod runner;
mod self_test;
mod steps;
mod syntax;
mod units;
mod weights;

pub(crate) use assembly::Refusal;
use assembly::{Assembly, Routine};
pub use elf::{Target, UnknownTarget};
use ensemble::Ensemble;
use function::Function;
pub(crate) use interface::Interface;
pub use interface::{Port, Quantization};
pub(crate) use self_test::SelfTest;
pub use weights::Weights;

use crate::graph::Graph;
use crate::lower::program::Program;

/// What the arena and each tensor in it are aligned to.
pub(crate) const ARENA_ALIGNMENT: usize = 16;

/// The static RAM of the C of `program`. C has no empty arrays.
pub(crate) fn arena_bytes(program: &Program) -> usize {
    program.arena_bytes.max(1)
}

fn output_bytes(graph: &Graph) -> impl Iterator<Item = usize> {
    graph.outputs().iter().map(|output| graph[output].fact().bytes().unwrap_or(0))
}

/// A program as tables. Whatever the C cannot do has been refused by now.
pub(crate) struct Tables {
    assembly: Assembly,
    run: Function,
    ensemble: Option<Ensemble>,
}

impl Tables {
    /// `program` was lowered from `graph`. There will be at most `units` translation units.
    pub fn new(graph: &Graph, program: &Program, units: usize) -> Result<Self, Refusal> {
        let mut assembly = Assembly::new(units);
        let run = Function::new(assembly.routine(graph, program, output_bytes(graph))?);
        let ensemble = assembly.ensemble(graph, program)?;
        Ok(Self { assembly, run, ensemble })
    }

    /// Lets batches run `rows` rows at a time, as `program` does.
    pub fn add_block(&mut self, rows: usize, graph: &Graph, program: &Program) -> Result<(), Refusal> {
        self.run.block = Some((rows, self.assembly.routine(graph, program, output_bytes(graph))?));
        if let Some((own, block)) = self.ensemble.as_mut().zip(self.assembly.ensemble(graph, program)?) {
            own.function.block = Some((rows, block.function.single));
        }
        Ok(())
    }

    fn routines(&self) -> impl Iterator<Item = &Routine> {
        let margins = self.ensemble.iter().map(|ensemble| &ensemble.function);
        margins.chain([&self.run]).flat_map(Function::routines)
    }
}

/// All that the files of an export say.
pub(crate) struct Sources {
    pub interface: Interface,
    tables: Tables,
    self_test: SelfTest,
    weights: Weights,
}

impl Sources {
    pub fn new(interface: Interface, tables: Tables, self_test: SelfTest, weights: Weights) -> Self {
        Self { interface, tables, self_test, weights }
    }

    pub fn arena_bytes(&self) -> usize {
        self.tables.routines().map(|routine| routine.arena_bytes).fold(0, usize::max)
    }

    pub fn weight_bytes(&self) -> usize {
        self.tables.assembly.constants.bytes()
    }

    /// An estimate: a word for each number that the tables spell out.
    pub fn table_bytes(&self) -> usize {
        let layers = self.tables.assembly.kernels.iter().flat_map(|table| &table.layers);
        let layer_words: usize = layers.map(|(layer, _)| layer.split(',').count()).sum();
        let rows = self.tables.routines().flat_map(|routine| &routine.rows);
        4 * (layer_words + rows.map(|row| 1 + row.operands.len()).sum::<usize>())
    }

    pub fn steps(&self) -> usize {
        self.tables.run.single.rows.len()
    }
}
