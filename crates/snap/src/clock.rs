//! Nanoseconds since 1970 that never step, so that they also hold from `snap begin` to `snap end`.

use std::time::Instant;

use jiff::{Timestamp, ZonedDateTime, tz::Offset};
use waitscope_analysis::WallTime;
use waitscope_model::{ClockAnchor, Nanos};

#[derive(Clone, Copy)]
pub struct Clock {
    began: Instant,
    wall: Nanos,
    zone: Offset,
}

impl Clock {
    pub fn new() -> Self {
        let now = ZonedDateTime::now();
        Self { began: Instant::now(), wall: now.timestamp().as_nanosecond() as Nanos, zone: now.offset() }
    }

    pub fn now(self) -> Nanos {
        self.wall + self.began.elapsed().as_nanos() as Nanos
    }

    pub fn anchor(self) -> ClockAnchor {
        ClockAnchor {
            monotonic: self.wall,
            unix_nanos: self.wall as i64,
            utc_offset_seconds: self.zone.seconds(),
        }
    }

    pub fn wall_time(self, at: Nanos) -> WallTime {
        let instant = Timestamp::from_millisecond((at / 1_000_000) as i64).unwrap_or_default();
        WallTime { instant, zone: self.zone, zone_is_unknown: false }
    }
}
