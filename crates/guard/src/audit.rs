//! What the audit log holds of a match.

use serde::Serialize;
use waitscope_sqltext::{Dialect, Normalizer, without_secrets};

use crate::Action;

/// Of each end of a longer text, so that a flood of huge statements does not fill the disk.
const KEPT_BYTES: usize = 8192;

#[derive(Clone, Debug, Serialize)]
pub struct Entry {
    /// RFC 3339, in UTC.
    pub time: String,
    pub session: Session,
    pub rule: String,
    pub action: Action,
    pub outcome: Outcome,
    /// Why the outcome is not what the rule asked for.
    pub reason: Option<String>,
    /// Its id in `report`.
    pub statement: String,
    pub before: String,
    pub after: Option<String>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Session {
    /// As the database shows it.
    pub pid: Option<u32>,
    pub host_pid: u32,
    pub user: Option<String>,
    pub database: Option<String>,
    pub application: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Outcome {
    /// The rule only logs, or is not enforced.
    Logged,
    Blocked,
    Rewritten,
    Unchanged,
    /// The editor died in the instant of its last write, so it ran either wholly changed or not at all so.
    Unknown,
}

/// A statement's id, and its text as it may be shown. Literals that may be passwords never are.
pub fn shown(normalizer: &mut Normalizer, dialect: Dialect, sql: &str, literals: bool) -> (String, String) {
    let normal = normalizer.normalize(sql.as_bytes(), false);
    let text = literals.then(|| without_secrets(dialect, sql.as_bytes(), false)).flatten();
    (format!("{:016x}", normal.fingerprint), shortened(text.unwrap_or_else(|| normal.text())))
}

fn shortened(text: String) -> String {
    if text.len() <= 2 * KEPT_BYTES {
        return text;
    }
    let boundary = |from: usize| (from..).find(|&at| text.is_char_boundary(at)).unwrap_or(from);
    let (end, start) = (boundary(KEPT_BYTES), boundary(text.len() - KEPT_BYTES));
    format!("{} [{} bytes left out] {}", &text[..end], start - end, &text[start..])
}
