//! What a source tells besides where time went: calls, plans, errors, single waits and system calls.

mod io;
mod plans;
mod statistics;
mod waits;

use std::collections::BTreeMap;

pub(crate) use io::Io;
pub use io::{IoReport, SystemCallReport};
pub use plans::{PlanReport, StepReport};
use serde::Serialize;
pub use statistics::Statistic;
pub(crate) use statistics::Statistics;
pub use waits::{Bucket, Segment, WaitReport};
pub(crate) use waits::{Waits, histogram};
use waitscope_model::{CallSums, Fact, Phase, QueryPlan};

use crate::Seconds;

const MOST_PLANS: usize = 20;

/// Without what their recursive calls did.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Calls {
    pub call: &'static str,
    pub count: i64,
    pub cpu_s: Seconds,
    pub elapsed_s: Seconds,
    pub disk: i64,
    pub query: i64,
    pub current: i64,
    pub rows: i64,
    pub misses: i64,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct ErrorReport {
    pub code: String,
    pub count: u64,
    pub first_line: u64,
}

/// Of one statement, or of all.
#[derive(Default)]
pub(crate) struct Details {
    calls: BTreeMap<Phase, CallSums>,
    /// Count and time.
    pub round_trips: (u64, i128),
    /// Count and rows.
    pub commits: (u64, u64),
    /// Between its calls and the next.
    pub idle: i128,
    /// The part of `idle` that no wait covers.
    pub gaps: i128,
    pub waits: Waits,
    plans: Vec<QueryPlan>,
    errors: BTreeMap<String, (u64, u64)>,
}

impl Details {
    /// Takes what is of interest for all statements together. `row` is that of the fact's label.
    pub fn add_sums(&mut self, fact: &Fact, row: Option<u32>) {
        match *fact {
            Fact::Calls(phase, sums) => *self.calls.entry(phase).or_default() += sums,
            Fact::RoundTrips { count, nanos } => {
                self.round_trips =
                    (self.round_trips.0.saturating_add(count), self.round_trips.1 + i128::from(nanos))
            }
            Fact::Commits { count, rows } => {
                self.commits = (self.commits.0.saturating_add(count), self.commits.1.saturating_add(rows))
            }
            Fact::Segment { file, object, count, nanos } => {
                row.into_iter().for_each(|row| self.waits.locate(row, (file, object), count, nanos))
            }
            _ => {}
        }
    }

    pub fn add(&mut self, fact: Fact, row: Option<u32>) {
        self.add_sums(&fact, row);
        match fact {
            Fact::Plan(plan) => match self.plans.iter().position(|known| known.is_same(&plan)) {
                Some(at) => self.plans[at].add(&plan),
                None if self.plans.len() < MOST_PLANS => self.plans.push(plan),
                None => {}
            },
            Fact::Error { code, count, first_line } => {
                let (all, first) = self.errors.entry(code).or_insert((0, first_line));
                (*all, *first) = (all.saturating_add(count), first_line.min(*first));
            }
            _ => {}
        }
    }

    pub fn phase(&self, phase: Phase) -> CallSums {
        self.calls.get(&phase).copied().unwrap_or_default()
    }

    /// `None` unless every call was seen.
    pub fn all_calls(&self) -> Option<CallSums> {
        let mut all = CallSums::default();
        self.calls.values().for_each(|&sums| all += sums);
        (!self.calls.is_empty()).then_some(all)
    }

    pub fn calls(&self) -> Vec<Calls> {
        let phases = [
            (Phase::Parse, "parse"),
            (Phase::Execute, "execute"),
            (Phase::Fetch, "fetch"),
            (Phase::Close, "close"),
        ];
        let is_shown =
            |phase| self.calls.contains_key(&phase) || phase != Phase::Close && !self.calls.is_empty();
        let report = |(phase, call)| {
            let CallSums { count, cpu, elapsed, disk, query, current, rows, misses } = self.phase(phase);
            Calls {
                call,
                count,
                cpu_s: Seconds(cpu.into()),
                elapsed_s: Seconds(elapsed.into()),
                disk,
                query,
                current,
                rows,
                misses,
            }
        };
        phases.into_iter().filter(|&(phase, _)| is_shown(phase)).map(report).collect()
    }

    /// Elapsed time for each block that was visited.
    pub fn per_block(&self) -> Option<Seconds> {
        let all = self.all_calls().filter(|all| all.elapsed > 0)?;
        i128::from(all.elapsed)
            .checked_div(i128::from(all.query.saturating_add(all.current).max(0)))
            .map(Seconds)
    }

    pub fn plans(&self) -> Vec<PlanReport> {
        self.plans.iter().map(PlanReport::from).collect()
    }

    pub fn errors(&self) -> Vec<ErrorReport> {
        self.errors
            .iter()
            .map(|(code, &(count, first_line))| ErrorReport { code: code.clone(), count, first_line })
            .collect()
    }
}
