//! `waitscope top`

mod blocks;
mod kept;
mod screen;

use std::{path::PathBuf, time::Duration};

use anyhow::Result;
use clap::Args;
use kept::Kept;
use signal_hook::consts::{SIGHUP, SIGQUIT};
use waitscope_analysis::Filter;
use waitscope_recorder::Options;

use crate::{
    exit::{Outcome, Usage, say},
    feed::Feed,
    filters::Filters,
    inputs::Inputs,
    live::Interrupt,
    output::Output,
    values,
    view::{self, StreamFormat as Format},
};

/// Show who is waiting now, for what, and because of whom
///
/// Live it needs root, keeps the last 15 minutes, and runs until q or Ctrl-C; ? lists the keys. It replays a
/// capture or an Oracle SQL trace in the same way. Without a terminal it prints a block for each interval.
#[derive(Args)]
#[command(after_help = "Examples:
  sudo waitscope top
  sudo waitscope top --database shop --connect 'host=/var/run/postgresql user=monitor dbname=shop'
  sudo waitscope top --interval 10s >> top.log
  waitscope top slow.wsc --from 03:00")]
pub struct Arguments {
    /// Captures or SQL traces to replay; - is standard input [default: watch the running server]
    #[arg(value_name = "FILE")]
    files: Vec<PathBuf>,
    /// A postmaster, pmon or mariadbd for its whole server, one session's process or thread, or any other program [default: the only running server]
    #[arg(long, conflicts_with = "files")]
    pid: Option<u32>,
    /// How long to watch, such as 10s or 5m
    #[arg(long, value_name = "TIME", value_parser = values::duration, conflicts_with = "files")]
    duration: Option<Duration>,
    /// The whole seconds that figures are taken over [default: 5s on the screen, and 1s for a block]
    #[arg(long, value_name = "TIME", value_parser = whole_seconds)]
    interval: Option<i64>,
    /// Log in to name tables and indexes, as in "host=/var/run/postgresql user=monitor dbname=shop", or to ask Oracle for its offsets, as in "/ as sysdba"
    #[arg(long, value_name = "LOGIN", conflicts_with = "files")]
    connect: Option<String>,
    /// Over this share of the machine, shed detail; if still over it, stop and exit with 3 [default: 10]
    #[arg(long, value_name = "PERCENT", value_parser = values::percent, conflicts_with = "files")]
    max_cost: Option<f64>,
    /// Print blocks in this format, also on a terminal
    #[arg(long, value_enum)]
    format: Option<Format>,
    /// Write blocks to this file, which must not exist yet
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// How many rows each table of a text block has
    #[arg(long, value_name = "N", default_value_t = 5)]
    top: usize,
    #[command(flatten)]
    filters: Filters,
}

fn whole_seconds(text: &str) -> Result<i64, String> {
    let length = Some(values::duration(text)?)
        .filter(|it| it.subsec_nanos() == 0 && it.as_secs() <= kept::LIVE_SECONDS as u64);
    length.map(|it| it.as_secs() as i64).ok_or_else(|| "give whole seconds, up to 15m".to_owned())
}

pub fn run(arguments: Arguments) -> Result<Outcome> {
    let Arguments { files, pid, duration, interval, connect, max_cost, format, output, top, filters } =
        arguments;
    let format = format.or(output.as_deref().map(|path| view::named_format(path).unwrap_or(Format::Text)));
    let (output, mut filter) = (Output::new(output.as_deref())?, Filter::from(filters));
    if files.is_empty() && (filter.from.is_some() || filter.to.is_some()) {
        return Err(
            Usage("--from and --to need a file. Live, the arrow keys step back in time".to_owned()).into()
        );
    }
    let is_on_screen = format.is_none() && view::has_screen();
    let interrupt = Interrupt::catch(if is_on_screen { &[SIGHUP, SIGQUIT] } else { &[] })?;
    let feed = if let Some(mut inputs) = Inputs::if_any(&files, &mut filter)? {
        inputs.shows_progress = !is_on_screen;
        Feed::of_files(inputs, None)
    } else {
        let max_cost = max_cost.unwrap_or(Options::default().max_cost);
        Feed::of_server(Options { pid, duration, connect, max_cost, ..Options::default() }, false)
    };
    let mut kept = Kept::new(filter, feed.kind);
    let outcome = if is_on_screen {
        screen::run(feed, &mut kept, interval.unwrap_or(5), &interrupt)
    } else {
        let printer =
            blocks::Printer::new(format.unwrap_or(Format::Text), output, interval.unwrap_or(1), top);
        printer.run(feed, &mut kept, duration, &interrupt)
    };
    kept.warnings.iter().for_each(|warning| say(format_args!("warning: {warning}")));
    outcome
}
