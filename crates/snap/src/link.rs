//! The connection, and the cells of what it answers.

use waitscope_sql::{Connection, Error};

/// Our queries carry it as a column's name, which outlives every server's normalising.
pub const MARK: &str = "waitscope_snap";

pub struct Link {
    connection: Connection,
    /// Queries that succeeded.
    pub answered: u64,
    /// A query with one row, which is sent ahead of each of the others in the same call.
    preamble: Option<String>,
}

impl Link {
    pub fn new(connection: Connection) -> Self {
        Self { connection, answered: 0, preamble: None }
    }

    /// Takes what follows `SELECT`.
    pub fn begin_each_call_with(&mut self, rest: &str) {
        self.preamble = Some(format!("SELECT 0 AS {MARK}, {rest}; "));
    }

    /// Takes what follows `SELECT`.
    pub fn select(&mut self, rest: &str) -> Result<Vec<Cells>, Error> {
        let preamble = self.preamble.as_deref().unwrap_or_default();
        let rows = self.connection.rows(&format!("{preamble}SELECT 0 AS {MARK}, {rest}"))?;
        self.answered += 1;
        let own = rows.into_iter().skip(self.preamble.is_some().into());
        Ok(own.map(|row| Cells(row.into_iter().skip(1))).collect())
    }

    /// With no row, all cells are null.
    pub fn select_one(&mut self, rest: &str) -> Result<Cells, Error> {
        Ok(self.select(rest)?.pop().unwrap_or_else(|| Cells(Vec::new().into_iter().skip(1))))
    }
}

/// Each method takes the next one.
pub struct Cells(std::iter::Skip<std::vec::IntoIter<Option<String>>>);

impl Cells {
    pub fn maybe(&mut self) -> Option<String> {
        self.0.next().flatten()
    }

    pub fn text(&mut self) -> String {
        self.maybe().unwrap_or_default()
    }

    pub fn number(&mut self) -> Option<u64> {
        number(&self.maybe()?, 1)
    }
}

/// `text` times `scale`, if that is a number and not negative.
pub fn number(text: &str, scale: u64) -> Option<u64> {
    let fraction = || text.parse::<f64>().ok().filter(|it| it.is_finite() && *it >= 0.0);
    let whole = text.parse::<u64>().ok().map(|it| it.saturating_mul(scale));
    whole.or_else(|| fraction().map(|it| (it * scale as f64).round() as u64))
}

/// As an SQL list. Only what our own queries gave as ids goes in, and nothing that would need escaping.
pub fn quoted(ids: &[String]) -> String {
    let is_plain = |id: &&String| id.chars().all(|letter| letter.is_ascii_alphanumeric() || letter == '-');
    let quoted = ids.iter().filter(is_plain).map(|id| format!("'{id}'"));
    // SQL*Plus takes only short lines.
    quoted.chain(["NULL".to_owned()]).collect::<Vec<_>>().join(",\n")
}
