//! Wait event histograms. Each table gives shares over a part of the range, and all are joined here.

use std::collections::BTreeMap;

use waitscope_model::{Bounds, Distribution, Nanos};

use super::{events, table::Document};

/// Of one event, over all its tables. Real ones have under 40.
const MOST_BOUNDS: usize = 200;

pub struct Shares {
    pub name: String,
    pub is_cut: bool,
    waits: Option<f64>,
    /// The percentage of waits that were shorter than each bound.
    below: BTreeMap<Nanos, f64>,
}

/// Oracle's seconds are of 1024 ms here, and its minutes of 64 such seconds.
fn bound(header: &str) -> Option<Nanos> {
    const SECOND: f64 = 1.024e9;
    let text = header.strip_prefix('<')?.trim_start_matches('=');
    let (number, unit) = text.split_at(text.find(char::is_alphabetic)?);
    let (numerator, denominator) = number.split_once('/').unwrap_or((number, "1"));
    let unit = match unit {
        "u" | "us" => 1e3,
        "ms" => 1e6,
        "s" => SECOND,
        "m" => 64.0 * SECOND,
        "h" => 4096.0 * SECOND,
        _ => return None,
    };
    let nanos = numerator.parse::<u16>().ok().map(f64::from)?
        / denominator.parse::<u16>().ok().filter(|&it| it > 0).map(f64::from)?
        * unit;
    Some(nanos as Nanos)
}

/// One without a unit is twice the one before, or at the start, half the next.
fn bounds(headers: &[String]) -> Option<Vec<Nanos>> {
    let known = |at: usize| bound(headers.get(at)?);
    let half = |next: Nanos| if next == 1_000_000 { 512_000 } else { next / 2 };
    let guessed =
        |at: usize| if at == 0 { known(1).map(half) } else { known(at - 1).map(|before| before * 2) };
    (0..headers.len()).map(|at| known(at).or_else(|| guessed(at))).collect()
}

/// Also gives how many rows could not be read.
pub fn of(document: &Document) -> (Vec<Shares>, usize) {
    let (mut all, mut unread) = (BTreeMap::<String, Shares>::new(), 0);
    for table in document
        .tables
        .iter()
        .filter(|table| table.starting(&["event"]) == Some(0) && table.starting(&["<"]) == Some(2))
    {
        unread += table.unread;
        let Some(bounds) = bounds(&table.headers[2..table.headers.len() - 1]) else { continue };
        let counts_all = ["waits", "totalwaits"].contains(&&table.headers[1][..]);
        for row in table.rows.iter().take(events::MOST_EVENTS) {
            let percentages: Vec<_> =
                (2..table.headers.len()).map(|at| document.value(row, Some(at)).unwrap_or(0.0)).collect();
            let sum: f64 = percentages.iter().sum();
            if (sum - 100.0).abs() > 1.5 {
                unread += 1;
                continue;
            }
            let name = row.text(Some(0)).to_owned();
            let is_cut = events::is_cut(&name, table);
            // The tables of one report cut names to widths that differ by one.
            let key = if table.name_width.is_some() {
                name.chars().take(25).collect::<String>().trim_end().to_owned()
            } else {
                name.clone()
            };
            let shares =
                all.entry(key).or_insert(Shares { name, is_cut, waits: None, below: BTreeMap::new() });
            if counts_all && shares.waits.is_some() {
                // Two events are cut to this name, and there is no telling which is which.
                shares.waits = Some(0.0);
            }
            shares.waits = shares.waits.or(document.value(row, Some(1)).filter(|_| counts_all));
            let mut below = 0.0;
            for (&bound, percentage) in bounds.iter().zip(percentages) {
                below += percentage * 100.0 / sum;
                if shares.below.len() < MOST_BOUNDS {
                    shares.below.entry(bound).or_insert(below);
                }
            }
        }
    }
    (all.into_values().collect(), unread)
}

impl Shares {
    /// `counted` is the number of waits that the event's own row has.
    pub fn distribution(&self, counted: Option<f64>) -> Option<Distribution> {
        let printed = self.waits.filter(|&waits| waits > 0.0)?;
        // A narrow column cuts the K or M off.
        let waits = [1.0, 1e3, 1e6]
            .map(|scale| printed * scale)
            .into_iter()
            .find(|&waits| counted.is_none_or(|it| waits * 30.0 > it))?;
        let (mut buckets, mut counted) = (Vec::new(), 0);
        for (bucket, below) in (0..).zip(self.below.values().chain(&[100.0])) {
            let count = ((waits * below / 100.0).round() as u64).saturating_sub(counted);
            counted += count;
            buckets.extend((count > 0).then_some((bucket, count)));
        }
        let bounds = [0].into_iter().chain(self.below.keys().copied()).chain([Nanos::MAX]).collect();
        Some(Distribution { bounds: Bounds::Listed(bounds), buckets, ..Distribution::default() })
    }
}
