//! The data folder: private, and one server's at a time.

use std::{
    fs::{self, File, Permissions, TryLockError},
    io,
    os::unix::fs::{MetadataExt, PermissionsExt},
    path::{Path, PathBuf},
};

use anyhow::{Result, anyhow, bail};
use nix::{
    sys::stat::{Mode, umask},
    unistd::{Uid, User, geteuid},
};

use crate::store::Store;

const DATABASE: &str = "waitscope.db";
pub const RUNS: &str = "runs";
pub const UPLOADS: &str = "uploads";
pub const SCRATCH: &str = "scratch";
pub const COLLECTIONS: &str = "collections";

pub struct Data {
    pub root: PathBuf,
    /// `None` if a server holds it.
    lock: Option<File>,
}

impl Data {
    pub fn open(path: &Path) -> Result<Self> {
        // Also for what SQLite and Ansible write.
        umask(Mode::S_IRWXG | Mode::S_IRWXO);
        let name = path.display();
        let unusable =
            |error| anyhow!("cannot use the data folder {name}: {error}. Name another with --data");
        fs::create_dir_all(path).map_err(unusable)?;
        let owner = Uid::from_raw(path.metadata().map_err(unusable)?.uid());
        if owner != geteuid() {
            let owner = User::from_uid(owner).ok().flatten().map_or(format!("#{owner}"), |user| user.name);
            bail!(
                "{name} belongs to {owner}. Run this as that user, as in `sudo -u {owner} waitscope serve …`"
            );
        }
        if let Some(found) = foreign_entry(path).map_err(unusable)? {
            bail!(
                "{name} holds `{found}` but no {DATABASE}. Put the database back, or name an empty folder with --data"
            );
        }
        fs::set_permissions(path, Permissions::from_mode(0o700)).map_err(unusable)?;
        let file = File::create(path.join("lock")).map_err(unusable)?;
        let lock = match file.try_lock() {
            Ok(()) => Some(file),
            Err(TryLockError::WouldBlock) => None,
            Err(TryLockError::Error(error)) => return Err(unusable(error)),
        };
        Ok(Self { root: path.canonicalize().map_err(unusable)?, lock })
    }

    pub fn is_served(&self) -> bool {
        self.lock.is_none()
    }

    pub fn store(&self) -> Result<Store> {
        let path = self.root.join(DATABASE);
        Store::open(&path, !self.is_served())
            .map_err(|error| anyhow!("cannot use {}: {error}", path.display()))
    }

    /// Makes the folders, and empties those whose content does not outlive a server.
    pub fn prepare(&self) -> io::Result<()> {
        [SCRATCH, COLLECTIONS].iter().try_for_each(|name| remove(&self.root.join(name)))?;
        [RUNS, UPLOADS, SCRATCH].iter().try_for_each(|name| fs::create_dir_all(self.root.join(name)))
    }

    pub fn run(&self, id: i64) -> PathBuf {
        self.root.join(RUNS).join(id.to_string())
    }

    /// Where a playbook leaves what it fetched.
    pub fn fetched(&self, run: i64) -> PathBuf {
        self.run(run).join("results")
    }

    pub fn log(&self, run: i64) -> PathBuf {
        self.run(run).join("log")
    }

    pub fn upload(&self, id: i64) -> PathBuf {
        self.root.join(UPLOADS).join(id.to_string())
    }

    pub fn scratch(&self) -> PathBuf {
        self.root.join(SCRATCH)
    }
}

/// What shows that a folder without our database is someone else's: we would delete it, or lock others out of it.
fn foreign_entry(folder: &Path) -> io::Result<Option<String>> {
    if folder.join(DATABASE).exists() {
        return Ok(None);
    }
    let is_shared = folder.metadata()?.mode() & 0o077 != 0;
    let mut names = fs::read_dir(folder)?.flatten().map(|it| it.file_name().to_string_lossy().into_owned());
    Ok(names.find(|name| match name.as_str() {
        RUNS | UPLOADS | SCRATCH | COLLECTIONS => true,
        "playbooks" | "inventories" | "keys" | "lock" | "lost+found" => false,
        _ => is_shared,
    }))
}

pub fn remove(folder: &Path) -> io::Result<()> {
    fs::remove_dir_all(folder)
        .or_else(|error| if error.kind() == io::ErrorKind::NotFound { Ok(()) } else { Err(error) })
}

/// The files below `root` with their sizes, by their names from there. Hidden ones are left out, and so are links
/// that lead out of it or to a folder.
pub fn files_below(root: &Path) -> Vec<(String, u64)> {
    const DEEPEST: usize = 12;
    let Ok(root) = root.canonicalize() else { return Vec::new() };
    let (mut files, mut folders) = (Vec::new(), vec![(String::new(), 0)]);
    while let Some((prefix, depth)) = folders.pop() {
        for entry in fs::read_dir(root.join(&prefix)).into_iter().flatten().flatten() {
            let Some(name) = entry.file_name().into_string().ok().filter(|it| !it.starts_with('.')) else {
                continue;
            };
            if entry.file_type().is_ok_and(|it| it.is_dir()) {
                folders.extend((depth < DEEPEST).then(|| (format!("{prefix}{name}/"), depth + 1)));
                continue;
            }
            let target = entry.path().canonicalize().ok().filter(|it| it.starts_with(&root));
            let about = target.and_then(|it| it.metadata().ok()).filter(|it| it.is_file());
            files.extend(about.map(|it| (format!("{prefix}{name}"), it.len())));
        }
    }
    files.sort();
    files
}
