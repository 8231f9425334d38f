//! Hides a password that is no proper string, in the places that only MariaDB has for one.

use crate::misquoted::hide_from;
use crate::token::{Keyword, Kind, Token};

/// A statement inside a compound one, or inside `SET STATEMENT`, follows one of these.
const BEFORE_STATEMENT: [&str; 8] = ["begin", "atomic", "then", "else", "do", "loop", "repeat", "for"];

/// Whether it is a `SET` statement's first word, and no part of an `UPDATE` or an `INSERT`.
fn begins_setting(sql: &[u8], tokens: &[Token], at: usize) -> bool {
    let precedes_statement = |token: &Token| match token.kind {
        Kind::Semicolon => true,
        Kind::Operator => token.text(sql).starts_with(b"/*"),
        _ => BEFORE_STATEMENT.iter().any(|word| token.is(sql, word)),
    };
    tokens[at].is(sql, "set") && tokens[..at].last().is_none_or(precedes_statement)
}

pub fn hide_unquoted(sql: &[u8], tokens: &mut Vec<Token>) {
    // The words that a password would follow, from here on in the statement.
    let mut signs: &[&str] = &[];
    let mut is_setting = false;
    for at in 0..tokens.len() {
        let token = tokens[at];
        is_setting |= begins_setting(sql, tokens, at);
        match token.kind {
            Kind::Semicolon => (signs, is_setting) = (&[], false),
            Kind::Word(Keyword::Identified) => signs = &["using", "as"],
            Kind::Word(Keyword::Password)
                if is_setting
                    && (tokens[at - 1].kind == Kind::Comma || begins_setting(sql, tokens, at - 1)) =>
            {
                signs = &["="];
            }
            _ => {
                let is_replicas =
                    || token.is(sql, "=") && at > 0 && tokens[at - 1].is(sql, "master_password");
                let precedes_password = signs.iter().any(|sign| token.is(sql, sign)) || is_replicas();
                if precedes_password && !is_quoted(&tokens[at + 1..]) {
                    return hide_from(at + 1, sql, tokens);
                }
            }
        }
    }
}

fn is_quoted(password: &[Token]) -> bool {
    let argument = match password {
        [function, open, argument @ ..]
            if matches!(function.kind, Kind::Word(_)) && open.kind == Kind::Open =>
        {
            argument
        }
        _ => password,
    };
    match argument {
        [] => true,
        [value, rest @ ..] => {
            let is_ended = |next: &Token| {
                next.spaced || matches!(next.kind, Kind::Semicolon | Kind::Comma | Kind::Close)
            };
            matches!(value.kind, Kind::String | Kind::Parameter | Kind::Unterminated)
                && rest.first().is_none_or(is_ended)
        }
    }
}
