//! `net packets` on real traffic: against tcpdump and tshark, the clients' own counts, and planted times.

#[allow(dead_code, reason = "shared with the file tests, which use more of it")]
#[path = "../files/net_packets/tshark.rs"]
mod tshark;

use std::{
    fs,
    io::{self, Read, Write},
    net::{SocketAddr, TcpListener, TcpStream},
    path::PathBuf,
    process::Command,
    thread,
    time::{Duration, Instant},
};

use anyhow::{Context, Result};
use nix::sys::signal::Signal;
use serde_json::Value;
use tempfile::TempDir;
use tshark::{Dissection, port};
use waitscope_lab::{End, Link, MariaDb};

use crate::rig::{
    Rig, check,
    clients::{joined, loopback, pgbench, pgbench_script, succeed},
    equal,
    events::{Watcher, number},
    mentions, pause,
    recorder::{PROGRAM, Running, waitscope},
    seconds_since, until, within,
};

fn watch(port: u16) -> Result<Watcher> {
    Watcher::start(&["net", "packets", &format!("--port={port}"), "--interval=100ms"])
}

/// Its intervals must add up to it.
fn summary(watcher: Watcher) -> Result<Value> {
    let mut lines = watcher.stop()?.all;
    let summary = lines.pop().context("it printed nothing")?;
    let packets = lines.iter().map(|line| number(&line["frames"], "count")).sum::<f64>();
    equal("the intervals' packets", packets, number(&summary["frames"], "count"))?;
    Ok(summary)
}

/// tcpdump and `net packets`, both on a port of loopback.
struct Witnesses {
    tcpdump: Running,
    watcher: Watcher,
    path: PathBuf,
    _folder: TempDir,
}

impl Witnesses {
    fn start(port: u16) -> Result<Self> {
        let folder = tempfile::tempdir()?;
        let (path, mut tcpdump) = (folder.path().join("lo.pcap"), Command::new("tcpdump"));
        tcpdump.args(["-pnU", "-ilo", "-B65536", "-Zroot", "--immediate-mode", "-s70000", "-w"]).arg(&path);
        let mut tcpdump = Running::start(tcpdump.arg(format!("tcp port {port}")))?;
        tcpdump.until_it_says("listening on")?;
        Ok(Self { tcpdump, watcher: watch(port)?, path, _folder: folder })
    }

    /// Gives the file's report, which agrees with tshark and the live one.
    fn agree(self, server: u16, dissector: &str) -> Result<(Value, Dissection)> {
        // Only connections in TIME-WAIT have sent their last packet.
        let open = [
            "-Htn",
            "state",
            "connected",
            "exclude",
            "time-wait",
            &format!("sport = :{server} or dport = :{server}"),
        ];
        until("all have closed", || Ok(succeed(Command::new("ss").args(open))?.is_empty()))?;
        let live = summary(self.watcher)?;
        let size = 24.0 + 16.0 * number(&live["frames"], "count") + number(&live["frames"], "bytes");
        until("tcpdump has written as much", || Ok(fs::metadata(&self.path)?.len() as f64 >= size))?;
        self.tcpdump.signal(Signal::SIGINT)?;
        mentions(&self.tcpdump.wait()?.stderr, &["\n0 packets dropped by kernel"])?;

        let printed = succeed(waitscope().args(["net", "packets", "--format=json"]).arg(&self.path))?;
        let (file, theirs) =
            (serde_json::from_str(&printed)?, Dissection::of(&self.path, &[(server.into(), dissector)])?);
        theirs.compare(&file).context("from the file")?;
        theirs.compare(&live).context("live")?;
        equal("the drops", &live["dropped_packets"], 0)?;
        for name in ["turns", "calls", "transactions", "retransmits"] {
            equal(name, &live["total"][name], &file["total"][name])?;
        }
        Ok((file, theirs))
    }
}

pub fn postgres_agrees_with_tshark_and_pgbench_live_and_from_a_file(rig: &Rig) -> Result<()> {
    let [address, setting] = loopback()?;
    let cluster = rig.cluster(&[&address, &setting])?;
    let server = cluster.address("").port;
    let witnesses = Witnesses::start(server)?;
    let script = "BEGIN;\nSELECT 1;\nSELECT generate_series(1, 1500);\nEND;\n";
    let mut ran = 0;
    for mode in ["simple", "extended", "prepared"] {
        let flags = ["--host=127.0.0.1", "--client=2", "--transactions=5", "--protocol", mode];
        ran += pgbench(pgbench_script(&cluster, script)?.args(flags))?;
    }
    let (report, theirs) = witnesses.agree(server, "pgsql")?;
    equal("the transactions", &report["total"]["transactions"], ran)?;
    // Two clients prepare the four statements.
    equal("the calls", &report["total"]["calls"], 4 * ran + 2 * 4)?;
    for connection in report["connections"].as_array().into_iter().flatten() {
        equal("a connection's calls", &connection["calls"], theirs.calls(port(&connection["client"])))?;
    }
    Ok(())
}

pub fn mariadb_agrees_with_tshark_and_its_own_counters(_: &Rig) -> Result<()> {
    let server = MariaDb::start(&[])?;
    server.connect()?.run("CREATE TABLE t (n int)")?;
    let witnesses = Witnesses::start(server.port())?;
    let mut sessions = Vec::new();
    for flag in ["--skip-compress", "--compress"] {
        let mut session = server.connect_with(&["--protocol=tcp", "--skip-ssl", flag])?;
        let work = "BEGIN; INSERT INTO t VALUES (1); SELECT seq, '' FROM seq_1_to_3000; COMMIT;".repeat(5);
        session.run(&format!("{work} DO '{}'", "long ".repeat(5000)))?;
        let (questions, port) = (
            "SELECT VARIABLE_VALUE FROM information_schema.SESSION_STATUS WHERE VARIABLE_NAME = 'QUESTIONS'",
            "SELECT SUBSTRING_INDEX(HOST, ':', -1) FROM information_schema.PROCESSLIST WHERE ID = CONNECTION_ID()",
        );
        let row = session.rows(&format!("SELECT ({questions}), ({port})"))?.concat();
        sessions.push((flag, row[0].parse::<u64>()?, row[1].parse::<u64>()?));
    }
    let (report, theirs) = witnesses.agree(server.port(), "mysql")?;
    for (flag, questions, client) in sessions {
        let mut connections = report["connections"].as_array().into_iter().flatten();
        let found = connections.find(|it| port(&it["client"]) == client).context("a session is missing")?;
        equal("the calls", &found["calls"], questions)?;
        if flag == "--compress" {
            check(found["transactions"].is_null(), "compressed replies cannot be read")?;
        } else {
            equal("the calls", &found["calls"], theirs.calls(client))?;
            equal("the transactions", &found["transactions"], questions - 5 * 3)?;
        }
    }
    Ok(())
}

const TURNS: usize = 20;

/// Gives the seconds that the server worked, and those that the client waited for it.
fn converse(link: &Link, listener: &TcpListener, work: f64, think: f64) -> Result<(f64, f64)> {
    let mut client = link.client.run(|| TcpStream::connect(listener.local_addr()?))??;
    let (mut server, _) = listener.accept()?;
    let answers = thread::spawn(move || {
        let mut worked = 0.0;
        while server.read(&mut [0; 100])? > 0 {
            let began = Instant::now();
            pause(work);
            worked += seconds_since(began);
            server.write_all(b"an answer")?;
        }
        Ok(worked)
    });
    let mut waited = 0.0;
    for _ in 0..TURNS {
        pause(think);
        let began = Instant::now();
        client.write_all(b"a question")?;
        client.read_exact(&mut [0; 9])?;
        waited += seconds_since(began);
    }
    drop(client);
    Ok((joined(answers.join())?, waited))
}

fn sent_again(end: &End) -> Result<f64> {
    let table = end.run(|| fs::read_to_string("/proc/thread-self/net/snmp"))??;
    let mut lines = table.lines().filter(|line| line.starts_with("Tcp:")).map(str::split_whitespace);
    let mut counters =
        lines.next().zip(lines.next()).into_iter().flat_map(|(names, values)| names.zip(values));
    Ok(counters.find(|(name, _)| *name == "RetransSegs").context("there is no such counter")?.1.parse()?)
}

pub fn planted_times_and_losses_are_found_at_either_end(_: &Rig) -> Result<()> {
    const ROUND_TRIP: f64 = 0.02;
    let link = Link::new(Duration::from_secs_f64(ROUND_TRIP))?;
    let listener = link.server.run(|| TcpListener::bind(SocketAddr::from((link.server.ipv6, 7000))))??;
    let watchers =
        [(link.server.run(|| watch(7000))??, "server"), (link.client.run(|| watch(7000))??, "client")];
    let (worked, waited) = converse(&link, &listener, 0.03, 0.01)?;
    for (watcher, place) in watchers {
        let found = &summary(watcher)?["connections"][0];
        equal("the place", &found["taken_at"], place)?;
        equal("the turns", &found["turns"], TURNS)?;
        // On a busy machine, the time to wake a thread or the relay may fall on either side.
        within(
            1.0,
            "the server time",
            number(found, "server_s"),
            worked..=waited - TURNS as f64 * ROUND_TRIP,
        )?;
        let trips = ROUND_TRIP..=(waited - worked) / TURNS as f64 + 0.01;
        within(1.0, "the round trip", number(found, "round_trip_s"), trips)?;
        let between = (TURNS - 1) as f64 * (ROUND_TRIP + 0.01);
        let at_most = number(found, "duration_s") - worked;
        within(1.0, "the client and network time", number(found, "client_and_network_s"), between..=at_most)?;
    }

    link.set_round_trip(Duration::from_millis(2));
    let listener = link.server.run(|| TcpListener::bind(SocketAddr::from((link.server.ipv4, 7001))))??;
    let (watcher, before) = (link.server.run(|| watch(7001))??, sent_again(&link.server)?);
    let mut client = link.client.run(|| TcpStream::connect(listener.local_addr()?))??;
    let (mut server, _) = listener.accept()?;
    link.server.lose_every(50);
    let sender = thread::spawn(move || Ok(server.write_all(&[7; 500_000]).map(|()| server)?));
    client.read_exact(&mut vec![0; 500_000])?;
    let _server = joined(sender.join())?;
    let unacknowledged = || succeed(Command::new("ss").args(["-Htni", "sport = :7001"]));
    until("all is acknowledged", || Ok(!link.server.run(unacknowledged)??.contains("unacked")))?;
    let (report, again) = (summary(watcher)?, sent_again(&link.server)? - before);
    check(again >= 5.0, "nothing was lost")?;
    equal("the retransmits", number(&report["total"], "retransmits"), again)
}

pub fn drops_are_counted_and_missing_privileges_named(_: &Rig) -> Result<()> {
    let listener = TcpListener::bind("127.0.0.1:0")?;
    let port = listener.local_addr()?.port();
    let watcher = watch(port)?;
    let flags = fs::read_to_string("/sys/class/net/lo/flags")?;
    check(u32::from_str_radix(flags.trim().trim_start_matches("0x"), 16)? & 0x100 == 0, "lo is promiscuous")?;
    watcher.process.signal(Signal::SIGSTOP)?;
    let mut client = TcpStream::connect(listener.local_addr()?)?;
    let (mut server, _) = listener.accept()?;
    // Twice what the queue holds.
    let sender = thread::spawn(move || Ok((0..128).try_for_each(|_| client.write_all(&[0; 1 << 20]))?));
    io::copy(&mut server, &mut io::sink())?;
    joined(sender.join())?;
    watcher.process.signal(Signal::SIGCONT)?;
    let report = summary(watcher)?;
    check(number(&report, "dropped_packets") > 500.0, format_args!("too few drops in {report}"))?;
    mentions(&report["warnings"].to_string(), &["The capturing kernel dropped"])?;

    let mut powerless = Command::new("setpriv");
    powerless.args([
        "--bounding-set=-net_raw",
        PROGRAM,
        "net",
        "packets",
        "--duration=1",
        &format!("--port={port}"),
    ]);
    let ended = Running::start(&mut powerless)?.wait()?;
    equal("the exit code", ended.code, Some(1))?;
    mentions(&ended.stderr, &["CAP_NET_RAW", "sudo"])
}
