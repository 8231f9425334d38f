//! Oracle's queries, through a stand-in for SQL*Plus that runs them on PostgreSQL tables with the views' columns.
//!
//! That proves the arithmetic and the plumbing, and nothing about a real Oracle Database.

use std::{fs, os::unix::fs::symlink, path::Path, process::Command};

use anyhow::Result;
use serde_json::json;
use waitscope_host::Host;
use waitscope_lab::Cluster;
use waitscope_sql::Connection;

use super::{User, delta, holds, named, number, numbers, text};
use crate::rig::{Rig, check, equal, mentions, recorder::Running, within};

const CLIENT: &str = "SQL*Net message from client";
const READ: &str = "db file sequential read";
/// The scan of an encrypted table that Frits Hoogland shows with Snapper. The session was 100 s into a wait for its
/// client at the beginning, and is 5 s into another at the end.
const SCAN: &str = "
    UPDATE v$sess_time_model SET value = value + CASE stat_name WHEN 'DB time' THEN 4916441 ELSE 4912502 END;
    UPDATE session_events SET total_waits = 13, time_waited_micro = 165701153 WHERE sid = 793;
    UPDATE v$session SET wait_time_micro = 5000000, seq_no = 20 WHERE sid = 793;
    INSERT INTO session_events VALUES (793, 'direct path read', 'User I/O', 4, 1641);
    UPDATE v$sesstat SET value = value + CASE statistic_no WHEN 2 THEN -1000000 ELSE 500 END";
const LOAD: &str = "
    UPDATE v$sysstat SET value = value + CASE name WHEN 'user commits' THEN 3 ELSE -1 END;
    UPDATE v$sys_time_model SET value = value + CASE stat_name WHEN 'DB time' THEN 3000000 ELSE 1000000 END;
    UPDATE v$system_event SET total_waits = total_waits + 14, time_waited_micro = time_waited_micro + 2000000,
        total_waits_fg = total_waits_fg + 10, time_waited_micro_fg = time_waited_micro_fg + 1500000;
    UPDATE v$event_histogram SET wait_count = wait_count + 7";

fn instance(rig: &Rig) -> Result<(Cluster, Connection, User)> {
    let cluster = rig.cluster(&[])?;
    let (mut views, mut user) = (cluster.connect("views")?, User::new("/ as sysdba")?);
    views.run(include_str!("../programs/views.sql"))?;
    fs::create_dir(user.path("bin"))?;
    symlink(
        Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/live/programs/sqlplus.sh"),
        user.path("bin/sqlplus"),
    )?;
    symlink(rig.installation.bin.join("psql"), user.path("psql"))?;
    let variables = [
        ("ORACLE_HOME", text(user.home.path())),
        ("PGHOST", text(cluster.folder())),
        ("PGDATABASE", "postgres"),
    ];
    user.variables = variables.map(|(name, value)| (name, value.to_owned())).into();
    Ok((cluster, views, user))
}

pub fn oracle_sessions_have_snappers_figures(rig: &Rig) -> Result<()> {
    let (_cluster, mut views, user) = instance(rig)?;
    // A process with Oracle's name stands for the session's.
    symlink("/bin/sh", user.path("oracle_793_shop"))?;
    let process =
        Running::start(Command::new(user.path("oracle_793_shop")).args(["-c", "while :; do :; done"]))?;
    let host = Host::local().name().unwrap_or_default();
    views.run(&format!(
        "INSERT INTO v$process VALUES (793, '{}'); UPDATE v$instance SET host_name = '{host}'",
        process.pid()
    ))?;
    let flags = ["--gather=statistics,waits", "--session=793"];
    user.begin(&["--gather=statistics,waits,os", flags[1]])?;
    views.run(SCAN)?;
    let snap = user.end(&["--keep", "-o", "scan.wsc"])?;
    drop(process);
    let session = snap.session("793.12");
    equal(
        "DB time and CPU",
        numbers(session, ["db_time_s", "cpu_s", "unaccounted_s"]),
        [4.916441, 4.912502, 0.002298],
    )?;
    let wait = |session, name| numbers(named(session, name), ["seconds", "count"]);
    equal("the reads", wait(&session["waits"], "direct path read"), [0.001641, 4.0])?;
    equal("the client", wait(&session["waits"], CLIENT), [20.701153, 3.0])?;
    let gets = ["session logical reads", "no work - consistent read gets"]
        .map(|it| delta(&session["statistics"], it).0);
    equal("statistics", gets, [500.0, 500.0])?;
    let memory = named(&session["statistics"], "session pga memory");
    equal("memory that shrank", [&memory["delta"], &memory["level"]], [&json!(null), &json!(8_000_000)])?;
    check(delta(&session["os"], "cpu_s").0 > 0.0, "its process has no CPU time")?;
    let report = user.json(&["report", "scan.wsc"])?;
    equal(
        "the profile",
        ["CPU", "Unaccounted"].map(|it| number(&named(&report["profile"], it)["seconds"])),
        [4.912502, 0.002298],
    )?;
    let unproven = "not yet been run against a real Oracle Database";
    mentions(&report["warnings"].to_string(), &[unproven])?;
    mentions(
        &user.output(&["snap", "end"])?,
        &[unproven, "Session 793.12", "a <b> & c", "4.92 s", "410 µs", "Unaccounted: 2.30 ms"],
    )?;

    // A release whose view counts a wait as it goes must not have it added again.
    views.run("UPDATE session_events SET grows = sid <> 793")?;
    user.begin(&flags)?;
    views.run("UPDATE v$session SET wait_time_micro = 7000000; UPDATE session_events SET time_waited_micro = time_waited_micro + 2e6")?;
    let snap = user.end(&["--keep"])?;
    equal(
        "a wait that the view counts",
        number(&named(&snap.session("793.12")["waits"], CLIENT)["seconds"]),
        2.0,
    )?;

    views.run("UPDATE v$session SET serial_no = 13 WHERE sid = 793; UPDATE v$sesstat SET value = 99999")?;
    let snap = user.end(&[])?;
    let sessions = &snap.0["sessions"];
    equal(
        "sessions after a reused SID",
        (sessions.as_array().map(Vec::len), &sessions[0]["statistics"]),
        (Some(1), &json!([])),
    )?;
    mentions(&snap.warnings(), &["ended: 793.12", "now have the ids"])
}

pub fn oracle_instances_have_waits_histograms_and_samples(rig: &Rig) -> Result<()> {
    let (_cluster, mut views, mut user) = instance(rig)?;
    let flags = ["--group-by=event+sql_id+blocking_session+p1", "--group-by=statement", "-o", "load.wsc"];
    let load = format!("{LOAD}; UPDATE v$event_histogram_micro SET wait_count = wait_count + 7");
    let (snap, _) = user.during(&flags, || Ok(views.run(&load)?))?;
    equal("commits beyond what a float holds", snap.statistic("user commits"), (3.0, false))?;
    let counters = &snap.0["instance"];
    equal("the time model", numbers(counters, ["db_time_s", "cpu_s", "unaccounted_s"]), [3.0, 1.0, 0.5])?;
    let waits =
        ["waits", "background_waits"].map(|list| numbers(named(&counters[list], READ), ["seconds", "count"]));
    equal("the reads", waits, [[1.5, 10.0], [0.5, 4.0]])?;
    let buckets = json!([{"from_s": 0.000128, "to_s": 0.000256, "count": 7}, {"from_s": 0.004096, "to_s": 0.008192, "count": 7}]);
    equal("the histogram", &named(&snap.0["histograms"], READ)["histogram"], &buckets)?;
    equal("the heat map", &user.json(&["heatmap", "load.wsc", "--wait", READ])?["count"], 14)?;

    let lock = snap.group(0, "wait", "enq: TX - row lock contention");
    equal(
        "the lock",
        ["sql_id", "blocker", "p1"].map(|it| &lock[it]),
        ["a5ks9fhw2v9s1", "793", "1415053318"],
    )?;
    // Session 41's event is its last, and neither our own session nor the log writer is DB time.
    within(0.01, "sessions on the CPU", number(&snap.group(0, "wait", "CPU")["active_sessions"]), 1.0..=1.0)?;
    within(0.01, "active sessions", number(&snap.0["samples"]["average_active_sessions"]), 2.0..=2.0)?;
    equal(
        "background roles",
        [snap.group(2, "role", "LGWR").is_null(), snap.group(2, "role", "PMON").is_null()],
        [false, true],
    )?;
    check(
        holds(&user, "load.wsc", "where id < ? and note = ?")? && !holds(&user, "load.wsc", "secret")?,
        "a literal is shown",
    )?;
    mentions(&snap.0["notes"].to_string(), &["lags"])?;
    views.run("UPDATE v$session SET event = 'PL/SQL lock timer', wait_class = 'Idle' WHERE sid = 40")?;
    let with_worker = user.snap(&["--session=40.7", "--gather=samples", "--duration=1ms"])?;
    within(
        0.01,
        "a sleeping session and its worker",
        number(&with_worker.0["samples"]["average_active_sessions"]),
        2.0..=2.0,
    )?;

    views.run("UPDATE v$instance SET version = '11.2.0.4.0'; ALTER TABLE v$process DROP stid; DROP TABLE v$event_histogram_micro")?;
    user.begin(&["--gather=histograms,os"])?;
    views.run(LOAD)?;
    let buckets = json!([
        {"from_s": 0.0, "to_s": 0.001, "count": 7}, {"from_s": 0.004, "to_s": 0.008, "count": 7},
        {"from_s": 4194.304, "to_s": null, "count": 7},
    ]);
    equal("11.2's histogram", &named(&user.end(&["--keep"])?.0["histograms"], READ)["histogram"], &buckets)?;
    views.run("UPDATE v$instance SET instance_name = 'shop2'")?;
    mentions(&user.run(&["snap", "end"])?.stderr, &["another server"])?;

    user.connect = "oracle://scott".to_owned();
    mentions(&user.refusal(1, &[])?, &["a password is needed", "WAITSCOPE_PASSWORD"])?;
    user.variables.push(("WAITSCOPE_PASSWORD", "tiger".to_owned()));
    mentions(&user.refusal(1, &[])?, &["GRANT SELECT ON SYS.V_$SESSION TO SCOTT;"])?;
    views.run("GRANT SELECT ON v$instance, v$session TO scott")?;
    let grants =
        ["SYS.V_$SYSSTAT TO SCOTT", "SYS.V_$SYSTEM_EVENT TO", "SYS.V_$PROCESS TO", "SYS.V_$SQLSTATS TO"];
    mentions(&user.snap(&["--duration=1ms"])?.warnings(), &grants)?;

    let [arguments, input] =
        ["arguments", "input"].map(|name| fs::read_to_string(user.path(name)).unwrap_or_default());
    check(input.contains("tiger") && arguments.lines().all(|line| line == "-S -L /nolog"), arguments)?;
    let licensed =
        ["active_session_history", "dba_hist", "x$"].iter().any(|name| input.to_lowercase().contains(name));
    check(!licensed, "a view that needs the Diagnostics Pack was read")
}
