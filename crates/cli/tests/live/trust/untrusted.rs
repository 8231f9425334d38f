//! A server is less privileged than its recorder, and chooses its own names, files and memory.

use std::{fs::File, os::unix::fs::FileExt, time::Instant};

use anyhow::{Context, Result};
use nix::{sys::stat::Mode, unistd::mkfifo};
use waitscope_host::Host;
use waitscope_sql::Address;

use crate::rig::{
    Rig, check, clients::Client, equal, mentions, pause, recorder::waitscope, seconds_since, seed, within,
};

pub fn a_servers_names_reach_no_terminal_as_codes(rig: &Rig) -> Result<()> {
    const NAME: &str = "a\x1b[2J\x07\u{9b}\r\nz";
    let cluster = rig.cluster(&[])?;
    let mut admin = Client::of(&cluster)?;
    admin.run(&format!("CREATE ROLE \"{NAME}\" LOGIN SUPERUSER; CREATE TABLE \"{NAME}\" ()"))?;
    let connect = format!("--connect={}", cluster.conninfo());
    let recorder = rig.record(&cluster, &["--detail=full", "--literals", &connect])?;
    let client = || Client::at(&Address { user: NAME.to_owned(), ..cluster.address(NAME) });
    let (mut holder, waiter) = (client()?, client()?);
    holder.run(&format!("BEGIN; LOCK \"{NAME}\"; SELECT '{NAME}'"))?;
    let (pid, waiter) = (waiter.pid, waiter.begin(&format!("TABLE \"{NAME}\"")));
    admin.until_waiting(pid, "Lock")?;
    pause(1.1);
    holder.run("COMMIT")?;
    waiter.end()?;
    let capture = recorder.stop()?;

    for view in ["report", "trace"] {
        let output = waitscope().arg(view).arg(&capture.path).output()?;
        let printed = String::from_utf8([output.stdout, output.stderr].concat())?;
        mentions(&printed, &[r"a\x1b[2J"])?;
        let is_raw = printed.contains("\nz") || printed.contains(|it: char| it.is_control() && it != '\n');
        check(!is_raw, format_args!("{view} printed {printed:?}"))?;
    }
    Ok(())
}

pub fn a_pid_file_that_is_no_file_is_not_opened(_: &Rig) -> Result<()> {
    let folder = tempfile::tempdir()?;
    mkfifo(&folder.path().join("pid"), Mode::S_IRWXU)?;
    let output =
        waitscope().args(["record", "--pid-file=pid", "-o", "a.wsc"]).current_dir(&folder).output()?;
    equal("the exit code", output.status.code(), Some(1))?;
    mentions(&String::from_utf8_lossy(&output.stderr), &["not an ordinary file"])
}

/// In the middle of a statement, a backend itself reads nothing of its status.
pub fn noise_in_a_backends_memory_costs_names_and_no_time(rig: &Rig) -> Result<()> {
    let (cluster, mut random) = (rig.cluster(&[])?, fastrand::Rng::with_seed(seed()?));
    let (victim, mut witness) = (Client::of(&cluster)?, Client::of(&cluster)?);
    let pid = victim.pid;
    let _asleep = victim.begin("SELECT count(pg_sleep(0.002)) FROM generate_series(1, 100000)");
    witness.until_waiting(pid, "Timeout")?;
    let server = waitscope_engines::select(&Host::local(), Some(cluster.pid()))?.instance;
    let (plan, memory) = (server.plan(), Host::local().process(pid).memory()?);
    let pointer = |address| memory.pointer(address).context("a pointer is null");
    let (status, wait_word) = (pointer(plan.status.pointer)?, pointer(plan.wait_pointer)?);
    let writable = File::options().write(true).open(format!("/proc/{pid}/mem"))?;
    let mut scribble = || {
        // The first word has the pid, without which nothing else is believed.
        for at in (8..u64::from(plan.status.size)).step_by(8) {
            let word = [random.u64(..), random.u64(..8), status + at, u64::MAX, 0][random.usize(..5)];
            writable.write_all_at(&word.to_ne_bytes(), status + at)?;
        }
        let wait = [random.u32(..), random.u32(..12) << 24 | random.u32(..300)][random.usize(..2)];
        writable.write_all_at(&wait.to_ne_bytes(), wait_word)
    };
    scribble()?;
    let (recorder, began) = (rig.record(&cluster, &["--detail=io", "--duration=1.5"])?, Instant::now());
    while seconds_since(began) < 1.5 {
        scribble()?;
        pause(0.001);
    }
    let capture = recorder.wait()?;
    equal(&capture.ended.stderr, capture.ended.code, Some(0))?;
    let report = capture.report(&[])?;
    [pid, witness.pid].into_iter().try_for_each(|pid| {
        within(1.0, "a life", report.session(pid).map(|it| it.db_time_s + it.idle_s)?, 1.5..=1.5)
    })
}
