//! Latency heat maps: how many operations took how long, and when.

mod builder;
mod cells;
mod choice;
mod columns;
mod describe;
mod fit;
mod map;

pub(crate) use builder::Heat;
pub use cells::{Cell, Timing};
pub(crate) use choice::TopicName;
pub use choice::{Choice, Topic, TopicKind};
pub use map::{Column, HeatMap, Moment};
use waitscope_model::Nanos;

#[derive(Clone, Debug)]
pub struct HeatOptions {
    pub choice: Choice,
    /// The width of a column in whole seconds, for sources that have none of their own.
    pub width: Option<Nanos>,
    pub most_columns: usize,
    /// With more columns, the oldest are dropped. Otherwise all are made wider.
    pub scrolls: bool,
}

impl HeatOptions {
    /// Its columns are whole minutes by the time that a reader gives only sums by the minute.
    pub(crate) fn for_report() -> Self {
        Self { choice: Choice::WaitsAndDevices, width: None, most_columns: 400, scrolls: false }
    }
}
