//! The ways to name an instant in `--from` and `--to`.

use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use jiff::civil::{DateTime, Time};
use jiff::fmt::friendly::SpanPrinter;
use jiff::{SignedDuration, Span, SpanRelativeTo, Timestamp};

use crate::Error;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TimeSpec {
    /// After the start of the first recording.
    Offset(Duration),
    /// On the recorded host's clock, on the day that fits the recording.
    TimeOfDay(Time),
    /// On the recorded host's clock.
    Local(DateTime),
    Instant(Timestamp),
}

impl TimeSpec {
    /// Whether its meaning depends on when the recording began.
    pub(crate) fn is_relative(self) -> bool {
        matches!(self, Self::Offset(_) | Self::TimeOfDay(_))
    }
}

impl FromStr for TimeSpec {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let trimmed = text.trim();
        let has_date = trimmed.split_once('-').is_some_and(|(year, _)| year.len() == 4);
        let spec = if has_date {
            date_and_time(trimmed)
        } else if trimmed.contains(':') {
            time_of_day(trimmed)
        } else {
            offset(trimmed)
        };
        spec.ok_or_else(|| Error::BadTime(text.to_owned()))
    }
}

fn date_and_time(text: &str) -> Option<TimeSpec> {
    // People paste times from a report's header and from server logs.
    let text = text
        .replace(" UTC+", "+")
        .replace(" UTC-", "-")
        .replace(" +", "+")
        .replace(" -", "-")
        .replace(" UTC", "Z");
    if let Ok(instant) = text.parse() {
        return Some(TimeSpec::Instant(instant));
    }
    // The parser would ignore a bracketed zone name, and so give the wrong hour.
    text.parse().ok().filter(|_| !text.contains('[')).map(TimeSpec::Local)
}

fn time_of_day(text: &str) -> Option<TimeSpec> {
    if !text.bytes().all(|byte| byte.is_ascii_digit() || byte == b':' || byte == b'.') {
        return None;
    }
    let padding = if text.find(':') == Some(1) { "0" } else { "" };
    format!("{padding}{text}").parse().ok().map(TimeSpec::TimeOfDay)
}

fn offset(text: &str) -> Option<TimeSpec> {
    let unit = if text.parse::<f64>().is_ok() { "s" } else { "" };
    let with_days = || text.parse::<Span>().ok()?.to_duration(SpanRelativeTo::days_are_24_hours()).ok();
    let duration: SignedDuration = format!("{text}{unit}").parse().ok().or_else(with_days)?;
    duration.try_into().ok().map(TimeSpec::Offset)
}

/// Writes what [`FromStr`] reads, as one shell word.
impl fmt::Display for TimeSpec {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Offset(offset) => out.write_str(
                &SpanPrinter::new().unsigned_duration_to_string(offset).replace(' ', "").replace('µ', "u"),
            ),
            Self::TimeOfDay(time) => time.fmt(out),
            Self::Local(local) => local.fmt(out),
            Self::Instant(instant) => instant.fmt(out),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_form_is_read_and_written_back() {
        for (text, written) in [
            ("0", "0s"),
            ("90", "1m30s"),
            ("1.5", "1s500ms"),
            ("1m30s", "1m30s"),
            ("2h", "2h"),
            ("1d2h", "26h"),
            ("250us", "250us"),
            ("3:00", "03:00:00"),
            ("03:00:15", "03:00:15"),
            ("2025-06-01", "2025-06-01T00:00:00"),
            ("2025-06-01 03:00", "2025-06-01T03:00:00"),
            ("2025-06-01T03:00Z", "2025-06-01T03:00:00Z"),
            ("2025-06-01 03:00:00 UTC-05", "2025-06-01T08:00:00Z"),
            ("2025-06-01 03:00:00 +02:00", "2025-06-01T01:00:00Z"),
        ] {
            let spec: TimeSpec = text.parse().unwrap();
            assert_eq!(spec.to_string(), written);
            assert_eq!(written.parse(), Ok(spec));
        }
    }

    #[test]
    fn anything_else_is_refused() {
        for text in
            ["", "soon", "-5s", "5s ago", "inf", "25:00", "03:00+02", "2025-13-01", "2025-06-01T03:00[CET]"]
        {
            assert_eq!(text.parse::<TimeSpec>(), Err(Error::BadTime(text.into())));
        }
    }
}
