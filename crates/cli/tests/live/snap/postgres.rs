//! PostgreSQL's counters and samples.

use std::{fs, os::unix::net::UnixStream, process::Command, thread, time::Instant};

use anyhow::{Context, Result};
use nix::sys::signal::Signal;
use serde_json::Value;
use waitscope_host::Host;
use waitscope_lab::Cluster;
use waitscope_sql::Connection;

use super::{Snap, User, delta, having, holds, named, number, numbers, text};
use crate::{
    executions::sleep_by_function_call,
    rig::{
        Rig, check,
        clients::AWAITED_LOCKS,
        equal, mentions, pause,
        recorder::Running,
        seconds_since, until,
        wire::{Wire, query},
        within,
    },
};

const COMMITS: &str = "pg_stat_database.xact_commit";
const INSERTED: &str = "pg_stat_database.tup_inserted";

fn pid_of(connection: &mut Connection) -> Result<String> {
    connection.value("SELECT pg_backend_pid()")?.context("it has a pid")
}

/// Runs `sql` in a session of its own, and returns when the server has counted that.
fn run_apart(cluster: &Cluster, sql: &str) -> Result<()> {
    let mut connection = cluster.connect("apart")?;
    let process = Host::local().process(pid_of(&mut connection)?.parse()?);
    connection.run(sql)?;
    drop(connection);
    until("the session has left", || Ok(process.stat().is_err()))
}

fn shop(rig: &Rig) -> Result<(Cluster, User)> {
    let cluster = rig.cluster(&["shared_preload_libraries=pg_stat_statements"])?;
    run_apart(
        &cluster,
        "CREATE EXTENSION pg_stat_statements; CREATE TABLE stock (id int, amount int); \
         INSERT INTO stock SELECT -n, 0 FROM generate_series(1, 1000) n",
    )?;
    if rig.installation.major == 14 {
        let counted = "SELECT n_tup_ins FROM pg_stat_user_tables";
        until(
            "the collector has it",
            || Ok(cluster.connect("")?.value(counted)?.as_deref() == Some("1000")),
        )?;
    }
    let user = User::new(cluster.conninfo())?;
    Ok((cluster, user))
}

pub fn postgres_deltas_equal_a_known_workload(rig: &Rig) -> Result<()> {
    let (cluster, user) = shop(rig)?;
    let each = |count, sql: &str| (1..=count).map(|id| sql.replace('#', &id.to_string())).collect::<String>();
    let script = each(37, "INSERT INTO stock VALUES (#, 0);\n")
        + &each(11, "UPDATE stock SET amount = 1 WHERE id = #;\n")
        + &each(3, "BEGIN; ROLLBACK;\n")
        + "DELETE FROM stock WHERE id > 0; SELECT pg_sleep(0.15);";
    fs::write(user.path("work.sql"), script)?;
    let psql = rig.installation.bin.join("psql");
    let work = [text(&psql), "-Xq", "-f", "work.sql", &user.connect];

    let around = user.snap(&[&["--sample-every=10ms", "--"], &work[..]].concat())?;
    check_workload(&around, rig, 0.0)?;
    check(number(&around.0["samples"]["count"]) > 2.0, "snap made no commits of its own to take off")?;

    user.begin(&[])?;
    let ran = Command::new(&psql)
        .args(&work[1..])
        .args(["-c", "SELECT pg_backend_pid()", "-At"])
        .current_dir(&user.home)
        .output()?;
    let backend =
        Host::local().process(String::from_utf8(ran.stdout)?.lines().last().context("psql failed")?.parse()?);
    until("the session has left", || Ok(backend.stat().is_err()))?;
    let between = user.end(&["-o", "counted.wsc"])?;
    check_workload(&between, rig, 1.0)?;
    let report = user.json(&["report", "counted.wsc"])?;
    equal("DB time from counters", &report["db_time_s"], &between.0["instance"]["db_time_s"])?;
    check(number(&report["db_time_s"]) >= 0.15, "the sleep is not in DB time")?;

    if rig.installation.major >= 18 {
        let (mut chosen, mut other) = (cluster.connect("chosen")?, cluster.connect("other")?);
        let pid = pid_of(&mut chosen)?;
        let log = |session: &mut Connection, count| {
            session.run(&format!("SELECT pg_logical_emit_message(false, '', 'x') FROM generate_series(1, {count}); SELECT pg_stat_force_next_flush()"))?;
            session.run("SELECT")
        };
        // A first use of the catalogs may prune them, which is logged too.
        log(&mut chosen, 1)?;
        user.begin(&["--session", &pid])?;
        log(&mut chosen, 23)?;
        log(&mut other, 5)?;
        let snap = user.end(&[])?;
        equal("its WAL records", delta(&snap.session(&pid)["statistics"], "wal.wal_records"), (23.0, false))?;
        check(snap.0["instance"].is_null(), "the instance was not asked for")?;
    }
    Ok(())
}

fn check_workload(snap: &Snap, rig: &Rig, more_commits: f64) -> Result<()> {
    let table = named(&snap.0["tables"], "public.stock");
    equal(
        "the table",
        numbers(table, ["inserted", "updated", "deleted", "full_scans"]),
        [37.0, 11.0, 37.0, 12.0],
    )?;
    equal("rows inserted", snap.statistic(INSERTED), (37.0, false))?;
    equal("rollbacks", snap.statistic("pg_stat_database.xact_rollback"), (3.0, false))?;
    if rig.installation.major > 14 {
        // The workload's login commits too.
        equal("commits", snap.statistic(COMMITS), (37.0 + 11.0 + 2.0 + 1.0 + more_commits, false))?;
    }
    let statement = |text| numbers(named(&snap.0["statements"], text), ["executions", "rows"]);
    equal("the inserts", statement("INSERT INTO stock VALUES (?, ?)"), [37.0, 37.0])?;
    equal("the delete", statement("DELETE FROM stock WHERE id > ?"), [1.0, 37.0])?;
    check(!snap.0["statements"].to_string().contains("pg_stat"), "snap's own queries are listed")?;
    let inserts = named(&snap.0["instance"]["statistics"], INSERTED);
    let rate = 37.0 / number(&snap.0["duration_s"]);
    within(0.01, "the rate", number(&inserts["per_second"]), rate..=rate)?;
    equal("warnings", snap.warnings(), "[]")
}

pub fn postgres_samples_find_a_lock_and_make_a_capture_for_every_view(rig: &Rig) -> Result<()> {
    let (cluster, user) = shop(rig)?;
    let (mut holder, mut waiter, mut burner) =
        (cluster.connect("holder")?, cluster.connect("waiter")?, cluster.connect("burner")?);
    let (holder_pid, burner_pid) = (pid_of(&mut holder)?, pid_of(&mut burner)?);
    let process = Host::local().process(burner_pid.parse()?);
    let cpu = || Ok::<_, anyhow::Error>(process.scheduler_totals().context("it runs")?.cpu as f64 / 1e9);
    holder.run("BEGIN; UPDATE stock SET amount = 1 WHERE id = -1")?;
    let (mut waited, cpu_before) = (0.0, cpu()?);
    let flags = [
        "--sample-every=20ms",
        "--group-by=wait,class,blocker",
        "--group-by=application,statement",
        "-o",
        "s.wsc",
    ];
    let (snap, _) = user.during(&flags, || {
        burner.run("SELECT count(*) FROM generate_series(1, 300000)")?;
        thread::scope(|scope| {
            let waiting = scope.spawn(|| {
                let began = Instant::now();
                waiter.run("UPDATE stock SET amount = 2 WHERE id = -1").map(|()| seconds_since(began))
            });
            until(AWAITED_LOCKS, || Ok(holder.value(AWAITED_LOCKS)?.is_some()))?;
            holder.run("CREATE ROLE ann PASSWORD 'opensesame'; SELECT pg_sleep(1.2); COMMIT")?;
            waited = waiting.join().expect("it does not panic")?;
            Ok(())
        })
    })?;

    let lock = snap.group(0, "wait", "transactionid");
    within(20.0, "the lock wait", number(&lock["seconds"]), 1.2..=waited)?;
    equal("its class and blocker", [&lock["class"], &lock["blocker"]], ["Lock", &holder_pid])?;
    within(20.0, "the sleep", number(&snap.group(0, "wait", "PgSleep")["seconds"]), 1.2..=waited)?;
    let of_waiter = snap.group(1, "application", "waiter");
    equal("the waiter's statement", &of_waiter["statement"], "UPDATE stock SET amount = ? WHERE id = ?")?;
    let burned = cpu()? - cpu_before;
    within(
        5.0,
        "CPU time",
        number(&having(&snap.0["processes"], "id", &burner_pid)["cpu_s"]),
        burned..=burned,
    )?;

    let report = user.json(&["report", "s.wsc"])?;
    equal("DB time", &report["db_time_s"], &snap.0["samples"]["db_time_s"])?;
    equal("the method", &report["sources"][0]["method"], "snap, sampled")?;
    let row = named(&report["profile"], "transactionid");
    equal(
        "the row",
        [&row["seconds"], &row["estimated"], &row["count"]],
        [&lock["seconds"], &true.into(), &Value::Null],
    )?;
    equal("the finding", &report["findings"][0]["kind"], "lock")?;
    let only = user.json(&["report", "s.wsc", "--application=waiter"])?;
    equal("the waiter's statement", &only["statements"][0]["id"], &of_waiter["statement_id"])?;
    let top = user.json(&["top", "s.wsc"])?;
    let seconds: Vec<_> =
        top["intervals"].as_array().context("a list")?.iter().map(|it| number(&it["db_time_s"])).collect();
    within(
        0.01,
        "top's sum",
        seconds.iter().sum(),
        number(&report["db_time_s"])..=number(&report["db_time_s"]),
    )?;
    let map = user.json(&["heatmap", "s.wsc", "--application=waiter"])?;
    equal("calls in the heat map", &map["count"], 1)?;
    mentions(&map["warnings"].to_string(), &["sampled"])?;

    mentions(&report.to_string(), &["CREATE ROLE ann PASSWORD ?"])?;
    check(
        !snap.0.to_string().contains("opensesame") && !holds(&user, "s.wsc", "opensesame")?,
        "a password is shown",
    )
}

pub fn postgres_intervals_repeat_and_a_command_keeps_its_outcome(rig: &Rig) -> Result<()> {
    let (cluster, user) = shop(rig)?;
    let mut session = cluster.connect("steady")?;
    let snap = |flags: &[&str]| user.run(&[&["snap", "--connect", &user.connect], flags].concat());
    let counted = snap(&["--format=jsonl", "--interval=200ms", "--count=4"])?.stdout.lines().count();
    check((2..=4).contains(&counted), format_args!("there are {counted} intervals"))?;

    let arguments = ["snap", "--connect", &user.connect, "--interval=200ms", "--format=jsonl"];
    let mut running =
        Running::writing_to(fs::File::create(user.path("intervals.jsonl"))?, &mut user.command(&arguments))?;
    running.until_it_says("attached to")?;
    let written = || fs::read_to_string(user.path("intervals.jsonl"));
    let mut sent = 0.0;
    let mut send = || session.run("SELECT amount FROM stock LIMIT 1").map(|()| sent += 1.0);
    until("an interval has the statement", || Ok(send().map(|()| written())??.contains("SELECT amount")))?;
    send()?;
    running.signal(Signal::SIGINT)?;
    running.wait()?;
    let lines = written()?.lines().map(serde_json::from_str).collect::<Result<Vec<Value>, _>>()?;
    check(
        lines.windows(2).all(|pair| pair[0]["to"] == pair[1]["from"]),
        "time is missing between intervals",
    )?;
    let executions =
        |it: &Value| number(&named(&it["statements"], "SELECT amount FROM stock LIMIT ?")["executions"]);
    equal("executions in all", lines.iter().map(executions).sum::<f64>(), sent)?;
    check(executions(&lines[0]) < sent, "the first interval has them all")?;

    let failed = snap(&["--format=json", "--", "sh", "-c", "echo its own words; exit 7"])?;
    equal(
        "the exit codes",
        (failed.code, &serde_json::from_str::<Value>(&failed.stdout)?["exit_code"]),
        (Some(1), &7.into()),
    )?;
    mentions(&failed.stderr, &["its own words", "exit code 7"])?;
    let psql = rig.installation.bin.join("psql");
    let sleep = [text(&psql), "-Xc", "INSERT INTO stock SELECT 1, 1 FROM pg_sleep(0.2)", &user.connect];
    let shown = snap(&[&["--match=inserted", "--sample-every=20ms", "--"], &sleep[..]].concat())?.stdout;
    mentions(
        &shown,
        &["INSERT 0 1\n", "average active sessions", "PgSleep", INSERTED, "public.stock", "Per exec"],
    )?;
    check(!shown.contains(COMMITS) && shown.lines().all(|line| line.chars().count() <= 100), &shown)?;
    mentions(&user.refusal(2, &["--group-by=action"])?, &["no action", "They have: session"])
}

pub fn postgres_resets_ended_sessions_and_lost_connections_are_declared(rig: &Rig) -> Result<()> {
    let (mut cluster, user) = shop(rig)?;
    let insert = "INSERT INTO stock SELECT 1, 1 FROM generate_series(1, 9)";
    user.begin(&[])?;
    run_apart(&cluster, "SELECT pg_stat_reset(), pg_stat_statements_reset()")?;
    run_apart(&cluster, insert)?;
    let snap = user.end(&[])?;
    equal("rows since the reset", snap.statistic(INSERTED), (9.0, true))?;
    equal("the table's", numbers(named(&snap.0["tables"], "public.stock"), ["inserted"]), [9.0])?;
    mentions(&snap.warnings(), &["reset", "pg_stat_database", "pg_stat_statements"])?;

    // This moves the database's stamp, and leaves its counters.
    user.begin(&[])?;
    run_apart(&cluster, &format!("SELECT pg_stat_reset_single_table_counters('pg_am'::regclass); {insert}"))?;
    equal("rows beside another table's reset", user.end(&[])?.statistic(INSERTED).0, 9.0)?;

    let mut leaver = cluster.connect("leaver")?;
    let pid = pid_of(&mut leaver)?;
    let (snap, code) = user.during(&["--application=leav*"], || {
        leaver.run("SELECT count(*) FROM generate_series(1, 100000); SELECT pg_sleep(0.9)")?;
        let process = Host::local().process(pid.parse()?);
        drop(leaver);
        until("the session has left", || Ok(process.stat().is_err()))
    })?;
    let (cpu, at_least) = delta(&snap.session(&pid)["os"], "cpu_s");
    check(
        code == Some(0) && snap.session(&pid)["ended"] == true && cpu > 0.001 && at_least,
        snap.session(&pid),
    )?;
    mentions(&snap.warnings(), &[&format!("Sessions that ended: {pid}")])?;
    mentions(&user.refusal(1, &["--session", &pid])?, &["there is no session"])?;

    let (snap, code) = user.during(&["-o", "lost.wsc"], || {
        run_apart(&cluster, insert)?;
        cluster.restart()?;
        run_apart(&cluster, insert)
    })?;
    equal("rows through a restart", (snap.statistic(INSERTED).0, code), (18.0, Some(0)))?;
    mentions(&snap.warnings(), &["The connection was lost", "restarted"])?;
    mentions(&user.json(&["report", "lost.wsc"])?["warnings"].to_string(), &["The connection was lost"])?;

    let (snap, code) = user.during(&[], || {
        pause(0.15);
        drop(cluster);
        Ok(())
    })?;
    equal("the outcome with no server", (code, &snap.0["complete"]), (Some(1), &false.into()))?;
    mentions(&snap.warnings(), &["did not answer at the end"])
}

pub fn postgres_names_missing_grants_and_nothing_is_created(rig: &Rig) -> Result<()> {
    let (cluster, _) = shop(rig)?;
    let mut admin = cluster.connect("admin")?;
    admin.run(r#"CREATE ROLE "Ann" LOGIN; REVOKE SELECT ON pg_stat_wal FROM PUBLIC"#)?;
    let (user, pid) = (User::new(cluster.conninfo() + " user=Ann")?, pid_of(&mut admin)?);
    let grants = [r#"GRANT pg_read_all_stats TO "Ann";"#, r#"GRANT SELECT ON pg_stat_wal TO "Ann";"#];
    let snap = user.snap(&["--duration=1ms"])?;
    mentions(&snap.warnings().replace('\\', ""), &grants)?;
    mentions(&user.refusal(1, &["--session", &pid])?, &grants[..1])?;

    admin.run(&grants.concat())?;
    // Anything that is created, even for a moment, takes a transaction id.
    let next_id = "SELECT pg_snapshot_xmax(pg_current_snapshot())";
    let before = admin.value(next_id)?;
    let snap = user.snap(&["--duration=100ms", "--session", &pid, "--instance", "--group-by=blocker"])?;
    equal("warnings with the grants", snap.warnings(), "[]")?;
    equal("the session's user", &snap.session(&pid)["user"], "postgres")?;
    equal("the next transaction id", admin.value(next_id)?, before)?;

    admin.run(r#"ALTER ROLE "Ann" SET track_activities = off"#)?;
    mentions(&user.snap(&["--duration=1ms"])?.warnings(), &["Turn track_activities on"])?;
    admin.run("REVOKE SELECT ON pg_stat_activity FROM PUBLIC")?;
    mentions(&user.refusal(1, &[])?, &["GRANT SELECT ON pg_stat_activity"])
}

pub fn postgres_statements_get_neither_function_calls_nor_counts_from_before_their_reset(
    rig: &Rig,
) -> Result<()> {
    let (cluster, user) = shop(rig)?;
    let mut client =
        Wire::log_in_over(UnixStream::connect(cluster.folder().join(".s.PGSQL.5432"))?, "caller")?;
    let select = query("SELECT amount FROM stock LIMIT 1");
    (0..5).try_for_each(|_| client.call(&select))?;
    let (snap, _) = user.during(&["--sample-every=20ms", "--group-by=wait,statement"], || {
        let only_it = "FROM pg_stat_statements WHERE query LIKE 'SELECT amount%'";
        client.call(&query(&format!("SELECT pg_stat_statements_reset(0, 0, queryid) {only_it}")))?;
        (0..7).try_for_each(|_| client.call(&select))?;
        client.call(&sleep_by_function_call("0.5"))
    })?;
    let sleep = snap.group(0, "wait", "PgSleep");
    check(number(&sleep["seconds"]) > 0.0 && sleep["statement"].is_null(), sleep)?;
    let statement = named(&snap.0["statements"], "SELECT amount FROM stock LIMIT ?");
    let is_dated = rig.installation.major >= 17;
    check(!is_dated || number(&statement["executions"]) == 7.0, statement)
}
