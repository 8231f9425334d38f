//! Reading a file of rules. Every error has its line.

use std::{fs::File, io::Read, ops::Range, path::Path};

use jiff::{Span, SpanRelativeTo, Timestamp, civil::DateTime, tz::TimeZone};
use serde::Deserialize;
use toml::{Spanned, Value};
use waitscope_host::decoded;

use super::{
    Action, Limits, Manner, Pattern, Rule, Rules, Template,
    texts::{of_statement, of_text, template},
};

const MOST_BYTES: u64 = 1 << 20;
const MOST_RULES: usize = 1000;
const LONGEST_NAME: usize = 64;
const EXAMPLE: &str =
    "[[rule]]\n  name = \"stop-the-report\"\n  contains = \"from orders\"\n  action = \"block\"";

#[derive(Debug, thiserror::Error)]
pub enum RulesError {
    #[error("cannot read {file}: {cause}. Check its name, and who may read it")]
    Unreadable { file: String, cause: std::io::Error },
    #[error(
        "{file} is over 1 MB, which is more than a file of rules may be. Check that it is the right file"
    )]
    TooLarge { file: String },
    #[error("{file} has no rule. One looks like this:\n  {EXAMPLE}")]
    Empty { file: String },
    #[error("{file}, line {line}: {problem}\n  {line} | {text}")]
    Wrong { file: String, line: usize, text: String, problem: String },
}

type Text = Option<Spanned<String>>;
/// Where, and what.
type Problem = (Range<usize>, String);

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Written {
    #[serde(default)]
    rule: Vec<Spanned<WrittenRule>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct WrittenRule {
    name: Spanned<String>,
    contains: Text,
    exact: Text,
    regex: Text,
    statement: Text,
    #[serde(default)]
    ignore_case: bool,
    user: Option<String>,
    database: Option<String>,
    application: Option<String>,
    expires: Option<Spanned<Value>>,
    action: Spanned<Action>,
    to: Text,
}

fn problem<T>(with: &Spanned<T>, what: impl Into<String>) -> Problem {
    (with.span(), what.into())
}

impl Rules {
    pub fn read(path: &Path, now: Timestamp) -> Result<Self, RulesError> {
        let (file, mut bytes) = (path.display().to_string(), Vec::new());
        match File::open(path).and_then(|it| it.take(MOST_BYTES + 1).read_to_end(&mut bytes)) {
            Err(cause) => Err(RulesError::Unreadable { file, cause }),
            Ok(size) if size as u64 > MOST_BYTES => Err(RulesError::TooLarge { file }),
            Ok(_) => Self::parse(&bytes, file, now),
        }
    }

    /// `file` names it in errors. A rule's lifetime counts from `now`.
    pub fn parse(bytes: &[u8], file: String, now: Timestamp) -> Result<Self, RulesError> {
        let text = decoded(bytes);
        let (place, problem) = match rules(&text, now) {
            Ok(rules) if rules.is_empty() => return Err(RulesError::Empty { file }),
            Ok(rules) => return Ok(Self(rules)),
            Err(problem) => problem,
        };
        let line = text.bytes().take(place.start).filter(|&byte| byte == b'\n').count();
        let text: String = text.split('\n').nth(line).unwrap_or_default().chars().take(200).collect();
        let hint = if text.contains(['“', '”', '‘', '’', '\u{a0}']) {
            ". It has typographic quotes or spaces: type plain ones"
        } else if problem.contains("escape") {
            ". Between single quotes, a backslash stays as it is"
        } else {
            ""
        };
        Err(RulesError::Wrong { file, line: line + 1, text, problem: problem + hint })
    }
}

fn rules(text: &str, now: Timestamp) -> Result<Vec<Rule>, Problem> {
    let written: Written = toml::from_str(text)
        .map_err(|error| (error.span().unwrap_or_default(), error.message().to_owned()))?;
    if let Some(extra) = written.rule.get(MOST_RULES) {
        return Err(problem(extra, format!("there may be {MOST_RULES} rules at most")));
    }
    let mut rules: Vec<Rule> = Vec::new();
    for rule in &written.rule {
        let name = &rule.get_ref().name;
        if rules.iter().any(|earlier| earlier.name == *name.get_ref()) {
            return Err(problem(name, "an earlier rule has this name. Give each its own"));
        }
        rules.push(checked(rule, now)?);
    }
    Ok(rules)
}

fn checked(written: &Spanned<WrittenRule>, now: Timestamp) -> Result<Rule, Problem> {
    let rule = written.get_ref();
    let name = rule.name.get_ref();
    // It becomes part of a statement.
    let is_plain = |it: char| it.is_ascii_alphanumeric() || "-_. ".contains(it);
    if name.trim().is_empty() || name.len() > LONGEST_NAME || !name.chars().all(is_plain) {
        let what = format!(
            "give a name of up to {LONGEST_NAME} ASCII letters, digits, spaces, dots, dashes and underscores"
        );
        return Err(problem(&rule.name, what));
    }
    let pattern = pattern(written)?;
    let to = match (rule.action.get_ref(), &rule.to) {
        (Action::Rewrite, Some(to)) => template(to.get_ref(), &pattern).map_err(|what| problem(to, what))?,
        (Action::Rewrite, None) => {
            return Err(problem(&rule.action, "a rewrite needs the new text. Add `to`"));
        }
        (_, Some(to)) => return Err(problem(to, "only a rewrite has `to`. Remove it, or change the action")),
        (_, None) => Template::default(),
    };
    let (expires, lifetime) = rule.expires.as_ref().map(|it| expiry(it, now)).transpose()?.unzip();
    let [user, database, application] = [&rule.user, &rule.database, &rule.application].map(Clone::clone);
    let (action, limits) = (*rule.action.get_ref(), Limits { user, database, application });
    Ok(Rule { name: name.clone(), action, limits, expires, lifetime: lifetime.flatten(), pattern, to })
}

fn pattern(written: &Spanned<WrittenRule>) -> Result<Pattern, Problem> {
    let rule = written.get_ref();
    let ways = [
        (&rule.contains, Some(Manner::Contains)),
        (&rule.exact, Some(Manner::Exact)),
        (&rule.regex, Some(Manner::Regex)),
        (&rule.statement, None),
    ];
    let mut given = ways.into_iter().filter_map(|(text, manner)| Some((text.as_ref()?, manner)));
    const WAYS: &str = "of `contains`, `exact`, `regex` and `statement`";
    let (text, manner) =
        given.next().ok_or_else(|| problem(written, format!("this rule needs one {WAYS}")))?;
    if let Some((second, _)) = given.next() {
        return Err(problem(second, format!("a rule takes only one {WAYS}. Make two rules")));
    }
    match manner {
        Some(manner) => of_text(text.get_ref(), manner, rule.ignore_case),
        None => of_statement(text.get_ref().trim()),
    }
    .map_err(|what| problem(text, what))
}

/// With the text, if it is a length of time.
fn expiry(written: &Spanned<Value>, now: Timestamp) -> Result<(Timestamp, Option<String>), Problem> {
    let text = match written.get_ref() {
        Value::String(text) => text.trim().to_owned(),
        Value::Datetime(time) => time.to_string(),
        _ => String::new(),
    };
    let local =
        || text.parse::<DateTime>().ok()?.to_zoned_datetime(TimeZone::system()).ok().map(|it| it.timestamp());
    let after = || {
        let length = text.parse::<Span>().ok()?.to_duration(SpanRelativeTo::days_are_24_hours()).ok()?;
        now.checked_add(length).ok().filter(|_| length.is_positive())
    };
    let fixed = text.parse().ok().or_else(local).map(|end| (end, None));
    fixed.or_else(|| Some((after()?, Some(text.clone())))).ok_or_else(|| {
        problem(
            written,
            "give a length of time, such as \"2h\", or a date and time, such as 2027-01-31T06:00:00",
        )
    })
}
