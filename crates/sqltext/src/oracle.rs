//! Oracle's lexical rules. A bind variable and a hint are kept as they are written, since a statement
//! that has them is not the one that has a literal or none.

use memchr::{memchr, memmem};

use crate::postgres::keyword;
use crate::token::{Kind, Token};

fn is_word_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'$' | b'#' | 0x80..)
}

pub fn tokenize(sql: &[u8], tokens: &mut Vec<Token>) {
    tokens.clear();
    let (mut start, mut previous_end) = (0, 0);
    while let Some(rest) = sql.get(start..).filter(|rest| !rest.is_empty()) {
        let (kind, length) = next(rest);
        if let Some(kind) = kind {
            tokens.push(Token { kind, start, end: start + length, spaced: start > previous_end });
            previous_end = start + length;
        }
        start += length;
    }
}

/// The kind and length of what `sql` starts with. Spaces and comments have no kind.
#[inline]
fn next(sql: &[u8]) -> (Option<Kind>, usize) {
    let run = |from: usize| from + sql[from..].iter().take_while(|&&byte| is_word_byte(byte)).count();
    let closed = |kind, end: Option<usize>| end.map_or((Kind::Unterminated, sql.len()), |end| (kind, end));
    let (kind, length) = match *sql {
        [..=b' ', ..] => return (None, 1),
        [b'-', b'-', ..] => return (None, memchr(b'\n', sql).unwrap_or(sql.len())),
        [b'/', b'*', ref rest @ ..] => {
            let length = memmem::find(rest, b"*/").map_or(sql.len(), |at| at + 4);
            // A hint with a string in it could hold a user's data.
            let is_hint = rest.starts_with(b"+") && !sql[..length].contains(&b'\'');
            return (is_hint.then_some(Kind::Operator), length);
        }
        [b'\'', ..] => closed(Kind::String, string_end(sql, 1)),
        [b'n' | b'N', b'\'', ..] => closed(Kind::String, string_end(sql, 2)),
        [b'q' | b'Q', b'\'', ..] => closed(Kind::String, delimited_end(sql, 2)),
        [b'n' | b'N', b'q' | b'Q', b'\'', ..] => closed(Kind::String, delimited_end(sql, 3)),
        [b'"', ref rest @ ..] => closed(Kind::QuotedName, memchr(b'"', rest).map(|at| at + 2)),
        [b':', b'"', ref rest @ ..] => closed(Kind::QuotedName, memchr(b'"', rest).map(|at| at + 3)),
        [b':', byte, ..] if is_word_byte(byte) => (Kind::QuotedName, run(1)),
        [b'0'..=b'9', ..] | [b'.', b'0'..=b'9', ..] => (Kind::Number, number_end(sql)),
        [byte, ..] if is_word_byte(byte) => {
            let end = run(0);
            (Kind::Word(keyword(&sql[..end])), end)
        }
        [b'(', ..] => (Kind::Open, 1),
        [b')', ..] => (Kind::Close, 1),
        [b',', ..] => (Kind::Comma, 1),
        [b';', ..] => (Kind::Semicolon, 1),
        [b'.', b'.', ..]
        | [b'|', b'|', ..]
        | [b'<' | b'>' | b'!' | b'^' | b':', b'=', ..]
        | [b'<' | b'=', b'>', ..] => (Kind::Operator, 2),
        [b'.', ..] => (Kind::Dot, 1),
        [b'+' | b'-', ..] => (Kind::Sign, 1),
        _ => (Kind::Operator, 1),
    };
    (Some(kind), length)
}

fn string_end(sql: &[u8], mut at: usize) -> Option<usize> {
    loop {
        at += memchr(b'\'', &sql[at..])? + 1;
        if sql.get(at) != Some(&b'\'') {
            return Some(at);
        }
        at += 1;
    }
}

/// Of a string such as `q'[it's]'`, whose opening delimiter is at `at`.
fn delimited_end(sql: &[u8], at: usize) -> Option<usize> {
    let closing = match *sql.get(at)? {
        b'[' => b']',
        b'(' => b')',
        b'{' => b'}',
        b'<' => b'>',
        // The last byte of a wider character.
        0xc0.. => {
            *sql[at + 1..].iter().take_while(|byte| matches!(byte, 0x80..0xc0)).last().unwrap_or(&sql[at])
        }
        same => same,
    };
    memmem::find(&sql[at + 1..], &[closing, b'\'']).map(|end| at + end + 3)
}

fn number_end(sql: &[u8]) -> usize {
    let digits = |from: usize| from + sql[from..].iter().take_while(|byte| byte.is_ascii_digit()).count();
    let mut end = digits(0);
    // `1..5` is a range in PL/SQL.
    if sql.get(end) == Some(&b'.') && sql.get(end + 1) != Some(&b'.') {
        end = digits(end + 1);
    }
    match sql[end..] {
        [b'e' | b'E', b'0'..=b'9', ..] => digits(end + 1),
        [b'e' | b'E', b'+' | b'-', b'0'..=b'9', ..] => digits(end + 2),
        _ => end,
    }
}

#[cfg(test)]
mod tests {
    use crate::{Dialect, Normalizer};

    #[test]
    fn literals_go_and_binds_and_hints_stay() {
        for (sql, shown) in [
            (
                "select obj# from v$x where a=:B1 and b in (1, 2.5e-3) -- 'c'",
                "select obj# from v$x where a=:B1 and b in (...)",
            ),
            ("select /*+ full(t) */ q'[it's]', N'a''b' /* 7 */ from t", "select /*+ full(t) */ ?, ? from t"),
            (
                "begin for i in 1..10 loop x := nq'€a'b€'; end loop; end;",
                "begin for i in ?..? loop x := ?; end loop; end",
            ),
            (r"select 'a\' from t where n = 'secret", "select ? ..."),
            ("alter user scott identified by \"tiger\"", "alter user scott identified by ? ..."),
        ] {
            assert_eq!(Normalizer::new(Dialect::Oracle).normalize(sql.as_bytes(), false).text(), shown);
        }
    }

    #[test]
    fn an_unquoted_password_is_hidden() {
        let text =
            Normalizer::new(Dialect::Oracle).normalize(b"create user a identified by tiger", false).text();
        assert!(!text.contains("tiger"), "{text}");
    }
}
