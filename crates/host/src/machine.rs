//! The machine as a whole.

use std::{
    fs,
    io::{self, BufRead},
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
};

use nix::time::{ClockId, clock_gettime};

use crate::Process;

/// The kernel gives its first pid namespace this fixed inode number.
const FIRST_PID_NAMESPACE: u64 = 0xEFFF_FFFC;

/// The capabilities that matter here, by their bit numbers.
#[derive(Clone, Copy, Debug)]
pub enum Capability {
    SysPtrace = 19,
    SysAdmin = 21,
}

#[derive(Clone, Debug)]
pub struct Host {
    root: PathBuf,
}

impl Host {
    /// The machine that this program runs on.
    pub fn local() -> Self {
        Self::under("/")
    }

    pub fn under(root: impl Into<PathBuf>) -> Self {
        Self { root: root.into() }
    }

    pub fn path(&self, relative: impl AsRef<Path>) -> PathBuf {
        self.root.join(relative)
    }

    pub fn process(&self, pid: u32) -> Process {
        Process::at(pid, self.path(format!("proc/{pid}")))
    }

    pub fn processes(&self) -> io::Result<Vec<Process>> {
        let mut pids: Vec<u32> = fs::read_dir(self.path("proc"))?
            .filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok())
            .collect();
        pids.sort_unstable();
        Ok(pids.into_iter().map(|pid| self.process(pid)).collect())
    }

    pub fn name(&self) -> Option<String> {
        self.line("proc/sys/kernel/hostname")
    }

    pub fn kernel(&self) -> Option<String> {
        self.line("proc/sys/kernel/osrelease")
    }

    pub fn boot_id(&self) -> Option<String> {
        self.line("proc/sys/kernel/random/boot_id")
    }

    pub fn online_cpus(&self) -> io::Result<Vec<u32>> {
        let path = self.path("sys/devices/system/cpu/online");
        let list = fs::read_to_string(&path)?;
        parse_cpu_list(list.trim())
            .ok_or_else(|| io::Error::other(format!("{} holds {list:?}, not a list of CPUs", path.display())))
    }

    /// Whether this program has `capability`.
    pub fn grants(&self, capability: Capability) -> bool {
        let status = fs::read_to_string(self.path("proc/self/status")).unwrap_or_default();
        let mask = status.lines().find_map(|line| line.strip_prefix("CapEff:"));
        let mask = mask.and_then(|mask| u64::from_str_radix(mask.trim(), 16).ok());
        mask.is_some_and(|mask| mask >> capability as u32 & 1 == 1)
    }

    /// Whether the pids that this program sees are the kernel's own, as they are not in a container.
    pub fn shows_kernel_pids(&self) -> bool {
        fs::metadata(self.path("proc/self/ns/pid")).map_or(true, |link| link.ino() == FIRST_PID_NAMESPACE)
    }

    /// Whether this program's monotonic clock is the kernel's own, as it is not in a time namespace.
    pub fn shows_kernel_clock(&self) -> bool {
        let offsets = fs::read_to_string(self.path("proc/self/timens_offsets")).unwrap_or_default();
        let monotonic = offsets.lines().find_map(|line| line.strip_prefix("monotonic"));
        monotonic.is_none_or(|offset| offset.split_whitespace().all(|part| part == "0"))
    }

    /// How long a hypervisor has kept the CPUs from running since boot, in nanoseconds.
    pub fn stolen_time(&self) -> Option<u64> {
        const NANOSECONDS_A_TICK: u64 = 10_000_000;
        let mut first_line = String::new();
        io::BufReader::new(fs::File::open(self.path("proc/stat")).ok()?).read_line(&mut first_line).ok()?;
        first_line.split_whitespace().nth(8)?.parse::<u64>().ok()?.checked_mul(NANOSECONDS_A_TICK)
    }

    /// A small file of the kernel's, without the space around it.
    pub fn line(&self, relative: &str) -> Option<String> {
        Some(fs::read_to_string(self.path(relative)).ok()?.trim().to_owned())
    }
}

fn parse_cpu_list(list: &str) -> Option<Vec<u32>> {
    let mut cpus = Vec::new();
    for range in list.split(',') {
        let (first, last) = range.split_once('-').unwrap_or((range, range));
        cpus.extend((first.parse::<u16>().ok()?..=last.parse().ok()?).map(u32::from));
        (cpus.len() <= 1 << 16).then_some(())?;
    }
    Some(cpus)
}

/// Nanoseconds on the clock that the probes use.
pub fn monotonic_now() -> u64 {
    read_clock(ClockId::CLOCK_MONOTONIC)
}

/// Nanoseconds of CPU time that the calling thread has used.
pub fn thread_cpu_time() -> u64 {
    read_clock(ClockId::CLOCK_THREAD_CPUTIME_ID)
}

fn read_clock(clock: ClockId) -> u64 {
    let time = clock_gettime(clock).expect("Linux always has this clock");
    std::time::Duration::from(time).as_nanos() as u64
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cpu_lists_may_have_gaps() {
        assert_eq!(parse_cpu_list("0-2,5,8-9"), Some(vec![0, 1, 2, 5, 8, 9]));
        assert_eq!(parse_cpu_list(""), None);
    }

    #[test]
    fn capabilities_and_clock_offsets_are_read() {
        let root = tempfile::tempdir().unwrap();
        let own = root.path().join("proc/self");
        fs::create_dir_all(&own).unwrap();
        fs::write(own.join("status"), "CapPrm:\tffffffffff\nCapEff:\t0000008000080000\n").unwrap();
        fs::write(own.join("timens_offsets"), "monotonic 86400 0\nboottime 0 0\n").unwrap();
        let host = Host::under(root.path());
        assert!(host.grants(Capability::SysPtrace));
        assert!(!host.grants(Capability::SysAdmin));
        assert!(!host.shows_kernel_clock());
    }
}
