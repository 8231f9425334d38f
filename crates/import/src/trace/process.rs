//! One process's calls and waits, until it is known which call each lies in.
//!
//! A line is written when its call ends, so children and waits come before the call that holds them.

use rustc_hash::FxHashMap;
use waitscope_model::{CallSums, Interval, Nanos, SessionId};

use super::{
    ledger::{Entry, Key, Ledger, Slot},
    sums::Sums,
};
use crate::statements::Known;

/// Past this many, those alike are summed.
const MANY: usize = 1 << 15;
/// Waits between calls are few and come first, so these stay apart from the call's own.
const FIRST_WAITS: usize = 16;

#[derive(Clone, Copy)]
pub struct PendingWait {
    pub cursor: u64,
    pub session: SessionId,
    /// The one that its cursor held.
    pub statement: Known,
    pub label: u16,
    /// Without a time of its own, it belongs to the next call on its cursor.
    pub is_timed: bool,
    pub during: Interval,
    pub nanos: Nanos,
    pub count: u64,
}

/// The calls at one depth since the last one above it.
#[derive(Default)]
struct Level {
    /// With their children.
    sums: CallSums,
    end: Nanos,
    entries: Vec<Entry>,
    next_compaction: usize,
}

#[derive(Default)]
pub struct Process {
    /// From depth 1 on.
    levels: Vec<Level>,
    /// How many levels may hold something.
    depth: usize,
    waits: Vec<PendingWait>,
    next_compaction: usize,
    /// All time up to here is in the ledger.
    pub covered: Option<Nanos>,
    /// Of what has been seen since then.
    pub seen: Option<Interval>,
}

impl Level {
    #[inline]
    fn push(&mut self, entry: Entry, ledger: &mut Ledger) {
        match self.entries.iter_mut().rev().take(4).find(|known| known.key == entry.key) {
            Some(known) => known.add(&entry),
            None => self.entries.push(entry),
        }
        if self.entries.len() > self.next_compaction.max(MANY / 16) {
            self.compact(ledger);
        }
    }

    #[cold]
    fn compact(&mut self, ledger: &mut Ledger) {
        let mut merged = FxHashMap::<Key, Entry>::default();
        for entry in self.entries.drain(..) {
            merged.entry(entry.key).and_modify(|known| known.add(&entry)).or_insert(entry);
        }
        if merged.len() > 2 * MANY {
            // Their time is kept, and only who called them is lost.
            merged.drain().for_each(|(_, entry)| ledger.post(entry));
        }
        self.entries.extend(merged.into_values());
        self.next_compaction = 2 * self.entries.len();
    }
}

impl Process {
    #[inline]
    pub fn see(&mut self, during: Interval) {
        self.seen = Some(self.seen.map_or(during, |seen| seen.hull(during)));
    }

    pub fn is_inside_call(&self) -> bool {
        self.depth > 0
    }

    /// Of the waits that 9i wrote with no time, and that no call has taken.
    pub fn untimed(&self) -> Nanos {
        self.waits.iter().filter(|wait| !wait.is_timed).fold(0, |sum, wait| sum.saturating_add(wait.nanos))
    }

    pub fn has_waits(&self) -> bool {
        !self.waits.is_empty()
    }

    #[inline]
    pub fn add_wait(&mut self, wait: PendingWait) {
        self.see(wait.during);
        self.waits.push(wait);
        if self.waits.len() > self.next_compaction.max(MANY) {
            self.compact_waits();
        }
    }

    #[cold]
    fn compact_waits(&mut self) {
        // The latest may be of a child that has yet to end.
        let latest = self.waits.split_off(self.waits.len() - MANY / 4);
        let older = &self.waits[FIRST_WAITS..];
        let span = older[0].during.hull(older[older.len() - 1].during);
        // A power of two, which spares a division for each wait.
        let step_bits = (span.duration() / 128 + 1).ilog2();
        let mut sums = Sums::default();
        for wait in self.waits.drain(FIRST_WAITS..) {
            let key = (wait.cursor, wait.session, wait.statement, wait.label, wait.during.start >> step_bits);
            let sum = sums.of(key, || PendingWait { nanos: 0, count: 0, ..wait });
            (sum.during, sum.nanos) = (sum.during.hull(wait.during), sum.nanos.saturating_add(wait.nanos));
            sum.count += wait.count;
        }
        self.waits.extend(sums.take().into_iter().map(|(_, sum)| sum));
        self.waits.extend(latest);
        self.next_compaction = 2 * self.waits.len();
    }

    /// The latest wait that lies in a call on `cursor` that began at `start`.
    #[inline]
    pub fn take_wait_within(&mut self, cursor: u64, start: Nanos) -> Option<PendingWait> {
        let last = self.waits.last()?;
        if last.is_timed {
            return self.waits.pop_if(|wait| wait.during.start + wait.during.duration() / 2 >= start);
        }
        let behind = self.waits.iter().rev().take(FIRST_WAITS).position(|wait| wait.cursor == cursor)?;
        Some(self.waits.remove(self.waits.len() - 1 - behind))
    }

    #[inline]
    pub fn post(&mut self, depth: usize, entry: Entry, ledger: &mut Ledger) {
        match depth.checked_sub(1) {
            None => ledger.post(entry),
            Some(at) => self.level(at).push(entry, ledger),
        }
    }

    #[inline]
    fn level(&mut self, at: usize) -> &mut Level {
        if at >= self.depth {
            self.depth = at + 1;
            if self.levels.len() < self.depth {
                self.levels.resize_with(self.depth, Level::default);
            }
        }
        &mut self.levels[at]
    }

    /// Notes a call with all its children, for the call above it to take off its own.
    #[inline]
    pub fn add_call(&mut self, depth: usize, sums: CallSums, end: Nanos) {
        if let Some(at) = depth.checked_sub(1) {
            let level = self.level(at);
            level.sums += sums;
            level.end = end;
        }
    }

    /// Hands the deeper calls up to `depth`, as children of `parent` if they ended after it began.
    /// Gives the sums of its children, and of those whose caller was never seen.
    #[inline]
    pub fn adopt(
        &mut self,
        depth: usize,
        parent: Option<(Known, Nanos)>,
        ledger: &mut Ledger,
    ) -> [CallSums; 2] {
        let mut sums = [CallSums::default(); 2];
        for at in (depth..self.depth).rev() {
            let level = &mut self.levels[at];
            let parent = parent.filter(|&(_, start)| level.end >= start).map(|(statement, _)| statement);
            sums[usize::from(parent.is_none())] += std::mem::take(&mut level.sums);
            level.next_compaction = 0;
            let mut entries = std::mem::take(&mut level.entries);
            for mut entry in entries.drain(..) {
                if let Some(parent) = parent {
                    entry.key.node = ledger.under(parent, entry.key.node);
                }
                self.post(depth, entry, ledger);
            }
            self.levels[at].entries = entries;
        }
        self.depth = self.depth.min(depth);
        sums
    }

    /// Posts the waits that lie in no call, and gives their time.
    #[inline]
    pub fn post_loose_waits(&mut self, ledger: &mut Ledger) -> i64 {
        let mut all = 0i64;
        for wait in self.waits.drain(..) {
            let slot = if ledger.labels.is_idle(wait.label) && self.depth == 0 {
                Slot::Idle(wait.label)
            } else {
                Slot::Wait(wait.label)
            };
            let entry = ledger.entry(wait.session, wait.statement, slot, wait.during, wait.sums());
            ledger.post(entry);
            all = all.saturating_add(wait.nanos as i64);
        }
        all
    }
}

impl PendingWait {
    #[inline]
    pub fn sums(&self) -> CallSums {
        CallSums { count: self.count as i64, elapsed: self.nanos as i64, ..CallSums::default() }
    }
}
