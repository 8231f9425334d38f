//! The dates and times that tools print beside their histograms.

use jiff::{
    civil::{Date, DateTime, Time},
    fmt::strtime,
    tz::Offset,
};
use waitscope_model::{ClockAnchor, Nanos};

/// Each with its number of words.
const FORMS: &[(&str, usize)] = &[
    ("%a %b %d %H:%M:%S %Y", 5),
    ("%a %d %b %Y %I:%M:%S %p", 6),
    ("%a %d %b %Y %H:%M:%S", 5),
    ("%Y %b %d %H:%M:%S", 4),
    ("%Y-%m-%d %H:%M:%S%.f", 2),
    ("%Y-%m-%dT%H:%M:%S%.f", 1),
    ("%Y/%m/%d %H:%M:%S%.f", 2),
    ("%d-%b-%y %I.%M.%S%.f %p", 3),
    ("%d-%b-%y %H.%M.%S%.f", 2),
];
const LONGEST_TEXT: usize = 200;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Wall {
    /// Since 1970, as if local time were UTC. Without a date, since midnight.
    pub local: i64,
    pub zone: Option<Offset>,
    pub has_date: bool,
}

impl Wall {
    fn new(time: DateTime, zone: Option<Offset>, has_date: bool) -> Option<Self> {
        Some(Self {
            local: Offset::UTC.to_timestamp(time).ok()?.as_nanosecond().try_into().ok()?,
            zone,
            has_date,
        })
    }

    /// `None` unless it could be a time since 1970 at which a tool ran.
    pub fn of_unix(nanos: i128) -> Option<Self> {
        const YEAR_2001: i64 = 978_307_200_000_000_000;
        let local = i64::try_from(nanos).ok().filter(|&nanos| nanos > YEAR_2001)?;
        Some(Self { local, zone: Some(Offset::UTC), has_date: true })
    }

    /// A time of day that stands alone, or a date and time anywhere in `text`.
    pub fn find(text: &str) -> Option<Self> {
        if text.len() > LONGEST_TEXT || !text.contains(|it: char| it.is_ascii_digit()) {
            return None;
        }
        if let Ok(time) = Time::strptime("%H:%M:%S%.f", text.trim_matches(['[', ']', ':', ' '])) {
            return Self::new(Date::constant(1970, 1, 1).to_datetime(time), None, false);
        }
        let words: Vec<_> =
            text.split_whitespace().map(|word| word.trim_matches(['[', ']', '(', ')', ','])).collect();
        let at = |start: usize, &(form, length): &(&str, usize)| {
            let mut parsed =
                strtime::parse(form, words.get(start..start + length)?.join(" ").trim_end_matches(':'))
                    .ok()?;
            // Made-up data may name the wrong day of the week.
            parsed.set_weekday(None);
            let zone = words.get(start + length).and_then(|word| strtime::parse("%:z", word).ok()?.offset());
            Self::new(parsed.to_datetime().ok()?, zone, true)
        };
        (0..words.len()).find_map(|start| FORMS.iter().find_map(|form| at(start, form)))
    }

    pub fn anchor(self, monotonic: Nanos) -> ClockAnchor {
        let utc_offset_seconds = self.zone.map_or(0, Offset::seconds);
        let unix_nanos = self.local.saturating_sub(i64::from(utc_offset_seconds) * 1_000_000_000);
        ClockAnchor { monotonic, unix_nanos, utc_offset_seconds }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_tool_s_time_is_read() {
        let shown = |text| {
            let wall = Wall::find(text)?;
            Some((
                jiff::Timestamp::from_second(wall.local / 1_000_000_000).ok()?.to_string(),
                wall.zone.map(Offset::seconds),
            ))
        };
        let afternoon = |zone| Some(("2021-03-06T16:05:09Z".to_owned(), zone));
        assert_eq!(shown("06-MAR-21 04.05.09.250000 PM +02:00"), afternoon(Some(7200)));
        for text in
            ["Sat Mar  6 16:05:09 2021 CET", "2021 Mar  6 16:05:09", "reads until 2021-03-06 16:05:09:"]
        {
            assert_eq!(shown(text), afternoon(None), "{text}");
        }
        assert_eq!(shown("[16:05:09]"), Some(("1970-01-01T16:05:09Z".to_owned(), None)));
        assert_eq!(shown("16:05:09 4711 postgres"), None);
    }
}
