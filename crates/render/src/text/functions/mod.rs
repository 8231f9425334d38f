//! Calls of functions as a tree, and then their sums.

mod sums;
mod values;

use std::io::{self, Write};

use anstyle::Style;
pub use sums::function_sums;
use waitscope_analysis::functions::{Call, Dump, Line, Moment};
use waitscope_model::{CallEnding, FunctionName};

use super::screen::{BOLD, FAINT, PLAIN, Screen, WARNING};
use crate::{
    printable,
    units::{count, plural, seconds},
};

const MOST_INDENTS: usize = 60;

pub struct CallText {
    color: bool,
    has_times: bool,
    /// Of the latest line. `None` before the first.
    thread: Option<Option<u32>>,
}

fn title(function: &FunctionName) -> String {
    function
        .address
        .map_or_else(|| function.name.clone(), |address| format!("{}@{address:#x}", function.name))
}

fn ending(call: &Call) -> (Style, String) {
    match call.ending {
        CallEnding::Returned => (PLAIN, format!(" = {}", values::list(&call.returned))),
        CallEnding::TailCall => (FAINT, " ended by a tail call".to_owned()),
        CallEnding::LeftWithoutReturn => (WARNING, " left without return".to_owned()),
        CallEnding::StillRunning => (WARNING, " still running".to_owned()),
        CallEnding::NotSeen => (FAINT, " end not seen".to_owned()),
    }
}

fn head(call: &Call) -> Vec<(Style, String)> {
    let jump = if call.tail_call { "jump to " } else { "" };
    let (name, arguments) = (printable(&title(&call.function)), values::list(&call.arguments));
    vec![(FAINT, jump.to_owned()), (BOLD, name), (PLAIN, format!("({arguments})"))]
}

impl CallText {
    pub fn new(color: bool, has_times: bool) -> Self {
        Self { color, has_times, thread: None }
    }

    pub fn write(&mut self, line: &Line, out: &mut dyn Write) -> io::Result<()> {
        let screen = &mut Screen::new(out, self.color);
        match line {
            Line::Whole(call) if call.dumps.is_empty() => {
                self.introduce(screen, call.thread)?;
                self.row(screen, call, [true, true], [head(call), vec![ending(call)]].concat())
            }
            Line::Whole(call) => self.open(screen, call).and_then(|()| self.close(screen, call)),
            Line::Open(call) => self.open(screen, call),
            Line::Close(call) => self.close(screen, call),
            Line::Lost { thread, events } => {
                self.introduce(screen, *thread)?;
                screen.unwrapped(WARNING, &format!("… {} lost here", plural(*events as usize, "event")))
            }
        }
    }

    fn introduce(&mut self, screen: &mut Screen, thread: Option<u32>) -> io::Result<()> {
        let before = self.thread.replace(thread);
        if before.is_none() && self.has_times {
            screen
                .unwrapped(FAINT, &columns(["Start (s)", "Duration", "Probes"].map(String::from), "Call"))?;
        }
        match thread.filter(|_| before != Some(thread)) {
            Some(thread) => screen.unwrapped(FAINT, &format!("thread {thread}")),
            None => Ok(()),
        }
    }

    fn open(&mut self, screen: &mut Screen, call: &Call) -> io::Result<()> {
        self.introduce(screen, call.thread)?;
        self.row(screen, call, [true, false], [head(call), vec![(PLAIN, " {".to_owned())]].concat())?;
        self.dumps(screen, call, Moment::Entry)
    }

    fn close(&mut self, screen: &mut Screen, call: &Call) -> io::Result<()> {
        self.introduce(screen, call.thread)?;
        self.dumps(screen, call, Moment::Return)?;
        let earlier = if call.began_earlier { ", which began earlier" } else { "" };
        let name = (FAINT, format!("  ({}{earlier})", printable(&title(&call.function))));
        self.row(screen, call, [false, true], vec![(PLAIN, "}".to_owned()), ending(call), name])
    }

    fn dumps(&self, screen: &mut Screen, call: &Call, moment: Moment) -> io::Result<()> {
        for Dump { memory, file, .. } in call.dumps.iter().filter(|dump| dump.moment == moment) {
            let (read, wanted) = (memory.bytes.len(), count(memory.wanted as f64));
            let mut what = match memory.address {
                None => "a null pointer, or one that could not be read".to_owned(),
                Some(address) if read as u64 == memory.wanted => {
                    format!("{} at {address:#x}", plural(read, "byte"))
                }
                Some(address) => {
                    format!("only {} of {wanted} bytes at {address:#x} could be read", count(read as f64))
                }
            };
            what.extend(file.as_ref().map(|file| format!(", in {}", file.display())));
            let text = printable(&format!("  {} on {}: {what}", memory.place, moment.name()));
            self.row(screen, call, [false, false], vec![(FAINT, text)])?;
            if file.is_none() {
                values::hexdump(&memory.bytes, screen.out)?;
            }
        }
        Ok(())
    }

    fn row(
        &self,
        screen: &mut Screen,
        call: &Call,
        [has_start, has_length]: [bool; 2],
        text: Vec<(Style, String)>,
    ) -> io::Result<()> {
        let figures = [
            call.offset_s.filter(|_| has_start).map(|it| format!("{it:.6}")),
            call.seconds.filter(|_| has_length).map(seconds),
            call.probes_s.filter(|_| has_length).map(|it| format!("~{}", seconds(it))),
        ];
        let times =
            if self.has_times { columns(figures.map(Option::unwrap_or_default), "") } else { String::new() };
        let indent = "│ ".repeat(call.depth.min(MOST_INDENTS));
        let beyond = if call.depth > MOST_INDENTS { format!("[{}] ", call.depth) } else { String::new() };
        screen.line(0, [(PLAIN, times), (FAINT, indent + &beyond)].into_iter().chain(text).collect())
    }
}

fn columns([start, length, probes]: [String; 3], rest: &str) -> String {
    format!("{start:>10}  {length:>8}  {probes:>9}  {rest}")
}
