//! The stand-in for Oracle Database: causes, several instances, and the cost of its probes.

use std::{
    sync::atomic::{AtomicBool, Ordering},
    thread,
    time::Instant,
};

use anyhow::{Context, Result};
use waitscope_host::Host;
use waitscope_lab::{Cgroup, Loop};

use crate::rig::{
    Rig, check,
    clients::joined,
    equal, mentions,
    oracle::{Home, Layout, Setup, Step, Wait},
    pause,
    recorder::{Recorder, Running, waitscope},
    report::Rows,
    seconds_since, within,
};

pub fn log_file_sync_leads_through_the_log_writer_to_a_raw_disk(rig: &Rig) -> Result<()> {
    let home = Home::build(Layout::V19, &[])?;
    let lower = Loop::on_new(&home.path().join("disk"), 8 << 20, false)?;
    let upper = Loop::on(lower.path(), true)?;
    for asynchronous_log in [false, true] {
        let setup =
            Setup { log_file: Some(upper.path().into()), direct: true, asynchronous_log, ..Setup::default() };
        let instance = home.start("ORCL", &setup)?;
        let cgroup = Cgroup::holding(Cgroup::folder_for("blkio", home.path())?, instance.log_writer)?;
        cgroup.limit_io(Host::local().device_number(lower.name()).context("it has a number")?, false, 40)?;
        let (recorder, mut session) = (rig.record_pid(instance.pmon, &[])?, instance.connect()?);
        session.run(&[Step::Commit; 25])?;
        let report = recorder.report()?;
        drop((session, instance));

        let sync = report.profile.row("log file sync")?;
        check(sync.count == Some(25) && sync.seconds > 0.3, format_args!("the commits are {sync:?}"))?;
        let way =
            ["LGWR", "waiting on System I/O:log file parallel write", &format!("device {}", upper.name())];
        within(
            10.0,
            &format!("the time in the device, of {sync:?},"),
            sync.parts.under(&way),
            sync.seconds..=sync.seconds,
        )?;
        equal(
            "the log writer's waits",
            report.role("LGWR")?.profile.row("log file parallel write")?.count,
            Some(25),
        )?;
    }
    Ok(())
}

pub fn instances_are_told_apart_and_a_lock_leads_to_its_holder(rig: &Rig) -> Result<()> {
    const LOCK: &str = "enq: TX - row lock contention";
    let (home, other_home) = (Home::build(Layout::V12, &[])?, Home::build(Layout::V19, &[])?);
    let instance = home.start("ORCL", &Setup::default())?;
    let others = [home.start("ORCL2", &Setup::default())?, other_home.start("ORCL", &Setup::default())?];
    let refusal = Running::start(waitscope().args(["record", "-o", "-"]))?.wait()?.stderr;
    for (pmon, name) in
        [(instance.pmon, "12.1.0.2.0, ORCL in"), (others[0].pmon, "ORCL2 in"), (others[1].pmon, "19.0")]
    {
        let line = refusal.lines().find(|line| line.contains(&format!("--pid {pmon} ")));
        mentions(line.unwrap_or(&refusal), &["Oracle Database", name])?;
    }

    let recorder = rig.record_pid(instance.pmon, &[])?;
    for other in &others {
        other.connect_as(500, 1, "STRANGER")?.run(&[Step::Wait(Wait::of("latch free", 0.01))])?;
    }
    let (mut holder, mut waiter) = (instance.connect()?, instance.connect()?);
    let began = Instant::now();
    waiter.send(&[Step::Execute("update t set a = 1", &[Step::Held(Wait::of(LOCK, 0.0))])])?;
    waiter.until_held()?;
    holder.execute(
        "begin p; end;",
        &[Step::Wait(Wait::of("PL/SQL lock timer", 0.3)), Step::Post(waiter.semaphore)],
    )?;
    waiter.finish()?;
    let waited = seconds_since(began);
    let report = recorder.report()?;
    let mut sids: Vec<_> = report.sessions.iter().map(|it| it.pid).collect();
    sids.sort();
    equal("the sessions", sids, [Some(holder.sid), Some(waiter.sid)])?;
    let way = [LOCK, &format!("session {}", holder.sid), "begin p", "timer"];
    within(2.0, "the time behind the holder", report.profile.under(&way), 0.3..=waited)
}

pub fn a_restarted_instance_is_checked_and_traced_again(rig: &Rig) -> Result<()> {
    let home = Home::build(Layout::V12, &[])?;
    let instance = home.start("ORCL", &Setup::default())?;
    let mut recorder = rig.record_pid(instance.pmon, &[])?;
    drop(instance);
    recorder.process.until_it_says("The server stopped")?;
    let instance = home.start("ORCL", &Setup::default())?;
    recorder.process.until_it_says("was traced again")?;
    let mut session = instance.connect()?;
    session.execute("select 1 from dual", &[Step::Wait(Wait::of("latch free", 0.01)); 3])?;
    equal("waits", recorder.report()?.session(session.sid)?.profile.row("latch free")?.count, Some(3))
}

pub fn a_flood_of_waits_has_the_probes_taken_off_and_the_rest_goes_on(_: &Rig) -> Result<()> {
    let instance = Home::build(Layout::V19, &[])?.start("ORCL", &Setup::default())?;
    let (mut session, mut command) = (instance.connect()?, waitscope());
    command.args(["record", "--max-cost=15", &format!("--pid={}", instance.pmon)]);
    let mut recorder = Recorder::start(command)?;
    let (flood, is_shed) =
        ([Step::SqlTrace(false), Step::Burst(Wait::of("latch free", 0.0), 50_000)], AtomicBool::new(false));
    thread::scope(|scope| {
        let load = scope.spawn(|| {
            while !is_shed.load(Ordering::Relaxed) {
                session.run(&flood)?;
            }
            Ok(())
        });
        let said = recorder.process.until_it_says("took its probes off");
        is_shed.store(true, Ordering::Relaxed);
        said.and(joined(load.join()))
    })?;
    let mut later = instance.connect()?;
    let began = Instant::now();
    later.run(&[Step::Wait(Wait::of("buffer busy waits", 0.2))])?;
    later.until_idle()?;
    let busy = seconds_since(began);
    pause(0.2);
    let report = recorder.report()?;
    let later = report
        .sessions
        .iter()
        .find(|it| it.host_pid == Some(later.thread))
        .context("a session is missing")?;
    within(5.0, "a later wait", later.profile.seconds("Blocked, no wait event"), 0.2..=busy)?;
    within(5.0, "its idle time", later.idle_s, 0.2..=seconds_since(began))?;
    // The trap is the server's own time, and the kernel's statistics leave it out.
    let flooded = report.profile.row("latch free")?.parts.row("on CPU")?;
    within(0.0, "the cost", report.cost.cpu_s, flooded.seconds..=f64::INFINITY)
}
