//! A host in a temporary folder.

use std::{fs, os::unix::fs::symlink, path::PathBuf};

use tempfile::TempDir;
use waitscope_host::Host;

pub const PID: u32 = 7;

pub struct MadeUp(TempDir);

impl MadeUp {
    /// Its one process has this name, and the host's root for its own.
    pub fn running(name: &str) -> Self {
        let host = Self(TempDir::new().unwrap());
        let stat = format!("{PID} ({name}) S 1 7 7 0 -1 0 0 0 0 0 0 0 0 0 20 0 1 0 100 0 0");
        host.write("proc/7/stat", stat.as_bytes());
        host.write("proc/7/status", b"Tgid:\t7\nUid:\t0\t0\nGid:\t0\t0\nGroups:\t\n");
        host.write("proc/7/cmdline", format!("{name}\0").as_bytes());
        host.link("proc/7/root", "");
        host
    }

    pub fn host(&self) -> Host {
        Host::under(self.0.path())
    }

    pub fn path(&self, file: &str) -> PathBuf {
        self.0.path().join(file)
    }

    pub fn write(&self, file: &str, content: &[u8]) {
        let path = self.path(file);
        let write = || fs::write(&path, content);
        write().or_else(|_| fs::create_dir_all(path.parent().unwrap()).and_then(|()| write())).unwrap();
    }

    pub fn link(&self, file: &str, target: &str) {
        symlink(self.path(target), self.path(file)).unwrap();
    }
}
