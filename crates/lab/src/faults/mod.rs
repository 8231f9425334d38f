//! Faults to plant on a throwaway server. Sizes and names are drawn from a seed.

mod cpu;
mod locks;
mod standby;
mod storage;

use crate::{Error, Installation, Scene, scene::pause, shop};

#[derive(Debug)]
pub struct Fault {
    pub name: &'static str,
    pub about: &'static str,
    company: Company,
    plant: fn(&mut Scene) -> Result<(), Error>,
}

/// When a fault is planted among others.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Company {
    /// It restarts the server.
    First,
    Any,
    /// It leaves no connection slot free.
    Last,
    /// It needs a second server.
    Alone,
}

const fn fault(
    name: &'static str,
    about: &'static str,
    company: Company,
    plant: fn(&mut Scene) -> Result<(), Error>,
) -> Fault {
    Fault { name, about, company, plant }
}

#[rustfmt::skip]
pub const FAULTS: &[Fault] = {
    use Company::*;
    &[
        fault("row-lock", "A session holds a row while idle in transaction", Any, locks::row_lock),
        fault("lock-chain", "Three sessions wait, each for the one before", Any, locks::chain),
        fault("hang", "A lock is never released, and the connection slots are full", Last, locks::hang),
        fault("prepared", "A forgotten prepared transaction holds a row", Any, locks::prepared),
        fault("alter-queue", "ALTER TABLE waits for a long reader, and readers wait for it", Any, locks::alter_queue),
        fault("slow-wal", "The log is on a slow device, and rows are hot", First, storage::slow_wal),
        fault("stalled-wal", "The log's device has all but stopped answering", First, storage::stalled_wal),
        fault("slow-tablespace", "One of two tablespaces is on a slow device", Any, storage::slow_tablespace),
        fault("iops-limit", "A cgroup limits the server's reads", Any, storage::iops_limit),
        fault("spill", "Sorts spill to a slow device", Any, storage::spill),
        fault("network-fs", "A tablespace is on a slow mount with no device (needs bindfs)", Any, storage::network_fs),
        fault("memory", "A cgroup leaves the server too little memory for its scans", Any, storage::memory),
        fault("cpu-hog", "Another program uses all the CPUs", Any, cpu::hog),
        fault("cpu-quota", "A cgroup limits the server's CPU time", Any, cpu::quota),
        fault("heavy-query", "One CPU-heavy query runs among light ones", Any, cpu::heavy_query),
        fault("procedure", "One of a procedure's ten statements is slow", Any, cpu::procedure),
        fault("sync-standby", "Commits wait for a synchronous standby", Alone, standby::synchronous),
        fault("standby-lock", "A reader's lock holds up a standby's replay", Alone, standby::lock),
        fault("standby-snapshot", "A reader's snapshot holds up a standby's replay", Alone, standby::snapshot),
        fault("standby-behind", "A standby cannot replay as fast as it must", Alone, standby::behind),
        fault("none", "A healthy server under a light load", Any, |_| Ok(())),
    ]
};

/// Few buffers, so that reading a table of modest size needs the disk.
const SETTINGS: [&str; 7] = [
    "shared_buffers=16MB",
    "jit=off",
    "autovacuum=off",
    "max_connections=30",
    "max_prepared_transactions=2",
    "max_parallel_workers_per_gather=0",
    "max_standby_streaming_delay=-1",
];

impl Fault {
    pub fn named(name: &str) -> Option<&'static Self> {
        FAULTS.iter().find(|fault| fault.name == name)
    }

    /// The first that cannot be planted together with the rest.
    pub fn misfit(faults: &[&'static Self]) -> Option<&'static Self> {
        let clashes = |fault: &Self| match fault.company {
            Company::Alone => faults.len() > 1,
            _ => faults.iter().filter(|other| other.name == fault.name).count() > 1,
        };
        faults.iter().copied().find(|fault| clashes(fault))
    }
}

impl Scene {
    /// With no faults, it is a small shop's mixed load.
    pub fn open(installation: &Installation, faults: &[&Fault], seed: u64) -> Result<Self, Error> {
        let mut scene = Self::new(installation, SETTINGS.map(str::to_owned).into(), seed)?;
        if faults.is_empty() {
            shop::open(&mut scene)?;
            return Ok(scene);
        }
        let mut faults = faults.to_vec();
        faults.sort_by_key(|fault| fault.company);
        scene.run("CREATE TABLE items AS SELECT id, id % 97 AS price FROM generate_series(1, 1000) id; CREATE INDEX ON items (id)")?;
        let (before, after) =
            faults.split_at(faults.partition_point(|fault| fault.company == Company::First));
        before.iter().try_for_each(|fault| (fault.plant)(&mut scene))?;
        light_load(&mut scene)?;
        after.iter().try_for_each(|fault| (fault.plant)(&mut scene))?;
        Ok(scene)
    }
}

/// What a report must look past.
fn light_load(scene: &mut Scene) -> Result<(), Error> {
    let mut client = scene.client("storefront")?;
    scene.light_load = client.watch.clone();
    scene.repeat(move |random| {
        pause(random.u64(20..60));
        client.timed(&format!("SELECT price FROM items WHERE id = {}", random.u32(1..=1000)))
    });
    Ok(())
}
