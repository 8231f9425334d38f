//! Running totals of a live recording, under a bounded number of names, for a monitoring system.

use std::collections::BTreeMap;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use waitscope_model::{
    CauseId, Distribution, Entity, Histogram, LabelId, LossKind, Metric, Nanos, Record, SECOND, SessionId,
    Source, State, StatementId, Step, Total, Work,
};

use crate::RowKind;
use crate::profile::unlabelled;

/// Takes the time of whatever finds no room under its own name.
pub const OTHER: &str = "other";
const MOST_ROWS: usize = 200;
const MOST_ROLES: usize = 32;
const MOST_DEVICES: usize = 32;
const MOST_STATEMENTS: usize = 100;
/// A statement gets a place by having a hundredth of a second's DB time, and loses it after an hour without.
const LEAST_SHARE: i64 = 100;
const STALE: Nanos = 3600 * SECOND;
/// Powers of four of nanoseconds, from 16 µs to 17 s. A recording's buckets end at each, so counts stay exact.
pub const BOUNDS: [Nanos; 11] = {
    let (mut bounds, mut at) = ([0; 11], 0);
    while at < bounds.len() {
        bounds[at] = 1 << (14 + 2 * at);
        at += 1;
    }
    bounds
};

type Name = Arc<str>;

#[derive(Clone, Default)]
pub struct RowTotals {
    /// On the CPU, in the run queue, blocked, and unknown.
    pub nanos: [i64; 4],
    pub waits: Option<u64>,
}

#[derive(Clone, Default)]
pub struct Latencies {
    /// Up to each of [`BOUNDS`], and beyond the last.
    pub counts: [u64; BOUNDS.len() + 1],
    pub nanos: Nanos,
}

impl Latencies {
    fn add(&mut self, distribution: &Distribution) {
        for &(bucket, count) in &distribution.buckets {
            let start = distribution.bounds.range_of(bucket).start;
            self.counts[BOUNDS.partition_point(|&bound| bound <= start)] += count;
        }
        self.nanos += distribution.time.whole().unwrap_or(0);
    }
}

/// All only ever grow.
#[derive(Clone, Default)]
pub struct Totals {
    /// The latest.
    pub source: Option<Arc<Source>>,
    pub recorded: Nanos,
    /// By class and name.
    pub rows: BTreeMap<(Name, Name), RowTotals>,
    pub blocked: BTreeMap<&'static str, i64>,
    /// Outside a transaction, and in one.
    pub idle: [i64; 2],
    /// Without their sleep for want of work.
    pub roles: BTreeMap<Name, i64>,
    /// By fingerprint, each with when it last had its share.
    pub statements: BTreeMap<u64, (i64, Nanos)>,
    pub other_statements: i64,
    pub executions: u64,
    pub calls: Latencies,
    pub devices: BTreeMap<Name, Latencies>,
    pub probe_nanos: Nanos,
    pub recorder_nanos: Nanos,
    pub losses: BTreeMap<LossKind, u64>,
}

#[derive(Default)]
pub struct Metrics {
    pub totals: Totals,
    labels: FxHashMap<LabelId, (Name, Name, RowKind)>,
    pub roles: FxHashMap<SessionId, Name>,
    pub fingerprints: FxHashMap<StatementId, u64>,
    pub causes: FxHashMap<CauseId, &'static str>,
    /// DB time by statement, since the last second ended.
    second: FxHashMap<Option<u64>, i64>,
}

fn bounded<K: Ord, V: Default>(
    all: &mut BTreeMap<K, V>,
    key: K,
    most: usize,
    other: impl Fn() -> K,
) -> &mut V {
    let has_room = all.len() < most || all.contains_key(&key);
    all.entry(if has_room { key } else { other() }).or_default()
}

fn kind_of_cause(steps: &[Step]) -> &'static str {
    match steps.first() {
        Some(Step::Process(_) | Step::Program(_)) => "process",
        Some(Step::Device(_) | Step::Mount { .. }) => "device",
        Some(Step::Network) => "network",
        Some(Step::Timer) => "timer",
        Some(Step::Memory(_)) => "memory",
        _ => "unknown",
    }
}

impl Metrics {
    pub fn add(&mut self, record: &Record) {
        match record {
            Record::Source(source) => {
                let totals = Totals { source: Some((**source).clone().into()), ..self.totals.clone() };
                *self = Self { totals, ..Self::default() };
            }
            Record::Entity(entity) => self.add_entity(entity),
            Record::Total(total) => self.add_total(total),
            Record::Histogram(Histogram { device: Some(device), distribution, .. }) => {
                bounded(&mut self.totals.devices, device.clone(), MOST_DEVICES, || OTHER.into())
                    .add(distribution);
            }
            Record::Histogram(it) if it.subject.label.is_none() => self.totals.calls.add(&it.distribution),
            Record::Loss(loss) => *self.totals.losses.entry(loss.kind).or_default() += loss.count,
            Record::Counter(counter) => match counter.metric {
                Metric::Executions => self.totals.executions += counter.value,
                Metric::ProbeNanos => self.totals.probe_nanos += counter.value,
                Metric::RecorderNanos => {
                    self.totals.recorder_nanos += counter.value;
                    self.totals.recorded += counter.interval.duration();
                    self.end_second();
                }
                _ => {}
            },
            _ => {}
        }
    }

    fn add_entity(&mut self, entity: &Entity) {
        match entity {
            Entity::Label(it) => {
                self.labels.insert(it.id, (it.class[..].into(), it.name[..].into(), it.kind.into()));
            }
            Entity::Session(it) => _ = self.roles.insert(it.id, it.role[..].into()),
            Entity::Statement(it) => _ = self.fingerprints.insert(it.id, it.fingerprint),
            Entity::Cause(it) => _ = self.causes.insert(it.id, kind_of_cause(&it.steps)),
            Entity::Stack(_) => {}
        }
    }

    fn add_total(&mut self, &Total { key, nanos, count, .. }: &Total) {
        let (label, totals) = (key.subject.label.and_then(|id| self.labels.get(&id)), &mut self.totals);
        match key.work {
            Work::Idle => totals.idle[0] += nanos,
            Work::IdleInTransaction => totals.idle[1] += nanos,
            Work::Background => {
                let is_awake = matches!(key.state, Some(State::OnCpu | State::RunQueue));
                if is_awake || label.is_none_or(|it| it.2 != RowKind::Idle) {
                    let role = key.subject.session.and_then(|id| self.roles.get(&id)).cloned();
                    let other = || OTHER.into();
                    *bounded(&mut totals.roles, role.unwrap_or_else(other), MOST_ROLES, other) += nanos;
                }
            }
            Work::Call => {
                let name = label.map(|(class, name, _)| (class.clone(), name.clone())).unwrap_or_else(|| {
                    let row = unlabelled(key.work, key.state);
                    (row.class.into(), row.name.into())
                });
                let row = bounded(&mut totals.rows, name, MOST_ROWS, || ("Other".into(), OTHER.into()));
                row.nanos[key.state.map_or(3, |state| state as usize)] += nanos;
                row.waits = count.map(|count| count + row.waits.unwrap_or(0)).or(row.waits);
                if key.state == Some(State::Blocked) {
                    let cause = key.cause.and_then(|id| self.causes.get(&id).copied());
                    *totals.blocked.entry(cause.unwrap_or("unknown")).or_default() += nanos;
                }
                let statement = key.subject.statement.and_then(|id| self.fingerprints.get(&id));
                *self.second.entry(statement.copied()).or_default() += nanos;
            }
        }
    }

    fn end_second(&mut self) {
        let Totals { statements, other_statements, recorded: now, .. } = &mut self.totals;
        statements.retain(|_, (_, mattered)| *now - *mattered < STALE);
        let mut second: Vec<_> = self.second.drain().collect();
        second.sort_unstable_by_key(|&(_, nanos)| std::cmp::Reverse(nanos));
        let all: i64 = second.iter().map(|(_, nanos)| nanos).sum();
        for (fingerprint, nanos) in second {
            let matters = nanos > 0 && nanos * LEAST_SHARE >= all;
            let has_place =
                |it: &u64| statements.contains_key(it) || matters && statements.len() < MOST_STATEMENTS;
            match fingerprint.filter(has_place) {
                Some(fingerprint) => {
                    let (sum, mattered) = statements.entry(fingerprint).or_default();
                    (*sum, *mattered) = (*sum + nanos, if matters { *now } else { *mattered });
                }
                None => *other_statements += nanos,
            }
        }
    }
}
