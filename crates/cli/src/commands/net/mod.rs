//! `waitscope net`

mod model;
mod packets;
mod probe;

use anyhow::Result;
use clap::{Args, Subcommand};

use crate::exit::Outcome;

/// Measure the network between an application and its database, and predict what another would do
#[derive(Args)]
pub struct Arguments {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Probe(probe::Arguments),
    Packets(packets::Arguments),
    Model(Box<model::Arguments>),
}

pub fn run(arguments: Arguments) -> Result<Outcome> {
    match arguments.command {
        Command::Probe(arguments) => probe::run(arguments),
        Command::Packets(arguments) => packets::run(arguments),
        Command::Model(arguments) => model::run(*arguments),
    }
}
