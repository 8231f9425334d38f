//! Finding a server, and attaching to it in whatever state it is.

use std::{fs, os::unix::fs::PermissionsExt, process::Command};

use anyhow::{Context, Result};
use waitscope_host::Host;
use waitscope_lab::MariaDb;
use waitscope_lab::{Cluster, Installation};

use crate::rig::{
    Rig, check,
    clients::{Client, until_asleep},
    equal, mentions,
    oracle::{Home, Layout},
    recorder::{Recorder, Running, waitscope, waitscope_with_own_mounts},
    report::Rows,
    until, within,
};

pub fn in_the_middle_of_a_hang(rig: &Rig) -> Result<()> {
    let cluster = rig.cluster(&["deadlock_timeout=1min"])?;
    let client = || Client::of(&cluster);
    let [mut holder, waiter, spinner, mut observer] = [client()?, client()?, client()?, client()?];
    holder.run("CREATE TABLE stock (count int)")?;
    holder.run("BEGIN; LOCK stock")?;
    let (waiter_pid, spinner_pid) = (waiter.pid, spinner.pid);
    let _waiter = waiter.begin("SELECT count FROM stock");
    let _spinner = spinner.begin("DO $$ BEGIN LOOP END LOOP; END $$");
    observer.until_waiting(waiter_pid, "Lock")?;
    let spinning =
        format!("SELECT count(*) FROM pg_stat_activity WHERE pid = {spinner_pid} AND query ^@ 'DO'");
    until("it spins", || Ok(observer.value::<u32>(&spinning)? == 1))?;
    until_asleep(waiter_pid)?;
    holder.until_asleep()?;

    // None of the three makes a call, or ends one, while the recording lasts.
    let report = rig.record(&cluster, &["--duration=1.5s"])?.wait()?.report(&[])?;
    let whole = 1.5..=1.5;
    let (blocked, spinning) = (report.statement("FROM stock")?, report.statement("DO ")?);
    within(1.0, "the lock wait", blocked.profile.seconds("relation"), whole.clone())?;
    within(
        1.0,
        "the loop",
        spinning.profile.seconds("CPU") + spinning.profile.seconds("CPU queue"),
        whole.clone(),
    )?;
    within(
        1.0,
        "the holder's idle time",
        report.session(holder.pid)?.idle_in_transaction_s.unwrap_or(0.0),
        whole,
    )?;
    equal("executions and unfinished ones", (blocked.executions, blocked.unfinished), (Some(0), Some(1)))
}

pub fn to_one_session(rig: &Rig) -> Result<()> {
    let cluster = rig.cluster(&[])?;
    let [mut chosen, mut other] = [Client::of(&cluster)?, Client::of(&cluster)?];
    let mut command = waitscope();
    command.args(["record", &format!("--pid={}", chosen.pid)]);
    let (recorder, pid) = (Recorder::start(command)?, chosen.pid);
    other.run("SELECT pg_sleep(0.2) AS other")?;
    let took = chosen.run("SELECT pg_sleep(0.2) AS chosen")?;
    drop(chosen);

    // The recording ends with its session.
    let report = recorder.wait()?.report(&[])?;
    equal("the sessions", report.sessions.iter().map(|it| it.pid).collect::<Vec<_>>(), [Some(pid)])?;
    within(2.0, "the sleep", report.profile.seconds("PgSleep"), 0.2..=took)
}

/// A recorder that cannot see the servers that were running before the test began.
fn recorder_blind_to_others() -> Result<impl Fn() -> Command> {
    let named = |process: &waitscope_host::Process| {
        process.stat().is_ok_and(|stat| matches!(&stat.name[..], "postgres" | "postmaster"))
    };
    let others = Host::local().processes()?.into_iter().filter(named);
    let hide = |pid| format!("mount -t tmpfs none /proc/{pid} 2>/dev/null || test ! -e /proc/{pid};");
    let script: String = others.map(|process| hide(process.pid)).collect();
    Ok(move || {
        let mut command = waitscope_with_own_mounts(&format!("{script} exec \"$@\""));
        command.arg("record");
        command
    })
}

pub fn to_the_only_server_or_list_several(rig: &Rig) -> Result<()> {
    let record = recorder_blind_to_others()?;
    let refusal = || -> Result<String> {
        let ended = Running::start(record().args(["--duration=1", "-o", "/dev/null"]))?.wait()?;
        equal("the exit code", ended.code, Some(1))?;
        Ok(ended.stderr)
    };
    mentions(&refusal()?, &["no running PostgreSQL", "waitscope demo"])?;

    let first = rig.cluster(&[])?;
    let recorder = Recorder::start(record())?;
    Client::of(&first)?.run("SELECT 1 AS found")?;
    equal("executions", recorder.report()?.statement("AS found")?.executions, Some(1))?;

    let second = rig.cluster(&["port=5544"])?;
    let [first_pid, second_pid] = [&first, &second].map(|cluster| format!("--pid {}", cluster.pid()));
    mentions(&refusal()?, &["several", &first_pid, &second_pid, "port 5544", &first.data().to_string_lossy()])
}

pub fn through_a_restart(rig: &Rig) -> Result<()> {
    let mut cluster = rig.cluster(&[])?;
    let mut recorder = rig.record(&cluster, &[])?;
    let before = Client::of(&cluster)?.run("SELECT pg_sleep(0.3)")?;
    cluster.restart()?;
    recorder.process.until_it_says("traced again")?;
    let after = Client::of(&cluster)?.run("SELECT pg_sleep(0.3)")?;

    let report = recorder.report()?;
    let statement = report.statement("pg_sleep")?;
    equal("executions", statement.executions, Some(2))?;
    within(2.0, "both sleeps", statement.profile.seconds("PgSleep"), 0.6..=before + after)?;
    mentions(&report.all_warnings(), &["restarted", &format!("pid {}", cluster.pid())])
}

pub fn after_an_upgrade_but_never_to_an_unknown_version(rig: &Rig) -> Result<()> {
    let folder = tempfile::tempdir_in("/var/tmp")?;
    fs::set_permissions(folder.path(), fs::Permissions::from_mode(0o755))?;
    for program in ["postgres", "initdb"] {
        fs::copy(rig.installation.bin.join(program), folder.path().join(program))?;
    }
    let copy = Installation { bin: folder.path().to_owned(), ..rig.installation.without_template() };
    let mut cluster = Cluster::start(&copy, Rig::setup(&[]))?;

    // As a package manager would, put a new file in the running program's place.
    let (program, new) = (copy.bin.join("postgres"), copy.bin.join("new"));
    let mut bytes = fs::read(&program)?;
    let banner = b"postgres (PostgreSQL) ";
    let number = memchr::memmem::find(&bytes, banner).context("no version")? + banner.len();
    bytes[number..number + 2].copy_from_slice(b"42");
    fs::write(&new, bytes)?;
    fs::set_permissions(&new, fs::Permissions::from_mode(0o755))?;
    fs::rename(new, program)?;

    let recorder = rig.record(&cluster, &[])?;
    let took = Client::of(&cluster)?.run("SELECT pg_sleep(0.2)")?;
    cluster.restart()?;
    let capture = recorder.wait()?;
    within(2.0, "the sleep", capture.report(&[])?.profile.seconds("PgSleep"), 0.2..=took)?;
    equal("the exit code", capture.ended.code, Some(1))?;
    mentions(&capture.ended.stderr, &["stopped early", "PostgreSQL 42"])?;

    let refusal = rig.record(&cluster, &[]).err().map(|error| error.to_string());
    check(refusal.is_some(), "an unknown version was traced")?;
    mentions(&refusal.unwrap_or_default(), &["PostgreSQL 42", "14 to 18"])
}

/// A probe that the kernel refuses in its typed form would otherwise go unnoticed, at a higher cost.
pub fn with_the_fallback_only_where_it_is_needed(rig: &Rig) -> Result<()> {
    let (cluster, folder) = (rig.cluster(&[])?, tempfile::tempdir()?);
    let is_forced = std::env::var_os("WAITSCOPE_FALLBACKS").is_some()
        || waitscope().get_envs().any(|(name, _)| name == "WAITSCOPE_FALLBACKS");
    let is_needed = is_forced || !std::fs::read_to_string("/proc/kallsyms")?.contains(" bpf_task_pt_regs\n");
    let (mariadb, oracle) =
        (MariaDb::start(&[])?, Home::build(Layout::V19, &[])?.start("ORCL", &Default::default())?);
    let pids = [cluster.pid(), mariadb.pid(), oracle.pmon].map(|pid| format!("--pid={pid}"));
    let recordings = pids.each_ref().map(|pid| vec!["record", pid, "--detail=full", "-o", &pid[6..]]);
    for arguments in recordings.into_iter().chain([vec!["trace", &pids[0]], vec!["disk"]]) {
        let ran = waitscope().args(arguments).arg("--duration=0.1").current_dir(&folder).output()?;
        let said = String::from_utf8_lossy(&ran.stderr);
        equal(&said, (ran.status.code(), said.contains("probes for older kernels")), (Some(0), is_needed))?;
    }
    Ok(())
}
