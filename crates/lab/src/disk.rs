//! File systems of our own, unmounted and removed when they are dropped.

use std::{
    fs::{self, File},
    io::ErrorKind,
    os::unix::{fs::PermissionsExt, process::CommandExt},
    path::{Path, PathBuf},
    process::Command,
};

use tempfile::TempDir;
use waitscope_host::{DeviceNumber, Host};

use crate::{Error, system};

const BYTES: u64 = 512 << 20;

/// A loop device, detached when it is dropped.
pub struct Loop {
    path: String,
    /// Settings of its queue outlast its use, so they are put back.
    changed: Vec<(String, String)>,
}

/// A file system that takes no writes until this is dropped.
pub struct Frozen(PathBuf);

pub struct Disk {
    /// Each is on top of the one before.
    layers: Vec<Loop>,
    is_mounted: bool,
    /// It is root's, so that the server cannot change what these paths lead to.
    folder: TempDir,
}

/// Gives what the program printed.
pub(crate) fn run(program: &'static str, arguments: &[&str], path: &Path) -> Result<String, Error> {
    let mut command = Command::new(program);
    // In a group of its own, Ctrl-C cannot stop it halfway.
    command.env("PATH", "/usr/sbin:/usr/bin:/sbin:/bin").process_group(0);
    let output = command.args(arguments).arg(path).output().map_err(|cause| match cause.kind() {
        ErrorKind::NotFound => Error::Lacks(format!("the program `{program}`. Install it")),
        _ => system(&format!("run {program}"))(cause),
    })?;
    if !output.status.success() {
        return Err(Error::Program { program, output: String::from_utf8_lossy(&output.stderr).into() });
    }
    Ok(String::from_utf8_lossy(&output.stdout).trim().to_owned())
}

impl Loop {
    /// With `direct`, its I/O bypasses the page cache of what is under it.
    pub fn on(file: &Path, direct: bool) -> Result<Self, Error> {
        let mode = if direct { "--direct-io=on" } else { "--direct-io=off" };
        Ok(Self { path: run("losetup", &["--find", "--show", mode], file)?, changed: Vec::new() })
    }

    pub fn on_new(file: &Path, bytes: u64, direct: bool) -> Result<Self, Error> {
        File::create(file).and_then(|file| file.set_len(bytes)).map_err(system("make a disk image"))?;
        Self::on(file, direct)
    }

    pub fn path(&self) -> &Path {
        Path::new(&self.path)
    }

    pub fn name(&self) -> &str {
        self.path.trim_start_matches("/dev/")
    }

    pub fn limit_request_size(&mut self, kibibytes: u32) -> Result<(), Error> {
        let setting = format!("/sys/block/{}/queue/max_sectors_kb", self.name());
        self.changed.push((
            setting.clone(),
            fs::read_to_string(&setting).map_err(system("read a device's setting"))?,
        ));
        fs::write(setting, kibibytes.to_string()).map_err(system("limit a device's requests"))
    }
}

impl Drop for Loop {
    fn drop(&mut self) {
        self.changed.iter().rev().for_each(|(setting, before)| drop(fs::write(setting, before)));
        // One that is still in use is detached when its last user lets go.
        let _ = run("losetup", &["--detach"], self.path());
    }
}

impl Drop for Frozen {
    fn drop(&mut self) {
        let _ = run("fsfreeze", &["--unfreeze"], &self.0);
    }
}

impl Disk {
    fn unmounted(parent: &Path) -> Result<Self, Error> {
        let mut builder = tempfile::Builder::new();
        let folder = builder.prefix("waitscope-disk-").tempdir_in(parent).map_err(system("make a folder"))?;
        let disk = Self { layers: Vec::new(), is_mounted: false, folder };
        let open_up = || fs::set_permissions(disk.folder.path(), fs::Permissions::from_mode(0o711));
        open_up().and_then(|()| fs::create_dir(disk.path())).map_err(system("make a mount point"))?;
        Ok(disk)
    }

    /// A loop device on another. A limit on the lower one makes the upper one slow, as even its own
    /// statistics show.
    pub fn stacked(parent: &Path) -> Result<Self, Error> {
        let mut disk = Self::unmounted(parent)?;
        disk.layers.push(Loop::on_new(&disk.folder.path().join("image"), BYTES, false)?);
        disk.layers.push(Loop::on(disk.layers[0].path(), true)?);
        let options = ["-q", "-b", "4096", "-E", "nodiscard,lazy_journal_init=1"];
        run("mkfs.ext4", &options, disk.layers[1].path())?;
        run("mount", &["-o", "noinit_itable", &disk.layers[1].path], &disk.path())?;
        disk.is_mounted = true;
        Ok(disk)
    }

    pub fn freeze(&self) -> Result<Frozen, Error> {
        run("fsfreeze", &["--freeze"], &self.path()).map(|_| Frozen(self.path()))
    }

    /// The device that its file system is on.
    pub fn device(&mut self) -> Option<&mut Loop> {
        self.layers.last_mut()
    }

    /// Like a network file system, it makes no block requests: a program answers, at this many bytes a second.
    pub fn remote(parent: &Path, read_rate: u32) -> Result<Self, Error> {
        let mut disk = Self::unmounted(parent)?;
        let store = disk.folder.path().join("store");
        fs::create_dir(&store).map_err(system("make a folder"))?;
        run("bindfs", &[&format!("--read-rate={read_rate}"), &store.to_string_lossy()], &disk.path())?;
        disk.is_mounted = true;
        Ok(disk)
    }

    pub fn path(&self) -> PathBuf {
        self.folder.path().join("mount")
    }

    pub fn name(&self) -> &str {
        self.layers.last().map_or("", Loop::name)
    }

    /// Of the upper device, or else of the lower.
    pub fn number(&self, upper: bool) -> Result<DeviceNumber, Error> {
        let name = self.layers[usize::from(upper)].name();
        Host::local()
            .device_number(name)
            .ok_or_else(|| Error::Lacks("/sys/class/block. Mount sysfs".to_owned()))
    }
}

impl Drop for Disk {
    fn drop(&mut self) {
        if self.is_mounted {
            let _ = run("umount", &["--lazy"], &self.path());
        }
        while self.layers.pop().is_some() {}
    }
}
