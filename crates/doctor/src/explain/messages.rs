//! Cuts lines into error messages, each with the time and the hints that the log gave before it.

use std::sync::LazyLock;

use regex::Regex;

use super::mariadb;
use crate::{check::pattern, oracle::keystore::KeyId};

/// The lines after its first that a wrapped message may have.
const MOST_WRAPS: usize = 3;
const MOST_BYTES: usize = 1000;
/// How many lines a hint holds for. In log.xml, each message takes about five.
pub const NEARBY: u64 = 20;

/// A paste may have lost its line breaks, and the spaces for them too.
static CODE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(ORA|ora|TNS|RMAN|PLS|CRS|PRCR|SP2)-([0-9]{1,5})|ERROR ([0-9]{4})(?: \([0-9A-Z]{5}\))?(?: at line [0-9]+)?:|\[ERROR\]|(?:ERROR|FATAL|PANIC):  ",
    )
});
/// Oracle's from 12.2 on and MariaDB's, Oracle's before that, and MariaDB's before 10.1.
static TIME: LazyLock<Regex> = LazyLock::new(|| {
    let time = "[0-9]{1,2}:[0-9]{2}:[0-9]{2}";
    pattern(&format!(
        r#"^(?:[0-9]+[.:|)]?\s+)??(?:<msg\s+time=["']|\*\*\* )?([0-9]{{4}}-[0-9]{{2}}-[0-9]{{2}}[T ] ?{time}(?:\.[0-9]+)?(?:[+-][0-9:]{{5}}|Z)?|[A-Z][a-z]{{2}} [A-Z][a-z]{{2}} +[0-9]+ {time}(?: [A-Z]{{2,5}})? [0-9]{{4}}|[0-9]{{6}} +{time})"#
    ))
});
static HINT: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r#"(?:Missing Key ID: *|(?i-u:use key) +')(?<key>[A-Za-z0-9+/]{24})|mkid:? *(?<hex>[0-9a-fA-F]{32})|"#,
        r"(?<lacks>key not found in the wallet)"
    ))
});
static CONTAINER: LazyLock<Regex> = LazyLock::new(|| pattern(r"([A-Za-z][A-Za-z0-9_$#]*)\([0-9]+\): *$"));

#[derive(Clone, Default)]
pub struct Message {
    /// Such as `ORA-00600` or `ERROR 1877`, and `ERROR` for one with no number.
    pub code: String,
    /// What follows the code, and perhaps some lines that have nothing to do with it.
    pub text: String,
    pub line: u64,
    pub time: Option<String>,
    /// It stands in a sentence.
    pub is_only_named: bool,
    pub container: Option<String>,
    pub missing_key: Option<KeyId>,
}

impl Message {
    pub fn first_line(&self) -> &str {
        self.text.lines().next().unwrap_or_default()
    }

    pub fn oracle_number(&self) -> Option<u32> {
        self.code.strip_prefix("ORA-")?.parse().ok()
    }
}

#[derive(Default)]
pub struct Splitter {
    line: u64,
    time: Option<String>,
    /// It may go on in the next line.
    open: Option<Message>,
    /// With the line that named it.
    missing_key: Option<(u64, KeyId)>,
    lacks_key_at: Option<u64>,
}

fn cut(text: &str) -> &str {
    let text = text.split("</txt>").next().unwrap_or_default();
    let end = (0..=text.len().min(MOST_BYTES)).rfind(|&at| text.is_char_boundary(at));
    text[..end.unwrap_or(0)].trim()
}

impl Splitter {
    /// Gives the messages that this line ends.
    pub fn line(&mut self, line: &str) -> Vec<Message> {
        self.line += 1;
        let line = line.trim_start_matches(|it: char| it.is_whitespace() || matches!(it, '>' | '|' | '\0'));
        let time = TIME.captures(line).map(|found| found[1].split_whitespace().collect::<Vec<_>>().join(" "));
        let mut ended = Vec::new();
        if time.is_some() || line.starts_with('<') {
            ended.extend(self.end());
        }
        self.time = time.or(self.time.take());
        self.note_hints(line);

        let starts: Vec<_> =
            CODE.captures_iter(line).filter_map(|found| Some((found.get(0)?.range(), found))).collect();
        for (at, (range, found)) in starts.iter().enumerate() {
            let code = match (found.get(2), found.get(3)) {
                (Some(number), _) if found[1].eq_ignore_ascii_case("ORA") => {
                    format!("ORA-{:0>5}", number.as_str())
                }
                (Some(_), _) => found[0].to_owned(),
                (_, Some(number)) => format!("ERROR {}", number.as_str()),
                _ => "ERROR".to_owned(),
            };
            let rest = &line[range.end..starts.get(at + 1).map_or(line.len(), |(next, _)| next.start)];
            let is_only_named =
                found.get(2).is_some() && !rest.starts_with([':', '：']) && !rest.contains("signalled");
            let before = &line[at.checked_sub(1).map_or(0, |previous| starts[previous].0.end)..range.start];
            let container = CONTAINER.captures(cut(before)).map(|found| found[1].to_owned());
            let message = Message {
                code,
                is_only_named,
                container,
                ..self.message(rest.trim_start_matches([':', '：']))
            };
            ended.extend(self.open.replace(message));
        }
        if !starts.is_empty() || line.is_empty() {
            return ended;
        }
        let wraps = |open: &&mut Message| {
            open.text.matches('\n').count() < MOST_WRAPS && self.line - open.line < NEARBY
        };
        let is_own_message = mariadb::is_about_keys(line);
        match self.open.as_mut().filter(wraps) {
            Some(open)
                if !is_own_message
                    || !open.code.starts_with("ORA-") && !mariadb::is_about_keys(&open.text) =>
            {
                open.text = format!("{}\n{}", open.text, cut(line));
            }
            _ if is_own_message => {
                let message = Message { code: "ERROR".to_owned(), ..self.message(line) };
                ended.extend(self.open.replace(message));
            }
            _ => {}
        }
        ended
    }

    pub fn end(&mut self) -> Option<Message> {
        self.open.take()
    }

    fn message(&self, text: &str) -> Message {
        Message {
            text: cut(text).to_owned(),
            line: self.line,
            time: self.time.clone(),
            missing_key: self.missing_key.filter(|(line, _)| self.line - line <= NEARBY).map(|(_, key)| key),
            ..Message::default()
        }
    }

    fn note_hints(&mut self, line: &str) {
        for hint in HINT.captures_iter(line) {
            if hint.name("lacks").is_some() {
                self.lacks_key_at = Some(self.line);
            }
            // The log names keys that it has in the same way.
            let is_lacking = self.lacks_key_at.is_some_and(|at| self.line - at <= 1);
            let key = hint.name("key").or(hint.name("hex").filter(|_| is_lacking));
            self.missing_key =
                key.and_then(|it| Some((self.line, KeyId::parse(it.as_str())?))).or(self.missing_key);
        }
    }
}
