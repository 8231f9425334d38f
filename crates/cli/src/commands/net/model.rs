//! `waitscope net model`

use anyhow::Result;
use clap::Args;

use crate::exit::Outcome;

#[derive(Args)]
pub struct Arguments {}

pub fn run(_: Arguments) -> Result<Outcome> {
    anyhow::bail!("not written yet")
}
