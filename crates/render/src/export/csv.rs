//! CSV as RFC 4180 has it, whose text a spreadsheet does not take for a formula, a number or a date.

use std::io::{self, Write};

use waitscope_analysis::export::Item;

use super::Exporter;
use super::tables::{Field, Table, spelled};
use crate::printable;

/// Excel cuts a longer cell, and spills the rest over the next rows.
const MOST_CHARACTERS: usize = 32_000;

pub struct Csv<W> {
    table: Table,
    out: W,
}

impl<W: Write> Csv<W> {
    /// Without the byte order `mark`, Excel reads the text in another encoding.
    pub fn new(table: Table, mark: bool, mut out: W) -> io::Result<Self> {
        let names: Vec<_> = table.columns().map(|(name, _)| name).collect();
        write!(out, "{}{}\r\n", if mark { "\u{feff}" } else { "" }, names.join(","))?;
        Ok(Self { table, out })
    }
}

fn would_be_converted(text: &str) -> bool {
    let text = text.trim_start();
    let is_of_figure = |letter: char| letter.is_ascii_digit() || ".,:/-+eE% ".contains(letter);
    text.starts_with(['=', '+', '-', '@', '\'', '＝', '＋', '－', '＠'])
        || text.contains(|letter: char| letter.is_ascii_digit()) && text.chars().all(is_of_figure)
        || ["true", "false"].iter().any(|word| text.eq_ignore_ascii_case(word))
}

fn cell(text: &str) -> String {
    let text = crate::units::shortened(&printable(text), MOST_CHARACTERS);
    format!("\"{}{}\"", if would_be_converted(&text) { "'" } else { "" }, text.replace('"', "\"\""))
}

impl<W: Write + Send> Exporter for Csv<W> {
    fn add(&mut self, item: &Item) -> io::Result<()> {
        if !self.table.holds(item) {
            return Ok(());
        }
        let cells = self.table.columns().map(|(_, field)| match field {
            Field::Text(read) => read(item).map(|text| cell(&text)),
            Field::Whole(read) => read(item).map(|it| it.to_string()),
            Field::Number(read) => read(item).map(|it| it.to_string()),
            Field::Flag(read) => read(item).map(|it| it.to_string()),
            Field::Instant(read) => read(item).map(|it| spelled(it, item)),
        });
        write!(self.out, "{}\r\n", cells.map(Option::unwrap_or_default).collect::<Vec<_>>().join(","))
    }

    fn finish(mut self: Box<Self>) -> io::Result<()> {
        self.out.flush()
    }
}
