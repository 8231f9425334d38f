//! MariaDB's lexical rules.

mod lexer;
mod passwords;
mod quotes;

use crate::token::Token;

pub fn tokenize(sql: &[u8], truncated: bool, tokens: &mut Vec<Token>) {
    tokens.clear();
    tokens.extend(lexer::Lexer::new(sql, truncated));
    passwords::hide_unquoted(sql, tokens);
}
