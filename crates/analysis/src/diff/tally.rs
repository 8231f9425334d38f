//! The sums of a run, of a part of one, or of several.

use std::collections::BTreeMap;
use std::ops::AddAssign;

/// It stays unknown through every sum and quotient, until [`known`] turns it into `None`.
pub(super) const UNKNOWN: f64 = f64::NAN;

pub(super) fn known(value: f64) -> Option<f64> {
    // Adding zero drops the sign of a negative zero.
    value.is_finite().then_some(value + 0.0)
}

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Work {
    pub seconds: f64,
    pub executions: f64,
    pub blocks: f64,
}

impl Work {
    pub fn per_execution(self) -> f64 {
        self.seconds / self.executions
    }

    pub fn blocks_per_execution(self) -> f64 {
        self.blocks / self.executions
    }

    pub fn per_block(self) -> f64 {
        self.seconds / self.blocks
    }

    pub fn is_nothing(self) -> bool {
        self.seconds == 0.0 && known(self.executions).is_none_or(|count| count == 0.0)
    }
}

impl AddAssign for Work {
    fn add_assign(&mut self, other: Self) {
        self.seconds += other.seconds;
        self.executions += other.executions;
        self.blocks += other.blocks;
    }
}

/// A row's name and class.
pub(super) type RowId = (String, Option<String>);

#[derive(Clone, Debug, Default)]
pub(super) struct Tally {
    pub runs: f64,
    pub duration: f64,
    /// Its executions leave out those within other statements.
    pub all: Work,
    pub rows: BTreeMap<RowId, f64>,
    pub layers: BTreeMap<String, f64>,
    /// By fingerprint, each without the statements that ran within it.
    pub statements: BTreeMap<u64, Work>,
    /// The outermost statements, each with all that ran within it.
    pub calls: BTreeMap<u64, Work>,
    /// The source's own figures, and how many runs gave each.
    pub figures: BTreeMap<String, (f64, f64)>,
}

impl Tally {
    pub fn sum<'a>(parts: impl IntoIterator<Item = &'a Self>) -> Self {
        fn merge<K: Ord + Clone, V: Copy + Default + AddAssign>(
            sums: &mut BTreeMap<K, V>,
            part: &BTreeMap<K, V>,
        ) {
            part.iter().for_each(|(key, &value)| *sums.entry(key.clone()).or_default() += value);
        }
        let mut sum = Self::default();
        for part in parts {
            sum.runs += part.runs;
            sum.duration += part.duration;
            sum.all += part.all;
            merge(&mut sum.rows, &part.rows);
            merge(&mut sum.layers, &part.layers);
            merge(&mut sum.statements, &part.statements);
            merge(&mut sum.calls, &part.calls);
            for (name, (value, runs)) in &part.figures {
                let figure = sum.figures.entry(name.clone()).or_default();
                *figure = (figure.0 + value, figure.1 + runs);
            }
        }
        sum
    }

    pub fn statement(&self, fingerprint: u64) -> Work {
        self.statements.get(&fingerprint).copied().unwrap_or_default()
    }
}
