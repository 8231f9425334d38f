//! `PGPROC`, `LOCK` and `PROCLOCK`, and the rules of `pg_blocking_pids`.

use waitscope_host::Memory;

use super::{Members, WAIT_START};
use crate::{Image, Relation, postgres::versions::Version};

/// Bounds every walk, whatever the memory holds.
pub const MOST_PROCESSES: usize = 20_000;
const MOST_BLOCKERS: usize = 32;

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
            next_waiter: members.u64(8),
            pid: members.u32(layout.pid),
            database: members.u32(layout.pid + 16),
            xid: members.u32(52),
            xmin: members.u32(56),
            wait_lock: members.u64(112),
            wait_mode: members.u32(128),
            wait_start: members.u64(WAIT_START),
            wait_word: members.u32(712),
            group: Some(members.u64(layout.leader)).filter(|&leader| leader != 0).unwrap_or(address),
        }
    }

    pub fn all(image: &Image, version: &Version) -> Option<Vec<Self>> {
        let header = Members(image.memory.bytes(image.pointer("ProcGlobal")?, 40)?);
        let (first, count, size) = (header.u64(0), header.u32(32) as usize, version.proc.size);
        let bytes = image.memory.bytes(first, count.min(MOST_PROCESSES) * size)?;
        let parse = |(index, bytes): (usize, &[u8])| {
            Self::parse(&Members(bytes.to_vec()), first.wrapping_add((index * size) as u64), version)
        };
        Some(bytes.chunks(size).enumerate().map(parse).collect())
    }
}

pub struct Lock {
    tag: Members,
    /// Each group that holds it, with the modes as bits.
    holders: Vec<(u64, u32)>,
    queue: Vec<Proc>,
}

impl Lock {
    /// `None` also if a list does not come back to the lock.
    pub fn read(memory: &Memory, address: u64, version: &Version, steps_left: &mut usize) -> Option<Self> {
        const HOLDERS: u64 = 24;
        const QUEUE: u64 = 40;
        const HOLDER_LINK: u64 = 32;
        let lock = Members(memory.bytes(address, 56)?);
        let (mut holders, mut queue) = (Vec::new(), Vec::new());
        let mut step = |length: usize| {
            *steps_left = steps_left.checked_sub(1).filter(|_| length < MOST_PROCESSES)?;
            Some(())
        };
        // Both lists are rings through the lock, and a link's second pointer is the next.
        let mut link = lock.u64(HOLDERS as usize + 8);
        while link != address.wrapping_add(HOLDERS) {
            step(holders.len())?;
            let holder = Members(memory.bytes(link.wrapping_sub(HOLDER_LINK), 48)?);
            (holder.u64(0) == address).then_some(())?;
            holders.push((holder.u64(16), holder.u32(24)));
            link = holder.u64(HOLDER_LINK as usize + 8);
        }
        let mut link = lock.u64(QUEUE as usize + 8);
        while link != address.wrapping_add(QUEUE) {
            step(queue.len())?;
            let waiter = Proc::read(memory, link, version).filter(|waiter| waiter.wait_lock == address)?;
            queue.push(waiter);
            link = waiter.next_waiter;
        }
        holders.retain(|&(_, modes)| modes != 0);
        Some(Self { tag: lock, holders, queue })
    }

    pub fn holders_against(&self, waiter: &Proc) -> impl Iterator<Item = u64> {
        let conflicts = mode(waiter.wait_mode).map_or(0, |(_, conflicts)| conflicts);
        let against = self
            .holders
            .iter()
            .filter(move |(group, modes)| *group != waiter.group && modes & conflicts != 0);
        against.map(|&(group, _)| group).take(MOST_BLOCKERS)
    }

    /// Of a long queue, the first and then the nearest.
    pub fn waiters_against(&self, waiter: &Proc) -> Vec<u64> {
        let conflicts = mode(waiter.wait_mode).map_or(0, |(_, conflicts)| conflicts);
        let place = self.queue.iter().position(|it| it.address == waiter.address).unwrap_or(0);
        let is_against = |it: &&Proc| it.group != waiter.group && conflicts >> it.wait_mode.min(31) & 1 == 1;
        let mut ahead = self.queue[..place].iter().filter(is_against).map(|it| it.group);
        ahead.next().into_iter().chain(ahead.rev().take(3)).collect()
    }

    pub fn describe(&self, wanted: u32) -> Option<(String, Option<Relation>)> {
        let (mode, _) = mode(wanted)?;
        let relation = Some(Relation::ById { database: self.tag.u32(0), id: self.tag.u32(4) });
        let (object, relation) = match self.tag.0[14] {
            0 => ("relation".to_owned(), relation),
            1 => ("the end of relation".to_owned(), relation),
            3 => ("a page of relation".to_owned(), relation),
            4 => ("a row of relation".to_owned(), relation),
            5 => (format!("transaction {}", self.tag.u32(0)), None),
            6 => ("a virtual transaction".to_owned(), None),
            10 => ("an advisory lock".to_owned(), None),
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
