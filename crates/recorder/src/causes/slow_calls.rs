//! Choosing the calls to keep singly, and writing them as spans.

use std::cmp::Reverse;

use rustc_hash::{FxHashMap, FxHashSet};
use waitscope_model::{
    Accuracy, Interval, LabelId, Nanos, Record, SECOND, Span, SpanKind, SpanTime, State, StatementId, Subject,
};

use super::{
    history::{Histories, History},
    queue_mix::QueueMix,
    table::CauseTable,
    trace::{Caused, Trace},
};
use crate::accounts::{Owner, Time};

/// Of each of the two kinds, in a second.
const MOST_CALLS: usize = 20;
const SLOWEST_OF_A_STATEMENT: usize = 3;
const RECORDS_STAND_FOR: Nanos = 60 * SECOND;

#[derive(Clone)]
struct Call {
    /// The process, and its count of calls.
    id: (u32, u32),
    owner: Owner,
    during: Interval,
    open: bool,
    times: Vec<Time>,
}

#[derive(Default)]
pub struct SlowCalls {
    limit: Nanos,
    over_limit: Vec<Call>,
    slowest: FxHashMap<Option<StatementId>, Call>,
    /// The lengths to beat, longest first.
    records: FxHashMap<Option<StatementId>, [Nanos; SLOWEST_OF_A_STATEMENT]>,
    records_since: Nanos,
    chosen: Vec<Call>,
    chosen_ids: FxHashSet<(u32, u32)>,
    traces: FxHashMap<(u32, u32), Trace>,
    latest_span: u64,
    pub dropped: u64,
}

impl SlowCalls {
    pub fn new(limit: Nanos) -> Self {
        Self { limit, ..Self::default() }
    }

    /// Takes the process's present call, which ends at `end` or is still `open` then.
    pub fn offer(&mut self, pid: u32, history: &History, owner: Owner, end: Nanos, open: bool) {
        let length: Nanos = history.call_times.iter().map(|time| time.nanos).sum();
        let during = Interval::new(end.saturating_sub(length), end);
        let call =
            || Call { id: (pid, history.call), owner, during, open, times: history.call_times.to_vec() };
        if length >= self.limit {
            self.over_limit.push(call());
        }
        if !open && self.slowest.get(&owner.statement).is_none_or(|it| it.during.duration() < length) {
            self.slowest.insert(owner.statement, call());
        }
    }

    /// Decides about the calls that ended by `until`.
    pub fn choose(&mut self, until: Nanos) {
        if until >= self.records_since + RECORDS_STAND_FOR {
            self.records.clear();
            self.records_since = until;
        }
        let longest_first = |call: &Call| Reverse(call.during.duration());
        let mut over: Vec<_> = self.over_limit.extract_if(.., |call| call.during.end <= until).collect();
        let offered = over.len();
        over.sort_by_key(longest_first);
        self.chosen = over.into_iter().take(MOST_CALLS).collect();
        self.chosen_ids = self.chosen.iter().map(|call| call.id).collect();

        let mut best: Vec<_> =
            self.slowest.extract_if(|_, call| call.during.end <= until).map(|it| it.1).collect();
        best.sort_by_key(longest_first);
        let room = self.chosen.len() + MOST_CALLS;
        for call in best {
            let records = self.records.entry(call.owner.statement).or_default();
            if self.chosen.len() < room && call.during.duration() > records[SLOWEST_OF_A_STATEMENT - 1] {
                records[SLOWEST_OF_A_STATEMENT - 1] = call.during.duration();
                records.sort_by_key(|&length| Reverse(length));
                if self.chosen_ids.insert(call.id) {
                    self.chosen.push(call);
                }
            }
        }
        self.dropped +=
            (offered - self.chosen.iter().filter(|it| it.during.duration() >= self.limit).count()) as u64;
    }

    pub fn is_chosen(&self, pid: u32, call: u32) -> bool {
        self.chosen_ids.contains(&(pid, call))
    }

    pub fn trace(&mut self, pid: u32, call: u32) -> &mut Trace {
        self.traces.entry((pid, call)).or_default()
    }

    /// Writes the chosen calls, and keeps the traces of those that were running at `until`.
    pub fn write(
        &mut self,
        histories: &Histories,
        until: Nanos,
        mix: &QueueMix,
        table: &mut CauseTable,
    ) -> Vec<Record> {
        let mut spans = Vec::new();
        for call in std::mem::take(&mut self.chosen) {
            let trace = self.traces.remove(&call.id).unwrap_or_default();
            let subject =
                Subject { session: Some(call.owner.session), statement: call.owner.statement, label: None };
            let parent = self.latest_span + 1;
            self.latest_span = parent + trace.stretches.len() as u64;
            let times = call.times.iter().flat_map(|time| divide(time, &trace, mix, table)).collect();
            let is_over = call.during.duration() >= self.limit;
            let attributes =
                is_over.then(|| (Span::OVER_LIMIT.to_owned(), self.limit.to_string())).into_iter().collect();
            spans.push(Span {
                interval: call.during,
                subject,
                id: parent,
                open: call.open,
                attributes,
                times,
                ..Span::default()
            });
            for (id, stretch) in (parent + 1..).zip(&trace.stretches) {
                let (statement, label) = stretch.subject;
                spans.push(Span {
                    interval: Interval::new(stretch.during.start.max(call.during.start), stretch.during.end),
                    subject: Subject { statement, label, ..subject },
                    id,
                    parent: Some(parent),
                    kind: SpanKind::Wait,
                    open: call.open && stretch.during.end >= call.during.end,
                    times: stretch
                        .causes
                        .iter()
                        .map(|caused| blocked(label, caused, caused.nanos, table))
                        .collect(),
                    ..Span::default()
                });
            }
        }
        self.traces
            .retain(|&(pid, call), _| histories.get(&pid).and_then(|it| it.call_at(until)) == Some(call));
        spans.into_iter().map(|span| Record::Span(Box::new(span))).collect()
    }
}

fn blocked(label: Option<LabelId>, caused: &Caused, nanos: Nanos, table: &mut CauseTable) -> SpanTime {
    let accuracy = if caused.exact { Accuracy::Exact } else { Accuracy::Inferred };
    let cause = table.id(&caused.steps);
    SpanTime {
        label,
        state: Some(State::Blocked),
        cause,
        accuracy,
        nanos: nanos as i64,
        count: label.map(|_| 0),
    }
}

/// Gives parts that sum to `time`.
fn divide(time: &Time, trace: &Trace, mix: &QueueMix, table: &mut CauseTable) -> Vec<SpanTime> {
    let Time { label, state, nanos, count } = *time;
    let whole =
        SpanTime { label, state, nanos: nanos as i64, count: label.map(|_| 0), ..SpanTime::default() };
    let mut parts: Vec<SpanTime> = match state {
        Some(State::Blocked) => {
            let stretches = trace.stretches.iter().filter(|stretch| stretch.subject.1 == label);
            stretches
                .flat_map(|it| &it.causes)
                .map(|caused| blocked(label, caused, caused.nanos, table))
                .collect()
        }
        Some(State::RunQueue) => {
            let part = |(why, share): &(Option<_>, f64)| SpanTime {
                cause: table.id(why.as_slice()),
                accuracy: if why.is_some() { Accuracy::Sampled } else { Accuracy::Exact },
                nanos: (nanos as f64 * share) as i64,
                ..whole
            };
            mix.shares.iter().map(part).collect()
        }
        _ => Vec::new(),
    };
    parts.sort_by_key(|part| (part.cause, part.accuracy));
    parts.dedup_by(|next, kept| {
        let same = (next.cause, next.accuracy) == (kept.cause, kept.accuracy);
        kept.nanos += if same { next.nanos } else { 0 };
        same
    });
    let mut lengths: Vec<_> = parts.iter().map(|part| part.nanos as Nanos).collect();
    let rest = crate::accounts::fit(&mut lengths, nanos);
    parts.iter_mut().zip(lengths).for_each(|(part, nanos)| part.nanos = nanos as i64);
    parts.push(SpanTime { nanos: rest as i64, ..whole });
    parts.retain(|part| part.nanos > 0);
    // On the CPU, a wait has time of its own only where it is timed exactly, and then it is counted too.
    if let Some(first) = parts.first_mut().filter(|_| matches!(state, Some(State::Blocked | State::OnCpu))) {
        first.count = label.map(|_| count);
    }
    parts
}
