//! Planted waits are found under the right name and statement.

use std::{collections::HashSet, fs::File, os::unix::fs::FileExt, time::Instant};

use anyhow::{Context, Result};
use waitscope_host::Host;

use crate::rig::{
    Rig, check,
    clients::{Client, pause_beside, until_asleep},
    equal, pause,
    report::Rows,
    seconds_since, within,
};

pub fn a_sleep_and_a_row_lock_are_timed_within_2_percent(rig: &Rig) -> Result<()> {
    // The deadlock check makes two sleeps of the one wait.
    let cluster = rig.cluster(&["deadlock_timeout=300ms"])?;
    let [mut holder, mut observer] = [Client::of(&cluster)?, Client::of(&cluster)?];
    holder.run("CREATE TABLE stock AS SELECT 1 AS count")?;
    let recorder = rig.record(&cluster, &[])?;

    let sleeper = Client::of(&cluster)?.begin("SELECT pg_sleep(1)");
    holder.run("BEGIN; SELECT FROM stock FOR UPDATE")?;
    let waiter = Client::of(&cluster)?;
    let pid = waiter.pid;
    let waiter = waiter.begin("UPDATE stock SET count = 2");
    observer.until_waiting(pid, "Lock")?;
    let seen_waiting = Instant::now();
    let asleep = pause_beside(&[pid], 1.0)?;
    let held = seconds_since(seen_waiting);
    holder.run("COMMIT")?;
    let (slept, waited) = (sleeper.end()?.1, waiter.end()?.1);
    let report = recorder.report()?;

    for (text, class, event, reference, blocked) in [
        ("pg_sleep", "Timeout", "PgSleep", 1.0..=slept, 1.0..=slept),
        ("UPDATE stock", "Lock", "transactionid", held..=waited, asleep..=waited),
    ] {
        let statement = report.statement(text)?;
        let row = statement.profile.row(event)?;
        within(2.0, event, row.seconds, reference.clone())?;
        within(2.0, "its blocked part", row.parts.seconds("blocked"), blocked)?;
        within(2.0, "the same in the whole profile", report.profile.seconds(event), reference.clone())?;
        equal("the class", row.class.as_deref(), Some(class))?;
        check(row.count == Some(1), format!("one wait was counted as {:?}", row.count))?;
        equal("executions", statement.executions, Some(1))?;
        let latency = statement.latency.as_ref().context("no latency")?;
        within(2.0, "the longest call", latency.max_s, reference.clone())?;
        within(6.25, "the median call", latency.p50_s, reference)?;
    }
    Ok(())
}

/// Few waits can be caused on demand. So each word is put in an idle backend of the test's own
/// server, where pg_stat_activity finds it.
pub fn every_wait_word_has_the_servers_name(rig: &Rig) -> Result<()> {
    let cluster = rig.cluster(&["shared_preload_libraries=pg_stat_statements"])?;
    let [subject, mut observer] = [Client::of(&cluster)?, Client::of(&cluster)?];
    observer.run("CREATE EXTENSION dblink")?;
    observer.run(&format!("SELECT dblink_connect('host={} user=postgres')", cluster.folder().display()))?;
    subject.until_asleep()?;
    let instance = waitscope_engines::select(&Host::local(), Some(cluster.pid()))?.instance;
    let memory = Host::local().process(subject.pid).memory()?;
    let address = memory.pointer(instance.plan().wait_pointer).context("no wait word")?;
    let writable = File::options().write(true).open(format!("/proc/{}/mem", subject.pid))?;

    let sql = format!("SELECT wait_event_type, wait_event FROM pg_stat_activity WHERE pid = {}", subject.pid);
    let mut named = HashSet::new();
    for word in (1..=11u32).flat_map(|class| (0..150).map(move |event| class << 24 | event)) {
        writable.write_all_at(&word.to_ne_bytes(), address)?;
        let ours = instance.wait(word);
        // The server has no name for most words, and says so in several ways.
        let theirs = observer.connection.rows(&sql).ok().and_then(|rows| match &rows[0][..] {
            [Some(class), Some(name)] => Some((class.clone(), name.clone())),
            _ => None,
        });
        if !ours.name.starts_with("unnamed") {
            equal(&format!("{word:#x}"), Some((ours.class, ours.name.clone())), theirs)?;
            named.insert(ours.name);
        } else if let Some((_, name)) = theirs {
            let generic = ["???", "unknown wait event", "extension"].contains(&&name[..]);
            let nameless = generic || name.starts_with("<unassigned") || named.contains(&name);
            check(nameless, format_args!("{word:#x} has no name, but the server calls it {name}"))?;
        }
    }
    check(
        named.len() > 200 && named.contains("pg_stat_statements"),
        format_args!("only {named:?} have names"),
    )?;
    equal("whether dblink's wait has a name", named.contains("DblinkConnect"), rig.installation.major >= 17)
}

/// `commit_delay` makes the flush long on any disk. It is a sleep with no wait event, and a standby
/// that never comes gives one with a name.
pub fn a_commit_wait_belongs_to_its_autocommit_statement(rig: &Rig) -> Result<()> {
    let settings =
        ["fsync=on", "commit_delay=100000", "commit_siblings=0", "synchronous_standby_names=absent"];
    let cluster = rig.cluster(&settings)?;
    let [mut writer, mut observer] = [Client::of(&cluster)?, Client::of(&cluster)?];
    observer.run("SET synchronous_commit = off; CREATE TABLE log (line int)")?;
    let recorder = rig.record(&cluster, &[])?;
    writer.run("SELECT 'before'")?;
    let pid = writer.pid;
    let insert = writer.begin("INSERT INTO log VALUES (1)");
    observer.until_waiting(pid, "IPC")?;
    let seen_waiting = Instant::now();
    pause(0.3);
    let held = seconds_since(seen_waiting);
    observer.run(&format!("SELECT pg_cancel_backend({pid})"))?;
    let (_, took) = insert.end()?;

    let report = recorder.report()?;
    let statement = report.statement("INSERT INTO log")?;
    within(2.0, "SyncRep", statement.profile.seconds("SyncRep"), held..=took)?;
    within(2.0, "the statement", statement.seconds, held + 0.1..=took)
}

/// Reading cached files never blocks, so only samples can tell that time from other CPU time.
pub fn cpu_time_inside_a_wait_is_estimated_from_samples(rig: &Rig) -> Result<()> {
    let cluster = rig.cluster(&["shared_buffers=1MB", "track_io_timing=on"])?;
    let mut client = Client::of(&cluster)?;
    client.run("CREATE EXTENSION pg_prewarm; CREATE TABLE wide AS SELECT generate_series(1, 1000000)")?;
    let recorder = rig.record(&cluster, &[])?;
    let began = Instant::now();
    while seconds_since(began) < 2.0 {
        client.run("SELECT pg_prewarm('wide', 'read') FROM generate_series(1, 20)")?;
    }
    let report = recorder.report()?;
    let profile = &report.statement("pg_prewarm")?.profile;
    let reading = profile.row("DataFileRead")?;
    check(reading.estimated, "sampled time is not marked")?;
    // The statement does little else than read.
    let share = reading.parts.seconds("on CPU") / profile.in_state("on CPU");
    check(share > 0.6, format_args!("reading has {share} of the CPU time"))
}

pub fn idle_in_transaction_is_apart(rig: &Rig) -> Result<()> {
    let cluster = rig.cluster(&[])?;
    let mut client = Client::of(&cluster)?;
    let recorder = rig.record(&cluster, &[])?;
    pause(0.3);
    let outside = Instant::now();
    client.run("BEGIN")?;
    until_asleep(client.pid)?;
    let inside = Instant::now();
    pause(0.5);
    let least = seconds_since(inside);
    client.run("COMMIT")?;
    let most = seconds_since(outside);
    pause(0.3);

    let report = recorder.report()?;
    let session = report.session(client.pid)?;
    within(1.0, "idle in transaction", session.idle_in_transaction_s.unwrap_or(0.0), least..=most)?;
    within(1.0, "DB time", session.db_time_s, 0.0..=most - least)?;
    within(1.0, "idle", session.idle.seconds("idle"), report.duration_s - most..=report.duration_s - least)
}
