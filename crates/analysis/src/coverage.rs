//! Which time the inputs cover, on one axis.

use waitscope_model::{Interval, Nanos, Source};

use crate::{Error, IndexMap};

/// In one stretch.
const MOST_HOLES: usize = 10_000;

/// Nanoseconds since 1970, or on the source's own clock if it has no wall clock.
pub(crate) type Instant = i128;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Range {
    pub start: Instant,
    pub end: Instant,
}

impl Range {
    pub fn duration(self) -> i128 {
        self.end - self.start
    }

    pub fn middle(self) -> Instant {
        self.start + self.duration() / 2
    }

    pub fn overlap(self, other: Self) -> i128 {
        (self.end.min(other.end) - self.start.max(other.start)).max(0)
    }

    pub fn hull(self, other: Self) -> Self {
        Self { start: self.start.min(other.start), end: self.end.max(other.end) }
    }

    /// The same time as ascending ranges that do not overlap.
    pub fn union(mut ranges: Vec<Self>) -> Vec<Self> {
        ranges.sort_unstable();
        ranges.dedup_by(|next, kept| {
            let joins = next.start <= kept.end;
            if joins {
                *kept = kept.hull(*next);
            }
            joins
        });
        ranges
    }

    pub fn widen(self, hull: &mut Option<Self>) {
        *hull = Some(hull.map_or(self, |hull| hull.hull(self)));
    }
}

/// Moves a source's instants onto the shared axis.
#[derive(Clone, Copy)]
pub(crate) struct Shift(i128);

impl Shift {
    pub fn of(source: &Source) -> Self {
        Self(source.clock.map_or(0, |clock| i128::from(clock.unix_nanos) - i128::from(clock.monotonic)))
    }

    pub fn instant(self, instant: Nanos) -> Instant {
        i128::from(instant) + self.0
    }

    pub fn range(self, interval: Interval) -> Range {
        Range { start: self.instant(interval.start), end: self.instant(interval.end.max(interval.start)) }
    }
}

/// The part of one source that one input file holds.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Stretch {
    pub input: usize,
    pub source: usize,
}

#[derive(Default)]
struct Extent {
    totals: Option<Range>,
    others: Option<Range>,
    /// In order of time.
    holes: Vec<Range>,
}

impl Extent {
    fn without_holes(&self, mut rest: Range) -> Vec<Range> {
        let mut parts = Vec::new();
        for hole in &self.holes {
            if hole.overlap(rest) > 0 {
                parts.push(Range { start: rest.start, end: hole.start.max(rest.start) });
                rest.start = hole.end.min(rest.end);
            }
        }
        parts.push(rest);
        parts
    }
}

#[derive(Default)]
pub(crate) struct Coverage(IndexMap<Stretch, Extent>);

impl Coverage {
    pub fn add(&mut self, stretch: Stretch, range: Range, is_total: bool) {
        let extent = self.0.entry(stretch).or_default();
        range.widen(if is_total { &mut extent.totals } else { &mut extent.others });
    }

    /// For time within a stretch that its recorder left out.
    pub fn leave_out(&mut self, stretch: Stretch, hole: Range) {
        let holes = &mut self.0.entry(stretch).or_default().holes;
        if holes.len() < MOST_HOLES && holes.last().is_none_or(|last| last.end <= hole.start) {
            holes.push(hole);
        }
    }

    /// Totals set the range where there are any, since a span may begin long before its recording.
    pub fn stretches(&self) -> impl Iterator<Item = (Stretch, Range)> {
        let by_totals = self.has_totals();
        self.0.iter().filter_map(move |(&stretch, extent)| {
            Some((stretch, if by_totals { extent.totals } else { extent.others }?))
        })
    }

    pub fn has_totals(&self) -> bool {
        self.0.values().any(|extent| extent.totals.is_some())
    }

    pub fn hull(&self) -> Option<Range> {
        self.stretches().map(|(_, range)| range).reduce(Range::hull)
    }

    pub fn union(&self) -> Vec<Range> {
        self.union_of(|_| true)
    }

    pub fn union_of(&self, is_wanted: impl Fn(Stretch) -> bool) -> Vec<Range> {
        let wanted = self.stretches().filter(|&(stretch, _)| is_wanted(stretch));
        Range::union(wanted.flat_map(|(stretch, range)| self.0[&stretch].without_holes(range)).collect())
    }

    /// Two stretches that cover some of the same time, and whose sources have the same `identity`.
    pub fn clash<K: Ord>(&self, identity: impl Fn(usize) -> Option<K>) -> Option<(Stretch, Stretch)> {
        let mut known: Vec<_> = self
            .stretches()
            .filter_map(|(stretch, range)| Some((identity(stretch.source)?, range, stretch)))
            .collect();
        known.sort_by(|a, b| (&a.0, a.1).cmp(&(&b.0, b.1)));
        known.windows(2).find_map(|pair| {
            let ((key, range, stretch), (next_key, next_range, next)) = (&pair[0], &pair[1]);
            (key == next_key && (next_range.start < range.end || range == next_range))
                .then_some((*stretch, *next))
        })
    }

    pub fn refuse_duplicates(&self) -> Result<(), Error> {
        self.clash(Some).map_or(Ok(()), |(a, b)| {
            Err(Error::Duplicate { first: a.input.min(b.input), second: a.input.max(b.input) })
        })
    }
}
