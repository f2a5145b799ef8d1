//! The map of an arena: each block as a rectangle of time by addresses.

use std::fmt::{self, Write};

use super::svg::{Frame, Raster, cells, escaped};
use crate::memory::Block;
use crate::report::bands::band_of;
use crate::report::{BAND_COLOURS, BAND_TINTS, Inspection, exact_bytes};

const FRAME: Frame = Frame { left: 76.0, right: 24.0, top: 20.0, height: 240.0 };
/// Smaller blocks than these are drawn as a raster, without tips.
const MOST_BLOCKS: usize = 1200;
const RASTER_COLUMNS: usize = 430;
const RASTER_ROWS: usize = 80;
/// The area and the line of a tensor that is no band.
const WHOLE: (&str, &str) = ("#cdd4dc", "#6b7785");

pub(super) fn draw(f: &mut dyn Write, Inspection { graph, arena, .. }: &Inspection) -> fmt::Result {
    let share = |bytes: usize| bytes as f64 / arena.bytes.max(1) as f64;
    let time = |block: &Block| arena.clock.span(block.first, block.last);
    let area = |block: &Block| (time(block).end - time(block).start) * share(block.bytes);
    let writer = |block: &Block| arena.nodes.get(block.first).copied().flatten();
    let colours = |block: &Block| {
        let band =
            writer(block).and_then(|node| band_of(graph, node)).map(|(_, band)| band % BAND_TINTS.len());
        band.map_or(WHOLE, |band| (BAND_TINTS[band], BAND_COLOURS[band]))
    };
    let mut blocks: Vec<_> = arena.blocks.iter().filter(|block| block.bytes > 0).collect();
    blocks.sort_by(|a, b| area(b).total_cmp(&area(a)));
    let (large, small) = blocks.split_at(blocks.len().min(MOST_BLOCKS));

    FRAME.open(f, "Arena map")?;
    FRAME.byte_axis(f, arena.bytes)?;
    let mut raster = Raster::new(RASTER_COLUMNS, RASTER_ROWS);
    for block in small {
        let from_top = 1.0 - share(block.offset + block.bytes)..1.0 - share(block.offset);
        raster.fill(&time(block), cells(&from_top, RASTER_ROWS), colours(block).0);
    }
    raster.draw(f, &FRAME)?;
    writeln!(f, r#"<g stroke-width=".4">"#)?;
    for block in large {
        let (x, y) = (FRAME.x(time(block).start), FRAME.y(share(block.offset + block.bytes)));
        let (width, height) = (FRAME.x(time(block).end) - x, share(block.bytes) * FRAME.height);
        let (width, height, (fill, line)) = (width.max(0.2), height.max(0.2), colours(block));
        let name = escaped(writer(block).map_or("", |node| graph.label(node)));
        write!(f, r#"<rect class="block" x="{x:.1}" y="{y:.1}" width="{width:.1}" height="{height:.1}" "#)?;
        write!(f, r#"fill="{fill}" stroke="{line}">"#)?;
        writeln!(f, "<title>{name}: {} at {}</title></rect>", exact_bytes(block.bytes), block.offset)?;
    }
    writeln!(f, "</g></svg>")
}
