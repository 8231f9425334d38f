//! `waitscope export`

use std::{
    io::{self, BufWriter, ErrorKind, IsTerminal, Write},
    path::{Path, PathBuf},
};

use anyhow::{Result, anyhow};
use clap::{Args, ValueEnum};
use waitscope_analysis::{Filter, Fold, Report, cpu::CpuOptions};
use waitscope_import::Resolution;
use waitscope_model::Dimension;
use waitscope_render::export::{self, Csv, Exporter, JsonRows, Parquet, Perfetto, Stacks};

use crate::{
    exit::{Outcome, Usage, say},
    filters::Filters,
    inputs::{Inputs, Piece},
    output::Output,
    view,
};

/// Convert a capture, a SQL trace or an AWR report for other tools
///
/// Writes tables for DuckDB, pandas or a spreadsheet, a trace for Perfetto, and stacks for pprof and flame graphs.
/// Their totals are those of `report` with the same filters. Needs no root and no database.
#[derive(Args)]
#[command(after_help = "Examples:
  waitscope export slow.wsc -o slow.parquet
  waitscope export captures/ --from 03:00 --to 03:10 --table counters -o counters.csv
  waitscope export slow.wsc -o slow.pftrace
  waitscope export slow.wsc -o slow.pprof
  waitscope export slow.wsc --format folded | flamegraph.pl > slow.svg")]
pub struct Arguments {
    /// Files or folders to add together; - is standard input
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// What to write [default: what the output's name ends in]
    #[arg(long, value_enum)]
    format: Option<Format>,
    /// Write to this file, which must not exist yet
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// For csv, parquet and json, what the rows are [default: time]
    #[arg(long, value_enum)]
    table: Option<Table>,
    /// For pprof and folded, the functions that ran on the CPU, in place of statements, waits and causes
    #[arg(long)]
    stacks: bool,
    /// Leave out all literals and bind values, so that the result can be shared
    #[arg(long)]
    redact: bool,
    #[command(flatten)]
    filters: Filters,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Format {
    Csv,
    Parquet,
    Json,
    /// For ui.perfetto.dev; .pftrace
    Perfetto,
    Pprof,
    /// A line for each stack, with its nanoseconds
    Folded,
}

#[derive(Clone, Copy, ValueEnum)]
enum Table {
    /// Seconds, by interval, session, statement, wait event, state and cause
    Time,
    /// Executions, buffers, bytes and round trips, by interval, session and statement
    Counters,
}

impl Format {
    fn suiting(path: &Path) -> Option<Self> {
        match &path.extension()?.to_str()?.to_lowercase()[..] {
            "pftrace" | "perfetto-trace" => Some(Self::Perfetto),
            "gz" if path.to_str()?.ends_with(".pb.gz") => Some(Self::Pprof),
            _ => view::named_format(path),
        }
    }
}

impl Arguments {
    fn checked_format(&self, output: &Output) -> Result<Format, Usage> {
        use Format::*;
        let mistake = match self.format.or_else(|| Format::suiting(self.output.as_ref()?)) {
            None => {
                "say what to write with --format, or end the name after -o in .parquet, .csv, .json, .pftrace, .pprof or .folded"
            }
            Some(Parquet | Perfetto | Pprof) if *output == Output::Standard && io::stdout().is_terminal() => {
                "this format is not text. Name a file after -o, or pipe it to a command"
            }
            Some(Perfetto | Pprof | Folded) if self.table.is_some() => {
                "--table is only for csv, parquet and json. Leave it out"
            }
            Some(Csv | Parquet | Json | Perfetto) if self.stacks => {
                "--stacks is only for pprof and folded. Leave it out"
            }
            Some(format) => return Ok(format),
        };
        Err(Usage(mistake.to_owned()))
    }
}

pub fn run(arguments: Arguments) -> Result<Outcome> {
    let output = Output::new(arguments.output.as_deref())?;
    let format = arguments.checked_format(&output)?;
    let Arguments { files, table, stacks, redact, filters, .. } = arguments;
    let mut filter = Filter::from(filters);
    let mut inputs = Inputs::within(&files, &mut filter)?;
    let warnings = if let Format::Pprof | Format::Folded = format {
        let (stacks, warnings) =
            if stacks { samples(&mut inputs, filter)? } else { db_time(&mut inputs, filter, redact)? };
        let write = if format == Format::Pprof { export::pprof } else { export::folded };
        output.write(|out| write(&stacks, out))?;
        warnings
    } else {
        let table =
            if let Some(Table::Counters) = table { export::Table::Counters } else { export::Table::Time };
        inputs.shows_progress = output != Output::Standard || !io::stdout().is_terminal();
        let out = BufWriter::new(output.open()?);
        let written =
            exporter(format, table, &output, out).and_then(|it| stream(&mut inputs, filter, redact, it));
        end(written, format, &output).inspect_err(|_| output.remove())?
    };
    warnings.iter().chain(&inputs.warnings).for_each(|warning| say(format_args!("warning: {warning}")));
    Ok(Outcome::Done)
}

fn exporter(
    format: Format,
    table: export::Table,
    output: &Output,
    out: impl Write + Send + 'static,
) -> io::Result<Box<dyn Exporter>> {
    Ok(match format {
        Format::Parquet => Box::new(Parquet::new(table, out)?),
        Format::Perfetto => Box::new(Perfetto::new(out)),
        Format::Json => Box::new(JsonRows::new(table, out)),
        _ => Box::new(Csv::new(table, *output != Output::Standard, out)?),
    })
}

/// The outer error is of the output.
fn stream(
    inputs: &mut Inputs,
    filter: Filter,
    redact: bool,
    mut exporter: Box<dyn Exporter>,
) -> io::Result<Result<Report>> {
    let has_range = filter.from.is_some() || filter.to.is_some();
    let (mut fold, mut written) = (Fold::for_export(filter), Ok(()));
    let focus = fold.focus();
    let read = inputs.read(Resolution::Finest, has_range.then_some(&focus), redact, |piece| match piece {
        Piece::Record(record) if written.is_ok() => fold.export(record, &mut |item| {
            if written.is_ok() {
                written = exporter.add(&item);
            }
        }),
        Piece::Record(_) => {}
        Piece::EndOfFile => fold.next_input(),
    });
    written?;
    match read.and_then(|()| view::finish(fold)) {
        Ok(report) => exporter.finish().map(|()| Ok(report)),
        refused => Ok(refused),
    }
}

/// Gives the warnings.
fn end(written: io::Result<Result<Report>>, format: Format, output: &Output) -> Result<Vec<String>> {
    let mut report = match (written, output) {
        (Ok(report), _) => report?,
        (Err(error), _) if error.kind() == ErrorKind::BrokenPipe => return Ok(Vec::new()),
        (Err(error), Output::Standard) => return Err(anyhow!("cannot write to standard output: {error}")),
        (Err(error), Output::File(path)) => {
            return Err(anyhow!(
                "cannot write {}: {error}. Make room, or choose another place",
                path.display()
            ));
        }
    };
    let has_no_times =
        report.duration_s.0 == 0 && !report.sources.iter().all(|it| it.dimensions.contains(&Dimension::Time));
    if format == Format::Perfetto && has_no_times {
        return Err(Usage(
            "the input does not say when its time was spent. Choose another --format".to_owned(),
        )
        .into());
    }
    report.warnings.extend(without_statements(&report));
    Ok(report.warnings)
}

fn without_statements(report: &Report) -> Option<String> {
    let warning = "The input measures its statements apart from DB time, so their time is left out. \
                   `waitscope report --format json` has it.";
    (!report.statements_sum_to_db_time).then(|| warning.to_owned())
}

fn db_time(inputs: &mut Inputs, filter: Filter, redact: bool) -> Result<(Stacks, Vec<String>)> {
    let report = inputs.report(filter, false, redact)?;
    let stacks = Stacks::of_db_time(&report);
    let is_signed = stacks.stacks.iter().any(|(_, weight)| *weight < 0);
    let signed = "Some Unaccounted time is negative. pprof's total counts it as positive, and most flame graph tools \
                  skip it, so they show more than the DB time. The other rows are right.";
    let more = without_statements(&report).into_iter().chain(is_signed.then(|| signed.to_owned()));
    Ok((stacks, report.warnings.iter().cloned().chain(more).collect()))
}

fn samples(inputs: &mut Inputs, filter: Filter) -> Result<(Stacks, Vec<String>)> {
    let profile = inputs.stacks(filter, CpuOptions::default(), None)?;
    Ok((Stacks::of_samples(&profile), profile.setting.warnings))
}
