//! Opens any input as a stream of records, recognising it by its content.

mod archive;
mod awr;
mod capture;
mod compression;
mod error;
mod folder;
mod formats;
mod importer;
mod lookalikes;
mod mail;
mod statements;
mod text;
mod trace;

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

pub use error::{Cause, Error};
pub use folder::{Listing, list};
pub use formats::Watch;
pub use trace::Summary as TkprofSummary;
pub use waitscope_format::Resolution;
use waitscope_model::Record;

use crate::importer::{Importer, Place};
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
        let progress = self.watch.progress;
        let mut importer = Importer::new(
            self.options,
            self.watch,
            &mut self.statements,
            &mut self.first_calls,
            self.tkprof.as_mut(),
            sink,
        );
        if path == Path::new("-") {
            importer.read(&mut Watched(io::stdin().lock(), progress), &Place::new("standard input"))?;
        } else {
            let place = Place::new(&path.to_string_lossy());
            let file = File::open(path).map_err(|error| place.error(error))?;
            importer.read(&mut Watched(&file, progress), &place.backed_by(&file))?;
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
