//! A session's DB time and idle time make its life, as its client timed it.

use std::{ops::RangeInclusive, path::Path, sync::Barrier, thread, time::Instant};

use anyhow::Result;
use nix::sys::{
    resource::{Resource, getrlimit, setrlimit},
    signal::Signal,
};
use waitscope_lab::Cluster;
use waitscope_sql::Address;

use crate::rig::{
    Rig, check,
    clients::{Client, joined, together},
    mentions, pause,
    report::{Report, Rows},
    seconds_since, until, within,
};

const ROUNDS: u32 = 4;
const SLEEP: f64 = 0.15;

struct Life {
    pid: u32,
    /// From inside and from outside.
    seconds: RangeInclusive<f64>,
}

fn live(address: &Address, index: usize, everyone: &Barrier) -> Result<Life> {
    let outside = Instant::now();
    let client = Client::at(address);
    let inside = Instant::now();
    everyone.wait();
    let mut client = client?;
    for round in 0..ROUNDS {
        client.run(&format!("SELECT pg_sleep({SLEEP})"))?;
        pause(0.1);
        client.run("BEGIN")?;
        // Different texts and waits fill small tables.
        client.run(&format!("SELECT pg_advisory_xact_lock({}), pg_sleep(0.001) AS r{round}", index / 4))?;
        pause(0.02);
        client.run("COMMIT")?;
    }
    let (pid, least) = (client.pid, seconds_since(inside));
    drop(client);
    until("the backend ends", || Ok(!Path::new(&format!("/proc/{pid}")).exists()))?;
    Ok(Life { pid, seconds: least..=seconds_since(outside) })
}

fn lives(cluster: &Cluster, sessions: usize) -> Result<Vec<Life>> {
    let (address, everyone) = (cluster.address("test"), Barrier::new(sessions));
    together(0..sessions, |index| {
        // Logins that queue behind each other would be timed too loosely.
        pause(index as f64 * 0.005);
        live(&address, index, &everyone)
    })
}

fn check_lives(report: &Report, lives: &[Life]) -> Result<()> {
    for life in lives {
        let session = report.session(life.pid)?;
        within(1.0, "DB time plus idle time", session.db_time_s + session.idle_s, life.seconds.clone())?;
        let unaccounted = session.profile.seconds("Unaccounted");
        check(unaccounted < 0.01 * session.db_time_s, format_args!("{unaccounted} s are unaccounted"))?;
        let slept = f64::from(ROUNDS) * SLEEP;
        within(1.0, "DB time", session.db_time_s, slept..=*life.seconds.end())?;
    }
    Ok(())
}

fn add_up_with(rig: &Rig, sessions: usize) -> Result<()> {
    let cluster = rig.cluster(&[&format!("max_connections={}", sessions + 10)])?;
    let recorder = rig.record(&cluster, &[])?;
    let lives = lives(&cluster, sessions)?;
    // Sessions whose end went unseen would run on to here.
    pause(0.3);
    check_lives(&recorder.report()?, &lives)
}

pub fn add_up(rig: &Rig) -> Result<()> {
    add_up_with(rig, 8)
}

pub fn add_up_with_500_sessions(rig: &Rig) -> Result<()> {
    let (_, most_files) = getrlimit(Resource::RLIMIT_NOFILE)?;
    setrlimit(Resource::RLIMIT_NOFILE, most_files, most_files)?;
    add_up_with(rig, 500)
}

pub fn add_up_with_tiny_maps_and_a_stalled_recorder(rig: &Rig) -> Result<()> {
    let cluster = rig.cluster(&[])?;
    let recorder = rig.record(&cluster, &["--buffer-size=4", "--wait-slots=1", "--max-statements=2"])?;
    // The statement table fills now, since on a busy machine the stall may come before the others' logins end.
    let mut first = Client::of(&cluster)?;
    (0..3).try_for_each(|index| first.run(&format!("SELECT 1 AS before_{index}")).map(drop))?;
    let lives = thread::scope(|scope| {
        let staller = scope.spawn(|| {
            pause(0.4);
            recorder.process.signal(Signal::SIGSTOP)
        });
        let lives = lives(&cluster, 40);
        joined(staller.join()).and(lives)
    })?;
    recorder.process.signal(Signal::SIGCONT)?;
    pause(0.3);
    let report = recorder.report()?;
    check_lives(&report, &lives)?;
    check(report.cost.lost_events > 0, "nothing is counted as lost")?;
    mentions(&report.all_warnings(), &["buffer was full", "statement table full", "session's table full"])
}

pub fn processes_beyond_the_table_are_declared(rig: &Rig) -> Result<()> {
    let cluster = rig.cluster(&[])?;
    let recorder = rig.record(&cluster, &["--max-processes=16"])?;
    let lives = lives(&cluster, 24)?;
    let report = recorder.report()?;
    let (traced, missed): (Vec<_>, Vec<_>) =
        lives.into_iter().partition(|life| report.session(life.pid).is_ok());
    check(!traced.is_empty() && !missed.is_empty(), "the table was not filled")?;
    check_lives(&report, &traced)?;
    mentions(&report.all_warnings(), &[&format!("task table was full: {}.", missed.len())])
}

/// No hook runs for a sleeper, so only the listing of the table finds it. In a crowded table entries share
/// buckets, which cuts batches short; the buckets differ with each recording.
pub fn every_sleeper_in_a_crowded_table_is_counted(rig: &Rig) -> Result<()> {
    const SLEEPERS: usize = 240;
    let cluster = rig.cluster(&["max_connections=250"])?;
    let sleepers: Vec<_> = (0..SLEEPERS).map(|_| Client::of(&cluster)).collect::<Result<_>>()?;
    sleepers.iter().try_for_each(Client::until_asleep)?;
    for _ in 0..6 {
        let report = rig.record(&cluster, &["--max-processes=256", "--duration=0.3"])?.wait()?.report(&[])?;
        for sleeper in &sleepers {
            within(0.01, "a sleeper's idle time", report.session(sleeper.pid)?.idle_s, 0.3..=0.3)?;
        }
    }
    Ok(())
}

/// Their sleeps are written in stretches of ten seconds.
pub fn idle_sessions_add_up_over_any_range_and_are_still_blamed(rig: &Rig) -> Result<()> {
    let cluster = rig.cluster(&[])?;
    let (mut holder, mut waiter) = (Client::of(&cluster)?, Client::of(&cluster)?);
    holder.run("SELECT pg_advisory_lock(1)")?;
    holder.until_asleep()?;
    let recorder = rig.record(&cluster, &["--duration=12.5"])?;
    pause(4.5);
    check(waiter.run("SET lock_timeout = 2000; SELECT pg_advisory_lock(1)").is_err(), "it got the lock")?;
    let capture = recorder.wait()?;
    for (filters, seconds) in [(&[][..], 12.5), (&["--from=3", "--to=7"], 4.0), (&["--from=9"], 3.5)] {
        let report = capture.report(filters)?;
        for pid in [holder.pid, waiter.pid] {
            let session = report.session(pid)?;
            within(
                0.01,
                &format!("a life in {filters:?}"),
                session.db_time_s + session.idle_s,
                seconds..=seconds,
            )?;
        }
    }
    let findings = capture.report(&["--from=4", "--to=7"])?.findings;
    mentions(
        findings.first().map_or("", |finding| &finding.text),
        &[&format!("session {}", holder.pid), "idle"],
    )
}
