//! MariaDB, against its own counters and planted delays.

use std::{path::Path, time::Instant};

use anyhow::{Context, Result};
use serde_json::json;
use waitscope_lab::{Cgroup, Disk, MariaDb, MariaDbSession};

use crate::rig::{
    Rig, check,
    clients::succeed,
    equal,
    events::{Lines, Watcher, number},
    mentions, pause,
    recorder::waitscope,
    report::Rows,
    seconds_since, until, within,
};

fn status(session: &mut MariaDbSession, name: &str) -> Result<f64> {
    let rows = session.rows(&format!("SHOW GLOBAL STATUS LIKE '{name}'"))?;
    Ok(rows.first().context("there is no such counter")?[1].parse()?)
}

fn until_locked_out(observer: &mut MariaDbSession) -> Result<()> {
    until("a row lock is waited for", || Ok(status(observer, "Innodb_row_lock_current_waits")? > 0.0))
}

const TABLE: &str = "CREATE TABLE t (id int PRIMARY KEY, n int); INSERT INTO t VALUES (1, 0), (2, 0)";

pub fn sleeps_row_locks_and_executions_equal_the_servers_counters(rig: &Rig) -> Result<()> {
    let server = MariaDb::start(&[])?;
    let (mut holder, mut observer) = (server.connect()?, server.connect()?);
    observer.run(TABLE)?;
    let recorder = rig.record_pid(server.pid(), &[])?;
    let (inserts, mut waiter) =
        (status(&mut observer, "Com_insert")?, server.connect_with(&["--protocol=tcp"])?);
    holder.run("BEGIN; SELECT n FROM t WHERE id = 1 FOR UPDATE")?;
    waiter.send("UPDATE t SET n = 7 WHERE id = 1");
    until_locked_out(&mut observer)?;
    // Only the lock table can name the holder for a wait's early seconds.
    pause(2.2);
    let began = Instant::now();
    holder.run("SELECT SLEEP(0.3)")?;
    let slept = seconds_since(began);
    holder.run("COMMIT")?;
    waiter.finish()?;
    let rows: String = (10..60).map(|id| format!("INSERT INTO t VALUES ({id}, {id});")).collect();
    // Each of these connections takes the thread of the one before.
    let mut ids = Vec::new();
    for sql in [&rows[..], "DELIMITER //\nDO SLEEP(0.1); DELETE FROM t WHERE id = 2 //\nDELIMITER ;\nDO 1"] {
        let mut session = server.connect()?;
        session.run(sql)?;
        ids.push(session.id);
        drop(session);
        until("its thread is free", || Ok(status(&mut observer, "Threads_cached")? > 0.0))?;
    }
    let report = recorder.report()?;

    let (lock, counted) =
        (report.profile.row("row lock")?, status(&mut observer, "Innodb_row_lock_time")? / 1e3);
    within(1.0, "the time in row locks", lock.seconds, counted..=counted)?;
    equal("row lock waits", lock.count, Some(status(&mut observer, "Innodb_row_lock_waits")? as u64))?;
    let (update, head) = (&report.statement("UPDATE t SET n = ?")?.profile, format!("session {}", holder.id));
    let idle = update.under(&["row lock", &head, "idle in transaction after SELECT n FROM t"]);
    within(2.0, "the time that the holder was idle", idle, 2.2..=counted - 0.3)?;
    within(2.0, "the time that it slept", update.under(&[&head, "SELECT SLEEP", "timer"]), 0.3..=slept)?;
    within(2.0, "the sleep", report.statement("SELECT SLEEP")?.profile.seconds("sleep"), 0.3..=slept)?;
    let tree = report.blocking.first().context("there is no blocking tree")?;
    equal(
        "the tree's head",
        (tree.head.pid, tree.command.clone()),
        (Some(holder.id), Some(format!("KILL {};", holder.id))),
    )?;

    let inserted = (status(&mut observer, "Com_insert")? - inserts) as u64;
    equal("inserts", report.statement("INSERT INTO t")?.executions, Some(inserted))?;
    let (first, second) = (report.statement("DO SLEEP")?, report.statement("DELETE FROM t")?);
    equal("two statements of one call", (first.executions, second.executions), (Some(1), Some(1)))?;
    equal("the second one's sleep", second.profile.seconds("sleep"), 0.0)?;
    let (first, second) = (report.session(ids[0])?, report.session(ids[1])?);
    equal("the thread", first.host_pid, second.host_pid)?;
    equal("whose sleep it is", [first, second].map(|it| it.profile.seconds("sleep") > 0.09), [false, true])?;
    let shown = report.session(waiter.id)?;
    let who = [&shown.user, &shown.database, &shown.client].map(Option::as_deref);
    equal("the waiter", who, ["root", "test", "127.0.0.1"].map(Some))
}

pub fn a_routine_is_one_statement_and_a_metadata_lock_one_wait(rig: &Rig) -> Result<()> {
    let server = MariaDb::start(&[])?;
    let (mut holder, mut session) = (server.connect()?, server.connect()?);
    session.run("DELIMITER //\nCREATE PROCEDURE p() BEGIN DO SLEEP(0.1); DO SLEEP(0.1) + 1; END //\nDELIMITER ;\nDO 1")?;
    holder.run("DO GET_LOCK('a', 0)")?;
    let recorder = rig.record_pid(server.pid(), &["--detail=full"])?;
    let began = Instant::now();
    session.run("CALL p(); EXECUTE IMMEDIATE 'DO SLEEP(0.1) + 2'")?;
    let took = seconds_since(began);
    // The server ends this wait and begins it again every second.
    session.run("DO GET_LOCK('a', 2); DO 1")?;
    let capture = recorder.stop()?;
    let report = capture.report(&[])?;

    for (text, sleeps) in [("CALL p", 2), ("EXECUTE IMMEDIATE", 1)] {
        let statement = report.statement(text)?;
        within(1.0, text, statement.profile.seconds("sleep"), 0.1 * sleeps as f64..=took)?;
        equal(text, (statement.executions, statement.profile.row("sleep")?.count), (Some(1), Some(sleeps)))?;
    }
    equal("lock waits", report.profile.row("metadata lock")?.count, Some(1))?;
    let lines = Lines::parse(&succeed(waitscope().args(["trace", "--format=jsonl"]).arg(&capture.path))?)?;
    let wait = lines.one(json!({"layer": "wait", "wait": "metadata lock", "unfinished": false}))?;
    within(1.0, "the single wait", number(wait, "seconds"), 2.0..=seconds_since(began))?;
    mentions(
        &report.findings.first().context("there is no finding")?.text,
        &["holder was not seen", "GET_LOCK"],
    )
}

pub fn page_reads_equal_innodbs_own_count(rig: &Rig) -> Result<()> {
    let mut server = MariaDb::start(&["innodb_buffer_pool_load_at_startup=0"])?;
    server.connect()?.run(
        "CREATE TABLE t (id int PRIMARY KEY) SELECT seq AS id, REPEAT('x', 200) AS note FROM seq_1_to_20000",
    )?;
    server.restart()?;
    let mut session = server.connect()?;
    // Opening the table reads pages too.
    session.run("SELECT note FROM t WHERE id = 1")?;
    let recorder = rig.record_pid(server.pid(), &[])?;
    let before = status(&mut session, "Innodb_buffer_pool_reads")?;
    session.run(
        &(1..20).map(|at| format!("SELECT note FROM t WHERE id = {};", at * 1000)).collect::<String>(),
    )?;
    let counted = (status(&mut session, "Innodb_buffer_pool_reads")? - before) as u64;
    check(counted > 10, "the pages were in the cache")?;
    equal(
        "page reads",
        recorder.report()?.statement("SELECT note")?.profile.row("disk I/O")?.count,
        Some(counted),
    )
}

pub fn commits_lead_to_a_slow_log_device(rig: &Rig) -> Result<()> {
    let disk = Disk::stacked(Path::new("/var/tmp"))?;
    let cgroup;
    let server = MariaDb::start(&[&format!("innodb_log_group_home_dir={}/redo", disk.path().display())])?;
    let mut sessions = [server.connect()?, server.connect()?, server.connect()?];
    sessions[0].run(TABLE)?;
    cgroup = Cgroup::holding(Cgroup::folder_for("blkio", server.folder())?, server.pid())?;
    let recorder = rig.record_pid(server.pid(), &[])?;
    cgroup.limit_io(disk.number(false)?, false, 30)?;
    for (at, session) in sessions.iter_mut().enumerate() {
        session.send(
            &(0..15)
                .map(|id| format!("INSERT INTO t VALUES ({}, 0);", 100 * (at + 1) + id))
                .collect::<String>(),
        );
    }
    sessions.iter_mut().try_for_each(|session| session.finish().map(drop))?;
    cgroup.lift_limits();
    let report = recorder.report()?;

    let insert = report.statement("INSERT INTO t")?;
    let (own, in_group) = (insert.profile.under(&["redo log"]), insert.profile.seconds("group commit"));
    check(own > 0.1 && in_group > 0.1, format_args!("the commits are {:?}", insert.profile))?;
    let in_device = insert.profile.under(&[&format!("device {}", disk.name())]);
    within(
        15.0,
        &format!("the time in the device, of {:?},", insert.profile),
        in_device,
        insert.seconds..=insert.seconds,
    )?;
    let finding = report.findings.first().context("there is no finding")?;
    mentions(&finding.text, &[disk.name()])
}

pub fn it_is_joined_in_a_hang_traced_singly_and_followed_through_a_restart(rig: &Rig) -> Result<()> {
    let mut server = MariaDb::start(&["log_bin=changes", "sync_binlog=1"])?;
    let (mut holder, mut waiter, mut observer) = (server.connect()?, server.connect()?, server.connect()?);
    holder.run(&format!("{TABLE}; BEGIN; DELETE FROM t"))?;
    waiter.send("UPDATE t SET n = 7 WHERE id = 1");
    until_locked_out(&mut observer)?;
    let recorder = rig.record_pid(server.pid(), &["--duration=1.2"])?;
    let report = recorder.wait()?.report(&[])?;
    let behind =
        report.statement("UPDATE t")?.profile.under(&["row lock", &format!("session {}", holder.id)]);
    within(1.0, "the hang", behind, 1.2..=1.2)?;
    within(
        1.0,
        "the holder's idling",
        report.session(holder.id)?.idle_in_transaction_s.unwrap_or(0.0),
        1.2..=1.2,
    )?;
    within(1.0, "DB time", report.db_time_s, 1.2..=1.2)?;
    holder.run("ROLLBACK")?;
    waiter.finish()?;

    let watcher = Watcher::trace(server.pid(), &["--session", &waiter.id.to_string()])?;
    holder.run("DO SLEEP(0.01)")?;
    waiter.run("SELECT SLEEP(0.05); INSERT INTO t VALUES (3, 3); DO 0")?;
    let lines = watcher.stop()?;
    let sleep = lines.one(json!({"layer": "wait", "wait": "sleep"}))?;
    equal("the sleeper", &sleep["session"], &json!(waiter.id))?;
    let insert = lines.one(json!({"layer": "statement", "text": "INSERT INTO t VALUES (?, ?)"}))?;
    for (wait, file) in [("redo log flush", "ib_logfile0"), ("sync", "changes.000001")] {
        lines.down(insert, [json!({"wait": wait}), json!({"name": "fdatasync", "file": file})])?;
    }

    let mut recorder = rig.record_pid(server.pid(), &["--detail=io"])?;
    server.restart()?;
    recorder.process.until_it_says("was traced again")?;
    server.connect()?.run("SELECT SLEEP(0.05); DO 0")?;
    equal("sleeps after the restart", recorder.report()?.profile.row("sleep")?.count, Some(1))
}

pub fn a_thread_pool_has_states_and_says_what_is_missing(rig: &Rig) -> Result<()> {
    let server = MariaDb::start(&["thread_handling=pool-of-threads"])?;
    let recorder = rig.record_pid(server.pid(), &[])?;
    server.connect()?.run("DO BENCHMARK(200000, MD5('a'))")?;
    let report = recorder.report()?;
    check(report.profile.seconds("CPU") > 0.01, "its CPU time is missing")?;
    mentions(&report.all_warnings(), &["traced as any other program", "thread_handling"])
}
