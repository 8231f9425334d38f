//! The kernel's features, the clock, and a real cgroup.

use std::fs;

use anyhow::{Context, Result};
use waitscope_lab::Cgroup;

use super::{Checkup, shell};
use crate::rig::{Rig, check, equal};

const PROBES: [&str; 7] = [
    "tracing",
    "scheduler-probes",
    "marked-probes",
    "uprobes",
    "system-call-probes",
    "stack-probes",
    "disk-probes",
];
/// Reads the clocks as the C library does where the vDSO cannot.
const SLOW_CLOCK: &str = "long syscall(long, ...);
#include <sys/syscall.h>
int clock_gettime(int clock, void *time) { return syscall(SYS_clock_gettime, clock, time); }
int gettimeofday(void *time, void *zone) { return syscall(SYS_gettimeofday, time, zone); }
";

pub fn a_healthy_host_has_no_problem_with_root_or_without(rig: &Rig) -> Result<()> {
    let cluster = rig.cluster(&["shared_buffers=64MB", "huge_pages=off"])?;
    let checkup = Checkup::through(&[], cluster.pid(), &[])?;
    checkup.has_problems(&[])?;
    for id in PROBES.into_iter().chain(["server-tracing"]) {
        checkup.has(id, "ok", &[])?;
    }
    let size = cluster
        .connect("test")?
        .value("SELECT setting FROM pg_settings WHERE name = 'shared_memory_size'")?;
    let shared =
        checkup.has("huge-pages", "ok", &[])?["values"]["small_page_bytes"].as_f64().context("no size")?;
    // It is told from version 15 on. The server has a small second segment.
    for megabytes in size.iter().flat_map(|size| size.parse::<f64>()) {
        check(
            (shared / 1048576.0 - megabytes).abs() < 3.0,
            format_args!("{shared} bytes, not {megabytes} MB"),
        )?;
    }

    let without_root = Checkup::as_nobody(cluster.pid())?;
    without_root.has_problems(&[])?;
    without_root.has("tracing", "unchecked", &["sudo"])?;
    without_root.has("clock", "ok", &[])?;
    check(without_root.checks.iter().all(|it| it["id"] != "uprobes"), "uprobes were judged without root")
}

pub fn a_missing_tracepoint_is_named_with_the_commands_that_need_it(rig: &Rig) -> Result<()> {
    let (cluster, folder) = (rig.cluster(&[])?, tempfile::tempdir()?);
    // No kernel at hand lacks one, so a copy of the program asks for one that none has.
    let script = r#"cd "$0"; LC_ALL=C sed s/sched_waking/sched_absent/g "$1" >copy; chmod +x copy; shift; exec ./copy "$@""#;
    let wrapper = ["WAITSCOPE_FALLBACKS=1", "sh", "-ec", script, folder.path().to_str().context("a path")?];
    let checkup = Checkup::through(&wrapper, cluster.pid(), &[])?;
    checkup.has_problems(&["scheduler-probes", "marked-probes", "stack-probes"])?;
    checkup.has("scheduler-probes", "problem", &["sched_absent", "record, top"])?;
    checkup.has("disk-probes", "ok", &[])?;
    checkup.has("probe-form", "note", &["fallback"])?;
    checkup.has("send-hook", "note", &["every system call"]).map(drop)
}

pub fn a_clock_that_is_a_system_call_and_a_quota_are_found(rig: &Rig) -> Result<()> {
    let (cluster, folder) = (rig.cluster(&[])?, tempfile::tempdir()?);
    fs::write(folder.path().join("slow.c"), SLOW_CLOCK)?;
    shell("cc -shared -fPIC -o slow.so slow.c", folder.path())?;
    let cgroup = Cgroup::holding(Cgroup::folder_for("cpu", cluster.folder())?, cluster.pid())?;
    let checkups: Result<_> = cgroup.limit_cpu(25).map_err(Into::into).and_then(|()| {
        let preload = format!("LD_PRELOAD={}/slow.so", folder.path().display());
        Ok([
            Checkup::without_probes(&[], cluster.pid(), &[])?,
            Checkup::without_probes(&[&preload], cluster.pid(), &[])?,
        ])
    });
    // A cgroup can go only once it is empty.
    cgroup.lift_limits();
    drop(cluster);
    let [usual, slow] = checkups?;

    slow.has_problems(&["clock"])?;
    let source = |checkup: &Checkup, status, phrase| {
        anyhow::Ok(checkup.has("clock", status, &[phrase])?["values"]["clock_source"].clone())
    };
    let forced = source(&slow, "problem", "clock_gettime and gettimeofday is a system call")?;
    equal("the source, whose name says nothing of it,", forced, source(&usual, "ok", "no system call")?)?;
    let quota = usual.checks.iter().find(|check| check["id"] == "cgroup-cpu").context("no quota")?;
    equal("the quota", quota["values"]["cpus"].as_f64(), Some(0.25))
}
