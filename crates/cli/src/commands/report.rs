//! `waitscope report`

use std::{
    io::{self, IsTerminal},
    path::{Path, PathBuf},
};

use anyhow::Result;
use clap::Args;
use waitscope_analysis::{Filter, Fold};
use waitscope_import::Resolution;

use crate::{
    exit::{Outcome, Usage, say},
    filters::Filters,
    output::Output,
    view::{self, DEFAULT_TOP, Format},
};

/// Show where the time in a capture went
///
/// Needs no root and no database. Compressed files open as they are.
#[derive(Args)]
#[command(after_help = "Examples:
  waitscope report slow.wsc
  waitscope report slow.wsc -o slow.html
  waitscope report slow.wsc --from 03:00 --to 03:10 --application billing")]
pub struct Arguments {
    /// Captures to add together; - is standard input
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// How to show it [default: text, or what the output's name ends in]
    #[arg(long, value_enum)]
    format: Option<Format>,
    /// Write to this file, which must not exist yet
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// How many statements and sessions the text lists
    #[arg(long, value_name = "N", default_value_t = DEFAULT_TOP)]
    top: usize,
    #[command(flatten)]
    filters: Filters,
}

pub fn run(arguments: Arguments) -> Result<Outcome> {
    let output = Output::new(arguments.output.as_deref())?;
    let format = arguments.format.unwrap_or_else(|| Format::suiting(&output));
    if arguments.files.iter().any(|file| file == Path::new("-")) && io::stdin().is_terminal() {
        return Err(
            Usage("- means standard input, but nothing is piped in. Name a file instead".to_owned()).into()
        );
    }
    let filter = Filter::from(arguments.filters);
    let timeline = format == Format::Html;
    let by_second = timeline || filter.from.is_some() || filter.to.is_some();
    let resolution = if by_second { Resolution::Finest } else { Resolution::Segments };

    let mut fold = Fold::new(filter, timeline);
    for file in &arguments.files {
        waitscope_import::read(file, resolution, &mut |record| fold.add(record))?;
        fold.next_input();
    }
    let report = view::finish(fold)?;
    // Text on a terminal shows its warnings itself. Anywhere else they could go unseen.
    if format != Format::Text || output != Output::Standard || !io::stdout().is_terminal() {
        report.warnings.iter().for_each(|warning| say(format_args!("warning: {warning}")));
    }
    view::show(&report, format, arguments.top, &output)?;
    Ok(Outcome::Done)
}
