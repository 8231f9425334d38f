//! Instants and intervals on a source's own clock.

use serde::{Deserialize, Serialize};

/// An instant on a source's monotonic clock, or a duration, in nanoseconds.
pub type Nanos = u64;

pub const MICROSECOND: Nanos = 1_000;
pub const MILLISECOND: Nanos = 1_000_000;
pub const SECOND: Nanos = 1_000_000_000;

/// From `start` up to, but not including, `end`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Interval {
    pub start: Nanos,
    pub end: Nanos,
}

impl Interval {
    pub fn new(start: Nanos, end: Nanos) -> Self {
        Self { start, end }
    }

    pub fn duration(self) -> Nanos {
        self.end.saturating_sub(self.start)
    }

    /// The shortest interval that holds both.
    pub fn hull(self, other: Self) -> Self {
        Self::new(self.start.min(other.start), self.end.max(other.end))
    }

    /// The time that both hold.
    pub fn overlap(self, other: Self) -> Nanos {
        self.end.min(other.end).saturating_sub(self.start.max(other.start))
    }
}

/// One instant read on both clocks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ClockAnchor {
    pub monotonic: Nanos,
    pub unix_nanos: i64,
    /// The host's offset from UTC, so that a report shows the same times wherever it is read.
    pub utc_offset_seconds: i32,
}

impl ClockAnchor {
    /// The wall-clock time of `instant`, in nanoseconds since 1970.
    pub fn unix_nanos_at(self, instant: Nanos) -> i64 {
        self.unix_nanos.saturating_add(instant.wrapping_sub(self.monotonic) as i64)
    }
}
