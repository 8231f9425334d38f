//! Sorting a distribution of any bounds into rows of powers of two.
//!
//! A row is named by its [power](Bounds::power_of), so that rows of nanoseconds, microseconds and milliseconds line up.

use serde::Serialize;
use waitscope_model::{Bounds, Distribution, Interval, Nanos, TimeSum};

const UNITS: [Nanos; 4] = [1_000_000_000, 1_000_000, 1000, 1];

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Cell {
    pub count: u64,
    pub nanos: Nanos,
}

impl Cell {
    pub fn add(&mut self, other: Self) {
        (self.count, self.nanos) =
            (self.count.saturating_add(other.count), self.nanos.saturating_add(other.nanos));
    }

    pub fn sum(cells: impl IntoIterator<Item = Self>) -> Self {
        let mut sum = Self::default();
        cells.into_iter().for_each(|cell| sum.add(cell));
        sum
    }
}

/// How well the time waited is known, best first.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Timing {
    #[default]
    Exact,
    /// Each column's sum is the source's own, and is shared among the rows by their counts.
    Divided,
    Estimated,
    /// The values are means.
    Unknown,
}

/// What must be said of some cells.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Quality {
    pub timing: Timing,
    /// The finest and the coarsest of which the rows' bounds are powers of two.
    pub units: Option<(Nanos, Nanos)>,
    /// The row of the longest bucket that starts at 0. No row under it is known apart from it.
    pub floor: u8,
    /// Operations whose bucket reaches over several rows.
    pub vague: u64,
}

impl Quality {
    pub fn merge(&mut self, other: Self) {
        let both =
            |ours: (Nanos, Nanos), theirs: (Nanos, Nanos)| (ours.0.min(theirs.0), ours.1.max(theirs.1));
        self.units = self.units.into_iter().chain(other.units).reduce(both);
        (self.timing, self.floor) = (self.timing.max(other.timing), self.floor.max(other.floor));
        self.vague = self.vague.saturating_add(other.vague);
    }
}

/// The row of all that is under one `unit`.
pub(super) fn lowest_row(unit: Nanos) -> u8 {
    10 * unit.ilog(1000) as u8
}

pub(super) fn end_of_row(row: u8, unit: Nanos) -> i128 {
    i128::from(unit) << row.saturating_sub(lowest_row(unit))
}

fn unit_of(bounds: &Bounds) -> Nanos {
    let divides = |edges: &[Nanos], unit| edges.iter().all(|&edge| edge % unit == 0 || edge == Nanos::MAX);
    match bounds {
        Bounds::LogLinear => 1,
        Bounds::Microseconds | Bounds::Doublings => 1000,
        Bounds::Listed(edges) => UNITS.into_iter().find(|&unit| divides(edges, unit)).unwrap_or(1),
    }
}

/// For a bucket of one doubling, it is 1.5 times the start, as in PyLatencyMap.
fn typical(bucket: Interval) -> f64 {
    let (start, end) = (bucket.start as f64, bucket.end as f64);
    if bucket.start == 0 && bucket.end < Nanos::MAX {
        0.75 * end
    } else {
        (start + end.min(2.0 * start)) / 2.0
    }
}

/// Leaves the rows in `cells`, ascending.
pub(super) fn sort(distribution: &Distribution, cells: &mut Vec<(u8, Cell)>) -> Quality {
    let (unit, mut quality) = (unit_of(&distribution.bounds), Quality::default());
    cells.clear();
    for &(bucket, count) in distribution.buckets.iter().filter(|&&(_, count)| count > 0) {
        let range = distribution.bounds.range_of(bucket);
        let length = typical(range);
        let row = lowest_row(unit) + (u64::BITS - (length as Nanos / unit).leading_zeros()) as u8;
        // Oracle writes 1 ms for 1024 µs.
        let (from, to) = (end_of_row(row, unit) * 19 / 40, end_of_row(row, unit) * 21 / 20);
        if range.start == 0 {
            quality.floor = row;
        } else if i128::from(range.start) < from || i128::from(range.end) > to {
            quality.vague = quality.vague.saturating_add(count);
        }
        let cell = Cell { count, nanos: (length * count as f64) as Nanos };
        match cells.last_mut() {
            Some((last, sum)) if *last == row => sum.add(cell),
            _ => cells.push((row, cell)),
        }
    }
    if !cells.is_empty() {
        (quality.units, quality.timing) = (Some((unit, unit)), settle_time(&distribution.time, cells));
    }
    quality
}

/// Puts what is known in place of the estimates.
fn settle_time(time: &TimeSum, cells: &mut [(u8, Cell)]) -> Timing {
    if let TimeSum::ByPower(sums) = time
        && sums.iter().map(|it| it.0).eq(cells.iter().map(|it| it.0))
    {
        cells.iter_mut().zip(sums).for_each(|((_, cell), &(_, nanos))| cell.nanos = nanos);
        return Timing::Exact;
    }
    let Some(whole) = time.whole() else {
        return if *time == TimeSum::OfMeans { Timing::Unknown } else { Timing::Estimated };
    };
    // Shares of what is left leave no remainder.
    let weight = |cell: &Cell| u128::from(cell.nanos.max(1));
    let (mut left, mut weights) = (u128::from(whole), cells.iter().map(|it| weight(&it.1)).sum::<u128>());
    for (_, cell) in cells {
        let share = left * weight(cell) / weights;
        (left, weights, cell.nanos) = (left - share, weights - weight(cell), share as Nanos);
    }
    Timing::Divided
}
