//! One event, as Pin writes it or as Frits Hoogland's sed filters shorten it:
//!
//! ```text
//! 158 | Call 0x5b2bda1 /bin/oracle:caller+0x01 -> 0x5b32990 /bin/oracle:callee(0x1, 0x2, ...)
//! 172 | Return 0x5b34d77 /bin/oracle:callee+0x23e7 returns: 0x1
//!     | > callee(0x1, 0x2, ...)
//!     | < callee+0x23e7 returns: 0x1
//! ```

use crate::text::split_word;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Call,
    Tail,
    Return,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Location<'a> {
    pub module: Option<&'a str>,
    /// Without symbols, the address.
    pub name: &'a str,
    /// With the offset into it, if there is one.
    pub whole: &'a str,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Event<'a> {
    pub kind: Kind,
    /// The bars before it.
    pub level: usize,
    pub caller: Option<Location<'a>>,
    pub function: Location<'a>,
    pub values: Vec<u64>,
}

const MARKERS: [(&str, Kind); 6] = [
    ("Call", Kind::Call),
    ("Tailcall", Kind::Tail),
    ("Return", Kind::Return),
    (">", Kind::Call),
    ("<>", Kind::Tail),
    ("<", Kind::Return),
];

/// C++ streams write 0 with no prefix.
fn number(text: &str) -> Option<u64> {
    let text = text.trim();
    if text == "0" { Some(0) } else { u64::from_str_radix(text.strip_prefix("0x")?, 16).ok() }
}

fn named<'a>(module: Option<&'a str>, whole: &'a str) -> Option<Location<'a>> {
    let name =
        whole.rsplit_once('+').filter(|(_, offset)| number(offset).is_some()).map_or(whole, |(name, _)| name);
    (!name.is_empty() && !name.contains(char::is_whitespace)).then_some(Location { module, name, whole })
}

/// `0xADDRESS [PATH:NAME[+0xOFFSET]] [(FILE:LINE)]`
fn location(text: &str) -> Option<Location<'_>> {
    let (address, rest) = split_word(text);
    number(address)?;
    let rest =
        rest.trim_end().strip_suffix(')').and_then(|it| it.rsplit_once(" (")).map_or(rest, |it| it.0).trim();
    if rest.is_empty() {
        return named(None, address);
    }
    let folder_ends = rest.rfind(['/', '\\']).map_or(0, |at| at + 1);
    let (module, whole) = rest[folder_ends..].split_once(':')?;
    named(Some(module), whole)
}

/// Takes what follows a marker, and gives what follows the event.
fn body(kind: Kind, is_short: bool, text: &str) -> Option<(Event<'_>, &str)> {
    let place = |text| if is_short { named(None, str::trim(text)) } else { location(text) };
    let (caller, function, values, rest) = if kind == Kind::Return {
        let (function, rest) = text.split_once("returns:")?;
        let (value, rest) = split_word(rest);
        (None, place(function)?, vec![number(value)?], rest)
    } else {
        let (call, rest) = text.split_once("...)")?;
        let (call, arguments) = call.rsplit_once('(')?;
        let values =
            arguments.split(',').filter(|it| !it.trim().is_empty()).map(number).collect::<Option<_>>()?;
        let (caller, callee) = if is_short { None } else { Some(call.split_once("->")?) }.unzip();
        let caller = caller.map_or(Some(None), |it| location(it).map(Some))?;
        (caller, place(callee.unwrap_or(call))?, values, rest)
    };
    Some((Event { kind, level: 0, caller, function, values }, rest))
}

/// The first event in `text`, and what follows it: a web page may have joined two lines. Anything before
/// its bars is passed over, such as the count of instructions, a line's number or a mail's quoting.
pub fn next(mut text: &str) -> Option<(Event<'_>, &str)> {
    const MOST_TRIES: usize = 8;
    let (mut level, mut tries) = (0, 0);
    while tries < MOST_TRIES {
        let (first, rest) = Some(split_word(text)).filter(|(first, _)| !first.is_empty())?;
        if let Some(&(marker, kind)) =
            MARKERS.iter().find(|(marker, _)| first.rsplit(':').next() == Some(marker))
        {
            if let Some((event, rest)) = body(kind, marker.len() <= 2, rest) {
                return Some((Event { level, ..event }, rest));
            }
            tries += 1;
        }
        (level, text) = (if first.ends_with('|') { level + first.matches('|').count() } else { 0 }, rest);
    }
    None
}

/// Whether this, which holds no event, may be the start of one.
pub fn may_start_event(text: &str) -> bool {
    let is_lead = |it: &&str| *it == "|" || it.bytes().all(|byte| byte.is_ascii_digit());
    let mut words = text.split_whitespace().skip_while(is_lead);
    match (words.next(), words.next()) {
        (None, _) => text.contains('|'),
        (Some("Call" | "Tailcall" | "Return"), next) => next.is_none_or(|it| it.starts_with("0x")),
        (Some(">" | "<>" | "<"), _) => text.contains('|') || text.contains("0x"),
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn symbols_and_source_lines_are_optional() {
        let function =
            |line| next(line).map(|(it, _)| (it.level, it.function.module, it.function.name, it.values));
        let with_lines = "7 | Call 0x10 /a b/x:f+0x1 (/src/f.c:3) -> 0x20 /a b/x:g (/src/g.c:9)(0, 0x2, ...)";
        assert_eq!(function(with_lines), Some((1, Some("x"), "g", vec![0, 2])));
        assert_eq!(function("Call 0x10 -> 0x20(0x1, 0, ...)"), Some((0, None, "0x20", vec![1, 0])));
        assert_eq!(function("> | | < g+0x0a returns: 0xff"), Some((2, None, "g", vec![255])));
        assert_eq!(function("Call me when it returns: 0"), None);
    }
}
