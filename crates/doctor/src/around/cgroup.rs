//! The limits that a server's cgroups, of either version, put on it, and whether it has run into them.

use std::{fs, path::PathBuf};

use waitscope_analysis::{
    checks::{Check, Fix, Status},
    units::{count, share, three_digits},
};
use waitscope_host::Cgroups;

use super::Cache;
use crate::{
    check::{Filling, Topic, fix, listed, number_in, quoted, size},
    server::Server,
};

const CPU: Topic = Topic {
    id: "cgroup-cpu",
    title: "CPU limit",
    why: "A used-up quota stops every session, even while CPUs are idle.",
};
const MEMORY: Topic = Topic {
    id: "cgroup-memory",
    title: "Memory limit",
    why: "It counts cached files too. Beyond it, the kernel slows or kills a process.",
};
const IO: Topic =
    Topic { id: "cgroup-io", title: "I/O limit", why: "It looks like a slow disk to the database." };
const PROCESSES: Topic =
    Topic { id: "cgroup-processes", title: "Process limit", why: "At the limit, new connections fail." };
const LIFT: &str = "Raise it in the service's or container's settings, or lift it until the next start:";
const OFTEN_THROTTLED: f64 = 0.01;
const NEARLY_FULL: f64 = 0.8;
/// Version 1 writes no limit as a number above this.
const ENDLESS: u64 = 1 << 62;

/// A limit's file, in the server's cgroup or in one above it.
struct Limit {
    amount: f64,
    cgroup: String,
    folder: PathBuf,
    file: &'static str,
}

impl Limit {
    fn read(&self, file: &str) -> String {
        fs::read_to_string(self.folder.join(file)).unwrap_or_default()
    }

    fn lifting(&self) -> Fix {
        let none =
            if matches!(self.file, "cpu.cfs_quota_us" | "memory.limit_in_bytes") { "-1" } else { "max" };
        let command = format!("echo {none} > {}", quoted(self.folder.join(self.file)));
        fix(LIFT, [&command])
    }
}

type Lineage = Vec<(String, PathBuf)>;

pub(super) fn checks(server: &Server, cache: Option<Cache>) -> Vec<Check> {
    let cgroups = Cgroups::of(&server.host);
    let with = |topic: &Topic, controller, check: &dyn Fn(Lineage) -> Option<Check>| {
        let lineage = cgroups.lineage(&server.main, controller);
        match lineage.filter(|all| all.first().is_some_and(|(_, at)| at.is_dir())) {
            Some(lineage) => {
                check(lineage).unwrap_or_else(|| topic.found(Status::Ok, "Its cgroups set none."))
            }
            None => topic.found(Status::Unchecked, "Its cgroup is not mounted here."),
        }
    };
    vec![
        with(&CPU, "cpu", &cpu),
        with(&MEMORY, "memory", &|lineage| memory(lineage, cache)),
        with(&IO, "blkio", &|lineage| io(server, &cgroups, lineage)),
        with(&PROCESSES, "pids", &processes),
    ]
}

fn limits(lineage: &Lineage, files: &[&'static str]) -> Vec<Limit> {
    let limit = |(cgroup, folder): &(String, PathBuf), file| {
        let text = fs::read_to_string(folder.join(file)).ok()?;
        let amount = text.split_whitespace().next()?.parse::<u64>().ok().filter(|&it| it < ENDLESS)?;
        Some(Limit { amount: amount as f64, cgroup: cgroup.clone(), folder: folder.clone(), file })
    };
    lineage.iter().flat_map(|level| files.iter().filter_map(move |&file| limit(level, file))).collect()
}

fn tightest(limits: impl IntoIterator<Item = Limit>) -> Option<Limit> {
    limits.into_iter().min_by(|a, b| a.amount.total_cmp(&b.amount))
}

fn cpu(lineage: Lineage) -> Option<Check> {
    let in_cpus = |quota: Limit| {
        let period = quota.read(if quota.file == "cpu.max" { quota.file } else { "cpu.cfs_period_us" });
        Some(Limit { amount: quota.amount / period.split_whitespace().last()?.parse::<f64>().ok()?, ..quota })
    };
    let limit = tightest(limits(&lineage, &["cpu.max", "cpu.cfs_quota_us"]).into_iter().filter_map(in_cpus))?;
    let [periods, throttled] =
        ["nr_periods", "nr_throttled"].map(|name| number_in(&limit.read("cpu.stat"), name));
    let found = format!("{} CPUs, in cgroup {}.", three_digits(limit.amount), limit.cgroup);
    let check =
        CPU.found(Status::Note, found).value("cpus", limit.amount).value("throttled_periods", throttled);
    Some(match throttled.zip(periods) {
        Some((0, _)) => check.also(Status::Note, "It has never been used up."),
        Some((throttled, periods)) => {
            let part = throttled as f64 / periods.max(throttled) as f64;
            let status = if part >= OFTEN_THROTTLED { Status::Warning } else { Status::Note };
            let found =
                format!("It was used up in {} of {} busy periods.", share(part), count(periods as f64));
            check.also(status, found).fixed_by([limit.lifting()])
        }
        None => check,
    })
}

fn memory(lineage: Lineage, cache: Option<Cache>) -> Option<Check> {
    let limit = tightest(limits(&lineage, &["memory.max", "memory.high", "memory.limit_in_bytes"]))?;
    let bytes = limit.amount as u64;
    // Version 1 counts a kill only in the victim's own cgroup.
    let own = fs::read_to_string(lineage[0].1.join("memory.oom_control")).unwrap_or_default();
    let kills = number_in(&limit.read("memory.events"), "oom_kill").or(number_in(&own, "oom_kill"));
    let found = format!("{}, in cgroup {}.", size(bytes), limit.cgroup);
    let mut check = MEMORY.found(Status::Note, found).value("limit_bytes", bytes).value("kills", kills);
    if limit.file == "memory.high" {
        check = check.also(Status::Note, "It is memory.high, which slows processes down and kills none.");
    }
    if let Some(wanted) = cache.map(|it| it.in_small_pages).filter(|&wanted| wanted > bytes) {
        let found =
            format!("The server's {} of shared memory will not fit once it is all in use.", size(wanted));
        check = check.also(Status::Problem, found).fixed_by([limit.lifting()]);
    }
    if let Some(kills @ 1..) = kills {
        let found = format!("Processes killed there for want of memory: {}.", count(kills as f64));
        check = check.also(Status::Warning, found).fixed_by([limit.lifting()]);
    }
    Some(check)
}

fn io(server: &Server, cgroups: &Cgroups, lineage: Lineage) -> Option<Check> {
    let limits = Some(cgroups.io_limits(&server.main)).filter(|limits| !limits.is_empty())?;
    let (mut described, mut lifting) = (Vec::new(), fix(LIFT, []));
    for limit in &limits {
        let device = server.host.device_name(limit.device).unwrap_or(limit.device.to_string());
        described.push(format!("{} on {device} (cgroup {})", limit.rate, limit.cgroup));
        let folder = &lineage.iter().find(|(name, _)| *name == limit.cgroup)?.1;
        let way = if limit.on_reads { "read" } else { "write" };
        let unit = if limit.rate.contains("bytes") { "bps" } else { "iops" };
        let (none, file) = match folder.join("io.max").exists() {
            true => (format!("{}{unit}=max", &way[..1]), "io.max".to_owned()),
            false => ("0".to_owned(), format!("blkio.throttle.{way}_{unit}_device")),
        };
        lifting.commands.push(format!("echo '{} {none}' > {}", limit.device, quoted(folder.join(file))));
    }
    Some(IO.found(Status::Warning, format!("{}.", listed(described))).fixed_by([lifting]))
}

fn processes(lineage: Lineage) -> Option<Check> {
    let with_use = |limit: Limit| Some((limit.read("pids.current").trim().parse::<f64>().ok()?, limit));
    let all = limits(&lineage, &["pids.max"]).into_iter().filter_map(with_use);
    let (used, limit) = all.min_by(|a, b| (a.1.amount - a.0).total_cmp(&(b.1.amount - b.0)))?;
    let found = format!(
        "{} of {} processes and threads, in cgroup {}.",
        count(used),
        count(limit.amount),
        limit.cgroup
    );
    let status = match used / limit.amount {
        ..NEARLY_FULL => Status::Ok,
        ..1.0 => Status::Warning,
        _ => Status::Problem,
    };
    let check = PROCESSES.found(status, found).value("used", used as u64).value("limit", limit.amount as u64);
    Some(check.fixed_by((status != Status::Ok).then(|| limit.lifting())))
}
