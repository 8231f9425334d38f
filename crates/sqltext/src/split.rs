//! Where the statements of one message lie, and their strings.

use std::ops::Range;

use crate::{
    Dialect, mariadb, oracle,
    postgres::Lexer,
    token::{Kind, Token},
};

/// One statement. Neither range holds its closing semicolon, or the whitespace around it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Piece {
    /// With the comments before and after it.
    pub whole: Range<usize>,
    /// From its first token to its last.
    pub code: Range<usize>,
    /// Where its strings end depends on a setting of the session, so it may be several statements.
    pub is_doubtful: bool,
}

impl Piece {
    fn new(sql: &[u8], within: Range<usize>, first: Token, last: Token) -> Self {
        let text = &sql[within.clone()];
        let start = within.end - text.trim_ascii_start().len();
        let end = within.start + text.trim_ascii_end().len();
        Self {
            whole: start..end,
            code: first.start..last.end.min(end),
            is_doubtful: last.kind == Kind::Hidden,
        }
    }
}

/// Empty statements are left out. Only PostgreSQL takes several at once.
pub fn split(dialect: Dialect, sql: &[u8]) -> Vec<Piece> {
    if dialect == Dialect::Postgres {
        return at_semicolons(sql);
    }
    let mut tokens = Vec::new();
    oracle::tokenize(sql, &mut tokens);
    let ends = tokens.first().zip(tokens.last());
    ends.map(|(&first, &last)| Piece::new(sql, 0..sql.len(), first, last)).into_iter().collect()
}

/// In order, with their quotes.
pub fn strings(dialect: Dialect, sql: &[u8]) -> Vec<Range<usize>> {
    let mut tokens = Vec::new();
    match dialect {
        Dialect::Postgres => tokens.extend(Lexer::new(sql, 0, false)),
        Dialect::Oracle => oracle::tokenize(sql, &mut tokens),
        Dialect::MariaDb => mariadb::tokenize(sql, false, &mut tokens),
    }
    tokens.iter().filter(|token| token.kind == Kind::String).map(|token| token.start..token.end).collect()
}

fn at_semicolons(sql: &[u8]) -> Vec<Piece> {
    let (mut pieces, mut start) = (Vec::new(), 0);
    let mut ends: Option<(Token, Token)> = None;
    // The actions of a rule are in brackets, and the body of a function may be in BEGIN ATOMIC and END.
    let (mut brackets, mut blocks) = (0usize, 0usize);
    let (mut defines_routine, mut body_start) = (false, 0);
    for token in Lexer::new(sql, 0, false) {
        let follows = |words: &[&str]| ends.is_some_and(|(_, last)| words.iter().any(|it| last.is(sql, it)));
        match token.kind {
            Kind::Semicolon if brackets + blocks == 0 => {
                pieces.extend(
                    ends.take().map(|(first, last)| Piece::new(sql, start..token.start, first, last)),
                );
                (start, defines_routine) = (token.end, false);
                continue;
            }
            Kind::Open => brackets += 1,
            Kind::Close => brackets = brackets.saturating_sub(1),
            // Elsewhere all these words can name columns.
            Kind::Word(_) if brackets > 0 => {}
            Kind::Word(_) if token.is(sql, "function") || token.is(sql, "procedure") => {
                defines_routine |=
                    follows(&["create", "replace"]) && ends.is_some_and(|(first, _)| first.is(sql, "create"));
            }
            Kind::Word(_) if defines_routine && token.is(sql, "atomic") && follows(&["begin"]) => {
                (blocks, defines_routine, body_start) = (blocks + 1, false, token.end);
            }
            Kind::Word(_) if blocks > 0 && token.is(sql, "end") => {
                let is_empty = ends.is_some_and(|(_, last)| last.end == body_start);
                blocks -= usize::from(is_empty || follows(&[";"]));
            }
            _ => {}
        }
        ends = Some((ends.map_or(token, |(first, _)| first), token));
    }
    pieces.extend(ends.map(|(first, last)| Piece::new(sql, start..sql.len(), first, last)));
    pieces
}

#[cfg(test)]
mod tests {
    use super::*;

    fn codes(dialect: Dialect, sql: &str) -> Vec<&str> {
        split(dialect, sql.as_bytes()).into_iter().map(|piece| &sql[piece.code]).collect()
    }

    #[test]
    fn only_semicolons_between_statements_divide() {
        let statements = [
            "select ';' /* ; */, \";\"",
            "do $$ begin null; end $$",
            "create rule r as on insert to t do (select 1; select 2)",
            "create function f() returns int begin atomic select case when true then 1 end; select 2; end",
            "begin",
            "end",
        ];
        assert_eq!(codes(Dialect::Postgres, &statements.join(" ;;\n-- ;\n")), statements);
        assert_eq!(codes(Dialect::Oracle, " begin null; end; "), ["begin null; end;"]);
    }

    #[test]
    fn columns_named_like_the_words_around_a_body_begin_and_end_none() {
        let statements = [
            "select begin atomic from t",
            "create view v as select begin atomic from t",
            "create function f() returns int return (select begin atomic from t)",
            "create or replace procedure p() begin atomic select t.end, 1 as end, atomic end from t; select 2; end",
            "create procedure p() begin atomic select 1 as case, begin atomic from t; end",
            "create procedure p() begin atomic end",
            "select 3",
        ];
        assert_eq!(codes(Dialect::Postgres, &statements.join("; ")), statements);
    }

    #[test]
    fn comments_belong_to_the_whole_and_not_to_the_code() {
        let sql = " /* job */ select 1 -- why\n;";
        let piece = split(Dialect::Postgres, sql.as_bytes()).remove(0);
        assert_eq!((&sql[piece.whole], &sql[piece.code]), ("/* job */ select 1 -- why", "select 1"));
    }
}
