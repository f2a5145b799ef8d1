//! Runs a model on the interpreter, and times it.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Instant;

use super::budget::{Ports, compile_within, port_bytes, specialize};
use super::{Error, MediaOptions, RunReport, random};
use crate::arrays::Named;
use crate::interpreter::{Interpreter, OpenSizes, Packings};
use crate::memory::Io;
use crate::model::Model;
use crate::progress::Progress;
use crate::recipes::{Arithmetic, Budget};
use crate::tensor::Tensor;

/// How to [`run`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct RunOptions {
    /// A bound on the memory of tensors, for which the model is tiled if it must be.
    pub memory: Option<Budget>,
    /// Whether inputs and outputs count.
    pub io: Io,
    /// The most multiply-adds under a budget. `None` allows no more than the model's own.
    pub max_arithmetic: Option<Arithmetic>,
    /// A folder in which [`run_files`](super::run_files) may keep large tensors, if one run cannot meet the budget
    /// otherwise.
    pub spill: Option<PathBuf>,
    /// How many runs to time.
    pub repeat: NonZeroUsize,
    /// Whether to time each layer, in one more run.
    pub profile: bool,
    /// How [`run_files`](super::run_files) reads and writes pictures and sound.
    pub media: MediaOptions,
}

impl Default for RunOptions {
    fn default() -> Self {
        Self {
            memory: None,
            io: Io::Counted,
            max_arithmetic: None,
            spill: None,
            repeat: NonZeroUsize::MIN,
            profile: false,
            media: MediaOptions::default(),
        }
    }
}

/// What a model computed, and what that took.
#[derive(Debug)]
#[non_exhaustive]
pub struct Computed {
    /// The outputs, in the model's order and with their names.
    pub outputs: Vec<(String, Tensor)>,
    /// The summary.
    pub report: RunReport,
}

/// Runs `model` on `inputs`, within a budget if there is one. Inputs that are not given are seeded random data.
///
/// ```
/// use aidge_rs::workflows::{self, RunOptions};
/// use aidge_rs::{Model, ndarray::Array4, recipes::Budget};
///
/// let model = Model::load("models/upscaler.onnx")?;
/// let image = Array4::<f32>::zeros((1, 3, 64, 48));
/// let mut options = RunOptions::default();
/// options.memory = Some(Budget::Bytes(400_000));
/// let computed = workflows::run(&model, vec![("image".into(), image.into())], &options, &Default::default())?;
/// assert_eq!(computed.outputs[0].1.shape(), [1, 3, 128, 96]);
/// assert!(computed.report.memory_bytes <= 400_000);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
///
/// # Errors
/// If the inputs do not suit the model, a node cannot run, or the budget cannot be met.
pub fn run(
    model: &Model,
    inputs: Vec<(String, Tensor)>,
    options: &RunOptions,
    progress: &Progress,
) -> Result<Computed, Error> {
    progress.begin("Compiling")?;
    let model = model.inlined()?.into_owned();
    let mut inputs = random::completed(model.graph(), inputs)?;
    let mut interpreter = compile(model, &mut inputs, options, &Packings::default(), progress)?;

    progress.begin("Running")?;
    let runs = options.repeat.get();
    // With several runs, the progress counts those and not their steps.
    let unwatched = Progress::default();
    let mut outputs = Vec::new();
    let mut times = Vec::new();
    for run in 1..=runs {
        // Two sets of outputs at once would break a tight budget.
        outputs.clear();
        let start = Instant::now();
        outputs = interpreter.run_watched(&inputs, if runs == 1 { progress } else { &unwatched })?;
        times.push(start.elapsed());
        progress.reach("Running", run as f64 / runs as f64)?;
    }

    let io_bytes = inputs.iter().chain(&outputs).map(|(_, tensor)| tensor.bytes().len()).sum();
    let mut report = RunReport::new(&outputs, times, interpreter.arena_bytes(), io_bytes, options.io);
    if options.profile {
        progress.begin("Profiling")?;
        report.add_profile(&interpreter.profile(&inputs)?);
    }
    Ok(Computed { outputs, report })
}

/// An interpreter for `inputs`. Under a budget, values for initializers move from them into it.
pub(super) fn compile(
    mut model: Model,
    inputs: &mut Vec<Named>,
    options: &RunOptions,
    packings: &Packings,
    progress: &Progress,
) -> Result<Interpreter, Error> {
    let mut open_sizes = OpenSizes::InTail;
    if options.memory.is_some() {
        open_sizes = OpenSizes::OnHeap;
        specialize(&mut model, inputs)?;
    }
    let ports = Ports { orders: Vec::new(), buffer_bytes: port_bytes(model.graph()) };
    compile_within(
        &model,
        options,
        &ports,
        |graph| Interpreter::sharing(graph, inputs, open_sizes, packings),
        progress,
    )
}
