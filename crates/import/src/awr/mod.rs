//! AWR and Statspack reports, as text or HTML, from 10g to 23ai.
//!
//! Either form is first cut into tables, and all that follows knows only those.

mod events;
mod figures;
mod heading;
mod histograms;
mod html;
mod layouts;
mod paste;
mod plain;
mod records;
mod rows;
mod statistics;
mod table;
mod top_sql;

use std::io::Read;

use table::Document;

use crate::{
    Cause,
    formats::{Input, Job},
    mail, text,
};

/// The largest real ones have a few megabytes.
const LONGEST: usize = 64 << 20;
/// Of one report. Each takes memory of its own, however short it is.
const MOST_LINES: usize = 500_000;
const MOST_WORDS: usize = 5_000_000;
const MOST_REPORTS: usize = 2000;
const TITLES: [&str; 2] = ["WORKLOAD REPOSITORY", "STATSPACK report for"];
/// Reports under the same title that hold no profile of one period.
const RELATIVES: [(&str, &str); 3] = [
    ("REPOSITORY COMPARE PERIOD", "an AWR comparison of two periods, where a report of each is needed"),
    ("REPOSITORY SQL Report", "an AWR report on one statement"),
    ("STATSPACK SQL report", "a Statspack report on one statement"),
];

pub fn recognises(head: &[u8]) -> bool {
    let head = text::decoded(head);
    !title_lines(&head).is_empty() || events::has_profile(&document(&head))
}

fn document(content: &str) -> Document {
    match html::read(content) {
        Some(Ok(document)) => document,
        Some(Err(bare_text)) => plain::read(&bare_text),
        None => plain::read(content),
    }
}

/// Where each line with a title starts. One with other words before it only speaks of a report.
fn title_lines(content: &str) -> Vec<usize> {
    let line_start = |(at, _)| {
        let start = content[..at].rfind(['\n', '\r']).map_or(0, |end| end + 1);
        let before = content[start..at].rsplit('>').next().unwrap_or_default();
        (!before.contains(char::is_alphabetic)).then_some(start)
    };
    let mut starts: Vec<_> = TITLES
        .iter()
        .flat_map(|title| content.match_indices(title).take(MOST_REPORTS))
        .filter_map(line_start)
        .collect();
    starts.sort_unstable();
    starts.dedup();
    starts
}

/// A spool file may hold one report after another.
fn reports(content: &str) -> Vec<&str> {
    let starts = title_lines(content);
    let bounds: Vec<_> = [0].into_iter().chain(starts.into_iter().skip(1)).chain([content.len()]).collect();
    bounds.windows(2).map(|pair| &content[pair[0]..pair[1]]).collect()
}

/// A whole text report has hundreds of lines, and many fill its 80 columns.
fn has_broken_lines(report: &str) -> bool {
    let lines = || report.as_bytes().split(|&byte| byte == b'\n' || byte == b'\r');
    let (count, width) = (lines().count(), mail::text_width(lines().map(<[u8]>::trim_ascii_end)));
    report.contains("End of Report")
        && report.contains("------")
        && !report.to_lowercase().contains("<table")
        && (count < 10 || width < 78)
}

/// A tag, an entity and a control code count as words too.
fn is_too_dense(report: &[u8]) -> bool {
    let begins_word = |pair: &&[u8]| matches!(pair, [_, b'<' | b'&' | 0..=0x1f | 0x7f] | [b' ', b'!'..=0xff]);
    [b'\n', b'\r'].iter().any(|&end| memchr::memchr_iter(end, report).nth(MOST_LINES).is_some())
        || report.windows(2).filter(begins_word).nth(MOST_WORDS).is_some()
}

pub fn read(Input { whole: input, .. }: Input, job: &mut Job) -> Result<(), Cause> {
    let mut bytes = Vec::new();
    if input.take(LONGEST as u64).read_to_end(&mut bytes)? == LONGEST {
        return Err(Cause::ReportTooLong { limit: LONGEST });
    }
    let content = text::decoded(&bytes);
    if let Some(&(_, what)) = RELATIVES.iter().find(|(title, _)| content.contains(title)) {
        return Err(Cause::Unrecognised { looks_like: Some(what) });
    }
    if TITLES.iter().any(|title| memchr::memmem::find_iter(&bytes, title).nth(MOST_REPORTS).is_some()) {
        return Err(Cause::TooManyReports { limit: MOST_REPORTS });
    }
    let (pieces, mut any) = (reports(&content), false);
    for piece in &pieces {
        if is_too_dense(piece.as_bytes()) {
            return Err(Cause::ReportTooDense { lines: MOST_LINES, words: MOST_WORDS });
        } else if has_broken_lines(piece) {
            return Err(Cause::BrokenLines);
        }
        any |= records::write(&document(piece), pieces.len() > 1, job);
    }
    if any { Ok(()) } else { Err(Cause::NoProfile) }
}
