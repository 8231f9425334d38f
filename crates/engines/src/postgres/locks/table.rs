//! `PGPROC`, `LOCK` and `PROCLOCK`, and the rules of `pg_blocking_pids`.

use waitscope_host::Memory;

use super::Members;
use crate::{
    Image, Relation,
    postgres::{offsets::*, versions::Version},
};

/// Bounds every walk, whatever the memory holds.
pub const MOST_PROCESSES: usize = 20_000;
const MOST_BLOCKERS: usize = 32;
const LINK_BYTES: usize = 16;

/// Each mode from 1 up, with the modes that conflict with it as bits.
const MODES: [(&str, u32); 8] = [
    ("AccessShareLock", 0b1_0000_0000),
    ("RowShareLock", 0b1_1000_0000),
    ("RowExclusiveLock", 0b1_1110_0000),
    ("ShareUpdateExclusiveLock", 0b1_1111_0000),
    ("ShareLock", 0b1_1101_1000),
    ("ShareRowExclusiveLock", 0b1_1111_1000),
    ("ExclusiveLock", 0b1_1111_1100),
    ("AccessExclusiveLock", 0b1_1111_1110),
];

fn mode(number: u32) -> Option<(&'static str, u32)> {
    MODES.get((number as usize).checked_sub(1)?).copied()
}

#[derive(Clone, Copy)]
pub struct Proc {
    pub address: u64,
    next_waiter: u64,
    /// 0 for a prepared transaction.
    pub pid: u32,
    pub database: u32,
    pub xid: u32,
    pub xmin: u32,
    pub wait_lock: u64,
    pub wait_mode: u32,
    pub wait_start: u64,
    pub wait_word: u32,
    /// The address of its leader, or its own.
    pub group: u64,
}

impl Proc {
    pub fn read(memory: &Memory, address: u64, version: &Version) -> Option<Self> {
        Some(Self::parse(&Members(memory.bytes(address, version.proc.size)?), address, version))
    }

    fn parse(members: &Members, address: u64, version: &Version) -> Self {
        let layout = &version.proc;
        Self {
            address,
            next_waiter: members.u64(PROC_NEXT),
            pid: members.u32(layout.pid),
            database: members.u32(layout.pid + PROC_PID_TO_DATABASE),
            xid: members.u32(PROC_XID),
            xmin: members.u32(PROC_XMIN),
            wait_lock: members.u64(PROC_WAIT_LOCK),
            wait_mode: members.u32(PROC_WAIT_MODE),
            wait_start: members.u64(PROC_WAIT_START),
            wait_word: members.u32(PROC_WAIT_WORD),
            group: Some(members.u64(layout.leader)).filter(|&leader| leader != 0).unwrap_or(address),
        }
    }

    pub fn all(image: &Image, version: &Version) -> Option<Vec<Self>> {
        let header = Members(image.memory.bytes(image.pointer("ProcGlobal")?, PROCS_COUNT + 4)?);
        let (first, count, size) =
            (header.u64(PROCS_FIRST), header.u32(PROCS_COUNT) as usize, version.proc.size);
        let bytes = image.memory.bytes(first, count.min(MOST_PROCESSES) * size)?;
        let parse = |(index, bytes): (usize, &[u8])| {
            Self::parse(&Members(bytes.to_vec()), first.wrapping_add((index * size) as u64), version)
        };
        Some(bytes.chunks(size).enumerate().map(parse).collect())
    }
}

struct Holder {
    address: u64,
    group: u64,
    /// As bits.
    modes: u32,
}

pub struct Lock {
    tag: Members,
    holders: Vec<Holder>,
    queue: Vec<Proc>,
}

impl Lock {
    /// `None` also if a list does not come back to the lock.
    pub fn read(memory: &Memory, address: u64, version: &Version, steps_left: &mut usize) -> Option<Self> {
        let lock = Members(memory.bytes(address, LOCK_QUEUE + LINK_BYTES)?);
        let (mut holders, mut queue) = (Vec::new(), Vec::new());
        let mut step = |length: usize| {
            *steps_left = steps_left.checked_sub(1).filter(|_| length < MOST_PROCESSES)?;
            Some(())
        };
        // Both lists are rings through the lock.
        let mut link = lock.u64(LOCK_HOLDERS + LINK_NEXT);
        while link != address.wrapping_add(LOCK_HOLDERS as u64) {
            step(holders.len())?;
            let holder =
                Members(memory.bytes(link.wrapping_sub(HOLDER_LINK as u64), HOLDER_LINK + LINK_BYTES)?);
            (holder.u64(HOLDER_LOCK) == address).then_some(())?;
            holders.push(Holder {
                address: holder.u64(HOLDER_PROC),
                group: holder.u64(HOLDER_GROUP),
                modes: holder.u32(HOLDER_MODES),
            });
            link = holder.u64(HOLDER_LINK + LINK_NEXT);
        }
        let mut link = lock.u64(LOCK_QUEUE + LINK_NEXT);
        while link != address.wrapping_add(LOCK_QUEUE as u64) {
            step(queue.len())?;
            let waiter = Proc::read(memory, link, version).filter(|waiter| waiter.wait_lock == address)?;
            queue.push(waiter);
            link = waiter.next_waiter;
        }
        holders.retain(|holder| holder.modes != 0);
        Some(Self { tag: lock, holders, queue })
    }

    /// A parallel query's processes go by their leader. They are in each other's way only at a relation's end.
    fn rival(&self, waiter: &Proc, address: u64, group: u64) -> Option<u64> {
        match group == waiter.group {
            true => {
                (self.tag.0[LOCK_KIND] == ON_RELATIONS_END && address != waiter.address).then_some(address)
            }
            false => Some(group),
        }
    }

    pub fn holders_against(&self, waiter: &Proc) -> impl Iterator<Item = u64> {
        let conflicts = mode(waiter.wait_mode).map_or(0, |(_, conflicts)| conflicts);
        let against = self.holders.iter().filter(move |it| it.modes & conflicts != 0);
        against.filter_map(|it| self.rival(waiter, it.address, it.group)).take(MOST_BLOCKERS)
    }

    /// Of a long queue, the first and then the nearest.
    pub fn waiters_against(&self, waiter: &Proc) -> Vec<u64> {
        let conflicts = mode(waiter.wait_mode).map_or(0, |(_, conflicts)| conflicts);
        let place = self.queue.iter().position(|it| it.address == waiter.address).unwrap_or(0);
        let is_against = |it: &&Proc| conflicts >> it.wait_mode.min(31) & 1 == 1;
        let mut ahead = self.queue[..place]
            .iter()
            .filter(is_against)
            .filter_map(|it| self.rival(waiter, it.address, it.group));
        ahead.next().into_iter().chain(ahead.rev().take(3)).collect()
    }

    pub fn describe(&self, wanted: u32) -> Option<(String, Option<Relation>)> {
        let (mode, _) = mode(wanted)?;
        let relation = Some(Relation::ById { database: self.tag.u32(0), id: self.tag.u32(4) });
        let (object, relation) = match self.tag.0[LOCK_KIND] {
            ON_RELATION => ("relation".to_owned(), relation),
            ON_RELATIONS_END => ("the end of relation".to_owned(), relation),
            ON_FROZEN_IDS => ("a database's oldest transaction id".to_owned(), None),
            ON_PAGE => ("a page of relation".to_owned(), relation),
            ON_ROW => ("a row of relation".to_owned(), relation),
            ON_TRANSACTION => (format!("transaction {}", self.tag.u32(0)), None),
            ON_VIRTUAL_TRANSACTION => ("a virtual transaction".to_owned(), None),
            ON_INSERTION => (format!("a row that transaction {} is inserting", self.tag.u32(0)), None),
            ON_ADVISORY_KEY => ("an advisory lock".to_owned(), None),
            ON_APPLIED_TRANSACTION => (format!("the publisher's transaction {}", self.tag.u32(8)), None),
            _ => ("an object".to_owned(), None),
        };
        Some((format!("{mode} on {object}"), relation))
    }
}

#[cfg(test)]
mod tests {
    use std::hint::black_box;

    use super::*;

    #[test]
    fn locks_that_are_on_no_object_say_what_they_are_on() {
        let described = |kind| {
            let mut tag = [71u32, 72, 73, 0].map(u32::to_ne_bytes).concat();
            tag[LOCK_KIND] = kind;
            Lock { tag: Members(tag), holders: Vec::new(), queue: Vec::new() }.describe(5).unwrap().0
        };
        assert_eq!(described(ON_INSERTION), "ShareLock on a row that transaction 71 is inserting");
        assert_eq!(described(ON_APPLIED_TRANSACTION), "ShareLock on the publisher's transaction 73");
        assert_eq!(described(ON_FROZEN_IDS), "ShareLock on a database's oldest transaction id");
    }

    #[test]
    fn a_parallel_query_waits_for_its_own_worker_only_at_a_relations_end() {
        let blank = Proc::parse(&Members(Vec::new()), 1, Version::of(Some("17.1")).unwrap());
        let leader = Proc { wait_mode: 7, ..blank };
        let blockers = |kind| {
            let mut tag = vec![0; 16];
            tag[LOCK_KIND] = kind;
            let holders = vec![Holder { address: 2, group: 1, modes: 1 << 7 }];
            let lock =
                Lock { tag: Members(tag), holders, queue: vec![Proc { address: 3, ..leader }, leader] };
            Vec::from_iter(lock.holders_against(&leader).chain(lock.waiters_against(&leader)))
        };
        assert_eq!([ON_RELATIONS_END, ON_RELATION].map(blockers), [vec![2, 3], vec![]]);
    }

    #[test]
    fn a_list_that_never_ends_gives_no_answer_and_uses_up_the_look() {
        let memory = waitscope_host::Host::local().process(std::process::id()).memory().unwrap();
        // A lock with an empty queue, and after it one holder.
        let mut words = [0u64; 16];
        let lock = words.as_ptr().expose_provenance() as u64;
        let link = lock + 64 + 32;
        (words[4], words[6], words[8], words[11]) = (link, lock + 40, lock, 2);
        let mut holders = |next, steps_left: &mut usize| {
            words[13] = next;
            black_box(&words);
            Lock::read(&memory, lock, Version::of(Some("15.1")).unwrap(), steps_left)
                .map(|it| it.holders.len())
        };
        let mut steps_left = 100;
        assert_eq!((holders(lock + 24, &mut steps_left), steps_left), (Some(1), 99));
        assert_eq!((holders(link, &mut steps_left), steps_left), (None, 0));
        assert_eq!(holders(link, &mut (2 * MOST_PROCESSES)), None);
    }
}
