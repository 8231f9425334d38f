//! Keeping the sessions busy. The loop allocates nothing, and its threads share nothing.

use std::{fs::File, os::fd::AsFd, thread};

use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use waitscope_analysis::lab::{
    Bin, Run,
    io::{BLOCK_VISITS, CLIENT_CPU_S, Mode, OPERATION, UPDATES},
};
use waitscope_host::{monotonic_now, thread_cpu_time};
use waitscope_model::{Bounds, Nanos, SECOND};
use waitscope_sql::Prepared;

use super::{Load, Storage, Table, oracle};
use crate::experiment::{Audience, Error, Product, Session, evict};

/// At most one part in this many of a table is in the page cache. With much more, the kernel would read ahead.
const EVICTIONS_PER_TABLE: u32 = 128;

/// What one thread's sessions did.
pub struct Tally {
    /// Operations, by their length's bucket.
    pub counts: Vec<u64>,
    pub updates: u64,
    pub response: Nanos,
    cpu: Nanos,
}

impl Tally {
    pub fn new() -> Self {
        let buckets = usize::from(Bounds::LogLinear.bucket_of(Nanos::MAX)) + 1;
        Self { counts: vec![0; buckets], updates: 0, response: 0, cpu: 0 }
    }
}

/// A session at work on its table.
struct Worker<'a> {
    session: &'a mut Session,
    files: &'a [File],
    select: Prepared,
    update: Prepared,
    /// When its operation was sent. `None` once it has ended its last.
    since: Option<Nanos>,
    operations: u64,
}

/// The same for every thread.
struct Orders<'a> {
    load: &'a Load,
    rows: u32,
    deadline: Nanos,
    audience: &'a dyn Audience,
}

impl Orders<'_> {
    fn drive(&self, workers: &mut [Worker]) -> Result<Tally, Error> {
        let Load { blocks, update_percent, .. } = *self.load;
        let (mut tally, mut random, cpu) = (Tally::new(), fastrand::Rng::new(), thread_cpu_time());
        let mut updates = 0;
        let mut send = |worker: &mut Worker, now| {
            let first = random.i32(1..=(self.rows - blocks + 1) as i32);
            let is_update = update_percent > 0 && random.u32(..100) < update_percent;
            let statement = if is_update { &mut worker.update } else { &mut worker.select };
            (worker.since, updates) = (Some(now), updates + u64::from(is_update));
            worker.session.start(statement, [first, first + blocks as i32 - 1])
        };
        let operations_per_eviction = u64::from(self.rows / EVICTIONS_PER_TABLE / blocks).max(1);
        let sockets: Vec<_> = workers.iter().map_while(|worker| worker.session.socket()).collect();
        let mut replies: Vec<_> =
            sockets.iter().map(|it| PollFd::new(it.as_fd(), PollFlags::POLLIN)).collect();

        workers.iter_mut().try_for_each(|worker| send(worker, monotonic_now()))?;
        let mut busy = workers.len();
        while busy > 0 {
            // Even for one session: asleep in a read, it would also be woken when the server takes the request.
            if !replies.is_empty() && poll(&mut replies, PollTimeout::NONE).is_err() {
                continue;
            }
            for (at, worker) in workers.iter_mut().enumerate() {
                let has_reply = replies.get(at).is_none_or(|reply| reply.any() != Some(false));
                let Some(since) = worker.since.take_if(|_| has_reply) else { continue };
                worker.session.finish()?;
                let mut now = monotonic_now();
                tally.counts[usize::from(Bounds::LogLinear.bucket_of(now - since))] += 1;
                tally.response += now - since;
                worker.operations += 1;
                if now >= self.deadline || self.audience.wants_stop() {
                    busy -= 1;
                    continue;
                }
                if !worker.files.is_empty() && worker.operations % operations_per_eviction == 0 {
                    worker.files.iter().for_each(evict);
                    now = monotonic_now();
                }
                send(worker, now)?;
            }
        }
        Ok(Tally { cpu: thread_cpu_time() - cpu, updates, ..tally })
    }
}

/// Gives each job a thread.
fn at_once<J: Send>(
    jobs: impl Iterator<Item = J>,
    work: impl Fn(J) -> Result<Tally, Error> + Sync,
) -> Result<Vec<Tally>, Error> {
    let failed =
        |cause: String| Error::Cannot(format!("a session's thread failed: {cause}. Lower --sessions"));
    thread::scope(|scope| {
        let threads: Vec<_> =
            jobs.map(|job| thread::Builder::new().spawn_scoped(scope, || work(job))).collect();
        let ended = threads.into_iter().map(|thread| {
            let thread = thread.map_err(|error| failed(error.to_string()))?;
            thread.join().unwrap_or_else(|_| Err(failed("it panicked".to_owned())))
        });
        ended.collect()
    })
}

fn drive(
    sessions: &mut [Session],
    tables: &[Table],
    load: &Load,
    storage: &Storage,
    audience: &dyn Audience,
) -> Result<Vec<Tally>, Error> {
    // Where sessions would fill every CPU, a thread for each spends most of its time on waking up.
    // In physical mode one session's eviction must not hold up another.
    let can_share = load.mode == Mode::Logical && sessions.iter().all(|it| it.socket().is_some());
    let threads = thread::available_parallelism().map_or(1, |cpus| cpus.get().div_ceil(2));
    let per_thread = if can_share { sessions.len().div_ceil(threads) } else { 1 };

    let mut workers = Vec::new();
    for (at, (session, table)) in sessions.iter_mut().zip(tables).enumerate() {
        let [first, last] = table.parameters();
        let select = session.prepare(&table.select(first, last))?;
        let update = session.prepare(&table.update(first, last))?;
        workers.push(Worker {
            session,
            files: storage.files_of(at),
            select,
            update,
            since: None,
            operations: 0,
        });
    }
    let deadline = monotonic_now() + load.duration.as_nanos().min(1 << 62) as Nanos;
    let orders = Orders { load, rows: tables[0].rows, deadline, audience };
    at_once(workers.chunks_mut(per_thread), |workers| orders.drive(workers))
}

fn seconds(nanos: Nanos) -> f64 {
    nanos as f64 / SECOND as f64
}

pub fn run(
    sessions: &mut [Session],
    tables: &[Table],
    load: &Load,
    storage: &Storage,
    audience: &dyn Audience,
) -> Result<Run, Error> {
    let tallies = match tables[0].product {
        Product::Oracle => {
            at_once(sessions.iter_mut().zip(tables), |(session, table)| oracle::drive(session, table, load))
        }
        _ => drive(sessions, tables, load, storage, audience),
    }?;

    let sum = |of: &dyn Fn(&Tally) -> u64| tallies.iter().map(of).sum::<u64>();
    let buckets = (0..Tally::new().counts.len()).map(|at| (at as u16, sum(&|it| it.counts[at])));
    let bins = Bin::list(&Bounds::LogLinear, buckets);
    let operations: u64 = bins.iter().map(|bin| bin.count).sum();
    let figures = [
        (BLOCK_VISITS, (operations * u64::from(load.blocks)) as f64),
        (UPDATES, sum(&|it| it.updates) as f64),
        (CLIENT_CPU_S, seconds(sum(&|it| it.cpu))),
    ];
    Ok(Run {
        operations,
        response_s: seconds(sum(&|it| it.response)),
        figures: figures.map(|(name, value)| (name.to_owned(), value)).into(),
        histograms: [(OPERATION.to_owned(), bins)].into(),
        ..Run::default()
    })
}
