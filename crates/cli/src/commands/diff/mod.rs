//! `waitscope diff`

use anyhow::Result;
use clap::Args;

use crate::exit::Outcome;

/// Compare
#[derive(Args)]
pub struct Arguments {}

pub fn run(_: Arguments) -> Result<Outcome> {
    anyhow::bail!("not built yet")
}
