//! Summing distributions by topic and column, in bounded memory.

use std::collections::BTreeMap;

use waitscope_model::{Dimension, Distribution, Loss, LossKind, SECOND, Source, WaitCounts};

use super::cells::{self, Cell, Quality};
use super::{HeatOptions, Topic, TopicName};
use crate::IndexMap;
use crate::coverage::{Instant, Range, Stretch};
use crate::window::Epoch;

const MOST_TOPICS: usize = 2000;
const MOST_HOLES: usize = 1000;
/// Each width is a multiple of the one before, so that columns merge whole.
const WIDTHS: [i128; 9] = [1, 5, 10, 30, 60, 300, 600, 1800, 3600];
const ONE_SECOND: i128 = SECOND as i128;

/// By topic and row, ascending.
#[derive(Clone, Default)]
pub(super) struct Cells(pub Vec<((u16, u8), Cell)>);

impl Cells {
    fn add(&mut self, key: (u16, u8), cell: Cell) {
        match self.0.binary_search_by_key(&key, |it| it.0) {
            Ok(at) => self.0[at].1.add(cell),
            Err(at) => self.0.insert(at, (key, cell)),
        }
    }

    fn merge(&mut self, other: &Self) {
        other.0.iter().for_each(|&(key, cell)| self.add(key, cell));
    }
}

/// An interval that a source chose itself. One of unknown length is an instant.
#[derive(Clone)]
pub(super) struct Period {
    pub range: Range,
    /// How many were merged into it, one after another, and their time.
    pub parts: u32,
    pub nanos: i128,
    pub cells: Cells,
}

#[derive(Clone)]
pub(super) struct TopicSums {
    pub topic: Topic,
    pub is_taken: bool,
    pub quality: Quality,
    pub whole: Cell,
}

#[derive(Clone)]
pub(crate) struct Heat {
    pub(super) options: HeatOptions,
    pub(super) epoch: Epoch,
    pub(super) topics: Vec<TopicSums>,
    pub(super) width: i128,
    /// Of sources that tell each second, by the number of the column.
    pub(super) grid: BTreeMap<i128, Cells>,
    covered: IndexMap<Stretch, Range>,
    /// Inside what is covered, but lost.
    pub(super) holes: Vec<Range>,
    /// A recording had shed detail by then, so that finding nothing later means nothing.
    pub(super) doubtful_since: Option<Instant>,
    pub(super) dropped_until: Option<Instant>,
    /// By their start.
    pub(super) periods: BTreeMap<Instant, Period>,
    /// Only room, kept from one distribution to the next.
    rows: Vec<(u8, Cell)>,
}

/// Whether it has one sum for each of its periods, as AWR has.
pub(super) fn is_report(source: &Source) -> bool {
    source.wait_counts == WaitCounts::All && !source.knows(Dimension::Session)
}

pub(super) fn wider(width: i128) -> i128 {
    let listed =
        WIDTHS.into_iter().map(|seconds| seconds * ONE_SECOND).find(|it| *it > width && it % width == 0);
    listed.filter(|it| *it <= 5 * width).unwrap_or(2 * width)
}

impl Heat {
    pub fn new(options: HeatOptions, epoch: Epoch) -> Self {
        let width = i128::from(options.width.unwrap_or(SECOND).div_ceil(SECOND).max(1)) * ONE_SECOND;
        let (topics, grid, covered, holes, periods, rows) = Default::default();
        Self {
            options,
            epoch,
            topics,
            width,
            grid,
            covered,
            holes,
            doubtful_since: None,
            dropped_until: None,
            periods,
            rows,
        }
    }

    pub(super) fn covered(&self) -> Vec<Range> {
        let kept = |range: &Range| Range {
            start: range.start.max(self.dropped_until.unwrap_or(range.start)),
            ..*range
        };
        Range::union(self.covered.values().map(kept).filter(|range| range.duration() > 0).collect())
    }

    pub fn cover(&mut self, source: &Source, stretch: Stretch, range: Range) {
        if !is_report(source) {
            self.covered.entry(stretch).and_modify(|hull| *hull = hull.hull(range)).or_insert(range);
        }
    }

    pub fn lose(&mut self, loss: &Loss, range: Range) {
        match loss.kind {
            LossKind::CostLimit => _ = self.doubtful_since.get_or_insert(range.start),
            LossKind::Restart | LossKind::Suspension | LossKind::Damage if self.holes.len() < MOST_HOLES => {
                self.holes.push(range)
            }
            _ => {}
        }
    }

    fn position(&mut self, name: TopicName) -> Option<usize> {
        self.topics.iter().position(|it| name.is(&it.topic)).or_else(|| {
            let (topic, is_taken) = (name.to_topic(), self.options.choice.takes(name));
            (self.topics.len() < MOST_TOPICS).then(|| {
                self.topics.push(TopicSums {
                    topic,
                    is_taken,
                    quality: Quality::default(),
                    whole: Cell::default(),
                });
                self.topics.len() - 1
            })
        })
    }

    pub fn add(
        &mut self,
        source: &Source,
        stretch: Stretch,
        range: Range,
        name: TopicName,
        distribution: &Distribution,
    ) {
        let Some(topic) = self.position(name) else { return };
        let (mut rows, sums) = (std::mem::take(&mut self.rows), &mut self.topics[topic]);
        rows.clear();
        if sums.is_taken {
            sums.quality.merge(cells::sort(distribution, &mut rows));
            sums.whole.add(Cell::sum(rows.iter().map(|it| it.1)));
        }
        let is_by_second = source.knows(Dimension::Session) || self.covered.contains_key(&stretch);
        if !is_by_second || !rows.is_empty() {
            let cells = if is_by_second { self.column(range) } else { self.period(range) };
            rows.iter().for_each(|&(row, cell)| cells.add((topic as u16, row), cell));
            self.keep_in_bounds();
        }
        self.rows = rows;
    }

    fn column(&mut self, range: Range) -> &mut Cells {
        // Longer ones are a capture's sums for a minute.
        while range.duration() > self.width.max(2 * ONE_SECOND) {
            self.widen();
        }
        self.grid.entry((range.middle() - self.epoch.start).div_euclid(self.width)).or_default()
    }

    /// Several jobs or instances give nearly the same interval.
    fn period(&mut self, range: Range) -> &mut Cells {
        let is_same =
            |own: Range| own == range || 2 * own.overlap(range) > own.duration().max(range.duration());
        let near =
            self.periods.range(..=range.middle()).next_back().filter(|(_, period)| is_same(period.range));
        let start = near.map_or(range.start, |(&start, _)| start);
        let new = || Period { range, parts: 1, nanos: range.duration(), cells: Cells::default() };
        let period = self.periods.entry(start).or_insert_with(new);
        if period.parts == 1 {
            (period.range, period.nanos) = (period.range.hull(range), period.nanos.max(range.duration()));
        }
        &mut period.cells
    }

    fn widen(&mut self) {
        let factor = wider(self.width) / self.width;
        for (number, cells) in std::mem::take(&mut self.grid) {
            self.grid.entry(number.div_euclid(factor)).or_default().merge(&cells);
        }
        self.width *= factor;
    }

    fn keep_in_bounds(&mut self) {
        let HeatOptions { most_columns, scrolls, .. } = self.options;
        while self.grid.len() > most_columns {
            match scrolls.then(|| self.grid.pop_first()).flatten() {
                Some((number, _)) => {
                    self.dropped_until =
                        self.dropped_until.max(Some(self.epoch.start + (number + 1) * self.width))
                }
                None => self.widen(),
            }
        }
        if self.periods.len() > most_columns && scrolls {
            self.dropped_until = self.periods.pop_first().map(|(_, period)| period.range.end);
        } else if self.periods.len() > most_columns {
            self.halve_periods();
        }
    }

    /// Merges those that are made of the fewest first, so that all stay about equally long.
    fn halve_periods(&mut self) {
        let fewest = self.periods.values().map(|period| period.parts).min().unwrap_or(1);
        let is_lone = self.periods.values().filter(|period| period.parts == fewest).count() < 8;
        let mut periods = std::mem::take(&mut self.periods).into_iter().peekable();
        while let Some((start, mut period)) = periods.next() {
            if let Some((_, next)) = periods.next_if(|_| is_lone || period.parts == fewest) {
                period.cells.merge(&next.cells);
                period.range = period.range.hull(next.range);
                (period.parts, period.nanos) =
                    (period.parts.saturating_add(next.parts), period.nanos + next.nanos);
            }
            self.periods.insert(start, period);
        }
    }

    /// `other` has the same start and width, and only sources that tell each second.
    pub fn merge(&mut self, other: &Self) {
        let positions: Vec<_> =
            other.topics.iter().map(|it| self.position(TopicName::of(&it.topic))).collect();
        for (sums, position) in
            other.topics.iter().zip(&positions).filter_map(|(sums, at)| Some((sums, (*at)?)))
        {
            self.topics[position].quality.merge(sums.quality);
            self.topics[position].whole.add(sums.whole);
        }
        for (&number, cells) in &other.grid {
            let own = self.grid.entry(number).or_default();
            let moved = |&((topic, row), cell): &((u16, u8), Cell)| {
                Some(((positions[usize::from(topic)]? as u16, row), cell))
            };
            cells.0.iter().filter_map(moved).for_each(|(key, cell)| own.add(key, cell));
        }
        for &range in other.covered.values() {
            self.covered.insert(Stretch { input: self.covered.len(), source: usize::MAX }, range);
        }
        self.holes.extend(&other.holes);
        self.doubtful_since = self.doubtful_since.or(other.doubtful_since);
    }
}
