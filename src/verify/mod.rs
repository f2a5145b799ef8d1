//! Checks that two models compute the same, tensor by tensor.
//!
//! Suppose that a rewrite has folded a BatchNormalization into its Conv:
//!
//! ```text
//! original:  c = Conv(x, w)    n = BatchNormalization(c, ..)    y = Relu(n)
//! other:     n = Conv(x, v, b)                                  y = Relu(n)
//! ```
//!
//! 1. Both models name `n` and `y`, so these are the *checkpoints*. The one at `n` is *changed*. The one at `y`
//!    is not, since the same node computes it from operands that were compared before.
//! 2. The nodes that a model runs to get to a checkpoint are a *stretch*. For `n`, the original's stretch has two
//!    nodes and the other's has one. Each stretch is compiled as a small graph of its own, so only the live
//!    tensors and one stretch's packed weights are ever held.
//! 3. A *run* gives both models the same random `x`, takes them to `n`, compares, takes them to `y`, and compares
//!    again. It stops at the first difference.
//! 4. There are several runs. A *probe* says what sets one apart: had the rewrite touched a Clip, one run would
//!    have had inputs large enough to reach its bounds.
//!
//! A tensor *varies* if it follows from the elements of inputs, and not only from constants and shapes.
//!
//! | Files | Job |
//! |---|---|
//! | `comparison`, `checkpoints`, `twins`, `itinerary` | What all runs share: the checkpoints and the stretches |
//! | `side_by_side`, `probe`, `doubts`, `branches` | Which runs are made |
//! | `inputs` | The shapes and the random values of a run |
//! | `run`, `runner`, `stand_in`, `nudge` | One run |
//! | `compare`, `gaps`, `slices`, `leeway` | Whether two tensors agree |
//! | `findings`, `response`, `outcome` | What the runs found |
//! | `large` | What is done in place of all this when the original is too large to run |

mod both;
mod branches;
mod checkpoints;
mod compare;
mod comparison;
mod doubts;
mod error;
mod findings;
mod gaps;
mod inputs;
mod interface;
mod itinerary;
mod large;
mod leeway;
mod nudge;
mod options;
mod outcome;
mod probe;
mod response;
mod run;
mod runnable;
mod runner;
mod side_by_side;
mod slices;
mod stand_in;
mod twins;

pub use error::VerifyError;
pub(crate) use inputs::{Sampler, known_facts};
pub(crate) use large::at_smaller_size;
pub use options::VerifyOptions;
pub use outcome::{Difference, Method, Unverified, Verification};

use crate::model::Model;
use crate::progress::Progress;
use both::Both;

/// Runs both models on the same inputs, and compares their outputs and every other tensor that both name.
///
/// ```
/// use aidge_rs::{Build, DType, Fact, Graph, Model, VerifyOptions, ops::Unary, verify};
///
/// let model_of = |op: Unary| -> Result<Model, aidge_rs::GraphError> {
///     let mut graph = Graph::new(17);
///     let x = graph.add_input("x", Fact::new(DType::F32, [1, 8]))?;
///     let y = graph.add(op, &[x])?;
///     graph.add_output("y", y)?;
///     Ok(Model::new(graph))
/// };
/// let relu = model_of(Unary::Relu)?;
/// let options = VerifyOptions::default();
/// assert!(verify(&relu, &model_of(Unary::LeakyRelu { alpha: 0.0 })?, &options)?.is_verified());
/// let difference = verify(&relu, &model_of(Unary::Abs)?, &options)?.difference.unwrap();
/// assert_eq!(difference.tensor(), Some("y"));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
///
/// # Errors
/// If the original cannot run on the given inputs, or is too large to run even on crops or at a smaller size. That
/// the models differ is no error.
pub fn verify(original: &Model, other: &Model, options: &VerifyOptions) -> Result<Verification, VerifyError> {
    verify_watched(original, other, options, &Progress::default())
}

/// As [`verify`], reporting to `progress` and stopping if that is cancelled.
pub(crate) fn verify_watched(
    original: &Model,
    other: &Model,
    options: &VerifyOptions,
    progress: &Progress,
) -> Result<Verification, VerifyError> {
    // What counts is the file that would be written, so a fault in writing a node is found too.
    let other = other.reloaded().map_err(|fault| VerifyError::Unloadable { why: fault.to_string() })?;
    let original = original.inlined()?;
    let other = other.inlined()?;
    let models = Both { original: &*original, other: &*other };
    let graphs = models.map(Model::graph);

    if let Some(why) = interface::mismatch(graphs) {
        let mut verification = Verification::new(options.tolerance_for(graphs.original));
        verification.difference = Some(Difference::Interface { why });
        return Ok(verification);
    }
    let report = |share: f64| {
        if let Some(tell) = &options.progress {
            tell(share.min(1.0));
        }
        progress.reach("Verifying", share)
    };
    let mut verification = match side_by_side::verify(models, options, &report) {
        Err(too_large @ VerifyError::TooLarge { .. }) => {
            large::verify(models, options, &report)?.ok_or(too_large)?
        }
        result => result?,
    };
    verification.fixed_inputs = interface::fixed_inputs(graphs);
    Ok(verification)
}
