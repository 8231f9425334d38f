//! A program that is no database has states and causes, and no labels.

use std::time::Instant;

use anyhow::{Context, Result};
use nix::sys::resource::{UsageWho, getrusage};

use crate::rig::{Rig, check, equal, programs::Stopped, report::Rows, seconds_since, within};

fn cpu_of_children() -> Result<f64> {
    let usage = getrusage(UsageWho::RUSAGE_CHILDREN)?;
    Ok([usage.user_time(), usage.system_time()]
        .iter()
        .map(|it| it.tv_sec() as f64 + it.tv_usec() as f64 / 1e6)
        .sum())
}

pub fn has_its_cpu_time_and_the_causes_of_its_sleeps(rig: &Rig) -> Result<()> {
    let script = "sleep 0.4; head -c 100M /dev/zero | md5sum; true";
    let shell = Stopped::start(Stopped::command("sh").args(["-c", script]))?;
    let (pid, recorder) = (shell.pid(), rig.record_pid(shell.pid(), &[])?);
    let (began, before) = (Instant::now(), cpu_of_children()?);
    shell.run()?;
    let (took, used) = (seconds_since(began), cpu_of_children()? - before);
    // It ends with the program.
    let report = recorder.wait()?.report(&[])?;

    // The kernel's figure has the shell's start too.
    within(5.0, "CPU time", report.profile.seconds("CPU"), used - 0.01..=used)?;
    check(report.profile.iter().all(|row| row.count.is_none()), "a row has a label")?;
    equal(
        "the statements",
        Vec::from_iter(report.statements.iter().map(|it| &it.text[..])),
        ["(outside any statement)"],
    )?;
    equal("the processes", report.sessions.len(), 4)?;
    let shell = report.sessions.iter().find(|it| it.pid == Some(pid)).context("the shell is missing")?;
    within(2.0, "its wait for the sleep", shell.profile.under(&["blocked", "", "timer"]), 0.4..=took)
}
