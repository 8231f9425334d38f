//! A heat map as the JSON that `docs/heatmap.md` describes.

use std::io::{self, Write};

use serde_json::{Value, json};
use waitscope_analysis::Seconds;
use waitscope_analysis::heat::{Cell, Column, HeatMap, Moment, Timing};

use super::words;
use crate::escape::{is_unprintable, write_json};

fn time(map: &HeatMap, cell: Cell) -> Option<Seconds> {
    (map.timing != Timing::Unknown).then_some(Seconds(cell.nanos.into()))
}

fn wall_time(map: &HeatMap, moment: Moment) -> Option<String> {
    let time = moment.time?;
    Some(if map.has_dates {
        time.to_string()
    } else {
        time.zone.to_datetime(time.instant).time().to_string()
    })
}

fn column(map: &HeatMap, column: &Column, is_timed: bool) -> Value {
    let (cells, has_time) =
        (Some(&column.cells).filter(|_| !column.is_gap()), is_timed || column.seconds.is_some());
    json!({
        "from": wall_time(map, column.from).filter(|_| has_time),
        "to": wall_time(map, column.to).filter(|_| has_time),
        "from_offset_s": has_time.then_some(column.from.offset),
        "to_offset_s": has_time.then_some(column.to.offset),
        "seconds": column.seconds,
        "gap": column.is_gap(),
        "counts": cells.map(|cells| cells.iter().map(|cell| cell.count).collect::<Vec<_>>()),
        "times_s": cells.and_then(|cells| cells.iter().map(|&cell| time(map, cell)).collect::<Option<Vec<_>>>()),
    })
}

pub fn json(map: &HeatMap, out: &mut dyn Write) -> io::Result<()> {
    let bucket = |row| {
        let (from_s, to_s) = map.bounds(row);
        json!({ "from_s": from_s, "to_s": to_s, "count": map.row(row).count, "time_s": time(map, map.row(row)) })
    };
    let (whole, is_timed) = (map.whole(), map.is_timed());
    let document = json!({
        "schema": 1,
        "title": map.title,
        "counted": map.noun,
        "series": map.topics.iter().map(|topic| &topic.name).filter(|name| !name.is_empty()).collect::<Vec<_>>(),
        "sources": map.sources,
        "filters": map.filters,
        "count": whole.count,
        "time_s": time(map, whole),
        "timing": map.timing,
        "estimated": map.timing != Timing::Exact,
        "buckets": (0..map.row_count).map(bucket).collect::<Value>(),
        "columns": map.columns.iter().map(|it| column(map, it, is_timed)).collect::<Value>(),
        "notes": words::notes(map),
        "warnings": map.warnings,
    });
    write_json(out, is_unprintable, |out| serde_json::to_writer(out, &document))?;
    writeln!(out)
}
