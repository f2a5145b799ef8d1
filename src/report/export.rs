//! What `export` wrote, and what the C needs.

use std::fmt;
use std::path::{Path, PathBuf};

use serde::Serialize;

use super::{Report, Table, exact_bytes, rounded_bytes, some_of};
use crate::export::{CProgram, Cpu, Options, Port};
use crate::tensor::DType;
use crate::words::counted;

/// The interface of exported C, the RAM and flash that it takes, and its files.
#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct ExportReport {
    /// The inputs, in the order of the functions' parameters.
    pub inputs: Vec<Port>,
    /// The outputs, which follow them.
    pub outputs: Vec<Port>,
    /// The states that a step model keeps, under their names as inputs.
    pub states: Vec<Port>,
    /// All the static RAM that the C has, but for those.
    pub arena_bytes: usize,
    /// The static RAM that the states take.
    pub state_bytes: usize,
    /// The size of the inputs and outputs, which are the caller's.
    pub buffer_bytes: usize,
    /// The flash that the weights take.
    pub weight_bytes: usize,
    /// About how much flash the tables of steps and their settings take.
    pub table_bytes: usize,
    /// About how much flash the code takes on a Cortex-M4.
    pub code_bytes: usize,
    /// About how much stack a run takes there.
    pub stack_bytes: usize,
    /// How many calls of kernels a run makes.
    pub steps: usize,
    /// The folder that was written.
    pub folder: String,
    /// The files in it.
    pub files: Vec<String>,
    /// Options that did less than was asked.
    pub warnings: Vec<String>,
    #[serde(skip)]
    cpu: Option<Cpu>,
}

impl ExportReport {
    pub(crate) fn new(program: &CProgram, options: &Options, folder: &Path, files: &[PathBuf]) -> Self {
        Self {
            inputs: program.inputs().to_vec(),
            outputs: program.outputs().to_vec(),
            states: program.states().to_vec(),
            arena_bytes: program.arena_bytes(),
            state_bytes: program.state_bytes(),
            buffer_bytes: program.buffer_bytes(),
            weight_bytes: program.weight_bytes(),
            table_bytes: program.table_bytes(),
            code_bytes: program.code_bytes(),
            stack_bytes: program.stack_bytes(),
            steps: program.steps(),
            folder: folder.display().to_string(),
            files: files.iter().map(|file| file.display().to_string()).collect(),
            warnings: warnings(program, options),
            cpu: options.cpu,
        }
    }
}

fn warnings(program: &CProgram, options: &Options) -> Vec<String> {
    let mut warnings = Vec::new();
    if options.channels_last && !program.inputs().iter().any(|input| input.channels_last) {
        warnings
            .push("the layout nhwc changes nothing: no input is an image with its channels second".into());
    }
    for port in program.inputs().iter().chain(program.outputs()) {
        if options.int8_io && port.dtype == DType::F32 {
            warnings
                .push(format!("`{}` stays float32, since the model computes with it in floats", port.name));
        }
    }
    if !program.widened_layers().is_empty() {
        warnings.push(format!(
            "the 8-bit weights of {} become floats, at four times the flash; they stay 8-bit only in a Conv, Gemm \
             or MatMul whose input and result are quantised, or in a ConvTranspose under TFLite's rounding",
            some_of(program.widened_layers(), 3)
        ));
    }
    warnings
}

impl Report for ExportReport {
    fn warnings(&self) -> Vec<String> {
        self.warnings.clone()
    }
}

impl fmt::Display for ExportReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut table = Table::new("<<");
        for (role, ports) in [("Input", &self.inputs), ("Output", &self.outputs)] {
            for port in ports {
                table.row([role, &format!("{}: {port}", port.name)]);
            }
        }
        let tables = rounded_bytes(self.table_bytes);
        let steps = counted(self.steps, "step");
        table.row(["RAM", &format!("{} of static arena", exact_bytes(self.arena_bytes))]);
        if !self.states.is_empty() {
            let states = counted(self.states.len(), "static state");
            table.row(["", &format!("{} of {states}", exact_bytes(self.state_bytes))]);
        }
        table.row([
            "",
            &format!("{} of inputs and outputs, which are the caller's", exact_bytes(self.buffer_bytes)),
        ]);
        table.row(["Stack", &format!("about {} on a Cortex-M4", rounded_bytes(self.stack_bytes))]);
        let flash = rounded_bytes(self.weight_bytes + self.table_bytes + self.code_bytes);
        let code = rounded_bytes(self.code_bytes);
        table.row(["Flash", &format!("{} of weights", exact_bytes(self.weight_bytes))]);
        table.row([
            "",
            &format!("about {flash} in all, with {tables} of tables for {steps} and {code} of code"),
        ]);
        write!(f, "{table}Wrote {} to {}; ", counted(self.files.len(), "file"), self.folder)?;
        match self.cpu {
            Some(cpu) => write!(f, "the C and its self-test compile only with -mcpu={cpu}"),
            None => write!(f, "`make test` there checks the C"),
        }
    }
}
