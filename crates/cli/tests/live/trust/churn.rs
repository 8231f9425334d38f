//! Processes that come and go quickly, and pids that come back.

use std::{fs, os::unix::net::UnixStream, process::Command, thread, time::Instant};

use anyhow::{Result, bail};
use nix::{
    sys::signal::Signal::{SIGCONT, SIGSTOP},
    unistd::gettid,
};
use waitscope_lab::{Cluster, MariaDb, Setup};
use waitscope_sql::Login;

use super::load::Load;
use crate::rig::{
    Rig, check,
    clients::{Client, joined, succeed, together},
    equal, pause,
    programs::{Stopped, build},
    report::Rows,
    seconds_since, until,
    wire::{Wire, query},
    within,
};

/// Visits 500 times a second for two seconds, or as often as the machine can, and gives each visit's session.
fn crowd(visit: impl Fn(u64) -> Result<u32> + Sync) -> Result<Vec<u32>> {
    const RATE: f64 = 500.0;
    const LANES: u64 = 8;
    let began = Instant::now();
    let lanes = together(0..LANES, |lane| {
        let numbers = (lane..).step_by(LANES as usize).take_while(|_| seconds_since(began) < 2.0);
        let in_turn = |number: u64| {
            pause((number as f64 / RATE - seconds_since(began)).max(0.0));
            visit(number)
        };
        numbers.map(in_turn).collect::<Result<Vec<_>>>()
    });
    let visits = lanes?.concat();
    print!("({:.0} a second) ", visits.len() as f64 / seconds_since(began));
    Ok(visits)
}

/// Its threads start far sooner than PostgreSQL's processes, so a small machine reaches the rate too.
pub fn five_hundred_connections_a_second_to_mariadb_are_each_a_session(rig: &Rig) -> Result<()> {
    let server = MariaDb::start(&[])?;
    let (recorder, login) = (rig.record_pid(server.pid(), &[])?, Login::to_own_mariadb(&server.socket())?);
    let visits = crowd(|number| {
        let row = login.open()?.rows(&format!("SELECT {number} AS visit, CONNECTION_ID()"))?.concat();
        let [Some(answer), Some(id)] = &row[..] else { bail!("the answer is {row:?}") };
        equal("the answer", answer.parse::<u64>()?, number)?;
        Ok(id.parse()?)
    })?;
    let report = recorder.report()?;
    equal("the sessions", report.sessions.len(), visits.len())?;
    equal("executions", report.statement("AS visit")?.executions, Some(visits.len() as u64))?;
    visits.into_iter().try_for_each(|id| equal("the user", report.session(id)?.user.as_deref(), Some("root")))
}

pub fn five_hundred_connections_a_second_are_each_a_session(rig: &Rig) -> Result<()> {
    // A small server and a bare client leave the CPUs to the logins.
    let cluster = rig.cluster(&["shared_buffers=4MB", "max_connections=40"])?;
    let (recorder, load) = (rig.record(&cluster, &[])?, Load::start(&cluster, 0.05)?);
    let visits = crowd(|number| {
        let socket = UnixStream::connect(cluster.folder().join(".s.PGSQL.5432"))?;
        let mut client = Wire::log_in_over(socket, "visitor")?;
        client.call(&query(&format!("SELECT {number} AS visit")))?;
        equal("the answer", client.value.parse::<u64>()?, number)?;
        Ok(client.pid)
    })?;
    let (steady, work) = (load.pids.len(), load.end()?);

    let report = work.agrees_with_file(&recorder.stop()?.path)?;
    equal("the sessions", report.sessions.len(), visits.len() + steady)?;
    equal("executions", report.statement("AS visit")?.executions, Some(visits.len() as u64))?;
    visits
        .into_iter()
        .try_for_each(|pid| equal("the user", report.session(pid)?.user.as_deref(), Some("postgres")))
}

pub fn a_containers_pid_is_a_new_session_each_time(rig: &Rig) -> Result<()> {
    const PID: u32 = 5000;
    let cluster = Cluster::start(&rig.installation, Setup { contained: true, ..Rig::setup(&[]) })?;
    let (recorder, mut took) = (rig.record(&cluster, &[])?, Vec::new());
    let load = Load::start(&cluster, 0.002)?;
    let (ours, server) = (fs::read_link("/proc/self/ns/pid")?, cluster.pid());
    for turn in 1..=3 {
        until("the pid is free", || Ok(!fs::exists(format!("/proc/{server}/root/proc/{PID}"))?))?;
        // The setting is of the writer's namespace, which must not be the host's.
        let script =
            r#"test "$(readlink /proc/self/ns/pid)" != "$0"; echo "$1" >/proc/sys/kernel/ns_last_pid"#;
        let mut enter = Command::new("nsenter");
        enter.args(["--pid", "--mount", &format!("--target={server}"), "sh", "-ec", script]);
        succeed(enter.arg(&ours).arg((PID - 1).to_string()))?;
        let mut client = Client::at(&cluster.address(&format!("turn {turn}")))?;
        equal("the pid", client.pid, PID)?;
        took.push(client.run(&format!("SELECT pg_sleep({turn} * 0.05)"))?);
    }
    let report = load.end()?.agrees_with_file(&recorder.stop()?.path)?;
    equal("the sessions of that pid", report.sessions.iter().filter(|it| it.pid == Some(PID)).count(), 3)?;
    for (turn, took) in (1..).zip(took) {
        let own = report.sessions.iter().filter(|it| it.applications == [format!("turn {turn}")]);
        within(
            2.0,
            "a sleep",
            own.map(|it| it.profile.seconds("PgSleep")).sum(),
            f64::from(turn) * 0.05..=took,
        )?;
    }
    Ok(())
}

/// The host's pids are used up by short-lived threads, until they come round to those of the first sessions.
pub fn long_way_round_the_hosts_pids_gives_new_sessions(rig: &Rig) -> Result<()> {
    const VISITS: usize = 40;
    let cluster = rig.cluster(&[])?;
    let (recorder, load) = (rig.record(&cluster, &[])?, Load::start(&cluster, 0.002)?);
    let visits = |lap: &str| {
        let visit = |_| {
            let mut client = Client::at(&cluster.address(lap))?;
            Ok((client.pid, client.run(&format!("SELECT pg_sleep(0.01) AS {lap}_lap"))?))
        };
        (0..VISITS).map(visit).collect::<Result<Vec<_>>>()
    };
    let first = visits("first")?;
    let was_a_backends = |pid: u32| first.iter().any(|it| it.0 == pid);
    while !was_a_backends(joined(thread::spawn(|| Ok(gettid().as_raw() as u32)).join())?) {}
    let second = visits("second")?;
    let again = second.iter().filter(|it| was_a_backends(it.0)).count();
    print!("({again} pids again) ");
    anyhow::ensure!(again > 0, "other programs took the pids");

    let (steady, work) = (load.pids.len(), load.end()?);
    let report = work.agrees_with_file(&recorder.stop()?.path)?;
    equal("the sessions", report.sessions.len(), 2 * VISITS + steady)?;
    for (lap, visits) in [("first", &first), ("second", &second)] {
        equal("executions", report.statement(&format!("{lap}_lap"))?.executions, Some(VISITS as u64))?;
        for &(pid, took) in visits {
            let own = report.sessions.iter().filter(|it| it.pid == Some(pid) && it.applications == [lap]);
            within(3.0, "a sleep", own.map(|it| it.profile.seconds("PgSleep")).sum(), 0.01..=took)?;
        }
    }
    Ok(())
}

/// Only a privileged program can choose its children's pids on the host, so this one is no database.
pub fn a_hosts_pid_is_a_new_process_each_time_or_is_counted_as_lost(rig: &Rig) -> Result<()> {
    const CHILDREN: usize = 40;
    let folder = tempfile::tempdir()?;
    let program = build(folder.path(), "one_pid", include_str!("../programs/one_pid.c"))?;
    for is_stalled in [false, true] {
        let parent = Stopped::start(Command::new(&program).arg(CHILDREN.to_string()))?;
        let recorder = rig.record_pid(parent.pid(), if is_stalled { &["--buffer-size=4"] } else { &[] })?;
        recorder.process.signal(if is_stalled { SIGSTOP } else { SIGCONT })?;
        let began = Instant::now();
        let (pid, took) = (parent.run()?.parse()?, seconds_since(began));
        recorder.process.signal(SIGCONT)?;

        let report = recorder.wait()?.report(&[])?;
        let children: Vec<_> = report.sessions.iter().filter(|it| it.host_pid == Some(pid)).collect();
        let warnings = report.all_warnings();
        let lost = warnings.split_once("task table was full: ").and_then(|(_, rest)| rest.split('.').next());
        let lost: usize = lost.map_or(Ok(0), str::parse)?;
        check((lost > 0) == is_stalled, format_args!("{lost} are lost, of {}", children.len()))?;
        // One that is lost may have reported a part of its time.
        let whole = children.iter().filter(|it| it.db_time_s >= 0.005).count();
        check(
            children.len() <= CHILDREN && whole + lost >= CHILDREN,
            format_args!("{lost} lost, and {children:?}"),
        )?;
        let between = 0.01 * CHILDREN as f64;
        within(
            0.0,
            "their lives",
            children.iter().map(|it| it.db_time_s).sum(),
            0.005..=took - between / 2.0,
        )?;
    }
    Ok(())
}
