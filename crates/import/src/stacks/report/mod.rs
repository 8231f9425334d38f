//! The text of `perf report`. It has shares, not samples, and its graphs leave out what is under a threshold.

mod graph;
mod records;
mod stacks;
mod style;
mod table;

use std::io::Read;

use table::{Column, Entry};

use super::output::Output;
use super::{choose_event, each_line, lines_of, no_such_event};
use crate::Cause;
use crate::formats::{Input, Job};

/// One less than a power of two, so that its buffer does not double once more.
const MOST_BYTES: usize = (256 << 20) - 1;
const TOO_LONG: &str = "it is a perf report of over 256 MiB. Give the output of `perf script` in its place";

/// One event's rows.
#[derive(Default)]
struct Report {
    event: String,
    /// Unless it is rounded, as in `5K`.
    samples: Option<u64>,
    events: Option<u64>,
    columns: Option<Vec<Column>>,
    entries: Vec<Entry>,
    /// Whether lines still belong to the last entry.
    is_in_graph: bool,
}

#[derive(Default)]
struct Reports {
    all: Vec<Report>,
    lost: u64,
    unread: Vec<u64>,
    number: u64,
}

fn number_after(line: &str, mark: &str) -> Option<u64> {
    line.split_once(mark)?.1.split_whitespace().next()?.parse().ok()
}

impl Reports {
    fn take(&mut self, line: &str) {
        self.number += 1;
        self.lost = number_after(line, "Total Lost Samples:").unwrap_or(self.lost);
        let (title, columns) =
            (line.split_once(" of event").filter(|it| it.0.contains("Samples:")), table::columns(line));
        if self.all.last().is_none_or(|last| title.is_some() || columns.is_some() && !last.entries.is_empty())
        {
            self.all.push(Report::default());
        }
        let Some(report) = self.all.last_mut() else { return };
        report.events = number_after(line, "Event count (approx.):").or(report.events);
        if let Some((before, after)) = title {
            report.samples = number_after(before, "Samples:");
            report.event = after.split('\'').nth(1).unwrap_or_default().to_owned();
        } else if columns.is_some() {
            report.columns = columns;
        } else if line.trim_start().starts_with('#') {
            report.is_in_graph = false;
        } else if let Some(entry) = report.entry_of(line) {
            report.entries.push(entry);
            report.is_in_graph = true;
        } else if line.starts_with(' ')
            && line.trim().split_once(' ').is_some_and(|it| table::percentage(it.0).is_some())
        {
            report.is_in_graph = false;
            self.unread.push(self.number);
        } else if let Some(entry) = report.entries.last_mut().filter(|_| report.is_in_graph) {
            report.is_in_graph = entry.graph.take(line);
        }
    }
}

impl Report {
    fn entry_of(&self, line: &str) -> Option<Entry> {
        // A line of `-g folded` begins with a share too.
        let is_folded = self.is_in_graph && !line.starts_with(' ') && line.contains(';');
        Entry::of(line, self.columns.as_deref()).filter(|entry| entry.symbol.is_some() || !is_folded)
    }
}

pub fn recognises(head: &[u8]) -> bool {
    let (mut reports, lines) = (Reports::default(), lines_of(head));
    lines.iter().for_each(|line| reports.take(line));
    reports.all.iter().any(|report| !report.entries.is_empty())
}

pub fn read(input: Input, job: &mut Job) -> Result<(), Cause> {
    // Its entries take ten times its size, so it is measured before any is made.
    let (mut reports, mut bytes) = (Reports::default(), Vec::new());
    if input.whole.take(MOST_BYTES as u64).read_to_end(&mut bytes)? == MOST_BYTES {
        return Err(Cause::Stacks(TOO_LONG));
    }
    each_line(Input { whole: &mut &bytes[..], ..input }, |line, _| {
        reports.take(line);
        Ok(())
    })?;
    let Reports { mut all, lost, unread, .. } = reports;
    all.retain(|report| !report.entries.is_empty());
    let asked = job.watch.stacks.and_then(|it| it.event);
    let events: Vec<_> = all.iter().map(|report| &report.event[..]).collect();
    let chosen = choose_event(&events, asked)
        .ok_or_else(|| no_such_event(asked.unwrap_or_default(), events.into_iter()))?;
    let (report, mut output) = (all.remove(chosen), Output::new(job));
    let event = report.event.clone();
    report.write(&mut output)?;
    let (same, others): (Vec<_>, Vec<_>) =
        all.iter().map(|it| &it.event[..]).partition(|&it| it == event || it.is_empty());
    if !same.is_empty() {
        output.warn(format!(
            "{} holds {} reports, and only one was read. Give each in a file of its own.",
            output.job.name,
            same.len() + 1
        ));
    }
    output.warn_of_other_events(&event, others.into_iter().filter(|_| asked.is_none()));
    output.warn_of_lost_samples(lost);
    unread.into_iter().for_each(|number| output.skip_line(number));
    output.finish();
    Ok(())
}
