//! A finished heat map.

use jiff::Timestamp;
use waitscope_model::Nanos;

use super::cells::{end_of_row, lowest_row};
use super::{Cell, Timing, Topic};
use crate::{Seconds, SourceReport, WallTime};

#[derive(Clone, Debug)]
pub struct HeatMap {
    pub title: String,
    /// What it counts, in the plural.
    pub noun: &'static str,
    pub topics: Vec<Topic>,
    pub sources: Vec<SourceReport>,
    pub filters: Vec<String>,
    pub notes: Vec<String>,
    pub warnings: Vec<String>,
    pub timing: Timing,
    /// The bounds of its rows are powers of two of this.
    pub unit: Nanos,
    /// The [power](waitscope_model::Bounds::power_of) of the first row.
    pub lowest: u8,
    pub row_count: usize,
    /// Whether the first and the last row hold all that is shorter, and all that is longer.
    pub open_ends: (bool, bool),
    pub has_dates: bool,
    /// In order of time.
    pub columns: Vec<Column>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Moment {
    /// From the start of the first source.
    pub offset: Seconds,
    pub time: Option<WallTime>,
}

impl Moment {
    pub fn earlier_by(self, length: Seconds) -> Self {
        let moved = |time: WallTime| {
            Some(WallTime {
                instant: Timestamp::from_nanosecond(time.instant.as_nanosecond() - length.0).ok()?,
                ..time
            })
        };
        Self { offset: Seconds(self.offset.0 - length.0), time: self.time.and_then(moved) }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Column {
    pub from: Moment,
    pub to: Moment,
    /// Over how long its counts were gathered, if that is known.
    pub seconds: Option<Seconds>,
    /// How many of the source's own columns it is.
    pub parts: u32,
    /// One for each row, shortest first. A gap has none.
    pub cells: Vec<Cell>,
}

impl Column {
    pub(super) fn gap(from: Moment, to: Moment) -> Self {
        Self { from, to, seconds: None, parts: 0, cells: Vec::new() }
    }

    pub fn is_gap(&self) -> bool {
        self.cells.is_empty()
    }

    pub fn whole(&self) -> Cell {
        Cell::sum(self.cells.iter().copied())
    }
}

impl HeatMap {
    pub fn data(&self) -> impl DoubleEndedIterator<Item = &Column> + Clone {
        self.columns.iter().filter(|column| !column.is_gap())
    }

    /// Whether every column has a known length. If not, values are for each histogram, and not for each second.
    pub fn is_timed(&self) -> bool {
        self.data().all(|column| column.seconds.is_some())
    }

    pub fn whole(&self) -> Cell {
        Cell::sum(self.data().map(Column::whole))
    }

    pub fn row(&self, row: usize) -> Cell {
        Cell::sum(self.data().map(|column| column.cells[row]))
    }

    /// Its start, and its end if it has one.
    pub fn bounds(&self, row: usize) -> (Seconds, Option<Seconds>) {
        let end = end_of_row(self.lowest + row as u8, self.unit);
        let start = if row == 0 && self.open_ends.0 { 0 } else { end / 2 };
        (Seconds(start), (row + 1 < self.row_count || !self.open_ends.1).then_some(Seconds(end)))
    }

    /// The power of the row that ends at two to this `exponent` of its unit.
    pub fn power_ending_at(&self, exponent: u8) -> u8 {
        lowest_row(self.unit).saturating_add(exponent)
    }

    /// The power of the row that holds `nanos`.
    pub fn power_holding(&self, nanos: Nanos) -> u8 {
        self.power_ending_at((u64::BITS - (nanos / self.unit).leading_zeros()) as u8)
    }
}
