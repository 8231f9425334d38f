//! The rules, once they have been read and checked.

mod file;
mod template;
mod texts;

use jiff::Timestamp;
use regex::Regex;
use regex_syntax::hir::Hir;
use serde::{Deserialize, Serialize};
pub(crate) use template::Template;
use waitscope_engines::Sender;

pub use self::file::RulesError;

#[derive(Clone, Debug, Default)]
pub struct Rules(pub Vec<Rule>);

#[derive(Clone, Debug)]
pub struct Rule {
    pub name: String,
    pub action: Action,
    pub limits: Limits,
    pub expires: Option<Timestamp>,
    /// As the file gave it, if that was a length of time.
    lifetime: Option<String>,
    pub(crate) pattern: Pattern,
    /// For [`Action::Rewrite`].
    pub(crate) to: Template,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Action {
    Log,
    Block,
    Rewrite,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Limits {
    pub user: Option<String>,
    pub database: Option<String>,
    pub application: Option<String>,
}

#[derive(Clone, Debug)]
pub(crate) enum Pattern {
    Text { manner: Manner, regex: Regex, parsed: Hir },
    Statement(u64),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Manner {
    Contains,
    Exact,
    Regex,
}

impl Action {
    pub fn name(self) -> &'static str {
        match self {
            Self::Log => "log",
            Self::Block => "block",
            Self::Rewrite => "rewrite",
        }
    }
}

impl Limits {
    /// What is not known of a session meets no limit.
    pub(crate) fn admit(&self, sender: &Sender) -> bool {
        let pairs = [
            (&self.user, &sender.user),
            (&self.database, &sender.database),
            (&self.application, &sender.application),
        ];
        pairs.iter().all(|(limit, value)| limit.is_none() || limit == value)
    }
}

impl Rule {
    pub fn has_expired(&self, now: Timestamp) -> bool {
        self.expires.is_some_and(|end| end <= now)
    }

    /// Whether literals and comments can make a difference to it.
    pub fn reads_raw_text(&self) -> bool {
        matches!(self.pattern, Pattern::Text { .. })
    }
}

impl Rules {
    /// A rule that lasts for a length of time does not start afresh because the file is read again.
    pub fn keep_clocks_of(&mut self, earlier: &Self) {
        for rule in self.0.iter_mut().filter(|rule| rule.lifetime.is_some()) {
            let same = earlier.0.iter().find(|it| (&it.name, &it.lifetime) == (&rule.name, &rule.lifetime));
            rule.expires = same.map_or(rule.expires, |it| it.expires);
        }
    }

    pub fn in_force(&self, now: Timestamp) -> impl Iterator<Item = &Rule> + Clone {
        self.0.iter().filter(move |rule| !rule.has_expired(now))
    }

    /// Sentences on rules that may not do what was meant.
    pub fn doubts(&self, now: Timestamp) -> Vec<String> {
        let doubt = |rule: &Rule| match &rule.pattern {
            _ if rule.has_expired(now) => Some("has expired, and does nothing"),
            Pattern::Text { parsed, .. } if crate::sieve::is_coarse(parsed) => Some(
                "has no fixed text of four characters or more, so many statements will be examined for it",
            ),
            Pattern::Statement(id) if id & 1 == 1 => Some(
                "has the id of a statement that was cut short, and matches all long ones that start alike",
            ),
            _ => None,
        };
        self.0.iter().filter_map(|rule| Some(format!("The rule {} {}.", rule.name, doubt(rule)?))).collect()
    }
}
