//! A heat map as the stream of cumulative records that PyLatencyMap reads.

use std::collections::BTreeMap;
use std::fmt::Write;

use waitscope_analysis::Seconds;
use waitscope_analysis::heat::{Column, HeatMap, Moment};

use crate::printable;

/// It is given the same map again and again as that grows, and writes each column once.
#[derive(Default)]
pub struct LatencyMapStream {
    written_until: Option<Seconds>,
}

/// By each row's power.
type Counts = BTreeMap<u8, u64>;

fn record(map: &HeatMap, at: Moment, counts: &Counts, out: &mut String) {
    let (unit, word) = match map.unit {
        1 => (1, "nanosec"),
        1000 => (1000, "microsec"),
        _ => (1_000_000, "millisec"),
    };
    let (nanos, text) = match at.time {
        Some(time) => {
            let local =
                time.zone.to_datetime(time.instant).strftime(if map.has_dates { "%F %T" } else { "%T" });
            let minutes = time.zone.seconds() / 60;
            let zone = format!(
                " {}{:02}:{:02}",
                if minutes < 0 { '-' } else { '+' },
                minutes.abs() / 60,
                minutes.abs() % 60
            );
            (
                time.instant.as_nanosecond(),
                format!("{local}{}", if time.zone_is_unknown { "" } else { &zone }),
            )
        }
        None => (at.offset.0, format!("{:.3} s after the start", at.offset.as_f64())),
    };
    let label = printable(&map.title).replace(',', ";");
    // Only under Oracle's rule, that a bucket is named by its end, has the one from 0 a power of two.
    _ = writeln!(
        out,
        "<begin record>\ntimestamp,microsec,{},{text}\nlabel,{label}\nlatencyunit,{word}\ndatasource,oracle",
        nanos.max(0) / 1000
    );
    for (&power, count) in counts {
        let exponent = power.saturating_sub(map.power_ending_at(0)) + if map.unit > unit { 10 } else { 0 };
        _ = writeln!(out, "{},{count}", 1u128 << exponent);
    }
    out.push_str("<end record>\n");
}

impl LatencyMapStream {
    /// Unless `is_last`, the latest column is kept back, since it may yet grow.
    pub fn advance(&mut self, map: &HeatMap, is_last: bool) -> String {
        let (mut out, mut counts) = (String::new(), Counts::new());
        let columns: Vec<&Column> = map.data().collect();
        for column in &columns[..columns.len().saturating_sub((!is_last).into())] {
            let is_new = self.written_until.is_none_or(|until| column.to.offset > until);
            let Some(length) = column.seconds else { continue };
            let start = column.to.earlier_by(length);
            // A first record is only what the next is compared with.
            if is_new && self.written_until.is_none_or(|until| start.offset.0 > until.0 + length.0 / 4) {
                record(map, start, &counts, &mut out);
            }
            for (power, cell) in (map.lowest..).zip(&column.cells).filter(|(_, cell)| cell.count > 0) {
                let sum = counts.entry(power).or_default();
                *sum = sum.saturating_add(cell.count);
            }
            if is_new {
                record(map, column.to, &counts, &mut out);
                self.written_until = Some(column.to.offset);
            }
        }
        out
    }
}
