//! Telling a reader which time it can sum or pass over.

use waitscope_model::{Interval, Nanos, Need, SECOND, Source};

use crate::coverage::{Range, Shift};

/// Wider than anything that is decided by a record's middle.
const MARGIN: i128 = 2 * SECOND as i128;
/// Over this length, a timeline's buckets are whole minutes.
const LONGEST_BY_SECONDS: i128 = 202 * 60 * SECOND as i128;

/// It is known from the first source on.
pub(super) struct Sights {
    pub first_source: u64,
    pub first_start: Nanos,
    /// `None` while the time filter may yet move to the next day.
    pub window: Option<Range>,
    pub has_timeline: bool,
    /// However long the input is.
    pub needs_seconds: bool,
    /// Other filters are checked against all of the input's entities.
    pub needs_names: bool,
}

impl Sights {
    pub fn need(&self, source: &Source, interval: Interval) -> Need {
        let Some(window) = self.window else { return Need::Detail };
        let (shift, range) = (Shift::of(source), Shift::of(source).range(interval));
        let is_coarse = !self.needs_seconds
            && source.id == self.first_source
            // A later file of a rotated recording may count its minutes from another second.
            && source.start.abs_diff(self.first_start).is_multiple_of(60 * SECOND)
            && range.start > window.start.max(shift.instant(self.first_start)) + LONGEST_BY_SECONDS;
        if range.end + MARGIN < window.start || range.start > window.end + MARGIN {
            if self.needs_names { Need::Names } else { Need::Coverage }
        } else if window.start <= range.start && range.end < window.end && (is_coarse || !self.has_timeline) {
            Need::Sums
        } else {
            Need::Detail
        }
    }
}
