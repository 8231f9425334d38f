//! Splits text into tokens as the server does, leaving out whitespace and comments.
//!
//! `"a"` is a string, though `ANSI_QUOTES` makes it a name: the other mistake would show a literal.

use memchr::{memchr, memchr2, memmem};

use crate::postgres;
use crate::token::{Keyword, Kind, Token};

#[derive(Clone, Copy)]
pub struct Lexer<'a> {
    sql: &'a [u8],
    at: usize,
    truncated: bool,
    /// Inside `/*! */`, whose content the server runs.
    in_executable_comment: bool,
    /// Whether `NO_BACKSLASH_ESCAPES` is off, once the text has shown it.
    backslash_escapes: Option<bool>,
}

fn is_word_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'$' | 0x80..)
}

fn keyword(word: &[u8]) -> Keyword {
    let is = |known: &&str| word.eq_ignore_ascii_case(known.as_bytes());
    match postgres::keyword(word) {
        Keyword::None if is(&"value") => Keyword::Values,
        Keyword::None if ["div", "mod", "xor", "interval"].iter().any(is) => Keyword::BeforeValue,
        shared => shared,
    }
}

/// Just past the quote that closes the one at `opening`.
fn quoted_end(sql: &[u8], opening: usize, backslash_escapes: bool) -> Option<usize> {
    let (quote, mut at) = (sql[opening], opening + 1);
    loop {
        at += memchr2(quote, if backslash_escapes { b'\\' } else { quote }, sql.get(at..)?)?;
        if sql[at] == quote && sql.get(at + 1) != Some(&quote) {
            return Some(at + 1);
        }
        at += 2;
    }
}

impl<'a> Lexer<'a> {
    pub fn new(sql: &'a [u8], truncated: bool) -> Self {
        Self { sql, at: 0, truncated, in_executable_comment: false, backslash_escapes: None }
    }

    #[inline]
    fn token_at(&mut self, at: usize) -> (Kind, usize) {
        let sql = self.sql;
        let follows_name = || at > 0 && (is_word_byte(sql[at - 1]) || sql[at - 1] == b'`');
        match sql[at..] {
            [b'\'' | b'"', ..] => self.string(at),
            [b'n' | b'N' | b'x' | b'X' | b'b' | b'B', b'\'', ..] => self.string(at + 1),
            [b'`', ..] => self.closed(Kind::QuotedName, quoted_end(sql, at, false)),
            [b'0'..=b'9', ..] => self.number_or_name(at),
            [b'.', b'0'..=b'9', ..] if !follows_name() => (Kind::Number, self.fraction_end(at)),
            [byte, ..] if is_word_byte(byte) => {
                let end = self.run_end(at, is_word_byte);
                match (byte, sql.get(end)) {
                    // A character set, as in `_utf8'a'`.
                    (b'_', Some(b'\'' | b'"')) => self.string(end),
                    _ => (Kind::Word(keyword(&sql[at..end])), end),
                }
            }
            [b'@', next, ..] if next == b'@' || is_word_byte(next) => {
                (Kind::Word(Keyword::None), self.run_end(at + 2, |byte| is_word_byte(byte) || byte == b'.'))
            }
            [b'/', b'*', b'!', ..] => self.open_executable_comment(at + 3),
            [b'/', b'*', b'M', b'!', ..] => self.open_executable_comment(at + 4),
            [b'*', b'/', ..] if self.in_executable_comment => {
                self.in_executable_comment = false;
                (Kind::Operator, at + 2)
            }
            [b'\\', b'N', ..] => (Kind::NamedValue, at + 2),
            [b'?', ..] => (Kind::Parameter, at + 1),
            [b'(', ..] => (Kind::Open, at + 1),
            [b')', ..] => (Kind::Close, at + 1),
            [b',', ..] => (Kind::Comma, at + 1),
            [b';', ..] => (Kind::Semicolon, at + 1),
            [b'.', ..] => (Kind::Dot, at + 1),
            [b'+' | b'-', ..] => (Kind::Sign, at + 1),
            [b'<', b'=', b'>', ..] => (Kind::Operator, at + 3),
            [b'<' | b'>' | b'!' | b':', b'=', ..]
            | [b'<', b'<' | b'>', ..]
            | [b'>', b'>', ..]
            | [b'|', b'|', ..]
            | [b'&', b'&', ..] => (Kind::Operator, at + 2),
            _ => (Kind::Operator, at + 1),
        }
    }

    #[inline]
    fn run_end(&self, at: usize, belongs: impl Fn(u8) -> bool) -> usize {
        at + self.sql[at..].iter().take_while(|&&byte| belongs(byte)).count()
    }

    fn digits_end(&self, at: usize) -> usize {
        self.run_end(at, |byte| byte.is_ascii_digit())
    }

    /// A name may start with digits, as `2fa_codes` does.
    fn number_or_name(&self, at: usize) -> (Kind, usize) {
        if let [b'0', b'x' | b'X' | b'b' | b'B', ..] = self.sql[at..] {
            return (Kind::Number, self.run_end(at, is_word_byte));
        }
        let whole = self.digits_end(at);
        match self.fraction_end(whole) {
            end if end == whole && self.sql.get(end).is_some_and(|&byte| is_word_byte(byte)) => {
                (Kind::Word(Keyword::None), self.run_end(at, is_word_byte))
            }
            end => (Kind::Number, end),
        }
    }

    /// Past the fraction and the exponent at `at`, either of which may be missing.
    fn fraction_end(&self, at: usize) -> usize {
        let end = if self.sql.get(at) == Some(&b'.') { self.digits_end(at + 1) } else { at };
        match self.sql[end..] {
            [b'e' | b'E', b'+' | b'-' | b'0'..=b'9', ..] => self.digits_end(end + 2),
            _ => end,
        }
    }

    fn open_executable_comment(&mut self, version: usize) -> (Kind, usize) {
        self.in_executable_comment = true;
        (Kind::Operator, self.digits_end(version))
    }

    fn closed(&self, kind: Kind, end: Option<usize>) -> (Kind, usize) {
        let quoted = &self.sql[self.at..end.unwrap_or(self.sql.len())];
        // A server too old for the comment skips it, and sees no quote there.
        if self.in_executable_comment && memmem::find(quoted, b"*/").is_some() {
            return (Kind::Hidden, self.sql.len());
        }
        end.map_or((Kind::Unterminated, self.sql.len()), |end| (kind, end))
    }

    /// Where `'a\'` ends depends on a setting that we cannot see. A reading is chosen only if the
    /// server would have refused the other one.
    fn string(&mut self, opening: usize) -> (Kind, usize) {
        let end = quoted_end(self.sql, opening, self.backslash_escapes.unwrap_or(true));
        if self.backslash_escapes.is_some() || end == quoted_end(self.sql, opening, false) {
            return self.closed(Kind::String, end);
        }
        self.backslash_escapes = match [true, false].map(|escapes| self.can_read_rest(opening, escapes)) {
            [escapes, plain] if escapes != plain => Some(escapes),
            _ => return (Kind::Hidden, self.sql.len()),
        };
        self.string(opening)
    }

    #[cold]
    fn can_read_rest(&self, at: usize, backslash_escapes: bool) -> bool {
        Self { at, backslash_escapes: Some(backslash_escapes), ..*self }.all(|token| match token.kind {
            Kind::Unterminated => self.truncated,
            // At a cut, it may be the start of `\N`.
            Kind::Operator if token.text(self.sql) == b"\\" => self.truncated && token.end == self.sql.len(),
            _ => true,
        })
    }
}

impl Iterator for Lexer<'_> {
    type Item = Token;

    #[inline]
    fn next(&mut self) -> Option<Token> {
        let previous_end = self.at;
        loop {
            let rest = &self.sql[self.at..];
            self.at += match *rest {
                [] => return None,
                [..=b' ', ..] => 1,
                [b'#', ..] | [b'-', b'-'] | [b'-', b'-', ..=b' ' | 0x7f, ..] => memchr(b'\n', rest)?,
                [b'/', b'*', b'!', ..] | [b'/', b'*', b'M', b'!', ..] => break,
                [b'/', b'*', ref comment @ ..] => memmem::find(comment, b"*/")? + 4,
                _ => break,
            };
        }
        let start = self.at;
        let (kind, end) = self.token_at(start);
        self.at = end;
        Some(Token { kind, start, end, spaced: start > previous_end })
    }
}
