//! Hides a password that is no proper string, in the places that only MariaDB has for one.

use crate::misquoted::hide_from;
use crate::token::{Keyword, Kind, Token};

pub fn hide_unquoted(sql: &[u8], tokens: &mut Vec<Token>) {
    // The words that a password would follow, from here on in the statement.
    let mut signs: &[&str] = &[];
    for at in 0..tokens.len() {
        let token = tokens[at];
        let starts_statement = |at: usize| at == 0 || tokens[at - 1].kind == Kind::Semicolon;
        match token.kind {
            Kind::Semicolon => signs = &[],
            Kind::Word(Keyword::Identified) => signs = &["using", "as"],
            Kind::Word(Keyword::Password) if at > 0 && starts_statement(at - 1) => {
                signs = if tokens[at - 1].is(sql, "set") { &["="] } else { &[] };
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
