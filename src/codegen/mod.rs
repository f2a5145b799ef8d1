//! Writes a lowered program as C.
//!
//! A step becomes one row of a table: a kernel, one of that kernel's layers, and the addresses of its
//! operands. Bands of one shape share a layer, and all layers share the constants, so tiling costs a few words
//! a step. The kernels are the files of `c/`, and `steps/` has the code that fills their layers.

mod assembly;
mod constants;
mod elf;
mod files;
mod folder;
mod header;
mod interface;
mod library;
mod recipe;
mod runner;
mod self_test;
mod steps;
mod syntax;
mod units;

pub(crate) use assembly::Refusal;
use assembly::{Assembly, Routine};
pub use elf::{Target, UnknownTarget, Weights};
pub(crate) use interface::Interface;
pub use interface::Port;
pub(crate) use self_test::SelfTest;

use crate::graph::Graph;
use crate::lower::program::Program;

/// What the arena and each tensor in it are aligned to.
pub(crate) const ARENA_ALIGNMENT: usize = 16;

/// The static RAM of the C of `program`. C has no empty arrays.
pub(crate) fn arena_bytes(program: &Program) -> usize {
    program.arena_bytes.max(1)
}

/// A program as tables. Whatever the C cannot do has been refused by now.
pub(crate) struct Tables {
    assembly: Assembly,
    routine: Routine,
}

impl Tables {
    /// `program` was lowered from `graph`.
    pub fn new(graph: &Graph, program: &Program) -> Result<Self, Refusal> {
        let mut assembly = Assembly::default();
        let routine = assembly.routine(graph, program)?;
        Ok(Self { assembly, routine })
    }
}

/// All that the files of an export say.
pub(crate) struct Sources {
    pub interface: Interface,
    assembly: Assembly,
    routine: Routine,
    self_test: SelfTest,
    weights: Weights,
    /// The most translation units.
    units: usize,
}

impl Sources {
    pub fn new(
        interface: Interface,
        tables: Tables,
        self_test: SelfTest,
        weights: Weights,
        units: usize,
    ) -> Self {
        let Tables { assembly, routine } = tables;
        Self { interface, assembly, routine, self_test, weights, units: units.max(1) }
    }

    pub fn arena_bytes(&self) -> usize {
        self.routine.arena_bytes
    }

    pub fn weight_bytes(&self) -> usize {
        self.assembly.constants.bytes()
    }

    /// An estimate: a word for each number that the tables spell out.
    pub fn table_bytes(&self) -> usize {
        let layers = self.assembly.kernels.iter().flat_map(|table| &table.layers);
        let layer_words: usize = layers.map(|(layer, _)| layer.split(',').count()).sum();
        4 * (layer_words + self.routine.rows.iter().map(|row| 1 + row.operands.len()).sum::<usize>())
    }

    pub fn steps(&self) -> usize {
        self.routine.rows.len()
    }
}
