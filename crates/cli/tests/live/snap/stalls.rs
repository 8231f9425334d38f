//! A server or a `snap` that is held up, and a `snap` that fails under its command.

use std::fs;

use anyhow::Result;
use nix::sys::signal::Signal::{SIGCONT, SIGINT, SIGSTOP};

use super::{Snap, User, number};
use crate::rig::{Rig, check, clients::Client, equal, mentions, pause, recorder::Running};

pub fn a_look_after_a_stall_does_not_stand_for_it(rig: &Rig) -> Result<()> {
    let cluster = rig.cluster(&[])?;
    let (user, mut observer, sleeper) =
        (User::new(cluster.conninfo())?, Client::of(&cluster)?, Client::of(&cluster)?);
    let flags = ["snap", "--format=json", "--duration=1h", "--gather=samples", "--connect", &user.connect];
    let mut snap = Running::start(&mut user.command(&flags))?;
    snap.until_it_says("attached to")?;
    snap.signal(SIGSTOP)?;
    pause(2.5);
    let (pid, _pending) = (sleeper.pid, sleeper.begin("SELECT pg_sleep(100)"));
    observer.until_waiting(pid, "Timeout")?;
    snap.signal(SIGCONT)?;
    pause(0.2);
    snap.signal(SIGINT)?;
    let snap = Snap::of(&snap.wait()?.stdout)?;
    let (sampled, length) = (number(&snap.0["samples"]["db_time_s"]), number(&snap.0["duration_s"]));
    check(sampled > 0.0 && sampled < length - 2.0, format_args!("{sampled} s of {length} s are DB time"))?;
    mentions(&snap.warnings(), &["was held up", "no samples"])
}

pub fn a_view_that_is_read_late_or_not_at_the_start_is_warned_of(rig: &Rig) -> Result<()> {
    let cluster = rig.cluster(&[])?;
    let (user, mut locker) = (User::new(cluster.conninfo())?, Client::of(&cluster)?);
    locker.run("BEGIN; LOCK pg_stat_wal")?;
    user.begin(&[])?;
    locker.run("COMMIT")?;
    mentions(
        &user.end(&[])?.warnings(),
        &["At the start, pg_stat_wal could not be read", "Reading the counters took"],
    )
}

pub fn a_command_goes_on_when_its_watcher_fails(rig: &Rig) -> Result<()> {
    let cluster = rig.cluster(&[])?;
    let user = User::new(cluster.conninfo())?;
    let job = "until [ -e go ]; do sleep 0.05; done; touch done";
    let flags =
        ["snap", "--interval=100ms", "--format=jsonl", "--connect", &user.connect, "--", "sh", "-c", job];
    let mut snap =
        Running::writing_to(fs::File::options().write(true).open("/dev/full")?, &mut user.command(&flags))?;
    snap.until_it_says("goes on unwatched")?;
    fs::write(user.path("go"), "")?;
    equal(
        "the exit code, and whether the command ended",
        (snap.wait()?.code, user.path("done").exists()),
        (Some(1), true),
    )
}
