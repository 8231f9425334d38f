//! The file formats that hold records.

use std::io::Read;

use waitscope_format::{Reader, Resolution};
use waitscope_model::Record;

use crate::Cause;

type Sink<'a> = &'a mut dyn FnMut(Record);

pub struct Format {
    /// Is given the start of a file.
    pub recognises: fn(&[u8]) -> bool,
    pub read: fn(&mut dyn Read, Resolution, Sink) -> Result<(), Cause>,
}

pub const FORMATS: &[Format] = &[Format { recognises: waitscope_format::is_capture, read: read_capture }];

fn read_capture(input: &mut dyn Read, resolution: Resolution, sink: Sink) -> Result<(), Cause> {
    Ok(Reader::new(input, resolution).try_for_each(|record| record.map(&mut *sink))?)
}
