//! What one line of a text has to do with a hex dump.

use crate::text::split_word;

/// Rows of one dump are all of one family.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Family {
    Gdb,
    /// Its address ends in a colon, and its groups are in the order of the file.
    Xxd,
    /// Oracle, hexdump and od, whose groups are words.
    Words,
    Plain,
}

#[derive(Debug, PartialEq)]
pub struct Row<'a> {
    pub family: Family,
    pub style: &'static str,
    /// Its digits read as hexadecimal, whatever their radix.
    pub address: u64,
    pub address_digits: usize,
    /// In the order printed, in groups of `width`.
    pub bytes: Vec<u8>,
    pub width: usize,
    /// The bytes again, as characters.
    pub text: &'a str,
}

#[derive(Debug, PartialEq)]
pub enum Line<'a> {
    Row(Row<'a>),
    /// Hex digits with no address, in groups of `width` bytes.
    Digits {
        digits: String,
        width: usize,
        is_bytea: bool,
    },
    /// The row before comes so many times more, or until the next address.
    Repeat(Option<u64>),
    /// Oracle's next row may begin with blanks.
    From(u64),
    /// Someone has left rows out.
    Elision,
    Blank,
    Other,
}

pub const ORACLE: &str = "Oracle";
pub const BYTEA: &str = "bytea";
/// A call tree or a log may put so many words before a row.
const MOST_PREFIXES: usize = 8;
/// So long a word is a dump wherever it stands.
const LONG_WORD: usize = 64;

fn is_hex(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

pub fn number(text: &str) -> Option<u64> {
    let digits = text.strip_prefix("0x").unwrap_or(text);
    u64::from_str_radix(digits, 16).ok().filter(|_| is_hex(digits))
}

pub fn bytes_of(digits: &str) -> impl Iterator<Item = u8> {
    let value = |digit: u8| char::from(digit).to_digit(16).unwrap_or_default() as u8;
    digits.as_bytes().as_chunks().0.iter().map(move |&[high, low]| value(high) << 4 | value(low))
}

/// `0x7f10 <buffer+16>: 0x06 0xa2`, perhaps after what is left of the pager's prompt.
fn gdb(line: &str) -> Option<Row<'_>> {
    let is_before_values = |&(at, _): &(usize, &str)| line[at + 1..].trim_start().starts_with("0x");
    let (place, values) = line.split_at(line.match_indices(':').find(is_before_values)?.0);
    let (address, symbol) = split_word(&place[place.find("0x")?..]);
    let values =
        || values[1..].split_whitespace().map_while(|it| it.strip_prefix("0x").filter(|it| is_hex(it)));
    let digits = values().next()?.len();
    let is_row = (symbol.is_empty() || symbol.ends_with('>')) && [2, 4, 8, 16].contains(&digits);
    let bytes = values().take_while(|it| it.len() == digits).flat_map(bytes_of).collect();
    let address = number(address).filter(|_| is_row)?;
    Some(Row {
        family: Family::Gdb,
        style: "gdb",
        address,
        address_digits: 0,
        bytes,
        width: digits / 2,
        text: "",
    })
}

/// od prints octal unless told otherwise: three digits to a byte, or six to a word.
fn group(word: &str, digits: usize, bytes: &mut Vec<u8>) -> Option<()> {
    match digits {
        _ if !is_hex(word) => return None,
        3 => bytes.push(u8::from_str_radix(word, 8).ok()?),
        6 => bytes.extend(u16::from_str_radix(word, 8).ok()?.to_be_bytes()),
        2 | 4 | 8 | 16 | 32 => bytes.extend(bytes_of(word)),
        _ => return None,
    }
    Some(())
}

fn addressed(line: &str) -> Option<Row<'_>> {
    let (first, after) = split_word(line);
    let (place, is_xxd) = first.strip_suffix(':').map_or((first, false), |place| (place, true));
    let (address, digits) = (number(place)?, split_word(after).0.len());
    // Nothing but two spaces marks xxd's text, which may look like hex.
    let after = after.trim_start();
    let end = after
        .find("  ")
        .filter(|_| is_xxd && !(digits == 2 && after.trim_end().ends_with('|')))
        .unwrap_or(after.len());
    let (mut rest, mut bytes, mut groups) = (&after[..end], Vec::new(), 0);
    loop {
        let (word, further) = split_word(rest);
        let is_ragged_end =
            is_xxd && word.len() < digits && word.len().is_multiple_of(2) && further.is_empty();
        if !(word.len() == digits || is_ragged_end) || group(word, digits, &mut bytes).is_none() {
            break;
        }
        (rest, groups) = (further, groups + 1);
    }
    let text = after[end - rest.len()..].trim();
    let is_marked = text.starts_with(['|', '>', '[']);
    if !is_marked && !text.is_empty() && (!is_xxd || !rest.is_empty()) {
        // Text with no mark comes after a full row, and its start may have been taken for hex.
        bytes.truncate(if bytes.len() >= 16 { 16 } else { 0 });
    }
    // Where the address is as wide as a word, only their count tells it from one.
    let stands_out = is_xxd || is_marked || place.len() != digits || (digits, groups) == (8, 4);
    let (family, style) = match text.starts_with('[') {
        _ if is_xxd => (Family::Xxd, "xxd"),
        true => (Family::Words, ORACLE),
        false => (Family::Words, "hexdump or od"),
    };
    let width = if digits.is_multiple_of(3) { digits / 3 } else { digits / 2 };
    let row = Row { family, style, address, address_digits: place.len(), bytes, width, text };
    (place.len() >= 4 && stands_out && !row.bytes.is_empty()).then_some(row)
}

/// Also as a C array has them.
fn digits(line: &str) -> Option<Line<'_>> {
    let words = line.split([' ', '\t', ',']).filter(|word| !word.is_empty());
    let words: Vec<_> = words.map(|word| word.strip_prefix("0x").unwrap_or(word)).collect();
    let (last, others) = words.split_last()?;
    let size = words[0].len();
    let is_even =
        others.iter().all(|word| word.len() == size && size.is_multiple_of(2)) && last.len() <= size;
    let width = if [4, 8, 16].contains(&size) { size / 2 } else { 1 };
    (is_even && words.iter().all(|word| is_hex(word))).then(|| Line::Digits {
        digits: words.concat(),
        width,
        is_bytea: false,
    })
}

/// A `bytea` in psql's output, or a page in InnoDB's error log.
fn embedded(line: &str) -> Option<Line<'_>> {
    let words = || line.split(|it: char| !it.is_ascii_alphanumeric() && it != '\\');
    let bytea = words().find_map(|word| word.rsplit_once("\\x").filter(|it| it.0.len() <= 1 && is_hex(it.1)));
    let digits =
        bytea.map(|it| it.1).or_else(|| words().find(|word| word.len() >= LONG_WORD && is_hex(word)))?;
    Some(Line::Digits { digits: digits.to_owned(), width: 1, is_bytea: bytea.is_some() })
}

pub fn read(line: &str) -> Line<'_> {
    let is_decoration = |it: char| !it.is_ascii_alphanumeric();
    let bare = line.trim_start_matches(is_decoration);
    let after_prefixes = || {
        let rests =
            std::iter::successors(Some(bare), |rest| Some(split_word(rest).1).filter(|it| !it.is_empty()));
        rests.take(MOST_PREFIXES).find_map(|rest| addressed(rest).filter(|row| !row.text.is_empty()))
    };
    if let Some(row) = gdb(line).or_else(after_prefixes).or_else(|| addressed(bare)) {
        return Line::Row(row);
    }
    let words: Vec<_> = bare.split_whitespace().take(6).collect();
    let is_cut = ["...", "…", "snip"].iter().any(|mark| line.contains(mark));
    match words[..] {
        ["Repeat", times, "times"] => times.parse().map_or(Line::Other, |times| Line::Repeat(Some(times))),
        ["Dump", "of", "memory", "from", address, ..] => number(address).map_or(Line::Other, Line::From),
        [] if line.trim_end().ends_with('*') && line.matches('*').count() == 1 => Line::Repeat(None),
        [] if !is_cut => Line::Blank,
        _ => match digits(bare.trim_end_matches(is_decoration)).or_else(|| embedded(line)) {
            Some(digits) => digits,
            None if is_cut => Line::Elision,
            None => Line::Other,
        },
    }
}

/// Without the colours that gdb and xxd add on a terminal.
pub fn uncoloured(line: &str) -> String {
    let mut pieces = line.split("\x1b[");
    let start = pieces.next().unwrap_or_default();
    let rest = pieces.map(|it| it.split_once(|end: char| end.is_ascii_alphabetic()).map_or("", |it| it.1));
    [start].into_iter().chain(rest).collect()
}
