//! The file that `snap begin` leaves for `snap end`.

use std::{
    env, fs,
    io::ErrorKind,
    os::unix::fs::{DirBuilderExt, MetadataExt},
    path::PathBuf,
};

use anyhow::{Result, anyhow, bail};
use waitscope_snap::Mark;

use crate::{exit::shell_word, output::Output};

/// Far more than the counters of any server.
const LONGEST: u64 = 1 << 30;

pub struct StateFile {
    path: PathBuf,
    is_usual: bool,
}

impl StateFile {
    pub fn at(path: Option<PathBuf>) -> Result<Self> {
        let folder = |name| env::var_os(name).map(PathBuf::from).filter(|path| path.is_absolute());
        let usual = || folder("XDG_STATE_HOME").or_else(|| Some(folder("HOME")?.join(".local/state")));
        let is_usual = path.is_none();
        let path = path.or_else(|| Some(usual()?.join("waitscope/snap.json")));
        Ok(Self { path: path.ok_or_else(|| anyhow!("HOME is not set. Name a file with --state"))?, is_usual })
    }

    pub fn ending_command(&self) -> String {
        let flag = (!self.is_usual).then(|| format!(" --state {}", shell_word(&self.path.to_string_lossy())));
        format!("waitscope snap end{}", flag.unwrap_or_default())
    }

    /// A new beginning replaces an old one, but no other file.
    pub fn check_is_ours(&self) -> Result<()> {
        if self.is_usual || self.read().is_ok() { Ok(()) } else { Output::new(Some(&self.path)).map(drop) }
    }

    pub fn write(&self, mark: &Mark) -> Result<()> {
        if let Some(folder) = self.path.parent().filter(|_| self.is_usual) {
            // Creating the file says what is wrong.
            let _ = fs::DirBuilder::new().recursive(true).mode(0o700).create(folder);
        }
        self.remove();
        Output::File(self.path.clone()).write(|out| out.write_all(&mark.to_bytes()))
    }

    pub fn read(&self) -> Result<Mark> {
        let path = self.path.display();
        let about = match fs::metadata(&self.path) {
            Err(error) if error.kind() == ErrorKind::NotFound => {
                bail!("nothing has begun: there is no {path}. Run `waitscope snap begin` first")
            }
            about => about.map_err(|error| anyhow!("cannot read {path}: {error}"))?,
        };
        // It says where our password is sent.
        let user = nix::unistd::geteuid().as_raw();
        if about.uid() != user
            && env::var("SUDO_UID").ok().filter(|_| user == 0) != Some(about.uid().to_string())
        {
            bail!("{path} is another user's. Run `waitscope snap begin` yourself");
        }
        let bytes = (about.is_file() && about.len() <= LONGEST).then(|| fs::read(&self.path)).transpose();
        let mark = bytes
            .map_err(|error| anyhow!("cannot read {path}: {error}"))?
            .and_then(|it| Mark::from_bytes(&it));
        mark.ok_or_else(|| anyhow!("{path} is not from this release's `waitscope snap begin`. Begin again"))
    }

    pub fn remove(&self) {
        if self.path.is_file() {
            let _ = fs::remove_file(&self.path);
        }
    }
}
