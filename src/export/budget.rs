//! Tiles a model until the arena of its C is within the budget.

use super::error::ExportError;
use super::lowered::Lowered;
use super::options::Options;
use super::prepared::Prepared;
use crate::memory::Io;
use crate::model::Model;
use crate::progress::Progress;
use crate::recipes::{ArenaRequest, Arithmetic, Budget, arithmetic_for_arena, fit_arena};

/// `None` if `whole`, which is `model` lowered, needs no tiling. `buffers` is the size of its inputs and outputs.
pub(super) fn fit(
    model: &Model,
    whole: &Lowered,
    buffers: usize,
    options: &Options,
    progress: &Progress,
) -> Result<Option<Lowered>, ExportError> {
    // `None` if tiling gains nothing.
    let fitted = |room: Budget| {
        let request = request(room, options, progress);
        let fitted = fit_arena(model, request, |model| whole.lower_like(model), Lowered::arena)?;
        Ok::<_, ExportError>(Some(fitted).filter(|fitted| fitted.arena() < whole.arena()))
    };
    let budget = match options.memory {
        // Untiled, the first layer would need all rows at once.
        None if options.input_rows => return fitted(Budget::Least),
        None => return Ok(None),
        Some(Budget::Bytes(bytes)) => bytes,
        Some(Budget::Least) => return fitted(Budget::Least),
    };
    let buffers = if options.io == Io::Counted { buffers } else { 0 };
    let beside_arena = buffers + whole.state_bytes();
    let room = budget.saturating_sub(beside_arena);
    if whole.arena() <= room {
        return Ok(None);
    }
    let tiled = fitted(Budget::Bytes(room))?;
    let best = tiled.as_ref().unwrap_or(whole);
    if best.arena() <= room {
        return Ok(tiled);
    }
    let node = best.fullest_node().map(String::from);
    Err(ExportError::OverBudget { budget, least: best.arena() + beside_arena, buffers, node })
}

/// A limit on arithmetic under which `model` meets the budget of `options`, of which `buffers` are taken.
pub(crate) fn arithmetic_needed(
    model: &Model,
    options: &Options,
    buffers: usize,
    progress: &Progress,
) -> Result<Option<Arithmetic>, ExportError> {
    let Some(Budget::Bytes(budget)) = options.memory else { return Ok(None) };
    let prepared = Prepared::new(model, options)?;
    let whole = Lowered::new(&prepared.model, prepared.conventions.clone(), options.cpu)?;
    let room = Budget::Bytes(budget.saturating_sub(buffers + whole.state_bytes()));
    let request = request(room, options, progress);
    arithmetic_for_arena(&prepared.model, &request, |model| whole.lower_like(model), Lowered::arena)
}

fn request(room: Budget, options: &Options, progress: &Progress) -> ArenaRequest {
    ArenaRequest {
        axis: options.axis,
        halo: options.halo,
        max_arithmetic: options.max_arithmetic,
        streams_inputs: options.input_rows,
        progress: progress.clone(),
        ..room.into()
    }
}
