//! A cgroup of either version for a throwaway server, removed when it is dropped.

use std::{
    cell::RefCell,
    fs,
    path::{Path, PathBuf},
};

use waitscope_host::{Cgroups, DeviceNumber, Host};

use crate::{Error, scene::pause, system};

pub struct Cgroup {
    folder: PathBuf,
    /// What to write where to take each limit off again.
    limits: RefCell<Vec<(&'static str, String)>>,
}

impl Cgroup {
    /// It is named as the server's folder is. `controller` has its name of version 1.
    pub fn folder_for(controller: &str, server: &Path) -> Result<PathBuf, Error> {
        let (host, name) = (Host::local(), server.file_name().unwrap_or_default());
        let cgroups = Cgroups::of(&host);
        let newer_name = if controller == "blkio" { "io" } else { controller };
        let offers = |top: &&str| {
            let enabled = fs::read_to_string(Path::new(top).join("cgroup.subtree_control"));
            enabled.is_ok_and(|names| names.split_whitespace().any(|name| name == newer_name))
        };
        let parent = match cgroups.hierarchy(controller) {
            // Under our own, the server stays within any limits that we have.
            Some((_, true)) => cgroups.folder(&host.process(std::process::id()), controller),
            // In version 2, only the top one can have both processes and controlled children.
            Some((mount, false)) => Some(&mount.path[..]).filter(offers).map(PathBuf::from),
            None => None,
        };
        let remedy = || {
            format!(
                "the cgroup controller `{newer_name}`. Enable it in /sys/fs/cgroup/cgroup.subtree_control"
            )
        };
        parent.map(|parent| parent.join(name)).ok_or_else(|| Error::Lacks(remedy()))
    }

    pub fn holding(folder: PathBuf, server: u32) -> Result<Self, Error> {
        fs::create_dir(&folder).map_err(system("make a cgroup"))?;
        let cgroup = Self { folder, limits: RefCell::default() };
        cgroup.write("cgroup.procs", &server.to_string())?;
        let children = fs::read_to_string(format!("/proc/{server}/task/{server}/children"));
        for child in children.map_err(system("list the server's processes"))?.split_whitespace() {
            // It may have ended.
            let _ = cgroup.write("cgroup.procs", child);
        }
        Ok(cgroup)
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    pub fn name(&self) -> String {
        self.folder.file_name().unwrap_or_default().to_string_lossy().into_owned()
    }

    fn write(&self, file: &str, value: &str) -> Result<(), Error> {
        fs::write(self.folder.join(file), value).map_err(system(&format!("write a cgroup's {file}")))
    }

    /// Takes the file, the limit and no limit, for version 1 and for version 2.
    fn limit(&self, [older, newer]: [(&'static str, String, String); 2]) -> Result<(), Error> {
        let (file, limit, none) = if self.folder.join(newer.0).exists() { newer } else { older };
        self.limits.borrow_mut().push((file, none));
        self.write(file, &limit)
    }

    pub fn limit_cpu(&self, percent: u32) -> Result<(), Error> {
        let quota = (percent * 1000).to_string();
        self.limit([("cpu.cfs_quota_us", quota.clone(), "-1".into()), ("cpu.max", quota, "max".into())])
    }

    pub fn limit_memory(&self, megabytes: u32) -> Result<(), Error> {
        let size = format!("{megabytes}M");
        self.limit([("memory.limit_in_bytes", size.clone(), "-1".into()), ("memory.max", size, "max".into())])
    }

    pub fn limit_io(&self, device: DeviceNumber, reads: bool, per_second: u32) -> Result<(), Error> {
        let (file, key) = match reads {
            true => ("blkio.throttle.read_iops_device", "riops"),
            false => ("blkio.throttle.write_iops_device", "wiops"),
        };
        self.limit_device(device, file, key, per_second)
    }

    /// One page then takes over a minute.
    pub fn stall_writes(&self, device: DeviceNumber) -> Result<(), Error> {
        self.limit_device(device, "blkio.throttle.write_bps_device", "wbps", 100)
    }

    fn limit_device(
        &self,
        device: DeviceNumber,
        file: &'static str,
        key: &str,
        per_second: u32,
    ) -> Result<(), Error> {
        self.limit([
            (file, format!("{device} {per_second}"), format!("{device} 0")),
            ("io.max", format!("{device} {key}={per_second}"), format!("{device} {key}=max")),
        ])
    }

    pub fn lift_limits(&self) {
        self.limits.take().iter().for_each(|(file, none)| drop(self.write(file, none)));
    }
}

impl Drop for Cgroup {
    fn drop(&mut self) {
        // The last of its processes may still be on their way out.
        for _ in 0..500 {
            if fs::remove_dir(&self.folder).is_ok() {
                break;
            }
            pause(10);
        }
    }
}
