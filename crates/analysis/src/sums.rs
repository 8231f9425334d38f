//! The running sums of everything that passed the filter.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use waitscope_model::{Breakdown, Counter, Detail, Dimension, Fact, Histogram, Metric, Total, Work};

use crate::blocking::Episodes;
use crate::catalog::{Catalog, Who, is_trace};
use crate::clients::Clients;
use crate::coverage::{Coverage, Range, Stretch};
use crate::cpu::SampleSums;
use crate::details::{Details, Io, Statistics};
use crate::diff::Slots;
use crate::heat::Heat;
use crate::hosts::Hosts;
use crate::profile::{Cell, Profile};
use crate::sessions::{RoleSums, SessionSums};
use crate::slow_calls::SlowCalls;
use crate::statements::StatementSums;
use crate::timeline::{Builder, Measure, Owner};
use crate::warnings::Losses;
use crate::{Cost, IndexMap, RowKind, Seconds};

/// Only Oracle writes traces.
const CLIENT_WAIT: &str = "SQL*Net message from client";

/// A record's place: where it came from, its time, and whom it is about.
#[derive(Clone, Copy)]
pub(crate) struct Place {
    pub stretch: Stretch,
    pub range: Range,
    pub who: Who,
}

#[derive(Default)]
pub(crate) struct Counters(Vec<(Metric, u64)>);

impl Counters {
    fn add(&mut self, counter: &Counter) {
        match self.0.iter_mut().find(|(metric, _)| *metric == counter.metric) {
            Some((_, sum)) => *sum = sum.saturating_add(counter.value),
            None => self.0.push((counter.metric, counter.value)),
        }
    }

    pub fn get(&self, wanted: Metric) -> Option<u64> {
        self.0.iter().find(|(metric, _)| *metric == wanted).map(|&(_, sum)| sum)
    }
}

/// The DB time of a source whose main breakdown has no statements.
#[derive(Default)]
pub(crate) struct Unsplit {
    pub profile: Profile,
    pub has_statement_breakdown: bool,
}

/// Keys are positions in the catalog, and `None` is unknown.
#[derive(Default)]
pub(crate) struct Sums {
    pub coverage: Coverage,
    pub profile: Profile,
    pub idle: Profile,
    pub background: Profile,
    /// The part of the background that applies another server's log.
    pub replay: Profile,
    pub nests: IndexMap<usize, i128>,
    pub slow_calls: SlowCalls,
    pub blocking: Episodes,
    pub statements: IndexMap<Option<usize>, StatementSums>,
    pub details: Details,
    pub statement_details: FxHashMap<usize, Details>,
    pub statistics: Statistics,
    pub io: Io,
    pub unsplit: BTreeMap<usize, Unsplit>,
    pub connections: IndexMap<Option<usize>, SessionSums>,
    pub clients: Clients,
    pub hosts: Hosts,
    pub roles: IndexMap<Option<usize>, RoleSums>,
    /// When each session entity was in use, which orders a connection's application names.
    pub session_ranges: FxHashMap<usize, Range>,
    pub timeline: Option<Builder>,
    pub heat: Option<Heat>,
    pub samples: SampleSums,
    pub slots: Option<Slots>,
    /// A record reached well across an edge of the time filter.
    pub blurred: bool,
    pub passing_losses: Losses,
    costs: Counters,
    cost_coverage: Coverage,
}

impl Sums {
    pub fn new(timeline: Option<Builder>, heat: Option<Heat>) -> Self {
        Self { timeline, heat, ..Self::default() }
    }

    pub fn add_total(&mut self, catalog: &mut Catalog, place: Place, total: &Total) {
        let Place { stretch: Stretch { source, .. }, range, who } = place;
        let key = catalog.cell_of(source, total);
        let origin = &catalog.sources[source].source;
        let (cell, work) = (Cell::of(total, origin.wait_counts), total.key.work);
        let knows_statements = origin.knows(Dimension::Statement);
        if let Some(statement) = who.statement.filter(|_| work == Work::Idle && is_trace(origin)) {
            let details = self.statement_details.entry(statement).or_default();
            details.idle += cell.amount;
            details.gaps +=
                if catalog.names.row_name(key.row).kind == RowKind::Other { cell.amount } else { 0 };
            self.statements.entry(who.statement).or_default();
        }
        let session = who.session.map(|at| &catalog.sessions[at]);
        let mut chart = |owner| {
            if let Some(timeline) = &mut self.timeline {
                timeline.add(owner, range, Measure::Time(work, key), cell);
            }
        };

        let is_main = total.key.breakdown == Breakdown::Main;
        if work == Work::Call && (is_main || !knows_statements) {
            if is_main && !knows_statements && who.statement.is_none() {
                self.unsplit.entry(source).or_default().profile.add(key, cell);
            } else {
                self.statements.entry(who.statement).or_default().profile.add(key, cell);
                chart(Owner::Statement(who.statement));
                if let Some(nest) = who.nest {
                    *self.nests.entry(nest).or_default() += cell.amount;
                }
            }
            if !is_main {
                self.unsplit.entry(source).or_default().has_statement_breakdown = true;
            }
        }
        if !is_main {
            return;
        }

        chart(Owner::Instance);
        let connection = session.map(|entry| entry.connection);
        if work == Work::Background {
            let role = session.map(|entry| entry.role);
            self.background.add(key, cell);
            if session.is_some_and(|entry| entry.session.replays) {
                self.replay.add(key, cell);
            }
            let is_process =
                session.is_some_and(|entry| entry.session.pid.or(entry.session.host_pid).is_some());
            self.roles.entry(role).or_default().add(connection.filter(|_| is_process), key, cell);
            return chart(Owner::Role(role));
        }
        if work == Work::Call {
            self.hosts.add_time(catalog.sources[source].host, &self.profile, key, cell);
        }
        if work == Work::Call { &mut self.profile } else { &mut self.idle }.add(key, cell);
        self.connections.entry(connection).or_default().add(work, key, cell);
        chart(Owner::Session(connection));
        who.session.inspect(|&session| self.clients.add_time(session, work, cell.amount));
        self.note_session(place);
    }

    pub fn add_counter(&mut self, catalog: &Catalog, place: Place, counter: &Counter) {
        if let (Metric::Traffic(figure), Some(session)) = (counter.metric, place.who.session) {
            return self.clients.add_traffic(session, figure, counter.value);
        }
        if place.who.nest.is_none() || matches!(counter.metric, Metric::CpuSamples(_)) {
            self.hosts.add_counter(catalog.sources[place.stretch.source].host, &self.profile, counter);
        }
        let mut chart = |owner| {
            if let Some(timeline) = &mut self.timeline {
                let cell = Cell { amount: counter.value.into(), ..Cell::default() };
                timeline.add(owner, place.range, Measure::Counter(counter.metric), cell);
            }
        };
        if let Metric::CpuSamples(path) = counter.metric {
            let (statement, connection) =
                (place.who.statement, place.who.session.map(|at| catalog.sessions[at].connection));
            self.profile.add_samples(path, counter.value);
            self.statements.entry(statement).or_default().profile.add_samples(path, counter.value);
            self.connections.entry(connection).or_default().profile.add_samples(path, counter.value);
            return [Owner::Instance, Owner::Statement(statement), Owner::Session(connection)]
                .into_iter()
                .for_each(chart);
        }
        if place.who.statement.is_some() {
            self.statements.entry(place.who.statement).or_default().counters.add(counter);
            chart(Owner::Statement(place.who.statement));
        }
        if let (Some(session), Metric::Executions) = (place.who.session, counter.metric) {
            let connection = Some(catalog.sessions[session].connection);
            self.connections.entry(connection).or_default().counters.add(counter);
            chart(Owner::Session(connection));
            self.note_session(place);
        }
    }

    /// `row` is that of its label.
    pub fn add_histogram(&mut self, catalog: &Catalog, who: Who, row: Option<u32>, histogram: &Histogram) {
        if let Some(row) = row {
            if let Some(session) = who.session.filter(|_| catalog.names.row_name(row).name == CLIENT_WAIT) {
                self.clients.add_client_waits(session, &histogram.distribution);
            }
            self.details.waits.measure(row, &histogram.distribution);
            if let Some(statement) = who.statement {
                self.statement_details
                    .entry(statement)
                    .or_default()
                    .waits
                    .measure(row, &histogram.distribution);
            }
        } else if who.statement.is_some() && histogram.subject.label.is_none() && histogram.device.is_none() {
            self.statements.entry(who.statement).or_default().latency.merge(&histogram.distribution);
        }
    }

    pub fn add_detail(
        &mut self,
        Place { range, who, .. }: Place,
        row: Option<u32>,
        Detail { fact, .. }: Detail,
    ) {
        if self.io.add(&fact, who.statement.is_some(), row) {
            return;
        }
        self.details.add_sums(&fact, row);
        if let Some(session) = who.session.filter(|_| who.nest.is_none()) {
            self.clients.add_fact(session, &fact);
        }
        match (fact, who.statement) {
            (Fact::Statistic { section, name, value, tally }, _) => {
                self.statistics.add((section, name), value, tally, Seconds(range.duration()))
            }
            (fact, Some(statement)) => {
                self.statement_details.entry(statement).or_default().add(fact, row);
                self.statements.entry(who.statement).or_default();
            }
            _ => {}
        }
    }

    /// Whether these are traces in which every call shows no CPU time.
    pub fn lacks_cpu(&self, catalog: &Catalog) -> bool {
        catalog.sources.values().all(|it| is_trace(&it.source))
            && self.details.all_calls().is_some_and(|all| all.cpu == 0 && all.elapsed > 0)
    }

    pub fn add_cost(&mut self, stretch: Stretch, range: Range, counter: &Counter) {
        self.costs.add(counter);
        self.cost_coverage.add(stretch, range, false);
    }

    fn note_session(&mut self, Place { range, who, .. }: Place) {
        if let Some(session) = who.session {
            self.session_ranges.entry(session).and_modify(|seen| *seen = seen.hull(range)).or_insert(range);
        }
    }

    pub fn cost(&self, catalog: &Catalog, lost_events: u64) -> Option<Cost> {
        let seconds = |metric| self.costs.get(metric).map(|nanos| Seconds(nanos.into()));
        let (probe_s, recorder_s) = (seconds(Metric::ProbeNanos), seconds(Metric::RecorderNanos));
        let cpu_s: Seconds = probe_s.into_iter().chain(recorder_s).sum();
        let capacity: Option<Seconds> = (self.cost_coverage.stretches())
            .map(|(stretch, range)| {
                let cpus = catalog.sources[stretch.source].source.cpus?;
                Some(Seconds(range.duration() * i128::from(cpus)))
            })
            .sum();
        let machine_percent =
            capacity.and_then(|capacity| cpu_s.share_of(capacity)).map(|share| share * 100.0);
        probe_s.or(recorder_s).map(|_| Cost { cpu_s, probe_s, recorder_s, machine_percent, lost_events })
    }
}
