//! Making the new text of a statement that a rule matches, and of its message.

use std::ops::Range;

use regex::{Captures, Regex};
use waitscope_sqltext::{Dialect, Piece, split, strings};

use crate::{
    Rule,
    rules::{Manner, Pattern},
};

const IN_DATA: &str = "the match lies inside a literal, which may be data that is being stored";

/// A part of the message, and what takes its place.
pub type Edit = (Range<usize>, String);

/// A regex replaces what it matched. Other rules replace the statement, and leave the comments around it.
pub fn edit(
    rule: &Rule,
    dialect: Dialect,
    sql: &str,
    piece: &Piece,
    room: usize,
) -> Result<Edit, &'static str> {
    if piece.is_doubtful {
        return Err("where its strings end depends on standard_conforming_strings");
    }
    let (range, groups) = match &rule.pattern {
        Pattern::Text { manner, regex, .. } => {
            let (matched, groups) = best_match(regex, dialect, sql, piece).ok_or(IN_DATA)?;
            (if *manner == Manner::Regex { matched } else { piece.code.clone() }, Some(groups))
        }
        Pattern::Statement(_) => (piece.code.clone(), None),
    };
    let mut new =
        rule.to.fill(&sql[range.clone()], groups.as_ref(), room).ok_or("the new text would be over 8 MB")?;
    // A comment at its end would swallow what follows.
    new.extend((range.end < sql.len() && ends_in_comment(&new)).then_some('\n'));
    Ok((range, new))
}

/// The first that is not inside a literal. Only a query may have one that is.
fn best_match<'a>(
    regex: &Regex,
    dialect: Dialect,
    sql: &'a str,
    piece: &Piece,
) -> Option<(Range<usize>, Captures<'a>)> {
    let (code, offset) = (sql[piece.code.clone()].as_bytes(), piece.code.start);
    let strings = strings(dialect, code);
    let is_in_string = |matched: &Range<usize>| {
        let before = strings.partition_point(|string| offset + string.start < matched.start);
        strings[..before].last().is_some_and(|string| matched.end < offset + string.end)
    };
    // The code comes first, since what is added after a closing comment would be part of that.
    let all = || {
        [&piece.code, &piece.whole].into_iter().flat_map(|within| {
            regex.captures_iter(&sql[within.clone()]).map(|groups| {
                let matched = groups.get_match();
                (within.start + matched.start()..within.start + matched.end(), groups)
            })
        })
    };
    let is_query = code.get(..6).is_some_and(|word| word.eq_ignore_ascii_case(b"select"));
    all().find(|(matched, _)| !is_in_string(matched)).or_else(|| all().next().filter(|_| is_query))
}

fn ends_in_comment(text: &str) -> bool {
    let marked = format!("{text} mark");
    text.contains("--")
        && split(Dialect::Postgres, marked.as_bytes())
            .last()
            .is_none_or(|piece| piece.code.end < marked.len())
}

pub fn spliced(sql: &str, mut edits: Vec<Edit>) -> String {
    edits.sort_by_key(|(range, _)| range.start);
    let (mut result, mut done) = (String::new(), 0);
    for (range, new) in edits {
        result.extend([&sql[done..range.start], &new]);
        done = range.end;
    }
    result + &sql[done..]
}
