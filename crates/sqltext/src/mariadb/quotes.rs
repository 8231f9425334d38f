//! Where a quote ends, which depends on settings of the session that we cannot see.

use memchr::memchr2;

/// The character sets that may introduce a literal, as in `_utf8'a'`.
const CHARACTER_SETS: &str = "binary utf8mb4 utf8 utf8mb3 latin1 armscii8 ascii big5 cp1250 cp1251 cp1256 cp1257 cp850 \
    cp852 cp866 cp932 dec8 eucjpms euckr gb2312 gbk geostd8 greek hebrew hp8 keybcs2 koi8r koi8u latin2 latin5 latin7 \
    macce macroman sjis swe7 tis620 ucs2 ujis utf16 utf16le utf32";

#[derive(Clone, Copy, PartialEq)]
pub enum Reading {
    Escapes,
    /// With `NO_BACKSLASH_ESCAPES`, and in names.
    Plain,
    /// In these a backslash may be a character's second byte. The first is also Big5, and the other cp932.
    Gbk,
    ShiftJis,
}

impl Reading {
    /// `text` starts between two characters.
    fn ends_in_half_a_character(self, text: &[u8]) -> bool {
        let is_first_byte = match self {
            Self::Escapes | Self::Plain => return false,
            Self::Gbk => |byte: u8| matches!(byte, 0x81..=0xfe),
            Self::ShiftJis => |byte: u8| matches!(byte, 0x81..=0x9f | 0xe0..=0xfc),
        };
        text.iter().fold(false, |is_second, &byte| !is_second && is_first_byte(byte))
    }

    /// Just past the quote that closes the one at `opening`.
    pub fn quoted_end(self, sql: &[u8], opening: usize) -> Option<usize> {
        let (quote, mut from) = (sql[opening], opening + 1);
        loop {
            let at =
                from + memchr2(quote, if self == Self::Plain { quote } else { b'\\' }, sql.get(from..)?)?;
            if sql[at] == quote && sql.get(at + 1) != Some(&quote) {
                return Some(at + 1);
            }
            from = at + if sql[at] == b'\\' && self.ends_in_half_a_character(&sql[from..at]) { 1 } else { 2 };
        }
    }
}

pub fn is_introducer(word: &[u8]) -> bool {
    let is_known = |name: &[u8]| CHARACTER_SETS.split(' ').any(|it| name.eq_ignore_ascii_case(it.as_bytes()));
    word.strip_prefix(b"_").is_some_and(is_known)
}
