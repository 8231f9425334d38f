//! Logs with a line for each I/O or interval: fio's, and the two columns that trace2heatmap takes.

use std::collections::BTreeMap;

use waitscope_model::{Bounds, Distribution, Interval, MILLISECOND, Nanos, SECOND, TimeSum};

use super::{
    LatencyOptions, Reader,
    line::unit_in,
    output::{Opening, Output},
    snapshot::Table,
    stamps::Wall,
};
use crate::Cause;

/// fio's histograms have this many bins, in nanoseconds from version 3 and in microseconds before.
const BINS: [(usize, Nanos); 2] = [(1856, 1), (1216, 1000)];
const MOST_HELD: usize = 1000;
const DIRECTIONS: [&str; 4] = ["read", "write", "trim", "sync"];

#[derive(Clone, Copy, PartialEq)]
pub enum Layout {
    /// Milliseconds, latency, direction, size, and perhaps more.
    Fio,
    /// Milliseconds, direction, size, and a count for each bin.
    FioBins,
    /// With the units of the time and of the latency, which a header gives.
    Pairs(Nanos, Nanos),
}

fn fields(line: &str) -> Option<Vec<u64>> {
    let number =
        |field: &str| field.strip_prefix("0x").map_or(field.parse(), |hex| u64::from_str_radix(hex, 16)).ok();
    line.split([',', ';', '\t', ' '])
        .filter(|it| !it.is_empty())
        .map(|it| number(it.trim_matches('"')))
        .collect()
}

/// The unit of the bins, and by how many bits they were made coarser.
fn bins_of(fields: &[u64]) -> Option<(Nanos, u32)> {
    let fits = |&(bins, unit): &(usize, Nanos)| {
        Some((unit, (0..=6).find(|bits| bins >> bits == fields.len().wrapping_sub(3))?))
    };
    BINS.iter().find_map(fits)
}

/// Where one of fio's bins begins: they have a value each up to 128, and then are 64 to each power of two.
fn start_of_bin(bin: u64) -> u64 {
    if bin < 128 { bin } else { (64 + bin % 64) << (bin / 64 - 1) }
}

impl Layout {
    pub fn of(lines: &[String]) -> Option<Self> {
        let suffix = |word: &str| unit_in(word).or_else(|| unit_in(word.get(word.len().checked_sub(2)?..)?));
        let header =
            lines.iter().take(5).find_map(|line| match line.split_whitespace().collect::<Vec<_>>()[..] {
                [time, latency] => Some(Self::Pairs(suffix(time)?, suffix(latency)?)),
                _ => None,
            });
        let most_fit = |layout: &Self| {
            let fitting = lines.iter().filter(|line| {
                fields(line).is_some_and(|it| layout.fits(&it))
                    && (line.contains([',', ';', '\t']) || Some(*layout) == header)
            });
            fitting.count() * 2 >= lines.len().max(1)
        };
        header.into_iter().chain([Self::Fio, Self::FioBins]).find(most_fit)
    }

    fn fits(self, fields: &[u64]) -> bool {
        match self {
            Self::Fio => (4..=7).contains(&fields.len()) && fields[2] < DIRECTIONS.len() as u64,
            Self::FioBins => bins_of(fields).is_some() && fields[1] < DIRECTIONS.len() as u64,
            Self::Pairs(..) => fields.len() == 2,
        }
    }
}

pub struct Log {
    layout: Layout,
    unit: Option<Nanos>,
    /// Which of fio's latencies it has, as the file's name says.
    kind: &'static str,
    covered: Option<Interval>,
    /// By second and direction.
    held: BTreeMap<(Nanos, usize), Distribution>,
    /// When each direction's latest histogram ended.
    ends: [Option<Nanos>; DIRECTIONS.len()],
}

impl Log {
    pub fn new(layout: Layout, options: LatencyOptions, output: &mut Output) -> Result<Self, Cause> {
        let file = output.name().rsplit('/').next().unwrap_or_default();
        let is_named = |kind: &str| file.contains(&format!("_{kind}."));
        if layout == Layout::Fio && (is_named("bw") || is_named("iops")) {
            return Err(Cause::NoHistogram(Some(
                "By its name, it is fio's log of bandwidth or IOPS".to_owned(),
            )));
        }
        let kind =
            ["clat", "slat", "lat", "clat_hist"].into_iter().find(|kind| is_named(kind)).unwrap_or("latency");
        output.family = kind;
        Ok(Self {
            layout,
            unit: options.unit,
            kind,
            covered: None,
            held: BTreeMap::new(),
            ends: Default::default(),
        })
    }

    fn open(&self, start: Nanos, output: &mut Output) {
        let tool = if matches!(self.layout, Layout::Pairs(..)) { "I/O" } else { "fio" };
        let method = "latency log".to_owned();
        let wall = Wall::of_unix(start.into()).map(|wall| (start, wall));
        output.open(Opening { tool, method, start, has_times: true, wall });
    }

    fn series(&self, direction: usize) -> String {
        match self.layout {
            Layout::Pairs(..) => "latency".to_owned(),
            _ => format!("{} {}", DIRECTIONS[direction], self.kind),
        }
    }

    fn add_one(&mut self, at: Nanos, direction: usize, latency: Nanos, is_mean: bool, output: &mut Output) {
        // A mean is logged just after its interval.
        let at = at.saturating_sub(if is_mean { SECOND / 2 } else { 0 });
        let second = at - at % SECOND;
        if self.covered.is_none() {
            self.open(second, output);
        }
        let since = if self.layout == Layout::Fio { second } else { at };
        let until = at.saturating_add(if is_mean { SECOND } else { MILLISECOND });
        let moment = Interval::new(since, until.min(second.saturating_add(SECOND)));
        self.covered = Some(self.covered.map_or(moment, |covered| covered.hull(moment)));
        let distribution =
            self.held.entry((second, direction)).or_insert_with(|| Distribution::new(Bounds::Doublings));
        distribution.record(latency);
        if is_mean {
            distribution.time = TimeSum::OfMeans;
        }
        if self.held.len() > MOST_HELD {
            self.pause(output);
        }
    }

    fn add_bins(&mut self, fields: &[u64], output: &mut Output) {
        let (end, direction) = (fields[0].saturating_mul(MILLISECOND), fields[1] as usize);
        let Some((unit, coarseness)) = bins_of(fields) else { return };
        // With times since 1970, nothing says when the first began.
        let start = self.ends[direction].replace(end).or(Wall::of_unix(end.into()).is_none().then_some(0));
        let Some(start) = start.filter(|&start| start < end) else {
            return output.skip("histogram", output.line, "does not say when its interval began");
        };
        if fields[3..].iter().any(|&count| count > end - start) {
            return output.skip(
                "histogram",
                output.line,
                "has counts that no device could reach, so it is damaged",
            );
        }
        let mut table = Table::default();
        for (bin, &count) in (0..).zip(&fields[3..]) {
            table.add(start_of_bin(bin << coarseness), start_of_bin((bin + 1) << coarseness), unit, count);
        }
        self.open(start, output);
        output.histogram(Interval::new(start, end), &self.series(direction), table.distribution());
    }
}

impl Reader for Log {
    fn take(&mut self, line: &str, is_ended: bool, output: &mut Output) {
        let is_header = matches!(self.layout, Layout::Pairs(..)) && self.covered.is_none();
        let Some(fields) = fields(line).filter(|fields| self.layout.fits(fields)) else {
            if !line.is_empty() && !is_header {
                output.skip("line", output.line, if is_ended { "is not understood" } else { "is cut off" });
            }
            return;
        };
        match self.layout {
            Layout::FioBins => self.add_bins(&fields, output),
            Layout::Pairs(time, latency) => {
                let latency = fields[1].saturating_mul(self.unit.unwrap_or(latency));
                self.add_one(fields[0].saturating_mul(time), 0, latency, false, output)
            }
            Layout::Fio => {
                if self.unit.is_none() && self.covered.is_none() {
                    output.warn("fio's logs do not say their unit, which is taken to be nanoseconds. For one from before fio 3, give --unit us.".to_owned());
                }
                // A line of log_avg_msec has no size.
                let (latency, is_mean) =
                    (fields[1].saturating_mul(self.unit.unwrap_or(1)), fields[3] == 0 && fields[2] < 3);
                self.add_one(
                    fields[0].saturating_mul(MILLISECOND),
                    fields[2] as usize,
                    latency,
                    is_mean,
                    output,
                )
            }
        }
    }

    fn pause(&mut self, output: &mut Output) {
        let Some(covered) = self.covered else { return };
        output.cover(covered);
        for ((second, direction), distribution) in std::mem::take(&mut self.held) {
            let at = second.max(covered.start);
            output.histogram(Interval::new(at, at), &self.series(direction), distribution);
        }
    }

    fn finish(&mut self, output: &mut Output) {
        self.pause(output);
    }
}
