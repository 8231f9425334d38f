//! Stacks as other tools print them: `perf script`, `perf report`, and folded stacks.

mod folded;
mod frames;
mod output;
mod report;
mod script;

use std::borrow::Cow;

use crate::formats::{Format, Input};
use crate::{Cause, text};

const TAB_STOP: usize = 8;

/// What the user chooses of a file of stacks.
#[derive(Clone, Copy, Debug, Default)]
pub struct StackOptions<'a> {
    /// Of a file with several, the one to sum. Without it, one that measures time, or else the first.
    pub event: Option<&'a str>,
}

/// They have no DB time, so only `cpu` takes them. Their names are for the other views' refusals.
pub const FORMATS: &[Format] = &[
    Format {
        name: "the text of perf report, which `waitscope cpu` reads",
        recognises: report::recognises,
        read: report::read,
    },
    Format {
        name: "stack samples from perf script, which `waitscope cpu` reads",
        recognises: script::recognises,
        read: script::read,
    },
    Format {
        name: "folded stacks, which `waitscope cpu` reads",
        recognises: folded::recognises,
        read: folded::read,
    },
];

/// Without what a paste, a mail or a terminal added. Indentation stays, as spaces, since it gives a graph its shape.
fn tidy(line: &[u8]) -> Cow<'_, str> {
    let is_plain = |byte: &u8| (b' '..=b'~').contains(byte) && *byte != b'&';
    let body = line.strip_prefix(b"\t").unwrap_or(line);
    if let Some(line) =
        str::from_utf8(line).ok().filter(|it| body.iter().all(is_plain) && !it.starts_with('>'))
    {
        return line.strip_prefix('\t').map_or(line.into(), |body| format!("{:TAB_STOP$}{body}", "").into());
    }
    let line = text::without_codes(line);
    let mut rest = &line[..];
    while let Some(unquoted) = rest.strip_prefix("> ").or_else(|| rest.strip_prefix('>')) {
        rest = unquoted;
    }
    let mut pieces = rest.split('\t');
    let first = pieces.next().unwrap_or_default().to_owned();
    let after_tab = |line: String, piece| {
        let gap = " ".repeat(TAB_STOP - line.len() % TAB_STOP);
        line + &gap + piece
    };
    pieces.fold(first, after_tab).into()
}

fn lines_of(head: &[u8]) -> Vec<Cow<'_, str>> {
    head.split(|&byte| byte == b'\n' || byte == b'\r')
        .map(tidy)
        .filter(|line| !line.trim().is_empty())
        .collect()
}

/// Gives each tidied line, and whether it had an ending.
fn each_line(input: Input, mut take: impl FnMut(&str, bool) -> Result<(), Cause>) -> Result<(), Cause> {
    text::follow_lines(input.whole, None, &mut (), |(), line, is_ended| take(&tidy(line), is_ended), |()| {})
}

fn is_clock(event: &str) -> bool {
    event.starts_with("cpu-clock") || event.starts_with("task-clock")
}

/// `asked` may leave out the modifiers, as in `cycles` for `cycles:ppp`.
fn names_event(asked: &str, event: &str) -> bool {
    event.strip_prefix(asked).is_some_and(|rest| rest.is_empty() || rest.starts_with(':'))
}

/// The position of the one to sum.
fn choose_event(events: &[&str], asked: Option<&str>) -> Option<usize> {
    let first = |fits: &dyn Fn(&str) -> bool| events.iter().position(|event| fits(event));
    match asked {
        Some(asked) => first(&|event| event == asked).or_else(|| first(&|event| names_event(asked, event))),
        None => {
            first(&is_clock).or_else(|| first(&|event| names_event("cycles", event))).or(first(&|_| true))
        }
    }
}

fn no_such_event<'a>(asked: &str, events: impl Iterator<Item = &'a str>) -> Cause {
    let events: Vec<_> = events.filter(|event| !event.is_empty()).collect();
    let choices = match &events[..] {
        [] => "It names none, so leave --event out".to_owned(),
        events => format!("Choose from: {}", events.join(", ")),
    };
    Cause::NoSuchEvent { asked: asked.to_owned(), choices }
}
