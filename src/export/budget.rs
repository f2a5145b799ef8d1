//! Tiles a model until the arena of its C is within the budget.
//!
//! `fit` bounds the peak memory of a graph. The arena can be above that, by gaps between tensors, or below it,
//! where slices and joins need no copy. So the arena is measured, and the bound on the peak follows it.

use super::lowered::Lowered;
use super::{ExportError, Options};
use crate::memory::{Cost, Io};
use crate::onnx::Model;
use crate::recipes::{Budget, Fit};
use crate::rewrite::{Pipeline, RewriteError};

/// How many bounds to try before going to the least memory at once.
const ATTEMPTS: usize = 6;

/// `None` if `whole`, which is `model` lowered, needs no tiling. `buffers` is the size of its inputs and outputs.
pub(super) fn fit(
    model: &Model,
    whole: &Lowered,
    images: &[String],
    buffers: usize,
    options: &Options,
) -> Result<Option<Lowered>, ExportError> {
    let smallest = || {
        let least = Lowered::new(&tiled(model, Budget::Least)?, images)?;
        Ok::<_, ExportError>(Some(least).filter(|least| least.arena() < whole.arena()))
    };
    let budget = match options.memory {
        None => return Ok(None),
        Some(Budget::Bytes(bytes)) => bytes,
        Some(Budget::Least) => return smallest(),
    };
    let buffers = if options.io == Io::Counted { buffers } else { 0 };
    let room = budget.saturating_sub(buffers);
    if whole.arena() <= room {
        return Ok(None);
    }
    let mut bound = room;
    for attempt in 0..ATTEMPTS {
        let Ok(candidate) = tiled(model, Budget::Bytes(bound)) else { break };
        let lowered = Lowered::new(&candidate, images)?;
        if lowered.arena() <= room {
            return Ok(Some(lowered));
        }
        let peak = Cost::of(candidate.graph(), Io::Excluded).peak_bytes.min(bound);
        let share = (room as f64 / lowered.arena() as f64).min(1.0 - 0.01 * (1 << attempt) as f64);
        bound = (peak as f64 * share) as usize;
    }
    let least = smallest()?;
    let best = least.as_ref().unwrap_or(whole);
    if best.arena() <= room {
        return Ok(least);
    }
    let node = best.fullest_node().map(String::from);
    Err(ExportError::OverBudget { budget, least: best.arena() + buffers, buffers, node })
}

/// The caller's buffers are there all the time, so they are no part of the peak that tiling lowers.
fn tiled(model: &Model, budget: Budget) -> Result<Model, RewriteError> {
    let (mut model, mut fit) = (model.clone(), Fit::new(budget));
    fit.io = Io::Excluded;
    Pipeline::new().then(fit).apply(&mut model)?;
    Ok(model)
}
