//! `waitscope diff`

mod side;

use std::{
    io::{self, IsTerminal},
    path::PathBuf,
};

use anyhow::Result;
use clap::Args;
use side::Side;
use waitscope_analysis::{
    Filter, TimeSpec,
    diff::{self, Options, Refusal},
};
use waitscope_render::TextOptions;

use crate::{
    exit::{Outcome, Usage, say},
    filters::Filters,
    output::Output,
    view::{self, DEFAULT_TOP, Format},
};

/// Compare two captures, SQL traces, AWR reports or lab results, or two time ranges of one capture
///
/// Shows how throughput and time per execution changed from A to B, where the change lies, and whether it is more
/// than noise. Repeated runs give the surest answer. Needs no root and no database.
#[derive(Args)]
#[command(after_help = "Examples:
  waitscope diff before.wsc after.wsc
  waitscope diff before.wsc after.wsc -o change.html
  waitscope diff -a old1.wsc old2.wsc -b new1.wsc new2.wsc --fail-over 10%
  waitscope diff week/ --a-from 2025-06-01T02:00 --a-to 2025-06-01T04:00 \\
                       --b-from 2025-06-02T02:00 --b-to 2025-06-02T04:00
  waitscope diff awr_monday.html awr_tuesday.html")]
pub struct Arguments {
    /// A and B, each a file or a folder; - is standard input. Name one to compare two of its time ranges
    #[arg(value_name = "FILE", required_unless_present_any = ["a", "b"], conflicts_with_all = ["a", "b"])]
    files: Vec<PathBuf>,
    /// The runs of A: each recording, report, trace or lab file is one
    #[arg(short, value_name = "FILE", num_args = 1.., requires = "b")]
    a: Vec<PathBuf>,
    /// The runs of B
    #[arg(short, value_name = "FILE", num_args = 1.., requires = "a")]
    b: Vec<PathBuf>,
    /// Exit with 3 if the time per execution, at the same mix of statements, grew by more than this, such as 10%,
    /// unless its interval allows for no growth at all
    #[arg(long, value_name = "PERCENT", value_parser = limit)]
    fail_over: Option<f64>,
    /// How to show it [default: text, or what the output's name ends in]
    #[arg(long, value_enum)]
    format: Option<Format>,
    /// Write to this file, which must not exist yet
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// How many statements the text lists
    #[arg(long, value_name = "N", default_value_t = DEFAULT_TOP)]
    top: usize,
    #[command(flatten, next_help_heading = "A time range for one side")]
    ranges: Ranges,
    #[command(flatten)]
    filters: Filters,
}

#[derive(Args)]
struct Ranges {
    /// As --from, for A
    #[arg(long, value_name = "TIME")]
    a_from: Option<TimeSpec>,
    /// As --to, for A
    #[arg(long, value_name = "TIME")]
    a_to: Option<TimeSpec>,
    /// As --from, for B
    #[arg(long, value_name = "TIME")]
    b_from: Option<TimeSpec>,
    /// As --to, for B
    #[arg(long, value_name = "TIME")]
    b_to: Option<TimeSpec>,
}

fn limit(text: &str) -> Result<f64, String> {
    let number = text.trim().trim_end_matches('%').trim_end().parse::<f64>().ok();
    let fraction = number.filter(|it| it.is_finite() && *it >= 0.0).map(|it| it / 100.0);
    fraction.ok_or_else(|| "give a percentage, such as 10%".to_owned())
}

fn sides(
    files: Vec<PathBuf>,
    a: Vec<PathBuf>,
    b: Vec<PathBuf>,
    ranges: Ranges,
    filter: Filter,
) -> Result<[Side; 2]> {
    let refuse = |message: &str| Err(Usage(message.to_owned()).into());
    let Ranges { a_from, a_to, b_from, b_to } = ranges;
    let [a, b] = match &files[..] {
        [] => [a, b],
        [_] if a_from.or(a_to).and(b_from.or(b_to)).is_none() => {
            return refuse("name a second file, or a range for each side, as in --a-to 03:00 --b-from 03:00");
        }
        [_] => [files.clone(), files],
        [a, b] => [vec![a.clone()], vec![b.clone()]],
        _ => {
            return refuse(
                "with more than two files, say which side each is of, as in -a old1 old2 -b new1 new2",
            );
        }
    };
    let is_pipe = |path: &PathBuf| {
        path.as_os_str() == "-" || path.metadata().is_ok_and(|it| !it.is_file() && !it.is_dir())
    };
    if a.iter().any(|path| is_pipe(path) && b.contains(path)) {
        return refuse("a pipe can be read only once, so it cannot be both sides. Save it to a file first");
    }
    let side = |name, paths, from: Option<TimeSpec>, to: Option<TimeSpec>| Side {
        name,
        paths,
        filter: Filter { from: from.or(filter.from), to: to.or(filter.to), ..filter.clone() },
    };
    Ok([side("A", a, a_from, a_to), side("B", b, b_from, b_to)])
}

pub fn run(arguments: Arguments) -> Result<Outcome> {
    let Arguments { files, a, b, fail_over, format, output, top, ranges, filters } = arguments;
    let output = Output::new(output.as_deref())?;
    let format = format.unwrap_or_else(|| view::suiting(&output));
    let options = Options { limit: fail_over, wants_graphs: format == Format::Html };
    let [a, b] = sides(files, a, b, ranges, filters.into())?;
    let mut warnings = Vec::new();
    let runs = [a.read(options.wants_graphs, &mut warnings)?, b.read(options.wants_graphs, &mut warnings)?];
    let [a, b] = runs.each_ref().map(|side| side.iter().collect::<Vec<_>>());
    let mut diff = diff::compare(&a, &b, options).map_err(|refusal| match refusal {
        Refusal::Empty(_) | Refusal::NoWork(_) => anyhow::Error::from(refusal),
        _ => Usage(refusal.to_string()).into(),
    })?;
    diff.setting.warnings.extend(warnings);

    // Text on a terminal shows these itself. Anywhere else they could go unseen.
    let is_on_screen = format == Format::Text && output == Output::Standard && io::stdout().is_terminal();
    if !is_on_screen {
        let warnings = diff.setting.caveats.iter().chain(&diff.setting.warnings);
        warnings.for_each(|warning| say(format_args!("warning: {warning}")));
    }
    let color = view::has_color(&output);
    output.write(|out| match format {
        Format::Text => waitscope_render::diff::text(&diff, &TextOptions { color, top }, out),
        Format::Json => waitscope_render::json(&diff, out),
        Format::Html => waitscope_render::diff::html(&diff, out),
    })?;
    let failure = diff.check.filter(|check| check.failed);
    failure.iter().filter(|_| !is_on_screen).for_each(|check| say(format_args!("waitscope: {}", check.text)));
    Ok(if failure.is_some() { Outcome::CheckFailed } else { Outcome::Done })
}
