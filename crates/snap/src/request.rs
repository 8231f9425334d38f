//! What the user asked for.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use waitscope_analysis::snap::{Attribute, Attributes};

use crate::{Error, engine::Server};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Part {
    Samples,
    /// With the time model.
    Statistics,
    Waits,
    Histograms,
    Statements,
    Tables,
    Os,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Request {
    /// It holds no password, since a login refuses one.
    pub connect: String,
    /// A session is chosen if it has one of the values of each attribute. `*` stands for any text.
    pub filters: BTreeMap<Attribute, Vec<String>>,
    /// The instance's counters too, though sessions are chosen.
    pub with_instance: bool,
    pub parts: BTreeSet<Part>,
    pub groupings: Vec<Vec<Attribute>>,
    /// Only counters with one of these in their names.
    pub names: Vec<String>,
}

fn flag(attribute: Attribute) -> String {
    attribute.key().replace('_', "-")
}

fn matches(pattern: &str, text: &str) -> bool {
    let (pattern, text) = (pattern.to_lowercase(), text.to_lowercase());
    let Some((first, rest)) = pattern.split_once('*') else { return pattern == text };
    let (middle, last) = rest.rsplit_once('*').unwrap_or(("", rest));
    let inside = text.strip_prefix(first).and_then(|text| text.strip_suffix(last));
    let skip = |text: &'_ str, piece| text.split_once(piece).map(|(_, after)| after.to_owned());
    inside
        .is_some_and(|text| middle.split('*').try_fold(text.to_owned(), |text, it| skip(&text, it)).is_some())
}

impl Request {
    pub(crate) fn chooses_sessions(&self) -> bool {
        !self.filters.is_empty()
    }

    /// The ids that `--session` names. They mean the sessions that had them at the start.
    pub(crate) fn named_sessions(&self) -> impl Iterator<Item = &String> {
        self.filters.get(&Attribute::Session).into_iter().flatten().filter(|id| *id != "*")
    }

    /// By all but its id.
    pub(crate) fn takes(&self, session: &Attributes) -> bool {
        self.filters.iter().filter(|(attribute, _)| **attribute != Attribute::Session).all(
            |(attribute, values)| {
                session.get(attribute).is_some_and(|own| values.iter().any(|value| matches(value, own)))
            },
        )
    }

    pub(crate) fn shows(&self, counter: &str) -> bool {
        self.names.is_empty() || self.names.iter().any(|name| matches(&format!("*{name}*"), counter))
    }

    pub(crate) fn groups_by(&self, attribute: Attribute) -> bool {
        self.groupings.iter().flatten().any(|it| *it == attribute)
    }

    pub(crate) fn flags(&self) -> Vec<String> {
        self.filters
            .iter()
            .map(|(attribute, values)| {
                format!(
                    "--{} {}",
                    flag(*attribute),
                    if values == &["*"] { "all".to_owned() } else { values.join(",") }
                )
            })
            .collect()
    }

    pub(crate) fn check(&self, server: &Server) -> Result<(), Error> {
        let mut asked = self.filters.keys().chain(self.groupings.iter().flatten());
        let Some(&lacking) = asked.find(|it| server.lacks.contains(it)) else { return Ok(()) };
        let known = Attribute::ALL.into_iter().map(|it| it.0).filter(|it| !server.lacks.contains(it));
        Err(Error::Usage(format!(
            "{}'s sessions have no {}. They have: {}",
            server.engine,
            flag(lacking),
            known.map(flag).collect::<Vec<_>>().join(", ")
        )))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_table_of_attributes_is_in_their_order_and_has_their_json_names() {
        for (attribute, key, _) in Attribute::ALL {
            assert_eq!(attribute.key(), key);
            assert_eq!(serde_json::to_value(attribute).unwrap(), key);
        }
    }

    #[test]
    fn a_star_stands_for_any_text_and_case_does_not_matter() {
        for (pattern, text) in
            [("scott", "SCOTT"), ("*", ""), ("a*", "ab"), ("*b*d*", "abcde"), ("a*a", "aa")]
        {
            assert!(matches(pattern, text), "{pattern}");
        }
        for (pattern, text) in [("sco", "scott"), ("a*a", "a"), ("*d*b*", "abcde"), ("b*", "ab")] {
            assert!(!matches(pattern, text), "{pattern}");
        }
    }
}
