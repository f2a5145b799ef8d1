//! Writes a recorded plan for the same network at another size.
//!
//! A model that is too large to run whole is verified that way: with the regions, strips, parts and repeats of the
//! real plan, on a smaller input.

use std::collections::HashMap;
use std::ops::Range;
use std::rc::Rc;

use super::key_blocks::in_key_blocks;
use super::planner::layers_of;
use super::solution::Solution;
use super::{Plan, Region, TileError};
use crate::bands::{Cut, Layers, Profile, Stage, StripCut, Task, Turns, reorder_for};
use crate::memory::Io;
use crate::rewrite::Rewriter;

/// Changes nothing if the plan does not suit the graph.
pub(super) fn replay(rewriter: &mut Rewriter, plan: &Plan, recipe: &str) -> Result<(), TileError> {
    if plan.key_blocks > 1
        && let Some(patch) = in_key_blocks(rewriter.graph(), recipe, plan.key_blocks, 0)?
    {
        rewriter.apply(patch)?;
    }
    reorder_for(rewriter.model().graph_mut(), plan);
    let layers = layers_of(rewriter.graph(), Profile::onnxruntime(Io::Counted), None)?;
    let Some(solution) = solution(&layers, plan) else { return Ok(()) };
    let written = solution.write(recipe)?;
    Ok(written.apply(rewriter)?)
}

/// The turns of `plan`, and the range of each of its regions among them.
fn turns_of<'a>(layers: &'a Layers<'a>, plan: &Plan) -> Option<(Turns<'a>, Vec<Range<usize>>)> {
    // Statistics have the name of the tensor that they normalise to.
    let key = |layer: usize| {
        (layers.graph()[layers.list[layer].tensor].name(), layers.list[layer].task == Task::Statistics)
    };
    let layer_of: HashMap<_, _> = (0..layers.list.len()).map(|layer| (key(layer), layer)).collect();
    // For each region, its layers and whether each is a repeat.
    let mut regions = Vec::new();
    let mut is_placed = vec![false; layers.list.len()];
    for region in &plan.regions {
        let mut own = Vec::new();
        for (position, tensor) in region.layers.iter().enumerate() {
            let layer = *layer_of.get(&(tensor.as_str(), region.statistics.contains(&position)))?;
            own.push((layer, region.recomputed.contains(&position)));
            is_placed[layer] = true;
        }
        regions.push(own);
    }

    // The layers that stay whole keep their places between the regions.
    let mut whole =
        (0..layers.list.len()).filter(|&layer| !is_placed[layer]).map(|layer| (layer, false)).peekable();
    let mut order = Vec::new();
    let mut ranges = Vec::new();
    for own in regions {
        let furthest = own.iter().map(|&(layer, _)| layer).max()?;
        while let Some(earlier) = whole.next_if(|&(layer, _)| layer < furthest) {
            order.push(earlier);
        }
        ranges.push(order.len()..order.len() + own.len());
        order.extend(own);
    }
    order.extend(whole);
    Some((Turns::of(layers, order.into_iter()), ranges))
}

fn solution<'a>(layers: &'a Layers<'a>, plan: &Plan) -> Option<Solution<'a>> {
    let (turns, ranges) = turns_of(layers, plan)?;
    let mut stages = Vec::new();
    let mut planned = ranges.into_iter().zip(&plan.regions).peekable();
    let mut start = turns.first();
    while start < turns.len() {
        let stage = match planned.next_if(|(range, _)| range.start == start) {
            Some((range, region)) => Stage { cut: Some(cut(&turns, range.clone(), region)?), turns: range },
            None => Stage { turns: turns.whole_group(start)?, cut: None },
        };
        start = stage.turns.end;
        stages.push(stage);
    }
    Some(Solution::of(Rc::new(turns), stages))
}

/// The cut that `region` records, if the turns in `range` allow it.
fn cut(turns: &Turns, range: Range<usize>, region: &Region) -> Option<Cut> {
    let direction_of = |axis: usize| {
        let direction = turns.layers.directions.iter().position(|&own| own == axis)?;
        range.clone().all(|turn| turns.extends_region(range.start, turn, direction)).then_some(direction)
    };
    let direction = direction_of(region.axis)?;
    let rows = range
        .clone()
        .filter_map(|turn| turns.access(turn, direction))
        .map(|access| access.cuts.size)
        .max()?;
    let mut cut =
        Cut { halo: region.halo, parts: region.parts, ..Cut::new(direction, region.bands.clamp(1, rows)) };
    for (side, strips) in cut.strips.iter_mut().zip(&region.strips) {
        let strips = StripCut { direction: direction_of(strips.axis)?, count: strips.count };
        if !range.clone().all(|turn| turns.crosses(turn, direction, strips.direction)) {
            return None;
        }
        *side = Some(strips);
    }
    Some(cut)
}
