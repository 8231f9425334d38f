//! The text that is shown for a statement.

use crate::token::{Kind, Token};

pub fn text(sql: &[u8], mut tokens: &[Token]) -> String {
    let mut text = Vec::new();
    while let Some(token) = tokens.split_off_first() {
        if token.spaced && !text.is_empty() {
            text.push(b' ');
        }
        let elided = match token.kind {
            Kind::OpenList => constant_list_len(sql, tokens),
            Kind::OpenRows if tokens.is_empty() => Some(0),
            _ => None,
        };
        text.extend(match token.kind {
            _ if elided.is_some() && sql[token.start] == b'[' => b"[...]",
            _ if elided.is_some() => b"(...)",
            Kind::Hidden | Kind::Unterminated => b"? ...",
            kind if kind.is_constant() => &b"?"[..],
            _ => token.text(sql),
        });
        tokens = &tokens[elided.unwrap_or(0)..];
    }
    decode(text)
}

/// How many tokens are left of a list, with its closing bracket, if they name nothing but types.
fn constant_list_len(sql: &[u8], rest: &[Token]) -> Option<usize> {
    let (mut depth, mut in_type) = (0usize, false);
    for (at, token) in rest.iter().enumerate() {
        let types_literal = || rest.get(at + 1).is_some_and(|next| next.kind == Kind::String);
        match token.kind {
            Kind::Open | Kind::OpenList => depth += 1,
            Kind::Close if depth == 0 => return Some(at + 1),
            Kind::Close => depth -= 1,
            Kind::Comma => in_type = false,
            _ if token.is(sql, "::") || token.is(sql, "as") => in_type = true,
            Kind::Word(_) | Kind::QuotedName | Kind::Dot if in_type || types_literal() => {}
            Kind::Word(_) if ["row", "cast", "array"].iter().any(|word| token.is(sql, word)) => {}
            kind if kind.is_constant() => {}
            _ => return None,
        }
    }
    Some(rest.len())
}

/// UTF-8 if it is valid, else Latin-1, which keeps different bytes different.
pub fn decode(bytes: Vec<u8>) -> String {
    String::from_utf8(bytes).unwrap_or_else(|error| error.into_bytes().into_iter().map(char::from).collect())
}
