//! `waitscope serve admin`

use std::io::{self, BufRead, IsTerminal, Read};

use anyhow::{Result, anyhow, ensure};
use clap::Args;
use waitscope_host::decoded;
use waitscope_serve::{Rescue, Rescued};

use super::DataFolder;
use crate::{
    exit::{Outcome, Usage},
    output::Output,
};

/// Make the first admin, or let one back in with a new password
///
/// The password is asked for, or read from standard input. The server may be running.
#[derive(Args)]
pub struct Arguments {
    /// The user, who is made or becomes an admin
    name: String,
    #[command(flatten)]
    data: DataFolder,
    /// Do nothing if there is an admin already
    #[arg(long)]
    if_none: bool,
}

fn password(name: &str) -> Result<String> {
    if io::stdin().is_terminal() {
        let password = rpassword::prompt_password(format!("New password for {name}: "))?;
        ensure!(
            password == rpassword::prompt_password("Once more: ")?,
            "the two passwords differ. Try again"
        );
        return Ok(password);
    }
    let line = io::stdin().lock().take(4096).lines().next().transpose();
    let line = line.map_err(|error| anyhow!("cannot read a password from standard input: {error}"))?;
    Ok(decoded(line.unwrap_or_default().as_bytes()).lines().next().unwrap_or_default().to_owned())
}

pub fn run(Arguments { name, data, if_none }: Arguments) -> Result<Outcome> {
    Rescue::check_name(&name).map_err(|error| Usage(error.to_string()))?;
    let rescue = Rescue::open(&data.path()?)?;
    let done = if if_none && rescue.has_admin()? {
        "unchanged".to_owned()
    } else {
        match rescue.make_admin(&name, &password(&name)?)? {
            Rescued::Created => format!("created admin {name}"),
            Rescued::Reset => format!("reset admin {name}"),
        }
    };
    Output::Standard.write(|out| writeln!(out, "{done}"))?;
    Ok(Outcome::Done)
}
