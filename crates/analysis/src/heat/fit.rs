//! Making a map fit a number of rows and columns, with the same sums.

use waitscope_model::SECOND;

use super::{Cell, Column, HeatMap};
use crate::Seconds;

/// Above this, a row's bounds would overflow.
const HIGHEST_POWER: u8 = 70;

fn length(column: &Column) -> i128 {
    column.to.offset.0 - column.from.offset.0
}

impl HeatMap {
    /// Gives it the rows of these powers. What lies beyond them goes to the nearest.
    pub fn set_rows(&mut self, lowest: Option<u8>, highest: Option<u8>) {
        let (first, last) = (self.lowest, self.lowest + self.row_count as u8 - 1);
        // Nothing is known of the rows inside an open end.
        let (floor, ceiling) = (
            if self.open_ends.0 { first } else { self.power_ending_at(0) },
            if self.open_ends.1 { last } else { HIGHEST_POWER },
        );
        let lowest = lowest.unwrap_or(first.min(highest.unwrap_or(first))).clamp(floor, ceiling);
        let highest = highest.unwrap_or(last).clamp(lowest, ceiling);
        (self.lowest, self.row_count) = (lowest, usize::from(highest - lowest) + 1);
        self.open_ends =
            (self.open_ends.0 || lowest > first || lowest == floor, self.open_ends.1 || highest < last);
        for column in self.columns.iter_mut().filter(|column| !column.is_gap()) {
            let cells = std::mem::replace(&mut column.cells, vec![Cell::default(); self.row_count]);
            for (power, cell) in (first..).zip(cells) {
                column.cells[usize::from(power.clamp(lowest, highest) - lowest)].add(cell);
            }
        }
    }

    /// Keeps the rows that have most of the operations and most of the time.
    pub fn limit_rows(&mut self, most: usize) {
        let (whole, most) = (self.whole(), most.max(2));
        let share = |part: u64, all: u64| part as f64 / all.max(1) as f64;
        let weight = |row| share(self.row(row).count, whole.count) + share(self.row(row).nanos, whole.nanos);
        let weights: Vec<_> = (0..self.row_count).map(weight).collect();
        let sums = weights.windows(most).map(|rows| rows.iter().sum::<f64>()).enumerate();
        if let Some((first, _)) = sums.max_by(|a, b| a.1.total_cmp(&b.1)) {
            self.set_rows(Some(self.lowest + first as u8), Some(self.lowest + (first + most - 1) as u8));
        }
    }

    fn usual_length(&self) -> i128 {
        let mut lengths: Vec<_> = self.data().map(length).filter(|&it| it > 0).collect();
        lengths.sort_unstable();
        lengths.get(lengths.len() / 2).copied().unwrap_or(SECOND.into())
    }

    pub fn keep_latest(&mut self, most: usize) {
        self.columns.drain(..self.columns.len().saturating_sub(most));
    }

    /// Keeps the latest that fit `most` places, where each gap takes as many as its time.
    pub fn scroll(&mut self, most: usize) {
        self.keep_latest(most);
        self.columns = self.arranged(1, most);
        self.keep_latest(most);
    }

    /// Merges columns until there are at most `most`. A gap is as wide as its time, if there is room.
    pub fn limit_columns(&mut self, most: usize) {
        let most = most.max(4);
        let mut factor = self.data().count().div_ceil(most).max(1);
        loop {
            let mut tries =
                [most, most / 8, 1].into_iter().map(|widest_gap| self.arranged(factor, widest_gap.max(1)));
            match tries.find(|columns| columns.len() <= most) {
                Some(columns) => return self.columns = columns,
                None => factor = factor.saturating_add(factor.div_ceil(8)),
            }
        }
    }

    fn arranged(&self, factor: usize, widest_gap: usize) -> Vec<Column> {
        let (usual, mut columns, mut taken) =
            (self.usual_length().saturating_mul(factor as i128), Vec::<Column>::new(), 0);
        let has_few_gaps =
            self.columns.iter().filter(|it| it.is_gap()).count() * 8 <= self.columns.len() / factor;
        for column in &self.columns {
            if column.is_gap() {
                // A short one is shown too, unless such would crowd out the rest.
                let width = ((length(column) + usual / 2) / usual)
                    .clamp((factor == 1 || has_few_gaps).into(), widest_gap as i128);
                columns.extend(std::iter::repeat_n(column.clone(), width as usize));
                taken = if width > 0 { 0 } else { taken };
                continue;
            }
            match columns.last_mut().filter(|_| taken % factor > 0) {
                Some(sum) => {
                    sum.cells.iter_mut().zip(&column.cells).for_each(|(sum, &cell)| sum.add(cell));
                    sum.seconds =
                        sum.seconds.zip(column.seconds).map(|(ours, theirs)| Seconds(ours.0 + theirs.0));
                    (sum.to, sum.parts) = (column.to, sum.parts.saturating_add(column.parts));
                }
                None => columns.push(column.clone()),
            }
            taken += 1;
        }
        columns
    }
}
