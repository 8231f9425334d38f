//! A fold that also hands on each record that it takes.

use waitscope_model::{Counter, Metric, Record};

use super::Fold;
use crate::export::{Describer, Item};
use crate::{Error, Filter};

impl Fold {
    pub fn for_export(filter: Filter) -> Self {
        Self { taken: Some(Vec::new()), ..Self::new(filter, false) }
    }

    /// As [`add`](Self::add).
    pub fn export(&mut self, record: Record, visit: &mut impl FnMut(Item)) {
        let (window, mut taken) = (self.window.range, self.taken.take().unwrap_or_default());
        let has_begun = self.sums.coverage.has_totals();
        match (&record, self.stretch) {
            // A report has no use for single events.
            (Record::Event(event), Some(stretch)) => {
                let range = self.catalog.sources[stretch.source].shift.range(event.interval);
                taken.extend((range.start < window.end && range.end >= window.start).then_some(record));
            }
            _ => {
                self.taken = Some(taken);
                self.add(record);
                taken = self.taken.take().unwrap_or_default();
            }
        }
        if has_begun && window != self.window.range {
            self.error = Some(Error::TimeOnTwoDays);
        }
        if let Some((stretch, epoch)) = self.stretch.zip(self.epoch) {
            let Self { catalog, filter, .. } = self;
            taken.retain(|record| {
                let subject = match record {
                    Record::Counter(Counter {
                        metric: Metric::ProbeNanos | Metric::RecorderNanos, ..
                    }) => return true,
                    Record::Total(total) => total.key.subject,
                    Record::Counter(counter) => counter.subject,
                    Record::Span(span) => span.subject,
                    Record::Event(event) => event.subject,
                    _ => return false,
                };
                catalog.select(stretch.source, subject, filter).is_some()
            });
            let mut describer = Describer { catalog, source: stretch.source, epoch: epoch.start, visit };
            taken.drain(..).for_each(|record| describer.describe(&record));
        }
        self.taken = Some(taken);
    }
}
