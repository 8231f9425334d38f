//! The flags of `heatmap`, PyLatencyMap's among them.

use std::{path::PathBuf, time::Duration};

use clap::{Args, ValueEnum, builder::NonEmptyStringValueParser as Name, value_parser};
use waitscope_analysis::{heat::HeatMap, is_oracle};
use waitscope_import::{Counts, LatencyOptions};
use waitscope_model::Nanos;
use waitscope_render::heat::Maxima;

use crate::{disk_filters::DiskFilters, filters::Filters, values};

/// Draw latency heat maps: time across, latency up
///
/// Reads captures, Oracle SQL traces, AWR reports, PyLatencyMap's records, the histograms of SystemTap,
/// DTrace, bcc and bpftrace, and fio's logs. A pipe is drawn as it arrives. With no file and no pipe it
/// traces this host, which needs root, for --duration or until Ctrl-C.
#[derive(Args)]
#[command(after_help = "Examples:
  sudo waitscope heatmap --device nvme0n1 --operation read --size 8k
  sudo waitscope heatmap --wait WALSync
  sudo waitscope heatmap --syscall pread
  waitscope heatmap slow.wsc --statement 'UPDATE stock' -o stock.html
  waitscope heatmap awr_reports/ --wait 'log file sync' -o commits.svg
  sudo biolatency -T 1 | waitscope heatmap")]
pub struct Arguments {
    /// Files or folders; - is standard input [default: a pipe if there is one, or else this host]
    #[arg(value_name = "FILE")]
    pub files: Vec<PathBuf>,
    /// The width of a column, or for histograms with no times, the time between them [default: 1s, or the input's own]
    #[arg(short, long, value_name = "TIME", value_parser = values::duration)]
    pub interval: Option<Duration>,
    /// How to show it [default: text, or what the output's name ends in]
    #[arg(long, value_enum)]
    pub format: Option<Format>,
    /// Write to this file, which must not exist yet
    #[arg(short, long, value_name = "FILE")]
    pub output: Option<PathBuf>,
    #[command(
        flatten,
        next_help_heading = "What to draw [default: of a file, the wait with the most time; live, all block I/O]"
    )]
    pub subject: Subject,
    #[command(flatten)]
    pub requests: DiskFilters,
    #[command(flatten, next_help_heading = "Live")]
    pub live: Live,
    #[command(flatten, next_help_heading = "Other tools' output")]
    pub reading: Reading,
    #[command(flatten, next_help_heading = "Scales, as in PyLatencyMap, whose spellings with _ also work")]
    pub scales: Scales,
    #[command(flatten)]
    pub filters: Filters,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Format {
    Text,
    Svg,
    Html,
    Json,
    /// PyLatencyMap's records, as they come
    Latencymap,
}

#[derive(Args)]
#[group(multiple = false)]
pub struct Subject {
    /// This wait event, such as DataFileRead, IO:WALWrite or 'log file sync'
    #[arg(long = "wait", short = 'e', visible_alias = "event", value_name = "NAME", value_parser = Name::new())]
    pub waits: Vec<String>,
    /// All wait events of this class, such as IO or Lock
    #[arg(long = "class", value_name = "NAME", value_parser = Name::new())]
    pub classes: Vec<String>,
    /// This system call, such as pread or fdatasync
    #[arg(long = "syscall", value_name = "NAME", value_delimiter = ',', value_parser = Name::new())]
    pub system_calls: Vec<String>,
    /// The latency of calls, as with --statement alone
    #[arg(long)]
    pub calls: bool,
    /// Of another tool's histograms, those with this word in their name, such as read or sda
    #[arg(long, value_name = "TEXT", value_parser = Name::new())]
    pub series: Vec<String>,
    /// Block I/O, as with any of the next four
    #[arg(long)]
    pub disk: bool,
}

#[derive(Args)]
pub struct Live {
    /// A postmaster, pmon or mariadbd, one session's process or thread, or any other program [default: the only running server]
    #[arg(long, conflicts_with = "files")]
    pub pid: Option<u32>,
    /// How long to trace, such as 10s or 5m
    #[arg(long, value_name = "TIME", value_parser = values::duration, conflicts_with = "files")]
    pub duration: Option<Duration>,
    /// With io, waits that never block are counted too, such as reads from the page cache
    #[arg(long, value_name = "LEVEL", value_parser = ["light", "io"], conflicts_with = "files")]
    pub detail: Option<String>,
    /// Over this share of the machine, shed detail; if still over it, stop and exit with 3 [default: 10 at light, 30 above]
    #[arg(long, value_name = "PERCENT", value_parser = values::percent, conflicts_with = "files")]
    pub max_cost: Option<f64>,
}

#[derive(Args)]
pub struct Reading {
    /// The unit of its latencies, where it does not say
    #[arg(long, value_parser = ["ns", "us", "ms"])]
    unit: Option<String>,
    /// Whether its counts add up from the start, or restart each interval [default: as they show]
    #[arg(long, value_name = "KIND", value_parser = ["cumulative", "interval"])]
    counts: Option<String>,
}

impl Reading {
    pub fn options(&self, interval: Option<Nanos>) -> LatencyOptions {
        let unit = |name: &str| {
            if name == "ns" {
                1
            } else if name == "us" {
                1000
            } else {
                1_000_000
            }
        };
        let counts = |name: &str| if name == "interval" { Counts::PerInterval } else { Counts::Cumulative };
        LatencyOptions {
            unit: self.unit.as_deref().map(unit),
            counts: self.counts.as_deref().map(counts),
            interval,
        }
    }
}

#[derive(Args)]
pub struct Scales {
    /// Show only the latest N columns
    #[arg(short = 'n', long = "num-records", alias = "num_records", value_name = "N", value_parser = value_parser!(u16).range(1..))]
    pub columns: Option<u16>,
    /// Put all that is shorter in the lowest row
    #[arg(long, value_name = "TIME", value_parser = values::least_time, conflicts_with = "min_bucket")]
    min_latency: Option<Nanos>,
    /// Put all that is longer in the highest row
    #[arg(long, value_name = "TIME", value_parser = values::least_time, conflicts_with = "max_bucket")]
    max_latency: Option<Nanos>,
    /// The lowest bucket, as a power of two of the input's unit; -1 is automatic
    #[arg(long = "min-bucket", alias = "min_bucket", value_name = "N", allow_negative_numbers = true, value_parser = value_parser!(i8).range(-1..64))]
    min_bucket: Option<i8>,
    /// The highest; 64 is automatic
    #[arg(long = "max-bucket", alias = "max_bucket", value_name = "N", value_parser = value_parser!(u8).range(..=64))]
    max_bucket: Option<u8>,
    /// The operations a second at which the blue ends; -1 is automatic
    #[arg(long = "frequency-maxval", alias = "frequency_maxval", value_name = "N", allow_negative_numbers = true, value_parser = finite)]
    frequency_maxval: Option<f64>,
    /// The time waited a second, in the input's unit, at which the red ends
    #[arg(long = "intensity-maxval", alias = "intensity_maxval", value_name = "N", allow_negative_numbers = true, value_parser = finite)]
    intensity_maxval: Option<f64>,
    /// On a terminal, play the input a column at a time, with this pause
    #[arg(long = "screen-delay", alias = "screen_delay", value_name = "TIME", value_parser = values::least_seconds)]
    pub screen_delay: Option<Duration>,
    /// From 2 on, leave each frame on the screen
    #[arg(short = 'd', long = "debug-level", alias = "debug_level", value_name = "N", default_value_t = 0, value_parser = value_parser!(u8).range(..=5))]
    pub debug_level: u8,
}

fn finite(text: &str) -> Result<f64, String> {
    text.parse().ok().filter(|number: &f64| number.is_finite()).ok_or_else(|| "give a number".to_owned())
}

impl Scales {
    fn buckets(&self) -> (Option<u8>, Option<u8>) {
        (self.min_bucket.and_then(|it| it.try_into().ok()), self.max_bucket.filter(|&it| it < 64))
    }

    pub fn are_crossed(&self) -> bool {
        let (lowest, highest) = self.buckets();
        lowest.zip(highest).is_some_and(|(low, high)| low > high)
            || self.min_latency.zip(self.max_latency).is_some_and(|(low, high)| low > high)
    }

    pub fn apply(&self, map: &mut HeatMap) {
        // Oracle names a bucket by its end, and the others by its start.
        let to_end = u8::from(!map.sources.iter().any(|source| is_oracle(&source.engine)));
        let (by_exponent, (lowest, highest)) =
            (|exponent| map.power_ending_at(exponent + to_end), self.buckets());
        let lowest = lowest
            .map(by_exponent)
            .or(self.min_latency.map(|nanos| map.power_holding(nanos.saturating_sub(1))));
        let highest = highest.map(by_exponent).or(self.max_latency.map(|nanos| map.power_holding(nanos)));
        if lowest.or(highest).is_some() {
            map.set_rows(lowest, highest);
        }
        self.columns.inspect(|&most| map.keep_latest(most.into()));
    }

    pub fn maxima(&self, map: &HeatMap) -> Maxima {
        let given = |value: Option<f64>| value.filter(|&it| it > 0.0);
        Maxima {
            operations: given(self.frequency_maxval),
            seconds: given(self.intensity_maxval).map(|it| it * map.unit as f64 / 1e9),
        }
    }
}
