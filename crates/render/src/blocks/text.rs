//! One block: what it is, the two verdicts, and its sections.

use std::io;

use anstyle::Style;
use waitscope_model::block::{Block, Column, Encryption, Fields, Integrity, Section, Value, Verdict};

use super::{as_text, hex};
use crate::{
    text::screen::{BOLD, FAINT, PLAIN, Screen, WARNING},
    units::{count, plural},
};

const ACRONYMS: [(&str, &str); 1] = [("itls", "ITLs")];

fn label(key: &str) -> String {
    key.replace('_', " ")
}

fn title(key: &str) -> String {
    let capitalised = || {
        label(key)
            .chars()
            .enumerate()
            .map(|(at, it)| if at == 0 { it.to_ascii_uppercase() } else { it })
            .collect()
    };
    ACRONYMS.iter().find(|it| it.0 == key).map_or_else(capitalised, |it| it.1.to_owned())
}

fn verdict<State>(word: &str, verdict: &Verdict<State>) -> String {
    format!("{word}{}: {}.", if verdict.inferred { " (inferred)" } else { "" }, verdict.reason)
}

pub fn integrity(of: &Verdict<Integrity>) -> String {
    let word = match of.state {
        Integrity::Intact => "intact",
        Integrity::Torn => "TORN",
        Integrity::Corrupt => "CORRUPT",
        Integrity::Unknown => "cannot be told",
        Integrity::Empty => "empty",
    };
    verdict(word, of)
}

fn encryption(of: &Verdict<Encryption>) -> String {
    let word = match of.state {
        Encryption::Encrypted => "encrypted",
        Encryption::Columns => "encrypted columns",
        Encryption::Clear => "clear",
        Encryption::Unknown => "cannot be told",
        Encryption::Empty => "empty",
    };
    verdict(word, of)
}

/// `None` for what has no place in a table's cell.
fn cell(value: &Value) -> Option<String> {
    match value {
        Value::Number(number) => Some(number.to_string()),
        Value::Hex(number, bytes) | Value::Flags(number, bytes, _) => {
            Some(format!("0x{number:0digits$x}", digits = 2 * bytes))
        }
        Value::Text(text) => Some(text.clone()),
        Value::Bytes(_) | Value::Columns(_) | Value::Missing => None,
    }
}

fn column(column: &Column) -> (String, String) {
    let Some(bytes) = &column.bytes else { return ("null".to_owned(), String::new()) };
    let remark = match as_text(bytes) {
        Some(text) => format!("'{text}'"),
        None if column.looks_encrypted => "looks encrypted (inferred)".to_owned(),
        None => String::new(),
    };
    (format!("[{}] {}", bytes.len(), hex(bytes, " ")), remark)
}

/// On one line if both are short.
fn pair(screen: &mut Screen, indent: usize, name: &str, (bytes, remark): (String, String)) -> io::Result<()> {
    if indent + name.len() + bytes.len() + remark.len() < 96 {
        return screen.labelled(indent, name, PLAIN, &format!("{bytes}  {remark}"));
    }
    screen.labelled(indent, name, PLAIN, &bytes)?;
    if remark.is_empty() { Ok(()) } else { screen.paragraph(indent + name.len(), PLAIN, &remark) }
}

/// What a cell has no room for.
fn long_value(screen: &mut Screen, indent: usize, name: &str, value: &Value) -> io::Result<()> {
    match value {
        Value::Bytes(bytes) => {
            // Spaces would be lost where a line is wrapped.
            let shown = |&byte: &u8| match byte {
                b' ' => '·',
                b'!'..=b'~' => char::from(byte),
                _ => '.',
            };
            let text: String = bytes.iter().map(shown).collect();
            pair(screen, indent, name, (hex(bytes, " "), format!("|{text}|")))
        }
        Value::Columns(columns) => (0..)
            .zip(columns)
            .try_for_each(|(at, it)| pair(screen, indent, &format!("col {at}  "), column(it))),
        Value::Flags(_, _, names) if !names.is_empty() => {
            screen.labelled(indent, name, PLAIN, &names.join(", "))
        }
        _ => Ok(()),
    }
}

fn fields(screen: &mut Screen, fields: &Fields) -> io::Result<()> {
    let known = || fields.iter().filter(|(_, value)| *value != Value::Missing);
    let room = known().map(|(key, _)| key.len() + 2).max().unwrap_or(0);
    known().try_for_each(|(key, value)| {
        let name = format!("{:room$}", label(key));
        match (cell(value), value) {
            (Some(bits), Value::Flags(_, _, names)) => {
                screen.labelled(2, &name, PLAIN, &format!("{bits}  {}", names.join(", ")))
            }
            (Some(text), _) => screen.labelled(2, &name, PLAIN, &text),
            (None, _) => long_value(screen, 2, &name, value),
        }
    })
}

/// Lays out rows of cells, of which the first has the titles. Figures are set to the right.
pub fn aligned(rows: &[Vec<String>]) -> Vec<String> {
    let columns =
        (0..rows[0].len()).filter(|&at| rows[1..].iter().any(|row| !row[at].is_empty())).map(|at| {
            let is_figures =
                rows[1..].iter().all(|row| row[at].bytes().all(|it| it.is_ascii_digit() || it == b','));
            (at, rows.iter().map(|row| row[at].len()).max().unwrap_or(0), is_figures)
        });
    let columns: Vec<_> = columns.collect();
    let line = |row: &Vec<String>| {
        let cells = columns.iter().map(|&(at, room, is_figures)| match is_figures {
            true => format!("{:>room$}", row[at]),
            false => format!("{:room$}", row[at]),
        });
        format!("  {}", cells.collect::<Vec<_>>().join("  "))
    };
    rows.iter().map(line).collect()
}

fn list(screen: &mut Screen, items: &[Fields]) -> io::Result<()> {
    let titles = items[0].iter().map(|(key, _)| label(key)).collect();
    let cells =
        items.iter().map(|item| item.iter().map(|(_, value)| cell(value).unwrap_or_default()).collect());
    let lines = aligned(&[titles].into_iter().chain(cells).collect::<Vec<_>>());
    screen.unwrapped(FAINT, &lines[0])?;
    items.iter().zip(&lines[1..]).try_for_each(|(item, line)| {
        screen.unwrapped(PLAIN, line)?;
        item.iter().try_for_each(|(key, value)| long_value(screen, 8, &format!("{}  ", label(key)), value))
    })
}

fn heading(block: &Block) -> String {
    let number = block.check.number.map_or(String::new(), |number| format!(" {number}"));
    match block.engine {
        Some(engine) => format!("{engine} block{number}: {}", block.check.kind),
        None => "No block of a known engine".to_owned(),
    }
}

fn source(block: &Block) -> String {
    let mut text = match block.size {
        Some(size) if size > block.bytes_present => {
            format!("only {} of its {} bytes", count(block.bytes_present as f64), count(size as f64))
        }
        _ => plural(block.bytes_present, "byte"),
    };
    if block.offset > 0 {
        text += &format!(", at offset {}", block.offset);
    }
    if let Some(printed) = block.printed {
        text += &format!(", from line {} ({})", printed.line, printed.style);
        text.extend(printed.address.filter(|&it| it > 0).map(|address| format!(", address {address:#x}")));
    }
    text
}

pub fn alarm(is_damaged: bool) -> Style {
    if is_damaged { WARNING } else { PLAIN }
}

pub fn block(screen: &mut Screen, block: &Block, sections: &[Section]) -> io::Result<()> {
    let check = &block.check;
    screen.paragraph(0, BOLD, &heading(block))?;
    screen.labelled(2, "read        ", PLAIN, &source(block))?;
    screen.labelled(2, "encryption  ", PLAIN, &encryption(&check.encryption))?;
    screen.labelled(2, "integrity   ", alarm(check.is_damaged()), &integrity(&check.integrity))?;
    sections.iter().try_for_each(|section| match section {
        Section::Fields(key, all) => screen.heading(&title(key)).and_then(|()| fields(screen, all)),
        Section::List(_, items) if items.is_empty() => Ok(()),
        Section::List(key, items) => screen.heading(&title(key)).and_then(|()| list(screen, items)),
        Section::Note(note) => screen.paragraph(2, FAINT, note),
    })
}
