//! `waitscope cpu`

use std::{
    env,
    io::{self, IsTerminal},
    path::PathBuf,
    time::Duration,
};

use anyhow::Result;
use clap::{Args, ValueEnum, builder::NonEmptyStringValueParser as Name, value_parser};
use ratatui::crossterm::terminal;
use waitscope_analysis::{
    Filter, Fold,
    cpu::{CpuOptions, CpuProfile, WorkKind},
};
use waitscope_model::Layer;
use waitscope_recorder::{Options, StackOptions};
use waitscope_render::cpu::TextOptions;

use crate::{
    exit::{Outcome, Usage, say},
    feed::{Feed, News},
    filters::Filters,
    inputs::Inputs,
    live::{self, Interrupt},
    output::Output,
    values,
    view::{self, DEFAULT_TOP},
};

/// Show what the time on the CPU went to: by layer, by function, and as a flame graph
///
/// Reads a capture made with `record --stacks`, the output of `perf script`, the text of `perf report`, and
/// folded stacks. With no file it samples the running server, which needs root, for --duration or until Ctrl-C.
#[derive(Args)]
#[command(after_help = "Examples:
  sudo waitscope cpu --duration 30s
  sudo waitscope cpu --duration 30s --off-cpu --wait WALSync
  waitscope cpu slow.wsc --statement 'FROM orders' -o flames.html
  waitscope cpu slow.wsc --function kdr4chk
  perf script | waitscope cpu - --layer encryption")]
pub struct Arguments {
    /// Files or folders to add together; - is standard input [default: sample the running server]
    #[arg(value_name = "FILE")]
    files: Vec<PathBuf>,
    /// How to show it [default: text, or what the output's name ends in]
    #[arg(long, value_enum)]
    format: Option<Format>,
    /// Write to this file, which must not exist yet
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// How many functions, statements and sessions the text lists
    #[arg(long, value_name = "N", default_value_t = DEFAULT_TOP)]
    top: usize,
    #[command(flatten, next_help_heading = "What to show")]
    subject: Subject,
    #[command(flatten, next_help_heading = "Live")]
    live: Live,
    #[command(flatten)]
    filters: Filters,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Format {
    Text,
    Json,
    /// One page with a flame graph
    Html,
    /// A line for each stack, for other flame graph tools
    Folded,
}

#[derive(Args)]
struct Subject {
    /// This function's callers and callees
    #[arg(long, value_name = "NAME", value_parser = Name::new())]
    function: Option<String>,
    /// Where processes slept, by wait event, in place of where they ran
    #[arg(long)]
    off_cpu: bool,
    /// Only inside this wait event, such as DataFileRead or IO:WALSync; none is outside any
    #[arg(long = "wait", value_name = "NAME", value_parser = Name::new())]
    waits: Vec<String>,
    /// Only this layer, by a word of its name, such as encryption or parse
    #[arg(long = "layer", value_name = "NAME", value_parser = layer)]
    layers: Vec<Layer>,
    /// Which time to show [default: db, or all if there is no DB time]
    #[arg(long, value_enum, value_name = "KIND")]
    work: Option<Work>,
    /// Of the events in a file of perf's, the one to sum [default: a clock or cycles, or else the first]
    #[arg(long, value_name = "NAME", value_parser = Name::new(), requires = "files")]
    event: Option<String>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Work {
    /// Inside calls
    Db,
    /// Sessions between calls
    Idle,
    /// The server's own processes
    Background,
    All,
}

#[derive(Args)]
struct Live {
    /// A postmaster, pmon or mariadbd, one session's process or thread, or any other program [default: the only running server]
    #[arg(long, conflicts_with = "files")]
    pid: Option<u32>,
    /// How long to sample, such as 10s or 5m [default: until Ctrl-C]
    #[arg(long, value_name = "TIME", value_parser = values::duration, conflicts_with = "files")]
    duration: Option<Duration>,
    /// Samples a second on each CPU
    #[arg(long, value_name = "HZ", default_value_t = StackOptions::default().hertz, value_parser = value_parser!(u32).range(1..=999), conflicts_with = "files")]
    frequency: u32,
    /// Ask the servers in DEBUGINFOD_URLS for the names that stripped files lack
    #[arg(long, conflicts_with = "files")]
    debuginfod: bool,
    /// Over this share of the machine, shed detail; if still over it, stop and exit with 3
    #[arg(long, value_name = "PERCENT", value_parser = values::percent, default_value_t = Options::default().max_cost, conflicts_with = "files")]
    max_cost: f64,
    /// Log in to ask Oracle for its offsets, as in "/ as sysdba"
    #[arg(long, value_name = "LOGIN", conflicts_with = "files")]
    connect: Option<String>,
}

fn layer(text: &str) -> Result<Layer, String> {
    let words = |name: &str| format!(" {} ", name.to_lowercase().replace(['-', '_'], " ").replace('/', ""));
    match Layer::ALL.iter().filter(|layer| words(layer.name()).contains(&words(text))).collect::<Vec<_>>()[..]
    {
        [&only] => Ok(only),
        _ => Err(format!("the layers are: {}", Layer::ALL.map(Layer::name).join(", "))),
    }
}

impl Subject {
    fn options(&self) -> CpuOptions {
        CpuOptions {
            off_cpu: self.off_cpu,
            work: match self.work {
                None => Vec::new(),
                Some(Work::Db) => vec![WorkKind::Db],
                Some(Work::Idle) => vec![WorkKind::Idle],
                Some(Work::Background) => vec![WorkKind::Background],
                Some(Work::All) => WorkKind::ALL.into(),
            },
            waits: self.waits.clone(),
            layers: self.layers.clone(),
            function: self.function.clone(),
        }
    }
}

pub fn run(arguments: Arguments) -> Result<Outcome> {
    let Arguments { files, format, output, top, subject, live, filters } = arguments;
    if format.is_none() && output.as_ref().is_some_and(|path| path.extension() == Some("svg".as_ref())) {
        return Err(
            Usage("the flame graph is a page, not an SVG file. End the name in .html".to_owned()).into()
        );
    }
    let (output, mut filter) = (Output::new(output.as_deref())?, Filter::from(filters));
    let format = format.unwrap_or_else(|| view::suiting(&output));
    let has_times = filter.from.is_some() || filter.to.is_some();
    if files.is_empty() && has_times {
        return Err(Usage("--from and --to need a file. Name one, or leave them out".to_owned()).into());
    }
    let (mut profile, outcome, warnings) = match Inputs::if_any(&files, &mut filter)? {
        Some(mut inputs) => {
            (inputs.stacks(filter, subject.options(), subject.event)?, Outcome::Done, inputs.warnings)
        }
        None => {
            let mut fold = Fold::for_stacks(filter, subject.options());
            let (outcome, warnings) = sample(live, subject.off_cpu, &mut fold)?;
            (fold.finish_stacks().map_err(view::refusal)?, outcome, warnings)
        }
    };
    profile.setting.warnings.extend(warnings);
    show(&profile, format, top, &output)?;
    Ok(outcome)
}

/// Also gives the warnings that are in no record.
fn sample(live: Live, sleeps: bool, fold: &mut Fold) -> Result<(Outcome, Vec<String>)> {
    let Live { pid, duration, frequency: hertz, debuginfod, max_cost, connect } = live;
    let stacks = Some(StackOptions { hertz, sleeps, debuginfod, alone: true });
    let (interrupt, mut warnings) = (Interrupt::catch(&[])?, Vec::new());
    let mut feed =
        Feed::of_server(Options { pid, duration, max_cost, connect, stacks, ..Options::default() }, false);
    loop {
        match feed.next(interrupt.came() || fold.has_failed()) {
            Some(News::Attached(target)) => {
                say(format_args!("waitscope: attached to {target}. Sampling {}.", live::how_long(duration)))
            }
            Some(News::Records(records)) => records.into_iter().for_each(|record| fold.add(record)),
            Some(News::Warning(warning)) => warnings.push(warning),
            Some(News::Ended(outcome)) => return Ok((outcome?, warnings)),
            _ => {}
        }
    }
}

fn show(profile: &CpuProfile, format: Format, top: usize, output: &Output) -> Result<()> {
    let is_on_screen = *output == Output::Standard && io::stdout().is_terminal();
    // Text on a terminal shows its warnings itself. Anywhere else they could go unseen.
    if format != Format::Text || !is_on_screen {
        profile.setting.warnings.iter().for_each(|warning| say(format_args!("warning: {warning}")));
    }
    let columns = is_on_screen.then(terminal::size).and_then(Result::ok).map(|(columns, _)| columns.into());
    let width = columns.filter(|&it| it > 0).or(env::var("COLUMNS").ok().and_then(|it| it.parse().ok()));
    let options =
        TextOptions { color: view::has_color(output), top, width: width.unwrap_or(100).clamp(60, 120) };
    output.write(|out| match format {
        Format::Text => waitscope_render::cpu::text(profile, &options, out),
        Format::Json => waitscope_render::json(profile, out),
        Format::Html => waitscope_render::cpu::html(profile, out),
        Format::Folded => waitscope_render::cpu::folded(profile, out),
    })
}
