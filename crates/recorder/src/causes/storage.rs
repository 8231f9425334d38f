//! Naming the device, mount and limit that an I/O met, as the host shows them now.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use waitscope_host::{Cgroups, DeviceNumber, Host, IoLimit, Mount, Process};
use waitscope_model::{Stage, Step};

use super::{
    definitions::File,
    path::{Io, IoStage},
};

/// It remembers answers, so it should live for a second and no more.
pub struct Storage<'a> {
    host: &'a Host,
    cgroups: &'a Cgroups,
    main: Process,
    mounts: Option<Vec<Mount>>,
    disks: FxHashMap<DeviceNumber, Option<(DeviceNumber, Arc<str>)>>,
    limits: FxHashMap<u32, Vec<IoLimit>>,
}

impl<'a> Storage<'a> {
    pub fn new(host: &'a Host, cgroups: &'a Cgroups, main_pid: u32) -> Self {
        let (disks, limits) = Default::default();
        Self { host, cgroups, main: host.process(main_pid), mounts: None, disks, limits }
    }

    /// Adds the steps up to the file, and gives whether the file may follow.
    pub fn describe(&mut self, io: &Io, file: Option<&File>, reads: bool, steps: &mut Vec<Step>) -> bool {
        steps.extend(io.shortage.map(Step::Memory));
        let mount = file.filter(|file| file.device.major == 0).and_then(|file| self.mount(file.device));
        // Some file systems have a number of their own, and a real device under it.
        let source =
            mount.as_ref().and_then(|mount| self.host.device_number(mount.source.strip_prefix("/dev/")?));
        let journal = io.journal.and_then(|name| {
            self.host.device_number(name.to_string().strip_prefix("jbd2/")?.rsplit_once('-')?.0)
        });
        let devices = [io.device.map(DeviceNumber::packed), file.map(|file| file.device), source, journal];
        let disks: Vec<_> = devices.into_iter().flatten().filter_map(|device| self.disk(device)).collect();
        let Some((_, name)) = disks.first() else {
            let has_mount = mount.is_some();
            steps.extend(mount.map(|Mount { path, file_system, .. }| Step::Mount { path, file_system }));
            return has_mount;
        };
        steps.push(Step::Device(name.to_string()));
        let stage = match io.stage {
            Some(IoStage::InDevice) => Stage::InDevice,
            Some(IoStage::Queued) => Stage::Queued,
            Some(IoStage::Held { pid }) => self.throttle(pid, &disks, reads).unwrap_or(Stage::Queued),
            None if io.journal.is_some() => Stage::FileSystem,
            None => return true,
        };
        steps.push(Step::Stage(stage));
        true
    }

    /// `device` is as the probes give it.
    pub fn disk_name(&mut self, device: u32) -> Option<Arc<str>> {
        self.disk(DeviceNumber::packed(device)).map(|(_, name)| name)
    }

    fn mount(&mut self, device: DeviceNumber) -> Option<Mount> {
        let mounts = self.mounts.get_or_insert_with(|| self.main.mounts());
        mounts.iter().find(|mount| mount.device == device).cloned()
    }

    fn disk(&mut self, device: DeviceNumber) -> Option<(DeviceNumber, Arc<str>)> {
        let find = || {
            let disk = self.host.disk_of(device);
            Some((disk, self.host.device_name(disk)?.into()))
        };
        self.disks.entry(device).or_insert_with(find).clone()
    }

    fn throttle(&mut self, pid: u32, disks: &[(DeviceNumber, Arc<str>)], reads: bool) -> Option<Stage> {
        let find = || {
            let process = self.host.process(pid);
            self.cgroups.io_limits(if process.stat().is_ok_and(|it| !it.has_ended()) {
                &process
            } else {
                &self.main
            })
        };
        let limits = self.limits.entry(pid).or_insert_with(find);
        let applies =
            |limit: &&IoLimit| limit.on_reads == reads && disks.iter().any(|(disk, _)| *disk == limit.device);
        let first = limits.iter().find(applies)?;
        let rates: Vec<_> = limits
            .iter()
            .filter(applies)
            .filter(|it| it.cgroup == first.cgroup)
            .map(|it| &it.rate[..])
            .collect();
        Some(Stage::Throttled { cgroup: first.cgroup.clone(), limit: rates.join(" and ") })
    }
}
