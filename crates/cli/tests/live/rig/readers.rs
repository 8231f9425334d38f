//! Other people's programs, which read back what we write.

use std::{env, path::PathBuf, process::Command};

use anyhow::Result;
use waitscope_lab::Error;

/// Where `./dev` puts it, or else from the PATH.
pub fn reader(name: &'static str) -> Result<Command> {
    let own =
        [name, "duckdb/duckdb_cli"].map(|folder| PathBuf::from("/var/cache/waitscope-dev").join(folder));
    let folders =
        own.into_iter().chain(env::split_paths(&env::var_os("PATH").unwrap_or_default())).collect::<Vec<_>>();
    let found = folders.iter().map(|folder| folder.join(name)).find(|path| path.is_file());
    Ok(Command::new(found.ok_or(Error::Lacks(name.into()))?))
}
