//! The command line. It parses options, calls a [workflow](crate::workflows), and prints the report.
//! There is one file for each command, and one for each thing that commands share.

mod apply;
mod completions;
mod export;
mod extract;
mod fit;
mod inspect;
mod matches;
mod planning;
mod quantize;
mod recipes;
mod run;
mod simplify;
mod stream;
mod tile;
mod verify;

mod advice;
mod check;
mod console;
mod inputs;
mod load;
mod output;
mod pixels;
mod rewrite;

use std::ffi::OsString;
use std::fmt::Display;
use std::num::NonZeroUsize;
use std::process::ExitCode;

use clap::{Parser, Subcommand};

use console::Console;

const EXAMPLES: &str = "\
Examples:
  aidge-rs inspect model.onnx
  aidge-rs fit --memory 256KiB model.onnx
  aidge-rs tile --axis 2 --slices 4 model.onnx
  aidge-rs export --memory 256KiB model.onnx -o firmware/model

Exit status: 0 done; 1 the models differ, or the budget cannot be met; 2 bad usage, bad input or unsupported.";

/// Fit ONNX models into a memory budget, check that the results are unchanged, and write standard ONNX or plain C
#[derive(Parser)]
#[command(name = "aidge-rs", version, max_term_width = 110, after_help = EXAMPLES)]
struct Arguments {
    #[command(subcommand)]
    command: Command,

    /// Print the summary as one JSON object
    #[arg(long, global = true, help_heading = "General")]
    json: bool,

    /// Compute on this many threads [default: every core]
    #[arg(long, global = true, value_name = "N", help_heading = "General")]
    threads: Option<NonZeroUsize>,
}

#[derive(Subcommand)]
enum Command {
    Fit(fit::Fit),
    Tile(tile::Tile),
    Stream(stream::Stream),
    Simplify(simplify::Simplify),
    Apply(apply::Apply),
    Extract(extract::Extract),
    Quantize(quantize::Quantize),
    Recipes(recipes::Recipes),
    Match(matches::Match),
    Verify(verify::Verify),
    Run(run::Run),
    Inspect(inspect::Inspect),
    Export(export::Export),
    Completions(completions::Completions),
}

impl Command {
    fn run(self, console: &Console) -> Result {
        match self {
            Self::Fit(command) => command.run(console),
            Self::Tile(command) => command.run(console),
            Self::Stream(command) => command.run(console),
            Self::Simplify(command) => command.run(console),
            Self::Apply(command) => command.run(console),
            Self::Extract(command) => command.run(console),
            Self::Quantize(command) => command.run(console),
            Self::Recipes(command) => command.run(console),
            Self::Match(command) => command.run(console),
            Self::Verify(command) => command.run(console),
            Self::Run(command) => command.run(console),
            Self::Inspect(command) => command.run(console),
            Self::Export(command) => command.run(console),
            Self::Completions(command) => command.run(console),
        }
    }
}

type Result<T = ()> = std::result::Result<T, Failure>;

/// A message for the user, and the exit status that goes with it.
struct Failure {
    message: String,
    status: u8,
}

impl Failure {
    /// The command was understood and carried out, and its answer is no.
    fn no(message: impl Display) -> Self {
        Self { message: message.to_string(), status: 1 }
    }

    /// The same failure, as that of the option `flag`.
    fn of_option(self, flag: &str) -> Self {
        Self { message: format!("{flag}: {}", self.message), ..self }
    }
}

/// Bad usage, bad input, or something unsupported.
impl<E: Display> From<E> for Failure {
    fn from(error: E) -> Self {
        Self { message: error.to_string(), status: 2 }
    }
}

/// Runs the `aidge-rs` command on this process's arguments.
#[doc(hidden)]
pub fn run_command_line() -> ExitCode {
    run_command(std::env::args_os().collect()).into()
}

/// Runs the `aidge-rs` command on `arguments`, of which the first is its name, and returns the exit status.
#[doc(hidden)]
pub fn run_command(arguments: Vec<OsString>) -> u8 {
    let Arguments { command, json, threads } = Arguments::parse_from(arguments);
    let console = Console::new(json);
    let Err(failure) = use_threads(threads).and_then(|()| command.run(&console)) else {
        return 0;
    };
    console.tell("error", &failure.message);
    failure.status
}

/// Makes this thread one of the pool's, so that one thread means one, and work starts without a hand-over.
fn use_threads(threads: Option<NonZeroUsize>) -> Result {
    let count = threads.map_or(0, NonZeroUsize::get);
    if count > crate::limits::THREADS {
        return Err(format!("--threads {count} is past the limit of {}", crate::limits::THREADS).into());
    }
    Ok(rayon::ThreadPoolBuilder::new().num_threads(count).use_current_thread().build_global()?)
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_options_are_consistent() {
        <super::Arguments as clap::CommandFactory>::command().debug_assert();
    }
}
