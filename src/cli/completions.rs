//! `completions`

use clap::{Args, CommandFactory};
use clap_complete::Shell;

use super::{Arguments, Console, Result};

/// Print a shell's completion script
#[derive(Args)]
#[command(after_help = "\
Examples:
  aidge-rs completions bash > ~/.local/share/bash-completion/completions/aidge-rs
  aidge-rs completions fish > ~/.config/fish/completions/aidge-rs.fish")]
pub(super) struct Completions {
    /// The shell to write it for
    #[arg(ignore_case = true)]
    shell: Shell,
}

impl Completions {
    pub fn run(self, console: &Console) -> Result {
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut Arguments::command(), "aidge-rs", &mut script);
        // For bash, clap_complete spells a hyphenated name in two ways, and then finds no command's options.
        console.print(&String::from_utf8(script)?.replace("aidge__subcmd__rs", "aidge__rs"))
    }
}
