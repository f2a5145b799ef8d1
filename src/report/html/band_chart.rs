//! The chart of regions: one row for each tiled layer, and a mark wherever one of its bands is computed.

use std::collections::HashMap;
use std::fmt::{self, Write};

use super::raster::Raster;
use super::svg::{COLUMNS, Frame, LEFT, band_class, label, x_at};
use crate::report::Inspection;
use crate::report::bands::{Region, computed_band};
use crate::report::clock::Clock;
use crate::words::counted;

const MOST_ROWS: usize = 120;
const LINE_HEIGHT: f64 = 15.0;
const MOST_HEIGHT: f64 = 420.0;

/// There must be at least one region.
pub(super) fn draw(f: &mut dyn Write, model: &Inspection, regions: &[Region]) -> fmt::Result {
    let (graph, steps) = (&*model.graph, &model.timeline.steps);
    let layers: Vec<_> = regions.iter().flat_map(|region| region.layers.iter().copied()).collect();
    let rows = layers.len().min(MOST_ROWS);
    let row_of: HashMap<_, _> =
        layers.iter().enumerate().map(|(k, &it)| (it, k * rows / layers.len())).collect();
    let frame = Frame { top: 20.0, height: (LINE_HEIGHT * rows as f64).min(MOST_HEIGHT) };
    let (clock, mut raster) = (Clock::of_nodes(graph, steps), Raster::new(COLUMNS, rows));
    for (step, &node) in steps.iter().enumerate() {
        if let Some((layer, band)) = computed_band(graph, node) {
            let row = row_of[layer];
            raster.fill(&clock.span(step, step), row..row + 1, band_class(band));
        }
    }
    frame.open(f, "The order in which bands are computed")?;
    stripes(f, &frame, regions, frame.height / layers.len() as f64)?;
    raster.draw(f, &frame, "marks")?;
    writeln!(f, "</svg>")
}

/// Shades every other region, and labels as many as have room.
fn stripes(f: &mut dyn Write, frame: &Frame, regions: &[Region], layer_height: f64) -> fmt::Result {
    let (mut top, mut labelled) = (frame.top, f64::NEG_INFINITY);
    for (k, Region { layers, bands, .. }) in regions.iter().enumerate() {
        let height = layer_height * layers.len() as f64;
        if k % 2 == 0 && height >= 2.0 {
            writeln!(f, r#"<rect class="shade" y="{top:.1}" width="100%" height="{height:.1}"/>"#)?;
        }
        let middle = top + height / 2.0;
        if middle - labelled >= LINE_HEIGHT - 1.0 {
            label(f, LEFT - 8.0, middle + 4.5, "end", &counted(layers.len(), "layer"))?;
            label(f, x_at(1.0) + 8.0, middle + 4.5, "start", &counted(*bands, "band"))?;
            labelled = middle;
        }
        top += height;
    }
    Ok(())
}
