//! `waitscope completions`

use anyhow::Result;
use clap::{Args, Command};
use clap_complete::Shell;

use crate::{exit::Outcome, output::Output};

/// Print the script with which a shell completes waitscope's commands and flags
///
/// The .deb and the .rpm install these for bash, zsh and fish.
#[derive(Args)]
#[command(after_help = "Examples:
  waitscope completions bash > ~/.local/share/bash-completion/completions/waitscope
  waitscope completions fish > ~/.config/fish/completions/waitscope.fish")]
pub struct Arguments {
    /// The shell
    shell: Shell,
}

pub fn run(arguments: Arguments, mut program: Command) -> Result<Outcome> {
    // The generator panics if it cannot write, as to a closed pipe.
    let mut script = Vec::new();
    clap_complete::generate(arguments.shell, &mut program, "waitscope", &mut script);
    Output::Standard.write(|out| out.write_all(&script))?;
    Ok(Outcome::Done)
}
