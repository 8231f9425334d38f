//! The folders that a site's playbooks, inventories and keys are chosen from. No file in them is opened here.

use std::{fs, path::PathBuf};

use anyhow::{Result, anyhow, ensure};

use crate::{
    data::{Data, files_below},
    problem::{Answer, Problem},
    settings::Settings,
};

pub const KNOWN_HOSTS: &str = "known_hosts";
/// Folders of these names hold parts of playbooks and inventories.
const PARTS: [&str; 9] =
    ["group_vars", "host_vars", "roles", "collections", "tasks", "handlers", "vars", "files", "templates"];

pub struct Folder {
    pub path: PathBuf,
    noun: &'static str,
    offers: fn(&str) -> bool,
}

pub struct Folders {
    pub playbooks: Folder,
    pub inventories: Folder,
    pub keys: Folder,
}

impl Folders {
    pub fn open(settings: &Settings, data: &Data) -> Result<Self> {
        let open = |given: &Option<PathBuf>, flag, noun, offers| {
            let path = given.clone().unwrap_or_else(|| data.root.join(flag));
            let made = if given.is_none() { fs::create_dir_all(&path) } else { Ok(()) };
            let found = made.and_then(|()| fs::read_dir(&path)).and_then(|_| path.canonicalize());
            let unusable =
                |error| anyhow!("cannot read {}: {error}. Name a folder with --{flag}", path.display());
            anyhow::Ok(Folder { path: found.map_err(unusable)?, noun, offers })
        };
        let playbook: fn(&str) -> bool = |name| name.ends_with(".yml") || name.ends_with(".yaml");
        let key: fn(&str) -> bool = |name| !name.ends_with(".pub") && !name.starts_with(KNOWN_HOSTS);
        let folders = Self {
            playbooks: open(&settings.playbooks, "playbooks", "playbook", playbook)?,
            inventories: open(&settings.inventories, "inventories", "inventory", |_| true)?,
            keys: open(&settings.keys, "keys", "key file", key)?,
        };
        for Folder { path, noun, .. } in [&folders.playbooks, &folders.inventories] {
            // Ansible quotes a file that it cannot parse, and an upload must never be run.
            ensure!(
                !folders.keys.path.starts_with(path) && !data.root.starts_with(path),
                "{} holds the keys or the data folder, whose files could then be chosen as the {noun}. Keep them apart",
                path.display()
            );
        }
        let keys = folders.keys.path.to_string_lossy();
        ensure!(
            !keys.contains(['"', '\'', '%', '\\', '$']),
            "ssh would misread the path {keys}. Name a plainer one with --keys"
        );
        Ok(folders)
    }
}

impl Folder {
    pub fn names(&self) -> Vec<String> {
        let is_part = |name: &str| name.rsplit('/').skip(1).any(|folder| PARTS.contains(&folder));
        let names = files_below(&self.path).into_iter().map(|(name, _)| name);
        names.filter(|name| (self.offers)(name) && !is_part(name)).collect()
    }

    /// Only a name that is listed has a path, so none leads out.
    pub fn resolve(&self, name: &str) -> Answer<PathBuf> {
        if self.names().iter().any(|listed| listed == name) {
            return Ok(self.path.join(name));
        }
        let noun = self.noun;
        Err(Problem::invalid(format_args!(
            "the server has no {noun} {name:?}. An admin can choose one of those in its folder"
        )))
    }
}
