//! Runs a model from files to a file. Where it can, rows go from the decoder through the bands to the encoder, so
//! that neither the input nor the output is ever held whole.

use std::path::Path;
use std::time::Instant;

use super::budget::specialize;
use super::inputs::Opened;
use super::pass::{Memory, Pass, UserFiles};
use super::spill::Spill;
use super::stepping::over_whole_files;
use super::{Error, FileError, InputFile, MediaOptions, RunOptions, RunReport, random, run};
use crate::arrays::{self, Named};
use crate::graph::{Folding, Graph};
use crate::interpreter::RunError;
use crate::media::{Format, Sink, Template};
use crate::model::Model;
use crate::progress::Progress;
use crate::recipes::Budget;
use crate::verify::known_facts;

/// Runs `model` on `files`, and writes the result to `output`, whose name decides its format: `.npz`, or for a model
/// with one output also `.npy`, `.png`, `.tiff` or `.wav`. A step model is driven over the whole of its files.
///
/// ```no_run
/// use aidge_rs::workflows::{self, InputFile, RunOptions};
///
/// let model = aidge_rs::Model::load("models/upscaler.onnx")?;
/// let mut options = RunOptions::default();
/// options.memory = Some("64MiB".parse()?);
/// let output = Some("large.png".as_ref());
/// workflows::run_files(&model, &[InputFile::new("photo.png")], output, &options, &Default::default())?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
///
/// # Errors
/// As for [`run`](run()), and if a file cannot be read or written. An old output is then still whole.
pub fn run_files(
    model: &Model,
    files: &[InputFile],
    output: Option<&Path>,
    options: &RunOptions,
    progress: &Progress,
) -> Result<RunReport, Error> {
    progress.begin("Reading")?;
    let model = &*model.inlined()?;
    let driver = over_whole_files(model, files, &options.media)?;
    let model = driver.as_ref().unwrap_or(model);
    let graph = model.graph();
    let mut opened = Opened::new(graph, files, &options.media)?;
    let media_source = opened.sources.iter().find(|(_, source)| !source.is_array);
    let template = media_source.map(|(_, source)| source.template.clone()).unwrap_or_default();
    let destination =
        output.map(|path| Destination::new(path, graph, template, &options.media)).transpose()?;

    // Repeated runs time the model alone, so they have their inputs at hand. Arrays need no decoding, so they
    // pass by rows only where that saves memory.
    let is_single_run = options.repeat.get() == 1 && !options.profile;
    let has_bands = options.memory.is_some() && graph.nodes().any(|node| graph[node].op().is_windowed());
    let is_complete = opened.missing(graph).is_empty();
    opened.read_whole(|name, source| {
        let suits_rows = is_complete && graph.find_input(name).is_ok() && (has_bands || !source.is_array);
        !(is_single_run && suits_rows)
    })?;
    let writes_rows = destination.as_ref().is_some_and(|destination| match destination.format {
        Format::Png | Format::Tiff | Format::Wav => is_single_run,
        Format::Npy => is_single_run && has_bands,
        Format::Npz => false,
    });

    if let Some(folder) = options.spill.as_ref().filter(|folder| !folder.is_dir()) {
        return Err(FileError::writing(folder, "there is no such folder for temporary files").into());
    }
    let has_rows = writes_rows || !opened.sources.is_empty() || is_single_run && options.spill.is_some();

    let job = Job { model, destination, options, progress };
    let warnings = opened.inputs.warnings.clone();
    let mut report = if has_rows { job.by_rows_or_whole(opened, writes_rows) } else { job.whole(opened) }?;
    report.warnings = warnings;
    Ok(report)
}

/// The file that takes the outputs.
struct Destination<'a> {
    path: &'a Path,
    format: Format,
    template: Template,
    media: &'a MediaOptions,
}

impl<'a> Destination<'a> {
    fn new(
        path: &'a Path,
        graph: &Graph,
        template: Template,
        media: &'a MediaOptions,
    ) -> Result<Self, FileError> {
        let format = Format::of(path)?;
        let count = graph.outputs().len();
        if format != Format::Npz && count != 1 {
            return Err(FileError::writing(path, format!("the model has {count} outputs; name a .npz file")));
        }
        Ok(Self { path, format, template, media })
    }

    /// A file for the only output of `graph`, if its shape is known before the run and it has rows.
    fn sink(&self, graph: &Graph) -> Result<Option<Sink>, FileError> {
        let fact = graph[graph.outputs()[0]].fact();
        match fact.fixed_shape() {
            Some(shape) if self.format.is_for_sink(fact.dtype(), &shape) => {
                Sink::create(self.path, fact.dtype(), &shape, &self.template, self.media).map(Some)
            }
            _ => Ok(None),
        }
    }

    fn write_whole(&self, outputs: &[Named]) -> Result<(), FileError> {
        match (self.format, outputs) {
            (Format::Png | Format::Tiff | Format::Wav, [(_, tensor)]) => {
                Sink::create(self.path, tensor.dtype(), tensor.shape(), &self.template, self.media)?
                    .write_whole(tensor)
            }
            _ => arrays::write(self.path, outputs),
        }
    }
}

struct Job<'a> {
    /// Without local functions.
    model: &'a Model,
    destination: Option<Destination<'a>>,
    options: &'a RunOptions,
    progress: &'a Progress,
}

impl Job<'_> {
    /// Rows lie in another order than whole tensors, which can cost a small model more than its windows save.
    fn by_rows_or_whole(&self, mut opened: Opened, writes_rows: bool) -> Result<RunReport, Error> {
        let by_rows = self.by_rows(&mut opened, writes_rows);
        let Err(Error::OverBudget { least, .. }) = by_rows else { return by_rows };
        let has_large_input = opened.sources.iter().any(|(_, source)| source.rows.bytes() >= least);
        if has_large_input || self.options.spill.is_some() {
            return by_rows;
        }
        match self.whole(opened) {
            Err(Error::OverBudget { least: more, .. }) if more >= least => by_rows,
            Err(Error::Run(RunError::TooLarge { .. })) => by_rows,
            whole => whole,
        }
    }

    fn whole(&self, mut opened: Opened) -> Result<RunReport, Error> {
        opened.read_whole(|_, _| true)?;
        let computed = run(self.model, opened.inputs.values, self.options, self.progress)?;
        if let Some(destination) = &self.destination {
            self.progress.begin("Writing")?;
            destination.write_whole(&computed.outputs)?;
        }
        Ok(computed.report)
    }

    fn by_rows(&self, opened: &mut Opened, writes_rows: bool) -> Result<RunReport, Error> {
        self.progress.begin("Compiling")?;
        let (model, values) = self.specialized(opened)?;
        let graph = model.graph();
        let sink = match &self.destination {
            Some(destination) if writes_rows => destination.sink(graph)?,
            _ => None,
        };
        let sink = sink.map(|sink| (graph[graph.outputs()[0]].name().to_owned(), sink));
        let mut files = UserFiles { sources: &mut opened.sources, sink };

        let (outputs, mut report) = self.in_passes(&model, values, &mut files)?;

        if let Some((name, sink)) = files.sink {
            report.set_written_output(&name, &sink.rows.fact());
            sink.finish()?;
        } else if let Some(destination) = &self.destination {
            destination.write_whole(&outputs)?;
        }
        Ok(report)
    }

    /// One pass if that meets the budget, or else several if tensors may be spilled.
    fn in_passes(
        &self,
        model: &Model,
        values: Vec<Named>,
        files: &mut UserFiles,
    ) -> Result<(Vec<Named>, RunReport), Error> {
        let Self { options, progress, .. } = *self;
        let needs = |pass: &Pass| pass.memory().counted(options.io);
        let single = Pass::compile(model, files, 0, options, progress);
        // The figure that spilling must beat.
        let to_beat = match &single {
            Ok(pass) if options.memory == Some(Budget::Least) => Some(needs(pass)),
            Err(Error::Run(RunError::TooLarge { .. })) => Some(usize::MAX),
            Err(error) => error.least_budget(),
            Ok(_) => None,
        };
        if let (Some(folder), Some(to_beat)) = (&options.spill, to_beat) {
            match Spill::plan(model, files, folder, options, progress) {
                Ok(Some(spill)) if spill.passes.iter().all(|pass| needs(pass) < to_beat) => {
                    let fullest =
                        spill.passes.iter().max_by_key(|pass| needs(pass)).expect("there are several");
                    let memory = fullest.memory();
                    return self.timed(memory, || spill.run(values, progress));
                }
                Err(error) if error.least_budget() < Some(to_beat) => return Err(error),
                _ => {}
            }
        }
        let pass = single?;
        self.timed(pass.memory(), || pass.run(&values, files, progress))
    }

    fn timed(
        &self,
        memory: Memory,
        run: impl FnOnce() -> Result<Vec<Named>, Error>,
    ) -> Result<(Vec<Named>, RunReport), Error> {
        let start = Instant::now();
        let outputs = run()?;
        let times = vec![start.elapsed()];
        let report = RunReport::new(&outputs, times, memory.arena_bytes, memory.io_bytes, self.options.io);
        Ok((outputs, report))
    }

    /// The model for the shapes in the files, and the values of the inputs that do not pass by rows.
    fn specialized(&self, opened: &Opened) -> Result<(Model, Vec<Named>), Error> {
        let mut model = self.model.clone();
        let graph = model.graph_mut();
        let mut values = opened.inputs.values.clone();
        if opened.sources.is_empty() {
            values = random::completed(graph, values)?;
        }
        let mut facts = known_facts([graph; 2], &values)?;
        for (&input, fact) in graph.inputs().iter().zip(&mut facts) {
            if let Some((_, source)) = opened.sources.iter().find(|(name, _)| name == graph[input].name()) {
                let given = source.rows.fact();
                *fact = fact.unify(&given).ok_or_else(|| graph.wrong_input(input, &given))?;
            }
        }
        *graph = graph.with_input_facts(&facts, Folding::Small)?;
        specialize(&mut model, &mut values)?;
        Ok((model, values))
    }
}
