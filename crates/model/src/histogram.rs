//! Latency distributions that merge without losing anything more.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::{Interval, Nanos, Subject, TimeSum};

/// The durations of a subject's calls, or with a label, of its waits, that ended in an interval.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Histogram {
    pub interval: Interval,
    pub subject: Subject,
    pub distribution: Distribution,
    /// With it, they are the times that the subject's requests spent in this block device.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub device: Option<Arc<str>>,
}

impl Histogram {
    pub fn new(interval: Interval, subject: Subject, distribution: Distribution) -> Self {
        Self { interval, subject, distribution, device: None }
    }
}

/// Where the buckets begin and end.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Bounds {
    /// Sixteen equal buckets to each power of two, so a bucket is at most 6.25% wide.
    #[default]
    LogLinear,
    /// Bucket `i` runs from element `i` up to element `i + 1`.
    Listed(Vec<Nanos>),
    /// As `LogLinear`, but in microseconds, for a source that has no finer times.
    Microseconds,
    /// One bucket to each power of two of microseconds, after one for all that is shorter.
    Doublings,
}

/// The [power](Bounds::power_of) of all that is under a microsecond.
pub const MICROSECOND_POWER: u8 = 10;

const STEP_BITS: u32 = 4;
const STEPS: u64 = 1 << STEP_BITS;

impl Bounds {
    /// The bucket that holds `value`. Values outside listed bounds go to the nearest bucket.
    #[inline]
    pub fn bucket_of(&self, value: Nanos) -> u16 {
        match self {
            Self::LogLinear => {
                let shift = (value | STEPS).ilog2() - STEP_BITS;
                (u64::from(shift) * STEPS + (value >> shift)) as u16
            }
            Self::Microseconds => Self::LogLinear.bucket_of(value / 1000),
            Self::Doublings => (self.power_of(value) - MICROSECOND_POWER).into(),
            Self::Listed(bounds) => {
                let above = bounds.partition_point(|&bound| bound <= value);
                above.min(bounds.len().saturating_sub(1)).saturating_sub(1) as u16
            }
        }
    }

    /// Names the doubling that holds `value`: the one that ends at about two to this power nanoseconds.
    /// No bucket but a listed one reaches over two.
    #[inline]
    pub fn power_of(&self, value: Nanos) -> u8 {
        let digits = |value: u64| (u64::BITS - value.leading_zeros()) as u8;
        if *self == Self::LogLinear { digits(value) } else { MICROSECOND_POWER + digits(value / 1000) }
    }

    pub fn range_of(&self, bucket: u16) -> Interval {
        Interval::new(self.lower_bound(bucket.into()), self.lower_bound(u64::from(bucket) + 1))
    }

    fn lower_bound(&self, bucket: u64) -> Nanos {
        match self {
            Self::LogLinear => {
                let shift = (bucket / STEPS).saturating_sub(1);
                let scale = 1u64.checked_shl(shift as u32).unwrap_or(Nanos::MAX);
                (bucket - shift * STEPS).saturating_mul(scale)
            }
            Self::Microseconds => Self::LogLinear.lower_bound(bucket).saturating_mul(1000),
            Self::Doublings if bucket == 0 => 0,
            Self::Doublings => 2u64.saturating_pow(bucket as u32 - 1).saturating_mul(1000),
            Self::Listed(bounds) => bounds.get(bucket as usize).or(bounds.last()).copied().unwrap_or(0),
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Distribution {
    pub bounds: Bounds,
    /// The buckets that are not empty, ascending, each with its count.
    pub buckets: Vec<(u16, u64)>,
    /// The exact least and greatest value, where they are known.
    pub extremes: Option<(Nanos, Nanos)>,
    #[serde(default, skip_serializing_if = "TimeSum::is_unknown")]
    pub time: TimeSum,
}

impl Distribution {
    pub fn new(bounds: Bounds) -> Self {
        Self { bounds, ..Self::default() }
    }

    #[inline]
    pub fn record(&mut self, value: Nanos) {
        if self.buckets.is_empty() {
            self.time = TimeSum::ByPower(Vec::new());
        }
        self.time.add(self.bounds.power_of(value), value);
        self.widen(Some((value, value)));
        self.add(self.bounds.bucket_of(value), 1);
    }

    /// Adds `other`. Buckets of other bounds go where their middles fall.
    pub fn merge(&mut self, other: &Self) {
        if other.buckets.is_empty() {
            return;
        }
        if self.buckets.is_empty() {
            (self.bounds, self.time) = (other.bounds.clone(), other.time.clone());
        } else {
            self.time.merge(&other.time, self.bounds == other.bounds);
        }
        self.widen(other.extremes);
        if self.bounds != other.bounds {
            for &(bucket, count) in &other.buckets {
                let range = other.bounds.range_of(bucket);
                self.add(self.bounds.bucket_of(range.start + range.duration() / 2), count);
            }
            return;
        }
        // Both are ascending, so each is mostly found a step after the one before.
        let mut at = 0;
        for &(bucket, count) in &other.buckets {
            at += self.buckets[at..].iter().take_while(|(own, _)| *own < bucket).count();
            match self.buckets.get_mut(at) {
                Some((own, sum)) if *own == bucket => *sum = sum.saturating_add(count),
                _ => self.add(bucket, count),
            }
        }
    }

    pub fn count(&self) -> u64 {
        self.buckets.iter().fold(0, |sum, &(_, count)| sum.saturating_add(count))
    }

    /// The value of rank `fraction` (0.5 for the median), interpolated within its bucket.
    pub fn quantile(&self, fraction: f64) -> Option<Nanos> {
        let total = self.count();
        let rank = ((total as f64 * fraction).ceil() as u64).max(1);
        let (least, greatest) = self.extremes.unwrap_or((0, Nanos::MAX));
        if rank == total && self.extremes.is_some() {
            return Some(greatest);
        }
        let mut below = 0u64;
        for &(bucket, count) in &self.buckets {
            if below.saturating_add(count) >= rank {
                let range = self.bounds.range_of(bucket);
                let range = Interval::new(range.start.max(least), range.end.min(greatest));
                let within = ((rank - below) as f64 - 0.5) / count as f64;
                return Some(range.start.saturating_add((range.duration() as f64 * within) as Nanos));
            }
            below += count;
        }
        None
    }

    #[inline]
    fn widen(&mut self, extremes: Option<(Nanos, Nanos)>) {
        self.extremes = match (self.extremes, extremes) {
            _ if self.buckets.is_empty() => extremes,
            (Some(ours), Some(theirs)) => Some((ours.0.min(theirs.0), ours.1.max(theirs.1))),
            _ => None,
        };
    }

    #[inline]
    fn add(&mut self, bucket: u16, count: u64) {
        match self.buckets.binary_search_by_key(&bucket, |&(bucket, _)| bucket) {
            Ok(at) => self.buckets[at].1 = self.buckets[at].1.saturating_add(count),
            Err(at) => self.buckets.insert(at, (bucket, count)),
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn of(values: &[Nanos]) -> Distribution {
        let mut distribution = Distribution::default();
        values.iter().for_each(|&value| distribution.record(value));
        distribution
    }

    fn durations() -> impl Strategy<Value = Vec<Nanos>> {
        prop::collection::vec((0..u64::MAX, 1..64u32).prop_map(|(value, shift)| value >> shift), 1..200)
    }

    proptest! {
        #[test]
        fn a_value_lies_in_its_bucket(values in durations()) {
            for value in values {
                for bounds in [Bounds::LogLinear, Bounds::Microseconds, Bounds::Doublings] {
                    let range = bounds.range_of(bounds.bucket_of(value));
                    prop_assert!(range.start <= value && value < range.end);
                    prop_assert_eq!(bounds.power_of(range.start), bounds.power_of(range.end - 1));
                }
            }
        }

        #[test]
        fn merging_equals_recording_together(first in durations(), second in durations()) {
            let mut merged = of(&first);
            merged.merge(&of(&second));
            prop_assert_eq!(merged, of(&[first, second].concat()));
        }

        #[test]
        fn quantiles_are_within_one_bucket(mut values in durations(), fraction in 0.01..1.0f64) {
            let estimate = of(&values).quantile(fraction).unwrap();
            values.sort_unstable();
            let exact = values[(values.len() as f64 * fraction).ceil() as usize - 1];
            prop_assert!(estimate.abs_diff(exact) <= exact / 16 + 1);
        }
    }

    #[test]
    fn listed_bounds_keep_their_buckets() {
        let listed = Distribution {
            bounds: Bounds::Listed(vec![0, 1000, 2000, 4000]),
            buckets: vec![(0, 9), (2, 1)],
            ..Distribution::default()
        };
        let mut merged = Distribution::default();
        merged.merge(&listed);
        assert_eq!(merged, listed);
        assert_eq!(merged.quantile(1.0), Some(3000));
        assert_eq!(Distribution::default().quantile(0.5), None);
    }
}
