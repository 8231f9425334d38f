//! A fold that ends in a profile of stacks.

use waitscope_model::{Breakdown, Metric, Record, State, Subject, Work};

use super::{Fold, Purpose};
use crate::coverage::{Range, Stretch};
use crate::cpu::{Activity, CpuOptions, CpuProfile, Setting};
use crate::{Error, Filter, Seconds, SourceReport, warnings};

impl Fold {
    pub fn for_stacks(filter: Filter, options: CpuOptions) -> Self {
        Self { purpose: Purpose::Stacks, wants_stacks: options, ..Self::new(filter, false) }
    }

    pub(super) fn add_to_stacks(&mut self, record: &Record, stretch: Stretch, range: Range) {
        let Self { catalog, filter, sums, .. } = self;
        let source = stretch.source;
        let place = |subject: Subject, work: Work, is_blocked| {
            let activity =
                Activity { source, is_blocked, work: work.into(), wait: catalog.row_of(source, subject) };
            catalog.select(source, subject, filter).map(|who| (activity, who))
        };
        let has_sleeps = || catalog.sources[source].source.sampling.as_ref().is_some_and(|it| it.has_sleeps);
        match record {
            Record::Sample(sample) => {
                if let Some((activity, who)) = place(sample.subject, sample.work, sample.is_blocked) {
                    sums.samples.add(catalog, activity, who, sample);
                }
            }
            Record::Total(total)
                if (total.key.state, total.key.breakdown) == (Some(State::Blocked), Breakdown::Main)
                    && has_sleeps() =>
            {
                if let Some((activity, who)) = place(total.key.subject, total.key.work, true) {
                    sums.samples.add_blocked(catalog, activity, who, total.nanos);
                }
            }
            Record::Counter(counter) => match counter.metric {
                Metric::ProbeNanos | Metric::RecorderNanos => sums.add_cost(stretch, range, counter),
                Metric::PrintedSamples => sums.samples.printed_samples = Some(counter.value),
                Metric::PrintedTotal(stack) => {
                    let stack = catalog.stacks.position(source, stack);
                    let function = catalog.stacks.chain(stack).innermost();
                    *sums.samples.printed_totals.entry(function).or_default() += counter.value as f64;
                }
                _ => {}
            },
            _ => {}
        }
    }

    pub fn finish_stacks(mut self) -> Result<CpuProfile, Error> {
        let (epoch, covered) = self.check()?;
        let losses = self.lasting_losses.clone().list_with(self.sums.passing_losses.clone());
        let mut warnings: Vec<_> = losses.iter().flat_map(warnings::of_loss).collect();
        warnings.extend(self.has_overlap().then(|| warnings::OVERLAP.to_owned()));
        let has_clock = self.sources().iter().all(|source| source.clock.is_some());
        let duration: Seconds = self.sums.coverage.union().iter().map(|it| Seconds(it.duration())).sum();
        let setting = Setting {
            from: epoch.wall_time(covered.start).filter(|_| has_clock),
            to: epoch.wall_time(covered.end).filter(|_| has_clock),
            duration_s: Some(duration).filter(|it| it.0 > 0),
            filters: self.filter.arguments(),
            sources: self.sources().into_iter().map(SourceReport::from).collect(),
            warnings,
            cost: self.sums.cost(&self.catalog, warnings::lost_events(&losses)),
            losses,
        };
        CpuProfile::new(&self.catalog, self.sums.samples, &self.wants_stacks, setting)
    }
}
