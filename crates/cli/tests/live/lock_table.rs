//! Waits that have not ended, against the server's own views.

use std::time::Instant;

use anyhow::{Context, Result};
use waitscope_lab::Cluster;

use crate::rig::{
    Rig, check,
    clients::{Client, Pending},
    equal, mentions, pause,
    report::Blocked,
    seconds_since, within,
};

fn holding(cluster: &Cluster, sql: &str) -> Result<Client> {
    let mut client = Client::of(cluster)?;
    client.run(&format!("BEGIN; {sql}"))?;
    Ok(client)
}

fn waiting(client: Client, sql: &str, observer: &mut Client) -> Result<(u32, Pending)> {
    let (pid, pending) = (client.pid, client.begin(sql));
    observer.until_waiting(pid, "Lock")?;
    Ok((pid, pending))
}

fn edges(ahead: u32, waiters: &[Blocked], all: &mut Vec<(u32, u32)>) {
    for waiter in waiters {
        all.push((waiter.pid.unwrap_or(0), ahead));
        edges(waiter.pid.unwrap_or(0), &waiter.waiters, all);
    }
}

pub fn agrees_with_pg_blocking_pids(rig: &Rig) -> Result<()> {
    let cluster = rig.cluster(&[])?;
    let mut observer = Client::of(&cluster)?;
    observer.run("CREATE TABLE a (n int); CREATE TABLE b AS SELECT 1 AS n; CREATE TABLE c (n int)")?;
    let _holders = [
        holding(&cluster, "SELECT * FROM a")?,
        holding(&cluster, "UPDATE b SET n = 2")?,
        // This one holds a lock that conflicts with no waiter's.
        holding(&cluster, "SELECT * FROM c")?,
        holding(&cluster, "INSERT INTO c VALUES (1); SELECT pg_advisory_xact_lock(7)")?,
    ];
    let mut waiters = Vec::new();
    for sql in [
        "ALTER TABLE a ADD m int",
        "SELECT * FROM a",
        "UPDATE b SET n = 3",
        "UPDATE b SET n = 4",
        "CREATE INDEX ON c (n)",
        "SELECT pg_advisory_lock(7)",
    ] {
        waiters.push(waiting(Client::of(&cluster)?, sql, &mut observer)?);
    }
    let recorder = rig.record(&cluster, &[])?;
    pause(0.2);
    let report = recorder.report()?;

    let mut found = Vec::new();
    report.blocking.iter().for_each(|tree| edges(tree.head.pid.unwrap_or(0), &tree.waiters, &mut found));
    found.sort_unstable();
    let blocker = |(pid, _): &(u32, Pending)| {
        Ok((*pid, observer.value(&format!("SELECT unnest(pg_blocking_pids({pid}))"))?))
    };
    let mut expected = waiters.iter().map(blocker).collect::<Result<Vec<(u32, u32)>>>()?;
    expected.sort_unstable();
    equal("who waits for whom", found, expected)
}

pub fn ages_reach_back_and_commands_end_the_blockers(rig: &Rig) -> Result<()> {
    let cluster = rig.cluster(&["max_prepared_transactions=2"])?;
    let mut observer = Client::of(&cluster)?;
    observer.run("CREATE TABLE t AS SELECT generate_series(1, 2) AS n")?;
    holding(&cluster, "DELETE FROM t WHERE n = 2")?.run(r"PREPARE TRANSACTION 'it''s \ odd'")?;
    let (outside, holder, inside) =
        (Instant::now(), holding(&cluster, "DELETE FROM t WHERE n = 1")?, Instant::now());
    pause(0.4);
    let asked = Instant::now();
    let (_, first) = waiting(Client::of(&cluster)?, "UPDATE t SET n = 0 WHERE n = 1", &mut observer)?;
    let seen_waiting = Instant::now();
    let (_, second) = waiting(Client::of(&cluster)?, "UPDATE t SET n = 0 WHERE n = 2", &mut observer)?;
    pause(1.0);
    let recorder = rig.record(&cluster, &[])?;
    pause(0.2);
    let least = [inside, seen_waiting].map(seconds_since);
    let capture = recorder.stop()?;
    let most = [outside, asked].map(seconds_since);
    let report = capture.report(&[])?;

    let tree = report.blocking.iter().find(|tree| tree.head.pid == Some(holder.pid)).context("no tree")?;
    equal("its state", tree.state.as_deref(), Some("idle in transaction"))?;
    within(1.0, "the transaction's age", tree.transaction_age_s.unwrap_or(0.0), least[0]..=most[0])?;
    within(1.0, "the statement's age", tree.waiters[0].statement_age_s.unwrap_or(0.0), least[1]..=most[1])?;
    mentions(tree.waiters[0].lock.as_deref().unwrap_or(""), &["ShareLock on transaction"])?;
    equal("the number of trees", report.blocking.len(), 2)?;
    for tree in &report.blocking {
        check(tree.still_blocked, "it is said to have ended")?;
        let command = tree.command.as_deref().context("no command")?;
        observer.run(command)?;
    }
    let advice: String = report.findings.iter().map(|finding| &finding.next[..]).collect();
    mentions(&advice, &[&format!("pg_terminate_backend({})", holder.pid), "ROLLBACK PREPARED"])?;
    first.end().and(second.end()).map(drop)
}
