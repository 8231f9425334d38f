//! Opens any input as a stream of records, recognising it by its content.

mod archive;
mod awr;
pub mod blocks;
mod budget;
mod capture;
mod compression;
mod error;
mod folder;
mod formats;
mod importer;
mod lab;
mod latency;
mod lines;
mod lookalikes;
mod mail;
mod message;
mod pin;
mod pipe;
mod stacks;
mod statements;
mod text;
mod trace;
mod unpack;

use std::fs::File;
use std::io::{self, Read};
use std::os::fd::AsFd;
use std::path::Path;

pub use budget::Excess;
pub use error::{Cause, Error};
pub use folder::{Listing, list};
pub use formats::Watch;
pub use latency::{Counts, LatencyOptions};
pub use lines::plain_lines;
pub use stacks::StackOptions;
pub use trace::Summary as TkprofSummary;
pub use unpack::{looks_like, unpack};
pub use waitscope_format::Resolution;
use waitscope_model::Record;

use crate::importer::{Importer, Place};
use crate::pipe::Pipe;
use crate::statements::Statements;

/// It may be called from another thread.
pub type Sink<'a> = dyn FnMut(Record) + Send + 'a;

#[derive(Clone, Copy, Debug)]
pub struct Options {
    pub resolution: Resolution,
    /// Leave out every literal and bind value.
    pub redact: bool,
    /// There are several inputs, so that reports of one period each can make a timeline.
    pub many: bool,
}

/// Reads files that go into one report, whose statements are grouped together.
pub struct Import<'a> {
    options: Options,
    statements: Statements,
    first_calls: trace::FirstCalls,
    /// If it is set, traces are summed into it and make no records, and other files are refused.
    pub tkprof: Option<TkprofSummary>,
    pub watch: Watch<'a>,
}

impl Import<'_> {
    pub fn new(options: Options) -> Self {
        Self {
            options,
            statements: Statements::new(options.redact),
            first_calls: Default::default(),
            tkprof: None,
            watch: Watch::default(),
        }
    }

    /// Gives every record of the file at `path` to `sink`. `-` is standard input.
    ///
    /// What could be read only in part ends in `Loss` records, not in an error.
    pub fn read(&mut self, path: &Path, sink: &mut Sink) -> Result<(), Error> {
        let (progress, follows) = (self.watch.progress, self.watch.paused.is_some());
        let mut importer = Importer::new(
            self.options,
            self.watch,
            &mut self.statements,
            &mut self.first_calls,
            self.tkprof.as_mut(),
            sink,
        );
        if path == Path::new("-") {
            let input = io::stdin();
            let pipe = follows.then(|| Pipe::new(input.as_fd()));
            let place = Place::new("standard input").through(pipe.as_ref());
            importer.read_whole(&mut Watched(input.lock(), progress), &place)?;
        } else {
            let place = Place::new(&path.to_string_lossy());
            let file = File::open(path).map_err(|error| place.error(error))?;
            let is_plain = file.metadata().is_ok_and(|it| it.is_file());
            let pipe = (follows && !is_plain).then(|| Pipe::new(file.as_fd()));
            let place = place.backed_by(&file).through(pipe.as_ref());
            importer.read_whole(&mut Watched(&file, progress), &place)?;
        }
        importer.report_warnings();
        Ok(())
    }
}

/// Reads one file by itself, as [`Import::read`] does.
pub fn read(path: &Path, resolution: Resolution, sink: &mut Sink) -> Result<(), Error> {
    Import::new(Options { resolution, redact: false, many: false }).read(path, sink)
}

struct Watched<'a, R>(R, &'a dyn Fn(u64));

impl<R: Read> Read for Watched<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer).inspect(|&length| self.1(length as u64))
    }
}
