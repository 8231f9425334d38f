//! What one line of a tool's output is.

use waitscope_model::Nanos;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tool {
    Bcc,
    Bpftrace,
    SystemTap,
    DTrace,
}

impl Tool {
    pub fn name(self) -> &'static str {
        ["bcc", "bpftrace", "SystemTap", "DTrace"][self as usize]
    }

    /// What its scripts mostly count in.
    pub fn usual_unit(self) -> Nanos {
        if matches!(self, Self::Bcc | Self::SystemTap) { 1000 } else { 1 }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Header {
    pub tool: Tool,
    /// What it says of the values.
    pub title: String,
}

/// In the table's own unit.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Values {
    /// From the first up to the second.
    Between(u64, u64),
    /// Up to where the next row begins.
    From(u64),
    Over(u64),
    Negative,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Line {
    Begin,
    End,
    Header(Header),
    Row(Values, u64),
    /// It has a row's bar, and not its numbers.
    BadRow,
    /// SystemTap's mark for empty rows.
    Elision,
    Blank,
    Other,
}

impl Line {
    /// `text` has no spaces at its ends.
    pub fn of(text: &str) -> Self {
        match text {
            "" => Self::Blank,
            "~" => Self::Elision,
            _ if text.eq_ignore_ascii_case("<begin record>") => Self::Begin,
            _ if text.eq_ignore_ascii_case("<end record>") => Self::End,
            _ => header(text).map(Self::Header).or_else(|| row(text)).unwrap_or(Self::Other),
        }
    }
}

fn header(text: &str) -> Option<Header> {
    let of = |tool, title: &str| Some(Header { tool, title: title.trim().to_owned() });
    let words: Vec<_> = text.split_whitespace().collect();
    match words[..] {
        [ref title @ .., ":", "count", "distribution"] => of(Tool::Bcc, &title.join(" ")),
        ["value", _, "Distribution", _, "count"] => of(Tool::DTrace, ""),
        ["value", rule, "count"] if rule.starts_with('|') => of(Tool::SystemTap, ""),
        _ if text.starts_with('@') => of(Tool::Bpftrace, text.strip_suffix(':')?),
        _ => None,
    }
}

/// bpftrace writes 2048 as 2K.
fn number(text: &str) -> Option<u64> {
    let text = text.trim();
    match "KMGTPE".chars().zip(1..).find_map(|(suffix, power)| Some((text.strip_suffix(suffix)?, power))) {
        Some((digits, power)) => digits.parse::<u64>().ok()?.checked_mul(1 << (10 * power)),
        None => text.parse().ok(),
    }
}

fn row(text: &str) -> Option<Line> {
    let (before, after) = text.split_once('|')?;
    let bar_length = after.find(|it: char| !"*@+ \t|".contains(it)).unwrap_or(after.len());
    let (before, count_after) = (before.trim(), &after[bar_length..]);
    let parsed = match before.rsplit_once([':', ')', ']']) {
        Some((_, count)) if count_after.is_empty() => {
            let values = before[..before.len() - count.len()].trim_end_matches(':').trim();
            bracketed(values).or_else(|| arrowed(values)).zip(count.trim().parse().ok())
        }
        _ => single(before).zip(count_after.parse().ok()),
    };
    let could_be = before.starts_with(|it: char| it.is_ascii_digit() || it == '[')
        || after.contains("@@")
        || after.contains("**");
    parsed.map(|(values, count)| Line::Row(values, count)).or(could_be.then_some(Line::BadRow))
}

/// bpftrace's `[4, 8)`, `[1]` and `[64, ...)`.
fn bracketed(text: &str) -> Option<Values> {
    if text.starts_with("(...") || text.starts_with("[-") {
        return Some(Values::Negative);
    }
    let inner = text.strip_prefix('[')?.strip_suffix([')', ']'])?;
    let (from, to) = inner.split_once(',').unwrap_or((inner, inner));
    if to.trim().starts_with("..") {
        return Some(Values::Over(number(from)?));
    }
    between(number(from)?, number(to)?.checked_add(text.ends_with(']').into())?)
}

/// bcc's `4 -> 7`, and `5` in a linear table.
fn arrowed(text: &str) -> Option<Values> {
    match text.split_once("->") {
        Some((from, to)) => between(number(from)?, number(to)?.checked_add(1)?),
        None => number(text).map(Values::From),
    }
}

fn between(from: u64, to: u64) -> Option<Values> {
    (from < to).then_some(Values::Between(from, to))
}

/// SystemTap's and DTrace's.
fn single(text: &str) -> Option<Values> {
    if let Some(below) = text.strip_prefix('<') {
        return Some(number(below).and_then(|to| between(0, to)).unwrap_or(Values::Negative));
    }
    match text.strip_prefix('>') {
        Some(over) => number(over.trim_start_matches('=')).map(Values::Over),
        None if text.strip_prefix('-').and_then(number).is_some() => Some(Values::Negative),
        None => number(text).map(Values::From),
    }
}

/// The unit of time that a title such as `@usecs[sda]` or `query latency (ms)` names.
pub fn unit_in(title: &str) -> Option<Nanos> {
    let unit = |word: &str| match word.strip_suffix("ond").or(word.strip_suffix("onds")).unwrap_or(word) {
        "ns" | "nsec" | "nsecs" | "nanosec" | "nanosecs" | "nanos" => Some(1),
        "us" | "µs" | "usec" | "usecs" | "microsec" | "microsecs" | "micros" => Some(1000),
        "ms" | "msec" | "msecs" | "millisec" | "millisecs" | "millis" => Some(1_000_000),
        "sec" | "secs" => Some(1_000_000_000),
        _ => None,
    };
    title.to_lowercase().split(|it: char| !it.is_alphabetic()).find_map(unit)
}

/// Whether a title names something else than time.
pub fn is_of_sizes(title: &str) -> bool {
    let is_size =
        |word: &str| word.ends_with("bytes") || ["kb", "size", "sizes", "runqlen", "runqocc"].contains(&word);
    unit_in(title).is_none() && title.to_lowercase().split(|it: char| !it.is_alphabetic()).any(is_size)
}
