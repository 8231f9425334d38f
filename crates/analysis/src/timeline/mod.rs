//! The report's sums again, by bucket of time, so that a page can redo them for any run of buckets.
//!
//! A record goes to the bucket that holds its middle, which is the time filter's rule too. So the sum
//! of some buckets equals the report that `--from` and `--to` give for their edges.

mod builder;
mod series;

use std::collections::BTreeMap;

use serde::Serialize;
use waitscope_model::{Metric, Work};

pub(crate) use builder::Builder;
pub(crate) use series::Measure;

use crate::{RowName, Seconds, WallTime};

/// Whose sums a series holds. The numbers mean something only within one report.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Owner {
    Instance,
    Statement(Option<usize>),
    Session(Option<usize>),
    Role(Option<usize>),
}

#[derive(Clone, Debug, Serialize)]
pub struct Timeline {
    pub bucket_s: Seconds,
    /// How much of each bucket was recorded.
    pub covered_s: Vec<Seconds>,
    /// One more than there are buckets.
    pub edges: Vec<Edge>,
    pub quantities: Vec<Quantity>,
    /// The instance's series is always whole. Only the largest of the other owners have one.
    #[serde(skip)]
    pub series: BTreeMap<Owner, Series>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Edge {
    pub offset_s: Seconds,
    pub time: Option<WallTime>,
    /// The value for `--from` or `--to` that cuts here, if there is one.
    pub argument: Option<String>,
}

/// What a point measures.
#[derive(Clone, Debug, Serialize)]
#[serde(untagged)]
pub enum Quantity {
    Time {
        work: Work,
        row: RowName,
        /// The part and the steps of its cause, each with whether it is known.
        path: Vec<(String, bool)>,
        /// Not busy time, for a background role.
        asleep: bool,
    },
    /// A count of samples, which divide the time on the CPU.
    Samples {
        /// The parts that they make below `on CPU`.
        layer: [(String, bool); 2],
        /// They are also of the time that has a shortage of memory for its cause.
        is_shortage: bool,
    },
    Counter {
        metric: Metric,
    },
}

#[derive(Clone, Debug, Serialize)]
pub struct Series {
    /// Ascending by bucket.
    pub points: Vec<Point>,
    /// The first and last bucket whose points were dropped to bound memory. Sums that touch them are
    /// unknown.
    pub gap: Option<(usize, usize)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Point {
    pub bucket: usize,
    /// A position in [`Timeline::quantities`].
    pub quantity: usize,
    /// Nanoseconds, or a counter's value.
    pub amount: i128,
    pub waits: Option<u64>,
    /// Some of the time has no count of waits, so that no sum with it has one.
    pub uncounted: bool,
    pub estimated: bool,
    pub cause_estimated: bool,
}

/// An array, since points are most of a page: `[bucket, quantity, amount, flags, waits]`, with 1 in
/// the flags for estimated, 2 for uncounted and 4 for an estimated cause. Zero flags and absent waits
/// at the end are left off.
impl Serialize for Point {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let flags = i128::from(self.estimated)
            + 2 * i128::from(self.uncounted)
            + 4 * i128::from(self.cause_estimated);
        let fields =
            [self.bucket as i128, self.quantity as i128, self.amount, flags, self.waits.unwrap_or(0).into()];
        let length = if self.waits.is_some() { 5 } else { 3 + usize::from(flags != 0) };
        serializer.collect_seq(&fields[..length])
    }
}
