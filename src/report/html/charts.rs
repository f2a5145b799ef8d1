//! The three charts: memory over time, the arena, and the order of the bands.

use std::collections::HashMap;
use std::fmt::{self, Write};

use super::svg::{Clock, FAINT, Frame, INK, Raster, cells, escaped, label};
use crate::memory::Block;
use crate::report::bands::{Region, band_of, computed_band};
use crate::report::{BAND_COLOURS, BAND_TINTS, Inspection, exact_bytes, rounded_bytes};

/// The line and the area of the original, and of the model that matters most.
const BEFORE: (&str, &str) = ("#7b8794", "#dde2e8");
const AFTER: (&str, &str) = ("#0b63ce", "#8dbdf5");

const COLUMNS: usize = 860;
/// Smaller blocks than these are drawn as a raster, without tooltips.
const MOST_BLOCKS: usize = 1500;
const MOST_LAYER_ROWS: usize = 120;

pub(super) fn memory(f: &mut dyn Write, models: &[Inspection]) -> fmt::Result {
    let frame = Frame { left: 76.0, top: 52.0, height: 260.0 };
    let most = models.iter().map(|model| model.timeline.peak()).fold(1, usize::max);
    frame.open(f, "Memory over time")?;
    frame.byte_axis(f, most)?;
    for (k, model) in models.iter().enumerate() {
        let (line, area) = if k + 1 == models.len() { AFTER } else { BEFORE };
        let (clock, mut highest) = (Clock::new(&model.graph, &model.timeline.steps), vec![0; COLUMNS]);
        for (step, &bytes) in model.timeline.usage.iter().enumerate() {
            highest[cells(&clock.span(step, step), COLUMNS)]
                .iter_mut()
                .for_each(|high| *high = bytes.max(*high));
        }
        write!(
            f,
            r#"<path fill="{area}" fill-opacity=".8" stroke="{line}" d="M{} {}"#,
            frame.left,
            frame.y(0.0)
        )?;
        for run in highest.chunk_by(PartialEq::eq) {
            let width = run.len() as f64 * frame.width() / COLUMNS as f64;
            write!(f, "V{:.1}h{width}", frame.y(run[0] as f64 / most as f64))?;
        }
        writeln!(f, r#"V{}z"/>"#, frame.y(0.0))?;

        let (peak, x) = (model.timeline.peak(), frame.x(k as f64 / 2.0));
        let y = frame.y(peak as f64 / most as f64);
        writeln!(
            f,
            r#"<path d="M{} {y:.1}h{}" stroke="{line}" stroke-dasharray="4 4"/>"#,
            frame.left,
            frame.width()
        )?;
        writeln!(f, r#"<rect x="{x}" y="18" width="14" height="14" rx="3" fill="{area}" stroke="{line}"/>"#)?;
        let legend = format!("{}: peak {}", ending(super::file_name(model), 36), rounded_bytes(peak));
        writeln!(
            f,
            r#"<text x="{}" y="30" font-size="15" fill="{INK}">{}</text>"#,
            x + 22.0,
            escaped(&legend)
        )?;
    }
    writeln!(f, "</svg>")
}

pub(super) fn arena(f: &mut dyn Write, model: &Inspection) -> fmt::Result {
    const ROWS: usize = 120;
    let (frame, graph, arena) = (Frame { left: 76.0, top: 20.0, height: 240.0 }, &*model.graph, &model.arena);
    let clock = Clock::new(graph, &arena.steps);
    let share = |bytes: usize| bytes as f64 / arena.bytes.max(1) as f64;
    let time = |block: &Block| clock.span(block.first, block.last);
    let area = |block: &Block| (time(block).end - time(block).start) * share(block.bytes);
    let mut blocks: Vec<_> = arena.blocks.iter().filter(|block| block.bytes > 0).collect();
    blocks.sort_by(|a, b| area(b).total_cmp(&area(a)));
    let (large, small) = blocks.split_at(blocks.len().min(MOST_BLOCKS));
    let shade = |block: &Block| {
        let band = arena.steps.get(block.first).and_then(|&node| band_of(graph, node));
        band.map_or(0, |(_, band)| band % BAND_TINTS.len())
    };

    frame.open(f, "Arena map")?;
    frame.byte_axis(f, arena.bytes)?;
    let mut raster = Raster::new(COLUMNS / 2, ROWS);
    for block in small {
        let from_top = 1.0 - share(block.offset + block.bytes)..1.0 - share(block.offset);
        raster.fill(&time(block), cells(&from_top, ROWS), BAND_TINTS[shade(block)]);
    }
    raster.draw(f, &frame, &BAND_TINTS)?;
    for block in large {
        let (x, y) = (frame.x(time(block).start), frame.y(share(block.offset + block.bytes)));
        let (width, height) = (frame.x(time(block).end) - x, share(block.bytes) * frame.height);
        let name = arena.steps.get(block.first).map_or("", |&node| graph.label(node));
        let tip = format!("{name}: {} at offset {}", exact_bytes(block.bytes), block.offset);
        write!(
            f,
            r#"<rect x="{x:.1}" y="{y:.1}" width="{:.1}" height="{:.1}" "#,
            width.max(0.2),
            height.max(0.2)
        )?;
        write!(
            f,
            r#"fill="{}" stroke="{}" stroke-width=".4">"#,
            BAND_TINTS[shade(block)],
            BAND_COLOURS[shade(block)]
        )?;
        writeln!(f, "<title>{}</title></rect>", escaped(&tip))?;
    }
    writeln!(f, "</svg>")
}

/// One row for each tiled layer, and a mark wherever one of its bands is computed.
pub(super) fn bands(f: &mut dyn Write, model: &Inspection, regions: &[Region]) -> fmt::Result {
    let (graph, steps) = (&*model.graph, &model.timeline.steps);
    let layers: Vec<_> = regions.iter().flat_map(|region| region.layers.iter().copied()).collect();
    let rows = layers.len().min(MOST_LAYER_ROWS);
    let row_of: HashMap<_, _> =
        layers.iter().enumerate().map(|(k, &layer)| (layer, k * rows / layers.len())).collect();
    let frame = Frame { left: 230.0, top: 20.0, height: (16.0 * rows as f64).min(320.0) };
    let (clock, mut raster) = (Clock::new(graph, steps), Raster::new(frame.width() as usize, rows));
    for (step, &node) in steps.iter().enumerate() {
        if let Some((layer, band)) = computed_band(graph, node) {
            let row = row_of[layer];
            raster.fill(&clock.span(step, step), row..row + 1, BAND_COLOURS[band % BAND_COLOURS.len()]);
        }
    }
    frame.open(f, "The order in which bands are computed")?;
    let (left, top, width, height) = (frame.left, frame.top, frame.width(), frame.height);
    writeln!(
        f,
        r##"<rect x="{left}" y="{top}" width="{width}" height="{height}" fill="#f5f7fa" stroke="{FAINT}" stroke-width=".3"/>"##
    )?;
    raster.draw(f, &frame, &BAND_COLOURS)?;
    for layer in layers.iter().step_by(layers.len().div_ceil(20)) {
        let y = top + (row_of[layer] as f64 + 0.5) * height / rows as f64;
        label(f, left - 8.0, y + 4.0, "end", &ending(layer, 30))?;
    }
    writeln!(f, "</svg>")
}

/// Names differ most at their ends.
fn ending(name: &str, length: usize) -> String {
    match name.char_indices().rev().nth(length) {
        Some((start, first)) => format!("…{}", &name[start + first.len_utf8()..]),
        None => name.into(),
    }
}
