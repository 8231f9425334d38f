//! Cuts a text report into tables. A ruler of dashes starts each, and gives its columns.

use std::ops::Range;

use super::{
    figures::{Locale, is_figure},
    layouts,
    paste::{self, is_ruler},
    rows,
    table::{Document, MOST_COLUMNS, Row, Table, header_key, single_spaced, title_in},
};

const TITLES: [&str; 14] = [
    "Top 5 Timed",
    "Top 10 Foreground",
    "Top Timed",
    "Time Model",
    "Foreground Wait",
    "Background Wait",
    "Wait Event",
    "SQL ordered by",
    "Load Profile",
    "IO Profile",
    "Tablespace IO",
    "Database Instances",
    "OS Statistics",
    "System Statistics",
];
const MOST_HEADER_LINES: usize = 3;
const LINES_OF_SQL: usize = 4;

fn is_title(line: &str, next: Option<&String>) -> bool {
    let line = single_spaced(line);
    let is_underlined = next.is_some_and(|next| next.trim_start().starts_with("~~~"));
    let is_known = TITLES.iter().any(|title| line.starts_with(title));
    is_known || is_underlined || ["DB/Inst:", " Snaps:", " for DB:"].iter().any(|words| line.contains(words))
}

pub fn read(content: &str) -> Document {
    let mut lines = paste::lines(content);
    let has_rulers = lines.iter().any(|line| is_ruler(line));
    let spaced: Vec<_> =
        lines.iter().map(|line| single_spaced(line)).filter(|line| !line.is_empty()).collect();
    let locale = Locale::of(spaced.iter().flat_map(|line| line.split(' ')));
    if !has_rulers {
        return Document { tables: copied_from_page(&lines), lines: spaced, locale };
    }
    lines.iter_mut().for_each(|line| *line = paste::without_tabs(line));
    let (mut tables, mut title, mut title_at) = (Vec::new(), String::new(), 0);
    for (at, line) in lines.iter().enumerate() {
        if is_title(line, lines.get(at + 1)) {
            (title, title_at) = (title_in(line), at);
        } else if is_ruler(line) {
            let above = lines[title_at..at].iter().rev().skip_while(|line| line.is_empty());
            let is_header =
                |line: &&String| !line.is_empty() && !is_ruler(line) && !line.trim_start().starts_with("->");
            let headers: Vec<_> =
                above.take_while(is_header).take(MOST_HEADER_LINES).map(String::as_str).collect();
            let is_end = |&at: &usize| {
                let is_closing = lines[at].trim_start().starts_with("----------") || is_ruler(&lines[at]);
                is_closing || is_title(&lines[at], lines.get(at + 1))
            };
            let body = &lines[at + 1..(at + 1..lines.len()).find(is_end).unwrap_or(lines.len())];
            tables.extend(side_by_side(&title, &headers, line, body, locale));
        }
    }
    Document { lines: spaced, tables, locale }
}

/// A browser copies a table with tabs between its cells.
fn copied_from_page(lines: &[String]) -> Vec<Table> {
    let (mut tables, mut title) = (Vec::<Table>::new(), "");
    for line in lines.iter().filter(|line| !line.trim().is_empty()) {
        let cells: Vec<_> = line.split('\t').map(|cell| cell.trim().to_owned()).collect();
        if cells.len() == 1 {
            title = if is_title(line, None) { line.trim() } else { title };
        } else if !cells.iter().any(|cell| is_figure(cell)) {
            let headers = cells.iter().map(|cell| header_key(cell)).collect();
            tables.push(Table { title: std::mem::take(&mut title).to_owned(), headers, ..Table::default() });
        } else if let Some(table) = tables.last_mut() {
            table.rows.push(Row { is_cut: line.ends_with("..."), cells });
        }
    }
    tables
}

/// People put two histograms beside each other. `headers` has the nearest line first.
fn side_by_side(title: &str, headers: &[&str], ruler: &str, body: &[String], locale: Locale) -> Vec<Table> {
    let second_header = headers
        .first()
        .and_then(|line| Some(line.split_at(line.rfind(" Event ").filter(|_| line.starts_with("Event"))?)));
    let (Some((left, right)), Some(cut)) = (second_header, ruler.find("  ----------").filter(|&at| at > 0))
    else {
        return vec![table(title, headers, ruler, body, locale)];
    };
    let half = |header: &str, range: Range<usize>| {
        let cut = |line: &str| {
            line.chars().skip(range.start).take(range.len()).collect::<String>().trim_end().to_owned()
        };
        table(title, &[header], &cut(ruler), &body.iter().map(|line| cut(line)).collect::<Vec<_>>(), locale)
    };
    vec![half(left, 0..cut + 1), half(right, cut + 2..usize::MAX)]
}

fn table(title: &str, header_lines: &[&str], ruler: &str, body: &[String], locale: Locale) -> Table {
    let columns: Vec<_> = rows::words(ruler).into_iter().map(|(place, _)| place).collect();
    let mut table = Table { title: title.to_owned(), ..Table::default() };
    let Some(first) = columns.first().filter(|_| columns.len() <= MOST_COLUMNS) else { return table };
    if title.starts_with("Load Profile") || title.starts_with("IO Profile") {
        // Their names end in a colon, and reach past their ruler.
        let row = |line: &String| {
            let (name, figures) = line.split_once(':')?;
            let figures = if line.contains("  ") {
                figures.split("  ").map(str::trim).filter(|it| !it.is_empty()).collect()
            } else {
                figures.split_whitespace().collect::<Vec<_>>()
            };
            let cells = [name.trim()].into_iter().chain(figures.iter().copied()).map(str::to_owned).collect();
            (figures.iter().all(|it| is_figure(it)) && !name.contains('%'))
                .then_some(Row { cells, is_cut: false })
        };
        table.rows = body.iter().filter_map(row).collect();
        return table;
    }
    let last_line = header_lines.first().copied().unwrap_or_default();
    let known = layouts::headers(title, last_line, columns.len())
        .or_else(|| layouts::histogram_headers(last_line, columns.len()));
    table.headers = known.unwrap_or_else(|| {
        let lines: Vec<_> = header_lines.iter().rev().map(|line| rows::sliced(line, &columns)).collect();
        (0..columns.len()).map(|at| lines.iter().map(|cells| header_key(&cells[at])).collect()).collect()
    });
    table.name_width = Some(columns[table.column(|header| header == "event").unwrap_or(0)].len());
    if title.starts_with("SQL ordered by") {
        fill_with_statements(&mut table, &columns, body, locale);
    } else {
        fill(&mut table, &columns, first.len(), body, locale);
    }
    table
}

fn cells_of(line: &str, table: &Table, columns: &[Range<usize>], locale: Locale) -> Option<Vec<String>> {
    if rows::is_aligned(line, columns) {
        Some(rows::sliced(line, columns))
    } else {
        rows::in_order(line, table, locale)
    }
}

/// A long name takes a line of its own before its figures, or goes on under its start.
fn fill(table: &mut Table, columns: &[Range<usize>], name_width: usize, body: &[String], locale: Locale) {
    let names_stand_above = table.title.starts_with("Tablespace IO");
    let (mut above, mut follows_row) = (String::new(), false);
    for (at, line) in body.iter().enumerate() {
        let Some(mut cells) = cells_of(line, table, columns, locale) else {
            above = single_spaced(line);
            table.unread += usize::from(
                above.split(' ').filter(|word| is_figure(word)).count() > 1 && follows_row | (at == 0),
            );
            let names_next =
                body.get(at + 1).is_some_and(|next| next.split_whitespace().next().is_some_and(is_figure));
            // The last line of a file may be the start of a row that was cut off.
            let is_own = !names_next && !names_stand_above && at + 1 < body.len();
            if let Some(name) =
                table.rows.last_mut().map(|row| &mut row.cells[0]).filter(|_| follows_row && is_own)
            {
                let next_word = above.split(' ').next().unwrap_or_default();
                if !above.is_empty() && line.len() <= name_width && name.len() + next_word.len() >= name_width
                {
                    name.extend((name.len() < name_width).then_some(' '));
                    name.push_str(&above);
                }
            }
            follows_row = false;
            continue;
        };
        if names_stand_above {
            cells.push(std::mem::take(&mut above));
        } else if cells[0].is_empty() && table.headers[0] != "i#" {
            cells[0] = std::mem::take(&mut above);
        }
        follows_row = true;
        table.rows.push(Row { cells, is_cut: false });
    }
    table.headers.extend(names_stand_above.then(|| "tablespace".to_owned()));
}

/// The start of each statement stands under its figures, broken at a fixed width.
fn fill_with_statements(table: &mut Table, columns: &[Range<usize>], body: &[String], locale: Locale) {
    let Some(id) = table.column(|header| header.ends_with("sqlid") || header.ends_with("hashvalue")) else {
        return;
    };
    let width = if table.headers[id].ends_with("hashvalue") { 64 } else { 80 };
    let is_id = |cell: &str| {
        cell.chars().all(|it| it.is_ascii_alphanumeric()) && (cell.len() == 13 || cell.parse::<u32>().is_ok())
    };
    let mut texts: Vec<Vec<&str>> = Vec::new();
    let mut has_ended = true;
    for line in body {
        // An id may pass for a figure that is out of place.
        let sliced = Some(rows::sliced(line, columns)).filter(|_| line.contains("  "));
        let is_row = |cells: &Vec<String>| {
            let figures = || cells.iter().enumerate().filter(|&(at, cell)| at != id && !cell.is_empty());
            is_id(&cells[id])
                && figures().count() + 3 >= columns.len().max(5)
                && figures().all(|(_, cell)| is_figure(cell))
        };
        let in_order = rows::in_order(line, table, locale)
            .filter(|cells| is_row(cells) && cells.iter().all(|it| !it.is_empty()));
        if let Some(cells) =
            in_order.or(sliced.filter(is_row)).or_else(|| rows::in_order(line, table, locale).filter(is_row))
        {
            table.rows.push(Row { cells, is_cut: false });
            texts.push(Vec::new());
            has_ended = false;
        } else if let Some(text) = texts.last_mut().filter(|text| !has_ended && text.len() < LINES_OF_SQL) {
            let is_note = text.is_empty()
                && ["Module:", "PDB:", "Action:"].iter().any(|key| line.trim_start().starts_with(key));
            has_ended = line.is_empty() && text.last().is_some_and(|last| last.chars().count() + 2 < width);
            text.extend((!line.is_empty() && !is_note).then_some(&line[..]));
        }
    }
    table.headers.push("sqltext".to_owned());
    for (row, text) in table.rows.iter_mut().zip(texts) {
        row.is_cut = text.get(LINES_OF_SQL - 1).is_some_and(|last| last.chars().count() + 2 >= width);
        row.cells.push(
            text.iter()
                .fold((String::new(), false), |(joined, is_short), line| {
                    (join(joined, is_short, line), line.chars().count() < width)
                })
                .0,
        );
    }
}

/// A line that is short of the width lost a space at its end, or had two spaces made one within it.
fn join(mut before: String, is_short: bool, line: &str) -> String {
    let is_one_word = before.ends_with([':', '_', '.']) || line.starts_with(['_', '.', '$', '#']);
    before.extend((is_short && !is_one_word).then_some(' '));
    before + line
}
