//! Once a second: giving every sleep's time its cause, and telling the ledger.

use rustc_hash::FxHashMap;
use waitscope_capture::Sleep;
use waitscope_model::{Accuracy, Interval, Nanos, SECOND, Shortage, StatementId, Step, WaitKind};

use super::{
    brevity::Brevity,
    chains::Chains,
    history::{Doing, History},
    naming::Naming,
    path::Path,
    sampling::{self, Group},
    slow_calls::SlowCalls,
    table::CauseTable,
};
use crate::accounts::{Ledger, Owner, Share, Spot, Statements};

/// Whose time in which second, and in what wait.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Waiter {
    second: Nanos,
    owner: Owner,
    pub statement: Option<StatementId>,
    pub wait: u32,
    pub pid: u32,
    /// Its call, if that may be kept as a slow one.
    call: Option<u32>,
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
    /// Nanoseconds and sleeps that were explained whole, by their cause and whether that is exact.
    pub sums: FxHashMap<(Waiter, Path, bool), (f64, u64)>,
    /// Those left for sampling.
    pub pending: FxHashMap<Waiter, Group>,
}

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
        let (second, wait) = (self.ledger.second_of(part.start).start, sleep.wait);
        let waiter = Waiter { second, owner, statement, wait, pid, call };
        let mut count = u64::from(part.start == sleep.during.start && !sleep.resumes);
        let Some(leaves) = self.chains.explain(pid, at, part) else {
            return self.pending.entry(waiter).or_default().add(at, part, count);
        };
        for leaf in leaves {
            if let Some(call) = call {
                let subject = (statement, self.naming.labels.known(wait).map(|(id, _)| *id));
                for (steps, share) in self.naming.name(&leaf.path, wait, self.statements) {
                    let trace = self.slow_calls.trace(pid, call);
                    trace.add(part, subject, steps, (leaf.nanos * share) as Nanos, leaf.exact);
                }
            }
            let sum = self.sums.entry((waiter, leaf.path.clone(), leaf.exact)).or_default();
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
        let draws = sampling::draw(&self.pending, &mut self.chains);
        let whole = self.sums.iter().map(|((_, path, _), (nanos, _))| (path, *nanos));
        let sampled = draws.iter().map(|draw| (&draw.path, draw.nanos() as f64));
        let mut brevity = Brevity::new(whole, sampled, self.naming.definitions);

        for ((waiter, mut path, exact), (nanos, mut count)) in std::mem::take(&mut self.sums) {
            brevity.shorten(&mut path, false);
            for (steps, share) in self.naming.name(&path, waiter.wait, self.statements).to_vec() {
                self.post(waiter, &steps, exact, (nanos * share) as Nanos, std::mem::take(&mut count));
            }
        }
        for mut draw in draws {
            brevity.shorten(&mut draw.path, true);
            let (waiter, causes) =
                (draw.waiter, self.naming.name(&draw.path, draw.waiter.wait, self.statements));
            let steps = sampling::one_of(causes).clone();
            self.post(waiter, &steps, false, draw.nanos(), draw.count);
            if let Some(call) = waiter.call {
                let subject = (waiter.statement, self.naming.labels.known(waiter.wait).map(|(id, _)| *id));
                let trace = self.slow_calls.trace(waiter.pid, call);
                draw.parts.iter().for_each(|&part| trace.add(part, subject, &steps, part.duration(), false));
            }
        }
    }

    fn post(&mut self, waiter: Waiter, steps: &[Step], exact: bool, nanos: Nanos, count: u64) {
        let spot = Spot {
            nested: waiter.statement.filter(|_| waiter.statement != waiter.owner.statement),
            label: self.naming.labels.known(waiter.wait).map(|(id, _)| *id),
            cause: self.table.id(steps),
        };
        let accuracy = if exact { Accuracy::Exact } else { Accuracy::Inferred };
        if let Some(tally) = self.ledger.at(waiter.second, waiter.owner) {
            tally.shares.push(Share { spot, accuracy, nanos, count });
        }
    }
}
