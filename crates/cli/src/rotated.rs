//! Finding a time range among the files that `record --rotate` leaves, without reading them all.

use std::{
    fs::File,
    path::{Path, PathBuf},
};

use jiff::{SignedDuration, Timestamp, civil::Time, tz::Offset};
use waitscope_analysis::{Filter, TimeSpec};
use waitscope_format::{Reader, Resolution};
use waitscope_model::{Need, Record};
use waitscope_recorder::rotation::began;

const DAY: SignedDuration = SignedDuration::from_hours(24);
/// Names are cut to the second, and a second counts where its middle lies.
const MARGIN: SignedDuration = SignedDuration::from_secs(3);

/// The recorded host's zone, and when the file ends.
fn extent(path: &Path) -> Option<(Offset, Timestamp)> {
    let reader = Reader::new(File::open(path).ok()?, Resolution::Segments);
    let (mut clock, mut end) = (None, 0);
    for record in reader.with_focus(Some(&|_, _| Need::Coverage)).seeking().flatten() {
        match record {
            Record::Source(source) => (clock, end) = (source.clock, end.max(source.start)),
            Record::Total(total) => end = end.max(total.interval.end),
            _ => {}
        }
    }
    let end = Timestamp::from_nanosecond(clock?.unix_nanos_at(end).into()).ok()?;
    Some((Offset::from_seconds(clock?.utc_offset_seconds).ok()?, end))
}

/// The oldest first.
struct Files(Vec<(Timestamp, PathBuf)>);

impl Files {
    fn zone_at(&self, time: Timestamp) -> Option<Offset> {
        let holder = self.0.partition_point(|(began, _)| *began <= time).max(1);
        self.0[..holder].iter().rev().find_map(|(_, path)| extent(path)).map(|(zone, _)| zone)
    }

    fn instant(&self, spec: TimeSpec) -> Option<Timestamp> {
        match spec {
            TimeSpec::Instant(instant) => Some(instant),
            TimeSpec::Local(local) => {
                let roughly =
                    self.zone_at(Offset::UTC.to_timestamp(local).ok()?)?.to_timestamp(local).ok()?;
                self.zone_at(roughly)?.to_timestamp(local).ok()
            }
            TimeSpec::Offset(_) | TimeSpec::TimeOfDay(_) => None,
        }
    }
}

/// When the clock last showed `time`, up to `end`.
fn latest(time: Time, zone: Offset, end: Timestamp) -> TimeSpec {
    let end = zone.to_datetime(end);
    let today = end.date().to_datetime(time);
    TimeSpec::Local(if today <= end { today } else { today.saturating_sub(DAY) })
}

/// Takes a time of day for the latest such time, and leaves out the rotated files that the range does not touch.
pub fn narrow(paths: &mut Vec<PathBuf>, filter: &mut Filter) -> Option<()> {
    let first = filter.from.as_mut().or(filter.to.as_mut())?;
    let mut files = Files(paths.iter().filter_map(|path| Some((began(path)?, path.clone()))).collect());
    files.0.sort();
    let (zone, end) = files.0.iter().rev().find_map(|(_, path)| extent(path))?;
    if let TimeSpec::TimeOfDay(time) = *first {
        *first = latest(time, zone, end);
    }
    let from = filter.from.map_or(Some(files.0[0].0), |from| files.instant(from))?;
    let to = match filter.to {
        None => end,
        Some(TimeSpec::TimeOfDay(time)) => {
            files.instant(latest(time, files.zone_at(from)?, from.checked_add(DAY).ok()?))?
        }
        Some(to) => files.instant(to)?,
    };
    // The refusal of a range that lies outside should tell all that there is.
    if from >= end || to <= files.0[0].0 || from >= to {
        return None;
    }
    // One that lies in a gap should tell where that ends.
    let after = files.0.partition_point(|(began, _)| *began < to);
    let is_in_gap = extent(&files.0[after - 1].1).is_none_or(|(_, end)| end < to);
    let to = files.0.get(after).filter(|_| is_in_gap).map_or(to, |(began, _)| *began);
    let (from, to) = (from.checked_sub(MARGIN).ok()?, to.checked_add(MARGIN).ok()?);
    paths.retain(|path| {
        let Some(start) = began(path) else { return true };
        let next = files.0.iter().find(|(began, other)| *began > start && other.parent() == path.parent());
        start < to && next.is_none_or(|(began, _)| *began > from)
    });
    Some(())
}
