//! Laying sums out as columns, with a gap wherever time is missing.

use std::collections::{BTreeMap, BTreeSet};

use waitscope_model::SECOND;

use super::builder::{Cells, Heat, Period, wider};
use super::{Cell, Column, Moment, TopicKind};
use crate::Seconds;
use crate::coverage::{Instant, Range};

/// Histograms with no time stamps are put a second apart.
const UNTIMED_STEP: i128 = SECOND as i128;

/// A column before it has rows and times of day.
struct Draft<'a> {
    range: Range,
    /// Over how long its counts were gathered, or 0.
    nanos: i128,
    parts: u32,
    cells: Vec<&'a Cells>,
}

impl Heat {
    /// Its time has been recorded, so one with no cells is a column of zeros.
    fn of_grid(&self) -> Vec<Draft<'_>> {
        let (covered, mut width) = (self.covered(), self.width);
        while covered.iter().map(|range| range.duration() / width).sum::<i128>()
            > 2 * self.options.most_columns as i128
        {
            width = wider(width);
        }
        let (number_of, holes) =
            (|at: Instant| (at - self.epoch.start).div_euclid(width), Range::union(self.holes.clone()));
        let range_of = |number| Range {
            start: self.epoch.start + number * width,
            end: self.epoch.start + (number + 1) * width,
        };
        let mut drafts = BTreeMap::<i128, Draft>::new();
        for range in covered {
            for number in number_of(range.start)..=number_of(range.end - 1) {
                let part = Range {
                    start: range.start.max(range_of(number).start),
                    end: range.end.min(range_of(number).end),
                };
                let nanos = part.duration() - holes.iter().map(|hole| hole.overlap(part)).sum::<i128>();
                let draft = drafts.entry(number).or_insert(Draft {
                    range: part,
                    nanos: 0,
                    parts: 1,
                    cells: Vec::new(),
                });
                (draft.range, draft.nanos) = (draft.range.hull(part), draft.nanos + nanos);
            }
        }
        let recorded: BTreeSet<_> = drafts.keys().copied().collect();
        for (number, cells) in &self.grid {
            let own = number.div_euclid(width / self.width);
            // What ended at the very edge of the covered time may lie just outside it.
            let number = [own, own + 1, own - 1].into_iter().find(|it| recorded.contains(it)).unwrap_or(own);
            let new = || Draft { range: range_of(number), nanos: 0, parts: 1, cells: Vec::new() };
            let draft = drafts.entry(number).or_insert_with(new);
            draft.nanos = if draft.nanos > 0 { draft.nanos } else { draft.range.duration() };
            draft.cells.push(cells);
        }
        let mut drafts: Vec<_> = drafts.into_values().filter(|draft| draft.nanos > 0).collect();
        // The rate of a sliver would be mostly chance.
        drafts.dedup_by(|next, kept| {
            let joins = next.range.start == kept.range.end && 4 * next.nanos.min(kept.nanos) < width;
            if joins {
                (kept.range, kept.nanos) = (kept.range.hull(next.range), kept.nanos + next.nanos);
                kept.cells.append(&mut next.cells);
            }
            joins
        });
        drafts
    }

    fn of_periods(&self) -> Vec<Draft<'_>> {
        let periods: Vec<_> = self.periods.values().collect();
        let is_stream = self.topics.iter().any(|it| it.topic.kind == TopicKind::Series);
        let draft = |(at, period): (usize, &&Period)| {
            let near = &periods[at.saturating_sub(3)..periods.len().min(at + 4)];
            let mut lengths: Vec<_> =
                near.iter().filter(|it| it.parts == 1 && it.nanos > 0).map(|it| it.nanos).collect();
            lengths.sort_unstable();
            // Where records are missing from a stream, the next has their counts, and is drawn after their gap.
            let usual = lengths.get(lengths.len().saturating_sub(1) / 2).copied();
            let usual = usual.filter(|usual| is_stream && period.parts == 1 && 4 * period.nanos > 7 * usual);
            let range =
                usual.map_or(period.range, |usual| Range { start: period.range.end - usual, ..period.range });
            (range, period.nanos, period.parts)
        };
        let drafts = periods.iter().enumerate().map(draft).zip(self.periods.values());
        drafts
            .map(|((range, nanos, parts), period)| Draft { range, nanos, parts, cells: vec![&period.cells] })
            .collect()
    }

    /// Each has a cell for each of `rows`, which takes those under it too.
    pub(super) fn columns(&self, topics: &[usize], rows: std::ops::RangeInclusive<u8>) -> Vec<Column> {
        let mut drafts = self.of_grid();
        drafts.extend(self.of_periods());
        drafts.sort_by_key(|draft| draft.range);
        let moment = |at| Moment { offset: Seconds(at - self.epoch.start), time: self.epoch.wall_time(at) };
        let (mut columns, mut latest) = (Vec::new(), None::<Range>);
        for Draft { range, nanos, parts, cells: sums } in drafts {
            let mut cells = vec![Cell::default(); rows.len()];
            for &((_, row), cell) in
                sums.iter().flat_map(|it| &it.0).filter(|it| topics.contains(&it.0.0.into()))
            {
                cells[usize::from(row.saturating_sub(*rows.start()))].add(cell);
            }
            if self.doubtful_since.is_some_and(|since| since < range.end)
                && cells.iter().all(|cell| cell.count == 0)
            {
                continue;
            }
            if let Some(before) = latest.replace(range) {
                let shorter = before.duration().min(range.duration());
                let allowed = if shorter == 0 || nanos == 0 { UNTIMED_STEP * 3 / 2 } else { shorter / 4 };
                if range.start - before.end > allowed {
                    columns.push(Column::gap(moment(before.end), moment(range.start)));
                }
            }
            let seconds = (nanos > 0).then_some(Seconds(nanos));
            columns.push(Column { from: moment(range.start), to: moment(range.end), seconds, parts, cells });
        }
        columns
    }
}
