//! Reading the common lines in one pass, if they are as Oracle wrote them.

use memchr::memchr;
use waitscope_model::{CallSums, Nanos, Phase};

use super::{
    Call, Introduction, Line, Wait,
    figures::{after, cursor, instant, length},
};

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
