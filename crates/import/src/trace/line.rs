//! The lines of an extended SQL trace. The common ones are read in one pass if they are as Oracle wrote them.

use memchr::{memchr, memmem};
use waitscope_model::{CallSums, Nanos, Phase};

/// No call or wait takes a year. A longer one is a damaged figure.
const LONGEST_MICROSECONDS: u64 = 1 << 45;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Call {
    pub cursor: u64,
    pub phase: Phase,
    /// With its recursive calls.
    pub sums: CallSums,
    pub depth: u64,
    pub optimizer_goal: u8,
    pub plan_hash: Option<u64>,
    pub end: Option<Nanos>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct WaitOf<Text> {
    pub cursor: u64,
    pub name: Text,
    pub nanos: Nanos,
    /// All that follows its length.
    pub parameters: Text,
    pub end: Option<Nanos>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Introduction {
    pub cursor: u64,
    pub length: usize,
    pub depth: u64,
    pub user: u32,
    pub command: u64,
    pub hash_value: Option<u64>,
    pub sql_id: Option<[u8; 13]>,
    /// The error, if it could not be parsed.
    pub error: Option<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum LineOf<Text> {
    Call(Call),
    Wait(WaitOf<Text>),
    /// A call with no cursor, by its name: one on a LOB, or the execution of a remote procedure.
    Cursorless(Text, Call),
    RemoteCall(Text),
    /// The statement's text follows.
    Introduction(Introduction),
    Stat(u64, Text),
    Binds(Option<u64>),
    TransactionEnd {
        commits_changes: bool,
    },
    Error {
        cursor: u64,
        code: u64,
    },
    /// What follows `***`.
    Marker(Text),
    /// It says nothing that is used.
    Filler,
}

pub type Wait<'a> = WaitOf<&'a [u8]>;
pub type Line<'a> = LineOf<&'a [u8]>;

impl<Text: Copy> LineOf<Text> {
    /// The same line, with its texts held in another way.
    #[inline(always)]
    pub fn map<Other>(&self, mut hold: impl FnMut(Text) -> Other) -> LineOf<Other> {
        match *self {
            Self::Call(call) => LineOf::Call(call),
            Self::Wait(WaitOf { cursor, name, nanos, parameters, end }) => {
                LineOf::Wait(WaitOf { cursor, name: hold(name), nanos, parameters: hold(parameters), end })
            }
            Self::Cursorless(name, call) => LineOf::Cursorless(hold(name), call),
            Self::RemoteCall(text) => LineOf::RemoteCall(hold(text)),
            Self::Introduction(introduction) => LineOf::Introduction(introduction),
            Self::Stat(cursor, text) => LineOf::Stat(cursor, hold(text)),
            Self::Binds(cursor) => LineOf::Binds(cursor),
            Self::TransactionEnd { commits_changes } => LineOf::TransactionEnd { commits_changes },
            Self::Error { cursor, code } => LineOf::Error { cursor, code },
            Self::Marker(text) => LineOf::Marker(hold(text)),
            Self::Filler => LineOf::Filler,
        }
    }
}

/// The digits that `text` starts with, and the rest. Too many give the largest number.
#[inline(always)]
pub fn number(text: &[u8]) -> Option<(u64, &[u8])> {
    // Most figures have one digit.
    if let [digit @ b'0'..=b'9', b',' | b' ', ..] = *text {
        return Some((u64::from(digit - b'0'), &text[1..]));
    }
    let (mut value, mut length) = (0u64, 0);
    // Cursor numbers and times are long, so they are taken eight digits at once.
    loop {
        let digits = word_at(text, length) ^ 0x3030_3030_3030_3030;
        let count = ((digits.wrapping_add(0x7676_7676_7676_7676) | digits) & 0x8080_8080_8080_8080)
            .trailing_zeros() as usize
            / 8;
        let digits = digits.unbounded_shl(64 - 8 * count as u32);
        let pairs = digits.wrapping_mul(10).wrapping_add(digits >> 8) & 0x00ff_00ff_00ff_00ff;
        let fours = pairs.wrapping_mul(100).wrapping_add(pairs >> 16) & 0x0000_ffff_0000_ffff;
        value = value.saturating_mul(POWERS[count]).saturating_add((fours & 0xffff) * 10_000 + (fours >> 32));
        length += count;
        if count < 8 {
            return (length > 0).then(|| (value, &text[length..]));
        }
    }
}

/// Eight bytes, with zeros past the end.
#[inline(always)]
fn word_at(text: &[u8], at: usize) -> u64 {
    match (text[at..].first_chunk(), text.last_chunk()) {
        (Some(&bytes), _) => u64::from_le_bytes(bytes),
        (None, Some(&last)) => u64::from_le_bytes(last).unbounded_shr(8 * (at + 8 - text.len()) as u32),
        (None, None) => text[at..].iter().rev().fold(0, |word, &byte| word << 8 | u64::from(byte)),
    }
}

const POWERS: [u64; 9] = [1, 10, 100, 1000, 10_000, 100_000, 1_000_000, 10_000_000, 100_000_000];

#[inline(always)]
pub fn after<'a>(text: &'a [u8], key: &[u8]) -> Option<(u64, &'a [u8])> {
    number(text.strip_prefix(key)?)
}

#[inline(always)]
fn cursor(text: &[u8]) -> Option<(u64, &[u8])> {
    let Some(hex) = text.strip_prefix(b"0x") else { return number(text) };
    let (digits, rest) = hex.split_at(hex.iter().take_while(|byte| byte.is_ascii_hexdigit()).count());
    Some((u64::from_str_radix(str::from_utf8(digits).ok()?, 16).ok()?, rest))
}

/// The number of `key=`, wherever that stands as a word.
pub fn field(text: &[u8], key: &str) -> Option<u64> {
    let starts_word = |at: &usize| *at == 0 || matches!(text[at - 1], b' ' | b'\t' | b',' | b':' | b'(');
    let value = |at: usize| {
        text[at + key.len()..].strip_prefix(b"=").and_then(|rest| number(rest.trim_ascii_start()))
    };
    memmem::find_iter(text, key).filter(starts_word).find_map(value).map(|(value, _)| value)
}

#[inline(always)]
fn length(microseconds: u64) -> Option<i64> {
    (microseconds < LONGEST_MICROSECONDS).then_some(microseconds as i64 * 1000)
}

#[inline(always)]
fn instant(microseconds: u64) -> Option<Nanos> {
    microseconds.checked_mul(1000).filter(|&nanos| nanos < 1 << 62)
}

/// `None` for anything unusual, such as a second line joined to it.
#[inline(always)]
pub fn as_written(line: &[u8]) -> Option<Line<'_>> {
    match *line.first()? {
        b'W' => written_wait(line.strip_prefix(b"WAIT #")?),
        b'F' => written_call(Phase::Fetch, line.strip_prefix(b"FETCH #")?),
        b'E' => written_call(Phase::Execute, line.strip_prefix(b"EXEC #")?),
        b'C' => written_call(Phase::Close, line.strip_prefix(b"CLOSE #")?),
        b'P' => match line.strip_prefix(b"PARSE #") {
            Some(rest) => written_call(Phase::Parse, rest),
            None => written_introduction(line.strip_prefix(b"PARSING IN CURSOR #")?),
        },
        b'B' => cursor(line.strip_prefix(b"BINDS #")?)
            .filter(|(_, rest)| rest == b":")
            .map(|it| Line::Binds(Some(it.0))),
        b'S' => {
            let (cursor, rest) = cursor(line.strip_prefix(b"STAT #")?)?;
            (rest.starts_with(b" id=")
                && rest.ends_with(b"'")
                && memchr::memchr_iter(b'\'', rest).count() == 2)
                .then_some(Line::Stat(cursor, rest))
        }
        b'X' => {
            let (rolls_back, rest) = after(line, b"XCTEND rlbk=")?;
            let (read_only, rest) = after(rest, b", rd_only=")?;
            let is_whole = rest.is_empty() || after(rest, b", tim=")?.1.is_empty();
            is_whole.then_some(Line::TransactionEnd { commits_changes: rolls_back == 0 && read_only == 0 })
        }
        b'=' => (line == b"=====================").then_some(Line::Filler),
        _ => None,
    }
}

#[inline(always)]
fn written_call(phase: Phase, text: &[u8]) -> Option<Line<'_>> {
    let (cursor, rest) = cursor(text)?;
    let (cpu, rest) = after(rest, b":c=")?;
    let (elapsed, mut rest) = after(rest, b",e=")?;
    let sums = CallSums { count: 1, cpu: length(cpu)?, elapsed: length(elapsed)?, ..CallSums::default() };
    let mut call = Call { cursor, phase, sums, depth: 0, optimizer_goal: 0, plan_hash: None, end: None };
    // A macro, so that each key is compared as a constant.
    macro_rules! take {
        ($key:literal) => {
            after(rest, $key).filter(|&(value, _)| value < 1 << 62).map(|(value, after)| {
                rest = after;
                value as i64
            })
        };
    }
    if phase == Phase::Close {
        (call.depth, _) = (take!(b",dep=")? as u64, take!(b",type=")?);
    } else {
        let sums = &mut call.sums;
        (sums.disk, sums.query, sums.current) = (take!(b",p=")?, take!(b",cr=")?, take!(b",cu=")?);
        (sums.misses, sums.rows) = (take!(b",mis=")?, take!(b",r=")?);
        (call.depth, call.optimizer_goal) = (take!(b",dep=")? as u64, take!(b",og=")? as u8);
        call.plan_hash = take!(b",plh=").map(|hash| hash as u64);
    }
    call.end = Some(instant(take!(b",tim=")? as u64)?);
    rest.is_empty().then_some(Line::Call(call))
}

#[inline(always)]
fn written_wait(text: &[u8]) -> Option<Line<'_>> {
    /// Two waits on one line are longer than this.
    const SURELY_ALONE: usize = 130;
    let (cursor, rest) = cursor(text)?;
    let rest = rest.strip_prefix(b": nam='")?;
    let (name, rest) = rest.split_at(memchr(b'\'', rest)?);
    let (elapsed, rest) = after(rest, b"' ela= ")?;
    let (parameters, time) = rest.split_at(memchr::memrchr(b'=', rest)?.checked_sub(4)?);
    let (end, nothing) = after(time, b" tim=")?;
    if !nothing.is_empty() || memchr(b':', parameters).is_some() || parameters.len() > SURELY_ALONE {
        return None;
    }
    Some(Line::Wait(Wait {
        cursor,
        name,
        nanos: length(elapsed)? as Nanos,
        parameters,
        end: Some(instant(end)?),
    }))
}

#[inline(always)]
fn written_introduction(text: &[u8]) -> Option<Line<'_>> {
    let (cursor, rest) = cursor(text)?;
    let (length, rest) = after(rest, b" len=")?;
    let (depth, rest) = after(rest, b" dep=")?;
    let (user, rest) = after(rest, b" uid=")?;
    let (command, rest) = after(rest, b" oct=")?;
    let (hash_value, rest) = after(after(after(rest, b" lid=")?.1, b" tim=")?.1, b" hv=")?;
    let address = rest.strip_prefix(b" ad='")?;
    let sql_id = match &address[memchr(b'\'', address)? + 1..] {
        [] => None,
        rest => Some(rest.strip_prefix(b" sqlid='")?.strip_suffix(b"'")?.try_into().ok()?),
    };
    let (length, user, hash_value) = (length as usize, user as u32, Some(hash_value));
    Some(Line::Introduction(Introduction {
        cursor,
        length,
        depth,
        user,
        command,
        hash_value,
        sql_id,
        error: None,
    }))
}

/// Reads a line whose spaces may have changed, with anything after it.
pub fn leniently(line: &[u8]) -> Option<Line<'_>> {
    if let Some(marker) = line.strip_prefix(b"***") {
        return Some(Line::Marker(marker.trim_ascii()));
    }
    let word = line.split(|&byte| byte == b'#' || byte == b':').next()?;
    let rest = line.get(word.len() + 1..).unwrap_or_default();
    let words: Vec<_> = word.split(u8::is_ascii_whitespace).filter(|word| !word.is_empty()).collect();
    let numbered_call = |phase| {
        cursor(rest)
            .and_then(|(cursor, rest)| lenient_call(cursor, phase, rest))
            .filter(|it| it.end.is_some())
    };
    Some(match words[..] {
        [b"PARSE"] => Line::Call(numbered_call(Phase::Parse)?),
        [b"EXEC"] => Line::Call(numbered_call(Phase::Execute)?),
        [b"FETCH"] => Line::Call(numbered_call(Phase::Fetch)?),
        [b"CLOSE" | b"UNMAP"] | [b"SORT", b"UNMAP"] => Line::Call(numbered_call(Phase::Close)?),
        [b"WAIT"] => lenient_wait(rest)?,
        [b"PARSING", b"IN", b"CURSOR"] => lenient_introduction(rest, None)?,
        [b"PARSE", b"ERROR"] => lenient_introduction(rest, Some(field(rest, "err")?))?,
        [b"STAT"] => cursor(rest)
            .filter(|(_, rest)| field(rest, "cnt").is_some())
            .map(|(cursor, rest)| Line::Stat(cursor, rest))?,
        [b"BINDS"] => Line::Binds(Some(cursor(rest)?.0)),
        [b"ERROR"] => Line::Error { cursor: cursor(rest)?.0, code: field(rest, "err")? },
        [b"XCTEND", ..] => Line::TransactionEnd {
            commits_changes: (field(line, "rlbk")?, field(line, "rd_only")?) == (0, 0),
        },
        [b"RPC", b"CALL"] => Line::RemoteCall(rest),
        [b"RPC", b"BINDS"] => Line::Binds(None),
        [b"RPC", b"EXEC"] => Line::Cursorless(b"RPC", lenient_call(0, Phase::Execute, rest)?),
        [name] if name.starts_with(b"LOB") && name.iter().all(u8::is_ascii_uppercase) => {
            Line::Cursorless(name, lenient_call(0, Phase::Execute, rest).filter(|call| call.end.is_some())?)
        }
        [b"APPNAME", ..] => Line::Marker(line),
        [b"END", b"OF", b"STMT", ..] => Line::Filler,
        _ if line.starts_with(b"=====") => Line::Filler,
        _ => return None,
    })
}

fn lenient_call(cursor: u64, phase: Phase, text: &[u8]) -> Option<Call> {
    let count = |key| field(text, key).unwrap_or(0).min(1 << 62) as i64;
    let (cpu, elapsed) = (length(field(text, "c")?)?, length(field(text, "e")?)?);
    let (disk, query, current, rows, misses) =
        (count("p"), count("cr"), count("cu"), count("r"), count("mis"));
    Some(Call {
        cursor,
        phase,
        sums: CallSums { count: 1, cpu, elapsed, disk, query, current, rows, misses },
        depth: count("dep") as u64,
        optimizer_goal: count("og") as u8,
        plan_hash: field(text, "plh"),
        end: field(text, "tim").and_then(instant),
    })
}

fn lenient_wait(text: &[u8]) -> Option<Line<'_>> {
    let (cursor, rest) = cursor(text)?;
    let rest = &rest[memmem::find(rest, b"nam=")? + 4..];
    let (name, rest) = rest.split_at(memmem::find(rest, b"ela=")?);
    let name = name.trim_ascii();
    let name = name.get(1..name.len().checked_sub(1)?)?;
    // Quotes that turned into something longer would make another event of it.
    name.first().filter(|first| first.is_ascii_alphanumeric())?;
    let (elapsed, parameters) = number(rest[4..].trim_ascii_start())?;
    let end = field(parameters, "tim").and_then(instant);
    // Only 9i writes no time, and it names its parameters by number. Any other such line is cut short.
    let is_whole =
        end.is_some() || field(parameters, "p3").is_some() && memmem::find(parameters, b"obj#").is_none();
    is_whole.then_some(Line::Wait(Wait { cursor, name, nanos: length(elapsed)? as Nanos, parameters, end }))
}

fn lenient_introduction(text: &[u8], error: Option<u64>) -> Option<Line<'_>> {
    let (cursor, rest) = cursor(text)?;
    let id = memmem::find(rest, b"sqlid=").and_then(|at| rest.get(at + 7..)?.first_chunk::<13>().copied());
    Some(Line::Introduction(Introduction {
        cursor,
        length: field(rest, "len")? as usize,
        depth: field(rest, "dep")?,
        user: field(rest, "uid")? as u32,
        command: field(rest, "oct").unwrap_or(0),
        hash_value: field(rest, "hv"),
        sql_id: id.filter(|id| id.iter().all(u8::is_ascii_alphanumeric)),
        error,
    }))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn a_number_is_read_as_the_library_reads_it(value: u64, shift in 0..64u32, rest in "[^0-9].{0,9}|") {
            let text = format!("{}{rest}", value >> shift);
            prop_assert_eq!(number(text.as_bytes()), Some((value >> shift, rest.as_bytes())));
        }
    }

    #[test]
    fn the_quick_way_gives_what_the_lenient_one_gives() {
        for line in [
            "FETCH #0x7f2a:c=1,e=2,p=3,cr=4,cu=5,mis=6,r=7,dep=8,og=1,plh=9,tim=1354314105693491",
            "EXEC #2:c=0,e=62,p=0,cr=0,cu=0,mis=0,r=0,dep=1,og=1,tim=789991641167",
            "CLOSE #140641987987624:c=3,e=4,dep=0,type=1,tim=5793511831927",
            "PARSING IN CURSOR #3 len=12 dep=2 uid=7 oct=6 lid=0 tim=78 hv=26 ad='6b' sqlid='a5ks9fhw2v9s1'",
            "XCTEND rlbk=0, rd_only=0, tim=7783372517519",
            "STAT #2 id=1 cnt=1 pid=0 pos=1 obj=0 op='FAST DUAL  (cr=0 pr=0 pw=0 time=3 us)'",
        ] {
            assert!(as_written(line.as_bytes()).is_some(), "{line}");
            assert_eq!(as_written(line.as_bytes()), leniently(line.as_bytes()));
        }
    }
}
