//! Reads, DB time and CPU by number of sessions.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Write};

use serde_json::{Value, json};
use waitscope_analysis::estimate::Estimate;
use waitscope_analysis::lab::LabFile;
use waitscope_analysis::lab::io::{Mode, OPERATION, Row, Summary};

use super::chart::{chart, with_margin};
use crate::columns::{Column, Unit, column};
use crate::printable;
use crate::sheets::Sheet;
use crate::text::layout::{WIDTH, bar, shorten};
use crate::text::screen::{FAINT, PLAIN, Screen, WARNING};
use crate::text::sheets::section;
use crate::units::{count, seconds, share};

const COLUMNS: &[Column] = &[
    column("sessions", "Sessions", Unit::Count, "Each has a table of its own"),
    column("db_time", "DB time/s", Unit::Figure, "Seconds a second, from the recording"),
    column("cpu", "CPU/s", Unit::Figure, "Seconds a second, of all the server's processes"),
    column("reads", "Read requests/s", Unit::Figure, "Misses of the server's cache"),
    column("blocks", "Blocks/s", Unit::Figure, "Table blocks that the load visited"),
    column("cpu_per_block", "CPU a block", Unit::Figure, "The server's CPU time for each visit"),
    column("p50_s", "p50", Unit::Seconds, "Half of the operations took at most this long"),
    column("p99_s", "p99", Unit::Seconds, "99 operations in 100 took at most this long"),
];
const LABEL: usize = 22;
const SHARE: usize = 6;
const WIDEST_BAR: usize = 11;
/// A row of the profile that no case has this much of is left out.
const LEAST_SHARE: f64 = 0.005;

fn item(row: &Row) -> Value {
    let rate = |it: Option<Estimate>| it.map(|it| with_margin(it, |value| count(value.round())));
    let load = |it: Option<Estimate>| it.map(|it| format!("{:.2}", it.value));
    json!({
        "sessions": row.sessions, "db_time": load(row.db_time_per_s), "cpu": load(row.cpu_per_s),
        "reads": rate(row.read_requests_per_s), "blocks": rate(row.blocks_per_s),
        "cpu_per_block": row.cpu_per_block_s.map(|it| with_margin(it, seconds)),
        "p50_s": row.p50_s, "p99_s": row.p99_s,
    })
}

/// Each line has a label, and a share for each case. Cases that do not fit go below.
fn shares(screen: &mut Screen, title: &str, rows: &[Row], lines: &[(String, Vec<f64>)]) -> io::Result<()> {
    const NARROWEST: usize = 14;
    if lines.is_empty() {
        return Ok(());
    }
    screen.heading(title)?;
    let side_by_side = rows.len().min((WIDTH - 2 - LABEL) / NARROWEST);
    let room = ((WIDTH - 2 - LABEL) / side_by_side - SHARE - 2).min(WIDEST_BAR);
    for (band, rows) in rows.chunks(side_by_side).enumerate() {
        let names: String = rows.iter().map(|row| format!(" {:1$}", row.name, SHARE + 1 + room)).collect();
        screen.line(2 + LABEL, vec![(FAINT, printable(&names))])?;
        for (label, parts) in lines {
            let cell = |&part: &f64| {
                let figure = if part > 0.0 { share(part) } else { String::new() };
                format!(" {figure:>SHARE$} {:room$}", bar(part, room))
            };
            let cells: String = parts[band * side_by_side..][..rows.len()].iter().map(cell).collect();
            screen.line(2, vec![(PLAIN, format!("{:LABEL$}{cells}", shorten(&printable(label), LABEL)))])?;
        }
    }
    Ok(())
}

fn histogram(rows: &[Row], name: &str) -> Vec<(String, Vec<f64>)> {
    let mut lines = BTreeMap::new();
    for (at, bins) in rows.iter().enumerate().filter_map(|(at, row)| Some((at, row.histograms.get(name)?))) {
        let all: f64 = bins.iter().map(|bin| bin.count as f64).sum();
        for bin in bins {
            let label = || format!("{:>7} to {:>7}", seconds(bin.from_s), seconds(bin.to_s));
            let line = lines.entry(bin.from_s.to_bits()).or_insert_with(|| (label(), vec![0.0; rows.len()]));
            line.1[at] = bin.count as f64 / all;
        }
    }
    lines.into_values().collect()
}

fn profile(rows: &[Row]) -> Vec<(String, Vec<f64>)> {
    let names: BTreeSet<_> = rows.iter().flat_map(|row| row.profile.keys()).collect();
    let parts =
        |name: &str| rows.iter().map(|row| *row.profile.get(name).unwrap_or(&0.0)).collect::<Vec<_>>();
    let mut lines: Vec<_> = names.into_iter().map(|name| (name.clone(), parts(name))).collect();
    lines.retain(|(_, parts)| parts.iter().any(|&part| part >= LEAST_SHARE));
    lines.sort_by(|(_, a), (_, b)| b.iter().sum::<f64>().total_cmp(&a.iter().sum()));
    lines
}

pub fn text(file: &LabFile, summary: &Summary, color: bool, out: &mut dyn Write) -> io::Result<()> {
    let (screen, rows) = (&mut Screen::new(out, color), &summary.rows[..]);
    let is_physical = summary.mode == Mode::Physical;
    super::header(screen, if is_physical { "Physical reads" } else { "Logical reads" }, file)?;
    file.warnings.iter().try_for_each(|warning| screen.labelled(0, "Warning: ", WARNING, warning))?;
    screen.blank()?;
    screen.paragraph(
        0,
        if summary.check.passed == Some(true) { PLAIN } else { WARNING },
        &summary.check.text,
    )?;

    let items = rows.iter().map(item).collect();
    section(screen, &Sheet { title: "By number of sessions".to_owned(), columns: COLUMNS, items })?;
    let note = "± is the 95% confidence interval. p50 and p99 are of operations. CPU/s also holds the CPU time \
                inside waits, such as the kernel's for a read, and that of background processes.";
    screen.paragraph(2, FAINT, note)?;

    let shows_reads = is_physical && rows.iter().all(|row| row.read_requests_per_s.is_some());
    let rate = |row: &Row| if shows_reads { row.read_requests_per_s } else { row.blocks_per_s };
    let bars: Vec<_> = rows.iter().filter_map(|row| Some((row.name.clone(), rate(row)?))).collect();
    let title = if shows_reads { "Read requests a second" } else { "Blocks a second" };
    chart(screen, title, &bars, |value| count(value.round()))?;

    shares(screen, "Latency of an operation", rows, &histogram(rows, OPERATION))?;
    let profile = profile(rows);
    let is_timed = |name: &&String| rows.iter().any(|row| row.histograms.contains_key(*name));
    if let Some(wait) = profile.iter().map(|(name, _)| name).find(is_timed) {
        shares(screen, &format!("Latency of the wait {wait}"), rows, &histogram(rows, wait))?;
    }
    shares(screen, "Where the DB time went", rows, &profile)
}
