//! Text as people have it: in any encoding, and changed by mail programs, editors and web pages.

use std::io::{self, Read};

use encoding_rs::{Encoding, UTF_16BE, UTF_16LE};
use encoding_rs_io::DecodeReaderBytesBuilder;
use memchr::memchr2;

use crate::{Cause, pipe::Pipe};

/// A paste that lost its line breaks is one line.
pub const LONGEST_LINE: usize = 16 << 20;
const BLOCK: usize = 256 << 10;

/// If the text that starts with `head` is in UTF-16.
pub fn wide_encoding(head: &[u8]) -> Option<&'static Encoding> {
    let pairs = || head.chunks_exact(2).take(64);
    let is_ascii_with =
        |zero: usize| pairs().filter(|pair| pair[zero] == 0 && pair[1 - zero] >= b'\t').count() > 48;
    match Encoding::for_bom(head) {
        Some((encoding, 2)) => Some(encoding),
        _ => [(1, UTF_16LE), (0, UTF_16BE)].into_iter().find(|&(zero, _)| is_ascii_with(zero)).map(|it| it.1),
    }
}

pub fn narrowed<'a>(input: impl Read + 'a, encoding: &'static Encoding) -> impl Read + 'a {
    DecodeReaderBytesBuilder::new().encoding(Some(encoding)).strip_bom(true).build(input)
}

/// UTF-8 if it is valid, and else Windows-1252.
pub fn decoded(bytes: &[u8]) -> String {
    str::from_utf8(bytes)
        .map_or_else(|_| encoding_rs::WINDOWS_1252.decode_without_bom_handling(bytes).0.into(), Into::into)
}

/// Gives each line without its ending, and whether it had one. Calls `pause` whenever the pipe has no more for now.
pub fn follow_lines<S>(
    input: &mut dyn Read,
    pipe: Option<&Pipe>,
    state: &mut S,
    mut take: impl FnMut(&mut S, &[u8], bool) -> Result<(), Cause>,
    mut pause: impl FnMut(&mut S),
) -> Result<(), Cause> {
    let (mut buffer, mut filled, mut searched) = (vec![0; BLOCK], 0, 0);
    // How many have come in a row.
    let mut returns = 0;
    loop {
        if filled == buffer.len() {
            if filled >= LONGEST_LINE {
                return Err(Cause::LineTooLong);
            }
            buffer.resize(2 * filled, 0);
        }
        let read = match input.read(&mut buffer[filled..]) {
            Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
            result => result?,
        };
        if read == 0 {
            (1..returns).try_for_each(|_| take(state, &[], true))?;
            return if filled > 0 { take(state, &buffer[..filled], false) } else { Ok(()) };
        }
        filled += read;
        let mut start = 0;
        while let Some(length) = memchr2(b'\n', b'\r', &buffer[searched..filled]) {
            let end = searched + length;
            // Any returns before a line feed belong to it, and a return alone ends a line too.
            if end > start || returns == 0 {
                (1..std::mem::take(&mut returns)).try_for_each(|_| take(state, &[], true))?;
                take(state, &buffer[start..end], true)?;
            }
            returns = if buffer[end] == b'\r' { returns + 1u64 } else { 0 };
            (start, searched) = (end + 1, end + 1);
        }
        buffer.copy_within(start..filled, 0);
        filled -= start;
        searched = filled;
        if pipe.is_some_and(Pipe::pauses) {
            pause(state);
        }
    }
}

/// Undoes typographic quotes, dashes and spaces, and the entities of a web page.
pub fn plain(line: &[u8]) -> Vec<u8> {
    if line.is_ascii() && !line.contains(&b'&') {
        return line.to_vec();
    }
    let text = decoded(line);
    // UTF-8 that was taken for Windows-1252 and saved again.
    let garbled = text.contains("â€").then(|| encoding_rs::WINDOWS_1252.encode(&text).0);
    let text = garbled.as_deref().and_then(|bytes| str::from_utf8(bytes).ok()).unwrap_or(&text);
    let text = html_escape::decode_html_entities(text);
    let undo = |character| match character {
        '\u{2018}' | '\u{2019}' | '\u{201a}' | '\u{2032}' | '\u{b4}' => Some('\''),
        '\u{201c}' | '\u{201d}' | '\u{201e}' | '\u{2033}' => Some('"'),
        '\u{2010}'..='\u{2015}' | '\u{2212}' => Some('-'),
        '\u{a0}' | '\u{2002}'..='\u{200a}' | '\u{202f}' | '\u{3000}' => Some(' '),
        '\u{feff}' | '\u{200b}' | '\u{ad}' => None,
        other => Some(other),
    };
    text.chars().filter_map(undo).collect::<String>().into_bytes()
}

/// As [`plain`], and without a terminal's colours.
pub fn without_codes(line: &[u8]) -> String {
    let plain = decoded(&plain(line));
    let mut pieces = plain.split('\x1b');
    let first = pieces.next();
    let after_codes =
        pieces.filter_map(|piece| Some(piece.split_once(|it: char| it.is_ascii_alphabetic())?.1));
    first.into_iter().chain(after_codes).collect()
}

/// The rest of the line after a number such as `12 `, `12:`, `12.` or `12 |`, and that number.
pub fn after_line_number(line: &[u8]) -> Option<(u64, &[u8])> {
    let line = line.trim_ascii_start();
    let digits = line.iter().take_while(|byte| byte.is_ascii_digit()).count();
    let number = str::from_utf8(&line[..digits]).ok()?.parse().ok()?;
    match line[digits..] {
        [] => Some((number, &[])),
        [b' ', b'|'] => Some((number, &[])),
        [b' ', b'|', b' ', ref rest @ ..]
        | [b':' | b'.' | b')' | b'|', b' ' | b'\t', ref rest @ ..]
        | [b' ' | b'\t' | b':' | b'|', ref rest @ ..] => Some((number, rest)),
        _ => None,
    }
}

/// The first word, and all that follows it.
pub fn split_word(text: &str) -> (&str, &str) {
    let text = text.trim_start();
    text.split_at(text.find(char::is_whitespace).unwrap_or(text.len()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_kind_of_line_ending_ends_one_line() {
        let mut lines = Vec::new();
        let take = |lines: &mut Vec<_>, line: &[u8], ended| {
            lines.push((decoded(line), ended));
            Ok(())
        };
        follow_lines(&mut &b"a\r\n\r\nb\r\rc\r\r\nd\n\ne"[..], None, &mut lines, take, |_| {}).unwrap();
        let texts: Vec<_> = lines.iter().map(|(text, _)| &text[..]).collect();
        assert_eq!(texts, ["a", "", "b", "", "c", "d", "", "e"]);
        assert_eq!(lines.iter().filter(|(_, ended)| !ended).count(), 1);
    }
}
