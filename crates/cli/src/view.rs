//! Showing a report in the format that was asked for.

use std::{
    env,
    io::{self, IsTerminal},
    path::Path,
};

use anyhow::Result;
use clap::ValueEnum;
use waitscope_analysis::{Fold, Report};
use waitscope_render::TextOptions;

use crate::{exit::Usage, output::Output};

pub const DEFAULT_TOP: usize = 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Format {
    Text,
    Json,
    Html,
}

/// For commands whose result is not a page.
#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum PlainFormat {
    Text,
    Json,
}

/// For commands that print as things happen.
#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum StreamFormat {
    Text,
    /// One document, at the end
    Json,
    /// An object on each line, as things happen
    Jsonl,
}

/// The format that a file's name ends in, if it is one of these.
pub fn named_format<F: ValueEnum>(path: &Path) -> Option<F> {
    let ending = path.extension()?.to_str()?;
    F::from_str(if ending.eq_ignore_ascii_case("htm") { "html" } else { ending }, true).ok()
}

/// The format that the output's name ends in, or else the first, which is text.
pub fn suiting<F: ValueEnum>(output: &Output) -> F {
    let named = if let Output::File(path) = output { named_format(path) } else { None };
    named.unwrap_or_else(|| F::value_variants()[0].clone())
}

pub fn refusal(error: waitscope_analysis::Error) -> anyhow::Error {
    if error.is_usage() { Usage(error.to_string()).into() } else { error.into() }
}

pub fn finish(fold: Fold) -> Result<Report> {
    fold.finish().map_err(refusal)
}

/// Whether standard output is a terminal that can be drawn on.
pub fn has_screen() -> bool {
    io::stdout().is_terminal() && env::var_os("TERM").is_none_or(|name| name != "dumb")
}

pub fn has_color(output: &Output) -> bool {
    *output == Output::Standard
        && has_screen()
        && env::var_os("NO_COLOR").is_none_or(|value| value.is_empty())
        && !env::var("TERM")
            .is_ok_and(|name| name.starts_with("vt") && !name.contains("color") && name != "vte")
}

pub fn show(report: &Report, format: Format, top: usize, output: &Output) -> Result<()> {
    let color = has_color(output);
    output.write(|out| match format {
        Format::Text => waitscope_render::text(report, &TextOptions { color, top }, out),
        Format::Json => waitscope_render::json(report, out),
        Format::Html => waitscope_render::html(report, out),
    })
}
