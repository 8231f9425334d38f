//! Finds where quoted things and comments end. `None` means that the text ends first.

use memchr::{memchr, memchr2, memmem};

pub fn is_space(byte: u8) -> bool {
    matches!(byte, b' ' | b'\t'..=b'\r')
}

/// The end of a string whose content starts at `at`, with any parts continued on later lines.
pub fn string_end(sql: &[u8], mut at: usize, backslash_escapes: bool) -> Option<usize> {
    let escape = if backslash_escapes { b'\\' } else { b'\'' };
    loop {
        at += memchr2(b'\'', escape, sql.get(at..)?)?;
        if sql[at] == b'\\' || sql.get(at + 1) == Some(&b'\'') {
            at += 2;
        } else if let Some(content) = continuation(sql, at + 1) {
            at = content;
        } else {
            return Some(at + 1);
        }
    }
}

/// Where a string goes on, if only whitespace with a line break lies between `at` and a quote.
fn continuation(sql: &[u8], mut at: usize) -> Option<usize> {
    let mut on_new_line = false;
    loop {
        match sql[at..] {
            [b'\'', ..] if on_new_line => return Some(at + 1),
            [b'-', b'-', ..] => at = line_end(sql, at),
            [byte, ..] if is_space(byte) => {
                on_new_line |= matches!(byte, b'\n' | b'\r');
                at += 1;
            }
            _ => return None,
        }
    }
}

/// The end of a quoted name whose content starts at `at`.
pub fn name_end(sql: &[u8], mut at: usize) -> Option<usize> {
    loop {
        at += memchr(b'"', &sql[at..])? + 1;
        if sql.get(at) != Some(&b'"') {
            return Some(at);
        }
        at += 1;
    }
}

/// The `$tag$` that `sql` starts with.
pub fn dollar_tag(sql: &[u8]) -> Option<&[u8]> {
    let tag = sql.strip_prefix(b"$")?;
    let len = tag.iter().position(|&byte| !(byte.is_ascii_alphanumeric() || byte == b'_' || byte >= 0x80))?;
    (tag[len] == b'$' && !tag[0].is_ascii_digit()).then(|| &sql[..len + 2])
}

/// The end of a string whose content starts at `at`, after its opening `tag`.
pub fn dollar_string_end(sql: &[u8], at: usize, tag: &[u8]) -> Option<usize> {
    memmem::find(&sql[at..], tag).map(|len| at + len + tag.len())
}

pub fn line_end(sql: &[u8], at: usize) -> usize {
    memchr2(b'\n', b'\r', &sql[at..]).map_or(sql.len(), |len| at + len)
}

/// The end of the `/*` comment at `at`. Such comments nest.
pub fn comment_end(sql: &[u8], mut at: usize) -> Option<usize> {
    let mut depth = 0usize;
    loop {
        at += memchr2(b'/', b'*', &sql[at..])?;
        match sql[at..] {
            [b'/', b'*', ..] => (depth, at) = (depth + 1, at + 2),
            [b'*', b'/', ..] if depth == 1 => return Some(at + 2),
            [b'*', b'/', ..] => (depth, at) = (depth - 1, at + 2),
            _ => at += 1,
        }
    }
}
