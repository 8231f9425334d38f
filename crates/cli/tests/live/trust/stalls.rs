//! What a stalled host does: processes that start slowly, and hangs that begin while the buffers are full.

use std::{fs, process::Command, time::Instant};

use anyhow::Result;
use nix::{
    sched::{CpuSet, sched_getcpu, sched_setaffinity},
    sys::signal::Signal::{SIGCONT, SIGSTOP},
    unistd::Pid,
};
use serde_json::json;
use waitscope_engines::children;
use waitscope_host::{Host, Process};
use waitscope_lab::{Cluster, MariaDb};

use crate::rig::{
    Rig, check,
    clients::{Client, until_asleep},
    equal,
    events::{Watcher, number, sum},
    mentions, pause,
    recorder::{PROGRAM, Recorder, Running},
    report::Rows,
    seconds_since, until, within,
};

/// Longer than the tracer and the recorder wait for a process that is known.
const STALL: f64 = 2.5;

/// Holds each new process in its first system call, when it has no role yet. Dropping it lets them go.
fn stall_births(cluster: &Cluster, seconds: f64) -> Result<Running> {
    let mut strace = Command::new("strace");
    strace.args(["--follow-forks", "--trace=set_robust_list", &format!("--attach={}", cluster.pid())]);
    let mut strace = Running::start(strace.arg(format!("--inject=set_robust_list:delay_exit={seconds}s")))?;
    strace.until_it_says("attached")?;
    Ok(strace)
}

/// Each CPU has a buffer, so they and their children keep to one.
fn on_one_cpu(pids: &[u32]) -> Result<()> {
    let mut first = CpuSet::new();
    first.set(sched_getcpu()?)?;
    Ok(pids.iter().try_for_each(|&pid| sched_setaffinity(Pid::from_raw(pid as i32), &first))?)
}

pub fn a_sessions_workers_are_traced_however_slowly_they_start(rig: &Rig) -> Result<()> {
    let cluster = rig.cluster_of_workers()?;
    let client = Client::of(&cluster)?;
    let (pid, early) = (client.pid, Watcher::trace(client.pid, &[])?);
    let strace = stall_births(&cluster, 600.0)?;
    let pending = client.begin("SELECT pg_sleep(0.2), pg_sleep(0.2)");
    let is_held = |it: &Process| it.stat().is_ok_and(|stat| stat.state == 't');
    until("the worker is held", || Ok(children(&Host::local(), cluster.pid()).iter().any(is_held)))?;
    let late = Watcher::trace(pid, &[])?;
    pause(STALL);
    drop(strace);
    let (client, took) = pending.end()?;
    client.until_asleep()?;
    for watcher in [early, late] {
        let lines = watcher.stop()?;
        let sleeps = lines.each(json!({ "layer": "wait", "wait": "PgSleep", "unfinished": false }));
        check(sleeps.iter().all(|it| it["session"] != pid), "no worker slept")?;
        within(0.0, "the sleeps", sleeps.iter().map(|it| number(it, "seconds")).sum(), 0.2..=took - STALL)?;
    }
    Ok(())
}

pub fn a_backend_that_starts_slowly_is_connecting_and_no_postmaster(rig: &Rig) -> Result<()> {
    let cluster = rig.cluster(&[])?;
    let (recorder, _strace) = (rig.record(&cluster, &[])?, stall_births(&cluster, STALL)?);
    let (began, client) = (Instant::now(), Client::of(&cluster)?);
    client.until_asleep()?;
    let (took, report) = (seconds_since(began), recorder.report()?);
    within(2.0, "connecting", report.statement("(connecting)")?.seconds, STALL..=took)?;
    equal("the sessions", Vec::from_iter(report.sessions.iter().map(|it| it.pid)), [Some(client.pid)])
}

pub fn a_hang_that_began_with_full_buffers_gets_its_statement(rig: &Rig) -> Result<()> {
    let cluster = rig.cluster_of_workers()?;
    let [mut holder, mut busy, mut idle] =
        [Client::of(&cluster)?, Client::of(&cluster)?, Client::of(&cluster)?];
    holder.run("SELECT pg_advisory_lock(1)")?;
    [&mut busy, &mut idle].into_iter().try_for_each(|it| it.run("SET deadlock_timeout = '1h'").map(drop))?;
    let pids = [busy.pid, idle.pid];
    let recorder = rig.record(&cluster, &["--buffer-size=8"])?;
    on_one_cpu(&[cluster.pid(), pids[0], pids[1]])?;
    recorder.process.signal(SIGSTOP)?;
    (0..300).try_for_each(|_| busy.run("SHOW port").map(drop))?;
    busy.run("SELECT pg_sleep(1)")?;
    let began = Instant::now();
    let _hangs = [(busy, "busy"), (idle, "idle")]
        .map(|(it, name)| it.begin(&format!("SELECT pg_advisory_lock(1) AS {name}")));
    pids.into_iter()
        .try_for_each(|pid| holder.until_waiting(pid, "Lock").and_then(|()| until_asleep(pid)))?;
    recorder.process.signal(SIGCONT)?;
    pause(3.5);
    let capture = recorder.stop()?;
    let (took, report) = (seconds_since(began), capture.report(&[])?);

    // Up to the recorder's first look, a session's time is mixed with that of the calls that it could not report.
    for (name, least) in [("AS idle", 3.5), ("AS busy", 1.5)] {
        within(2.0, name, report.statement(name)?.profile.seconds("advisory"), least..=took)?;
    }
    let longest = report.slow_calls.iter().map(|call| call.seconds).fold(0.0, f64::max);
    within(2.0, "the longest call", longest, 3.5..=took)?;
    mentions(&report.all_warnings(), &["Calls that ended while", "DB time lacks any parallel workers"])
}

pub fn a_hang_in_a_cached_thread_is_its_new_connections(rig: &Rig) -> Result<()> {
    let server = MariaDb::start(&[])?;
    let (mut holder, leaving) = (server.connect()?, server.connect()?);
    holder.run("CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1); BEGIN; DELETE FROM t")?;
    let recorder = rig.record_pid(server.pid(), &["--buffer-size=8"])?;
    on_one_cpu(&Host::local().process(server.pid()).threads())?;
    recorder.process.signal(SIGSTOP)?;
    holder.run(&"DO 1;".repeat(300))?;
    drop(leaving);
    let mut until_one = |name: &str| {
        until(name, || Ok(holder.rows(&format!("SHOW GLOBAL STATUS LIKE '{name}'"))?[0][1] == "1"))
    };
    until_one("Threads_connected")?;
    let (began, mut waiter) = (Instant::now(), server.connect()?);
    waiter.send("UPDATE t SET id = 2");
    until_one("Innodb_row_lock_current_waits")?;
    recorder.process.signal(SIGCONT)?;
    pause(3.5);
    let report = recorder.report()?;
    let hang = 1.5..=seconds_since(began);
    within(2.0, "its statement", report.statement("UPDATE t")?.seconds, hang.clone())?;
    within(2.0, "its session", report.session(waiter.id)?.profile.seconds("row lock"), hang)
}

pub fn a_holders_lost_sleeps_are_no_cpu_time(rig: &Rig) -> Result<()> {
    let cluster = rig.cluster(&["deadlock_timeout=1h"])?;
    let (mut holder, waiter) = (Client::of(&cluster)?, Client::of(&cluster)?);
    let (pid, recorder) = (waiter.pid, rig.record(&cluster, &["--buffer-size=8"])?);
    holder.run("SELECT pg_advisory_lock(1)")?;
    let pending = waiter.begin("SELECT pg_advisory_lock(1) AS waiting");
    holder.until_waiting(pid, "Lock")?;
    on_one_cpu(&[holder.pid, pid])?;
    recorder.process.signal(SIGSTOP)?;
    (0..300).try_for_each(|_| holder.run("SHOW port").map(drop))?;
    holder.run("SELECT pg_sleep(0.01) FROM generate_series(1, 80)")?;
    holder.run("SELECT pg_advisory_unlock(1)")?;
    let _waiter = pending.end()?;
    recorder.process.signal(SIGCONT)?;
    let used = Host::local().process(holder.pid).scheduler_totals().map_or(0.0, |it| it.cpu as f64 / 1e9);
    let (report, session) = (recorder.report()?, format!("session {}", holder.pid));
    check(report.profile.under(&[&session]) > 0.8, format_args!("{:?}", report.profile))?;
    within(0.0, "the holder's CPU time", report.profile.under(&[&session, "on CPU"]), 0.0..=used)
}

pub fn a_server_whose_disk_hangs_is_recorded(rig: &Rig) -> Result<()> {
    let cluster = rig.cluster(&[])?;
    let mut client = Client::of(&cluster)?;
    let mut strace = Command::new("strace");
    strace.args([
        "--daemonize",
        "--follow-forks",
        "--seccomp-bpf",
        "--trace=read",
        "--inject=read:delay_enter=8s",
    ]);
    strace.args(["--output=/dev/null", "-P"]).arg(cluster.data().join("global/pg_control"));
    strace.args([PROGRAM, "record", "--max-cost=100", &format!("--pid={}", cluster.pid())]);
    let recorder = Recorder::start(strace)?;
    let took = client.run("SELECT pg_sleep(0.2)")?;
    let report = recorder.report()?;
    within(2.0, "the sleep", report.profile.seconds("PgSleep"), 0.2..=took)?;
    mentions(&report.all_warnings(), &["pg_control could not be read in time"])
}

pub fn a_hang_after_dropped_events_is_traced_while_it_lasts(_: &Rig) -> Result<()> {
    // No timer wakes a shell, and these are all its own commands.
    const SCRIPT: &str =
        "mkfifo begin end; : <begin; n=0; while [ $((n += 1)) -lt 5000 ]; do echo; done >/dev/null
        echo hanging >&2; : <end";
    let folder = tempfile::tempdir()?;
    let mut shell = Running::start(Command::new("sh").args(["-c", SCRIPT]).current_dir(&folder))?;
    until("it has its pipes", || Ok(folder.path().join("end").exists()))?;
    on_one_cpu(&[shell.pid()])?;
    let watcher = Watcher::trace(shell.pid(), &["--buffer-size=64"])?;
    watcher.process.signal(SIGSTOP)?;
    fs::write(folder.path().join("begin"), "")?;
    shell.until_it_says("hanging")?;
    until_asleep(shell.pid())?;
    watcher.process.signal(SIGCONT)?;
    until("the hang is shown", || {
        Ok(watcher.has_said(r#""unfinished":true"#)? && watcher.has_said(r#""gap""#)?)
    })?;
    fs::write(folder.path().join("end"), "")?;
    let lines = watcher.wait()?;
    let lost = sum(lines.each(json!({ "layer": "gap" })), "lost_events");
    mentions(&lines.stderr.replace(',', ""), &[&format!("Events lost: {lost}.")])
}
