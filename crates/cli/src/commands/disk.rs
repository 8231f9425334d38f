//! `waitscope disk`

use std::{cell::Cell, path::PathBuf, time::Duration};

use anyhow::Result;
use clap::Args;
use serde_json::json;
use waitscope_analysis::{
    Filter,
    disks::{DiskLine, Disks, Replay, RequestFilter},
};
use waitscope_model::Nanos;
use waitscope_recorder::{DiskNews, DiskOptions};
use waitscope_render::{DiskText, json_line};

use crate::{
    disk_filters::{self, DiskFilters},
    exit::{Outcome, Usage, say},
    filters::Filters,
    inputs::Inputs,
    live::{self, Interrupt},
    output::{Output, Stream},
    values,
    view::{self, StreamFormat as Format},
};

const SHORTEST_INTERVAL: Duration = Duration::from_millis(100);

/// Show every block device's latency, its slow and stuck I/Os, and any device that is out of line
///
/// Needs no database. Live it needs root, and runs for --duration, or until Ctrl-C or SIGTERM. A capture
/// must have been recorded with --detail full.
#[derive(Args)]
#[command(mut_arg("process", |it| it.visible_alias("pid")))]
#[command(after_help = "Examples:
  sudo waitscope disk
  sudo waitscope disk --interval 10s --slow 50ms
  sudo waitscope disk --duration 1m --histogram --device sdy --operation read --size 8k")]
pub struct Arguments {
    /// Captures to read; - is standard input [default: watch this host]
    #[arg(value_name = "FILE")]
    files: Vec<PathBuf>,
    /// How long to watch, such as 10s or 5m
    #[arg(long, value_name = "TIME", value_parser = values::duration, conflicts_with = "files")]
    duration: Option<Duration>,
    /// How often to show the figures
    #[arg(long, value_name = "TIME", value_parser = interval, default_value = "1s")]
    interval: Duration,
    /// Show each I/O that takes this long
    #[arg(long = "slow", alias = "threshold", value_name = "TIME", value_parser = values::least_time, default_value = "500ms")]
    threshold: Nanos,
    /// End with a latency histogram for each device and operation
    #[arg(long)]
    histogram: bool,
    #[command(flatten)]
    requests: DiskFilters,
    /// How to show it [default: text, or what the output's name ends in]
    #[arg(long, value_enum)]
    format: Option<Format>,
    /// Write to this file, which must not exist yet
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    #[command(flatten, next_help_heading = "Filters, for a capture")]
    filters: Filters,
}

fn interval(text: &str) -> Result<Duration, String> {
    Some(values::duration(text)?)
        .filter(|it| *it >= SHORTEST_INTERVAL)
        .ok_or_else(|| "give 100ms or more".to_owned())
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
    let Arguments { files, duration, interval, threshold, histogram, requests, format, output, filters } =
        arguments;
    let (output, mut filter) = (Output::new(output.as_deref())?, Filter::from(filters));
    let format = format.unwrap_or_else(|| view::suiting(&output));
    let options = requests.options(threshold)?;
    let text = DiskText { color: view::has_color(&output), histogram, since_header: None };
    let mut printer = Printer { format, text, stream: Stream::new(output), held: Vec::new() };
    if files.is_empty() {
        if let Some(flag) = filter.arguments().first() {
            return Err(Usage(format!(
                "{flag} needs a capture. Live, choose from: --device, --operation, --size, --process"
            ))
            .into());
        }
        return watch(printer, &options, interval, duration);
    }
    let DiskOptions { devices, operations, bytes, process, .. } = options;
    let requests = RequestFilter { devices, operations, bytes, process };
    let inputs = Inputs::within(&files, &mut filter)?;
    let mut replay = Replay::new(filter, requests, interval.as_nanos().min(1 << 62) as Nanos, threshold);
    let of_files = inputs.stream(|record| replay.add(record).map_err(view::refusal))?;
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
    let watch = disk_filters::attach(options)?;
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
