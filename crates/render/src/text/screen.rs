//! The only way out to the terminal, so that every line is safe and fits.

use std::io::{self, Write};

use anstyle::{AnsiColor, Style};
use serde_json::Value;

use super::layout::{WIDTH, width, wrap};
use super::table::{Line, Table};
use crate::printable;

pub(crate) const PLAIN: Style = Style::new();
pub(crate) const BOLD: Style = Style::new().bold();
pub(crate) const FAINT: Style = Style::new().dimmed();
pub(crate) const WARNING: Style = AnsiColor::Yellow.on_default();
pub(crate) const SQL: Style = AnsiColor::Cyan.on_default();

/// More than any sentence of ours needs.
const MOST_LINES: usize = 8;

pub(crate) struct Screen<'a> {
    pub out: &'a mut dyn Write,
    pub color: bool,
    /// Whether a figure was marked as an estimate, which then needs explaining.
    pub showed_estimate: bool,
    pub counts_only_blocked: bool,
}

impl<'a> Screen<'a> {
    pub fn new(out: &'a mut dyn Write, color: bool) -> Self {
        Self { out, color, showed_estimate: false, counts_only_blocked: false }
    }

    pub fn blank(&mut self) -> io::Result<()> {
        writeln!(self.out)
    }

    pub fn heading(&mut self, title: &str) -> io::Result<()> {
        self.blank()?;
        self.paragraph(0, BOLD, title)
    }

    pub fn paragraph(&mut self, indent: usize, style: Style, text: &str) -> io::Result<()> {
        self.excerpt(indent, style, text, MOST_LINES)
    }

    pub fn excerpt(&mut self, indent: usize, style: Style, text: &str, most_lines: usize) -> io::Result<()> {
        self.labelled_excerpt(indent, "", style, text, most_lines)
    }

    pub fn labelled(&mut self, indent: usize, label: &str, style: Style, text: &str) -> io::Result<()> {
        self.labelled_excerpt(indent, label, style, text, MOST_LINES)
    }

    /// The label is our own text. Later lines hang under it, and carry on any tree that it draws.
    pub fn labelled_excerpt(
        &mut self,
        indent: usize,
        label: &str,
        style: Style,
        text: &str,
        most_lines: usize,
    ) -> io::Result<()> {
        let hanging: String =
            label.chars().map(|it| if matches!(it, '│' | '├') { '│' } else { ' ' }).collect();
        let lines = wrap(&printable(text), WIDTH - indent - width(label), most_lines);
        for (label, line) in std::iter::once(label).chain(std::iter::repeat(&hanging[..])).zip(lines) {
            let label = (!label.is_empty()).then(|| (FAINT, label.to_owned()));
            self.line(indent, label.into_iter().chain([(style, line)]).collect())?;
        }
        Ok(())
    }

    /// For a line that is one record of a log.
    pub fn unwrapped(&mut self, style: Style, text: &str) -> io::Result<()> {
        self.line(0, vec![(style, printable(text))])
    }

    pub fn header(&mut self, indent: usize, table: &Table) -> io::Result<()> {
        self.line(indent, table.header(FAINT))
    }

    pub fn item(&mut self, indent: usize, table: &Table, item: &Value, style: Style) -> io::Result<()> {
        self.showed_estimate |= item["estimated"] == true;
        self.line(indent, table.line(item, style, bar_style(item)))
    }

    pub fn line(&mut self, indent: usize, mut pieces: Line) -> io::Result<()> {
        let is_bare = |style: &Style| style.get_bg_color().is_none();
        while pieces.pop_if(|(style, text)| is_bare(style) && text.trim().is_empty()).is_some() {}
        if let Some((_, last)) = pieces.last_mut().filter(|(style, _)| is_bare(style)) {
            last.truncate(last.trim_end().len());
        }
        write!(self.out, "{:indent$}", "")?;
        for (style, text) in pieces {
            let style = if self.color { style } else { PLAIN };
            write!(self.out, "{style}{text}{style:#}")?;
        }
        self.blank()
    }
}

fn bar_style(row: &Value) -> Style {
    let color = match row["kind"].as_str() {
        Some("cpu") => AnsiColor::Green,
        Some("cpu-queue") => AnsiColor::BrightGreen,
        Some("lock") => AnsiColor::Red,
        Some("latch" | "process") => AnsiColor::Magenta,
        Some("commit") => AnsiColor::Yellow,
        Some("read" | "write") => AnsiColor::Blue,
        Some("network" | "sleep") => AnsiColor::Cyan,
        _ => AnsiColor::BrightBlack,
    };
    color.on_default()
}
