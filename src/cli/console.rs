//! All printing: results to standard output, and the rest to standard error.

use std::fmt::Display;
use std::io::{self, ErrorKind, Write};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use serde::Serialize;

use super::Result;
use crate::report::printable;

const PROGRESS_STEPS: f64 = 1000.0;

pub(super) struct Console {
    json: bool,
}

/// Shows on a terminal, until it is dropped.
#[derive(Clone)]
pub(super) struct Progress(ProgressBar);

impl Console {
    pub fn new(json: bool) -> Self {
        Self { json }
    }

    /// Prints a command's result, in the form that the user chose.
    pub fn result(&self, text: impl Display, json: &impl Serialize) -> Result {
        let text = if self.json { serde_json::to_string_pretty(json)? } else { lines(text) };
        self.print(&text)
    }

    /// A reader that has seen enough, such as `head`, is no error.
    pub fn print(&self, text: &str) -> Result {
        match writeln!(io::stdout(), "{}", text.trim_end()) {
            Err(error) if error.kind() != ErrorKind::BrokenPipe => {
                Err(format!("cannot write to standard output: {error}").into())
            }
            _ => Ok(()),
        }
    }

    pub fn warn(&self, text: impl Display) {
        self.tell("warning", text);
    }

    pub fn hint(&self, text: impl Display) {
        self.tell("hint", text);
    }

    pub fn tell(&self, kind: &str, text: impl Display) {
        // With standard error closed too, there is nobody left to tell.
        let _ = writeln!(io::stderr(), "{kind}: {}", lines(text));
    }

    /// For work of unknown length.
    pub fn spinner(&self, doing: &'static str) -> Progress {
        Progress::new(doing, "{spinner} {msg} {elapsed}")
    }

    /// For work that tells how far it is.
    pub fn bar(&self, doing: &'static str) -> Progress {
        Progress::new(doing, "{spinner} {msg} [{bar:30}] {percent}% {elapsed}")
    }
}

impl Progress {
    fn new(doing: &'static str, template: &str) -> Self {
        let style = ProgressStyle::with_template(template).expect("the templates above are valid");
        let bar = ProgressBar::new(PROGRESS_STEPS as u64).with_style(style.progress_chars("=> "));
        let bar = bar.with_message(doing).with_finish(ProgressFinish::AndClear);
        if !bar.is_hidden() {
            bar.enable_steady_tick(Duration::from_millis(120));
        }
        Self(bar)
    }

    /// `share` goes from 0 to 1.
    pub fn reach(&self, share: f64) {
        self.0.set_position((share * PROGRESS_STEPS) as u64);
    }
}

/// Names from a model must not steer the terminal.
fn lines(text: impl Display) -> String {
    text.to_string().lines().map(printable).collect::<Vec<_>>().join("\n")
}
