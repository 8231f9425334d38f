//! How long single waits took, and which file and object they were for.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use serde::Serialize;
use waitscope_model::{Bounds, Distribution, Nanos};

use crate::profile::Names;
use crate::{RowKind, Seconds};

/// Of one event. Later ones are summed as unknown.
const MOST_SEGMENTS: usize = 200;

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct WaitReport {
    pub name: String,
    pub class: String,
    pub kind: RowKind,
    pub count: u64,
    pub max_s: Option<Seconds>,
    /// Its counts come from rounded shares.
    pub estimated: bool,
    pub histogram: Vec<Bucket>,
    pub segments: Vec<Segment>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Bucket {
    pub from_s: Seconds,
    /// `None` for all that is longer.
    pub to_s: Option<Seconds>,
    pub count: u64,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Segment {
    pub file: Option<u32>,
    pub object: Option<u32>,
    pub count: u64,
    pub seconds: Seconds,
}

type SegmentId = (Option<u32>, Option<u32>);

/// By row.
#[derive(Default)]
pub(crate) struct Waits {
    pub distributions: BTreeMap<u32, Distribution>,
    segments: BTreeMap<u32, BTreeMap<SegmentId, (u64, i128)>>,
}

/// A source's own buckets are kept. Ours are many, and are joined to one for each power of two of microseconds.
pub(crate) fn histogram(distribution: &Distribution) -> Vec<Bucket> {
    let mut counts = BTreeMap::<(Nanos, Nanos), u64>::new();
    for &(bucket, count) in &distribution.buckets {
        let range = distribution.bounds.range_of(bucket);
        let key = match (&distribution.bounds, (range.start / 1000).checked_ilog2()) {
            (Bounds::Listed(_), _) => (range.start, range.end),
            (_, Some(power)) => (1000 << power, (1000u64 << power).saturating_mul(2)),
            _ => (0, 1000),
        };
        let sum = counts.entry(key).or_default();
        *sum = sum.saturating_add(count);
    }
    let bucket = |((from, to), count): ((Nanos, Nanos), u64)| Bucket {
        from_s: Seconds(from.into()),
        to_s: (to != Nanos::MAX).then_some(Seconds(to.into())),
        count,
    };
    counts.into_iter().map(bucket).collect()
}

impl Waits {
    pub fn measure(&mut self, row: u32, distribution: &Distribution) {
        self.distributions.entry(row).or_default().merge(distribution);
    }

    pub fn locate(&mut self, row: u32, id: SegmentId, count: u64, nanos: Nanos) {
        let segments = self.segments.entry(row).or_default();
        let id = if segments.len() < MOST_SEGMENTS || segments.contains_key(&id) { id } else { (None, None) };
        let sum = segments.entry(id).or_default();
        *sum = (sum.0.saturating_add(count), sum.1 + i128::from(nanos));
    }

    /// In the order of `rank`, which gives the time of an event by its name.
    pub fn list(&self, names: &Names, rank: impl Fn(&str) -> Option<Seconds>) -> Vec<WaitReport> {
        let report = |(&row, distribution): (&u32, &Distribution)| {
            let name = names.row_name(row);
            let segment = |(&(file, object), &(count, nanos)): (&SegmentId, &(u64, i128))| Segment {
                file,
                object,
                count,
                seconds: Seconds(nanos),
            };
            let mut segments: Vec<_> = self.segments.get(&row).into_iter().flatten().map(segment).collect();
            segments.sort_by_key(|it| Reverse(it.seconds));
            WaitReport {
                name: name.name.clone(),
                class: name.class.clone(),
                kind: name.kind,
                count: distribution.count(),
                max_s: distribution.extremes.map(|(_, longest)| Seconds(longest.into())),
                estimated: distribution.extremes.is_none(),
                histogram: histogram(distribution),
                segments,
            }
        };
        let mut list: Vec<_> = self.distributions.iter().map(report).collect();
        list.sort_by_cached_key(|it| (Reverse(rank(&it.name)), it.name.clone()));
        list
    }
}
