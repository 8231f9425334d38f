//! A thread for each session, which sends one operation after another. Its loop allocates and shares nothing.

use std::{fs::File, thread};

use waitscope_analysis::lab::{
    Bin, Run,
    io::{BLOCK_VISITS, CLIENT_CPU_S, OPERATION, UPDATES},
};
use waitscope_host::{monotonic_now, thread_cpu_time};
use waitscope_model::{Bounds, Nanos, SECOND};

use super::{Load, Storage, Table, oracle};
use crate::experiment::{Audience, Error, Product, Session, evict};

/// At most one part in this many of a table is in the page cache. With much more, the kernel would read ahead.
const EVICTIONS_PER_TABLE: u32 = 128;

/// What one session did.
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

fn drive(
    session: &mut Session,
    table: &Table,
    load: &Load,
    files: &[File],
    deadline: Nanos,
    audience: &dyn Audience,
) -> Result<Tally, Error> {
    let [first, last] = table.parameters();
    let mut select = session.prepare(&table.select(first, last))?;
    let mut update = session.prepare(&table.update(first, last))?;
    let (mut tally, mut random, session) = (Tally::new(), fastrand::Rng::new(), &mut **session);
    let operations_per_eviction = (table.rows / EVICTIONS_PER_TABLE / load.blocks).max(1);
    let (mut until_eviction, further) = (operations_per_eviction, load.blocks as i32 - 1);

    let (cpu, mut now) = (thread_cpu_time(), monotonic_now());
    loop {
        let first = random.i32(1..=table.rows as i32 - further);
        let is_update = load.update_percent > 0 && random.u32(..100) < load.update_percent;
        session.execute(if is_update { &mut update } else { &mut select }, [first, first + further])?;
        let began = std::mem::replace(&mut now, monotonic_now());
        tally.counts[usize::from(Bounds::LogLinear.bucket_of(now - began))] += 1;
        tally.response += now - began;
        tally.updates += u64::from(is_update);
        if now >= deadline || audience.wants_stop() {
            return Ok(Tally { cpu: thread_cpu_time() - cpu, ..tally });
        }
        until_eviction -= 1;
        if until_eviction == 0 {
            files.iter().for_each(evict);
            (until_eviction, now) = (operations_per_eviction, monotonic_now());
        }
    }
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
    let deadline = monotonic_now() + load.duration.as_nanos().min(1 << 62) as Nanos;
    let failed = |cause: &dyn std::fmt::Display| {
        Error::Cannot(format!("a session's thread failed: {cause}. Lower --sessions"))
    };
    let tallies = thread::scope(|scope| {
        let start = |(at, (session, table)): (usize, (_, _))| {
            let table: &Table = table;
            thread::Builder::new().spawn_scoped(scope, move || match table.product {
                Product::Oracle => oracle::drive(session, table, load),
                _ => drive(session, table, load, storage.files_of(at), deadline, audience),
            })
        };
        let threads: Vec<_> = sessions.iter_mut().zip(tables).enumerate().map(start).collect();
        let ended = threads.into_iter().map(|thread| {
            thread.map_err(|error| failed(&error))?.join().unwrap_or_else(|_| Err(failed(&"it panicked")))
        });
        ended.collect::<Result<Vec<_>, _>>()
    })?;

    let sum = |of: &dyn Fn(&Tally) -> u64| tallies.iter().map(of).sum::<u64>();
    let bin = |bucket: usize| {
        let range = Bounds::LogLinear.range_of(bucket as u16);
        Bin { from_s: seconds(range.start), to_s: seconds(range.end), count: sum(&|it| it.counts[bucket]) }
    };
    let bins: Vec<_> = (0..Tally::new().counts.len()).map(bin).filter(|bin| bin.count > 0).collect();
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
