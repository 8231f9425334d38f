//! `record --rotate` and `--metrics`, and the unit that runs them.

use std::{
    fs,
    io::{Read, Write},
    net::{TcpListener, TcpStream},
    os::unix::fs::{MetadataExt, PermissionsExt, chown},
    path::Path,
    process::Command,
};

use anyhow::{Context, Result};
use nix::sys::signal::Signal;
use serde_json::Value;

use crate::rig::{
    Rig, check,
    clients::{Client, succeed},
    equal, mentions, pause,
    readers::reader,
    recorder::{PROGRAM, Running, report_of, waitscope, waitscope_with_own_mounts},
    report::Rows,
    until, within,
};

const UNIT: &str = include_str!("../../../../ansible/roles/recorder/files/waitscope-record.service");
const DASHBOARD: &str = include_str!("../../../../packaging/grafana/waitscope.json");
/// Nobody's, and not the server's.
const USER: u32 = 61_234;

fn scrape(port: u16) -> Result<String> {
    let (mut server, mut reply) = (TcpStream::connect(("127.0.0.1", port))?, String::new());
    server.write_all(b"GET /metrics HTTP/1.1\r\nHost: localhost\r\n\r\n")?;
    server.read_to_string(&mut reply)?;
    Ok(reply.split_once("\r\n\r\n").context("the reply has no body")?.1.to_owned())
}

fn sum(metrics: &str, name: &str, label: &str) -> f64 {
    let own =
        metrics.lines().filter(|line| line.starts_with(&format!("waitscope_{name}")) && line.contains(label));
    own.filter_map(|line| line.rsplit_once(' ')?.1.parse::<f64>().ok()).sum()
}

/// Gives the metrics once so many more seconds are in them.
fn scrape_later(port: u16, seconds: f64) -> Result<String> {
    let recorded = || Ok::<_, anyhow::Error>(sum(&scrape(port)?, "recorded_seconds_total", ""));
    let then = recorded()? + seconds;
    until("more is recorded", || Ok(recorded().inspect(|_| pause(0.1))? >= then))?;
    scrape(port)
}

fn promtool_accepts(metrics: &str, folder: &Path) -> Result<()> {
    fs::write(folder.join("metrics"), metrics)?;
    succeed(reader("promtool")?.args(["check", "metrics"]).stdin(fs::File::open(folder.join("metrics"))?))?;
    let dashboard: Value = serde_json::from_str(DASHBOARD)?;
    let mut rules = Vec::new();
    for target in
        dashboard["panels"].as_array().into_iter().flatten().flat_map(|it| it["targets"].as_array()).flatten()
    {
        let query = target["expr"].as_str().context("no query")?.replace("$__rate_interval", "1m");
        for name in query
            .split(|it: char| !it.is_alphanumeric() && it != '_')
            .filter(|it| it.starts_with("waitscope_"))
        {
            let family =
                ["_bucket", "_sum", "_count"].iter().find_map(|it| name.strip_suffix(it)).unwrap_or(name);
            mentions(metrics, &[&format!("# TYPE {family} ")])?;
        }
        rules.push(serde_json::json!({ "record": format!("panel:{}", rules.len()), "expr": query }));
    }
    check(rules.len() > 10, "the dashboard has too few queries")?;
    fs::write(
        folder.join("rules"),
        serde_json::json!({ "groups": [{ "name": "all", "rules": rules }] }).to_string(),
    )?;
    succeed(reader("promtool")?.args(["check", "rules"]).arg(folder.join("rules"))).map(drop)
}

pub fn waits_for_its_server_and_its_files_and_metrics_add_up(rig: &Rig) -> Result<()> {
    let (cluster, folder) = (rig.cluster(&[])?, tempfile::tempdir()?);
    let (captures, pid_file) = (folder.path().join("captures"), folder.path().join("pid"));
    let port = TcpListener::bind("127.0.0.1:0")?.local_addr()?.port();
    let mut command = waitscope();
    command.args(["record", "--max-cost=100", "--rotate=2s", &format!("--metrics={port}"), "--pid-file"]);
    let mut recorder = Running::start(command.arg(&pid_file).arg("-o").arg(&captures))?;
    recorder.until_it_says("waiting")?;
    equal("recording", sum(&scrape(port)?, "recording ", ""), 0.0)?;
    std::os::unix::fs::symlink(cluster.data().join("postmaster.pid"), &pid_file)?;
    recorder.until_it_says("attached to")?;
    let second = waitscope().args(["record", "--rotate", "--pid=9999999", "-o"]).arg(&captures).output()?;
    mentions(&String::from_utf8_lossy(&second.stderr), &["another recorder"])?;

    // A client that says nothing holds up nobody.
    let (_silent, mut client) = (TcpStream::connect(("127.0.0.1", port))?, Client::of(&cluster)?);
    let took = (0..3).map(|_| client.run("SELECT pg_sleep(1.3)")).sum::<Result<f64>>()?;
    let metrics = scrape_later(port, 3.0)?;
    recorder.signal(Signal::SIGTERM)?;
    equal("the exit code", recorder.wait()?.code, Some(0))?;

    let report = report_of(&captures, &[])?;
    check(fs::read_dir(&captures)?.count() >= 3, "it did not rotate")?;
    within(2.0, "the sleeps", report.profile.seconds("PgSleep"), 3.9..=took)?;
    let each = fs::read_dir(&captures)?.map(|file| Ok(report_of(&file?.path(), &[])?.db_time_s));
    let statement = report.statement("pg_sleep")?;
    for (what, found, expected) in [
        ("the files' sum", each.sum::<Result<f64>>()?, report.db_time_s),
        ("DB time", sum(&metrics, "db_time", ""), report.db_time_s),
        ("the statements", sum(&metrics, "statement", ""), report.db_time_s),
        ("the row", sum(&metrics, "db_time", "PgSleep"), report.profile.seconds("PgSleep")),
        ("the statement", sum(&metrics, "statement", &statement.id), statement.seconds),
        (
            "calls over a second",
            sum(&metrics, "call_duration_seconds_count", "") - sum(&metrics, "call_", "le=\"1.07"),
            3.0,
        ),
    ] {
        within(1e-6, what, found, expected..=expected)?;
    }
    promtool_accepts(&metrics, folder.path())
}

pub fn the_units_capabilities_are_enough_and_each_is_needed(rig: &Rig) -> Result<()> {
    let granted =
        UNIT.lines().find_map(|line| line.strip_prefix("AmbientCapabilities=")).context("no line")?;
    mentions(UNIT, &[&format!("\nCapabilityBoundingSet={granted}\n")])?;
    let granted: Vec<_> = granted.split(' ').map(|it| it.replace("CAP_", "+").to_lowercase()).collect();
    let (cluster, folder) = (rig.cluster(&[])?, tempfile::tempdir()?);
    chown(&folder, Some(USER), Some(USER))?;
    fs::set_permissions(&folder, fs::Permissions::from_mode(0o750))?;
    // That user may be unable to reach the program by its path, so it is run by a descriptor.
    let start = |capabilities: &[String]| {
        let (mut command, list) = (Command::new("sh"), format!("-all,{}", capabilities.join(",")));
        command.args(["-c", r#"exec setpriv "$@" <"$0""#, PROGRAM]);
        command.args(["--reuid", "--regid"].map(|flag| format!("{flag}={USER}")));
        command.args(["--inh-caps", "--ambient-caps", "--bounding-set"].map(|flag| format!("{flag}={list}")));
        command.args(["--clear-groups", "--no-new-privs", "--pdeathsig=TERM", "/proc/self/fd/0"]);
        command
            .args(["record", "--rotate", "--max-cost=100", "--duration=30", "--pid-file"])
            .arg(cluster.data().join("postmaster.pid"));
        Running::start(command.arg("-o").arg(folder.path()))
    };
    for left_out in 0..granted.len() {
        let mut fewer = granted.clone();
        let missing = fewer.remove(left_out);
        check(
            start(&fewer)?.until_it_says("attached to").is_err(),
            format_args!("it does without {missing}"),
        )?;
    }

    let (mut recorder, mut client) = (start(&granted)?, Client::of(&cluster)?);
    recorder.until_it_says("attached to")?;
    let took = client.run("SELECT pg_sleep(0.5)")?;
    recorder.signal(Signal::SIGTERM)?;
    equal("the exit code", recorder.wait()?.code, Some(0))?;
    within(2.0, "the sleep", report_of(folder.path(), &[])?.statement("pg_sleep")?.seconds, 0.5..=took)?;
    let file = fs::read_dir(&folder)?.next().context("no file")??.metadata()?;
    equal("the file's group and mode", (file.gid(), file.mode() & 0o777), (USER, 0o640))
}

pub fn detail_comes_back_after_the_cost_limit(rig: &Rig) -> Result<()> {
    let (cluster, folder) = (rig.cluster(&[])?, tempfile::tempdir()?);
    let (mut client, mut command) = (Client::of(&cluster)?, waitscope());
    command.args(["record", "--rotate=1s", "--max-cost=0.00001", &format!("--pid={}", cluster.pid()), "-o"]);
    let mut recorder = Running::start(command.arg(folder.path()))?;
    recorder.until_it_says("shed detail")?;
    recorder.forget_what_it_said();
    recorder.until_it_says("attached to")?;
    client.run("SELECT 1 AS named_again")?;
    recorder.signal(Signal::SIGTERM)?;
    equal("the exit code", recorder.wait()?.code, Some(0))?;
    let report = report_of(folder.path(), &[])?;
    report.statement("named_again")?;
    mentions(&report.all_warnings(), &["shed detail"])
}

pub fn a_nearly_full_disk_is_not_filled(rig: &Rig) -> Result<()> {
    let (cluster, folder) = (rig.cluster(&[])?, tempfile::tempdir()?);
    // A thirtieth of the room is left, so the new file must take the place of the oldest.
    let mut command = waitscope_with_own_mounts(
        r#"mount -t tmpfs -o size=30M none "$FOLDER"; cd "$FOLDER"; fallocate -l 17M database
           for day in $(seq 10 21); do fallocate -l 1M 202401"$day"T000000Z.wsc; done
           "$@" -o . >&2; ls"#,
    );
    command.env("FOLDER", folder.path()).args(["record", "--rotate", "--duration=2.5", "--max-cost=100"]);
    let ended = Running::start(command.arg(format!("--pid={}", cluster.pid())))?.wait()?;
    mentions(&ended.stderr, &["nearly full"])?;
    let old: Vec<_> = ended.stdout.lines().filter(|name| name.starts_with("202401")).collect();
    check(
        old.len() == 11 && old[0].starts_with("20240111") && ended.stdout.contains("database"),
        &ended.stdout,
    )
}

pub fn a_server_that_takes_no_login_is_recorded_and_gives_names_later(rig: &Rig) -> Result<()> {
    let cluster = rig.cluster(&["max_connections=3", "superuser_reserved_connections=0"])?;
    let (mut holder, waiter) = (Client::of(&cluster)?, Client::of(&cluster)?);
    // The login that found the server ready may still have its slot.
    let mut third = None;
    until("the server is full", || Ok(Client::of(&cluster).is_ok_and(|it| third.replace(it).is_none())))?;
    holder.run("CREATE TABLE orders ()")?;
    let (folder, mut command) = (tempfile::tempdir()?, waitscope());
    command.args(["record", "--max-cost=100", "--rotate", "--connect", &cluster.conninfo(), "--pid-file"]);
    let mut recorder =
        Running::start(command.arg(cluster.data().join("postmaster.pid")).arg("-o").arg(folder.path()))?;
    recorder.until_it_says("attached to")?;
    let refusals =
        || Ok::<_, anyhow::Error>(fs::read_to_string(cluster.log_path())?.matches("too many").count());
    let at_start = refusals()?;
    holder.run("BEGIN; LOCK orders")?;
    let _pending = waiter.begin("SELECT FROM orders");
    until("a name is asked for in vain", || Ok(refusals()? > at_start))?;
    drop(third);
    let names_it = || {
        let output = waitscope().args(["report", "--format=json"]).arg(folder.path()).output()?;
        let report: Value = serde_json::from_slice(&output.stdout).unwrap_or_default();
        Ok(report["blocking"][0]["waiters"][0]["lock"].as_str().is_some_and(|it| it.contains("orders")))
    };
    until("the table is named", || names_it().inspect(|_| pause(0.2)))?;
    recorder.signal(Signal::SIGTERM)?;
    mentions(&recorder.wait()?.stderr, &["could not log in", "too many clients"])
}
