//! The table of steps, the loop over it, and the functions that users call.

use std::io::{self, Write};

use super::Sources;
use super::assembly::{KernelTable, Routine};
use super::interface::{Interface, Parameter};

/// The routines behind the functions for one result.
pub(super) struct Function {
    pub single: Routine,
    /// For batches, a routine that takes this many rows.
    pub block: Option<(usize, Routine)>,
}

impl Function {
    pub fn new(single: Routine) -> Self {
        Self { single, block: None }
    }

    pub fn routines(&self) -> impl Iterator<Item = &Routine> {
        self.block.iter().map(|(_, block)| block).chain([&self.single])
    }
}

impl Sources {
    /// The function through which the loop calls a kernel, in whichever unit it is.
    pub(super) fn entry_signature(&self, table: &KernelTable) -> String {
        let (name, kernel) = (&self.interface.name, &table.kernel.name);
        format!(
            "int {name}_step_{kernel}(size_t layer, const struct region *memory, const address *operands)"
        )
    }

    pub(super) fn write_runner(&self, out: &mut dyn Write) -> io::Result<()> {
        self.write_loop(out)?;
        let (name, prefix) = (&self.interface.name, self.interface.macro_prefix());
        write!(
            out,
            "
#ifdef {prefix}_ARENA_SECTION
__attribute__((section({prefix}_ARENA_SECTION)))
#endif
static _Alignas({prefix}_ARENA_ALIGN) unsigned char {name}_arena[{prefix}_ARENA_BYTES];
"
        )?;
        self.write_function(out, "run", &self.interface, &self.tables.run)?;
        self.define_ensemble(out)
    }

    /// Writes `NAME_verb`, `NAME_verb_in` and, if the model has a batch, `NAME_verb_batch`.
    pub(super) fn write_function(
        &self,
        out: &mut dyn Write,
        verb: &str,
        interface: &Interface,
        function: &Function,
    ) -> io::Result<()> {
        let (name, arguments) = (&interface.name, interface.arguments());
        self.write_routine(out, &format!("{verb}_steps"), interface, &function.single)?;
        write!(
            out,
            "
{} {{
    return {verb}_steps(arena, {arguments});
}}

{} {{
    return {name}_{verb}_in({name}_arena, {arguments});
}}
",
            interface.signature(&format!("{verb}_in"), Some("void *arena")),
            interface.signature(verb, None)
        )?;
        if interface.has_batch() { self.write_batch(out, verb, interface, function) } else { Ok(()) }
    }

    fn write_loop(&self, out: &mut dyn Write) -> io::Result<()> {
        let (name, kernels) = (&self.interface.name, &self.tables.assembly.kernels);
        writeln!(out, "\nenum {{")?;
        for table in kernels {
            writeln!(out, "    {},", constant_of(table))?;
        }
        writeln!(out, "    END\n}};\n")?;
        writeln!(out, "static int run_table(const uint32_t *step, const struct region *memory) {{")?;
        writeln!(out, "    int status = 0;\n    (void)memory;\n    while (status == 0) {{")?;
        writeln!(out, "        switch (*step >> LAYER_BITS) {{")?;
        for table in kernels {
            writeln!(out, "        case {}:", constant_of(table))?;
            writeln!(
                out,
                "            status = {name}_step_{}(LAYER(*step), memory, step + 1);",
                table.kernel.name
            )?;
            writeln!(out, "            step += {};\n            break;", 1 + table.operands)?;
        }
        writeln!(out, "        default:\n            return 0;\n        }}\n    }}\n    return status;\n}}")
    }

    /// Writes `routine` as a static function that takes the arena, the inputs and the outputs.
    fn write_routine(
        &self,
        out: &mut dyn Write,
        function: &str,
        interface: &Interface,
        routine: &Routine,
    ) -> io::Result<()> {
        writeln!(
            out,
            "\n/* Each row is a kernel, one of its layers, and the addresses of its output and inputs. */"
        )?;
        writeln!(out, "static const uint32_t {function}_table[] = {{")?;
        for row in &routine.rows {
            write!(
                out,
                "    STEP({}, {}),",
                constant_of(&self.tables.assembly.kernels[row.kernel]),
                row.layer
            )?;
            row.operands.iter().try_for_each(|operand| write!(out, " {operand},"))?;
            writeln!(out)?;
        }
        writeln!(out, "    STEP(END, 0),\n}};\n")?;
        let parameters = interface.parameters().map(|parameter| format!(", const void *{}", parameter.name));
        writeln!(out, "static int {function}(void *arena{}) {{", parameters.collect::<String>())?;
        writeln!(
            out,
            "    const struct region memory[] = {{\n        {{0, {}, arena}},",
            routine.arena_bytes
        )?;
        for (parameter, (start, bytes)) in interface.parameters().zip(&routine.buffers) {
            writeln!(out, "        {{{start}, {bytes}, {}}},", parameter.name)?;
        }
        for block in self.weight_blocks() {
            writeln!(out, "        {{{}, {}, &{}}},", block.arrays[0].address, block.bytes(), block.symbol)?;
        }
        writeln!(out, "    }};\n    return run_table({function}_table, memory);\n}}")
    }

    fn write_batch(
        &self,
        out: &mut dyn Write,
        verb: &str,
        interface: &Interface,
        function: &Function,
    ) -> io::Result<()> {
        let of_row = |Parameter { name, port, .. }| match port.has_rows {
            true => format!("{name} + row * {}", port.len()),
            false => name,
        };
        let (name, arguments) =
            (&interface.name, Vec::from_iter(interface.parameters().map(of_row)).join(", "));
        let mut loops = vec![(1, "steps")];
        if let Some((rows, block)) = &function.block {
            self.write_routine(out, &format!("{verb}_block"), interface, block)?;
            loops.insert(0, (*rows, "block"));
        }
        writeln!(out, "\n{} {{", interface.signature(&format!("{verb}_batch"), Some("size_t rows")))?;
        writeln!(out, "    int status = 0;\n    size_t row = 0;")?;
        for (count, routine) in loops {
            writeln!(out, "    for (; rows - row >= {count} && status == 0; row += {count}) {{")?;
            writeln!(out, "        status = {verb}_{routine}({name}_arena, {arguments});\n    }}")?;
        }
        writeln!(out, "    return status;\n}}")
    }
}

fn constant_of(table: &KernelTable) -> String {
    table.kernel.name.to_ascii_uppercase()
}
