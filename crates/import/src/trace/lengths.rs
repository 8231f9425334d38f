//! Counts the lengths of waits or executions. Its buckets are dense, so that adding one needs no search.

use waitscope_model::{Bounds, Distribution, Nanos, TimeSum};

const BOUNDS: Bounds = Bounds::Microseconds;

pub struct Lengths {
    first_bucket: u16,
    /// Each with its time.
    counts: Vec<(u64, Nanos)>,
    least: Nanos,
    greatest: Nanos,
}

impl Lengths {
    /// It is about to be given `first`.
    pub fn around(first: Nanos) -> Self {
        Self { first_bucket: BOUNDS.bucket_of(first), counts: Vec::new(), least: first, greatest: first }
    }

    #[inline]
    pub fn record(&mut self, nanos: Nanos) {
        (self.least, self.greatest) = (self.least.min(nanos), self.greatest.max(nanos));
        let bucket = BOUNDS.bucket_of(nanos);
        if usize::from(bucket.wrapping_sub(self.first_bucket)) >= self.counts.len() {
            self.reach(bucket);
        }
        let (count, time) = &mut self.counts[usize::from(bucket - self.first_bucket)];
        (*count, *time) = (*count + 1, time.saturating_add(nanos));
    }

    #[cold]
    fn reach(&mut self, bucket: u16) {
        self.counts.splice(..0, std::iter::repeat_n((0, 0), self.first_bucket.saturating_sub(bucket).into()));
        self.first_bucket = self.first_bucket.min(bucket);
        self.counts.resize(self.counts.len().max(usize::from(bucket - self.first_bucket) + 1), (0, 0));
    }
}

impl From<Lengths> for Distribution {
    fn from(lengths: Lengths) -> Self {
        let (mut buckets, mut time) = (Vec::new(), TimeSum::ByPower(Vec::new()));
        for (bucket, (count, nanos)) in (lengths.first_bucket..).zip(lengths.counts).filter(|it| it.1.0 > 0) {
            buckets.push((bucket, count));
            time.add(BOUNDS.power_of(BOUNDS.range_of(bucket).start), nanos);
        }
        Self { bounds: BOUNDS, buckets, extremes: Some((lengths.least, lengths.greatest)), time }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn it_counts_as_a_distribution_does(values in prop::collection::vec(0..1u64 << 40, 1..50)) {
            let (mut dense, mut sparse) = (Lengths::around(values[0]), Distribution::new(BOUNDS));
            for value in values {
                dense.record(value);
                sparse.record(value);
            }
            prop_assert_eq!(Distribution::from(dense), sparse);
        }
    }
}
