//! Turns a model into one that takes its input a few rows at a time.

use std::num::NonZeroUsize;

use super::rewrite::figures;
use super::trials::verify_each;
use super::{Error, Rewritten, StreamReport};
use crate::memory::Io;
use crate::model::Model;
use crate::progress::Progress;
use crate::recipes;
use crate::stream::{Contract, Signal, StepModel, StreamError, driver, step_model};
use crate::verify::{Verification, VerifyOptions};

/// How to [`stream`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct StreamOptions {
    /// The axis of the first input; by default its first open one after the batch, or else 2.
    pub axis: Option<usize>,
    /// The rows or samples in one step. They are rounded up to a multiple of the model's total stride.
    pub rows: NonZeroUsize,
    /// How to check the result; `None` skips the check.
    pub verify: Option<VerifyOptions>,
}

impl Default for StreamOptions {
    fn default() -> Self {
        Self { axis: None, rows: NonZeroUsize::MIN, verify: Some(VerifyOptions::default()) }
    }
}

/// Makes a step model of `model`, and verifies it at several lengths. The result has fixed shapes, takes a few rows
/// and its states, and gives a few rows and the next states. Its [`Contract`] is in its metadata and in the report.
///
/// ```
/// use aidge_rs::ops::{Conv, Window};
/// use aidge_rs::{Build, DType, Dim, Fact, Graph, Model, Progress, Tensor, workflows};
///
/// // A filter of five taps, centred on each sample.
/// let mut graph = Graph::new(17);
/// let x = graph.add_input("x", Fact::new(DType::F32, [1.into(), 1.into(), Dim::named("samples")]))?;
/// let taps = graph.constant(Tensor::new([1, 1, 5], vec![0.1f32, 0.2, 0.4, 0.2, 0.1])?);
/// let y = graph.add(Conv::new(Window::default().with_pads([2, 2])), &[x, taps])?;
/// graph.add_output("y", y)?;
///
/// let step = workflows::stream(&Model::new(graph), &Default::default(), &Progress::default())?;
/// assert_eq!(step.report.stream.outputs[0].delay, 2);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
///
/// # Errors
/// [`Error::Stream`] names the first node that cannot take its input in steps, and says why.
pub fn stream(
    model: &Model,
    options: &StreamOptions,
    progress: &Progress,
) -> Result<Rewritten<StreamReport>, Error> {
    if Contract::read(model).map_err(StreamError::from)?.is_some() {
        return Err(StreamError::StepsAlready.into());
    }
    let original = model.inlined()?;
    let signal = Signal::of(original.graph(), options.axis)?;

    progress.begin("Rewriting")?;
    let mut step = with_length(&original, &signal, None, options);
    let mut only_length = None;
    if step.is_err() && signal.fixed_length.is_some() {
        // The model may have its one length in its constants.
        only_length = signal.fixed_length;
        step = with_length(&original, &signal, only_length, options);
    }
    let step = step?;
    let mut result = original.with_graph(step.graph.clone());
    step.contract.write(&mut result);

    let (verification, lengths) = match &options.verify {
        Some(options) => verify(&original, &result, &signal, &step, options, progress)?,
        None => (None, Vec::new()),
    };
    let report = StreamReport::new(
        result.graph(),
        step.contract,
        figures(&result, Io::Counted)?,
        verification,
        lengths,
        only_length,
    );
    Ok(Rewritten { model: result, report })
}

/// The step model of `original` for inputs of this `length`, or of any.
fn with_length(
    original: &Model,
    signal: &Signal,
    length: Option<usize>,
    options: &StreamOptions,
) -> Result<StepModel, Error> {
    let mut model = original.clone();
    signal.set_length(model.graph_mut(), length)?;
    recipes::simplify().then(recipes::before_tiling()).apply(&mut model)?;
    Ok(step_model(model.graph(), signal, options.rows.get())?)
}

/// Drives `result` over inputs of several lengths, which are returned too, and compares it with `original`.
fn verify(
    original: &Model,
    result: &Model,
    signal: &Signal,
    step: &StepModel,
    options: &VerifyOptions,
    progress: &Progress,
) -> Result<(Option<Verification>, Vec<usize>), Error> {
    let random = VerifyOptions { inputs: Vec::new(), outputs_only: true, ..options.clone() };
    let given = VerifyOptions { inputs: options.inputs.clone(), ..random.clone() };
    let runs: Vec<_> = match signal.given_length(original.graph(), &options.inputs) {
        Some(length) => {
            step.lengths.iter().map(|&length| (length, &random)).chain([(length, &given)]).collect()
        }
        None => step.lengths.iter().map(|&length| (length, &given)).collect(),
    };
    let verification = verify_each(result, &runs, progress, |written, &(length, options)| {
        let mut whole = original.clone();
        signal.set_length(whole.graph_mut(), Some(length))?;
        let stepped = whole.with_graph(driver(whole.graph(), written.graph(), &step.contract, length)?);
        Ok(([whole, stepped], options.clone()))
    })?;
    Ok((verification, runs.into_iter().map(|(length, _)| length).collect()))
}
