//! What the charts share: their frame, their time axis, and a raster that bounds their size.

use std::collections::BTreeSet;
use std::fmt::{self, Write};
use std::ops::Range;

use crate::report::{printable, rounded_bytes};

const WIDTH: f64 = 960.0;
const LONGEST_TEXT: usize = 300;

/// The plot's place in a chart.
#[derive(Clone, Copy)]
pub(super) struct Frame {
    pub left: f64,
    pub right: f64,
    pub top: f64,
    pub height: f64,
}

impl Frame {
    pub fn width(&self) -> f64 {
        WIDTH - self.left - self.right
    }

    /// `share` goes from 0 at the left to 1 at the right.
    pub fn x(&self, share: f64) -> f64 {
        self.left + share * self.width()
    }

    /// `share` goes from 0 at the bottom to 1 at the top.
    pub fn y(&self, share: f64) -> f64 {
        self.top + (1.0 - share) * self.height
    }

    /// Begins a chart that also stands alone as a file, and draws its time axis.
    pub fn open(&self, f: &mut dyn Write, title: &str) -> fmt::Result {
        let (bottom, height) = (self.y(0.0), self.y(0.0) + 48.0);
        write!(f, r#"<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {height}" role="img" "#)?;
        writeln!(f, r#"aria-label="{title}"><style>{}</style>"#, include_str!("chart.css"))?;
        writeln!(f, r#"<rect class="paper" width="{WIDTH}" height="{height}" rx="8"/>"#)?;
        for percent in [0, 25, 50, 75, 100] {
            label(f, self.x(f64::from(percent) / 100.0), bottom + 18.0, "middle", &format!("{percent}%"))?;
        }
        label(f, self.x(0.5), bottom + 38.0, "middle", "share of the work done")
    }

    /// Grid lines at round numbers of bytes, for a plot whose top is `most`.
    pub fn byte_axis(&self, f: &mut dyn Write, most: usize) -> fmt::Result {
        for bytes in (0..=most).step_by((most / 7).max(1).next_power_of_two()) {
            let y = self.y(bytes as f64 / most.max(1) as f64);
            writeln!(f, r#"<path class="grid" d="M{} {y:.1}h{}"/>"#, self.left, self.width())?;
            label(f, self.left - 8.0, y + 4.0, "end", &rounded_bytes(bytes).replace(".0 ", " "))?;
        }
        Ok(())
    }
}

pub(super) fn label(f: &mut dyn Write, x: f64, y: f64, anchor: &str, text: &str) -> fmt::Result {
    writeln!(f, r#"<text x="{x:.1}" y="{y:.1}" text-anchor="{anchor}">{}</text>"#, escaped(text))
}

/// Text that stays text in HTML and SVG, in an attribute too.
pub(super) fn escaped(text: &str) -> String {
    let text = match text.char_indices().nth(LONGEST_TEXT) {
        Some((end, _)) => printable(&text[..end]) + "…",
        None => printable(text),
    };
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
}

/// The cells, out of `count`, that a span between 0 and 1 touches; at least one.
pub(super) fn cells(span: &Range<f64>, count: usize) -> Range<usize> {
    let first = ((span.start * count as f64) as usize).min(count - 1);
    first..((span.end * count as f64).round() as usize).clamp(first + 1, count)
}

/// A grid of coloured cells. Its size on the page does not depend on how much was drawn.
pub(super) struct Raster {
    columns: usize,
    /// Row by row from the top.
    colours: Vec<Option<&'static str>>,
}

impl Raster {
    pub fn new(columns: usize, rows: usize) -> Self {
        Self { columns, colours: vec![None; columns * rows] }
    }

    pub fn fill(&mut self, time: &Range<f64>, rows: Range<usize>, colour: &'static str) {
        for row in rows {
            self.colours[row * self.columns..][cells(time, self.columns)].fill(Some(colour));
        }
    }

    /// One path for each colour, stretched over the frame.
    pub fn draw(&self, f: &mut dyn Write, frame: &Frame) -> fmt::Result {
        let scale =
            (frame.width() / self.columns as f64, frame.height / (self.colours.len() / self.columns) as f64);
        write!(
            f,
            r#"<g transform="translate({} {}) scale({:.4} {:.4})" "#,
            frame.left, frame.top, scale.0, scale.1
        )?;
        writeln!(f, r#"shape-rendering="crispEdges">"#)?;
        for &colour in self.colours.iter().flatten().collect::<BTreeSet<_>>() {
            write!(f, r#"<path stroke="{colour}" d=""#)?;
            for (y, row) in self.colours.chunks(self.columns).enumerate() {
                let mut x = 0;
                for run in row.chunk_by(PartialEq::eq) {
                    if run[0] == Some(colour) {
                        write!(f, "M{x} {y}.5h{}", run.len())?;
                    }
                    x += run.len();
                }
            }
            writeln!(f, r#""/>"#)?;
        }
        writeln!(f, "</g>")
    }
}
