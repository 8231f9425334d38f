//! A server that crashes and comes back.

use std::{os::unix::process::CommandExt, process::Command};

use anyhow::{Context, Result};
use nix::{
    sys::signal::{
        Signal::{self, SIGCONT, SIGINT, SIGKILL, SIGSTOP},
        kill,
    },
    unistd::Pid,
};
use waitscope_engines::{About, children, select, successor};
use waitscope_host::{Host, monotonic_now};
use waitscope_lab::Cluster;

use super::load::{Load, seconds, start_of, until_gone};
use crate::rig::{
    Rig, check,
    clients::{Client, succeed},
    equal, mentions, pause,
    recorder::Running,
    until, within,
};

/// Returns once the server's present children are gone.
fn end_children_by(cluster: &Cluster, pid: u32, signal: Signal) -> Result<()> {
    let children = children(&Host::local(), cluster.pid());
    kill(Pid::from_raw(pid as i32), signal)?;
    children.iter().try_for_each(|child| until_gone(child.pid))
}

pub fn a_killed_backend_resets_the_server_and_nothing_is_lost(rig: &Rig) -> Result<()> {
    let cluster = rig.cluster(&[])?;
    let (recorder, load) = (rig.record(&cluster, &[])?, Load::start(&cluster, 0.002)?);
    load.advance(30)?;
    load.expect_crash();
    end_children_by(&cluster, load.pids[0], SIGKILL)?;
    let before = load.end()?;
    until("it has recovered", || Ok(Client::of(&cluster).is_ok()))?;

    // The lock table is a new one.
    let (load, mut holder) = (Load::start(&cluster, 0.002)?, Client::of(&cluster)?);
    load.advance(30)?;
    holder.run("SELECT pg_advisory_lock(1)")?;
    holder.until_waiting(load.pids[0], "Lock")?;
    pause(1.1);
    holder.run("SELECT pg_advisory_unlock(1)")?;
    let work = before.and(load.end()?);
    let report = work.agrees_with_file(&recorder.stop()?.path)?;
    check(report.role("startup")?.seconds > 0.0, "the recovery is missing")?;
    check(report.blocking.iter().any(|tree| tree.head.pid == Some(holder.pid)), "the holder is not named")?;
    check(!report.all_warnings().contains("stopped"), report.all_warnings())
}

pub fn a_killed_postmaster_leaves_a_gap_that_is_stated_only_where_it_is(rig: &Rig) -> Result<()> {
    let mut cluster = rig.cluster(&[])?;
    let (mut recorder, load) = (rig.record(&cluster, &[])?, Load::start(&cluster, 0.002)?);
    pause(1.1);
    load.expect_crash();
    // The recorder hears of it late.
    recorder.process.signal(SIGSTOP)?;
    let crash = monotonic_now();
    end_children_by(&cluster, cluster.pid(), SIGKILL)?;
    until_gone(cluster.pid())?;
    let (down, before) = (monotonic_now(), load.end()?);
    cluster.restart()?;
    pause(0.3);
    let woken = monotonic_now();
    recorder.process.signal(SIGCONT)?;
    recorder.process.until_it_says("traced again")?;
    let (back, load) = (monotonic_now(), Load::start(&cluster, 0.002)?);
    pause(1.6);
    let (work, capture) = (before.and(load.end()?), recorder.stop()?);

    let warnings = work.agrees_with_file(&capture.path)?.all_warnings();
    mentions(&warnings, &["server stopped", &format!("traced again as pid {} after ", cluster.pid())])?;
    let stated =
        warnings.split_once(" after ").and_then(|(_, rest)| rest.split(' ').next()).context("no gap")?;
    within(3.0, "the gap", stated.parse()?, seconds(woken - down)..=seconds(back - crash))?;
    let after = seconds(back - start_of(&capture.path)?).ceil();
    for (range, tells) in
        [("--to=1".to_owned(), false), (format!("--to={after}"), true), (format!("--from={after}"), false)]
    {
        equal(&range, capture.report(&[&range])?.all_warnings().contains("The server"), tells)?;
    }
    Ok(())
}

pub fn another_users_server_is_not_taken_for_the_one_that_stopped(rig: &Rig) -> Result<()> {
    const OTHER_USER: u32 = 1;
    let cluster = rig.cluster(&[])?;
    let before = select(&Host::local(), Some(cluster.pid()))?.about;
    end_children_by(&cluster, cluster.pid(), SIGINT)?;
    until_gone(cluster.pid())?;
    succeed(Command::new("chown").args(["-R", &OTHER_USER.to_string()]).arg(cluster.folder()))?;
    let mut command = cluster.command("postgres");
    command.uid(OTHER_USER).args(["-c", "listen_addresses=", "-k"]).arg(cluster.folder());
    let other = Running::start(&mut command)?;
    until("it has started", || Ok(Client::of(&cluster).is_ok()))?;
    let is_followed = |user| successor(&Host::local(), &About { user, ..before.clone() }).is_some();
    let followed = [before.user, Some(OTHER_USER)].map(is_followed);
    other.signal(SIGINT)?;
    other.wait()?;
    equal("whether it follows a server of the first user, and of its own", followed, [false, true])
}
