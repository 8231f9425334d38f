//! The way into this crate's private parsers, for `fuzz/`.

use crate::{
    Connection, Driver, Error, Row,
    mariadb::option_files,
    oracle::sqlplus,
    postgresql::{conninfo, password_file, wire},
    url::Settings,
};

/// Whether any parser found something in `bytes`. None opens a file.
pub fn read_every_way(bytes: &[u8]) -> bool {
    let (text, mut options) = (waitscope_host::decoded(bytes), Settings::new());
    _ = option_files::parse(&text, &mut options, |_, _| {});
    let mut reply = sqlplus::Reply::default();
    text.lines().all(|line| reply.read(line));
    wire::refusal(bytes);
    let found = [
        !options.is_empty(),
        !reply.rows.is_empty(),
        conninfo::section(&text, "shop").is_some_and(|it| it.is_ok()),
        password_file::find(&text, ["db", "5432", "shop", "ann"]).is_some(),
        wire::row(bytes).is_some(),
    ];
    found.contains(&true)
}

/// Each answer, with the words by which it knows its query.
struct Script(Vec<(String, Vec<Row>)>);

impl Driver for Script {
    fn rows(&mut self, sql: &str) -> Result<Vec<Row>, Error> {
        let Some(at) = self.0.iter().position(|(words, _)| sql.contains(words)) else {
            return Ok(Vec::new());
        };
        let has_sequel = self.0[at + 1..].iter().any(|(words, _)| *words == self.0[at].0);
        Ok(if has_sequel { self.0.remove(at).1 } else { self.0[at].1.clone() })
    }
}

/// A server that never fails. In `script`, a line `# WORDS` begins the rows for the next query that has those words, and
/// the last such rows are given again. Bars divide cells, and an empty one is null.
pub fn scripted(script: &str) -> Connection {
    let cell = |text: &str| (!text.is_empty()).then(|| text.to_owned());
    let answer = |text: &str| {
        let mut lines = text.lines();
        let words = lines.next().unwrap_or_default().to_owned();
        (words, lines.map(|line| line.split('|').map(cell).collect()).collect())
    };
    Connection(Box::new(Script(script.split("\n# ").skip(1).map(answer).collect())))
}
