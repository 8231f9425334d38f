//! Who each process is, against pg_stat_activity.

use std::fs;

use anyhow::{Context, Result};
use waitscope_lab::{Cluster, Setup};
use waitscope_sql::Address;

use crate::rig::{
    Rig, check,
    clients::{Client, loopback},
    equal,
    report::Rows,
    until, within,
};

pub fn sessions_say_who_they_are(rig: &Rig) -> Result<()> {
    let [listen, port] = loopback()?;
    let cluster = rig.cluster(&[&listen, &port])?;
    let mut admin = Client::of(&cluster)?;
    admin.run("CREATE ROLE \"Zoë\" LOGIN")?;
    admin.run("CREATE DATABASE shop")?;
    let (host, user, database) = ("127.0.0.1".to_owned(), "Zoë".to_owned(), "shop".to_owned());
    let remote = Address { host, user, database, ..cluster.address("pool") };
    let early = Client::at(&remote)?;
    let recorder = rig.record(&cluster, &[])?;
    let mut pooled = Client::at(&remote)?;
    pooled.run("SET application_name = 'billing'")?;
    let billing = pooled.run("SELECT pg_sleep(0.2)")?;
    pooled.run("SET application_name = 'search'")?;
    pooled.run("SELECT pg_sleep(0.1)")?;
    let capture = recorder.stop()?;

    let report = capture.report(&[])?;
    for pid in [admin.pid, early.pid, pooled.pid] {
        let session = report.session(pid)?;
        let theirs = admin.connection.rows(&format!(
            "SELECT usename, datname, coalesce(host(client_addr), '[local]'), application_name
             FROM pg_stat_activity WHERE pid = {pid}"
        ))?;
        let ours = [&session.user, &session.database, &session.client, &session.applications.last().cloned()];
        equal("the session", ours.map(Option::clone).to_vec(), theirs[0].clone())?;
    }
    equal("the names", &report.session(pooled.pid)?.applications[..], ["pool", "billing", "search"])?;
    let filtered = capture.report(&["--application=billing", "--user=Zoë", "--database=shop"])?;
    within(2.0, "billing's sleep", filtered.profile.seconds("PgSleep"), 0.2..=billing)
}

pub fn background_roles_have_the_servers_names(rig: &Rig) -> Result<()> {
    let slow_vacuum = ["autovacuum_vacuum_cost_limit=1", "autovacuum_vacuum_cost_delay=100"];
    let cluster = rig.cluster(&[&["autovacuum=on", "autovacuum_naptime=1"][..], &slow_vacuum].concat())?;
    let mut client = Client::of(&cluster)?;
    let recorder = rig.record(&cluster, &[])?;
    client.run("CREATE TABLE fresh AS SELECT generate_series(1, 50000)")?;
    let delayed = "SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'VacuumDelay'";
    until("autovacuum is at work", || Ok(client.value::<u32>(delayed)? > 0))?;
    let roles = client.connection.rows(
        "SELECT backend_type, wait_event_type, wait_event FROM pg_stat_activity
         WHERE backend_type <> 'client backend' AND wait_event_type IN ('Activity', 'Timeout')",
    )?;
    let report = recorder.report()?;

    check(roles.len() >= 4, format_args!("the server shows only {roles:?}"))?;
    for role in roles {
        let [name, class, event] = [0, 1, 2].map(|column| role[column].clone().unwrap_or_default());
        let row = report.role(&name)?.profile.row(&event)?;
        equal("the wait", (&row.name, row.class.as_ref()), (&event, Some(&class)))?;
    }
    let whole = report.duration_s..=report.duration_s;
    within(1.0, "the checkpointer's time", report.role("checkpointer")?.seconds, whole)?;
    equal("the number of sessions", report.sessions.len(), 1)
}

pub fn workers_count_toward_their_leader_in_a_container(rig: &Rig) -> Result<()> {
    let settings = ["parallel_setup_cost=0", "parallel_tuple_cost=0", "parallel_leader_participation=off"];
    let cluster = Cluster::start(&rig.installation, Setup { contained: true, ..Rig::setup(&settings) })?;
    let mut leader = Client::of(&cluster)?;
    leader.run(
        "CREATE TABLE six WITH (parallel_workers = 2, fillfactor = 10) AS
                SELECT repeat('x', 900) FROM generate_series(1, 6)",
    )?;
    let recorder = rig.record(&cluster, &[])?;
    let took = leader.run("SELECT count(pg_sleep(0.1)) FROM six")?;
    leader.run("SELECT 1 AS next")?;
    let report = recorder.report()?;

    let statement = report.statement("FROM six")?;
    within(2.0, "the workers' sleep", statement.profile.seconds("PgSleep"), 0.6..=2.0 * took)?;
    equal("executions", statement.executions, Some(1))?;
    let workers: Vec<_> = report.sessions.iter().filter(|it| it.leader_pid == Some(leader.pid)).collect();
    equal("the number of workers", workers.len(), 2)?;
    let theirs: f64 = workers.iter().map(|worker| worker.db_time_s).sum();
    within(2.0, "the statement", statement.seconds, theirs + 0.3..=theirs + took)?;

    let host_pid = report.session(leader.pid)?.host_pid.context("no host pid")?;
    let status = fs::read_to_string(format!("/proc/{host_pid}/status"))?;
    check(status.contains(&format!("NSpid:\t{host_pid}\t{}\n", leader.pid)), status)
}
