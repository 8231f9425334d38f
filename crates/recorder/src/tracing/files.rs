//! Giving files the paths that a DBA knows them by.

use std::{mem, sync::Arc};

use rustc_hash::FxHashMap;
use waitscope_host::{DeviceNumber, Mount, Process};

/// Of one generation. The probes tell of a forgotten one again.
const MOST_FILES: usize = 65_536;
/// The probes cut a name at this length.
const LONGEST_NAME: usize = 63;

#[derive(Clone)]
pub struct File {
    pub name: Arc<str>,
    /// That of its file system, unless it is a socket, a pipe or the like.
    pub device: Option<DeviceNumber>,
}

pub struct Files {
    owner: Process,
    /// Paths under it are shown from there.
    directory: Option<String>,
    mounts: Vec<Mount>,
    recent: FxHashMap<u64, File>,
    older: FxHashMap<u64, File>,
}

impl Files {
    pub fn new(owner: Process, directory: Option<&str>) -> Self {
        let (directory, (recent, older)) = (directory.map(|it| format!("{it}/")), Default::default());
        Self { mounts: owner.mounts(), owner, directory, recent, older }
    }

    pub fn get(&self, id: u64) -> Option<&File> {
        self.recent.get(&id).or_else(|| self.older.get(&id))
    }

    pub fn define(
        &mut self,
        id: u64,
        device: DeviceNumber,
        parts: &[&[u8]],
        is_whole: bool,
        holds_data: bool,
    ) {
        let part = |part: &&[u8]| {
            format!("{}{}", String::from_utf8_lossy(part), if part.len() == LONGEST_NAME { "…" } else { "" })
        };
        let within = parts.iter().map(part).collect::<Vec<_>>().join("/");
        let name = match &within[..] {
            _ if is_whole && !parts.is_empty() => self.path(device, format!("/{within}"), holds_data),
            _ if parts.len() > 1 => format!("…/{within}"),
            // These have only the name of their kind.
            "" if parts.is_empty() => self.path(device, "/".to_owned(), false),
            "" => "pipe".to_owned(),
            _ => within,
        };
        if self.recent.len() >= MOST_FILES {
            self.older = mem::take(&mut self.recent);
        }
        self.recent.insert(
            id,
            File {
                name: name.into(),
                device: (holds_data && is_whole | (parts.len() > 1)).then_some(device),
            },
        );
    }

    fn path(&mut self, device: DeviceNumber, within: String, may_be_new: bool) -> String {
        if may_be_new && !self.mounts.iter().any(|mount| mount.device == device) {
            self.mounts = Some(self.owner.mounts())
                .filter(|now| !now.is_empty())
                .unwrap_or(mem::take(&mut self.mounts));
        }
        let through = |mount: &Mount| {
            let rest = within
                .strip_prefix(mount.root.trim_end_matches('/'))
                .filter(|rest| rest.is_empty() || rest.starts_with('/'))?;
            Some(format!("{}{rest}", mount.path.trim_end_matches('/')))
        };
        let paths: Vec<_> =
            self.mounts.iter().filter(|mount| mount.device == device).filter_map(through).collect();
        let own = paths.iter().find_map(|path| path.strip_prefix(self.directory.as_ref()?));
        own.or(paths.first().map(String::as_str)).map_or_else(|| format!("…{within}"), str::to_owned)
    }
}
