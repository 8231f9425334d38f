//! Counts the lengths of waits or executions. Its buckets are dense, so that adding one needs no search.

use waitscope_model::{Bounds, Distribution, Nanos};

const BOUNDS: Bounds = Bounds::Microseconds;

pub struct Lengths {
    first_bucket: u16,
    counts: Vec<u64>,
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
        self.counts[usize::from(bucket - self.first_bucket)] += 1;
    }

    #[cold]
    fn reach(&mut self, bucket: u16) {
        self.counts.splice(..0, std::iter::repeat_n(0, self.first_bucket.saturating_sub(bucket).into()));
        self.first_bucket = self.first_bucket.min(bucket);
        self.counts.resize(self.counts.len().max(usize::from(bucket - self.first_bucket) + 1), 0);
    }
}

impl From<Lengths> for Distribution {
    fn from(lengths: Lengths) -> Self {
        let buckets = (lengths.first_bucket..).zip(lengths.counts).filter(|&(_, count)| count > 0).collect();
        Self { bounds: BOUNDS, buckets, extremes: Some((lengths.least, lengths.greatest)) }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn it_counts_as_a_distribution_does(values in prop::collection::vec(0..1u64 << 40, 1..50)) {
            let (mut dense, mut sparse) = (Lengths::around(values[0]), Distribution { bounds: BOUNDS, ..Distribution::default() });
            for value in values {
                dense.record(value);
                sparse.record(value);
            }
            prop_assert_eq!(Distribution::from(dense), sparse);
        }
    }
}
