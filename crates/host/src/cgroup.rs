//! The limits that cgroups of either version put on a process.

use std::{
    fs,
    path::{Component, Path, PathBuf},
};

use crate::{DeviceNumber, Host, Mount, Process};

/// Each limit's file in version 1, its key in version 2, whether it is on reads, and its unit.
const IO_LIMITS: [(&str, &str, bool, &str); 4] = [
    ("blkio.throttle.read_iops_device", "riops", true, "reads"),
    ("blkio.throttle.read_bps_device", "rbps", true, "bytes read"),
    ("blkio.throttle.write_iops_device", "wiops", false, "writes"),
    ("blkio.throttle.write_bps_device", "wbps", false, "bytes written"),
];

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct IoLimit {
    pub cgroup: String,
    pub device: DeviceNumber,
    pub on_reads: bool,
    /// Such as `50 reads a second`.
    pub rate: String,
}

/// Where the hierarchies are mounted.
#[derive(Clone, Debug)]
pub struct Cgroups {
    host: Host,
    mounts: Vec<Mount>,
}

impl Cgroups {
    pub fn of(host: &Host) -> Self {
        let mut mounts = Process::at(0, host.path("proc/self")).mounts();
        mounts.retain(|mount| mount.file_system.starts_with("cgroup"));
        Self { host: host.clone(), mounts }
    }

    /// The hierarchy that has the controller with this name in version 1, and whether it is of that version.
    pub fn hierarchy(&self, controller: &str) -> Option<(&Mount, bool)> {
        let has_it = |mount: &&Mount| mount.options.split(',').any(|option| option == controller);
        let older = self.mounts.iter().find(has_it).map(|mount| (mount, true));
        older.or_else(|| Some((self.mounts.iter().find(|mount| mount.file_system == "cgroup2")?, false)))
    }

    /// The process's cgroup and those above it: each one's name and folder. `None` if it lies outside the mount, as
    /// it may from within a container.
    pub fn lineage(&self, process: &Process, controller: &str) -> Option<Vec<(String, PathBuf)>> {
        let (mount, is_older) = self.hierarchy(controller)?;
        let memberships = process.cgroups()?;
        let own = memberships.lines().find_map(|line| {
            let (controllers, path) = line.split_once(':')?.1.split_once(':')?;
            let wanted = if is_older { controller } else { "" };
            controllers.split(',').any(|it| it == wanted).then_some(path)
        })?;
        let within = Path::new(own).strip_prefix(&mount.root).ok()?;
        if within.components().any(|part| part == Component::ParentDir) {
            return None;
        }
        let top = self.host.path(mount.path.trim_start_matches('/'));
        let with_folder = |name: &Path| {
            Some((name.to_string_lossy().into_owned(), top.join(name.strip_prefix(&mount.root).ok()?)))
        };
        Some(Path::new(own).ancestors().filter_map(with_folder).collect())
    }

    pub fn folder(&self, process: &Process, controller: &str) -> Option<PathBuf> {
        self.lineage(process, controller)?.into_iter().next().map(|(_, folder)| folder)
    }

    /// The cgroup with the smallest quota.
    pub fn cpu_quota(&self, process: &Process) -> Option<String> {
        let cpus = |folder: &Path| {
            let read = |file| fs::read_to_string(folder.join(file)).ok();
            let both =
                read("cpu.max").or_else(|| Some(read("cpu.cfs_quota_us")? + &read("cpu.cfs_period_us")?))?;
            let mut numbers = both.split_whitespace().map(|number| number.parse::<u64>().ok());
            Some(numbers.next()?? as f64 / numbers.next()?? as f64)
        };
        let quotas =
            self.lineage(process, "cpu")?.into_iter().filter_map(|(name, at)| Some((cpus(&at)?, name)));
        quotas.min_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, name)| name)
    }

    /// Those of the process's own cgroup first.
    pub fn io_limits(&self, process: &Process) -> Vec<IoLimit> {
        let mut limits = Vec::new();
        let mut lineage = self.lineage(process, "blkio").unwrap_or_default();
        // In version 1, they do not bind the cgroups below.
        if self.hierarchy("blkio").is_some_and(|(_, is_older)| is_older) {
            lineage.truncate(1);
        }
        for (cgroup, folder) in lineage {
            let read = |file| fs::read_to_string(folder.join(file)).unwrap_or_default();
            let newer = read("io.max");
            for (file, key, on_reads, unit) in IO_LIMITS {
                let limit = |line: &str| {
                    let (device, values) = line.split_once(' ')?;
                    let value = values.split(' ').find_map(|it| it.strip_prefix(key)?.strip_prefix('='));
                    let rate = format!("{} {unit} a second", value.unwrap_or(values).parse::<u64>().ok()?);
                    Some(IoLimit { cgroup: cgroup.clone(), device: device.parse().ok()?, on_reads, rate })
                };
                limits.extend(newer.lines().chain(read(file).lines()).filter_map(limit));
            }
        }
        limits
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn limits_with(files: &[(&str, &str)]) -> (Option<String>, Vec<String>) {
        let root = tempfile::tempdir().unwrap();
        let host = Host::under(root.path());
        for (path, text) in files {
            fs::create_dir_all(host.path(path).parent().unwrap()).unwrap();
            fs::write(host.path(path), text).unwrap();
        }
        let (cgroups, process) = (Cgroups::of(&host), host.process(7));
        let describe = |limit: IoLimit| format!("{} {} {}", limit.cgroup, limit.device, limit.rate);
        (cgroups.cpu_quota(&process), cgroups.io_limits(&process).into_iter().map(describe).collect())
    }

    #[test]
    fn version_2_limits_are_found_above_the_process() {
        let (quota, io) = limits_with(&[
            ("proc/self/mountinfo", "1 0 0:2 / /cg rw - cgroup2 cgroup2 rw\n"),
            ("proc/7/cgroup", "0::/pod/pg\n"),
            ("cg/pod/pg/cpu.max", "max 100000\n"),
            ("cg/pod/cpu.max", "50000 100000\n"),
            ("cg/pod/io.max", "8:0 rbps=max wbps=1000 riops=50 wiops=max\n"),
        ]);
        assert_eq!(quota.unwrap(), "/pod");
        assert_eq!(io, ["/pod 8:0 50 reads a second", "/pod 8:0 1000 bytes written a second"]);
    }

    #[test]
    fn version_1_has_a_hierarchy_for_each_controller() {
        let (quota, io) = limits_with(&[
            (
                "proc/self/mountinfo",
                "1 0 0:2 / /c rw - cgroup cgroup rw,cpu,cpuacct\n2 0 0:3 / /b rw - cgroup cgroup rw,blkio\n",
            ),
            ("proc/7/cgroup", "2:blkio:/slow\n1:cpu,cpuacct:/free\n0::/\n"),
            ("c/free/cpu.cfs_quota_us", "-1\n"),
            ("c/free/cpu.cfs_period_us", "100000\n"),
            ("b/slow/blkio.throttle.write_iops_device", "7:1 20\n"),
            ("b/blkio.throttle.read_iops_device", "7:1 5\n"),
        ]);
        assert_eq!((quota, io), (None, vec!["/slow 7:1 20 writes a second".to_owned()]));
    }

    #[test]
    fn the_limit_of_our_own_container_is_not_that_of_a_process_outside() {
        let quota = |root: &str, path: &str| {
            let mounts = format!("1 0 0:2 {root} /cg rw - cgroup2 cgroup2 rw\n");
            let files =
                [("proc/self/mountinfo", &mounts[..]), ("proc/7/cgroup", "0::/../pg\n"), (path, "1 2\n")];
            limits_with(&files).0
        };
        assert_eq!(quota("/", "cg/cpu.max"), None);
        assert_eq!(quota("/..", "cg/pg/cpu.max").unwrap(), "/../pg");
    }
}
