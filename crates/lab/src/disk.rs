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

pub(crate) struct Disk {
    /// Loop devices by their paths, each on top of the one before.
    layers: Vec<String>,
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
        let image = disk.folder.path().join("image");
        File::create(&image).and_then(|file| file.set_len(BYTES)).map_err(system("make a disk image"))?;
        disk.layers.push(run("losetup", &["--find", "--show"], &image)?);
        disk.layers.push(run(
            "losetup",
            &["--find", "--show", "--direct-io=on"],
            Path::new(&disk.layers[0]),
        )?);
        run(
            "mkfs.ext4",
            &["-q", "-b", "4096", "-E", "nodiscard,lazy_journal_init=1"],
            Path::new(&disk.layers[1]),
        )?;
        run("mount", &["-o", "noinit_itable", &disk.layers[1]], &disk.path())?;
        disk.is_mounted = true;
        Ok(disk)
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
        self.layers.last().map_or("", |path| path.trim_start_matches("/dev/"))
    }

    /// Of the upper device, or else of the lower.
    pub fn number(&self, upper: bool) -> Result<DeviceNumber, Error> {
        let name = self.layers[usize::from(upper)].trim_start_matches("/dev/");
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
        // One that is still in use is detached when its last user lets go.
        self.layers.iter().rev().for_each(|device| drop(run("losetup", &["--detach"], Path::new(device))));
    }
}
