//! Verifies a model whose original is too large to run whole.
//!
//! The original's outputs are put together from runs on overlapping crops of its inputs. Take two 3 by 3 Convs on
//! 1,000 rows, of which 400 fit in memory:
//!
//! ```text
//! crop      0..400    392..792    600..1000
//! kept      0..396    396..788    604..1000
//! ```
//!
//! Each crop runs through the original's own nodes as if it were a whole image. Its two rows next to a cut are then
//! wrong, as the Convs took the cut for a border, so these are dropped, with some to spare. The rest covers every
//! row once at least: the true borders, and each seam of the other model wherever it lies.
//!
//! How many rows to drop is measured, in `field`, not worked out from the operators. So nothing here shares a fault
//! with the tiler, and a model that is not local, such as one with an InstanceNormalization, shows itself as such.
//! Both models are then compared at a smaller size.

mod field;
mod smaller;
mod stitch;

pub(crate) use smaller::at_smaller_size;

use super::both::Both;
use super::compare::compare;
use super::error::VerifyError;
use super::findings::Findings;
use super::inputs::Sampler;
use super::leeway::{Leeway, quantizes};
use super::options::{Report, VerifyOptions};
use super::outcome::Verification;
use crate::crops::{RUNNING_FACTOR, bytes_to_run, run};
use crate::graph::{Graph, ValueId};
use crate::model::Model;
use crate::recipes::{Budget, Fit};
use crate::rewrite::Pipeline;
use crate::tensor::Tensor;
use stitch::Stitcher;

/// How many times its measured receptive field a crop loses at each cut. A measurement can miss rows that seldom
/// matter, so a difference is looked for again with the wider margin before it counts.
const MARGIN_FACTORS: [usize; 2] = [2, 6];
/// The inputs and outputs are held whole: each model's outputs, and a copy while they are put together.
const COPIES_OF_ENDS: usize = 3;

/// `None` if the models are too large even for this.
pub(super) fn verify(
    models: Both<&Model>,
    options: &VerifyOptions,
    report: Report,
) -> Result<Option<Verification>, VerifyError> {
    let sized = smaller::at_full_size(models.map(Model::graph), options)?;
    let sized = sized.as_ref();
    match on_crops(sized, options, report)? {
        Some(verification) => Ok(Some(verification)),
        None => smaller::verify(models, sized, options, report),
    }
}

/// Where the other model's outputs come from.
enum Other<'a> {
    /// One run, which has given these, or has failed.
    Whole(Option<Vec<Tensor>>),
    OnCrops(Stitcher<'a>),
}

/// Compares the outputs at full size. `None` if the original cannot be put together from crops that fit.
fn on_crops(
    sized: Both<&Graph>,
    options: &VerifyOptions,
    report: Report,
) -> Result<Option<Verification>, VerifyError> {
    let tolerance = options.tolerance_for(sized.original);
    let Some(room) = room_beside_ends(sized.original, options.available_memory()) else { return Ok(None) };
    let Some(original) = Stitcher::measure(sized.original, room, tolerance) else { return Ok(None) };
    let Some(inputs) = whole_inputs(sized.original, options) else { return Ok(None) };

    // A model that was fitted to a budget runs whole. One that was only simplified is as large as its original.
    let other_fits = bytes_to_run(sized.other) <= room;
    let other = if other_fits {
        Other::Whole(run(sized.other, &inputs))
    } else if let Some(stitcher) = Stitcher::measure(sized.other, room, tolerance) {
        Other::OnCrops(stitcher)
    } else {
        Other::Whole(fitted(sized.other, room).and_then(|fitted| run(fitted.graph(), &inputs)))
    };

    let mut verification = None;
    for factor in MARGIN_FACTORS {
        let found = match &other {
            Other::OnCrops(stitcher) => stitcher.outputs(&inputs, factor, &|_| report(0.0))?,
            Other::Whole(outputs) => outputs.clone(),
        };
        let Some(found) = found else { break };
        let Some(expected) = original.outputs(&inputs, factor, report)? else { break };
        let findings = compare_outputs(sized.original, &expected, &found, tolerance);
        let differs = findings.has_difference();
        verification = Some(Verification { windowed: true, runs: 1, ..findings.conclude(sized.original) });
        if !differs {
            break;
        }
    }
    Ok(verification)
}

/// A model in tall bands may be too large to run, and takes no crops either. So it is tiled further. The original
/// never is, so a fault of the tiler could only show as a difference.
fn fitted(graph: &Graph, room: usize) -> Option<Model> {
    let mut model = Model::new(graph.clone());
    Pipeline::from(Fit::new(Budget::Bytes(room / RUNNING_FACTOR))).apply(&mut model).ok()?;
    Some(model)
}

/// The memory that is left for running, once the whole inputs and outputs are held.
fn room_beside_ends(graph: &Graph, available: usize) -> Option<usize> {
    let mut bytes = 0usize;
    for end in graph.inputs().iter().chain(graph.outputs()) {
        bytes = bytes.checked_add(graph[end].fact().bytes()?)?;
    }
    available.checked_sub(bytes.checked_mul(COPIES_OF_ENDS)?)
}

/// A value for each input, given or else random. `None` if the caller also overrides initializers.
fn whole_inputs(graph: &Graph, options: &VerifyOptions) -> Option<Vec<Tensor>> {
    if options.inputs.iter().any(|(name, _)| graph.find_input(name).is_err()) {
        return None;
    }
    let mut sampler = Sampler::new(graph, options.seed);
    let value =
        |&input: &ValueId| options.given(graph[input].name()).cloned().or_else(|| sampler.draw(input, None));
    graph.inputs().iter().map(value).collect()
}

fn compare_outputs(graph: &Graph, expected: &[Tensor], found: &[Tensor], tolerance: f64) -> Findings {
    let mut findings = Findings::new(tolerance);
    let quantizes = quantizes(graph);
    for ((&output, expected), found) in graph.outputs().iter().zip(expected).zip(found) {
        let name = graph[output].name();
        match compare(name, expected, found, Leeway::new(graph, output, expected, tolerance, quantizes), None)
        {
            Ok(agreement) => {
                findings.verification.tensors += 1;
                findings.add_agreement(name, agreement);
                findings.add_response(graph, output, expected, agreement, true);
            }
            Err(difference) => findings.add_difference(*difference),
        }
    }
    findings
}
