//! The text that a rule rewrites to.

use regex::{Captures, Regex};

#[derive(Clone, Debug, Default)]
pub struct Template(Vec<Part>);

#[derive(Clone, Debug)]
enum Part {
    Text(String),
    Group(usize),
}

/// The number or the name after a `$`, and the rest.
fn reference(text: &str) -> Option<(&str, &str)> {
    let digits = text.bytes().take_while(u8::is_ascii_digit).count();
    if digits > 0 { Some(text.split_at(digits)) } else { text.strip_prefix('{')?.split_once('}') }
}

impl Template {
    /// Without a `regex` there is only `$0`, so that `$1` and `$$` keep their meaning in SQL.
    pub fn parse(mut text: &str, regex: Option<&Regex>) -> Result<Self, String> {
        let mut parts = Vec::new();
        while let Some((before, after)) = text.split_once('$') {
            let (part, rest) = match (reference(after), regex) {
                (Some(("0", rest)), _) => (Part::Group(0), rest),
                (Some((name, rest)), Some(regex)) => (Part::Group(group(regex, name)?), rest),
                (None, Some(_)) => (Part::Text("$".into()), after.strip_prefix('$').unwrap_or(after)),
                (_, None) => (Part::Text("$".into()), after),
            };
            parts.extend([Part::Text(before.into()), part]);
            text = rest;
        }
        parts.push(Part::Text(text.into()));
        Ok(Self(parts))
    }

    /// `None` if the result would be over `most` bytes.
    pub fn fill(&self, matched: &str, groups: Option<&Captures>, most: usize) -> Option<String> {
        let mut filled = String::new();
        for part in &self.0 {
            let text = match part {
                Part::Text(text) => text,
                Part::Group(0) => matched,
                Part::Group(number) => groups.and_then(|it| it.get(*number)).map_or("", |it| it.as_str()),
            };
            filled.push_str(Some(text).filter(|it| filled.len() + it.len() <= most)?);
        }
        Some(filled)
    }
}

fn group(regex: &Regex, name: &str) -> Result<usize, String> {
    let by_name = || regex.capture_names().position(|it| it == Some(name));
    name.parse().ok().filter(|&number| number < regex.captures_len()).or_else(by_name).ok_or_else(|| {
        format!(
            "`to` uses the group {name}, which the regex does not have. For a parameter such as $1, write $$1"
        )
    })
}
