//! A segment's totals, counters and histograms, merged over time.

use std::collections::hash_map::Entry;
use std::hash::Hash;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use waitscope_model::{Bounds, Counter, Histogram, Interval, Metric, Record, Subject, Total, TotalKey};

use crate::layout::MAX_PAYLOAD;
use crate::payload::Sum;

/// Upper bounds on encoded sizes.
const SUM_BYTES: usize = 160;
const BUCKET_BYTES: usize = 16;

type HistogramKey = (u64, Subject, Option<Arc<str>>, Bounds, [bool; 2]);

/// Every key starts with a minute, so that a late record stays in its own. The flags keep known
/// counts, extremes and times from being merged with unknown ones.
#[derive(Default)]
pub struct Rollup {
    totals: FxHashMap<(u64, TotalKey, bool), Total>,
    counters: FxHashMap<(u64, Subject, Metric), Counter>,
    histograms: FxHashMap<HistogramKey, Histogram>,
    buckets: usize,
}

impl Rollup {
    pub fn add(&mut self, minute: u64, record: &Record) {
        match record {
            Record::Total(total) => {
                if let Some(sum) =
                    merge_into(&mut self.totals, (minute, total.key, total.count.is_some()), total)
                {
                    sum.interval = sum.interval.hull(total.interval);
                    sum.nanos = sum.nanos.saturating_add(total.nanos);
                    sum.count = sum.count.zip(total.count).map(|(ours, theirs)| ours.saturating_add(theirs));
                }
            }
            Record::Counter(counter) => {
                if let Some(sum) =
                    merge_into(&mut self.counters, (minute, counter.subject, counter.metric), counter)
                {
                    sum.interval = sum.interval.hull(counter.interval);
                    sum.value = sum.value.saturating_add(counter.value);
                }
            }
            Record::Histogram(histogram) => self.add_histogram(minute, histogram),
            _ => {}
        }
    }

    fn add_histogram(&mut self, minute: u64, histogram: &Histogram) {
        let added = &histogram.distribution;
        let known = [added.extremes.is_some(), !added.time.is_unknown()];
        let key = (minute, histogram.subject, histogram.device.clone(), added.bounds.clone(), known);
        self.buckets += match (merge_into(&mut self.histograms, key, histogram), &added.bounds) {
            (Some(sum), _) => {
                let before = sum.distribution.buckets.len();
                sum.interval = sum.interval.hull(histogram.interval);
                sum.distribution.merge(added);
                sum.distribution.buckets.len() - before
            }
            (None, Bounds::Listed(bounds)) => added.buckets.len() + bounds.len(),
            (None, _) => added.buckets.len(),
        };
    }

    /// Whether the segment should end early, for its rollup to fit in one chunk.
    pub fn is_full(&self) -> bool {
        let sums = self.totals.len() + self.counters.len() + self.histograms.len();
        sums * SUM_BYTES + self.buckets * BUCKET_BYTES > MAX_PAYLOAD / 2
    }

    pub fn into_sums(self) -> impl Iterator<Item = (Interval, Sum)> {
        let totals = sorted(self.totals, |&key| key).map(|sum| (sum.interval, Sum::Total(sum)));
        let counters = sorted(self.counters, |&key| key).map(|sum| (sum.interval, Sum::Counter(sum)));
        let histograms = sorted(self.histograms, |key| (key.0, key.1));
        totals.chain(counters).chain(histograms.map(|sum| (sum.interval, Sum::Histogram(sum))))
    }
}

/// The sum that `value` must be added to, or `None` if it became the first of its key.
fn merge_into<'a, K: Hash + Eq, V: Clone>(
    sums: &'a mut FxHashMap<K, V>,
    key: K,
    value: &V,
) -> Option<&'a mut V> {
    match sums.entry(key) {
        Entry::Occupied(sum) => Some(sum.into_mut()),
        Entry::Vacant(place) => {
            place.insert(value.clone());
            None
        }
    }
}

fn sorted<K, V, O: Ord>(sums: FxHashMap<K, V>, order: fn(&K) -> O) -> impl Iterator<Item = V> {
    let mut sums: Vec<_> = sums.into_iter().collect();
    sums.sort_unstable_by_key(|(key, _)| order(key));
    sums.into_iter().map(|(_, sum)| sum)
}
