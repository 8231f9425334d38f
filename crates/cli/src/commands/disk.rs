//! `waitscope disk`

use std::{cell::Cell, ops::RangeInclusive, path::PathBuf, time::Duration};

use anyhow::Result;
use clap::{
    Args, ValueEnum,
    builder::{NonEmptyStringValueParser, PossibleValuesParser, TypedValueParser},
};
use serde_json::json;
use waitscope_analysis::{
    Filter,
    disks::{DiskLine, Disks, Replay, RequestFilter},
};
use waitscope_host::Host;
use waitscope_model::{Nanos, Operation};
use waitscope_recorder::{DiskNews, DiskOptions, DiskWatch};
use waitscope_render::{DiskText, json_line};

use crate::{
    exit::{Outcome, Usage, say},
    filters::Filters,
    inputs,
    live::{self, Interrupt},
    output::{Output, Stream},
    view,
};

const SHORTEST_INTERVAL: Duration = Duration::from_millis(100);

/// Show every block device's latency, its slow and stuck I/Os, and any device that is out of line
///
/// Needs no database. Live it needs root, and runs for --duration, or until Ctrl-C or SIGTERM. A capture
/// must have been recorded with --detail full.
#[derive(Args)]
#[command(after_help = "Examples:
  sudo waitscope disk
  sudo waitscope disk --interval 10s --threshold 50ms
  sudo waitscope disk --duration 1m --histogram --device sdy --operation read --size 8k")]
pub struct Arguments {
    /// Captures to read; - is standard input [default: watch this host]
    #[arg(value_name = "FILE")]
    files: Vec<PathBuf>,
    /// How long to watch, such as 10s or 5m
    #[arg(long, value_name = "TIME", value_parser = live::duration, conflicts_with = "files")]
    duration: Option<Duration>,
    /// How often to show the figures
    #[arg(long, value_name = "TIME", value_parser = interval, default_value = "1s")]
    interval: Duration,
    /// Show each I/O that takes this long
    #[arg(long, value_name = "TIME", value_parser = live::least_time, default_value = "500ms")]
    threshold: Nanos,
    /// End with a latency histogram for each device and operation
    #[arg(long)]
    histogram: bool,
    /// Only this device, such as sdb or /dev/nvme0n1
    #[arg(long = "device", value_name = "NAME", value_delimiter = ',')]
    devices: Vec<String>,
    /// Only this operation
    #[arg(long = "operation", value_name = "OPERATION", value_delimiter = ',', value_parser = operation())]
    operations: Vec<Operation>,
    /// Only requests of this size, such as 8k, or in this range, such as 4k-64k or 1m-
    #[arg(long, value_name = "BYTES", value_parser = sizes)]
    size: Option<RangeInclusive<u32>>,
    /// Only the requests of this process, by its pid or its program's name
    #[arg(long, visible_alias = "pid", value_name = "PID|NAME", value_parser = NonEmptyStringValueParser::new())]
    process: Option<String>,
    /// How to show it [default: text, or what the output's name ends in]
    #[arg(long, value_enum)]
    format: Option<Format>,
    /// Write to this file, which must not exist yet
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    #[command(flatten, next_help_heading = "Filters, for a capture")]
    filters: Filters,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Format {
    Text,
    /// One document, at the end
    Json,
    /// An object on each line, as things happen
    Jsonl,
}

fn operation() -> impl TypedValueParser<Value = Operation> {
    let find =
        |name: String| Operation::ALL.into_iter().find(|it| it.name() == name).unwrap_or(Operation::Other);
    PossibleValuesParser::new(Operation::ALL.map(Operation::name)).map(find)
}

fn interval(text: &str) -> Result<Duration, String> {
    Some(live::duration(text)?)
        .filter(|it| *it >= SHORTEST_INTERVAL)
        .ok_or_else(|| "give 100ms or more".to_owned())
}

fn size(text: &str) -> Option<u32> {
    let text = text.trim().to_lowercase();
    let (number, unit) = text.split_at(text.find(|it: char| !it.is_ascii_digit()).unwrap_or(text.len()));
    let power = match unit.trim() {
        "" | "b" => 0,
        "k" | "kb" | "kib" => 10,
        "m" | "mb" | "mib" => 20,
        _ => return None,
    };
    number.parse::<u32>().ok()?.checked_mul(1 << power)
}

fn sizes(text: &str) -> Result<RangeInclusive<u32>, String> {
    const SECTOR: u32 = 512;
    let (from, to) = text.split_once('-').unwrap_or((text, text));
    let bound = |part: &str, open| if part.is_empty() && text.len() > 1 { Some(open) } else { size(part) };
    let range = bound(from, 0).zip(bound(to, u32::MAX)).map(|(from, to)| from..=to);
    let range = range.ok_or("give a size such as 8192, 8k or 1m, or a range such as 4k-64k, -8k or 1m-")?;
    match range.start().max(&1).checked_next_multiple_of(SECTOR) {
        Some(first) if range.contains(&first) => Ok(range),
        _ => {
            Err("no request has such a size: each is a multiple of 512 bytes, such as 512, 4k or 8k"
                .to_owned())
        }
    }
}

struct Printer {
    format: Format,
    text: DiskText,
    stream: Stream,
    /// For one document.
    held: Vec<DiskLine>,
}

impl Printer {
    fn add(&mut self, line: DiskLine) -> Result<()> {
        let (mut text, mut json) = (Vec::new(), String::new());
        match (self.format, line) {
            (Format::Text, line) => self.text.write(&line, &mut text)?,
            (Format::Jsonl, line) => json_line(&line, &mut json),
            (Format::Json, DiskLine::Summary(summary)) => {
                let (mut document, mut intervals, mut slow) = (json!(summary), Vec::new(), Vec::new());
                for line in &self.held {
                    match line {
                        DiskLine::Interval(period) => intervals.push(period),
                        DiskLine::Slow(request) => slow.push(request),
                        _ => {}
                    }
                }
                (document["schema"], document["intervals"], document["slow"]) =
                    (json!(1), json!(intervals), json!(slow));
                json_line(&document, &mut json);
            }
            (Format::Json, line) => self.held.push(line),
        }
        self.stream.send(if text.is_empty() { json.as_bytes() } else { &text })
    }
}

pub fn run(arguments: Arguments) -> Result<Outcome> {
    let Arguments {
        files,
        duration,
        interval,
        threshold,
        histogram,
        devices,
        operations,
        size: bytes,
        process,
        format,
        output,
        filters,
    } = arguments;
    let format = format.unwrap_or(match output.as_ref().and_then(|path| path.extension()?.to_str()) {
        Some("json") => Format::Json,
        Some("jsonl") => Format::Jsonl,
        _ => Format::Text,
    });
    let (output, filter) = (Output::new(output.as_deref())?, Filter::from(filters));
    if operations == [Operation::Flush] && bytes.as_ref().is_some_and(|range| !range.contains(&0)) {
        return Err(Usage(
            "a flush has no size. Leave --size out, or choose --operation from: read, write, discard"
                .to_owned(),
        )
        .into());
    }
    let text = DiskText { color: view::has_color(&output), histogram, since_header: None };
    let mut printer = Printer { format, text, stream: Stream::new(output), held: Vec::new() };
    if files.is_empty() {
        if let Some(flag) = filter.arguments().first() {
            return Err(Usage(format!(
                "{flag} needs a capture. Live, choose from: --device, --operation, --size, --process"
            ))
            .into());
        }
        return watch(
            printer,
            &DiskOptions { devices, operations, bytes, process, threshold },
            interval,
            duration,
        );
    }
    let requests = RequestFilter { devices, operations, bytes, process };
    let mut replay = Replay::new(filter, requests, interval.as_nanos().min(1 << 62) as Nanos, threshold);
    let of_files = inputs::stream(&files, |record| replay.add(record).map_err(view::refusal))?;
    let (lines, of_events) = replay.finish().map_err(view::refusal)?;
    say("waitscope: a capture holds only the requests of the processes that were traced.");
    of_files.into_iter().chain(of_events).for_each(|warning| say(format_args!("warning: {warning}")));
    lines.into_iter().try_for_each(|line| printer.add(line)).map(|()| Outcome::Done)
}

fn watch(
    mut printer: Printer,
    options: &DiskOptions,
    interval: Duration,
    duration: Option<Duration>,
) -> Result<Outcome> {
    let interrupt = Interrupt::catch(&[])?;
    let watch = DiskWatch::attach(Host::local(), options).map_err(|error| match error {
        waitscope_recorder::Error::Filter(message) => anyhow::Error::from(Usage(message)),
        other => other.into(),
    })?;
    printer.stream.send(&[])?;
    say(format_args!("waitscope: attached to the block layer. Watching {}.", live::how_long(duration)));
    let (mut disks, is_closed) = (Disks::new(watch.start, watch.clock), Cell::new(false));
    let lost = watch.run(
        interval,
        duration,
        || interrupt.came() || is_closed.get(),
        |news| {
            match news {
                DiskNews::Sums(interval, sums) => {
                    disks.add(interval, &sums).into_iter().try_for_each(|line| printer.add(line))?
                }
                DiskNews::Slow(request) => printer.add(disks.slow(request))?,
                DiskNews::Warning(warning) => say(format_args!("warning: {warning}")),
            }
            is_closed.set(printer.stream.is_closed);
            anyhow::Ok(())
        },
    )?;
    printer.add(disks.finish(lost)).map(|()| Outcome::Done)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_are_single_or_ranges_that_some_request_could_have() {
        assert_eq!(
            ["8k", "8 KiB", "4096-1m", "-8k", "1M-"].map(|it| sizes(it).unwrap()),
            [8192..=8192, 8192..=8192, 4096..=1 << 20, 0..=8192, 1 << 20..=u32::MAX]
        );
        for text in ["", "-", "8", "0", "64k-4k", "8x", "5000m"] {
            assert!(sizes(text).is_err(), "{text}");
        }
    }
}
