//! Reading any line, whatever a paste has done to it.

use memchr::memmem;
use waitscope_model::{CallSums, Nanos, Phase};

use super::{
    Call, Introduction, Line, Wait,
    figures::{cursor, field, instant, length, number},
};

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
