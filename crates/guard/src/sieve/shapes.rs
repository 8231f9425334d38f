//! The kernel cannot make a statement's id, so it hashes a *shape*: the text without its numbers, strings and
//! comments. Statements of one shape have one id, so only the first of each need be looked at. Wherever
//! dialects or settings could read a text differently, all the rest of it is hashed.

use waitscope_capture::guard::SHAPE_STATES;

#[derive(Clone, Copy)]
enum State {
    Code,
    Word,
    Number,
    Dollar,
    String,
    Name,
    Dash,
    LineComment,
    Slash,
    CommentStart,
    Comment,
    CommentStar,
    CommentSlash,
    Verbatim,
}

use State::*;

#[rustfmt::skip]
const STATES: [State; 14] =
    [Code, Word, Number, Dollar, String, Name, Dash, LineComment, Slash, CommentStart, Comment, CommentStar, CommentSlash, Verbatim];
const _: () = assert!(STATES.len() <= SHAPE_STATES);
const NOTHING: u8 = 0;

/// The next state, and what is hashed.
fn step(state: State, byte: u8) -> (State, u8) {
    let is_in_word = byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'$' | b'#' | 0x80..);
    match (state, byte) {
        (Verbatim, _) | (Word | Number, b'\'') | (String, b'\\') | (LineComment, b'\r') => (Verbatim, byte),
        (CommentStart, b'+') | (CommentSlash, b'*') => (Verbatim, byte),
        (String, b'\'') | (Name, b'"') | (LineComment, b'\n') | (CommentStar, b'/') => (Code, byte),
        (Name, _) => (Name, byte),
        (String | LineComment, _) | (Number, b'0'..=b'9') => (state, NOTHING),
        (CommentStart | Comment | CommentStar, b'*') => (CommentStar, NOTHING),
        (CommentStart | Comment | CommentSlash, b'/') => (CommentSlash, NOTHING),
        (CommentStart | Comment | CommentStar | CommentSlash, _) => (Comment, NOTHING),
        (Dollar, b'0'..=b'9') => (Word, byte),
        (Dollar, _) => (Verbatim, byte),
        (Number, _) if is_in_word => (Verbatim, byte),
        (Word, b'$') => (Verbatim, byte),
        (Word, _) if is_in_word => (Word, byte),
        (Dash, b'-') => (LineComment, byte),
        (Slash, b'*') => (CommentStart, byte),
        (_, b'0'..=b'9') => (Number, b'0'),
        (_, b'$') => (Dollar, byte),
        (_, b'\'') => (String, byte),
        (_, b'"') => (Name, byte),
        (_, b'-') => (Dash, byte),
        (_, b'/') => (Slash, byte),
        // Oracle's :1 is a name.
        _ if is_in_word || byte == b':' => (Word, byte),
        _ => (Code, byte),
    }
}

pub fn table() -> Vec<u16> {
    let entry = |(next, hashed): (State, u8)| (next as u16) << 8 | u16::from(hashed);
    STATES.into_iter().flat_map(|state| (0..=u8::MAX).map(move |byte| entry(step(state, byte)))).collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use waitscope_sqltext::{Dialect, Normalizer};

    use super::{NOTHING, table};

    /// As the probe does it, but for the hashing.
    fn shape(table: &[u16], sql: &str) -> Vec<u8> {
        let step = |state: &mut usize, byte: u8| {
            let entry = table[*state * 256 + usize::from(byte)];
            *state = usize::from(entry >> 8);
            Some(entry as u8)
        };
        sql.bytes().scan(0, step).filter(|&it| it != NOTHING).collect()
    }

    #[test]
    fn literals_and_comments_make_no_new_shape() {
        let of = |sql| shape(&table(), sql);
        assert_eq!(of("/* a */ select 1, 'x' from t1 -- b"), of("/* bc */ select 234, 'y z' from t1 -- c"));
        assert_ne!(of("select 1 from t1"), of("select 1 from t2"));
    }

    const PIECES: &[&str] = &[
        "@", "@", "@", " ", " ", ",", "(", ")", "-", "/", "*", "+", ":", "t", "x", "e", "q", ".", "'", "'",
        "\"", "$", "$$", "\\", "/*", "*/", "--", "\n", ";", "#", "do ", "u&",
    ];
    const FILLINGS: &[&str] = &["", "0", "1", "23", "a", "b c", "*", "/", ";"];

    proptest! {
        #![proptest_config(ProptestConfig::with_cases(2000))]
        #[test]
        fn statements_of_one_shape_have_one_id(pieces in prop::collection::vec(prop::sample::select(PIECES), 1..10)) {
            let table = table();
            for dialect in [Dialect::Postgres, Dialect::Oracle] {
                let (mut normalizer, mut ids) = (Normalizer::new(dialect), std::collections::HashMap::new());
                for sql in FILLINGS.iter().map(|filling| pieces.concat().replace('@', filling)) {
                    let normal = normalizer.normalize(sql.as_bytes(), false);
                    // Such a text is never taken for harmless.
                    if !normal.text().ends_with("? ...") {
                        let first = *ids.entry(shape(&table, &sql)).or_insert(normal.fingerprint);
                        prop_assert_eq!(normal.fingerprint, first, "{:?} {}", dialect, sql);
                    }
                }
            }
        }
    }
}
