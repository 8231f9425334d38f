//! `waitscope trace`

use std::{cell::Cell, path::PathBuf, time::Duration};

use anyhow::Result;
use clap::{
    Args, ValueEnum,
    builder::{PossibleValuesParser, TypedValueParser},
};
use waitscope_analysis::{
    Filter,
    events::{EventFilter, Events, Layer},
    units::{count, seconds},
};
use waitscope_host::Host;
use waitscope_model::{Nanos, Record};
use waitscope_recorder::{Trace, TraceOptions};
use waitscope_render::{EventText, json_line};

use crate::{
    exit::{Outcome, Usage, say},
    filters::Filters,
    inputs::Inputs,
    live::{self, Interrupt},
    output::{Output, Stream},
    values, view,
};

const BUFFERED_BYTES: usize = 64 << 10;

/// Print each session's events in order, nested and timed, from the statement down to the device
///
/// Live it needs root, and runs for --duration, or until Ctrl-C or SIGTERM. A capture must have been
/// recorded with --detail full.
#[derive(Args)]
#[command(after_help = "Examples:
  sudo waitscope trace --session 4711
  sudo waitscope trace --no-logical --min-duration 10ms
  sudo waitscope trace --pid $(pidof -s fio) --layer async,block --format jsonl
  waitscope trace full.wsc --statement orders --from 5s --to 6s")]
pub struct Arguments {
    /// Captures to read; - is standard input [default: trace live]
    #[arg(value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Only these layers
    #[arg(long = "layer", value_name = "NAME", value_delimiter = ',', value_parser = layer())]
    layers: Vec<Layer>,
    /// Only events that take this long, such as 500us or 10ms, and those that they lie in
    #[arg(long, value_name = "TIME", value_parser = values::least_time)]
    min_duration: Option<Nanos>,
    /// How to show it [default: text, or JSON Lines if the output's name ends in .json or .jsonl]
    #[arg(long, value_enum)]
    format: Option<Format>,
    /// Write to this file, which must not exist yet
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    #[command(flatten)]
    live: Live,
    #[command(flatten)]
    filters: Filters,
}

#[derive(Args)]
#[command(next_help_heading = "Live")]
#[group(multiple = true, conflicts_with = "files")]
struct Live {
    /// A postmaster, pmon or mariadbd, one session's process or thread, or any other program with its children [default: the only running server]
    #[arg(long)]
    pid: Option<u32>,
    /// How long to trace, such as 10s or 5m
    #[arg(long, value_name = "TIME", value_parser = values::duration)]
    duration: Option<Duration>,
    /// Leave out logical I/O, whose probes slow every visit to a block
    #[arg(long)]
    no_logical: bool,
    /// Also show reads of the clock, which strace cannot see
    #[arg(long)]
    clock: bool,
    /// Show each statement with its literals, unless it may hold a password
    #[arg(long)]
    literals: bool,
    /// Show the functions that made each system call and read of the clock, innermost first
    #[arg(long, alias = "stack")]
    stacks: bool,
    /// Ask the servers in DEBUGINFOD_URLS for the names that stripped files lack
    #[arg(long, requires = "stacks")]
    debuginfod: bool,
    /// Log in to name tables and indexes, as in "host=/var/run/postgresql user=monitor dbname=shop", or to ask Oracle for its offsets, as in "/ as sysdba"
    #[arg(long, value_name = "LOGIN")]
    connect: Option<String>,
    /// Each CPU's buffer for events [default: 2M to 8M]
    #[arg(long, value_name = "SIZE", value_parser = values::buffer_size::<4>, hide_short_help = true)]
    buffer_size: Option<u32>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Format {
    Text,
    /// JSON Lines: an object for each event
    #[value(alias = "json")]
    Jsonl,
}

fn layer() -> impl TypedValueParser<Value = Layer> {
    let find = |name: String| {
        Layer::NAMED.into_iter().find(|(known, _)| *known == name).map_or(Layer::Statement, |it| it.1)
    };
    PossibleValuesParser::new(Layer::NAMED.map(|(name, _)| name)).map(find)
}

struct Printer {
    events: Events,
    text: Option<EventText>,
    buffer: String,
    stream: Stream,
}

impl Printer {
    fn add(&mut self, record: Record) -> Result<()> {
        let shown = self.events.add(record, &mut |line| match &mut self.text {
            _ if self.stream.is_closed => {}
            Some(text) => text.write(line, &mut self.buffer),
            None => json_line(line, &mut self.buffer),
        });
        shown.map_err(view::refusal)?;
        if self.buffer.len() >= BUFFERED_BYTES { self.flush() } else { Ok(()) }
    }

    fn flush(&mut self) -> Result<()> {
        let sent = self.stream.send(self.buffer.as_bytes());
        self.buffer.clear();
        sent
    }
}

pub fn run(
    Arguments { files, layers, min_duration, format, output, live, filters }: Arguments,
) -> Result<Outcome> {
    let (output, mut filter) = (Output::new(output.as_deref())?, Filter::from(filters));
    let format = format.unwrap_or_else(|| view::suiting(&output));
    if live.no_logical && layers.contains(&Layer::Logical) {
        return Err(Usage(
            "--layer logical shows what --no-logical leaves out. Leave out one of them".to_owned(),
        )
        .into());
    }
    let options = TraceOptions {
        pid: live.pid,
        sessions: filter.sessions.iter().map(|session| session.pid).collect(),
        logical: !live.no_logical && (layers.is_empty() || layers.contains(&Layer::Logical)),
        clock: live.clock || layers.contains(&Layer::Clock),
        literals: live.literals,
        stacks: live.stacks,
        debuginfod: live.debuginfod,
        connect: live.connect,
        ring_bytes: live.buffer_size,
    };
    let layers = if layers.is_empty() {
        layers
    } else {
        layers.into_iter().chain(options.clock.then_some(Layer::Clock)).collect()
    };
    let inputs = Inputs::if_any(&files, &mut filter)?;
    let printer = Printer {
        events: Events::new(filter, EventFilter { layers, shortest: min_duration.unwrap_or(0) }),
        text: (format == Format::Text).then(|| EventText::new(view::has_color(&output))),
        buffer: String::new(),
        stream: Stream::new(output),
    };
    match inputs {
        Some(inputs) => replay(printer, inputs),
        None => watch(printer, &options, live.duration),
    }
}

fn replay(mut printer: Printer, inputs: Inputs) -> Result<Outcome> {
    let of_files = inputs.stream(|record| printer.add(record))?;
    let Printer { events, buffer, mut stream, .. } = printer;
    let is_empty = events.lines() == 0;
    let of_events = events.finish().map_err(view::refusal)?;
    stream.send(buffer.as_bytes())?;
    let nothing = is_empty.then(|| "No event matches all the filters together.".to_owned());
    of_files
        .into_iter()
        .chain(of_events)
        .chain(nothing)
        .for_each(|warning| say(format_args!("warning: {warning}")));
    Ok(Outcome::Done)
}

fn watch(mut printer: Printer, options: &TraceOptions, duration: Option<Duration>) -> Result<Outcome> {
    let interrupt = Interrupt::catch(&[])?;
    let mut trace = Trace::attach(&Host::local(), options)?;
    trace.opening.drain(..).try_for_each(|record| printer.add(record))?;
    printer.events.check_sessions().map_err(view::refusal)?;
    printer.flush()?;
    trace.notes.iter().for_each(|note| say(format_args!("warning: {note}")));
    say(format_args!("waitscope: attached to {}. Tracing {}.", trace.target, live::how_long(duration)));

    let is_closed = Cell::new(false);
    let summary = trace.run(
        duration,
        || interrupt.came() || is_closed.get(),
        |records| {
            for record in records {
                printer.add(record)?;
            }
            printer.flush().inspect(|()| is_closed.set(printer.stream.is_closed))
        },
    )?;
    if let Err(mismatch) = printer.events.check_filters() {
        say(format_args!("warning: {mismatch}"));
    }
    if summary.lost_stacks > 0 {
        say(format_args!(
            "warning: Stacks that came faster than they could be read: {}. Choose a --session, or a larger --buffer-size.",
            count(summary.lost_stacks as f64)
        ));
    }
    say(format_args!(
        "waitscope: {}traced {}. Events shown: {}. Events lost: {}.",
        if summary.has_ended { "what was traced has ended; " } else { "" },
        seconds(summary.duration as f64 / 1e9),
        count(printer.events.lines() as f64),
        count(summary.lost_events as f64),
    ));
    Ok(Outcome::Done)
}
