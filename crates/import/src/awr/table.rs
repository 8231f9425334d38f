//! A report, whichever form it came in.

use super::figures::{Figure, Locale};

const LONGEST_TITLE: usize = 200;
/// Each is looked at for every row. Real tables have under 30.
pub const MOST_COLUMNS: usize = 50;

#[derive(Default)]
pub struct Document {
    /// Each line or row as its words, for the heading, which has no regular tables.
    pub lines: Vec<String>,
    pub tables: Vec<Table>,
    pub locale: Locale,
}

#[derive(Default)]
pub struct Table {
    /// The latest one above it.
    pub title: String,
    /// In lower case and without spaces, since these differ between the forms.
    pub headers: Vec<String>,
    pub rows: Vec<Row>,
    /// The width that a text report cuts names to.
    pub name_width: Option<usize>,
    /// Rows whose figures could not be put in their columns.
    pub unread: usize,
}

#[derive(Default)]
pub struct Row {
    pub cells: Vec<String>,
    /// Its text is only the start of the statement.
    pub is_cut: bool,
}

pub fn header_key(header: &str) -> String {
    header.split_whitespace().flat_map(str::chars).take(LONGEST_TITLE).collect::<String>().to_lowercase()
}

pub fn single_spaced(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// Each table under it gets a copy, so a long one is cut.
pub fn title_in(line: &str) -> String {
    single_spaced(line).chars().take(LONGEST_TITLE).collect()
}

impl Table {
    pub fn column(&self, wanted: impl Fn(&str) -> bool) -> Option<usize> {
        self.headers.iter().position(|header| wanted(header))
    }

    /// The first whose header starts as one of these.
    pub fn starting(&self, starts: &[&str]) -> Option<usize> {
        self.column(|header| starts.iter().any(|start| header.starts_with(start)))
    }
}

impl Row {
    /// Empty if there is no such column.
    pub fn text(&self, column: Option<usize>) -> &str {
        column.and_then(|at| self.cells.get(at)).map_or("", String::as_str)
    }
}

impl Document {
    pub fn titled<'a>(&'a self, start: &'a str) -> impl Iterator<Item = &'a Table> {
        self.tables.iter().filter(move |table| table.title.starts_with(start))
    }

    pub fn figure(&self, row: &Row, column: Option<usize>) -> Option<Figure> {
        self.locale.read(row.text(column))
    }

    pub fn value(&self, row: &Row, column: Option<usize>) -> Option<f64> {
        self.figure(row, column).map(|figure| figure.value)
    }

    /// The sum over the instances of a cluster, which have a row each.
    pub fn cluster_sum(&self, title: &str, header: &str) -> Option<f64> {
        self.titled(title).find_map(|table| {
            let (instance, column) = (table.starting(&["i#"])?, table.starting(&[header])?);
            let own = table.rows.iter().filter(|row| row.text(Some(instance)).parse::<u32>().is_ok());
            own.filter_map(|row| self.value(row, Some(column))).reduce(|sum, more| sum + more)
        })
    }
}
