//! The histograms that a tool printed at one time.

use std::collections::BTreeMap;

use waitscope_model::{Bounds, Distribution, Nanos, TimeSum};

use super::{Counts, line::Values, stamps::Wall};

/// No table of a tool has more.
pub const MOST_ROWS: usize = 2000;

/// Counts by their least and greatest latency.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Table {
    pub counts: BTreeMap<(Nanos, Nanos), u64>,
    pub time: Option<Nanos>,
}

impl Table {
    pub fn add(&mut self, from: u64, to: u64, unit: Nanos, count: u64) {
        if count > 0
            && (self.counts.len() < MOST_ROWS
                || self.counts.contains_key(&(from.saturating_mul(unit), to.saturating_mul(unit))))
        {
            let sum = self.counts.entry((from.saturating_mul(unit), to.saturating_mul(unit))).or_default();
            *sum = sum.saturating_add(count);
        }
    }

    /// Gives how many values were negative, which a clock that differs between CPUs can cause.
    pub fn add_rows(&mut self, rows: &[(Values, u64)], unit: Nanos) -> u64 {
        let start = |row: &(Values, u64)| if let Values::From(from) = row.0 { Some(from) } else { None };
        let starts: Vec<_> = rows.iter().filter_map(start).collect();
        // SystemTap leaves empty rows out, so the next row may begin far on.
        let step = starts.windows(2).map(|pair| pair[1].saturating_sub(pair[0])).min().unwrap_or(1).max(1);
        let doubles = starts.iter().all(|&from| from == 0 || from.is_power_of_two())
            && !matches!(starts[..], [0, width, ..] if width > 1 && width == step);
        let mut negative = 0u64;
        for &(values, count) in rows {
            match values {
                Values::Between(from, to) => self.add(from, to, unit, count),
                Values::From(from) if doubles => self.add(from, from.saturating_mul(2).max(1), unit, count),
                Values::From(from) => self.add(from, from.saturating_add(step), unit, count),
                Values::Over(from) => self.add(from, u64::MAX, unit, count),
                Values::Negative => negative = negative.saturating_add(count),
            }
        }
        negative
    }

    pub fn count(&self) -> u64 {
        self.counts.values().fold(0, |sum, &count| sum.saturating_add(count))
    }

    /// What was added since `before`. `None` if any count fell.
    pub fn since(&self, before: &Self) -> Option<Self> {
        let mut counts = self.counts.clone();
        for (bucket, &count) in &before.counts {
            let now = counts.get_mut(bucket)?;
            *now = now.checked_sub(count)?;
        }
        counts.retain(|_, count| *count > 0);
        Some(Self { counts, time: None })
    }

    /// Takes the tool's own sum of `count` values, if the buckets bear it out.
    pub fn learn_time(&mut self, time: Nanos, count: u64) {
        let bound = |edge: fn(&(Nanos, Nanos)) -> Nanos| {
            self.counts
                .iter()
                .fold(0u64, |sum, (bucket, &count)| sum.saturating_add(edge(bucket).saturating_mul(count)))
        };
        if count == self.count() && (bound(|it| it.0)..=bound(|it| it.1)).contains(&time) {
            self.time = Some(time);
        }
    }

    pub fn distribution(&self) -> Distribution {
        let mut edges: Vec<_> = self.counts.keys().flat_map(|&(from, to)| [from, to]).collect();
        edges.sort_unstable();
        edges.dedup();
        let mut buckets = BTreeMap::<u16, u64>::new();
        for (&(from, _), &count) in &self.counts {
            let sum = buckets.entry(edges.partition_point(|&edge| edge < from) as u16).or_default();
            *sum = sum.saturating_add(count);
        }
        let time = self.time.map_or(TimeSum::Unknown, TimeSum::Whole);
        Distribution {
            bounds: Bounds::Listed(edges),
            buckets: buckets.into_iter().collect(),
            extremes: None,
            time,
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Stamp {
    /// On any clock.
    pub nanos: i128,
    pub wall: Option<Wall>,
}

impl From<Wall> for Stamp {
    fn from(wall: Wall) -> Self {
        Self { nanos: wall.anchor(0).unix_nanos.into(), wall: Some(wall) }
    }
}

/// Who printed a snapshot.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Maker {
    pub name: &'static str,
    pub method: &'static str,
    pub usual_counts: Counts,
    /// Its format says so, where others leave it to a script.
    pub is_certain: bool,
}

#[derive(Clone, Debug)]
pub struct Snapshot {
    pub maker: Maker,
    pub line: u64,
    /// The end of its interval.
    pub stamp: Option<Stamp>,
    /// By their names. One that was malformed as a whole has none.
    pub tables: Vec<(String, Table)>,
    /// The tool was started anew before it.
    pub starts_run: bool,
    /// It is the rest of the one before, which a pause in a pipe cut short.
    pub is_rest: bool,
}
