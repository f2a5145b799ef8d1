//! The command line: one file for each command, and one for each thing that commands share.

mod apply;
mod completions;
mod export;
mod fit;
mod inspect;
mod matches;
mod recipes;
mod run;
mod simplify;
mod tile;
mod verify;

mod advice;
mod arrays;
mod check;
mod console;
mod inputs;
mod load;
mod output;
mod random;
mod rewrite;
mod units;

use std::error::Error;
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

/// Fit ONNX models into a memory budget, prove the results unchanged, and write standard ONNX or plain C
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
    Simplify(simplify::Simplify),
    Apply(apply::Apply),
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
            Self::Simplify(command) => command.run(console),
            Self::Apply(command) => command.run(console),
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

/// Every error is a message for the user, and exit status 2 unless it is a [`No`].
type Result<T = ()> = std::result::Result<T, Failure>;
type Failure = Box<dyn Error + Send + Sync>;

/// The command was understood and carried out, and its answer is no: exit status 1.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
struct No(String);

/// Runs the `aidge-rs` command on this process's arguments.
#[doc(hidden)]
pub fn run_command_line() -> ExitCode {
    let Arguments { command, json, threads } = Arguments::parse();
    let console = Console::new(json);
    let Err(failure) = use_threads(threads).and_then(|()| command.run(&console)) else {
        return ExitCode::SUCCESS;
    };
    console.tell("error", &failure);
    ExitCode::from(if failure.is::<No>() { 1 } else { 2 })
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
