//! Gives a text report its own lines back, after a mail program, an editor or SQL*Plus has been at it.

use crate::text::{after_line_number, decoded, plain};

const TAB: usize = 8;

pub fn is_ruler(line: &str) -> bool {
    line.contains("--")
        && line.chars().all(|letter| matches!(letter, '-' | '~' | ' ' | '\t'))
        && line.split_whitespace().nth(1).is_some()
}

fn is_blank(line: &str) -> bool {
    line.trim().is_empty()
}

fn strip_numbers(lines: &mut [String]) {
    let numbers: Vec<_> = lines
        .iter()
        .filter(|line| !is_blank(line))
        .map(|line| after_line_number(line.as_bytes()).map(|it| it.0))
        .collect();
    let counting =
        numbers.windows(2).filter(|pair| matches!(*pair, [Some(a), Some(b)] if a < b && b - a < 5)).count();
    if counting * 2 > numbers.len() {
        for line in lines {
            *line = after_line_number(line.as_bytes()).map_or(line.clone(), |(_, rest)| decoded(rest));
        }
    }
}

/// The quotation marks of a mail, as they stand before a ruler.
fn strip_margin(lines: &mut [String]) {
    let margin_of = |line: &String| {
        let rest = line.trim_start_matches([' ', '\t', '>', '|']);
        is_ruler(rest).then(|| line[..line.len() - rest.len()].to_owned())
    };
    let margin = lines.iter().filter_map(margin_of).min_by_key(String::len).unwrap_or_default();
    for line in lines {
        *line =
            line.strip_prefix(&margin).or(line.strip_prefix(margin.trim_end())).unwrap_or(line).to_owned();
    }
}

pub fn without_tabs(line: &str) -> String {
    let mut pieces = line.split('\t');
    let last = pieces.next_back().unwrap_or_default();
    let padded = |piece: &str| format!("{piece}{:1$}", "", TAB - piece.chars().count() % TAB);
    pieces.map(padded).collect::<String>() + last
}

/// A web page makes one dash of two or three hyphens, which shortens a ruler.
fn with_hyphens(line: &str) -> String {
    let is_ruler = line.chars().all(|letter| "—–- \t>".contains(letter));
    if is_ruler { line.replace('—', "---").replace('–', "--") } else { line.to_owned() }
}

pub fn lines(content: &str) -> Vec<String> {
    let content = content.replace("\r\r\n", "\n").replace("\r\n", "\n");
    let mut lines: Vec<String> = content
        .split(['\n', '\r'])
        .map(with_hyphens)
        .map(|line| decoded(&plain(line.as_bytes())).replace('\x0c', ""))
        .collect();
    strip_numbers(&mut lines);
    strip_margin(&mut lines);
    let touching = lines.windows(2).filter(|pair| pair.iter().all(|line| !is_blank(line))).count();
    let is_double_spaced = touching * 10 < lines.len();
    let mut kept: Vec<String> = Vec::new();
    for line in lines {
        // SQL*Plus repeats its column's name on each page.
        let is_page_top = line.trim() == "OUTPUT";
        if is_page_top {
            kept.pop_if(|last| is_blank(last));
        } else if !(is_double_spaced && is_blank(&line)) {
            kept.push(line.trim_end_matches(' ').to_owned());
        }
    }
    kept
}
