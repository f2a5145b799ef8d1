//! A program that compares the C with results that the interpreter gave.

use std::io::{self, Write};

use super::interface::Parameter;
use super::library;
use super::row_reader::write_test_reader;
use super::sources::{Expected, Sources};
use super::syntax::{double, string, write_elements};
use crate::tensor::{DType, Tensor};

/// Most elements of one output that the test holds, so that it fits a board's flash beside the model.
const MOST_COMPARED: usize = 4096;

impl Sources {
    pub(super) fn write_self_test(&self, out: &mut dyn Write) -> io::Result<()> {
        let name = &self.interface.name;
        writeln!(out, "#include \"../{name}.h\"\n")?;
        write!(out, "{}", library::body("self_test.c"))?;
        if self.interface.outputs.iter().any(|output| output.dtype == DType::F16) {
            write!(out, "\n{}", library::body("halves.h"))?;
        }
        let (inputs, outputs): (Vec<_>, Vec<_>) =
            self.interface.ports().into_iter().partition(|port| port.is_input);
        let mut before = String::new();
        for (input, pattern) in inputs.iter().zip(&self.self_test.patterns) {
            before += &write_input(out, input, pattern, self.self_test.runs)?;
        }
        let mut after = String::new();
        for (output, expected) in outputs.iter().zip(&self.self_test.outputs) {
            after += &write_output(out, output, expected)?;
        }
        if let Some(axis) = self.interface.row_axis() {
            write_test_reader(out, inputs[0].port, axis)?;
        }
        let (function, call) = self.test_call();
        let runs = self.self_test.runs;
        write!(
            out,
            r#"
int main(void) {{
    int failures = 0;
{before}    for (size_t run = 0; run < {runs}; run++) {{
        if ({name}_{function}({call}) != 0) {{
            TEST_PRINT("FAILED: {name}_{function} returned an error\n");
            return 1;
        }}
    }}
{after}    return failures != 0;
}}
"#
        )
    }

    /// The function that run number `run` calls, without the model's name, and its arguments.
    fn test_call(&self) -> (&'static str, String) {
        let is_step = self.interface.stepping.is_some();
        let argument = |Parameter { name, is_input, port, .. }| match port.row_axis {
            Some(_) => format!("read_rows, (void *)(uintptr_t){name}"),
            None if is_input && is_step => format!("{name} + run * {}", port.len()),
            None => name,
        };
        let arguments: Vec<_> = self.interface.ports().into_iter().map(argument).collect();
        let function = match self.interface.row_axis() {
            Some(_) => "run_rows",
            None if is_step => "step",
            None => "run",
        };
        (function, arguments.join(", "))
    }
}

fn write_array(out: &mut dyn Write, c_type: &str, name: &str, tensor: &Tensor) -> io::Result<()> {
    writeln!(out, "\nstatic const {c_type} {name}[] = {{")?;
    write_elements(out, tensor)?;
    writeln!(out, "}};")
}

/// Returns the statement that fills it, if it needs one.
fn write_input(
    out: &mut dyn Write,
    parameter: &Parameter,
    pattern: &Tensor,
    runs: usize,
) -> io::Result<String> {
    let Parameter { name, c_type, port, .. } = parameter;
    let len = runs * port.len();
    if pattern.len() == len && !pattern.is_empty() {
        return write_array(out, c_type, name, pattern).map(|()| String::new());
    }
    writeln!(out, "\nstatic {c_type} {name}[{}];", len.max(1))?;
    if pattern.is_empty() {
        return Ok(String::new());
    }
    write_array(out, c_type, &format!("{name}_pattern"), pattern)?;
    Ok(format!("    REPEAT({name}, {name}_pattern);\n"))
}

/// Returns the statement that checks it.
fn write_output(out: &mut dyn Write, parameter: &Parameter, expected: &Expected) -> io::Result<String> {
    let Expected { tensor: expected, range, tolerance } = expected;
    let Parameter { name, c_type, port, .. } = parameter;
    writeln!(out, "\nstatic {c_type} {name}[{}];", port.len().max(1))?;
    if expected.is_empty() {
        return Ok(String::new());
    }
    // A step that shares a factor with a size would skip whole channels or columns.
    let is_coprime = |step: &usize| {
        (2..=*step).all(|factor| !(step.is_multiple_of(factor) && expected.len().is_multiple_of(factor)))
    };
    let step = (expected.len().div_ceil(MOST_COMPARED)..).find(is_coprime).unwrap_or(1);
    let elements = expected.bytes().chunks(expected.dtype().bytes_for(1)).step_by(step);
    let sample =
        Tensor::from_bytes(expected.dtype(), vec![elements.len()], elements.flatten().copied().collect());
    let sample = sample.map_err(io::Error::other)?;
    write_array(out, c_type, &format!("{name}_expected"), &sample)?;

    let [range, tolerance] = [*range, *tolerance].map(double);
    let value_of = if port.dtype == DType::F16 { "widen_half" } else { "AS_IT_IS" };
    const MOST_LABEL_LETTERS: usize = 200;
    let label = string(&port.name.chars().take(MOST_LABEL_LETTERS).collect::<String>());
    Ok(format!(
        "    COMPARE({label}, {name}, {value_of}, {name}_expected, {step}, {range}, TOLERANCE({tolerance}));\n"
    ))
}
