//! `waitscope lab`

mod encryption;
mod frame;
mod io;
mod kernel;

use anyhow::Result;
use clap::{Args, Subcommand};

use crate::exit::Outcome;

/// Run a repeatable experiment: what reads, encryption or the kernel's basic services cost here
#[derive(Args)]
pub struct Arguments {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Io(Box<io::Arguments>),
    Encryption(Box<encryption::Arguments>),
    Kernel(Box<kernel::Arguments>),
}

pub fn run(arguments: Arguments) -> Result<Outcome> {
    match arguments.command {
        Command::Io(arguments) => io::run(*arguments),
        Command::Encryption(arguments) => encryption::run(*arguments),
        Command::Kernel(arguments) => kernel::run(*arguments),
    }
}
