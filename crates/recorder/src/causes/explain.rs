//! Once a second: giving every sleep's time its cause, and telling the ledger.

use std::cmp::Reverse;

use rustc_hash::{FxHashMap, FxHashSet};
use waitscope_capture::Sleep;
use waitscope_model::{Accuracy, Interval, Nanos, SECOND, Shortage, StatementId, Step, WaitKind};

use super::{
    chains::{Chains, LONG_SLEEP},
    history::{Doing, History},
    naming::{Brevity, Naming},
    path::{PartyRef, Path, Root},
    slow_calls::SlowCalls,
    table::CauseTable,
};
use crate::accounts::{Ledger, Owner, Share, Spot, Statements};

/// In short waits, a process is named if it was behind this share of them.
const NOTABLE_SHARE: f64 = 0.25;
const MOST_FILES: usize = 16;

#[derive(PartialEq, Eq, Hash)]
struct Key {
    /// An instant in it.
    second: Nanos,
    owner: Owner,
    statement: Option<StatementId>,
    wait: u32,
    path: Path,
    is_long: bool,
    exact: bool,
}

pub struct Explainer<'a> {
    pub chains: Chains<'a>,
    pub naming: Naming<'a>,
    pub ledger: &'a mut Ledger,
    pub statements: &'a mut Statements,
    pub table: &'a mut CauseTable,
    pub slow_calls: &'a mut SlowCalls,
    pub until: Nanos,
    /// No sleep can be left for later.
    pub is_last: bool,
    pub sums: Sums,
}

/// Nanoseconds and sleeps.
#[derive(Default)]
pub struct Sums(FxHashMap<Key, (f64, u64)>);

impl Explainer<'_> {
    /// Gives the instant up to which the process's sleeps are now explained.
    pub fn add_process(&mut self, pid: u32, history: &History) -> Nanos {
        let from = history.explained_until.max(self.ledger.recorded.start);
        let mut until =
            history.periods.back().map_or(from, |last| last.during.end).clamp(from, self.until.max(from));
        let running_call = history.call_at(self.until).filter(|_| history.party.is_session);
        let first = history.sleep_after(from);
        for (at, sleep) in (first..).zip(history.sleeps.range(first..)) {
            let label = self.naming.labels.known(sleep.wait);
            if label.is_some_and(|(_, wait)| wait.kind == WaitKind::Idle) {
                continue;
            }
            // Most sleeps end within a second, and only the end shows the waker.
            let waits = history.is_open(at) && !self.is_last && sleep.during.start + SECOND > self.until;
            let during = Interval::new(sleep.during.start.max(from), sleep.during.end.min(until));
            for period in history.periods_after(during.start).take_while(|it| it.during.start < during.end) {
                let Doing::Work { owner, call, .. } = period.doing else { continue };
                let mut start = period.during.start.max(during.start);
                while start < period.during.end.min(during.end) {
                    let end = self.ledger.second_of(start).end.min(period.during.end).min(during.end);
                    let part = Interval::new(start, end);
                    if waits {
                        self.ledger.hold_back(owner, label.map(|(id, _)| *id), part);
                    } else {
                        let traced = (Some(call) == running_call || self.slow_calls.is_chosen(pid, call))
                            .then_some(call);
                        self.add_sleep((pid, at, sleep), owner, part, traced);
                    }
                    start = end;
                }
            }
            if waits {
                until = until.min(during.start);
            }
        }
        self.add_marks(history);
        until
    }

    fn add_sleep(
        &mut self,
        (pid, at, sleep): (u32, usize, &Sleep),
        owner: Owner,
        part: Interval,
        call: Option<u32>,
    ) {
        let statement = self.naming.definitions.innermost(sleep.nest, owner.statement, self.statements);
        let label = self.naming.labels.known(sleep.wait).map(|(id, _)| *id);
        let (second, wait) = (self.ledger.second_of(part.start).start, sleep.wait);
        let is_long = sleep.during.duration() >= LONG_SLEEP;
        let mut count = u64::from(part.start == sleep.during.start);
        for leaf in self.chains.explain(pid, at, part) {
            if let Some(call) = call {
                for (steps, share) in self.naming.name(&leaf.path, wait, Brevity::default(), self.statements)
                {
                    let trace = self.slow_calls.trace(pid, call);
                    trace.add(part, (statement, label), steps, (leaf.nanos * share) as Nanos, leaf.exact);
                }
            }
            let key =
                Key { second, owner, statement, wait, path: leaf.path.clone(), is_long, exact: leaf.exact };
            let sum = self.sums.0.entry(key).or_default();
            *sum = (sum.0 + leaf.nanos, sum.1 + std::mem::take(&mut count));
        }
    }

    fn add_marks(&mut self, history: &History) {
        for mark in history.marks.iter().filter(|mark| mark.at < self.until) {
            let Some(Doing::Work { owner, .. }) =
                history.periods_after(mark.at - 1).next().map(|it| it.doing)
            else {
                continue;
            };
            let nested = self.naming.definitions.innermost(mark.nest, owner.statement, self.statements);
            let spot = Spot {
                nested: nested.filter(|_| nested != owner.statement),
                label: self.naming.labels.known(mark.wait).map(|(id, _)| *id),
                cause: mark.reclaims.then(|| self.table.id(&[Step::Memory(Shortage::Reclaim)])).flatten(),
            };
            if let Some(tally) = self.ledger.at(mark.at, owner) {
                tally.marks.push(spot);
            }
        }
    }

    pub fn finish(mut self) {
        let (notable, files) = (self.notable_heads(), self.busiest_files());
        for (key, (nanos, mut count)) in self.sums.0 {
            let is_minor = key.path.links.first().is_some_and(|link| !notable.contains(&link.party));
            let brevity = Brevity {
                without_pids: !key.is_long && is_minor,
                without_file: matches!(key.path.root, Root::Io(io) if !files.contains(&io.file)),
            };
            let label = self.naming.labels.known(key.wait).map(|(id, _)| *id);
            let accuracy = if key.exact { Accuracy::Exact } else { Accuracy::Inferred };
            let nested = key.statement.filter(|_| key.statement != key.owner.statement);
            let Some(tally) = self.ledger.at(key.second, key.owner) else { continue };
            for (steps, share) in self.naming.name(&key.path, key.wait, brevity, self.statements) {
                let spot = Spot { nested, label, cause: self.table.id(steps) };
                let count = std::mem::take(&mut count);
                tally.shares.push(Share { spot, accuracy, nanos: (nanos * share) as Nanos, count });
            }
        }
    }

    fn notable_heads(&self) -> FxHashSet<PartyRef> {
        let mut heads = FxHashMap::<&PartyRef, f64>::default();
        for (key, (nanos, _)) in self.sums.0.iter().filter(|(key, _)| !key.is_long) {
            if let Some(link) = key.path.links.first() {
                *heads.entry(&link.party).or_default() += nanos;
            }
        }
        let least = heads.values().sum::<f64>() * NOTABLE_SHARE;
        heads.into_iter().filter(|&(_, nanos)| nanos >= least).map(|(party, _)| party.clone()).collect()
    }

    /// By id. Files that go by one name count as one.
    fn busiest_files(&self) -> FxHashSet<u64> {
        let mut names = FxHashMap::<&str, (f64, Vec<u64>)>::default();
        for (key, (nanos, _)) in &self.sums.0 {
            if let Root::Io(io) = key.path.root
                && let Some(file) = self.naming.definitions.file(io.file)
            {
                let (sum, ids) = names.entry(&file.name.path).or_default();
                *sum += nanos;
                ids.push(io.file);
            }
        }
        let mut ranked: Vec<_> = names.into_values().collect();
        ranked.sort_by_key(|&(nanos, _)| Reverse(nanos as Nanos));
        ranked.into_iter().take(MOST_FILES).flat_map(|(_, ids)| ids).collect()
    }
}
