//! The table of steps, the loop over it, and the functions that users call.

use std::io::{self, Write};

use super::Sources;
use super::assembly::{KernelTable, Routine};
use super::interface::Parameter;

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
        self.write_routine(out, "run_steps", &self.routine)?;
        let (interface, prefix) = (&self.interface, self.interface.macro_prefix());
        let (name, arguments) = (&interface.name, interface.arguments());
        let (run, run_in) =
            (interface.signature("run", None), interface.signature("run_in", Some("void *arena")));
        write!(
            out,
            "
{run_in} {{
    return run_steps(arena, {arguments});
}}

#ifdef {prefix}_ARENA_SECTION
__attribute__((section({prefix}_ARENA_SECTION)))
#endif
static _Alignas({prefix}_ARENA_ALIGN) unsigned char {name}_arena[{prefix}_ARENA_BYTES];

{run} {{
    return {name}_run_in({name}_arena, {arguments});
}}
"
        )?;
        if interface.has_batch() { self.write_batch(out) } else { Ok(()) }
    }

    fn write_loop(&self, out: &mut dyn Write) -> io::Result<()> {
        let (name, kernels) = (&self.interface.name, &self.assembly.kernels);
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
    fn write_routine(&self, out: &mut dyn Write, function: &str, routine: &Routine) -> io::Result<()> {
        writeln!(
            out,
            "\n/* Each row is a kernel, one of its layers, and the addresses of its output and inputs. */"
        )?;
        writeln!(out, "static const uint32_t {function}_table[] = {{")?;
        for row in &routine.rows {
            write!(out, "    STEP({}, {}),", constant_of(&self.assembly.kernels[row.kernel]), row.layer)?;
            row.operands.iter().try_for_each(|operand| write!(out, " {operand},"))?;
            writeln!(out)?;
        }
        writeln!(out, "    STEP(END, 0),\n}};\n")?;
        let parameters =
            self.interface.parameters().map(|parameter| format!(", const void *{}", parameter.name));
        writeln!(out, "static int {function}(void *arena{}) {{", parameters.collect::<String>())?;
        writeln!(
            out,
            "    const struct region memory[] = {{\n        {{0, {}, arena}},",
            routine.arena_bytes
        )?;
        for (parameter, (start, bytes)) in self.interface.parameters().zip(&routine.buffers) {
            writeln!(out, "        {{{start}, {bytes}, {}}},", parameter.name)?;
        }
        for block in self.weight_blocks() {
            writeln!(out, "        {{{}, {}, &{}}},", block.arrays[0].address, block.bytes(), block.symbol)?;
        }
        writeln!(out, "    }};\n    return run_table({function}_table, memory);\n}}")
    }

    fn write_batch(&self, out: &mut dyn Write) -> io::Result<()> {
        let of_row = |Parameter { name, port, .. }| match port.has_rows {
            true => format!("{name} + row * {}", port.len()),
            false => name,
        };
        let arguments = self.interface.parameters().map(of_row).collect::<Vec<_>>().join(", ");
        writeln!(out, "\n{} {{", self.interface.signature("run_batch", Some("size_t rows")))?;
        writeln!(out, "    int status = 0;\n    for (size_t row = 0; row < rows && status == 0; row++) {{")?;
        writeln!(
            out,
            "        status = {}_run({arguments});\n    }}\n    return status;\n}}",
            self.interface.name
        )
    }
}

fn constant_of(table: &KernelTable) -> String {
    table.kernel.name.to_ascii_uppercase()
}
