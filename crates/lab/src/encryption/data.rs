//! What every table holds, and so what each query must answer.
//!
//! The rows carry the numbers from 0 up, shuffled. A row's secret spells its number, and its amount is the number's
//! last two digits.

use waitscope_analysis::lab::encryption::Step;

/// With eight digits after it, a secret is just under one block of AES.
pub const SECRET_PREFIX: &str = "secret-";
pub const DIGITS: usize = 8;
pub const PADDING: usize = 100;
pub const LOOKUPS: u64 = 1000;
/// A prime above any number of rows, so multiplying by it shuffles them.
pub const SHUFFLE: u64 = 2_654_435_761;
/// With its share of the indexes, in the roomiest scheme.
const ROW_BYTES: u64 = 260;

#[derive(Clone, Copy)]
pub struct Data {
    pub rows: u64,
}

impl Data {
    pub fn table_bytes(self) -> u64 {
        self.rows * ROW_BYTES
    }

    /// Between the numbers that are looked up.
    pub fn stride(self) -> u64 {
        self.rows / LOOKUPS
    }

    /// The first and the last of a hundredth of the numbers.
    pub fn range(self) -> (u64, u64) {
        (self.rows / 2, self.rows / 2 + self.rows / 100 - 1)
    }

    /// A load and a write are followed by a count of the rows.
    pub fn answer(self, step: Step) -> u64 {
        let worth = |number: u64| number + number % 100;
        match step {
            Step::Load | Step::Write => self.rows,
            Step::Count => self.rows / 100 * 50 + (self.rows % 100).min(50),
            Step::Aggregate => (0..self.rows).map(worth).sum(),
            Step::Lookup => (0..LOOKUPS).map(|turn| worth(turn * self.stride())).sum(),
            Step::Range => (self.range().0..=self.range().1).map(|number| number % 100).sum(),
        }
    }
}
