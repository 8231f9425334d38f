//! Oracle's extended SQL trace (event 10046), from 9i to 23ai.

mod accounts;
mod context;
mod cursors;
mod executions;
mod labels;
mod ledger;
mod lengths;
mod line;
mod paste;
mod plans;
mod process;
mod reader;
mod records;
mod relay;
mod single_waits;
mod sums;
mod tkprof;

use context::Context;
use line::Line;
use memchr::memmem;
use reader::{Listener, Reader};
pub use records::FirstCalls;
pub use tkprof::Summary;

use crate::{
    Cause,
    formats::{Input, Job},
    lookalikes, text,
};

const METHOD: &str = "SQL trace";
/// A head of less is the whole file.
const SHORT: usize = 32 << 10;

/// Other dumps may stand between a header and the first call, so a header is enough.
pub fn recognises(head: &[u8]) -> bool {
    let is_own = |piece: &&[u8]| {
        matches!(
            line::leniently(piece),
            Some(Line::Call(_) | Line::Wait(_) | Line::Introduction(_) | Line::Cursorless(..))
        )
    };
    let has_own = |line: &[u8]| {
        let line = text::plain(line);
        let (before, pieces) = paste::split(&line);
        (paste::Margin::of(before).is_some() || pieces.len() > 2) && pieces.iter().any(is_own)
    };
    let has = |words: &str| memmem::find(head, words.as_bytes()).is_some();
    has("Oracle process number:") || head.split(|&byte| byte == b'\n' || byte == b'\r').any(has_own)
}

/// Whether it is a call or a wait just as Oracle writes one.
pub fn is_exact_line(line: &[u8]) -> bool {
    matches!(line::as_written(line), Some(Line::Call(_) | Line::Wait(_)))
}

/// Whether a line of a trace starts so, or the first piece of one does.
pub fn starts_line(line: &[u8]) -> bool {
    let starts = |text: &[u8]| paste::split(text).0.is_empty();
    !line.is_empty() && (starts(line) || starts(&[line, b" #"].concat()) || context::is_header(line))
}

pub fn read(input: Input, job: &mut Job) -> Result<(), Cause> {
    match job.tkprof.take() {
        Some(summary) => {
            let mut counter = tkprof::Counter::new(summary, job.statements, job.options.redact);
            read_lines(input, &mut counter).map(|reader| counter.finish(job.name, &reader))
        }
        None if job.watch.single_waits => {
            let mut waits = single_waits::SingleWaits::new(job.id, job.sink);
            read_lines(input, &mut waits).map(|reader| waits.finish(job.name, &reader))
        }
        None => {
            let mut recorder = records::Recorder::new(job);
            read_lines(input, &mut recorder).map(|reader| recorder.finish(&reader))
        }
    }
}

fn read_lines(
    Input { whole, head, pipe }: Input,
    listener: &mut (impl Listener + Send),
) -> Result<Reader, Cause> {
    let mut reader = Reader::default();
    relay::through(listener, pipe.is_none() && head.len() < SHORT, |relay| {
        text::follow_lines(
            whole,
            pipe,
            relay,
            |relay, line, is_ended| reader.take(line, is_ended, relay),
            Listener::pause,
        )?;
        reader.finish(relay)
    })?;
    if reader.has_trace() {
        Ok(reader)
    } else {
        Err(Cause::Unrecognised { looks_like: Some(lookalikes::other_trace(head)) })
    }
}

fn warnings(name: &str, reader: &Reader, context: &Context) -> Vec<String> {
    let ending = match (context.hit_size_limit, reader.is_cut) {
        (true, _) => Some("reached its size limit (MAX_DUMP_FILE_SIZE)"),
        (_, true) => Some("is cut off in the middle of a line or statement"),
        _ => context.continues_elsewhere.then_some("continues in another file"),
    };
    let unread = reader.unread.map(|(count, first)| {
        format!("Lines of {name} that were not understood: {count}. The first is line {first}.")
    });
    ending
        .map(|how| format!("The trace {name} {how}. It was read as far as it goes."))
        .into_iter()
        .chain(unread)
        .collect()
}
