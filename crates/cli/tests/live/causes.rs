//! Blocked time leads to what was planted behind it.

use std::{
    fs,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};
use nix::fcntl::{PosixFadviseAdvice, posix_fadvise};
use waitscope_lab::{Cgroup, Cluster, Disk};

use crate::rig::{
    Rig, check,
    clients::{Client, pause_beside, pgbench, pgbench_script},
    equal, mentions, pause,
    perf::Perf,
    recorder::{Running, waitscope},
    report::Rows,
    within,
};

/// The disk under the server's data, as sysfs names it.
fn disk_of(cluster: &Cluster) -> Result<String> {
    let number = fs::metadata(cluster.data())?.dev();
    let path = format!("/sys/dev/block/{}:{}", nix::sys::stat::major(number), nix::sys::stat::minor(number));
    // Under a file system or volume of several devices, any of them may be the one.
    let Ok(mut path) = fs::canonicalize(path) else { return Ok("device ".to_owned()) };
    if path.join("partition").exists() {
        path.pop();
    }
    let is_stacked = fs::read_dir(path.join("slaves"))?.next().is_some();
    Ok(format!("device {}", path.file_name().filter(|_| !is_stacked).unwrap_or_default().to_string_lossy()))
}

fn evict(path: &Path) -> Result<()> {
    let file = fs::File::open(path)?;
    file.sync_all()?;
    Ok(posix_fadvise(&file, 0, 0, PosixFadviseAdvice::POSIX_FADV_DONTNEED)?)
}

pub fn a_chain_that_ended_is_blamed_on_its_head(rig: &Rig) -> Result<()> {
    let cluster = rig.cluster(&[])?;
    let (mut head, mut middle, last) = (Client::of(&cluster)?, Client::of(&cluster)?, Client::of(&cluster)?);
    let mut observer = Client::of(&cluster)?;
    observer.run("CREATE TABLE t AS SELECT generate_series(1, 2) AS n")?;
    let (pids, recorder) = ([head.pid, middle.pid, last.pid], rig.record(&cluster, &[])?);
    head.run("BEGIN")?;
    head.run("SELECT * FROM t WHERE n = 1 FOR UPDATE")?;
    middle.run("BEGIN; DELETE FROM t WHERE n = 2")?;
    let middle = middle.begin("DELETE FROM t WHERE n = 1; COMMIT");
    observer.until_waiting(pids[1], "Lock")?;
    let last = last.begin("UPDATE t SET n = 0 WHERE n = 2");
    observer.until_waiting(pids[2], "Lock")?;
    // Longer than the deadlock timeout, whose check splits a sleep in two.
    let asleep = pause_beside(&pids[1..], 1.3)?;
    let slept = head.run("SELECT pg_sleep(0.5)")?;
    head.run("COMMIT")?;
    let (_, waited) = middle.end().and(last.end())?;

    let report = recorder.report()?;
    let profile = &report.statement("UPDATE t")?.profile;
    let [head, middle] = [pids[0], pids[1]].map(|pid| format!("session {pid}"));
    let idle = profile.under(&[&middle, &head, "idle in transaction after SELECT * FROM t"]);
    within(2.0, "the time that the head was idle", idle, asleep..=waited - 0.5)?;
    within(
        2.0,
        "the time that it slept",
        profile.under(&[&middle, &head, "SELECT pg_sleep", "timer"]),
        0.5..=slept,
    )
}

pub fn waits_that_time_out_are_blamed_on_the_holder(rig: &Rig) -> Result<()> {
    let cluster = rig.cluster(&["lock_timeout=250ms"])?;
    let (mut holder, mut client) = (Client::of(&cluster)?, Client::of(&cluster)?);
    holder.run("SELECT pg_advisory_lock(1)")?;
    let recorder = rig.record(&cluster, &[])?;
    for _ in 0..8 {
        anyhow::ensure!(client.run("SELECT pg_advisory_lock(1)").is_err(), "it got the lock");
    }
    let report = recorder.report()?;
    let (profile, holder) = (&report.session(client.pid)?.profile, format!("session {}", holder.pid));
    equal("waits", profile.row("advisory")?.count, Some(8))?;
    equal("trees", report.blocking.len(), 1)?;
    let waited = profile.under(&["advisory", "blocked"]);
    within(
        5.0,
        "the time behind the holder",
        profile.under(&[&holder, "idle"]),
        waited.max(1.9)..=waited.max(1.9),
    )
}

pub fn group_commit_leads_to_the_device(rig: &Rig) -> Result<()> {
    let cluster = rig.cluster(&["fsync=on"])?;
    Client::of(&cluster)?.run("CREATE TABLE t (n int)")?;
    let recorder = rig.record(&cluster, &[])?;
    pgbench(pgbench_script(&cluster, "INSERT INTO t VALUES (1)")?.args(["--client=8", "--time=2"]))?;
    let report = recorder.report()?;
    let profile = &report.statement("INSERT")?.profile;
    let (behind_others, device) = (profile.under(&["WALWrite", "blocked"]), disk_of(&cluster)?);
    check(
        profile.under(&["WALWrite", "blocked", "waiting on IO:W", &device, "pg_wal/"]) > 0.0,
        format_args!("{profile:#?}"),
    )?;
    let (unknown, blocked) = (profile.unexplained(), profile.in_state("blocked"));
    check(
        behind_others > 0.0 && unknown < 0.05 * blocked,
        format_args!("{unknown} of {blocked} s have no cause: {profile:#?}"),
    )
}

/// `commit_delay` pauses as the back-off from a spinlock does, and can be planted.
pub fn a_pause_with_no_wait_event_is_a_timer(rig: &Rig) -> Result<()> {
    let cluster = rig.cluster(&["fsync=on", "commit_siblings=0", "wal_writer_delay=10s"])?;
    let mut client = Client::of(&cluster)?;
    client.run("CREATE TABLE t (n int); SET commit_delay = 100000")?;
    let recorder = rig.record(&cluster, &[])?;
    let took = (0..10).map(|_| client.run("INSERT INTO t VALUES (1)")).sum::<Result<f64>>()?;
    let report = recorder.report()?;
    let paused = report.session(client.pid)?.profile.under(&["blocked", "timer"]);
    within(2.0, "the commits' delay", paused, 1.0..=took)
}

pub fn a_leader_waits_for_its_workers(rig: &Rig) -> Result<()> {
    const NAPS: &str =
        "SELECT FROM generate_series(1, 3) WHERE CASE WHEN passes() THEN pg_sleep(0.8) IS NULL END";
    let cluster = rig.cluster_of_workers()?;
    let (client, mut keeper) = (Client::of(&cluster)?, Client::of(&cluster)?);
    keeper.build_gate()?;
    let recorder = rig.record(&cluster, &[])?;
    let (client, took) = keeper.let_through(client, NAPS)?;
    let report = recorder.report()?;
    let behind_worker = report.session(client.pid)?.profile.under(&["parallel worker", "timer"]);
    within(2.0, "the leader's wait for its worker's sleep", behind_worker, 2.4..=took)
}

pub fn a_relation_is_named_through_a_login(rig: &Rig) -> Result<()> {
    let unrelated = Rig { installation: rig.installation.without_template(), flag: None };
    let (cluster, other) = (rig.cluster(&["shared_buffers=1MB"])?, unrelated.cluster(&[])?);
    let mut client = Client::of(&cluster)?;
    client.run(r#"CREATE SCHEMA s; CREATE TABLE s."Cold" AS SELECT generate_series(1, 500000) AS n"#)?;
    client.run("CHECKPOINT")?;
    let path: String = client.value(r#"SELECT pg_relation_filepath('s."Cold"')"#)?;
    let recorder = rig.record(&cluster, &["--connect", &cluster.conninfo()])?;
    for page in 0..40 {
        evict(&cluster.data().join(&path))?;
        client.run(&format!(r#"SELECT n FROM s."Cold" WHERE ctid = '({},1)'"#, page * 37))?;
    }
    pause(0.3);
    let report = recorder.report()?;
    let way = [&disk_of(&cluster)?[..], "in the device", &format!(r#"s."Cold" ({path})"#)];
    check(
        report.statement("ctid")?.profile.under(&way) > 0.0,
        format_args!("no {way:?} in {:#?}", report.profile),
    )?;

    let mut wrong = waitscope();
    wrong.args(["record", "--pid", &cluster.pid().to_string(), "--connect", &other.conninfo(), "-o"]);
    let ended = Running::start(wrong.arg(other.folder().join("never.wsc")))?.wait()?;
    check(
        ended.code == Some(1) && !other.folder().join("never.wsc").exists(),
        "another server's catalog was taken",
    )?;
    mentions(&ended.stderr, &["--connect", "another server"])
}

pub fn a_major_fault_is_memory(rig: &Rig) -> Result<()> {
    // A fast disk may answer a fault before the process sleeps, so this one is made slow.
    let mut disk = Disk::stacked("/var/tmp".as_ref())?;
    disk.device().context("it has a device")?.limit_request_size(16)?;
    // It can be removed only after the server has left it.
    let cgroup;
    let cluster = rig.cluster(&[])?;
    let mut client = Client::of(&cluster)?;
    let libraries: PathBuf = client.value("SELECT setting FROM pg_config WHERE name = 'PKGLIBDIR'")?;
    let copy = disk.path().join("cold.so");
    fs::copy(libraries.join("utf8_and_euc_tw.so"), &copy)?;
    evict(&copy)?;
    let pid = client.pid;
    let faults = || -> Result<u64> {
        let stat = fs::read_to_string(format!("/proc/{pid}/stat"))?;
        Ok(stat.split(' ').nth(11).context("a short stat file")?.parse()?)
    };
    cgroup = Cgroup::holding(Cgroup::folder_for("blkio", cluster.folder())?, pid)?;
    cgroup.limit_io(disk.number(false)?, true, 10)?;
    let (recorder, before) = (rig.record(&cluster, &[])?, faults()?);
    let took = client.run(&format!("LOAD '{}'", copy.display()))?;
    anyhow::ensure!(faults()? > before, "loading the library made no major fault");
    let report = recorder.report()?;
    let profile = &report.statement("LOAD")?.profile;
    let faulting = profile.under(&["major page fault", &format!("device {}", disk.name())]);
    // The loader reads the file's head with a system call.
    within(0.0, "the time in faults", faulting, 0.7 * took..=took)
}

/// Reading holes fills the page cache with no disk in the way, so that reclaim gets enough samples to compare.
pub fn reclaim_is_memory(rig: &Rig) -> Result<()> {
    // It can be removed only after the server has left it.
    let cgroup;
    let cluster = rig.cluster(&[])?;
    fs::File::create(cluster.data().join("holes"))?.set_len(1 << 32)?;
    let mut client = Client::of(&cluster)?;
    cgroup = Cgroup::holding(Cgroup::folder_for("memory", cluster.folder())?, client.pid)?;
    cgroup.limit_memory(48)?;
    let (recorder, perf) = (rig.record(&cluster, &[])?, Perf::start(client.pid, &["-F499", "-g"])?);
    let scan =
        "SELECT count(pg_read_binary_file('holes', n << 20, 65536)) FROM generate_series(0, 3999::int8) n";
    client.burn(scan, 3.0)?;
    let (stacks, report) = (perf.read(&["script", "--fields=ip,sym"])?, recorder.report()?);

    let stacks = Vec::from_iter(stacks.trim().split("\n\n"));
    let reclaiming = stacks.iter().filter(|it| it.contains("try_to_free_mem_cgroup_pages")).count();
    let perfs = reclaiming as f64 / stacks.len() as f64;
    let on_cpu = report.profile.in_state("on CPU");
    let ours = report.profile.under(&["on CPU", "memory reclaim"]) / on_cpu;
    print!("({:.1}%, and in perf {:.1}%) ", 100.0 * ours, 100.0 * perfs);
    // Chance puts two counts of samples four standard errors apart once in 16,000 runs.
    let chance = 4.0 * (perfs * (1.0 - perfs) * (1.0 / (99.0 * on_cpu) + 1.0 / stacks.len() as f64)).sqrt();
    check(
        ours > 0.0 && (ours - perfs).abs() <= chance,
        format_args!("reclaim is {ours}, and in perf {perfs}"),
    )
}

pub fn a_deadlock_is_called_one(rig: &Rig) -> Result<()> {
    let cluster = rig.cluster(&["deadlock_timeout=1500ms"])?;
    let (mut first, mut second, mut observer) =
        (Client::of(&cluster)?, Client::of(&cluster)?, Client::of(&cluster)?);
    observer.run("CREATE TABLE t AS SELECT generate_series(1, 2) AS n")?;
    first.run("BEGIN; DELETE FROM t WHERE n = 1")?;
    second.run("BEGIN; DELETE FROM t WHERE n = 2")?;
    let (pids, recorder) = ([first.pid, second.pid], rig.record(&cluster, &[])?);
    let first = first.begin("DELETE FROM t WHERE n = 2");
    observer.until_waiting(pids[0], "Lock")?;
    let second = second.begin("DELETE FROM t WHERE n = 1");
    check(first.end().is_err() != second.end().is_err(), "the server did not cancel just one")?;
    let report = recorder.report()?;
    let names = pids.map(|pid| format!("session {pid}"));
    mentions(&report.findings.first().context("no finding")?.text, &["deadlock", &names[0], &names[1]])
}

pub fn a_flush_is_one_wait_however_often_it_sleeps(rig: &Rig) -> Result<()> {
    // Neither the WAL writer nor a new file may share in the flushes.
    let cluster = rig.cluster(&["fsync=on", "wal_writer_delay=10s", "autovacuum=off"])?;
    let mut client = Client::of(&cluster)?;
    client.run("CREATE TABLE t (n int); INSERT INTO t VALUES (0)")?;
    let recorder = rig.record(&cluster, &[])?;
    (0..200).try_for_each(|_| client.run("INSERT INTO t VALUES (1)").map(drop))?;
    let report = recorder.report()?;
    let flushes =
        report.profile.iter().find(|row| row.name.eq_ignore_ascii_case("WALSync")).and_then(|row| row.count);
    // One that the device answers before the process sleeps is not counted.
    check((Some(100)..=Some(200)).contains(&flushes), format!("200 commits made {flushes:?} flushes"))
}
