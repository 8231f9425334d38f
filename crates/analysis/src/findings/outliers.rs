//! `outliers`: a few very slow waits among many fast ones, which an average hides.

use waitscope_model::{Bounds, Distribution, MILLISECOND, Nanos};

use super::{
    Draft, Facts, Gravity, Rule,
    group::{Group, time},
    habits::{self, Habit},
    slice::Slice,
};
use crate::details::Details;
use crate::profile::Names;
use crate::units::{count, plural};
use crate::{RowKind, RowName, Seconds};

const MANY_WAITS: u64 = 20;
/// An outlier is this many times the median, and at least this long.
const FACTOR: Nanos = 20;
const SHORTEST: Nanos = 10 * MILLISECOND;
/// Outliers are at most this share of the waits, and at least this share of their time.
const FEW: f64 = 0.1;
const MUCH: f64 = 0.3;

pub(super) const RULE: Rule = Rule {
    claim: |slice, _| (slice.habit == Some(Habit::Outlier)).then(|| slice.row.name.clone()),
    describe,
};

/// The slow end of one event's waits.
pub(super) struct Tail<'a> {
    row: u32,
    name: &'a RowName,
    all: &'a Distribution,
    median: Nanos,
}

/// The number of waits from `limit` up, and their share of the time.
fn beyond(distribution: &Distribution, limit: Nanos) -> (u64, f64) {
    let (mut slow, mut slow_time, mut all_time) = (0u64, 0.0, 0.0);
    for &(bucket, count) in &distribution.buckets {
        let range = distribution.bounds.range_of(bucket);
        let time = (range.start + range.duration() / 2) as f64 * count as f64;
        all_time += time;
        if range.start >= limit {
            (slow, slow_time) = (slow.saturating_add(count), slow_time + time);
        }
    }
    (slow, slow_time / all_time.max(1.0))
}

pub(super) fn tails<'a>(details: &'a Details, names: &'a Names) -> Vec<Tail<'a>> {
    let tail = |(&row, all): (&u32, &'a Distribution)| {
        let tail = Tail { row, name: names.row_name(row), all, median: all.quantile(0.5)? };
        let (slow, share) = beyond(all, tail.limit());
        // One long wait for a lock is a matter for that rule, and coarse buckets hide the slow end.
        let can_tell = !matches!(all.bounds, Bounds::Listed(_))
            && !matches!(tail.name.kind, RowKind::Idle | RowKind::Lock | RowKind::Sleep);
        (can_tell && all.count() >= MANY_WAITS && slow as f64 <= all.count() as f64 * FEW && share >= MUCH)
            .then_some(tail)
    };
    details.waits.distributions.iter().filter_map(tail).collect()
}

impl Tail<'_> {
    pub fn is_of(&self, row: &RowName) -> bool {
        self.name == row
    }

    fn limit(&self) -> Nanos {
        self.median.saturating_mul(FACTOR).max(SHORTEST)
    }

    /// In the slices of the statement that `details` are of.
    pub fn mark(&self, slices: &mut Vec<Slice>, details: &Details) {
        if let Some(own) = details.waits.distributions.get(&self.row) {
            let all: i128 =
                slices.iter().filter(|slice| slice.row == self.name).map(|slice| slice.nanos).sum();
            habits::carve(
                slices,
                Habit::Outlier,
                (all as f64 * beyond(own, self.limit()).1) as i128,
                |slice| slice.row == self.name,
            );
        }
    }
}

fn describe(group: &Group, facts: &Facts) -> Draft {
    let name = &group.0[0].row.name;
    let tail = facts.tails.iter().find(|tail| tail.name.name == *name);
    let nanos = |nanos: Nanos| time(Seconds(nanos.into()));
    let (few, evidence) = tail.map_or_else(Default::default, |tail| {
        let few = format!(
            "{} of {}",
            count(beyond(tail.all, tail.limit()).0 as f64),
            plural(tail.all.count() as usize, "wait")
        );
        let longest = tail.all.extremes.map_or(0, |(_, longest)| longest);
        (
            few,
            vec![format!(
                "Half of all took at most {}. These took over {}, and the longest {}.",
                nanos(tail.median),
                nanos(tail.limit()),
                nanos(longest)
            )],
        )
    });
    Draft {
        kind: "outliers",
        gravity: Gravity::Abnormal,
        text: format!("A few very slow waits for \"{name}\" cost about {}: just {few}{}.", group.amount(facts), group.mostly_in(facts)),
        culprit: Some(name.clone()),
        evidence,
        next: "Find what else happened at those moments, such as a stall of the storage or a backup. Fewer waits would gain little.".to_owned(),
    }
}
