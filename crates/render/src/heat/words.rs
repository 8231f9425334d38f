//! The labels and sentences that every form of a heat map shares.

use waitscope_analysis::heat::{Cell, Column, HeatMap, Moment, Timing};

use crate::header;
use crate::units::{count, plural, seconds};

const DAY: f64 = 86_400.0;

pub(super) fn source(map: &HeatMap) -> String {
    let filters = (!map.filters.is_empty()).then(|| format!("only {}", map.filters.join(" ")));
    header::instances(&map.sources).into_iter().chain(filters).collect::<Vec<_>>().join("; ")
}

/// Each row goes by its start, but for one that starts at 0.
pub(super) fn row_label(map: &HeatMap, row: usize) -> String {
    match map.bounds(row) {
        (start, Some(end)) if start.0 == 0 => format!("< {}", seconds(end.as_f64())),
        (start, _) => format!("≥ {}", seconds(start.as_f64())),
    }
}

pub(super) fn row_range(map: &HeatMap, row: usize) -> String {
    match map.bounds(row) {
        (start, Some(end)) if start.0 > 0 => {
            format!("{} to {}", seconds(start.as_f64()), seconds(end.as_f64()))
        }
        _ => row_label(map, row),
    }
}

fn moment(moment: Moment, form: &str) -> String {
    match moment.time {
        Some(time) => time.zone.to_datetime(time.instant).strftime(form).to_string(),
        None if moment.offset.as_f64().abs() < 1e4 => {
            format!("{} s", (moment.offset.as_f64() * 10.0).round() / 10.0)
        }
        None => seconds(moment.offset.as_f64()),
    }
}

fn span(map: &HeatMap) -> Option<(Moment, Moment)> {
    Some((map.columns.first()?.from, map.columns.last()?.to))
}

fn short_form(map: &HeatMap) -> &'static str {
    match span(map)
        .filter(|_| map.has_dates)
        .map(|(from, to)| (to.offset.as_f64() - from.offset.as_f64()) / DAY)
    {
        Some(300.0..) => "%F %R",
        Some(1.0..) => "%b %d %R",
        _ => "%T",
    }
}

/// What the axis says at each column. A gap has nothing, and histograms with no times have their numbers.
pub(super) fn ticks(map: &HeatMap) -> Vec<Option<String>> {
    let (is_timed, form, mut number) = (map.is_timed(), short_form(map), 1u64);
    let tick = |column: &Column| {
        let label = if is_timed { moment(column.from, form) } else { format!("#{number}") };
        number += u64::from(column.parts);
        (!column.is_gap()).then_some(label)
    };
    map.columns.iter().map(tick).collect()
}

/// When each column was, for a tooltip.
pub(super) fn periods(map: &HeatMap) -> Vec<String> {
    let (is_timed, form) = (map.is_timed(), short_form(map));
    let period = |(column, tick): (&Column, Option<String>)| match is_timed {
        true => format!("{} to {}", moment(column.from, form), moment(column.to, form)),
        false => tick.map(|number| format!("Histogram {number}")).unwrap_or_default(),
    };
    map.columns.iter().zip(ticks(map)).map(period).collect()
}

fn figures(map: &HeatMap, sum: Cell) -> String {
    let (mark, time) = (if map.timing == Timing::Estimated { "~" } else { "" }, sum.nanos as f64 / 1e9);
    let noun = if sum.count == 1 { map.noun.trim_end_matches('s') } else { map.noun };
    let counted = format!("{} {noun}", count(sum.count as f64));
    if sum.count == 0 || map.timing == Timing::Unknown {
        return counted;
    }
    format!("{counted}, {mark}{} in all, mean {mark}{}", seconds(time), seconds(time / sum.count as f64))
}

/// Of all columns, and of the latest.
pub(super) fn sums(map: &HeatMap) -> Vec<String> {
    let Some(((from, to), latest)) = span(map).zip(map.data().next_back()) else { return Vec::new() };
    let (whole, last) = (figures(map, map.whole()), figures(map, latest.whole()));
    let Some(length) = latest.seconds.filter(|_| map.is_timed()) else {
        let histograms: u64 = map.data().map(|column| u64::from(column.parts)).sum();
        let latest = (map.data().count() > 1).then(|| format!("Latest column: {last}"));
        return [format!("{}: {whole}", plural(histograms as usize, "histogram"))]
            .into_iter()
            .chain(latest)
            .collect();
    };
    let form = if map.has_dates { "%F %T" } else { "%T" };
    let is_one_day = moment(from, "%F") == moment(to, "%F");
    let range = format!("{} to {}", moment(from, form), moment(to, if is_one_day { "%T" } else { form }));
    vec![format!("{range}: {whole}"), format!("Latest {}: {last}", seconds(length.as_f64()))]
}

pub(super) fn notes(map: &HeatMap) -> Vec<String> {
    let timing = match map.timing {
        Timing::Estimated => Some("Time is estimated from the buckets' bounds."),
        Timing::Divided => Some(
            "Each column's time is the source's own figure, and its division among the rows is estimated.",
        ),
        Timing::Exact | Timing::Unknown => None,
    };
    timing.map(str::to_owned).into_iter().chain(map.notes.iter().cloned()).collect()
}
