//! Block devices and mounts.

use std::{fmt, fs, str::FromStr};

use crate::Host;

/// The kernel numbers NVMe's devices under this one.
const EXTENDED_MAJOR: u32 = 259;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct DeviceNumber {
    pub major: u32,
    pub minor: u32,
}

impl DeviceNumber {
    /// From the form that the kernel uses within itself.
    pub fn packed(number: u32) -> Self {
        Self { major: number >> 20, minor: number & 0xf_ffff }
    }
}

impl FromStr for DeviceNumber {
    type Err = ();

    fn from_str(text: &str) -> Result<Self, ()> {
        let (major, minor) = text.trim().split_once(':').ok_or(())?;
        Ok(Self { major: major.parse().or(Err(()))?, minor: minor.parse().or(Err(()))? })
    }
}

impl fmt::Display for DeviceNumber {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{}:{}", self.major, self.minor)
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Disk {
    pub number: DeviceNumber,
    pub name: String,
    /// The same for devices that should be equally quick.
    pub model: Option<String>,
    /// It makes no requests of its own, but hands I/O on, as LVM and md do.
    pub is_volume: bool,
    /// It can write through its cache. Otherwise a flush follows such a write.
    pub forces_writes: bool,
}

impl Host {
    /// Such as `nvme0n1`. `None` for what is no block device.
    pub fn device_name(&self, device: DeviceNumber) -> Option<String> {
        match fs::read_link(self.path(format!("sys/dev/block/{device}"))) {
            Ok(target) => Some(target.file_name()?.to_string_lossy().into_owned()),
            Err(_) if device.major == EXTENDED_MAJOR => {
                self.listed_devices().into_iter().find(|(number, _)| *number == device).map(|(_, name)| name)
            }
            Err(_) => None,
        }
    }

    pub fn device_number(&self, name: &str) -> Option<DeviceNumber> {
        let name = Some(name).filter(|name| !name.contains('/'))?;
        match self.line(&format!("sys/class/block/{name}/dev")) {
            Some(number) => number.parse().ok(),
            None if name.starts_with("nvme") => {
                self.listed_devices().into_iter().find(|(_, it)| it == name).map(|(number, _)| number)
            }
            None => None,
        }
    }

    /// The paths of an NVMe device, such as `nvme0c1n1`, take its requests, but have their numbers only here.
    /// Older kernels list them as 0:0.
    fn listed_devices(&self) -> Vec<(DeviceNumber, String)> {
        let device = |line: &str| {
            let mut words = line.split_whitespace();
            let (major, minor) = (words.next()?.parse().ok()?, words.next()?.parse().ok()?);
            Some((DeviceNumber { major, minor }, words.next()?.to_owned())).filter(|_| major != 0)
        };
        self.line("proc/diskstats").unwrap_or_default().lines().filter_map(device).collect()
    }

    fn folder_of(&self, device: DeviceNumber) -> String {
        let by_number = format!("sys/dev/block/{device}");
        match self.path(&by_number).exists() {
            true => by_number,
            false => self.device_name(device).map_or(by_number, |name| format!("sys/block/{name}")),
        }
    }

    /// Every whole device that has a size, by name.
    pub fn disks(&self) -> Vec<Disk> {
        let entries = fs::read_dir(self.path("sys/block")).into_iter().flatten();
        let names = entries.filter_map(|entry| entry.ok()?.file_name().into_string().ok());
        let has_size =
            |name: &String| self.line(&format!("sys/block/{name}/size")).is_some_and(|it| it != "0");
        let mut disks: Vec<_> =
            names.filter(has_size).filter_map(|name| Some(self.disk(self.device_number(&name)?))).collect();
        disks.sort_by_cached_key(|disk| (disk.name.len(), disk.name.clone()));
        disks
    }

    /// One that sysfs does not show is named by its number.
    pub fn disk(&self, number: DeviceNumber) -> Disk {
        let folder = self.folder_of(number);
        let line = |name: &str| self.line(&format!("{folder}/{name}")).filter(|line| !line.is_empty());
        let has = |name: &str| self.path(&folder).join(name).exists();
        // A virtual disk has no model, and may stand for any storage.
        let model = line("device/model").map(|model| match line("queue/rotational").as_deref() {
            Some("1") => format!("{model}, rotating"),
            _ => model,
        });
        Disk {
            number,
            name: self.device_name(number).unwrap_or_else(|| number.to_string()),
            model: model.or_else(|| has("loop").then(|| "loop device".to_owned())),
            is_volume: has("queue") && !has("mq"),
            forces_writes: line("queue/fua").is_some_and(|it| it == "1"),
        }
    }

    /// How many requests it has ended, and how many it holds. `None` if it keeps no statistics.
    pub fn activity(&self, disk: DeviceNumber) -> Option<(u64, u64)> {
        let folder = self.folder_of(disk);
        let line = |name: &str| self.line(&format!("{folder}/{name}"));
        let numbers = |name: &str| {
            Some(line(name)?.split_whitespace().filter_map(|it| it.parse().ok()).collect::<Vec<u64>>())
        };
        let counters = numbers("stat").filter(|_| line("queue/iostats").is_some_and(|it| it == "1"))?;
        // Those of reads, writes, discards and flushes.
        let ended = [0, 4, 11, 15].iter().filter_map(|&at| counters.get(at).copied());
        let mut held = numbers("inflight")?;
        // In Linux 5.4, and RHEL before 8.5, a disk leaves out the requests of its partitions.
        if held.iter().all(|&count| count == 0) {
            let entries = fs::read_dir(self.path(&folder)).into_iter().flatten().flatten();
            let of_partition =
                |entry: fs::DirEntry| numbers(&format!("{}/inflight", entry.file_name().to_str()?));
            let is_folder = |entry: &fs::DirEntry| entry.file_type().is_ok_and(|it| it.is_dir());
            held.extend(entries.filter(is_folder).filter_map(of_partition).flatten());
        }
        Some((ended.fold(0, u64::saturating_add), held.into_iter().fold(0, u64::saturating_add)))
    }

    /// The disk that a partition is on. Anything else is its own disk.
    pub fn disk_of(&self, device: DeviceNumber) -> DeviceNumber {
        let partition = self.line(&format!("sys/dev/block/{device}/partition"));
        let disk = partition.and_then(|_| self.line(&format!("sys/dev/block/{device}/../dev")));
        disk.and_then(|number| number.parse().ok()).unwrap_or(device)
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Mount {
    pub id: u32,
    pub device: DeviceNumber,
    /// The folder of the file system that is mounted.
    pub root: String,
    pub path: String,
    pub file_system: String,
    pub source: String,
    pub options: String,
}

impl Mount {
    /// From a line of a `mountinfo` file.
    pub(crate) fn parse(line: &str) -> Option<Self> {
        let (own, of_file_system) = line.split_once(" - ")?;
        let (mut own, mut of_file_system) = (own.split(' '), of_file_system.split(' '));
        let unescape = |field: &str| {
            let escapes = [(r"\040", " "), (r"\011", "\t"), (r"\012", "\n"), (r"\043", "#"), (r"\134", r"\")];
            escapes.iter().fold(field.to_owned(), |text, (escape, plain)| text.replace(escape, plain))
        };
        Some(Self {
            id: own.next()?.parse().ok()?,
            device: own.nth(1)?.parse().ok()?,
            root: unescape(own.next()?),
            path: unescape(own.next()?),
            file_system: of_file_system.next()?.to_owned(),
            source: unescape(of_file_system.next()?),
            options: of_file_system.next()?.to_owned(),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_mount_may_have_spaces_and_optional_fields() {
        let mount =
            Mount::parse(r"61 29 0:52 / /srv/my\040data rw shared:3 - nfs4 filer:/pg\0432 rw,vers=4.2")
                .unwrap();
        assert_eq!(mount.device, DeviceNumber { major: 0, minor: 52 });
        assert_eq!([mount.path, mount.file_system, mount.source], ["/srv/my data", "nfs4", "filer:/pg#2"]);
    }

    #[test]
    fn a_partition_is_on_its_disk() {
        let root = tempfile::tempdir().unwrap();
        let host = Host::under(root.path());
        fs::create_dir_all(host.path("sys/devices/sda/sda2")).unwrap();
        fs::create_dir_all(host.path("sys/dev/block")).unwrap();
        fs::write(host.path("sys/devices/sda/dev"), "8:0\n").unwrap();
        fs::write(host.path("sys/devices/sda/sda2/partition"), "2\n").unwrap();
        std::os::unix::fs::symlink("../../devices/sda/sda2", host.path("sys/dev/block/8:2")).unwrap();
        let partition = DeviceNumber::packed(8 << 20 | 2);
        assert_eq!(host.device_name(partition).unwrap(), "sda2");
        assert_eq!(host.disk_of(partition).to_string(), "8:0");
    }

    fn host_with(files: &[(&str, &str)]) -> (tempfile::TempDir, Host) {
        let root = tempfile::tempdir().unwrap();
        let host = Host::under(root.path());
        for (path, text) in files {
            fs::create_dir_all(host.path(path).parent().unwrap()).unwrap();
            fs::write(host.path(path), text).unwrap();
        }
        (root, host)
    }

    #[test]
    fn a_partitions_requests_are_held_by_its_disk_and_count_once() {
        for of_disk in ["0 0", "2 1"] {
            let (_root, host) = host_with(&[
                ("sys/dev/block/8:0/queue/iostats", "1"),
                ("sys/dev/block/8:0/stat", "10 0 0 0 20 0 0 0 0 0 0"),
                ("sys/dev/block/8:0/inflight", of_disk),
                ("sys/dev/block/8:0/sda1/inflight", "2 0"),
                ("sys/dev/block/8:0/sda2/inflight", "0 1"),
            ]);
            assert_eq!(host.activity(DeviceNumber { major: 8, minor: 0 }), Some((30, 3)));
        }
    }

    #[test]
    fn the_hidden_path_of_an_nvme_device_is_a_disk() {
        let (_root, host) = host_with(&[
            ("proc/diskstats", " 259       0 nvme0c0n1 5 0 0\n   0       0 nvme1c1n1 5 0 0\n"),
            ("sys/block/nvme0c0n1/size", "2048"),
            ("sys/block/nvme0c0n1/device/model", "Quick"),
            ("sys/block/nvme1c1n1/size", "2048"),
        ]);
        let disks: Vec<_> = host.disks().into_iter().map(|it| (it.number, it.name, it.model)).collect();
        assert_eq!(disks, [(DeviceNumber::packed(259 << 20), "nvme0c0n1".into(), Some("Quick".into()))]);
    }
}
