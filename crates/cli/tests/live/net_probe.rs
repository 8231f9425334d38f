//! `net probe` across a link with a planted delay.

use std::{
    fs,
    net::{IpAddr, SocketAddr, TcpStream},
    process::Command,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use waitscope_lab::{End, Link, MariaDb, MariaDbSession};

use crate::rig::{
    Rig, check, equal, mentions,
    recorder::{PROGRAM, Running, waitscope},
    seconds_since,
    sockperf::{Sockperf, hurry},
    until, within,
};

const LISTENER: u16 = 7457;
const METHODS: [&str; 4] = ["icmp", "handshake", "echo", "database"];

fn listen(link: &Link, flags: &[&str]) -> Result<Running> {
    let mut listener =
        link.server.run(|| Running::start(waitscope().args(["net", "probe"]).args(flags)))??;
    listener.until_it_says("listening on")?;
    hurry(listener.pid());
    Ok(listener)
}

/// A run under way, from the client's end.
struct Probing(Running);

impl Probing {
    fn by(mut program: Command, link: &Link, to: (impl Into<IpAddr>, u16), flags: &str) -> Result<Self> {
        program.args(["net", "probe", "--format=json", &SocketAddr::from(to).to_string()]);
        let running = link.client.run(|| Running::start(program.args(flags.split_whitespace())))??;
        hurry(running.pid());
        Ok(Self(running))
    }

    fn start(link: &Link, port: u16, flags: &str) -> Result<Self> {
        Self::by(waitscope(), link, (link.server.ipv4, port), flags)
    }

    fn result(self) -> Result<Probe> {
        let ended = self.0.wait()?;
        ensure!(ended.code == Some(0), "the probe failed: {}{}", ended.stderr, ended.stdout);
        Ok(Probe(serde_json::from_str(&ended.stdout)?))
    }
}

struct Probe(Value);

impl Probe {
    fn method(&self, name: &str) -> &Value {
        let mut methods = self.0["methods"].as_array().into_iter().flatten();
        methods.find(|it| it["method"] == name).unwrap_or(&Value::Null)
    }

    fn figure(&self, method: &str, field: &str) -> Result<f64> {
        self.method(method)[field].as_f64().with_context(|| format!("no {field} in {}", self.method(method)))
    }

    fn statuses(&self) -> [&str; 4] {
        METHODS.map(|name| self.method(name)["status"].as_str().unwrap_or_default())
    }
}

/// A database's work is part of its time, so it gets the longer link.
pub fn every_method_agrees_with_sockperf_within_10_percent_by_ipv4_and_ipv6(rig: &Rig) -> Result<()> {
    let (link, short) = (Link::new(Duration::from_millis(30))?, Link::new(Duration::from_millis(5))?);
    let (sockperf, short_sockperf) = (Sockperf::start(&link)?, Sockperf::start(&short)?);
    let _short_listener = listen(&short, &["--listen=0.0.0.0"])?;
    let (_listener, cluster) = (listen(&link, &["--listen=::"])?, rig.cluster_at(&link.server, &[])?);
    hurry(cluster.pid());
    let log = fs::read_to_string(cluster.log_path())?;
    let flags = "--echo-port --size=250 --bulk=0 --duration=1500ms";
    let with_login = Probing::start(&link, 5432, &format!("{flags} --user=postgres"))?;
    let without = Probing::by(waitscope(), &link, (link.server.ipv6, 5432), flags)?;
    let bare = Probing::start(&short, LISTENER, flags)?.result()?;
    let reference = short_sockperf.round_trip_s()?;
    within(10.0, "the median on the short link", bare.figure("echo", "p50_s")?, reference..=reference)?;
    let (with_login, without, reference) =
        (with_login.result()?, without.result()?, sockperf.round_trip_s()?);

    for (probe, name) in [(with_login, "PostgreSQL, SELECT 1"), (without, "PostgreSQL, no login")] {
        equal("the database's method", &probe.method("database")["name"], name)?;
        for method in METHODS {
            let what = format!("the median of {method} to {}", probe.0["address"]);
            within(10.0, &what, probe.figure(method, "p50_s")?, reference..=reference)?;
        }
    }
    equal("PostgreSQL's log", fs::read_to_string(cluster.log_path())?, log)
}

fn number(session: &mut MariaDbSession, sql: &str) -> Result<u64> {
    Ok(session.value(sql)?.with_context(|| format!("no row for {sql}"))?.parse()?)
}

fn counter(session: &mut MariaDbSession, name: &str) -> Result<u64> {
    let table = "information_schema.global_status";
    number(session, &format!("SELECT variable_value FROM {table} WHERE variable_name = '{name}'"))
}

pub fn mariadb_answers_with_and_without_a_login_and_sees_no_broken_handshake(_: &Rig) -> Result<()> {
    let link = Link::new(Duration::from_millis(10))?;
    // It keeps count of a host's errors only where it looks up names.
    let server = MariaDb::start_at(&link.server, &["skip-name-resolve=0", "performance-schema"])?;
    hurry(server.pid());
    let session = &mut server.connect()?;
    // These are what `max_connect_errors` limits.
    let broken = "SELECT count_handshake_errors FROM performance_schema.host_cache";

    let before = counter(session, "CONNECTIONS")?;
    let probe = Probing::start(&link, server.port(), "--count=10")?.result()?;
    equal("the statuses", probe.statuses(), ["measured", "measured", "skipped", "measured"])?;
    equal("the round trips of a refused login", probe.figure("database", "sent")?, 2.0)?;
    check(probe.figure("database", "min_s")? >= 0.010, "the database answered before it was asked")?;
    equal("the connections", counter(session, "CONNECTIONS")? - before, 1)?;
    equal("the broken handshakes", number(session, broken)?, 0)?;
    link.client.run(|| TcpStream::connect((link.server.ipv4, server.port()))?.peek(&mut [0]))??;
    until("a careless probe is counted", || Ok(number(session, broken)? == 1))?;

    let before = counter(session, "COM_SELECT")?;
    let probe =
        Probing::start(&link, server.port(), "--count=10 --protocol=mysql --user=remote")?.result()?;
    mentions(&probe.0["footprint"].to_string(), &["one session with 11 statements"])?;
    equal("the statements, with the one that counts them", counter(session, "COM_SELECT")? - before, 12)?;
    within(10.0, "the least time", probe.figure("database", "min_s")?, 0.010..=0.011)
}

pub fn a_new_mariadb_that_demands_tls_sees_no_broken_handshake(_: &Rig) -> Result<()> {
    let (link, files) = (Link::new(Duration::ZERO)?, crate::snap::certificates()?);
    let [chain, key] = [("cert", "crt"), ("key", "key")]
        .map(|(name, it)| format!("ssl-{name}={}/server.{it}", files.path().display()));
    let settings = ["skip-name-resolve=0", "performance-schema", "require-secure-transport", &chain, &key];
    // The probe goes by the version in the greeting.
    let server = MariaDb::start_at(&link.server, &[&settings[..], &["version=11.8.0-MariaDB"]].concat())?;
    let session = &mut server.connect()?;

    let before = counter(session, "SSL_FINISHED_ACCEPTS")?;
    let probe = Probing::start(&link, server.port(), "--count=2")?.result()?;
    equal("the round trips of a refused login", probe.figure("database", "sent")?, 2.0)?;
    equal("the TLS handshakes", counter(session, "SSL_FINISHED_ACCEPTS")? - before, 1)?;
    let broken = "SELECT count_handshake_errors + count_ssl_errors FROM performance_schema.host_cache";
    equal("the broken handshakes", number(session, broken)?, 0)
}

pub fn blocked_and_unprivileged_icmp_are_reported_while_the_others_run(_: &Rig) -> Result<()> {
    let link = Link::new(Duration::ZERO)?;
    let _listener = listen(&link, &["--listen=0.0.0.0"])?;
    link.drop_icmp(true);
    let flags = "--count=10 --bulk=0 --timeout=200ms";
    // A new namespace lets no group open an ICMP socket, and without capabilities root is like any user.
    let mut unprivileged = Command::new("setpriv");
    unprivileged.args(["--bounding-set=-all", "--inh-caps=-all", PROGRAM]);
    let unprivileged = Probing::by(unprivileged, &link, (link.server.ipv4, LISTENER), flags)?;
    let (blocked, unprivileged) = (Probing::start(&link, LISTENER, flags)?.result()?, unprivileged.result()?);

    equal("the statuses", blocked.statuses(), ["no-answer", "measured", "measured", "skipped"])?;
    equal(
        "the echoes, and their loss",
        [blocked.figure("icmp", "sent")?, blocked.figure("icmp", "loss")?],
        [3.0, 1.0],
    )?;
    equal("the statuses", unprivileged.statuses(), ["unprivileged", "measured", "measured", "skipped"])?;
    equal("the loss of what was never sent", &unprivileged.method("icmp")["loss"], &Value::Null)?;
    mentions(&unprivileged.method("icmp")["reason"].to_string(), &["ping_group_range"])?;

    link.client.lose_every(1);
    let ended = Probing::start(&link, LISTENER, "--timeout=20ms")?.0.wait()?;
    equal("the exit code when nothing is answered", ended.code, Some(1))?;
    let silent = Probe(serde_json::from_str(&ended.stdout)?);
    equal("the statuses", silent.statuses(), ["no-answer", "no-answer", "skipped", "skipped"])
}

pub fn loss_is_counted_in_either_direction(_: &Rig) -> Result<()> {
    let links = [Link::new(Duration::from_millis(1))?, Link::new(Duration::from_millis(1))?];
    let mut runs = Vec::new();
    for (link, end) in [(&links[0], &links[0].client), (&links[1], &links[1].server)] {
        let listener = listen(link, &["--listen=0.0.0.0"])?;
        let mut probing = Probing::start(link, LISTENER, "--count=30 --bulk=0 --timeout=300ms")?;
        probing.0.until_it_says("probing")?;
        until("its connection is open", || Ok(link.server.packets_sent() > 12))?;
        end.lose_every(17);
        runs.push((end, probing, listener));
    }
    for (end, probing, _listener) in runs {
        let (probe, mut seen) = (probing.result()?, 0.0);
        for method in &METHODS[..3] {
            seen += probe.figure(method, "unanswered")? + probe.figure(method, "resent")?;
        }
        // A lost reset or bare ACK delays nothing, and is not seen.
        let lost = end.packets_lost() as f64;
        check((1.0..=lost).contains(&seen), format_args!("{seen} of {lost} losses are in {}", probe.0))?;
        let is_felt = probe.figure("echo", "max_s")? > 0.2;
        equal("whether a request was resent", probe.figure("echo", "resent")? > 0.0, is_felt)?;
    }
    Ok(())
}

pub fn throughput_is_the_planted_rate_each_way(_: &Rig) -> Result<()> {
    let link = Link::new(Duration::from_millis(1))?;
    let _listener = listen(&link, &["--listen=0.0.0.0"])?;
    let ways = [("to_host", &link.client, 80e6), ("from_host", &link.server, 40e6)];
    for (_, end, bits_per_s) in ways {
        let limit = format!("qdisc add dev {} root tbf rate {bits_per_s}bit burst 32k limit 8m", End::DEVICE);
        let planted = end.run(|| Command::new("tc").args(limit.split(' ')).status())?;
        if !planted.is_ok_and(|status| status.success()) {
            return Err(waitscope_lab::Error::Lacks("`tc` and its token bucket filter".to_owned()).into());
        }
    }
    let probe = Probing::start(&link, LISTENER, "--count=1 --bulk=2m")?.result()?;
    for (way, _, bits_per_s) in ways {
        let found = probe.0["throughput"][way]["bytes_per_s"].as_f64().context("no throughput")?;
        // Headers take 52 of a packet's 1500 bytes.
        let expected = bits_per_s / 8.0 * 1448.0 / 1500.0;
        within(10.0, way, found, expected..=expected)?;
    }
    Ok(())
}

pub fn the_rate_is_bounded_and_the_listener_is_out_of_reach_by_default(_: &Rig) -> Result<()> {
    let link = Link::new(Duration::ZERO)?;
    let mut listener = listen(&link, &["--listen"])?;
    listener.until_it_says("listening on 127.0.0.1:7457 for 10.0 min")?;
    let began = Instant::now();
    let probe = Probing::start(&link, LISTENER, "--interval=1ms --count=200")?.result()?;
    let (seconds, packets) = (seconds_since(began), link.client.packets_sent() as f64);
    equal("whether the port is closed", &probe.0["port_is_closed"], true)?;
    check(seconds >= 0.195, format_args!("200 echoes took {seconds} s"))?;
    // Nothing is sent but one SYN to look, the echoes, and a SYN for each 50 ms.
    equal("the packets", packets, 1.0 + 200.0 + 4.0)
}
