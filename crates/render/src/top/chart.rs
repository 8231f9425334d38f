//! Active sessions over time, stacked by wait class, against the number of CPUs.

use std::collections::BTreeMap;
use std::ops::Range;

use anstyle::{Ansi256Color, Style};
use waitscope_analysis::Digest;

use crate::printable;
use crate::text::screen::{BOLD, FAINT, PLAIN};
use crate::text::table::Line;
use crate::units::three_digits;

pub(super) const MARGIN: usize = 8;
const EIGHTHS: [char; 9] = [' ', '▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];

/// From the bottom up: the classes of PostgreSQL and of Oracle, a colour, and a letter for where there are no colours.
const CLASSES: &[(&[&str], u8, char)] = &[
    (&["CPU"], 34, 'C'),
    (&["CPU queue", "Scheduler"], 150, 'q'),
    (&["IO", "User I/O"], 33, 'I'),
    (&["System I/O"], 44, 'S'),
    (&["Commit"], 208, 'M'),
    (&["LWLock", "Concurrency"], 130, 'W'),
    (&["BufferPin", "Configuration"], 94, 'B'),
    (&["IPC", "Cluster"], 135, 'P'),
    (&["Client", "Network"], 178, 'N'),
    (&["Timeout"], 211, 'T'),
    (&["Lock", "Application"], 160, 'L'),
];
const OTHER: (u8, char) = (244, 'o');

/// Its position in the stack.
fn rank(class: &str) -> usize {
    CLASSES.iter().position(|(names, ..)| names.contains(&class)).unwrap_or(CLASSES.len())
}

fn look(rank: usize) -> (Ansi256Color, char) {
    let (color, letter) = CLASSES.get(rank).map_or(OTHER, |&(_, color, letter)| (color, letter));
    (Ansi256Color(color), letter)
}

pub(super) struct Chart {
    /// Sessions by rank, for each column that has data.
    columns: Vec<Option<[f64; CLASSES.len() + 1]>>,
    /// Each with its time.
    names: BTreeMap<usize, (String, f64)>,
    color: bool,
}

impl Chart {
    pub fn new<'a>(
        digests: impl Iterator<Item = (i64, &'a Digest)>,
        range: Range<i64>,
        zoom: i64,
        color: bool,
    ) -> Self {
        let mut sums = vec![([0.0; CLASSES.len() + 1], 0.0); ((range.end - range.start) / zoom) as usize];
        let mut names = BTreeMap::<usize, (String, f64)>::new();
        for (second, digest) in digests {
            let (times, covered) = &mut sums[((second - range.start) / zoom) as usize];
            *covered += digest.covered.as_f64().min(1.0);
            // A trace's remainder may be negative, which cannot be stacked.
            for (class, time) in digest.classes.iter().filter(|(_, time)| time.0 > 0) {
                let rank = rank(class);
                times[rank] += time.as_f64();
                names
                    .entry(rank)
                    .or_insert_with(|| (if rank < CLASSES.len() { class } else { "Other" }.to_owned(), 0.0))
                    .1 += time.as_f64();
            }
        }
        let columns = sums
            .into_iter()
            .map(|(times, covered)| (covered > 0.0).then(|| times.map(|time| time / covered)));
        Self { columns: columns.collect(), names, color }
    }

    /// The largest first.
    pub fn legend(&self) -> Line {
        let mut names: Vec<_> = self.names.iter().collect();
        names.sort_by(|a, b| b.1.1.total_cmp(&a.1.1));
        let entry = |(&rank, (name, _)): (&usize, &(String, f64))| {
            let (color, letter) = look(rank);
            let mark = if self.color {
                (color.on_default(), " ■".to_owned())
            } else {
                (BOLD, format!(" {letter}"))
            };
            [mark, (PLAIN, format!(" {}", printable(name)))]
        };
        names.into_iter().flat_map(entry).collect()
    }

    /// The cell that holds the sessions from `low` to `low + step`.
    fn cell(&self, stack: &[f64], low: f64, step: f64, has_line: bool) -> (Style, char) {
        let mut bottom = 0.0;
        let within = |sessions: &f64| {
            bottom += sessions;
            (f64::min(bottom, low + step) - f64::max(bottom - sessions, low)).max(0.0) / step
        };
        let mut shares: Vec<_> = stack.iter().map(within).enumerate().collect();
        let filled: f64 = shares.iter().map(|it| it.1).sum();
        shares.sort_by(|a, b| b.1.total_cmp(&a.1));
        let (first, second) = (shares[0], shares[1]);
        let (color, letter) = look(first.0);
        // Any load at all shows.
        let eighths = ((filled * 8.0).round() as usize).max((low == 0.0 && filled > 1e-3).into()).min(8);
        match eighths {
            0 if has_line => (PLAIN, '╌'),
            0 => (PLAIN, ' '),
            1..=3 if !self.color => (PLAIN, if has_line { '╌' } else { '_' }),
            _ if !self.color => (if has_line { PLAIN.underline() } else { PLAIN }, letter),
            4.. if has_line => (Ansi256Color(231).on(color), '╌'),
            8 if second.1 >= 1.0 / 16.0 => {
                let (lower, upper) = if first.0 < second.0 { (first, second) } else { (second, first) };
                (
                    look(lower.0).0.on(look(upper.0).0),
                    EIGHTHS[(lower.1 / (lower.1 + upper.1) * 8.0).round() as usize],
                )
            }
            8 => (color.on(color), '█'),
            _ => (color.on_default(), EIGHTHS[eighths]),
        }
    }

    pub fn lines(&self, height: usize, cpus: Option<u32>) -> Vec<Line> {
        let peak = self.columns.iter().flatten().map(|stack| stack.iter().sum()).fold(0.0, f64::max);
        let least_step = peak.max(0.01) / height as f64;
        // The line of the CPUs runs through the middle of a row. Far above the load, it is left out.
        let cpus = cpus.map(f64::from).filter(|&cpus| cpus <= 16.0 * peak.max(1.0));
        let line_row = cpus.map(|cpus| ((cpus / least_step - 0.5).max(0.0) as usize).min(height - 1));
        let step = cpus.zip(line_row).map_or(least_step.max(1.0 / height as f64), |(cpus, row)| {
            least_step.max(cpus / (row as f64 + 0.5))
        });
        let line = |row: usize| {
            let has_line = line_row == Some(row);
            let label = match cpus {
                Some(cpus) if has_line => format!("{cpus} CPU"),
                _ if row + 1 == height => three_digits(step * height as f64),
                _ => String::new(),
            };
            let empty = [0.0; 2];
            let cells = self.columns.iter().map(|stack| {
                let (style, character) =
                    self.cell(stack.as_ref().map_or(&empty, |it| &it[..]), row as f64 * step, step, has_line);
                (style, character.to_string())
            });
            [(FAINT, format!("{label:>0$}│", MARGIN - 1))].into_iter().chain(cells).collect()
        };
        (0..height).rev().map(line).collect()
    }
}
