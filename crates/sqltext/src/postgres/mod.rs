//! PostgreSQL's lexical rules.

mod blocks;
mod keywords;
mod lexer;
mod quotes;

pub use blocks::tokenize;
pub use keywords::keyword;
pub use lexer::Lexer;
