//! `waitscope report`

use std::{
    io::{self, IsTerminal},
    path::PathBuf,
};

use anyhow::Result;
use clap::{Args, ValueEnum};
use waitscope_analysis::Filter;

use crate::{
    exit::{Outcome, Usage, say},
    filters::Filters,
    inputs::Inputs,
    output::Output,
    tkprof::TkprofArguments,
    verify,
    view::{self, DEFAULT_TOP, Format, PlainFormat},
};

/// Show where the time went in a capture, an Oracle SQL trace, or an AWR or Statspack report
///
/// Needs no root and no database. Compressed files open as they are.
#[derive(Args)]
#[command(after_help = "Examples:
  waitscope report slow.wsc
  waitscope report slow.wsc -o slow.html
  waitscope report slow.wsc --from 03:00 --to 03:10 --application billing
  waitscope report orcl_ora_4711.trc --redact -o shared.html
  waitscope report traces/ --module billing --format tkprof --sort exeela,fchela --sys no
  waitscope report awr_reports/ -o week.html
  waitscope report full.wsc --verify orcl_ora_4711.trc")]
pub struct Arguments {
    /// Files or folders to add together; - is standard input
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// How to show it [default: text, or what the output's name ends in]
    #[arg(long, value_enum)]
    format: Option<ReportFormat>,
    /// Write to this file, which must not exist yet
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// How many statements and sessions the text lists
    #[arg(long, value_name = "N", default_value_t = DEFAULT_TOP)]
    top: usize,
    /// Leave out all literals and bind values, so that the report can be shared
    #[arg(long)]
    redact: bool,
    /// Check a capture of Oracle, made with --detail full, wait by wait against this 10046 trace of one of
    /// its sessions; exits 3 if they differ
    #[arg(long, value_name = "TRACE", conflicts_with_all = ["top", "redact", "hosts"])]
    verify: Option<PathBuf>,
    #[command(flatten)]
    filters: Filters,
    #[command(flatten)]
    tkprof: TkprofArguments,
}

#[derive(Clone, Copy, ValueEnum)]
enum ReportFormat {
    Text,
    Json,
    Html,
    Tkprof,
}

pub fn run(arguments: Arguments) -> Result<Outcome> {
    let output = Output::new(arguments.output.as_deref())?;
    let mut filter = Filter::from(arguments.filters);
    if let Some(trace) = &arguments.verify {
        arguments.tkprof.refuse_any()?;
        let format = match (arguments.format, view::suiting::<Format>(&output)) {
            (Some(ReportFormat::Text), _) | (None, Format::Text) => PlainFormat::Text,
            (Some(ReportFormat::Json), _) | (None, Format::Json) => PlainFormat::Json,
            _ => return Err(Usage("--verify gives text or json. Choose one with --format".to_owned()).into()),
        };
        return verify::run(&arguments.files, trace, filter, format, &output);
    }
    let mut inputs = Inputs::within(&arguments.files, &mut filter)?;
    let format = match arguments.format {
        None => view::suiting(&output),
        Some(ReportFormat::Text) => Format::Text,
        Some(ReportFormat::Json) => Format::Json,
        Some(ReportFormat::Html) => Format::Html,
        Some(ReportFormat::Tkprof) => {
            return arguments.tkprof.run(inputs, filter, arguments.redact, &output).map(|()| Outcome::Done);
        }
    };
    arguments.tkprof.refuse_any()?;
    let mut report = inputs.report(filter, format == Format::Html, arguments.redact)?;
    report.warnings.extend(inputs.warnings);
    // Text on a terminal shows its warnings itself. Anywhere else they could go unseen.
    if format != Format::Text || output != Output::Standard || !io::stdout().is_terminal() {
        report.warnings.iter().for_each(|warning| say(format_args!("warning: {warning}")));
    }
    view::show(&report, format, arguments.top, &output)?;
    Ok(Outcome::Done)
}
