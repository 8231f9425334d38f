//! Recognising a recent statement again when only its integers have changed, which is several
//! times quicker than normalising it.

use std::ops::Range;

use xxhash_rust::xxh3::xxh3_64;

use crate::token::{Kind, Token};

const SLOTS: usize = 512;
const LONGEST_TEXT: usize = 4096;
const KEY_BYTES: usize = 64;

#[derive(Clone, Default)]
struct Template {
    sql: Vec<u8>,
    integers: Vec<Range<usize>>,
    fingerprint: Option<u64>,
}

/// Each statement has one slot, and takes it from whichever had it before.
pub(crate) struct Templates(Vec<Template>);

impl Default for Templates {
    fn default() -> Self {
        Self(vec![Template::default(); SLOTS])
    }
}

impl Templates {
    pub fn slot_of(sql: &[u8]) -> usize {
        let head = &sql[..sql.len().min(KEY_BYTES)];
        let before_digits = head.iter().position(u8::is_ascii_digit).unwrap_or(head.len());
        xxh3_64(&head[..before_digits]) as usize % SLOTS
    }

    pub fn recognise(&self, slot: usize, mut sql: &[u8]) -> Option<u64> {
        let template = &self.0[slot];
        let mut matched = 0;
        for integer in &template.integers {
            sql = sql.strip_prefix(&template.sql[matched..integer.start])?;
            let digits = sql.iter().take_while(|byte| byte.is_ascii_digit()).count();
            sql = sql.get(digits..).filter(|_| digits > 0)?;
            matched = integer.end;
        }
        template.fingerprint.filter(|_| *sql == template.sql[matched..])
    }

    pub fn remember(&mut self, slot: usize, sql: &[u8], tokens: &[Token], fingerprint: u64) {
        if sql.len() > LONGEST_TEXT {
            return;
        }
        // Before a letter, which digits they are can matter, as in 0x1.
        let ends_cleanly = |end| sql.get(end).is_none_or(|next| b" \t\r\n,;)]:=<>+-*/".contains(next));
        // Enough digits after MariaDB's /*! are a version.
        let starts_cleanly = |start| !sql[..start].ends_with(b"!");
        let numbers =
            tokens.iter().filter(|token| token.kind == Kind::Number).map(|token| token.start..token.end);
        let template = &mut self.0[slot];
        template.integers.clear();
        template.integers.extend(numbers.filter(|number| {
            sql[number.clone()].iter().all(u8::is_ascii_digit)
                && starts_cleanly(number.start)
                && ends_cleanly(number.end)
        }));
        sql.clone_into(&mut template.sql);
        template.fingerprint = Some(fingerprint);
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use crate::{Dialect, Normalizer};

    const PIECES: &[&str] = &[
        "#",
        "#",
        "#",
        " ",
        " ",
        ",",
        "(",
        ")",
        "-",
        "select ",
        " in ",
        "values ",
        "t",
        "x",
        "e",
        ".",
        "_",
        "'",
        "\"",
        "$",
        "\\",
        "/*",
        "*/",
        "--",
        "\n",
        ";",
        "::int",
        "do $$",
        "$$",
        "password ",
    ];

    proptest! {
        #![proptest_config(ProptestConfig::with_cases(5000))]
        #[test]
        fn the_quick_way_gives_what_normalising_gives(
            pieces in prop::collection::vec(prop::sample::select(PIECES), 1..14),
            numbers in prop::collection::vec("0|[0-9]{1,3}|", 2..5),
        ) {
            let mut normalizer = Normalizer::new(Dialect::Postgres);
            for number in numbers {
                let sql = format!("{}{}", "from ".repeat(13), pieces.concat().replace('#', &number));
                let expected = Normalizer::new(Dialect::Postgres).normalize(sql.as_bytes(), false).fingerprint;
                prop_assert_eq!(normalizer.fingerprint(sql.as_bytes()), expected, "{}", sql);
            }
        }
    }
}
