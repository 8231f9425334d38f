//! Which of a report's sums each record goes to.

use waitscope_model::{Dimension, Metric, Record};

use super::Fold;
use crate::coverage::{Range, Stretch};
use crate::sums::Place;

impl Fold {
    pub(super) fn add_to_report(&mut self, record: &Record, stretch: Stretch, range: Range) {
        if let Some(slots) = &mut self.sums.slots {
            slots.add(&mut self.catalog, &self.filter, stretch.source, range, record);
        }
        let select = |subject| self.catalog.select(stretch.source, subject, &self.filter);
        let place = |subject| select(subject).map(|who| Place { stretch, range, who });
        match record {
            Record::Total(total) => {
                if let Some(place) = place(total.key.subject) {
                    self.sums.add_total(&mut self.catalog, place, total);
                }
            }
            Record::Counter(counter) => {
                if matches!(counter.metric, Metric::ProbeNanos | Metric::RecorderNanos) {
                    self.sums.add_cost(stretch, range, counter);
                } else if let Some(place) = place(counter.subject) {
                    self.sums.add_counter(&self.catalog, place, counter);
                }
            }
            // A recording's waits are counted in its totals, and their lengths are only for heat maps.
            Record::Histogram(histogram)
                if histogram.subject.label.is_some()
                    && self.catalog.sources[stretch.source].source.knows(Dimension::State) => {}
            Record::Histogram(histogram) => {
                if let Some(who) = select(histogram.subject) {
                    self.sums.add_histogram(
                        &self.catalog,
                        who,
                        self.catalog.row_of(stretch.source, histogram.subject),
                        histogram,
                    );
                }
            }
            Record::Detail(detail) => {
                if let Some(place) = place(detail.subject) {
                    self.sums.add_detail(
                        place,
                        self.catalog.row_of(stretch.source, detail.subject),
                        (**detail).clone(),
                    );
                }
            }
            Record::Span(span) => {
                if let Some(place) = place(span.subject) {
                    self.sums.slow_calls.add_call(&mut self.catalog, place, span);
                }
            }
            Record::Blocking(tree) if tree.waiters.iter().any(|waiter| select(waiter.subject).is_some()) => {
                self.sums.blocking.add(stretch.source, range.start, (**tree).clone());
            }
            _ => {}
        }
    }
}
