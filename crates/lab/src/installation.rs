//! Finding PostgreSQL's programs.

use std::{
    env, fs,
    ops::RangeInclusive,
    path::{Path, PathBuf},
    process::Command,
    sync::{Arc, OnceLock},
};

use crate::{Cluster, Error};

const TRACEABLE: RangeInclusive<u32> = 14..=18;

#[derive(Clone, Debug)]
pub struct Installation {
    pub bin: PathBuf,
    pub major: u32,
    /// A stopped cluster that others are copied from.
    pub template: Option<Arc<OnceLock<Cluster>>>,
}

impl Installation {
    pub fn at(bin: &Path) -> Result<Self, Error> {
        let found = || {
            // The programs find their libraries from where they really are.
            let bin = bin.join("postgres").canonicalize().ok()?.parent()?.to_owned();
            let version = Command::new(bin.join("postgres")).arg("--version").output().ok()?.stdout;
            let major = String::from_utf8(version)
                .ok()?
                .split_whitespace()
                .nth(2)?
                .split_once('.')?
                .0
                .parse()
                .ok()?;
            (TRACEABLE.contains(&major) && bin.join("initdb").is_file()).then_some(Self {
                bin,
                major,
                template: None,
            })
        };
        found().ok_or_else(|| Error::NotAnInstallation(bin.to_owned()))
    }

    /// Its clusters are made in a tenth of initdb's time, and share one system identifier.
    pub fn with_template(self) -> Self {
        Self { template: Some(Arc::default()), ..self }
    }

    pub fn without_template(&self) -> Self {
        Self { template: None, ..self.clone() }
    }

    /// The newest in the places where distributions put them, or on the `PATH`.
    pub fn newest() -> Result<Self, Error> {
        let under = |parent: &str, prefix: &'static str| {
            let entries = fs::read_dir(parent).into_iter().flatten().flatten();
            let named = entries.filter(move |entry| entry.file_name().to_string_lossy().starts_with(prefix));
            named.map(|entry| entry.path().join("bin"))
        };
        let path = env::var_os("PATH").unwrap_or_default();
        let on_path = env::split_paths(&path).filter(|folder| folder.is_absolute());
        let folders = on_path.chain(under("/usr/lib/postgresql", "")).chain(under("/usr", "pgsql-"));
        folders
            .filter_map(|bin| Self::at(&bin).ok())
            .max_by_key(|found| found.major)
            .ok_or(Error::NotInstalled)
    }
}
