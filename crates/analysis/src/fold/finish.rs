//! Checks that the filter made sense, and turns the sums into a report.

use std::collections::BTreeMap;

use waitscope_model::WaitCounts;

use super::{Fold, Purpose};
use crate::catalog::is_trace;
use crate::coverage::Range;
use crate::window::Epoch;
use crate::{
    Error, Filter, Report, Seconds, SourceReport, findings, periods, sessions, statements, warnings,
};

/// Of waits, and of devices.
const MOST_HEAT_MAPS: usize = 3;

impl Fold {
    pub fn finish(mut self) -> Result<Report, Error> {
        let (epoch, covered) = self.check()?;
        let caveats = if self.purpose == Purpose::Report { self.caveats() } else { Vec::new() };
        let most_maps = if self.purpose == Purpose::Report { MOST_HEAT_MAPS } else { usize::MAX };
        let heat_maps =
            self.sums.heat.as_ref().map(|heat| heat.maps(most_maps, &self.sources())).unwrap_or_default();

        let Self { filter, catalog, mut sums, lasting_losses, window, .. } = self;
        let sources = || catalog.sources.values().map(|entry| &entry.source);
        let union = sums.coverage.union();
        let duration_s = union.iter().map(|range| Seconds(range.duration())).sum();
        let losses = lasting_losses.list_with(std::mem::take(&mut sums.passing_losses));
        let cpus_by_host: BTreeMap<_, _> = sources().map(|source| (&source.host, source.cpus)).collect();
        let in_order = catalog.sources.values().all(|it| it.shift.instant(it.source.start) >= epoch.start);
        sums.clients.infer_from_traces(&catalog);
        let (statements, call_tree) = statements::list(&mut sums, &catalog);
        let (profile, idle) = (sums.profile.rows(&catalog.names), sums.idle.rows(&catalog.names));
        let mut report = Report {
            schema: 1,
            from: epoch.wall_time(covered.start).filter(|_| sources().all(|it| it.clock.is_some())),
            to: epoch.wall_time(covered.end).filter(|_| sources().all(|it| it.clock.is_some())),
            from_offset_s: Seconds(covered.start - epoch.start),
            to_offset_s: Seconds(covered.end - epoch.start),
            duration_s,
            db_time_s: sums.profile.seconds(),
            average_active_sessions: sums.profile.seconds().share_of(duration_s),
            cpus: cpus_by_host.into_values().try_fold(0u32, |sum, cpus| sum.checked_add(cpus?)),
            idle_s: sums.idle.seconds(),
            span_s: sources()
                .all(is_trace)
                .then(|| Seconds(sums.profile.seconds().0 + sums.idle.seconds().0)),
            background_s: sums.background.seconds(),
            filters: filter.arguments(),
            sources: sources().map(SourceReport::from).collect(),
            warnings: Vec::new(),
            notes: Vec::new(),
            findings: Vec::new(),
            cost: sums.cost(&catalog, warnings::lost_events(&losses)),
            losses,
            counts_only_blocked_waits: sources().any(|source| source.wait_counts == WaitCounts::Blocked),
            statements_sum_to_db_time: !sums.unsplit.values().any(|it| it.has_statement_breakdown),
            waits: sums
                .details
                .waits
                .list(&catalog.names, |name| Some(profile.iter().find(|row| row.name == name)?.seconds)),
            io: sums.io.list(&catalog.names),
            statistics: sums.statistics.list(duration_s, sums.coverage.stretches().count()),
            periods: periods::list(&sums, &catalog, epoch),
            hosts: sums.hosts.list(&sums.profile, &sums.coverage, &catalog),
            profile,
            idle,
            background: sums.background.rows(&catalog.names),
            background_roles: sessions::roles(&sums, &catalog),
            sessions: sessions::list(&sums, &catalog),
            clients: sums.clients.list(&catalog, &sums.session_ranges),
            statements,
            call_tree,
            blocking: sums.blocking.list(&sums.coverage, &catalog, epoch),
            slow_calls: sums.slow_calls.list(&catalog, epoch),
            slow_calls_omitted: sums.slow_calls.omitted,
            timeline: sums
                .timeline
                .take()
                .and_then(|it| it.finish(&catalog.names, &union, window.range, in_order)),
            heat_maps,
        };
        report.warnings = [warnings::of_report(&report), caveats].concat();
        report.notes = warnings::notes(&report);
        report.findings = findings::list(&findings::Facts::new(&report, &sums, &catalog));
        Ok(report)
    }

    /// Also gives the range that is covered.
    pub(super) fn check(&mut self) -> Result<(Epoch, Range), Error> {
        self.error.take().map_or(Ok(()), Err)?;
        let epoch = self.epoch.ok_or(Error::NoSource)?;
        self.recorded.refuse_duplicates()?;
        if self.purpose != Purpose::Moment {
            self.filter.check_matches(&self.catalog)?;
        }
        Ok((epoch, self.covered(epoch)?))
    }

    /// The range of the records that the time filter took.
    fn covered(&self, epoch: Epoch) -> Result<Range, Error> {
        let nothing = Range { start: epoch.start, end: epoch.start };
        let asked =
            Filter { from: self.filter.from, to: self.filter.to, ..Filter::default() }.arguments().join(" ");
        let has_time = self.sums.coverage.has_totals() == self.recorded.has_totals();
        match self.sums.coverage.hull().filter(|&covered| has_time && !self.window.ended_before(covered)) {
            Some(covered) => Ok(covered),
            None if self.filter.times().next().is_none() => Ok(nothing),
            None if self.missed_window && !self.sums.coverage.has_totals() => {
                Err(Error::NarrowRange { asked })
            }
            None => Err(match self.gap_around(self.window.range) {
                Some(gap) => Error::InGap { asked, gap: epoch.describe(gap) },
                None => Error::EmptyRange {
                    asked,
                    recorded: epoch.describe(self.recorded.hull().unwrap_or(nothing)),
                },
            }),
        }
    }

    fn gap_around(&self, range: Range) -> Option<Range> {
        let recorded = self.recorded.union();
        let mut gaps = recorded.windows(2).map(|pair| Range { start: pair[0].end, end: pair[1].start });
        gaps.find(|gap| gap.overlap(range) > 0)
    }

    pub(super) fn has_overlap(&self) -> bool {
        let instance = |source: usize| {
            let source = &self.catalog.sources[source].source;
            (!is_trace(source)).then_some((&source.boot_id, source.instance.as_ref()?, &source.host))
        };
        self.sums.coverage.clash(instance).is_some()
    }

    /// Warnings about the inputs and the filter, which the report's own figures do not show.
    fn caveats(&self) -> Vec<String> {
        let has_totals = self.recorded.has_totals();
        let is_empty =
            [&self.sums.profile, &self.sums.idle, &self.sums.background].iter().all(|it| it.is_empty());
        [
            (!has_totals, "The input has no totals of time, so the profile is empty."),
            (
                has_totals && is_empty,
                "Each filter matches something, but no time matches all of them together.",
            ),
            (self.has_overlap(), warnings::OVERLAP),
            (self.sums.lacks_cpu(&self.catalog), warnings::NO_CPU),
            (
                self.sums.blurred,
                "Some counters and latencies were kept for intervals that reach outside this time range, so \
                 they fit it only roughly. Times are exact.",
            ),
        ]
        .into_iter()
        .filter(|&(applies, _)| applies)
        .map(|(_, sentence)| sentence.to_owned())
        .collect()
    }
}
