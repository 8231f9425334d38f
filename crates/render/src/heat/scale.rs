//! The two maps' values, and the colours that stand for them. The colours are PyLatencyMap's.

use waitscope_analysis::heat::{Cell, Column, HeatMap, Timing};

use crate::units::{count, seconds, three_digits};

/// Besides the one for nothing.
pub(super) const LEVELS: usize = 6;

/// The values at which the colours end, if not at the greatest: operations, and seconds of waiting.
#[derive(Clone, Copy, Debug, Default)]
pub struct Maxima {
    pub operations: Option<f64>,
    pub seconds: Option<f64>,
}

#[derive(Clone, Copy, PartialEq)]
enum Measure {
    Operations,
    Time,
}

pub(super) struct Scale {
    measure: Measure,
    is_timed: bool,
    pub title: String,
    /// The greatest cell, and the greatest column.
    pub peak: f64,
    pub peak_sum: f64,
    end: f64,
}

impl Scale {
    /// There is no map of time where that is unknown.
    pub fn both(map: &HeatMap, maxima: Maxima) -> Vec<Self> {
        let per = if map.is_timed() { "a second" } else { "a histogram" };
        let noun = map.noun[..1].to_uppercase() + &map.noun[1..];
        let mark = if map.timing == Timing::Exact { "" } else { ", estimated" };
        let new = |measure, title, end: Option<f64>| {
            let mut scale =
                Self { measure, is_timed: map.is_timed(), title, peak: 0.0, peak_sum: 0.0, end: 0.0 };
            for column in map.data() {
                scale.peak =
                    column.cells.iter().map(|&cell| scale.value(column, cell)).fold(scale.peak, f64::max);
                scale.peak_sum = scale.peak_sum.max(scale.value(column, column.whole()));
            }
            Self { end: end.unwrap_or(scale.peak), ..scale }
        };
        let time = (map.timing != Timing::Unknown)
            .then(|| new(Measure::Time, format!("Time waited {per}{mark}"), maxima.seconds));
        [new(Measure::Operations, format!("{noun} {per}"), maxima.operations)]
            .into_iter()
            .chain(time)
            .collect()
    }

    pub fn value(&self, column: &Column, cell: Cell) -> f64 {
        let over =
            column.seconds.filter(|_| self.is_timed).map_or(column.parts.max(1).into(), |it| it.as_f64());
        (if self.measure == Measure::Time { cell.nanos as f64 / 1e9 } else { cell.count as f64 }) / over
    }

    /// Only nothing is 0.
    pub fn level(&self, column: &Column, cell: Cell) -> usize {
        let share = self.value(column, cell) / self.end.max(f64::MIN_POSITIVE);
        if cell.count == 0 { 0 } else { ((share * LEVELS as f64).ceil() as usize).clamp(1, LEVELS) }
    }

    /// The value that those of `level` are over.
    pub fn threshold(&self, level: usize) -> f64 {
        self.end * (level - 1) as f64 / LEVELS as f64
    }

    pub fn show(&self, value: f64) -> String {
        match value {
            0.0 => "0".to_owned(),
            _ if self.measure == Measure::Time => seconds(value),
            ..0.005 => format!("{value:.1e}"),
            ..99.95 if value.fract() != 0.0 => three_digits(value),
            _ => count(value.round()),
        }
    }

    /// Among xterm's 256.
    pub fn color_number(&self, level: usize) -> u8 {
        const BLUES: [u8; LEVELS + 1] = [231, 51, 45, 39, 33, 27, 21];
        const REDS: [u8; LEVELS + 1] = [231, 226, 220, 214, 208, 202, 196];
        (if self.measure == Measure::Time { REDS } else { BLUES })[level]
    }

    /// The same as a CSS colour. The first is paler, or on a page it would outshine the rest.
    pub fn color(&self, level: usize) -> String {
        let pale = if self.measure == Measure::Time { 229 } else { 159 };
        let number = if level == 1 { pale } else { self.color_number(level) } - 16;
        let [red, green, blue] =
            [number / 36, number / 6 % 6, number % 6].map(|step| if step == 0 { 0 } else { 55 + 40 * step });
        format!("#{red:02x}{green:02x}{blue:02x}")
    }
}
