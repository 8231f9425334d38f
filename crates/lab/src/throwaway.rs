//! What throwaway servers share: a private folder, a user with no rights, and programs that end with us.

use std::{
    env,
    fs::Permissions,
    os::unix::{fs::PermissionsExt, process::CommandExt},
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
};

use nix::{
    sys::{prctl, signal::Signal},
    unistd::{User, geteuid},
};
use tempfile::TempDir;

use crate::{End, Error, system};

const NOBODY: u32 = 65534;

pub fn parent() -> PathBuf {
    // /tmp is often in memory, where nothing ever waits for a disk.
    env::var_os("TMPDIR").map_or_else(|| PathBuf::from("/var/tmp"), PathBuf::from)
}

pub fn private_folder() -> Result<TempDir, Error> {
    let parent = parent();
    let mut builder = tempfile::Builder::new();
    builder.prefix("waitscope-").permissions(Permissions::from_mode(0o700));
    builder.tempdir_in(&parent).map_err(system(&format!("make a folder in {}", parent.display())))
}

/// The user and group that a server runs as, when we are root.
pub fn owner() -> Option<(u32, u32)> {
    geteuid().is_root().then(|| {
        let nobody = User::from_name("nobody").ok().flatten();
        nobody.map_or((NOBODY, NOBODY), |user| (user.uid.as_raw(), user.gid.as_raw()))
    })
}

/// The program starts in `folder` with none of our environment, and gets a signal when the calling thread ends.
pub fn isolate(command: &mut Command, folder: &Path, when_orphaned: Signal) {
    command.env_clear().env("PATH", "/usr/bin:/bin");
    // In a group of its own, Ctrl-C reaches only us, and we end things in order.
    command.current_dir(folder).stdin(Stdio::null()).process_group(0);
    // SAFETY: the closure makes one system call, and touches no lock or allocator.
    unsafe { command.pre_exec(move || Ok(prctl::set_pdeathsig(when_orphaned)?)) };
}

/// At the end of a link, or else here.
pub fn spawn(command: &mut Command, end: Option<&End>) -> Result<Child, Error> {
    let child = match end {
        Some(end) => end.run(|| command.spawn())?,
        None => command.spawn(),
    };
    child.map_err(system(&format!("run {}", command.get_program().display())))
}

/// Gives what it printed.
pub fn succeed(program: &'static str, command: &mut Command) -> Result<Vec<u8>, Error> {
    let output = command.output().map_err(system(&format!("run {program}")))?;
    match output.status.success() {
        true => Ok(output.stdout),
        false => Err(Error::Program { program, output: String::from_utf8_lossy(&output.stderr).into() }),
    }
}
