//! A statement's bytes as characters, and back.

use std::collections::HashSet;

pub struct Text {
    pub string: String,
    /// It was not UTF-8, so each byte became the character with its number.
    is_bytewise: bool,
}

/// In the encodings that databases keep text in, each of these holds whole characters.
fn runs_beyond_ascii(bytes: &[u8]) -> impl Iterator<Item = &[u8]> {
    bytes.split(u8::is_ascii).filter(|run| !run.is_empty())
}

impl Text {
    pub fn of(bytes: &[u8]) -> Self {
        match str::from_utf8(bytes) {
            Ok(string) => Self { string: string.to_owned(), is_bytewise: false },
            Err(_) => Self { string: bytes.iter().copied().map(char::from).collect(), is_bytewise: true },
        }
    }

    /// Of a part of it.
    pub fn bytes(&self, part: &str) -> Vec<u8> {
        if self.is_bytewise { part.chars().map(|it| it as u8).collect() } else { part.into() }
    }

    /// The server does not check a new text, so this gives one only if it is sure to be valid there.
    pub fn successor(&self, new: &str, is_utf8: bool) -> Option<Vec<u8>> {
        if new.is_ascii() || is_utf8 && !self.is_bytewise {
            return Some(new.into());
        }
        let known: HashSet<_> = runs_beyond_ascii(self.string.as_bytes()).collect();
        runs_beyond_ascii(new.as_bytes()).all(|run| known.contains(run)).then(|| self.bytes(new))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn in_another_encoding_only_whole_characters_of_the_original_are_used() {
        let latin1 = Text::of(b"select 'caf\xe9'");
        assert_eq!(
            latin1.successor(&format!("{} limit 1", latin1.string), false).unwrap(),
            b"select 'caf\xe9' limit 1"
        );
        assert_eq!(latin1.successor("select 'ü'", false), None);
        let two_bytes = Text::of(b"select '\xc6\xfc'");
        assert_eq!(two_bytes.successor("select '\u{c6}'", false), None);
        assert_eq!(Text::of(b"select 1").successor("select 'ü'", false), None);
        assert_eq!(Text::of(b"select 1").successor("select 'ü'", true).unwrap(), "select 'ü'".as_bytes());
    }
}
