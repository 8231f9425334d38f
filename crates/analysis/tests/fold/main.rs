//! The fold, driven as the command line drives it.

mod filters;
mod findings;
mod properties;
mod recording;
mod sources;
mod sums;
mod timeline;

use waitscope_analysis::{Row, Seconds};

fn milliseconds(seconds: Seconds) -> i128 {
    seconds.0 / 1_000_000
}

fn outline(rows: &[Row]) -> Vec<(&str, i128)> {
    rows.iter().map(|row| (row.name.as_str(), milliseconds(row.seconds))).collect()
}
