//! The map of an arena: each block as a rectangle of time by addresses.

use std::fmt::{self, Write};

use super::raster::{Raster, cells};
use super::svg::{Frame, band_class, escaped, x_at};
use crate::memory::Block;
use crate::report::bands::band_of;
use crate::report::{Inspection, exact_bytes};

const FRAME: Frame = Frame { top: 20.0, height: 240.0 };
/// Smaller blocks than these are drawn as a raster, without tips.
const MOST_BLOCKS: usize = 1200;
const RASTER_COLUMNS: usize = 375;
const RASTER_ROWS: usize = 80;

pub(super) fn draw(f: &mut dyn Write, Inspection { graph, arena, .. }: &Inspection) -> fmt::Result {
    let share = |bytes: usize| bytes as f64 / arena.bytes.max(1) as f64;
    let time = |block: &Block| arena.clock.span(block.first, block.last);
    let area = |block: &Block| (time(block).end - time(block).start) * share(block.bytes);
    let writer = |block: &Block| arena.nodes.get(block.first).copied().flatten();
    let class = |block: &Block| {
        writer(block).and_then(|node| band_of(graph, node)).map_or("whole", |(_, band)| band_class(band))
    };
    let mut blocks: Vec<_> = arena.blocks.iter().filter(|block| block.bytes > 0).collect();
    blocks.sort_by(|a, b| area(b).total_cmp(&area(a)));
    let (large, small) = blocks.split_at(blocks.len().min(MOST_BLOCKS));

    FRAME.open(f, "Arena map")?;
    FRAME.byte_axis(f, arena.bytes)?;
    let mut raster = Raster::new(RASTER_COLUMNS, RASTER_ROWS);
    for block in small {
        let from_top = 1.0 - share(block.offset + block.bytes)..1.0 - share(block.offset);
        raster.fill(&time(block), cells(&from_top, RASTER_ROWS), class(block));
    }
    raster.draw(f, &FRAME, "specks")?;
    for block in large {
        let x = x_at(time(block).start);
        let y = FRAME.y(share(block.offset + block.bytes));
        let width = x_at(time(block).end) - x;
        let height = share(block.bytes) * FRAME.height;
        let width = width.max(0.2);
        let height = height.max(0.2);
        let class = class(block);
        let name = escaped(writer(block).map_or("", |node| graph.label(node)));
        write!(f, r#"<rect class="block {class}" x="{x:.1}" y="{y:.1}" "#)?;
        write!(f, r#"width="{width:.1}" height="{height:.1}">"#)?;
        writeln!(f, "<title>{name}: {} at {}</title></rect>", exact_bytes(block.bytes), block.offset)?;
    }
    writeln!(f, "</svg>")
}
