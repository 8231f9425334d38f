//! Hides literals that were quoted wrongly, and so look like SQL. The server refuses such
//! statements, but it shows their text all the same.

use crate::secrets::may_hold_secret;
use crate::token::{Keyword, Kind, Token};

pub fn hide_misquoted(sql: &[u8], truncated: bool, tokens: &mut Vec<Token>) {
    if let Some(at) = first_false_quote(sql, tokens) {
        hide_from(at, sql, tokens);
    }
    let (mut defines_account, mut defines_subscription) = (false, false);
    let mut previous = Kind::Semicolon;
    for at in 0..tokens.len() {
        let kind = tokens[at].kind;
        let mut secret_follows = false;
        match (previous, kind) {
            (Kind::Word(Keyword::Define), Kind::Word(Keyword::Account)) => defines_account = true,
            (Kind::Word(Keyword::Define), Kind::Word(Keyword::Subscription)) => defines_subscription = true,
            (_, Kind::Semicolon) => (defines_account, defines_subscription) = (false, false),
            (Kind::Word(Keyword::With | Keyword::Encrypted), Kind::Word(Keyword::Password))
            | (Kind::Word(Keyword::Identified), Kind::Word(Keyword::By)) => secret_follows = true,
            (_, Kind::Word(Keyword::Password)) => secret_follows = defines_account,
            (_, Kind::Word(Keyword::Connection)) => secret_follows = defines_subscription,
            (_, Kind::QuotedName) if is_meant_as_string(sql, tokens, at) => tokens[at].kind = Kind::String,
            // With one quote astray, any text after the first quote may be a literal's.
            (_, Kind::String | Kind::Unterminated) if is_astray(sql, truncated, &tokens[..=at]) => {
                let first_string = tokens[..at].iter().position(|token| token.kind == Kind::String);
                return hide_from(first_string.unwrap_or(at), sql, tokens);
            }
            _ => {}
        }
        if secret_follows && !is_well_quoted(sql, &tokens[at + 1..]) {
            return hide_from(at + 1, sql, tokens);
        }
        previous = kind;
    }
}

/// What editors and web pages make of a quote. The last is any of the first, garbled.
const FALSE_QUOTES: [&str; 12] = ["‘", "’", "‚", "“", "”", "„", "´", "′", "&#", "&apos;", "&lsquo;", "â€"];

fn first_false_quote(sql: &[u8], tokens: &[Token]) -> Option<usize> {
    if sql.is_ascii() && memchr::memchr(b'&', sql).is_none() {
        return None;
    }
    tokens.iter().position(|token| {
        let has = |quote: &&str| (token.start..token.end).any(|at| sql[at..].starts_with(quote.as_bytes()));
        // In Windows-1252 they are single bytes.
        let has_legacy = || {
            token
                .text(sql)
                .utf8_chunks()
                .any(|chunk| chunk.invalid().iter().any(|byte| matches!(byte, 0x91..=0x94)))
        };
        matches!(token.kind, Kind::Word(_) | Kind::Operator) && (FALSE_QUOTES.iter().any(has) || has_legacy())
    })
}

/// Whether the quote that opens the last token was meant to close a string, as in `'O'Brien'`.
fn is_astray(sql: &[u8], truncated: bool, tokens: &[Token]) -> bool {
    match tokens {
        [.., last] if last.kind == Kind::Unterminated && !(truncated && last.end == sql.len()) => true,
        [.., string, word, last] => {
            (string.kind, word.kind) == (Kind::String, Kind::Word(Keyword::None))
                && !word.spaced
                && !last.spaced
        }
        _ => false,
    }
}

fn is_well_quoted(sql: &[u8], secret: &[Token]) -> bool {
    let is_value = |token: &Token| matches!(token.kind, Kind::String | Kind::Word(Keyword::Null));
    match secret {
        [] => true,
        // A common table expression named `password`.
        [word, open, ..] if word.is(sql, "as") && open.spaced && open.kind == Kind::Open => true,
        [value] => is_value(value) || matches!(value.kind, Kind::Parameter | Kind::Unterminated),
        [value, next, ..] => {
            is_value(value)
                && (next.spaced || matches!(next.kind, Kind::Semicolon | Kind::Comma | Kind::Close))
        }
    }
}

/// As in `password = "x"` and `dblink_connect("password=x")`.
fn is_meant_as_string(sql: &[u8], tokens: &[Token], at: usize) -> bool {
    let name = tokens[at].text(sql);
    let is_compared = matches!(&tokens[..at], [.., column, equals]
        if column.kind == Kind::Word(Keyword::Password) && equals.is(sql, "="));
    let qualifies = tokens.get(at + 1).is_some_and(|next| next.kind == Kind::Dot);
    (is_compared && !qualifies)
        || (memchr::memchr2(b'=', b'@', name).is_some() && may_hold_secret(name, false))
}

pub fn hide_from(at: usize, sql: &[u8], tokens: &mut Vec<Token>) {
    tokens[at] = Token { kind: Kind::Hidden, end: sql.len(), ..tokens[at] };
    tokens.truncate(at + 1);
}
