//! Where the names of a stripped module may be.

use std::{
    env,
    fs::{self, DirBuilder, File},
    io::{self, Read},
    os::{
        fd::AsRawFd,
        unix::fs::{DirBuilderExt, OpenOptionsExt},
    },
    path::{Path, PathBuf},
    process::{self, Command, Stdio},
};

use crate::MOST_BYTES;

#[derive(Clone, Debug, Default)]
pub struct DebugSearch {
    roots: Vec<PathBuf>,
    servers: Vec<String>,
    cache: PathBuf,
}

/// Opening a device or a pipe can have effects, so this looks first. Nor does it wait for the holder of a lease.
pub fn open_ordinary(path: &Path) -> io::Result<File> {
    let handle = File::options().read(true).custom_flags(libc::O_PATH).open(path)?;
    if !handle.metadata()?.is_file() {
        return Err(io::Error::other("it is no ordinary file"));
    }
    File::options()
        .read(true)
        .custom_flags(libc::O_NONBLOCK)
        .open(format!("/proc/self/fd/{}", handle.as_raw_fd()))
}

/// MiniDebugInfo is an ELF file in xz. Of a damaged one, this gives what does not parse.
pub fn unpack(packed: &[u8]) -> Vec<u8> {
    let mut bytes = Vec::new();
    match lzma_rust2::XzReader::new_mem_limit(packed, true, (MOST_BYTES >> 10) as u32)
        .take(MOST_BYTES)
        .read_to_end(&mut bytes)
    {
        Ok(_) => bytes,
        Err(_) => Vec::new(),
    }
}

impl DebugSearch {
    /// Looks among the debug packages under a process's `root`, and then among the host's.
    pub fn under(root: &Path) -> Self {
        Self { roots: vec![root.to_owned(), "/".into()], ..Self::default() }
    }

    /// Also asks the servers in `DEBUGINFOD_URLS`, and shares its cache with elfutils' tools.
    pub fn with_debuginfod(self) -> Result<Self, String> {
        let servers = env::var("DEBUGINFOD_URLS").unwrap_or_default();
        let servers = servers.split_whitespace().filter(|it| it.starts_with("http"));
        let servers: Vec<_> = servers.map(|it| it.trim_end_matches('/').to_owned()).collect();
        if servers.is_empty() {
            return Err("DEBUGINFOD_URLS names no server. sudo leaves it out, unless it is set as in \
                        `sudo DEBUGINFOD_URLS=https://debuginfod.debian.net waitscope ...`"
                .to_owned());
        }
        if let Err(error) = Command::new("curl").arg("--version").output() {
            return Err(format!("it downloads with curl, which did not run ({error}). Install curl"));
        }
        let folder = |name, rest| env::var_os(name).map(|it| Path::new(&it).join(rest));
        let cache = folder("DEBUGINFOD_CACHE_PATH", "")
            .or_else(|| folder("XDG_CACHE_HOME", "debuginfod_client"))
            .or_else(|| folder("HOME", ".cache/debuginfod_client"))
            .ok_or("there is no folder for its downloads. Set DEBUGINFOD_CACHE_PATH")?;
        Ok(Self { servers, cache, ..self })
    }

    /// Candidates, whose own build id has yet to be checked. A server is asked only when its turn comes.
    pub(super) fn files(&self, build_id: &[u8]) -> impl Iterator<Item = File> {
        let id: String = build_id.iter().map(|byte| format!("{byte:02x}")).collect();
        let (head, rest) = id.split_at(id.len().min(2));
        let in_packages = format!("usr/lib/debug/.build-id/{head}/{rest}.debug");
        let installed = self.roots.iter().map(move |root| root.join(&in_packages));
        let downloaded = self.servers.iter().filter_map(move |server| self.download(server, &id));
        installed.chain(downloaded).filter_map(|path| open_ordinary(&path).ok())
    }

    fn download(&self, server: &str, id: &str) -> Option<PathBuf> {
        let folder = self.cache.join(id);
        let (path, partial) = (folder.join("debuginfo"), folder.join(format!("debuginfo.{}", process::id())));
        // Those tools note a miss by an empty file.
        if path.metadata().is_ok_and(|it| it.len() > 0) {
            return Some(path);
        }
        DirBuilder::new().recursive(true).mode(0o700).create(&folder).ok()?;
        let mut curl = Command::new("curl");
        curl.args(["--disable", "--fail", "--silent", "--location", "--proto", "=http,https"]);
        curl.args(["--connect-timeout", "5", "--speed-time", "30", "--speed-limit", "10000"]);
        curl.arg(format!("{server}/buildid/{id}/debuginfo")).stdin(Stdio::null());
        let status = curl.stdout(File::create_new(&partial).ok()?).status();
        if status.is_ok_and(|it| it.success()) && fs::rename(&partial, &path).is_ok() {
            return Some(path);
        }
        // The folder stays if other tools keep something in it.
        let _ = fs::remove_file(&partial).and_then(|()| fs::remove_dir(&folder));
        None
    }
}
