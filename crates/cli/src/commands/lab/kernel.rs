//! `waitscope lab kernel`

use anyhow::Result;
use clap::Args;

use crate::exit::Outcome;

/// kernel
#[derive(Args)]
pub struct Arguments {}

pub fn run(_: Arguments) -> Result<Outcome> {
    anyhow::bail!("not built yet")
}
