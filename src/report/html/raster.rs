//! A grid of coloured cells, whose size on the page does not depend on how much was drawn.

use std::collections::BTreeSet;
use std::fmt::{self, Write};
use std::ops::Range;

use super::svg::{COLUMNS, Frame, LEFT};

/// The cells, out of `count`, that a span between 0 and 1 touches; at least one.
pub(super) fn cells(span: &Range<f64>, count: usize) -> Range<usize> {
    let first = ((span.start * count as f64) as usize).min(count - 1);
    first..((span.end * count as f64).round() as usize).clamp(first + 1, count)
}

pub(super) struct Raster {
    columns: usize,
    /// The class of each cell, row by row from the top.
    classes: Vec<Option<&'static str>>,
}

impl Raster {
    pub fn new(columns: usize, rows: usize) -> Self {
        Self { columns, classes: vec![None; columns * rows] }
    }

    pub fn fill(&mut self, time: &Range<f64>, rows: Range<usize>, class: &'static str) {
        for row in rows {
            self.classes[row * self.columns..][cells(time, self.columns)].fill(Some(class));
        }
    }

    /// A group of `class`, stretched over the frame, with one path for each class of cells.
    pub fn draw(&self, f: &mut dyn Write, frame: &Frame, class: &str) -> fmt::Result {
        let width = COLUMNS as f64 / self.columns as f64;
        let top = frame.top;
        let height = frame.height / (self.classes.len() / self.columns) as f64;
        writeln!(
            f,
            r#"<g class="{class}" transform="translate({LEFT} {top}) scale({width:.4} {height:.4})">"#
        )?;
        for &class in self.classes.iter().flatten().collect::<BTreeSet<_>>() {
            write!(f, r#"<path class="{class}" d=""#)?;
            for (y, row) in self.classes.chunks(self.columns).enumerate() {
                let mut x = 0;
                for run in row.chunk_by(PartialEq::eq) {
                    if run[0] == Some(class) {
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
