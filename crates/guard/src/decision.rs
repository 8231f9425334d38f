//! What the rules make of one message. The live guard and `--check` both ask this.

use std::ops::Range;

use waitscope_capture::guard::LONGEST;
use waitscope_sqltext::{Dialect, Normalizer, Piece, split};

use crate::{
    Action, Rule,
    rewrite::{edit, spliced},
    rules::{Manner, Pattern},
    text::Text,
};

/// Of the text that a server keeps of a long statement, from which `report` then makes its id.
pub const SHORTEST_CUT: usize = 1023;
const LONGEST_RESULT: usize = 2 * LONGEST;

#[derive(Debug)]
pub struct Match<'a> {
    pub rule: &'a Rule,
    /// The one statement, of those in the message.
    pub before: String,
    pub after: Option<String>,
}

#[derive(Debug, Default)]
pub struct Decision<'a> {
    /// Every rule that logs, and for each statement the first that does more.
    pub matches: Vec<Match<'a>>,
    /// No part of the message may run.
    pub blocker: Option<&'a Rule>,
    /// The whole new message, or why it cannot be made.
    pub rewritten: Option<Result<String, &'static str>>,
}

pub(crate) struct Message<'a> {
    text: &'a Text,
    pieces: Vec<Piece>,
    dialect: Dialect,
    /// The ids of each piece, and then of several as one, as `report` would have them. They are made on demand.
    ids: Vec<(Piece, Vec<u64>)>,
}

/// `rules` are those that apply to its session. A report's text comes with its `id`, which it no longer gives.
pub fn decide<'a>(
    rules: impl Iterator<Item = &'a Rule>,
    dialect: Dialect,
    sql: &[u8],
    id: Option<u64>,
) -> Decision<'a> {
    let text = Text::of(sql);
    let mut message = Message::new(&text, dialect);
    message.ids.extend(message.as_one().zip(id.map(|id| vec![id])));
    decide_on(rules, &mut message)
}

pub(crate) fn decide_on<'a>(rules: impl Iterator<Item = &'a Rule>, message: &mut Message) -> Decision<'a> {
    let sql = &message.text.string;
    let (mut decision, mut edits) = (Decision::default(), Vec::new());
    let (mut is_taken, mut room) = (vec![false; message.pieces.len()], LONGEST_RESULT);
    for rule in rules {
        for piece in message.matching(&rule.pattern) {
            if rule.action != Action::Log {
                let first = message.pieces.partition_point(|it| it.whole.start < piece.whole.start);
                let end = message.pieces.partition_point(|it| it.whole.start < piece.whole.end);
                if is_taken[first..end].contains(&true) {
                    continue;
                }
                is_taken[first..end].fill(true);
            }
            let edit =
                (rule.action == Action::Rewrite).then(|| edit(rule, message.dialect, sql, &piece, room));
            let after = edit.iter().flatten().next().map(|(range, new)| {
                room = room.saturating_sub(new.len());
                [&sql[piece.whole.start..range.start], new, &sql[range.end..piece.whole.end]].concat()
            });
            edits.extend(edit);
            decision.blocker = decision.blocker.or(Some(rule).filter(|it| it.action == Action::Block));
            decision.matches.push(Match { rule, before: sql[piece.whole].to_owned(), after });
        }
    }
    decision.rewritten =
        (!edits.is_empty()).then(|| Ok(spliced(sql, edits.into_iter().collect::<Result<_, _>>()?)));
    decision
}

impl<'a> Message<'a> {
    pub fn new(text: &'a Text, dialect: Dialect) -> Self {
        Self { text, pieces: split(dialect, text.string.as_bytes()), dialect, ids: Vec::new() }
    }

    /// Whether a rule with a statement's id matches it, whoever sent it.
    pub fn has_listed_id<'r>(&mut self, rules: impl Iterator<Item = &'r Rule>) -> bool {
        rules.filter(|rule| !rule.reads_raw_text()).any(|rule| !self.matching(&rule.pattern).is_empty())
    }

    fn as_one(&self) -> Option<Piece> {
        let (first, last) = self.pieces.first().zip(self.pieces.last())?;
        Some(Piece {
            whole: first.whole.start..last.whole.end,
            code: first.code.start..last.code.end,
            is_doubtful: false,
        })
    }

    fn matching(&mut self, pattern: &Pattern) -> Vec<Piece> {
        let sql = &self.text.string;
        match pattern {
            Pattern::Text { manner, regex, .. } => {
                let is_in = |range: &Range<usize>| regex.is_match(&sql[range.clone()]);
                let is_bare = |piece: &Piece| *manner != Manner::Contains && piece.code != piece.whole;
                self.pieces
                    .iter()
                    .filter(|it| is_in(&it.whole) || is_bare(it) && is_in(&it.code))
                    .cloned()
                    .collect()
            }
            Pattern::Statement(id) => {
                self.identify();
                let with_id = self.ids.iter().filter(|(_, ids)| ids.contains(id));
                let mut found: Vec<_> = with_id.map(|(piece, _)| piece.clone()).collect();
                // A long first statement is cut where its whole message is, which comes last.
                if matches!(&found[..], [first, .., last] if first.whole.start == last.whole.start) {
                    found.pop();
                }
                found
            }
        }
    }

    fn identify(&mut self) {
        if !self.ids.is_empty() {
            return;
        }
        let as_one = self.as_one().filter(|_| self.pieces.len() > 1);
        let mut normalizer = Normalizer::new(self.dialect);
        let bytes_of = |range: Range<usize>| self.text.bytes(&self.text.string[range]);
        for piece in self.pieces.iter().cloned().chain(as_one) {
            let mut ids = vec![normalizer.normalize(&bytes_of(piece.whole.clone()), false).fingerprint];
            // The server counts from the message's start, with any space before its first statement.
            let is_first = piece.whole.start == self.pieces[0].whole.start;
            let bytes = bytes_of(if is_first { 0..piece.whole.end } else { piece.whole.clone() });
            // The server's setting, and so the cut, is nearly always a power of two.
            let cuts = (0..7).filter_map(|doublings| bytes.get(..((SHORTEST_CUT + 1) << doublings) - 1));
            ids.extend(cuts.map(|start| normalizer.normalize(start, true).fingerprint));
            self.ids.push((piece, ids));
        }
    }
}

#[cfg(test)]
mod tests {
    use jiff::Timestamp;

    use super::*;
    use crate::Rules;

    #[test]
    fn the_id_of_a_text_that_the_server_cut_matches_it_once() {
        let columns: String = (0..400).map(|number| format!("c{number}, ")).collect();
        let long = format!("select {columns} $1 from orders");
        for sql in [format!("\n                {long}"), format!("{long}; select 1")] {
            let mut normalizer = Normalizer::new(Dialect::Postgres);
            let id = normalizer.normalize(&sql.as_bytes()[..SHORTEST_CUT], true).fingerprint;
            let file = format!("[[rule]]\nname = 'r'\naction = 'log'\nstatement = '{id:016x}'");
            let rules = Rules::parse(file.as_bytes(), String::new(), Timestamp::MIN).unwrap();
            let matches = decide(rules.0.iter(), Dialect::Postgres, sql.as_bytes(), None).matches;
            assert_eq!(Vec::from_iter(matches.iter().map(|it| &it.before)), [&long]);
        }
    }
}
