//! Round trips, and the split of the time between calls into network and client.

use std::{
    fs,
    net::TcpStream,
    time::{Duration, Instant},
};

use anyhow::{Context, Result};
use waitscope_lab::{Cluster, Link, MariaDb};

use crate::rig::{
    Rig, check,
    clients::{Client, loopback, pgbench, pgbench_script, start_tls, succeed},
    equal, mentions,
    oracle::{Home, Layout, Setup},
    pause,
    pooler::Pooler,
    recorder::waitscope,
    seconds_since,
    sockperf::Sockperf,
    until,
    wire::{Wire, message, query},
    within,
};

const DELAY: Duration = Duration::from_millis(5);

fn connect(cluster: &Cluster, application: &str) -> Result<Wire> {
    Wire::log_in(TcpStream::connect(("127.0.0.1", cluster.address("").port))?, application)
}

pub fn network_and_think_time_are_recovered_through_tls(rig: &Rig) -> Result<()> {
    let link = Link::new(DELAY)?;
    let sockperf = Sockperf::start(&link)?;
    let mut cluster = rig.cluster_at(&link.server, &[])?;
    start_tls(&mut cluster)?;
    let recorder = rig.record(&cluster, &[])?;
    let run = |application: &str, script: &str, transactions: &str| {
        let mut command = pgbench_script(&cluster, script)?;
        // Older versions have another long name for -r.
        command.args(["--no-vacuum", "-r", "--transactions", transactions, "--host"]);
        command.arg(link.server.ipv4.to_string()).env("PGSSLMODE", "require").env("PGAPPNAME", application);
        link.client.run(|| succeed(&mut command))?
    };
    let printed = run("thinker", "SELECT generate_series(1, 4);\n\\sleep 20 ms\n", "50")?;
    let slept = printed.lines().find(|line| line.contains("\\sleep")).context("pgbench timed no sleep")?;
    let thought = slept.split_whitespace().next().unwrap_or_default().parse::<f64>()? / 1000.0;
    run("chatter", &format!("BEGIN;\n{}COMMIT;\n", "SELECT 1;\n".repeat(39)), "4")?;
    let capture = recorder.stop()?;
    let round_trip = sockperf.round_trip_s()?;

    let report = capture.report(&["--application=thinker"])?;
    let thinker = report.client("thinker")?;
    equal("the address", thinker.address.clone(), Some(link.client.ipv4.to_string()))?;
    let it = &thinker.exchanges;
    equal(
        "trips, transactions and rows",
        (it.round_trips, it.transactions, it.rows),
        (50, Some(50), Some(200)),
    )?;
    within(20.0, "the network's time", it.network_s.unwrap_or(0.0) / 50.0, round_trip..=round_trip)?;
    // The first call follows no sleep.
    within(20.0, "the client's time", it.client_s / 49.0, thought..=thought)?;
    check(it.smoothed_round_trip_s > Some(2.0 * round_trip), format_args!("no delayed ACKs in {it:?}"))?;
    mentions(&report.notes.join(" "), &["delayed acknowledgements"])?;
    equal("the first finding", report.findings.first().map(|it| &*it.kind), Some("client"))?;

    let report = capture.report(&["--application=chatter"])?;
    equal(
        "trips in a transaction",
        report.client("chatter")?.exchanges.round_trips_per_transaction,
        Some(41.0),
    )?;
    let finding =
        report.findings.iter().find(|it| it.kind == "network").context("no finding on the network")?;
    mentions(&finding.text, &["Transactions of chatter at", "on 41 round trips of 5."])?;
    within(20.0, "the finding's time", finding.seconds / (4.0 * 41.0), round_trip..=round_trip)
}

pub fn calls_rows_and_bytes_equal_the_clients_own_count(rig: &Rig) -> Result<()> {
    let [listen, port] = loopback()?;
    let cluster = rig.cluster(&[&listen, &port])?;
    let mut old = connect(&cluster, "old")?;
    old.call(&query("SELECT repeat('x', 100000)"))?;
    let recorder = rig.record(&cluster, &[])?;
    old.call(&query("SELECT 1"))?;
    let before = (old.sent, old.received);
    old.call(&query("SELECT repeat('x', 3000)"))?;

    let mut new = connect(&cluster, "new")?;
    for sql in ["CREATE TABLE t (a int)", "BEGIN", "INSERT INTO t SELECT generate_series(1, 25)"] {
        new.call(&query(sql))?;
    }
    let fetch = [message(b'E', b"rows\0\0\0\0\x0a"), message(b'S', b"")].concat();
    let open =
        [message(b'P', b"\0TABLE t\0\0\0"), message(b'B', b"rows\0\0\0\0\0\0\0\0"), fetch.clone()].concat();
    [open, fetch.clone(), fetch, query("COMMIT")].iter().try_for_each(|request| new.call(request))?;
    // Three transactions in one round trip.
    new.send(&query("SELECT 1").repeat(3))?;
    (0..3).try_for_each(|_| new.until_ready())?;
    // A reply comes before its call's end is reported.
    Client::of(&cluster)?.run("SELECT pg_sleep(0.05)")?;
    let report = recorder.report()?;

    let it = &report.client("new")?.exchanges;
    equal(
        "trips, transactions and rows",
        (it.round_trips, it.transactions, it.rows),
        (8, Some(5), Some(53)),
    )?;
    equal("bytes", (it.bytes_received, it.bytes_sent), (Some(new.sent), Some(new.received)))?;
    let session = report.sessions.iter().find(|it| it.applications == ["new"]).context("no session")?;
    equal("the session's trips", session.exchanges.as_ref().map(|it| it.round_trips), Some(8))?;
    let it = &report.client("old")?.exchanges;
    let since = (Some(old.sent - before.0), Some(old.received - before.1));
    equal("bytes after the first reply", (it.bytes_received, it.bytes_sent), since)?;
    let it = &report.client("test")?.exchanges;
    equal("a Unix socket's network", (it.network_s, it.bytes_sent), (None, None))
}

pub fn calls_without_a_statement_are_counted_and_a_slow_login_is_not(rig: &Rig) -> Result<()> {
    let [listen, port] = loopback()?;
    let cluster = rig.cluster(&[&listen, &port])?;
    let recorder = rig.record(&cluster, &[])?;
    let stream = TcpStream::connect(("127.0.0.1", cluster.address("").port))?;
    // The backend goes to sleep before the login comes.
    pause(0.1);
    let mut wire = Wire::log_in(stream, "pinger")?;
    (0..3).try_for_each(|_| wire.call(&message(b'S', b"")))?;
    wire.call(&query("SELECT 1"))?;
    Client::of(&cluster)?.run("SELECT pg_sleep(0.05)")?;
    equal("round trips", recorder.report()?.client("pinger")?.exchanges.round_trips, 4)
}

pub fn a_slow_reader_stalls_and_lost_replies_are_the_networks_time(rig: &Rig) -> Result<()> {
    let link = Link::new(Duration::from_millis(1))?;
    let cluster = rig.cluster_at(&link.server, &[])?;
    let recorder = rig.record(&cluster, &[])?;
    let connect =
        |name| Wire::log_in(link.client.run(|| TcpStream::connect((link.server.ipv6, 5432)))??, name);
    let resent = || -> Result<u64> {
        let table = fs::read_to_string(format!("/proc/{}/net/snmp", cluster.pid()))?;
        let mut rows = table.lines().filter(|line| line.starts_with("Tcp:")).map(str::split_whitespace);
        let mut cells =
            rows.next().zip(rows.next()).map(|(names, values)| names.zip(values)).context("no Tcp")?;
        Ok(cells.find(|(name, _)| *name == "RetransSegs").context("no RetransSegs")?.1.parse()?)
    };

    let mut lossy = connect("lossy")?;
    link.server.lose_every(3);
    let mut slow_calls = 0.0;
    for _ in 0..6 {
        let began = Instant::now();
        lossy.call(&query("SELECT 1"))?;
        slow_calls += Some(seconds_since(began)).filter(|&it| it > 0.2).unwrap_or(0.0);
    }
    link.server.lose_every(0);
    (0..2).try_for_each(|_| lossy.call(&query("SELECT 1")))?;
    let lost = resent()?;
    check(lost > 0, "nothing was lost")?;

    let mut slow = connect("slow")?;
    let (began, before) = (Instant::now(), link.server.packets_sent());
    slow.send(&query("SELECT repeat('x', 1000000)"))?;
    until("the reply begins", || Ok(link.server.packets_sent() > before + 20))?;
    let asleep = Instant::now();
    pause(0.5);
    let least = seconds_since(asleep);
    slow.until_ready()?;
    let most = seconds_since(began);
    (0..2).try_for_each(|_| slow.call(&query("SELECT 1")))?;
    let report = recorder.report()?;

    let client = report.client("lossy")?;
    equal("the address", client.address.clone(), Some(link.client.ipv6.to_string()))?;
    equal(
        "retransmits and stalls",
        (client.exchanges.retransmits, client.exchanges.stalled_s),
        (Some(lost), Some(0.0)),
    )?;
    within(20.0, "the network's time", client.exchanges.network_s.unwrap_or(0.0), slow_calls..=slow_calls)?;
    mentions(&report.findings.iter().map(|it| &*it.text).collect::<String>(), &["loses packets"])?;
    within(20.0, "the stall", report.client("slow")?.exchanges.stalled_s.unwrap_or(0.0), least..=most)
}

pub fn a_pooler_is_named_and_nothing_is_predicted(rig: &Rig) -> Result<()> {
    let [listen, port] = loopback()?;
    let cluster = rig.cluster(&[&listen, &port])?;
    let databases = format!(
        "tcp = host=127.0.0.1 {port} {login}\nunix = host={} {port} {login}",
        cluster.folder().display(),
        login = "dbname=postgres user=postgres",
    );
    let pooler = Pooler::start(&cluster, &databases, "")?;
    let recorder = rig.record(&cluster, &[])?;
    for way in ["tcp", "unix"] {
        let mut command = pgbench_script(&cluster, "BEGIN;\n\\sleep 10 ms\nCOMMIT;\n")?;
        command.args(["--transactions=20", "--host=127.0.0.1", &format!("--port={}", pooler.port), way]);
        pgbench(command.env("PGAPPNAME", way))?;
    }
    let mut direct = connect(&cluster, "direct")?;
    (0..20).try_for_each(|_| direct.call(&query("SELECT 1")))?;
    let capture = recorder.stop()?;

    let report = capture.report(&[])?;
    for (application, pooler) in [("tcp", Some("pgbouncer")), ("unix", Some("pgbouncer")), ("direct", None)] {
        equal(application, report.client(application)?.pooler.as_deref(), pooler)?;
    }
    let unmeasured = "queue and the network beyond it are not measured";
    mentions(&report.notes.join(" "), &["pgbouncer", unmeasured])?;
    check(report.findings.iter().all(|it| it.kind != "network"), format_args!("{:?}", report.findings))?;
    let model = succeed(waitscope().args(["net", "model", "--application=tcp"]).arg(&capture.path))?;
    mentions(&model, &["pgbouncer", "measured"])?;
    check(!model.contains(" ms"), format_args!("it predicts: {model}"))
}

pub fn mariadbs_connections_on_one_thread_are_kept_apart(rig: &Rig) -> Result<()> {
    let link = Link::new(DELAY)?;
    let server = MariaDb::start_at(&link.server, &[])?;
    let recorder = rig.record_pid(server.pid(), &[])?;
    let mut expected = Vec::new();
    for (host, delay) in [(link.server.ipv4.to_string(), DELAY), (link.server.ipv6.to_string(), DELAY / 5)] {
        link.set_round_trip(delay);
        // 11.8 offers TLS unasked, whose own bytes Bytes_received leaves out.
        let flags = ["--protocol=tcp", "--skip-ssl", "--user=remote", &format!("--host={host}")];
        let mut session = link.client.run(|| server.connect_with(&flags))??;
        let status = "SHOW SESSION STATUS WHERE variable_name IN ('Bytes_received', 'Questions')";
        session.run(&"BEGIN; SELECT 1; SELECT 2; COMMIT;".repeat(10))?;
        let rows = session.rows(status)?;
        let counted = |at: usize| rows[at][1].parse::<u64>();
        expected.push((session.id, delay.as_secs_f64(), counted(0)?, counted(1)?));
        drop(session);
        // The thread is then free for the next.
        pause(0.1);
    }
    let report = recorder.report()?;
    for ((id, delay, bytes, calls), address) in
        expected.into_iter().zip([link.client.ipv4.to_string(), link.client.ipv6.to_string()])
    {
        let session = report.session(id)?;
        equal("the address", session.client.as_ref(), Some(&address))?;
        let it = session.exchanges.as_ref().context("no exchanges")?;
        // The statements outside the ten are transactions too.
        equal("trips and transactions", (it.round_trips, it.transactions), (calls, Some(calls - 30)))?;
        // The client's end of the connection may have been counted, as one byte.
        within(0.0, "bytes", it.bytes_received.unwrap_or(0) as f64, bytes as f64..=bytes as f64 + 1.0)?;
        within(0.0, "the round trip", it.round_trip_s.unwrap_or(0.0), delay..=delay + 0.001)?;
    }
    Ok(())
}

pub fn oracles_calls_are_counted_and_its_transactions_unknown(rig: &Rig) -> Result<()> {
    let instance = Home::build(Layout::V19, &[])?.start("ORCL", &Setup::default())?;
    let mut session = instance.connect()?;
    session.until_idle()?;
    let recorder = rig.record_pid(instance.pmon, &[])?;
    session.execute("select 1 from dual", &[])?;
    let (began, mut thought) = (Instant::now(), 0.0);
    for _ in 0..10 {
        session.until_idle()?;
        let asleep = Instant::now();
        pause(0.02);
        thought += seconds_since(asleep);
        session.execute("select 1 from dual", &[])?;
    }
    let most = seconds_since(began);
    session.until_idle()?;
    let report = recorder.report()?;
    let session = report.session(session.sid)?;
    equal("the address", session.client.as_deref(), Some("127.0.0.1"))?;
    let it = session.exchanges.as_ref().context("no exchanges")?;
    equal("trips, transactions and rows", (it.round_trips, it.transactions, it.rows), (11, None, None))?;
    within(20.0, "the client's time", it.client_s, thought..=most)
}
