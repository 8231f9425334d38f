//! Turns a 10046 trace into requests. It shares no code with the reader that it helps to test.

use std::collections::HashMap;

use anyhow::{Context, Result};

use super::steps::{Block, Request, Step, Wait};

pub const SAMPLE_TRACE: &str = include_str!("../../../../../../testdata/oracle/replay.trc");

/// Times are the trace's, in microseconds.
struct Line<'a> {
    start: u64,
    end: u64,
    statement: &'a str,
    what: What<'a>,
}

enum What<'a> {
    Call { phase: &'a str, rows: u64, inside: Vec<Line<'a>> },
    Wait(Wait<'a>),
    Commit,
}

/// Each with the seconds that the client thinks after its reply.
pub fn requests(trace: &str) -> Result<Vec<(Request, f64)>> {
    let (mut requests, mut lines, mut statements) = (Vec::new(), Vec::new(), HashMap::new());
    let mut rest = trace;
    while let Some((text, after)) = rest.split_once('\n') {
        rest = after;
        let (kind, cursor) = text.split_once(" #").unwrap_or((text, ""));
        let cursor = cursor.split([':', ' ']).next().unwrap_or_default();
        let statement = statements.get(cursor).copied().unwrap_or_default();
        let field = |key: &str| {
            let mut values = text.split([' ', ',', ':']).filter_map(|word| word.strip_prefix(key));
            values.find_map(|value| value.parse::<u64>().ok()).with_context(|| format!("no {key} in {text}"))
        };
        match kind {
            "PARSING IN CURSOR" => {
                let (sql, after) = rest.split_once("\nEND OF STMT").context("a statement has no end")?;
                statements.insert(cursor, sql);
                rest = after;
            }
            "PARSE" | "EXEC" | "FETCH" | "CLOSE" => {
                let end = field("tim=")?;
                let start = end - field("e=")?;
                let before = lines.iter().rposition(|line: &Line| line.start.midpoint(line.end) < start);
                let inside = lines.split_off(before.map_or(0, |at| at + 1));
                let what = What::Call { phase: kind, rows: field("r=").unwrap_or(0), inside };
                lines.push(Line { start, end, statement, what });
            }
            "WAIT" => {
                let (wait, length) = wait_of(text).with_context(|| format!("{text} is no wait"))?;
                let end = field("tim=")?;
                if wait.name == "SQL*Net message from client" {
                    let mut request = request_for(&std::mem::take(&mut lines));
                    request.about_wait("wait-after-reply", wait, 0);
                    requests.push((request, wait.seconds));
                } else {
                    lines.push(Line { start: end - length, end, statement, what: What::Wait(wait) });
                }
            }
            _ if text.starts_with("XCTEND") => {
                let end = field("tim=")?;
                lines.push(Line { start: end, end, statement, what: What::Commit });
            }
            _ => {}
        }
    }
    requests.push((request_for(&lines), 0.0));
    Ok(requests)
}

fn wait_of(line: &str) -> Option<(Wait<'_>, u64)> {
    let (name, figures) = line.split_once("nam='")?.1.split_once("' ela= ")?;
    let mut values = figures.split('=').map(|piece| piece.split(' ').next()?.parse::<i128>().ok());
    let mut next = || values.next().flatten();
    let length = next()? as u64;
    let parameters = [next()?, next()?, next()?].map(|value| value as u64);
    let object = next()?.try_into().ok();
    Some((Wait { name, seconds: length as f64 / 1e6, parameters, object }, length))
}

fn request_for(lines: &[Line]) -> Request {
    let mut request = Request::default();
    request.step(Step::Burn(0.0));
    if let (Some(first), Some(last)) = (lines.first(), lines.last()) {
        add(&mut request, lines, first.start, last.end, true);
    }
    request
}

fn add(request: &mut Request, lines: &[Line], mut now: u64, end: u64, is_between_calls: bool) {
    let burn = |request: &mut Request, from: u64, to: u64| {
        if to > from {
            request.step(Step::Burn((to - from) as f64 / 1e6));
        }
    };
    for line in lines {
        burn(request, now, line.start);
        now = line.end;
        match &line.what {
            What::Call { phase, rows, inside } => {
                request.command("begin-call");
                request.statement(line.statement);
                add(request, inside, line.start, line.end, false);
                request.command(format_args!("end-call {rows}|{phase}"));
            }
            What::Wait(wait) => {
                if is_between_calls {
                    request.statement(line.statement);
                }
                add_wait(request, *wait);
            }
            What::Commit => request.command("commit"),
        }
    }
    burn(request, now, end);
}

fn add_wait(request: &mut Request, wait: Wait) {
    let [file, number, blocks] = wait.parameters.map(|value| value as u32);
    let object = wait.object.unwrap_or(0);
    // A trace names no tablespace, so each file is given its own.
    let is_bigfile = number >= 1 << 22 || file >= 1 << 10;
    let block = Block { tablespace: file, file, number, is_bigfile, object, data_object: object };
    match wait.name {
        "db file sequential read" | "db file scattered read" => request.read_into_cache(block, blocks, wait),
        "direct path read" => request.read_directly(block, blocks, wait),
        _ => request.step(Step::Wait(wait)),
    }
}
