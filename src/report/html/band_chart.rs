//! The chart of regions: one row for each tiled layer, and a mark wherever one of its bands is computed.

use std::fmt::{self, Write};

use super::raster::Raster;
use super::svg::{COLUMNS, Frame, LEFT, band_class, label, x_at};
use crate::bands::Region;
use crate::report::Inspection;
use crate::report::bands::Mark;
use crate::report::clock::Clock;
use crate::words::counted;

const MOST_ROWS: usize = 120;
const LINE_HEIGHT: f64 = 15.0;
const MOST_HEIGHT: f64 = 420.0;

/// There must be at least one region.
pub(super) fn draw(f: &mut dyn Write, model: &Inspection, regions: &[Region], marks: &[Mark]) -> fmt::Result {
    let mut layers_before = Vec::new();
    let mut layers = 0;
    for region in regions {
        layers_before.push(layers);
        layers += region.layers.len();
    }
    let rows = layers.clamp(1, MOST_ROWS);
    let frame = Frame { top: 20.0, height: (LINE_HEIGHT * rows as f64).min(MOST_HEIGHT) };
    let clock = Clock::of_nodes(&model.graph, &model.timeline.steps);
    let mut raster = Raster::new(COLUMNS, rows);
    for mark in marks {
        let row = (layers_before[mark.region] + mark.layer) * rows / layers;
        raster.fill(&clock.span(mark.step, mark.step), row..row + 1, band_class(mark.band));
    }
    frame.open(f, "The order in which bands are computed")?;
    stripes(f, &frame, regions, frame.height / layers.max(1) as f64)?;
    raster.draw(f, &frame, "marks")?;
    writeln!(f, "</svg>")
}

/// Shades every other region, and labels as many as have room.
fn stripes(f: &mut dyn Write, frame: &Frame, regions: &[Region], layer_height: f64) -> fmt::Result {
    let mut top = frame.top;
    let mut labelled = f64::NEG_INFINITY;
    for (k, region @ Region { layers, bands, .. }) in regions.iter().enumerate() {
        let height = layer_height * layers.len() as f64;
        if k % 2 == 0 && height >= 2.0 {
            writeln!(f, r#"<rect class="shade" y="{top:.1}" width="100%" height="{height:.1}"/>"#)?;
        }
        let middle = top + height / 2.0;
        if middle - labelled >= LINE_HEIGHT - 1.0 {
            label(f, LEFT - 8.0, middle + 4.5, "end", &counted(layers.len(), "layer"))?;
            let cut = match region.strip_count() {
                1 => counted(*bands, "band"),
                strips => format!("{strips} strips × {bands}"),
            };
            label(f, x_at(1.0) + 8.0, middle + 4.5, "start", &cut)?;
            labelled = middle;
        }
        top += height;
    }
    Ok(())
}
