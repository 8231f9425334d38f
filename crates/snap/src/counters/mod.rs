//! From readings of cumulative counters to their growth in an interval.

mod ledger;
mod row;
mod summary;

pub use ledger::{Growth, Ledger, Sums};
pub use row::{Figure, Row, Table};
pub use summary::{Summary, bounds, distribution};

/// The figures of a row of waits.
pub const WAITS: &str = "waits";
pub const WAITED: &str = "waited";
pub const BACKGROUND_WAITS: &str = "background waits";
pub const BACKGROUND_WAITED: &str = "background waited";
