//! Who is in a waiter's way, from the lock table in shared memory.
//!
//! No lock is taken, so the table may change while it is read. Every walk is bounded, every link is
//! checked, and a waiter gets an answer only if it still waits for the same lock afterwards.

mod holders;
mod table;

use std::collections::HashMap;

use holders::Holders;
use table::{Lock, MOST_PROCESSES, Proc};
use waitscope_host::Process;
use waitscope_model::probe::Plan;

use super::versions::Version;
use crate::{Blocker, Image, LockWait};

/// The entries that one look may read, over all its walks.
const MOST_STEPS: usize = 100_000;

/// One look at the table. What several waiters share is read once.
pub struct Look<'a> {
    image: &'a Image,
    version: &'a Version,
    plan: &'a Plan,
    locks: HashMap<u64, Option<Lock>>,
    holders: Holders<'a>,
    steps_left: usize,
}

impl<'a> Look<'a> {
    pub fn new(image: &'a Image, version: &'a Version, plan: &'a Plan) -> Self {
        Self {
            image,
            version,
            plan,
            locks: HashMap::new(),
            holders: Holders::new(image, version, plan),
            steps_left: MOST_STEPS,
        }
    }

    pub fn wait_of(&mut self, waiter: &Process) -> Option<LockWait> {
        let own = waiter.memory().ok()?;
        let address = own.pointer(self.image.address("MyProc").ok()?)?;
        let read = || Proc::read(&self.image.memory, address, self.version);
        let proc = read().filter(|proc| Some(proc.pid) == own.u32(self.plan.own_pid))?;
        let mut wait = match proc.wait_lock {
            0 if proc.wait_word == self.plan.lock_word => self.behind_snapshot()?,
            0 => return None,
            _ => self.behind_lock(&proc)?,
        };
        wait.blockers[1..].iter_mut().for_each(|blocker| blocker.text = None);
        wait.wait_age = self.holders.age(proc.wait_start).filter(|_| proc.wait_lock != 0);
        wait.statement_age =
            own.pointer(self.plan.status.pointer).and_then(|at| self.holders.statement_age(at));
        read()
            .filter(|again| (again.wait_lock, again.wait_word) == (proc.wait_lock, proc.wait_word))
            .map(|_| wait)
    }

    fn behind_lock(&mut self, waiter: &Proc) -> Option<LockWait> {
        let read = || Lock::read(&self.image.memory, waiter.wait_lock, self.version, &mut self.steps_left);
        let lock = self.locks.entry(waiter.wait_lock).or_insert_with(read).as_ref()?;
        let mut blockers: Vec<Blocker> =
            lock.holders_against(waiter).filter_map(|it| self.holders.describe(it)).collect();
        blockers.sort_by_key(|blocker| std::cmp::Reverse(blocker.transaction_age));
        for ahead in lock.waiters_against(waiter).into_iter().filter_map(|it| self.holders.describe(it)) {
            if !blockers.contains(&ahead) {
                blockers.push(ahead);
            }
        }
        let (lock, relation) = lock.describe(waiter.wait_mode)?;
        (!blockers.is_empty()).then(|| LockWait { lock, relation, blockers, ..LockWait::default() })
    }

    /// A standby's replay must remove rows that some snapshot can see. The oldest one in a database
    /// can if any can, but memory does not say which database it is.
    fn behind_snapshot(&mut self) -> Option<LockWait> {
        self.steps_left = self.steps_left.checked_sub(MOST_PROCESSES)?;
        let mut readers = Proc::all(self.image, self.version)?;
        readers.retain(|proc| proc.pid != 0 && proc.xmin != 0 && proc.database != 0);
        let first =
            *readers.first().filter(|first| readers.iter().all(|it| it.database == first.database))?;
        readers.sort_by_key(|reader| reader.xmin.wrapping_sub(first.xmin).cast_signed());
        let oldest = readers.iter().take_while(|reader| reader.xmin == readers[0].xmin);
        let mut blockers: Vec<_> = oldest.filter_map(|reader| self.holders.describe(reader.group)).collect();
        blockers.sort_by_key(|blocker| std::cmp::Reverse(blocker.transaction_age));
        let lock = "the end of a snapshot that can see rows that it must remove".to_owned();
        (!blockers.is_empty()).then(|| LockWait { lock, blockers, ..LockWait::default() })
    }
}

/// The bytes of a structure, whose members are read by offset.
struct Members(Vec<u8>);

impl Members {
    fn u32(&self, at: usize) -> u32 {
        self.0.get(at..).and_then(|rest| rest.first_chunk()).map_or(0, |bytes| u32::from_ne_bytes(*bytes))
    }

    fn u64(&self, at: usize) -> u64 {
        self.0.get(at..).and_then(|rest| rest.first_chunk()).map_or(0, |bytes| u64::from_ne_bytes(*bytes))
    }
}
