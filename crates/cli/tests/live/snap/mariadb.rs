//! MariaDB's counters and samples.

use std::{
    thread,
    time::{Duration, Instant},
};

use anyhow::{Context, Result};
use serde_json::json;
use waitscope_lab::{Link, MariaDb, MariaDbSession};
use waitscope_sql::Login;

use super::{User, delta, holds, named, number, numbers};
use crate::rig::{Rig, check, equal, mentions, pause, seconds_since, until, within};

/// The default sizes take long to set up.
const SCHEMA: [&str; 3] =
    ["performance-schema", "performance-schema-max-thread-instances=100", "max-connections=20"];
const ROW_LOCK_WAITS: &str = "SHOW GLOBAL STATUS LIKE 'Innodb_row_lock_current_waits'";

fn url(server: &MariaDb, user: &str) -> String {
    format!("mariadb://{user}@?socket={}&no-defaults", server.socket().display())
}

fn shop() -> Result<(MariaDb, MariaDbSession, User)> {
    let server = MariaDb::start(&SCHEMA)?;
    let mut session = server.connect()?;
    session.run("CREATE TABLE stock (id int PRIMARY KEY, amount int); INSERT INTO stock SELECT seq + 1000, 0 FROM seq_1_to_100")?;
    let user = User::new(url(&server, "root"))?;
    Ok((server, session, user))
}

fn insert(session: &mut MariaDbSession, ids: std::ops::Range<u32>) -> Result<()> {
    Ok(session.run(&ids.map(|id| format!("INSERT INTO stock VALUES ({id}, 0);")).collect::<String>())?)
}

pub fn mariadb_deltas_equal_a_known_workload(_: &Rig) -> Result<()> {
    let (server, mut chosen, user) = shop()?;
    let mut other = server.connect()?;
    let id = chosen.id.to_string();
    let mut work = |first: u32| {
        insert(&mut chosen, first..first + 37)?;
        chosen
            .run("UPDATE stock SET amount = amount + 1 WHERE id BETWEEN 1001 AND 1011; SELECT SLEEP(0.15)")?;
        insert(&mut other, first + 50..first + 55)
    };
    let flags = ["--session", &id, "--instance"];
    let (sampled, _) = user.during(&[&flags[..], &["--sample-every=10ms"]].concat(), || work(0))?;
    user.begin(&flags)?;
    work(100)?;
    for snap in [sampled, user.end(&[])?] {
        let found =
            ["Com_insert", "Com_update", "Com_select", "Handler_write", "Handler_update", "Questions"];
        equal(
            "the instance",
            found.map(|name| snap.statistic(name)),
            [42.0, 1.0, 1.0, 42.0, 11.0, 44.0].map(|it| (it, false)),
        )?;
        let session = snap.session(&id);
        let found = ["statements: insert", "Handler_write", "Handler_update", "Questions", "rows affected"];
        equal(
            "the session",
            found.map(|it| delta(&session["statistics"], it).0),
            [37.0, 37.0, 11.0, 39.0, 48.0],
        )?;
        equal("sessions", snap.0["sessions"].as_array().map(Vec::len), Some(1))?;
        let slept = delta(&session["time_model"], "statement time: select").0;
        check((0.15..number(&snap.0["duration_s"])).contains(&slept), format_args!("it slept {slept} s"))?;
        check(
            number(&named(&session["waits"], "wait/io/table/sql/handler")["count"]) >= 48.0,
            &session["waits"],
        )?;
        check(delta(&session["os"], "cpu_s").0 > 0.0, "its thread has no CPU time")?;
        equal(
            "the table",
            numbers(named(&snap.0["tables"], "test.stock"), ["inserted", "updated"]),
            [42.0, 11.0],
        )?;
        let statements = snap.0["statements"].as_array().context("a list")?;
        let executions = |start| {
            statements
                .iter()
                .find(|it| it["name"].to_string().contains(start))
                .map(|it| number(&it["executions"]))
        };
        equal(
            "statements",
            (statements.len(), executions("INSERT"), executions("UPDATE")),
            (3, Some(42.0), Some(1.0)),
        )?;
        equal("warnings", snap.warnings(), "[]")?;
    }

    let mut waited = 0.0;
    chosen.run("BEGIN; UPDATE stock SET amount = 0 WHERE id = 1001")?;
    let (snap, _) =
        user.during(&["--sample-every=20ms", "--group-by=wait,blocker,session", "-o", "s.wsc"], || {
            let began = Instant::now();
            other.send("UPDATE stock SET amount = LENGTH('opensesame') WHERE id = 1001");
            until("it waits", || Ok(chosen.rows(ROW_LOCK_WAITS)?[0][1] == "1"))?;
            chosen.run("DO SLEEP(1); COMMIT")?;
            other.finish()?;
            waited = seconds_since(began);
            // A call has a length once a sample has missed it.
            pause(0.05);
            Ok(())
        })?;
    let (lock, counted) = (
        snap.group(0, "wait", "row lock"),
        delta(&snap.0["instance"]["time_model"], "Innodb_row_lock_time").0,
    );
    within(20.0, "InnoDB's lock time", counted, 1.0..=waited)?;
    within(25.0, "the sampled lock time", number(&lock["seconds"]), counted..=counted)?;
    equal(
        "the waiter and its blocker",
        [&lock["session"], &lock["blocker"]],
        [&other.id.to_string()[..], &id],
    )?;
    within(25.0, "the sleep", number(&snap.group(0, "wait", "User sleep")["seconds"]), 1.0..=waited)?;
    equal(
        "the capture's row",
        &named(&user.json(&["report", "s.wsc"])?["profile"], "row lock")["seconds"],
        &lock["seconds"],
    )?;
    check(number(&user.json(&["heatmap", "s.wsc"])?["count"]) >= 2.0, "the heat map lacks the two calls")?;
    check(
        holds(&user, "s.wsc", "LENGTH(?)")? && !holds(&user, "s.wsc", "opensesame")?,
        "a literal is in the capture",
    )
}

pub fn mariadb_resets_reused_ids_and_missing_grants_are_declared(_: &Rig) -> Result<()> {
    let (mut server, mut first, user) = shop()?;
    insert(&mut first, 0..30)?;
    // The server notes only to the second when it started, and when it first saw a statement.
    let second = first.value("SELECT NOW()")?;
    until("the next second", || Ok(first.value("SELECT NOW()")? != second))?;
    user.begin(&[])?;
    first.run("TRUNCATE performance_schema.events_statements_summary_by_digest")?;
    insert(&mut first, 30..70)?;
    let snap = user.end(&[])?;
    let inserts = &snap.0["statements"]
        .as_array()
        .and_then(|all| all.iter().find(|it| it["name"].to_string().contains("INSERT")));
    equal(
        "executions since the reset",
        inserts.map(|it| (number(&it["executions"]), it["at_least"] == true)),
        Some((40.0, true)),
    )?;
    equal("a counter that was not reset", snap.statistic("Com_insert"), (40.0, false))?;
    mentions(&snap.warnings(), &["reset", "by_digest"])?;

    user.begin(&["--session", &first.id.to_string()])?;
    first.run("FLUSH STATUS")?;
    insert(&mut first, 70..73)?;
    let snap = user.end(&[])?;
    equal(
        "writes since FLUSH STATUS",
        delta(&snap.session(first.id)["statistics"], "Handler_write"),
        (3.0, true),
    )?;

    first.run("CREATE USER ann@localhost")?;
    let ann = User::new(url(&server, "ann"))?;
    let grants = [
        "GRANT PROCESS ON *.* TO 'ann'@'localhost';",
        "GRANT SELECT ON performance_schema.* TO 'ann'@'localhost';",
    ];
    mentions(&ann.snap(&["--duration=1ms"])?.warnings(), &grants)?;
    let id = first.id.to_string();
    mentions(&ann.refusal(1, &["--session", &id])?, &grants[..1])?;
    first.run(&grants.concat())?;
    // With no other privilege, it could create nothing.
    equal(
        "warnings with the grants",
        ann.snap(&["--duration=50ms", "--session", &id, "--instance"])?.warnings(),
        "[]",
    )?;

    user.begin(&["--session", &id, "--instance"])?;

    server.restart()?;
    let mut heir = server.connect()?;
    while heir.id < first.id {
        heir = server.connect()?;
    }
    equal("the new session's id", heir.id, first.id)?;
    insert(&mut heir, 100..190)?;
    let snap = user.end(&[])?;
    equal("inserts since the restart", snap.statistic("Com_insert"), (90.0, true))?;
    let session = snap.session(&id);
    equal(
        "the old session",
        (&session["ended"], delta(&session["statistics"], "Handler_write").0),
        (&true.into(), 0.0),
    )?;
    mentions(&snap.warnings(), &["restarted", &format!("now have the ids of {id}")])
}

pub fn mariadb_names_an_ipv6_client_and_a_late_kill_is_no_work(_: &Rig) -> Result<()> {
    let link = Link::new(Duration::ZERO)?;
    let server = MariaDb::start_at(&link.server, &[])?;
    let remote = format!("mariadb://remote@[{}]:{}?no-defaults", link.server.ipv6, server.port());
    let mut busy = link.client.run(|| Login::parse(&remote)?.open_in("test"))??;
    let (mut admin, idle) = (server.connect()?, server.connect()?);
    admin.run(&format!("KILL QUERY {}; DO GET_LOCK('gate', 0)", idle.id))?;
    let waiter = thread::spawn(move || busy.run("DO GET_LOCK('gate', 60)"));
    let shown =
        "SELECT count(*) FROM information_schema.processlist WHERE state = 'User lock' OR command = 'Killed'";
    until("one waits and one is marked", || Ok(admin.value(shown)?.as_deref() == Some("2")))?;

    let flags = ["--duration=200ms", "--gather=samples", "--group-by=client"];
    let snap = User::new(url(&server, "root"))?.snap(&flags)?;
    admin.run("DO RELEASE_LOCK('gate')")?;
    waiter.join().expect("it does not panic")?;
    let groups = snap.0["samples"]["groupings"][0]["groups"].as_array().context("a list")?;
    let clients: Vec<_> = groups.iter().map(|it| it["client"].as_str().unwrap_or_default()).collect();
    equal("the active clients", clients, [link.client.ipv6.to_string()])
}

pub fn mariadb_blames_no_bystander_for_a_shared_lock_and_a_resting_thread_is_no_work(_: &Rig) -> Result<()> {
    let server = MariaDb::start(&[])?;
    let [mut holder, mut bystander, mut waiter] = [server.connect()?, server.connect()?, server.connect()?];
    holder.run("CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1), (2)")?;
    // This leaves a thread that waits for more rows.
    holder.run("CREATE TABLE notes (n int) ENGINE=MyISAM; INSERT DELAYED INTO notes VALUES (1)")?;
    holder.run("BEGIN; SELECT * FROM t WHERE id = 1 LOCK IN SHARE MODE")?;
    bystander.run("BEGIN; SELECT * FROM t")?;
    waiter.send("DELETE FROM t WHERE id = 1");
    let resting = "SELECT count(*) FROM information_schema.processlist WHERE state = 'Waiting for INSERT'";
    until("both wait", || {
        Ok(holder.rows(ROW_LOCK_WAITS)?[0][1] == "1" && holder.rows(resting)?[0][0] == "1")
    })?;
    let user = User::new(url(&server, "root"))?;
    let active = || -> Result<Vec<_>> {
        // InnoDB is not asked about a younger statement, and renews its tables only after a rest.
        pause(0.11);
        let snap = user.snap(&["--duration=100ms", "--gather=samples", "--group-by=wait,blocker"])?;
        let groups = snap.0["samples"]["groupings"][0]["groups"].as_array().context("a list")?;
        Ok(groups.iter().map(|it| json!([it["wait"], it["blocker"]])).collect())
    };
    equal("who is active", active()?, [json!(["row lock", holder.id.to_string()])])?;
    bystander.run("SELECT * FROM t WHERE id = 2 LOCK IN SHARE MODE")?;
    equal("who is active once either could hold it", active()?, [json!(["row lock", null])])
}

pub fn mariadb_is_asked_ever_more_rarely_once_it_refuses_the_login(_: &Rig) -> Result<()> {
    let server = MariaDb::start(&[])?;
    let mut admin = server.connect()?;
    admin.run("CREATE USER ann@localhost; GRANT PROCESS ON *.* TO ann@localhost")?;
    let count =
        "SELECT variable_value FROM information_schema.global_status WHERE variable_name = 'CONNECTIONS'";
    let (mut before, mut began) = (0.0, Instant::now());
    let (snap, _) = User::new(url(&server, "ann"))?.during(&["--gather=samples"], || {
        (before, began) = (admin.value(count)?.context("a count")?.parse()?, Instant::now());
        admin.run("ALTER USER ann@localhost ACCOUNT LOCK; KILL USER ann")?;
        pause(3.0);
        Ok(())
    })?;
    // The pauses double from half a second.
    let most = 1.0 + (1.0 + seconds_since(began) / 0.5).log2();
    let logins = admin.value(count)?.context("a count")?.parse::<f64>()? - before;
    check(
        (2.0..=most).contains(&logins),
        format_args!("it tried {logins} times, and at most {most} may be"),
    )?;
    mentions(&snap.warnings(), &["account is locked"])
}
