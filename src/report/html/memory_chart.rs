//! The chart of memory over time.

use std::fmt::{self, Write};

use super::raster::cells;
use super::svg::{COLUMNS, Frame, LEFT, escaped, x_at};
use crate::report::clock::Clock;
use crate::report::{Inspection, exact_bytes, rounded_bytes};

const FRAME: Frame = Frame { top: 56.0, height: 260.0 };
const NARROWEST_TIP: usize = 3;
const LONGEST_NAME: usize = 36;
const LINE_HEIGHT: f64 = 18.0;

/// Draws each of `models` over the one before it.
pub(super) fn draw(f: &mut dyn Write, models: &[Inspection]) -> fmt::Result {
    let most = models.iter().map(|model| model.timeline.peak()).fold(1, usize::max);
    let y = |bytes: usize| FRAME.y(bytes as f64 / most as f64);
    let steps: Vec<_> = models.iter().map(highest_steps).collect();
    FRAME.open(f, "Memory over time")?;
    FRAME.byte_axis(f, most)?;
    for (k, (model, steps)) in models.iter().zip(&steps).enumerate() {
        let class = if k + 1 == models.len() { "after" } else { "before" };
        write!(f, r#"<path class="{class}" fill-opacity=".85" d="M{LEFT} {}"#, y(0))?;
        let usage: Vec<_> = steps.iter().map(|&step| model.timeline.usage[step]).collect();
        for run in usage.chunk_by(PartialEq::eq) {
            write!(f, "V{:.1}h{}", y(run[0]), run.len())?;
        }
        writeln!(f, r#"V{}z"/>"#, y(0))?;

        let peak = model.timeline.peak();
        let first_peak = models[0].timeline.peak();
        writeln!(f, r#"<path class="{class} level" d="M{LEFT} {:.1}h{COLUMNS}"/>"#, y(peak))?;
        let is_crowded = k > 0 && (y(peak) - y(first_peak)).abs() < LINE_HEIGHT;
        let level =
            if is_crowded { y(first_peak) + LINE_HEIGHT.copysign(y(peak) - y(first_peak)) } else { y(peak) };
        let x = x_at(1.0) + 8.0;
        let text = rounded_bytes(peak);
        writeln!(f, r#"<text class="peak" x="{x}" y="{:.1}">{text}</text>"#, level + 5.0)?;

        let x = x_at(k as f64 / 2.0);
        let name = escaped(&ending(model.file_name()));
        writeln!(f, r#"<rect class="{class}" x="{x}" y="18" width="14" height="14" rx="3"/>"#)?;
        writeln!(f, r#"<text class="key" x="{}" y="31">{name}</text>"#, x + 22.0)?;
    }
    tips(f, &models[0], &steps[0])?;
    writeln!(f, "</svg>")
}

/// For each column, the step in it with the most memory in use.
fn highest_steps(Inspection { graph, timeline, .. }: &Inspection) -> Vec<usize> {
    let clock = Clock::of_nodes(graph, &timeline.steps);
    let mut highest = vec![None; COLUMNS];
    for step in 0..timeline.steps.len() {
        for column in &mut highest[cells(&clock.span(step, step), COLUMNS)] {
            *column = (*column).max(Some((timeline.usage[step], step)));
        }
    }
    highest.into_iter().flatten().map(|(_, step)| step).collect()
}

/// Names the node under the pointer.
fn tips(f: &mut dyn Write, model: &Inspection, steps: &[usize]) -> fmt::Result {
    let Frame { top, height, .. } = FRAME;
    let mut x = LEFT;
    for run in steps.chunk_by(PartialEq::eq) {
        let width = run.len();
        let node = model.timeline.steps[run[0]];
        let bytes = model.timeline.usage[run[0]];
        if width >= NARROWEST_TIP {
            let tip = format!("{}: {}", escaped(model.graph.label(node)), exact_bytes(bytes));
            write!(f, r#"<rect class="tip" x="{x}" y="{top}" width="{width}" height="{height}">"#)?;
            writeln!(f, "<title>{tip}</title></rect>")?;
        }
        x += width as f64;
    }
    Ok(())
}

/// The names of a model and its rewritten form differ at their ends.
fn ending(name: &str) -> String {
    match name.char_indices().rev().nth(LONGEST_NAME) {
        Some((start, first)) => format!("…{}", &name[start + first.len_utf8()..]),
        None => name.into(),
    }
}
