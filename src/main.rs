//! The `aidge-rs` command.

fn main() -> std::process::ExitCode {
    aidge_rs::run_command_line()
}
