//! The file formats that hold records.

use std::fs::File;
use std::io::Read;

use waitscope_model::Focus;

use crate::{Cause, Options, Sink, awr, capture, statements::Statements, trace};

/// How the caller follows and steers the reading.
#[derive(Clone, Copy)]
pub struct Watch<'a> {
    /// Is told of each piece of a file that was read or passed over, by its length.
    pub progress: &'a (dyn Fn(u64) + Sync),
    /// For captures, it replaces the resolution.
    pub focus: Option<Focus<'a>>,
}

impl Default for Watch<'_> {
    fn default() -> Self {
        Self { progress: &|_| {}, focus: None }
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
    pub statements: &'a mut Statements,
    pub first_calls: &'a mut trace::FirstCalls,
    pub sink: &'a mut Sink<'a>,
    /// A trace is summed into this, if it is given, and makes no records.
    pub tkprof: Option<&'a mut trace::Summary>,
}

pub struct Format {
    pub name: &'static str,
    /// Is given the start of a file.
    pub recognises: fn(&[u8]) -> bool,
    /// Is given the whole file, and its start again.
    pub read: fn(&mut dyn Read, &[u8], &mut Job) -> Result<(), Cause>,
}

pub const TRACE: &str = "a SQL trace";

pub const FORMATS: &[Format] = &[
    Format { name: "a capture", recognises: waitscope_format::is_capture, read: capture::read },
    Format { name: TRACE, recognises: trace::recognises, read: trace::read },
    Format { name: "an AWR or Statspack report", recognises: awr::recognises, read: awr::read },
];
