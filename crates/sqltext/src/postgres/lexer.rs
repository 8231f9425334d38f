//! Splits text into tokens as the server does, leaving out whitespace and comments.

use super::keywords::keyword;
use super::quotes::{comment_end, dollar_string_end, dollar_tag, is_space, line_end, name_end, string_end};
use crate::token::{Kind, Token};

/// The server refuses longer operators.
const LONGEST_OPERATOR: usize = 63;

/// Version 14 lets a word touch the number before it, as in `a=1or b`. These are the words that do.
const AFTER_VALUES: &str = "and as asc between desc else end except for from group having ilike in intersect is join \
                            like limit loop not offset on or order returning then union when where";

static IS_WORD_BYTE: [bool; 256] = {
    let (mut table, mut byte) = ([false; 256], 0);
    while byte < 256 {
        table[byte] = matches!(byte as u8, b'a'..=b'z' | b'A'..=b'Z' | b'0'..=b'9' | b'_' | b'$' | 0x80..);
        byte += 1;
    }
    table
};

#[derive(Clone)]
pub struct Lexer<'a> {
    sql: &'a [u8],
    at: usize,
    truncated: bool,
    /// Whether `standard_conforming_strings` is off, once the text has shown it.
    backslash_escapes: Option<bool>,
}

/// How the rest of a text reads under one setting of `standard_conforming_strings`.
#[derive(PartialEq)]
enum Reading {
    Sound,
    Odd,
    Impossible,
}

impl<'a> Lexer<'a> {
    pub fn new(sql: &'a [u8], at: usize, truncated: bool) -> Self {
        Self { sql, at, truncated, backslash_escapes: None }
    }

    #[inline(always)]
    fn token_at(&mut self, at: usize) -> (Kind, usize) {
        let sql = self.sql;
        match sql[at..] {
            [b'\'', ..] => self.plain_string(at, at + 1),
            [b'n' | b'N', b'\'', ..] => self.plain_string(at, at + 2),
            [b'e' | b'E', b'\'', ..] => self.quoted(Kind::String, string_end(sql, at + 2, true)),
            [b'b' | b'B' | b'x' | b'X', b'\'', ..] => {
                self.quoted(Kind::String, string_end(sql, at + 2, false))
            }
            [b'u' | b'U', b'&', b'\'', ..] => self.quoted(Kind::String, string_end(sql, at + 3, false)),
            [b'"', ..] => self.quoted(Kind::QuotedName, name_end(sql, at + 1)),
            [b'0'..=b'9', ..] | [b'.', b'0'..=b'9', ..] => (Kind::Number, self.number_end(at)),
            [b'$', ..] => match dollar_tag(&sql[at..]) {
                Some(tag) => self.quoted(Kind::String, dollar_string_end(sql, at + tag.len(), tag)),
                None => (Kind::Parameter, self.suffix_end(at + 1)),
            },
            [byte, ..] if IS_WORD_BYTE[usize::from(byte)] => {
                let end = self.run_end(at, |byte| IS_WORD_BYTE[usize::from(byte)]);
                (Kind::Word(keyword(&sql[at..end])), end)
            }
            [b'(' | b'[', ..] => (Kind::Open, at + 1),
            [b')' | b']', ..] => (Kind::Close, at + 1),
            [b',', ..] => (Kind::Comma, at + 1),
            [b';', ..] => (Kind::Semicolon, at + 1),
            [b':', b':' | b'=', ..] | [b'.', b'.', ..] => (Kind::Operator, at + 2),
            [b'.', ..] => (Kind::Dot, at + 1),
            _ => self.operator(at),
        }
    }

    #[inline]
    fn run_end(&self, at: usize, belongs: impl Fn(u8) -> bool) -> usize {
        self.sql[at..].iter().position(|&byte| !belongs(byte)).map_or(self.sql.len(), |len| at + len)
    }

    /// Digits take the letters after them along, which covers `0xFF`, `1_000` and `1e9`.
    #[inline]
    fn suffix_end(&self, at: usize) -> usize {
        let end = self.run_end(at, |byte| IS_WORD_BYTE[usize::from(byte)] && byte != b'$');
        if self.sql[end - 1].is_ascii_alphabetic() { self.before_keyword(end) } else { end }
    }

    #[cold]
    fn before_keyword(&self, end: usize) -> usize {
        let letters = self.sql[..end].iter().rev().take_while(|byte| byte.is_ascii_alphabetic()).count();
        let (value, word) = self.sql[..end].split_at(end - letters);
        let is_keyword = AFTER_VALUES.split(' ').any(|it| word.eq_ignore_ascii_case(it.as_bytes()));
        if is_keyword && matches!(value, [.., b'0'..=b'9' | b'.']) { value.len() } else { end }
    }

    fn number_end(&self, start: usize) -> usize {
        let mut end = if self.sql[start] == b'.' { start } else { self.suffix_end(start) };
        // `1..5` is a range in PL/pgSQL.
        if self.sql.get(end) == Some(&b'.') && self.sql.get(end + 1) != Some(&b'.') {
            end = self.suffix_end(end + 1);
        }
        match (&self.sql[start..end], &self.sql[end..]) {
            ([b'0', b'x' | b'X', ..], _) => end,
            ([.., b'e' | b'E'], [b'+' | b'-', b'0'..=b'9', ..]) => self.suffix_end(end + 1),
            _ => end,
        }
    }

    fn operator(&self, start: usize) -> (Kind, usize) {
        let is_arithmetic = |byte: &u8| matches!(byte, b'+' | b'-' | b'*' | b'/' | b'<' | b'>' | b'=');
        let rest = &self.sql[start..];
        let belongs = |&at: &usize| match rest[at..] {
            [] | [b'-', b'-', ..] | [b'/', b'*', ..] => false,
            [b'~' | b'!' | b'@' | b'#' | b'%' | b'^' | b'&' | b'|' | b'`' | b'?', ..] => true,
            [byte, ..] => is_arithmetic(&byte),
        };
        let mut operator = &rest[..(0..LONGEST_OPERATOR).take_while(belongs).count().max(1)];
        // In `a<-1` the sign is the number's, but `@-` is one operator.
        if operator.iter().all(is_arithmetic) {
            while let [_, .., b'+' | b'-'] = operator {
                operator = &operator[..operator.len() - 1];
            }
        }
        (if matches!(operator, b"+" | b"-") { Kind::Sign } else { Kind::Operator }, start + operator.len())
    }

    fn quoted(&self, kind: Kind, end: Option<usize>) -> (Kind, usize) {
        end.map_or((Kind::Unterminated, self.sql.len()), |end| (kind, end))
    }

    /// Where `'a\'` ends depends on a setting that we cannot see. A reading is chosen only if the
    /// server would have refused the other one.
    fn plain_string(&mut self, start: usize, content: usize) -> (Kind, usize) {
        let end = string_end(self.sql, content, self.backslash_escapes.unwrap_or(false));
        let has_backslash = || self.sql[content..end.unwrap_or(self.sql.len())].contains(&b'\\');
        if self.backslash_escapes.is_some() || !has_backslash() || end == string_end(self.sql, content, true)
        {
            return self.quoted(Kind::String, end);
        }
        self.backslash_escapes = match (self.read_rest(start, false), self.read_rest(start, true)) {
            (Reading::Sound, Reading::Impossible) => Some(false),
            (Reading::Impossible, Reading::Sound) => Some(true),
            _ => return (Kind::Hidden, self.sql.len()),
        };
        self.plain_string(start, content)
    }

    #[cold]
    fn read_rest(&self, at: usize, backslash_escapes: bool) -> Reading {
        let mut reading = Reading::Sound;
        for token in (Self { at, backslash_escapes: Some(backslash_escapes), ..*self }) {
            let touches_word = self.sql.get(token.end).is_some_and(|&byte| IS_WORD_BYTE[usize::from(byte)]);
            match token.kind {
                Kind::Unterminated if !self.truncated => return Reading::Impossible,
                Kind::Operator if token.text(self.sql) == b"\\" => return Reading::Impossible,
                Kind::String if touches_word => reading = Reading::Odd,
                _ => {}
            }
        }
        reading
    }
}

impl Iterator for Lexer<'_> {
    type Item = Token;

    #[inline(always)]
    fn next(&mut self) -> Option<Token> {
        let mut start = self.at;
        loop {
            start = match self.sql[start..] {
                [] => return None,
                [byte, ..] if is_space(byte) => start + 1,
                [b'-', b'-', ..] => line_end(self.sql, start),
                [b'/', b'*', ..] => comment_end(self.sql, start)?,
                _ => break,
            };
        }
        let (kind, end) = self.token_at(start);
        let token = Token { kind, start, end, spaced: start > self.at };
        self.at = end;
        Some(token)
    }
}
