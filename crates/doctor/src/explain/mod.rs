//! Explains the errors in a pasted stack or a log of any length. Repeats are counted, and not kept.

mod keystore;
mod mariadb;
mod messages;
mod post_wait;

use std::collections::{BTreeMap, HashMap};

use messages::{Message, Splitter};
use post_wait::Stack;
use waitscope_analysis::{
    checks::{ExplainedLog, Explanation, Fix, Sightings, UnknownError, Value},
    units::{count, shortened},
};

/// Different ones, of those that are explained and of those that are not.
const MOST_KINDS: usize = 500;
const LONGEST_MESSAGE: usize = 200;

/// What an error means, with the values that it came with.
#[derive(Default)]
struct Meaning {
    code: String,
    title: &'static str,
    values: BTreeMap<&'static str, Value>,
    along_with: Vec<String>,
    found: String,
    why: &'static str,
    fixes: Vec<Fix>,
}

impl Meaning {
    fn value(mut self, name: &'static str, value: Option<impl Into<Value>>) -> Self {
        self.values.extend(value.map(|value| (name, value.into())));
        self
    }
}

#[derive(Default)]
pub struct Explainer {
    splitter: Splitter,
    tally: Tally,
    /// These wait for the messages that may follow them.
    stack: Option<Stack>,
    missing_file: Option<Message>,
    lines: u64,
}

impl Explainer {
    pub fn begin_file(&mut self, name: &str) {
        self.end_file();
        self.splitter = Splitter::default();
        name.clone_into(&mut self.tally.file);
    }

    pub fn line(&mut self, line: &str) {
        self.lines += 1;
        for message in self.splitter.line(line) {
            self.take(message);
        }
    }

    pub fn finish(mut self, mut warnings: Vec<String>) -> ExplainedLog {
        self.end_file();
        let Tally { mut explained, mut unknown, left_out, .. } = self.tally;
        // A mail's subject names the error that its body shows.
        let shown: Vec<_> =
            explained.iter().filter(|(is_named, _)| !is_named).map(|(_, it)| it.code.clone()).collect();
        explained.retain(|(is_only_named, it)| !is_only_named || !shown.contains(&it.code));
        unknown.sort_by_key(|error| std::cmp::Reverse(error.seen.count));
        if left_out > 0 {
            let left_out = count(left_out as f64);
            warnings.push(format!(
                "There are over {MOST_KINDS} different errors, and {left_out} more were left out."
            ));
        }
        let explained = explained.into_iter().map(|(_, explanation)| explanation).collect();
        ExplainedLog { schema: 1, lines: self.lines, explained, unknown, warnings }
    }

    fn end_file(&mut self) {
        self.splitter.end().into_iter().for_each(|message| self.take(message));
        self.end_stack();
        self.missing_file.take().inspect(|message| self.tally.unknown(message));
    }

    fn end_stack(&mut self) {
        self.stack.take().inspect(|stack| self.tally.explained(stack.first(), stack.meaning()));
    }

    fn take(&mut self, message: Message) {
        if let Some(cause) = self.missing_file.take() {
            match mariadb::missing_file(&cause, &message) {
                Some(meaning) => self.tally.explained(&cause, meaning),
                None => self.tally.unknown(&cause),
            }
        }
        if Stack::has_place_for(&message) {
            match self.stack.as_mut().filter(|stack| stack.goes_on_with(&message)) {
                Some(stack) => stack.push(message),
                None => {
                    self.end_stack();
                    self.stack = Some(Stack::new(message));
                }
            }
        } else if let Some(meaning) = keystore::meaning(&message).or_else(|| mariadb::meaning(&message)) {
            self.end_stack();
            self.tally.explained(&message, meaning);
        } else if mariadb::tells_of_missing_file(&message) {
            self.missing_file = Some(message);
        } else {
            self.tally.unknown(&message);
        }
    }
}

#[derive(Default)]
struct Tally {
    file: String,
    /// Each with whether a sentence only named it.
    explained: Vec<(bool, Explanation)>,
    unknown: Vec<UnknownError>,
    /// Where each kind is in those lists.
    explained_places: HashMap<String, usize>,
    unknown_places: HashMap<String, usize>,
    left_out: u64,
}

impl Tally {
    fn first(&self, message: &Message) -> Sightings {
        let (file, time) = (self.file.clone(), message.time.clone());
        Sightings { count: 1, file, line: message.line, first_time: time.clone(), last_time: time }
    }

    fn explained(&mut self, message: &Message, meaning: Meaning) {
        let Meaning { code, title, values, along_with, found, why, fixes } = meaning;
        let is_only_named = message.is_only_named && values.is_empty();
        let kind = format!("{code} {title} {is_only_named} {values:?}");
        if let Some(&place) = self.explained_places.get(&kind) {
            return again(&mut self.explained[place].1.seen, message);
        } else if self.explained.len() == MOST_KINDS {
            self.left_out += 1;
            return;
        }
        self.explained_places.insert(kind, self.explained.len());
        let (seen, unproven) = (self.first(message), code.starts_with("ORA-"));
        let (title, why) = (title.to_owned(), why.to_owned());
        let explanation = Explanation { code, title, seen, values, along_with, found, why, fixes, unproven };
        self.explained.push((is_only_named, explanation));
    }

    fn unknown(&mut self, message: &Message) {
        let text = shortened(message.first_line(), LONGEST_MESSAGE);
        let kind = match message.code.contains(|it: char| it.is_ascii_digit()) {
            true => message.code.clone(),
            false => text.replace(|it: char| it.is_ascii_digit(), ""),
        };
        if let Some(&place) = self.unknown_places.get(&kind) {
            return again(&mut self.unknown[place].seen, message);
        } else if self.unknown.len() == MOST_KINDS {
            self.left_out += 1;
            return;
        }
        self.unknown_places.insert(kind, self.unknown.len());
        self.unknown.push(UnknownError {
            code: message.code.clone(),
            message: text,
            seen: self.first(message),
        });
    }
}

fn again(seen: &mut Sightings, message: &Message) {
    seen.count += 1;
    if message.time.is_some() {
        seen.last_time.clone_from(&message.time);
        seen.first_time = seen.first_time.take().or_else(|| message.time.clone());
    }
}
