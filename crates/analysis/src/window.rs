//! The time filter: `--from` and `--to` as instants on the axis that all sources share.

use jiff::Timestamp;
use jiff::civil::Time;
use jiff::tz::Offset;
use waitscope_model::{SECOND, Source};

use crate::coverage::{Instant, Range};
use crate::{Error, Filter, Seconds, TimeSpec, WallTime};

const MINUTE: i128 = 60 * SECOND as i128;
const DAY: i128 = 24 * 60 * MINUTE;

/// The start of the first source, which offsets count from.
#[derive(Clone, Copy)]
pub(crate) struct Epoch {
    pub start: Instant,
    /// `None` without a wall clock.
    pub zone: Option<Offset>,
    zone_is_unknown: bool,
}

impl Epoch {
    pub fn new(start: Instant, source: &Source) -> Self {
        let zone =
            source.clock.map(|clock| Offset::from_seconds(clock.utc_offset_seconds).unwrap_or(Offset::UTC));
        Self { start, zone, zone_is_unknown: source.zone_is_unknown }
    }

    pub fn wall_time(self, instant: Instant) -> Option<WallTime> {
        Some(WallTime {
            instant: Timestamp::from_nanosecond(instant).ok()?,
            zone: self.zone?,
            zone_is_unknown: self.zone_is_unknown,
        })
    }

    pub fn describe(self, range: Range) -> String {
        let offset = |instant: Instant| Seconds(instant - self.start).as_f64();
        let offsets = format!("{:.1}s to {:.1}s", offset(range.start), offset(range.end));
        match (self.wall_time(range.start), self.wall_time(range.end)) {
            (Some(from), Some(to)) => format!("{offsets} ({from:.0} to {to:.0})"),
            _ => offsets,
        }
    }

    /// A time of day stands for its first occurrence later than `after`.
    fn resolve(self, spec: TimeSpec, after: Instant) -> Option<Instant> {
        let zone_nanos = || Some(i128::from(self.zone?.seconds()) * i128::from(SECOND));
        Some(match spec {
            TimeSpec::Offset(offset) => self.start + offset.as_nanos() as i128,
            TimeSpec::TimeOfDay(time) => {
                let in_utc = time.duration_since(Time::MIN).as_nanos() - zone_nanos()?;
                after + DAY - (after - in_utc).rem_euclid(DAY)
            }
            TimeSpec::Local(local) => {
                local.duration_since(Offset::UTC.to_datetime(Timestamp::UNIX_EPOCH)).as_nanos()
                    - zone_nanos()?
            }
            TimeSpec::Instant(instant) => self.zone.map(|_| instant.as_nanosecond())?,
        })
    }
}

pub(crate) struct Window {
    pub range: Range,
    /// `--from` was a time of day before the start, and means this if the recording gets that far.
    next_day: Option<Instant>,
    ends_at_time_of_day: bool,
}

impl Window {
    pub const OPEN: Self = Self {
        range: Range { start: i128::MIN / 4, end: i128::MAX / 4 },
        next_day: None,
        ends_at_time_of_day: false,
    };

    pub fn new(filter: &Filter, epoch: Epoch, input: &str) -> Result<Self, Error> {
        let resolve = |spec, after| epoch.resolve(spec, after).ok_or_else(|| Error::NoClock(input.into()));
        let end_after = |start| filter.to.map_or(Ok(Self::OPEN.range.end), |to| resolve(to, start));
        let mut window = Self::OPEN;
        window.ends_at_time_of_day = matches!(filter.to, Some(TimeSpec::TimeOfDay(_)));
        let Some(from) = filter.from else {
            window.range.end = end_after(epoch.start)?;
            return Ok(window);
        };
        let mut start = resolve(from, epoch.start - DAY / 2)?;
        if matches!(from, TimeSpec::TimeOfDay(_)) {
            if end_after(start)? <= epoch.start {
                start += DAY;
            } else if filter.to.is_none() && start <= epoch.start - MINUTE {
                window.next_day = Some(start + DAY);
            }
        }
        window.range = Range { start, end: end_after(start)? };
        Ok(window)
    }

    /// Moves on to the next day once `instant` shows that the recording reaches it. Everything
    /// taken before then lies outside the new window.
    pub fn moves_for(&mut self, instant: Instant) -> bool {
        self.next_day.take_if(|start| instant >= *start).map(|start| self.range.start = start).is_some()
    }

    /// Unless it may yet move.
    pub fn settled_range(&self) -> Option<Range> {
        self.next_day.is_none().then_some(self.range)
    }

    pub fn holds(&self, record: Range) -> bool {
        (self.range.start..self.range.end).contains(&record.middle())
    }

    /// Whether taking or leaving `record` whole moves the window's edge by more than a second.
    pub fn cuts(&self, record: Range) -> bool {
        let inside = self.range.overlap(record);
        inside.min(record.duration() - inside) > SECOND.into()
    }

    /// Whether `--to` is a time of day that more likely meant the day before, and so an empty range.
    pub fn ended_before(&self, covered: Range) -> bool {
        self.ends_at_time_of_day && covered.start - (self.range.end - DAY) < self.range.end - covered.end
    }
}
