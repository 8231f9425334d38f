//! Clients that check each result, and keep the times that a capture must agree with.

use std::{
    fs::{self, File},
    path::Path,
    sync::{
        Arc, RwLock,
        atomic::{AtomicBool, AtomicU64, Ordering::Relaxed},
    },
    thread::{self, JoinHandle},
};

use anyhow::{Context, Result};
use waitscope_format::{Reader, Resolution};
use waitscope_host::{Host, monotonic_now};
use waitscope_lab::Cluster;
use waitscope_model::{Interval, Nanos, Record, SECOND};

use crate::rig::{
    Mismatch, check,
    clients::{Client, joined},
    equal, mentions, pause,
    recorder::report_of,
    report::{Report, Rows},
    until, within,
};

const CLIENTS: usize = 3;
const NAP: f64 = 0.01;
/// A round takes a five-hundredth of this, so that only a stall can last as long.
const STALL: f64 = 5.0;

pub fn seconds(nanos: Nanos) -> f64 {
    nanos as f64 / SECOND as f64
}

/// When the recording in this file began, on the monotonic clock.
pub fn start_of(capture: &Path) -> Result<Nanos> {
    let mut records = Reader::new(File::open(capture)?, Resolution::Segments).flatten();
    records
        .find_map(|it| if let Record::Source(source) = it { Some(source.start) } else { None })
        .context("no source")
}

pub fn span_of(capture: &Path, report: &Report) -> Result<Interval> {
    start_of(capture).map(|start| Interval::new(start, start + (report.duration_s * SECOND as f64) as Nanos))
}

pub fn until_gone(pid: u32) -> Result<()> {
    until("a process has ended", || Ok(Host::local().process(pid).stat().map_or(true, |it| it.has_ended())))
}

/// In a container, the server knows a backend by another pid.
fn host_pid(cluster: &Cluster, pid: u32) -> Result<u32> {
    let children = fs::read_to_string(format!("/proc/{0}/task/{0}/children", cluster.pid()))?;
    let mut children = children.split_whitespace().flat_map(str::parse);
    children.find(|&child| Host::local().process(child).own_pid() == Some(pid)).context("no such backend")
}

#[derive(Default)]
struct Signs {
    should_stop: AtomicBool,
    may_fail: AtomicBool,
    rounds: [AtomicU64; CLIENTS],
    turn: RwLock<()>,
}

/// One client's.
struct Log {
    pid: u32,
    host_pid: u32,
    /// From outside.
    life: Interval,
    /// Each is a nap, and then an update.
    rounds: Vec<Interval>,
    /// The round that a crash cut short.
    last: Option<Interval>,
}

pub struct Load {
    signs: Arc<Signs>,
    clients: Vec<JoinHandle<Result<Log>>>,
    pub pids: Vec<u32>,
}

/// What loads have done.
#[derive(Default)]
pub struct Work(Vec<Log>);

fn round(client: &mut Client, number: u64) -> Result<()> {
    let nap = format!(
        "SELECT {number}::int8 * {number} AS square, pg_sleep({NAP}), pg_advisory_xact_lock_shared(1)"
    );
    equal("a square", client.value::<u64>(&nap)?, number * number)?;
    let update =
        format!("UPDATE totals SET total = total + {number} WHERE pid = {} RETURNING total", client.pid);
    equal("a running total", client.value::<u64>(&update)?, number * (number + 1) / 2)
}

fn work(mut client: Client, mut log: Log, pace: f64, signs: &Signs, index: usize) -> Result<Log> {
    for number in (1..).take_while(|_| !signs.should_stop.load(Relaxed)) {
        let turn = signs.turn.read();
        let (began, outcome) = (monotonic_now(), round(&mut client, number));
        let during = Interval::new(began, monotonic_now());
        drop(turn);
        match outcome {
            Ok(()) => log.rounds.push(during),
            Err(error) if error.is::<Mismatch>() || !signs.may_fail.load(Relaxed) => return Err(error),
            Err(_) => return Ok(Log { last: Some(during), ..log }),
        }
        signs.rounds[index].store(number, Relaxed);
        pause(pace);
    }
    Ok(log)
}

impl Load {
    /// Each client rests for `pace` seconds after a round. It waits for whoever has advisory lock 1.
    pub fn start(cluster: &Cluster, pace: f64) -> Result<Self> {
        let mut load = Self { signs: Arc::default(), clients: Vec::new(), pids: Vec::new() };
        for index in 0..CLIENTS {
            let (life, mut client) = (Interval::new(monotonic_now(), Nanos::MAX), Client::of(cluster)?);
            let (pid, signs) = (client.pid, Arc::clone(&load.signs));
            client.run(&format!("CREATE TABLE IF NOT EXISTS totals (pid int, total int8); INSERT INTO totals VALUES ({pid}, 0)"))?;
            let log = Log { pid, host_pid: host_pid(cluster, pid)?, life, rounds: Vec::new(), last: None };
            load.pids.push(pid);
            load.clients.push(thread::spawn(move || work(client, log, pace, &signs, index)));
        }
        load.advance(1).map(|()| load)
    }

    /// Returns once every client has made so many more rounds, or one has failed.
    pub fn advance(&self, rounds: u64) -> Result<()> {
        let made = || self.signs.rounds.each_ref().map(|it| it.load(Relaxed));
        let before = made();
        until("the load goes on", || {
            let has_advanced = made().into_iter().zip(before).all(|(now, before)| now >= before + rounds);
            Ok(has_advanced || self.clients.iter().any(JoinHandle::is_finished))
        })
    }

    pub fn between_rounds<T>(&self, meanwhile: impl FnOnce() -> T) -> T {
        let _turn = self.signs.turn.write();
        meanwhile()
    }

    /// From now on a lost connection is no fault. A wrong result still is.
    pub fn expect_crash(&self) {
        self.signs.may_fail.store(true, Relaxed);
    }

    /// Fails if any client met an error, a wrong result or a stall.
    pub fn end(mut self) -> Result<Work> {
        self.signs.should_stop.store(true, Relaxed);
        let mut logs = self.clients.drain(..).map(|it| joined(it.join())).collect::<Result<Vec<_>>>()?;
        for log in &mut logs {
            until_gone(log.host_pid)?;
            // A process has a little left to do once it shows as ended.
            log.life.end = monotonic_now() + SECOND / 100;
            check(log.longest() < STALL, format_args!("a round stalled for {} s", log.longest()))?;
        }
        Ok(Work(logs))
    }
}

impl Drop for Load {
    fn drop(&mut self) {
        self.signs.should_stop.store(true, Relaxed);
    }
}

impl Log {
    fn longest(&self) -> f64 {
        seconds(self.rounds.iter().chain(&self.last).map(|it| it.duration()).max().unwrap_or(0))
    }
}

impl Work {
    pub fn and(mut self, later: Self) -> Self {
        self.0.extend(later.0);
        self
    }

    /// Compares naps, executions and lives with a report that covers `span`. Executions may be missing only as far as
    /// the report says so.
    pub fn agrees_with(&self, report: &Report, span: Interval) -> Result<()> {
        let rounds = || self.0.iter().flat_map(|log| &log.rounds);
        let inside = rounds().filter(|it| it.overlap(span) == it.duration()).count() as f64;
        let all = rounds().chain(self.0.iter().flat_map(|log| &log.last));
        let touching: Vec<_> = all.map(|it| it.overlap(span)).filter(|&overlap| overlap > 0).collect();
        check(inside > 0.0, "no round lies in the capture")?;
        let own = report.sessions.iter().filter(|it| self.0.iter().any(|log| it.pid == Some(log.pid)));
        let naps = own.map(|it| it.profile.seconds("PgSleep")).sum();
        within(3.0, "the naps", naps, inside * NAP..=seconds(touching.iter().sum()))?;

        let executions = report.statement("AS square")?.executions.unwrap_or(0) as f64;
        // The call that brings word of those before it is not told from them.
        let excused = 2.0 * report.cost.lost_events as f64;
        within(0.0, "executions", executions, inside - excused..=touching.len() as f64)?;
        if executions < inside {
            mentions(&report.all_warnings(), &["buffer was full"])?;
        }
        for log in self.0.iter().filter(|log| log.life.overlap(span) > 0) {
            let session = report.session(log.pid)?;
            let working = log.rounds.iter().copied().reduce(Interval::hull).unwrap_or_default();
            // A killed recorder takes the calls that were open with it.
            let least = seconds(working.overlap(span)) - log.longest();
            within(
                0.5,
                "a life",
                session.db_time_s + session.idle_s,
                least..=seconds(log.life.overlap(span)),
            )?;
        }
        Ok(())
    }

    pub fn agrees_with_file(&self, capture: &Path) -> Result<Report> {
        let report = report_of(capture, &[])?;
        self.agrees_with(&report, span_of(capture, &report)?).map(|()| report)
    }
}
