//! A trace's sums by second, session and statement, until they are written as records.

use rustc_hash::{FxHashMap, FxHashSet};
use waitscope_model::{
    CallSums, Counter, Detail, Entity, Fact, Histogram, Interval, Metric, Nanos, Phase, Record, SECOND,
    SessionId, State, Statement, StatementId, StatementName, Subject, Total, TotalKey, Work,
};

use super::{
    labels::{self, Labels},
    lengths::Lengths,
    sums::Sums,
};
use crate::statements::{Known, Statements};

/// Of sums, before they are written.
const MOST_ENTRIES: usize = 20_000;
const MOST_NESTS: usize = 20_000;
const DEEPEST_NEST: u8 = 12;
/// A long call is spread over at most this many records.
const MOST_SLICES: u64 = 200;

/// A statement under its callers. One with none is its position in the table of statements.
pub type Node = u32;
const FIRST_NEST: Node = 1 << 24;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Slot {
    Calls(Phase),
    /// Of `elapsed`, inside calls and between them.
    Wait(u16),
    Idle(u16),
    /// In a call whose own line is not in the trace.
    Unaccounted,
    RoundTrips,
    Commits,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Key {
    second: i32,
    session: SessionId,
    pub node: Node,
    slot: Slot,
}

#[derive(Clone, Copy)]
pub struct Entry {
    pub key: Key,
    during: Interval,
    sums: CallSums,
    /// The part of a call's own time that its waits have.
    pub waited: i64,
}

impl Entry {
    fn emptied(self) -> Self {
        Self { sums: CallSums::default(), waited: 0, ..self }
    }

    #[inline]
    pub fn add(&mut self, other: &Self) {
        self.during = self.during.hull(other.during);
        self.sums += other.sums;
        self.waited = self.waited.saturating_add(other.waited);
    }
}

/// Counts and time by file and object, in a key's waits.
type Segments = Sums<(Key, Option<u32>, Option<u32>), (Interval, u64, Nanos)>;

#[derive(Default)]
pub struct Ledger {
    pub labels: Labels,
    /// Where seconds are counted from. Without it, all time is summed together.
    pub origin: Option<Nanos>,
    sums: Sums<Key, Entry>,
    /// Of waits, and of executions.
    histograms: Sums<Key, (Interval, Lengths)>,
    segments: Segments,
    /// Each nest's outermost statement, the rest of it, and its depth.
    nests: Vec<(Known, Node, u8)>,
    nest_numbers: FxHashMap<(Known, Node), Node>,
    written: FxHashSet<Node>,
}

pub fn subject(session: SessionId, node: Node, label: Option<u16>) -> Subject {
    Subject { session: Some(session), statement: Some(StatementId(node)), label: label.map(labels::id) }
}

impl Ledger {
    #[inline]
    fn key(&self, session: SessionId, node: Node, slot: Slot, during: Interval) -> Key {
        let middle = during.start + during.duration() / 2;
        let second =
            self.origin.map_or(0, |origin| (middle as i64 - origin as i64).div_euclid(SECOND as i64) as i32);
        // A long one must not be summed with the short ones of its middle, or they would be spread with it.
        let is_long = self.origin.is_some() && during.duration() > SECOND;
        Key { second: if is_long { i32::MIN.wrapping_add(second) } else { second }, session, node, slot }
    }

    #[inline]
    pub fn entry(
        &self,
        session: SessionId,
        node: Node,
        slot: Slot,
        during: Interval,
        sums: CallSums,
    ) -> Entry {
        Entry { key: self.key(session, node, slot, during), during, sums, waited: 0 }
    }

    #[inline]
    pub fn post(&mut self, entry: Entry) {
        self.sums.of(entry.key, || entry.emptied()).add(&entry);
    }

    /// The length of one wait, or with no label, of one execution.
    #[inline]
    pub fn measure(
        &mut self,
        session: SessionId,
        statement: Known,
        label: Option<u16>,
        end: Nanos,
        nanos: Nanos,
    ) {
        let at = Interval::new(end.saturating_sub(1), end);
        let key = self.key(session, statement, label.map_or(Slot::Unaccounted, Slot::Wait), at);
        let (during, lengths) = self.histograms.of(key, || (at, Lengths::around(nanos)));
        *during = during.hull(at);
        lengths.record(nanos);
    }

    #[inline]
    pub fn locate(
        &mut self,
        session: SessionId,
        statement: Known,
        label: u16,
        during: Interval,
        [file, object]: [Option<u32>; 2],
    ) {
        let key = (self.key(session, statement, Slot::Wait(label), during), file, object);
        let sums = self.segments.of(key, || (during, 0, 0));
        *sums = (sums.0.hull(during), sums.1 + 1, sums.2.saturating_add(during.duration()));
    }

    /// `node` as run by `caller`.
    #[inline]
    pub fn under(&mut self, caller: Known, node: Node) -> Node {
        if let Some(&nest) = self.nest_numbers.get(&(caller, node)) {
            return nest;
        }
        let (inner, depth) = match node.checked_sub(FIRST_NEST).map(|at| self.nests[at as usize]) {
            // The caller next to the outermost makes room, so that the outermost stays right.
            Some((_, inner, DEEPEST_NEST)) => (inner, DEEPEST_NEST),
            Some((.., depth)) => (node, depth + 1),
            None => (node, 1),
        };
        if self.nest_numbers.len() >= MOST_NESTS {
            return node;
        }
        self.nests.push((caller, inner, depth));
        *self.nest_numbers.entry((caller, node)).or_insert(FIRST_NEST + self.nests.len() as Node - 1)
    }

    #[inline]
    pub fn is_full(&self) -> bool {
        self.sums.len() + self.histograms.len() + self.segments.len() > MOST_ENTRIES
    }

    pub fn has_lost_callers(&self) -> bool {
        self.nest_numbers.len() >= MOST_NESTS
    }

    pub fn earliest(&self) -> Option<Nanos> {
        self.sums.values().map(|entry| entry.during.start).min()
    }

    /// Those that have been written, without their callers.
    pub fn statements(&self) -> Vec<Known> {
        let innermost = |&node: &Node| {
            std::iter::successors(Some(node), |node| {
                Some(self.nests[node.checked_sub(FIRST_NEST)? as usize].1)
            })
            .last()
        };
        let all: std::collections::BTreeSet<_> = self.written.iter().filter_map(innermost).collect();
        all.into_iter().collect()
    }

    /// Writes a node's entity if it is new, or `again`.
    pub fn introduce(&mut self, node: Node, again: bool, table: &Statements, sink: &mut dyn FnMut(Record)) {
        if !self.written.insert(node) && !again {
            return;
        }
        let (mut own, mut callers) = (node, Vec::new());
        while let Some(&(caller, inner, _)) = own.checked_sub(FIRST_NEST).map(|at| &self.nests[at as usize]) {
            let Statement { fingerprint, text, .. } = &table.entries[caller as usize].statement;
            callers.push(StatementName { fingerprint: *fingerprint, text: text.chars().take(200).collect() });
            own = inner;
        }
        let statement = table.entries[own as usize].statement.clone();
        sink(Entity::Statement(Statement { id: StatementId(node), callers, ..statement }).into());
    }

    pub fn write(&mut self, table: &Statements, sink: &mut dyn FnMut(Record)) {
        self.labels.news.drain(..).for_each(&mut *sink);
        for (_, entry) in self.sums.take() {
            self.introduce(entry.key.node, false, table, sink);
            self.write_entry(&entry, sink);
        }
        let label = |slot| if let Slot::Wait(label) = slot { Some(label) } else { None };
        for (key, (interval, lengths)) in self.histograms.take() {
            self.introduce(key.node, false, table, sink);
            let subject = subject(key.session, key.node, label(key.slot));
            sink(Record::Histogram(Histogram::new(interval, subject, lengths.into())));
        }
        for ((key, file, object), (interval, count, nanos)) in self.segments.take() {
            self.introduce(key.node, false, table, sink);
            let fact = Fact::Segment { file, object, count, nanos };
            sink(Detail { interval, subject: subject(key.session, key.node, label(key.slot)), fact }.into());
        }
    }

    fn write_entry(&self, &Entry { key, during, sums, waited }: &Entry, sink: &mut dyn FnMut(Record)) {
        let own = subject(key.session, key.node, None);
        let mut total = |label: Option<u16>, work, state, nanos: i64, count: Option<u64>| {
            let key = TotalKey {
                subject: subject(key.session, key.node, label),
                work,
                state,
                ..TotalKey::default()
            };
            let slices =
                if self.origin.is_some() { (during.duration() / SECOND).clamp(1, MOST_SLICES) } else { 1 };
            for slice in 0..slices {
                let at = |slice: u64| {
                    during.start
                        + (u128::from(during.duration()) * u128::from(slice) / u128::from(slices)) as Nanos
                };
                let share = |slice: u64| (i128::from(nanos) * i128::from(slice) / i128::from(slices)) as i64;
                let (interval, count) = (
                    Interval::new(at(slice), at(slice + 1)),
                    count.map(|it| if slice == 0 { it } else { 0 }),
                );
                sink(Record::Total(Total { interval, key, nanos: share(slice + 1) - share(slice), count }));
            }
        };
        let count = sums.count as u64;
        let fact = match key.slot {
            Slot::Wait(label) => return total(Some(label), Work::Call, None, sums.elapsed, Some(count)),
            Slot::Idle(label) => {
                return total(
                    Some(label),
                    Work::Idle,
                    None,
                    sums.elapsed,
                    Some(count).filter(|_| label != labels::BETWEEN_CALLS),
                );
            }
            Slot::Unaccounted => return total(None, Work::Call, None, sums.elapsed, None),
            Slot::RoundTrips => Fact::RoundTrips { count, nanos: sums.elapsed as Nanos },
            Slot::Commits => Fact::Commits { count, rows: sums.rows as u64 },
            Slot::Calls(phase) => {
                total(None, Work::Call, Some(State::OnCpu), sums.cpu, None);
                total(
                    None,
                    Work::Call,
                    None,
                    sums.elapsed.saturating_sub(sums.cpu).saturating_sub(waited),
                    None,
                );
                let hit = sums.query.saturating_add(sums.current).saturating_sub(sums.disk);
                let executions = if phase == Phase::Execute { sums.count } else { 0 };
                for (metric, value) in [
                    (Metric::Executions, executions),
                    (Metric::BuffersRead, sums.disk),
                    (Metric::BuffersHit, hit),
                ] {
                    sink(Record::Counter(Counter {
                        interval: during,
                        subject: own,
                        metric,
                        value: value.max(0) as u64,
                    }));
                }
                Fact::Calls(phase, sums)
            }
        };
        sink(Detail { interval: during, subject: own, fact }.into());
    }
}
