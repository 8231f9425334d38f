//! The file formats that hold records.

use std::fs::File;
use std::io::Read;

use waitscope_model::Focus;

use crate::{
    Cause, LatencyOptions, Options, Sink, StackOptions, awr, budget::Budget, capture, lab, latency, pin,
    pipe::Pipe, stacks, statements::Statements, trace,
};

/// How the caller follows and steers the reading.
#[derive(Clone, Copy)]
pub struct Watch<'a> {
    /// Is told of each piece of a file that was read or passed over, by its length.
    pub progress: &'a (dyn Fn(u64) + Sync),
    /// For captures, it replaces the resolution.
    pub focus: Option<Focus<'a>>,
    /// With it, a pipe's records are given as they arrive, and it is told each time that they are all so far.
    pub paused: Option<&'a (dyn Fn() + Sync)>,
    /// With it, the latency histograms and logs of other tools are read too.
    pub latency: Option<LatencyOptions>,
    /// A SQL trace gives each of its waits as an event, and no sums.
    pub single_waits: bool,
    /// With it, the stacks of other tools are read too, and of the other formats only captures.
    pub stacks: Option<StackOptions<'a>>,
    /// With it, only traces of function calls are read, and their calls go there.
    pub calls: Option<pin::CallSink<'a>>,
    /// With it, all that can be compared is read: the results of labs go there, and other tools' stacks make records.
    pub lab_files: Option<lab::LabSink<'a>>,
}

impl Default for Watch<'_> {
    fn default() -> Self {
        Self {
            progress: &|_| {},
            focus: None,
            paused: None,
            latency: None,
            single_waits: false,
            stacks: None,
            calls: None,
            lab_files: None,
        }
    }
}

/// All that the reader of one file is given.
pub struct Job<'a> {
    pub name: &'a str,
    /// The same for copies of one file.
    pub id: u64,
    pub options: Options,
    pub watch: Watch<'a>,
    /// Where the input is this file's own bytes.
    pub file: Option<&'a File>,
    pub budget: &'a Budget,
    pub statements: &'a mut Statements,
    pub first_calls: &'a mut trace::FirstCalls,
    pub sink: &'a mut Sink<'a>,
    /// A trace is summed into this, if it is given, and makes no records.
    pub tkprof: Option<&'a mut trace::Summary>,
}

impl Watch<'_> {
    pub(crate) fn tell_of_pause(&self) {
        self.paused.inspect(|tell| tell());
    }

    /// Whether stacks are wanted, and this format has none.
    pub(crate) fn has_no_use_for(&self, format: &Format) -> bool {
        self.stacks.is_some()
            && format.name != CAPTURE
            && stacks::FORMATS.iter().all(|it| it.name != format.name)
    }

    pub(crate) fn format_of(&self, head: &[u8]) -> Option<&'static Format> {
        if self.calls.is_some() {
            return Some(&pin::FORMAT).filter(|format| (format.recognises)(head));
        }
        // A paste of perf's may quote a trace too.
        let (capture, others) = FORMATS.split_at(1);
        let stacks = stacks::FORMATS.iter().filter(|_| self.stacks.is_some());
        let is_compared = |_: &&Format| self.lab_files.is_some();
        capture
            .iter()
            .chain(Some(&lab::FORMAT).filter(is_compared))
            .chain(stacks)
            .chain(others)
            .chain(stacks::FORMATS.iter().filter(is_compared))
            .chain(self.latency.map(|_| &LATENCY))
            .find(|format| (format.recognises)(head))
    }
}

/// A file's bytes.
pub struct Input<'a> {
    pub whole: &'a mut dyn Read,
    /// Its start again.
    pub head: &'a [u8],
    /// Set if the caller follows it as it arrives.
    pub pipe: Option<&'a Pipe<'a>>,
}

pub struct Format {
    pub name: &'static str,
    /// Is given the start of a file.
    pub recognises: fn(&[u8]) -> bool,
    pub read: fn(Input, &mut Job) -> Result<(), Cause>,
}

const CAPTURE: &str = "a capture";
pub const TRACE: &str = "a SQL trace";

const FORMATS: &[Format] = &[
    Format { name: CAPTURE, recognises: waitscope_format::is_capture, read: capture::read },
    Format { name: TRACE, recognises: trace::recognises, read: trace::read },
    Format { name: "an AWR or Statspack report", recognises: awr::recognises, read: awr::read },
];

/// It has no DB time, so only heat maps take it.
const LATENCY: Format =
    Format { name: "a file of latencies", recognises: latency::recognises, read: latency::read };
