//! `waitscope lab encryption`

use anyhow::Result;
use clap::Args;

use crate::exit::Outcome;

/// encryption
#[derive(Args)]
pub struct Arguments {}

pub fn run(_: Arguments) -> Result<Outcome> {
    anyhow::bail!("not built yet")
}
