//! Keeps text from a database or a file from acting on the terminal or the page that shows it.

use std::fmt;
use std::io::{self, BufWriter, Write};

use serde::Serialize;

/// Control characters, and those that break lines or reorder the text around them.
pub(crate) fn is_unprintable(character: char) -> bool {
    character.is_control()
        || matches!(
            character,
            '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}'
        )
}

/// `text` on one line, with control, escape and bidirectional characters spelled out, as `\x1b`.
pub fn printable(text: &str) -> String {
    Printable(text).to_string()
}

/// Displays as [`printable`] gives it.
pub(crate) struct Printable<'a>(pub &'a str);

impl fmt::Display for Printable<'_> {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        if self.0.bytes().all(|byte| (b' '..=b'~').contains(&byte)) {
            return out.write_str(self.0);
        }
        self.0.chars().try_for_each(|character| match character {
            _ if !is_unprintable(character) => write!(out, "{character}"),
            '\n' | '\r' | '\t' => write!(out, "{}", character.escape_default()),
            ..='\u{ff}' => write!(out, "\\x{:02x}", u32::from(character)),
            _ => write!(out, "{}", character.escape_unicode()),
        })
    }
}

/// Displays as [`printable`] gives it, and as text in HTML or XML, also within quotes.
pub(crate) struct Markup<'a>(pub &'a str);

impl fmt::Display for Markup<'_> {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        printable(self.0).chars().try_for_each(|character| match character {
            '"' => out.write_str("&quot;"),
            '<' | '>' | '&' | '\'' => write!(out, "&#{};", u32::from(character)),
            // XML has no place for these.
            '\u{fffe}' | '\u{ffff}' => out.write_str("\u{fffd}"),
            _ => write!(out, "{character}"),
        })
    }
}

/// Adds `value` as one line of JSON, with nothing in it that a terminal would act on.
pub fn json_line(value: &impl Serialize, out: &mut String) {
    let line = serde_json::to_string(value).expect("our own values can be serialised");
    if line.bytes().all(|byte| byte <= b'~') {
        out.push_str(&line);
    } else {
        let spell =
            |it: char| if is_unprintable(it) { format!("\\u{:04x}", u32::from(it)) } else { it.into() };
        out.extend(line.chars().map(spell));
    }
    out.push('\n');
}

/// Passes on the JSON that `serialize` writes, with `\u` escapes for the `unwanted` characters.
pub(crate) fn write_json(
    out: &mut dyn Write,
    unwanted: fn(char) -> bool,
    serialize: impl FnOnce(&mut JsonEscaper) -> serde_json::Result<()>,
) -> io::Result<()> {
    let mut escaper = JsonEscaper { out: BufWriter::new(out), unwanted };
    serialize(&mut escaper)?;
    escaper.flush()
}

pub(crate) struct JsonEscaper<'a> {
    out: BufWriter<&'a mut dyn Write>,
    unwanted: fn(char) -> bool,
}

impl Write for JsonEscaper<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        // serde_json writes whole characters, and a raw newline only as layout.
        let text = str::from_utf8(bytes).map_err(io::Error::other)?;
        let mut written = 0;
        for (at, character) in text.char_indices().filter(|&(_, it)| it != '\n' && (self.unwanted)(it)) {
            self.out.write_all(&bytes[written..at])?;
            write!(self.out, "\\u{:04x}", u32::from(character))?;
            written = at + character.len_utf8();
        }
        self.out.write_all(&bytes[written..])?;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.out.flush()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_could_act_is_spelled_out() {
        assert_eq!(
            printable("a\x1b[2J\u{9b}\x7f\r\n\u{202e}é 表 \\d"),
            r"a\x1b[2J\x9b\x7f\r\n\u{202e}é 表 \d"
        );
    }
}
