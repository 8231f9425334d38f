//! The output of Intel Pin's `debugtrace` tool: every call and return of one thread, with no times.

mod line;
mod stack;

use stack::Stack;
use waitscope_model::{CallEnding, CallEvent, Interval, Loss, LossKind, Record};

use crate::{
    Cause,
    formats::{Format, Input, Job},
    text,
};

pub const FORMAT: Format = Format {
    name: "the output of Intel Pin's debugtrace, which `waitscope functions` shows",
    recognises,
    read,
};

/// No event is nearly as long, however it was wrapped.
const LONGEST_EVENT: usize = 4096;

/// Takes each event, and says whether it wants more.
pub type CallSink<'a> = &'a (dyn Fn(CallEvent) -> bool + Sync);

fn plain(line: &[u8]) -> String {
    let line = text::decoded(&text::plain(line));
    if line.is_ascii() { line } else { line.replace('…', "...") }
}

fn recognises(head: &[u8]) -> bool {
    let (mut reader, mut lines) = (Reader::default(), head.split(|&byte| byte == b'\n' || byte == b'\r'));
    lines.any(|line| {
        reader.take(&plain(line));
        !reader.stack.ready.is_empty()
    })
}

#[derive(Default)]
struct Reader {
    stack: Stack,
    /// The start of an event whose line may have been wrapped.
    held: String,
    lines: u64,
    /// How many events could not be read, and the line of the first.
    unread: (u64, u64),
    held_since: u64,
}

impl Reader {
    fn take(&mut self, line: &str) {
        self.lines += 1;
        if line.trim().is_empty() || line.contains("@@@ return underflow") && !line.contains("returns:") {
            return;
        }
        let joined = format!("{} {line}", self.held);
        let is_continued = !self.held.is_empty()
            && joined.len() <= LONGEST_EVENT
            && (!self.held.contains(char::is_alphabetic) || !line::may_start_event(line));
        if !is_continued {
            self.give_up_held();
        }
        let mut rest = if is_continued { &joined } else { line };
        self.held.clear();
        let mut has_event = false;
        while let Some((event, after)) = line::next(rest) {
            self.stack.add(&event);
            (rest, has_event) = (after, true);
        }
        if line::may_start_event(rest) {
            self.held_since = if is_continued && !has_event { self.held_since } else { self.lines };
            self.held = rest.to_owned();
        } else if !has_event {
            self.stack.note_gap();
        }
    }

    fn give_up_held(&mut self) {
        if !std::mem::take(&mut self.held).is_empty() {
            self.unread =
                (self.unread.0 + 1, if self.unread.0 == 0 { self.held_since } else { self.unread.1 });
            self.stack.note_gap();
        }
    }
}

fn read(input: Input, job: &mut Job) -> Result<(), Cause> {
    let Some(sink) = job.watch.calls else { return Ok(()) };
    let pass_on = |reader: &mut Reader| {
        let mut events = reader.stack.ready.drain(..).map(|step| CallEvent {
            thread: None,
            at: None,
            probe_time: 0,
            step,
        });
        if events.all(sink) { Ok(()) } else { Err(Cause::Enough) }
    };
    let take = |reader: &mut Reader, line: &[u8], _| {
        reader.take(&plain(line));
        pass_on(reader)
    };
    let mut reader = Reader::default();
    let result = text::follow_lines(input.whole, None, &mut reader, take, |_| {}).and_then(|()| {
        reader.give_up_held();
        reader.stack.close_to(0, CallEnding::NotSeen);
        pass_on(&mut reader)
    });
    if let (count @ 1.., first) = reader.unread {
        let note = format!(
            "Lines of {} that are cut off or damaged, and were left out: {count}, from line {first} on.",
            job.name
        );
        (job.sink)(Record::Loss(Loss {
            interval: Interval::new(0, 0),
            kind: LossKind::Damage,
            count,
            note: Some(note),
        }));
    }
    if matches!(result, Err(Cause::Enough)) { Ok(()) } else { result }
}
