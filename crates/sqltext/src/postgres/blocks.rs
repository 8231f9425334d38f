//! Tokenizes a statement, and the body of a `DO` block in place of the string that holds it.

use super::lexer::Lexer;
use super::quotes::dollar_tag;
use crate::token::{Kind, Token};

/// Replaces the content of `tokens`.
pub fn tokenize(sql: &[u8], truncated: bool, tokens: &mut Vec<Token>) {
    tokens.clear();
    let mut lexer = Lexer::new(sql, 0, truncated);
    while let Some(token) = lexer.next() {
        match (token.kind, tokens.as_slice()) {
            (Kind::String | Kind::Unterminated, _) if sql[token.start] == b'$' => {
                if !(is_plpgsql_block(sql, tokens, lexer.clone()) && push_body(sql, token, truncated, tokens))
                {
                    tokens.push(token);
                }
            }
            (Kind::String, [.., string, word]) if string.kind == Kind::String && word.is(sql, "uescape") => {
                tokens.pop();
            }
            _ => tokens.push(token),
        }
    }
}

/// Other languages quote in ways that this lexer does not know, so their bodies stay literals.
fn is_plpgsql_block(sql: &[u8], before: &[Token], mut after: Lexer) -> bool {
    let is_plpgsql =
        |name: &Token| ["plpgsql", "'plpgsql'", "\"plpgsql\""].iter().any(|form| name.is(sql, form));
    match before {
        [.., verb] if verb.is(sql, "do") => {
            !after.next().is_some_and(|word| word.is(sql, "language"))
                || after.next().is_some_and(|name| is_plpgsql(&name))
        }
        [.., verb, word, name] => verb.is(sql, "do") && word.is(sql, "language") && is_plpgsql(name),
        _ => false,
    }
}

/// Returns false if the body does not begin as PL/pgSQL does. That matters when a `LANGUAGE`
/// clause after it was cut off.
fn push_body(sql: &[u8], string: Token, truncated: bool, tokens: &mut Vec<Token>) -> bool {
    let Some(tag) = dollar_tag(string.text(sql)) else { return false };
    let is_closed = string.kind == Kind::String;
    let (start, end) = (string.start + tag.len(), string.end - if is_closed { tag.len() } else { 0 });
    let body = Lexer::new(&sql[..end], start, truncated && !is_closed);
    let mut opening = body.clone();
    let begins =
        opening.next().is_some_and(|first| ["begin", "declare", "<<"].iter().any(|word| first.is(sql, word)));
    if !begins || opening.next().is_some_and(|second| second.is(sql, "{")) {
        return false;
    }
    tokens.push(Token { kind: Kind::BlockQuote, end: start, ..string });
    tokens.extend(body);
    if is_closed {
        let spaced = tokens.last().is_some_and(|last| last.end < end);
        tokens.push(Token { kind: Kind::BlockQuote, start: end, end: string.end, spaced });
    }
    true
}
