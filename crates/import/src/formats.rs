//! The file formats that hold records.

use std::io::Read;

use waitscope_format::Reader;

use crate::{Cause, Options, Sink, awr, statements::Statements, trace};

/// All that the reader of one file is given.
pub struct Job<'a> {
    pub name: &'a str,
    /// The same for copies of one file.
    pub id: u64,
    pub options: Options,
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
    Format { name: "a capture", recognises: waitscope_format::is_capture, read: read_capture },
    Format { name: TRACE, recognises: trace::recognises, read: trace::read },
    Format { name: "an AWR or Statspack report", recognises: awr::recognises, read: awr::read },
];

fn read_capture(input: &mut dyn Read, _: &[u8], job: &mut Job) -> Result<(), Cause> {
    Ok(Reader::new(input, job.options.resolution).try_for_each(|record| record.map(&mut *job.sink))?)
}
