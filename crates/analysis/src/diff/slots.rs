//! RunSums a run by stretches of time, however long it is, to see how much it varies within itself.

use std::collections::BTreeMap;

use waitscope_model::{Breakdown, Dimension, Fact, Metric, Record, SECOND, Tally as Measure, WaitCounts};

use super::batches;
use super::tally::{Tally, UNKNOWN, Work};
use crate::catalog::{Catalog, Who, is_trace};
use crate::coverage::{Instant, Range};
use crate::profile::{Cell, Profile};
use crate::{Filter, RowKind, Seconds};

const MOST_SLOTS: usize = 64;

#[derive(Clone, Copy, Default)]
pub(super) struct Counts {
    pub nanos: i128,
    pub executions: Option<f64>,
    pub blocks: Option<f64>,
    /// The calls that ended, and their whole lengths.
    pub ended: (u64, u128),
}

impl Counts {
    fn add(&mut self, other: Self) {
        let plus = |a: Option<f64>, b: Option<f64>| a.or(b).map(|_| a.unwrap_or(0.0) + b.unwrap_or(0.0));
        self.nanos += other.nanos;
        self.ended = (self.ended.0.saturating_add(other.ended.0), self.ended.1 + other.ended.1);
        self.executions = plus(self.executions, other.executions);
        self.blocks = plus(self.blocks, other.blocks);
    }

    /// What the `whole` run counts is zero where a part of it has no count.
    fn work(self, whole: Self) -> Work {
        Work {
            seconds: Seconds(self.nanos).as_f64(),
            executions: whole.executions.map_or(UNKNOWN, |_| self.executions.unwrap_or(0.0)),
            blocks: whole.blocks.map_or(UNKNOWN, |_| self.blocks.unwrap_or(0.0)),
        }
    }
}

#[derive(Default)]
pub(super) struct Slot {
    covered: Vec<Range>,
    profile: Profile,
    pub all: Counts,
    pub statements: BTreeMap<u64, Counts>,
    pub calls: BTreeMap<u64, Counts>,
}

impl Slot {
    fn merge(&mut self, other: &Self) {
        self.covered = Range::union([&self.covered[..], &other.covered].concat());
        self.profile.merge(&other.profile);
        self.all.add(other.all);
        for (sums, more) in [(&mut self.statements, &other.statements), (&mut self.calls, &other.calls)] {
            more.iter().for_each(|(&fingerprint, &counts)| sums.entry(fingerprint).or_default().add(counts));
        }
    }

    pub fn sum<'a>(slots: impl IntoIterator<Item = &'a Self>) -> Self {
        let mut sum = Self::default();
        slots.into_iter().for_each(|slot| sum.merge(slot));
        sum
    }

    fn charge(&mut self, catalog: &Catalog, who: Who, counts: Counts) {
        let Some(position) = who.statement else { return };
        let fingerprint = catalog.statements[position].fingerprint;
        self.statements.entry(fingerprint).or_default().add(counts);
        let outermost = who.nest.map_or(fingerprint, |nest| catalog.nests[nest][0].fingerprint);
        self.calls.entry(outermost).or_default().add(outer_part(counts, who));
    }

    fn tally(&self, whole: &Self, catalog: &Catalog) -> Tally {
        let works = |own: &BTreeMap<u64, Counts>, all: &BTreeMap<u64, Counts>| {
            own.iter().map(|(&fingerprint, counts)| (fingerprint, counts.work(all[&fingerprint]))).collect()
        };
        let rows = self.profile.rows(&catalog.names);
        let cpu = rows.iter().filter(|row| row.kind == RowKind::Cpu).flat_map(|row| &row.parts);
        let duration: Seconds = self.covered.iter().map(|range| Seconds(range.duration())).sum();
        Tally {
            runs: 1.0,
            duration: if duration.0 > 0 { duration.as_f64() } else { UNKNOWN },
            all: self.all.work(whole.all),
            layers: cpu
                .flat_map(|on_cpu| &on_cpu.parts)
                .map(|it| (it.name.clone(), it.seconds.as_f64()))
                .collect(),
            rows: rows.into_iter().map(|row| ((row.name, Some(row.class)), row.seconds.as_f64())).collect(),
            statements: works(&self.statements, &whole.statements),
            calls: works(&self.calls, &whole.calls),
            figures: BTreeMap::new(),
        }
    }
}

/// An execution within another statement is part of that one's.
fn outer_part(counts: Counts, who: Who) -> Counts {
    Counts { executions: counts.executions.filter(|_| who.nest.is_none()), ..counts }
}

/// Slots are a second long, and twice as long each time that there are too many.
pub(crate) struct Slots {
    start: Instant,
    width: i128,
    slots: BTreeMap<i128, Slot>,
}

impl Slots {
    pub(crate) fn new(start: Instant) -> Self {
        Self { start, width: SECOND.into(), slots: BTreeMap::new() }
    }

    fn at(&mut self, range: Range) -> &mut Slot {
        while self.slots.len() > MOST_SLOTS {
            self.width *= 2;
            for (index, slot) in std::mem::take(&mut self.slots) {
                self.slots.entry(index.div_euclid(2)).or_default().merge(&slot);
            }
        }
        self.slots.entry((range.middle() - self.start).div_euclid(self.width)).or_default()
    }

    pub(crate) fn add(
        &mut self,
        catalog: &mut Catalog,
        filter: &Filter,
        source: usize,
        range: Range,
        record: &Record,
    ) {
        // An AWR report lists only some statements, and has its totals in its load profile.
        let lists_all = catalog.sources[source].source.knows(Dimension::Statement);
        match record {
            Record::Total(total) => {
                let (slot, is_main) = (self.at(range), total.key.breakdown == Breakdown::Main);
                match slot.covered.last_mut() {
                    _ if !is_main => {}
                    Some(last) if last.start <= range.end && range.start <= last.end => {
                        *last = last.hull(range)
                    }
                    _ => slot.covered = Range::union([&slot.covered[..], &[range]].concat()),
                }
                let who = catalog.select(source, total.key.subject, filter);
                let Some(who) = who.filter(|_| total.key.work == waitscope_model::Work::Call) else { return };
                let counts = Counts { nanos: total.nanos.into(), ..Counts::default() };
                if is_main {
                    slot.profile.add(catalog.cell_of(source, total), Cell::of(total, WaitCounts::Unknown));
                    slot.all.add(counts);
                }
                if is_main || !lists_all {
                    slot.charge(catalog, who, counts);
                }
            }
            Record::Counter(counter) => {
                let Some(who) = catalog.select(source, counter.subject, filter) else { return };
                let value = Some(counter.value as f64);
                let counts = match counter.metric {
                    Metric::CpuSamples(path) => {
                        return self.at(range).profile.add_samples(path, counter.value);
                    }
                    _ if who.statement.is_none() => return,
                    Metric::Executions | Metric::Unfinished => {
                        Counts { executions: value, ..Counts::default() }
                    }
                    Metric::BuffersHit | Metric::BuffersRead => Counts { blocks: value, ..Counts::default() },
                    _ => return,
                };
                let slot = self.at(range);
                slot.charge(catalog, who, counts);
                if lists_all {
                    slot.all.add(outer_part(counts, who));
                }
            }
            Record::Histogram(calls) if calls.subject.label.is_none() && calls.device.is_none() => {
                let who = catalog.select(source, calls.subject, filter).filter(|who| who.nest.is_none());
                if let Some((who, nanos)) = who.zip(calls.distribution.time.whole()) {
                    let ended = (calls.distribution.count(), nanos.into());
                    self.at(range).charge(catalog, who, Counts { ended, ..Counts::default() });
                }
            }
            Record::Detail(detail) if !lists_all => {
                if let Fact::Statistic { name, value, tally: Measure::PerSecond, .. } = &detail.fact {
                    let count = |start| {
                        let length = Seconds(range.duration()).as_f64();
                        (name.starts_with::<&str>(start) && length > 0.0).then_some(value * length)
                    };
                    let counts = Counts {
                        executions: count("Executes"),
                        blocks: count("Logical read"),
                        ..Counts::default()
                    };
                    self.at(range).all.add(counts);
                }
            }
            _ => {}
        }
    }

    pub(crate) fn finish(self, catalog: &Catalog) -> RunSums {
        let slots: Vec<_> = self.slots.into_values().collect();
        let whole = Slot::sum(&slots);
        let are_traces = catalog.sources.values().any(|it| is_trace(&it.source));
        RunSums {
            batches: batches::of(&slots, &whole, are_traces)
                .iter()
                .map(|it| it.tally(&whole, catalog))
                .collect(),
            whole: whole.tally(&whole, catalog),
        }
    }
}

pub(crate) struct RunSums {
    pub(super) whole: Tally,
    pub(super) batches: Vec<Tally>,
}
