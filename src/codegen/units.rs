//! The translation units, and the private header that they share.

use std::cmp::Reverse;
use std::io::{self, Write};

use super::assembly::KernelTable;
use super::constants::{ALIGNMENT, Array};
use super::syntax::{c_type, comment, write_elements, write_record};
use super::{Sources, Weights, library};

/// Neighbouring arrays under one symbol.
pub(super) struct WeightBlock<'a> {
    pub symbol: String,
    pub arrays: &'a [Array],
}

impl WeightBlock<'_> {
    pub fn bytes(&self) -> usize {
        self.arrays[self.arrays.len() - 1].end() - self.arrays[0].address.0
    }
}

/// The first unit also has the steps.
#[derive(Default)]
pub(super) struct Unit<'a> {
    kernels: Vec<&'a KernelTable>,
    weights: Option<WeightBlock<'a>>,
}

impl Sources {
    pub(super) fn weight_blocks(&self) -> Vec<WeightBlock<'_>> {
        let runs = self.tables.assembly.constants.runs(if self.weights == Weights::C {
            self.tables.assembly.units
        } else {
            1
        });
        let symbol = |number| format!("{}_weights_{number}", self.interface.name);
        runs.into_iter()
            .enumerate()
            .map(|(number, arrays)| WeightBlock { symbol: symbol(number), arrays })
            .collect()
    }

    /// Each gets a block of weights, and the longest kernel left goes to the one with the least code.
    pub(super) fn split(&self) -> Vec<Unit<'_>> {
        let blocks = if self.weights == Weights::C { self.weight_blocks() } else { Vec::new() };
        let count = self.tables.assembly.units.min(blocks.len().max(1 + self.tables.assembly.kernels.len()));
        let mut blocks = blocks.into_iter();
        let mut units =
            Vec::from_iter((0..count).map(|_| Unit { weights: blocks.next(), ..Unit::default() }));
        let mut loads = vec![0; count];
        loads[0] = 1 + self.steps();

        let length = |table: &KernelTable| library::body(table.kernel.file).len();
        let mut kernels = Vec::from_iter(&self.tables.assembly.kernels);
        kernels.sort_by_cached_key(|table| Reverse(length(table)));
        for table in kernels {
            let lightest = (0..count).min_by_key(|&unit| loads[unit]).unwrap_or(0);
            loads[lightest] += length(table);
            units[lightest].kernels.push(table);
        }
        units
    }

    pub(super) fn write_private_header(&self, out: &mut dyn Write) -> io::Result<()> {
        let kernels = &self.tables.assembly.kernels;
        writeln!(out, "/* What the units share. It is no part of the model's interface. */")?;
        writeln!(out, "#include \"{}.h\"\n", self.interface.name)?;
        writeln!(out, "#define WALK_RANK {}", self.tables.assembly.walk_rank.max(1))?;
        for header in library::headers(kernels.iter().map(|table| table.kernel.file)) {
            write!(out, "\n{}", library::body(header))?;
        }
        writeln!(out)?;
        kernels.iter().try_for_each(|table| writeln!(out, "{};", self.entry_signature(table)))?;
        self.weight_blocks()
            .iter()
            .try_for_each(|block| writeln!(out, "extern const struct {0} {0};", block.symbol))
    }

    pub(super) fn write_unit(&self, out: &mut dyn Write, unit: &Unit, is_first: bool) -> io::Result<()> {
        writeln!(out, "#include \"{}_private.h\"", self.interface.name)?;
        unit.kernels.iter().try_for_each(|table| self.write_kernel(out, table))?;
        if is_first {
            self.write_runner(out)?;
        }
        unit.weights.iter().try_for_each(|block| self.write_weights(out, block))
    }

    fn write_kernel(&self, out: &mut dyn Write, table: &KernelTable) -> io::Result<()> {
        let (kernel, name) = (&table.kernel, &table.kernel.name);
        match &kernel.instance {
            Some((definition, arguments)) => writeln!(out, "\n{definition}({name}, {arguments})")?,
            None => write!(out, "\n{}", library::body(kernel.file))?,
        }
        writeln!(out, "\nstatic const struct {} {name}_layers[] = {{", kernel.layer)?;
        for (number, (layer, node)) in table.layers.iter().enumerate() {
            writeln!(out, "    /* {number}: {} */", comment(node))?;
            write_record(out, layer)?;
        }
        writeln!(out, "}};\n\nAPART {} {{", self.entry_signature(table))?;
        writeln!(out, "    return {name}(&{name}_layers[layer], memory, operands);\n}}")
    }

    fn write_weights(&self, out: &mut dyn Write, block: &WeightBlock) -> io::Result<()> {
        let (symbol, prefix) = (&block.symbol, self.interface.macro_prefix());
        writeln!(out, "\nstruct {symbol} {{")?;
        for Array { address, tensor, reader } in block.arrays {
            let (element, len) = (c_type(tensor.dtype()).unwrap_or_default(), tensor.len());
            writeln!(
                out,
                "    _Alignas({ALIGNMENT}) {element} at_{address}[{len}]; /* {} */",
                comment(reader)
            )?;
        }
        writeln!(out, "}};\n\n#ifdef {prefix}_WEIGHTS_SECTION")?;
        writeln!(out, "__attribute__((section({prefix}_WEIGHTS_SECTION)))\n#endif")?;
        writeln!(out, "const struct {symbol} {symbol} = {{")?;
        for array in block.arrays {
            writeln!(out, "  .at_{} = {{", array.address)?;
            write_elements(out, &array.tensor)?;
            writeln!(out, "  }},")?;
        }
        writeln!(out, "}};")
    }
}
