//! What the kernel counts for a server on this host.

use std::{collections::BTreeMap, fs, path::PathBuf, time::Duration};

use nix::{
    time::{ClockId, clock_getcpuclockid},
    unistd::Pid,
};
use waitscope_host::{Host, Process};
use waitscope_sql::Product;

const TICK_S: f64 = 0.01;

/// A postmaster with its children, or a mariadbd.
#[derive(Clone, Copy, Debug)]
pub struct Processes {
    pub main: u32,
}

/// Totals at one moment.
pub struct Usage {
    cpu_s: BTreeMap<u32, f64>,
    /// Of children that have ended, which is known only in ticks.
    reaped_s: f64,
    /// Asked of block devices, so not found in the page cache. Only root and the server's user may know.
    pub read_bytes: Option<u64>,
}

fn seconds_on(clock: ClockId) -> Option<f64> {
    Some(Duration::from(clock.now().ok()?).as_secs_f64())
}

impl Processes {
    /// Another host may have the same numbers, so the process must also have the right name and age.
    pub(super) fn behind(product: Product, task: u32, age_s: f64) -> Option<Self> {
        let now = seconds_on(ClockId::CLOCK_BOOTTIME)?;
        let server_of = |process: Process| {
            let stat = process.stat().ok()?;
            let error_s = (now - stat.started as f64 * TICK_S - age_s).abs();
            let is_contained = || process.own_pid() != Some(process.pid);
            match (product, &stat.name[..]) {
                (Product::Postgres, "postgres" | "postmaster") => {
                    (error_s < 2.0 && process.own_pid() == Some(task)).then_some(stat.parent)
                }
                (Product::MariaDb, "mariadbd" | "mysqld") => {
                    let is_same = process.threads().contains(&task) || (error_s < 2.0 && is_contained());
                    (error_s < 10.0 && is_same).then_some(process.pid)
                }
                _ => None,
            }
        };
        Host::local().processes().ok()?.into_iter().find_map(server_of).map(|main| Self { main })
    }

    /// Its data folder, by a path that also leads into a container.
    pub fn data(self) -> PathBuf {
        format!("/proc/{}/cwd", self.main).into()
    }

    pub fn usage(self) -> Option<Usage> {
        let main = self.main;
        let children = fs::read_to_string(format!("/proc/{main}/task/{main}/children")).ok()?;
        let pids = children.split_whitespace().filter_map(|pid| pid.parse().ok()).chain([main]);
        let cpu_of =
            |pid: u32| Some((pid, seconds_on(clock_getcpuclockid(Pid::from_raw(pid as i32)).ok()?)?));
        let cpu_s: BTreeMap<_, _> = pids.filter_map(cpu_of).collect();

        let stat = fs::read_to_string(format!("/proc/{main}/stat")).ok()?;
        let reaped = stat.rsplit_once(") ")?.1.split(' ').skip(13).take(2);
        let reaped_s = reaped.filter_map(|ticks| ticks.parse::<f64>().ok()).sum::<f64>() * TICK_S;

        // The main process's figure takes in those of its children as they end.
        let read_by = |pid: &u32| {
            let counters = fs::read_to_string(format!("/proc/{pid}/io")).ok()?;
            counters.lines().find_map(|line| line.strip_prefix("read_bytes: ")?.parse::<u64>().ok())
        };
        let of_children: u64 = cpu_s.keys().filter(|&&pid| pid != main).filter_map(read_by).sum();
        let read_bytes = read_by(&main).map(|bytes| bytes + of_children);
        Some(Usage { cpu_s, reaped_s, read_bytes })
    }
}

impl Usage {
    pub fn cpu_s_since(&self, before: &Self) -> f64 {
        let grown = self.cpu_s.iter().map(|(pid, now)| now - before.cpu_s.get(pid).unwrap_or(&0.0));
        let gone = before.cpu_s.iter().filter(|(pid, _)| !self.cpu_s.contains_key(pid));
        let of_ended = self.reaped_s - before.reaped_s - gone.map(|(_, seconds)| seconds).sum::<f64>();
        // Less than this is the rounding of two figures to ticks.
        grown.sum::<f64>() + if of_ended > 2.5 * TICK_S { of_ended } else { 0.0 }
    }
}
