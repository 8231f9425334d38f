//! Typed parameters: all that an operator can pass to a playbook.

use std::fmt::Write;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::problem::{Answer, Problem, check_line, is_plain_word};

pub const RESULTS: &str = "waitscope_results";
/// A playbook may put a text into `shell:` unquoted, so a text is one word without these powers.
const PUNCTUATION: &str = "._-:@+,";
const LONGEST_TEXT: usize = 1000;
/// These steer Ansible, or choose what our roles run as root.
const RESERVED_STARTS: [&str; 5] = ["ansible_", "inventory_", "role_", "play_", "discovered_interpreter"];
const RESERVED: &[&str] = &[
    "environment",
    "group_names",
    "groups",
    "hostvars",
    "item",
    "lookup",
    "omit",
    "playbook_dir",
    "q",
    "query",
    "vars",
    "waitscope_program",
    RESULTS,
    "waitscope_source",
];

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    Integer,
    Boolean,
    Choice,
    Text,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Parameter {
    pub name: String,
    #[serde(default)]
    pub label: String,
    #[serde(rename = "type")]
    pub kind: Kind,
    /// Without one, each run must give a value.
    #[serde(default)]
    pub default: Value,
    pub min: Option<i64>,
    pub max: Option<i64>,
    pub choices: Option<Vec<String>>,
    pub max_length: Option<usize>,
}

impl Parameter {
    pub fn new(name: &str, label: &str, kind: Kind, default: Value) -> Self {
        let (name, label) = (name.to_owned(), label.to_owned());
        Self { name, label, kind, default, min: None, max: None, choices: None, max_length: None }
    }

    pub fn check_definition(&self) -> Answer<()> {
        let name = &self.name;
        let refuse = |rule: &str| Err(Problem::invalid(format_args!("the parameter {name:?} {rule}")));
        if !is_plain_word(name, "_") || !name.starts_with(char::is_lowercase) || name.len() > 64 {
            return refuse("needs a name of up to 64 letters, digits and _, with a small letter first");
        } else if RESERVED.contains(&name.as_str()) || RESERVED_STARTS.iter().any(|it| name.starts_with(it)) {
            return refuse("has a name that steers Ansible or waitscope's roles. Set that in the inventory");
        }
        check_line("a label", &self.label, 100)?;
        match (self.kind, self.min, self.max, self.choices.as_deref(), self.max_length) {
            (Kind::Integer, Some(min), Some(max), None, None) if (0..=max).contains(&min) => {}
            // A negative number would read as an option.
            (Kind::Integer, ..) => {
                return refuse("needs `min` and `max`, with 0 ≤ min ≤ max, and no other bounds");
            }
            (Kind::Boolean, None, None, None, None) => {}
            (Kind::Boolean, ..) => return refuse("is a boolean, and takes no bounds"),
            (Kind::Choice, None, None, Some(choices @ [_, ..]), None) => {
                choices.iter().try_for_each(|choice| check_line("a choice", choice, LONGEST_TEXT))?;
            }
            (Kind::Choice, ..) => return refuse("needs at least one of `choices`, and no other bounds"),
            (Kind::Text, None, None, None, Some(1..=LONGEST_TEXT)) => {}
            (Kind::Text, ..) => {
                return refuse(&format!(
                    "needs a `max_length` from 1 to {LONGEST_TEXT}, and no other bounds"
                ));
            }
        }
        if self.default.is_null() { Ok(()) } else { self.check(&self.default) }
    }

    pub fn check(&self, value: &Value) -> Answer<()> {
        let (min, max, longest) =
            (self.min.unwrap_or(0), self.max.unwrap_or(0), self.max_length.unwrap_or(0));
        let choices = self.choices.as_deref().unwrap_or_default();
        let (fits, rule) = match self.kind {
            Kind::Integer => (
                value.as_i64().is_some_and(|it| (min..=max).contains(&it)),
                format!("a whole number from {min} to {max}"),
            ),
            Kind::Boolean => (value.is_boolean(), "true or false".to_owned()),
            Kind::Choice => (choices.iter().any(|it| value == it), format!("one of {}", choices.join(", "))),
            Kind::Text => (
                value.as_str().is_some_and(|it| is_plain_word(it, PUNCTUATION) && it.len() <= longest),
                format!(
                    "one word of up to {longest} letters, digits or {PUNCTUATION} with a letter or digit first"
                ),
            ),
        };
        fits.then_some(()).ok_or_else(|| Problem::invalid(format_args!("{} must be {rule}", self.name)))
    }
}

/// A value for every parameter, and for nothing else.
pub fn fill(parameters: &[Parameter], mut given: Map<String, Value>) -> Answer<Map<String, Value>> {
    let mut values = Map::new();
    for parameter in parameters {
        let value = given.remove(&parameter.name).unwrap_or_else(|| parameter.default.clone());
        parameter.check(&value)?;
        values.insert(parameter.name.clone(), value);
    }
    match given.keys().next() {
        Some(name) => {
            let known: Vec<_> = values.keys().collect();
            Err(Problem::invalid(format_args!("this template has no parameter {name:?}. It has {known:?}")))
        }
        None => Ok(values),
    }
}

/// Names of hosts and groups, which can only narrow the inventory. Patterns, and `@FILE`, are no such names.
pub fn check_limit(names: &[String]) -> Answer<()> {
    match names.iter().find(|name| !is_plain_word(name, "._-") || name.len() > 253) {
        Some(name) => Err(Problem::invalid(format_args!(
            "{name:?} is no name of a host or group. Use letters, digits and . _ -"
        ))),
        None => Ok(()),
    }
}

/// YAML in which every text is marked as never to be read as Jinja.
pub fn variables_file(values: &Map<String, Value>) -> String {
    let mut yaml = String::new();
    for (name, value) in values {
        let _ = match value.as_str() {
            Some(text) => {
                let escaped = |it: char| match it {
                    ' '..='~' if it != '"' && it != '\\' => it.to_string(),
                    _ => format!("\\U{:08x}", it as u32),
                };
                writeln!(yaml, "\"{name}\": !unsafe \"{}\"", text.chars().map(escaped).collect::<String>())
            }
            None => writeln!(yaml, "\"{name}\": {value}"),
        };
    }
    yaml
}
