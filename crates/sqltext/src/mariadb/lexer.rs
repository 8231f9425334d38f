//! Splits text into tokens as the server does, leaving out whitespace and comments.
//!
//! `"a"` is a string, though `ANSI_QUOTES` makes it a name: the other mistake would show a literal.

use memchr::{memchr, memmem};

use super::quotes::{Reading, is_introducer};
use crate::postgres;
use crate::token::{Keyword, Kind, Token};

#[derive(Clone, Copy)]
pub struct Lexer<'a> {
    sql: &'a [u8],
    at: usize,
    truncated: bool,
    /// Inside `/*! */`, whose content the server runs.
    in_executable_comment: bool,
    /// It is not UTF-8, so a character's second byte may look like a backslash or a backtick.
    may_be_double_byte: bool,
    /// The ways to read a string that the text has not ruled out.
    readings: [Option<Reading>; 4],
    are_readings_tried: bool,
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

impl<'a> Lexer<'a> {
    pub fn new(sql: &'a [u8], truncated: bool) -> Self {
        let may_be_double_byte = str::from_utf8(sql).is_err_and(|error| error.error_len().is_some());
        let [gbk, shift_jis] = [Reading::Gbk, Reading::ShiftJis].map(|it| may_be_double_byte.then_some(it));
        Self {
            sql,
            at: 0,
            truncated,
            in_executable_comment: false,
            may_be_double_byte,
            readings: [Some(Reading::Escapes), Some(Reading::Plain), gbk, shift_jis],
            are_readings_tried: false,
        }
    }

    #[inline]
    fn token_at(&mut self, at: usize) -> (Kind, usize) {
        let sql = self.sql;
        let follows_name = || at > 0 && (is_word_byte(sql[at - 1]) || sql[at - 1] == b'`');
        match sql[at..] {
            [b'\'' | b'"', ..] => self.string(at),
            [b'n' | b'N' | b'x' | b'X' | b'b' | b'B', b'\'', ..] => self.string(at + 1),
            [b'`', ..] => self.quoted_name(at),
            [b'0'..=b'9', ..] => self.number_or_name(at),
            [b'.', b'0'..=b'9', ..] if !follows_name() => (Kind::Number, self.fraction_end(at)),
            [byte, ..] if is_word_byte(byte) => {
                let end = self.run_end(at, is_word_byte);
                let literal = (byte == b'_' && is_introducer(&sql[at..end])).then(|| self.introduced(end));
                literal.flatten().unwrap_or_else(|| (Kind::Word(keyword(&sql[at..end])), end))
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
            [b'.', b'.', ..] => (Kind::Operator, at + 2),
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

    /// The literal that follows the name of a character set.
    fn introduced(&mut self, from: usize) -> Option<(Kind, usize)> {
        let at = self.run_end(from, |byte| byte <= b' ');
        match self.sql[at..] {
            [b'\'' | b'"', ..] => Some(self.string(at)),
            [b'x' | b'X' | b'b' | b'B', b'\'', ..] => Some(self.string(at + 1)),
            _ => self.hex_or_bits_end(at).map(|end| (Kind::Number, end)),
        }
    }

    /// The server takes `0X1F` for a name, but it was meant as a literal.
    fn hex_or_bits_end(&self, at: usize) -> Option<usize> {
        let end = match self.sql[at..] {
            [b'0', b'x' | b'X', ..] => self.run_end(at + 2, |byte| byte.is_ascii_hexdigit()),
            [b'0', b'b' | b'B', ..] => self.run_end(at + 2, |byte| matches!(byte, b'0' | b'1')),
            _ => return None,
        };
        (end > at + 2 && self.run_end(end, is_word_byte) == end).then_some(end)
    }

    /// Whether an unquoted name and a dot come right before.
    fn is_qualified(&self, at: usize) -> bool {
        let [before @ .., b'.'] = &self.sql[..at] else { return false };
        let first = before.iter().rev().take_while(|&&byte| is_word_byte(byte)).last();
        first.is_some_and(|byte| !byte.is_ascii_digit())
    }

    /// A name may start with digits, as `2fa_codes` and `0box` do, and after a qualifier it may look like any number.
    fn number_or_name(&self, at: usize) -> (Kind, usize) {
        let whole = self.digits_end(at);
        let end = self.hex_or_bits_end(at).unwrap_or_else(|| self.fraction_end(whole));
        let goes_on = end == whole && self.sql.get(end).is_some_and(|&byte| is_word_byte(byte));
        match goes_on || self.is_qualified(at) {
            true => (Kind::Word(Keyword::None), self.run_end(at, is_word_byte)),
            false => (Kind::Number, end),
        }
    }

    /// Past the fraction and the exponent at `at`, either of which may be missing.
    fn fraction_end(&self, at: usize) -> usize {
        let end = match self.sql[at..] {
            // A range, as in `FOR i IN 1..9`.
            [b'.', b'.', ..] => at,
            [b'.', ..] => self.digits_end(at + 1),
            _ => at,
        };
        match self.sql[end..] {
            [b'e' | b'E', b'0'..=b'9', ..] | [b'e' | b'E', b'+' | b'-', b'0'..=b'9', ..] => {
                self.digits_end(end + 2)
            }
            [b'e' | b'E', b'+' | b'-'] if self.truncated => end + 2,
            _ => end,
        }
    }

    /// A version has five or six digits. Any others are a number.
    fn open_executable_comment(&mut self, version: usize) -> (Kind, usize) {
        self.in_executable_comment = true;
        let digits = self.digits_end(version) - version;
        (Kind::Operator, version + if digits < 5 { 0 } else { digits.min(6) })
    }

    /// A server too old for an executable comment skips it, and sees no quote or line comment there.
    fn may_end_comment(&self, text: &[u8]) -> bool {
        self.in_executable_comment && memmem::find(text, b"*/").is_some()
    }

    fn closed(&self, kind: Kind, end: Option<usize>) -> (Kind, usize) {
        let quoted = &self.sql[self.at..end.unwrap_or(self.sql.len())];
        if self.may_end_comment(quoted) {
            return (Kind::Hidden, self.sql.len());
        }
        end.map_or((Kind::Unterminated, self.sql.len()), |end| (kind, end))
    }

    fn quoted_name(&self, opening: usize) -> (Kind, usize) {
        let (sql, end) = (self.sql, Reading::Plain.quoted_end(self.sql, opening));
        // A backtick after a high byte, where no name would begin or end.
        let splits_character = || {
            let with_next = &sql[opening..end.map_or(sql.len(), |end| sql.len().min(end + 1))];
            let is_split =
                |it: &[u8]| matches!(*it, [0x81..=0xff, b'`', next] if next == b'`' || is_word_byte(next));
            matches!(sql[..opening], [.., 0x81..=0xff]) || with_next.windows(3).any(is_split)
        };
        match self.may_be_double_byte && splits_character() {
            true => (Kind::Hidden, sql.len()),
            false => self.closed(Kind::QuotedName, end),
        }
    }

    /// Where `'a\'` ends depends on the reading. One is ruled out only if the server would have refused it.
    fn string(&mut self, opening: usize) -> (Kind, usize) {
        let (sql, readings) = (self.sql, self.readings);
        let mut ends = readings.into_iter().flatten().map(|reading| reading.quoted_end(sql, opening));
        match ends.next() {
            Some(end) if ends.all(|other| other == end) => self.closed(Kind::String, end),
            _ if self.are_readings_tried => (Kind::Hidden, sql.len()),
            _ => {
                self.are_readings_tried = true;
                self.readings = readings.map(|it| it.filter(|&reading| self.can_read_rest(opening, reading)));
                self.string(opening)
            }
        }
    }

    #[cold]
    fn can_read_rest(&self, at: usize, reading: Reading) -> bool {
        Self { at, readings: [Some(reading), None, None, None], ..*self }.all(|token| match token.kind {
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
                [b'#', ..] | [b'-', b'-'] | [b'-', b'-', ..=b' ' | 0x7f, ..] => {
                    let length = memchr(b'\n', rest)?;
                    if self.may_end_comment(&rest[..length]) {
                        let start = std::mem::replace(&mut self.at, self.sql.len());
                        return Some(Token { kind: Kind::Hidden, start, end: self.at, spaced: true });
                    }
                    length
                }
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
